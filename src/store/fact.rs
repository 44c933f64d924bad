//! What a workflow tells the operator of its progress, beyond steps and questions. Stored types: see `event`.
//!
//! Tasks and plans are defined here, since any workflow may have them. Other facts are a workflow's own.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use super::workflow_fact::Encoded;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", tag = "kind", rename_all = "snake_case")]
#[expect(clippy::large_enum_variant, reason = "most facts are tasks")]
pub enum Fact {
    /// Told again as the task goes on.
    Task(Task),
    /// A scan for plans, as its difference from the one before.
    Scan { changed: Vec<Plan>, gone: Vec<String> },
    #[serde(skip)]
    Workflow(Encoded),
}

impl Serialize for Fact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Workflow(encoded) => encoded.json().serialize(serializer),
            known => Self::serialize(known, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Fact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        match json["kind"].as_str() {
            Some("task" | "scan") | None => Self::deserialize(json).map_err(D::Error::custom),
            Some(kind) => Ok(Self::Workflow(Encoded::new(kind, &json))),
        }
    }
}

/// Where a coding task stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// Also its stage's id. Its steps are `KEY/attempt-N/worker` and `KEY/attempt-N/validator`.
    pub key: String,
    pub title: String,
    pub state: TaskState,
    /// 0 before the first. All below is of this attempt.
    pub attempt: u32,
    /// Why it failed, waits or was skipped, in a line.
    pub detail: String,
    /// The artifact that holds the patch.
    pub diff: Option<String>,
    pub gates: Vec<GateRun>,
    pub verdict: Option<Verdict>,
    /// The artifact that says in full why the attempt failed.
    #[serde(rename = "setback")]
    pub failure_report: Option<String>,
    /// Once it has landed.
    pub commit: Option<String>,
    /// Where its work is: its own branch, and once it has landed the run's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
}

impl Task {
    /// With `rename` applied to its key and the names of its artifacts.
    pub fn renamed(mut self, rename: impl Fn(&str) -> String) -> Self {
        let report = self.proof.iter_mut().flat_map(|proof| &mut proof.report);
        let names =
            [&mut self.key].into_iter().chain(&mut self.diff).chain(&mut self.failure_report).chain(report);
        names.for_each(|name| *name = rename(name));
        self
    }

    /// Once it has landed.
    pub fn grade(&self) -> Option<Grade> {
        self.proof.as_ref()?.grade.filter(|_| self.commit.is_some())
    }

    /// The checks that found something.
    pub fn findings(&self) -> impl Iterator<Item = &Check> {
        let checks = self.proof.iter().flat_map(|proof| &proof.checks);
        checks.filter(|check| matches!(check.state, CheckState::Found | CheckState::Failed))
    }
}

/// What the checks that need no model say of a change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Proof {
    pub grade: Option<Grade>,
    pub checks: Vec<Check>,
    /// The artifact that has the findings with their lines.
    pub report: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grade {
    /// A gate or test fails without the change and passes with it.
    Proved,
    /// The gates pass, and would have passed without it.
    Unbroken,
    /// No enforced gate ran.
    Unchecked,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub kind: CheckKind,
    pub state: CheckState,
    /// What it came to, in a line.
    pub detail: String,
    /// The file, named from the run folder, with the output that shows it.
    pub log: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckKind {
    OldTests,
    MissingTests,
    SuspiciousCode,
    Secret,
    HeldOut,
    NewTests,
}

impl CheckKind {
    /// Of a question about its finding.
    pub fn reason(self) -> &'static str {
        match self {
            Self::OldTests | Self::MissingTests | Self::NewTests => "tests_changed",
            Self::SuspiciousCode => "suspicious_code",
            Self::Secret => "secret",
            Self::HeldOut => "held_out",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Running,
    Passed,
    /// It holds nothing up, and proves nothing.
    Noted,
    /// It could not be made, which is no pass.
    Unknown,
    /// By the operator, in advance.
    Allowed,
    /// It needs a decision.
    Found,
    /// It fails the attempt.
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    #[default]
    Pending,
    Working,
    Gating,
    /// The checks that need no model are running.
    Proving,
    Validating,
    /// For the operator.
    Waiting,
    Landing,
    Landed,
    /// It lands nothing: its documents are written, or it needed no change.
    Done,
    /// The attempt has; another may follow.
    Failed,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateRun {
    pub id: String,
    pub state: GateState,
    /// The file, named from the run folder, that its output streams into.
    pub log: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateState {
    Pending,
    Running,
    Passed,
    /// It failed, but does not block.
    Warned,
    Failed,
}

/// The validator's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub pass: bool,
    pub score: f64,
    pub findings: Vec<String>,
}

/// A plan as the last scan found it. Those with no `held` are the queue, which runs by priority, then file name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub file: String,
    pub title: Option<String>,
    pub priority: Option<u8>,
    /// Why it does not run.
    pub held: Option<String>,
    pub finished: bool,
    /// The key of its task, while this run has one open for it.
    pub task: Option<String>,
}

impl Plan {
    /// It would run but for something outside its own text, such as a dependency. Any other that a scan has left out
    /// has no title.
    pub fn is_held_up(&self) -> bool {
        self.title.is_some() && self.priority.is_none() && !self.finished
    }
}
