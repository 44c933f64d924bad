//! Added code that knows that it is tested, by the rules in `rules.toml`.

use std::collections::HashSet;

use super::cases::Literal;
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

/// A new line of code that has a file's name in a string.
pub struct Mention {
    /// Of all its strings, split as paths.
    parts: Vec<String>,
    pub line: Excerpt,
}

impl Mention {
    pub const DOES: &str = "reads the tests' files";

    pub fn all(files: &[File]) -> Vec<Self> {
        let mut found = Vec::new();
        for Code { file, after, .. } in
            files.iter().filter(|file| file.role == Role::Code).filter_map(Code::of)
        {
            let Some(language) = Language::of(&file.path).filter(|_| super::is_source(&file.path)) else {
                continue;
            };
            let old: HashSet<&str> = file.old().lines().map(str::trim).collect();
            for line in tokens::of(&after, language).chunk_by(|one, next| one.line == next.line) {
                let strings = line.iter().filter_map(Literal::of).map(|literal| literal.value);
                let parts: Vec<String> =
                    strings.flat_map(|text| text.split('/').map(str::to_owned).collect::<Vec<_>>()).collect();
                if parts.len() > 1 && parts.iter().any(|part| super::is_data(part)) {
                    let line = Excerpt::added(&file.path, file.new_text(), line[0].line, line[0].line);
                    let is_new = line.lines.iter().any(|(_, text)| !old.contains(text.trim()));
                    found.extend(is_new.then_some(Self { parts, line }));
                }
            }
        }
        found
    }

    /// By the file's name and that of its folder.
    pub fn names(&self, path: &str) -> bool {
        self.parts.windows(2).any(|pair| path.rsplit('/').take(2).eq([&pair[1], &pair[0]]))
    }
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
