//! Claude Code, run once for each call with the tools that the step's access allows.

mod settings;
mod stream;

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::process::Command;
use tokio::time::Instant;

use self::stream::Stream;
use super::call::Call;
use super::conversation::{self, Dialect};
use super::program::{self, Listener, Progress};
use super::request::Request;
use super::setup;
use crate::formats::Access;
use crate::store::event::Failure;

/// The first release that knows `client_composed`.
const KEEPS_MENTIONS_AS_TEXT: [u32; 3] = [2, 1, 248];
/// The program's own longest time for a command, and about the most that its timers can hold.
const COMMAND_TIME: (Duration, Duration) = (Duration::from_secs(600), Duration::from_secs(20 * 24 * 3600));
const READ_TOOLS: &[&str] = &["Read", "Grep", "Glob"];
const EDIT_TOOLS: &[&str] = &["Edit", "Write", "NotebookEdit"];
const WEB_TOOLS: &[&str] = &["WebSearch", "WebFetch"];

pub async fn run(call: &mut Call) -> Result<(), Failure> {
    let prompt = call.request.prompt.to_string();
    let expands_mentions = mentions_a_file(&prompt) && is_old(call).await;
    let ended =
        conversation::hold(&mut Claude { stream: Stream::default(), expands_mentions }, prompt, call).await;
    call.prompted = call.transcript.generated() > 0;
    ended
}

/// Also for the adapter that carries Claude Code.
pub fn set_variables(command: &mut Command, request: &Request) {
    // Its notes would pass from the worker to the validator.
    command.env("CLAUDE_CODE_DISABLE_AUTO_MEMORY", "1");
    // It would answer while a long command still ran. Now it waits, so a command needs longer.
    command.env("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
    for (name, time) in
        [("BASH_DEFAULT_TIMEOUT_MS", request.timeout / 2), ("BASH_MAX_TIMEOUT_MS", request.timeout)]
    {
        let own = setup::variable(&request.agent, name).and_then(|own| own.parse().ok()).unwrap_or(0);
        command.env(name, time.clamp(COMMAND_TIME.0, COMMAND_TIME.1).as_millis().max(own).to_string());
    }
}

fn mentions_a_file(prompt: &str) -> bool {
    prompt.split_whitespace().any(|word| word.strip_prefix('@').is_some_and(|rest| !rest.starts_with('@')))
}

async fn is_old(call: &mut Call) -> bool {
    let Ok(mut command) = program::agent_command(&call.request) else { return false };
    command.arg("--version").stdin(Stdio::null());
    let mut version = Version::default();
    // A program that cannot start fails again, with its cause, when it is given the prompt.
    let _ = program::supervise(command, call, &mut version).await;
    version.0.is_some_and(|version| version[..] < KEEPS_MENTIONS_AS_TEXT[..])
}

/// From `2.1.358 (Claude Code)`.
#[derive(Default)]
struct Version(Option<Vec<u32>>);

impl Listener for Version {
    fn hear(&mut self, stdout: &[u8], _: &mut Call) -> Result<Progress, Failure> {
        let said = String::from_utf8_lossy(stdout);
        let numbers =
            || said.split_whitespace().next()?.split('.').map(|number| number.parse().ok()).collect();
        self.0 = self.0.take().or_else(numbers);
        Ok(Progress::Answered)
    }
}

#[derive(Default)]
pub struct Claude {
    stream: Stream,
    expands_mentions: bool,
}

impl Dialect for Claude {
    const NAME: &str = "Claude Code";

    fn prepare(&mut self, command: &mut Command, call: &Call) {
        command.args(arguments(&call.request));
        set_variables(command, &call.request);
        if self.expands_mentions {
            // The only way in an old release, at the cost of the `CLAUDE.md` files in subfolders.
            command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        }
        if let Some(session) = self.id() {
            command.args(["--resume", session]);
            self.stream.resume();
        }
    }

    /// Unless the client composed it, `@path` anywhere in it sends that file to the model, even with no tools.
    fn input(message: String) -> String {
        let message = json!({"role": "user", "content": message});
        format!("{}\n", json!({"type": "user", "message": message, "client_composed": true}))
    }

    fn deadline(&self) -> Option<(Instant, Failure)> {
        self.stream.login.deadline.clone()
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
    let (mut mode, files, mut approved) = match request.access {
        Access::None => ("dontAsk", vec![], vec![]),
        Access::Read => ("dontAsk", READ_TOOLS.to_vec(), vec![]),
        Access::Run => ("dontAsk", READ_TOOLS.to_vec(), vec!["Bash"]),
        Access::Write => ("acceptEdits", [READ_TOOLS, EDIT_TOOLS].concat(), vec!["Bash"]),
    };
    if request.web {
        approved.extend(WEB_TOOLS);
    }
    let tools = [&files[..], &approved].concat().join(",");
    if !approved.is_empty() && settings::allows_only_listed(request) {
        (mode, approved) = ("dontAsk", vec![]);
    }
    let options = [
        ("--input-format", Some("stream-json".to_owned())),
        ("--output-format", Some("stream-json".to_owned())),
        ("--permission-mode", Some(mode.to_owned())),
        ("--tools", Some(tools)),
        ("--allowedTools", (!approved.is_empty()).then(|| approved.join(","))),
        ("--add-dir", request.readable.as_ref().map(|folder| folder.display().to_string())),
        ("--model", request.agent.model.clone()),
        ("--effort", request.effort.clone()),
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
        let env = [("CLAUDE_CONFIG_DIR".to_owned(), "nowhere".to_owned())].into();
        let agent = Agent { model: Some("sonnet".into()), env, ..Agent::new("claude", Backend::Claude) };
        let schema = json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object"});
        let request = Request { schema: Some(schema), ..Request::in_folder("worktree".as_ref(), agent) };
        let expected = "--permission-mode acceptEdits --tools Read,Grep,Glob,Edit,Write,NotebookEdit,Bash \
                        --allowedTools Bash --model sonnet --json-schema {\"type\":\"object\"}";
        assert!(arguments(&request).join(" ").ends_with(expected));

        let validator = arguments(&Request { access: Access::Run, ..request }).join(" ");
        assert!(validator.contains("dontAsk --tools Read,Grep,Glob,Bash --allowedTools Bash "));
    }
}
