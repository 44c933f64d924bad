//! What ends a call early: the run's stop, or the step's time-out, which counts only time awake.

use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::call::failure;
use crate::process::awake;
use crate::store::event::{Failure, FailureKind};

#[derive(Clone)]
pub struct Cutoff {
    cancel: CancellationToken,
    timeout: Duration,
    stands_still: watch::Sender<bool>,
}

impl Cutoff {
    pub fn new(cancel: CancellationToken, timeout: Duration) -> Self {
        Self { cancel, timeout, stands_still: watch::Sender::new(false) }
    }

    /// The time that an agent waits for the operator, who may be asleep, is not held against it.
    pub fn stand_still(&self, is_waiting: bool) {
        self.stands_still.send_if_modified(|still| std::mem::replace(still, is_waiting) != is_waiting);
    }

    pub async fn reached(self) -> Failure {
        let (mut left, mut stands_still) = (self.timeout, self.stands_still.subscribe());
        loop {
            let (since, runs) = (Instant::now(), !*stands_still.borrow_and_update());
            let part = awake::part_of(self.timeout).min(left);
            tokio::select! {
                biased;
                () = self.cancel.cancelled() => return failure(FailureKind::Cancelled, "the step was stopped", "resume the run"),
                _ = stands_still.changed() => {}
                () = sleep(part), if runs => if part == left { break },
            }
            if runs {
                left -= since.elapsed().min(part);
            }
        }
        let cause = format!("the agent timed out after {}", humantime::format_duration(self.timeout));
        failure(FailureKind::Timeout, cause, "raise `step_timeout`, or give the step less to do")
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use super::*;

    #[tokio::test]
    async fn the_time_out_waits_while_the_operator_is_asked() {
        let cutoff = Cutoff::new(CancellationToken::new(), Duration::ZERO);
        let mut reached = pin!(cutoff.clone().reached());
        cutoff.stand_still(true);
        assert!(tokio::time::timeout(Duration::from_millis(5), &mut reached).await.is_err());
        cutoff.stand_still(false);
        assert_eq!(reached.await.kind, FailureKind::Timeout);
    }
}
