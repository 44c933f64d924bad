//! Keeps secrets out of everything that is stored, shown or sent.
//!
//! A process has one set of them, and forgets none: a gate may print an agent's key, and a `.env` its old password.

mod shapes;
mod sources;
#[cfg(test)]
mod tests;
mod values;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, Input, MatchKind};

use self::sources::Files;
use self::values::Found;
use crate::settings::{Agent, Settings};

/// A shorter value is masked only if it is a password, and only as a whole word: else it would garble replies.
const SHORTEST: usize = 8;

static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(|| {
    let mut known = Known::default();
    known.add(sources::inherited());
    Mutex::new(known)
});

fn known() -> MutexGuard<'static, Known> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Default)]
struct Known {
    files: Files,
    found: BTreeSet<Found>,
    /// What the operator gave to work on.
    tasks: BTreeSet<String>,
    secrets: Secrets,
}

impl Known {
    /// Also adds what has been written to the files since they were read.
    fn add(&mut self, more: Vec<Found>) {
        let before = self.found.len();
        self.found.extend(more.into_iter().chain(self.files.read_if_changed()));
        if self.found.len() > before {
            self.choose();
        }
    }

    fn choose(&mut self) {
        let is_in_task =
            |found: &Found| found.is_guess && self.tasks.iter().any(|task| task.contains(&found.value));
        self.secrets =
            Secrets::new(self.found.iter().filter(|found| !is_in_task(found)).map(|found| &*found.value));
    }
}

/// The values to hide. Passwords in URLs and after `PASSWORD=` are hidden by their shape as well.
#[derive(Clone, Default)]
pub struct Secrets {
    values: Arc<BTreeSet<String>>,
    searcher: Option<AhoCorasick>,
}

impl Secrets {
    pub const MASK: &str = "[redacted]";

    /// Adds the secrets of the settings, of the project's `.env` files, and of the files `copied` into worktrees.
    pub fn learn(project: &Path, settings: &Settings, copied: &[PathBuf]) {
        let mut known = known();
        known.files.add(project, copied);
        known.add(sources::of_settings(settings));
    }

    /// Spares what the operator wrote into `task`, unless its name or its looks say that it is a secret.
    pub fn learn_task(task: &str) {
        let mut known = known();
        if known.tasks.insert(task.to_owned()) {
            known.choose();
        }
    }

    /// Whether redaction alters a task that was learnt.
    pub fn are_in_task() -> bool {
        let known = known();
        known.tasks.iter().any(|task| known.secrets.are_in(task))
    }

    /// All that are known so far.
    pub fn known() -> Self {
        known().secrets.clone()
    }

    /// For a call: adds the agent's own, and what has been written to the files since.
    pub fn of(agent: &Agent) -> Self {
        let mut known = known();
        known.add(sources::of_agent(agent));
        known.secrets.clone()
    }

    fn new<'a>(values: impl IntoIterator<Item = &'a str>) -> Self {
        let values: BTreeSet<String> = values.into_iter().flat_map(|value| forms(value.trim())).collect();
        let build = || AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&values);
        let searcher = (!values.is_empty()).then(|| build().expect("secrets are far smaller than its limit"));
        Self { searcher, values: values.into() }
    }

    pub fn hide(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes(), 0, true).0).into_owned()
    }

    /// Whether `hide` would change the text.
    pub fn are_in(&self, text: &str) -> bool {
        !self.find(text.as_bytes(), true).0.is_empty()
    }

    /// Where secrets are, in order, and how many bytes that is certain for. Unless they are the `last`, more bytes
    /// could turn their end into a secret.
    fn find(&self, bytes: &[u8], last: bool) -> (Vec<Range<usize>>, usize) {
        let (mut found, mut sure) = shapes::find(bytes, last);
        let mut from = 0;
        while let Some(hit) = self.searcher.as_ref().and_then(|all| all.find(Input::new(bytes).range(from..)))
        {
            if hit.len() < SHORTEST && hit.end() == bytes.len() && !last {
                sure = sure.min(hit.start());
            } else if hit.len() >= SHORTEST || is_whole_word(bytes, hit.range()) {
                found.push(hit.range());
            }
            // Another may overlap it.
            from = hit.start() + 1;
        }
        for secret in self.values.iter().map(String::as_bytes).filter(|_| !last) {
            let first = bytes.len().saturating_sub(secret.len() - 1);
            let mut starts = memchr::memchr_iter(secret[0], &bytes[first..]).map(|at| first + at);
            sure = sure.min(starts.find(|&start| secret.starts_with(&bytes[start..])).unwrap_or(sure));
        }
        found.sort_unstable_by_key(|secret| secret.start);
        for secret in found.iter().rev() {
            if secret.contains(&sure) {
                sure = secret.start;
            }
        }
        (found, sure)
    }

    /// The bytes after the first `passed` with secrets masked, and where in `bytes` that ends.
    fn mask<'a>(&self, bytes: &'a [u8], passed: usize, last: bool) -> (Cow<'a, [u8]>, usize) {
        let (found, sure) = self.find(bytes, last);
        let (mut masked, mut done, sure) = (Vec::new(), passed, sure.max(passed));
        for secret in found.into_iter().filter(|secret| secret.start < sure && secret.end > passed) {
            if secret.start >= done || masked.is_empty() {
                masked.extend_from_slice(&bytes[done..secret.start.max(done)]);
                masked.extend_from_slice(Self::MASK.as_bytes());
            }
            done = done.max(secret.end);
        }
        let rest = &bytes[done.min(sure)..sure];
        (if masked.is_empty() { rest.into() } else { [&masked, rest].concat().into() }, sure)
    }
}

fn is_whole_word(bytes: &[u8], word: Range<usize>) -> bool {
    // The letter of an escape such as `\n` belongs to no word.
    let starts = matches!(bytes[..word.start], [.., b'\\', _])
        || !bytes[..word.start].last().is_some_and(u8::is_ascii_alphanumeric);
    starts && !bytes.get(word.end).is_some_and(u8::is_ascii_alphanumeric)
}

/// A value as it may be printed: itself, inside JSON, and a line at a time.
fn forms(value: &str) -> Vec<String> {
    let json = serde_json::Value::from(value).to_string();
    let lines =
        value.lines().map(str::trim).filter(|line| !line.starts_with("-----") && line.len() >= 2 * SHORTEST);
    let forms = [value, &json[1..json.len() - 1]].into_iter().chain(lines);
    forms.filter(|form| !form.is_empty()).map(str::to_owned).collect()
}

/// Masks one stream, wherever its chunks happen to break.
pub struct Redactor {
    secrets: Secrets,
    held: Vec<u8>,
    /// So many at the start of `held` have been passed on, and are kept only to know a shape by.
    passed: usize,
}

impl Redactor {
    pub fn new(secrets: &Secrets) -> Self {
        Self { secrets: secrets.clone(), held: Vec::new(), passed: 0 }
    }

    /// What is safe to pass on now. After the `last` chunk nothing is held back.
    pub fn pass(&mut self, chunk: &[u8], last: bool) -> Cow<'_, [u8]> {
        // Only a secret that overlaps itself without end could make this much wait.
        const MOST_HELD: usize = 1 << 20;
        self.held.drain(..self.passed.saturating_sub(shapes::LONGEST_PREFIX));
        let last = last || self.held.len() > MOST_HELD;
        self.held.extend_from_slice(chunk);
        let (masked, covered) = self.secrets.mask(&self.held, self.passed.min(shapes::LONGEST_PREFIX), last);
        self.passed = covered;
        masked
    }
}
