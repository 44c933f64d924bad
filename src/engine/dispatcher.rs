//! The one place that every dispatch passes, and where pausing, stepping and the budget hold it.

use std::cell::Cell;

use tokio::sync::{Semaphore, SemaphorePermit};

use super::context::RunContext;
use super::interrupt::Interrupt;
use crate::store::event::{Dispatch, Event, State};
use crate::store::view::View;

pub struct Dispatcher {
    slots: Semaphore,
    /// How many held steps the operator has let through, one by one, that have not started yet.
    pub released: Cell<u32>,
}

impl Dispatcher {
    pub fn new(max_parallel: usize) -> Self {
        Self { slots: Semaphore::new(max_parallel.min(Semaphore::MAX_PERMITS)), released: Cell::new(0) }
    }
}

impl RunContext {
    /// Waits until a step may start, and returns its place among `max_parallel` with what `prepare` made.
    pub(super) async fn until_dispatch<T>(
        &self,
        prepare: impl AsyncFn() -> Result<(Dispatch, T), Interrupt>,
    ) -> Result<(SemaphorePermit<'_>, Dispatch, T), Interrupt> {
        let waiting = self.activity.wait();
        let slot = self.dispatcher.slots.acquire().await.expect("the slots are never closed");
        drop(waiting);
        self.refuse_if_ending().await?;
        while !self.may_go() {
            let dispatch = prepare().await?.0;
            let key = dispatch.key.clone();
            self.record(Event::Held(dispatch))?;
            // A new note is written into the prompt on view.
            let count_notes = || self.view().notes_for(&key).len();
            let notes = count_notes();
            let is_free = || !self.view().paused || self.dispatcher.released.get() > 0;
            self.until_commanded(|| (is_free() || count_notes() > notes).then_some(())).await;
            self.refuse_if_ending().await?;
        }
        // Prepared after any hold, since the operator may have changed an input meanwhile.
        let (dispatch, prepared) = prepare().await?;
        Ok((slot, dispatch, prepared))
    }

    /// Waits while the run is paused, for something other than a step that changes the user's files. It counts
    /// as one step for an operator who goes through the run step by step. Says whether they did.
    pub async fn pass_pause(&self) -> Result<bool, Interrupt> {
        loop {
            if self.cancel.is_cancelled() {
                return Err(self.cancelled());
            }
            if self.may_go() {
                return Ok(self.is_paused());
            }
            let is_free =
                || !self.is_paused() || self.dispatcher.released.get() > 0 || self.cancel.is_cancelled();
            self.until_commanded(|| is_free().then_some(())).await;
        }
    }

    /// Drops the future if the run is stopped meanwhile.
    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = T>) -> Result<T, Interrupt> {
        self.cancel.run_until_cancelled(work).await.ok_or_else(|| self.cancelled())
    }

    pub fn is_paused(&self) -> bool {
        self.view().paused
    }

    /// Spent so far, over all resumes.
    pub fn tokens(&self) -> u64 {
        self.view().spend.tokens
    }

    pub fn is_over_budget(&self) -> bool {
        let View { limits, spend, .. } = &*self.view();
        limits.tokens.is_some_and(|cap| cap > 0 && spend.tokens >= cap)
            || limits.usd.zip(spend.known_usd).is_some_and(|(cap, spent)| cap > 0.0 && spent >= cap)
    }

    pub(super) fn refuse_if_over_budget(&self) -> Result<(), Interrupt> {
        if self.is_over_budget() { Err(Interrupt::over_budget()) } else { Ok(()) }
    }

    fn may_go(&self) -> bool {
        let released = &self.dispatcher.released;
        !self.view().paused || released.get().checked_sub(1).map(|left| released.set(left)).is_some()
    }

    async fn refuse_if_ending(&self) -> Result<(), Interrupt> {
        if let Some(interrupt) =
            self.interrupt.borrow().as_ref().filter(|interrupt| interrupt.state != State::Failed)
        {
            return Err(interrupt.clone());
        }
        self.refuse_if_over_budget()?;
        if self.edited.get() { self.await_replay().await } else { Ok(()) }
    }
}
