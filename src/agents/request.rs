//! A job as this machine's back ends take it, with its folder, variables and mounts worked out.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::job::{AgentCall, Job, Work};
use super::mounts;
use super::sandbox::Mount;
use crate::formats::Access;
use crate::problem::Result;
use crate::settings::{Agent, Backend};
use crate::workspace::{Slot, Worktrees, pnpm};

/// Shows the command, then runs it with both of its streams in one.
const LAUNCHER: &str = r#"printf '$ %s\n' "$0"; exec /bin/sh -c "$0" 2>&1"#;

pub struct Request {
    pub run_dir: PathBuf,
    pub key: String,
    pub role: String,
    pub attempt: u32,
    pub agent: Agent,
    pub prompt: Arc<str>,
    pub access: Access,
    pub web: bool,
    pub effort: Option<String>,
    /// Its output is the reply as it stands, also a blank one.
    pub is_script: bool,
    pub schema: Option<Value>,
    /// What a relative program path starts from.
    pub project: PathBuf,
    /// Where the agent starts: the project, or a task's worktree.
    pub workdir: PathBuf,
    pub readable: Option<PathBuf>,
    pub call_dir: PathBuf,
    pub timeout: Duration,
    /// The sandbox to run in, if any.
    pub mounts: Option<Vec<Mount>>,
    /// Variables for the program, below the agent's own.
    pub env: Vec<(String, String)>,
    /// Those that it does not inherit.
    pub withheld: BTreeSet<String>,
}

impl Request {
    pub async fn of(job: Job) -> Result<Self> {
        let (AgentCall { agent, prompt, schema, web, effort, readable }, mut env) = match &job.work {
            Work::Agent(call) => (*call.clone(), Vec::new()),
            Work::Command(command) => (shell(&[LAUNCHER, command], ""), Vec::new()),
            Work::Script(script) => (shell(&[&script.text], &script.stdin), script.variables.clone()),
        };
        let is_script = matches!(job.work, Work::Script(_));
        let workdir = job.worktree.as_ref().map(|worktree| worktree.folder.clone());
        let top = workdir.as_ref().and_then(|folder| Worktrees::top_of(&job.project, folder));
        if let Some((top, workdir)) = top.as_ref().zip(workdir.as_ref()) {
            env.extend(Slot::number(top).map(|slot| ("WATCHDECK_SLOT".to_owned(), slot.to_string())));
            if job.is_sandboxed {
                env.extend(pnpm::variables(top, workdir, &agent.command.concat()));
            }
        }
        let mounts =
            if job.is_sandboxed { Some(mounts::sandbox_mounts(&job, &agent, top).await?) } else { None };
        let Job { key, role, attempt, access, timeout, project, run_dir, call_dir, withheld, .. } = job;
        let workdir = workdir.unwrap_or_else(|| project.clone());
        Ok(Self {
            run_dir,
            key,
            role,
            attempt,
            agent,
            prompt,
            access,
            web,
            effort,
            is_script,
            schema,
            project,
            workdir,
            readable,
            call_dir,
            timeout,
            mounts,
            env,
            withheld: withheld.variables,
        })
    }
}

/// The `command` back end runs any program, so it serves for the shell too.
fn shell(arguments: &[&str], stdin: &str) -> AgentCall {
    let command = ["/bin/sh", "-c"].iter().chain(arguments).map(|&word| word.to_owned()).collect();
    let agent = Agent { command, ..Agent::new("shell", Backend::Command) };
    AgentCall { agent, prompt: stdin.into(), schema: None, web: false, effort: None, readable: None }
}
