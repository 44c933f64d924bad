//! Making a worktree ready: for an agent as it was left, and for the gates as a fresh clone would be.

use super::Workshop;
use crate::engine::{Context, Flow, Halt, Ran};
use crate::formats::gates::Gate;
use crate::problem::Problem;
use crate::workspace::{CheckoutReads, Worktree};

impl Workshop<'_> {
    /// Makes the worktree's files those of `commit`, and the worktree first if need be. For use inside an action.
    pub(super) async fn prepare(&self, worktree: &Worktree, key: &str, commit: &str) -> Flow {
        if worktree.can_reset() {
            return Ok(worktree.reset(commit).await?);
        }
        self.set_up_or_halt(worktree, key, commit).await
    }

    /// For a commit that is not to blame if the setup fails. If the operator has mended `worktree` since the
    /// launch, that is taken up.
    pub(super) async fn set_up_or_halt(&self, worktree: &Worktree, key: &str, commit: &str) -> Flow {
        loop {
            let terms = self.terms();
            let Some(Ran { failure, .. }) = self.set_up(worktree, key, commit).await? else { return Ok(()) };
            match terms
                .with_current_setup(&self.ctx.project)
                .ok()
                .filter(|now| now.worktree != terms.worktree)
            {
                Some(mended) => {
                    self.ctx
                        .notice("`worktree.setup` failed, so the current `worktree` is used.".to_owned())?;
                    self.take_up(mended).await?;
                }
                None => {
                    worktree.remove().await?;
                    let log = self.ctx.folder.join(Context::shell_log(&setup_key(key)));
                    let next = format!("read {}, put it right, then resume", log.display());
                    let cause = format!("`worktree.setup` {}", failure.unwrap_or_default());
                    return Err(Halt::failed("setup_failed", Problem::new(cause, next)));
                }
            }
        }
    }

    /// Makes the worktree a fresh clone of `commit`, set up. Gives the setup command's run if that failed.
    pub(super) async fn set_up(&self, worktree: &Worktree, key: &str, commit: &str) -> Flow<Option<Ran>> {
        let (ctx, terms) = (self.ctx, self.terms());
        let copied = ctx.unless_cancelled(Box::pin(worktree.create(commit, &terms.worktree.copy))).await??;
        let ran = match &terms.worktree.setup {
            Some(setup) => Some(ctx.shell(&setup_key(key), setup, Some(&worktree.project())).await?),
            None => None,
        };
        worktree.finish(commit, copied, ran.is_some()).await?;
        Ok(ran.filter(|ran| ran.failure.is_some()))
    }

    /// Ends the run if one of `gates` would pass or fail by the checkout's code.
    pub(super) async fn refuse_checkout_reads(&self, worktree: &Worktree, gates: &[Gate]) -> Flow {
        let workdir = worktree.project();
        let reads = CheckoutReads::new(&self.repository, &workdir).await?;
        for gate in gates.iter().filter(|gate| gate.blocks()) {
            let refused =
                reads.refuse(&gate.id, gate.to_run().unwrap_or_default(), || self.ctx.is_sandboxed()).await;
            refused.map_err(|problems| Halt::failed("gate_reads_checkout", problems))?;
        }
        Ok(())
    }
}

pub fn setup_key(key: &str) -> String {
    format!("{key}/setup")
}
