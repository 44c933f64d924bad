//! The stored types. Whatever a release has written with them must open in every later release:
//! add variants and defaulted fields, and never rename or remove one.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fact::Fact;
use super::format1;
pub use crate::formats::STOP;
use crate::formats::citation::Citations;

pub const FORMAT: u32 = 2;

/// One line of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub seq: u64,
    pub at: Timestamp,
    /// SHA-256 of the line before, without its line feed. Empty on the first line.
    pub prev: String,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    /// Always the first line.
    Created {
        format: u32,
        kind: String,
        title: String,
        workflow: String,
    },
    /// Files under `.run/definition/` were frozen.
    Defined {
        files: Vec<FileHash>,
    },
    /// A runner took the run, for the first time or again. It reopens whatever ended the run.
    Opened {
        isolation: Isolation,
    },
    /// Stages that the workflow will run. A stage with a known id replaces the earlier one.
    Planned {
        stages: Vec<Stage>,
    },
    /// A step is ready, with its prompt written, but the run is paused.
    Held(Dispatch),
    Started(Dispatch),
    /// What a running call has used so far. The event that ends the call replaces it; after a crash it stands.
    Spending {
        key: String,
        usage: Usage,
    },
    /// The step or command runs on another machine.
    Placed {
        key: String,
        host: String,
    },
    /// The agent has reached a usage limit.
    Parked {
        agent: String,
        until: Timestamp,
    },
    /// A running step has reached a rung of the ladder or, with no `stall`, makes progress again.
    Stalled {
        key: String,
        stall: Option<Stall>,
    },
    /// A running step printed a burst of keywords, such as `3 × error`.
    Burst {
        key: String,
        words: String,
    },
    /// A structured reply did not fit, and is asked for again within the same attempt.
    Rejected {
        key: String,
        cause: String,
        usage: Usage,
    },
    /// An attempt gave no result. `retry_at` is absent if the step has failed for good or was cancelled.
    AttemptFailed {
        key: String,
        failure: Failure,
        usage: Usage,
        retry_at: Option<Timestamp>,
    },
    Finished(Finish),
    /// The step's condition does not hold, so it does not run.
    Skipped {
        key: String,
    },
    /// The result of an effect.
    Acted {
        key: String,
        value: Value,
    },
    /// The engine itself wrote an artifact, or took over an edited one.
    Wrote {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        key: Option<String>,
        file: FileHash,
    },
    Told {
        key: String,
        fact: Fact,
    },
    /// Caps were set or changed. Those that are absent stay as they were.
    Limited(Limits),
    Asked(Question),
    Answered(Answer),
    Withdrawn {
        question: String,
    },
    Sleeping {
        key: String,
        until: Timestamp,
    },
    /// These keys have no result any more.
    Invalidated {
        keys: Vec<String>,
    },
    /// An endless workflow resumes from here. Of the earlier results only those under `keep` are still needed.
    Checkpoint {
        state: Value,
        keep: Vec<String>,
    },
    /// All before this was taken over from another run.
    Forked(Fork),
    /// A note from the operator for every later step.
    Steered {
        text: String,
    },
    /// The same for the steps below one key.
    SteeredPart {
        to: String,
        text: String,
    },
    /// The operator wants the part of the workflow below the key `to` to do `action`, in place of what it is doing.
    Instructed {
        to: String,
        action: String,
    },
    /// That part has done so.
    Obeyed {
        to: String,
    },
    Reviewed(Review),
    Paused,
    Unpaused,
    /// The runner lives, but nothing can happen until the operator acts.
    Idle {
        state: State,
    },
    /// Something the operator should know. The same text is recorded once.
    Notice {
        text: String,
    },
    /// The `result` of the status object so far. File names in it are relative to the run folder.
    Result {
        key: String,
        value: Value,
    },
    /// The runner left. A log that lacks this and has no living runner was interrupted.
    Closed {
        state: State,
        reason: Option<String>,
        message: Option<String>,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Running,
    Waiting,
    Paused,
    Done,
    Failed,
    Stopped,
    Interrupted,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    #[default]
    Prompt,
    Sandbox,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fork {
    /// The parent's id.
    pub from: String,
    /// The id of the run at the root of all its forks.
    pub origin: String,
    /// The step that runs again.
    pub step: String,
    /// That step's agent, if the operator chose one.
    pub agent: Option<String>,
}

/// Caps for the whole run, which a resume may raise.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// The workflow's own caps, by name.
    #[serde(flatten, serialize_with = "format1::with_all_counts")]
    pub counts: BTreeMap<String, Option<u32>>,
    /// Here and below, 0 is no cap.
    pub tokens: Option<u64>,
    pub usd: Option<f64>,
}

impl Limits {
    pub fn count(&self, name: &str) -> Option<u32> {
        *self.counts.get(name)?
    }

    pub fn with_count(mut self, name: &str, most: Option<u32>) -> Self {
        self.counts.extend(most.map(|most| (name.to_owned(), Some(most))));
        self
    }

    pub fn or(&self, earlier: &Self) -> Self {
        let budget =
            Self { tokens: self.tokens.or(earlier.tokens), usd: self.usd.or(earlier.usd), ..earlier.clone() };
        self.counts.iter().fold(budget, |limits, (name, most)| limits.with_count(name, *most))
    }
}

/// A file, named from the run folder, as it was at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileHash {
    pub name: String,
    pub sha256: String,
}

/// A part of a run's plan of steps: lanes run side by side, and the steps of a lane in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stage {
    pub id: String,
    /// As the operator reads it: `turn 2`.
    pub label: String,
    /// The larger part, such as a phase, that the stage is part of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// Ids of the stages that it waits for.
    pub after: Vec<String>,
    pub lanes: Vec<Vec<PlannedStep>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedStep {
    pub key: String,
    pub role: String,
    pub output: Option<String>,
    /// What tells it from its siblings, where the role does not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dispatch {
    pub key: String,
    pub role: String,
    pub attempt: u32,
    /// Empty unless the step is an agent's.
    pub agent: String,
    pub model: Option<String>,
    pub inputs: Vec<FileHash>,
    #[serde(default, skip_serializing_if = "StepKind::is_agent")]
    pub kind: StepKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepKind {
    #[default]
    Agent,
    Shell,
    /// It is made of questions or other steps, and has no job of its own.
    Compound,
}

impl StepKind {
    pub fn is_agent(&self) -> bool {
        *self == Self::Agent
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Finish {
    pub key: String,
    /// The model that the agent says it used.
    pub model: Option<String>,
    pub usage: Usage,
    /// The reply, in the attempt's own folder.
    pub reply: FileHash,
    /// The artifact that holds a copy of the reply.
    pub artifact: Option<String>,
    /// The checked value of a structured reply.
    pub value: Option<Value>,
    /// A shell step's exit status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<i32>,
    /// What the reply cites, checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub citations: Option<Box<Citations>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Input that no cache served.
    pub input: u64,
    pub cache_write: u64,
    pub cache_read: u64,
    pub output: u64,
    /// Counted from bytes, not reported by the agent.
    pub estimated: bool,
    pub cost_usd: Option<f64>,
}

/// How far up the ladder a step is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stall {
    pub rung: Rung,
    /// The last progress that was seen.
    pub since: Timestamp,
    /// What was seen and what this rung did about it, in a line.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rung {
    Nudge,
    Checkpoint,
    Escalate,
    Exit,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub kind: FailureKind,
    pub cause: String,
    /// What the operator can do about it.
    pub next: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// Another attempt may work: a crash, a cut stream, an empty reply, 429, 5xx, an unreachable server.
    Transient,
    Timeout,
    /// A structured reply did not fit, twice.
    Malformed,
    /// A subscription's allowance is spent until it resets.
    UsageLimit,
    /// Nothing will work on this agent: a bad key, no credit, a missing program.
    Agent,
    /// This request will never work: it is past a limit, or too long for the model.
    Request,
    /// The operator asked for another attempt, which uses up no retry.
    Dismissed,
    /// The run was stopped or interrupted.
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    /// `q1`, `q2`, …: never used twice in a run.
    pub id: String,
    pub key: String,
    pub kind: QuestionKind,
    /// For scripts: `approve:02`.
    pub reason: String,
    /// For the operator, as Markdown. The first line is the headline.
    pub text: String,
    pub choices: Vec<String>,
    /// The names that the note of a `select` may list, one a line or between commas.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    /// What the operator decides on. If one of these changes, the question can no longer be answered.
    pub evidence: Vec<FileHash>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QuestionKind {
    Approval,
    #[default]
    Escalation,
    Review,
    Selection,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Answer {
    pub question: String,
    pub choice: String,
    pub note: Option<String>,
    pub given_at: Timestamp,
    /// Where it was given, if not at this machine: `phone`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
}

/// The reason of a run that the operator has stopped.
pub const BY_OPERATOR: &str = "operator";

/// A file in `.run/commands/`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "command", rename_all = "snake_case")]
pub enum Command {
    Answer(Answer),
    Pause,
    Unpause,
    /// Let one held step through.
    Step,
    Stop,
    /// Look for artifacts that were edited by hand.
    Recheck,
    Steer {
        text: String,
        /// Only for the steps below this key.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        to: Option<String>,
        /// Also for the agents that are running.
        #[serde(default)]
        now: bool,
    },
    Limit(Limits),
    Instruct {
        to: String,
        action: String,
    },
    Review(Review),
    /// From a front end, for the operator.
    Notice {
        text: String,
    },
}

/// The operator's decision on a change that has landed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Review {
    pub task: String,
    pub decision: Decision,
    pub note: Option<String>,
    /// The run that carries it out.
    pub run: Option<String>,
    /// The commit in which an earlier decision has reverted the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverted_in: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Accept,
    Revert,
    Redo,
    FollowUp,
}

impl State {
    pub fn is_by_operator(self, reason: Option<&str>) -> bool {
        self == Self::Stopped && reason == Some(BY_OPERATOR)
    }
}
