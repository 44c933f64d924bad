//! Moving through a table of tasks, following the one at work, and reading its checks.

use super::moved;
use crate::console::actions::Action;
use crate::console::glyphs;
use crate::console::layout::{inside, preview_parts};
use crate::console::outline::Outline;
use crate::console::outline::tasks::{failure_or_findings, is_asked, is_busy};
use crate::console::state::Console;
use crate::console::view::checks;
use crate::store::fact::{GateState, Task, TaskState};
use crate::store::view::{Step, StepState, View, owner};

impl Console {
    pub(super) fn prepare_checks(&mut self) {
        let area = self.areas.checks;
        let file = self.checks_file().filter(|_| !area.is_empty());
        let source = file.and_then(|(name, format)| Some((self.file_of_run(&name)?, format)));
        let is_log = self.task().is_some_and(|task| failure_or_findings(task).is_none());
        let [_, text, _] =
            preview_parts(area, checks::rows(self, usize::from(inside(area).width)).len(), false);
        self.checks.show(source, is_log);
        let report = self.task().and_then(|task| task.failure_report.as_ref());
        match report.and_then(|name| checks::rejection(self, name, usize::from(text.width))) {
            Some(rows) => self.checks.fit_rows_to(rows, text.as_size()),
            None => self.checks.fit_to(text.as_size(), &self.theme),
        }
    }
}

/// Up and down go by the rows on view. Right unfolds a row, and left folds it.
pub fn move_in_table(outline: &Outline, selected: &str, action: Action) -> Option<String> {
    let rows = outline.unfolded(selected);
    let index = rows.iter().position(|(entry, _)| entry.key == selected).unwrap_or(0);
    let entry = match action {
        Action::Right => rows.get(index)?.0.parts.first()?,
        Action::Left => rows.get(..=index)?.iter().rfind(|(_, is_part)| !is_part)?.0,
        _ => rows.get(moved(index, rows.len(), action))?.0,
    };
    Some(entry.key.clone())
}

/// The row that most wants watching. A task at work is not left for another.
pub fn row_to_follow<'a>(
    view: &'a View,
    outline: &'a Outline,
    selected: &str,
    step: Option<&'a Step>,
) -> Option<&'a str> {
    let tasks = || outline.entries().filter_map(|entry| entry.task.as_ref());
    let row_of = |step: &'a Step| view.tasks.get(owner(&step.key)).map_or(&step.key, |task| &task.key);
    let busy =
        view.tasks.get(selected).filter(|task| is_busy(task)).or_else(|| tasks().find(|task| is_busy(task)));
    let key = |task: &'a Task| &task.key;
    let running = Some(glyphs::of_gate(GateState::Running));
    busy.map(key)
        .or_else(|| outline.entries().find(|entry| entry.mark == running).map(|entry| &entry.key))
        .or_else(|| {
            step.filter(|step| !matches!(step.state, StepState::Done | StepState::Failed)).map(row_of)
        })
        .or_else(|| tasks().find(|task| is_asked(view, task)).map(key))
        .or_else(|| step.map(row_of).filter(|row| outline.entries().any(|entry| entry.key == **row)))
        .or_else(|| tasks().find(|task| task.state == TaskState::Landed).map(key))
        .or_else(|| outline.entries().next().map(|entry| &entry.key))
        .map(String::as_str)
}
