//! Landing the reverse of a commit, through the gates and with no agent.

use super::attempt::{Attempt, NotLanded, failed};
use super::candidate::Candidate;
use super::conflicts::conflict_cause;
use super::{Instruction, Landed, Progress, Task, TaskRunner};
use crate::engine::Interrupt;
use crate::problem::Problem;
use crate::store::fact::TaskState;
use crate::text::one_line;
use crate::workspace::REVERTS;

impl TaskRunner<'_> {
    /// Gives the revert's commit. If it cannot land, the run fails with the branch as it was, and a resume tries afresh.
    pub async fn revert(&self, task: &Task, commit: &str, note: Option<&str>) -> Result<String, Interrupt> {
        let scope = self.scope;
        let given_up = |number: u32| format!("{}/given-up-{number}", task.key);
        loop {
            let attempts =
                (0..).find(|number| !scope.recorded().has_effect(&given_up(*number))).unwrap_or_default();
            let mut attempt = Attempt::new(self, task, &Progress { attempts, ..Progress::default() });
            let _slot = attempt.worktree.take_slot()?;
            let cause = match Box::pin(attempt.revert(commit, note)).await {
                Ok(Some(Landed { commit: Some(revert), .. })) => return Ok(revert),
                Ok(_) => "its files were changed by hand".to_owned(),
                Err(NotLanded::Interrupt(interrupt)) if interrupt != Interrupt::instructed() => {
                    return Err(interrupt);
                }
                Err(NotLanded::Waiting(question)) if attempt.instruction().is_none() => {
                    scope.questions().until_answered(&[question]).await;
                    continue;
                }
                Err(NotLanded::Failed(failure)) => {
                    attempt.record_failure(&failure).await.map(|_| failure.cause)?
                }
                Err(_) => "you ended it".to_owned(),
            };
            let is_retried = attempt.instruction() == Some(Instruction::Retry);
            scope.instructions().obeyed(&task.key)?;
            scope.questions().withdraw_all()?;
            scope.effect(&given_up(attempts), async || attempt.tidy().await).await?;
            if is_retried {
                continue;
            }
            let next = "the branch is as it was: mend the cause and resume, or give the change a follow-up";
            return Err(Interrupt::failed(
                "not_reverted",
                Problem::new(format!("the revert did not land: {cause}"), next),
            ));
        }
    }
}

impl Attempt<'_> {
    async fn revert(&mut self, commit: &str, note: Option<&str>) -> Result<Option<Landed>, NotLanded> {
        let (runner, repository) = (self.runner, &self.runner.repository);
        self.show("working", TaskState::Working, "")?;
        let make = async || {
            let base = self.starting_point().await?.map_err(|cause| Problem::new(cause, "then resume"))?;
            let merged = repository.reverse(commit, &base).await?;
            if merged.conflicts.is_empty() && merged.tree == repository.tree_of(&base).await? {
                let gone =
                    Problem::new("the branch no longer holds this change", "there is nothing to revert");
                return Err(Interrupt::failed("not_reverted", gone));
            }
            let draft = repository.commit(&merged.tree, &base, &self.draft_message()).await?;
            self.worktree.pin("change", &draft).await?;
            let patch = self.key("change.diff");
            runner
                .scope
                .write(&self.key("reverse/patch"), &patch, &repository.patch(&draft).await?.text)
                .await?;
            let message = format!(
                "{}\n\n{REVERTS}{commit}.\n\n{}",
                self.task.title,
                one_line(note.unwrap_or_default(), 2000)
            );
            let candidate = Candidate::unchecked(draft, merged.tree, patch);
            Ok((base, candidate, merged.conflicts, self.signed_off(message.trim_end()).await?))
        };
        let (base, candidate, conflicts, message): (String, Candidate, Vec<String>, String) =
            runner.scope.effect(&self.key("reverse"), make).await?;
        if !conflicts.is_empty() {
            return failed(conflict_cause(&conflicts), "", false);
        }
        (self.fixed_message, self.shown.diff) = (Some(message), Some(candidate.patch.clone()));
        let checked = self.gates("gates", &candidate.commit).await?;
        self.land(&base, &candidate, &checked, self.passed("", 0.0), &async || Ok(None)).await
    }
}
