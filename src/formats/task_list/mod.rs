//! The task lists of other tools and of people, read into the rows that a task table gives. Only what says that a
//! task is finished is ever rewritten.

mod beads;
mod checklist;
mod closed;
mod documents;
mod json;
mod order;
mod outline;
mod ralph;
mod recognise;
mod sections;
mod taskmaster;
#[cfg(test)]
mod tests;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::documents::documents;
pub use self::recognise::{boxes_left_alone, is_json, is_named_as_list, kind_of};
use super::plan::rank;
use super::source::Source;
use super::task_table::cells::with_padded_line_feeds;
use super::task_table::{self, Findings, Identity, MOST_ROWS, Omission, Row, Tasks};
use crate::problem::{Problem, Result};
use crate::text::{decode, one_line};

/// With the finished ones, of which a tracker keeps thousands.
const MOST_ITEMS: usize = 20_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Checkboxes with no ids, as in a `TODO.md`.
    Checklist,
    SpecKit,
    Kiro,
    OpenSpec,
    Ralphex,
    /// The older form of the file has no tags.
    Taskmaster {
        tag: Option<String>,
    },
    Ralph,
    Beads,
}

#[derive(Debug)]
pub struct List {
    pub tasks: Tasks,
    /// What the file says beside its tasks. Marking one does not change it.
    pub overview: String,
}

/// A row, and the edits to the text that mark it.
struct Item {
    row: Row,
    edits: Vec<(Range<usize>, String)>,
}

#[derive(Default)]
struct Reading {
    items: Vec<Item>,
    overview: String,
    findings: Findings,
}

/// What a list says of one task.
#[derive(Clone, Debug, PartialEq, Eq)]
enum State {
    Open,
    Begun,
    Finished,
    /// Each with the cause.
    LeftOut(String),
    Unclear(String),
}

impl Kind {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Checklist => "checklist",
            Self::SpecKit => "spec-kit task list",
            Self::Kiro => "Kiro task list",
            Self::OpenSpec => "task list of OpenSpec",
            Self::Ralphex => "ralphex plan",
            Self::Taskmaster { .. } => "Taskmaster task list",
            Self::Ralph => "ralph PRD",
            Self::Beads => "list of beads issues",
        }
    }

    /// Its order may be all that tells of a dependency.
    pub fn is_one_at_a_time(&self) -> bool {
        matches!(self, Self::Checklist | Self::Ralph)
    }

    /// What the operator calls the task, and still will after adding a line above it.
    pub fn label(&self, row: &Row) -> String {
        match self {
            Self::Checklist | Self::Taskmaster { .. } => row.identity().id,
            _ => row.id.clone(),
        }
    }

    fn remedy(&self) -> &'static str {
        match self {
            Self::Taskmaster { .. } => "set its `status` to `pending`, `done` or `cancelled`",
            Self::Ralph => "set its `passes` to `true` or `false`",
            Self::Beads => "set its status with `bd update`",
            _ => "write `[ ]`, `[x]` or, to skip it, `[~]`",
        }
    }

    fn read(&self, text: &str) -> Result<Reading, Problem> {
        match self {
            Self::Taskmaster { tag } => taskmaster::read(text, tag.as_deref()),
            Self::Ralph => ralph::read(text),
            Self::Beads => beads::read(text),
            Self::Ralphex => Ok(sections::read(&outline::Outline::of(text)?)),
            _ => checklist::read(&outline::Outline::of(text)?, self),
        }
    }
}

impl State {
    fn is_to_run(&self) -> bool {
        matches!(self, Self::Open | Self::Begun)
    }

    /// A row that says only this.
    fn row(&self) -> Row {
        let omission = match self {
            Self::LeftOut(cause) => Some(Omission { cause: cause.clone(), is_unclear: false }),
            Self::Unclear(cause) => Some(Omission { cause: cause.clone(), is_unclear: true }),
            _ => None,
        };
        let done = *self == Self::Finished;
        Row { done, valid: done, is_begun: *self == Self::Begun, omission, ..Row::default() }
    }
}

pub fn parse(source: &Source, kind: &Kind) -> Result<List> {
    let refuse = |problem: Problem| problem.in_file(&source.path);
    let Reading { items, overview, mut findings } = kind.read(&source.text).map_err(refuse)?;
    let rows: Vec<Row> = items.into_iter().map(|item| item.row).collect();
    check_count(rows.iter().filter(|row| !row.is_finished()).map(|row| row.line)).map_err(refuse)?;
    if rows.is_empty() {
        findings.problems.push(Problem::new("the list has no task", "add one").at_line(1));
    }
    findings.problems.extend(task_table::faults(&rows));
    Ok(List { tasks: task_table::conclude(&source.path, rows, findings, kind.remedy())?, overview })
}

/// Whether the list still wants `row` done, if in other words. `None` if it cannot be read.
pub fn is_open(source: &Source, kind: &Kind, row: &Row) -> Option<bool> {
    let (items, name, label) = (kind.read(&source.text).ok()?.items, row.identity().id, kind.label(row));
    let rows = || items.iter().map(|item| &item.row);
    let now = rows().find(|now| now.identity().id == name);
    Some(now.or_else(|| rows().find(|now| kind.label(now) == label)).is_some_and(Row::is_to_run))
}

/// Where a task that has landed stands in its list now.
#[derive(Debug, PartialEq, Eq)]
pub enum Mark {
    /// The file with the task marked.
    Edit(Vec<u8>),
    /// The id that `bd` is to close: the file is only an export of its database.
    Close(String),
    AlreadyMarked,
    /// It is gone or withdrawn, or asks for other work.
    Changed,
}

pub fn mark(file: &[u8], kind: &Kind, identity: &Identity) -> Result<Mark, Problem> {
    let text = with_padded_line_feeds(&decode(file));
    Ok(match kind.read(&text)?.items.into_iter().find(|item| item.row.identity() == *identity) {
        Some(item) if item.row.is_finished() => Mark::AlreadyMarked,
        Some(item) if item.row.omission.is_some() => Mark::Changed,
        Some(item) if *kind == Kind::Beads => Mark::Close(item.row.id),
        Some(item) => Mark::Edit(task_table::edited(file, &text, item.edits)),
        None => Mark::Changed,
    })
}

/// Lower goes first, and none is medium. It does not matter for a task that is not run.
fn priority(task: &json::Object<'_>, state: &State, remedy: &str) -> Result<u32, Problem> {
    const MEDIUM: u32 = 2;
    let given = task.get("priority").filter(|value| state.is_to_run() && !value.text().is_empty());
    let Some(value) = given else { return Ok(MEDIUM) };
    rank(&value.text())
        .ok_or_else(|| value.refuse(format!("`{}` is no priority", one_line(&value.text(), 40)), remedy))
}

/// Given the line of each unfinished task.
fn check_count(mut lines: impl Iterator<Item = usize>) -> Result<(), Problem> {
    let Some(line) = lines.nth(MOST_ROWS) else { return Ok(()) };
    Err(Problem::new(format!("it has more than {MOST_ROWS} unfinished tasks"), "split the list")
        .at_line(line))
}

fn too_many_items(line: usize) -> Problem {
    Problem::new(format!("it has more than {MOST_ITEMS} items"), "split the list").at_line(line)
}

/// A paragraph to follow others, or nothing if there is no text.
fn labelled(label: &str, text: &str) -> String {
    match text.trim() {
        "" => String::new(),
        text if text.contains('\n') || text.starts_with("- ") => format!("\n\n{label}:\n{text}"),
        text => format!("\n\n{label}: {text}"),
    }
}
