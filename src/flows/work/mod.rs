//! `work`: one task, or a plan of many, through the transaction. `context` drafts the files that it reads.

mod drafting;
mod feedback;
mod handoff;
mod plan;
mod schedule;
mod unwrap;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::plan::{PlanFile, Planned};
use self::schedule::{Execution, RowTask};
use super::background::project_context::ProjectContext;
use super::background::reports::{self, Topic};
use super::github::Client;
use super::planner;
use super::rows::ListFile;
use super::task::{Choices, Task, TaskConfig, TaskRunner};
use crate::engine::{
    Definition, DefinitionFile, Environment, Interrupt, Launch, OpenTask, RoleRequirement, Scope, Workflow,
};
use crate::formats::plan::{Document, Status};
use crate::formats::progress::{self, Progress};
use crate::formats::source::{PROMPT, Source};
use crate::formats::task_list;
use crate::formats::task_table::{self, Row, Tasks};
use crate::formats::workflow::INPUT;
use crate::problem::{IoContext, Problem, ProblemKind, Result};
use crate::settings::{DEFAULT_LABEL, Land};
use crate::store::claims::Claims;
use crate::store::event::Stage;
use crate::text::one_line;
use crate::workspace::Repository;

/// The `workflow` of a run that only drafts the context files.
pub const CONTEXT: &str = "context";
const DEFINITION: &str = "work.json";

pub enum Input {
    Context,
    Task {
        text: String,
        choices: Choices,
    },
    Issue {
        number: u64,
        choices: Choices,
    },
    /// A planner splits it into tasks.
    Idea {
        text: String,
        auto_approve: bool,
        choices: Choices,
    },
    PlanFile {
        path: PathBuf,
        auto_approve: bool,
        choices: Choices,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Output {
    Tasks { path: &'static str, tasks: usize, passed: usize },
    Context { written: Vec<String>, kept: Vec<String> },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Work {
    Context,
    Direct(TaskConfig, Direct),
    Planned(TaskConfig, Planned),
}

/// Path A: the text is the one task.
#[derive(Serialize, Deserialize)]
pub struct Direct {
    title: String,
    text: String,
    /// Of one that is an issue: its number and its stamp.
    #[serde(default)]
    issue: Option<(u64, String)>,
    /// The stamps of the issues that it depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    builds_on: Vec<String>,
}

impl Workflow for Work {
    const KIND: &str = "work";
    type Input = Input;
    type Output = Output;

    async fn launch(input: Input, environment: &Environment<'_>) -> Result<Launch> {
        let config = async |choices| {
            TaskConfig::load(&environment.library.project, environment.settings, choices).await
        };
        let of_text = |text: &str| Launch {
            inputs: vec![(INPUT.to_owned(), text.to_owned())],
            ..Launch::new(Self::KIND, text, "work")
        };
        match input {
            Input::Context => Self::Context.freeze(Launch {
                stages: drafting::stages(),
                ..Launch::new(Self::KIND, "Draft the context files", CONTEXT)
            }),
            Input::Task { text, choices } => {
                let launch = of_text(&text);
                Direct { title: launch.title.clone(), text, issue: None, builds_on: Vec::new() }
                    .launch(config(choices).await?, launch)
            }
            Input::Issue { number, choices } => {
                let (config, repository) =
                    (config(choices).await?, Repository::open(&environment.library.project).await?);
                let label = environment.settings.autodev.issue_label.as_deref().unwrap_or(DEFAULT_LABEL);

                let Task { title, brief, plan, builds_on, .. } =
                    Client::new(&repository, &config.github, None)
                        .await?
                        .issue(number, label, &config)
                        .await?;
                let launch = Launch { title: title.clone(), ..of_text(&brief) };
                Direct { title, text: brief, issue: plan.map(|stamp| (number, stamp)), builds_on }
                    .launch(config, launch)
            }
            Input::Idea { text, auto_approve, choices } => {
                let planned = Planned { file: None, has_table: false, list: None, auto_approve };
                Self::Planned(config(choices).await?, planned)
                    .freeze(Launch { stages: vec![planner::stage(1)], ..of_text(&text) })
            }
            Input::PlanFile { path, auto_approve, choices } => {
                Self::of_file(&path, auto_approve, choices, environment).await
            }
        }
    }

    fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    fn roles(&self) -> Vec<RoleRequirement> {
        match self {
            Self::Context => vec![RoleRequirement::role(drafting::ROLE)],
            Self::Planned(config, planned) if !planned.has_table => {
                [RoleRequirement::role(planner::ROLE)].into_iter().chain(config.roles()).collect()
            }
            Self::Direct(config, _) | Self::Planned(config, _) => config.roles(),
        }
    }

    /// Context loaded, path chosen, executing, done. Each writes a report.
    async fn run(&self, scope: &Scope) -> Result<Output, Interrupt> {
        let (config, path, direct, plan) = match self {
            Self::Context => return drafting::run(scope).await,
            Self::Direct(config, direct) => (config, "A", Some(direct), None),
            Self::Planned(config, planned) => (config, "B", None, Some(planned)),
        };
        if let Some(file) = plan.and_then(|plan| plan.file.as_ref()) {
            claim(scope, file).await?;
        }
        let project_context = ProjectContext::load(scope, "context").await?;
        reports::write(scope, Topic::Context, "loaded", &project_context.summary()).await?;

        show_count(scope, path, usize::from(plan.is_none()), 0)?;
        let chosen = format!("# Path {path} chosen\n\nWork lands on {}.\n", config.destination());
        reports::write(scope, Topic::Path, "path", &chosen).await?;

        let runner = TaskRunner::open(scope, config).await?;
        if direct.is_some_and(|direct| direct.issue.is_some()) {
            scope.run.withhold_github_login();
        }
        runner.check_base().await?;
        let row_tasks = match plan {
            Some(planned) => planned.row_tasks(scope, config, &project_context).await?,
            None => direct.into_iter().map(Direct::row_task).collect(),
        };
        let list: String = row_tasks
            .iter()
            .map(|row_task| format!("- {}: {}\n", row_task.row.id, row_task.task.title))
            .collect();
        reports::write(scope, Topic::Plan, "tasks", &format!("# Executing\n\n{list}")).await?;
        let execution = Execution { scope, runner, path, plan, project_context, row_tasks: &row_tasks };
        let outcomes = execution.run().await?;
        if config.land == Land::PullRequest {
            execution.act_on_feedback().await?;
        }

        handoff::write(scope, &config.branch, &row_tasks, &outcomes).await?;
        Ok(Output::Tasks { path, tasks: row_tasks.len(), passed: row_tasks.len() })
    }
}

impl Direct {
    fn launch(self, config: TaskConfig, launch: Launch) -> Result<Launch> {
        let stages = vec![self.row_task().task.stage(Vec::new())];
        let tasks = open_tasks(&[self.row_task()], &stages);
        Work::Direct(config, self).freeze(Launch { stages, tasks, ..launch })
    }

    fn row_task(&self) -> RowTask {
        let (key, title, brief) = (Task::key_for("1"), self.title.clone(), self.text.clone());
        let (issue, plan) = self.issue.clone().unzip();
        let task =
            Task { key, title, brief, plan, issue, builds_on: self.builds_on.clone(), ..Task::default() };
        RowTask { row: Row { id: "1".to_owned(), ..Row::default() }, task, earlier_stamp: None }
    }
}

impl Work {
    async fn of_file(
        path: &Path,
        auto_approve: bool,
        choices: Choices,
        environment: &Environment<'_>,
    ) -> Result<Launch> {
        let (project, runs) = (&environment.library.project, environment.runs);
        let source = Source::read(path, PROMPT)?;
        if source.text.trim().is_empty() {
            return Err(Problem::new("the plan is empty", "write down what is to be done")
                .in_file(path)
                .into());
        }
        refuse_closed(&source)?;
        let place = path.canonicalize().context("read", path)?;
        let file = PlanFile::new(&place, project);
        let list = task_list::kind_of(&source, &place)?.map(|kind| ListFile::new(project, &file.name, kind));
        let Tasks { rows, notices } = read_tasks(&source, list.as_ref())?;
        // Autodev claims the tasks of a list one by one.
        let parts = list
            .iter()
            .flat_map(|list| rows.iter().filter(|row| row.is_to_run()).map(|row| list.name_of(row)));
        let claims = Claims::before_launch(runs.dir());
        if let Some(id) = [file.name.clone()].into_iter().chain(parts).find_map(|name| claims.rival(&name)) {
            let next = format!("go on with `watchdeck resume {id}`, or end it with `watchdeck stop {id}`");
            return Err(Problem::new(format!("the run {id} is working on this plan"), next)
                .of_kind(ProblemKind::Conflict)
                .in_file(&file.name)
                .into());
        }
        let choices = Choices {
            plans: vec![format!("./{}", globset::escape(&file.name))],
            changes_tests: [Document::of(&source).changes_tests()?, choices.changes_tests].concat(),
            ..choices
        };
        let config = TaskConfig::load(project, environment.settings, choices).await?;
        let row_tasks = plan::row_tasks(&file.name, rows.clone(), "", None);
        let stages = match rows.is_empty() {
            true => vec![planner::stage(1)],
            false => schedule::stages(&row_tasks, None),
        };
        let verify = |row: &Row| Some(format!("`{}` passes for task {}", row.command()?, row.id));
        let shared = rows.iter().find(|row| row.is_to_run()).into_iter().flat_map(|row| &row.commands);
        let shared = shared.map(|command| format!("`{}` passes for each task", one_line(command, 200)));
        let criteria = rows.iter().filter(|row| row.is_to_run()).filter_map(verify).chain(shared).collect();
        let heading = source.text.lines().find(|line| line.starts_with("# ")).unwrap_or(&file.name);
        let tasks = open_tasks(&row_tasks, &stages);
        let launch = Launch { stages, tasks, criteria, notices, ..Launch::new(Self::KIND, heading, "work") };
        let planned = Planned { file: Some(file), has_table: !rows.is_empty(), list, auto_approve };
        Self::Planned(config, planned)
            .freeze(Launch { inputs: vec![(INPUT.to_owned(), source.text)], ..launch })
    }

    fn freeze(self, launch: Launch) -> Result<Launch> {
        let (notices, criteria) = match &self {
            Self::Context => Default::default(),
            Self::Direct(config, _) | Self::Planned(config, _) => (config.notices(), config.criteria()),
        };
        Ok(Launch {
            definition: vec![DefinitionFile::json(DEFINITION, &self)?],
            roles: self.roles(),
            notices: [launch.notices, notices].concat(),
            criteria: [launch.criteria, criteria].concat(),
            ..launch
        })
    }
}

fn read_tasks(source: &Source, list: Option<&ListFile>) -> Result<Tasks> {
    if let Some(list) = list {
        let Tasks { rows, notices } = task_list::parse(source, &list.kind)?.tasks;
        return Ok(Tasks { rows, notices: [list.notices(), notices].concat() });
    }
    let mut tasks = task_table::parse(source)?;
    let why = match tasks.rows.is_empty() {
        true => "it is read as prose, for the planner. To run them as they are, put them under `## Tasks`",
        false => "its table has the tasks",
    };
    let said = |line| {
        format!("{}:{line}: the file's checkboxes are not taken for tasks: {why}.", source.path.display())
    };
    tasks.notices.extend(task_list::boxes_left_alone(source).map(said));
    Ok(tasks)
}

/// In the order of their stages.
fn open_tasks(row_tasks: &[RowTask], stages: &[Stage]) -> Vec<OpenTask> {
    let by_key: HashMap<&String, &RowTask> =
        row_tasks.iter().map(|row_task| (&row_task.task.key, row_task)).collect();
    let open: Vec<&RowTask> = stages.iter().filter_map(|stage| by_key.get(&stage.id).copied()).collect();
    let ids: HashSet<&String> = open.iter().map(|row_task| &row_task.row.id).collect();
    let listed = |RowTask { row, task, .. }: &&RowTask| OpenTask {
        id: row.id.clone(),
        title: task.title.clone(),
        deps: row.deps.iter().filter(|dep| ids.contains(dep)).cloned().collect(),
    };
    open.iter().map(listed).collect()
}

fn show_count(scope: &Scope, path: &'static str, tasks: usize, passed: usize) -> Result<(), Interrupt> {
    scope.show().result(&format!("result/{passed}-of-{tasks}"), Output::Tasks { path, tasks, passed })
}

/// A plan's own status outranks its rows, which are often left as they were.
fn refuse_closed(source: &Source) -> Result<()> {
    let (head, _) = Document::of(source).read(|_| false);
    let is_closed =
        |status: &Status| matches!(progress::of(&status.word), Progress::Finished | Progress::Withdrawn);
    let Some(Status { key, word, line }) = head.status.filter(is_closed) else { return Ok(()) };
    let cause = format!("its `{key}` is `{}`, so it is not to be run", one_line(&word, 60));
    Err(Problem::new(cause, "set it to `ready` to run it").in_file(&source.path).at_line(line).into())
}

/// Once another run has taken the plan, what this one knows of its rows is out of date, and it would do them again.
async fn claim(scope: &Scope, file: &PlanFile) -> Result<(), Interrupt> {
    let claims = Claims::of(&scope.run.folder);
    // By run, so that a fork makes its own claim.
    scope.effect(&format!("claim/{}", scope.run.folder.id()), async || Ok(claims.take(&file.name)?)).await?;
    let Some(other) = claims.other_taker(&file.name) else { return Ok(()) };
    let problem = Problem::new(
        format!("the run {other} has taken this plan over"),
        "start a new run: it leaves out what has landed",
    );
    Err(Interrupt::failed("plan_taken", problem.in_file(&file.name)))
}
