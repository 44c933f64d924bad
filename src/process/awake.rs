//! Time that counts only while this process runs.
//!
//! The monotonic clock stands still while a laptop sleeps, but not while a process is stopped or a virtual machine is
//! paused. So time is counted in short waits, and a wait that overran counts for no more than was planned.

use std::pin::pin;
use std::time::Duration;

use tokio::time::Instant;

/// A freeze counts for at most one of this many parts of a span.
const PARTS: u32 = 20;
const SHORTEST_PART: Duration = Duration::from_millis(20);
const LONGEST_PART: Duration = Duration::from_secs(30);
/// What taking a sample may add to the pause before it.
const SAMPLING: Duration = Duration::from_millis(250);
const SLOW: Duration = Duration::from_secs(3);

/// The length of each wait that `span` is counted in.
pub fn part_of(span: Duration) -> Duration {
    (span / PARTS).clamp(SHORTEST_PART, LONGEST_PART)
}

pub async fn sleep(span: Duration) {
    let mut left = span;
    while !left.is_zero() {
        let part = part_of(span).min(left);
        tokio::time::sleep(part).await;
        left -= part;
    }
}

/// `None` if `work` takes longer than `limit`.
pub async fn timeout<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        done = work => Some(done),
        () = sleep(limit) => None,
    }
}

/// Says in the diagnostics that `work` is slow, and when it has ended. The spans around it say what it is.
pub async fn log_if_slow<T>(work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if let Ok(done) = tokio::time::timeout(SLOW, &mut work).await {
        return done;
    }
    tracing::info!("still running after {} seconds", SLOW.as_secs());
    let done = work.await;
    tracing::info!("ended");
    done
}

/// For a loop that takes a sample after each pause.
pub struct Stopwatch {
    longest_lap: Duration,
    read_at: Instant,
    total: Duration,
}

impl Stopwatch {
    pub fn start(pause: Duration) -> Self {
        let longest_lap = pause.saturating_add(pause.max(SAMPLING));
        Self { longest_lap, read_at: Instant::now(), total: Duration::ZERO }
    }

    pub fn elapsed(&mut self) -> Duration {
        let now = Instant::now();
        self.total += (now - std::mem::replace(&mut self.read_at, now)).min(self.longest_lap);
        self.total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lap_that_overran_counts_for_twice_the_pause() {
        let mut stopwatch = Stopwatch::start(Duration::from_secs(1));
        stopwatch.read_at -= Duration::from_secs(9);
        assert_eq!(stopwatch.elapsed(), Duration::from_secs(2));
    }
}
