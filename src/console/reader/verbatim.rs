//! An agent's text with every character and line kept, for where code in it must not be taken for Markdown.

use ratatui::text::Span;

use super::markdown;
use super::wrap::{Row, hang, wrap};
use crate::console::theme::{Role, Theme};
use crate::text::inert;

/// Only fences are markup. What stands between backticks is coloured.
pub fn render(text: &str, theme: &Theme, width: usize) -> Vec<Row> {
    let (text, mut rows) = (inert(text), Vec::new());
    let mut lines = text.trim_end().lines();
    while let Some(line) = lines.next() {
        let words = line.trim_start();
        let indent = &line[..line.len() - words.len()];
        if let Some(language) = words.strip_prefix("```").filter(|rest| !rest.contains('`')) {
            let code = lines.by_ref().take_while(|line| line.trim() != "```");
            let code: String =
                code.map(|line| format!("{}\n", line.strip_prefix(indent).unwrap_or(line))).collect();
            // Longer than any fence in the code, which therefore cannot close it.
            let fence = "`".repeat(code.matches('`').count() + 3);
            rows.extend(markdown::render(&format!("{fence}{language}\n{code}{fence}"), theme, width));
            continue;
        }
        let margin = " ".repeat(indent.replace('\t', "    ").len().min(width / 2));
        let room = width - margin.len();
        rows.extend(hang(margin.into(), wrap(&coloured(words, theme), room)));
    }
    rows
}

fn coloured<'a>(mut line: &'a str, theme: &Theme) -> Vec<Span<'a>> {
    let mut spans = Vec::new();
    while let Some(start) = line.find('`')
        && let Some(length) = line[start + 1..].find('`')
    {
        let (before, rest) = line.split_at(start);
        let (code, after) = rest.split_at(length + 2);
        spans.extend([Span::raw(before), Span::styled(code, theme[Role::Code])]);
        line = after;
    }
    spans.push(Span::raw(line));
    spans
}
