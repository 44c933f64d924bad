//! Reads the project's plans into a queue, and says why each other one is left out. It costs no tokens.

mod dependencies;
mod files;
mod lists;
mod unread;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::files::Found;
pub use self::lists::ListItem;
pub use self::unread::{no_work, unread};
use crate::flows::task::Task;
use crate::formats::gates::Gate;
use crate::formats::plan::{self, Document, Head, Standing};
use crate::problem::{Problem, Problems, Result};
use crate::settings::Autodev;
use crate::text::one_line;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// From the project. For a task of a list, `FILE#ID`.
    pub file: String,
    pub title: String,
    /// 0 runs first.
    pub priority: u8,
    /// Its title, body and fields, as Markdown.
    pub brief: String,
    pub gates: Vec<Gate>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes_tests: Vec<String>,
    /// See [`Task::plan_stamp`].
    pub stamp: String,
    /// From the project.
    pub done_folder: Option<String>,
    /// The stamps of the plans that it depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub builds_on: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<ListItem>,
    /// Of one from GitHub: the branch of its pull request, or its issue.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    pub file: String,
    /// Of one that only waits for another.
    pub title: Option<String>,
    pub reason: String,
    pub finished: bool,
}

impl Skipped {
    fn held(file: String, reason: String) -> Self {
        Self { file, title: None, reason, finished: false }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Scan {
    /// In running order.
    pub queue: Vec<Plan>,
    pub skipped: Vec<Skipped>,
}

/// A file, before its dependencies are looked at.
struct Entry {
    file: String,
    /// Its id and slug.
    names: Vec<String>,
    /// None if it cannot be read.
    stamp: Option<String>,
    state: State,
}

enum State {
    Ready {
        plan: Box<Plan>,
        dependencies: Vec<String>,
        prerequisites: Vec<String>,
    },
    /// A task list with unfinished tasks.
    List(Scan),
    Held(String),
    Finished(String),
    /// In a `done` folder: it can be depended on, and is not listed.
    Filed,
}

impl Plan {
    pub fn has_file(&self) -> bool {
        self.branch.is_none() && self.issue.is_none()
    }

    /// The file that it is written in.
    pub fn path(&self) -> &str {
        self.item.as_ref().map_or(&self.file, |item| &item.list.name)
    }
}

/// `landed` holds the stamps that are on the branch.
pub fn scan(project: &Path, settings: &Autodev, landed: &HashSet<String>) -> Scan {
    scan_copy(project, project, settings, landed)
}

/// `copy` has the project's plans as they are on some branch, and none of its other files.
pub fn scan_copy(copy: &Path, project: &Path, settings: &Autodev, landed: &HashSet<String>) -> Scan {
    let (found, mut skipped) = files::find(copy, &settings.surfaces);
    let read = |found: Found| {
        lists::entry(copy, project, &found, landed).unwrap_or_else(|| entry(copy, found, settings, landed))
    };
    let entries: Vec<Entry> = found.into_iter().map(read).collect();
    let (holds, dependency_stamps) =
        (dependencies::holds(&entries), dependencies::dependency_stamps(&entries));
    let mut queue = Vec::new();
    for ((Entry { file, state, .. }, hold), builds_on) in
        entries.into_iter().zip(holds).zip(dependency_stamps)
    {
        match (state, hold) {
            (State::Filed, _) => {}
            (State::List(tasks), _) => {
                queue.extend(tasks.queue);
                skipped.extend(tasks.skipped);
            }
            (State::Finished(reason), _) => {
                skipped.push(Skipped { finished: true, ..Skipped::held(file, reason) })
            }
            (State::Held(reason), _) => skipped.push(Skipped::held(file, reason)),
            (State::Ready { plan, .. }, Some(reason)) => {
                skipped.push(Skipped { title: Some(plan.title), ..Skipped::held(file, reason) })
            }
            (State::Ready { plan, .. }, None) => queue.push(Plan { builds_on, ..*plan }),
        }
    }
    queue.sort_by_cached_key(|plan| (plan.priority, file_name(plan.path()).to_owned()));
    Scan { queue, skipped }
}

/// Where a change can alter the scan. They need not exist.
pub fn folders(project: &Path, settings: &Autodev) -> Vec<PathBuf> {
    let mut places = Vec::new();
    for surface in &settings.surfaces {
        places.extend(surface.done.iter().map(|done| project.join(done)));
        // A `TODO.md` is no reason to watch the whole project.
        for pattern in &surface.patterns {
            let plain =
                pattern.split('/').take_while(|part| globset::escape(part) == *part && !part.contains('\\'));
            places.push(plain.fold(project.join(&surface.input), |place, part| place.join(part)));
        }
    }
    places
}

/// Of every file that counts as a plan, from the project.
pub fn globs(settings: &Autodev) -> Vec<String> {
    let mut globs = Vec::new();
    for surface in &settings.surfaces {
        for folder in [&surface.input].into_iter().chain(&surface.done) {
            globs.extend(surface.patterns.iter().map(|pattern| join(&globset::escape(folder), pattern)));
        }
    }
    globs
}

fn entry(project: &Path, found: Found, settings: &Autodev, landed: &HashSet<String>) -> Entry {
    let Found { file, is_filed, done_folder, .. } = found;
    let path = project.join(&file);
    let read = || -> Result<(Vec<String>, Option<String>, State)> {
        let document = Document::new(&path, &plan::read_bytes(&path)?)?;
        let standing = |word: &str| plan::standing(word, &settings.ready_statuses);
        let is_ready = |head: &Head| {
            head.status.as_ref().is_some_and(|status| standing(&status.word) == Standing::Ready)
        };
        let (head, work) = document.read(is_ready);
        let [stamp, of_body] = stamps_of(&file, &document, &head);
        let Head { status, names, .. } = head;
        let said = |word: &str| format!("its status is `{}`", one_line(word, 60));
        let state = match (work, status) {
            (Ok(_), Some(status)) if standing(&status.word) == Standing::Finished => {
                State::Finished(said(&status.word))
            }
            _ if landed.contains(&stamp) => State::Finished("its commit is already on the branch".to_owned()),
            _ if landed.contains(&of_body) => State::Finished(
                "its commit is already on the branch, going by its body (if its front matter asks for new work, \
                 say so in the body)"
                    .to_owned(),
            ),
            (Err(problems), _) => State::Held(unreadable(&problems)),
            (Ok(Some(plan::Work { hold: Some(problem), .. })), _) => State::Held(reason(&problem)),
            (Ok(Some(plan::Work { title, priority, dependencies, prerequisites, gates, changes_tests, brief, .. })), _) => {
                let plan = Plan { file: file.clone(), title, priority, brief, gates, changes_tests, stamp: stamp.clone(), done_folder, ..Plan::default() };
                State::Ready { plan: Box::new(plan), dependencies, prerequisites }
            }
            (Ok(None), Some(status)) => State::Held(said(&status.word)),
            (Ok(None), None) if document.has_front_matter() => State::Held("it has no status".to_owned()),
            (Ok(None), None) => {
                State::Held("it has no front matter between `---` lines, so no status".to_owned())
            }
        };
        Ok((names, Some(stamp), state))
    };
    let (names, stamp, state) =
        read().unwrap_or_else(|problems| (Vec::new(), None, State::Held(unreadable(&problems))));
    Entry { file, names, stamp, state: if is_filed { State::Filed } else { state } }
}

/// The plan's stamp, and that of its body alone, by which version 0.1.0 knew every plan.
pub fn stamps(file: &str, document: &Document) -> [String; 2] {
    stamps_of(file, document, &document.read(|_| false).0)
}

fn stamps_of(file: &str, document: &Document, head: &Head) -> [String; 2] {
    [&format!("{}{}", document.body, head.stated_task), &document.body]
        .map(|text| Task::plan_stamp(file, text))
}

fn unreadable(problems: &Problems) -> String {
    format!("unreadable: {}", problems.0.iter().take(3).map(reason).collect::<Vec<_>>().join("; "))
}

fn reason(problem: &Problem) -> String {
    let line = problem.line.map(|line| format!("line {line}: ")).unwrap_or_default();
    format!("{line}{} ({})", problem.cause, problem.next)
}

fn file_name(file: &str) -> &str {
    file.rsplit_once('/').map_or(file, |(_, name)| name)
}

fn folder_of(file: &str) -> &str {
    file.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Either may be empty.
fn join(folder: &str, rest: &str) -> String {
    format!("{folder}/{rest}").trim_matches('/').to_owned()
}

#[cfg(test)]
mod tests;
