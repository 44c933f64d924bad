//! When a step or a watched pane counts as stale, and the words that are worth a mention.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::keys::duration;
use crate::formats::yaml::Node;

const SHORTEST_INTERVAL: Duration = Duration::from_millis(10);

/// Fractions are allowed, and 0 is never.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct StaleMinutes(f64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Panes {
    pub stale_minutes: StaleMinutes,
    /// From one sample to the next.
    pub interval: Duration,
    pub keywords: Keywords,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keywords {
    error: Vec<String>,
    complete: Vec<String>,
    stuck: Vec<String>,
}

impl StaleMinutes {
    pub(super) fn read(node: Node<'_>) -> Option<Self> {
        node.number(0.0..=525_600.0).map(Self)
    }

    pub(super) fn summary(&self) -> String {
        self.0.to_string()
    }

    pub fn span(self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.0 * 60.0).ok().filter(|span| !span.is_zero())
    }
}

impl Panes {
    /// Lays the keys that `node` has over these.
    pub(super) fn overlay(&mut self, node: Node<'_>) -> Option<()> {
        node.fields(|fields| {
            let stale_minutes = fields.get("stale_minutes").and_then(StaleMinutes::read);
            self.stale_minutes = stale_minutes.unwrap_or(self.stale_minutes);
            self.interval = fields.get("interval").and_then(interval).unwrap_or(self.interval);
            fields.get("keywords").map_or(Some(()), |node| self.keywords.overlay(node))
        })
    }

    pub(super) fn summary(&self) -> String {
        let lists = self.keywords.lists().map(|(kind, words)| format!("{kind}: [{}]", words.join(", ")));
        let interval = humantime::format_duration(self.interval);
        format!("stale_minutes: {}, interval: {interval}, {}", self.stale_minutes.0, lists.join(", "))
    }
}

impl Keywords {
    pub fn lists(&self) -> [(&'static str, &[String]); 3] {
        [("error", &self.error), ("complete", &self.complete), ("stuck", &self.stuck)]
    }

    fn overlay(&mut self, node: Node<'_>) -> Option<()> {
        node.fields(|fields| {
            let Self { error, complete, stuck } = self;
            for (kind, words) in [("error", error), ("complete", complete), ("stuck", stuck)] {
                if let Some(list) = fields.get(kind) {
                    *words = list.list().filter_map(Node::text).map(str::to_owned).collect();
                }
            }
            Some(())
        })
    }
}

fn interval(node: Node<'_>) -> Option<Duration> {
    match duration(node)? {
        span if span < SHORTEST_INTERVAL => node.refuse("`interval` is under 10ms", "raise it, as in `3s`"),
        span => Some(span),
    }
}

impl Default for StaleMinutes {
    fn default() -> Self {
        Self(30.0)
    }
}

impl Default for Panes {
    fn default() -> Self {
        let (stale_minutes, keywords) = Default::default();
        Self { stale_minutes, interval: Duration::from_secs(3), keywords }
    }
}

impl Default for Keywords {
    fn default() -> Self {
        let words = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
        Self {
            error: words(&["error", "failed", "panicked", "exception", "fatal"]),
            complete: words(&["complete", "completed", "done", "finished"]),
            stuck: words(&["stuck", "blocked", "retrying", "timed out"]),
        }
    }
}

impl super::Settings {
    /// Set under `panes`, and used for the engine's own steps too.
    pub fn stall_keywords(&self) -> &Keywords {
        &self.panes.keywords
    }
}
