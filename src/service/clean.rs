//! Removing what runs that have ended left behind, and never work that has not landed.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

use super::{Project, block_on, gate_check, review};
use crate::engine::LockedRun;
use crate::flows::task::Task;
use crate::problem::{IoContext, Result};
use crate::store::disk::bytes_below;
use crate::store::event::State;
use crate::store::folder::RunFolder;
use crate::store::lock::has_runner;
use crate::store::status::Status;
use crate::workspace::{Repository, Worktree, Worktrees};

#[derive(Default, Serialize)]
pub struct Cleaned {
    /// Worktrees.
    pub removed: Vec<String>,
    pub removed_runs: Vec<String>,
    pub removed_branches: Vec<String>,
    pub kept: Vec<Kept>,
    /// In the removed runs. Their commits stay.
    pub unreviewed_changes: usize,
    pub freed_bytes: u64,
    /// Nothing was really removed.
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct Kept {
    pub path: String,
    pub reason: String,
}

impl Project {
    /// With `older_than`, also the runs that ended at least so long ago.
    pub fn clean(&self, dry_run: bool, older_than: Option<Duration>) -> Result<Cleaned> {
        self.operator_only("remove worktrees")?;
        block_on(async {
            let mut cleaned = Cleaned { dry_run, ..Cleaned::default() };
            let repository = Repository::open(self.root()).await.ok();
            let mut runs: BTreeMap<String, Vec<Worktree>> = BTreeMap::new();
            for (run, worktree) in
                repository.as_ref().map(Worktrees::of).transpose()?.iter().flat_map(Worktrees::list)
            {
                runs.entry(run).or_default().push(worktree);
            }
            for folder in older_than.iter().flat_map(|_| self.runs.list()) {
                runs.entry(folder.id()).or_default();
            }
            for (run, worktrees) in runs {
                let folder = RunFolder::at(self.runs.dir().join(&run));
                if has_runner(&RunFolder::at(self.runs.dir().join(gate_check::FOLDER).join(run))) {
                    continue;
                }
                // Held meanwhile, so that the run cannot be resumed into what is being removed.
                let locked_run = match ended(&folder) {
                    Ok(locked_run) => locked_run,
                    Err(reason) => {
                        worktrees.iter().for_each(|worktree| cleaned.keep(&worktree.top(), &reason));
                        continue;
                    }
                };
                let kept = cleaned.kept.len();
                for worktree in &worktrees {
                    if let Err(problems) = cleaned.remove_worktree(worktree).await {
                        cleaned.keep(&worktree.top(), problems);
                    }
                }
                // A runs folder may serve several projects.
                let is_old = |run: &LockedRun| {
                    let age = Duration::try_from(Timestamp::now().duration_since(run.view().updated_at)).ok();
                    older_than.is_some()
                        && age >= older_than
                        && run.project().is_ok_and(|project| project == self.root())
                };
                if cleaned.kept.len() == kept
                    && locked_run.as_ref().is_some_and(is_old)
                    && let Err(problems) = cleaned.remove_run(&folder, repository.as_ref()).await
                {
                    cleaned.keep(folder.path(), problems);
                }
            }
            Ok(cleaned)
        })
    }
}

/// The run, unless its folder has gone; or why it must be left alone.
fn ended(folder: &RunFolder) -> Result<Option<LockedRun>, String> {
    if !folder.internal().exists() {
        return Ok(None);
    }
    let has_ended =
        |run: &LockedRun| matches!(run.view().state, State::Done | State::Failed | State::Stopped);
    let taken = LockedRun::take(folder).map_err(|problems| problems.to_string())?;
    taken.filter(has_ended).map(Some).ok_or_else(|| "its run has not ended".to_owned())
}

impl Cleaned {
    fn keep(&mut self, path: &Path, reason: impl ToString) {
        self.kept.push(Kept { path: path.display().to_string(), reason: reason.to_string() });
    }

    async fn remove_worktree(&mut self, worktree: &Worktree) -> Result<()> {
        if Task::is_key(&worktree.name()) && worktree.has_unsaved_work().await? {
            self.keep(&worktree.top(), "it holds work that is on no branch");
            return Ok(());
        }
        let bytes = bytes_below(&worktree.top());
        if !self.dry_run {
            worktree.unpin().await?;
            worktree.remove().await?;
        }
        self.freed_bytes += bytes;
        self.removed.push(worktree.top().display().to_string());
        Ok(())
    }

    async fn remove_run(&mut self, folder: &RunFolder, repository: Option<&Repository>) -> Result<()> {
        if let Some(repository) = repository {
            let branches = Worktrees::of(repository)?.with_branches(&folder.id()).await?;
            for (worktree, tip) in &branches {
                if !repository.has_all_of(tip).await? {
                    self.keep(
                        folder.path(),
                        format!("the branch {} holds work that has not landed", worktree.branch),
                    );
                    return Ok(());
                }
            }
            for (worktree, tip) in branches {
                if self.dry_run || worktree.delete_branch(&tip).await? {
                    self.removed_branches.push(worktree.branch);
                }
            }
        }
        let bytes = bytes_below(folder.path());
        let unreviewed = Status::read(folder).map_or(0, |status| review::unreviewed(&status));
        if !self.dry_run {
            // Hidden first, so that a crash leaves no half of a run on view.
            let hidden = folder.path().with_file_name(format!(".removed-{}", folder.id()));
            fs::rename(folder.path(), &hidden)
                .and_then(|()| fs::remove_dir_all(hidden))
                .context("remove", folder.path())?;
        }
        self.freed_bytes += bytes;
        self.unreviewed_changes += unreviewed;
        self.removed_runs.push(folder.id());
        Ok(())
    }
}
