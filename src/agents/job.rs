//! A job is an agent call or a shell command. It and its outcome are plain data, so any executor can run it.

use std::collections::BTreeSet;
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
    /// The last attempt whose end is on record. Any since were cut off by a crash, and may live on elsewhere.
    pub last_ended: u32,
    pub work: Work,
    pub access: Access,
    /// Where it starts, in place of the project.
    pub worktree: Option<Workdir>,
    pub timeout: Duration,
    pub is_sandboxed: bool,
    /// A folder that the sandbox hides, beside the runs and the other worktrees.
    pub hidden: Option<PathBuf>,
    pub withheld: Withheld,
    pub project: PathBuf,
    pub run_dir: PathBuf,
    /// Its output, activity and reply are written here.
    pub call_dir: PathBuf,
}

/// The logins that are watchdeck's, and no job's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Withheld {
    pub variables: BTreeSet<String>,
    /// Only a sandbox can hide these.
    pub files: BTreeSet<PathBuf>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Work {
    Agent(Box<AgentCall>),
    /// For `/bin/sh`. It is shown above its output, in which both streams are joined.
    Command(String),
    /// Likewise for `/bin/sh`, but its stdout alone is the reply, which may be blank.
    Script(Box<Script>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Script {
    pub text: String,
    pub variables: Vec<(String, String)>,
    pub stdin: String,
}

/// One call, in a fresh context.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentCall {
    pub agent: Agent,
    pub prompt: Arc<str>,
    /// The JSON Schema of the reply, if it must be JSON.
    pub schema: Option<Value>,
    pub web: bool,
    /// Reasoning effort, for an agent that has such a setting.
    pub effort: Option<String>,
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
    /// Of a program that ended by itself.
    pub exit: Option<i32>,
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
    /// It runs on this other machine.
    Host(String),
    /// For the operator.
    Notice(String),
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

    /// The runner leaves in good order, so no job that it started will be asked for again.
    fn close(&self) -> futures_util::future::BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}
