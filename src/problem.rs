//! What the user can put right: where it is, what is wrong and what to do next.

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::{Value, json};

use crate::text::one_line;

pub type Result<T, E = Problems> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub kind: ProblemKind,
    pub file: Option<PathBuf>,
    pub line: Option<usize>,
    pub cause: String,
    pub next: String,
}

/// For scripts and other front ends. The words are listed in docs/commands.md.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    InvalidInput,
    NotFound,
    /// The run is not in a state for it.
    Conflict,
    /// Only the operator may do it.
    Forbidden,
    /// An agent, git or the sandbox is missing or failed.
    Unavailable,
    Damaged,
    TooNew,
    Io,
}

impl ProblemKind {
    pub fn refuse<T>(self, cause: impl Into<String>, next: impl Into<String>) -> Result<T> {
        Err(Problem::new(cause, next).of_kind(self).into())
    }
}

impl Problem {
    pub fn new(cause: impl Into<String>, next: impl Into<String>) -> Self {
        Self {
            kind: ProblemKind::InvalidInput,
            file: None,
            line: None,
            cause: cause.into(),
            next: next.into(),
        }
    }

    pub fn of_kind(self, kind: ProblemKind) -> Self {
        Self { kind, ..self }
    }

    pub fn in_file(self, file: impl Into<PathBuf>) -> Self {
        Self { file: Some(file.into()), ..self }
    }

    pub fn at_line(self, line: usize) -> Self {
        Self { line: Some(line), ..self }
    }

    /// `verb` completes "cannot …".
    pub fn io(verb: &str, path: &Path, error: &io::Error) -> Self {
        let next = match error.kind() {
            io::ErrorKind::NotFound => "check the path",
            io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some disk space and try again",
            io::ErrorKind::IsADirectory => "name a file, not a folder",
            _ => "check the path and its permissions, then try again",
        };
        let kind =
            if error.kind() == io::ErrorKind::NotFound { ProblemKind::NotFound } else { ProblemKind::Io };
        Self::new(format!("cannot {verb} it: {error}"), next).of_kind(kind).in_file(path)
    }

    /// The place and the cause, on one line.
    pub fn headline(&self) -> String {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => format!("{}:{line}: {}", file.display(), self.cause),
            (Some(file), None) => format!("{}: {}", file.display(), self.cause),
            (None, _) => self.cause.clone(),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  next: {}", self.headline(), self.next)
    }
}

/// One or more problems, so that a file's errors all come at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    /// `value`, unless something was found wrong on the way to it.
    pub fn or<T>(found: Vec<Problem>, value: T) -> Result<T> {
        if found.is_empty() { Ok(value) } else { Err(Self(found)) }
    }

    /// The first problem, with all of them under `problems`.
    pub fn json(&self) -> Value {
        let each = |problem: &Problem| {
            let Problem { kind, file, line, next, .. } = problem;
            let file = file.as_ref().map(|file| file.to_string_lossy());
            json!({ "kind": kind, "message": problem.headline(), "next": next, "file": file, "line": line })
        };
        let mut error = self.0.first().map(each).unwrap_or_default();
        error["problems"] = self.0.iter().map(each).collect();
        json!({ "error": error })
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each: Vec<String> = self.0.iter().map(Problem::to_string).collect();
        f.write_str(&each.join("\n"))
    }
}

impl std::error::Error for Problems {}

/// Shorthand for refusing input with a single problem that has no file.
pub fn refuse<T>(cause: impl Into<String>, next: impl Into<String>) -> Result<T> {
    ProblemKind::InvalidInput.refuse(cause, next)
}

pub trait IoContext<T> {
    /// Names the file in an I/O error. `verb` completes "cannot …".
    fn context(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn context(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Problem::io(verb, path, &error).into())
    }
}

/// A suggestion, such that another sentence can follow it.
pub fn sentence(text: String) -> String {
    if text.ends_with('?') { text } else { text + "." }
}

/// The next step after a name that is not known: the nearest known one, or else all of them.
pub fn suggest<S: AsRef<str>>(given: &str, known: impl IntoIterator<Item = S>) -> String {
    const MOST_LISTED: usize = 16;
    // Comparing takes the product of two lengths in time and memory, and nobody types a longer name.
    const LONGEST: usize = 100;
    let known: Vec<String> = known.into_iter().map(|name| one_line(name.as_ref(), LONGEST)).collect();
    let given = one_line(given, LONGEST).to_lowercase();
    let nearest = known
        .iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&given, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((_, name)) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "remove it: there is none to choose from".to_owned(),
        None if known.len() > MOST_LISTED => format!("use one of: {}, …", known[..MOST_LISTED].join(", ")),
        None => format!("use one of: {}", known.join(", ")),
    }
}
