//! JSON values that know their place in the text, so that one can be rewritten and all else left as it is.

use std::ops::Range;

use serde::de::IgnoredAny;

use super::{MOST_ITEMS, too_many_items};
use crate::problem::Problem;

pub struct Document<'a> {
    text: &'a str,
    line_ends: Vec<usize>,
}

#[derive(Clone)]
pub struct Value<'a> {
    document: &'a Document<'a>,
    pub place: Range<usize>,
}

pub struct Object<'a> {
    pub value: Value<'a>,
    pub members: Vec<(String, Value<'a>)>,
}

impl<'a> Document<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, line_ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect() }
    }

    pub fn root(&'a self) -> Result<Object<'a>, Problem> {
        self.object_at(0..self.text.len())
    }

    /// The object on each line that is not blank.
    pub fn lines(&'a self) -> impl Iterator<Item = Result<Object<'a>, Problem>> {
        let starts = [0].into_iter().chain(self.line_ends.iter().map(|end| end + 1));
        let lines = starts.zip(self.line_ends.iter().copied().chain([self.text.len()]));
        lines
            .filter(|&(from, to)| !self.text[from..to].trim().is_empty())
            .map(|(from, to)| self.object_at(from..to))
    }

    fn object_at(&'a self, place: Range<usize>) -> Result<Object<'a>, Problem> {
        let text = self.text[place.clone()].trim_end_matches([' ', '\t', '\n']);
        if let Err(error) = serde_json::from_str::<IgnoredAny>(text) {
            let said = error.to_string();
            let cause =
                format!("it is not valid JSON: {}", said.split(" at line ").next().unwrap_or_default());
            let line = self.line_of(place.start) + error.line().saturating_sub(1);
            return Err(
                Problem::new(cause, format!("correct it near column {}", error.column())).at_line(line)
            );
        }
        let end = place.start + text.len();
        Value { document: self, place: end - text.trim_start().len()..end }.object("it")
    }

    fn line_of(&self, at: usize) -> usize {
        self.line_ends.partition_point(|&end| end < at) + 1
    }
}

impl<'a> Value<'a> {
    pub fn raw(&self) -> &'a str {
        &self.document.text[self.place.clone()]
    }

    pub fn line(&self) -> usize {
        self.document.line_of(self.place.start)
    }

    pub fn refuse(&self, cause: impl Into<String>, next: impl Into<String>) -> Problem {
        Problem::new(cause, next).at_line(self.line())
    }

    /// A string's text, a list as bullets, and anything else as it is written: `31.10` is not `31.1`.
    pub fn text(&self) -> String {
        let string =
            |value: &Self| serde_json::from_str(value.raw()).unwrap_or_else(|_| value.raw().to_owned());
        match self.raw().starts_with('[') {
            true => self.parts().map(|item| format!("- {}\n", string(&item))).collect(),
            false => string(self),
        }
    }

    /// `name` is what a message calls it.
    pub fn list(&self, name: &str) -> Result<Vec<Self>, Problem> {
        if !self.raw().starts_with('[') {
            return Err(self.refuse(format!("`{name}` is not a list"), "write its items between `[` and `]`"));
        }
        let items: Vec<Self> = self.parts().take(MOST_ITEMS + 1).collect();
        items.get(MOST_ITEMS).map(Self::line).map_or(Ok(items), |line| Err(too_many_items(line)))
    }

    pub fn object(&self, name: &str) -> Result<Object<'a>, Problem> {
        if !self.raw().starts_with('{') {
            return Err(self.refuse(
                format!("{name} is not a JSON object"),
                "write it as its tool does, between `{` and `}`",
            ));
        }
        let mut parts = self.parts();
        let members = std::iter::from_fn(|| Some((parts.next()?.text(), parts.next()?)));
        Ok(Object { value: self.clone(), members: members.collect() })
    }

    /// The items of a list, or an object's keys and values in turn. The text is known to be valid.
    fn parts(&self) -> impl Iterator<Item = Self> {
        let (document, mut at, end) = (self.document, self.place.start + 1, self.place.end - 1);
        std::iter::from_fn(move || {
            let rest = document.text[at..end].trim_start_matches([' ', '\t', '\n', '\r', ',', ':']);
            let mut values = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
            values.next()?.ok()?;
            let start = end - rest.len();
            at = start + values.byte_offset();
            Some(Self { document, place: start..at })
        })
    }
}

impl<'a> Object<'a> {
    /// Of two equal keys the last counts, as it does for the tools.
    fn member(&self, key: &str) -> Option<&Value<'a>> {
        self.members.iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// `null` is no value.
    pub fn get(&self, key: &str) -> Option<&Value<'a>> {
        self.member(key).filter(|value| value.raw() != "null")
    }

    /// Empty if there is none.
    pub fn text(&self, key: &str) -> String {
        self.get(key).map(|value| value.text().trim().to_owned()).unwrap_or_default()
    }

    pub fn list(&self, key: &str) -> Result<Vec<Value<'a>>, Problem> {
        self.get(key).map_or(Ok(Vec::new()), |value| value.list(key))
    }

    /// Each of these fields that has a text, as a paragraph with its label.
    pub fn paragraphs(&self, fields: &[(&str, &str)]) -> String {
        fields.iter().map(|(key, label)| super::labelled(label, &self.text(key))).collect()
    }

    /// The edit that gives `key` the value `json`. A key that is missing is added after the last.
    pub fn set(&self, key: &str, json: &str) -> (Range<usize>, String) {
        match (self.member(key), self.members.last()) {
            (Some(value), _) => (value.place.clone(), json.to_owned()),
            (None, Some((_, last))) => (last.place.end..last.place.end, format!(", \"{key}\": {json}")),
            (None, None) => (self.value.place.clone(), format!("{{\"{key}\": {json}}}")),
        }
    }
}
