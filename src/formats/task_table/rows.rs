//! What one line of a task table says: a task and how far it is, or only a heading.

use std::ops::Range;

use super::cells::{Line, Table, plain, unescaped};
use super::columns::{Column, Columns, has_words};
use super::{Omission, Row, id};
use crate::formats::plan::rank;
use crate::formats::progress::{self, Progress};
use crate::text::one_line;

const SECTIONS: [&str; 9] =
    ["phase", "section", "milestone", "stage", "sprint", "part", "wave", "epic", "week"];

#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub text: &'a str,
    pub columns: &'a Columns,
    pub line: &'a Line,
}

impl Cells<'_> {
    pub fn place(self, column: Column) -> Option<Range<usize>> {
        self.line.cells.get(self.columns.at(column)?).cloned()
    }

    fn nth(self, at: usize) -> String {
        self.line.cells.get(at).map(|at| unescaped(&self.text[at.clone()])).unwrap_or_default()
    }

    fn cell(self, column: Column) -> String {
        self.columns.at(column).map(|at| self.nth(at)).unwrap_or_default()
    }

    /// Its first line, which has the status where the rest has a name or a remark.
    fn said(self, at: usize) -> String {
        plain(self.nth(at).lines().next().unwrap_or_default())
    }

    fn id(self) -> String {
        id(&plain(&self.cell(Column::Id)))
    }

    /// Whether its task is set off as a heading would be.
    pub fn stands_out(self) -> bool {
        let task = self.cell(Column::Task);
        let is_bold = ["**", "__"].into_iter().any(|mark| {
            let inner = task.strip_prefix(mark).and_then(|rest| rest.strip_suffix(mark));
            inner.is_some_and(|inner| !inner.contains(mark))
        });
        let words = id(&plain(&task)).to_lowercase();
        let (first, rest) = words.split_once(' ').unwrap_or_default();
        let is_numbered =
            rest.split([' ', ':']).next().is_some_and(|word| word.len() == 1 || !has_words(word));
        is_bold
            || task.starts_with(['#', '—', '─', '='])
            || task.starts_with("--")
            || SECTIONS.contains(&first) && is_numbered
    }

    /// A section's heading, a total or the header again. `all_stand_out` is of the whole table.
    pub fn is_heading(self, next: Option<Self>, all_stand_out: bool) -> bool {
        let is_filled = |at: usize| self.nth(at).contains(|c: char| !"-–—* ".contains(c));
        let has = |column| self.columns.at(column).is_some_and(is_filled);
        let is_at = |column, at| self.columns.at(column) == Some(at);
        let mut places = 0..self.columns.headers.len();
        if places.clone().all(|at| self.said(at) == self.columns.headers[at]) {
            return true;
        }
        let is_total = places
            .clone()
            .any(|at| ["total", "totals", "subtotal"].contains(&&*id(&self.said(at)).to_lowercase()));
        let lacks_id = self.columns.has(Column::Id) && !has(Column::Id);
        if has(Column::Verify) {
            false
        } else if !has(Column::Task) {
            let id = self.cell(Column::Id);
            let has_details = self.columns.others().any(|at| self.columns.is_detail(at) && is_filled(at));
            has_words(&plain(&id)) || id.starts_with("**") || !has(Column::Id) && !has_details
        } else if lacks_id {
            self.stands_out() || is_total
        } else {
            let is_parent =
                has(Column::Id) && next.is_some_and(|next| next.id().starts_with(&format!("{}.", self.id())));
            let is_bare = places.all(|at| is_at(Column::Id, at) || is_at(Column::Task, at) || !is_filled(at));
            let is_set_off = self.stands_out()
                && !all_stand_out
                && (!has(Column::Id) || self.cell(Column::Id).starts_with("**"));
            is_bare && (is_parent || is_set_off)
                || is_total && !has(Column::Id) && !has(Column::Done) && !has(Column::Status)
        }
    }

    /// Its dependencies are one text still. `position` is its id if the table has none.
    pub fn row(self, table: &Table, position: usize) -> Row {
        let labelled = |is_detail: bool| {
            let others = self.columns.others().filter(|&at| self.columns.is_detail(at) == is_detail);
            let others = others.filter(|&at| plain(&self.nth(at)).contains(char::is_alphanumeric));
            others.map(|at| format!("\n\n{}: {}", self.columns.headers[at], self.nth(at))).collect()
        };
        let mut row = Row {
            id: if self.columns.has(Column::Id) {
                self.id()
            } else if self.columns.has_leading_ids {
                id(plain(&self.cell(Column::Task)).split(' ').next().unwrap_or_default())
            } else {
                position.to_string()
            },
            line: self.line.number,
            task: self.cell(Column::Task),
            verify: self.cell(Column::Verify),
            details: labelled(true),
            remarks: labelled(false),
            deps: vec![plain(&self.cell(Column::Dep).replace('\n', ","))],
            priority: rank(&id(&plain(&self.cell(Column::Priority)))),
            ..Row::default()
        };
        self.judge(&mut row, table);
        row
    }

    fn judge(self, row: &mut Row, table: &Table) {
        let quote = |at: usize| {
            format!("its `{}` is `{}`", one_line(&self.columns.headers[at], 40), one_line(&self.said(at), 60))
        };
        let read =
            |column, of: fn(&str) -> Progress| self.columns.at(column).map(|at| (of(&self.said(at)), at));
        let (done, status) = (read(Column::Done, progress::of_answer), read(Column::Status, progress::of));
        let valid = read(Column::Valid, progress::of_answer);
        let find = |wanted, cells: &[Option<(Progress, usize)>]| {
            cells.iter().flatten().find(|(said, _)| *said == wanted).map(|(_, at)| quote(*at))
        };
        let withdrawn = |cause| Some(Omission { cause, is_unclear: false });
        let unclear = |cause| Some(Omission { cause, is_unclear: true });
        if find(Progress::Finished, &[done, status]).is_some() {
            row.done = true;
            // A `Status` that was closed beside an open `Done` is not a tick that waits for its validation.
            let is_closed = done.is_some_and(|(said, _)| said != Progress::Finished);
            row.valid = is_closed || valid.is_none_or(|(said, _)| said == Progress::Finished);
            row.omission = find(Progress::Withdrawn, &[valid]).and_then(withdrawn);
            row.omission =
                row.omission.take().or_else(|| find(Progress::Unclear, &[valid]).and_then(unclear));
            row.omission.take_if(|_| row.valid);
        } else if let Some(cause) = find(Progress::Withdrawn, &[done, status]) {
            row.omission = withdrawn(cause);
        } else if row.task.len() > 4 && row.task.starts_with("~~") && is_struck(&row.task) {
            row.omission = withdrawn("it is struck through".to_owned());
        } else if let Some(cause) = find(Progress::Unclear, &[done, status]) {
            row.omission = unclear(cause);
        } else if done.or(status).is_none() {
            self.judge_without_status(row, table, quote);
        } else {
            row.is_begun = find(Progress::Begun, &[done, status]).is_some();
        }
    }

    /// With no column for it, people tick the task itself, a column of their own naming, or the heading.
    fn judge_without_status(self, row: &mut Row, table: &Table, quote: impl Fn(usize) -> String) {
        let is_ticked = |cell: String| {
            let cell = plain(&cell).to_lowercase();
            cell.starts_with(['✅', '✔', '✓'])
                || cell.starts_with("[x]")
                || cell.ends_with('✅')
                || cell.ends_with("(done)")
        };
        let says_done = |at: &usize| {
            let said = self.said(*at);
            let is_word = said.split_whitespace().count() == 1
                && said.len() > 3
                && progress::of(&said) == Progress::Finished;
            !self.columns.headers[*at].to_lowercase().contains("parallel") && (is_word || is_ticked(said))
        };
        let heading = plain(table.heading.as_deref().unwrap_or_default());
        if [Column::Id, Column::Task].into_iter().any(|column| is_ticked(self.cell(column))) {
            (row.done, row.valid) = (true, true);
        } else if let Some(at) = self.columns.others().find(says_done) {
            let cause = format!("{}, and the table has no `Status` or `Done`", quote(at));
            row.omission = Some(Omission { cause, is_unclear: true });
        } else if is_closed(&heading) {
            let cause = format!(
                "it stands under `{}`, and the table has no `Status` or `Done`",
                one_line(&heading, 60)
            );
            row.omission = Some(Omission { cause, is_unclear: false });
        }
    }
}

/// `Phase 1 (done)`, `Sprint 2 complete` or `Deferred tasks`, but not `Complete checkout`.
fn is_closed(heading: &str) -> bool {
    let says_so =
        |words: &[&str]| matches!(progress::of(&words.join(" ")), Progress::Finished | Progress::Withdrawn);
    let is_status = |part: &str| {
        let words: Vec<&str> =
            part.split_whitespace().filter(|word| !["tasks", "items", "work"].contains(word)).collect();
        let words = match words[..] {
            [section, _, ref rest @ ..] if SECTIONS.contains(&section) => rest,
            ref all => all,
        };
        words.split_last().is_some_and(|(_, shorter)| says_so(words) && !says_so(shorter))
    };
    heading.contains('✅')
        || heading.to_lowercase().replace(" - ", ":").split([':', '(', '[', '—', '–']).any(is_status)
}

/// All of it, or all but a remark in brackets or after a dash.
fn is_struck(task: &str) -> bool {
    task[2..].split_once("~~").is_some_and(|(_, rest)| !rest.trim_start().starts_with(char::is_alphanumeric))
}
