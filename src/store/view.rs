//! A run as everyone sees it: the result of folding its events.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::event::{
    Answer, Failure, FileHash, Finish, Fork, Isolation, Limits, Question, Review, Stage, Stall, State,
    StepKind, Usage,
};
use super::fact::{Fact, Plan, Task};
use super::folder::{RunFolder, call_name};
use crate::formats::citation::{Citation, Citations};
use crate::text::count;

#[derive(Clone, Debug, Default)]
pub struct View {
    /// The sequence number of the last event folded.
    pub seq: u64,
    pub created_at: Timestamp,
    /// When the latest runner took the run.
    pub opened_at: Timestamp,
    /// How many runners have taken it.
    pub openings: u32,
    pub updated_at: Timestamp,
    /// Which workflow runs it.
    pub kind: String,
    pub title: String,
    pub workflow: String,
    pub isolation: Isolation,
    pub state: State,
    /// The last runner has left, in order or not.
    pub closed: bool,
    pub reason: Option<String>,
    pub message: Option<String>,
    /// No further step starts. Those under way finish, and until then the state is `running`.
    pub paused: bool,
    /// With what running calls have reported so far.
    pub spend: Spend,
    /// Of the calls that have ended.
    pub settled: Spend,
    pub(super) spending: HashMap<String, Usage>,
    /// Until when each agent that reached a usage limit starts nothing. The time may have passed.
    pub parked: IndexMap<String, Timestamp>,
    pub definition: Vec<FileHash>,
    pub stages: IndexMap<String, Stage>,
    pub steps: IndexMap<String, Step>,
    pub artifacts: IndexMap<String, Artifact>,
    /// By id.
    pub questions: IndexMap<String, Asked>,
    pub questions_asked: u64,
    pub effects: HashMap<String, Value>,
    /// The sleeps under way, by key.
    pub sleeps: IndexMap<String, Timestamp>,
    pub checkpoint: Option<Value>,
    /// By key, in the order told.
    pub facts: IndexMap<String, Fact>,
    /// Each task as it stands, by key.
    pub tasks: IndexMap<String, Task>,
    /// All scans together, by file.
    pub plans: BTreeMap<String, Plan>,
    pub limits: Limits,
    pub notices: Vec<String>,
    pub fork: Option<Fork>,
    /// The operator's notes, oldest first.
    pub steering: Vec<String>,
    /// Those for one part of the workflow, each after that part's key.
    pub part_steering: Vec<(String, String)>,
    /// The actions that have yet to be obeyed, by key.
    pub instructions: HashMap<String, String>,
    /// The latest for each task.
    pub reviews: HashMap<String, Review>,
    pub result: Value,
    /// What is wrong with each citation that some step got wrong, by [`Citation::identity`].
    pub broken_citations: HashMap<String, String>,
    pub(super) is_unabridged: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub key: String,
    pub role: String,
    pub kind: StepKind,
    /// The artifact that it writes.
    pub output: Option<String>,
    pub state: StepState,
    /// How many attempts have started, over all resumes.
    pub attempts: u32,
    /// The last attempt whose end is on record.
    pub last_ended: u32,
    /// Of the latest attempt, if that is not this machine.
    pub host: Option<String>,
    /// Failed attempts since the step was last reopened: what `retries` counts.
    pub failures: u32,
    /// The latest attempt is on its second call, after a reply that did not fit.
    pub asked_again: bool,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub inputs: Vec<FileHash>,
    pub started_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub retry_at: Option<Timestamp>,
    pub spend: Spend,
    /// Only while it runs and makes no progress.
    pub stall: Option<Stall>,
    pub failure: Option<Failure>,
    pub finish: Option<Finish>,
    /// The sequence number of the event that finished it.
    pub finished_in: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    #[default]
    Pending,
    Held,
    Running,
    Retrying,
    /// A compound step whose parts have yet to end.
    Open,
    Done,
    Skipped,
    Failed,
    Interrupted,
}

#[derive(Clone, Debug)]
pub struct Artifact {
    pub file: FileHash,
    /// The key of the step that wrote it. None for the input, and for an edit that was kept.
    pub author: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Asked {
    pub question: Question,
    pub answer: Option<Answer>,
    /// It settles nothing any more, answered or not.
    pub withdrawn: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    /// Uncached input, cache writes and output.
    pub tokens: u64,
    pub cache_read: u64,
    pub estimated: bool,
    /// The sum of the costs that are known, if any is.
    pub known_usd: Option<f64>,
    /// Some tokens were spent at an unknown price.
    pub unpriced: bool,
}

impl Spend {
    pub fn of(usage: &Usage) -> Self {
        let tokens = usage.input.saturating_add(usage.cache_write).saturating_add(usage.output);
        Self {
            tokens,
            cache_read: usage.cache_read,
            estimated: usage.estimated && tokens > 0,
            known_usd: usage.cost_usd,
            unpriced: usage.cost_usd.is_none() && tokens > 0,
        }
    }

    pub fn add(&mut self, more: Self) {
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.cache_read = self.cache_read.saturating_add(more.cache_read);
        self.estimated |= more.estimated;
        self.unpriced |= more.unpriced;
        self.known_usd = self.known_usd.into_iter().chain(more.known_usd).reduce(|a, b| a + b);
    }

    /// `1.2k`, or `~1.2k` for an estimate.
    pub fn token_count(&self) -> String {
        format!("{}{}", if self.estimated { "~" } else { "" }, count(self.tokens))
    }

    /// The whole cost, if all of it is known.
    pub fn cost_usd(&self) -> Option<f64> {
        self.known_usd.filter(|_| !self.unpriced)
    }
}

impl View {
    /// The operator's notes for a step: those for all, then its own.
    pub fn notes_for(&self, key: &str) -> Vec<&String> {
        let own = self.part_steering.iter().filter(|(to, _)| is_under(key, to));
        self.steering.iter().chain(own.map(|(_, text)| text)).collect()
    }

    pub fn open_questions(&self) -> impl Iterator<Item = &Asked> {
        self.questions.values().filter(|asked| asked.is_open())
    }

    /// Its questions can still be answered, but nobody is reminded of them.
    pub fn was_stopped(&self) -> bool {
        self.state.is_by_operator(self.reason.as_deref())
    }

    /// The id that this run shares with its forks and parents.
    pub fn origin(&self, folder: &RunFolder) -> String {
        self.fork.as_ref().map_or_else(|| folder.id(), |fork| fork.origin.clone())
    }

    /// What the operator sees the step called, where that is not its role: an item of a list, for one.
    pub fn label_of(&self, key: &str) -> Option<&String> {
        let planned = self.stages.values().flat_map(|stage| stage.lanes.iter().flatten());
        planned.rev().find(|step| step.key == key)?.label.as_ref()
    }

    /// The question that stands for `key`, open or answered.
    pub fn question_for(&self, key: &str) -> Option<&Asked> {
        self.questions.values().rev().find(|asked| !asked.withdrawn && asked.question.key == key)
    }
}

impl Asked {
    pub fn is_open(&self) -> bool {
        self.answer.is_none() && !self.withdrawn
    }
}

impl Question {
    /// As in a usage line, each quoted for the shell where it must be.
    pub fn choices_to_type(&self) -> String {
        self.choices.iter().flat_map(|choice| shlex::try_quote(choice)).collect::<Vec<_>>().join("|")
    }

    pub fn headline(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }
}

impl Step {
    pub fn citations(&self) -> Option<&Citations> {
        self.finish.as_ref()?.citations.as_deref()
    }

    pub fn broken_citations(&self) -> impl Iterator<Item = &Citation> {
        self.citations().into_iter().flat_map(Citations::broken)
    }

    /// The folder, named from the run folder, of the call that is held, under way or was made last.
    pub fn call(&self) -> Option<String> {
        match self.state {
            StepState::Held => Some(call_name(&self.key, self.attempts + 1, false)),
            _ => (self.attempts > 0).then(|| call_name(&self.key, self.attempts, self.asked_again)),
        }
    }

    /// How long the latest attempt took, or has taken by `now`.
    pub fn elapsed(&self, now: Timestamp) -> Option<Duration> {
        self.ended_at.unwrap_or(now).duration_since(self.started_at?).try_into().ok()
    }
}

/// Whether `key` is `parent` or lies below it.
pub fn is_under(key: &str, parent: &str) -> bool {
    key.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The key of the task that a step or a file would belong to.
pub fn owner(key: &str) -> &str {
    // A child workflow's tasks lie below its own name.
    let start = key.find("/task-").filter(|_| !key.starts_with("task-")).map_or(0, |slash| slash + 1);
    key[start..].find('/').map_or(key, |end| &key[..start + end])
}

/// The word that the log, the JSON and the screen all use for a state, a kind or a level.
pub fn word(value: impl Serialize) -> String {
    serde_json::to_value(value).ok().and_then(|word| word.as_str().map(str::to_owned)).unwrap_or_default()
}
