//! Syncing a folder, and telling a full disk from a fault of the program that it broke.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::{io, thread};

use rustix::io::Errno;
use walkdir::WalkDir;

use crate::problem::{IoContext, Result};

/// Below this the disk counts as full. It is above zero, since a program that fails frees what it had half written.
const LEAST_ROOM: u64 = 1 << 20;

const SYNC_THREADS: usize = 8;

/// Syncs all that is in `folder`. Syncs that run side by side share the file system's commits.
pub fn sync_tree(folder: &Path) -> Result<()> {
    let paths: Vec<PathBuf> =
        WalkDir::new(folder).into_iter().flatten().map(|entry| entry.into_path()).collect();
    let sync = |path: &PathBuf| File::open(path).and_then(|file| file.sync_all()).context("write", path);
    thread::scope(|threads| {
        let shares = paths.chunks(paths.len().div_ceil(SYNC_THREADS).max(1));
        let started: Vec<_> = shares.map(|share| threads.spawn(|| share.iter().try_for_each(sync))).collect();
        started.into_iter().try_for_each(|thread| thread.join().expect("syncing does not panic"))
    })
}

/// Fails if the disk that holds `folder` is full.
pub fn ensure_room(folder: &Path) -> Result<()> {
    match rustix::fs::statvfs(folder) {
        // Some file systems do not count their blocks.
        Ok(disk) if disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_ROOM => {
            Err(io::Error::from(Errno::NOSPC)).context("write in", folder)
        }
        _ => Ok(()),
    }
}

/// The sizes of its files, added up.
pub fn bytes_below(folder: &Path) -> u64 {
    let entries = WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    entries.flat_map(|entry| entry.metadata()).map(|file| file.len()).sum()
}
