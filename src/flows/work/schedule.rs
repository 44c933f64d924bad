//! Working through tasks side by side, each as soon as those that it depends on have passed.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;

use tokio::sync::{Semaphore, SetOnce};

use super::machine::{Executing, Route, count};
use super::reports::{self, Topic};
use crate::engine::Flow;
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
            Self::Landed(Landed { commit, worker, validator, score, .. }) => {
                write!(f, "landed as {commit:.12}, made by {worker}, passed by {validator} with {score}/10")
            }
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

    let outcomes: HashMap<&str, SetOnce<bool>> =
        jobs.iter().map(|job| (&*job.row.id, SetOnce::new())).collect();
    let (slots, passed) = (Semaphore::new(ctx.settings.max_parallel), Cell::new(0));
    let reach = async |job: &Job| -> Flow<Ending> {
        if job.row.is_finished() || on_branch.contains(&job.row.id) {
            return Ok(Ending::AlreadyDone);
        }
        for dep in &job.row.deps {
            if !*outcomes[&**dep].wait().await {
                return Ok(Ending::HeldUp(dep.clone()));
            }
        }
        let withdrawn = async || run.route.withdrawn(&run.shop, ctx, &job.row).await;
        Ok(match run.shop.settle(&job.task, &slots, &withdrawn).await? {
            Outcome::Landed(landed) => Ending::Landed(landed),
            _ => Ending::Skipped,
        })
    };
    let work = async |job: &Job| -> Flow<Ending> {
        let ending = reach(job).await?;
        close(run, job, &ending).await?;
        passed.update(|passed| passed + usize::from(ending.has_passed()));
        count::<R>(ctx, jobs.len(), passed.get())?;
        let _ = outcomes[&*job.row.id].set(ending.has_passed());
        Ok(ending)
    };
    ctx.all(jobs.iter().map(|job| work(job))).await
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
        if !run.route.own_file().is_some_and(is_in_checkout)
            || job.is_among(&*run.shop.landed_in_checkout().await?)
        {
            run.route.mark(ctx, &job.row, cells).await
        } else {
            run.shop.say_unmarked()
        }
    };
    let close = async || {
        let mut text = format!("# Task {}: {}\n\nOutcome: {ending}.\n", job.row.id, job.task.title);
        match ending {
            Ending::Landed(Landed { worker, validator, score, report, .. }) => {
                mark([&format!("✅\n{worker}"), &format!("✅ {score}/10\n{validator}")]).await?;
                text += &format!("\n## The worker's report\n\n{}\n", ctx.read(report).await?.trim());
            }
            Ending::AlreadyDone => {
                if !job.row.is_finished() {
                    mark(["✅", "✅"]).await?;
                }
                return show(TaskState::Landed);
            }
            Ending::HeldUp(_) => return show(TaskState::Skipped),
            Ending::Skipped => {}
        }
        reports::write(ctx, Topic::Task, key, &text).await
    };
    ctx.part(&format!("{key}/closed"), close).await
}
