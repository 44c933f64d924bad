//! Citations in an agent's text: `path:line`, perhaps with a quotation, and web addresses.

use std::fmt;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

/// Of files, and of web addresses, in one text.
pub const MOST: usize = 500;
const LONGEST_PATH: usize = 300;
const LONGEST_QUOTATION: usize = 600;
/// `example.com:443` is a host and a port.
const HOST_ENDINGS: [&str; 12] =
    ["com", "org", "net", "io", "dev", "ai", "app", "edu", "gov", "local", "internal", "example"];

/// A stored type: see `store::event`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Citations {
    pub files: Vec<Citation>,
    /// They are listed, and never fetched.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Citation {
    pub path: String,
    /// The first and the last.
    pub lines: (usize, usize),
    /// With each run of white space as one space.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quotation: Option<String>,
    /// What the check found wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

impl Citations {
    pub fn broken(&self) -> impl Iterator<Item = &Citation> {
        self.files.iter().filter(|citation| citation.fault.is_some())
    }
}

impl fmt::Display for Citation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (first, last) = self.lines;
        if last > first {
            write!(f, "{}:{first}-{last}", self.path)
        } else {
            write!(f, "{}:{first}", self.path)
        }
    }
}

impl Citation {
    /// The same wherever it is repeated.
    pub fn identity(&self) -> String {
        self.quotation.as_ref().map_or(self.to_string(), |quotation| format!("{self} \"{quotation}\""))
    }

    /// Whether it can only mean a file. `Makefile:3` counts if there is one, and `redis:6379` does not.
    pub fn names_a_file(&self) -> bool {
        let Some((_, ending)) = self.path.rsplit_once('.') else { return false };
        ending.starts_with(|c: char| c.is_ascii_alphabetic())
            && ending.chars().all(|c| c.is_ascii_alphanumeric())
            && (self.path.contains('/') || !HOST_ENDINGS.contains(&ending))
    }

    /// Its path, then what is left if words before it were taken for a part of it: up to a space, or in a script that
    /// sets none.
    pub fn readings(&self) -> impl Iterator<Item = &str> {
        let ends = self.path.match_indices(|c: char| c == ' ' || !c.is_ascii());
        [&*self.path].into_iter().chain(ends.map(|(at, end)| &self.path[at + end.len()..]))
    }

    /// What is wrong with it, if `text` is its file's. A quotation must touch the cited lines.
    pub fn fault_in(&self, text: &str) -> Option<String> {
        let ((first, last), count) = (self.lines, text.lines().count());
        if first == 0 || last > count {
            return Some(format!("the file has {count} line{}", if count == 1 { "" } else { "s" }));
        }
        let (mut flat, mut starts) = (String::new(), Vec::new());
        for line in text.lines() {
            starts.push(flat.len());
            flat.extend(line.split_whitespace().flat_map(|word| [word, " "]));
        }
        let line_at = |offset: usize| starts.partition_point(|start| *start <= offset);
        let quotation = self.quotation.as_ref()?.replace('…', "...");
        // A sentence's own full stop or comma often stands inside the marks.
        let mut pieces = quotation.split("...").map(|piece| piece.trim().trim_end_matches(['.', ',']));
        let opening = pieces.find(|piece| !piece.is_empty())?;
        let places: Vec<(usize, usize)> = flat
            .match_indices(opening)
            .map(|(at, _)| (line_at(at), line_at(at + opening.len() - 1)))
            .collect();
        match places.first().filter(|_| pieces.all(|piece| flat.contains(piece))) {
            None => Some("the quotation is not in the file".to_owned()),
            Some(_) if places.iter().any(|(from, to)| *from <= last && *to >= first) => None,
            Some((line, _)) => Some(format!("the quotation is on line {line}")),
        }
    }
}

/// All that could be a citation, each once, unchecked.
pub fn find(text: &str) -> Citations {
    let (mut files, mut links) = (IndexSet::new(), IndexSet::new());
    let mut past = 0;
    for (at, sign) in text.match_indices([':', '#']) {
        if at < past || sign == "#" && !text[at + 1..].starts_with('L') {
            continue;
        }
        let (before, after) = (&text[..at], &text[at + 1..]);
        if after.starts_with("//") {
            let scheme = ["https", "http"].into_iter().find(|scheme| before.ends_with(scheme));
            past = at
                + 1
                + after.find(|c: char| c.is_whitespace() || "<>\"`)]".contains(c)).unwrap_or(after.len());
            let link =
                scheme.map(|scheme| text[at - scheme.len()..past].trim_end_matches(['.', ',', ';', '*']));
            links.extend(link.filter(|link| link.len() <= 2000 && links.len() < MOST).map(str::to_owned));
        } else if files.len() < MOST {
            files.extend(citation_at(before, after));
        }
    }
    Citations { files: files.into_iter().collect(), links: links.into_iter().collect() }
}

fn citation_at(before: &str, after: &str) -> Option<Citation> {
    // As in a link to a forge: `#L3-L5`.
    fn line(text: &str) -> Option<(usize, &str)> {
        number(text.strip_prefix('L').unwrap_or(text))
    }
    let (first, rest) = line(after)?;
    let (last, rest) = rest.strip_prefix(['-', '–']).and_then(line).unwrap_or((first, rest));
    // A column.
    let rest = rest.strip_prefix(':').and_then(number).map_or(rest, |(_, rest)| rest);
    if rest.starts_with(|c: char| c.is_ascii_alphabetic())
        || rest.strip_prefix('.').and_then(number).is_some()
    {
        return None;
    }
    let near = &before[before.ceil_char_boundary(before.len().saturating_sub(LONGEST_PATH))..];
    let bare = path_at_end(near);
    // Emphasis.
    let bare = if rest.starts_with('_') { bare.trim_start_matches('_') } else { bare };
    // Between backticks a path may have spaces and brackets.
    let enclosed = near.rsplit_once('`').map(|(_, path)| path).filter(|_| rest.starts_with('`'));
    let path = enclosed.filter(|path| !path.contains(['\n', ':', '=', '"'])).unwrap_or(bare);
    let path = path.strip_prefix("./").unwrap_or(path);
    path.contains(char::is_alphabetic).then(|| Citation {
        path: path.to_owned(),
        lines: (first, last.max(first)),
        quotation: quotation(rest),
        fault: None,
    })
}

/// Brackets count where they close before a slash or a dot, as in the routes of `app/(shop)/[id].tsx`.
fn path_at_end(text: &str) -> &str {
    let (mut start, mut open) = (text.len(), 0);
    for (at, c) in text.char_indices().rev() {
        match c {
            ']' | ')' if text[at + 1..].starts_with(['/', '.', ']']) => open += 1,
            '[' | '(' if open > 0 => open -= 1,
            _ if c.is_alphanumeric() || "._-/@+".contains(c) => {}
            _ => break,
        }
        start = if open == 0 { at } else { start };
    }
    &text[start..]
}

fn number(text: &str) -> Option<(usize, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

/// Only what follows at once, in double quotes, is taken for the file's words.
fn quotation(rest: &str) -> Option<String> {
    let inside = rest.trim_start_matches(['`', ')', '*']).strip_prefix([' ', ':', ','])?;
    let inside = inside.trim_start_matches([' ', '(', '—', '–', '-']);
    let inside = inside.strip_prefix("says ").unwrap_or(inside).strip_prefix(['"', '“'])?;
    let inside = &inside[..inside.floor_char_boundary(LONGEST_QUOTATION)];
    // Quoted code may hold quotes of its own. Its start is then enough.
    let words = inside[..inside.find(['"', '”'])?].trim_end_matches('\\').trim_matches('`');
    Some(words.split_whitespace().collect::<Vec<_>>().join(" ")).filter(|words| !words.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Vec<String> {
        find(text).files.iter().filter(|cited| cited.names_a_file()).map(Citation::identity).collect()
    }

    #[test]
    fn citations_are_found_as_models_write_them() {
        let text = "See src/a.rs:12, (./b.py:3-5) and `my dir/[id].tsx:7`. In `c.go:9:14`: “if  err\n!= nil”. \
                    **d.md:2** says \"go\". [e.js:1](e.js) src/a.rs:12. (app/(shop)/[[...id]].tsx:4) _f.py:1_ g.c:L2 h.c#L3-L4 i.md#5";
        let expected = [
            "src/a.rs:12",
            "b.py:3-5",
            "my dir/[id].tsx:7",
            "c.go:9 \"if err != nil\"",
            "d.md:2 \"go\"",
            "e.js:1",
            "app/(shop)/[[...id]].tsx:4",
            "f.py:1",
            "g.c:2",
            "h.c:3-4",
        ];
        assert_eq!(found(text), expected);
    }

    #[test]
    fn times_ports_versions_and_addresses_are_none() {
        let text = "At 16:05, localhost:8080, db.internal:5432, 10.0.0.1:80, python:3.12, 2026-01-28T14:30Z, \
                    postgres://db.shop.de:5432 and <https://example.org/a.rs:3>, https://example.org/b.";
        assert_eq!(found(text), [""; 0]);
        assert_eq!(find(text).links, ["https://example.org/a.rs:3", "https://example.org/b"]);
    }

    #[test]
    fn a_line_must_exist_and_a_quotation_must_touch_it() {
        let fault = |cited: &str| find(cited).files[0].fault_in("one\n\n  let a =\n\tb(\"x\");\nlast");
        for sound in ["f.rs:5", "f.rs:4 \"let a = b(\"x\")\"", "f.rs:1-5 \"one … last.\""] {
            assert_eq!(fault(sound), None, "{sound}");
        }
        assert_eq!(fault("f.rs:4-6").unwrap(), "the file has 5 lines");
        assert_eq!(fault("f.rs:0").unwrap(), "the file has 5 lines");
        assert_eq!(fault("f.rs:1 \"last\"").unwrap(), "the quotation is on line 5");
        assert_eq!(fault("f.rs:1 \"one ... more\"").unwrap(), "the quotation is not in the file");
    }

    #[test]
    fn no_text_makes_it_panic() {
        crate::fuzz::texts(&["`é b.rs:1-2`: “x … y” https://a.b/c d.py:3 \"z\""], |text, _| {
            find(text).files.iter().for_each(|cited| drop(cited.fault_in(text)));
        });
    }
}
