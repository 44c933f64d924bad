//! The files that a flow reads and writes itself.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use super::context::Context;
use super::halt::Flow;
use crate::formats::source::PROMPT;
use crate::problem::IoContext;
use crate::store::artifacts::{Draft, hash_file, open_regular, publish, sha256};
use crate::store::event::{Event, FileHash};
use crate::store::folder::{ACTIVITY, RunFolder};
use crate::text::decode;

/// Up to this size, handing a file to another thread takes about as long as reading it.
const SMALL_FILE: u64 = 256 * 1024;

impl Context {
    /// Writes the artifact `name`, once for each `key` and text. An edit by hand is settled before it is replaced.
    /// When a `key` comes to another text than before, what was built on the earlier one runs again.
    pub async fn write(&self, key: &str, name: &str, text: &str) -> Flow {
        let safe = self.redact(text);
        // It may have been written before its secret was known.
        let is_same = |written: &Value| [&*safe, text].iter().any(|text| *written == sha256(text.as_bytes()));
        if self.view().actions.get(key).is_some_and(is_same) {
            return Ok(());
        }
        if self.view().artifacts.contains_key(name) {
            let earlier = self.intact(name).await?;
            if self.view().actions.contains_key(key) {
                self.invalidate(&[&earlier], &[])?;
            }
        }
        let (file, draft) = self.draft(name, safe.into_bytes()).await?;
        draft.commit()?;
        self.record(Event::Wrote { key: Some(key.to_owned()), file })
    }

    /// Adds `text` to the end of the artifact `name`, once for each `key`. An edit that was kept stays in it.
    pub async fn append(&self, key: &str, name: &str, text: &str) -> Flow {
        while !self.view().actions.contains_key(key) {
            let earlier = self.logged(name)?;
            let whole = self.text(&earlier).await + &self.redact(text);
            let (file, draft) = self.draft(name, whole.into_bytes()).await?;
            // Another part of the flow may have appended meanwhile.
            if self.logged(name)? == earlier {
                draft.commit()?;
                self.record(Event::Wrote { key: Some(key.to_owned()), file })?;
            }
        }
        Ok(())
    }

    /// Nothing may be awaited between committing the draft and recording it, or a reader would see an edit.
    pub(super) async fn draft(&self, name: &str, content: Vec<u8>) -> Flow<(FileHash, Draft)> {
        self.ensure_folder()?;
        let name = name.to_owned();
        Ok(self
            .file_work(content.len() as u64, move |folder| Draft::of_artifact(folder, &name, &content))
            .await?)
    }

    /// Makes a finished file the artifact `name`, or with no name syncs it where it lies. Gives its hash.
    pub(super) async fn keep_file(&self, path: &Path, name: Option<String>) -> Flow<String> {
        let (bytes, path) = (self.size_of(path), path.to_owned());
        let keep = move |folder: &RunFolder| {
            let sha256 = hash_file(&path).doing("read", &path)?;
            match name {
                Some(name) => publish(folder, &FileHash { name, sha256: sha256.clone() }, &path)?,
                None => File::open(&path).and_then(|file| file.sync_all()).doing("write", &path)?,
            }
            Ok(sha256)
        };
        self.file_work(bytes, keep).await
    }

    /// Does work on `bytes` of files. If they are many it is done on another thread, so that commands are still taken.
    pub(super) async fn file_work<T: Send + 'static>(
        &self,
        bytes: u64,
        work: impl FnOnce(&RunFolder) -> T + Send + 'static,
    ) -> T {
        if bytes <= SMALL_FILE {
            return work(&self.folder);
        }
        let folder = self.folder.clone();
        self.meanwhile(on_thread(move || work(&folder))).await
    }

    /// Of a file that is named from the run folder; 0 if it is missing.
    pub(super) fn size_of(&self, name: impl AsRef<Path>) -> u64 {
        fs::metadata(self.folder.join(name)).map_or(0, |file| file.len())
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
        let FileHash { name, sha256: logged } = file.clone();
        let read = move |folder: &RunFolder| {
            let mut content = Vec::new();
            open_regular(&folder.join(name)).ok()?.read_to_end(&mut content).ok()?;
            (sha256(&content) == logged).then(|| decode(&content))
        };
        match self.file_work(self.size_of(&file.name), read).await {
            Some(text) => text,
            None => self.await_replay().await,
        }
    }
}

/// Does blocking work on another thread.
pub(super) async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// At most the last `most` bytes of a file that may be growing, and whether more lie before them.
pub(super) fn end_of(path: &Path, most: u64) -> io::Result<(Vec<u8>, bool)> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    let skipped = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(most)))?;
    file.take(most).read_to_end(&mut bytes)?;
    Ok((bytes, skipped > 0))
}
