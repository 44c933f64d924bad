//! Working through tasks side by side, each as soon as those that it depends on have passed.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;

use tokio::sync::{Semaphore, SetOnce};

use super::machine::{Executing, Route, count};
use crate::engine::Flow;
use crate::flows::background::groundwork::Groundwork;
use crate::flows::background::reports::{self, Topic};
use crate::flows::task::{Landed, Outcome, Task};
use crate::formats::task_table::Row;
use crate::store::event::Stage;
use crate::store::fact::{self, Fact, TaskState};
use crate::workspace::trailers;

pub struct Job {
    pub row: Row,
    pub task: Task,
    /// See [`Row::earlier`].
    pub earlier_stamp: Option<String>,
}

#[derive(Clone)]
pub enum Ending {
    Landed(Landed),
    /// Before this run.
    AlreadyDone,
    Skipped,
    /// By the task with this id, which did not pass.
    HeldUp(String),
}

impl Job {
    fn is_among(&self, landed: &HashSet<String>) -> bool {
        self.task.plan.iter().chain(&self.earlier_stamp).any(|stamp| landed.contains(stamp))
    }
}

impl Ending {
    pub fn has_passed(&self) -> bool {
        matches!(self, Self::Landed(_) | Self::AlreadyDone)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Landed(landed) => f.write_str(&reports::landing(landed)),
            Self::AlreadyDone => f.write_str("done before this run"),
            Self::Skipped => f.write_str("skipped by the operator"),
            Self::HeldUp(id) => write!(f, "not started, since task {id} did not land"),
        }
    }
}

/// Those of the tasks that are still to do, each after those that it depends on.
pub fn stages(jobs: &[Job], first: Option<String>) -> Vec<Stage> {
    let mut left: Vec<&Job> = jobs.iter().filter(|job| !job.row.is_finished()).collect();
    let mut stages: Vec<Stage> = Vec::new();
    let waits = |job: &Job, left: &[&Job]| {
        job.row.deps.iter().any(|dep| left.iter().any(|other| other.row.id == *dep))
    };
    while let Some(ready) = left.iter().position(|job| !waits(job, &left)) {
        let job = left.remove(ready);
        let deps = job.row.deps.iter().map(|dep| Task::key_for(dep));
        let after: Vec<String> = deps.filter(|key| stages.iter().any(|stage| stage.id == *key)).collect();
        stages.push(job.task.stage(if after.is_empty() { first.iter().cloned().collect() } else { after }));
    }
    stages
}

/// How each job ended, in their order.
pub async fn work_through<R: Route>(run: &Executing<'_, R>) -> Flow<Vec<Ending>> {
    let (ctx, jobs) = (run.loaded.ctx, &run.jobs);
    let on_branch = async || {
        let stamps = run.shop.repository.landed(&run.loaded.terms.branch, trailers::PLAN).await?;
        Ok(jobs.iter().filter(|job| job.is_among(&stamps)).map(|job| job.row.id.clone()).collect())
    };
    let on_branch: Vec<String> = ctx.action("on-branch", on_branch).await?;
    ctx.plan(stages(jobs, run.route.last_stage(ctx)))?;
    for job in jobs {
        ctx.tell(&format!("{}/listed", job.task.key), Fact::Task(job.task.fact()))?;
    }
    count::<R>(ctx, jobs.len(), 0)?;

    let outcomes: HashMap<&str, (&Job, SetOnce<Ending>)> =
        jobs.iter().map(|job| (&*job.row.id, (job, SetOnce::new()))).collect();
    let (slots, passed) = (Semaphore::new(ctx.settings.max_parallel), Cell::new(0));
    let reach = async |job: &Job| -> Flow<Ending> {
        if job.row.is_finished() || on_branch.contains(&job.row.id) {
            return Ok(Ending::AlreadyDone);
        }
        let mut deps = Vec::new();
        for id in &job.row.deps {
            let (dep, ending) = &outcomes[&**id];
            match ending.wait().await {
                ending if ending.has_passed() => deps.push((*dep, ending)),
                _ => return Ok(Ending::HeldUp(id.clone())),
            }
        }
        let task = briefed(run, job, &deps).await?;
        let withdrawn = async || run.route.withdrawn(&run.shop, ctx, &job.row).await;
        Ok(match run.shop.settle(&task, &slots, &withdrawn).await? {
            Outcome::Landed(landed) => Ending::Landed(landed),
            _ => Ending::Skipped,
        })
    };
    let work = async |job: &Job| -> Flow<Ending> {
        let ending = reach(job).await?;
        close(run, job, &ending).await?;
        passed.update(|passed| passed + usize::from(ending.has_passed()));
        count::<R>(ctx, jobs.len(), passed.get())?;
        let _ = outcomes[&*job.row.id].1.set(ending.clone());
        Ok(ending)
    };
    ctx.all(jobs.iter().map(|job| work(job))).await
}

/// The job's task, with the reports of those that it depends on and the project's context.
async fn briefed<R: Route>(run: &Executing<'_, R>, job: &Job, deps: &[(&Job, &Ending)]) -> Flow<Task> {
    let (ctx, mut groundwork, mut earlier) = (run.loaded.ctx, Vec::new(), Vec::new());
    for (dep, ending) in deps {
        if let Ending::Landed(landed) = ending {
            let source = format!("task {}: {}", dep.row.id, dep.task.title);
            groundwork.push(Groundwork::new(&source, &ctx.read(&landed.report).await?));
        } else {
            earlier.extend(dep.task.plan.clone());
        }
    }
    groundwork.extend(Groundwork::find(ctx, &job.task.key, &earlier).await?);
    let brief = job.task.brief.clone() + &Groundwork::markdown(&groundwork) + &run.loaded.briefing.markdown();
    Ok(Task { brief, ..job.task.clone() })
}

/// Marks the row, and tells of the task's end.
async fn close<R: Route>(run: &Executing<'_, R>, job: &Job, ending: &Ending) -> Flow {
    let (ctx, key) = (run.loaded.ctx, &job.task.key);
    let show = |state| {
        let task = fact::Task { state, detail: ending.to_string(), ..job.task.fact() };
        ctx.tell(&format!("{key}/passed-over"), Fact::Task(task))
    };
    let mark = async |cells: [&str; 2]| {
        let is_in_checkout = |file: &Path| ctx.project.join(file).starts_with(&run.shop.repository.top);
        let needs_commit = !matches!(ending, Ending::Landed(Landed { commit: None, .. }));
        if !run.route.own_file().is_some_and(is_in_checkout)
            || run.shop.is_in_checkout(needs_commit, |stamps| job.is_among(stamps)).await?
        {
            run.route.mark(ctx, &job.row, cells).await
        } else {
            run.shop.say_unmarked()
        }
    };
    let close = async || {
        let heading = format!("Task {}: {}", job.row.id, job.task.title);
        match ending {
            Ending::Landed(landed @ Landed { worker, validator, score, .. }) => {
                mark([&format!("✅\n{worker}"), &format!("✅ {score}/10\n{validator}")]).await?;
                reports::write_landed(ctx, &job.task, landed, &heading).await
            }
            Ending::AlreadyDone => {
                if !job.row.is_finished() {
                    mark(["✅", "✅"]).await?;
                }
                show(TaskState::Landed)
            }
            Ending::HeldUp(_) => show(TaskState::Skipped),
            Ending::Skipped => {
                reports::write(ctx, Topic::Task, key, &format!("# {heading}\n\nOutcome: {ending}.\n")).await
            }
        }
    };
    ctx.part(&format!("{key}/closed"), close).await
}
