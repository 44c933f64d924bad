//! Turn graphs. Agents pass work only through files, so that none is swayed by another.

mod definition;
mod router;
mod turns;

use serde_json::json;

pub use self::definition::{Choice, Graph};
pub use self::router::Level;
use self::turns::Turns;
use crate::engine::{Context, Flow};
use crate::formats::workflow::Workflow;
use crate::store::event::Stage;

impl Graph {
    pub async fn run(&self, ctx: &Context) -> Flow {
        let report = |key: &str, level: Option<Level>, last: Option<&str>| {
            ctx.report(
                key,
                json!({ "final": last, "complexity": level, "confidence": null, "iterations": null }),
            )
        };
        let (level, workflow, after) = match self {
            Self::Fixed { level, workflow } => (*level, workflow, Vec::new()),
            Self::Routed(workflows) => {
                report("result/unrouted", None, None)?;
                let level = router::route(ctx).await?;
                (Some(level), &workflows[&level], vec![router::stage().id])
            }
        };
        report("result/start", level, None)?;

        let turns = Turns::of(workflow);
        ctx.plan(turns.stages(after))?;
        turns.run(ctx).await?;
        for name in turns.outputs() {
            ctx.intact(&name).await?;
        }
        report("result/end", level, turns.outputs().last().as_deref())
    }

    /// What is known of the graph before anything runs.
    pub fn stages(&self) -> Vec<Stage> {
        match self {
            Self::Fixed { workflow, .. } => Turns::of(workflow).stages(Vec::new()),
            Self::Routed(_) => vec![router::stage()],
        }
    }

    fn workflows(&self) -> Vec<&Workflow> {
        match self {
            Self::Fixed { workflow, .. } => vec![workflow],
            Self::Routed(workflows) => workflows.values().collect(),
        }
    }
}
