//! `clean`: removing the worktrees of runs that have ended, and never work that has not landed.

use serde_json::json;

use super::output::{self, say};
use super::project::Project;
use super::{Exit, attend};
use crate::engine::Seat;
use crate::flows::task::Task;
use crate::problem::Result;
use crate::store::event::State;
use crate::store::folder::RunFolder;
use crate::workspace::{Repository, Worktree, Worktrees};

pub fn run(project: &Project, json: bool) -> Result<Exit> {
    let (mut removed, mut kept) = (Vec::new(), Vec::new());
    attend::block_on(async {
        // With no repository there were never any.
        let Ok(repository) = Repository::open(project.root()).await else { return Ok(()) };
        for (run, worktree) in Worktrees::of(&repository)?.list() {
            let path = worktree.top().display().to_string();
            match clean(&RunFolder::at(project.runs.dir().join(run)), &worktree).await {
                Ok(None) => removed.push(path),
                Ok(Some(reason)) => kept.push((path, reason.to_owned())),
                Err(problems) => kept.push((path, problems.to_string())),
            }
        }
        Ok(())
    })?;
    if json {
        let kept: Vec<_> =
            kept.iter().map(|(path, reason)| json!({ "path": path, "reason": reason })).collect();
        output::json(&json!({ "removed": removed, "kept": kept }));
    } else if removed.is_empty() && kept.is_empty() {
        say("There is no worktree to remove.");
    } else {
        removed.iter().for_each(|path| say(format!("removed {path}")));
        kept.iter().for_each(|(path, reason)| say(format!("kept    {path}: {reason}")));
        say("Work that has not landed stays on its branch: see `git branch --list 'watchdeck/*'`.");
    }
    Ok(Exit::Done)
}

/// Why the worktree stays, if it does.
async fn clean(folder: &RunFolder, worktree: &Worktree) -> Result<Option<&'static str>> {
    // Held meanwhile, so that the run cannot be resumed into a worktree that is being removed.
    let seat = folder.internal().exists().then(|| Seat::take(folder)).transpose()?;
    let has_ended = |seat: &Seat| matches!(seat.view().state, State::Done | State::Failed | State::Stopped);
    if seat.as_ref().is_some_and(|seat| !seat.as_ref().is_some_and(has_ended)) {
        return Ok(Some("its run has not ended"));
    }
    if Task::is_key(&worktree.name()) && worktree.has_unsaved_work().await? {
        return Ok(Some("it holds work that is on no branch"));
    }
    worktree.unpin().await?;
    worktree.remove().await.map(|()| None)
}
