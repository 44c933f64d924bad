//! A pane may show keys that watchdeck was never given, so they are also hidden by their looks.

use crate::agents::Secrets;
use crate::text::inert;

const MASK: &str = "[redacted]";
const KEY_PREFIXES: &[&str] =
    &["sk-", "sk_", "ghp_", "gho_", "ghs_", "github_pat_", "glpat-", "xox", "AKIA", "AIza", "eyJ"];
const LABELS: &[&str] = &["key", "token", "secret", "password", "bearer"];
const SHORTEST_KEY: usize = 16;
const SHORTEST_LABELLED: usize = 8;

pub fn redact(text: &str) -> String {
    let text = Secrets::known().hide(&inert(text));
    text.lines().map(redact_by_pattern).collect::<Vec<_>>().join("\n")
}

fn redact_by_pattern(line: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || "=:\"'`,;()&?".contains(c);
    let mut shown = String::new();
    for piece in line.split_inclusive(is_separator) {
        let word = piece.trim_end_matches(is_separator);
        let label = shown.trim_end_matches(is_separator);
        let is_assigned = shown[label.len()..].contains(['=', ':']) || label.ends_with("Bearer");
        let is_labelled = is_assigned && LABELS.iter().any(|end| label.to_lowercase().ends_with(end));
        let is_key = word.len() >= SHORTEST_KEY && KEY_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
        shown.push_str(if is_key || is_labelled && word.len() >= SHORTEST_LABELLED { MASK } else { word });
        shown.push_str(&piece[word.len()..]);
    }
    shown
}
