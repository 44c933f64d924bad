//! The durable context. Every verb has a key; a key with a recorded result returns it without running.
//! Resuming is therefore calling the same flow again.

use std::cell::{Cell, Ref, RefCell};
use std::collections::HashMap;
use std::future::poll_fn;
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::halt::{Flow, Halt, STEP_FAILED};
use super::hold::Hold;
use super::ledger::Ledger;
use super::prompts::Prompts;
use crate::agents::Executor;
use crate::problem::Problem;
use crate::settings::Settings;
use crate::store::event::{Event, Failure, Limits, State};
use crate::store::folder::RunFolder;
use crate::store::view::View;

/// Timers stand still while a laptop sleeps, so a wait for a time of day reads the clock again this often.
pub(super) const GLANCE: Duration = Duration::from_secs(10);

pub struct Context {
    pub folder: RunFolder,
    pub project: PathBuf,
    pub settings: Settings,
    pub(super) ledger: RefCell<Ledger>,
    pub(super) executor: Arc<dyn Executor>,
    pub(super) prompts: Prompts,
    pub(super) hold: Hold,
    /// Agents on which nothing more is started, each with the failure that showed why.
    pub(super) barred: RefCell<HashMap<String, Failure>>,
    /// Fires when the operator has sent something.
    pub(super) commanded: Notify,
    /// How many things are under way that will end without the operator.
    pub(super) busy: Cell<usize>,
    /// How the run will end once nothing is busy.
    pub(super) halt: RefCell<Option<Halt>>,
    /// Ends what is under way.
    pub(super) cancel: CancellationToken,
    /// Whether the first signal only asks the flow to wind down.
    pub(super) winds_down: Cell<bool>,
    pub(super) wind_down: CancellationToken,
    /// An artifact was edited: once nothing is busy, that is settled and the flow is replayed.
    pub(super) edited: Cell<bool>,
    /// How many parts of the flow have stopped for that replay.
    pub(super) awaiting_replay: Cell<usize>,
    /// Syncs that no step waits for, but the run's end does.
    pub(super) late_syncs: TaskTracker,
}

/// Undoes its change to the count of busy things when it is dropped.
pub(super) struct Busy<'a>(&'a Cell<usize>, isize);

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        self.0.update(|busy| busy.wrapping_add_signed(-self.1));
    }
}

impl Context {
    /// Runs `act` once and records its value. Whatever depends on timing or on the world goes through here.
    /// A crash may repeat an action that had not been recorded yet, so it must bear repeating.
    pub async fn action<T>(&self, key: &str, act: impl AsyncFnOnce() -> Flow<T>) -> Flow<T>
    where
        T: Serialize + DeserializeOwned,
    {
        self.part(key, async || self.meanwhile(act()).await).await
    }

    /// Runs a part of the flow, made of other verbs, and records what it comes to, so that a replay skips it whole.
    pub async fn part<T>(&self, key: &str, run: impl AsyncFnOnce() -> Flow<T>) -> Flow<T>
    where
        T: Serialize + DeserializeOwned,
    {
        if let Some(value) = self.view().actions.get(key) {
            return decode(key, value);
        }
        let value = run().await?;
        self.record(Event::Acted { key: key.to_owned(), value: encode(key, &value)? })?;
        Ok(value)
    }

    /// Awaits work that is not recorded. Without this the run would seem to wait for the operator meanwhile.
    pub async fn meanwhile<T>(&self, work: impl Future<Output = T>) -> T {
        let (mut busy, mut work) = (Some(self.busy()), pin!(work));
        poll_fn(|waker| {
            let before = self.awaiting_replay.get();
            let polled = work.as_mut().poll(waker);
            // Work that awaits a replay is no longer under way: the replay comes only once nothing is.
            if self.awaiting_replay.get() != before {
                busy.take();
            }
            polled
        })
        .await
    }

    /// Ends the run if its folder was deleted, moved or replaced, since nobody could then see or stop it.
    /// Each record checks this. Call it also just before a step that cannot be taken back, such as a landing.
    pub fn ensure_folder(&self) -> Flow {
        let in_place = self.ledger.borrow().ensure_folder();
        in_place.map_err(Halt::folder_gone).inspect_err(|halt| self.end_now(halt))
    }

    /// Lets the flow go on past the failure of the step `key`, which is then final. A failure that no
    /// further attempt could mend, such as a bad key, still ends the run.
    pub async fn tolerate<T>(
        &self,
        key: &str,
        step: impl Future<Output = Flow<T>>,
    ) -> Flow<Result<T, String>> {
        let key = format!("{key}/failed");
        if let Some(cause) = self.view().actions.get(&key) {
            return decode(&key, cause).map(Err);
        }
        match step.await {
            Err(halt) if halt.reason == STEP_FAILED => {
                self.part(&key, async || Ok(halt.message.unwrap_or_default())).await.map(Err)
            }
            outcome => outcome.map(Ok),
        }
    }

    /// Whether the step will not run again.
    pub fn has_finished(&self, key: &str) -> bool {
        let view = self.view();
        view.steps.get(key).is_some_and(|step| step.finish.is_some())
            || view.actions.contains_key(&format!("{key}/failed"))
    }

    /// The model that ran the step, or its agent where no model is known.
    pub fn author(&self, key: &str) -> String {
        self.view()
            .steps
            .get(key)
            .and_then(|step| step.model.clone().or(step.agent.clone()))
            .unwrap_or_default()
    }

    /// Sleeps until `span` after the key was first reached, however often the run is resumed meanwhile,
    /// or until `wake` returns.
    pub async fn sleep(&self, key: &str, span: Duration, wake: impl Future<Output = Flow>) -> Flow {
        self.action(key, async || {
            let recorded = self.view().sleeps.get(key).copied();
            let until = recorded.unwrap_or_else(|| after(span));
            if recorded.is_none() {
                self.record(Event::Sleeping { key: key.to_owned(), until })?;
            }
            tokio::select! {
                slept = self.wait_until(until.min(after(span))) => slept,
                woken = wake => woken,
            }
        })
        .await
    }

    /// Runs `parts` side by side. One that fails lets the others finish, so that their work is kept.
    pub async fn all<T>(
        &self,
        parts: impl IntoIterator<Item = impl Future<Output = Flow<T>>>,
    ) -> Flow<Vec<T>> {
        // Noted at once, since a sibling that waits for the operator may never return.
        let noting = async |part| -> Flow<T> { Flow::inspect_err(part.await, |halt| self.will_halt(halt)) };
        join_all(parts.into_iter().map(noting)).await.into_iter().collect()
    }

    /// Lets an endless flow resume from `state`, and forgets all results but those under the keys in `keep`.
    pub fn checkpoint(&self, state: &impl Serialize, keep: Vec<String>) -> Flow {
        self.record(Event::Checkpoint { state: encode("checkpoint", state)?, keep })
    }

    pub fn last_checkpoint<T: DeserializeOwned>(&self) -> Flow<Option<T>> {
        self.view().checkpoint.as_ref().map(|state| decode("checkpoint", state)).transpose()
    }

    /// The caps as they are now. A resume may raise them, so a flow decides on them only inside an action.
    pub fn limits(&self) -> Limits {
        self.view().limits
    }

    /// Has the first SIGINT or SIGTERM leave it to the flow to end. A second one still ends the run at once.
    pub fn wind_down_on_signal(&self) {
        self.winds_down.set(true);
    }

    pub fn is_winding_down(&self) -> bool {
        self.wind_down.is_cancelled()
    }

    /// Returns once the flow should start nothing new, with how the run then ends.
    pub async fn winding_down(&self) -> Halt {
        self.wind_down.cancelled().await;
        self.cancelled()
    }

    /// The id that this run shares with its forks and parents.
    pub fn origin(&self) -> String {
        self.view().origin(&self.folder)
    }

    pub(super) fn view(&self) -> Ref<'_, View> {
        Ref::map(self.ledger.borrow(), Ledger::view)
    }

    pub(super) fn record(&self, event: Event) -> Flow {
        let recorded = self.ledger.borrow_mut().record(event);
        self.ensure_folder().and(recorded.map_err(Halt::from))
    }

    pub(super) fn busy(&self) -> Busy<'_> {
        self.busy.set(self.busy.get() + 1);
        Busy(&self.busy, 1)
    }

    /// For a running step that can go no further without the operator.
    pub(super) fn blocked(&self) -> Busy<'_> {
        self.busy.set(self.busy.get() - 1);
        Busy(&self.busy, -1)
    }

    /// The first reason to end wins, but a stop or a signal overrules a failure that was waiting for its siblings.
    pub(super) fn will_halt(&self, halt: &Halt) {
        let mut pending = self.halt.borrow_mut();
        if pending.as_ref().is_none_or(|first| first.state == State::Failed && halt.state != State::Failed) {
            *pending = Some(halt.clone());
        }
    }

    /// Why what was under way has been cancelled.
    pub(super) fn cancelled(&self) -> Halt {
        self.halt.borrow().clone().unwrap_or_else(Halt::interrupted)
    }

    /// A pause that is not recorded, for use inside an action.
    pub async fn wait(&self, span: Duration) -> Flow {
        let _busy = self.busy();
        self.cancel.run_until_cancelled(tokio::time::sleep(span)).await.ok_or_else(|| self.cancelled())
    }

    /// Waits until the clock says `until`, or for as long as that was away if the clock is set back meanwhile.
    pub(super) async fn wait_until(&self, until: Timestamp) -> Flow {
        let mut left = until.duration_since(self.view().updated_at).try_into().unwrap_or_default();
        loop {
            let pause = remaining(until).min(left).min(GLANCE);
            if pause.is_zero() {
                return Ok(());
            }
            tokio::select! {
                waited = self.wait(pause) => waited?,
                halt = self.winding_down() => return Err(halt),
            }
            left -= pause;
        }
    }

    /// Waits for a command that makes `found` give something.
    pub(super) async fn until_commanded<T>(&self, mut found: impl FnMut() -> Option<T>) -> T {
        loop {
            match found() {
                Some(found) => return found,
                None => self.commanded.notified().await,
            }
        }
    }
}

pub(super) fn after(span: Duration) -> Timestamp {
    Timestamp::now().checked_add(span).unwrap_or(Timestamp::MAX)
}

pub(super) fn remaining(until: Timestamp) -> Duration {
    until.duration_since(Timestamp::now()).try_into().unwrap_or_default()
}

fn encode(key: &str, value: &impl Serialize) -> Flow<Value> {
    serde_json::to_value(value)
        .map_err(|e| Problem::new(format!("cannot record {key}: {e}"), "use UTF-8 paths").into())
}

pub(super) fn decode<T: DeserializeOwned>(key: &str, value: &Value) -> Flow<T> {
    T::deserialize(value).map_err(|error| {
        Problem::new(format!("the recorded result of {key} cannot be read: {error}"), "upgrade watchdeck")
            .into()
    })
}
