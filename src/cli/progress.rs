//! A run's events, one line each.

use jiff::tz::TimeZone;

use super::output::{ring, tell};
use crate::store::alert::Alert;
use crate::store::event::{Event, Record};
use crate::store::narration::words;
use crate::store::view::View;

/// Progress of a headless run. How it opens and closes is said apart.
pub fn tell_of(record: &Record, view: &View) {
    if !matches!(record.event, Event::Closed { .. })
        && let Some(line) = line(record, view)
    {
        tell(line);
    }
    if let Some(alert) = Alert::of(record, view) {
        ring(&view.title, &alert.text);
    }
}

/// The event in words, after its time.
pub fn line(record: &Record, view: &View) -> Option<String> {
    let (mark, words) = words(record, view)?;
    Some(format!("{} {mark} {words}", TimeZone::system().to_datetime(record.at).strftime("%H:%M:%S")))
}
