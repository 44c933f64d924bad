//! The one place that every dispatch passes, and where pausing, stepping and the budget hold it.

use std::cell::Cell;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::context::Context;
use super::halt::{Flow, Halt};
use crate::store::event::{Dispatch, Event, State};

pub struct Hold {
    slots: Semaphore,
    /// How many held steps the operator has let through, one by one, that have not started yet.
    pub released: Cell<u32>,
}

impl Hold {
    pub fn new(max_parallel: usize) -> Self {
        Self { slots: Semaphore::new(max_parallel.min(Semaphore::MAX_PERMITS)), released: Cell::new(0) }
    }
}

impl Context {
    /// Waits until a step may start, and returns its place among `max_parallel` with what `prepare` made.
    pub(super) async fn pass_hold<T>(
        &self,
        prepare: impl AsyncFn() -> Flow<(Dispatch, T)>,
    ) -> Flow<(SemaphorePermit<'_>, Dispatch, T)> {
        let slot = self.hold.slots.acquire().await.expect("the slots are never closed");
        self.refuse_if_ending().await?;
        while !self.may_go() {
            self.record(Event::Held(prepare().await?.0))?;
            // A new note is written into the prompt on view.
            let notes = self.view().steering.len();
            let is_free = || !self.view().paused || self.hold.released.get() > 0;
            self.until_commanded(|| (is_free() || self.view().steering.len() > notes).then_some(())).await;
            self.refuse_if_ending().await?;
        }
        // Prepared after any hold, since the operator may have changed an input meanwhile.
        let (dispatch, prepared) = prepare().await?;
        Ok((slot, dispatch, prepared))
    }

    /// Waits while the run is paused, for something other than a step that changes the user's files. It counts
    /// as one step for an operator who goes through the run step by step. Says whether they did.
    pub async fn pass_pause(&self) -> Flow<bool> {
        loop {
            if self.cancel.is_cancelled() {
                return Err(self.cancelled());
            }
            if self.may_go() {
                return Ok(self.is_paused());
            }
            let is_free = || !self.is_paused() || self.hold.released.get() > 0 || self.cancel.is_cancelled();
            self.until_commanded(|| is_free().then_some(())).await;
        }
    }

    /// Drops `work` if the run is stopped meanwhile.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Flow<T> {
        self.cancel.run_until_cancelled(work).await.ok_or_else(|| self.cancelled())
    }

    /// Whether an action or a part has its result.
    pub fn is_recorded(&self, key: &str) -> bool {
        self.view().actions.contains_key(key)
    }

    pub fn is_paused(&self) -> bool {
        self.view().paused
    }

    /// Spent so far, over all resumes.
    pub fn tokens(&self) -> u64 {
        self.view().spend.tokens
    }

    pub fn is_over_budget(&self) -> bool {
        let (limits, spend) = (self.limits(), self.view().spend);
        limits.tokens.is_some_and(|cap| cap > 0 && spend.tokens >= cap)
            || limits.usd.zip(spend.known_usd).is_some_and(|(cap, spent)| cap > 0.0 && spent >= cap)
    }

    pub(super) fn refuse_if_over_budget(&self) -> Flow {
        if self.is_over_budget() { Err(Halt::over_budget()) } else { Ok(()) }
    }

    fn may_go(&self) -> bool {
        let released = &self.hold.released;
        !self.view().paused || released.get().checked_sub(1).map(|left| released.set(left)).is_some()
    }

    async fn refuse_if_ending(&self) -> Flow {
        if let Some(halt) = self.halt.borrow().as_ref().filter(|halt| halt.state != State::Failed) {
            return Err(halt.clone());
        }
        self.refuse_if_over_budget()?;
        if self.edited.get() { self.await_replay().await } else { Ok(()) }
    }
}
