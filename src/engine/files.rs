//! The files that a workflow reads and writes itself.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use serde_json::Value;

use super::context::RunContext;
use super::interrupt::Interrupt;
use super::scope::Scope;
use crate::problem::IoContext;
use crate::store::artifacts::{Draft, hash_file, open_regular, publish, sha256};
use crate::store::event::{Event, FileHash};
use crate::store::folder::RunFolder;
use crate::text::decode;

/// Up to this size, handing a file to another thread takes about as long as reading it.
const SMALL_FILE: u64 = 256 * 1024;

impl Scope {
    /// Writes the artifact `name`, once for each `key` and text. The operator is asked about an edit by hand before
    /// it is replaced. When a `key` comes to another text than before, what was built on the earlier one runs again.
    pub async fn write(&self, key: &str, name: &str, text: &str) -> Result<(), Interrupt> {
        let (run, key, name) = (&self.run, self.full_name(key), self.full_name(name));
        let safe = run.redact(text);
        // It may have been written before its secret was known.
        let is_same = |written: &Value| [&*safe, text].iter().any(|text| *written == sha256(text.as_bytes()));
        if run.view().effects.get(&key).is_some_and(is_same) {
            return Ok(());
        }
        let mut earlier = None;
        if let Ok(file) = run.logged(&name) {
            let content = run.content(&file).await;
            if run.view().effects.contains_key(&key) {
                run.invalidate(&[&file], &[])?;
            }
            earlier = Some((file.sha256, content));
        }
        let (file, draft) = run.draft(&name, safe.into_bytes(), earlier).await?;
        draft.commit()?;
        run.record(Event::Wrote { key: Some(key), file })
    }

    /// Adds `text` to the end of the artifact `name`, once for each `key`. An edit that was kept stays in it.
    pub async fn append(&self, key: &str, name: &str, text: &str) -> Result<(), Interrupt> {
        let (run, key, name) = (&self.run, self.full_name(key), self.full_name(name));
        while !run.view().effects.contains_key(&key) {
            let earlier = run.logged(&name)?;
            let content = run.content(&earlier).await;
            let whole = decode(&content) + &run.redact(text);
            let (file, draft) =
                run.draft(&name, whole.into_bytes(), Some((earlier.sha256.clone(), content))).await?;
            // Another branch may have appended meanwhile.
            if run.logged(&name)? == earlier {
                draft.commit()?;
                run.record(Event::Wrote { key: Some(key.clone()), file })?;
            }
        }
        Ok(())
    }

    /// The artifact's text as it is now, which on a replay may be later than the workflow has come.
    pub async fn read(&self, name: &str) -> Result<String, Interrupt> {
        Ok(decode(&self.run.content(&self.run.logged(&self.full_name(name))?).await))
    }
}

impl RunContext {
    /// Nothing may be awaited between committing the draft and recording it, or a reader would see an edit.
    /// `earlier` is the hash and the content of the version that it replaces.
    pub(super) async fn draft(
        &self,
        name: &str,
        content: Vec<u8>,
        earlier: Option<(String, Vec<u8>)>,
    ) -> Result<(FileHash, Draft), Interrupt> {
        self.ensure_folder()?;
        let (name, bytes) = (name.to_owned(), content.len() as u64);
        let draft = move |folder: &RunFolder| {
            Draft::of_artifact(
                folder,
                &name,
                &content,
                earlier.as_ref().map(|(hash, content)| (&**hash, &**content)),
            )
        };
        Ok(self.file_work(bytes, draft).await?)
    }

    /// Makes a finished file the artifact `name`, or with no name syncs it where it lies. Gives its hash.
    pub(super) async fn keep_file(&self, path: &Path, name: Option<String>) -> Result<String, Interrupt> {
        let (bytes, path) = (self.size_of(path), path.to_owned());
        let keep = move |folder: &RunFolder| {
            let sha256 = hash_file(&path).context("read", &path)?;
            match name {
                Some(name) => publish(folder, &FileHash { name, sha256: sha256.clone() }, &path)?,
                None => File::open(&path).and_then(|file| file.sync_all()).context("write", &path)?,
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
        on_thread(move || work(&folder)).await
    }

    /// Of a file that is named from the run folder; 0 if it is missing.
    pub(super) fn size_of(&self, name: impl AsRef<Path>) -> u64 {
        fs::metadata(self.folder.join(name)).map_or(0, |file| file.len())
    }

    /// Of an artifact that matches the log. Over an edit, this waits until the operator has decided.
    pub(super) async fn content(&self, file: &FileHash) -> Vec<u8> {
        let FileHash { name, sha256: logged } = file.clone();
        let read = move |folder: &RunFolder| {
            let mut content = Vec::new();
            open_regular(&folder.join(name)).ok()?.read_to_end(&mut content).ok()?;
            (sha256(&content) == logged).then_some(content)
        };
        match self.file_work(self.size_of(&file.name), read).await {
            Some(content) => content,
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
