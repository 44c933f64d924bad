//! The selected task, or one of its attempts.

use super::Console;
use super::preview::Tab;
use crate::console::outline::tasks::{attempt_key, failure_or_findings, running_check, telling_gate};
use crate::console::reader::pager::Format;
use crate::store::fact::{Task, TaskState};
use crate::store::view::{Step, StepState, is_under};

impl Console {
    pub fn task(&self) -> Option<&Task> {
        self.graph.entry.as_ref()?.task.as_ref()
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
