//! Reads YAML into a value, or into all of its problems. No other module touches the YAML crate.
//!
//! A reader that returns `None` has already noted why, so callers carry on and find the next fault.
//! A scalar is the text that was written until it is read as something else.

mod tree;

use std::cell::RefCell;
use std::ops::RangeInclusive;

use self::tree::{Tree, Value};
use super::source::Source;
use crate::problem::{Problem, Problems, Result, suggest};
use crate::text::one_line;

/// Hands the document to `reader`. Its value counts only if nothing was refused on the way.
pub fn read<T>(source: &Source, reader: impl FnOnce(Node<'_>) -> Option<T>) -> Result<T> {
    const MESSAGE_WIDTH: usize = 400;
    let mut problems = RefCell::new(Vec::new());
    let value = match tree::parse(&source.text, problems.get_mut()) {
        Ok(tree) => reader(Node { tree: &tree, key: "", problems: &problems }),
        Err(problem) => {
            problems.get_mut().push(problem);
            None
        }
    };
    let mut problems = problems.into_inner();
    match value {
        Some(value) if problems.is_empty() => return Ok(value),
        None if problems.is_empty() => problems.push(Problem::new("it is incomplete", "fill it in")),
        _ => {}
    }
    // The parser puts what is missing at the end of a file on the line after its last.
    let last_line = source.text.lines().count().max(1);
    for problem in &mut problems {
        if problem.file.is_none() {
            (problem.file, problem.line) =
                (Some(source.path.clone()), problem.line.map(|line| line.min(last_line)));
        }
        // Messages quote the file, whose text may be huge or hold escape sequences.
        problem.cause = one_line(&problem.cause, MESSAGE_WIDTH);
        problem.next = one_line(&problem.next, MESSAGE_WIDTH);
    }
    problems.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    problems.dedup();
    Err(Problems(problems))
}

/// One value of a document.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    tree: &'a Tree,
    key: &'a str,
    problems: &'a RefCell<Vec<Problem>>,
}

impl<'a> Node<'a> {
    pub fn line(self) -> usize {
        self.tree.line
    }

    /// The key that it, or the list that it is in, stands under.
    pub fn key(self) -> &'a str {
        self.key
    }

    /// Notes a problem on this value's line.
    pub fn report(self, cause: impl Into<String>, next: impl Into<String>) {
        self.problems.borrow_mut().push(Problem::new(cause, next).at_line(self.line()));
    }

    /// [`Self::report`], for a reader that gives up on the value.
    pub fn refuse<T>(self, cause: impl Into<String>, next: impl Into<String>) -> Option<T> {
        self.report(cause, next);
        None
    }

    /// The value of `result`, or its problems noted: on this line, unless they name a file of their own.
    pub fn accept<T>(self, result: Result<T>) -> Option<T> {
        let place =
            |problem: Problem| if problem.file.is_some() { problem } else { problem.at_line(self.line()) };
        result.map_err(|found| self.problems.borrow_mut().extend(found.0.into_iter().map(place))).ok()
    }

    /// The text if it is one, with no complaint otherwise: for a value that has several shapes.
    pub fn as_text(self) -> Option<&'a str> {
        if let Value::Text(text) = &self.tree.value { Some(text) } else { None }
    }

    /// The items if it is a list, with no complaint otherwise.
    pub fn as_list(self) -> Option<impl Iterator<Item = Self> + use<'a>> {
        matches!(self.tree.value, Value::List(_)).then(|| self.list())
    }

    /// Whether the key was given no value.
    pub fn is_empty(self) -> bool {
        matches!(self.tree.value, Value::Empty)
    }

    /// Any text, a blank one too.
    pub fn any_text(self) -> Option<&'a str> {
        self.as_text().or_else(|| self.mismatch("text"))
    }

    /// A text that is not blank.
    pub fn text(self) -> Option<&'a str> {
        let text = self.any_text()?;
        if text.trim().is_empty() { self.mismatch("text") } else { Some(text) }
    }

    /// A text that is not blank, as one line to show.
    pub fn label(self) -> Option<String> {
        self.text().map(|text| one_line(text, 200))
    }

    /// A text that `parse` understands. `wanted` completes "must be …".
    pub fn parsed<T>(self, wanted: &str, parse: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        self.as_text().and_then(parse).or_else(|| self.mismatch(wanted))
    }

    /// `yes`, `no`, `on` and `off` are text, as in YAML 1.2.
    pub fn flag(self) -> Option<bool> {
        self.parsed("`true` or `false`", |text| text.to_lowercase().parse().ok())
    }

    pub fn whole(self, range: RangeInclusive<u32>) -> Option<u32> {
        let wanted = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(&wanted, |text| text.parse().ok().filter(|number| range.contains(number)))
    }

    pub fn number(self, range: RangeInclusive<f64>) -> Option<f64> {
        let wanted = format!("a number from {} to {}", range.start(), range.end());
        self.parsed(&wanted, |text| text.parse().ok().filter(|number| range.contains(number)))
    }

    pub fn choice<T: Copy>(self, choices: &[(&str, T)]) -> Option<T> {
        let given = self.text()?;
        choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(given)).map(|(_, value)| *value).or_else(
            || {
                let next = self.suggest(given, choices.iter().map(|(name, _)| name));
                self.refuse(format!("{} cannot be `{given}`", self.subject()), next)
            },
        )
    }

    /// The items of a list. Any other value is a list of one.
    pub fn list(self) -> impl ExactSizeIterator<Item = Self> + use<'a> {
        let items = match &self.tree.value {
            Value::List(items) => items,
            _ => std::slice::from_ref(self.tree),
        };
        items.iter().map(move |tree| Self { tree, ..self })
    }

    /// The values of a mapping whose keys the user chooses, in order. No value at all is an empty mapping.
    pub fn entries(self) -> Option<Vec<Self>> {
        match &self.tree.value {
            Value::Mapping(entries) => {
                Some(entries.iter().map(|(key, tree)| Self { tree, key, ..self }).collect())
            }
            Value::Empty => Some(Vec::new()),
            _ => self.mismatch("a mapping of `key: value` lines"),
        }
    }

    /// The values of a mapping or the items of a list, and of anything else none.
    pub fn inner(self) -> Vec<Self> {
        match self.tree.value {
            Value::Mapping(_) => self.entries().unwrap_or_default(),
            Value::List(_) => self.list().collect(),
            _ => Vec::new(),
        }
    }

    /// With numbers and truth values where YAML has them.
    pub fn json(self) -> serde_json::Value {
        match &self.tree.value {
            Value::Empty => serde_json::Value::Null,
            Value::Text(text) => {
                let plain = serde_json::from_str::<serde_json::Value>(&text.to_lowercase()).ok();
                let typed =
                    plain.filter(|value| !self.tree.is_quoted && (value.is_number() || value.is_boolean()));
                typed.unwrap_or_else(|| (**text).into())
            }
            Value::List(_) => self.list().map(Self::json).collect(),
            Value::Mapping(_) => self.inner().into_iter().map(|entry| (entry.key, entry.json())).collect(),
        }
    }

    /// One value of a mapping, whatever its other keys are.
    pub fn get(self, key: &str) -> Option<Self> {
        let Value::Mapping(entries) = &self.tree.value else { return None };
        entries.get_key_value(key).map(|(key, tree)| Self { tree, key, ..self })
    }

    /// A mapping with known keys. Each key that `reader` did not ask for is refused, so it must ask for
    /// all of them before it gives up.
    pub fn fields<T>(self, reader: impl FnOnce(&mut Fields<'a>) -> Option<T>) -> Option<T> {
        let entries = self.entries()?;
        let mut fields = Fields { node: self, known: Vec::new() };
        let value = reader(&mut fields);
        for entry in entries.into_iter().filter(|entry| !fields.known.contains(&entry.key)) {
            entry.report(format!("unknown key `{}`", entry.key), self.suggest(entry.key, &fields.known));
        }
        value
    }

    /// [`suggest`], at a bounded cost: it compares with every known name, and a file can hold thousands
    /// of unknown ones.
    pub fn suggest<S: AsRef<str>>(self, given: &str, known: impl IntoIterator<Item = S>) -> String {
        const MOST_PROBLEMS: usize = 100;
        const MOST_NAMES: usize = 500;
        if self.problems.borrow().len() > MOST_PROBLEMS {
            return "check its spelling".to_owned();
        }
        suggest(given, known.into_iter().take(MOST_NAMES))
    }

    fn subject(self) -> String {
        if self.key.is_empty() { "the document".to_owned() } else { format!("`{}`", self.key) }
    }

    fn mismatch<T>(self, wanted: &str) -> Option<T> {
        let found = match &self.tree.value {
            Value::List(_) => "a list".to_owned(),
            Value::Mapping(_) => "a mapping".to_owned(),
            // `env: KEY=secret` is an easy slip, so what stands in place of a mapping is not repeated.
            Value::Text(_) if wanted.starts_with("a mapping") => "text".to_owned(),
            Value::Text(text) if !text.trim().is_empty() => format!("`{}`", one_line(text, 60)),
            _ => "empty".to_owned(),
        };
        self.refuse(format!("{} is {found}", self.subject()), format!("make it {wanted}"))
    }
}

/// A mapping that remembers which keys were asked for.
pub struct Fields<'a> {
    node: Node<'a>,
    known: Vec<&'static str>,
}

impl<'a> Fields<'a> {
    pub fn get(&mut self, key: &'static str) -> Option<Node<'a>> {
        self.known.push(key);
        self.node.get(key)
    }

    pub fn require(&mut self, key: &'static str) -> Option<Node<'a>> {
        self.get(key)
            .or_else(|| self.node.refuse(format!("`{key}` is missing"), format!("add `{key}:` here")))
    }
}

#[cfg(test)]
mod tests;
