//! A unified diff in colour. The signs stay, so that it reads without colour too.

use super::wrap::{Row, wrap};
use crate::console::glyphs::THEN;
use crate::console::theme::{Role, Theme};
use crate::text::inert;

pub fn render(text: &str, theme: &Theme, width: usize) -> Vec<Row> {
    let text = inert(text);
    let lines: Vec<&str> = text.lines().collect();
    // A removed `-- note` looks like a file's name, but for the lines that follow it.
    let names_files = |at: usize| {
        let mut starts = ["--- ", "+++ ", "@@"].into_iter().zip(at..);
        starts.all(|(start, at)| lines.get(at).is_some_and(|line| line.starts_with(start)))
    };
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
        let mut rows = wrap(&[theme.span(role, rest)], width.saturating_sub(2));
        for (index, row) in rows.iter_mut().enumerate() {
            // Else the rest of a long line would read as a line of its own.
            row.spans.insert(0, theme.span(role, format!("{sign}{}", if index > 0 { THEN } else { " " })));
        }
        rows
    };
    lines.iter().enumerate().flat_map(lay_out).collect()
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
    fn of_a_git_header_only_the_name_and_the_mode_show() {
        let patch =
            "diff --git a/x b/x\nold mode 100644\nindex 1..2\n--- a/x\n+++ b/x\n@@ -1 +0,0 @@\n--- note\n";
        let rows: Vec<String> = render(patch, &Theme::colourless(), 40).iter().map(Row::to_string).collect();
        assert_eq!(rows, ["x", "old mode 100644", "@@ -1 +0,0 @@", "- -- note"]);
    }
}
