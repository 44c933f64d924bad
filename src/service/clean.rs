//! Removing the worktrees of runs that have ended, and never work that has not landed.

use serde::Serialize;

use super::{Project, block_on};
use crate::engine::LockedRun;
use crate::flows::task::Task;
use crate::problem::Result;
use crate::store::event::State;
use crate::store::folder::RunFolder;
use crate::workspace::{Repository, Worktree, Worktrees};

#[derive(Default, Serialize)]
pub struct Cleaned {
    pub removed: Vec<String>,
    pub kept: Vec<Kept>,
}

#[derive(Serialize)]
pub struct Kept {
    pub path: String,
    pub reason: String,
}

impl Project {
    pub fn clean(&self) -> Result<Cleaned> {
        self.operator_only("remove worktrees")?;
        block_on(async {
            let mut cleaned = Cleaned::default();
            // With no repository there were never any.
            let Ok(repository) = Repository::open(self.root()).await else { return Ok(cleaned) };
            for (run, worktree) in Worktrees::of(&repository)?.list() {
                let path = worktree.top().display().to_string();
                match clean(&RunFolder::at(self.runs.dir().join(run)), &worktree).await {
                    Ok(None) => cleaned.removed.push(path),
                    Ok(Some(reason)) => cleaned.kept.push(Kept { path, reason: reason.to_owned() }),
                    Err(problems) => cleaned.kept.push(Kept { path, reason: problems.to_string() }),
                }
            }
            Ok(cleaned)
        })
    }
}

/// Why the worktree stays, if it does.
async fn clean(folder: &RunFolder, worktree: &Worktree) -> Result<Option<&'static str>> {
    // Held meanwhile, so that the run cannot be resumed into a worktree that is being removed.
    let locked_run = folder.internal().exists().then(|| LockedRun::take(folder)).transpose()?;
    let has_ended = |locked_run: &LockedRun| {
        matches!(locked_run.view().state, State::Done | State::Failed | State::Stopped)
    };
    if locked_run.as_ref().is_some_and(|locked_run| !locked_run.as_ref().is_some_and(has_ended)) {
        return Ok(Some("its run has not ended"));
    }
    if Task::is_key(&worktree.name()) && worktree.has_unsaved_work().await? {
        return Ok(Some("it holds work that is on no branch"));
    }
    worktree.unpin().await?;
    worktree.remove().await.map(|()| None)
}
