//! One task as a transaction, shared by `work` and `autodev`: a worker edits a worktree, the engine runs the gates,
//! another model attacks the change, and only then does it land.

mod attempt;
mod gates;
mod landing;
mod terms;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Semaphore};

use self::attempt::{Attempt, Detour};
pub use self::terms::{Choices, Terms};
use crate::engine::{Ask, Context, Flow, Halt};
use crate::formats::gates::Gate;
use crate::problem::Problem;
use crate::store::artifacts::sha256;
use crate::store::event::{PlannedStep, STOP, Stage};
use crate::store::fact::{self, Fact, TaskState};
use crate::text::one_line;
use crate::workspace::{Ignored, Repository, Worktree, Worktrees};

/// Failed attempts after which the operator is asked.
const STRIKES: u32 = 3;
/// The validator's lowest score that passes.
const PASS_MARK: f64 = 7.0;
/// Its value is [`Task::plan`].
pub const PLAN_TRAILER: &str = "Watchdeck-Plan";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Task {
    /// Unique in the run; see [`Task::key_for`]. Every key and file of the task lies under it.
    pub key: String,
    /// The subject of its commit.
    pub title: String,
    /// All that worker and validator are told of it, as Markdown.
    pub brief: String,
    /// Beside the project's.
    pub gates: Vec<Gate>,
    /// The plan that it comes from, with the hash of that plan's body; see [`Task::plan_stamp`].
    pub plan: Option<String>,
}

/// What one attempt hands to the next. A flow that checkpoints keeps this, and all under the task's key.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// How many have failed.
    pub attempts: u32,
    /// The key of the question that the task waits on.
    pub question: Option<String>,
    strikes: u32,
    /// The commit of the last attempt that is worth building on.
    carried: Option<String>,
    /// Artifacts for the next worker: what went wrong, and a patch that could not be carried.
    lessons: Vec<String>,
    notes: Vec<String>,
    /// The tree that a validator last rejected, with its findings.
    rejected: Option<(String, Vec<String>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Landed(Landed),
    /// With the cause in a line. After the third, `Progress::question` is set.
    Failed(String),
    /// For the answer to `Progress::question`. Advance the task again once it is there.
    Waiting,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    pub commit: String,
    /// The models.
    pub worker: String,
    pub validator: String,
    pub score: f64,
    /// The artifact that holds the worker's report.
    pub report: String,
}

pub struct Workshop<'a> {
    ctx: &'a Context,
    terms: &'a Terms,
    pub repository: Repository,
    worktrees: Worktrees,
    /// Held while a task lands.
    merge_queue: Mutex<()>,
}

impl Task {
    /// `name` as a key, a folder and a part of a branch. Different names give different keys.
    pub fn key_for(name: &str) -> String {
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || matches!(c, '-' | '_');
        let tidied: String =
            name.to_lowercase().chars().map(|c| if plain(c) { c } else { '-' }).take(48).collect();
        if tidied == name {
            format!("task-{name}")
        } else {
            format!("task-{}-{}", tidied.trim_matches('-'), &sha256(name.as_bytes())[..6])
        }
    }

    pub fn is_key(name: &str) -> bool {
        name.starts_with("task-")
    }

    pub fn plan_stamp(file: &str, body: &str) -> String {
        format!("{} sha256:{}", one_line(file, 1000), sha256(body.as_bytes()))
    }

    /// Its place in the run's graph. Steps join it as they are reached.
    pub fn stage(&self, after: Vec<String>) -> Stage {
        let worker = PlannedStep { key: self.first_step(), role: "worker".to_owned(), output: None };
        Stage {
            id: self.key.clone(),
            label: self.title.clone(),
            section: None,
            after,
            lanes: vec![vec![worker]],
        }
    }

    /// As the operator sees it before any attempt.
    pub fn fact(&self) -> fact::Task {
        fact::Task { key: self.key.clone(), title: self.title.clone(), ..fact::Task::default() }
    }

    fn first_step(&self) -> String {
        format!("{}/attempt-1/worker", self.key)
    }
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

    fn worktree(&self, name: &str) -> Worktree {
        self.worktrees.get(&self.ctx.folder.id(), name)
    }

    /// Makes the worktree's files those of `commit`, and the worktree first if need be. For use inside an action.
    async fn prepare(&self, worktree: &Worktree, key: &str, commit: &str) -> Flow {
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
