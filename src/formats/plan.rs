//! A plan: Markdown with front matter. Many tools write these, so keys that are not ours pass.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use super::front_matter;
use super::gates::Gate;
use super::source::{Limit, Source};
use super::yaml::{self, Node};
use crate::problem::{IoContext, Problem, Result};
use crate::text::one_line;

const LIMIT: Limit = Limit { mebibytes: 1, of: "a plan" };
const STATUS_KEYS: [&str; 2] = ["status", "lifecycle_state"];
const DEPENDENCY_KEYS: [&str; 3] = ["depends_on", "dependencies", "blocked_by"];
const SECTIONS: [(&str, &str); 3] =
    [("done_condition", "Done when"), ("acceptance_criteria", "Acceptance criteria"), ("steps", "Steps")];
const READY: [&str; 7] = ["ready", "active", "approved", "planned", "prioritized", "open", "todo"];
const FINISHED: [&str; 5] = ["done", "complete", "completed", "validated", "archived"];
const USUAL_PRIORITY: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Ready,
    Finished,
    Other,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Status {
    pub key: String,
    /// As written.
    pub word: String,
    pub line: usize,
}

/// What other plans need to know of one. Faults in its other fields do not touch it.
#[derive(Debug, Default)]
pub struct Head {
    pub status: Option<Status>,
    /// Its id and slug.
    pub names: Vec<String>,
}

/// What a plan asks for.
#[derive(Debug)]
pub struct Work {
    pub title: String,
    pub priority: u8,
    pub dependencies: Vec<String>,
    pub gates: Vec<Gate>,
    pub brief: String,
}

pub struct Document {
    front: Option<Source>,
    pub body: String,
}

pub fn standing(word: &str, also_ready: &[String]) -> Standing {
    let word = bare(word);
    if FINISHED.contains(&word.as_str()) {
        Standing::Finished
    } else if READY.contains(&word.as_str()) || also_ready.iter().any(|ready| bare(ready) == word) {
        Standing::Ready
    } else {
        Standing::Other
    }
}

/// Case, spaces, `-` and `_` change neither a status nor a key.
fn bare(word: &str) -> String {
    word.to_lowercase().replace(|c: char| c.is_whitespace() || c == '-' || c == '_', "")
}

/// `P1`, `1` or `high`, by the first word, as in `P1 (high)`. Lower goes first.
pub fn rank(priority: &str) -> Option<u32> {
    let word = priority.split_whitespace().next()?.to_lowercase();
    let named = ["critical", "high", "medium", "low"].into_iter().zip(0..).find(|(name, _)| *name == word);
    named.map(|(_, rank)| rank).or_else(|| word.strip_prefix('p').unwrap_or(&word).parse().ok())
}

/// The file's bytes. It looks first, since opening a pipe would wait for ever.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let found = fs::metadata(path).doing(if path.is_symlink() { "follow" } else { "read" }, path)?;
    if !found.is_file() {
        return Err(Problem::new("it is not a regular file", "move it away").in_file(path).into());
    }
    LIMIT.read(path)
}

impl Document {
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self> {
        let source = Source::decode(path, bytes)?;
        let (front, body) = front_matter::split(&source);
        Ok(Self { front, body: body.to_owned() })
    }

    /// Its head, and its work if `is_wanted` says so of the head. With no front matter it has neither.
    pub fn read(&self, is_wanted: impl FnOnce(&Head) -> bool) -> (Head, Result<Option<Work>>) {
        let mut head = Head::default();
        let Some(front) = &self.front else { return (head, Ok(None)) };
        let work = yaml::read(front, |root| {
            root.entries()?;
            let names = ["id", "slug"].into_iter().filter_map(|key| given(root, key)?.as_text());
            head.names = names.map(str::to_owned).collect();
            if let Some(node) = STATUS_KEYS.into_iter().find_map(|key| given(root, key)) {
                let word = node.text()?.trim().to_owned();
                head.status = Some(Status { key: node.key().to_owned(), word, line: node.line() });
            }
            if is_wanted(&head) { self.work(root, &front.path).map(Some) } else { Some(None) }
        });
        (head, work)
    }

    pub fn has_front_matter(&self) -> bool {
        self.front.is_some()
    }

    fn work(&self, root: Node<'_>, path: &Path) -> Option<Work> {
        let items = |key| given(root, key).into_iter().flat_map(Node::list).filter(|item| !is_blank(*item));
        let dependencies = DEPENDENCY_KEYS.into_iter().flat_map(items).filter_map(Node::text);
        let dependencies = dependencies.map(|name| name.trim().to_owned()).collect();
        let commands = items("fitness_functions").filter_map(|item| {
            ["command", "check", "run"].into_iter().find_map(|key| item.get(key)).unwrap_or(item).text()
        });
        let gates =
            commands.zip(1..).map(|(command, n)| Gate::enforced(&format!("fitness-{n}"), command.trim()));
        let gates = gates.collect();
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let title = given(root, "title").and_then(Node::as_text).or_else(|| self.heading()).unwrap_or(&stem);
        Some(Work {
            title: one_line(title, 200),
            dependencies,
            gates,
            brief: self.brief(root),
            priority: given(root, "priority").map_or(Some(USUAL_PRIORITY), priority)?,
        })
    }

    /// Only one above any code block, where `# ` may open a comment.
    fn heading(&self) -> Option<&str> {
        let prose = self.body.lines().take_while(|line| !line.starts_with("```"));
        prose
            .filter_map(|line| line.strip_prefix('#')?.strip_prefix(char::is_whitespace))
            .find(|title| !title.trim().is_empty())
    }

    fn brief(&self, root: Node<'_>) -> String {
        let mut brief = self.body.trim().to_owned();
        for (key, heading) in SECTIONS {
            let Some(node) = given(root, key) else { continue };
            let mut section = String::new();
            match node.as_text() {
                // Some tools keep a count there.
                Some(text) if key == "steps" && text.parse::<u32>().is_ok() => {}
                Some(text) => section.push_str(text),
                None => outline(node, "", &mut section),
            }
            if !section.is_empty() {
                let _ = write!(brief, "\n\n## {heading}\n\n{}", section.trim());
            }
        }
        brief.trim_start().to_owned()
    }
}

fn is_blank(node: Node<'_>) -> bool {
    node.is_empty() || node.as_text().is_some_and(|text| text.trim().is_empty())
}

/// As spelt here if that is there, or else in another spelling such as `dependsOn`.
fn given<'a>(root: Node<'a>, key: &str) -> Option<Node<'a>> {
    let wanted = bare(key);
    let respelt = || root.entries()?.into_iter().find(|entry| bare(entry.key()) == wanted);
    root.get(key).or_else(respelt).filter(|node| !is_blank(*node))
}

fn priority(node: Node<'_>) -> Option<u8> {
    node.parsed("P0 to P4, 0 to 4, critical, high, medium or low", |text| {
        rank(text).filter(|rank| *rank <= 4)?.try_into().ok()
    })
}

/// Lists and mappings as a Markdown list.
fn outline(node: Node<'_>, indent: &str, out: &mut String) {
    let deeper = format!("{indent}  ");
    let hanging = |text: &str| text.trim().replace('\n', &format!("\n{deeper}"));
    for item in node.list().filter(|item| !is_blank(*item)) {
        if let Some(text) = item.as_text() {
            let _ = writeln!(out, "{indent}- {}", hanging(text));
        } else if item.as_list().is_some() {
            outline(item, &deeper, out);
        } else {
            for entry in item.entries().unwrap_or_default() {
                let line = format!("{}: {}", entry.key(), entry.as_text().unwrap_or_default());
                let _ = writeln!(out, "{indent}- {}", hanging(&line));
                if entry.as_text().is_none() {
                    outline(entry, &deeper, out);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn work(front: &str) -> Work {
        let document = Document::new("a.md".as_ref(), format!("---\n{front}\n---\n#\u{a0}Title").as_bytes());
        document.unwrap().read(|head| head.status.is_some()).1.unwrap().unwrap()
    }

    #[test]
    fn the_spelling_of_a_key_loses_nothing() {
        let work =
            work("Status: ready\ndependsOn: a\nBlocked-By: [b]\nPRIORITY: High\nfitnessFunctions: make");
        assert_eq!((work.dependencies.join(" "), work.priority, work.gates.len()), ("a b".to_owned(), 1, 1));
        assert_eq!(work.title, "Title");
    }

    #[test]
    fn a_list_of_one_may_stand_in_a_list() {
        assert!(work("lifecycleState: ready\nsteps: [a, [b]]").brief.ends_with("- a\n  - b"));
    }
}
