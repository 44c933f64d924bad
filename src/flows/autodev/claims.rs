//! Two runs never take the same plan. A claim stands while its run lives or waits for the operator.

use std::fs::{self, File};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use crate::problem::{IoContext, Result};
use crate::store::artifacts::sha256;
use crate::store::event::State;
use crate::store::folder::RunFolder;
use crate::store::lock::has_runner;
use crate::store::status::Status;

pub struct Claims<'a> {
    run: &'a RunFolder,
    folder: PathBuf,
}

impl<'a> Claims<'a> {
    pub fn of(run: &'a RunFolder) -> Self {
        Self { run, folder: run.path().with_file_name(".claims") }
    }

    /// The id of another run that has the plan.
    pub fn rival(&self, file: &str) -> Option<String> {
        let owner = self.owner(file).filter(|owner| owner != self.run)?;
        let waits = || {
            Status::read(&owner).is_ok_and(|status| matches!(status.state, State::Waiting | State::Paused))
        };
        (has_runner(&owner) || waits()).then(|| owner.id())
    }

    /// Whether this run has the plan now.
    pub fn take(&self, file: &str) -> Result<bool> {
        let take = || {
            fs::create_dir_all(&self.folder)?;
            let turn = File::open(&self.folder)?;
            turn.lock()?;
            if self.rival(file).is_some() {
                return Ok(false);
            }
            fs::write(self.folder.join(".gitignore"), "*\n")?;
            fs::write(self.path(file), self.run.path().as_os_str().as_bytes()).map(|()| true)
        };
        take().doing("write in", &self.folder)
    }

    pub fn release(&self, file: &str) {
        if self.owner(file).as_ref() == Some(self.run) {
            let _ = fs::remove_file(self.path(file));
        }
    }

    fn owner(&self, file: &str) -> Option<RunFolder> {
        Some(RunFolder::at(std::ffi::OsString::from_vec(fs::read(self.path(file)).ok()?).into()))
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.join(sha256(file.as_bytes()))
    }
}
