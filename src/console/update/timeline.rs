//! Moving through the selected run's past. The folding is done off the loop, one request at a time.

use std::sync::{Arc, Mutex};

use crate::console::actions::{Action, key_of};
use crate::console::jobs::{Job, SeekRequest};
use crate::console::state::timeline::{Move, Past};
use crate::console::state::{Console, Pane, Toast};
use crate::problem::Result;
use crate::service::timeline::Timeline;

impl Console {
    pub(super) fn scrub(&mut self, step: Move) {
        let Some(run) = self.runs.current().map(|run| run.folder.clone()) else { return };
        if self.playback.timeline.as_ref().is_none_or(|(known, _)| *known != run) {
            self.return_to_present();
            let timeline = Arc::new(Mutex::new(Timeline::unread(&run)));
            self.playback.timeline = Some((run, timeline));
        }
        if !self.is_in_past() {
            self.graph.pinned = false;
        }
        self.playback.moves.push(step);
        self.send_seek();
    }

    fn send_seek(&mut self) {
        let playback = &mut self.playback;
        let Some((run, timeline)) = playback.timeline.clone() else { return };
        if playback.awaited.is_none() && !playback.moves.is_empty() {
            playback.requests += 1;
            playback.awaited = Some(playback.requests);
            let (from, moves) = (self.runs.past.as_ref().map(|past| past.index), playback.moves.split_off(0));
            let request = SeekRequest { number: playback.requests, run, timeline, from, moves };
            self.jobs.push(Job::Seek(request));
        }
    }

    pub(super) fn take_seek(&mut self, request: u64, past: Result<Option<Past>>) {
        if self.playback.awaited.take_if(|awaited| *awaited == request).is_none() {
            return;
        }
        match past {
            Ok(past) => (self.runs.past, self.graph.is_stale) = (past, true),
            Err(problems) => {
                // Read afresh, the run is listed as damaged or as gone.
                self.playback.timeline.take().map(|(run, _)| self.runs.followed.remove(&run));
                self.return_to_present();
                self.toast = Some(Toast::Trouble(problems.to_string()));
            }
        }
        self.send_seek();
    }

    pub(super) fn return_to_present(&mut self) {
        self.graph.is_stale |= self.runs.past.take().is_some();
        self.playback.awaited = None;
        self.playback.moves.clear();
    }

    /// The past is left with its run, and for the inbox, where answers are given.
    pub(super) fn prepare_timeline(&mut self) {
        let runs = &self.runs;
        let selected = runs.selected.as_ref().filter(|run| runs.followed.contains_key(run));
        let is_left = self.playback.timeline.take_if(|(run, _)| Some(&*run) != selected).is_some();
        if is_left || self.focus == Pane::Inbox {
            self.return_to_present();
        }
        self.playback.present = self.now;
        self.now = self.runs.past.as_ref().map_or(self.now, |past| past.moment.at);
    }

    pub(super) fn explain_idle_key(&mut self) {
        if self.is_in_past() && self.dialog.is_none() {
            let (back, fork) = (key_of(Action::Present), key_of(Action::Fork));
            let why =
                format!("The past cannot be changed. Press {back} to return to now, or {fork} to fork.");
            self.toast = Some(Toast::News(why));
        }
    }
}
