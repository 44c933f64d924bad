//! A runner lives exactly as long as it holds its run's lock: the kernel lets go however it dies.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::Write;

use super::folder::RunFolder;
use crate::problem::{IoContext, Result};

/// The right to write a run's log. A process that is handed the open file holds the lock too.
#[derive(Debug)]
pub struct RunLock(pub File);

impl RunLock {
    /// `None` if a runner lives.
    pub fn take(folder: &RunFolder) -> Result<Option<Self>> {
        let path = folder.lock();
        let file = OpenOptions::new().create(true).append(true).open(&path).context("write", &path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return file.set_len(0).context("write", &path).map(|()| Some(Self(file))),
                Err(TryLockError::Error(error)) => return Err(error).context("lock", &path),
                Err(TryLockError::WouldBlock) if has_runner(folder) => return Ok(None),
                // Only `has_runner` in another process held it, for a moment.
                Err(TryLockError::WouldBlock) => std::thread::yield_now(),
            }
        }
    }

    /// For a folder that nobody else knows of yet.
    pub fn of_new(folder: &RunFolder) -> Result<Self> {
        let path = folder.lock();
        File::create(&path).and_then(|file| file.lock().map(|()| Self(file))).context("lock", &path)
    }

    /// Notes this process's id in the file.
    pub fn write_pid(&self) {
        let _ = writeln!(&self.0, "{}", std::process::id());
    }
}

/// The process id that the last runner wrote.
pub fn runner_pid(folder: &RunFolder) -> Option<i32> {
    std::fs::read_to_string(folder.lock()).ok()?.trim().parse().ok()
}

pub fn has_runner(folder: &RunFolder) -> bool {
    File::open(folder.lock())
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Blocks, without polling, until no runner lives.
pub fn wait_for_runner(folder: &RunFolder) {
    if let Ok(file) = File::open(folder.lock()) {
        while file.lock_shared().is_err_and(|error| error.kind() == std::io::ErrorKind::Interrupted) {}
    }
}
