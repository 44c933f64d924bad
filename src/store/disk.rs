//! Telling a full disk from a fault of the program that it broke.

use std::io;
use std::path::Path;

use rustix::io::Errno;

use crate::problem::{IoContext, Result};

/// Not nothing, since a program that fails removes what it had half written.
const LEAST_ROOM: u64 = 1 << 20;

/// Fails if the disk that holds `folder` is full.
pub fn ensure_room(folder: &Path) -> Result<()> {
    match rustix::fs::statvfs(folder) {
        // Some file systems do not count their blocks.
        Ok(disk) if disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_ROOM => {
            Err(io::Error::from(Errno::NOSPC)).doing("write in", folder)
        }
        _ => Ok(()),
    }
}
