//! The tests inside a Rust source file.

use std::ops::Range;

use indexmap::IndexMap;

use super::tokens::{self, Kind, Language, Token, closing};

/// Deeper modules are taken for code.
const DEEPEST: usize = 16;
const TEST_ATTRIBUTES: [&str; 6] = ["test", "rstest", "test_case", "quickcheck", "bench", "proptest"];

/// The items of one module that exist only for tests.
#[derive(Default)]
struct Module {
    items: Vec<Range<usize>>,
    /// Where more could be added.
    end: usize,
}

/// Where the items are that exist only for tests, in order.
pub fn ranges(text: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<_> = modules(text).into_values().flat_map(|module| module.items).collect();
    ranges.sort_by_key(|range| range.start);
    ranges
}

/// `code` with the tests of `other` in place of its own.
pub fn with_tests_of(code: &str, other: &str) -> String {
    let (theirs, mut edits) = (modules(other), Vec::new());
    for (name, own) in modules(code) {
        let wanted = theirs.get(&name).map_or(&[][..], |module| &module.items);
        let mut wanted = wanted.iter().map(|range| &other[range.clone()]);
        // One for one, so that the layout stays where the items do.
        edits
            .extend(own.items.into_iter().map(|range| (range, wanted.next().unwrap_or_default().to_owned())));
        edits.extend(wanted.map(|item| (own.end..own.end, format!("\n{item}\n"))));
    }
    edits.sort_by_key(|(range, _)| range.start);
    let (mut text, mut done) = (String::new(), 0);
    for (range, with) in edits {
        text.extend([&code[done..range.start], &with]);
        done = range.end;
    }
    text + &code[done..]
}

/// Each test function, as its name and its code without white space.
pub fn functions(text: &str) -> Vec<(&str, String)> {
    let (tokens, mut found, mut at) = (tokens::of(text, Language::Rust), Vec::new(), 0);
    while at < tokens.len() {
        let (attributes, body) = attributes(&tokens, at);
        at = body.max(at + 1);
        if attributes.iter().any(|attribute| marks_test(attribute)) && body < tokens.len() {
            at = item_end(&tokens, body) + 1;
            let item = &tokens[body..at];
            let name = item.iter().skip_while(|token| token.text != "fn").nth(1);
            found.extend(name.map(|name| (name.text, attributes.concat() + &joined(item))));
        }
    }
    found
}

/// The names of the modules that are declared only for tests and lie in other files.
pub fn test_modules(text: &str) -> impl Iterator<Item = &str> {
    let name = |range: Range<usize>| text[range].strip_suffix(';')?.rsplit_once("mod ").map(|(_, name)| name);
    ranges(text).into_iter().filter_map(name)
}

/// By their path in the file.
fn modules(text: &str) -> IndexMap<String, Module> {
    let mut found = IndexMap::new();
    scan(&tokens::with_comments(text, Language::Rust), String::new(), text.len(), &mut found);
    found
}

fn scan(tokens: &[Token], path: String, end: usize, found: &mut IndexMap<String, Module>) {
    let (mut items, mut at) = (Vec::new(), 0);
    while at < tokens.len() {
        let (attributes, body) = attributes(tokens, at);
        if body >= tokens.len() {
            break;
        }
        let last = item_end(tokens, body);
        let item = &tokens[body..=last];
        if attributes.iter().any(|attribute| marks_test(attribute) || is_for_tests(attribute)) {
            items.push(tokens[at].start..tokens[last].range().end);
        } else if let Some(open) = item.iter().position(|token| token.text == "{")
            && let [.., keyword, name] = &item[..open]
            && keyword.text == "mod"
            && open + 1 < item.len()
            && path.matches(':').count() < DEEPEST
        {
            scan(&item[open + 1..item.len() - 1], format!("{path}:{}", name.text), tokens[last].start, found);
        }
        at = last + 1;
    }
    found.insert(path, Module { items, end });
}

/// The attributes from `at` on, without white space, and where the item itself starts.
fn attributes(tokens: &[Token], mut at: usize) -> (Vec<String>, usize) {
    let mut found = Vec::new();
    loop {
        match &tokens[at..] {
            [comment, ..] if comment.text.starts_with("///") => at += 1,
            [comment, ..] if comment.kind == Kind::Comment && !found.is_empty() => at += 1,
            [hash, open, ..] if (hash.text, open.text) == ("#", "[") => {
                let close = closing(tokens, at + 1);
                found.push(joined(&tokens[at + 2..close.max(at + 2)]));
                at = close + 1;
            }
            _ => return (found, at),
        }
    }
}

/// The index of its last token. A comment, and an attribute of the whole module, are items of their own.
fn item_end(tokens: &[Token], mut at: usize) -> usize {
    match &tokens[at..] {
        [comment, ..] if comment.kind == Kind::Comment => return at,
        [hash, _, _, ..] if hash.text == "#" => return closing(tokens, at + 2),
        _ => {}
    }
    loop {
        let opener = tokens[at].text;
        at = if tokens[at].nesting() > 0 { closing(tokens, at) } else { at };
        let Some(next) = tokens.get(at + 1) else { return at };
        if opener == ";" || opener == "{" && next.text != ";" {
            return at;
        }
        at += 1;
    }
}

fn marks_test(attribute: &str) -> bool {
    let name = attribute.split('(').next().and_then(|path| path.rsplit(':').next());
    name.is_some_and(|name| TEST_ATTRIBUTES.contains(&name))
}

fn is_for_tests(attribute: &str) -> bool {
    ["cfg(test)", "cfg(doctest)"].contains(&attribute)
        || attribute.starts_with("cfg(all(")
            && (attribute.contains("all(test,") || attribute.ends_with(",test))"))
}

fn joined(tokens: &[Token]) -> String {
    tokens.iter().map(|token| token.text).collect()
}
