//! Lengths of time as users write them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};

use crate::text::one_line;

/// Far beyond any real wait, yet safe to add to a clock.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 3600);

/// `5s`, `250ms`, `1.5h`, `1h 30m` or `0`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let shown = one_line(text, 40);
    match read(text.trim()) {
        Some(duration) if duration <= LONGEST => Ok(duration),
        Some(_) => Err(format!("`{shown}` is past the limit of 365 days")),
        None => Err(format!("`{shown}` is not a length of time such as 250ms, 30s, 5m or 1.5h")),
    }
}

/// With jiff, since humantime's parser panics on a sum near the largest `Duration`.
fn read(text: &str) -> Option<Duration> {
    let span = if text == "0" { Span::new() } else { text.parse().ok()? };
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}
