//! The merge queue: one task lands at a time, and only as a commit on which the gates have passed.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, Candidate, Detour, failed};
use super::{Landed, PLAN_TRAILER};
use crate::engine::{Ask, Flow};
use crate::store::event::STOP;
use crate::store::fact::TaskState;
use crate::text::one_line;
use crate::workspace::landing::{Landing, land};

const TASK_TRAILER: &str = "Watchdeck-Task";
/// How long the user's own git work is waited out before they are asked. A lock may also be stale.
const PATIENCE: Duration = Duration::from_secs(600);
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
}

impl Attempt<'_> {
    pub async fn land(
        &mut self,
        base: &str,
        candidate: &Candidate,
        mut landed: Landed,
    ) -> Result<Landed, Detour> {
        let (shop, ctx, message) = (self.shop, self.shop.ctx, self.message(&landed));
        self.show("landing", TaskState::Landing, "")?;
        let _turn = shop.merge_queue.lock().await;
        for round in 1.. {
            let key = self.key(&format!("landing-{round}"));
            let (tip, commit) = match ctx
                .action(&key, async || self.stage(base, candidate, &message).await)
                .await?
            {
                Staged::Ready { tip, commit } => (tip, commit),
                Staged::Overtaken => {
                    ctx.notice(format!(
                        "Another run has landed this meanwhile, so it is skipped: {}",
                        self.task.title
                    ))?;
                    return Err(Detour::Skipped);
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
            if tip != base {
                self.gates(&format!("landing-{round}/gates"), &commit).await?;
            }
            let obstacle = match ctx
                .action(&format!("{key}/outcome"), async || self.advance_branch(&tip, &commit).await)
                .await?
            {
                Landing::Landed => {
                    landed.commit = commit;
                    break;
                }
                Landing::Moved => continue,
                Landing::Busy(what) => format!("Landing has waited ten minutes for {what}."),
                Landing::InTheWay(files) => {
                    let list: String =
                        files.iter().map(|file| format!("- `{}`\n", one_line(file, 200))).collect();
                    format!(
                        "It would overwrite files of yours that are not committed. Commit, stash or move them:\n\n{list}"
                    )
                }
            };
            let ask = Ask {
                key: format!("{key}/blocked"),
                reason: "checkout_in_the_way".to_owned(),
                text: format!(
                    "Your checkout is in the way: {}\n\n{obstacle}\nThen **retry**, or **skip** the task.",
                    self.task.title
                ),
                choices: &["retry", "skip", STOP],
                evidence: self.shown.diff.iter().cloned().collect(),
                ..Ask::default()
            };
            if self.answer(ask, "your checkout is in the way").await?.choice == "skip" {
                return Err(Detour::Skipped);
            }
        }
        let tidy = async || {
            shop.repository.forget(&self.worktree.branch).await?;
            // What cannot be removed now, `clean` names later. It is no reason to doubt the landing.
            Ok(self.worktree.remove().is_ok())
        };
        ctx.action(&self.key("tidy"), tidy).await?;
        self.shown.commit = Some(landed.commit.clone());
        self.show("landed", TaskState::Landed, "")?;
        Ok(landed)
    }

    async fn stage(&self, base: &str, candidate: &Candidate, message: &str) -> Flow<Staged> {
        let repository = &self.shop.repository;
        let tip = repository.tip(&self.shop.terms.branch).await?;
        let (trailer, stamp) =
            self.task.plan.clone().map_or_else(|| (TASK_TRAILER, self.stamp()), |plan| (PLAN_TRAILER, plan));
        if repository.trailers(&self.shop.terms.branch, trailer).await?.contains(&stamp) {
            return Ok(Staged::Overtaken);
        }
        let tree = if tip == base {
            Ok(candidate.tree.clone())
        } else {
            repository.transplant(&candidate.commit, &tip).await?
        };
        Ok(match tree {
            Ok(tree) => Staged::Ready { commit: repository.commit(&tree, &tip, message).await?, tip },
            Err(files) => Staged::Conflict(files),
        })
    }

    /// Git tells nobody when a lock goes or a rebase ends, so this is the one place that looks again and again.
    async fn advance_branch(&self, tip: &str, commit: &str) -> Flow<Landing> {
        let (ctx, branch) = (self.shop.ctx, &self.shop.terms.branch);
        let (mut waited, mut pause) = (Duration::ZERO, Duration::from_millis(50));
        loop {
            match land(&self.shop.repository, branch, tip, commit).await? {
                Landing::Busy(what) if waited < PATIENCE => {
                    if pause == LONGEST_PAUSE {
                        ctx.notice(format!("Landing on {branch} waited for {what}."))?;
                    }
                    ctx.wait(pause).await?;
                    (waited, pause) = (waited + pause, (pause * 2).min(LONGEST_PAUSE));
                }
                landing => return Ok(landing),
            }
        }
    }

    /// The same in a run and its forks.
    fn stamp(&self) -> String {
        format!("{}/{}", self.shop.ctx.origin(), self.task.key)
    }

    /// No agent's words are in it, so none can forge a trailer.
    fn message(&self, landed: &Landed) -> String {
        let trailers = [
            ("Watchdeck-Run", Some(self.shop.ctx.folder.id())),
            (TASK_TRAILER, Some(self.stamp())),
            ("Watchdeck-Worker", Some(landed.worker.clone())),
            ("Watchdeck-Validator", Some(format!("{} ({}/10)", landed.validator, landed.score))),
            (PLAN_TRAILER, self.task.plan.clone()),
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
