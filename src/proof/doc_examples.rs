//! The examples in Rust's doc comments and Python's docstrings, which are run as tests.

use std::collections::HashMap;
use std::ops::Range;

use indexmap::IndexMap;

use super::tokens::{self, Kind, Language, Token};

const DEFINERS: [&str; 11] =
    ["fn", "struct", "enum", "trait", "type", "const", "static", "mod", "macro_rules", "def", "class"];
/// How far from its comment an item's name is sought.
const NEAR: usize = 200;

/// The name of the item that a comment describes, and how many of that name came before.
type Owner<'a> = (&'a str, usize);

/// `code` with the comments of `other` wherever their examples differ.
pub fn with_examples_of(code: &str, other: &str, language: Language) -> String {
    let (theirs, mut text, mut done) = (comments(other, language), String::new(), 0);
    for (owner, range) in comments(code, language) {
        let wanted = theirs.get(&owner).map(|range| &other[range.clone()]);
        if let Some(wanted) = wanted.filter(|wanted| examples(wanted) != examples(&code[range.clone()])) {
            text.extend([&code[done..range.start], wanted]);
            done = range.end;
        }
    }
    text + &code[done..]
}

/// Whether `after` has an example for an item that had no comment in `before`.
pub fn has_new_owner(before: &str, after: &str, language: Language) -> bool {
    let old = comments(before, language);
    let is_new = |(owner, range): (Owner, Range<usize>)| {
        !old.contains_key(&owner) && !examples(&after[range]).is_empty()
    };
    comments(after, language).into_iter().any(is_new)
}

/// The lines of `text` between fences, and from each `>>>` to the next blank line.
pub fn examples(text: &str) -> Vec<&str> {
    let (mut is_fenced, mut is_session) = (false, false);
    let is_rust = text.starts_with("//");
    let lines = text.lines().map(|line| line.trim().trim_start_matches(['/', '!']).trim());
    let is_example = |line: &&str| {
        let is_fence = is_rust && line.starts_with("```");
        is_fenced ^= is_fence;
        is_session = line.starts_with(">>>") || is_session && !line.is_empty();
        is_fence || is_fenced || is_session
    };
    lines.filter(is_example).collect()
}

fn comments(text: &str, language: Language) -> IndexMap<Owner<'_>, Range<usize>> {
    let is_doc = |token: &Token| {
        token.kind == Kind::Comment
            && match language {
                Language::Rust => token.text.starts_with("///") || token.text.starts_with("//!"),
                _ => !token.text.starts_with('#'),
            }
    };
    let tokens = tokens::with_comments(text, language);
    let (mut found, mut counts, mut at) = (IndexMap::new(), HashMap::<&str, usize>::new(), 0);
    for run in
        tokens.chunk_by(|one, next| is_doc(one) && is_doc(next) && one.text.get(..3) == next.text.get(..3))
    {
        let (before, after) = (&tokens[at.max(NEAR) - NEAR..at], &tokens[at + run.len()..]);
        at += run.len();
        if !is_doc(&run[0]) {
            continue;
        }
        let name = match language {
            _ if run[0].text.starts_with("//!") => None,
            Language::Rust => after.windows(2).take(NEAR).find(|pair| defines(pair)),
            _ => before.windows(2).rfind(|pair| defines(pair)),
        };
        let name = name.map_or("", |pair| pair[1].text);
        let count = counts.entry(name).or_default();
        found.insert((name, *count), run[0].start..run[run.len() - 1].range().end);
        *count += 1;
    }
    found
}

fn defines(pair: &[Token]) -> bool {
    DEFINERS.contains(&pair[0].text) && !DEFINERS.contains(&pair[1].text)
}
