//! Turn graphs. Agents pass work only through files, so that none is swayed by another.

mod beads;
mod change;
mod definition;
mod iterations;
mod phases;
mod router;
mod turns;

use serde_json::json;

use self::beads::Beads;
use self::definition::Route;
pub use self::definition::{Choice, Graph};
pub use self::router::Level;
use crate::engine::{Context, Flow};
use crate::formats::workflow::Workflow;
use crate::problem::Problem;

/// A workflow that is being run.
#[derive(Clone, Copy)]
struct Run<'a> {
    ctx: &'a Context,
    workflow: &'a Workflow,
    level: Option<Level>,
}

/// How a loop stands.
#[derive(Clone, Copy)]
struct Standing {
    confidence: f64,
    iterations: u32,
}

impl Graph {
    pub async fn run(&self, ctx: &Context) -> Flow {
        let (level, workflow, after) = match &self.route {
            Route::Fixed { level, workflow } => (*level, workflow, Vec::new()),
            Route::Routed(workflows) => {
                report(ctx, "result/unrouted", None, None, None)?;
                let level = router::route(ctx).await?;
                let unknown = || Problem::new("this run was launched without that level", "start a new run");
                (Some(level), workflows.get(&level).ok_or_else(unknown)?, vec![router::stage().id])
            }
        };
        report(ctx, "result/start", level, None, None)?;
        ctx.plan(phases::stages(workflow, &after))?;

        let beads = Beads::open(ctx, workflow, self.epic.as_deref()).await?;
        let standing = phases::run(Run { ctx, workflow, level }, &beads).await?;
        for name in workflow.phases.iter().flat_map(|phase| phase.files()) {
            ctx.intact(name).await?;
        }
        beads.close_epic().await?;
        report(ctx, "result/end", level, Some(&workflow.output), standing)
    }
}

fn report(
    ctx: &Context,
    key: &str,
    level: Option<Level>,
    last: Option<&str>,
    standing: Option<Standing>,
) -> Flow {
    let (confidence, iterations) =
        standing.map(|standing| (standing.confidence, standing.iterations)).unzip();
    ctx.report(
        key,
        json!({ "final": last, "complexity": level, "confidence": confidence, "iterations": iterations }),
    )
}
