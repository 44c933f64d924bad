//! Adding to a river's journal, wherever it lies. No byte that is there ever changes.

use std::path::Path;

use crate::engine::{Context, Flow};
use crate::formats::journal::Journal;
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
pub struct Logbook<'a> {
    pub ctx: &'a Context,
    pub outside: Option<&'a Path>,
}

impl Logbook<'_> {
    /// The journal as it is now, with whatever others have added. For use inside an action.
    pub async fn current(&self, key: &str) -> Flow<Journal> {
        let own = self.ctx.read(NAME).await?;
        let Some(path) = self.outside.filter(|path| path.exists()) else {
            return Ok(Journal::parse(&Source { path: self.ctx.folder.join(NAME), text: own })?);
        };
        let (text, journal) = read(path)?;
        if text != own {
            self.ctx.write(&format!("{key}/copy"), NAME, &text).await?;
        }
        Ok(journal)
    }

    /// Appends and syncs `entry`, once.
    pub async fn append(&self, key: &str, entry: &str) -> Flow {
        let append = async || {
            let own = self.ctx.read(NAME).await?.into_bytes();
            let before = match self.outside.filter(|path| path.exists()) {
                Some(path) => PROMPT.read(path)?,
                None => own,
            };
            let after = extended(before, entry);
            if let Some(path) = self.outside {
                replace_file(&path.canonicalize().unwrap_or(path.to_owned()), &after[..])?;
            }
            self.ctx.write(&format!("{key}/copy"), NAME, &with_line_feeds(&decode(&after))).await
        };
        self.ctx.action(key, append).await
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
