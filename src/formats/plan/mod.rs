//! A plan: Markdown with front matter. Many tools write these, so keys that are not ours pass.

mod brief;
mod fields;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::Path;

use self::brief::Body;
use self::fields::{all, bare, given, is_blank};
use super::front_matter;
use super::gates::{COMMAND_KEYS, Gate};
use super::progress::{self, Progress};
use super::source::{Limit, Source};
use super::yaml::{self, Node};
use crate::problem::{IoContext, Problem, Result};
use crate::text::one_line;

const LIMIT: Limit = Limit { mebibytes: 1, of: "a plan" };
const READY: [&str; 7] = ["ready", "active", "approved", "planned", "prioritized", "open", "todo"];
/// No setting makes these ready.
const FINISHED: [&str; 5] = ["done", "complete", "completed", "validated", "archived"];
/// Keys that say, with `true` or a date, that a plan is not to be run.
const FLAGS: &[&str] = &[
    "done",
    "completed",
    "archived",
    "cancelled",
    "canceled",
    "draft",
    "done_at",
    "completed_at",
    "completed_on",
    "closed_at",
    "archived_at",
    "cancelled_at",
];
/// Keys that say so with anything but a denial.
const REASONS: &[&str] = &["blocked", "superseded_by", "replaced_by", "duplicate_of"];
const CHANGES_TESTS: &str = "changes_tests";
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
    /// Its title and task, if its body has none but the front matter has. Empty otherwise.
    pub stated_task: String,
}

/// What a plan asks for.
#[derive(Debug)]
pub struct Work {
    pub title: String,
    pub priority: u8,
    pub dependencies: Vec<String>,
    /// Dependencies only if they name a plan.
    pub prerequisites: Vec<String>,
    pub gates: Vec<Gate>,
    pub changes_tests: Vec<String>,
    pub brief: String,
    /// Why it is not to be run as it stands.
    pub hold: Option<Problem>,
}

pub struct Document {
    front: Option<Source>,
    pub body: String,
}

pub fn standing(word: &str, also_ready: &[String]) -> Standing {
    let bare_word = bare(word);
    if FINISHED.contains(&bare_word.as_str()) {
        Standing::Finished
    } else if READY.contains(&bare_word.as_str()) || also_ready.iter().any(|ready| bare(ready) == bare_word) {
        Standing::Ready
    } else if progress::of(word) == Progress::Finished {
        Standing::Finished
    } else {
        Standing::Other
    }
}

/// `P1`, `1` or `high`, by the first word, as in `P1 (high)`. Lower goes first.
pub fn rank(priority: &str) -> Option<u32> {
    let word = priority.split_whitespace().find(|word| word.contains(char::is_alphanumeric))?.to_lowercase();
    let names = ["critical urgent highest", "high", "medium med normal", "low", "lowest"];
    let named = names.into_iter().zip(0..).find(|(names, _)| names.split(' ').any(|name| name == word));
    named.map(|(_, rank)| rank).or_else(|| word.strip_prefix('p').unwrap_or(&word).parse().ok())
}

/// The file's bytes. It looks first, since opening a pipe would wait for ever.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let found = fs::metadata(path).context(if path.is_symlink() { "follow" } else { "read" }, path)?;
    if !found.is_file() {
        return Err(Problem::new("it is not a regular file", "move it away").in_file(path).into());
    }
    LIMIT.read(path)
}

impl Document {
    pub fn new(path: &Path, bytes: &[u8]) -> Result<Self> {
        Ok(Self::of(&Source::decode(path, bytes)?))
    }

    pub fn of(source: &Source) -> Self {
        let (front, body) = front_matter::split(source);
        Self { front, body: body.to_owned() }
    }

    /// Its head, and its work if `is_wanted` says so of the head. With no front matter it has neither.
    pub fn read(&self, is_wanted: impl FnOnce(&Head) -> bool) -> (Head, Result<Option<Work>>) {
        let mut head = Head::default();
        let Some(front) = &self.front else { return (head, Ok(None)) };
        let work = yaml::read(front, |root| {
            root.entries()?;
            head.names =
                all(root, fields::NAMES).into_iter().filter_map(Node::as_text).map(str::to_owned).collect();
            if Body::of(&self.body) != Body::Text {
                let title = brief::title(root).map(|title| format!("{title}\n"));
                head.stated_task = title.unwrap_or_default() + &brief::stated_task(root);
            }
            if let Some(&node) = all(root, fields::STATUS).first() {
                let word = node.text()?.trim().to_owned();
                head.status = Some(Status { key: node.key().to_owned(), word, line: node.line() });
            }
            if is_wanted(&head) { self.work(root, &front.path).map(Some) } else { Some(None) }
        });
        (head, work)
    }

    /// For a file whose other fields are not read, and so need not be valid.
    pub fn changes_tests(&self) -> Result<Vec<String>> {
        let front = self.front.as_ref().filter(|front| bare(&front.text).contains(&bare(CHANGES_TESTS)));
        front.map_or(Ok(Vec::new()), |front| yaml::read(front, |root| Some(changes_tests(root))))
    }

    pub fn has_front_matter(&self) -> bool {
        self.front.is_some()
    }

    fn work(&self, root: Node<'_>, path: &Path) -> Option<Work> {
        let items = |keys| all(root, keys).into_iter().flat_map(leaves);
        let name = |item: Node<'_>| item.as_text().map(|name| name.trim().to_owned());
        let dependencies = items(fields::DEPENDENCIES)
            .filter_map(|item| Some(inner(item, &["id", "slug", "plan", "file"]).text()?.trim().to_owned()));
        let commands = commands(root).filter_map(Node::text);
        let gates =
            commands.zip(1..).map(|(command, n)| Gate::enforced(&format!("fitness-{n}"), command.trim()));
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        Some(Work {
            title: one_line(brief::title(root).or_else(|| brief::heading(&self.body)).unwrap_or(&stem), 200),
            dependencies: dependencies.collect(),
            prerequisites: items(fields::PREREQUISITES).filter_map(name).collect(),
            gates: gates.collect(),
            changes_tests: changes_tests(root),
            brief: brief::write(root, &self.body),
            hold: contradiction(root)
                .or_else(|| slip(root))
                .or_else(|| prose_gate(root))
                .or_else(|| self.lacks_task(root)),
            priority: given(root, "priority").map_or(Some(USUAL_PRIORITY), priority)?,
        })
    }

    fn lacks_task(&self, root: Node<'_>) -> Option<Problem> {
        let cause = match Body::of(&self.body) {
            Body::Empty if brief::title(root).is_none() => "it has no task: no title, description or body",
            Body::EmptySections => "it has no task: the sections of its body are empty",
            _ => return None,
        };
        brief::stated_task(root).is_empty().then(|| Problem::new(cause, "write down what is to be done"))
    }
}

/// The items of a list, and of the lists in it: to YAML the link `[[name]]` is two.
fn leaves(node: Node<'_>) -> Vec<Node<'_>> {
    match node.as_list() {
        Some(items) => items.flat_map(leaves).collect(),
        None => Vec::from_iter((!is_blank(node)).then_some(node)),
    }
}

/// What a mapping has under one of `keys`, or else the value itself.
fn inner<'a>(item: Node<'a>, keys: &[&str]) -> Node<'a> {
    keys.iter().find_map(|key| item.get(key)).unwrap_or(item)
}

/// Globs of the tests that the plan may change.
fn changes_tests(root: Node<'_>) -> Vec<String> {
    let glob = |text: &str| {
        let is_flag = ["true", "false", "yes", "no"].contains(&&*bare(text));
        globset::Glob::new(text).ok().filter(|_| !is_flag).map(|_| text.trim().to_owned())
    };
    let items = all(root, &[CHANGES_TESTS]).into_iter().flat_map(leaves);
    items
        .filter(|item| item.as_text() != Some("false"))
        .filter_map(|item| item.parsed("a glob such as `tests/test_cart.py`", glob))
        .collect()
}

fn commands(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    all(root, fields::GATES).into_iter().flat_map(leaves).map(|item| inner(item, COMMAND_KEYS))
}

fn prose_gate(root: Node<'_>) -> Option<Problem> {
    let prose = commands(root).find(|command| command.as_text().is_some_and(fields::is_prose))?;
    let cause = format!("the fitness function `{}` is not a shell command", one_line(prose.as_text()?, 60));
    Some(Problem::new(cause, "write a command, or move it to `acceptance_criteria`").at_line(prose.line()))
}

/// Another field that says, against the status, that the plan is finished or not to be run.
fn contradiction(root: Node<'_>) -> Option<Problem> {
    let statuses = all(root, fields::STATUS);
    let (status, others) = statuses.split_first()?;
    let objects = |word: &str| {
        matches!(progress::of(word), Progress::Finished | Progress::Withdrawn) || bare(word) == "draft"
    };
    let is_set =
        |flag: &Node<'_>| flag.as_text().is_some_and(|text| progress::of_answer(text) == Progress::Finished);
    let is_reason = |item: &Node<'_>| {
        let first = item.as_text().and_then(|text| text.split([' ', ',', '.']).next()).map(bare);
        first.is_some_and(|word| {
            !["", "—", "0", "false", "n/a", "no", "none", "not", "nothing"].contains(&&*word)
        })
    };
    let other =
        others.iter().copied().chain(given(root, "state")).find(|other| other.as_text().is_some_and(objects));
    let other = other.or_else(|| all(root, FLAGS).into_iter().find(is_set));
    let other = other
        .or_else(|| all(root, REASONS).into_iter().find(|field| leaves(*field).iter().any(is_reason)))?;
    let said =
        |node: Node<'_>| one_line(&format!("{}: {}", node.key(), node.as_text().unwrap_or_default()), 80);
    let cause = format!("`{}` and `{}` disagree", said(*status), said(other));
    Some(Problem::new(cause, "correct one of them").at_line(other.line()))
}

fn slip(root: Node<'_>) -> Option<Problem> {
    let (field, meant) = fields::misspelt(root)?;
    let cause = format!("`{}` is not a key that is read", one_line(field.key(), 60));
    Some(Problem::new(cause, format!("did you mean `{meant}`?")).at_line(field.line()))
}

fn priority(node: Node<'_>) -> Option<u8> {
    node.parsed("P0 to P4, 0 to 4, critical, high, medium or low", |text| {
        rank(text).filter(|rank| *rank <= 4)?.try_into().ok()
    })
}
