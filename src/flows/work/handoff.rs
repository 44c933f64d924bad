//! The page that a run ends with.

use super::schedule::{RowTask, TaskOutcome};
use crate::engine::{Interrupt, Scope};
use crate::flows::background::reports::{self, Topic};
use crate::text::counted;

const HANDOFF: &str = "handoff.md";

/// Stops the run afterwards if a task did not land.
pub async fn write(
    scope: &Scope,
    branch: &str,
    row_tasks: &[RowTask],
    outcomes: &[TaskOutcome],
) -> Result<(), Interrupt> {
    let ended = || row_tasks.iter().zip(outcomes);
    let unfinished: Vec<&str> =
        ended().filter(|(_, outcome)| !outcome.has_passed()).map(|(row_task, _)| &*row_task.row.id).collect();
    let write = async || {
        let (passed, all) = (outcomes.len() - unfinished.len(), counted(outcomes.len(), "task"));
        let mut text = format!("# Handoff: {passed} of {all} on `{branch}`\n\n");
        text.extend(ended().map(|(row_task, outcome)| {
            format!("- **{}** {}: {outcome}\n", row_task.row.id, row_task.task.title)
        }));
        for (row_task, outcome) in ended() {
            if let TaskOutcome::Landed(landed) = outcome {
                let report = scope.read(&landed.report).await?;
                text += &format!("\n## The worker's report on {}\n\n{}\n", row_task.row.id, report.trim());
            }
        }
        scope.write("handoff/artifact", HANDOFF, &text).await?;
        reports::write(scope, Topic::Handoff, "handoff", &text).await
    };
    scope.effect("handoff", write).await?;
    if unfinished.is_empty() {
        return Ok(());
    }
    let (count, ids) = (counted(unfinished.len(), "task"), unfinished.join(", "));
    let message =
        format!("{count} did not land: {ids}\n  next: read {HANDOFF}, and start a new run for what is left");
    Err(Interrupt { message: Some(message), ..Interrupt::stopped("tasks_skipped") })
}
