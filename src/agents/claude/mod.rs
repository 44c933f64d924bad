//! Claude Code, run once for each call with the tools that the step's access allows.

mod stream;

use std::fs::{self, File};
use std::io::{self, Seek, Write};

use self::stream::Stream;
use super::call::Call;
use super::process;
use super::request::Request;
use crate::formats::Access;
use crate::store::event::Failure;

const READ_TOOLS: &[&str] = &["Read", "Grep", "Glob"];
const EDIT_TOOLS: &[&str] = &["Edit", "Write", "NotebookEdit"];
const WEB_TOOLS: &[&str] = &["WebSearch", "WebFetch"];

pub async fn run(call: &mut Call) -> Result<(), Failure> {
    let mut command = process::agent_command(&call.request)?;
    command
        .args(arguments(&call.request))
        .stdin(prompt(call).map_err(|error| call.unreadable_prompt(&error))?);
    // Otherwise `@path` anywhere in the prompt sends that file to the model, even with no tools.
    command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
    let mut stream = Stream::default();
    let ended = process::supervise(command, call, &mut stream).await;
    call.prompted = call.transcript.generated() > 0;
    ended.and_then(|()| stream.closed())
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
        ("--json-schema", request.schema.as_ref().map(ToString::to_string)),
    ];
    let switches = ["-p", "--verbose", "--include-partial-messages", "--strict-mcp-config"].map(String::from);
    let options = options.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?]));
    switches.into_iter().chain(options.flatten()).collect()
}

/// A prompt that starts with `/` would be run as one of the program's own commands.
fn prompt(call: &Call) -> io::Result<File> {
    let prompt = fs::read(call.prompt_path())?;
    if !crate::text::decode(&prompt).trim_start().starts_with('/') {
        return File::open(call.prompt_path());
    }
    let mut guarded = tempfile::tempfile_in(&call.request.call_dir)?;
    guarded.write_all(b"Your task:\n\n")?;
    guarded.write_all(&prompt)?;
    guarded.rewind()?;
    Ok(guarded)
}
