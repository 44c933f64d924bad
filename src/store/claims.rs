//! Two runs never take the same plan. A claim stands while its run lives or waits for the operator.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{io, thread};

use super::artifacts::sha256;
use super::event::State;
use super::folder::RunFolder;
use super::lock::has_runner;
use super::status::Status;
use crate::problem::{IoContext, Result};

pub struct Claims {
    runs: PathBuf,
    /// Empty for a run that is yet to start.
    own: String,
}

impl Claims {
    pub fn of(run: &RunFolder) -> Self {
        Self { runs: run.path().parent().unwrap_or(run.path()).to_owned(), own: run.id() }
    }

    pub fn before_launch(runs: &Path) -> Self {
        Self { runs: runs.to_owned(), own: String::new() }
    }

    /// The id of another run that took the plan last, whatever has become of it.
    pub fn other_taker(&self, file: &str) -> Option<String> {
        fs::read_to_string(self.path(file)).ok().filter(|id| *id != self.own)
    }

    /// The id of another run whose claim stands.
    pub fn rival(&self, file: &str) -> Option<String> {
        self.other_taker(file).filter(|id| {
            let run = RunFolder::at(self.runs.join(id));
            has_runner(&run)
                || Status::read(&run)
                    .is_ok_and(|status| matches!(status.state, State::Waiting | State::Paused))
        })
    }

    /// Whether this run has the plan now.
    pub fn take(&self, file: &str) -> Result<bool> {
        let folder = self.folder();
        let take = || {
            fs::create_dir_all(&folder)?;
            let turn = File::open(&folder)?;
            wait_for_turn(&turn)?;
            if self.rival(file).is_some() {
                return Ok(false);
            }
            fs::write(folder.join(".gitignore"), "*\n")?;
            fs::write(self.path(file), &self.own).map(|()| true)
        };
        take().context("write in", &folder)
    }

    pub fn release(&self, file: &str) {
        if self.other_taker(file).is_none() {
            let _ = fs::remove_file(self.path(file));
        }
    }

    fn folder(&self) -> PathBuf {
        self.runs.join(".claims")
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder().join(sha256(file.as_bytes()))
    }
}

/// A runner that was frozen with the lock must not hold up this one for good. If both then take a plan, one lands it.
fn wait_for_turn(turn: &File) -> io::Result<()> {
    for _ in 0..1000 {
        match turn.try_lock() {
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(2)),
            locked => return Ok(locked?),
        }
    }
    Ok(())
}
