//! A plan as Markdown tables of tasks, read by their headers. Only the cells that say how far a task is are ever
//! rewritten.

pub(super) mod cells;
mod columns;
mod dependencies;
mod earlier;
pub(super) mod rows;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use self::cells::{Line, Table, escaped, plain};
use self::columns::{Column, Columns, Kind};
use self::rows::Cells;
use super::source::Source;
use crate::problem::{Problem, Problems, Result, suggest};
use crate::text::{counted, decode, encode_like, one_line};

pub const MOST_ROWS: usize = 1_000;
/// How many unknown dependencies are named. Each is compared with every id.
const MOST_UNKNOWN: usize = 100;
const MOST_NOTICES: usize = 30;
const MOST_COLUMNS: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub id: String,
    pub line: usize,
    /// Markdown, like `verify`.
    pub task: String,
    pub verify: String,
    pub deps: Vec<String>,
    /// Lower goes first.
    pub priority: Option<u32>,
    pub done: bool,
    pub valid: bool,
    /// Its description and acceptance criteria, each a paragraph with its column's header.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub details: String,
    /// Its other cells, likewise. A change to them is no new task.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub remarks: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_begun: bool,
    /// Why it is not run though it is not finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omission: Option<Omission>,
    /// What version 0.1.0 knew it by, if that differs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier: Option<Identity>,
    /// What it is known by in place of its id, where that would change as lines are added to its list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Shell commands that its list wants every task to pass.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Omission {
    pub cause: String,
    /// The author may have meant it to run.
    pub(super) is_unclear: bool,
}

/// What makes a row the same task as before.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub id: String,
    pub text: String,
}

/// What a file's tables come to.
#[derive(Debug)]
pub struct Tasks {
    /// Empty if it has no table of tasks.
    pub rows: Vec<Row>,
    /// The tables and rows that are not run, and why.
    pub notices: Vec<String>,
}

#[derive(Default)]
struct Scan {
    /// Each with the places of its Done, Valid and Status cells.
    rows: Vec<(Row, [Option<Range<usize>>; 3])>,
    findings: Findings,
}

#[derive(Default)]
pub(super) struct Findings {
    pub problems: Vec<Problem>,
    /// Problems only if nothing is to run: tables that are left alone, and may have been meant as tasks.
    pub doubts: Vec<Problem>,
    /// By line.
    pub passed_over: Vec<(usize, String)>,
}

impl Row {
    pub fn is_finished(&self) -> bool {
        self.done && self.valid
    }

    pub fn is_to_run(&self) -> bool {
        !self.is_finished() && self.omission.is_none()
    }

    pub fn identity(&self) -> Identity {
        let id = self.name.as_ref().unwrap_or(&self.id).clone();
        Identity { id, text: format!("{}\n{}{}", self.task, self.verify, self.details) }
    }

    pub fn title(&self) -> String {
        one_line(&plain(self.task.lines().next().unwrap_or_default()), 120)
    }

    /// The shell command, if that is all that `verify` holds. `/review` is a slash command; `/bin/true` is not.
    pub fn command(&self) -> Option<String> {
        let command = cells::code(&self.verify)?;
        let program = command.split_whitespace().next()?;
        program.strip_prefix('/').is_none_or(|rest| rest.contains('/')).then_some(command)
    }
}

pub fn parse(source: &Source) -> Result<Tasks> {
    const REMEDY: &str = "write `todo`, `done` or `cancelled` under `Status` or `Done`";
    let Scan { rows, mut findings } = scan(&source.text);
    let rows: Vec<Row> = rows.into_iter().map(|(row, _)| row).collect();
    findings.problems.extend(check(&rows));
    conclude(&source.path, rows, findings, REMEDY)
}

/// Leaves out what waits for a row that is not run, and says so. `remedy` is how to settle an unclear status.
pub(super) fn conclude(path: &Path, mut rows: Vec<Row>, findings: Findings, remedy: &str) -> Result<Tasks> {
    let Findings { mut problems, doubts, mut passed_over } = findings;
    if problems.is_empty() {
        dependencies::spread_omissions(&mut rows);
    }
    let has_work = rows.iter().any(Row::is_to_run);
    problems.extend(doubts.into_iter().filter(|_| !has_work));
    for row in &rows {
        let task = format!("task {}", one_line(&row.id, 40));
        let said = match &row.omission {
            // With nothing else to do, a run would end as if all were done.
            Some(Omission { cause, is_unclear: true }) if !has_work => {
                let cause = format!("it is not clear whether {task} is open: {cause}");
                problems.push(Problem::new(cause, remedy).at_line(row.line));
                continue;
            }
            Some(Omission { cause, is_unclear: true }) => {
                format!(
                    "{task} is not run, since it is not clear whether it is open: {cause}. To decide, {remedy}"
                )
            }
            Some(Omission { cause, .. }) => format!("{task} is not run: {cause}"),
            None if row.is_begun => format!("{task} is in progress, and is run to finish it"),
            None => continue,
        };
        passed_over.push((row.line, said));
    }
    problems.sort_by_key(|problem| problem.line);
    passed_over.sort();
    let at = |(line, said): &(usize, String)| format!("{}:{line}: {said}.", path.display());
    let mut notices: Vec<String> = passed_over.iter().take(MOST_NOTICES).map(at).collect();
    if let Some(rest) = passed_over.get(MOST_NOTICES..).filter(|rest| !rest.is_empty()) {
        let lines: Vec<String> = rest.iter().map(|(line, _)| line.to_string()).collect();
        notices.push(format!("There are such notes also for lines {}.", one_line(&lines.join(", "), 400)));
    }
    let finished = rows.iter().filter(|row| row.is_finished()).count();
    if finished > 0 {
        notices.push(format!("Finished already: {finished} of {}.", counted(rows.len(), "task")));
    }
    let problems = problems.into_iter().map(|problem| problem.in_file(path));
    Problems::or(problems.collect(), Tasks { rows, notices })
}

/// What keeps the rows from being worked through.
pub fn check(rows: &[Row]) -> Vec<Problem> {
    if rows.len() > MOST_ROWS {
        return vec![Problem::new(format!("it has more than {MOST_ROWS} tasks"), "split the plan")];
    }
    faults(rows)
}

pub(super) fn faults(rows: &[Row]) -> Vec<Problem> {
    let (mut problems, mut ids) = (Vec::new(), HashSet::new());
    let mut note =
        |row: &Row, cause: String, next: &str| problems.push(Problem::new(cause, next).at_line(row.line));
    for row in rows {
        if row.id.is_empty() {
            note(row, "a task has no id".to_owned(), "number it");
        } else if !ids.insert(&row.id) {
            note(row, format!("two tasks have the id `{}`", row.id), "give each its own");
        }
        if row.task.is_empty() {
            note(row, format!("task `{}` does not say what to do", row.id), "describe it, or remove it");
        }
    }
    let deps =
        rows.iter().filter(|row| row.is_to_run()).flat_map(|row| row.deps.iter().map(move |dep| (row, dep)));
    for (count, (row, dep)) in deps.filter(|(_, dep)| !ids.contains(dep)).enumerate() {
        if count == MOST_UNKNOWN {
            note(row, "more dependencies from here on are no tasks".to_owned(), "check the `Dep` column");
            break;
        }
        let next = suggest(dep, rows.iter().map(|row| &row.id));
        note(row, format!("task `{}` depends on `{}`, which is no task", row.id, one_line(dep, 80)), &next);
    }
    // Peeling off what waits for nothing that is left, and what nothing left waits for, leaves the cycles.
    let mut left: Vec<&Row> = rows.iter().filter(|row| row.is_to_run()).collect();
    loop {
        let ids: HashSet<&String> = left.iter().map(|row| &row.id).collect();
        let awaited: HashSet<&String> = left.iter().flat_map(|row| &row.deps).collect();
        let before = left.len();
        left.retain(|row| awaited.contains(&row.id) && row.deps.iter().any(|dep| ids.contains(dep)));
        if left.len() == before {
            break;
        }
    }
    if let Some(first) = left.first() {
        let ids: Vec<&str> = left.iter().map(|row| row.id.as_str()).collect();
        note(first, format!("the dependencies of {} form a cycle", ids.join(", ")), "remove one of them");
    }
    problems
}

pub fn render(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let cells = [&row.id, &row.deps.join(", "), &row.task, &row.verify].map(|text| escaped(text));
        format!("| {} | ⬜ | ⬜ |\n", cells.join(" | "))
    };
    format!(
        "| # | Dep | Task | Verify | Done | Valid |\n|---|---|---|---|---|---|\n{}",
        rows.iter().map(line).collect::<String>()
    )
}

/// `file` with these texts in the row's Done and Valid cells, or else with its Status done. `None` if the row is
/// gone, or asks for other work now.
pub fn mark(file: &[u8], row: &Row, done: &str, valid: &str) -> Option<Vec<u8>> {
    let (text, identity) = (decode(file), row.identity());
    let is_it = |now: &Row| now.identity() == identity || now.earlier.as_ref() == Some(&identity);
    let (_, mut places) = scan(&text).rows.into_iter().find(|(now, _)| is_it(now))?;
    // A bare tick would seem to disagree with the `Status` that stays open beside it.
    let leaves_status = places[0].is_some() && places[2].take().is_some();
    let done = if leaves_status && !done.contains('\n') { &format!("{done}\nwatchdeck") } else { done };
    let marks = places.into_iter().zip([done, valid, "✅ Done"]);
    let edits = marks.filter_map(|(at, new)| Some((at?, format!(" {} ", escaped(new)))));
    Some(edited(file, &text, edits.collect()))
}

/// `file` with new texts at these places of its decoded `text`, and every other byte as it was.
pub(super) fn edited(file: &[u8], text: &str, mut edits: Vec<(Range<usize>, String)>) -> Vec<u8> {
    edits.sort_by_key(|(at, _)| std::cmp::Reverse(at.start));
    let mut marked = file.to_vec();
    for (at, new) in edits {
        let bytes = byte_at(file, text, at.start)..byte_at(file, text, at.end);
        marked.splice(bytes, encode_like(file, &new));
    }
    marked
}

/// Where the place `at` of the decoded `text` is in `file`.
fn byte_at(file: &[u8], text: &str, mut at: usize) -> usize {
    let mut passed = match encoding_rs::Encoding::for_bom(file) {
        Some((_, mark @ 2)) => return mark + encode_like(file, &text[..at]).len(),
        found => found.map_or(0, |(_, mark)| mark),
    };
    for chunk in file[passed..].utf8_chunks() {
        if at <= chunk.valid().len() {
            break;
        }
        at -= chunk.valid().len() + char::REPLACEMENT_CHARACTER.len_utf8();
        passed += chunk.valid().len() + chunk.invalid().len();
    }
    passed + at
}

fn scan(text: &str) -> Scan {
    let tables = cells::tables(text);
    let columns: Vec<Columns> = tables.iter().map(|table| Columns::of(table, text)).collect();
    let has_tasks = columns.iter().any(|columns| columns.kind == Kind::Tasks);
    let (mut scan, mut earlier) = (Scan::default(), earlier::identities(&tables, text));
    for (table, columns) in tables.iter().zip(&columns) {
        let mut refuse = |line: &Line, cause: &str, next: &str| {
            scan.findings.problems.push(Problem::new(cause, next).at_line(line.number))
        };
        let has = |column| columns.has(column);
        let why_not = match columns.kind {
            Kind::Summary => Some("it counts tasks"),
            Kind::Overview if has_tasks => {
                Some("it is taken for an overview. If these are tasks too, give it a `#` column")
            }
            Kind::Tasks | Kind::Overview => None,
            Kind::Other if !has(Column::Task) && has(Column::Done) && has(Column::Valid) => {
                refuse(
                    &table.header,
                    "the table has no `Task` column",
                    "name the column that says what to do `Task`",
                );
                continue;
            }
            Kind::Other if has(Column::Task) && has(Column::Status) => Some("its rows are groups of tasks"),
            Kind::Other if has(Column::Task) => {
                Some("it has none of the columns `#`, `Verify`, `Done` and `Status`")
            }
            Kind::Other if has(Column::Done) || has(Column::Status) => Some("it has no `Task` column"),
            Kind::Other => continue,
        };
        if let Some(why) = why_not {
            scan.findings.passed_over.push((table.header.number, format!("the table is left alone: {why}")));
            continue;
        }
        if columns.headers.len() > MOST_COLUMNS {
            refuse(&table.header, &format!("the table has more than {MOST_COLUMNS} columns"), "remove some");
            continue;
        }
        if table.rows.is_empty() {
            refuse(&table.header, "the table has no task", "add a row, or remove the table");
        }
        let lines = lines(table, columns, text);
        let all_stand_out = lines.iter().all(|cells| cells.stands_out());
        for (at, &cells) in lines.iter().enumerate() {
            let (line, width) = (cells.line, columns.headers.len());
            if cells.is_heading(lines.get(at + 1).copied(), all_stand_out) {
                scan.findings
                    .passed_over
                    .push((line.number, "the row is taken for a heading, not a task".to_owned()));
                continue;
            }
            if line.cells.len() != width {
                let cause = format!("the row has {} cells, its header {width}", line.cells.len());
                refuse(
                    line,
                    &cause,
                    "add the cells that are missing, and write a pipe inside a cell as `\\|`",
                );
            }
            let (mut row, guess) = cells.row(table, scan.rows.len() + 1);
            let taken =
                |why| (line.number, format!("task {} is taken for finished: {why}", one_line(&row.id, 40)));
            scan.findings.passed_over.extend(guess.map(taken));
            row.earlier = earlier.remove(&line.number).filter(|earlier| *earlier != row.identity());
            scan.rows
                .push((row, [Column::Done, Column::Valid, Column::Status].map(|column| cells.place(column))));
            if scan.rows.len() > MOST_ROWS {
                return scan;
            }
        }
    }
    let titles: HashSet<String> = scan.rows.iter().map(|(row, _)| row.title().to_lowercase()).collect();
    for (table, columns) in tables.iter().zip(&columns) {
        if columns.kind == Kind::Overview && has_tasks {
            scan.findings.doubts.extend(open_in_overview(table, columns, text, &titles));
        } else if columns.lists_items && titles.is_empty() {
            scan.findings.doubts.extend(finished_items(table, columns, text));
        }
    }
    let ids: IndexSet<String> =
        scan.rows.iter().map(|(row, _)| row.id.clone()).filter(|id| !id.is_empty()).collect();
    scan.rows.iter_mut().for_each(|(row, _)| row.deps = dependencies::read(&row.deps.concat(), &ids));
    scan
}

fn lines<'a>(table: &'a Table, columns: &'a Columns, text: &'a str) -> Vec<Cells<'a>> {
    table.rows.iter().filter(|line| !line.is_blank(text)).map(|line| Cells { text, columns, line }).collect()
}

/// An open row that repeats none of the tasks. A run would end as if it were done.
fn open_in_overview(
    table: &Table,
    columns: &Columns,
    text: &str,
    titles: &HashSet<String>,
) -> Option<Problem> {
    let lines = lines(table, columns, text)
        .into_iter()
        .take(MOST_ROWS)
        .filter(|cells| !cells.is_heading(None, false));
    let mut rows = lines.map(|cells| cells.row(table, 0).0);
    let open = rows.find(|row| row.is_to_run() && !titles.contains(&row.title().to_lowercase()))?;
    let cause = format!("`{}` is open, but its table is taken for an overview", open.title());
    Some(
        Problem::new(cause, "give the table a `#` column to run it, or mark the row done").at_line(open.line),
    )
}

/// The planner would have such a list done again.
fn finished_items(table: &Table, columns: &Columns, text: &str) -> Option<Problem> {
    let lines = lines(table, columns, text);
    let cause = "every row of the table is finished, but it has no `Task` column";
    let next = "if these are the tasks, call that column `Task`; if not, rename the column of their status";
    (!lines.is_empty() && lines.into_iter().all(Cells::says_finished))
        .then(|| Problem::new(cause, next).at_line(table.header.number))
}

fn id(word: &str) -> String {
    word.trim_matches(|c: char| !c.is_alphanumeric()).to_owned()
}
