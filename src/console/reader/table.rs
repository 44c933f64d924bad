//! A Markdown table, fitted to the width by wrapping its widest columns.

use pulldown_cmark::Alignment;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::wrap::{Row, wrap};
use crate::console::glyphs::{self, DOWN, LEFT, RIGHT, UP};

/// Columns any narrower are unreadable, and each row becomes a list instead.
const NARROWEST: usize = 6;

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
            cells.map(|cell| cell.iter().map(Span::width).sum::<usize>()).max().unwrap_or(0).max(1)
        };
        let natural: Vec<usize> = (0..columns).map(natural).collect();
        let capped = |cap: usize| natural.iter().map(move |width| cap.min(*width));
        let cap = (NARROWEST..=room).rev().find(|cap| capped(*cap).sum::<usize>() <= room)?;
        Some(capped(cap).collect())
    }

    fn as_lists(&self, width: usize) -> Vec<Row> {
        let Some((heading, rows)) = self.rows.split_first() else { return Vec::new() };
        let field =
            |(name, cell): (&Cell, &Cell)| wrap(&[&name[..], &[Span::raw(": ")], cell].concat(), width);
        rows.iter().flat_map(|row| heading.iter().zip(row).flat_map(field).chain([Line::default()])).collect()
    }
}
