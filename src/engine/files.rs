//! The files that a flow reads and writes itself.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use super::context::Context;
use super::halt::Flow;
use crate::formats::source::PROMPT;
use crate::store::artifacts::{publish_bytes, sha256};
use crate::store::event::{Event, FileHash};
use crate::store::folder::ACTIVITY;
use crate::text::decode;

impl Context {
    /// Writes the artifact `name`, once for each `key` and text. An edit by hand is settled before it is replaced.
    /// When a `key` comes to another text than before, what was built on the earlier one runs again.
    pub async fn write(&self, key: &str, name: &str, text: &str) -> Flow {
        if self.view().actions.get(key).is_some_and(|written| *written == sha256(text.as_bytes())) {
            return Ok(());
        }
        if self.view().artifacts.contains_key(name) {
            let earlier = self.intact(name).await?;
            if self.view().actions.contains_key(key) {
                self.invalidate(&[&earlier], &[])?;
            }
        }
        let file = publish_bytes(&self.folder, name, text.as_bytes())?;
        self.record(Event::Wrote { key: Some(key.to_owned()), file })
    }

    /// Adds `text` to the end of the artifact `name`, once for each `key`. An edit that was kept stays in it.
    pub async fn append(&self, key: &str, name: &str, text: &str) -> Flow {
        if self.view().actions.contains_key(key) {
            return Ok(());
        }
        self.write(key, name, &(self.read(name).await? + text)).await
    }

    /// The artifact's text as it is now, which on a replay may be later than the flow has come.
    pub async fn read(&self, name: &str) -> Flow<String> {
        Ok(self.text(&self.logged(name)?).await)
    }

    /// The reasoning and tool use that the agent of a finished step showed, unless it is too long to quote.
    pub fn activity(&self, key: &str) -> Option<String> {
        let call = self.view().steps.get(key)?.call()?;
        PROMPT.read(&self.folder.join(call).join(ACTIVITY)).ok().map(|bytes| decode(&bytes))
    }

    /// The text of an artifact that matches the log. Over an edit, this waits until that is settled.
    pub(super) async fn text(&self, file: &FileHash) -> String {
        match fs::read(self.folder.join(&file.name)) {
            Ok(content) if sha256(&content) == file.sha256 => decode(&content),
            _ => self.await_replay().await,
        }
    }
}

/// At most the last `most` bytes of a file that may be growing, and whether more lie before them.
pub(super) fn end_of(path: &Path, most: u64) -> io::Result<(Vec<u8>, bool)> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let skipped = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
    file.take(most).read_to_end(&mut bytes)?;
    Ok((bytes, skipped > 0))
}
