//! Secrets in the lines that a change adds.

use std::collections::HashSet;

use super::rules::RULES;
use super::{Excerpt, File};

const MOST: usize = 20;

/// Each line with what it holds. `is_known` finds the values that are masked everywhere.
pub fn find(files: &[File], is_known: impl Fn(&str) -> bool) -> Vec<(&'static str, Excerpt)> {
    let old: HashSet<&str> = files.iter().flat_map(|file| file.old().lines()).map(str::trim).collect();
    let kind_in = |line: &str| {
        let shape = RULES.secrets.iter().find(|(_, shape)| shape.is_in(line)).map(|(kind, _)| kind.as_str());
        shape.or_else(|| is_known(line).then_some("a password or key"))
    };
    let lines =
        files.iter().flat_map(|file| file.new_text().lines().enumerate().map(move |line| (file, line)));
    let found =
        lines.filter(|(_, (_, line))| !old.contains(line.trim())).filter_map(|(file, (number, line))| {
            Some((kind_in(line)?, Excerpt::added(&file.path, file.new_text(), number, number)))
        });
    found.take(MOST).collect()
}

/// `line` with `mask` in place of each key of a well-known shape.
pub fn hide_shapes(line: &str, mask: &str) -> String {
    RULES.secrets.values().fold(line.to_owned(), |line, shape| {
        // A private key runs on past its match.
        let start = shape.find_in(&line).next().map(|found| line.floor_char_boundary(found.start));
        start.map_or_else(|| line.clone(), |start| format!("{}{mask}", &line[..start]))
    })
}
