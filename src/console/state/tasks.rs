//! The selected task, or one of its attempts.

use std::path::PathBuf;
use std::time::Instant;

use tempfile::TempDir;

use super::preview::Tab;
use super::{Console, Dialog};
use crate::console::outline::tasks::{attempt_key, failure_or_findings, running_check, telling_gate};
use crate::console::reader::pager::Format;
use crate::service::tasks;
use crate::store::event::State;
use crate::store::fact::{Task, TaskState};
use crate::store::folder::RunFolder;
use crate::store::view::{Step, StepState, is_under, owner};

/// The change of the task on view, read from its files again and again while it is being made.
#[derive(Default)]
pub struct LiveDiff {
    pub subject: Option<DiffSubject>,
    /// Holds the patch, if the task has changed anything.
    pub folder: Option<TempDir>,
    pub sha256: String,
    pub next_at: Option<Instant>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiffSubject {
    pub run: RunFolder,
    pub task: String,
    pub base: String,
}

impl LiveDiff {
    pub fn path(&self) -> Option<PathBuf> {
        self.folder.as_ref().map(|folder| folder.path().join("change.diff"))
    }
}

impl Console {
    /// The selected task as it stands now, if it has yet to end.
    pub fn open_task(&self) -> Option<&Task> {
        let key = match &self.dialog {
            Some(Dialog::Task { key, .. }) => key,
            _ => owner(self.graph.selected.trim_start_matches(".run/shell/")),
        };
        let view = &self.runs.current().filter(|run| run.view.state != State::Done)?.view;
        tasks::find_open(view, &view.tasks.get(key)?.key).ok()
    }

    pub fn holds_task(&self) -> bool {
        self.runs
            .current()
            .zip(self.open_task())
            .is_some_and(|(run, task)| tasks::takeover_question(run, &task.key).is_some())
    }

    pub fn task(&self) -> Option<&Task> {
        match &self.graph.outline {
            Some(_) => self.graph.entry.as_ref()?.task.as_ref(),
            // In a graph, a worker or validator stands for its attempt.
            None => {
                let task = self.runs.current()?.view.tasks.get(owner(&self.graph.selected));
                task.filter(|task| is_under(&self.graph.selected, &attempt_key(task)))
            }
        }
    }

    /// The agent that spoke last in the attempt, or before any attempt in the task.
    pub fn step_of_task(&self) -> Option<&Step> {
        let task = self.task()?;
        let parent = if task.attempt == 0 { task.key.clone() } else { attempt_key(task) };
        let mut steps = self.runs.current()?.view.steps.values();
        steps.rfind(|step| step.state != StepState::Pending && is_under(&step.key, &parent))
    }

    /// What the checks show at length: why the attempt failed, what was found, or else a gate's output.
    pub fn checks_file(&self) -> Option<(String, Format)> {
        let task = self.task()?;
        let running = || running_check(task)?.log.clone();
        let log =
            || running().or_else(|| Some(telling_gate(task)?.log.clone())).map(|log| (log, Format::Plain));
        failure_or_findings(task).map(|name| (name.clone(), Format::Markdown)).or_else(log)
    }

    pub fn is_gating(&self) -> bool {
        self.runs.current().is_some_and(|run| run.has_runner)
            && self.task().is_some_and(|task| matches!(task.state, TaskState::Gating | TaskState::Proving))
    }

    /// Whether the checks belong beside the preview, given the room.
    pub fn wants_checks(&self) -> bool {
        self.task().is_some() && self.preview.tab == Tab::Artifact
    }
}
