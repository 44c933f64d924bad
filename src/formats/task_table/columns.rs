//! What each column of a table holds, and whether the table is one of tasks.

use std::collections::HashMap;

use super::cells::{Table, plain};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Column {
    Id,
    Dep,
    Task,
    Verify,
    Priority,
    Done,
    Valid,
    Status,
}

/// Of several headers for one column, the first in its list counts.
const HEADERS: [(Column, &str); 8] = [
    (Column::Id, "#,id,no,task id,taskid,task #,task no,task number,nr,num,number"),
    (
        Column::Dep,
        "dep,deps,depends,depends on,dependency,dependencies,blocked by,after,prerequisite,prerequisites,prereq,\
         prereqs,predecessor,predecessors",
    ),
    (Column::Task, "task,tasks,task name,task title,task description,subtask,sub task,action item,work item"),
    (
        Column::Verify,
        "verify,verification,verify command,verification command,validation command,test command",
    ),
    (Column::Priority, "p,priority,prio,pri"),
    (
        Column::Done,
        "done,completed,complete,finished,is done,date completed,completed on,completion date,✅,✓,✔,☐,☑",
    ),
    (Column::Valid, "valid,validated"),
    (Column::Status, "status,task status,current status,state,progress"),
];
/// What says the task where no column is called `Task`, or that one holds ids.
const DESCRIPTIONS: &str = "name,title,summary,description,details,action,what";
/// A header with one of these in it is of a column that is part of the task.
const DETAILS: [&str; 7] =
    ["description", "detail", "accept", "criteria", "done when", "definition of done", "deliverable"];

/// How surely a table is the plan.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Tasks,
    /// It is if the file has no surer one. Beside one it repeats or groups that one's tasks.
    Overview,
    /// Its rows count tasks.
    Summary,
    Other,
}

pub struct Columns {
    pub kind: Kind,
    /// As written, without markup.
    pub headers: Vec<String>,
    /// It has no column of ids, but its `Dep` can refer to the one that opens each task: `T1: Paint`.
    pub has_leading_ids: bool,
    /// A `State` or `Progress` beside `Done`. It may hold anything, so only a clear status in it counts.
    pub side_status: Option<usize>,
    /// It has no `Task`, but numbered descriptions with a status, which may be tasks as well as risks.
    pub lists_items: bool,
    places: HashMap<Column, usize>,
}

impl Columns {
    pub fn of(table: &Table, text: &str) -> Self {
        let headers: Vec<String> = table.header.cells.iter().map(|at| plain(&text[at.clone()])).collect();
        let names: Vec<String> = headers.iter().map(|header| name(header)).collect();
        let find = |list: &str| list.split(',').find_map(|known| names.iter().position(|name| name == known));
        let mut places: HashMap<Column, usize> =
            HEADERS.into_iter().filter_map(|(column, list)| Some((column, find(list)?))).collect();
        if find("before").is_some() {
            places.retain(|_, at| names[*at] != "after");
        }
        let side_status = find("state,progress")
            .filter(|at| places.contains_key(&Column::Done) && places.get(&Column::Status) == Some(at));
        places.retain(|_, at| Some(*at) != side_status);
        let filled = |at: Option<&usize>| -> Vec<String> {
            let cells = table.rows.iter().filter_map(|row| row.cells.get(*at?));
            cells
                .map(|at| plain(&text[at.clone()]))
                .filter(|cell| cell.contains(char::is_alphanumeric))
                .collect()
        };
        let tasks = filled(places.get(&Column::Task));
        let is_wordless = !tasks.is_empty() && !tasks.iter().any(|task| has_words(task));
        let is_plural = places.get(&Column::Task).is_some_and(|&at| names[at] == "tasks");
        let id = places.get(&Column::Id).map(|&at| &*names[at]);
        match (places.get(&Column::Task).copied(), find(DESCRIPTIONS)) {
            (None, Some(at)) if id.is_some_and(|id| id.starts_with("task")) => {
                places.extend([(Column::Task, at)])
            }
            (Some(ids), Some(at)) if id.is_none() && is_wordless && !is_plural => {
                places.extend([(Column::Id, ids), (Column::Task, at)]);
            }
            _ => {}
        }
        let has = |column| places.contains_key(&column);
        let is_count = |cell: &String| cell.split('/').all(|part| part.trim().parse::<u32>().is_ok());
        let done = filled(places.get(&Column::Done));
        // Ones and zeros alone say yes and no.
        let counts_done = done.iter().any(|cell| is_count(cell) && cell != "0" && cell != "1")
            && done.iter().filter(|cell| is_count(cell)).count() * 2 >= done.len();
        let are_amounts = !tasks.is_empty() && tasks.iter().all(|task| is_amount(task));
        let counts_tasks = is_wordless && !has(Column::Id) && tasks.iter().all(is_count);
        let kind = if !has(Column::Task) {
            Kind::Other
        } else if counts_tasks || is_plural && (are_amounts || counts_done) {
            Kind::Summary
        } else if has(Column::Id) || has(Column::Verify) || has(Column::Done) && !is_plural && !is_wordless {
            Kind::Tasks
        } else if has(Column::Done) || has(Column::Status) && !is_plural {
            Kind::Overview
        } else {
            Kind::Other
        };
        let has_leading_ids = !has(Column::Id)
            && has(Column::Dep)
            && tasks
                .iter()
                .all(|task| task.split(' ').next().is_some_and(|id| id.contains(char::is_numeric)));
        let lists_items =
            !has(Column::Task) && has(Column::Id) && find(DESCRIPTIONS).or_else(|| find("item")).is_some();
        Self { kind, headers, has_leading_ids, side_status, lists_items, places }
    }

    pub fn at(&self, column: Column) -> Option<usize> {
        self.places.get(&column).copied()
    }

    pub fn has(&self, column: Column) -> bool {
        self.places.contains_key(&column)
    }

    /// The places of the columns that are not one of ours.
    pub fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.headers.len()).filter(|at| !self.places.values().any(|ours| ours == at))
    }

    pub fn is_detail(&self, at: usize) -> bool {
        let header = self.headers[at].to_lowercase();
        DETAILS.iter().any(|word| header.contains(word))
    }
}

/// A header in small letters, without its signs or a remark in brackets. One that is only a sign stays so.
pub fn name(header: &str) -> String {
    let header = header.to_lowercase().replace(['-', '_'], " ").replace('\u{fe0f}', "");
    let header = header.split('(').next().unwrap_or_default().trim();
    match header.trim_matches(|c: char| !c.is_alphanumeric() && c != '#') {
        "" => header.to_owned(),
        words => words.to_owned(),
    }
}

/// `T1–T7`, `3 (setup, CI)` or `4 core tasks`.
fn is_amount(cell: &str) -> bool {
    let (first, rest) = cell.split_once(' ').unwrap_or_default();
    !has_words(cell) || first.parse::<u32>().is_ok() && (rest.starts_with('(') || rest.contains("task"))
}

/// Whether it is more than ids and counts, such as `TASK-001`, `T1–T7` or `12 tasks`.
pub fn has_words(cell: &str) -> bool {
    cell.split_whitespace().any(|word| {
        word.contains(char::is_alphabetic)
            && (!word.contains(|c: char| c.is_ascii_digit()) || !word.replace('–', "").is_ascii())
            && !["task", "tasks"].contains(&&*word.to_lowercase())
    })
}
