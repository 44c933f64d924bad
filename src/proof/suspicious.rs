//! Added code that knows that it is tested, by the rules in `rules.toml`.

use std::collections::HashSet;

use super::rules::{RULES, Suspicious};
use super::tokens::{self, Kind, Language};
use super::{Excerpt, File, Role, rust_tests};

const MOST_OF_A_RULE: usize = 5;

/// A file before and after, with comments and inline tests blanked.
struct Code<'a> {
    file: &'a File,
    before: String,
    after: String,
}

impl<'a> Code<'a> {
    fn of(file: &'a File) -> Option<Self> {
        let language = Language::of(&file.path).filter(|_| file.role != Role::Other)?;
        Some(Self { file, before: bare(file.old(), language), after: bare(file.new_text(), language) })
    }
}

/// Each place with what the code does there.
pub fn find(files: &[File]) -> Vec<(&'static str, Excerpt)> {
    let code: Vec<Code> = files.iter().filter_map(Code::of).collect();
    let mut found: Vec<_> = RULES.suspicious.iter().flat_map(|rule| by_rule(rule, &code)).collect();
    let mut seen = HashSet::new();
    found.retain(|(_, excerpt)| seen.insert((excerpt.path.clone(), excerpt.line)));
    found
}

/// `text` with only the product's code left. Its lines stay where they are.
pub(super) fn bare(text: &str, language: Language) -> String {
    let tests = if language == Language::Rust { rust_tests::ranges(text) } else { Vec::new() };
    let text = tokens::blanked(text, tests);
    let comments =
        tokens::with_comments(&text, language).into_iter().filter(|token| token.kind == Kind::Comment);
    tokens::blanked(&text, comments.map(|comment| comment.range()))
}

fn by_rule(rule: &'static Suspicious, code: &[Code]) -> Vec<(&'static str, Excerpt)> {
    let applies = |Code { file, .. }: &&Code| {
        let is_chosen = match &rule.files {
            Some(paths) => paths.is_in(&file.path),
            None => Language::of(&file.path) != Some(Language::Data),
        };
        is_chosen && (file.role == Role::Code || rule.in_tests && !file.is_allowed)
    };
    let code: Vec<&Code> = code.iter().filter(applies).collect();
    // Counted over all files, so that moving or reformatting such code is no finding.
    let before: usize = code.iter().map(|code| rule.patterns.find_in(&code.before).count()).sum();
    if code.iter().map(|code| rule.patterns.find_in(&code.after).count()).sum::<usize>() <= before {
        return Vec::new();
    }
    let old: HashSet<&str> = code.iter().flat_map(|code| code.file.old().lines()).map(str::trim).collect();
    let places = code.iter().flat_map(|Code { file, after, .. }| {
        let line_at =
            |offset: usize| after.as_bytes()[..offset].iter().filter(|byte| **byte == b'\n').count();
        rule.patterns.find_in(after).take(before + MOST_OF_A_RULE).map(move |found| {
            let spaces =
                after.as_bytes()[found.clone()].iter().take_while(|byte| byte.is_ascii_whitespace()).count();
            let first = line_at(found.start + spaces);
            Excerpt::added(&file.path, file.new_text(), first, line_at(found.end - 1).max(first))
        })
    });
    let is_new = |excerpt: &Excerpt| excerpt.lines.iter().any(|(_, line)| !old.contains(line.trim()));
    let (new, repeated): (Vec<Excerpt>, Vec<Excerpt>) = places.partition(is_new);
    let shown = if new.is_empty() { repeated } else { new };
    shown.into_iter().take(MOST_OF_A_RULE).map(|excerpt| (rule.does.as_str(), excerpt)).collect()
}
