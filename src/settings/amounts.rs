//! Lengths of time and numbers of tokens as users write them.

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
        None => Err(format!("`{shown}` is not a length of time such as 250ms, 30s, 5m, 1.5h or 30d")),
    }
}

/// With jiff, since humantime's parser panics on a sum near the largest `Duration`.
fn read(text: &str) -> Option<Duration> {
    let span = if text == "0" { Span::new() } else { text.parse().ok()? };
    span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// `12000`, `50k` or `1.5M`.
pub fn parse_tokens(text: &str) -> Result<u64, String> {
    let read = || {
        let text = text.trim().to_lowercase();
        let units = [('k', 3_usize), ('m', 6)];
        let scaled = units.into_iter().find_map(|(unit, zeros)| Some((text.strip_suffix(unit)?, zeros)));
        let (number, zeros) = scaled.unwrap_or((&text, 0));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let is_whole = whole.starts_with(|c: char| c.is_ascii_digit()) && fraction.len() <= zeros;
        is_whole.then(|| format!("{whole}{fraction:0<zeros$}").parse().ok())?
    };
    read().ok_or_else(|| {
        format!("`{}` is not a number of tokens such as 12000, 50k or 1.5M", one_line(text, 40))
    })
}
