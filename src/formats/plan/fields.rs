//! The keys of a plan that steer the queue, in the spellings that tools and people give them.

use crate::formats::yaml::Node;

pub const STATUS: &[&str] = &["status", "lifecycle_state"];
pub const NAMES: &[&str] = &["id", "slug"];
pub const DEPENDENCIES: &[&str] =
    &["depends_on", "dependencies", "blocked_by", "depends", "dependency", "blocked_on"];
/// They hold a plan only where they name another: `requires: Node 20` does not.
pub const PREREQUISITES: &[&str] = &["requires", "prerequisites", "needs", "after", "deps", "blockers"];
pub const GATES: &[&str] = &["fitness_functions", "fitness_function"];
const STEERING: [&[&str]; 5] = [STATUS, NAMES, DEPENDENCIES, GATES, &["priority"]];

/// Case, spaces, `-` and `_` change neither a status nor a key.
pub fn bare(word: &str) -> String {
    word.to_lowercase().replace(|c: char| c.is_whitespace() || c == '-' || c == '_', "")
}

pub fn is_steering(bare_key: &str) -> bool {
    STEERING.into_iter().flatten().any(|key| bare(key) == bare_key)
}

pub fn is_blank(node: Node<'_>) -> bool {
    node.is_empty()
        || node.as_text().is_some_and(|text| text.trim().is_empty())
        || node.as_list().is_some_and(|mut items| items.all(is_blank))
}

/// The values of all these keys in any spelling, such as `dependsOn`, in the order of `keys`.
pub fn all<'a>(root: Node<'a>, keys: &[&str]) -> Vec<Node<'a>> {
    let keys: Vec<String> = keys.iter().map(|key| bare(key)).collect();
    let place = |field: Node<'a>| {
        let key = bare(field.key());
        Some((keys.iter().position(|known| *known == key)?, field))
    };
    let fields = root.entries().unwrap_or_default().into_iter().filter(|field| !is_blank(*field));
    let mut found: Vec<_> = fields.filter_map(place).collect();
    found.sort_by_key(|(at, _)| *at);
    found.into_iter().map(|(_, field)| field).collect()
}

pub fn given<'a>(root: Node<'a>, key: &str) -> Option<Node<'a>> {
    all(root, &[key]).into_iter().next()
}

/// Whether it opens as a sentence does, and no shell command would.
pub fn is_prose(text: &str) -> bool {
    let mut words = text.split_whitespace().map(|word| word.chars().all(char::is_alphabetic).then_some(word));
    let (Some(Some(first)), Some(Some(second))) = (words.next(), words.next()) else { return false };
    first.starts_with(char::is_uppercase)
        || ["all", "the", "every", "each", "no"].contains(&first)
        || ["pass", "passes", "must", "should", "is", "are"].contains(&second)
}

/// A field whose key is a slip for one that steers, with that key.
pub fn misspelt(root: Node<'_>) -> Option<(Node<'_>, &'static str)> {
    let known: Vec<_> = STEERING.into_iter().flatten().map(|key| (bare(key), *key)).collect();
    root.entries()?.into_iter().filter(|field| !is_blank(*field)).find_map(|field| {
        let key = bare(field.key());
        let is_near = |known: &str| {
            // A short key is one slip away from too many words.
            let slips = if known.len() < 8 { 0 } else { 1 + known.len() / 12 };
            key.len().abs_diff(known.len()) <= slips
                && key.get(..1) == known.get(..1)
                && strsim::osa_distance(&key, known) <= slips
        };
        let is_gates = key.strip_prefix("fitness").is_some_and(|rest| match rest {
            "" => field
                .list()
                .filter_map(Node::as_text)
                .any(|text| text.contains([' ', '/']) && !is_prose(text)),
            _ => ["func", "fn", "check", "test", "command", "cmd", "gate"]
                .iter()
                .any(|word| rest.starts_with(word)),
        });
        let meant = known.iter().find(|(known, _)| is_near(known)).map(|(_, key)| *key);
        Some((field, meant.or(is_gates.then_some(GATES[0]))?)).filter(|_| !is_steering(&key))
    })
}
