//! One task as a transaction, shared by `work` and `autodev`: a worker edits a worktree, the engine runs the gates
//! and checks that they were not gamed, another model attacks the change, and only then does it land.

mod attempt;
mod base;
mod branches;
mod by_hand;
mod candidate;
mod claim;
mod config;
mod conflicts;
mod control;
mod gates;
mod hooks;
mod landing;
mod message;
mod proof;
mod pull_request;
mod report_files;
mod results;
mod revert;
mod runner;
mod setup;
mod start;
mod trial;
mod validation;
mod verdict;

use serde::{Deserialize, Serialize};

pub use self::base::BaseGates;
use self::by_hand::Edit;
pub use self::config::{Choices, TaskConfig};
pub use self::control::{HAND_BACK, Instruction, TAKEN, live_base};
pub use self::gates::SETUP;
pub use self::pull_request::PendingPull;
pub use self::runner::{STRIKES, TaskRunner, Withdrawn};
pub use self::trial::{Trial, TrialStep};
use crate::formats::gates::Gate;
use crate::store::artifacts::sha256;
use crate::store::event::{PlannedStep, Stage};
use crate::store::fact;
use crate::text::one_line;

/// The validator's lowest score that passes.
const PASS_MARK: f64 = 7.0;
/// How many earlier findings a validator is shown.
const MOST_FINDINGS: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Unique in the run; see [`Task::key_for`]. Every key and file of the task lies under it.
    pub key: String,
    /// The subject of its commit.
    pub title: String,
    /// All that worker and validator are told of it, as Markdown.
    pub brief: String,
    /// Beside the project's.
    pub gates: Vec<Gate>,
    /// The plan that it comes from, with the hash of that plan's body; see [`Task::plan_stamp`].
    pub plan: Option<String>,
    /// Globs of the tests that it may change, beside the run's.
    pub changes_tests: Vec<String>,
    /// The worker's reasoning effort.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// The branch that it adds to, if that is neither the run's nor a new one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The stamps of the plans that it depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub builds_on: Vec<String>,
    /// The issue that it closes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<u64>,
}

/// What one attempt hands to the next. A workflow that checkpoints keeps this, and all under the task's key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// How many have failed.
    pub attempts: u32,
    /// The key of the question that the task waits on.
    pub question: Option<String>,
    strikes: u32,
    /// The commit of the last attempt that is worth building on.
    carried: Option<String>,
    /// Artifacts for the next worker: what went wrong, and a patch that could not be carried.
    #[serde(rename = "lessons")]
    feedback: Vec<String>,
    notes: Vec<String>,
    /// The tree that a validator last rejected, with its findings.
    rejected: Option<(String, Vec<String>)>,
    /// The last commit of the task's branch that the change accounts for.
    seen: Option<String>,
    /// The commit that the worktree was left at.
    left: Option<String>,
    /// The operator has been asked since, and may have edited it.
    has_waited: bool,
    /// They are part of every later attempt, also of one that starts over.
    by_hand: Vec<Edit>,
    /// The artifact with the last worker's report.
    report: Option<String>,
    /// Of the checks and the validators so far.
    findings: Vec<String>,
    /// The reasons for which the checks have sent a change back. For each they do so once.
    sent_back: Vec<String>,
    /// The files that have conflicted with other work.
    conflicted: Vec<String>,
    /// How often a conflict has kept it from landing.
    conflicts: u32,
    /// The operator does the next attempt's work.
    pub is_taken: bool,
}

impl Progress {
    fn note_conflicts(&mut self, files: &[String]) {
        self.conflicted.extend_from_slice(files);
        self.conflicted.sort();
        self.conflicted.dedup();
    }

    fn remember(&mut self, findings: impl IntoIterator<Item = String>) {
        for finding in findings {
            if !self.findings.contains(&finding) {
                self.findings.push(finding);
            }
        }
        self.findings.drain(..self.findings.len().saturating_sub(MOST_FINDINGS));
    }
}

/// All that it takes to do a task again. It is recorded as the task lands.
#[derive(Serialize, Deserialize)]
pub struct TaskRecord {
    pub task: Task,
    pub choices: Choices,
}

impl TaskRecord {
    pub fn key(task: &str) -> String {
        format!("{task}/recipe")
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Landed(Landed),
    /// With the cause in a line. After the third, `Progress::question` is set.
    Failed(String),
    /// For the answer to `Progress::question`. Advance the task again once it is there.
    Waiting,
    Skipped,
    /// The operator no longer wants it.
    Withdrawn,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    /// None if the task needed no change.
    pub commit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grade: Option<fact::Grade>,
    /// The models.
    pub worker: String,
    pub validator: String,
    pub score: f64,
    /// The artifact that holds the worker's report.
    pub report: String,
}

impl Task {
    /// `name` as a key, a folder and a part of a branch. Different names give different keys.
    pub fn key_for(name: &str) -> String {
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '_');
        let tidied: String =
            name.to_lowercase().chars().map(|c| if plain(c) { c } else { '-' }).take(48).collect();
        if tidied == name {
            format!("task-{name}")
        } else {
            format!("task-{}-{}", tidied.trim_matches('-'), &sha256(name.as_bytes())[..6])
        }
    }

    pub fn is_key(name: &str) -> bool {
        name.starts_with("task-")
    }

    pub fn plan_stamp(file: &str, body: &str) -> String {
        format!("{} sha256:{}", one_line(file, 1000), sha256(body.as_bytes()))
    }

    /// Its place in the run's graph. Steps join it as they are reached.
    pub fn stage(&self, after: Vec<String>) -> Stage {
        let worker =
            PlannedStep { key: self.first_step(), role: "worker".to_owned(), output: None, label: None };
        Stage {
            id: self.key.clone(),
            label: self.title.clone(),
            section: None,
            after,
            lanes: vec![vec![worker]],
        }
    }

    /// As the operator sees it before any attempt.
    pub fn fact(&self) -> fact::Task {
        fact::Task { key: self.key.clone(), title: self.title.clone(), ..fact::Task::default() }
    }

    /// The brief without the background that follows it.
    fn own_words(&self) -> &str {
        ["\n<background ", "\n<dependency ", "\n<whole>"]
            .iter()
            .fold(&self.brief, |brief: &str, tag| brief.split(tag).next().unwrap_or(brief))
    }

    fn first_step(&self) -> String {
        format!("{}/attempt-1/worker", self.key)
    }
}
