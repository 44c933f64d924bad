//! The one seam for executing a step: plain serialisable data in, plain serialisable data out.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio_util::sync::CancellationToken;

use super::sandbox::Mount;
use crate::formats::Access;
use crate::settings::Agent;
use crate::store::event::{Failure, Usage};

/// One call of an agent, in a fresh context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub run_dir: PathBuf,
    pub key: String,
    pub role: String,
    pub attempt: u32,
    pub agent: Agent,
    pub access: Access,
    pub web: bool,
    /// The JSON Schema of the reply, if it must be JSON.
    pub schema: Option<Value>,
    /// What a relative program path starts from.
    pub project: PathBuf,
    /// Where the agent starts: the project, or a task's worktree.
    pub workdir: PathBuf,
    /// A folder outside `workdir` that a step which only reads may read too.
    pub readable: Option<PathBuf>,
    /// Holds the prompt. The output, the activity and the reply are written beside it.
    pub call_dir: PathBuf,
    pub timeout: Duration,
    /// The sandbox to run in, if any.
    pub mounts: Option<Vec<Mount>>,
    /// Variables for the program, below the agent's own.
    pub env: Vec<(String, String)>,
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
    fn execute(&self, request: Request, link: Link) -> futures_util::future::BoxFuture<'_, Outcome>;
}
