//! When to kill. A moment is tied to the log, so that it falls in the same part of a run on any machine.

use std::time::Duration;

use super::trial::Trial;

#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// How many events the log has by then. With none, the delay counts from the runner's start.
    pub events: usize,
    pub delay: Duration,
    /// How much longer a git command that outlives the runner takes, as it would in a large repository.
    pub git_lag: Duration,
}

/// How an undisturbed run went.
pub struct Course {
    /// After no event, after one, and so on: the time until the next.
    gaps: Vec<Duration>,
}

impl Course {
    pub fn of(calm: &Trial) -> Self {
        let times = calm.sightings.windows(2);
        Self { gaps: times.map(|pair| pair[1] - pair[0]).collect() }
    }

    /// `count` moments in order. They are even over the events, or even over the time, which is mostly spent
    /// in git and in agents. One in five is instead early in the life of a runner, as it launches or resumes.
    pub fn draw(&self, count: usize, random: &mut fastrand::Rng) -> Vec<Moment> {
        let mut places: Vec<usize> = (0..count).map(|_| self.place(random)).collect();
        places.sort_unstable();
        let moment = |(earlier, place): (usize, usize)| {
            let (events, gap) = match random.u8(..5) {
                0 => (0, self.gaps[0].mul_f64(1.2)),
                // A resume adds a few events.
                _ => (place + 2 * earlier, self.gaps[place].max(Duration::from_millis(1))),
            };
            let git_lag = Duration::from_millis(random.u64(..300));
            Moment { events, delay: gap.mul_f64(random.f64()), git_lag }
        };
        places.into_iter().enumerate().map(moment).collect()
    }

    fn place(&self, random: &mut fastrand::Rng) -> usize {
        if random.bool() {
            return random.usize(..self.gaps.len());
        }
        let mut left = self.gaps.iter().sum::<Duration>().mul_f64(random.f64());
        self.gaps.iter().position(|&gap| left.checked_sub(gap).map(|less| left = less).is_none()).unwrap_or(0)
    }
}
