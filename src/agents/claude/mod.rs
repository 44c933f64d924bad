//! Claude Code, run once for each call with the tools that the step's access allows.

mod stream;

use serde_json::Value;
use tokio::process::Command;

use self::stream::Stream;
use super::call::Call;
use super::conversation::{self, Dialect};
use super::program::Progress;
use super::request::Request;
use crate::formats::Access;
use crate::store::event::Failure;

const READ_TOOLS: &[&str] = &["Read", "Grep", "Glob"];
const EDIT_TOOLS: &[&str] = &["Edit", "Write", "NotebookEdit"];
const WEB_TOOLS: &[&str] = &["WebSearch", "WebFetch"];

pub async fn run(call: &mut Call) -> Result<(), Failure> {
    let ended = conversation::hold(&mut Claude::default(), call).await;
    call.prompted = call.transcript.generated() > 0;
    ended
}

#[derive(Default)]
pub struct Claude {
    stream: Stream,
}

impl Dialect for Claude {
    const NAME: &str = "Claude Code";

    fn prepare(&mut self, command: &mut Command, call: &Call) {
        command.args(arguments(&call.request));
        // Otherwise `@path` anywhere in the prompt sends that file to the model, even with no tools.
        command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        if let Some(session) = self.id() {
            command.args(["--resume", session]);
            self.stream.resume();
        }
    }

    fn event(&mut self, event: &Value, call: &mut Call) -> Result<Progress, Failure> {
        self.stream.event(event, call)
    }

    fn id(&self) -> Option<&str> {
        self.stream.session.as_deref()
    }
}

fn arguments(request: &Request) -> Vec<String> {
    // Reads and edits are not approved by name: that would extend them beyond the working folder.
    let (mode, files, mut approved) = match request.access {
        Access::None => ("dontAsk", vec![], vec![]),
        Access::Read => ("dontAsk", READ_TOOLS.to_vec(), vec![]),
        Access::Write => ("acceptEdits", [READ_TOOLS, EDIT_TOOLS].concat(), vec!["Bash"]),
    };
    if request.web {
        approved.extend(WEB_TOOLS);
    }
    let options = [
        ("--output-format", Some("stream-json".to_owned())),
        ("--permission-mode", Some(mode.to_owned())),
        ("--tools", Some([&files[..], &approved].concat().join(","))),
        ("--allowedTools", (!approved.is_empty()).then(|| approved.join(","))),
        ("--model", request.agent.model.clone()),
        ("--json-schema", request.schema.clone().map(without_dialect)),
    ];
    let switches = ["-p", "--verbose", "--include-partial-messages", "--strict-mcp-config"].map(String::from);
    let options = options.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
    switches.into_iter().chain(options.flatten()).collect()
}

/// The program refuses a schema that names a dialect it does not know, such as 2020-12.
fn without_dialect(mut schema: Value) -> String {
    if let Some(keywords) = schema.as_object_mut() {
        keywords.remove("$schema");
    }
    schema.to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::settings::{Agent, Backend};

    #[test]
    fn a_writer_may_edit_and_run_commands_and_is_given_the_schema() {
        let agent = Agent { model: Some("sonnet".into()), ..Agent::new("claude", Backend::Claude) };
        let schema = json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object"});
        let request = Request { schema: Some(schema), ..Request::in_folder("worktree".as_ref(), agent) };
        let expected = "--permission-mode acceptEdits --tools Read,Grep,Glob,Edit,Write,NotebookEdit,Bash \
                        --allowedTools Bash --model sonnet --json-schema {\"type\":\"object\"}";
        assert!(arguments(&request).join(" ").ends_with(expected));
    }
}
