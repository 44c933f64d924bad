//! Where a run's tasks are done: their worktrees, and one attempt after another until the operator is needed.

use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};

use super::attempt::{Attempt, Detour};
use super::{Landed, Outcome, Progress, Task, Terms};
use crate::engine::{Ask, Context, Flow, Halt};
use crate::problem::Problem;
use crate::store::event::STOP;
use crate::store::fact::{self, Fact, TaskState};
use crate::workspace::{Ignored, Repository, Worktree, Worktrees};

/// Failed attempts after which the operator is asked.
const STRIKES: u32 = 3;

pub struct Workshop<'a> {
    pub(super) ctx: &'a Context,
    pub(super) terms: &'a Terms,
    pub repository: Repository,
    worktrees: Worktrees,
    /// Held while a task lands.
    pub(super) merge_queue: Mutex<()>,
}

impl<'a> Workshop<'a> {
    pub async fn open(ctx: &'a Context, terms: &'a Terms) -> Flow<Self> {
        let mut repository = ctx.meanwhile(Repository::open(&ctx.project)).await?;
        let mut pause = Duration::from_millis(5);
        while !repository.tether(&ctx.folder.internal().join("git.lock"))? {
            if pause >= Duration::from_secs(1) {
                ctx.notice("The run waited for a git command of its last runner to end.".to_owned())?;
            } else {
                pause *= 2;
            }
            ctx.wait(pause).await?;
        }
        ctx.action("base/branch", async || Ok(repository.start_branch(&terms.branch).await?)).await?;
        Ok(Self {
            ctx,
            terms,
            worktrees: Worktrees::of(&repository)?,
            repository,
            merge_queue: Mutex::new(()),
        })
    }

    /// Makes one attempt, or goes on with the one that waited. It never waits for the operator itself.
    pub async fn advance(&self, task: &Task, progress: &mut Progress) -> Flow<Outcome> {
        progress.question = None;
        if progress.strikes >= STRIKES {
            let ask = self.strikes_question(task, progress);
            let key = ask.key.clone();
            match self.ctx.peek(ask).await? {
                None => {
                    progress.question = Some(key);
                    return Ok(Outcome::Waiting);
                }
                Some(answer) if answer.choice == "skip" => return self.skip(task, progress),
                Some(answer) => {
                    progress.strikes = 0;
                    progress.notes.extend(answer.note);
                }
            }
        }
        let mut attempt = Attempt::new(self, task, progress);
        let setback = match attempt.run().await {
            Ok(landed) => return Ok(Outcome::Landed(landed)),
            Err(Detour::Halt(halt)) => return Err(halt),
            Err(Detour::Skipped) => return self.skip(task, progress),
            Err(Detour::Waiting(question)) => {
                progress.question = Some(question);
                return Ok(Outcome::Waiting);
            }
            Err(Detour::Failed(setback)) => setback,
        };
        progress.rejected = attempt.rejection().or(progress.rejected.take());
        let (lessons, carried) = attempt.give_up(&setback).await?;
        progress.lessons.retain(|name| name.ends_with(".md"));
        progress.lessons.drain(..progress.lessons.len().saturating_sub(STRIKES as usize - 1));
        progress.lessons.extend(lessons);
        (progress.attempts, progress.strikes, progress.carried) =
            (progress.attempts + 1, progress.strikes + 1, carried);
        if progress.strikes >= STRIKES {
            let ask = self.strikes_question(task, progress);
            progress.question = Some(ask.key.clone());
            self.ctx.peek(ask).await?;
        }
        Ok(Outcome::Failed(setback.cause))
    }

    /// Advances the task until it has landed, or the operator has skipped it.
    pub async fn settle(&self, task: &Task, slots: &Semaphore) -> Flow<Option<Landed>> {
        let mut progress = Progress::default();
        loop {
            let slot = slots.acquire().await;
            match self.advance(task, &mut progress).await? {
                Outcome::Landed(landed) => return Ok(Some(landed)),
                Outcome::Skipped => return Ok(None),
                Outcome::Failed(_) | Outcome::Waiting => drop(slot),
            }
            if let Some(question) = &progress.question {
                self.ctx.until_answered(&[question]).await;
            }
        }
    }

    fn strikes_question(&self, task: &Task, progress: &Progress) -> Ask {
        Ask {
            key: format!("{}/attempt-{}/strikes", task.key, progress.attempts),
            reason: format!("attempts:{}", task.key),
            text: format!(
                "{} failed attempts: {}\n\n**retry** three more times, with your note for the worker, or **skip** the task. \
                 What was made stays on the branch `{}`.",
                progress.attempts,
                task.title,
                self.worktree(&task.key).branch
            ),
            choices: &["retry", "skip", STOP],
            evidence: progress.lessons.iter().rev().cloned().collect(),
            ..Ask::default()
        }
    }

    fn skip(&self, task: &Task, progress: &Progress) -> Flow<Outcome> {
        let detail = format!("any work is on {}", self.worktree(&task.key).branch);
        let last = self
            .ctx
            .task(&task.key)
            .unwrap_or_else(|| fact::Task { attempt: progress.attempts, ..task.fact() });
        self.ctx.tell(
            &format!("{}/skipped", task.key),
            Fact::Task(fact::Task { state: TaskState::Skipped, detail, ..last }),
        )?;
        Ok(Outcome::Skipped)
    }

    /// Runs the step `key` in a worktree that is thrown away afterwards.
    pub async fn spike<T>(&self, key: &str, step: impl AsyncFnOnce(PathBuf) -> Flow<T>) -> Flow<T> {
        let worktree = self.worktree("spike");
        if self.ctx.has_finished(key) {
            return step(worktree.project()).await;
        }
        let prepare =
            async { self.prepare(&worktree, key, &self.repository.tip(&self.terms.branch).await?).await };
        self.ctx.meanwhile(prepare).await?;
        let outcome = step(worktree.project()).await;
        worktree.remove()?;
        outcome
    }

    pub(super) fn worktree(&self, name: &str) -> Worktree {
        self.worktrees.get(&self.ctx.folder.id(), name)
    }

    /// Makes the worktree's files those of `commit`, and the worktree first if need be. For use inside an action.
    pub(super) async fn prepare(&self, worktree: &Worktree, key: &str, commit: &str) -> Flow {
        if worktree.is_ready() && worktree.is_sealed() {
            return Ok(worktree.reset(commit, Ignored::Remove).await?);
        }
        worktree.create(commit, &self.terms.worktree.copy).await?;
        if self.terms.worktree.copy.is_empty() && self.terms.worktree.setup.is_none() {
            return Ok(worktree.left_bare(commit, &self.terms.scripts())?);
        }
        if let Some(setup) = &self.terms.worktree.setup {
            let key = format!("{key}/setup");
            if let Some(failure) = self.ctx.shell(&key, setup, Some(&worktree.project())).await?.failure {
                let next = format!(
                    "read {}, put it right, then resume",
                    self.ctx.folder.join(Context::shell_log(&key)).display()
                );
                return Err(Halt::failed(
                    "setup_failed",
                    Problem::new(format!("`worktree.setup` {failure}"), next),
                ));
            }
        }
        Ok(worktree.furnished(commit, &self.terms.worktree.copy, &self.terms.scripts()).await?)
    }
}
