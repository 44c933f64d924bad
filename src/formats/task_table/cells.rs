//! Markdown tables as cells that know their place in the text, and what a cell says.

use std::ops::Range;
use std::rc::Rc;

use pulldown_cmark::{Event, Parser, Tag};

use crate::text::{inert, one_line};

const ENTITIES: [(&str, &str); 3] = [("&", "&amp;"), ("<", "&lt;"), ("`", "&#96;")];

pub struct Line {
    pub number: usize,
    /// Each between its pipes, padding included.
    pub cells: Vec<Range<usize>>,
}

/// A heading, or a line such as `**Status:** Complete`, which holds for the rest of its section.
#[derive(Clone)]
pub struct Caption {
    pub level: usize,
    /// Without markup.
    pub text: Rc<str>,
    pub is_status: bool,
}

pub struct Table {
    /// Of the sections that it stands in, from the outermost.
    pub captions: Vec<Caption>,
    pub header: Line,
    pub rows: Vec<Line>,
}

impl Line {
    pub fn is_blank(&self, text: &str) -> bool {
        self.cells.iter().all(|at| text[at.clone()].trim().is_empty())
    }
}

/// Of the same length, so that every place in it is the same in `text`.
pub fn with_padded_line_feeds(text: &str) -> String {
    text.replace("\r\r\n", "  \n").replace("\r\n", " \n").replace('\r', "\n")
}

/// A Markdown parser drops surplus cells and ends a table at a blank line. Either would lose work silently.
pub fn tables(text: &str) -> Vec<Table> {
    let text = &with_padded_line_feeds(text);
    let quoted: Vec<Range<usize>> = Parser::new(text)
        .into_offset_iter()
        .filter(|(event, range)| match event {
            Event::Start(Tag::CodeBlock(kind)) => kind.is_fenced(),
            Event::Start(Tag::HtmlBlock) => text[range.clone()].trim_start().starts_with("<!--"),
            _ => false,
        })
        .map(|(_, range)| range)
        .collect();
    let is_quoted = |at: usize| {
        quoted.get(quoted.partition_point(|range| range.end <= at)).is_some_and(|range| range.contains(&at))
    };
    let (lines, mut start) = (text.lines().map(str::trim).collect::<Vec<_>>(), 0);
    let is_rule = |line: &str| {
        line.contains('|')
            && line.contains('-')
            && line.chars().all(|c| "|-:".contains(c) || c.is_whitespace())
    };
    let (mut tables, mut is_open, mut after_gap) = (Vec::<Table>::new(), false, false);
    let mut captions = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        start += text[start..].find(line).unwrap_or_default();
        let split = |keeps_code| Line { number: index + 1, cells: split(line, start, keeps_code) };
        let has_cells = line.contains('|') && !is_quoted(start);
        let is_header = !is_open || after_gap;
        if has_cells && is_header && lines.get(index + 1).is_some_and(|next| is_rule(next)) {
            tables.push(Table { captions: captions.clone(), header: split(false), rows: Vec::new() });
            is_open = true;
        } else if let Some(table) =
            tables.last_mut().filter(|_| is_open && has_cells && (!after_gap || line.starts_with('|')))
        {
            let row = split(false);
            if !is_rule(line) {
                table.rows.push(if row.cells.len() > table.header.cells.len() { split(true) } else { row });
            }
        } else if !line.is_empty() && !line.starts_with("<!--") {
            is_open = false;
            if !is_quoted(start) {
                note_caption(line, &mut captions);
            }
        }
        (start, after_gap) = (start + line.len(), line.is_empty());
    }
    tables
}

fn note_caption(line: &str, captions: &mut Vec<Caption>) {
    let words = line.trim_start_matches('#');
    let level = line.len() - words.len();
    let label = line.split_once(':').map(|(label, _)| label.trim_matches(['*', '_', '>', ' ']));
    let text = || plain(&one_line(words, 200)).into();
    if (1..=6).contains(&level) {
        captions.retain(|outer| outer.level < level);
        captions.push(Caption { level, text: text(), is_status: false });
    } else if label.is_some_and(|label| label.eq_ignore_ascii_case("status")) {
        captions.pop_if(|last| last.is_status);
        let level = captions.last().map_or(0, |heading| heading.level);
        captions.push(Caption { level, text: text(), is_status: true });
    }
}

/// `keeps_code` spares the pipes between backticks, which people rarely escape.
fn split(line: &str, offset: usize, keeps_code: bool) -> Vec<Range<usize>> {
    let (mut cells, mut from, mut in_code) = (Vec::new(), 0, false);
    for (at, mark) in line.match_indices(['|', '`']) {
        if mark == "`" {
            in_code = keeps_code && !in_code;
        } else if !in_code && !line[..at].ends_with('\\') {
            cells.extend((at > 0).then_some(offset + from..offset + at));
            from = at + 1;
        }
    }
    cells.extend((from < line.len()).then_some(offset + from..offset + line.len()));
    cells
}

/// The cell as Markdown outside a table.
pub fn unescaped(cell: &str) -> String {
    let breaks = ["<br>", "<br/>", "<br />"].map(|tag| (tag, "\n"));
    let entities = ENTITIES.into_iter().rev().map(|(text, entity)| (entity, text));
    outside_code(&cell.trim().replace("\\|", "|"), |prose| {
        breaks
            .into_iter()
            .chain(entities.clone())
            .fold(prose.to_owned(), |text, (from, to)| text.replace(from, to))
    })
}

/// Markdown as one cell: it can end neither the cell nor the row, and opens no HTML.
pub fn escaped(text: &str) -> String {
    let prose = |prose: &str| {
        let literal = ENTITIES.into_iter().fold(prose.to_owned(), |text, (from, to)| text.replace(from, to));
        // An ampersand before a space opens no entity, and reads better as it is.
        literal.replace("&amp; ", "& ")
    };
    // A backtick with no partner on its line would find one on another, once they are joined.
    let line = |line: &str| match runs(line).filter(|run| run.starts_with('`')).count() % 2 {
        0 => outside_code(line, prose),
        _ => prose(line),
    };
    inert(text).trim().split('\n').map(line).collect::<Vec<_>>().join("<br>").replace('|', "\\|")
}

/// `text` with `change` made to all but what stands between backticks, where Markdown reads no tag or entity.
fn outside_code(text: &str, change: impl Fn(&str) -> String) -> String {
    let (mut changed, mut in_code) = (String::new(), false);
    let mut runs = runs(text).peekable();
    while let Some(run) = runs.next() {
        let is_backticks = run.starts_with('`');
        in_code ^= is_backticks;
        changed +=
            &if is_backticks || in_code && runs.peek().is_some() { run.to_owned() } else { change(run) };
    }
    changed
}

/// The runs of backticks, and the texts between them.
fn runs(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let is_backticks = text.chars().next()? == '`';
        let (run, rest) = text.split_at(text.find(|c| (c == '`') != is_backticks).unwrap_or(text.len()));
        text = rest;
        Some(run)
    })
}

/// The words alone, a space apart, without links' addresses, emphasis or tags.
pub fn plain(markdown: &str) -> String {
    // The first word keeps `#` and `1.` from opening a block.
    let inline = format!("x {}", markdown.replace('\n', " "));
    let words: String = Parser::new(&inline)
        .filter_map(|event| match event {
            Event::Text(text) | Event::Code(text) => Some(text.into_string()),
            Event::InlineHtml(_) => Some(" ".to_owned()),
            _ => None,
        })
        .collect();
    words[1..].split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What is between the backticks, if that is all there is.
pub fn code(markdown: &str) -> Option<String> {
    match &Parser::new(markdown).collect::<Vec<_>>()[..] {
        [Event::Start(Tag::Paragraph), Event::Code(code), Event::End(_)] => Some(code.trim().to_owned()),
        _ => None,
    }
}
