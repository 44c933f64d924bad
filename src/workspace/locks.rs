//! What worktrees must not share at one time: a slot number, and the turn to run an exclusive gate.
//! Both are locks on files, so they hold between runs and end with a runner.

use std::fs::{self, File};
use std::path::Path;

use super::disk::try_lock;
use super::worktree::Worktree;
use super::worktrees::Worktrees;
use crate::problem::{IoContext, Result, refuse};

/// Beside a worktree's files.
const SLOT_FILE: &str = "slot";

/// A number that no other worktree at work has, in any project of this user.
pub struct Slot {
    _lock: File,
}

impl Slot {
    /// The number of the worktree whose files are at `top`.
    pub fn number(top: &Path) -> Option<u32> {
        fs::read_to_string(top.with_file_name(SLOT_FILE)).ok()?.parse().ok()
    }
}

impl Worktree {
    /// The number that it had last, since its setup may have used that, or else the lowest that is free.
    pub fn take_slot(&self) -> Result<Slot> {
        let folder = Worktrees::root(&self.repository.project()).with_file_name("slots");
        for number in Slot::number(&self.top()).into_iter().chain(0..=u32::MAX) {
            if let Some(lock) = try_lock(&folder.join(number.to_string()))? {
                let path = self.home.join(SLOT_FILE);
                fs::create_dir_all(&self.home)
                    .and_then(|()| fs::write(&path, number.to_string()))
                    .context("write", &path)?;
                return Ok(Slot { _lock: lock });
            }
        }
        refuse("no slot is free", "stop another run")
    }
}

impl Worktrees {
    /// `None` while an exclusive gate of the project runs.
    pub fn try_exclusive(&self) -> Result<Option<File>> {
        let name = self.folder.file_name().unwrap_or_default();
        try_lock(&Self::root(&self.repository.project()).with_file_name("exclusive").join(name))
    }
}
