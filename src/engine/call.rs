//! One call of an agent, and what passes between it and the engine while it runs.

use std::convert::Infallible;
use std::path::Path;

use serde_json::Value;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use super::ask::Ask;
use super::context::Context;
use super::halt::{Flow, Halt};
use super::step::Step;
use crate::agents::{Link, Order, Outcome, Report, Request};
use crate::formats::Access;
use crate::problem::Problem;
use crate::settings::Agent;
use crate::store::artifacts::sha256;
use crate::store::disk;
use crate::store::event::{Event, QuestionKind};

use crate::text::one_line;

/// Below a step's key: the questions that mean something only while it runs.
pub(super) const LIVE: &str = "live";

impl Context {
    pub(super) async fn request(
        &self,
        step: &Step,
        agent: &Agent,
        schema: Option<&Value>,
        attempt: u32,
        folder: &str,
    ) -> Flow<Request> {
        Ok(Request {
            run_dir: self.folder.path().to_owned(),
            key: step.key.clone(),
            role: step.role.clone(),
            attempt,
            agent: agent.clone(),
            access: step.access,
            web: step.web,
            schema: schema.cloned(),
            project: self.project.clone(),
            workdir: step.workdir.clone().unwrap_or_else(|| self.project.clone()),
            readable: step
                .skill_folder
                .clone()
                .filter(|folder| step.access == Access::Read && !folder.starts_with(&self.project)),
            call_dir: self.folder.join(folder),
            timeout: self.settings.step_timeout,
            mounts: self.walls(step, agent, &self.folder.join(folder)).await?,
            env: self.worktree_variables(step, agent),
        })
    }

    pub(super) async fn execute(&self, request: Request) -> Flow<Outcome> {
        let ((reporter, reports), (orders, ordered)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let (executor, cancel, key) = (self.executor.clone(), self.cancel.child_token(), request.key.clone());
        let link = Link { cancel: cancel.clone(), reports: reporter, orders: ordered };
        // If the flow is dropped while its agent waits on a question, the agent must not live on.
        let _ends = cancel.clone().drop_guard();
        let watched = request.clone();
        // A task of its own, so that a flood of output cannot starve the flow or the operator's commands.
        let mut task = tokio::spawn(async move { executor.execute(request, link).await });
        let outcome = tokio::select! {
            biased;
            outcome = &mut task => outcome,
            Err(halt) = self.attend(&key, reports, &orders) => {
                self.end_now(&halt);
                task.await
            }
            stalled = self.until_stalled(&watched, &orders) => {
                let failure = stalled.inspect_err(|halt| self.end_now(halt)).ok();
                cancel.cancel();
                task.await.map(|outcome| Outcome { reply: outcome.reply.map_err(|own| failure.unwrap_or(own)), ..outcome })
            }
        };
        self.withdraw_all(&format!("{key}/{LIVE}/"))?;
        outcome
            .map_err(|bug| Problem::new(format!("step {key}: {bug}"), "resume, and report this bug").into())
    }

    /// A call that failed on a full disk says nothing of the agent or its work, and another would fail too.
    pub(super) fn ensure_room(&self, workdir: Option<&Path>) -> Flow {
        Ok(workdir.into_iter().chain([self.folder.path()]).try_for_each(disk::ensure_room)?)
    }

    /// Hears the agent's reports, until one of them ends the run.
    async fn attend(
        &self,
        key: &str,
        mut reports: UnboundedReceiver<Report>,
        orders: &UnboundedSender<Order>,
    ) -> Flow<Infallible> {
        while let Some(report) = reports.recv().await {
            match report {
                Report::Spent(usage) => {
                    self.record(Event::Spending { key: key.to_owned(), usage })?;
                    if self.is_over_budget() {
                        return Err(Halt::over_budget());
                    }
                }
                Report::Permission { id, what } => {
                    let allowed = self.permits(key, &what).await?;
                    // An agent that has left needs no answer.
                    let _ = orders.send(Order::Permit { id, allowed });
                }
            }
        }
        std::future::pending().await
    }

    /// The key is the request's own, so an answer also serves the same request of a step that is run again.
    async fn permits(&self, key: &str, what: &str) -> Flow<bool> {
        let ask = Ask {
            key: format!("{key}/{LIVE}/permission-{}", &sha256(what.as_bytes())[..16]),
            kind: QuestionKind::Approval,
            reason: "permission".to_owned(),
            text: format!("Step {key} asks for more than its access\n\n    {}", one_line(what, 2000)),
            choices: &["allow", "deny"],
            ..Ask::default()
        };
        let _blocked = self.blocked();
        let answer = self.cancel.run_until_cancelled(self.ask(ask)).await.transpose()?;
        Ok(answer.is_some_and(|answer| answer.choice == "allow"))
    }
}
