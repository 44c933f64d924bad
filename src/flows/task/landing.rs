//! The merge queue: one task lands at a time, and only as a commit on which the gates have passed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, NotLanded, failed};
use super::candidate::{Candidate, bullets};
use super::conflicts::conflict_cause;
use super::gates::GateResult;
use super::{Landed, Task, TaskRecord, Withdrawn};
use crate::engine::{Ask, Interrupt};
use crate::settings::Land;
use crate::store::event::STOP;
use crate::store::fact::TaskState;
use crate::workspace::landing::{Landing, land};
use crate::workspace::{Merge, trailers};

/// How often in a row the branch may move while the gates run, before the operator is asked.
const MOST_MOVES: u32 = 5;
/// How long the user's own git work is waited out before they are asked. A lock may also be stale.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Staged {
    /// The commit to land on `tip`. It is recorded first, so that a resume can tell whether it did.
    Ready { tip: String, commit: String },
    /// With the files.
    Unmerged(Vec<String>),
    /// As 0.1.0 recorded the same. It had the worker start over.
    Conflict(Vec<String>),
    /// Another run has landed the same plan, or a fork the same task.
    Overtaken,
    /// The operator has committed on the task's branch.
    Amended,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Advanced {
    Branch(Landing),
    Withdrawn {
        withdrawn: String,
    },
    /// By the operator, while the run was paused.
    Amended(()),
}

impl Attempt<'_> {
    /// `None` if the operator has added to the change, which must then be proved again.
    pub async fn land(
        &mut self,
        base: &str,
        candidate: &Candidate,
        checked: &[GateResult],
        landed: Landed,
        withdrawn: &impl Withdrawn,
    ) -> Result<Option<Landed>, NotLanded> {
        let (runner, scope) = (self.runner, self.runner.scope);
        let moment =
            if self.landings == 0 { "landing".to_owned() } else { format!("landing-{}", self.landings) };
        self.show(&moment, TaskState::Landing, "")?;
        self.yield_to_resolvers(&candidate.commit).await?;
        let _turn = scope.wait_for(runner.merge_queue.lock()).await;
        let mut moves = 0;
        let commit = loop {
            self.landings += 1;
            let part = format!("landing-{}", self.landings);
            let key = self.key(&part);
            let (tip, commit) = match scope
                .effect(&key, async || self.stage(base, candidate, &landed).await)
                .await?
            {
                Staged::Ready { tip, commit } => (tip, commit),
                Staged::Amended => return Ok(None),
                Staged::Overtaken => {
                    scope.show().notice(format!(
                        "Another run has landed this meanwhile, so it is skipped: {}",
                        self.task.title
                    ))?;
                    return Err(NotLanded::Skipped);
                }
                Staged::Unmerged(files) => return Err(self.conflict(files)),
                Staged::Conflict(files) => {
                    let advice = "Make the change again on top of the files as they are now. Undo nothing that is there.";
                    return failed(conflict_cause(&files), advice, true);
                }
            };
            let again =
                if tip == base { None } else { Some(self.gates(&format!("{part}/gates"), &commit).await?) };
            // It is the base of the tasks that start next.
            if self.runs_checks {
                runner.results.borrow_mut().insert(
                    &commit,
                    &self.all_gates(),
                    again.as_deref().unwrap_or(checked),
                );
            }
            let advance = async || self.advance_branch(&key, candidate, &tip, &commit, withdrawn).await;
            let obstacle = match scope.effect(&format!("{key}/outcome"), advance).await? {
                Advanced::Branch(Landing::Landed) => break commit,
                Advanced::Withdrawn { withdrawn } => return Err(NotLanded::Withdrawn(withdrawn)),
                Advanced::Amended(()) => return Ok(None),
                Advanced::Branch(obstacle) => obstacle,
            };
            moves += 1;
            let ask = self.obstacle_question(&key, &obstacle);
            // A run of 0.1.0 went on without asking.
            let went_on = scope.recorded().has_effect(&self.key(&format!("landing-{}", self.landings + 1)))
                && !scope.recorded().has_fact(&format!("{}/shown", ask.key));
            if obstacle == Landing::Moved && (moves < MOST_MOVES || went_on) {
                continue;
            }
            let detail = if obstacle == Landing::Moved {
                "the branch keeps moving"
            } else {
                "your checkout is in the way"
            };
            match self.answer_about(candidate, ask, detail).await? {
                (answer, _) if answer.choice == "skip" => return Err(NotLanded::Skipped),
                (_, false) => return Ok(None),
                (_, true) => moves = 0,
            }
        };
        if runner.config().land == Land::PullRequest {
            scope.effect(&self.key("proposed"), async || self.propose(&commit, &landed).await).await?;
        }
        let task_record = async || {
            let branch = Some(self.branch()).filter(|branch| *branch != runner.config().branch);
            let task = Task { brief: self.task.own_words().to_owned(), branch, ..self.task.clone() };
            Ok(TaskRecord { task, choices: runner.config().choices() })
        };
        scope.effect(&TaskRecord::key(&self.task.key), task_record).await?;
        scope.effect(&self.key("tidy"), async || self.tidy().await).await?;
        self.shown.commit = Some(commit.clone());
        if self.runs_checks {
            self.shown.branch = Some(self.branch());
        }
        self.show("landed", TaskState::Landed, "")?;
        Ok(Some(Landed { commit: Some(commit), ..landed }))
    }

    fn obstacle_question(&self, key: &str, obstacle: &Landing) -> Ask<'static> {
        let in_the_way =
            |text: String| ("checkout_in_the_way", "Your checkout is in the way".to_owned(), text);
        let (reason, headline, text) = match obstacle {
            Landing::Busy(what) => in_the_way(format!("Landing has waited ten minutes for {what}.")),
            Landing::InTheWay(files) => in_the_way(format!(
                "It would overwrite files of yours that are not committed. Commit, stash or move them:\n\n{}",
                bullets(files, "`")
            )),
            Landing::Moved | Landing::Landed => (
                "branch_keeps_moving",
                format!("`{}` moves faster than the gates run", self.branch()),
                format!(
                    "The gates passed {MOST_MOVES} times, and each time a new commit had come first. Let the branch rest."
                ),
            ),
        };
        Ask {
            key: format!("{key}/blocked"),
            reason: reason.to_owned(),
            text: format!("{headline}: {}\n\n{text}\nThen **retry**, or **skip** the task.", self.task.title),
            choices: &["retry", "skip", STOP],
            evidence: self.shown.diff.iter().cloned().collect(),
            ..Ask::default()
        }
    }

    async fn stage(&self, base: &str, candidate: &Candidate, landed: &Landed) -> Result<Staged, Interrupt> {
        let (repository, branch) = (&self.runner.repository, &self.branch());
        let tip =
            if self.is_branch_to_come().await? { base.to_owned() } else { repository.tip(branch).await? };
        let (trailer, stamp) = self
            .task
            .plan
            .clone()
            .map_or_else(|| (trailers::TASK, self.runner.stamp(self.task)), |plan| (trailers::PLAN, plan));
        if repository.landed(branch, trailer).await?.contains(&stamp) {
            return Ok(Staged::Overtaken);
        }
        if self.branch_edit().await?.1.is_some() {
            self.runner.prepare(&self.worktree, &self.key("amended"), &candidate.commit).await?;
            return Ok(Staged::Amended);
        }
        let Merge { tree, conflicts } = if tip == base {
            Merge { tree: candidate.tree.clone(), conflicts: Vec::new() }
        } else {
            repository.transplant(&candidate.commit, &tip).await?
        };
        if !conflicts.is_empty() {
            return Ok(Staged::Unmerged(conflicts));
        }
        let message = self.message(landed).await?;
        let commit = match self.runner.config().commit.sign {
            true => repository.signed_commit(&tree, &tip, &message).await?,
            false => repository.commit(&tree, &tip, &message).await?,
        };
        self.worktree.pin("landing", &commit).await?;
        Ok(Staged::Ready { tip, commit })
    }

    /// Git tells nobody when a lock goes or a rebase ends, so this is the one place that looks again and again.
    async fn advance_branch(
        &self,
        key: &str,
        candidate: &Candidate,
        tip: &str,
        commit: &str,
        withdrawn: &impl Withdrawn,
    ) -> Result<Advanced, Interrupt> {
        let (scope, repository, branch) = (self.runner.scope, &self.runner.repository, &self.branch());
        let (mut waited, mut pause, mut is_stepped) = (Duration::ZERO, Duration::from_millis(50), false);
        let held = format!("{key}/held");
        loop {
            if !is_stepped {
                if scope.run.is_paused() {
                    scope
                        .effect(&held, async || {
                            self.runner.prepare(&self.worktree, &held, &candidate.commit).await
                        })
                        .await?;
                    scope.show().notice(format!("This lands once the run goes on: {}", self.task.title))?;
                }
                let (instructions, own) = (scope.instructions(), [self.task.key.clone()]);
                tokio::select! {
                    biased;
                    () = instructions.until_pending(&own) => {}
                    passed = scope.run.pass_pause() => is_stepped = passed?,
                }
            }
            let try_landing = async {
                let instead = match withdrawn().await? {
                    Some(withdrawn) => Some(Advanced::Withdrawn { withdrawn }),
                    None if !scope.recorded().has_effect(&held) => None,
                    None => (!self.is_unchanged(candidate).await? || self.branch_edit().await?.1.is_some())
                        .then_some(Advanced::Amended(())),
                };
                let is_to_come = self.is_branch_to_come().await?;
                // After a crash it may have landed already.
                if (instead.is_some() || self.instruction().is_some())
                    && (is_to_come || !repository.is_ancestor(commit, &repository.tip(branch).await?).await?)
                {
                    return instead.ok_or_else(Interrupt::instructed);
                }
                let is_held = || scope.run.ensure_folder().is_err() || scope.run.is_paused() && !is_stepped;
                if is_to_come {
                    scope.run.ensure_folder()?;
                    repository.start_branch(branch, commit).await?;
                }
                Ok(Advanced::Branch(land(repository, branch, tip, commit, is_held).await?))
            };
            match try_landing.await? {
                Advanced::Branch(Landing::Busy(what)) if waited < LONGEST_WAIT => {
                    if pause == LONGEST_PAUSE {
                        scope.show().notice(format!("Landing on {branch} waited for {what}."))?;
                    }
                    scope.run.delay(pause).await?;
                    (waited, pause) = (waited + pause, (pause * 2).min(LONGEST_PAUSE));
                }
                advanced => return Ok(advanced),
            }
        }
    }

    /// Says whether the worktree has gone. What cannot be removed now, `clean` names later.
    pub async fn tidy(&self) -> Result<bool, Interrupt> {
        if let Some(seen) = &self.progress.seen
            && !self.worktree.delete_branch(seen).await?
        {
            let branch = &self.worktree.branch;
            self.runner.scope.show().notice(format!(
                "The task has landed, but {branch} stays: you have it checked out, or have moved it since."
            ))?;
        }
        self.worktree.unpin().await?;
        Ok(self.worktree.release().await.is_ok())
    }
}
