//! The files that a flow reads and writes itself.

use std::fs;

use super::context::Context;
use super::halt::Flow;
use crate::formats::library::{PROMPT, Source};
use crate::problem::{IoContext, Problem};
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
        let file = self.intact(name).await?;
        self.text(&file)
    }

    /// The reasoning and tool use that the agent of a finished step showed, unless it is too long to quote.
    pub fn activity(&self, key: &str) -> Option<String> {
        let call = self.view().steps.get(key)?.call()?;
        Source::read(&self.folder.join(call).join(ACTIVITY), PROMPT).ok().map(|source| source.text)
    }

    fn text(&self, file: &FileHash) -> Flow<String> {
        let path = self.folder.join(&file.name);
        let content = fs::read(&path).doing("read", &path)?;
        if sha256(&content) != file.sha256 {
            let problem =
                Problem::new("it has changed since it was recorded", "undo the edit, or start a new run");
            return Err(problem.in_file(path).into());
        }
        Ok(decode(&content))
    }
}
