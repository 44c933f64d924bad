//! Path B: the tasks are the rows of the user's own table or task list, or of the planner's table.

use std::collections::HashSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::schedule::RowTask;
use crate::engine::{Interrupt, Scope};
use crate::flows::background::project_context::{ProjectContext, excerpt};
use crate::flows::planner;
use crate::flows::rows::{self, ListFile};
use crate::flows::task::{TaskConfig, TaskRunner};
use crate::formats::source::{PROMPT, Source};
use crate::formats::task_list::{self, List};
use crate::formats::task_table::{self, MOST_ROWS, Row};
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
    /// If its tasks are a list's and not a table's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) list: Option<ListFile>,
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

    pub(super) fn is_one_at_a_time(&self) -> bool {
        self.list.as_ref().is_some_and(|list| list.kind.is_one_at_a_time())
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
                planner::approved_table(scope, &config.commands(), project_context, self.auto_approve)
                    .await?,
            ),
        };
        let read = async || {
            // Read back, so that what runs is what the operator saw, their own edits included.
            let source = Source {
                path: scope.run.folder.join(scope.full_name(&table)),
                text: scope.read(&table).await?,
            };
            if let Some(list) = &self.list {
                return Ok(of_list(task_list::parse(&source, &list.kind)?));
            }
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
        Ok(row_tasks(&name, rows, &request, self.list.as_ref()))
    }

    /// Sets the row's Done and Valid cells, or marks it as its list's tool would. It bears repeating.
    pub(super) async fn mark(
        &self,
        scope: &Scope,
        row: &Row,
        [done, valid]: [&str; 2],
    ) -> Result<(), Interrupt> {
        let unmarked =
            |why: &str| scope.show().notice(format!("Task {} has landed, but is not marked: {why}", row.id));
        if let Some(list) = &self.list {
            // The commit's trailer says that it is done, so a list that cannot be marked stops nothing.
            return match list.mark(&scope.run.project, &row.identity()).await {
                Ok(true) => Ok(()),
                Ok(false) => unmarked("it was changed or removed meanwhile."),
                Err(problems) => unmarked(&problems.to_string()),
            };
        }
        let file = self.own_table().map(|file| scope.run.project.join(&file.name));
        let before = match &file {
            Some(file) if !file.exists() => Vec::new(),
            Some(file) => PROMPT.read(file)?,
            None => scope.read(PLAN).await?.into_bytes(),
        };
        match (task_table::mark(&before, row, done, valid), file) {
            (None, _) => unmarked("its row was changed or removed meanwhile."),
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
        let is_open = source.and_then(|source| match &self.list {
            Some(list) => task_list::is_open(&source, &list.kind, row),
            None => Some(task_table::parse(&source).ok()?.rows.iter().any(is_open)),
        });
        let is_closed = is_open == Some(false);
        Ok(is_closed.then(|| format!("its row in {} was closed or removed", file.display())))
    }
}

/// A list's rows, and what it is for.
fn of_list(List { tasks, overview }: List) -> (Vec<Row>, String) {
    let mut rows = tasks.rows;
    // A tracker's whole history would bury the run's own tasks.
    if rows.len() > MOST_ROWS {
        rows.retain(|row| !row.is_finished());
    }
    let open: String = rows
        .iter()
        .filter(|row| row.is_to_run())
        .map(|row| format!("\n- {}: {}", row.id, row.title()))
        .collect();
    let request = format!(
        "{}\n\nIts open tasks:\n{}",
        excerpt(&overview, MOST_QUOTED),
        excerpt(&open, MOST_QUOTED / 4)
    );
    (rows, request.trim().to_owned())
}

/// The most urgent first, without the rows that are left out. `request` is what the plan as a whole is for.
pub fn row_tasks(plan: &str, mut rows: Vec<Row>, request: &str, list: Option<&ListFile>) -> Vec<RowTask> {
    rows.retain(|row| row.omission.is_none());
    let ids: HashSet<String> = rows.iter().map(|row| row.id.clone()).collect();
    rows.iter_mut().for_each(|row| row.deps.retain(|dep| ids.contains(dep)));
    rows.sort_by_key(|row| row.priority.unwrap_or(u32::MAX));
    let row_task = |row: Row| RowTask {
        task: rows::task(plan, &row, request, list),
        earlier_stamp: row.earlier.as_ref().map(|earlier| rows::stamp(plan, earlier)),
        row,
    };
    rows.into_iter().map(row_task).collect()
}
