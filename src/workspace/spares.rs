//! Worktrees that are no longer needed wait beside the others, so that the next one writes only what differs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use super::disk;
use super::worktree::{PROCESS, Worktree};
use super::worktrees::Worktrees;
use crate::problem::Result;
use crate::process;

/// Starts the name of all that a runner keeps only to save time.
pub(super) const SPARE: &str = "spare-";

impl Worktree {
    /// Like `remove`, but keeps the files for the run's next worktree.
    pub async fn release(&self) -> Result<()> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let name = format!("{SPARE}{}-{}", *PROCESS, COUNT.fetch_add(1, Ordering::Relaxed));
        let is_kept = self.can_reset()
            && self.index().exists()
            // A shell or an editor that was left there would write into the next task's files.
            && !process::is_any_in(&self.home)
            && fs::rename(&self.home, self.home.with_file_name(name)).is_ok();
        if is_kept { Ok(()) } else { self.remove().await }
    }

    /// Moves a spare's files here, if there are none yet, and gives the commit that they came from.
    pub(super) fn take_spare(&self) -> Option<String> {
        // Only this process has an index of its spares.
        let mut spares = named(self.home.parent().unwrap_or(&self.home), format!("{SPARE}{}-", *PROCESS));
        let home = spares.next().filter(|_| !self.top().exists())?;
        let spare = Self { home, ..self.clone() };
        let record = spare.record();
        let moved = fs::create_dir_all(&self.home)
            .and_then(|()| fs::rename(spare.top(), self.top()))
            .and_then(|()| fs::rename(spare.index(), self.index()));
        let _ = disk::remove_now(&spare.home);
        record.filter(|_| moved.is_ok()).map(|record| record.commit)
    }
}

impl Worktrees {
    /// For a runner that leaves. What cannot be removed now, `clean` names later.
    pub async fn remove_spares(project: &Path, run: &str) {
        for folder in named(&Self::root(project), String::new()).map(|project| project.join(run)) {
            let spares: Vec<PathBuf> = named(&folder, SPARE.to_owned()).collect();
            if !spares.is_empty() && disk::remove(spares).await.is_ok() {
                // It goes only if the run has no other worktree.
                let _ = fs::remove_dir(folder);
            }
        }
    }
}

fn named(folder: &Path, start: String) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .filter(move |entry| entry.file_name().to_string_lossy().starts_with(&start))
        .map(|entry| entry.path())
}
