//! What can be told about an agent without giving it work or touching the network.

use std::env;
use std::path::{Path, PathBuf};

use reqwest::Url;

use super::{acp, codex};
use crate::problem::{Problem, ProblemKind, Result};
use crate::settings::{Agent, Backend, Sandbox};

const OPENAI_URL: &str = "https://api.openai.com/v1";
const OPENAI_KEY: &str = "OPENAI_API_KEY";
const OPENAI_MODEL: &str = "gpt-5.5";
const ANTHROPIC_URL: &str = "https://api.anthropic.com";
const ANTHROPIC_MODEL: &str = "claude-sonnet-5-6";
const ANTHROPIC_KEY: &str = "ANTHROPIC_API_KEY";

/// Refuses an agent that could not be started, or could not use its tools.
pub fn check(agent: &Agent, project: &Path, sandbox: Sandbox) -> Result<()> {
    match agent.backend {
        Backend::Acp | Backend::Command | Backend::Claude | Backend::Codex => drop(program(agent, project)?),
        Backend::Openai | Backend::Anthropic => drop(base_url(agent)?),
    }
    api_key(agent)?;
    if is_codex(agent) {
        codex::nesting::check(agent, project, sandbox)?;
    }
    Ok(())
}

/// Refuses an agent that its own settings keep from writing.
pub fn check_writer(agent: &Agent, project: &Path) -> Result<(), Problem> {
    if is_codex(agent) { codex::Config::read(agent, project).check_writer(agent) } else { Ok(()) }
}

fn is_codex(agent: &Agent) -> bool {
    agent.backend == Backend::Codex
        || agent.backend == Backend::Acp && acp::Program::of(agent) == acp::Program::CodexAdapter
}

/// The agents that this machine offers, best first.
pub fn detect(project: &Path) -> Vec<Agent> {
    let mut found = vec![Agent::new("claude", Backend::Claude), Agent::new("codex", Backend::Codex)];
    found.extend(acp::usual_agents());
    found.retain(|agent| program(agent, project).is_ok());
    // Alone, Claude Code can still have one of its models check another.
    if matches!(&found[..], [only] if only.backend == Backend::Claude) {
        let named =
            |model: &str| Agent { model: Some(model.to_owned()), ..Agent::new(model, Backend::Claude) };
        found.extend(["sonnet", "opus"].map(named));
    }
    let servers = [
        server("anthropic", Backend::Anthropic, ANTHROPIC_MODEL),
        server("openai", Backend::Openai, OPENAI_MODEL),
    ];
    found.extend(servers.into_iter().filter(|agent| api_key(agent).is_ok()));
    found
}

/// A vendor's API, as the variables that start with its name describe it.
fn server(vendor: &str, backend: Backend, usual_model: &str) -> Agent {
    let (agent, prefix) = (Agent::new(vendor, backend), vendor.to_uppercase());
    Agent {
        api_key_env: Some(format!("{prefix}_API_KEY")),
        base_url: variable(&agent, &format!("{prefix}_BASE_URL")),
        model: variable(&agent, &format!("{prefix}_MODEL")).or_else(|| Some(usual_model.to_owned())),
        ..agent
    }
}

/// Who charges for the agent's work.
pub fn billing(agent: &Agent) -> String {
    match agent.backend {
        Backend::Acp if let Some(billing) = acp::billing(agent) => billing.to_owned(),
        Backend::Acp | Backend::Command => "billed however its program is".to_owned(),
        Backend::Claude | Backend::Codex => match overriding_key(agent) {
            Some(key) => format!("billed per token to the key in {key}, not to a subscription"),
            None if agent.backend == Backend::Codex => "billed to the account that Codex uses".to_owned(),
            None => "billed to the account that Claude Code uses".to_owned(),
        },
        Backend::Openai | Backend::Anthropic => {
            let url = base_url(agent).ok();
            let host = url.as_ref().and_then(Url::host_str).unwrap_or("its server");
            match key_variable(agent) {
                Some(key) => format!("billed by {host} to the key in {key}"),
                None => format!("served by {host} with no key"),
            }
        }
    }
}

/// The variable whose key the agent's program would use even where it is logged in to a subscription.
pub fn overriding_key(agent: &Agent) -> Option<&'static str> {
    let names: &[&str] = match agent.backend {
        Backend::Claude => &["ANTHROPIC_AUTH_TOKEN", ANTHROPIC_KEY],
        Backend::Codex => &["CODEX_API_KEY"],
        _ => &[],
    };
    names.iter().copied().find(|name| variable(agent, name).is_some())
}

/// Whether its cost is sure to be known.
pub fn knows_cost(agent: &Agent) -> bool {
    agent.price.is_some() || agent.backend == Backend::Claude
}

/// Whether the agent can read and write files.
pub fn has_tools(agent: &Agent) -> bool {
    !matches!(agent.backend, Backend::Openai | Backend::Anthropic)
}

/// The variable as the agent would see it, unless it is blank.
pub fn variable(agent: &Agent, name: &str) -> Option<String> {
    let value = agent.env.get(name).cloned().or_else(|| env::var(name).ok())?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Where a program keeps its settings: in the folder that the variable `name` holds, or else in `usual` under the home.
pub fn own_folder(agent: &Agent, name: &str, usual: &str) -> Option<PathBuf> {
    variable(agent, name)
        .map(PathBuf::from)
        .or_else(|| Some(Path::new(&variable(agent, "HOME")?).join(usual)))
}

/// A vendor's key goes to another server only when the settings say so.
fn key_variable(agent: &Agent) -> Option<&str> {
    agent.api_key_env.as_deref().or(match (agent.backend, &agent.base_url) {
        (Backend::Openai, None) => Some(OPENAI_KEY),
        (Backend::Anthropic, None) => Some(ANTHROPIC_KEY),
        _ => None,
    })
}

pub fn api_key(agent: &Agent) -> Result<Option<String>, Problem> {
    let Some(name) = key_variable(agent) else { return Ok(None) };
    let fault = match variable(agent, name) {
        Some(key) if !key.contains(char::is_control) => return Ok(Some(key)),
        Some(_) => "holds a control character",
        None => "is not set",
    };
    Err(Problem::new(
        format!("agent `{}` takes its key from {name}, which {fault}", agent.name),
        format!("export {name} with the key, or change the agent's `api_key_env`"),
    )
    .of_kind(ProblemKind::Unavailable))
}

pub fn base_url(agent: &Agent) -> Result<Url, Problem> {
    let usual = if agent.backend == Backend::Anthropic { ANTHROPIC_URL } else { OPENAI_URL };
    let given = agent.base_url.as_deref().unwrap_or(usual);
    Url::parse(given).ok().filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| {
        Problem::new(
            format!("the `base_url` of agent `{}` is not an http or https address", agent.name),
            "write it like http://127.0.0.1:8080/v1",
        )
    })
}

/// Whether it can be interrupted, and go on in the same conversation.
pub fn can_nudge(agent: &Agent) -> bool {
    matches!(agent.backend, Backend::Claude | Backend::Codex | Backend::Acp)
}

/// The agent's own interface on the conversation `id`, if it has one.
pub fn reopen_conversation(agent: &Agent, project: &Path, id: &str) -> Option<std::process::Command> {
    let verb = match agent.backend {
        Backend::Claude => "--resume",
        Backend::Codex => "resume",
        _ => return None,
    };
    let mut command = std::process::Command::new(program(agent, project).ok()?);
    command.args(agent.command.iter().skip(1)).args([verb, id]).envs(&agent.env);
    id.starts_with(char::is_alphanumeric).then_some(command)
}

/// The absolute path of the agent's program. A relative path is the project's; a bare name is PATH's.
pub fn program(agent: &Agent, project: &Path) -> Result<PathBuf, Problem> {
    let name = match (agent.command.first(), agent.backend) {
        (Some(name), _) => name,
        (None, Backend::Claude) => "claude",
        (None, Backend::Codex) => "codex",
        (None, _) => {
            let cause = format!("agent `{}` has no `command`", agent.name);
            return Err(Problem::new(cause, "name its program, as in `command: [./agent.sh]`"));
        }
    };
    which::which_in(name, variable(agent, "PATH"), project).map_err(|_| {
        let (fault, next) = match (name.contains('/'), project.join(name).is_file()) {
            (true, true) => ("is not executable", format!("run `chmod +x {name}`")),
            (true, false) => ("was not found", "correct the path in the agent's `command`".to_owned()),
            (false, true) => ("was not found on PATH", format!("write `./{name}` for the project's file")),
            (false, false) => {
                ("was not found on PATH", "install it, or put its path in `command`".to_owned())
            }
        };
        Problem::new(format!("the program `{name}` of agent `{}` {fault}", agent.name), next)
            .of_kind(ProblemKind::Unavailable)
    })
}
