//! What passes between runner and worker. A change to these types, or to those in them, needs a new [`PROTOCOL`].

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agents::{Outcome, Work};
use crate::formats::Access;
use crate::problem::Problem;
use crate::settings::{Sandbox, WorktreeSetup};
use crate::store::event::{Failure, FailureKind};

pub const PROTOCOL: u32 = 1;
/// Temporal takes 2 MB, and a text grows when it is escaped for JSON.
pub const LARGEST_INLINE: usize = 512 * 1024;
/// Of each file, where the whole does not fit.
const KEPT_BYTES: usize = 24 * 1024;
/// Below this lie all refs that carry jobs' files.
pub const REFS: &str = "refs/watchdeck-jobs";

/// The one part that every version reads alike.
#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub protocol: u32,
    pub store: Option<String>,
    /// An [`Assignment`] as JSON.
    pub assignment: Blob,
}

/// Bytes, in the payload or in the store.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Blob {
    Text(String),
    /// With its name there.
    Stored(String),
}

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub run: String,
    /// Its folder in the store and among the refs.
    pub place: String,
    pub key: String,
    pub role: String,
    pub attempt: u32,
    /// Its agent has no `env`, and no login in its address.
    pub work: Work,
    pub access: Access,
    pub timeout: Duration,
    pub sandbox: Sandbox,
    pub files: Option<Files>,
}

#[derive(Serialize, Deserialize)]
pub struct Files {
    pub remote: String,
    /// What the ref `in` holds, and what those files are a change to.
    pub commit: String,
    pub base: String,
    /// The project's place in the repository.
    pub prefix: String,
    /// None for a step that only reads the project.
    pub setup: Option<WorktreeSetup>,
    /// A glob of ignored files that the runner wants back.
    pub reports: Option<String>,
}

/// A job's result, as a [`Blob`] of JSON.
#[derive(Serialize, Deserialize)]
pub struct Finished {
    pub host: String,
    /// Only its exit status counts.
    pub is_command: bool,
    /// The agent asked for more access.
    pub was_denied: bool,
    /// Its reply is named from the call's folder.
    pub outcome: Outcome,
    /// By name: the files of the call's folder, and the reports from the project's.
    pub outputs: Vec<(String, String)>,
    pub reports: Vec<(String, String)>,
    /// If the files have changed.
    pub change: Option<Change>,
}

#[derive(Serialize, Deserialize)]
pub struct Change {
    pub reference: String,
    pub from: String,
    pub to: String,
}

impl Finished {
    /// The job has run, so this is its result and no cause to run it again.
    pub fn fail(&mut self, problem: &Problem) {
        let cause =
            format!("ran on {}, but its result could not be delivered: {}", self.host, problem.headline());
        self.outcome.reply = Err(Failure { kind: FailureKind::Request, cause, next: problem.next.clone() });
    }

    /// Cuts the output to its end if need be. That fails a job whose output is its reply.
    pub fn fit_for_payload(mut self, why_not_stored: &str) -> Self {
        if serde_json::json!(self).to_string().len() <= LARGEST_INLINE {
            return self;
        }
        let mut is_reply_cut = false;
        self.reports.clear();
        for (name, text) in self.outputs.iter_mut().filter(|(_, text)| text.len() > KEPT_BYTES) {
            text.replace_range(..text.ceil_char_boundary(text.len() - KEPT_BYTES), "[…]");
            is_reply_cut |=
                !self.is_command && self.outcome.reply.as_ref().is_ok_and(|reply| reply.ends_with(name));
        }
        if is_reply_cut {
            self.fail(&Problem::new(
                format!("it is too large for a payload, and {why_not_stored}"),
                "see to `remote.store`, then resume",
            ));
        }
        self
    }
}
