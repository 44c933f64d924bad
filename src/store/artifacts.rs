//! Writing artifacts so that a crash leaves the old file or the new one, and noticing edits by hand.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::event::FileHash;
use super::folder::RunFolder;
use super::versions;
use crate::problem::{IoContext, Result};

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Opens a file that the operator may have replaced with anything. A pipe or a device would never end.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

pub fn hash_file(path: &Path) -> io::Result<String> {
    hash_stream(open_regular(path)?)
}

pub fn hash_stream(mut content: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut content, &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}

/// Puts `content` at `path`, whole and synced, or leaves what was there.
pub fn replace_file(path: &Path, content: impl Read) -> Result<()> {
    Draft::write(path, content)?.commit()
}

/// A file's next content, on disk beside it. Writing it is the slow part, and changes nothing yet.
pub struct Draft {
    file: NamedTempFile,
    folder: File,
    path: PathBuf,
}

impl Draft {
    pub fn write(path: &Path, mut content: impl Read) -> Result<Self> {
        let mut write = || {
            let parent = path.parent().unwrap_or(Path::new("."));
            fs::create_dir_all(parent)?;
            // A folder's one writer always uses the same name, and so clears away the draft that a crash left.
            let folder = File::open(parent)?;
            let is_alone = folder.try_lock().is_ok();
            let mut name = tempfile::Builder::new();
            name.prefix(".watchdeck-draft").rand_bytes(if is_alone { 0 } else { 6 });
            let mut file = name.make_in(parent, |name| {
                if is_alone {
                    let _ = fs::remove_file(name);
                }
                // Opened by hand so that it gets the usual permissions, not a temporary file's private ones.
                File::create_new(name)
            })?;
            if let Ok(earlier) = fs::metadata(path) {
                file.as_file().set_permissions(earlier.permissions())?;
            }
            io::copy(&mut content, file.as_file_mut())?;
            file.as_file().sync_data()?;
            Ok(Self { file, folder, path: path.to_owned() })
        };
        write().context("write", path)
    }

    /// Keeps `content` as a version, and drafts it as the artifact `name`. See [`versions::keep`] for `earlier`.
    pub fn of_artifact(
        folder: &RunFolder,
        name: &str,
        content: &[u8],
        earlier: Option<(&str, &[u8])>,
    ) -> Result<(FileHash, Self)> {
        let file = FileHash { name: name.to_owned(), sha256: sha256(content) };
        versions::keep(folder, &file.sha256, content, earlier)?;
        Ok((file, Self::write(&folder.join(name), content)?))
    }

    pub fn commit(self) -> Result<()> {
        let path = self.path.clone();
        self.swap_in()?.sync_all().context("write", &path)
    }

    /// Gives the file's folder, which is yet to be synced.
    fn swap_in(self) -> Result<File> {
        self.file.persist(&self.path).map_err(io::Error::from).context("write", &self.path)?;
        Ok(self.folder)
    }
}

/// Makes a copy of the finished file `source`, whose hash is `file.sha256`, the artifact `file.name`.
pub fn publish(folder: &RunFolder, file: &FileHash, source: &Path) -> Result<()> {
    let version = folder.version(&file.sha256);
    // A link costs no space, but not every file system has them.
    if !version.exists() && fs::hard_link(source, &version).is_err() {
        replace_file(&version, File::open(source).context("read", source)?)?;
    }
    Draft::write(&folder.join(&file.name), File::open(source).context("read", source)?)?.swap_in().map(drop)
}

/// Makes `content` the artifact `name` of a run that nobody sees yet, and that is synced as a whole.
pub fn publish_unsynced(folder: &RunFolder, name: &str, content: &[u8]) -> Result<FileHash> {
    let file = FileHash { name: name.to_owned(), sha256: sha256(content) };
    for path in [folder.version(&file.sha256), folder.join(name)] {
        // A version may be a link to one of the parent run's.
        let _ = fs::remove_file(&path);
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, content))
            .context("write", &path)?;
    }
    Ok(file)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    Intact,
    Edited { sha256: String },
    Missing,
}

/// How the file on disk compares with what the log says of it.
pub fn condition(folder: &RunFolder, file: &FileHash) -> Condition {
    match hash_file(&folder.join(&file.name)) {
        Ok(sha256) if sha256 == file.sha256 => Condition::Intact,
        Ok(sha256) => Condition::Edited { sha256 },
        Err(_) => Condition::Missing,
    }
}

/// The first of `files` that is no longer as it was.
pub fn first_changed<'a>(folder: &RunFolder, files: &'a [FileHash]) -> Option<&'a FileHash> {
    files.iter().find(|file| condition(folder, file) != Condition::Intact)
}
