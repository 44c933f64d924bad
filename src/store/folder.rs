//! Where everything of one run lies.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The exact prompt of a call.
pub const PROMPT: &str = "prompt.md";
/// The agent's text, appended as it streams.
pub const OUTPUT: &str = "output.md";
/// The final reply, present only where it differs from all that was streamed.
pub const REPLY: &str = "reply.md";
/// The id by which the agent's program can go on with the call, if it gave one.
pub const CONVERSATION: &str = "conversation";
/// Reasoning, tool use and stderr, appended as they stream.
pub const ACTIVITY: &str = "activity.log";

/// Touched while a call on another machine works without printing, or waits its turn.
pub const BUSY: &str = "busy";

/// Compared as bytes, which for thousands of runs is many times quicker than by the parts of a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RunFolder(OsString);

impl RunFolder {
    /// `path` must be absolute.
    pub fn at(path: PathBuf) -> Self {
        Self(path.into())
    }

    /// Another run of the same project.
    pub fn sibling(&self, id: &str) -> Self {
        Self::at(self.path().with_file_name(id))
    }

    pub fn path(&self) -> &Path {
        Path::new(&self.0)
    }

    pub fn join(&self, name: impl AsRef<Path>) -> PathBuf {
        self.path().join(name)
    }

    pub fn id(&self) -> String {
        self.path().file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The id without its date and time: `rust-or-go`.
    pub fn slug(&self) -> String {
        let id = self.id();
        id.splitn(3, '_').nth(2).unwrap_or(&id).to_owned()
    }

    pub fn internal(&self) -> PathBuf {
        self.join(".run")
    }

    pub fn log(&self) -> PathBuf {
        self.join(".run/events.jsonl")
    }

    pub fn lock(&self) -> PathBuf {
        self.join(".run/lock")
    }

    /// The device and inode of the log and of the lock, which tell the folder from a copy in its place.
    pub fn identity(&self) -> [Option<(u64, u64)>; 2] {
        [self.log(), self.lock()].map(|path| path.metadata().ok().map(|file| (file.dev(), file.ino())))
    }

    pub fn summary(&self) -> PathBuf {
        self.join(".run/summary.json")
    }

    pub fn commands(&self) -> PathBuf {
        self.join(".run/commands")
    }

    /// Where a version of an artifact lies if it is stored whole. See `versions`.
    pub fn version(&self, sha256: &str) -> PathBuf {
        self.join(".run/versions").join(sha256)
    }
}

/// The name, from the run folder, of a frozen definition.
pub fn definition_name(file: &str) -> String {
    format!(".run/definition/{file}")
}

/// The name, from the run folder, of the folder that holds one call's prompt and output.
/// `again` is the second call of an attempt whose structured reply did not fit.
pub fn call_name(key: &str, attempt: u32, again: bool) -> String {
    format!(".run/steps/{key}/{attempt}{}", if again { "/again" } else { "" })
}
