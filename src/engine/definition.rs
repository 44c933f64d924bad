//! What a run was launched with, frozen in its folder so that later edits cannot change it.

use std::fs;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::formats::source::Source;
use crate::problem::{IoContext, Problem, ProblemKind, Result};
use crate::store::artifacts::sha256;
use crate::store::disk::sync_tree;
use crate::store::event::FileHash;
use crate::store::folder::{RunFolder, definition_name};
use crate::text::decode;

/// A file to freeze.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DefinitionFile {
    pub name: String,
    pub text: String,
}

impl DefinitionFile {
    pub fn json(name: &str, value: &impl Serialize) -> Result<Self> {
        match serde_json::to_string_pretty(value) {
            Ok(json) => Ok(Self { name: name.to_owned(), text: json + "\n" }),
            Err(error) => {
                Err(Problem::new(format!("cannot store {name}: {error}"), "use UTF-8 paths").into())
            }
        }
    }

    /// Nothing reads one of them before the log names it, so they are written in place.
    pub(super) fn write_unsynced(files: &[Self], folder: &RunFolder) -> Result<Vec<FileHash>> {
        let write = |Self { name, text }: &Self| {
            let file = FileHash { name: definition_name(name), sha256: sha256(text.as_bytes()) };
            let path = folder.join(&file.name);
            path.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(&path, text))
                .context("write", &path)
                .map(|()| file)
        };
        files.iter().map(write).collect()
    }

    /// To a run that exists.
    pub(super) fn add(files: &[Self], folder: &RunFolder) -> Result<Vec<FileHash>> {
        let hashes = Self::write_unsynced(files, folder)?;
        sync_tree(&folder.join(definition_name(""))).map(|()| hashes)
    }
}

/// The frozen files of one run. Each is checked against the log as it is read.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub(super) folder: &'a RunFolder,
    pub(super) files: &'a [FileHash],
    /// That of the workflow's scope.
    pub(super) prefix: &'a str,
}

impl Definition<'_> {
    fn name_of(&self, file: &str) -> String {
        definition_name(&format!("{}{file}", self.prefix))
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.iter().any(|file| file.name == self.name_of(name))
    }

    pub fn source(&self, name: &str) -> Result<Source> {
        let name = self.name_of(name);
        let path = self.folder.join(&name);
        let bytes = fs::read(&path).context("read", &path)?;
        if !self.files.contains(&FileHash { name, sha256: sha256(&bytes) }) {
            let next = "undo the edit, or start a new run: a run's definition is fixed at launch";
            return Err(Problem::new("it has changed since the run was launched", next)
                .of_kind(ProblemKind::Damaged)
                .in_file(path)
                .into());
        }
        Ok(Source { path, text: decode(&bytes) })
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let Source { path, text } = self.source(name)?;
        serde_json::from_str(&text).map_err(|error| {
            Problem::new(error.to_string(), "upgrade watchdeck")
                .of_kind(ProblemKind::TooNew)
                .in_file(path)
                .at_line(error.line())
                .into()
        })
    }
}
