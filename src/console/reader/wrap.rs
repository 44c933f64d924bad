//! Breaking styled text into rows. No control character gets through.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::text::inert;

pub type Row = Line<'static>;

/// Plain text, line by line.
pub fn plain(text: &str, style: Style, width: usize) -> Vec<Row> {
    inert(text).lines().flat_map(|line| wrap(&[Span::styled(line, style)], width)).collect()
}

/// At least one row. Breaks fall after spaces where there are any, and at line feeds.
pub fn wrap(spans: &[Span], width: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut cells: Vec<(&str, Style)> = Vec::new();
    let (mut used, mut last_break) = (0, 0);
    for (grapheme, style) in
        spans.iter().flat_map(|span| pieces(&span.content).map(|piece| (piece, span.style)))
    {
        let needs = grapheme.width();
        let is_full = used + needs > width && !cells.is_empty();
        if grapheme == "\n" || (is_full && grapheme == " ") {
            rows.push(join(cells.drain(..)));
            (used, last_break) = (0, 0);
            continue;
        }
        while used + needs > width && !cells.is_empty() {
            let end = if last_break > 0 && needs < 2 { last_break } else { cells.len() };
            rows.push(join(cells.drain(..end)));
            (used, last_break) = (cells.iter().map(|(cell, _)| cell.width()).sum(), 0);
        }
        cells.push((grapheme, style));
        used += needs;
        // Scripts with wide characters have no spaces, and may break anywhere.
        if grapheme == " " || needs > 1 {
            last_break = cells.len();
        }
    }
    rows.push(join(cells.into_iter()));
    rows
}

/// `rows` with `lead` before the first, and as much space before the others.
pub fn hang(lead: Row, rows: Vec<Row>) -> Vec<Row> {
    let margin = Row::from(" ".repeat(lead.width()));
    let leads = std::iter::once(lead).chain(std::iter::repeat(margin));
    leads.zip(rows).map(|(lead, row)| lead.into_iter().chain(row).collect()).collect()
}

/// Graphemes, with a tab as four spaces.
fn pieces(text: &str) -> impl Iterator<Item = &str> {
    text.graphemes(true).flat_map(|grapheme| match grapheme {
        "\t" => std::iter::repeat_n(" ", 4),
        "\n" => std::iter::repeat_n(grapheme, 1),
        _ => std::iter::repeat_n(grapheme, usize::from(!grapheme.contains(char::is_control))),
    })
}

fn join<'a>(cells: impl Iterator<Item = (&'a str, Style)>) -> Row {
    let mut spans: Vec<Span<'static>> = Vec::new();
    for (grapheme, style) in cells {
        match spans.last_mut() {
            Some(span) if span.style == style => span.content.to_mut().push_str(grapheme),
            _ => spans.push(Span::styled(grapheme.to_owned(), style)),
        }
    }
    Line::from(spans)
}
