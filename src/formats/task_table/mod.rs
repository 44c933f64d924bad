//! A plan as Markdown tables of tasks, read by their headers. Only Done and Valid cells are ever rewritten.

mod cells;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use self::cells::{Line, escaped, plain, unescaped};
use super::plan::rank;
use super::source::Source;
use crate::problem::{Problem, Problems, Result, suggest};
use crate::text::{decode, encode_like, one_line};

const MOST_ROWS: usize = 1_000;
/// How many unknown dependencies are named. Each is compared with every id.
const MOST_UNKNOWN: usize = 100;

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
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Column {
    Id,
    Dep,
    Task,
    Verify,
    Priority,
    Done,
    Valid,
}

/// A row, and where its Done and Valid cells are.
struct Placed {
    row: Row,
    marks: [Option<Range<usize>>; 2],
}

impl Row {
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

/// The rows of all task tables in the file. None means that it has no such table.
pub fn parse(source: &Source) -> Result<Vec<Row>> {
    let (placed, mut problems) = scan(&source.text);
    let rows: Vec<Row> = placed.into_iter().map(|placed| placed.row).collect();
    problems.extend(check(&rows));
    problems.sort_by_key(|problem| problem.line);
    Problems::or(problems.into_iter().map(|problem| problem.in_file(&source.path)).collect(), rows)
}

/// What keeps the rows from being worked through.
pub fn check(rows: &[Row]) -> Vec<Problem> {
    if rows.len() > MOST_ROWS {
        return vec![Problem::new(format!("it has more than {MOST_ROWS} tasks"), "split the plan")];
    }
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
    let deps = rows.iter().flat_map(|row| row.deps.iter().map(move |dep| (row, dep)));
    for (count, (row, dep)) in deps.filter(|(_, dep)| !ids.contains(dep)).enumerate() {
        if count == MOST_UNKNOWN {
            note(row, "more dependencies from here on are no tasks".to_owned(), "check the `Dep` column");
            break;
        }
        let next = suggest(dep, rows.iter().map(|row| &row.id));
        note(row, format!("task `{}` depends on `{}`, which is no task", row.id, one_line(dep, 80)), &next);
    }
    // Peeling off what waits for nothing that is left, and what nothing left waits for, leaves the cycles.
    let mut left: Vec<&Row> = rows.iter().collect();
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

/// `file` with these texts in the row's Done and Valid cells. `None` if the row is gone, or asks for other work now.
pub fn mark(file: &[u8], row: &Row, done: &str, valid: &str) -> Option<Vec<u8>> {
    let text = decode(file);
    let is_it = |now: &Row| (&now.id, &now.task, &now.verify) == (&row.id, &row.task, &row.verify);
    let placed = scan(&text).0.into_iter().find(|placed| is_it(&placed.row))?;
    let mut edits: Vec<_> =
        placed.marks.into_iter().zip([done, valid]).filter_map(|(at, new)| Some((at?, new))).collect();
    edits.sort_by_key(|(at, _)| std::cmp::Reverse(at.start));
    let mut marked = file.to_vec();
    for (at, new) in edits {
        let bytes = byte_at(file, &text, at.start)..byte_at(file, &text, at.end);
        marked.splice(bytes, encode_like(file, &format!(" {} ", escaped(new))));
    }
    Some(marked)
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

fn scan(text: &str) -> (Vec<Placed>, Vec<Problem>) {
    let (mut placed, mut problems) = (Vec::<Placed>::new(), Vec::new());
    for table in cells::tables(text) {
        let named = table.header.cells.iter().enumerate().rev();
        let columns: HashMap<Column, usize> =
            named.filter_map(|(at, cell)| Some((column(&text[cell.clone()])?, at))).collect();
        let has = |column| columns.contains_key(&column);
        let mut note = |line: &Line, cause: String, next: &str| {
            problems.push(Problem::new(cause, next).at_line(line.number))
        };
        if !has(Column::Task) && has(Column::Done) && has(Column::Valid) {
            note(
                &table.header,
                "the table has no `Task` column".to_owned(),
                "name the column that says what to do `Task`",
            );
        }
        if !has(Column::Task) || ![Column::Id, Column::Verify, Column::Done].into_iter().any(has) {
            continue;
        }
        if table.rows.is_empty() {
            note(&table.header, "the table has no task".to_owned(), "add a row, or remove the table");
        }
        for line in &table.rows {
            let place = |column| columns.get(&column).and_then(|&at| line.cells.get(at)).cloned();
            let cell = |column| place(column).map(|at| unescaped(&text[at])).unwrap_or_default();
            if line.cells.iter().all(|at| text[at.clone()].trim().is_empty()) {
                continue;
            }
            if line.cells.len() != table.header.cells.len() {
                let cause = format!(
                    "the row has {} cells, its header {}",
                    line.cells.len(),
                    table.header.cells.len()
                );
                note(line, cause, "add the cells that are missing, and write a pipe inside a cell as `\\|`");
            }
            let row = Row {
                id: if has(Column::Id) {
                    id(&plain(&cell(Column::Id)))
                } else {
                    (placed.len() + 1).to_string()
                },
                line: line.number,
                task: cell(Column::Task),
                verify: cell(Column::Verify),
                deps: vec![plain(&cell(Column::Dep).replace('\n', ","))],
                priority: rank(&id(&plain(&cell(Column::Priority)))),
                done: is_ticked(&cell(Column::Done)),
                valid: is_ticked(&cell(if has(Column::Valid) { Column::Valid } else { Column::Done })),
            };
            placed.push(Placed { row, marks: [Column::Done, Column::Valid].map(place) });
            if placed.len() > MOST_ROWS {
                return (placed, problems);
            }
        }
    }
    let ids: IndexSet<String> = placed.iter().map(|placed| placed.row.id.clone()).collect();
    placed.iter_mut().for_each(|placed| placed.row.deps = deps(&placed.row.deps.concat(), &ids));
    (placed, problems)
}

fn column(header: &str) -> Option<Column> {
    let header = plain(header).to_lowercase().replace(['-', '_'], " ");
    let name =
        header.split('(').next().unwrap_or_default().trim_matches(|c: char| !c.is_alphanumeric() && c != '#');
    Some(match name {
        "#" | "id" | "no" => Column::Id,
        "dep" | "deps" | "depends" | "depends on" | "dependency" | "dependencies" | "blocked by" => {
            Column::Dep
        }
        "task" | "tasks" => Column::Task,
        "verify" | "verification" => Column::Verify,
        "p" | "priority" => Column::Priority,
        "done" => Column::Done,
        "valid" | "validated" => Column::Valid,
        _ => return None,
    })
}

fn id(word: &str) -> String {
    word.trim_matches(|c: char| !c.is_alphanumeric()).to_owned()
}

/// A list of ids and ranges, in the order of the rows. A range is the rows from one id to the other.
fn deps(cell: &str, ids: &IndexSet<String>) -> Vec<String> {
    /// How far into a word the dash of a range is looked for.
    const MOST_DASHES: usize = 16;
    let place = |word: &str| ids.get_index_of(&id(word));
    let (mut awaited, mut unknown) = (vec![false; ids.len()], IndexSet::new());
    for item in cell.split([',', ';', '&', '+']) {
        let joined = ["–", "—", "…", "...", "..", " to ", " - "]
            .iter()
            .fold(item.to_owned(), |item, dash| item.replace(dash, "-"));
        let joined = joined.replace(" - ", "-");
        let words = if place(item).is_some() { vec![item] } else { joined.split_whitespace().collect() };
        for word in words {
            let mut dashes = word.match_indices('-').take(MOST_DASHES);
            let range = || dashes.find_map(|(at, _)| place(&word[..at]).zip(place(&word[at + 1..])));
            match place(word).map(|at| (at, at)).or_else(range) {
                Some((from, to)) => awaited[from.min(to)..=from.max(to)].fill(true),
                None if ["", "none", "n/a", "and"].contains(&&*id(word).to_lowercase()) => {}
                None => drop(unknown.insert(id(word))),
            }
        }
    }
    let known = ids.iter().zip(awaited).filter(|(_, is_awaited)| *is_awaited);
    known.map(|(id, _)| id.clone()).chain(unknown).collect()
}

fn is_ticked(cell: &str) -> bool {
    let cell = plain(cell).to_lowercase();
    let word = id(cell.split_whitespace().next().unwrap_or_default());
    cell.starts_with(['✅', '✔', '✓', '☑', '☒']) || ["x", "yes", "done", "true"].contains(&&*word)
}
