//! The project's files, as `init` reads them.

use std::path::Path;

use serde_json::Value;

use crate::formats::source::{Limit, Source};
use crate::problem::{Problem, Problems, Result};
use crate::service::block_on;
use crate::text::one_line;
use crate::workspace::Repository;

const MANIFEST: Limit = Limit { mebibytes: 8, of: "a manifest" };

pub struct Files<'a> {
    pub folder: &'a Path,
    repository: Option<Repository>,
}

impl<'a> Files<'a> {
    pub fn of(folder: &'a Path) -> Self {
        Self { folder, repository: block_on(Repository::open(folder)).ok() }
    }

    pub fn is_in_repository(&self) -> bool {
        self.repository.is_some()
    }

    pub fn has(&self, name: &str) -> bool {
        self.folder.join(name).is_file()
    }

    pub fn is_tracked(&self, name: &str) -> bool {
        let tracks = |repository: &Repository| block_on(repository.tracks(&self.folder.join(name)));
        self.repository.as_ref().is_some_and(|repository| tracks(repository).unwrap_or(false))
    }

    /// Empty if it is missing or cannot be read.
    pub fn text(&self, name: &str) -> String {
        self.read(name).ok().flatten().unwrap_or_default()
    }

    pub fn json(&self, name: &str) -> Result<Option<Value>> {
        let parse = |text: String| {
            serde_json::from_str(&text).map_err(|error| self.broken(name, error.line(), &error.to_string()))
        };
        self.read(name)?.map(parse).transpose()
    }

    /// As JSON, whose missing keys read as null.
    pub fn toml(&self, name: &str) -> Result<Option<Value>> {
        let parse = |text: String| match text.parse::<toml::Table>() {
            Ok(table) => Ok(serde_json::to_value(table).unwrap_or_default()),
            Err(error) => {
                let before = text.bytes().take(error.span().map_or(0, |span| span.start));
                Err(self.broken(name, before.filter(|byte| *byte == b'\n').count() + 1, error.message()))
            }
        };
        self.read(name)?.map(parse).transpose()
    }

    fn read(&self, name: &str) -> Result<Option<String>> {
        let read = || Source::read(&self.folder.join(name), MANIFEST).map(|source| source.text);
        self.has(name).then(read).transpose()
    }

    fn broken(&self, name: &str, line: usize, cause: &str) -> Problems {
        let problem = Problem::new(one_line(cause, 200), "mend it, then run `watchdeck init` again");
        problem.in_file(self.folder.join(name)).at_line(line.max(1)).into()
    }
}

/// Whether a name from a manifest means nothing to a shell or to YAML.
pub fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
