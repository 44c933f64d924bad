//! What can be told about an agent without running it or touching the network.

use std::env;
use std::path::{Path, PathBuf};

use reqwest::Url;

use super::acp;
use crate::problem::{Problem, Result};
use crate::settings::{Agent, Backend};

const OPENAI_URL: &str = "https://api.openai.com/v1";
const OPENAI_KEY: &str = "OPENAI_API_KEY";
const OPENAI_MODEL: &str = "gpt-5.5";
const ANTHROPIC_KEY: &str = "ANTHROPIC_API_KEY";

/// Refuses an agent that could not even be started.
pub fn check(agent: &Agent, project: &Path) -> Result<()> {
    match agent.backend {
        Backend::Acp => program(agent, project).and_then(|_| acp::check(agent))?,
        Backend::Command | Backend::Claude => drop(program(agent, project)?),
        Backend::Openai => drop(base_url(agent)?),
    }
    api_key(agent)?;
    Ok(())
}

/// The agents that this machine offers, best first.
pub fn detect(project: &Path) -> Vec<Agent> {
    let claude = Agent::new("claude", Backend::Claude);
    let mut openai = Agent::new("openai", Backend::Openai);
    openai.api_key_env = Some(OPENAI_KEY.to_owned());
    openai.base_url = variable(&openai, "OPENAI_BASE_URL");
    openai.model = variable(&openai, "OPENAI_MODEL").or_else(|| Some(OPENAI_MODEL.to_owned()));
    let programs =
        [claude].into_iter().chain(acp::usual_agents()).filter(|agent| program(agent, project).is_ok());
    programs.chain(api_key(&openai).is_ok().then_some(openai)).collect()
}

/// Who charges for the agent's work.
pub fn billing(agent: &Agent) -> String {
    match agent.backend {
        Backend::Acp if let Some(billing) = acp::billing(agent) => billing.to_owned(),
        Backend::Acp | Backend::Command => "billed however its program is".to_owned(),
        Backend::Claude => match variable(agent, ANTHROPIC_KEY) {
            Some(_) => format!("billed per token to the key in {ANTHROPIC_KEY}, not to a subscription"),
            None => "billed to the account that Claude Code uses".to_owned(),
        },
        Backend::Openai => {
            let url = base_url(agent).ok();
            let host = url.as_ref().and_then(Url::host_str).unwrap_or("its server");
            match key_variable(agent) {
                Some(key) => format!("billed by {host} to the key in {key}"),
                None => format!("served by {host} with no key"),
            }
        }
    }
}

/// Whether its cost is sure to be known.
pub fn knows_cost(agent: &Agent) -> bool {
    agent.price.is_some() || agent.backend == Backend::Claude
}

/// Whether the agent can read and write files.
pub fn has_tools(agent: &Agent) -> bool {
    agent.backend != Backend::Openai
}

/// The variable as the agent would see it, unless it is blank.
fn variable(agent: &Agent, name: &str) -> Option<String> {
    let value = agent.env.get(name).cloned().or_else(|| env::var(name).ok())?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// OpenAI's key goes to another server only when the settings say so.
fn key_variable(agent: &Agent) -> Option<&str> {
    let is_openai_itself = agent.backend == Backend::Openai && agent.base_url.is_none();
    agent.api_key_env.as_deref().or(is_openai_itself.then_some(OPENAI_KEY))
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
    ))
}

pub fn base_url(agent: &Agent) -> Result<Url, Problem> {
    let given = agent.base_url.as_deref().unwrap_or(OPENAI_URL);
    Url::parse(given).ok().filter(|url| ["http", "https"].contains(&url.scheme())).ok_or_else(|| {
        Problem::new(
            format!("the `base_url` of agent `{}` is not an http or https address", agent.name),
            "write it like http://127.0.0.1:8080/v1",
        )
    })
}

/// The absolute path of the agent's program. A relative path is the project's; a bare name is PATH's.
pub fn program(agent: &Agent, project: &Path) -> Result<PathBuf, Problem> {
    let name = match (agent.command.first(), agent.backend) {
        (Some(name), _) => name,
        (None, Backend::Claude) => "claude",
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
    })
}
