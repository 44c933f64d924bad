//! The few lines of a change that a finding is about.

use std::time::Duration;

use similar::{DiffOp, TextDiff};

/// Past this, a diff is made coarser.
const DIFF_TIME: Duration = Duration::from_millis(500);
/// How far above an edit the name of its test is sought.
const LONGEST_TEST: usize = 60;
const MOST_EDITS: usize = 50;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excerpt {
    pub path: String,
    /// From 1, in the changed file.
    pub line: usize,
    /// Each with `+` or `-`.
    pub lines: Vec<(char, String)>,
}

impl Excerpt {
    /// The lines `first` to `last` of `text`, counted from 0.
    pub(super) fn added(path: &str, text: &str, first: usize, last: usize) -> Self {
        let lines = text.lines().skip(first).take(last + 1 - first).map(|line| ('+', line.to_owned()));
        Self { path: path.to_owned(), line: first + 1, lines: lines.collect() }
    }

    /// Each edit, with the name of the test that it lies in.
    pub(super) fn edits(path: &str, old: &str, new: &str) -> Vec<(Self, Option<String>)> {
        let diff = TextDiff::configure().timeout(DIFF_TIME).diff_lines(old, new);
        let (old, new): (Vec<&str>, Vec<&str>) =
            (old.split_inclusive(['\n']).collect(), new.split_inclusive(['\n']).collect());
        let edit = |op: &DiffOp| {
            let signed = |sign: char, lines: &[&str]| -> Vec<(char, String)> {
                let lines = lines.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty());
                lines.map(|line| (sign, line.to_owned())).collect()
            };
            let lines =
                [signed('-', old.get(op.old_range())?), signed('+', new.get(op.new_range())?)].concat();
            let above = old.iter().take(op.old_range().start + 1).rev().take(LONGEST_TEST);
            let heading = above.filter_map(|line| test_name(line)).next();
            (!lines.is_empty())
                .then(|| (Self { path: path.to_owned(), line: op.new_range().start + 1, lines }, heading))
        };
        diff.ops()
            .iter()
            .filter(|op| !matches!(op, DiffOp::Equal { .. }))
            .filter_map(edit)
            .take(MOST_EDITS)
            .collect()
    }

    pub(super) fn removes(&self) -> bool {
        self.lines.iter().any(|(sign, _)| *sign == '-')
    }
}

fn test_name(line: &str) -> Option<String> {
    let line = line.trim_start().trim_start_matches("async ");
    let name = match ["def ", "fn ", "func "].iter().find_map(|word| line.strip_prefix(word)) {
        Some(rest) => rest.split('(').next(),
        None => {
            ["it(", "test("].iter().find_map(|call| line.strip_prefix(call))?.split(['"', '\'', '`']).nth(1)
        }
    };
    name.filter(|name| !name.is_empty()).map(str::to_owned)
}
