//! A run's events, one line each.

use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use jiff::tz::TimeZone;

use super::output::{ring, tell};
use crate::service::Observer;
use crate::service::narration::words;
use crate::store::alert::Alert;
use crate::store::event::{Event, Record};
use crate::store::view::View;

/// Progress of a headless run. How it opens and closes is said apart.
pub fn tell_of(record: &Record, view: &View) {
    printing(record, view)();
}

/// Like `tell_of`, for a runner, which a full pipe or a held terminal must not block. The thread ends with the observer.
pub fn on_thread() -> (Observer, JoinHandle<()>) {
    let (send, received) = mpsc::channel();
    let observer = move |record: &Record, view: &View| drop(send.send(printing(record, view)));
    (Box::new(observer), thread::spawn(move || received.into_iter().for_each(|print| print())))
}

fn printing(record: &Record, view: &View) -> impl FnOnce() + use<> {
    let line = line(record, view).filter(|_| !matches!(record.event, Event::Closed { .. }));
    let alert = Alert::of(record, view).map(|alert| (view.title.clone(), alert.text));
    move || {
        line.into_iter().for_each(tell);
        alert.into_iter().for_each(|(title, text)| ring(&title, &text));
    }
}

/// The event in words, after its time.
pub fn line(record: &Record, view: &View) -> Option<String> {
    let (mark, words) = words(record, view)?;
    Some(format!("{} {mark} {words}", TimeZone::system().to_datetime(record.at).strftime("%H:%M:%S")))
}
