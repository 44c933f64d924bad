//! Where a run's tasks are done: their worktrees, and one attempt after another until the operator is needed.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};

use super::attempt::{Attempt, Detour};
use super::results::Results;
use super::{Outcome, Progress, Task, Terms};
use crate::engine::{Ask, Context, Flow};
use crate::store::event::STOP;
use crate::store::fact::{self, Fact, TaskState};
use crate::workspace::{Repository, Worktree, Worktrees, trailers};

/// Failed attempts after which the operator is asked.
const STRIKES: u32 = 3;

/// Asked as an attempt starts and just before it lands: why the task is no longer wanted, if so.
pub trait Withdrawn: AsyncFn() -> Flow<Option<String>> {}

impl<F: AsyncFn() -> Flow<Option<String>>> Withdrawn for F {}

pub struct Workshop<'a> {
    pub(super) ctx: &'a Context,
    terms: RefCell<Rc<Terms>>,
    /// How often the terms have been read again.
    revisions: Cell<u32>,
    pub repository: Repository,
    pub(super) worktrees: Worktrees,
    /// Held while a task lands.
    pub(super) merge_queue: Mutex<()>,
    /// Held while an exclusive gate runs.
    pub(super) exclusive: Mutex<()>,
    /// The tracked files that the gates rewrite on the untouched branch too, which is no task's fault.
    pub(super) usual_rewrites: RefCell<HashSet<String>>,
    pub(super) results: RefCell<Results>,
    /// Held while the project's gates run on a base.
    pub(super) base_run: Mutex<()>,
}

impl<'a> Workshop<'a> {
    pub async fn open(ctx: &'a Context, terms: &Terms) -> Flow<Self> {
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
        let shop = Self {
            ctx,
            terms: RefCell::new(Rc::new(terms.clone())),
            revisions: Cell::new(0),
            worktrees: Worktrees::of(&repository)?,
            repository,
            merge_queue: Mutex::new(()),
            exclusive: Mutex::new(()),
            usual_rewrites: RefCell::default(),
            results: RefCell::default(),
            base_run: Mutex::new(()),
        };
        while ctx.is_recorded(&shop.next_revision()) {
            shop.take_up(terms.clone()).await?;
        }
        Ok(shop)
    }

    pub fn terms(&self) -> Rc<Terms> {
        self.terms.borrow().clone()
    }

    /// Goes on under `terms`, or on a replay under those that were recorded in their place.
    pub(super) async fn take_up(&self, terms: Terms) -> Flow {
        self.terms.replace(Rc::new(self.ctx.part(&self.next_revision(), async || Ok(terms)).await?));
        self.results.borrow_mut().clear();
        self.revisions.update(|count| count + 1);
        Ok(())
    }

    fn next_revision(&self) -> String {
        format!("base/terms-{}", self.revisions.get() + 1)
    }

    /// Makes one attempt, or goes on with the one that waited. It never waits for the operator itself.
    /// An attempt that ends with no strike is followed by the next at once.
    pub async fn advance(
        &self,
        task: &Task,
        progress: &mut Progress,
        withdrawn: &impl Withdrawn,
    ) -> Flow<Outcome> {
        loop {
            if let Some(outcome) = self.attempt(task, progress, withdrawn).await? {
                return Ok(outcome);
            }
        }
    }

    async fn attempt(
        &self,
        task: &Task,
        progress: &mut Progress,
        withdrawn: &impl Withdrawn,
    ) -> Flow<Option<Outcome>> {
        progress.question = None;
        let mut attempt = Attempt::new(self, task, progress);
        if progress.strikes >= STRIKES {
            let ask = self.strikes_question(task, progress);
            let key = ask.key.clone();
            match self.ctx.peek(ask).await? {
                None => {
                    progress.question = Some(key);
                    return Ok(Some(Outcome::Waiting));
                }
                Some(answer) if answer.choice == "skip" => return self.skip(task, progress, None).map(Some),
                Some(answer) => {
                    (attempt.progress.strikes, attempt.progress.has_waited) = (0, true);
                    attempt.progress.notes.extend(answer.note);
                }
            }
        }
        let has_landed = self
            .ctx
            .task(&task.key)
            .is_some_and(|task| task.commit.is_some() || task.state == TaskState::Done);
        let _slot = (!has_landed).then(|| attempt.worktree.take_slot()).transpose()?;
        // Boxed, or every task that only waits its turn would be as large as one under way.
        let setback = match Box::pin(attempt.run(withdrawn)).await {
            Ok(landed) => return Ok(Some(Outcome::Landed(landed))),
            Err(Detour::Halt(halt)) => return Err(halt),
            Err(Detour::Skipped) => return self.skip(task, progress, None).map(Some),
            Err(Detour::Withdrawn(reason)) => return self.skip(task, progress, Some(reason)).map(Some),
            Err(Detour::Waiting(question)) => {
                progress.question = Some(question);
                return Ok(Some(Outcome::Waiting));
            }
            Err(Detour::Failed(setback)) => setback,
        };
        let lessons;
        (lessons, *progress) = attempt.give_up(&setback).await?;
        progress.lessons.retain(|name| name.ends_with(".md"));
        progress.lessons.drain(..progress.lessons.len().saturating_sub(STRIKES as usize - 1));
        progress.lessons.extend(lessons);
        (progress.attempts, progress.strikes) =
            (progress.attempts + 1, progress.strikes + u32::from(setback.is_strike));
        if progress.strikes >= STRIKES {
            let ask = self.strikes_question(task, progress);
            progress.question = Some(ask.key.clone());
            self.ctx.peek(ask).await?;
        }
        Ok(setback.is_strike.then_some(Outcome::Failed(setback.cause)))
    }

    /// Advances the task until it has landed, or is skipped or withdrawn.
    pub async fn settle(&self, task: &Task, slots: &Semaphore, withdrawn: &impl Withdrawn) -> Flow<Outcome> {
        let mut progress = Progress::default();
        loop {
            let slot = slots.acquire().await;
            match self.advance(task, &mut progress, withdrawn).await? {
                Outcome::Failed(_) | Outcome::Waiting => drop(slot),
                ended => return Ok(ended),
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

    fn skip(&self, task: &Task, progress: &Progress, withdrawn: Option<String>) -> Flow<Outcome> {
        let mut detail = format!("any work is on {}", self.worktree(&task.key).branch);
        if let Some(reason) = &withdrawn {
            detail = format!("{reason}; {detail}");
            self.ctx.notice(format!("Not landed: {}. Meanwhile {detail}.", task.title))?;
        }
        let last = self
            .ctx
            .task(&task.key)
            .unwrap_or_else(|| fact::Task { attempt: progress.attempts, ..task.fact() });
        self.ctx.tell(
            &format!("{}/skipped", task.key),
            Fact::Task(fact::Task { state: TaskState::Skipped, detail, ..last }),
        )?;
        Ok(if withdrawn.is_some() { Outcome::Withdrawn } else { Outcome::Skipped })
    }

    /// Runs the step `key` in a worktree that is thrown away afterwards.
    pub async fn spike<T>(&self, key: &str, step: impl AsyncFnOnce(PathBuf) -> Flow<T>) -> Flow<T> {
        let worktree = self.worktree("spike");
        if self.ctx.has_finished(key) {
            return step(worktree.project()).await;
        }
        let _slot = worktree.take_slot()?;
        let prepare =
            async { self.prepare(&worktree, key, &self.repository.tip(&self.terms().branch).await?).await };
        self.ctx.meanwhile(prepare).await?;
        let outcome = step(worktree.project()).await;
        self.ctx.meanwhile(worktree.remove()).await?;
        outcome
    }

    /// The stamps of the plans whose work the checkout has. Only those may be marked as done there.
    pub async fn landed_in_checkout(&self) -> Flow<Arc<HashSet<String>>> {
        let read = async {
            match self.repository.checked_out().await? {
                Some(branch) if branch == self.terms().branch => {
                    self.repository.landed(&branch, trailers::PLAN).await
                }
                _ => self.repository.landed_on_head(trailers::PLAN).await,
            }
        };
        Ok(self.ctx.meanwhile(read).await?)
    }

    /// Whether the checkout has the task's work, so that it may be marked as done there. `is_among` looks
    /// for its stamp.
    pub async fn is_in_checkout(
        &self,
        has_commit: bool,
        is_among: impl Fn(&HashSet<String>) -> bool,
    ) -> Flow<bool> {
        match has_commit {
            true => Ok(is_among(&*self.landed_in_checkout().await?)),
            false => {
                Ok(self.ctx.meanwhile(self.repository.checked_out()).await?
                    == Some(self.terms().branch.clone()))
            }
        }
    }

    /// The branch that the run started on, if the operator has left it.
    pub async fn left_branch(&self) -> Flow<Option<String>> {
        let branch = self.terms().started_on().to_owned();
        let is_on_it = self.repository.checked_out().await?.unwrap_or_default() == branch;
        Ok((!is_on_it && self.repository.has_branch(&branch).await?).then_some(branch))
    }

    pub fn say_unmarked(&self) -> Flow {
        self.ctx.notice(format!(
            "Work has landed on {}, which is not checked out. Its plans are marked when a run finds that work in the checkout.",
            self.terms().branch
        ))
    }

    pub(super) fn worktree(&self, name: &str) -> Worktree {
        self.worktrees.get(&self.ctx.folder.id(), name)
    }
}
