//! The operator's control over one part of a workflow, while the rest goes on: an instruction interrupts that part's
//! jobs, and a note that cannot wait reaches its running agents.

use tokio::sync::mpsc::UnboundedSender;

use super::context::RunContext;
use super::interrupt::Interrupt;
use super::scope::Scope;
use crate::agents::{self, Job, Order, Work};
use crate::store::event::{Event, Failure, FailureKind};
use crate::store::view::is_under;

pub struct Instructions<'a>(&'a Scope);

/// While it lives, its part can be interrupted.
pub struct Listening<'a>(&'a RunContext, String);

/// A note for the agents that are running, below a key or anywhere.
pub(super) struct UrgentNote {
    pub to: Option<String>,
    pub text: String,
}

impl Scope {
    pub fn instructions(&self) -> Instructions<'_> {
        Instructions(self)
    }
}

impl<'a> Instructions<'a> {
    /// An instruction to `key` then ends the steps and commands below it with [`Interrupt::instructed`], and lets
    /// no other start. The caller catches that.
    pub fn listen(&self, key: &str) -> Listening<'a> {
        let key = self.0.full_name(key);
        self.0.run.listening.borrow_mut().insert(key.clone());
        Listening(&self.0.run, key)
    }

    /// The action that `key` has yet to obey. It depends on timing, so decide on it only inside an effect.
    pub fn pending(&self, key: &str) -> Option<String> {
        self.0.run.view().instructions.get(&self.0.full_name(key)).cloned()
    }

    /// Waits until one of `keys` has an instruction. It declares no wait.
    pub async fn until_pending(&self, keys: &[String]) {
        self.until(|| keys.iter().any(|key| self.pending(key).is_some())).await;
    }

    /// Likewise for a condition that only a command can make true.
    pub async fn until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            self.0.run.commanded.notified().await;
        }
    }

    pub fn obeyed(&self, key: &str) -> Result<(), Interrupt> {
        self.pending(key).map_or(Ok(()), |_| self.0.run.record(Event::Obeyed { to: self.0.full_name(key) }))
    }
}

impl Drop for Listening<'_> {
    fn drop(&mut self) {
        self.0.listening.borrow_mut().remove(&self.1);
    }
}

impl RunContext {
    pub(super) fn is_instructed(&self, key: &str) -> bool {
        let listening = self.listening.borrow();
        self.view().instructions.keys().any(|to| is_under(key, to) && listening.contains(to))
    }

    /// Why the job `key` was cancelled.
    pub(super) fn cancelled_job(&self, key: &str) -> Interrupt {
        if self.is_instructed(key) && !self.cancel.is_cancelled() {
            Interrupt::instructed()
        } else {
            self.cancelled()
        }
    }

    /// Drops `wait` if the step `key` is instructed meanwhile.
    pub(super) async fn unless_instructed<T>(
        &self,
        key: &str,
        wait: impl Future<Output = Result<T, Interrupt>>,
    ) -> Result<T, Interrupt> {
        let instructed = async {
            while !self.is_instructed(key) {
                self.commanded.notified().await;
            }
        };
        tokio::select! {
            biased;
            () = instructed => Err(Interrupt::instructed()),
            waited = wait => waited,
        }
    }

    /// Passes urgent notes on to the job. Returns once it should be ended, with the failure that it then has.
    pub(super) async fn until_dismissed(&self, job: &Job, orders: &UnboundedSender<Order>) -> Failure {
        let failure = |kind, cause: &str| Failure { kind, cause: cause.to_owned(), next: String::new() };
        let mut seen = self.urgent_notes.borrow().len();
        while !self.is_instructed(&job.key) {
            let notes = self.urgent_notes_for(&job.key, &mut seen);
            if let (Work::Agent(call), Some(notes)) = (&job.work, notes) {
                if !agents::can_nudge(&call.agent) {
                    return failure(FailureKind::Dismissed, "it starts again with your note");
                }
                // An agent that has left needs no note.
                let _ = orders.send(Order::Nudge(format!(
                    "The operator interrupts you with a note. Follow it, and go on with your task:\n\n{notes}"
                )));
            }
            self.commanded.notified().await;
        }
        failure(FailureKind::Cancelled, "you ended it")
    }

    /// Those after the first `seen`, as one text.
    fn urgent_notes_for(&self, key: &str, seen: &mut usize) -> Option<String> {
        let all = self.urgent_notes.borrow();
        let new = all[std::mem::replace(seen, all.len())..].iter();
        let own = new.filter(|note| note.to.as_ref().is_none_or(|to| is_under(key, to)));
        Some(own.map(|note| &*note.text).collect::<Vec<_>>().join("\n\n")).filter(|notes| !notes.is_empty())
    }
}
