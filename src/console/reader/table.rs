//! A Markdown table, fitted to the width by wrapping its widest columns.

use pulldown_cmark::Alignment;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::wrap::{Row, wrap};
use crate::console::glyphs::{self, DOWN, LEFT, RIGHT, UP};

/// Columns any narrower are unreadable, and each row becomes a list instead.
const NARROWEST: usize = 6;
/// So does a text of more than `MOST_LINES` in a column narrower than this.
const PROSE: usize = 20;
const MOST_LINES: usize = 4;

pub type Cell = Vec<Span<'static>>;

pub struct Table {
    pub alignments: Vec<Alignment>,
    /// The first is the heading.
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn lay_out(&self, width: usize, border: Style) -> Vec<Row> {
        let Some(widths) = self.widths(width) else { return self.as_lists(width) };
        let rules: Vec<String> = widths.iter().map(|width| glyphs::rule(*width)).collect();
        let crossing = format!("{0}{1}{0}", glyphs::rule(1), glyphs::line(UP | DOWN | LEFT | RIGHT));
        let mut lines = Vec::new();
        for (index, row) in self.rows.iter().enumerate() {
            let cells: Vec<Vec<Row>> =
                row.iter().zip(&widths).map(|(cell, width)| wrap(cell, *width)).collect();
            for depth in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let mut line = Line::default();
                for (column, cell) in cells.iter().enumerate() {
                    if column > 0 {
                        line.push_span(Span::styled(format!(" {} ", glyphs::line(UP | DOWN)), border));
                    }
                    let text = cell.get(depth).cloned().unwrap_or_default();
                    let spare = widths[column].saturating_sub(text.width());
                    let before = match self.alignments[column] {
                        Alignment::Right => spare,
                        Alignment::Center => spare / 2,
                        Alignment::Left | Alignment::None => 0,
                    };
                    line.push_span(" ".repeat(before));
                    line.extend(text.spans);
                    line.push_span(" ".repeat(spare - before));
                }
                lines.push(line);
            }
            if index == 0 {
                lines.push(Span::styled(rules.join(&crossing), border).into());
            }
        }
        lines
    }

    fn widths(&self, width: usize) -> Option<Vec<usize>> {
        let columns = self.alignments.len();
        let room = width.checked_sub(3 * columns.saturating_sub(1))?;
        let natural = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            let lines = cells.flat_map(|cell| cell.split(|span| span.content == "\n"));
            lines.map(|line| line.iter().map(Span::width).sum::<usize>()).max().unwrap_or(0).max(1)
        };
        let natural: Vec<usize> = (0..columns).map(natural).collect();
        let capped = |cap: usize| natural.iter().map(move |width| cap.min(*width));
        let cap = (NARROWEST..=room).rev().find(|cap| capped(*cap).sum::<usize>() <= room)?;
        let is_cramped = cap < PROSE && natural.iter().any(|width| *width > MOST_LINES * cap);
        (!is_cramped).then(|| capped(cap).collect())
    }

    fn as_lists(&self, width: usize) -> Vec<Row> {
        let Some((heading, rows)) = self.rows.split_first() else { return Vec::new() };
        if rows.is_empty() {
            return heading.iter().flat_map(|name| wrap(name, width)).collect();
        }
        let field =
            |(name, cell): (&Cell, &Cell)| wrap(&[&name[..], &[Span::raw(": ")], cell].concat(), width);
        rows.iter()
            .flat_map(|row| {
                heading
                    .iter()
                    .zip(row)
                    .filter(|(_, cell)| !cell.is_empty())
                    .flat_map(field)
                    .chain([Line::default()])
            })
            .collect()
    }
}
