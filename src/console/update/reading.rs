//! A long log is folded off the loop, so that keys answer while it is read.

use std::fs;

use crate::console::jobs::Job;
use crate::console::state::runs::{Entry, RunList};
use crate::console::state::{Console, Toast};
use crate::problem::Result;
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::status::Status;
use crate::text::one_line;

/// About as much log as is folded in a few milliseconds.
const LONG: u64 = 512 * 1024;

pub(super) fn is_long(run: &RunFolder) -> bool {
    fs::metadata(run.log()).is_ok_and(|log| log.len() > LONG)
}

impl RunList {
    /// Whether the run is left to a job, which this starts if none is under way.
    pub(super) fn defers(&mut self, run: &RunFolder, jobs: &mut Vec<Job>) -> bool {
        if let Some(has_changed) = self.reading.get_mut(run) {
            *has_changed = true;
            return true;
        }
        let is_long = !self.followed.contains_key(run) && is_long(run);
        if is_long {
            self.reading.insert(run.clone(), false);
            let is_selected = self.selected.as_ref() == Some(run);
            jobs.push(Job::Read { run: run.clone(), is_selected });
        }
        is_long
    }

    pub fn is_reading_selected(&self) -> bool {
        self.selected.as_ref().is_some_and(|run| self.reading.contains_key(run))
    }
}

impl Console {
    pub(super) fn take_reading(&mut self, folder: RunFolder, read: Result<(Status, Option<Run>)>) {
        let runs = &mut self.runs;
        if runs.reading.remove(&folder) == Some(true) || !folder.internal().is_dir() {
            runs.stale.insert(folder.clone());
        }
        let status = read.map(|(status, run)| {
            runs.followed.extend(run.map(|run| (folder.clone(), run)));
            status
        });
        runs.entries.retain(|entry| entry.folder != folder);
        runs.entries.push(Entry { folder, status });
        runs.sort();
    }

    /// Another run is about to take its place, which the operator must not mistake for it.
    pub(super) fn tell_if_deleted(&mut self, batch: &[RunFolder]) {
        let selected = self.runs.selected.as_ref().filter(|run| batch.contains(run));
        if let Some(run) = selected.filter(|run| !run.internal().is_dir()) {
            let name = Some(self.runs.title(run)).filter(|title| !title.is_empty());
            let name = one_line(&name.unwrap_or(run.slug()), 60);
            let what = format!("The run `{name}` is gone: {} was deleted or moved.", run.path().display());
            self.toast = Some(Toast::Trouble(what));
        }
    }
}
