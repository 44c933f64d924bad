//! Whether a run can go on by itself. Each branch of the workflow counts as active until it declares a wait.

use std::cell::Cell;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

/// How many branches are active.
pub struct Activity(Cell<isize>);

/// Undoes its change to the count when it is dropped.
pub struct Change<'a>(&'a Activity, isize);

impl Drop for Change<'_> {
    fn drop(&mut self) {
        self.0.0.update(|active| active - self.1);
    }
}

impl Activity {
    /// The workflow itself is the first branch.
    pub fn new() -> Self {
        Self(Cell::new(1))
    }

    /// For a future that is polled beside the current one.
    pub fn branch(&self) -> Change<'_> {
        self.change(1)
    }

    /// For a branch that only the operator or another branch can move on.
    pub fn wait(&self) -> Change<'_> {
        self.change(-1)
    }

    fn change(&self, by: isize) -> Change<'_> {
        self.0.update(|active| active + by);
        Change(self, by)
    }

    /// The workflow's end, or `None` once all its branches wait. One that is `at_rest` is known to wait, and does
    /// so anew only after something has woken it.
    pub async fn until_idle<T>(
        &self,
        mut workflow: Pin<&mut impl Future<Output = T>>,
        mut at_rest: bool,
    ) -> Option<T> {
        std::future::poll_fn(|outer| {
            let flag = Arc::new(WakeFlag(AtomicBool::new(false), outer.waker().clone()));
            match workflow.as_mut().poll(&mut Context::from_waker(&Waker::from(flag.clone()))) {
                Poll::Ready(ended) => Poll::Ready(Some(ended)),
                Poll::Pending if std::mem::take(&mut at_rest) => Poll::Pending,
                // One branch may just have ended another's wait.
                Poll::Pending if self.0.get() <= 0 && !flag.0.load(Ordering::Relaxed) => Poll::Ready(None),
                Poll::Pending => Poll::Pending,
            }
        })
        .await
    }
}

struct WakeFlag(AtomicBool, Waker);

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
        self.1.wake_by_ref();
    }
}
