//! A job as this machine's back ends take it, with its folder, variables and mounts worked out.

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
}

impl Request {
    pub async fn of(job: Job) -> Result<Self> {
        let AgentCall { agent, prompt, schema, web, readable } = match &job.work {
            Work::Agent(call) => *call.clone(),
            Work::Command(command) => shell(command),
        };
        let workdir = job.worktree.as_ref().map(|worktree| worktree.folder.clone());
        let (top, mut env) =
            (workdir.as_ref().and_then(|folder| Worktrees::top_of(&job.project, folder)), Vec::new());
        if let Some((top, workdir)) = top.as_ref().zip(workdir.as_ref()) {
            env.extend(Slot::number(top).map(|slot| ("WATCHDECK_SLOT".to_owned(), slot.to_string())));
            if job.is_sandboxed {
                env.extend(pnpm::variables(top, workdir, &agent.command.concat()));
            }
        }
        let mounts =
            if job.is_sandboxed { Some(mounts::sandbox_mounts(&job, &agent, top).await?) } else { None };
        let Job { key, role, attempt, access, timeout, project, run_dir, call_dir, .. } = job;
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
            schema,
            project,
            workdir,
            readable,
            call_dir,
            timeout,
            mounts,
            env,
        })
    }
}

/// The `command` back end runs any program, so it serves for the shell too.
fn shell(command: &str) -> AgentCall {
    let command = ["/bin/sh", "-c", LAUNCHER, command].map(str::to_owned).into();
    let agent = Agent { command, ..Agent::new("shell", Backend::Command) };
    AgentCall { agent, prompt: "".into(), schema: None, web: false, readable: None }
}
