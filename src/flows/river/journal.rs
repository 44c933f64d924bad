//! Adding to a river's journal, wherever it lies. No byte that is there ever changes.

use std::cell::{Ref, RefCell};
use std::path::{Path, PathBuf};

use crate::engine::{Interrupt, Scope};
use crate::formats::journal::{Index, Journal};
use crate::formats::source::{PROMPT, Source};
use crate::problem::Result;
use crate::store::artifacts::replace_file;
use crate::text::{decode, encode_like, with_line_feeds};

pub const NAME: &str = "journal.md";

pub fn read(path: &Path) -> Result<(String, Journal)> {
    let source = Source::read(path, PROMPT)?;
    let journal = Journal::parse(&source)?;
    Ok((source.text, journal))
}

/// The run's own journal, and the file outside that it is a copy of.
pub struct JournalFile<'a> {
    scope: &'a Scope,
    outside: Option<PathBuf>,
    index: RefCell<Index>,
}

impl<'a> JournalFile<'a> {
    pub fn new(scope: &'a Scope, outside: Option<PathBuf>) -> Self {
        Self { scope, outside, index: RefCell::default() }
    }

    /// For the run's result.
    pub fn path(&self) -> String {
        self.outside.as_ref().map_or(NAME.to_owned(), |path| path.display().to_string())
    }

    /// The journal as it is now, with whatever others have added. For use inside an effect.
    pub async fn current(&self, key: &str) -> Result<Source, Interrupt> {
        let own = self.scope.read(NAME).await?;
        let Some(path) = self.outside.as_ref().filter(|path| path.exists()) else {
            return Ok(Source { path: self.scope.run.folder.join(self.scope.full_name(NAME)), text: own });
        };
        let source = Source::read(path, PROMPT)?;
        if source.text != own {
            Journal::parse(&source)?;
            self.scope.write(&format!("{key}/copy"), NAME, &source.text).await?;
        }
        Ok(source)
    }

    /// Of the `current` journal.
    pub async fn index(&self, key: &str) -> Result<Ref<'_, Index>, Interrupt> {
        let source = self.current(key).await?;
        self.index.borrow_mut().update(source)?;
        Ok(self.index.borrow())
    }

    /// Appends and syncs `entry`, once.
    pub async fn append(&self, key: &str, entry: &str) -> Result<(), Interrupt> {
        let append = async || {
            let own = self.scope.read(NAME).await?.into_bytes();
            let before = match self.outside.as_ref().filter(|path| path.exists()) {
                Some(path) => PROMPT.read(path)?,
                None => own,
            };
            let after = extended(before, entry);
            if let Some(path) = &self.outside {
                replace_file(&path.canonicalize().unwrap_or(path.to_owned()), &after[..])?;
            }
            self.scope.write(&format!("{key}/copy"), NAME, &with_line_feeds(&decode(&after))).await
        };
        self.scope.effect(key, append).await
    }
}

/// `journal` with `entry` at its end, in its own encoding and line endings.
fn extended(mut journal: Vec<u8>, entry: &str) -> Vec<u8> {
    let text = decode(&journal);
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let entry = entry.replace('\n', newline);
    // It is there already if a crash came between writing it and recording so.
    if !text.ends_with(&entry) {
        let gap = if text.is_empty() || text.ends_with('\n') { "" } else { newline };
        journal.extend(encode_like(&journal, &format!("{gap}{entry}")));
    }
    journal
}
