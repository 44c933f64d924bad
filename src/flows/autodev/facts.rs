//! What autodev tells the operator.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::MAX_TICKS;
use crate::store::status::Status;
use crate::store::view::View;
use crate::store::workflow_fact::WorkflowFact;
use crate::text::{clock, count};

/// How an autodev run is set. Its caps are the run's `Limits`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HeartbeatSettings {
    pub interval: Duration,
    pub max_workers: u32,
    pub breaker_threshold: u32,
    pub stack: String,
    pub branch: String,
    /// Each id with `enforced`, `declared` or `aspirational`, or `no command`.
    pub gates: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_at: Option<Timestamp>,
}

/// A tick that has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tick {
    pub number: u32,
    pub ended_at: Timestamp,
    pub took: Duration,
    /// How many plans were ready at its start.
    pub queued: u32,
    pub succeeded: u32,
    pub failed: u32,
    /// How many it left waiting for the operator.
    pub waiting: u32,
    /// Spent in this tick.
    pub tokens: u64,
    /// Ticks in a row with attempts and no success.
    pub breaker: u32,
}

impl WorkflowFact for HeartbeatSettings {
    const KIND: &str = "heartbeat";
}

impl WorkflowFact for Tick {
    const KIND: &str = "tick";
}

impl HeartbeatSettings {
    pub fn of(view: &View) -> Option<&Self> {
        view.facts_of().next()
    }
}

/// None if there is no cap.
pub fn max_ticks(view: &View) -> Option<u32> {
    view.limits.count(MAX_TICKS).filter(|most| *most > 0)
}

pub(super) fn tick_line(tick: &Tick, view: &View) -> String {
    let budget =
        view.limits.tokens.filter(|cap| *cap > 0).map_or(String::new(), |cap| format!(" of {}", count(cap)));
    let Tick { number, queued, succeeded, failed, waiting, .. } = tick;
    format!(
        "» tick {number}: {queued} queued, {succeeded} succeeded, {failed} failed, {waiting} waiting, {}, {}{budget} tokens",
        clock(tick.took),
        view.spend.token_count()
    )
}

pub(super) fn closing_summary(status: &Status) -> Vec<String> {
    let result = &status.result;
    let took = clock(status.updated_at.duration_since(status.created_at).try_into().unwrap_or_default());
    let counts = ["ticks", "processed", "succeeded", "failed"]
        .map(|field| format!("{field} {}", result[field]))
        .join(", ");
    let exit = result["exit"].as_str().map_or(String::new(), |exit| format!(", exit {exit}"));
    let skipped = result["skipped"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|file| file.as_str())
        .map(|file| format!("you skipped {file}"));
    [format!("{counts}, in {took}{exit}")].into_iter().chain(skipped).collect()
}
