//! What follows from the review of a landed change: its revert, a task, or the one and then the other.

use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::autodev;
use super::background::project_context::ProjectContext;
use super::background::reports;
use super::task::{Outcome, Recipe, Task, TaskConfig, TaskRunner};
use crate::engine::{
    Definition, DefinitionFile, Environment, Interrupt, Launch, RoleRequirement, Scope, Workflow,
};
use crate::problem::{Problem, ProblemKind, Result, refuse};
use crate::store::event::{Decision, Stage};
use crate::store::fact::Fact;
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::view::word;
use crate::text::one_line;
use crate::workspace::Repository;

const DEFINITION: &str = "rework.json";
/// Of the first worker's report.
const REPORT_BYTES: usize = 8_000;

pub struct Input {
    pub decision: Decision,
    pub note: Option<String>,
    pub reviewed: Reviewed,
    /// The change that was reviewed: its commit, its task and its worker's report.
    pub commit: String,
    pub recipe: Recipe,
    pub report: String,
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

    async fn launch(input: Input, environment: &Environment<'_>) -> Result<Launch> {
        let project = &environment.library.project;
        let config = TaskConfig::load(project, environment.settings, input.recipe.choices.clone()).await?;
        let revert = match input.decision {
            Decision::Revert | Decision::Redo => {
                input.revert(&Repository::open(project).await?, &config.branch).await?
            }
            Decision::Accept | Decision::FollowUp => None,
        };
        let (task, first) = (input.next_task()?, &input.recipe.task);
        let Some(title) = task.iter().chain(&revert).next().map(|task| task.title.clone()) else {
            return ProblemKind::Conflict
                .refuse("the branch no longer holds this change", "accept it, or redo it");
        };
        let title = if input.decision == Decision::Redo { format!("Redo: {title}") } else { title };
        let undone_plan = first.plan.clone().filter(|_| task.is_none());
        let rework = Self {
            reviewed: input.reviewed,
            commit: input.commit,
            note: input.note,
            revert,
            task,
            undone_plan,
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
        let runner = TaskRunner::open(scope, &self.config).await?;
        scope.show().stages(self.stages())?;
        for task in self.revert.iter().chain(&self.task) {
            scope.show().fact(&format!("{}/listed", task.key), Fact::Task(task.fact()))?;
        }
        let revert = match &self.revert {
            Some(task) => {
                if !scope.recorded().has_effect(&Recipe::key(&task.key)) {
                    self.refuse_if_overruled(scope)?;
                }
                Some(runner.revert(task, &self.commit, self.note.as_deref()).await?)
            }
            None => None,
        };
        if let Some(stamp) = &self.undone_plan {
            scope.effect("plan-marked", async || mark_plan(scope, stamp)).await?;
        }
        let Some(task) = &self.task else { return Ok(Output { revert, landed: None }) };

        runner.check_base().await?;
        let brief = task.brief.clone() + &ProjectContext::load(scope, "base/context").await?.markdown();
        let task = Task { brief, ..task.clone() };
        let Outcome::Landed(landed) = runner.complete(&task, &Semaphore::new(1), &async || Ok(None)).await?
        else {
            return Err(Interrupt::stopped("tasks_skipped"));
        };
        reports::write_landed(scope, &task, &landed, &task.title).await?;
        Ok(Output { revert, landed: landed.commit })
    }
}

/// The revert has landed, so a plan that cannot be marked stops nothing.
fn mark_plan(scope: &Scope, stamp: &String) -> Result<(), Interrupt> {
    let name = stamp.rsplit_once(" sha256:").unwrap_or_default().0;
    scope.show().notice(match autodev::mark_reverted(&scope.run.project, stamp) {
        Ok(true) => format!("{name} now has the status `reverted`. Set it to `ready` to run it again."),
        Ok(false) => format!("{name} is left as it is marked. Open it there to run it again."),
        Err(problems) => format!("{name} could not be marked as reverted: {problems}"),
    })
}

impl Rework {
    /// The operator may have decided otherwise while this run was failed or stopped.
    fn refuse_if_overruled(&self, scope: &Scope) -> Result<(), Interrupt> {
        let reviewed = Run::open(RunFolder::at(scope.run.folder.path().with_file_name(&self.reviewed.run)));
        let latest = reviewed.ok().and_then(|mut run| run.view.reviews.remove(&self.reviewed.task));
        let Some(later) = latest.filter(|review| review.run != Some(scope.run.origin())) else {
            return Ok(());
        };
        let cause = format!("you have since chosen `{}` for this change", word(later.decision));
        Err(Interrupt::failed("not_reverted", Problem::new(cause, "leave this run as it is")))
    }

    fn stages(&self) -> Vec<Stage> {
        self.task.iter().map(|task| task.stage(Vec::new())).collect()
    }
}

impl Input {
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
        let task = Task { key: Task::key_for("revert"), title, ..Task::default() };
        Ok((merged.tree != repository.tree_of(&tip).await?).then_some(task))
    }

    fn next_task(&self) -> Result<Option<Task>> {
        let (first, commit) = (&self.recipe.task, &self.commit);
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
                Some(Task { key: Task::key_for("redo"), brief, ..first.clone() })
            }
            (Decision::FollowUp, None) => {
                return refuse("a follow-up needs a note", "say what to do with --note");
            }
            (Decision::FollowUp, Some(note)) => Some(Task {
                key: Task::key_for("follow-up"),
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
