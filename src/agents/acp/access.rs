//! Gives a program only the tools that the step's access allows, in that program's own way.

use std::io::Write;

use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::Program;
use crate::agents::call::{failure, failure_from};
use crate::agents::request::Request;
use crate::formats::Access;
use crate::problem::Problem;
use crate::settings::Agent;
use crate::store::event::{Failure, FailureKind};

const OPENCODE_PERMISSION: &str = "OPENCODE_PERMISSION";

/// One program's names for its tools.
struct Tools {
    read: &'static [&'static str],
    write: &'static [&'static str],
    web: &'static [&'static str],
}

const GEMINI: Tools = Tools {
    read: &["read_file", "list_directory", "glob", "grep_search"],
    write: &["write_file", "replace", "run_shell_command"],
    web: &["google_web_search", "web_fetch"],
};
const OPENCODE: Tools = Tools {
    read: &["read", "list", "glob", "grep"],
    write: &["edit", "bash"],
    web: &["websearch", "webfetch"],
};
const CLAUDE: Tools = Tools {
    read: &["Read", "Grep", "Glob"],
    write: &["Edit", "Write", "NotebookEdit", "Bash"],
    web: &["WebSearch", "WebFetch"],
};

impl Tools {
    /// Each tool, and whether the step may use it.
    fn judged(&self, request: &Request) -> impl Iterator<Item = (&'static str, bool)> {
        let groups = [
            (self.read, request.access != Access::None),
            (self.write, request.access == Access::Write),
            (self.web, request.web),
        ];
        groups.into_iter().flat_map(|(tools, allowed)| tools.iter().map(move |&tool| (tool, allowed)))
    }

    fn allowed(&self, request: &Request) -> Vec<&'static str> {
        self.judged(request).filter_map(|(tool, allowed)| allowed.then_some(tool)).collect()
    }
}

/// Refuses a setting that each step's access would replace.
pub fn check(agent: &Agent) -> Result<(), Problem> {
    if agent.env.contains_key(OPENCODE_PERMISSION) {
        let cause =
            format!("agent `{}` sets {OPENCODE_PERMISSION}, which a step's access decides", agent.name);
        return Err(Problem::new(cause, "remove it from the agent's `env`"));
    }
    Ok(())
}

/// What is set before the program starts. The file that it returns must outlive the program.
pub fn restrict(command: &mut Command, request: &Request) -> Result<Option<NamedTempFile>, Failure> {
    // For every program, since a script of any name may start OpenCode.
    command.env(OPENCODE_PERMISSION, opencode_permission(request).to_string());
    if Program::of(&request.agent) != Program::Gemini {
        return Ok(None);
    }
    // Not in the call's folder, which a sandbox hides.
    let policy = tempfile::Builder::new().prefix("watchdeck-policy-").suffix(".toml").tempfile();
    let policy = policy.and_then(|mut file| file.write_all(gemini_policy(request).as_bytes()).map(|()| file));
    let policy = policy.map_err(|error| {
        failure_from(FailureKind::Transient, Problem::io("write to", &std::env::temp_dir(), &error))
    })?;
    if !request.agent.command.iter().any(|word| word == "--skip-trust") {
        command.arg("--skip-trust");
    }
    command.arg("--policy").arg(policy.path());
    Ok(Some(policy))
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

fn gemini_policy(request: &Request) -> String {
    let rule = |tool: &str, decision: &str, priority: u16| {
        format!("[[rule]]\ntoolName = \"{tool}\"\ndecision = \"{decision}\"\npriority = {priority}\n\n")
    };
    let allowed = GEMINI.allowed(request).into_iter().map(|tool| rule(tool, "allow", 999));
    [rule("*", "deny", 998)].into_iter().chain(allowed).collect()
}

/// It is merged into the user's own rules, so each tool is named.
fn opencode_permission(request: &Request) -> Value {
    let mut rules = match request.access {
        Access::Write => json!({"external_directory": "ask", "question": "deny"}),
        Access::None | Access::Read => json!({"*": "deny", "task": "deny"}),
    };
    for (tool, allowed) in OPENCODE.judged(request) {
        rules[tool] = if allowed { "allow" } else { "deny" }.into();
    }
    rules
}

/// The parameters of `session/new`.
pub fn new_session(program: Program, request: &Request) -> Value {
    let mut params = json!({"cwd": request.workdir.to_string_lossy(), "mcpServers": []});
    if program == Program::ClaudeAdapter {
        let options = json!({"tools": CLAUDE.allowed(request), "strictMcpConfig": true});
        params["_meta"] = json!({"claudeCode": {"options": options}});
    }
    params
}

/// The adapters start in a mode where a model grants permissions. In these they ask.
pub fn mode(program: Program, access: Access) -> Option<&'static str> {
    match (program, access) {
        (Program::ClaudeAdapter, _) => Some("default"),
        (Program::CodexAdapter, Access::Write) => Some("workspace-write"),
        (Program::CodexAdapter, _) => Some("read-only"),
        _ => None,
    }
}
