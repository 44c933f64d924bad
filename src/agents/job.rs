//! A job is an agent call or a shell command. It and its outcome are plain data, so any executor can run it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

use crate::formats::Access;
use crate::problem::Result;
use crate::settings::Agent;
use crate::store::event::{Failure, Usage};
use crate::workspace::Workdir;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub key: String,
    pub role: String,
    pub attempt: u32,
    pub work: Work,
    pub access: Access,
    /// Where it starts, in place of the project.
    pub worktree: Option<Workdir>,
    pub timeout: Duration,
    pub is_sandboxed: bool,
    /// A folder that the sandbox hides, beside the runs and the other worktrees.
    pub hidden: Option<PathBuf>,
    pub project: PathBuf,
    pub run_dir: PathBuf,
    /// Its output, activity and reply are written here.
    pub call_dir: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    Agent(Box<AgentCall>),
    /// For `/bin/sh`.
    Command(String),
}

/// One call, in a fresh context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentCall {
    pub agent: Agent,
    pub prompt: Arc<str>,
    /// The JSON Schema of the reply, if it must be JSON.
    pub schema: Option<Value>,
    pub web: bool,
    /// A folder outside the project that a step which only reads may read too.
    pub readable: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    /// The model that the agent says it used.
    pub model: Option<String>,
    /// Of a failed call too.
    pub usage: Usage,
    /// The file in the call's folder that holds the whole reply, which is not blank.
    pub reply: Result<PathBuf, Failure>,
    /// How long the server asked to be left alone, or until a usage limit resets.
    pub retry_after: Option<Duration>,
}

/// The two ways between the engine and a call while it runs.
pub struct Link {
    pub cancel: CancellationToken,
    pub reports: UnboundedSender<Report>,
    pub orders: UnboundedReceiver<Order>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Report {
    /// All that the call has used so far. Sent only when more is to come: the engine may end the call over it.
    Spent(Usage),
    /// The agent wants to do `what`, which is beyond the step's access, and waits for [`Order::Permit`].
    Permission { id: u64, what: String },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    Permit {
        id: u64,
        allowed: bool,
    },
    /// Interrupt the agent and go on in the same conversation with this message. A back end that cannot ignores it.
    Nudge(String),
}

pub trait Executor: Send + Sync + 'static {
    /// Returns only when nothing that the call started is left, also after a cancel or the time-out.
    /// An error means that the job could not be set up, which is no fault of the agent or the command.
    fn execute(&self, job: Job, link: Link) -> futures_util::future::BoxFuture<'_, Result<Outcome>>;
}
