//! Keeps secrets out of everything that is stored, shown or sent.
//!
//! A process has one set of them, which only grows: a gate may print an agent's key, and a `.env` its old password.

mod shapes;
mod sources;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, Input, MatchKind};

use self::sources::Files;
use crate::settings::{Agent, Settings};

const MASK: &[u8] = b"[redacted]";
/// Shorter values are placeholders such as `none`; masking them would garble replies.
const SHORTEST: usize = 8;

static KNOWN: LazyLock<Mutex<(Secrets, Files)>> =
    LazyLock::new(|| Mutex::new((Secrets::default().with(sources::inherited()), Files::default())));

fn known() -> MutexGuard<'static, (Secrets, Files)> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The values to hide. Passwords in URLs and after `PASSWORD=` are hidden by their shape as well.
#[derive(Clone, Default)]
pub struct Secrets {
    values: Arc<BTreeSet<String>>,
    searcher: Option<AhoCorasick>,
}

impl Secrets {
    /// Adds the secrets of the settings, of the project's `.env` files, and of the files `copied` into worktrees.
    pub fn learn(project: &Path, settings: &Settings, copied: &[PathBuf]) {
        let (secrets, files) = &mut *known();
        files.add(project, copied);
        *secrets = secrets.with(sources::of_settings(settings).into_iter().chain(files.read_if_changed()));
    }

    /// All that are known so far.
    pub fn known() -> Self {
        known().0.clone()
    }

    /// For a call: adds the agent's own, and what has been written to the files since.
    pub fn of(agent: &Agent) -> Self {
        let (secrets, files) = &mut *known();
        *secrets = secrets.with(sources::of_agent(agent).into_iter().chain(files.read_if_changed()));
        secrets.clone()
    }

    fn with(&self, more: impl IntoIterator<Item = String>) -> Self {
        let forms = more.into_iter().flat_map(|value| forms(value.trim()));
        let new: Vec<String> =
            forms.filter(|form| form.len() >= SHORTEST && !self.values.contains(form)).collect();
        if new.is_empty() {
            return self.clone();
        }
        let values: BTreeSet<String> = self.values.iter().cloned().chain(new).collect();
        let searcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&values);
        Self {
            searcher: Some(searcher.expect("secrets are far smaller than its limit")),
            values: values.into(),
        }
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
            found.push(hit.range());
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
                masked.extend_from_slice(MASK);
            }
            done = done.max(secret.end);
        }
        let rest = &bytes[done.min(sure)..sure];
        (if masked.is_empty() { rest.into() } else { [&masked, rest].concat().into() }, sure)
    }
}

/// A value as it may be printed: itself, inside JSON, and a line at a time.
fn forms(value: &str) -> Vec<String> {
    let json = serde_json::Value::from(value).to_string();
    let lines =
        value.lines().map(str::trim).filter(|line| !line.starts_with("-----") && line.len() >= 2 * SHORTEST);
    let forms = [value, &json[1..json.len() - 1]].into_iter().chain(lines);
    forms.filter(|_| value.len() >= SHORTEST).map(str::to_owned).collect()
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
