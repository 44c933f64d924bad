//! What one line of a task table says: a task and how far it is, or only a heading.

use std::ops::Range;

use super::cells::{Caption, Line, Table, plain, unescaped};
use super::columns::{Column, Columns, has_words};
use super::{Omission, Row, id};
use crate::formats::plan::rank;
use crate::formats::progress::{self, Progress};
use crate::text::one_line;

const SECTIONS: [&str; 9] =
    ["phase", "section", "milestone", "stage", "sprint", "part", "wave", "epic", "week"];
/// A tick before a heading with one of these is an ornament: `✅ Tasks`.
const LISTS: [&str; 9] =
    ["task", "tasks", "todo", "to-do", "checklist", "steps", "items", "plan", "criteria"];

#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub text: &'a str,
    pub columns: &'a Columns,
    pub line: &'a Line,
}

impl Cells<'_> {
    pub fn place(self, column: Column) -> Option<Range<usize>> {
        let side = self.columns.side_status.filter(|_| column == Column::Status);
        self.line.cells.get(self.columns.at(column).or(side)?).cloned()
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
        let is_rule = |c: char| "#—─=-".contains(c);
        let opening = task.split(' ').next().unwrap_or_default();
        // `--- Setup` and `==Setup==`, but not `--verbose` or `#12`.
        let is_ruled = task.starts_with(is_rule)
            && opening != "-"
            && (opening.ends_with(is_rule) || task.ends_with(is_rule));
        let is_label = task.ends_with(':') && task.split(' ').count() <= 3;
        is_bold || is_ruled || is_label || self.names_section()
    }

    /// `Phase 2` or `Stage 2: Polish`, but not `Stage 2 files`.
    fn names_section(self) -> bool {
        let task = id(&plain(&self.cell(Column::Task)));
        let mut words = task.split([' ', ':']);
        words.next().is_some_and(|first| SECTIONS.contains(&&*first.to_lowercase()))
            && words.next().is_some_and(|number| number.len() == 1 || !has_words(number))
            && !words.next().is_some_and(|next| next.starts_with(char::is_lowercase))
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
            // A group may have a status of its own. One word above plainer rows is hardly a task.
            let is_group = !has(Column::Id)
                && !plain(&self.cell(Column::Task)).contains(' ')
                && next.is_some_and(|next| !next.stands_out());
            let is_bare = places.all(|at| {
                is_at(Column::Id, at)
                    || is_at(Column::Task, at)
                    || is_group && is_at(Column::Status, at)
                    || !is_filled(at)
            });
            let has_section_id = self.cell(Column::Id).starts_with("**")
                && (self.names_section() || !self.id().contains(char::is_numeric));
            let is_set_off = self.stands_out() && !all_stand_out && (!has(Column::Id) || has_section_id);
            is_bare && (is_parent || is_set_off)
                || is_total && !has(Column::Id) && !has(Column::Done) && !has(Column::Status)
        }
    }

    /// Its dependencies are one text still. `position` is its id if the table has none. With it comes the reason if
    /// it is only guessed to be finished.
    pub fn row(self, table: &Table, position: usize) -> (Row, Option<&'static str>) {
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
        let guess = self.judge(&mut row, table);
        (row, guess)
    }

    fn quote(self, at: usize) -> String {
        format!("its `{}` is `{}`", one_line(&self.columns.headers[at], 40), one_line(&self.said(at), 60))
    }

    /// What a column says, and its place. Nothing if the cell is blank.
    fn read(self, at: Option<usize>, of: fn(&str) -> Progress) -> Option<(Progress, usize)> {
        at.filter(|&at| !progress::is_blank(&self.said(at))).map(|at| (of(&self.said(at)), at))
    }

    /// What its `Done` and its `Status` say.
    fn statuses(self) -> [Option<(Progress, usize)>; 2] {
        let side =
            self.read(self.columns.side_status, progress::of).filter(|(said, _)| *said != Progress::Unclear);
        [
            self.read(self.columns.at(Column::Done), answer),
            self.read(self.columns.at(Column::Status), progress::of).or(side),
        ]
    }

    pub fn says_finished(self) -> bool {
        self.statuses().into_iter().flatten().any(|(said, _)| said == Progress::Finished)
    }

    fn disagreement(self) -> Option<String> {
        let [Some((done, done_at)), Some((status, status_at))] = self.statuses() else { return None };
        // Our own mark has the worker's name below it or a tick under `Valid`, and leaves `Status` as it was.
        let is_our_mark = self.nth(done_at).starts_with("✅\n") || self.cell(Column::Valid).starts_with('✅');
        let disagree = match (done, status) {
            (Progress::Open | Progress::Begun, Progress::Finished) => true,
            (Progress::Finished, Progress::Open | Progress::Begun | Progress::Unclear) => {
                !is_our_mark || self.said(status_at).to_lowercase().contains("reopen")
            }
            _ => false,
        };
        disagree.then(|| format!("{}, but {}", self.quote(status_at), self.quote(done_at)))
    }

    fn judge(self, row: &mut Row, table: &Table) -> Option<&'static str> {
        let [done, status] = self.statuses();
        let valid = self.read(self.columns.at(Column::Valid), answer);
        let find = |wanted, cells: &[Option<(Progress, usize)>]| {
            cells.iter().flatten().find(|(said, _)| *said == wanted).map(|(_, at)| self.quote(*at))
        };
        let withdrawn = |cause| Some(Omission { cause, is_unclear: false });
        let unclear = |cause| Some(Omission { cause, is_unclear: true });
        if let Some(cause) = self.disagreement() {
            row.omission = unclear(cause);
        } else if self.says_finished() {
            row.done = true;
            // A `Status` that was closed beside an empty `Done` is not a tick that waits for its validation.
            let is_closed = self.columns.has(Column::Done) && find(Progress::Finished, &[done]).is_none();
            row.valid =
                is_closed || !self.columns.has(Column::Valid) || find(Progress::Finished, &[valid]).is_some();
            row.omission = find(Progress::Withdrawn, &[valid]).and_then(withdrawn);
            row.omission =
                row.omission.take().or_else(|| find(Progress::Unclear, &[valid]).and_then(unclear));
            row.omission.take_if(|_| row.valid);
        } else if let Some(cause) = find(Progress::Withdrawn, &[done, status]) {
            row.omission = withdrawn(cause);
        } else if is_struck(&row.task) || is_struck(&self.cell(Column::Id)) {
            row.omission = withdrawn("it is struck through".to_owned());
        } else if let Some(cause) = find(Progress::Unclear, &[done, status]) {
            row.omission = unclear(cause);
        } else if done.or(status).is_none() {
            return self.judge_without_status(row, table);
        } else {
            row.is_begun = find(Progress::Begun, &[done, status]).is_some();
        }
        None
    }

    /// People also tick the task itself or the heading and, with no column for it, one of their own naming.
    fn judge_without_status(self, row: &mut Row, table: &Table) -> Option<&'static str> {
        let has_column = self.columns.has(Column::Done) || self.columns.has(Column::Status);
        let opens_ticked = |cell: &str| cell.starts_with(['✅', '✔', '✓']) || cell.starts_with("[x]");
        let ends_ticked = |cell: &str| cell.ends_with('✅') || cell.ends_with("(done)");
        let is_ticked = |cell: &str| opens_ticked(cell) || ends_ticked(cell);
        let says_done = |at: &usize| {
            let said = self.said(*at).to_lowercase();
            let is_word = said.split_whitespace().count() == 1
                && said.len() > 3
                && progress::of(&said) == Progress::Finished;
            !self.columns.headers[*at].to_lowercase().contains("parallel") && (is_word || is_ticked(&said))
        };
        let [id, task] = [Column::Id, Column::Task].map(|column| plain(&self.cell(column)).to_lowercase());
        let captions = table.captions.iter().rev().filter(|caption| !(has_column && caption.is_status));
        let mut captions = captions.take_while(|caption| progress::of(&caption.text) != Progress::Open);
        if is_ticked(&id) || opens_ticked(&task) {
            (row.done, row.valid) = (true, true);
            return has_column.then_some("it is ticked, though its status is empty");
        } else if !has_column && ends_ticked(&task) {
            (row.done, row.valid) = (true, true);
            return Some("it ends in `✅` or `(done)`");
        } else if let Some(at) = self.columns.others().filter(|_| !has_column).find(says_done) {
            let cause = format!("{}, and the table has no `Status` or `Done`", self.quote(at));
            row.omission = Some(Omission { cause, is_unclear: true });
        } else if let Some(caption) = captions.find(|caption| is_closed(caption)) {
            let cause =
                format!("it stands under `{}`, and has no status of its own", one_line(&caption.text, 60));
            row.omission = Some(Omission { cause, is_unclear: false });
        }
        None
    }
}

/// Spreadsheets write yes and no as `1` and `0`.
fn answer(cell: &str) -> Progress {
    match cell {
        "1" => Progress::Finished,
        "0" => Progress::Open,
        _ => progress::of_answer(cell),
    }
}

/// `Phase 1 (done)`, `Sprint 2 complete` or `Deferred tasks`, but not `Complete checkout`.
pub fn is_closed(caption: &Caption) -> bool {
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
    let text = caption.text.to_lowercase();
    if caption.is_status {
        return text.split_once(':').is_some_and(|(_, status)| says_so(&[status]));
    }
    let is_ornament = caption.level == 1 || text.split(' ').any(|word| LISTS.contains(&word));
    let text = text.strip_prefix('✅').filter(|_| is_ornament).unwrap_or(&text);
    text.contains('✅')
        || text.replace(" - ", ":").replace(" / ", "/").split([':', '(', '[', '—', '–']).any(is_status)
}

/// All of it, or all but a remark in brackets or after a dash.
pub fn is_struck(cell: &str) -> bool {
    const EMPHASIS: [char; 3] = ['*', '_', ' '];
    [("~~", "~~"), ("<s>", "</s>"), ("<del>", "</del>"), ("<strike>", "</strike>")].into_iter().any(
        |(open, close)| {
            let inner =
                cell.trim_start_matches(EMPHASIS).strip_prefix(open).and_then(|rest| rest.split_once(close));
            inner.is_some_and(|(struck, rest)| {
                !struck.is_empty() && !rest.trim_start_matches(EMPHASIS).starts_with(char::is_alphanumeric)
            })
        },
    )
}
