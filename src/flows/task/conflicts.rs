//! A change that conflicts with the branch goes back to its worker as a merge to resolve. Meanwhile no other task of
//! the run lands in those files, or the worker could lose the race again and again.

use std::cell::RefCell;
use std::collections::HashSet;

use tokio::sync::Notify;

use super::attempt::{Attempt, AttemptFailure, NotLanded};
use super::candidate::bullets;
use crate::engine::Interrupt;
use crate::text::one_line;

/// After this many, a conflict counts as a failed attempt: someone outside the run keeps changing those files.
const FREE_CONFLICTS: u32 = 5;
const MARKER: &str = "<<<<<<< ";

/// The files whose conflicts some task is resolving.
#[derive(Default)]
pub struct ReservedFiles {
    files: RefCell<HashSet<String>>,
    freed: Notify,
}

/// Frees its files when it is dropped.
pub struct Reservation<'a>(&'a ReservedFiles, Vec<String>);

impl ReservedFiles {
    pub async fn reserve(&self, files: &[String]) -> Reservation<'_> {
        self.until_free(files).await;
        self.files.borrow_mut().extend(files.iter().cloned());
        Reservation(self, files.to_vec())
    }

    async fn until_free(&self, files: &[String]) {
        while files.iter().any(|file| self.files.borrow().contains(file)) {
            self.freed.notified().await;
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.0.files.borrow_mut().retain(|file| !self.1.contains(file));
        self.0.freed.notify_waiters();
    }
}

impl Attempt<'_> {
    /// Ends this attempt, so that the next one resolves the conflict in `files`.
    pub fn conflict(&mut self, files: Vec<String>) -> NotLanded {
        let details = "That is no fault of the work, which has passed its checks.".to_owned();
        let failure = AttemptFailure::without_strike(conflict_cause(&files), details);
        self.progress.conflicts += 1;
        self.progress.note_conflicts(&files);
        NotLanded::Failed(AttemptFailure { is_strike: self.progress.conflicts > FREE_CONFLICTS, ..failure })
    }

    /// Lets the tasks go first that are resolving a conflict in a file which `commit` changes.
    pub async fn yield_to_resolvers(&self, commit: &str) -> Result<(), Interrupt> {
        let (runner, reserved) = (self.runner, &self.runner.reserved_files);
        // Two tasks that both resolve must not wait for each other.
        if self.is_resolving || reserved.files.borrow().is_empty() {
            return Ok(());
        }
        // On a replay the commit may be gone, and then nothing is left to land.
        let changes = runner.repository.changes(commit).await.unwrap_or_default();
        let files: Vec<String> = changes.into_iter().map(|change| change.path).collect();
        runner.scope.wait_for(reserved.until_free(&files)).await;
        Ok(())
    }

    /// The conflicted files that have more of git's markers in `commit` than in `base`.
    pub async fn unresolved(&self, base: &str, commit: &str) -> Result<Vec<String>, Interrupt> {
        let files = &self.progress.conflicted;
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let objects = files.iter().flat_map(|file| [base, commit].map(|side| format!("{side}:{file}")));
        let texts = self.runner.repository.texts(&objects.collect::<Vec<_>>()).await?;
        let markers = |text: &Option<String>| {
            text.iter().flat_map(|text| text.lines()).filter(|line| line.starts_with(MARKER)).count()
        };
        let sides = files.iter().zip(texts.as_chunks().0);
        let left = sides.filter(|(_, [before, after])| markers(after) > markers(before));
        Ok(left.map(|(file, _)| file.clone()).collect())
    }
}

pub fn conflict_cause(files: &[String]) -> String {
    format!("it conflicts with work that landed meanwhile, in {}", one_line(&files.join(", "), 200))
}

pub fn markers_left(files: &[String]) -> AttemptFailure {
    let details = format!("Resolve each conflict, and remove git's markers from:\n\n{}", bullets(files, "`"));
    AttemptFailure { is_strike: true, ..AttemptFailure::without_strike("conflict markers are left", details) }
}
