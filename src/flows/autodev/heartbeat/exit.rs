//! Whether the run ends after a tick, and why.

use jiff::civil::Time;
use jiff::{Timestamp, ZonedDateTime};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Heartbeat;
use crate::engine::{Interrupt, Step};
use crate::flows::autodev::queue::Queue;
use crate::flows::autodev::{MAX_TICKS, UNTIL_ROLE};
use crate::problem::Problem;
use crate::store::fact;
use crate::store::view::word;

/// Why a run ended. Those up to `AllDone` are checked in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    FailFast,
    CircuitBreaker,
    MaxTicks,
    BudgetExhausted,
    TimeLimit,
    UntilMet,
    AllDone,
    NoWork,
    Interrupted,
}

#[derive(Deserialize, JsonSchema)]
struct Until {
    reason: String,
    met: bool,
}

impl Exit {
    /// None for an interrupt that is no exit of autodev's own.
    pub fn word_for(ended: &Result<Self, Interrupt>) -> Option<String> {
        let interrupts = [
            Self::FailFast,
            Self::CircuitBreaker,
            Self::MaxTicks,
            Self::BudgetExhausted,
            Self::TimeLimit,
            Self::Interrupted,
        ];
        match ended {
            Ok(exit) => Some(word(exit)),
            Err(interrupt) => interrupts.map(word).into_iter().find(|exit| *exit == interrupt.reason),
        }
    }
}

impl Heartbeat<'_> {
    /// How the run ends after this tick, if it does.
    pub(super) async fn exit_check(
        &self,
        until_key: &str,
        failed: bool,
        queue: &Queue,
    ) -> Result<Option<Result<Exit, Interrupt>>, Interrupt> {
        let fails = |exit, cause: String| {
            Some(Err(Interrupt::failed(
                &word(exit),
                Problem::new(cause, "read the failed attempts, then resume"),
            )))
        };
        let threshold = self.autodev.setup.settings.heartbeat.circuit_breaker_threshold;
        if failed && self.autodev.setup.exit_conditions.fail_fast {
            return Ok(fails(Exit::FailFast, "an attempt failed, and --fail-fast is set".to_owned()));
        }
        if threshold > 0 && self.state.breaker >= threshold {
            return Ok(fails(
                Exit::CircuitBreaker,
                format!("{threshold} ticks in a row had attempts and no success"),
            ));
        }
        let cap = self.cap();
        let is_all_done =
            queue.ready.is_empty() && self.state.running.is_empty() && !self.may_get_more(queue);
        let done = if self.until_holds(until_key).await? {
            Some(Exit::UntilMet)
        } else {
            is_all_done.then_some(Exit::AllDone)
        };
        Ok(match (cap, done) {
            (_, Some(done)) => Some(Ok(cap.unwrap_or(done))),
            (Some(cap), None) => Some(Err(capped(cap))),
            (None, None) => self.scope.run.is_winding_down().then(|| Err(Interrupt::interrupted())),
        })
    }

    /// With both a command and a text, both must hold. The command costs nothing, so it goes first.
    async fn until_holds(&self, key: &str) -> Result<bool, Interrupt> {
        let (scope, setup) = (self.scope, &self.autodev.setup);
        if let Some(command) = &setup.exit_conditions.until_cmd {
            let key = format!("{key}-cmd");
            if !scope
                .effect(&key, async || Ok(scope.command(&key, command, None).await?.failure.is_none()))
                .await?
            {
                return Ok(false);
            }
        }
        let Some(condition) = &setup.exit_conditions.until else {
            return Ok(setup.exit_conditions.until_cmd.is_some());
        };
        if !scope.recorded().has_finished(key) && (scope.run.is_over_budget() || scope.run.is_winding_down())
        {
            return Ok(false);
        }
        let line = |plan: fact::Plan| {
            format!("{}: {}", plan.file, plan.held.unwrap_or_else(|| "still to do".to_owned()))
        };
        let plans: Vec<String> = scope.recorded().plans().into_iter().take(500).map(line).collect();
        let step = Step {
            key: key.to_owned(),
            role: UNTIL_ROLE.to_owned(),
            agent: setup.agent(UNTIL_ROLE),
            template: "autodev-until",
            values: json!({ "condition": condition, "plans": plans, "branch": self.autodev.config.branch }),
            ..Step::default()
        };
        match scope.allow_failure(key, scope.verdict(step, |_: &Until| Ok(()))).await? {
            Ok(Until { met: true, reason }) => {
                scope.show().notice(format!("The condition holds: {reason}")).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    pub(super) fn cap(&self) -> Option<Exit> {
        let ticks_used =
            self.scope.recorded().limit(MAX_TICKS).is_some_and(|most| most > 0 && self.state.ticks >= most);
        if ticks_used {
            Some(Exit::MaxTicks)
        } else if self.scope.run.is_over_budget() {
            Some(Exit::BudgetExhausted)
        } else {
            self.is_past_stop_time().then_some(Exit::TimeLimit)
        }
    }

    pub(super) fn is_past_stop_time(&self) -> bool {
        self.stop_at.is_some_and(|stop_at| Timestamp::now() >= stop_at)
    }

    /// Whether a plan that is not ready now is worth waiting for.
    pub(super) fn may_get_more(&self, queue: &Queue) -> bool {
        !queue.questions.is_empty() || self.tracker.is_awaited() || self.autodev.setup.exit_conditions.watch
    }
}

pub fn capped(cap: Exit) -> Interrupt {
    match cap {
        Exit::BudgetExhausted => Interrupt::over_budget(),
        Exit::TimeLimit => Interrupt {
            message: Some("The time of --stop-at has come. Resume to go on until it comes again.".to_owned()),
            ..Interrupt::stopped(&word(cap))
        },
        _ => Interrupt {
            message: Some("Work is left. Go on with a higher --max-ticks.".to_owned()),
            ..Interrupt::stopped(&word(cap))
        },
    }
}

/// When the clock next says `time`, after `now`.
pub fn next_time(time: Time, now: &ZonedDateTime) -> Option<Timestamp> {
    let days = [now.date(), now.date().tomorrow().ok()?];
    let moments = days.into_iter().filter_map(|day| now.time_zone().to_timestamp(day.to_datetime(time)).ok());
    moments.into_iter().find(|moment| *moment > now.timestamp())
}

#[cfg(test)]
mod tests {
    use jiff::civil::{date, time};
    use jiff::tz::TimeZone;

    use super::*;

    #[test]
    fn the_stop_time_is_the_next_by_the_local_clock_also_when_that_changes_overnight() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let next = |day, hour| {
            let now = zone.to_zoned_datetime(date(2027, 3, day).at(hour, 0, 0, 0)).unwrap();
            next_time(time(7, 0, 0, 0), &now).unwrap().to_string()
        };
        assert_eq!(next(26, 1), "2027-03-26T06:00:00Z");
        assert_eq!(next(26, 7), "2027-03-27T06:00:00Z");
        assert_eq!(next(27, 23), "2027-03-28T05:00:00Z");
    }
}
