//! The life cycle of a job, and what passes between it and the engine while it runs.

use std::convert::Infallible;
use std::fs;
use std::path::PathBuf;

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tracing::Instrument;

use super::ask::Ask;
use super::context::RunContext;
use super::interrupt::Interrupt;
use crate::agents::{Job, Link, Order, Outcome, Report, Work};
use crate::formats::Access;
use crate::problem::{IoContext, Problem};
use crate::process::awake::log_if_slow;
use crate::store::artifacts::sha256;
use crate::store::disk;
use crate::store::event::{Event, QuestionKind};
use crate::text::one_line;
use crate::workspace::Workdir;

/// Below a step's key: the questions that mean something only while it runs.
pub(super) const LIVE: &str = "live";

impl RunContext {
    /// A first attempt in the project, with no access to it. `folder` is named from the run's.
    pub(super) fn job(&self, key: String, role: &str, work: Work, folder: &str) -> Job {
        let last_ended = self.view().steps.get(&key).map_or(0, |step| step.last_ended);
        Job {
            key,
            last_ended,
            withheld: self.withheld.borrow().clone(),
            role: role.to_owned(),
            attempt: 1,
            work,
            access: Access::None,
            worktree: None,
            timeout: self.settings.step_timeout,
            is_sandboxed: self.is_sandboxed(),
            hidden: self.settings.proof.held_out.as_ref().map(|folder| self.project.join(folder)),
            project: self.project.clone(),
            run_dir: self.folder.path().to_owned(),
            call_dir: self.folder.join(folder),
        }
    }

    /// Makes a call's folder. What is there is from a call whose start was never recorded.
    pub(super) fn clear_call_dir(&self, call: &str) -> Result<PathBuf, Interrupt> {
        let folder = self.folder.join(call);
        let _ = fs::remove_dir_all(&folder);
        Ok(fs::create_dir_all(&folder).context("create", &folder).map(|()| folder)?)
    }

    pub(super) async fn execute(&self, job: Job) -> Result<Outcome, Interrupt> {
        let ((reporter, mut reports), (orders, ordered)) =
            (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (executor, cancel, key) = (self.executor.clone(), self.cancel.child_token(), job.key.clone());
        let link = Link { cancel: cancel.clone(), reports: reporter, orders: ordered };
        // If the workflow is dropped while its agent waits on a question, the agent must not live on.
        let _ends = cancel.clone().drop_guard();
        let (watched, span) = (job.clone(), tracing::info_span!("step", key, attempt = job.attempt));
        // A task of its own, so that a flood of output cannot starve the workflow or the operator's commands.
        let mut task =
            tokio::spawn(async move { log_if_slow(executor.execute(job, link)).await }.instrument(span));
        let cut_short = async {
            tokio::select! {
                biased;
                dismissed = self.until_dismissed(&watched, &orders) => Ok(dismissed),
                stalled = self.until_stalled(&watched, &orders) => stalled,
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = &mut task => outcome,
            Err(interrupt) = self.take_reports(&key, &mut reports, &orders) => {
                self.end_now(&interrupt);
                task.await
            }
            failure = cut_short => {
                let failure = failure.inspect_err(|interrupt| self.end_now(interrupt)).ok();
                cancel.cancel();
                let blame = |outcome: Outcome| Outcome { reply: outcome.reply.map_err(|own| failure.unwrap_or(own)), ..outcome };
                task.await.map(|outcome| outcome.map(blame))
            }
        };
        std::iter::from_fn(|| reports.try_recv().ok())
            .try_for_each(|report| self.take_remark(&key, report))?;
        self.withdraw_all(&format!("{key}/{LIVE}/"))?;
        Ok(outcome
            .map_err(|bug| Problem::new(format!("step {key}: {bug}"), "resume, and report this bug"))??)
    }

    /// A call that failed on a full disk says nothing of the agent or its work, and another would fail too.
    pub(super) fn ensure_room(&self, worktree: Option<&Workdir>) -> Result<(), Interrupt> {
        Ok(worktree
            .iter()
            .map(|worktree| &*worktree.folder)
            .chain([self.folder.path()])
            .try_for_each(disk::ensure_room)?)
    }

    /// Hears the agent's reports, until one of them ends the run.
    async fn take_reports(
        &self,
        key: &str,
        reports: &mut UnboundedReceiver<Report>,
        orders: &UnboundedSender<Order>,
    ) -> Result<Infallible, Interrupt> {
        while let Some(report) = reports.recv().await {
            match report {
                Report::Spent(usage) => {
                    self.record(Event::Spending { key: key.to_owned(), usage })?;
                    if self.is_over_budget() {
                        return Err(Interrupt::over_budget());
                    }
                }
                Report::Host(_) | Report::Notice(_) => self.take_remark(key, report)?,
                Report::Permission { id, what } => {
                    let allowed = self.permits(key, &what).await?;
                    // An agent that has left needs no answer.
                    let _ = orders.send(Order::Permit { id, allowed });
                }
            }
        }
        std::future::pending().await
    }

    /// These reports count also after the job has ended.
    fn take_remark(&self, key: &str, report: Report) -> Result<(), Interrupt> {
        match report {
            Report::Host(host) => {
                self.record(Event::Placed { key: key.to_owned(), host: one_line(&host, 60) })
            }
            Report::Notice(text) => self.notice(text),
            Report::Spent(_) | Report::Permission { .. } => Ok(()),
        }
    }

    /// The key is the request's own, so an answer also serves the same request of a step that is run again.
    async fn permits(&self, key: &str, what: &str) -> Result<bool, Interrupt> {
        let ask = Ask {
            key: format!("{key}/{LIVE}/permission-{}", &sha256(what.as_bytes())[..16]),
            kind: QuestionKind::Approval,
            reason: "permission".to_owned(),
            text: format!("Step {key} asks for more than its access\n\n    {}", one_line(what, 2000)),
            choices: &["allow", "deny"],
            ..Ask::default()
        };
        let answer = self.cancel.run_until_cancelled(self.ask(ask, Vec::new())).await.transpose()?;
        Ok(answer.is_some_and(|answer| answer.choice == "allow"))
    }
}
