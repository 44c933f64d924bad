//! The merge queue: one task lands at a time, and only as a commit on which the gates have passed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, NotLanded, failed};
use super::candidate::{Candidate, bullets};
use super::gates::GateResult;
use super::{Landed, Withdrawn};
use crate::engine::{Ask, Interrupt};
use crate::store::event::STOP;
use crate::store::fact::TaskState;
use crate::store::view::word;
use crate::text::one_line;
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
    Ready {
        tip: String,
        commit: String,
    },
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
        let (runner, scope, message) = (self.runner, self.runner.scope, self.message(&landed));
        let moment =
            if self.landings == 0 { "landing".to_owned() } else { format!("landing-{}", self.landings) };
        self.show(&moment, TaskState::Landing, "")?;
        let _turn = scope.wait_for(runner.merge_queue.lock()).await;
        let mut moves = 0;
        let commit = loop {
            self.landings += 1;
            let part = format!("landing-{}", self.landings);
            let key = self.key(&part);
            let (tip, commit) = match scope
                .effect(&key, async || self.stage(base, candidate, &message).await)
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
                Staged::Conflict(files) => {
                    let cause = format!(
                        "it conflicts with work that landed meanwhile, in {}",
                        one_line(&files.join(", "), 200)
                    );
                    return failed(
                        cause,
                        "Make the change again on top of the files as they are now. Undo nothing that is there.",
                        true,
                    );
                }
            };
            let again =
                if tip == base { None } else { Some(self.gates(&format!("{part}/gates"), &commit).await?) };
            // It is the base of the tasks that start next.
            if self.is_proved {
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
        scope.effect(&self.key("tidy"), async || self.tidy().await).await?;
        self.shown.commit = Some(commit.clone());
        if self.is_proved {
            self.shown.branch = Some(runner.config().branch.clone());
        }
        self.show("landed", TaskState::Landed, "")?;
        Ok(Some(Landed { commit: Some(commit), ..landed }))
    }

    fn obstacle_question(&self, key: &str, obstacle: &Landing) -> Ask {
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
                format!("`{}` moves faster than the gates run", self.runner.config().branch),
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

    async fn stage(&self, base: &str, candidate: &Candidate, message: &str) -> Result<Staged, Interrupt> {
        let (repository, branch) = (&self.runner.repository, &self.runner.config().branch);
        let tip = repository.tip(branch).await?;
        let (trailer, stamp) = self
            .task
            .plan
            .clone()
            .map_or_else(|| (trailers::TASK, self.stamp()), |plan| (trailers::PLAN, plan));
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
            return Ok(Staged::Conflict(conflicts));
        }
        let commit = repository.commit(&tree, &tip, message).await?;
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
        let (scope, repository, branch) =
            (self.runner.scope, &self.runner.repository, &self.runner.config().branch);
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
                is_stepped = scope.run.pass_pause().await?;
            }
            let try_landing = async {
                let instead = match withdrawn().await? {
                    Some(withdrawn) => Some(Advanced::Withdrawn { withdrawn }),
                    None if !scope.recorded().has_effect(&held) => None,
                    None => (!self.is_unchanged(candidate).await? || self.branch_edit().await?.1.is_some())
                        .then_some(Advanced::Amended(())),
                };
                // After a crash it may have landed already.
                if let Some(instead) = instead
                    && !repository.is_ancestor(commit, &repository.tip(branch).await?).await?
                {
                    return Ok::<_, Interrupt>(instead);
                }
                let is_held = || scope.run.ensure_folder().is_err() || scope.run.is_paused() && !is_stepped;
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

    /// The same in a run and its forks.
    fn stamp(&self) -> String {
        format!("{}/{}", self.runner.scope.run.origin(), self.runner.scope.full_name(&self.task.key))
    }

    /// No agent's words are in it, so none can forge a trailer.
    fn message(&self, landed: &Landed) -> String {
        let trailers = [
            (trailers::RUN, Some(self.runner.scope.run.folder.id())),
            (trailers::TASK, Some(self.stamp())),
            ("Watchdeck-Worker", Some(landed.worker.clone())),
            ("Watchdeck-Validator", Some(format!("{} ({}/10)", landed.validator, landed.score))),
            ("Watchdeck-Proof", landed.grade.map(word)),
            (trailers::PLAN, self.task.plan.clone()),
            (
                trailers::PROJECT,
                self.task.plan.as_ref().map(|_| self.runner.repository.project_name().to_owned()),
            ),
        ];
        let trailers = trailers
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name}: {}\n", one_line(&value?, 2000))));
        // Git finds no trailers below an empty subject, or below its scissors line.
        let subject = Some(one_line(&self.task.title, 72))
            .filter(|line| !line.is_empty() && !line.contains("-- >8 --"));
        format!("{}\n\n{}", subject.as_ref().unwrap_or(&self.task.key), trailers.collect::<String>())
    }
}
