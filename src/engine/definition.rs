//! What a run was launched with, frozen in its folder so that later edits cannot change it.

use std::collections::BTreeSet;
use std::fs::{self, File};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::formats::source::Source;
use crate::problem::{IoContext, Problem, Result};
use crate::store::artifacts::sha256;
use crate::store::event::FileHash;
use crate::store::folder::{RunFolder, definition_name};
use crate::text::decode;

/// A file to freeze.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frozen {
    pub name: String,
    pub text: String,
}

impl Frozen {
    pub fn json(name: &str, value: &impl Serialize) -> Result<Self> {
        match serde_json::to_string_pretty(value) {
            Ok(json) => Ok(Self { name: name.to_owned(), text: json + "\n" }),
            Err(error) => {
                Err(Problem::new(format!("cannot store {name}: {error}"), "use UTF-8 paths").into())
            }
        }
    }

    /// Nothing reads one of them before the log names it, so they are written in place.
    pub(super) fn write_all(files: &[Self], folder: &RunFolder) -> Result<Vec<FileHash>> {
        let (mut hashes, mut paths, mut folders) = (Vec::new(), Vec::new(), BTreeSet::new());
        for Self { name, text } in files {
            let file = FileHash { name: definition_name(name), sha256: sha256(text.as_bytes()) };
            let path = folder.join(&file.name);
            let parent = path.parent().unwrap_or(&path).to_owned();
            fs::create_dir_all(&parent).and_then(|()| fs::write(&path, text)).doing("write", &path)?;
            folders.insert(parent);
            paths.push(path);
            hashes.push(file);
        }
        for path in paths.iter().chain(&folders) {
            File::open(path).and_then(|file| file.sync_all()).doing("write", path)?;
        }
        Ok(hashes)
    }
}

/// The frozen files of one run. Each is checked against the log as it is read.
#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub(super) folder: &'a RunFolder,
    pub(super) files: &'a [FileHash],
}

impl Definition<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.files.iter().any(|file| file.name == definition_name(name))
    }

    pub fn source(&self, name: &str) -> Result<Source> {
        let name = definition_name(name);
        let path = self.folder.join(&name);
        let bytes = fs::read(&path).doing("read", &path)?;
        if !self.files.contains(&FileHash { name, sha256: sha256(&bytes) }) {
            let next = "undo the edit, or start a new run: a run's definition is fixed at launch";
            return Err(Problem::new("it has changed since the run was launched", next).in_file(path).into());
        }
        Ok(Source { path, text: decode(&bytes) })
    }

    pub fn json<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let Source { path, text } = self.source(name)?;
        serde_json::from_str(&text).map_err(|error| {
            Problem::new(error.to_string(), "upgrade watchdeck").in_file(path).at_line(error.line()).into()
        })
    }
}
