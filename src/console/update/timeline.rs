//! Moving through the selected run's past. The folding is done off the loop, one trip at a time.

use std::sync::{Arc, Mutex};

use crate::console::actions::{Action, key_of};
use crate::console::jobs::{Job, Trip};
use crate::console::state::timeline::{Move, Past};
use crate::console::state::{Console, Pane, Toast};
use crate::problem::Result;
use crate::store::timeline::Timeline;

impl Console {
    pub(super) fn scrub(&mut self, step: Move) {
        let Some(run) = self.runs.current().map(|run| run.folder.clone()) else { return };
        if self.travel.timeline.as_ref().is_none_or(|(known, _)| *known != run) {
            self.return_to_present();
            let timeline = Arc::new(Mutex::new(Timeline::unread(&run)));
            self.travel.timeline = Some((run, timeline));
        }
        if !self.is_in_past() {
            self.graph.pinned = false;
        }
        self.travel.moves.push(step);
        self.depart();
    }

    fn depart(&mut self) {
        let travel = &mut self.travel;
        let Some((run, timeline)) = travel.timeline.clone() else { return };
        if travel.awaited.is_none() && !travel.moves.is_empty() {
            travel.trips += 1;
            travel.awaited = Some(travel.trips);
            let (from, moves) = (self.runs.past.as_ref().map(|past| past.index), travel.moves.split_off(0));
            let trip = Trip { number: travel.trips, run, timeline, from, moves };
            self.jobs.push(Job::Travel(trip));
        }
    }

    pub(super) fn arrived(&mut self, trip: u64, past: Result<Option<Past>>) {
        if self.travel.awaited.take_if(|awaited| *awaited == trip).is_none() {
            return;
        }
        match past {
            Ok(past) => (self.runs.past, self.graph.is_stale) = (past, true),
            Err(problems) => {
                // Read afresh, the run is listed as damaged or as gone.
                self.travel.timeline.take().map(|(run, _)| self.runs.followed.remove(&run));
                self.return_to_present();
                self.toast = Some(Toast::Trouble(problems.to_string()));
            }
        }
        self.depart();
    }

    pub(super) fn return_to_present(&mut self) {
        self.graph.is_stale |= self.runs.past.take().is_some();
        self.travel.awaited = None;
        self.travel.moves.clear();
    }

    /// The past is left with its run, and for the inbox, where answers are given.
    pub(super) fn settle_timeline(&mut self) {
        let runs = &self.runs;
        let selected = runs.selected.as_ref().filter(|run| runs.followed.contains_key(run));
        let is_left = self.travel.timeline.take_if(|(run, _)| Some(&*run) != selected).is_some();
        if is_left || self.focus == Pane::Inbox {
            self.return_to_present();
        }
        self.travel.present = self.now;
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
