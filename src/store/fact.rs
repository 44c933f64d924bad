//! What a flow tells the operator of its own progress, beyond steps and questions. Stored types: see `event`.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::event::Stall;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Fact {
    Iteration(Iteration),
    /// Told again as the leg goes on: the last with its number is the leg as it stands.
    Leg(Leg),
    /// The last is the one in force.
    Cords(Cords),
    Direction(Direction),
    WorkItems {
        round: u32,
        items: Vec<WorkItem>,
    },
    Vote(Vote),
    /// Told again as the task goes on.
    Task(Task),
    Heartbeat(Heartbeat),
    /// A scan, as its difference from the one before.
    Scan {
        changed: Vec<Plan>,
        gone: Vec<String>,
    },
    Tick(Tick),
    /// Told again whenever it reads differently.
    Pane(Pane),
}

/// How one pass of a graph's loop measured up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Iteration {
    /// The `section` of the iteration's stages.
    pub section: String,
    pub number: u32,
    /// The last iteration that is allowed so far.
    pub cap: u32,
    pub confidence: f64,
    pub threshold: f64,
    /// The share of words that differ from the iteration before, where that is measured.
    pub change: Option<f64>,
    pub delta_threshold: Option<f64>,
    /// The evaluator's.
    pub reason: String,
    pub converged: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leg {
    pub number: u32,
    pub summary: String,
    pub probe: String,
    /// The new ones only.
    pub findings: Vec<String>,
    pub sufficient: Option<bool>,
    /// The judge's.
    pub reason: Option<String>,
    pub steer: Option<String>,
}

/// How near a river is to each cord.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cords {
    pub legs: u32,
    pub max_legs: u32,
    /// Legs in a row with nothing new.
    pub empty_legs: u32,
    pub max_empty_legs: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Direction {
    pub refined_goal: String,
    pub objectives: Vec<String>,
    pub metrics: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkItem {
    /// The key of its step.
    pub key: String,
    pub description: String,
    pub persona: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vote {
    pub round: u32,
    /// The key of its step.
    pub key: String,
    pub chief: String,
    pub approved: bool,
    pub feedback: Vec<String>,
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
    pub setback: Option<String>,
    /// Once it has landed.
    pub commit: Option<String>,
    /// Where its work is: its own branch, and once it has landed the run's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
}

impl Task {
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

/// How an autodev run is set. Its caps are the run's `Limits`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Heartbeat {
    pub interval: Duration,
    pub max_workers: u32,
    pub breaker_threshold: u32,
    pub stack: String,
    pub branch: String,
    /// Each id with `enforced`, `declared` or `aspirational`, or `no command`.
    pub gates: Vec<(String, String)>,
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

/// A tick that has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tick {
    pub number: u32,
    pub ended_at: Timestamp,
    pub took: Duration,
    /// How many plans were ready at its start.
    pub queued: u32,
    pub succeeded: u32,
    pub failed: u32,
    /// How many it left waiting for the operator.
    pub waiting: u32,
    /// Spent in this tick.
    pub tokens: u64,
    /// Ticks in a row with attempts and no success.
    pub breaker: u32,
}

/// A watched tmux pane as it last read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    /// tmux's own, such as `%3`: the target for `tmux -S SOCKET switch-client -t ID`.
    pub id: String,
    /// The path of its server's socket.
    pub socket: String,
    /// As people name it: `work:1.0`.
    pub name: String,
    /// The program in its foreground.
    pub command: String,
    pub state: PaneState,
    /// Why it reads so, in a few words. Often empty while it is active.
    pub detail: String,
    /// When it came into this state.
    pub since: Timestamp,
    /// Its last few lines, inert and redacted. While nothing else changes they are renewed once a minute at most.
    pub preview: Vec<String>,
    /// Only while it is on the ladder.
    pub stall: Option<Stall>,
    /// The latest burst of keywords, such as `3 × error`, and when it was seen.
    pub burst: Option<(Timestamp, String)>,
    /// The key of the question about it that is open, for `View::question_for`.
    pub question: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PaneState {
    #[default]
    Active,
    /// For an answer, a command or the end of a rate limit.
    Waiting,
    Stale,
    /// Its agent, or the process that started that, has gone.
    Orphaned,
    /// The pane itself has gone, and is watched no more.
    Closed,
}
