//! Where a run's tasks are done: their worktrees, and one attempt after another until the operator is needed.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore};

use super::attempt::{Attempt, NotLanded};
use super::conflicts::ReservedFiles;
use super::control::Instruction;
use super::results::Results;
use super::{Outcome, Progress, Task, TaskConfig};
use crate::engine::{Ask, Interrupt, Scope};
use crate::settings::Land;
use crate::store::artifacts::sha256;
use crate::store::event::STOP;
use crate::store::fact::{self, Fact, TaskState};
use crate::workspace::{Repository, Workdir, Worktree, Worktrees, trailers};

/// Failed attempts after which the operator is asked.
pub const STRIKES: u32 = 3;

/// Asked as an attempt starts and just before it lands: why the task is no longer wanted, if so.
pub trait Withdrawn: AsyncFn() -> Result<Option<String>, Interrupt> {}

impl<F: AsyncFn() -> Result<Option<String>, Interrupt>> Withdrawn for F {}

pub struct TaskRunner<'a> {
    pub(super) scope: &'a Scope,
    config: RefCell<Rc<TaskConfig>>,
    /// How often the config has been read again.
    revisions: Cell<u32>,
    pub repository: Repository,
    pub(super) worktrees: Worktrees,
    /// Held while a task lands.
    pub(super) merge_queue: Mutex<()>,
    pub(super) reserved_files: ReservedFiles,
    /// Held while an exclusive gate runs.
    pub(super) exclusive: Mutex<()>,
    /// The tracked files that the gates rewrite on the untouched branch too, which is no task's fault.
    pub(super) usual_rewrites: RefCell<HashSet<String>>,
    pub(super) results: RefCell<Results>,
    /// Held while the project's gates run on a base.
    pub(super) base_run: Mutex<()>,
    /// See `share_branch`.
    pub(super) shared_branch: Option<String>,
}

impl<'a> TaskRunner<'a> {
    pub async fn open(scope: &'a Scope, config: &TaskConfig) -> Result<Self, Interrupt> {
        let mut repository = Repository::open(&scope.run.project).await?;
        repository.git_lock = Some(scope.run.git_lock().await?);
        scope
            .effect("base/branch", async || Ok(repository.start_branch(&config.branch, "HEAD").await?))
            .await?;
        let runner = Self {
            scope,
            config: RefCell::new(Rc::new(config.clone())),
            revisions: Cell::new(0),
            worktrees: Worktrees::of(&repository)?,
            repository,
            merge_queue: Mutex::new(()),
            reserved_files: ReservedFiles::default(),
            exclusive: Mutex::new(()),
            usual_rewrites: RefCell::default(),
            results: RefCell::default(),
            base_run: Mutex::new(()),
            shared_branch: None,
        };
        if config.land == Land::PullRequest {
            scope.run.withhold_github_login();
        }
        while scope.recorded().has_effect(&runner.next_revision()) {
            runner.replace_config(config.clone()).await?;
        }
        Ok(runner)
    }

    pub fn config(&self) -> Rc<TaskConfig> {
        self.config.borrow().clone()
    }

    /// Goes on under `config`, or on a replay under the one that was recorded in its place.
    pub(super) async fn replace_config(&self, config: TaskConfig) -> Result<(), Interrupt> {
        self.config.replace(Rc::new(self.scope.effect(&self.next_revision(), async || Ok(config)).await?));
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
    ) -> Result<Outcome, Interrupt> {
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
    ) -> Result<Option<Outcome>, Interrupt> {
        let (scope, instructions) = (self.scope, self.scope.instructions());
        progress.question = None;
        let mut attempt = Attempt::new(self, task, progress);
        // An attempt that was cut short is not replayed, since it would go on from where it was cut.
        let cut = cut_key(task, progress);
        if !scope.recorded().has_effect(&cut) {
            let listening = instructions.listen(&task.key);
            let outcome = self.run_attempt(&mut attempt, progress, withdrawn).await;
            drop(listening);
            let is_cut = match &outcome {
                Ok(Some(Outcome::Waiting)) => attempt.instruction().is_some(),
                outcome => outcome.as_ref().err() == Some(&Interrupt::instructed()),
            };
            if !is_cut {
                if matches!(outcome, Ok(Some(Outcome::Landed(_) | Outcome::Skipped | Outcome::Withdrawn))) {
                    instructions.obeyed(&task.key)?;
                }
                return outcome;
            }
        }
        let obey = async || {
            let instruction = attempt.instruction().unwrap_or(Instruction::Retry);
            Ok((instruction, attempt.obey(instruction).await?))
        };
        let instruction;
        (instruction, *progress) = scope.effect(&cut, obey).await?;
        // Another may have come meanwhile.
        let is_latest = attempt.instruction() == Some(instruction);
        let obeyed = async || if is_latest { instructions.obeyed(&task.key) } else { Ok(()) };
        scope.effect(&format!("{cut}/obeyed"), obeyed).await?;
        (instruction == Instruction::Skip).then(|| self.skip(task, progress, None)).transpose()
    }

    /// `None` if the next attempt follows at once.
    async fn run_attempt(
        &self,
        attempt: &mut Attempt<'_>,
        progress: &mut Progress,
        withdrawn: &impl Withdrawn,
    ) -> Result<Option<Outcome>, Interrupt> {
        let task = attempt.task;
        if progress.strikes >= STRIKES {
            let ask = self.strikes_question(task, progress);
            let key = ask.key.clone();
            match self.scope.questions().peek(ask).await? {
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
        // A slot would bring back the worktree's folder, and nothing would remove it again.
        let recorded = self.scope.recorded();
        let has_landed = recorded.has_effect(&attempt.key("tidy"))
            || recorded
                .task(&task.key)
                .is_some_and(|task| task.commit.is_some() || task.state == TaskState::Done);
        let _reservation = self.scope.wait_for(self.reserved_files.reserve(&progress.conflicted)).await;
        let _slot = (!has_landed).then(|| attempt.worktree.take_slot()).transpose()?;
        // Boxed, or every task that only waits its turn would be as large as one under way.
        let failure = match Box::pin(attempt.run(withdrawn)).await {
            Ok(landed) => return Ok(Some(Outcome::Landed(landed))),
            Err(NotLanded::Interrupt(interrupt)) => return Err(interrupt),
            Err(NotLanded::Skipped) => return self.skip(task, progress, None).map(Some),
            Err(NotLanded::Withdrawn(reason)) => return self.skip(task, progress, Some(reason)).map(Some),
            Err(NotLanded::Waiting(question)) => {
                progress.question = Some(question);
                return Ok(Some(Outcome::Waiting));
            }
            Err(NotLanded::Failed(failure)) => failure,
        };
        let feedback;
        (feedback, *progress) = attempt.record_failure(&failure).await?;
        progress.feedback.retain(|name| name.ends_with(".md"));
        progress.feedback.drain(..progress.feedback.len().saturating_sub(STRIKES as usize - 1));
        progress.feedback.extend(feedback);
        (progress.attempts, progress.strikes) =
            (progress.attempts + 1, progress.strikes + u32::from(failure.is_strike));
        // An instruction that overtook the question has withdrawn it, and a replay must not put it again.
        let was_overtaken = self.scope.recorded().has_effect(&cut_key(task, progress));
        if progress.strikes >= STRIKES && !was_overtaken {
            let ask = self.strikes_question(task, progress);
            progress.question = Some(ask.key.clone());
            self.scope.questions().peek(ask).await?;
        }
        Ok(failure.is_strike.then_some(Outcome::Failed(failure.cause)))
    }

    /// Advances the task until it has landed, or is skipped or withdrawn.
    pub async fn complete(
        &self,
        task: &Task,
        slots: &Semaphore,
        withdrawn: &impl Withdrawn,
    ) -> Result<Outcome, Interrupt> {
        let mut progress = Progress::default();
        loop {
            let slot = self.free_worker(&task.key, slots).await;
            match self.advance(task, &mut progress, withdrawn).await? {
                Outcome::Failed(_) | Outcome::Waiting => drop(slot),
                ended => return Ok(ended),
            }
            if let Some(question) = &progress.question {
                self.scope.questions().until_answered(&[question]).await;
            }
        }
    }

    /// Ends a task that no replay will advance again, unless it has ended.
    pub async fn abandon(&self, key: &str, reason: &str) -> Result<(), Interrupt> {
        let has_ended = |state| matches!(state, TaskState::Landed | TaskState::Done | TaskState::Skipped);
        let Some(shown) = self.scope.recorded().task(key).filter(|task| !has_ended(task.state)) else {
            return Ok(());
        };
        self.scope.child(key).questions().withdraw_all()?;
        let task = Task { key: key.to_owned(), title: shown.title, ..Task::default() };
        let skip = async || self.skip(&task, &Progress::default(), Some(reason.to_owned())).map(drop);
        self.scope.effect(&format!("{key}/abandoned"), skip).await
    }

    pub fn is_abandoned(&self, key: &str) -> bool {
        self.scope.recorded().has_effect(&format!("{key}/abandoned"))
    }

    fn strikes_question(&self, task: &Task, progress: &Progress) -> Ask<'static> {
        let kept = match progress.seen {
            Some(_) => format!(" What was made stays on the branch `{}`.", self.worktree(&task.key).branch),
            None => String::new(),
        };
        Ask {
            key: format!("{}/attempt-{}/strikes", task.key, progress.attempts),
            reason: format!("attempts:{}", task.key),
            text: format!(
                "{} failed attempts: {}\n\n**retry** three more times, with your note for the worker, or **skip** the task.{kept}",
                progress.attempts, task.title,
            ),
            choices: &["retry", "skip", STOP],
            evidence: progress.feedback.iter().rev().cloned().collect(),
            ..Ask::default()
        }
    }

    fn skip(
        &self,
        task: &Task,
        progress: &Progress,
        withdrawn: Option<String>,
    ) -> Result<Outcome, Interrupt> {
        let has_work = progress.seen.is_some()
            || self.scope.recorded().task(&task.key).is_some_and(|shown| shown.diff.is_some());
        let mut detail = match has_work {
            true => format!("any work is on {}", self.worktree(&task.key).branch),
            false => "nothing was made".to_owned(),
        };
        if let Some(reason) = &withdrawn {
            detail = format!("{reason}; {detail}");
            self.scope.show().notice(format!("Not landed: {}. Meanwhile {detail}.", task.title))?;
        }
        let last = self
            .scope
            .recorded()
            .task(&task.key)
            .unwrap_or_else(|| fact::Task { attempt: progress.attempts, ..task.fact() });
        self.scope.show().fact(
            &format!("{}/skipped", task.key),
            Fact::Task(fact::Task { state: TaskState::Skipped, detail, ..last }),
        )?;
        Ok(if withdrawn.is_some() { Outcome::Withdrawn } else { Outcome::Skipped })
    }

    /// Runs the step `key` in a worktree that is thrown away afterwards.
    pub async fn in_scratch_worktree<T>(
        &self,
        key: &str,
        step: impl AsyncFnOnce(Option<Workdir>) -> Result<T, Interrupt>,
    ) -> Result<T, Interrupt> {
        if self.scope.recorded().has_finished(key) {
            return step(None).await;
        }
        let name = format!("spike-{:.8}", sha256(key.as_bytes()));
        let (worktree, tip) = (self.worktree(&name), self.latest().await?);
        let _slot = worktree.take_slot()?;
        self.prepare(&worktree, key, &tip).await?;
        let outcome = step(Some(worktree.workdir(&tip))).await;
        worktree.release().await?;
        outcome
    }

    /// The stamps of the plans whose work the checkout has. Only those may be marked as done there.
    pub async fn landed_in_checkout(&self) -> Result<Arc<HashSet<String>>, Interrupt> {
        Ok(match self.repository.checked_out().await? {
            Some(branch) if branch == self.config().branch => {
                self.repository.landed(&branch, trailers::PLAN).await?
            }
            _ => self.repository.landed_on_head(trailers::PLAN).await?,
        })
    }

    /// Whether the checkout has the task's work, so that it may be marked as done there. `is_among` looks
    /// for its stamp.
    pub async fn is_in_checkout(
        &self,
        has_commit: bool,
        is_among: impl Fn(&HashSet<String>) -> bool,
    ) -> Result<bool, Interrupt> {
        match has_commit {
            true => Ok(is_among(&*self.landed_in_checkout().await?)),
            false => Ok(self.repository.checked_out().await? == Some(self.config().branch.clone())),
        }
    }

    /// The branch that the run started on, if the operator has left it.
    pub async fn left_branch(&self) -> Result<Option<String>, Interrupt> {
        let branch = self.config().started_on().to_owned();
        let is_on_it = self.repository.checked_out().await?.unwrap_or_default() == branch;
        Ok((!is_on_it && self.repository.has_branch(&branch).await?).then_some(branch))
    }

    pub fn notice_unmarked_plans(&self) -> Result<(), Interrupt> {
        let place = match self.config().land {
            Land::Merge => format!("{}, which is not checked out", self.config().branch),
            Land::Branch | Land::PullRequest => "branches of its own".to_owned(),
        };
        self.scope.show().notice(format!(
            "Work has landed on {place}. Its plans are marked when a run finds that work in the checkout."
        ))
    }

    pub(super) fn worktree(&self, name: &str) -> Worktree {
        // Two child workflows may each have a task of this name.
        let own = if self.scope.is_root() {
            String::new()
        } else {
            format!("-{:.6}", sha256(self.scope.full_name("").as_bytes()))
        };
        self.worktrees.get(&self.scope.run.folder.id(), &format!("{name}{own}"))
    }
}

/// Under which the next attempt records that an instruction has cut it short.
fn cut_key(task: &Task, progress: &Progress) -> String {
    format!("{}/attempt-{}/cut", task.key, progress.attempts + 1)
}
