//! Path B: the tasks are the rows of a table, the user's own or the planner's.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::planner;
use super::schedule::RowTask;
use crate::engine::{Interrupt, Scope};
use crate::flows::background::project_context::{ProjectContext, excerpt};
use crate::flows::task::{Task, TaskConfig, TaskRunner};
use crate::formats::gates::Gate;
use crate::formats::source::{PROMPT, Source};
use crate::formats::task_table::{self, Identity, Row};
use crate::formats::workflow::INPUT;
use crate::problem::Problem;
use crate::store::artifacts::replace_file;
use crate::text::decode;

/// The planner's table once it is approved.
const PLAN: &str = "plan.md";
const MOST_QUOTED: usize = 16_000;

#[derive(Serialize, Deserialize)]
pub struct Planned {
    pub(super) file: Option<PlanFile>,
    /// Then there is no planner, and the file is where tasks are marked.
    pub(super) has_table: bool,
    pub(super) auto_approve: bool,
}

#[derive(Serialize, Deserialize)]
pub struct PlanFile {
    /// From the project's folder if it lies there, so that the project may move.
    pub name: String,
}

impl PlanFile {
    pub fn new(path: &Path, project: &Path) -> Self {
        Self { name: path.strip_prefix(project).unwrap_or(path).display().to_string() }
    }
}

impl Planned {
    fn own_table(&self) -> Option<&PlanFile> {
        self.file.as_ref().filter(|_| self.has_table)
    }

    pub(super) async fn row_tasks(
        &self,
        scope: &Scope,
        config: &TaskConfig,
        project_context: &ProjectContext,
    ) -> Result<Vec<RowTask>, Interrupt> {
        let (name, table) = match self.own_table() {
            Some(file) => (file.name.clone(), INPUT.to_owned()),
            None => (
                format!("{}/{}", scope.run.folder.id(), scope.full_name(PLAN)),
                planner::approved_table(scope, config, project_context, self.auto_approve).await?,
            ),
        };
        let read = async || {
            // Read back, so that what runs is what the operator saw, their own edits included.
            let source = Source {
                path: scope.run.folder.join(scope.full_name(&table)),
                text: scope.read(&table).await?,
            };
            let rows = task_table::parse(&source)?.rows;
            if rows.is_empty() {
                return Err(Problem::new("it has no table of tasks", "put the table back, then resume")
                    .in_file(source.path)
                    .into());
            }
            if !self.has_table {
                scope.write("plan/approved", PLAN, &source.text).await?;
            }
            Ok((rows, excerpt(&scope.read(INPUT).await?, MOST_QUOTED)))
        };
        let (rows, request): (Vec<Row>, String) = scope.effect("plan/rows", read).await?;
        Ok(row_tasks(&name, rows, &request))
    }

    /// Sets the row's Done and Valid cells. It bears repeating.
    pub(super) async fn mark(
        &self,
        scope: &Scope,
        row: &Row,
        [done, valid]: [&str; 2],
    ) -> Result<(), Interrupt> {
        let file = self.own_table().map(|file| scope.run.project.join(&file.name));
        let before = match &file {
            Some(file) if !file.exists() => Vec::new(),
            Some(file) => PROMPT.read(file)?,
            None => scope.read(PLAN).await?.into_bytes(),
        };
        match (task_table::mark(&before, row, done, valid), file) {
            (None, _) => scope.show().notice(format!(
                "Task {} has landed, but is not marked: its row was changed or removed meanwhile.",
                row.id
            )),
            (Some(after), _) if after == before => Ok(()),
            (Some(after), Some(file)) => Ok(replace_file(&file, &after[..])?),
            (Some(after), None) => {
                scope.write(&format!("plan/marked/{}", row.id), PLAN, &decode(&after)).await
            }
        }
    }

    /// The user's file that holds the rows, from the project if it lies there.
    pub(super) fn own_file(&self) -> Option<&Path> {
        self.own_table().map(|file| Path::new(&file.name))
    }

    /// Why the row, which was open at launch, must not land now.
    pub(super) async fn withdrawn(
        &self,
        runner: &TaskRunner<'_>,
        scope: &Scope,
        row: &Row,
    ) -> Result<Option<String>, Interrupt> {
        let Some(file) = self.own_file() else { return Ok(None) };
        let glob = [globset::escape(&file.to_string_lossy())];
        let elsewhere = match runner.left_branch().await?.filter(|_| file.is_relative()) {
            Some(branch) => Some(runner.repository.files_for(&branch, &glob, |_, _| true).await?),
            None => None,
        };
        let project = elsewhere.as_ref().map_or(&scope.run.project, |files| &files.project);
        let is_open = |now: &Row| (now.id == row.id || now.task == row.task) && now.is_to_run();
        // A file that cannot be read, or is being saved, says nothing.
        let source =
            Source::read(&project.join(file), PROMPT).ok().filter(|source| !source.text.trim().is_empty());
        let tasks = source.and_then(|source| task_table::parse(&source).ok());
        let is_closed = tasks.is_some_and(|tasks| !tasks.rows.iter().any(is_open));
        Ok(is_closed.then(|| format!("its row in {} was closed or removed", file.display())))
    }
}

/// The most urgent first, without the rows that are left out. `request` is what the plan as a whole is for.
pub fn row_tasks(plan: &str, mut rows: Vec<Row>, request: &str) -> Vec<RowTask> {
    rows.retain(|row| row.omission.is_none());
    let ids: HashSet<String> = rows.iter().map(|row| row.id.clone()).collect();
    rows.iter_mut().for_each(|row| row.deps.retain(|dep| ids.contains(dep)));
    rows.sort_by_key(|row| row.priority.unwrap_or(u32::MAX));
    let row_task = |row: Row| {
        let gate = row.command().map(|command| Gate::enforced("verify", &command));
        let mut brief = format!("{}{}{}", row.task, row.details, row.remarks);
        if gate.is_none() && row.verify.contains(char::is_alphanumeric) {
            brief += &format!("\n\nThe validator is to check: {}", row.verify);
        }
        if row.done {
            brief += "\n\nSomeone has marked this done, but it has not passed validation. Check that work, and add what it lacks.";
        } else if row.is_begun {
            brief += "\n\nSomeone has begun this. Check what is there, and add what it lacks.";
        }
        brief += &format!(
            "\n\nThis is task {} of a plan. Its other tasks are done separately and are no part of this one. \
             For orientation only, the whole of what was asked:\n\n<whole>\n{request}\n</whole>",
            row.id
        );
        let stamp = |Identity { id, text }| Task::plan_stamp(&format!("{plan}#{id}"), &text);
        let task = Task {
            key: Task::key_for(&row.id),
            title: row.title(),
            brief,
            gates: gate.into_iter().collect(),
            plan: Some(stamp(row.identity())),
            changes_tests: Vec::new(),
        };
        RowTask { earlier_stamp: row.earlier.clone().map(stamp), row, task }
    };
    rows.into_iter().map(row_task).collect()
}
