//! Autodev's reports. One that cannot be written stops nothing, since nobody is there to mend the folder.

use super::stack::PlanOutcome;
use crate::engine::{Interrupt, Scope};
use crate::flows::background::project_context::ProjectContext;
use crate::flows::background::reports::{self, Topic};
use crate::flows::task::{Outcome, Task};
use crate::text::one_line;

/// Reads the context once for the run. Its keys lie under `base`, which every checkpoint keeps.
pub async fn load_context(scope: &Scope) -> Result<ProjectContext, Interrupt> {
    let project_context = ProjectContext::load(scope, "base/context").await?;
    let report = async || {
        notice_on_failure(
            scope,
            reports::write(scope, Topic::Context, "loaded", &project_context.summary()).await,
        )
    };
    scope.effect("base/context-reported", report).await?;
    Ok(project_context)
}

/// Reports on the task of the plan in `file`, if it has ended.
pub async fn task(
    scope: &Scope,
    file: &str,
    task: &Task,
    plan_outcome: &PlanOutcome,
) -> Result<(), Interrupt> {
    let heading = format!("Plan {file}: {}", task.title);
    let outcome = match plan_outcome {
        PlanOutcome::Attempted(Outcome::Landed(landed)) => {
            return notice_on_failure(scope, reports::write_landed(scope, task, landed, &heading).await);
        }
        PlanOutcome::Attempted(Outcome::Failed(_) | Outcome::Waiting)
        | PlanOutcome::Taken
        | PlanOutcome::NotStarted => return Ok(()),
        PlanOutcome::Attempted(Outcome::Skipped) => "skipped by the operator".to_owned(),
        PlanOutcome::Attempted(Outcome::Withdrawn) => "withdrawn before it landed".to_owned(),
        PlanOutcome::Written(document) => format!("the run wrote `{document}` in its folder"),
        PlanOutcome::Unwritten(cause) => one_line(cause, 400),
    };
    let text = format!("# {heading}\n\nOutcome: {outcome}.\n");
    notice_on_failure(scope, reports::write(scope, Topic::Task, &task.key, &text).await)
}

/// Not named `handoff`: later runs would then read it in place of the reports on this run's tasks.
pub async fn end(
    scope: &Scope,
    branch: &str,
    exit: &str,
    succeeded: u32,
    failed: u32,
) -> Result<(), Interrupt> {
    let text = format!(
        "# Handoff: autodev on `{branch}`\n\nIt ended with `{exit}`. Of its attempts, {succeeded} succeeded and {failed} failed.\n"
    );
    notice_on_failure(scope, reports::write(scope, Topic::Handoff, "end", &text).await)
}

fn notice_on_failure(scope: &Scope, written: Result<(), Interrupt>) -> Result<(), Interrupt> {
    written.or_else(|interrupt| {
        scope.show().notice(format!(
            "A report was not written: {}",
            one_line(&interrupt.message.unwrap_or_default(), 400)
        ))
    })
}
