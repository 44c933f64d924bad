//! Gives a program only the tools that the step's access allows, in that program's own way, and never more than
//! the user's own settings do.

use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::gemini::{self, Policies};
use super::{Program, opencode, tools};
use crate::agents::call::{failure, failure_from};
use crate::agents::request::Request;
use crate::agents::{claude, codex, setup};
use crate::formats::Access;
use crate::problem::Problem;
use crate::store::event::{Failure, FailureKind};

/// What is set before the program starts.
pub fn restrict(command: &mut Command, request: &Request) -> Result<Option<Policies>, Failure> {
    // For every program, since a script of any name may start these.
    opencode::restrict(command, request);
    claude::set_variables(command, request);
    disable_codex_connectors(command, request);
    let policies =
        (Program::of(&request.agent) == Program::Gemini).then(|| gemini::restrict(command, request));
    policies.transpose().map_err(|error| {
        failure_from(FailureKind::Transient, Problem::io("write to", &std::env::temp_dir(), &error))
    })
}

/// The adapter takes no flags for Codex, only this variable.
fn disable_codex_connectors(command: &mut Command, request: &Request) {
    let inherited =
        setup::variable(&request.agent, "CODEX_CONFIG").and_then(|text| serde_json::from_str(&text).ok());
    let mut config: Map<String, Value> = inherited.unwrap_or_default();
    if let Value::Object(features) = config.entry("features").or_insert(json!({})) {
        features.extend(["apps", "memories"].map(|feature| (feature.to_owned(), false.into())));
    }
    command.env("CODEX_CONFIG", Value::from(config).to_string());
}

/// Without a policy Gemini CLI can give itself every tool, by entering plan mode and leaving it.
pub fn confirm(program: Program, request: &Request) -> Result<(), Failure> {
    if program == Program::Gemini && Program::of(&request.agent) != program {
        return Err(failure(
            FailureKind::Agent,
            "the agent is Gemini CLI under another name, so it was started with no policy for its tools",
            "write `command: [gemini, --acp]`, or call your script `gemini` and pass its arguments on",
        ));
    }
    Ok(())
}

/// The parameters of `session/new`.
pub fn new_session(program: Program, request: &Request) -> Value {
    let mut params = json!({"cwd": request.workdir.to_string_lossy(), "mcpServers": []});
    if program == Program::ClaudeAdapter {
        let options = json!({"tools": tools::CLAUDE.allowed(request), "strictMcpConfig": true});
        params["_meta"] = json!({"claudeCode": {"options": options}});
    }
    params
}

/// The adapters start in a mode where a model grants permissions. In these they ask.
pub fn mode(program: Program, request: &Request) -> Option<&'static str> {
    let may_write = || match request.access {
        Access::Run => codex::Config::read(&request.agent, &request.workdir).may_write(request),
        access => access == Access::Write,
    };
    match program {
        Program::ClaudeAdapter => Some("default"),
        Program::CodexAdapter if may_write() => Some("workspace-write"),
        Program::CodexAdapter => Some("read-only"),
        _ => None,
    }
}
