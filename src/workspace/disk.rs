//! Removing and locking files. What may take long is kept off the runner's thread, which takes the commands.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use crate::problem::{IoContext, Problem, Result};

/// Runs `work` on another thread. Its token is cancelled once nobody waits for it.
pub async fn off_thread<T: Send + 'static>(
    work: impl FnOnce(&CancellationToken) -> Result<T> + Send + 'static,
) -> Result<T> {
    let cancel = CancellationToken::new();
    let _ends = cancel.clone().drop_guard();
    let done = tokio::task::spawn_blocking(move || work(&cancel)).await;
    done.map_err(|bug| Problem::new(bug.to_string(), "resume, and report this bug"))?
}

/// Removes files and folders, also read-only ones such as Go's module cache. A missing one is no error.
pub(super) async fn remove(paths: Vec<PathBuf>) -> Result<()> {
    off_thread(move |_| paths.iter().try_for_each(|path| remove_now(path).context("remove", path))).await
}

pub(super) fn remove_now(path: &Path) -> io::Result<()> {
    let remove = || match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    match remove() {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_writable(path).and_then(|()| remove())
        }
        removed => removed,
    }
}

/// Gives the owner all rights to `path` and the folders in it. No link is followed.
pub(super) fn make_writable(path: &Path) -> io::Result<()> {
    let found = path.symlink_metadata()?;
    if !found.is_dir() {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(found.permissions().mode() | 0o700))?;
    fs::read_dir(path)?.try_for_each(|entry| make_writable(&entry?.path()))
}

/// The file at `path`, locked until it is closed. `None` while another holds it.
pub fn try_lock(path: &Path) -> Result<Option<File>> {
    path.parent().map_or(Ok(()), fs::create_dir_all).context("write", path)?;
    let file = File::options().read(true).append(true).create(true).open(path).context("write", path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).context("lock", path),
    }
}
