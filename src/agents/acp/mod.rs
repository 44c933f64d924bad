//! Programs that speak the Agent Client Protocol: one process and one session for each call.

mod access;
mod errors;
mod gemini;
mod meter;
mod opencode;
mod permission;
mod session;
#[cfg(test)]
mod tests;
mod tools;
mod turn;
mod wire;

use super::call::Call;
use super::program;
use crate::settings::{Agent, Backend};
use crate::store::event::Failure;

pub use self::session::Session;
pub use self::wire::Wire;

pub async fn run(call: &mut Call) -> Result<(), Failure> {
    let prompt = call.request.prompt.to_string();
    let mut command = program::agent_command(&call.request)?;
    let policies = access::restrict(&mut command, &call.request)?;
    let mut session = Session::open(Wire::attach(&mut command)?, prompt);
    session.user_asks = policies.as_ref().is_some_and(|policies| policies.user_asks);
    let ended = program::supervise(command, call, &mut session).await;
    session.close(ended, call)
}

/// The agents to look for on PATH, best first.
pub fn usual_agents() -> [Agent; 2] {
    [["gemini", "--acp"], ["opencode", "acp"]].map(|command| Agent {
        command: command.map(String::from).to_vec(),
        ..Agent::new(command[0], Backend::Acp)
    })
}

/// A key in the environment proves nothing here: each program's own settings choose the account.
pub fn billing(agent: &Agent) -> Option<&'static str> {
    match Program::of(agent) {
        Program::Gemini => Some("billed to the Google account or key that Gemini CLI is set to use"),
        Program::OpenCode => Some("billed by the provider that OpenCode uses for the model"),
        _ => None,
    }
}

/// The programs whose ways are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Program {
    Gemini,
    OpenCode,
    ClaudeAdapter,
    CodexAdapter,
    #[default]
    Other,
}

impl Program {
    /// Any word may name it, as in `npx @google/gemini-cli@latest`.
    pub fn of(agent: &Agent) -> Self {
        let mut named = agent.command.iter().map(|word| Self::named(word));
        named.find(|&program| program != Self::Other).unwrap_or_default()
    }

    /// From a path, a package, or the name that the program gives itself.
    fn named(name: &str) -> Self {
        let name = name.rsplit('/').next().and_then(|name| name.split('@').next());
        match name.unwrap_or_default().to_lowercase().as_str() {
            "gemini" | "gemini-cli" | "gemini.js" => Self::Gemini,
            "opencode" | "opencode-ai" => Self::OpenCode,
            "claude-agent-acp" | "claude-code-acp" => Self::ClaudeAdapter,
            "codex-acp" => Self::CodexAdapter,
            _ => Self::Other,
        }
    }
}
