//! A unified diff in colour. The signs stay, so that it reads without colour too.

use std::collections::HashMap;

use ratatui::style::Style;
use ratatui::text::Span;
use similar::{Algorithm, DiffTag, capture_diff_slices};
use unicode_segmentation::UnicodeSegmentation;

use super::wrap::{Row, wrap};
use crate::console::glyphs::THEN;
use crate::console::theme::{Role, Theme};
use crate::text::inert;

/// In bytes. Comparing words takes the square of their number.
const LONGEST_COMPARED: usize = 400;

pub fn render(text: &str, theme: &Theme, width: usize) -> Vec<Row> {
    let text = inert(text);
    let lines: Vec<&str> = text.lines().collect();
    // A removed `-- note` looks like a file's name, but for the lines that follow it.
    let names_files = |at: usize| {
        let mut starts = ["--- ", "+++ ", "@@"].into_iter().zip(at..);
        starts.all(|(start, at)| lines.get(at).is_some_and(|line| line.starts_with(start)))
    };
    let partners = partners(&lines);
    // Git names a file three times and hashes it, which would fill a small pane before any change shows.
    let mut in_header = false;
    let lay_out = |(at, line): (usize, &&str)| {
        if let Some(names) = line.strip_prefix("diff --git ") {
            in_header = true;
            let halves = names.strip_prefix("a/").and_then(|names| names.split_once(" b/"));
            let name = halves.filter(|(old, new)| old == new).map_or(names, |(name, _)| name);
            let gap = (at > 0).then(Row::default);
            return gap.into_iter().chain(wrap(&[theme.span(Role::Title, name)], width)).collect();
        }
        in_header &= !line.starts_with("@@");
        if in_header && ["index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start)) {
            return Vec::new();
        }
        let role = match line.as_bytes().first() {
            _ if names_files(at) || at.checked_sub(1).is_some_and(names_files) => {
                return wrap(&[theme.span(Role::Title, *line)], width);
            }
            Some(b'+') => Role::Success,
            Some(b'-') => Role::Failure,
            Some(b' ') => Role::Text,
            Some(b'@') => return wrap(&[theme.span(Role::Accent, *line)], width),
            _ => return wrap(&[theme.span(Role::Muted, *line)], width),
        };
        let (sign, rest) = line.split_at(1);
        let spans = match partners.get(&at) {
            Some(&other) => marked_words(rest, &lines[other][1..], theme[role]),
            None => vec![theme.span(role, rest)],
        };
        let mut rows = wrap(&spans, width.saturating_sub(2));
        for (index, row) in rows.iter_mut().enumerate() {
            // Else the rest of a long line would read as a line of its own.
            row.spans.insert(0, theme.span(role, format!("{sign}{}", if index > 0 { THEN } else { " " })));
        }
        rows
    };
    lines.iter().enumerate().flat_map(lay_out).collect()
}

/// Pairs each removed line with the added one that replaces it, both ways, where as many come as go.
fn partners(lines: &[&str]) -> HashMap<usize, usize> {
    let numbered: Vec<(usize, Option<u8>)> =
        lines.iter().map(|line| line.bytes().next()).enumerate().collect();
    let runs: Vec<_> = numbered.chunk_by(|a, b| a.1 == b.1).collect();
    let replaced = runs
        .windows(2)
        .filter(|two| (two[0][0].1, two[1][0].1) == (Some(b'-'), Some(b'+')) && two[0].len() == two[1].len());
    replaced
        .flat_map(|two| two[0].iter().zip(two[1]))
        .flat_map(|(old, new)| [(old.0, new.0), (new.0, old.0)])
        .collect()
}

/// `line` with the words that `other` lacks made to stand out, unless the two have little in common.
fn marked_words<'a>(line: &'a str, other: &str, style: Style) -> Vec<Span<'a>> {
    let whole = vec![Span::styled(line, style)];
    if line.len().max(other.len()) > LONGEST_COMPARED {
        return whole;
    }
    let (words, others): (Vec<&str>, Vec<&str>) =
        (line.split_word_bounds().collect(), other.split_word_bounds().collect());
    let (mut spans, mut shared) = (Vec::new(), 0);
    for change in capture_diff_slices(Algorithm::Myers, &words, &others) {
        let (text, is_same) = (words[change.old_range()].concat(), change.tag() == DiffTag::Equal);
        shared += if is_same { text.trim().len() } else { 0 };
        spans.push(Span::styled(text, if is_same { style } else { style.reversed() }));
    }
    if shared * 3 < line.trim().len().max(other.trim().len()) { whole } else { spans }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::library::Library;

    #[test]
    fn a_removed_line_is_not_taken_for_a_file_name_and_a_wrapped_line_keeps_its_sign() {
        let library = Library { project: "/nowhere".into(), home: None, user: None };
        let (theme, _) = Theme::choose(&library, "dark");
        let rows = render("--- a\n+++ b\n@@ -1 +1 @@\n--- note\n+one two three\n", &theme, 11);
        let seen: Vec<_> = rows.iter().map(|row| (row.to_string(), row.spans[0].style)).collect();
        let expected = [
            ("--- a", Role::Title),
            ("+++ b", Role::Title),
            ("@@ -1 +1 @@", Role::Accent),
            ("- -- note", Role::Failure),
            ("+ one two ", Role::Success),
            ("+↳three", Role::Success),
        ];
        assert_eq!(seen, expected.map(|(text, role)| (text.to_owned(), theme[role])));
    }

    #[test]
    fn the_words_that_changed_stand_out_unless_the_whole_line_is_new() {
        let patch = "@@ -1,2 +1,2 @@\n-let total = sum(a);\n-old\n+let total = round(a);\n+something else\n";
        let rows = render(patch, &Theme::colourless(), 40);
        let is_marked = |span: &&Span| span.style.add_modifier.contains(ratatui::style::Modifier::REVERSED);
        let marked: Vec<&str> =
            rows.iter().flat_map(|row| &row.spans).filter(is_marked).map(|span| &*span.content).collect();
        assert_eq!(marked, ["sum", "round"]);
    }

    #[test]
    fn of_a_git_header_only_the_name_and_the_mode_show() {
        let patch =
            "diff --git a/x b/x\nold mode 100644\nindex 1..2\n--- a/x\n+++ b/x\n@@ -1 +0,0 @@\n--- note\n";
        let rows: Vec<String> = render(patch, &Theme::colourless(), 40).iter().map(Row::to_string).collect();
        assert_eq!(rows, ["x", "old mode 100644", "@@ -1 +0,0 @@", "- -- note"]);
    }
}
