//! What follows from the review of a landed change: its revert, a task, or the one and then the other.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::autodev;
use super::autodev::scan::{ListItem, scan};
use super::background::project_context::ProjectContext;
use super::background::reports;
use super::github::Client;
use super::task::{Outcome, Task, TaskConfig, TaskRecord, TaskRunner};
use crate::engine::{
    Definition, DefinitionFile, Environment, Interrupt, Launch, RoleRequirement, Scope, Workflow,
};
use crate::problem::{Problem, ProblemKind, Problems, Result, refuse};
use crate::settings::Land;
use crate::store::event::{Decision, Event, Stage};
use crate::store::fact::Fact;
use crate::store::run::Run;
use crate::store::view::word;
use crate::text::one_line;
use crate::workspace::{Repository, trailers};

const DEFINITION: &str = "rework.json";
/// The keys of its tasks.
pub const REVERT: &str = "task-revert";
pub const REDO: &str = "task-redo";
pub const FOLLOW_UP: &str = "task-follow-up";
/// Of the first worker's report.
const REPORT_BYTES: usize = 8_000;
const SERVER_WAIT: Duration = Duration::from_secs(10);

pub struct Input {
    pub decision: Decision,
    pub note: Option<String>,
    pub reviewed: Reviewed,
    /// The reviewed run, or the first of those that it was forked from.
    pub origin: String,
    /// The change that was reviewed: its commit, its task and its worker's report.
    pub commit: String,
    pub task_record: TaskRecord,
    pub report: String,
    /// An earlier decision has reverted it.
    pub is_reverted: bool,
}

/// Where the decision is on record.
#[derive(Serialize, Deserialize)]
pub struct Reviewed {
    pub run: String,
    pub task: String,
}

#[derive(Serialize, Deserialize)]
pub struct Rework {
    reviewed: Reviewed,
    commit: String,
    note: Option<String>,
    revert: Option<Task>,
    task: Option<Task>,
    /// The stamp of the plan that is no longer done.
    undone_plan: Option<String>,
    /// If that plan is an issue.
    undone_issue: Option<u64>,
    config: TaskConfig,
}

/// Commits.
#[derive(Serialize)]
pub struct Output {
    revert: Option<String>,
    landed: Option<String>,
}

impl Workflow for Rework {
    const KIND: &str = "rework";
    type Input = Input;
    type Output = Output;

    async fn launch(mut input: Input, environment: &Environment<'_>) -> Result<Launch> {
        let project = &environment.library.project;
        let config =
            TaskConfig::load(project, environment.settings, input.task_record.choices.clone()).await?;
        let repository = Repository::open(project).await?;
        input.task_record.task.branch = input.own_branch(&repository, &config).await?;
        let revert = match input.decision {
            Decision::Revert | Decision::Redo => {
                input
                    .revert(&repository, input.task_record.task.branch.as_ref().unwrap_or(&config.branch))
                    .await?
            }
            Decision::Accept | Decision::FollowUp => None,
        };
        let (task, first) = (input.next_task()?, &input.task_record.task);
        let stays_out = input.is_reverted.then(|| format!("Leave out \"{}\"", first.title));
        let Some(title) = task.iter().chain(&revert).next().map(|task| task.title.clone()).or(stays_out)
        else {
            return ProblemKind::Conflict
                .refuse("the branch no longer holds this change", "accept it, or redo it");
        };
        let title = if input.decision == Decision::Redo { format!("Redo: {title}") } else { title };
        let undone_plan = first.plan.clone().filter(|_| task.is_none());
        let undone_issue = first.issue.filter(|_| task.is_none());
        let rework = Self {
            reviewed: input.reviewed,
            commit: input.commit,
            note: input.note,
            revert,
            task,
            undone_plan,
            undone_issue,
            config,
        };
        Ok(Launch {
            definition: vec![DefinitionFile::json(DEFINITION, &rework)?],
            roles: rework.roles(),
            stages: rework.stages(),
            notices: if rework.task.is_some() { rework.config.notices() } else { Vec::new() },
            ..Launch::new(Self::KIND, &title, "rework")
        })
    }

    fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    fn roles(&self) -> Vec<RoleRequirement> {
        self.task.iter().flat_map(|_| self.config.roles()).collect()
    }

    async fn run(&self, scope: &Scope) -> Result<Output, Interrupt> {
        let mut runner = TaskRunner::open(scope, &self.config).await?;
        runner.share_branch();
        scope.show().stages(self.stages())?;
        for task in self.revert.iter().chain(&self.task) {
            scope.show().fact(&format!("{}/listed", task.key), Fact::Task(task.fact()))?;
        }
        self.require_decision(scope)?;
        let revert = match &self.revert {
            Some(task) => Some(runner.revert(task, &self.commit, self.note.as_deref()).await?),
            None => None,
        };
        if let Some(issue) = self.undone_issue {
            scope.show().notice(format!("Issue #{issue} does not run again until it is labelled afresh."))?;
        } else if let Some(stamp) = &self.undone_plan {
            scope.effect("plan-marked", async || mark_plan(scope, &runner, stamp).await).await?;
        }
        let Some(task) = &self.task else { return Ok(Output { revert, landed: None }) };
        // A redo may be stopped or skipped, so its plan is not done until it has landed.
        let run = &scope.run;
        mark_redo(scope, "plan-undone", task, |stamp| autodev::mark_reverted(&run.project, stamp)).await?;

        runner.check_base().await?;
        let brief = task.brief.clone() + &ProjectContext::load(scope, "base/context").await?.markdown();
        let task = Task { brief, ..task.clone() };
        let Outcome::Landed(landed) = runner.complete(&task, &Semaphore::new(1), &async || Ok(None)).await?
        else {
            return Err(Interrupt::stopped("tasks_skipped"));
        };
        let redone =
            |stamp: &String| autodev::mark_redone(&run.project, stamp, self.config.land == Land::Merge);
        mark_redo(scope, "plan-redone", &task, redone).await?;
        reports::write_landed(scope, &task, &landed, &task.title).await?;
        Ok(Output { revert, landed: landed.commit })
    }
}

async fn mark_redo(
    scope: &Scope,
    key: &str,
    task: &Task,
    mark: impl Fn(&String) -> Result<bool>,
) -> Result<(), Interrupt> {
    let Some(stamp) = &task.plan else { return Ok(()) };
    let marked = async || match mark(stamp) {
        Ok(_) => Ok(()),
        Err(problems) => {
            scope.show().notice(format!("{} could not be marked: {problems}", trailers::plan_of(stamp)))
        }
    };
    scope.effect(key, marked).await
}

/// The revert has landed, so a plan that cannot be marked stops nothing.
async fn mark_plan(scope: &Scope, runner: &TaskRunner<'_>, stamp: &String) -> Result<(), Interrupt> {
    let (name, run, landed) = (trailers::plan_of(stamp), &scope.run, runner.landed_plans().await?);
    let mark = async {
        if autodev::mark_reverted(&run.project, stamp)? {
            return Ok(format!("{name} now has the status `reverted`. Set it to `ready` to run it again."));
        }
        // A task whose work has not reached the checkout is still open in its list, and would land again.
        let queue = scan(&run.project, &run.settings.autodev, &landed).queue;
        match queue.into_iter().find(|plan| plan.stamp == *stamp).and_then(|plan| plan.item) {
            Some(ListItem { list, identity }) if list.mark(&run.project, &identity).await? => Ok(format!(
                "{name} is now marked, only so that it does not run. Clear the mark to run it again."
            )),
            _ => Ok::<_, Problems>(format!(
                "{name} is left as it is. It runs again whenever it is open there."
            )),
        }
    };
    scope.show().notice(match mark.await {
        Ok(notice) => notice,
        Err(problems) => format!("{name} could not be marked as reverted: {problems}"),
    })
}

impl Rework {
    /// A crash may have come between this run's start and the record of its decision, which the operator then makes
    /// again. They may also have decided against a revert or a redo while this run was failed or stopped.
    fn require_decision(&self, scope: &Scope) -> Result<(), Interrupt> {
        let (own, mut reviews) = (Some(scope.run.origin()), Vec::new());
        let read = Run::unread(scope.run.folder.sibling(&self.reviewed.run)).follow(|record, _| {
            if let Event::Reviewed(review) = &record.event
                && review.task == self.reviewed.task
            {
                reviews.push(review.clone());
            }
        });
        let is_follow_up = self.task.as_ref().is_some_and(|task| task.key == FOLLOW_UP);
        let (cause, next) = match reviews.last() {
            // The reviewed run may have been cleaned away.
            _ if read.is_err() => return Ok(()),
            Some(last) if last.run != own && !is_follow_up => (
                format!("you have since chosen `{}` for this change", word(last.decision)),
                "leave this run as it is",
            ),
            _ if reviews.iter().any(|review| review.run == own) => return Ok(()),
            _ => (
                "a crash came before your decision was on record".to_owned(),
                "decide again in `watchdeck review`",
            ),
        };
        let reason = if self.revert.is_some() { "not_reverted" } else { "not_decided" };
        Err(Interrupt::failed(reason, Problem::new(cause, next)))
    }

    fn stages(&self) -> Vec<Stage> {
        self.task.iter().map(|task| task.stage(Vec::new())).collect()
    }
}

impl Input {
    /// The branch of its own on which the change still waits, and so is reworked.
    async fn own_branch(&self, repository: &Repository, config: &TaskConfig) -> Result<Option<String>> {
        let (target, commit) = (&config.branch, &self.commit);
        let Some(own) = &self.task_record.task.branch else { return Ok(None) };
        let stamp = format!("{}/{}", self.origin, self.reviewed.task);
        if !repository.has(commit).await?
            || repository.landed(target, trailers::TASK).await?.contains(&stamp)
            || repository.has_merged(&repository.tip(target).await?, commit).await?
        {
            return Ok(None);
        }
        if !repository.has_branch(own).await? {
            let cause = format!("`{own}` has gone, and `{target}` is not seen to hold its change");
            let next =
                format!("if it was merged, pull; else bring it back with `git branch {own} {commit:.10}`");
            return if self.decision == Decision::FollowUp {
                ProblemKind::Conflict.refuse(cause, next)
            } else {
                Ok(None)
            };
        }
        if config.land == Land::PullRequest {
            // A server that does not answer stops nothing: the run then says so when it publishes.
            let ask =
                async { Client::new(repository, &config.github, None).await?.ended_pull(own, commit).await };
            if let Ok(Ok(Some(number))) = tokio::time::timeout(SERVER_WAIT, ask).await {
                return ProblemKind::Conflict.refuse(
                    format!("pull request #{number} was merged or closed, and `{target}` lacks its change"),
                    format!("if it was merged, pull first; else delete `{own}`, here and on the server"),
                );
            }
        }
        Ok(Some(own.clone()))
    }

    /// `None` if the branch is without the change already. Refuses a revert that conflicts.
    async fn revert(&self, repository: &Repository, branch: &str) -> Result<Option<Task>> {
        if !repository.has(&self.commit).await? {
            return ProblemKind::NotFound.refuse(
                format!("git no longer has the commit {:.10}", self.commit),
                "revert the change by hand",
            );
        }
        let tip = repository.tip(branch).await?;
        let merged = repository.reverse(&self.commit, &tip).await?;
        if !merged.conflicts.is_empty() {
            let files = one_line(&merged.conflicts.join(", "), 300);
            return ProblemKind::Conflict.refuse(
                format!("the revert conflicts with later work in {files}, so nothing was changed"),
                "revert the later change first, or give this one a follow-up",
            );
        }
        let title = format!("Revert \"{}\"", one_line(&repository.subject(&self.commit).await?, 200));
        let task = Task {
            key: REVERT.to_owned(),
            title,
            branch: self.task_record.task.branch.clone(),
            ..Task::default()
        };
        Ok((merged.tree != repository.tree_of(&tip).await?).then_some(task))
    }

    fn next_task(&self) -> Result<Option<Task>> {
        let (first, commit) = (&self.task_record.task, &self.commit);
        let report =
            format!("<report>\n{}\n</report>", &self.report[..self.report.floor_char_boundary(REPORT_BYTES)]);
        Ok(match (self.decision, &self.note) {
            (Decision::Accept | Decision::Revert, _) => None,
            (Decision::Redo, note) => {
                let note = note
                    .iter()
                    .map(|note| format!(" Their note is part of the task:\n\n{note}"))
                    .collect::<String>();
                let brief = format!(
                    "{}\n\nThis was done once, in the commit {commit}, and the operator has reverted that.{note}\n\
                     \n<background from=\"the reverted change\">\n{report}\n</background>\n",
                    first.brief.trim_end()
                );
                Some(Task { key: REDO.to_owned(), brief, ..first.clone() })
            }
            (Decision::FollowUp, None) => {
                return refuse("a follow-up needs a note", "say what to do with --note");
            }
            (Decision::FollowUp, Some(note)) => Some(Task {
                key: FOLLOW_UP.to_owned(),
                branch: first.branch.clone(),
                title: one_line(note.lines().next().unwrap_or_default(), 200),
                brief: format!(
                    "{note}\n\n<background from=\"the change that this follows up\">\nIt landed as the commit {commit}, and \
                     stays. Its task was:\n\n{}\n\n{report}\n</background>\n",
                    first.brief.trim_end()
                ),
                ..Task::default()
            }),
        })
    }
}
