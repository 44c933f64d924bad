//! Tells a login that a program is refreshing from a bad key, which it would go on trying for minutes.

use std::time::Duration;

use tokio::time::Instant;

use crate::store::event::{Failure, FailureKind};

/// In a row. Claude Code comes to the last after two seconds.
const MOST_REFUSALS: u32 = 3;
const REFRESH_TIME: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Login {
    has_worked: bool,
    refusals: u32,
    /// For a refresh that hangs.
    pub deadline: Option<(Instant, Failure)>,
}

impl Login {
    /// The model has answered.
    pub fn accepted(&mut self) {
        *self = Self { has_worked: true, ..Self::default() };
    }

    /// The program will try again after a 401.
    pub fn refused(&mut self, mut failure: Failure) -> Result<(), Failure> {
        // A new process reads the login afresh, and shows at once whether it is really gone.
        if self.has_worked {
            failure.kind = FailureKind::Transient;
        }
        self.refusals += 1;
        if self.refusals >= MOST_REFUSALS {
            return Err(failure);
        }
        self.deadline = Some((Instant::now() + REFRESH_TIME, failure));
        Ok(())
    }
}
