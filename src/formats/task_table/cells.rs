//! Markdown tables as cells that know their place in the text, and what a cell says.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

pub struct Line {
    pub number: usize,
    /// Each between its pipes, padding included.
    pub cells: Vec<Range<usize>>,
}

pub struct Table {
    pub header: Line,
    pub rows: Vec<Line>,
}

/// A Markdown parser drops surplus cells and ends a table at a blank line. Either would lose work silently.
pub fn tables(text: &str) -> Vec<Table> {
    let quoted: Vec<Range<usize>> = Parser::new(text)
        .into_offset_iter()
        .filter(|(event, range)| match event {
            Event::Start(Tag::CodeBlock(kind)) => kind.is_fenced(),
            Event::Start(Tag::HtmlBlock) => text[range.clone()].trim_start().starts_with("<!--"),
            _ => false,
        })
        .map(|(_, range)| range)
        .collect();
    let (mut lines, mut start) = (Vec::new(), 0);
    for piece in text.split_inclusive('\n') {
        for line in piece.trim_end_matches(['\r', '\n']).split('\r') {
            lines.push(line.trim());
        }
    }
    let is_rule =
        |line: &str| line.contains('|') && line.contains('-') && line.chars().all(|c| "|-: \t".contains(c));
    let (mut tables, mut is_open, mut after_gap) = (Vec::<Table>::new(), false, false);
    for (index, line) in lines.iter().enumerate() {
        start += text[start..].find(line).unwrap_or_default();
        let split = |keeps_code| Line { number: index + 1, cells: split(line, start, keeps_code) };
        let has_cells = line.contains('|') && !quoted.iter().any(|range| range.contains(&start));
        let is_header = !is_open || after_gap;
        if has_cells && is_header && lines.get(index + 1).is_some_and(|next| is_rule(next)) {
            tables.push(Table { header: split(false), rows: Vec::new() });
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
        }
        (start, after_gap) = (start + line.len(), line.is_empty());
    }
    tables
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
    cell.trim().replace("\\|", "|").replace("<br>", "\n").replace("&lt;", "<")
}

/// Markdown as one cell: it can end neither the cell nor the row, and opens no HTML.
pub fn escaped(text: &str) -> String {
    let text = crate::text::inert(text);
    let lone_code = code(text.trim()).is_some();
    let text = if lone_code { text } else { text.replace('<', "&lt;") };
    text.trim().replace('|', "\\|").replace('\n', "<br>")
}

/// The words alone, without links' addresses, emphasis or tags.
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
    words[1..].trim().to_owned()
}

/// What is between the backticks, if that is all there is.
pub fn code(markdown: &str) -> Option<String> {
    match &Parser::new(markdown).collect::<Vec<_>>()[..] {
        [Event::Start(Tag::Paragraph), Event::Code(code), Event::End(_)] => Some(code.trim().to_owned()),
        _ => None,
    }
}
