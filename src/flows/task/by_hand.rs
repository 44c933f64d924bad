//! The operator's own part in a task: commits on its branch, and edits in its worktree while it waits.
//! Both become part of the change.

use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use crate::engine::Interrupt;
use crate::workspace::Merge;

/// The change between two commits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    pub from: String,
    pub to: String,
}

impl Attempt<'_> {
    /// Where the task's branch is, or nothing if there is none, and what the operator has done to it since
    /// the task last looked.
    pub async fn branch_edit(&self) -> Result<(String, Option<Edit>), Interrupt> {
        let repository = &self.runner.repository;
        let Some(tip) = self.worktree.branch_tip().await? else { return Ok((String::new(), None)) };
        let seen = self.progress.seen.as_ref();
        if seen == Some(&tip) {
            return Ok((tip, None));
        }
        let from = match (seen, self.worktree.last_own_tip().await?) {
            // A stalled step is committed on top of what was seen.
            (Some(seen), Some(own)) if repository.is_ancestor(seen, &own).await? => Some(own),
            (Some(seen), _) if repository.has(seen).await? => Some(seen.clone()),
            (_, Some(own)) => Some(own),
            _ => repository.merge_base(&tip, &repository.tip(&self.runner.config().branch).await?).await?,
        };
        let Some(from) = from.filter(|from| *from != tip) else { return Ok((tip, None)) };
        self.keep(&tip, &format!("commit on {}", self.worktree.branch)).await?;
        let edit = Edit { from: self.with_merged_commits(from, &tip).await?, to: tip.clone() };
        Ok((tip, Some(edit)))
    }

    /// `from` with what `to` has taken in of the target branch, by a merge or a rebase. That is no edit.
    async fn with_merged_commits(&self, from: String, to: &str) -> Result<String, Interrupt> {
        let repository = &self.runner.repository;
        let target = repository.tip(&self.runner.config().branch).await?;
        let forks = (repository.merge_base(&from, &target).await?, repository.merge_base(to, &target).await?);
        let (Some(before), Some(after)) = forks else { return Ok(from) };
        if before == after {
            return Ok(from);
        }
        let merged = repository.apply(&before, &after, &from).await?;
        let commit = repository.commit(&merged.tree, &after, &self.draft_message()).await?;
        self.worktree.keep_by_hand(&commit).await?;
        Ok(commit)
    }

    /// What has changed in the worktree since it was left at the commit `left`.
    pub async fn worktree_edit(&self, left: &str) -> Result<Option<Edit>, Interrupt> {
        let repository = &self.runner.repository;
        if !repository.has(left).await? {
            return Ok(None);
        }
        let Some(snapshot) = self.worktree.snapshot(left).await? else { return Ok(None) };
        if !snapshot.left_out.is_empty() {
            let aside = self.worktree.set_aside(&format!("before-{}", self.shown.attempt))?;
            self.runner.scope.show().notice(format!(
                "Changes inside a submodule cannot land. They are kept in {}.",
                aside.display()
            ))?;
        }
        if snapshot.tree == repository.tree_of(left).await? {
            return Ok(None);
        }
        let to = repository.commit(&snapshot.tree, left, "Edited by hand\n").await?;
        self.keep(&to, &format!("edit of “{}”", self.task.title)).await?;
        Ok(Some(Edit { from: left.to_owned(), to }))
    }

    /// Makes what has changed in the worktree since `left` part of every later attempt.
    pub async fn keep_edits_since(&mut self, left: &str, part: &str) -> Result<(), Interrupt> {
        let edit = self.runner.scope.effect(&self.key(part), async || self.worktree_edit(left).await).await?;
        self.progress.by_hand.extend(edit);
        Ok(())
    }

    pub async fn with_edits(
        &self,
        mut merged: Merge,
        edits: impl IntoIterator<Item = &Edit>,
    ) -> Result<Merge, Interrupt> {
        let repository = &self.runner.repository;
        for Edit { from, to } in edits {
            if repository.has(from).await? && repository.has(to).await? {
                let Merge { tree, conflicts } = repository.apply(from, to, &merged.tree).await?;
                merged = Merge { tree, conflicts: [merged.conflicts, conflicts].concat() };
            }
        }
        Ok(merged)
    }

    /// A later attempt may undo it, and the branch goes when the task lands.
    async fn keep(&self, commit: &str, what: &str) -> Result<(), Interrupt> {
        let kept = self.worktree.keep_by_hand(commit).await?;
        self.runner
            .scope
            .show()
            .notice(format!("Your {what} is now part of the change. It is also kept as {kept}."))
    }
}
