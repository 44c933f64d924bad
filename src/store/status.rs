//! The status object that scripts read, and the summary that lets a run be listed without folding it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::artifacts::sha256;
use super::commands::pending_answers;
use super::event::{Answer, Decision, Fork, Isolation, Question, State};
use super::fact::{Grade, Task, TaskState};
use super::folder::RunFolder;
use super::format1::PATH_FIELDS;
use super::lock::has_runner;
use super::log::Head;
use super::run::Run;
use super::view::{Spend, Step, StepState, View};
use crate::problem::Result;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    pub run: String,
    pub dir: PathBuf,
    pub kind: String,
    pub workflow: String,
    pub title: String,
    pub state: State,
    pub reason: Option<String>,
    pub message: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub tokens: u64,
    pub tokens_estimated: bool,
    pub cache_read_tokens: u64,
    pub cost_usd: Option<f64>,
    pub isolation: Isolation,
    pub steps: Vec<StepStatus>,
    /// 0.1.0 wrote none, so its summaries are not taken for current.
    #[serde(default)]
    pub tasks: Option<Vec<TaskStatus>>,
    #[serde(default)]
    pub citations: CitationCounts,
    pub questions: Vec<Question>,
    pub notices: Vec<String>,
    /// The agents that wait for a usage limit to reset, each with the time.
    pub parked: IndexMap<String, Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<Fork>,
    pub result: Value,
}

/// Over all steps' replies.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct CitationCounts {
    pub checked: usize,
    pub broken: usize,
}

impl CitationCounts {
    pub fn of(view: &View) -> Self {
        let all = || view.steps.values().filter_map(Step::citations);
        Self {
            checked: all().map(|citations| citations.files.len()).sum(),
            broken: all().map(|citations| citations.broken().count()).sum(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepStatus {
    pub key: String,
    pub role: String,
    pub state: StepState,
    pub attempts: u32,
    pub agent: Option<String>,
    pub model: Option<String>,
    /// The other machine that it ran on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    pub output: Option<String>,
    pub tokens: u64,
    pub error: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TaskStatus {
    pub id: String,
    pub title: String,
    pub state: TaskState,
    pub attempts: u32,
    pub branch: Option<String>,
    pub commit: Option<String>,
    pub proof: Option<Grade>,
    /// Of the last attempt: the checks', each after its reason, then the validator's.
    pub findings: Vec<String>,
    pub review: Option<Decision>,
}

impl TaskStatus {
    pub fn of(task: &Task, view: &View) -> Self {
        let found = task.findings().map(|check| format!("{}: {}", check.kind.reason(), check.detail));
        Self {
            id: task.key.clone(),
            title: task.title.clone(),
            state: task.state,
            attempts: task.attempt,
            branch: task.branch.clone(),
            commit: task.commit.clone(),
            proof: task.grade(),
            review: view.reviews.get(&task.key).map(|review| review.decision),
            findings: found.chain(task.verdict.iter().flat_map(|verdict| verdict.findings.clone())).collect(),
        }
    }
}

/// A cache of the fold, true while the log has exactly `log_bytes`. Its paths are relative, so a run can move.
#[derive(Serialize, Deserialize)]
pub struct Summary {
    pub log_bytes: u64,
    /// The hash of the last line, which no line of the chain holds.
    pub log_head: String,
    status: Status,
}

impl Status {
    /// The questions that the operator is reminded of: none, once they have stopped the run.
    pub fn reminders(&self) -> &[Question] {
        if self.state.is_by_operator(self.reason.as_deref()) { &[] } else { &self.questions }
    }

    pub fn of(run: &Run) -> Self {
        Self::from_view(&run.view).in_folder(&run.folder, &run.pending_answers)
    }

    /// From the summary where that is current, else from the log.
    pub fn read(folder: &RunFolder) -> Result<Self> {
        let log_bytes = fs::metadata(folder.log()).map(|log| log.len()).ok();
        let mut summary = Summary::read(folder);
        let is_current = |Summary { log_bytes: summed, status, .. }: &mut Summary| {
            Some(*summed) == log_bytes && !has_runner(folder) && status.tasks.is_some()
        };
        if let Some(Summary { status, .. }) = summary.take_if(is_current) {
            let answers = if status.questions.is_empty() { Vec::new() } else { pending_answers(folder) };
            return Ok(status.in_folder(folder, &answers));
        }
        let run = Run::open(folder.clone())?;
        // A summary that the log contradicts is what `verify` goes by.
        if !run.has_runner && summary.is_none_or(|summary| summary.matches_log(folder)) {
            Summary::write(folder, &run.view, run.head());
        }
        Ok(Self::of(&run))
    }

    /// The files that `result` names, each with its field.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        PATH_FIELDS.into_iter().filter_map(|field| Some((field, self.result[field].as_str()?)))
    }

    pub fn spend(&self) -> Spend {
        Spend {
            tokens: self.tokens,
            cache_read: self.cache_read_tokens,
            estimated: self.tokens_estimated,
            known_usd: self.cost_usd,
            unpriced: self.cost_usd.is_none() && self.tokens > 0,
        }
    }

    fn from_view(view: &View) -> Self {
        let steps = view.steps.values().map(|step| StepStatus {
            key: step.key.clone(),
            role: step.role.clone(),
            state: step.state,
            attempts: step.attempts,
            agent: step.agent.clone(),
            model: step.model.clone(),
            host: step.host.clone(),
            output: step.output.clone(),
            tokens: step.spend.tokens,
            error: step.failure.as_ref().map(|failure| failure.cause.clone()),
        });
        Self {
            run: String::new(),
            dir: PathBuf::new(),
            kind: view.kind.clone(),
            workflow: view.workflow.clone(),
            title: view.title.clone(),
            state: view.state,
            reason: view.reason.clone(),
            message: view.message.clone(),
            created_at: view.created_at,
            updated_at: view.updated_at,
            tokens: view.spend.tokens,
            tokens_estimated: view.spend.estimated,
            cache_read_tokens: view.spend.cache_read,
            cost_usd: view.spend.cost_usd(),
            isolation: view.isolation,
            steps: steps.collect(),
            tasks: Some(view.tasks.values().map(|task| TaskStatus::of(task, view)).collect()),
            citations: CitationCounts::of(view),
            questions: view.open_questions().map(|asked| asked.question.clone()).collect(),
            notices: view.notices.clone(),
            fork: view.fork.clone(),
            parked: view.parked.clone(),
            result: if view.result.is_null() {
                Value::Object(Default::default())
            } else {
                view.result.clone()
            },
        }
    }

    fn in_folder(mut self, folder: &RunFolder, answers: &[Answer]) -> Self {
        (self.run, self.dir) = (folder.id(), folder.path().to_owned());
        self.questions.retain(|question| !answers.iter().any(|answer| answer.question == question.id));
        self.parked.retain(|_, until| *until > Timestamp::now());
        for field in PATH_FIELDS {
            if let Some(Value::String(name)) = self.result.get_mut(field) {
                *name = folder.join(&name).to_string_lossy().into_owned();
            }
        }
        self
    }
}

impl Summary {
    pub fn read(folder: &RunFolder) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.summary()).ok()?).ok()
    }

    /// Whether the line that was last when this was written is still in the log, unchanged and in its place.
    pub fn matches_log(&self, folder: &RunFolder) -> bool {
        let Ok(log) = File::open(folder.log()) else { return false };
        let last = BufReader::new(log.take(self.log_bytes)).split(b'\n').map_while(|line| line.ok()).last();
        last.is_some_and(|line| sha256(&line) == self.log_head)
    }

    /// For a run whose runner has left. A summary that is missing or torn only costs a fold.
    pub fn write(folder: &RunFolder, view: &View, head: &Head) {
        let summary =
            Self { log_bytes: head.bytes, log_head: head.hash.clone(), status: Status::from_view(view) };
        if let Ok(json) = serde_json::to_vec(&summary) {
            let _ = fs::write(folder.summary(), json);
        }
    }
}
