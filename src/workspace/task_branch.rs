//! The refs of a task: its branch, which the operator may commit on, and hidden ones that `git gc` respects.

use super::checkouts::checkouts;
use super::repository::{OWN_BRANCHES, full};
use super::worktree::{Record, Worktree};
use crate::problem::Result;

/// In the branch's reflog.
const OWN_ENTRY: &str = "watchdeck";
/// The commits of a task that no branch may hold.
const PINS: [&str; 4] = ["start", "checkpoint", "change", "landing"];

impl Worktree {
    pub async fn branch_tip(&self) -> Result<Option<String>> {
        self.repository.resolve(&full(&self.branch)).await
    }

    /// Where watchdeck last put the branch, if its reflog still says.
    pub async fn last_own_tip(&self) -> Result<Option<String>> {
        let own = format!("--grep-reflog=^{OWN_ENTRY}$");
        let entry =
            ["log", "--walk-reflogs", "-1", "--basic-regexp", &own, "--format=%H", &full(&self.branch), "--"];
        Ok(self.repository.git().args(entry).answer().await?.filter(|commit| !commit.is_empty()))
    }

    /// Moves the branch from `from`, which is empty if there is none. False if the operator has moved it
    /// meanwhile, or has it checked out.
    pub async fn move_branch(&self, from: &str, to: &str) -> Result<bool> {
        if !from.is_empty() && self.is_checked_out().await? {
            return Ok(self.branch_tip().await?.is_some_and(|tip| tip == to));
        }
        let update = ["update-ref", "--create-reflog", "-m", OWN_ENTRY, &full(&self.branch), to, from];
        let output = self.repository.git().args(update).output().await?;
        if output.code == 0 {
            return Ok(true);
        }
        match self.branch_tip().await?.unwrap_or_default() {
            tip if tip == from => Err(output.failure()),
            tip => Ok(tip == to),
        }
    }

    /// Commits the files as they are, on top of the branch unless the operator has touched that. Gives the
    /// name of the branch or the commit, or `None` if the worktree is gone.
    pub async fn checkpoint(&self, message: &str) -> Result<Option<String>> {
        let Some(Record { commit: start, .. }) = self.record() else { return Ok(None) };
        let Some(snapshot) = self.snapshot(&start).await? else { return Ok(None) };
        let tip = self.branch_tip().await?;
        let commit = self.repository.commit(&snapshot.tree, tip.as_ref().unwrap_or(&start), message).await?;
        if tip == self.last_own_tip().await? && self.move_branch(&tip.unwrap_or_default(), &commit).await? {
            return Ok(Some(self.branch.clone()));
        }
        self.pin("checkpoint", &commit).await.map(|()| Some(commit))
    }

    /// False if the branch stays, because it is not at `tip` or is checked out.
    pub async fn delete_branch(&self, tip: &str) -> Result<bool> {
        if self.is_checked_out().await? {
            return Ok(false);
        }
        let deleted =
            self.repository.git().args(["update-ref", "-d", &full(&self.branch), tip]).answer().await?;
        Ok(deleted.is_some() || self.branch_tip().await?.is_none())
    }

    /// Keeps `commit` from being pruned. `name` is one of [`PINS`].
    pub async fn pin(&self, name: &str, commit: &str) -> Result<()> {
        self.repository.git().args(["update-ref", &self.pin_ref(name), commit]).run().await
    }

    pub async fn unpin(&self) -> Result<()> {
        let deletions: String = PINS.iter().map(|name| format!("delete {}\n", self.pin_ref(name))).collect();
        self.repository.git().args(["update-ref", "--stdin"]).input(deletions).run().await
    }

    /// Keeps a commit of the operator's for good, and gives the ref's name.
    pub async fn keep_by_hand(&self, commit: &str) -> Result<String> {
        let name = format!("refs/{OWN_BRANCHES}-by-hand/{commit:.12}");
        self.repository.git().args(["update-ref", &name, commit]).run().await.map(|()| name)
    }

    fn pin_ref(&self, name: &str) -> String {
        format!("refs/{}/{name}", self.branch)
    }

    async fn is_checked_out(&self) -> Result<bool> {
        let name = Some(full(&self.branch));
        Ok(checkouts(&self.repository).await?.iter().any(|(_, head)| *head == name))
    }
}
