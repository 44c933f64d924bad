//! Working through tasks side by side, each as soon as those that it depends on have passed.

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;

use tokio::sync::Semaphore;

use super::plan::Planned;
use super::show_count;
use crate::engine::{Interrupt, Scope};
use crate::flows::background::dependency_reports::DependencyReport;
use crate::flows::background::project_context::ProjectContext;
use crate::flows::background::reports::{self, Topic};
use crate::flows::planner;
use crate::flows::schedule::Schedule;
use crate::flows::task::{Landed, Outcome, Task, TaskRunner};
use crate::formats::task_table::Row;
use crate::store::event::Stage;
use crate::store::fact::{self, Fact, TaskState};

pub struct RowTask {
    pub row: Row,
    pub task: Task,
    /// See [`Row::earlier`].
    pub earlier_stamp: Option<String>,
}

#[derive(Clone)]
pub enum TaskOutcome {
    Landed(Landed),
    /// Before this run.
    AlreadyDone,
    Skipped,
    /// By the task with this id, which did not pass.
    HeldUp(String),
}

impl RowTask {
    fn is_among(&self, landed: &HashSet<String>) -> bool {
        self.task.plan.iter().chain(&self.earlier_stamp).any(|stamp| landed.contains(stamp))
    }
}

impl TaskOutcome {
    pub fn has_passed(&self) -> bool {
        matches!(self, Self::Landed(_) | Self::AlreadyDone)
    }
}

impl fmt::Display for TaskOutcome {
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
pub fn stages(row_tasks: &[RowTask], first: Option<String>) -> Vec<Stage> {
    let mut left: Vec<&RowTask> = row_tasks.iter().filter(|row_task| !row_task.row.is_finished()).collect();
    let mut stages: Vec<Stage> = Vec::new();
    let waits = |row_task: &RowTask, left: &[&RowTask]| {
        row_task.row.deps.iter().any(|dep| left.iter().any(|other| other.row.id == *dep))
    };
    while let Some(ready) = left.iter().position(|row_task| !waits(row_task, &left)) {
        let row_task = left.remove(ready);
        let deps = row_task.row.deps.iter().map(|dep| Task::key_for(dep));
        let after: Vec<String> = deps.filter(|key| stages.iter().any(|stage| stage.id == *key)).collect();
        stages.push(row_task.task.stage(if after.is_empty() {
            first.iter().cloned().collect()
        } else {
            after
        }));
    }
    stages
}

pub struct Execution<'a> {
    pub scope: &'a Scope,
    pub runner: TaskRunner<'a>,
    pub path: &'static str,
    /// Where the rows come from, and are marked.
    pub plan: Option<&'a Planned>,
    pub project_context: ProjectContext,
    pub row_tasks: &'a [RowTask],
}

impl Execution<'_> {
    /// How each job ended, in their order.
    pub async fn run(&self) -> Result<Vec<TaskOutcome>, Interrupt> {
        let Self { scope, runner, row_tasks, .. } = self;
        let on_branch = async || {
            let stamps = runner.landed_plans().await?;
            Ok(row_tasks
                .iter()
                .filter(|row_task| row_task.is_among(&stamps))
                .map(|row_task| row_task.row.id.clone())
                .collect())
        };
        let on_branch: Vec<String> = scope.effect("on-branch", on_branch).await?;
        scope.show().stages(stages(row_tasks, planner::last_stage(scope)))?;
        for row_task in *row_tasks {
            scope.show().fact(&format!("{}/listed", row_task.task.key), Fact::Task(row_task.task.fact()))?;
        }
        show_count(scope, self.path, row_tasks.len(), 0)?;

        let index_of: HashMap<&str, usize> =
            row_tasks.iter().map(|row_task| &*row_task.row.id).zip(0..).collect();
        let most = if self.plan.is_some_and(Planned::is_one_at_a_time) {
            1
        } else {
            scope.run.settings.max_parallel
        };
        let (slots, passed) = (Semaphore::new(most), Cell::new(0));
        let attempt = async |row_task: &RowTask,
                             schedule: &Schedule<TaskOutcome>|
               -> Result<TaskOutcome, Interrupt> {
            if row_task.row.is_finished() || on_branch.contains(&row_task.row.id) {
                // `bd` refuses to close an issue before its blockers.
                for id in
                    row_task.row.deps.iter().filter(|id| row_task.row.is_to_run() && on_branch.contains(id))
                {
                    schedule.outcome_of(index_of[&**id]).await;
                }
                return Ok(TaskOutcome::AlreadyDone);
            }
            let mut deps = Vec::new();
            for id in &row_task.row.deps {
                match schedule.outcome_of(index_of[&**id]).await {
                    outcome if outcome.has_passed() => deps.push((&row_tasks[index_of[&**id]], outcome)),
                    _ => return Ok(TaskOutcome::HeldUp(id.clone())),
                }
            }
            let withdrawn = async || match self.plan {
                Some(plan) => plan.withdrawn(runner, scope, &row_task.row).await,
                None => Ok(None),
            };
            Ok(match runner.complete(&self.briefed(row_task, &deps).await?, &slots, &withdrawn).await? {
                Outcome::Landed(landed) => TaskOutcome::Landed(landed),
                _ => TaskOutcome::Skipped,
            })
        };
        let work = async |index: usize, schedule: &Schedule<TaskOutcome>| {
            let (row_task, outcome) = (&row_tasks[index], attempt(&row_tasks[index], schedule).await?);
            scope
                .effect(&format!("{}/closed", row_task.task.key), async || {
                    self.close(row_task, &outcome).await
                })
                .await?;
            passed.update(|passed| passed + usize::from(outcome.has_passed()));
            show_count(scope, self.path, row_tasks.len(), passed.get()).map(|()| outcome)
        };
        Schedule::run(scope, row_tasks.len(), work).await
    }

    /// The job's task, with the reports of those that it depends on and the project's context.
    async fn briefed(
        &self,
        row_task: &RowTask,
        deps: &[(&RowTask, &TaskOutcome)],
    ) -> Result<Task, Interrupt> {
        let (scope, mut dependency_reports, mut earlier) = (self.scope, Vec::new(), Vec::new());
        for (dep, outcome) in deps {
            if let TaskOutcome::Landed(landed) = outcome {
                let source = format!("task {}: {}", dep.row.id, dep.task.title);
                dependency_reports.push(DependencyReport::new(&source, &scope.read(&landed.report).await?));
            } else {
                earlier.extend(dep.task.plan.clone());
            }
        }
        dependency_reports.extend(DependencyReport::find(scope, &row_task.task.key, &earlier).await?);
        let brief = row_task.task.brief.clone()
            + &DependencyReport::markdown(&dependency_reports)
            + &self.project_context.markdown();
        let of_rows = deps.iter().filter_map(|(dep, _)| dep.task.plan.clone());
        let builds_on = of_rows.chain(row_task.task.builds_on.clone()).collect();
        Ok(Task { brief, builds_on, ..row_task.task.clone() })
    }

    /// Marks the row, and tells of the task's end.
    async fn close(&self, row_task: &RowTask, outcome: &TaskOutcome) -> Result<(), Interrupt> {
        let (scope, key) = (self.scope, &row_task.task.key);
        let show = |state| {
            let task = fact::Task { state, detail: outcome.to_string(), ..row_task.task.fact() };
            scope.show().fact(&format!("{key}/passed-over"), Fact::Task(task))
        };
        let mark = async |cells: [&str; 2]| {
            let Some(plan) = self.plan else { return Ok(()) };
            let is_in_checkout =
                |file: &Path| scope.run.project.join(file).starts_with(&self.runner.repository.top);
            let needs_commit = !matches!(outcome, TaskOutcome::Landed(Landed { commit: None, .. }));
            if !plan.own_file().is_some_and(is_in_checkout)
                || self.runner.is_in_checkout(needs_commit, |stamps| row_task.is_among(stamps)).await?
            {
                plan.mark(scope, &row_task.row, cells).await
            } else {
                self.runner.notice_unmarked_plans()
            }
        };
        let heading = format!("Task {}: {}", row_task.row.id, row_task.task.title);
        match outcome {
            TaskOutcome::Landed(landed @ Landed { worker, validator, score, .. }) => {
                mark([&format!("✅\n{worker}"), &format!("✅ {score}/10\n{validator}")]).await?;
                reports::write_landed(scope, &row_task.task, landed, &heading).await
            }
            TaskOutcome::AlreadyDone => {
                if !row_task.row.is_finished() {
                    mark(["✅", "✅"]).await?;
                }
                show(TaskState::Landed)
            }
            TaskOutcome::HeldUp(_) => show(TaskState::Skipped),
            TaskOutcome::Skipped => {
                reports::write(scope, Topic::Task, key, &format!("# {heading}\n\nOutcome: {outcome}.\n"))
                    .await
            }
        }
    }
}
