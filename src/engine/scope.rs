//! What a workflow is written against. Every verb has a key, and a key with a recorded result returns it without
//! running. So resuming a run is calling its workflow again.
//!
//! The other verbs are in files of their own: `agent` and `verdict` in `step`, `shell`, `command`, `ask`, `open`
//! in `compound`, `write` in `files`, and `call` in `workflow`.

use std::rc::Rc;
use std::time::Duration;

use futures_util::future::join_all;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tracing::Instrument;

use super::context::{RunContext, after, decode, encode};
use super::interrupt::{Interrupt, STEP_FAILED};
use crate::store::event::{Event, Limits};

#[derive(Clone)]
pub struct Scope {
    /// What all scopes share: the folder, the project, the settings, pausing and the budget.
    pub run: Rc<RunContext>,
    /// Of its keys and artifacts: empty, or ending in a slash.
    pub(super) prefix: String,
    /// Those that a child workflow was launched with.
    pub(super) limits: Option<Limits>,
    /// Of the agent steps that name none.
    pub(super) effort: Option<String>,
}

impl Scope {
    pub(super) fn root(run: Rc<RunContext>) -> Self {
        Self { run, prefix: String::new(), limits: None, effort: None }
    }

    /// A scope whose keys and artifacts lie below `name`.
    pub fn child(&self, name: &str) -> Self {
        Self { prefix: format!("{}{name}/", self.prefix), ..self.clone() }
    }

    /// This scope, with another reasoning effort if one is given.
    pub fn with_effort(&self, effort: Option<String>) -> Self {
        Self { effort: effort.or(self.effort.clone()), ..self.clone() }
    }

    pub fn effort(&self) -> Option<&String> {
        self.effort.as_ref()
    }

    pub fn is_root(&self) -> bool {
        self.prefix.is_empty()
    }

    /// A key or an artifact's name, as the whole run knows it.
    pub fn full_name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// Runs `act` once and records its value. Whatever depends on timing or on the world goes through here.
    /// A crash may repeat an effect that had not been recorded yet, so it must bear repeating.
    pub async fn effect<T>(
        &self,
        key: &str,
        act: impl AsyncFnOnce() -> Result<T, Interrupt>,
    ) -> Result<T, Interrupt>
    where
        T: Serialize + DeserializeOwned,
    {
        let key = self.full_name(key);
        if let Some(value) = self.run.view().effects.get(&key) {
            return decode(&key, value);
        }
        let value = act().instrument(tracing::info_span!("effect", key)).await?;
        self.run.record(Event::Acted { value: encode(&key, &value)?, key })?;
        Ok(value)
    }

    /// Sleeps until `span` after the key was first reached, however often the run is resumed meanwhile,
    /// or until `wake` returns.
    pub async fn sleep(
        &self,
        key: &str,
        span: Duration,
        wake: impl Future<Output = Result<(), Interrupt>>,
    ) -> Result<(), Interrupt> {
        self.effect(key, async || {
            let (run, key) = (&self.run, self.full_name(key));
            let recorded = run.view().sleeps.get(&key).copied();
            let until = recorded.unwrap_or_else(|| after(span));
            if recorded.is_none() {
                run.record(Event::Sleeping { key, until })?;
            }
            let _waker = run.activity.branch();
            tokio::select! {
                slept = run.wait_until(until.min(after(span))) => slept,
                woken = wake => woken,
            }
        })
        .await
    }

    /// Runs `parts` side by side. One that fails lets the others finish, so that their work is kept.
    pub async fn join<T>(
        &self,
        parts: impl IntoIterator<Item = impl Future<Output = Result<T, Interrupt>>>,
    ) -> Result<Vec<T>, Interrupt> {
        let branches = join_all(parts.into_iter().map(|part| self.branch(part)));
        self.wait_for(branches).await.into_iter().collect()
    }

    /// For a future that is polled beside others. The run does not count as waiting until `part` has ended or
    /// declared a wait.
    pub fn branch<T>(
        &self,
        part: impl Future<Output = Result<T, Interrupt>>,
    ) -> impl Future<Output = Result<T, Interrupt>> {
        let active = self.run.activity.branch();
        async move {
            let _active = active;
            // Noted at once, since a sibling that waits for the operator may never return.
            let ended = part.await;
            let interrupt = ended.as_ref().err().filter(|interrupt| **interrupt != Interrupt::instructed());
            interrupt.inspect(|interrupt| self.run.note_interrupt(interrupt));
            ended
        }
    }

    /// Declares a wait for another branch, such as for a lock that it holds. That branch may be waiting for the
    /// operator, and the run waits only when every branch has said so.
    pub async fn wait_for<T>(&self, sibling: impl Future<Output = T>) -> T {
        let _waiting = self.run.activity.wait();
        sibling.await
    }

    /// Lets the workflow go on past the failure of the step `key`, which is then final. A failure that no
    /// further attempt could mend, such as a bad key, still ends the run.
    pub async fn allow_failure<T>(
        &self,
        key: &str,
        step: impl Future<Output = Result<T, Interrupt>>,
    ) -> Result<Result<T, String>, Interrupt> {
        let key = format!("{key}/failed");
        if let Some(cause) = self.recorded().effect(&key)? {
            return Ok(Err(cause));
        }
        match step.await {
            Err(interrupt) if interrupt.reason == STEP_FAILED => {
                self.effect(&key, async || Ok(interrupt.message.unwrap_or_default())).await.map(Err)
            }
            outcome => outcome.map(Ok),
        }
    }

    /// Lets an endless workflow resume from `state`, and forgets all results but those under the keys in `keep`.
    pub fn checkpoint(&self, state: &impl Serialize, keep: Vec<String>) -> Result<(), Interrupt> {
        self.run.record(Event::Checkpoint { state: encode("checkpoint", state)?, keep })
    }
}
