//! What has happened since the console opened that the bell is rung for.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::store::alert::Alert;
use crate::store::event::Record;
use crate::store::folder::RunFolder;
use crate::store::view::View;

pub struct News {
    pub since: Timestamp,
    /// The last event of each run that was told of, since a log may be read more than once.
    told: HashMap<RunFolder, u64>,
    /// Each with its run's title.
    waiting: Vec<(String, Alert)>,
}

impl News {
    pub fn from_now() -> Self {
        Self { since: Timestamp::now(), told: HashMap::new(), waiting: Vec::new() }
    }

    pub fn hear(&mut self, run: &RunFolder, record: &Record, view: &View) {
        if record.at > self.since
            && self.told.get(run).is_none_or(|told| record.seq > *told)
            && let Some(alert) = Alert::of(record, view)
        {
            self.told.insert(run.clone(), record.seq);
            self.waiting.push((view.title.clone(), alert));
        }
    }

    /// A killed runner leaves no event.
    pub fn hear_of_death(&mut self, view: &View) {
        self.waiting.extend(Alert::of_end(view.state, None).map(|alert| (view.title.clone(), alert)));
    }

    /// A title and a text for all that is waiting, so that a burst rings once.
    pub fn take(&mut self) -> Option<(String, String)> {
        let (title, Alert { text, .. }) = self.waiting.pop()?;
        Some(match self.waiting.drain(..).count() {
            0 => (title, text),
            more => (format!("{title} (+{more})"), text),
        })
    }
}
