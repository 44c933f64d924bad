//! Making a worktree ready: for an agent as it was left, and for the gates as a fresh clone would be.

use super::TaskRunner;
use crate::engine::{CommandResult, Interrupt};
use crate::formats::gates::Gate;
use crate::problem::Problem;
use crate::workspace::{CheckoutReads, Purpose, Worktree};

impl TaskRunner<'_> {
    /// Makes the worktree's files those of `commit`, and the worktree first if need be. For use inside an effect.
    pub(super) async fn prepare(
        &self,
        worktree: &Worktree,
        key: &str,
        commit: &str,
    ) -> Result<(), Interrupt> {
        if worktree.can_reset() {
            return Ok(worktree.reset(commit).await?);
        }
        self.set_up_or_halt(worktree, key, commit).await
    }

    /// For a commit that is not to blame if the setup fails. If the operator has mended `worktree` since the
    /// launch, that is taken up.
    pub(super) async fn set_up_or_halt(
        &self,
        worktree: &Worktree,
        key: &str,
        commit: &str,
    ) -> Result<(), Interrupt> {
        loop {
            let config = self.config();
            let Some(CommandResult { failure, .. }) = self.set_up(worktree, key, commit).await? else {
                return Ok(());
            };
            match config
                .with_current_setup(&self.scope.run.project)
                .ok()
                .filter(|now| now.worktree != config.worktree)
            {
                Some(mended) => {
                    self.scope
                        .show()
                        .notice("`worktree.setup` failed, so the current `worktree` is used.".to_owned())?;
                    self.replace_config(mended).await?;
                }
                None => {
                    worktree.remove().await?;
                    let log = self.scope.run.folder.join(self.scope.command_log(&setup_key(key)));
                    let next = format!("read {}, put it right, then resume", log.display());
                    let cause = format!("`worktree.setup` {}", failure.unwrap_or_default());
                    return Err(Interrupt::failed("setup_failed", Problem::new(cause, next)));
                }
            }
        }
    }

    /// Makes the worktree a fresh clone of `commit`, set up. Gives the setup command's run if that failed.
    pub(super) async fn set_up(
        &self,
        worktree: &Worktree,
        key: &str,
        commit: &str,
    ) -> Result<Option<CommandResult>, Interrupt> {
        let (scope, config) = (self.scope, self.config());
        let mut copied =
            scope.run.unless_cancelled(Box::pin(worktree.create(commit, &config.worktree.copy))).await??;
        copied.extend(
            scope
                .run
                .unless_cancelled(worktree.restore_dependencies(config.worktree.setup.as_deref()))
                .await??,
        );
        let ran = match &config.worktree.setup {
            Some(setup) => Some(
                scope
                    .command(&setup_key(key), setup, Some(worktree.workdir_for(Purpose::Setup, commit)))
                    .await?,
            ),
            None => None,
        };
        worktree.finish(commit, copied, ran.is_some()).await?;
        Ok(ran.filter(|ran| ran.failure.is_some()))
    }

    /// Ends the run if one of `gates` would pass or fail by the checkout's code.
    pub(super) async fn refuse_checkout_reads(
        &self,
        worktree: &Worktree,
        gates: &[Gate],
    ) -> Result<(), Interrupt> {
        let workdir = worktree.project();
        let reads = CheckoutReads::new(&self.repository, &workdir).await?;
        for gate in gates.iter().filter(|gate| gate.blocks()) {
            let refused = reads
                .refuse(&gate.id, gate.to_run().unwrap_or_default(), || self.scope.run.is_sandboxed())
                .await;
            refused.map_err(|problems| Interrupt::failed("gate_reads_checkout", problems))?;
        }
        Ok(())
    }
}

pub fn setup_key(key: &str) -> String {
    format!("{key}/setup")
}
