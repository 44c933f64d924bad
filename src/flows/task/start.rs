//! What an attempt starts from: the branch's tip, with what is worth keeping of earlier work.

use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use super::by_hand::Edit;
use crate::engine::Interrupt;
use crate::store::fact::Fact;
use crate::workspace::Merge;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Start {
    pub base: String,
    /// `base`, or the earlier attempt's and the operator's work on top of it.
    pub commit: String,
    /// Where the operator has moved the task's branch.
    pub seen: Option<String>,
    pub by_hand: Vec<Edit>,
    /// The files in which the branch, the earlier work and the operator's conflict.
    pub conflicts: Vec<String>,
    /// In place of all the above: why the task is no longer wanted.
    pub withdrawn: Option<String>,
}

impl Attempt<'_> {
    /// Readies the worktree.
    pub async fn start(&self) -> Result<Start, Interrupt> {
        let (runner, repository, progress) = (self.runner, &self.runner.repository, &self.progress);
        let base = match self.starting_point().await? {
            Ok(base) => base,
            Err(reason) => return Ok(Start { withdrawn: Some(reason), ..Start::default() }),
        };
        let mut start = Start { commit: base.clone(), base: base.clone(), ..Start::default() };
        if progress.attempts > 0 {
            let (tip, on_branch) = self.branch_edit().await?;
            start.seen = on_branch.as_ref().map(|_| tip);
            let in_worktree =
                match progress.left.as_ref().or(progress.carried.as_ref()).filter(|_| progress.has_waited) {
                    Some(left) => self.worktree_edit(left).await?,
                    None => None,
                };
            let merged = self.earlier_work(&base, on_branch.as_ref()).await?;
            let Merge { tree, conflicts } = self.with_edits(merged, &in_worktree).await?;
            (start.by_hand, start.conflicts) =
                (on_branch.into_iter().chain(in_worktree).collect(), conflicts);
            if tree != repository.tree_of(&base).await? {
                start.commit = repository.commit(&tree, &base, &self.draft_message()).await?;
            }
        }
        self.worktree.pin("start", &start.commit).await?;
        let shows_setup = !self.worktree.can_reset() && self.show_setup(&self.prefix)?;
        if start.commit == base || self.worktree.can_reset() {
            runner.prepare(&self.worktree, &self.prefix, &start.commit).await?;
        } else {
            // If the earlier work breaks the setup, that is for the worker to mend.
            runner.set_up(&self.worktree, &self.prefix, &start.commit).await?;
        }
        if shows_setup {
            runner.scope.show().fact(&self.key("shown-ready"), Fact::Task(self.shown.clone()))?;
        }
        runner.refuse_checkout_reads(&self.worktree, &self.task.gates).await?;
        Ok(start)
    }

    /// `base` with the last attempt's work and the operator's, merged as git would.
    async fn earlier_work(&self, base: &str, on_branch: Option<&Edit>) -> Result<Merge, Interrupt> {
        let (repository, progress) = (&self.runner.repository, &self.progress);
        if let Some(carried) = &progress.carried
            && repository.has(carried).await?
        {
            // Taken whole, since the operator may have rebased it or merged into it.
            if let Some(Edit { to, .. }) =
                on_branch.filter(|_| progress.seen.as_ref().is_none_or(|seen| seen == carried))
                && let Some(fork) = repository.merge_base(to, base).await?
            {
                return Ok(repository.apply(&fork, to, base).await?);
            }
            return self.with_edits(repository.transplant(carried, base).await?, on_branch).await;
        }
        let bare = Merge { tree: repository.tree_of(base).await?, conflicts: Vec::new() };
        self.with_edits(bare, progress.by_hand.iter().chain(on_branch)).await
    }
}
