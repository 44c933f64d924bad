//! The operator's instructions to one task: skip it, start it afresh, or take it over.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::attempt::{Attempt, NotLanded};
use super::claim::Claim;
use super::{Progress, TaskRunner};
use crate::engine::{Ask, Interrupt};
use crate::store::event::STOP;
use crate::store::fact::{self, TaskState};
use crate::store::view::View;

/// The reason of the question that holds a task which the operator has taken over.
pub const TAKEN: &str = "taken";
pub const HAND_BACK: &str = "hand-back";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Instruction {
    Skip,
    Retry,
    Take,
}

impl TaskRunner<'_> {
    fn instruction(&self, task: &str) -> Option<Instruction> {
        serde_json::from_value(self.scope.instructions().pending(task)?.into()).ok()
    }

    /// Whether the task is to be skipped or taken over, neither of which needs a free worker.
    pub fn needs_no_worker(&self, task: &str) -> bool {
        matches!(self.instruction(task), Some(Instruction::Skip | Instruction::Take))
    }

    /// Waits for one of `workers`, unless the task comes to need none.
    pub async fn free_worker<'w>(&self, task: &str, workers: &'w Semaphore) -> Option<SemaphorePermit<'w>> {
        let instructions = self.scope.instructions();
        let free = async {
            tokio::select! {
                biased;
                worker = workers.acquire() => worker.ok(),
                () = instructions.until(|| self.needs_no_worker(task)) => None,
            }
        };
        self.scope.wait_for(free).await
    }
}

impl Attempt<'_> {
    pub fn instruction(&self) -> Option<Instruction> {
        self.runner.instruction(&self.task.key)
    }

    /// Ends the attempt where it stands, with all work kept, and gives what the next one starts from.
    pub async fn obey(&mut self, instruction: Instruction) -> Result<Progress, Interrupt> {
        let scope = self.runner.scope;
        scope.child(&self.task.key).questions().withdraw_all()?;
        match self.base.clone().filter(|_| self.candidate.is_none()) {
            Some(base) => self.keep_unfinished(&base).await?,
            // The operator may have edited its worktree.
            None => self.progress.has_waited |= self.base.is_none() || self.is_waiting,
        }
        let mut next =
            Progress { attempts: self.shown.attempt, strikes: 0, is_taken: false, ..self.progress.clone() };
        if self.base.is_some() {
            next.carried = self.candidate.as_ref().map(|candidate| candidate.commit.clone());
            next.left = next.carried.clone().or(next.left);
        }
        Ok(match instruction {
            Instruction::Skip => next,
            Instruction::Take => Progress { is_taken: true, ..next },
            Instruction::Retry => {
                let Progress { attempts, notes, seen, left, has_waited, by_hand, .. } = next;
                Progress { attempts, notes, seen, left, has_waited, by_hand, ..Progress::default() }
            }
        })
    }

    /// In place of the worker: waits until the operator hands the task back.
    pub async fn by_operator(&mut self, base: &str) -> Result<(), NotLanded> {
        let scope = self.runner.scope;
        let ask = Ask {
            key: self.key(TAKEN),
            reason: TAKEN.to_owned(),
            text: format!(
                "You have taken over: {}\n\nIts files are in `{}`. **hand-back** sends what you leave there through the \
                 gates, the checks and the validator. Your note stands for the worker's report.",
                self.task.title,
                self.worktree.project().display()
            ),
            choices: &[HAND_BACK, "skip", STOP],
            ..Ask::default()
        };
        let answer = self.answer(ask, "you have taken it over").await?;
        if answer.choice == "skip" {
            self.keep_unfinished(base).await?;
            return Err(NotLanded::Skipped);
        }
        self.keep_operators_edits().await?;
        let report =
            format!("The operator finished this change by hand.\n\n{}\n", answer.note.unwrap_or_default());
        scope.write(&self.key("report"), &self.key("report.md"), &report).await?;
        scope.effect(&self.key("claim"), async || Ok(None::<Claim>)).await?;
        self.progress.report = Some(self.key("report.md"));
        Ok(())
    }

    /// Puts the worktree's files on the task's branch.
    async fn keep_unfinished(&mut self, base: &str) -> Result<(), Interrupt> {
        self.keep_operators_edits().await?;
        match self.commit("-unfinished", base).await {
            Err(NotLanded::Interrupt(interrupt)) => Err(interrupt),
            _ => self.show("unfinished", TaskState::Working, ""),
        }
    }

    /// Makes them part of every later attempt, if the task was taken over or has waited.
    async fn keep_operators_edits(&mut self) -> Result<(), Interrupt> {
        let was_theirs = std::mem::take(&mut self.progress.is_taken) || self.is_waiting;
        match self.progress.left.clone().filter(|_| was_theirs) {
            Some(left) => self.keep_edits_since(&left, "by-hand").await,
            None => Ok(()),
        }
    }
}

/// The commit that the task's change is measured from, while its worktree holds more than its last patch does.
pub fn live_base<'a>(view: &'a View, task: &fact::Task) -> Option<&'a str> {
    let start = view.effects.get(&format!("{}/attempt-{}/start", task.key, task.attempt))?;
    let is_live = matches!(task.state, TaskState::Working | TaskState::Waiting);
    start.get("base").and_then(Value::as_str).filter(|_| is_live)
}
