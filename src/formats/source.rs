//! Reading a user's text file, within a limit, to the same text however it was saved.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use crate::problem::{IoContext, Problem, Result};
use crate::text::with_line_feeds;

/// A size past which a file is refused unread.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    pub mebibytes: u64,
    /// Completes "the limit of 1 MiB for …".
    pub of: &'static str,
}

pub const DOCUMENT: Limit = Limit { mebibytes: 1, of: "a YAML document" };
pub const PROMPT: Limit = Limit { mebibytes: 8, of: "a prompt" };

impl Limit {
    pub fn bytes(self) -> u64 {
        self.mebibytes << 20
    }

    pub fn exceeded(self) -> Problem {
        Problem::new(
            format!("it is past the limit of {} MiB for {}", self.mebibytes, self.of),
            "make it smaller",
        )
    }

    /// The file's bytes. Of a pipe or a device, which has no size, no more than the limit is read.
    pub fn read(self, path: &Path) -> Result<Vec<u8>> {
        let file = File::open(path).context("read", path)?;
        if file.metadata().context("read", path)?.len() > self.bytes() {
            return Err(self.exceeded().in_file(path).into());
        }
        self.read_from(file, path)
    }

    fn read_from(self, reader: impl Read, path: &Path) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        reader.take(self.bytes() + 1).read_to_end(&mut bytes).context("read", path)?;
        if bytes.len() as u64 > self.bytes() { Err(self.exceeded().in_file(path).into()) } else { Ok(bytes) }
    }
}

/// Whether there is a file to read. A dangling link counts: the user meant it to be read, and is told that it cannot be.
pub fn is_present(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(_) => true,
        Err(error) => !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory),
    }
}

/// Refuses a file that was meant to be `wanted`, which is absent: one in `folder` whose name differs only in
/// case, punctuation or `.yml`.
pub fn refuse_misnamed(wanted: &Path, folder: &Path) -> Result<()> {
    let letters = |name: &OsStr| {
        name.to_string_lossy().to_lowercase().replace(".yml", ".yaml").replace(['.', '-', '_'], "")
    };
    let name = letters(wanted.file_name().unwrap_or_default());
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    let Some(found) = files.find(|file| letters(&file.file_name()) == name) else { return Ok(()) };
    let next = format!("rename it to {}, or make that file if this one is not meant", wanted.display());
    Err(Problem::new("it is not read under this name", next).in_file(found.path()).into())
}

/// A text file, with the name that messages call it by.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub path: PathBuf,
    /// Its lines end in line feeds.
    pub text: String,
}

impl Source {
    pub fn read(path: &Path, limit: Limit) -> Result<Self> {
        Self::decode(path, &limit.read(path)?)
    }

    pub fn read_from(reader: impl Read, path: &Path, limit: Limit) -> Result<Self> {
        Self::decode(path, &limit.read_from(reader, path)?)
    }

    /// A byte-order mark decides the encoding; without one it is UTF-8. What is not text in it is refused.
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self> {
        let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        let text = with_line_feeds(&text);
        let (at, cause) = match (text.find('\0'), text.find(char::REPLACEMENT_CHARACTER)) {
            (Some(at), _) => (at, "this is not a text file: it holds a NUL".to_owned()),
            (None, Some(at)) if is_malformed => (at, format!("this line is not {}", encoding.name())),
            _ => return Ok(Self { path: path.to_owned(), text }),
        };
        let line = text[..at].matches('\n').count() + 1;
        Err(Problem::new(cause, "save the file as UTF-8 text").in_file(path).at_line(line).into())
    }
}
