//! Autodev's reports. One that cannot be written stops nothing, since nobody is there to mend the folder.

use super::stack::Turnout;
use crate::engine::{Context, Flow};
use crate::flows::background::briefing::Briefing;
use crate::flows::background::reports::{self, Topic};
use crate::flows::task::{Outcome, Task};
use crate::text::one_line;

/// Reads the context once for the run. Its keys lie under `base`, which every checkpoint keeps.
pub async fn briefing(ctx: &Context) -> Flow<Briefing> {
    let briefing = Briefing::load(ctx, "base/context").await?;
    let report =
        async || excuse(ctx, reports::write(ctx, Topic::Context, "loaded", &briefing.summary()).await);
    ctx.part("base/context-reported", report).await?;
    Ok(briefing)
}

/// Reports on the task of the plan in `file`, if it has ended.
pub async fn task(ctx: &Context, file: &str, task: &Task, turnout: &Turnout) -> Flow {
    let heading = format!("Plan {file}: {}", task.title);
    let outcome = match turnout {
        Turnout::Attempted(Outcome::Landed(landed)) => {
            return excuse(ctx, reports::write_landed(ctx, task, landed, &heading).await);
        }
        Turnout::Attempted(Outcome::Failed(_) | Outcome::Waiting) | Turnout::Taken => return Ok(()),
        Turnout::Attempted(Outcome::Skipped) => "skipped by the operator".to_owned(),
        Turnout::Attempted(Outcome::Withdrawn) => "withdrawn before it landed".to_owned(),
        Turnout::Written(document) => format!("the run wrote `{document}` in its folder"),
        Turnout::Unwritten(cause) => one_line(cause, 400),
    };
    let text = format!("# {heading}\n\nOutcome: {outcome}.\n");
    excuse(ctx, reports::write(ctx, Topic::Task, &task.key, &text).await)
}

/// It is not named `handoff`, which would stand for the reports on the run's tasks in later briefings.
pub async fn end(ctx: &Context, branch: &str, exit: &str, succeeded: u32, failed: u32) -> Flow {
    let text = format!(
        "# Handoff: autodev on `{branch}`\n\nIt ended with `{exit}`. Of its attempts, {succeeded} succeeded and {failed} failed.\n"
    );
    excuse(ctx, reports::write(ctx, Topic::Handoff, "end", &text).await)
}

fn excuse(ctx: &Context, written: Flow) -> Flow {
    written.or_else(|halt| {
        ctx.notice(format!("A report was not written: {}", one_line(&halt.message.unwrap_or_default(), 400)))
    })
}
