//! Context loaded → path chosen → executing → done. Each state is made only by consuming the one before, and
//! the path is a type, so no run can skip a state or change its path. Each transition writes a report.

use std::path::Path;

use serde_json::json;

use super::schedule::{self, Ending, Job};
use crate::engine::{Context, Flow, Halt};
use crate::flows::background::briefing::Briefing;
use crate::flows::background::reports::{self, Topic};
use crate::flows::task::{Terms, Workshop};
use crate::formats::task_table::Row;
use crate::text::counted;

const HANDOFF: &str = "handoff.md";

/// A path: where its tasks come from, and where they are marked.
pub trait Route {
    const LETTER: &str;
    /// How many tasks there are before any plan is read.
    const KNOWN_TASKS: usize = 0;

    async fn jobs(&self, loaded: &Loaded<'_>) -> Flow<Vec<Job>>;

    /// Sets the row's Done and Valid cells. It bears repeating.
    async fn mark(&self, ctx: &Context, row: &Row, cells: [&str; 2]) -> Flow;

    /// The user's file that holds the rows, from the project if it lies there.
    fn own_file(&self) -> Option<&Path> {
        None
    }

    /// Why the row, which was open at launch, must not land now.
    async fn withdrawn(&self, _: &Workshop<'_>, _: &Context, _: &Row) -> Flow<Option<String>> {
        Ok(None)
    }

    /// The stage that the first tasks follow.
    fn last_stage(&self, _: &Context) -> Option<String> {
        None
    }
}

pub struct Loaded<'a> {
    pub ctx: &'a Context,
    pub terms: &'a Terms,
    pub briefing: Briefing,
}

struct Chosen<'a, R> {
    loaded: Loaded<'a>,
    route: &'a R,
}

pub struct Executing<'a, R> {
    pub loaded: Loaded<'a>,
    pub route: &'a R,
    pub shop: Workshop<'a>,
    pub jobs: Vec<Job>,
}

struct Done {
    unfinished: Vec<String>,
}

pub async fn run(ctx: &Context, terms: &Terms, route: &impl Route) -> Flow {
    let Done { unfinished } =
        Loaded::load(ctx, terms).await?.choose(route).await?.begin().await?.finish().await?;
    if unfinished.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{} did not land: {}\n  next: read {HANDOFF}, and start a new run for what is left",
        counted(unfinished.len(), "task"),
        unfinished.join(", ")
    );
    Err(Halt { message: Some(message), ..Halt::stopped("tasks_skipped") })
}

pub fn count<R: Route>(ctx: &Context, tasks: usize, passed: usize) -> Flow {
    ctx.report(
        &format!("result/{passed}-of-{tasks}"),
        json!({ "path": R::LETTER, "tasks": tasks, "passed": passed }),
    )
}

impl<'a> Loaded<'a> {
    async fn load(ctx: &'a Context, terms: &'a Terms) -> Flow<Self> {
        let briefing = Briefing::load(ctx, "context").await?;
        reports::write(ctx, Topic::Context, "loaded", &briefing.summary()).await?;
        Ok(Self { ctx, terms, briefing })
    }

    async fn choose<R: Route>(self, route: &'a R) -> Flow<Chosen<'a, R>> {
        count::<R>(self.ctx, R::KNOWN_TASKS, 0)?;
        let text = format!("# Path {} chosen\n\nWork lands on `{}`.\n", R::LETTER, self.terms.branch);
        reports::write(self.ctx, Topic::Path, "path", &text).await?;
        Ok(Chosen { loaded: self, route })
    }
}

impl<'a, R: Route> Chosen<'a, R> {
    async fn begin(self) -> Flow<Executing<'a, R>> {
        let Self { loaded, route } = self;
        let shop = Workshop::open(loaded.ctx, loaded.terms).await?;
        shop.check_base().await?;
        let jobs = route.jobs(&loaded).await?;
        let list: String = jobs.iter().map(|job| format!("- {}: {}\n", job.row.id, job.task.title)).collect();
        reports::write(loaded.ctx, Topic::Plan, "tasks", &format!("# Executing\n\n{list}")).await?;
        Ok(Executing { loaded, route, shop, jobs })
    }
}

impl<R: Route> Executing<'_, R> {
    async fn finish(self) -> Flow<Done> {
        let (ctx, endings) = (self.loaded.ctx, schedule::work_through(&self).await?);
        let ended = || self.jobs.iter().zip(&endings);
        let unfinished: Vec<String> =
            ended().filter(|(_, ending)| !ending.has_passed()).map(|(job, _)| job.row.id.clone()).collect();
        let handoff = async || {
            let (passed, all) = (endings.len() - unfinished.len(), counted(endings.len(), "task"));
            let mut text = format!("# Handoff: {passed} of {all} on `{}`\n\n", self.loaded.terms.branch);
            text.extend(
                ended().map(|(job, ending)| format!("- **{}** {}: {ending}\n", job.row.id, job.task.title)),
            );
            for (job, ending) in ended() {
                if let Ending::Landed(landed) = ending {
                    text += &format!(
                        "\n## The worker's report on {}\n\n{}\n",
                        job.row.id,
                        ctx.read(&landed.report).await?.trim()
                    );
                }
            }
            ctx.write("handoff/artifact", HANDOFF, &text).await?;
            reports::write(ctx, Topic::Handoff, "handoff", &text).await
        };
        ctx.part("handoff", handoff).await?;
        Ok(Done { unfinished })
    }
}
