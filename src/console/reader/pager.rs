//! A window on a file of any size, which may be growing. Only the pages in view are read and laid out.

pub mod search;

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ratatui::layout::Size;
use ratatui::style::Style;

use super::wrap::{Row, plain};
use super::{diff, markdown, plan, structured};
use crate::console::theme::Theme;

/// Page `n` starts at the best break within `SLACK` bytes after `n * PAGE`, so it is found without
/// reading what lies before it, and stays put as the file grows.
const PAGE: u64 = 16 * 1024;
const SLACK: u64 = 4 * 1024;
/// Whether a page starts inside a code block takes reading all before it. Later pages are plain text.
const MARKDOWN_PAGES: u64 = 64;
/// JSON and plans cannot be read from their middle, so up to this length they are one page. Past it, JSON is shown raw.
const STRUCTURED_LENGTH: u64 = 256 * 1024;
const KEPT_PAGES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Markdown,
    Plain,
    Diff,
    /// A reply that has JSON in it.
    Structured,
    /// A planner's draft.
    Plan,
    /// A reply under way: structured if it opens as JSON, else Markdown.
    Stream,
}

impl Format {
    pub fn of(name: &str) -> Self {
        match name.rsplit_once('.') {
            Some((stem, "md"))
                if stem.strip_prefix("plan-").is_some_and(|round| round.parse::<u32>().is_ok()) =>
            {
                Self::Plan
            }
            Some((_, "md")) => Self::Markdown,
            Some((_, "diff" | "patch")) => Self::Diff,
            _ => Self::Plain,
        }
    }
}

/// A file's length and time of change.
pub type Stamp = (u64, Option<SystemTime>);

pub fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path).ok().filter(|file| file.is_file()).map(|file| (file.len(), file.modified().ok()))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    page: u64,
    row: usize,
}

#[derive(Debug, Default)]
pub struct Pager {
    /// What is in view.
    pub rows: Vec<Row>,
    /// The view stays at the end as the file grows.
    pub following: bool,
    /// How far down the view is, from 0 to 1, unless all of the file is in it.
    pub progress: Option<f64>,
    source: Option<(PathBuf, Format)>,
    stamp: Option<Stamp>,
    size: Size,
    top: Place,
    is_structured: bool,
    /// Rows still to scroll by.
    nudge: isize,
    pages: HashMap<u64, Vec<Row>>,
}

impl Pager {
    pub fn path(&self) -> Option<&Path> {
        self.source.as_ref().map(|(path, _)| path.as_path())
    }

    /// Turns to another file, at its start or following its end.
    pub fn show(&mut self, source: Option<(PathBuf, Format)>, following: bool) {
        if source != self.source {
            *self = Self { source, following, size: self.size, ..Self::default() };
        }
    }

    /// Turns to a copy of the same text, keeping the place.
    pub fn replace(&mut self, source: Option<(PathBuf, Format)>) {
        if source != self.source {
            (self.source, self.stamp) = (source, None);
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        self.nudge += rows;
    }

    pub fn turn(&mut self, screens: isize) {
        self.scroll(screens * (self.size.height as isize - 1).max(1));
    }

    pub fn jump(&mut self, to_end: bool) {
        (self.top, self.nudge, self.following) = (Place::default(), 0, to_end);
    }

    /// Puts the file of a diff that starts at the byte `offset` at the top.
    pub fn jump_to(&mut self, offset: u64, theme: &Theme) {
        let place = || -> io::Result<Place> {
            let file = File::open(self.path().ok_or(io::ErrorKind::NotFound)?)?;
            let mut page = (offset / PAGE).min(self.last_page());
            page -= u64::from(page_start(&file, page)? > offset);
            let before = read(&file, page_start(&file, page)?..offset)?;
            let rows =
                diff::render(&String::from_utf8_lossy(&before), theme, usize::from(self.size.width)).len();
            // An empty row parts two files.
            Ok(Place { page, row: rows + usize::from(rows > 0) })
        };
        (self.top, self.nudge, self.following) = (place().unwrap_or(self.top), 0, false);
    }

    pub fn restyle(&mut self) {
        self.pages.clear();
    }

    /// Brings `rows` up to date with the file, the size and the scrolling.
    pub fn fit_to(&mut self, size: Size, theme: &Theme) {
        let stamp = self.path().and_then(stamp);
        if stamp != self.stamp || size.width != self.size.width || self.pages.len() > KEPT_PAGES {
            self.pages.clear();
            self.is_structured = stamp.is_some_and(|(length, _)| self.holds_json(length));
        }
        (self.stamp, self.size, self.progress) = (stamp, size, None);
        self.rows.clear();
        let height = usize::from(size.height);
        if self.length() == 0 || height == 0 || size.width == 0 {
            return;
        }

        let last = self.last_page();
        let nudge = std::mem::take(&mut self.nudge);
        if self.following {
            self.top = self.last_top(theme);
        }
        self.top.page = self.top.page.min(last);
        self.top = self.moved(self.top, nudge, theme);
        // Laying out the last page is only worth it where the view reaches it.
        let below = self.moved(self.top, height as isize, theme);
        let at_end = below.page == last && below.row >= self.page(last, theme).len();
        if at_end {
            self.top = self.last_top(theme);
        }
        if nudge != 0 {
            self.following = at_end;
        }

        let Place { page: first, row } = self.top;
        for page in first..=below.page {
            let (skipped, wanted) = (if page == first { row } else { 0 }, height - self.rows.len());
            let rows: Vec<Row> = self.page(page, theme).iter().skip(skipped).take(wanted).cloned().collect();
            self.rows.extend(rows);
        }
        let scrollable = self.page(first, theme).len().saturating_sub(if first == last { height } else { 0 });
        let within = row as f64 / scrollable.max(1) as f64;
        let progress = if at_end { 1.0 } else { (first as f64 + within) / (last + 1) as f64 };
        self.progress = Some(progress).filter(|_| !at_end || self.top != Place::default());
    }

    /// In place of `settle`, for rows that come from no file.
    pub fn fit_rows_to(&mut self, rows: Vec<Row>, size: Size) {
        let hidden = rows.len().saturating_sub(usize::from(size.height));
        let top = if std::mem::take(&mut self.following) { hidden } else { self.top.row };
        self.top.row = top.saturating_add_signed(std::mem::take(&mut self.nudge)).min(hidden);
        (self.size, self.progress) = (size, (hidden > 0).then(|| self.top.row as f64 / hidden as f64));
        self.rows = rows.into_iter().skip(self.top.row).take(usize::from(size.height)).collect();
    }

    fn length(&self) -> u64 {
        self.stamp.map_or(0, |(length, _)| length)
    }

    fn holds_json(&self, length: u64) -> bool {
        match &self.source {
            _ if length > STRUCTURED_LENGTH => false,
            Some((path, Format::Stream)) => File::open(path)
                .and_then(|file| read(&file, 0..length.min(64)))
                .is_ok_and(|head| structured::is_json(&String::from_utf8_lossy(&head))),
            source => matches!(source, Some((_, Format::Structured | Format::Plan))),
        }
    }

    fn last_page(&self) -> u64 {
        if self.is_structured { 0 } else { self.length().saturating_sub(SLACK + 1) / PAGE }
    }

    fn last_top(&mut self, theme: &Theme) -> Place {
        let page = self.last_page();
        let end = Place { page, row: self.page(page, theme).len() };
        self.moved(end, -(self.size.height as isize), theme)
    }

    fn moved(&mut self, from: Place, rows: isize, theme: &Theme) -> Place {
        let (mut page, mut row) = (from.page, from.row as isize + rows);
        while row < 0 && page > 0 {
            page -= 1;
            row += self.page(page, theme).len() as isize;
        }
        while page < self.last_page() && row >= self.page(page, theme).len() as isize {
            row -= self.page(page, theme).len() as isize;
            page += 1;
        }
        Place { page, row: (row.max(0) as usize).min(self.page(page, theme).len()) }
    }

    /// Never empty, so that a view spans only as many pages as it has rows.
    fn page(&mut self, page: u64, theme: &Theme) -> &[Row] {
        if !self.pages.contains_key(&page) {
            let unreadable = |error| vec![Row::raw(format!("cannot read the file: {error}"))];
            let mut rows = self.lay_out(page, theme).unwrap_or_else(unreadable);
            rows.resize(rows.len().max(1), Row::default());
            self.pages.insert(page, rows);
        }
        &self.pages[&page]
    }

    fn lay_out(&self, page: u64, theme: &Theme) -> io::Result<Vec<Row>> {
        let Some((path, format)) = &self.source else { return Ok(Vec::new()) };
        let file = File::open(path)?;
        let start = page_start(&file, page)?;
        let end = if page == self.last_page() { self.length() } else { page_start(&file, page + 1)? };
        let bytes = read(&file, start..end)?;
        let (text, width) = (String::from_utf8_lossy(&bytes), usize::from(self.size.width));
        match format {
            Format::Plan if self.is_structured => return Ok(plan::render(&text, theme, width)),
            _ if self.is_structured => {
                return Ok(markdown::render(&structured::as_markdown(&text), theme, width));
            }
            Format::Diff => return Ok(diff::render(&text, theme, width)),
            Format::Markdown | Format::Stream | Format::Plan if page < MARKDOWN_PAGES => {}
            _ => return Ok(plain(&text, Style::new(), width)),
        }
        let before = read(&file, 0..start)?;
        let fences =
            before.split(|byte| *byte == b'\n').filter(|line| line.trim_ascii_start().starts_with(b"```"));
        let opening = if fences.count() % 2 == 1 { "```\n" } else { "" };
        let mut rows =
            markdown::render(&format!("{opening}{}", text.trim_start_matches('\u{feff}')), theme, width);
        rows.extend((end < self.length() && text.ends_with("\n\n")).then(Row::default));
        Ok(rows)
    }
}

/// After a blank line, else after a line, else between two characters.
fn page_start(file: &File, page: u64) -> io::Result<u64> {
    if page == 0 {
        return Ok(0);
    }
    let slack = read(file, page * PAGE..page * PAGE + SLACK)?;
    let after = |end: &[u8]| slack.windows(end.len()).position(|bytes| bytes == end).map(|at| at + end.len());
    let character = || slack.iter().position(|byte| byte & 0xc0 != 0x80);
    Ok(page * PAGE + after(b"\n\n").or_else(|| after(b"\n")).or_else(character).unwrap_or(0) as u64)
}

fn read(file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start)?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pager_on(file: &tempfile::NamedTempFile, following: bool) -> Pager {
        let mut pager = Pager::default();
        pager.show(Some((file.path().to_owned(), Format::Plain)), following);
        pager
    }

    fn shown(pager: &mut Pager, height: u16) -> Vec<String> {
        pager.fit_to(Size::new(40, height), &Theme::colourless());
        pager.rows.iter().map(Row::to_string).collect()
    }

    #[test]
    fn scrolling_across_pages_shows_every_line_once() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines: Vec<String> = (0..6000).map(|n| format!("第 {n} 行")).collect();
        fs::write(&file, lines.join("\n")).unwrap();
        let mut pager = pager_on(&file, false);
        for screen in lines.chunks(100) {
            assert_eq!(shown(&mut pager, 100), screen);
            pager.scroll(100);
        }
        for screen in lines.chunks(100).rev() {
            assert_eq!(shown(&mut pager, 100), screen);
            pager.scroll(-100);
        }
    }

    #[test]
    fn of_one_line_of_100_megabytes_only_the_end_is_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().write_all_at(format!("{} end", "选".repeat(20_000)).as_bytes(), 100 << 20).unwrap();
        let mut pager = pager_on(&file, true);
        let rows = shown(&mut pager, 10);
        assert!(rows[9].ends_with("end") && !rows.concat().contains('\u{fffd}'), "{rows:?}");
        assert!(pager.pages.len() <= 2);
    }
}
