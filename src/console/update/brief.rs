//! Keeping the brief up to date while it is on view.

use super::reading::is_long;

use crate::console::jobs::Job;
use crate::console::state::{Console, Dialog};
use crate::problem::Result;
use crate::store::brief::{Brief, Briefing};

impl Console {
    pub(super) fn settle_brief(&mut self) {
        let earlier = self.brief.take().map(|(briefing, _)| briefing);
        let Some(folder) = self.runs.selected.as_ref().filter(|_| self.dialog == Some(Dialog::Brief)) else {
            return;
        };
        let mut briefing = match earlier.filter(|briefing| briefing.run.folder == *folder) {
            Some(briefing) => briefing,
            None if is_long(folder) => {
                if !std::mem::replace(&mut self.is_reading_brief, true) {
                    self.jobs.push(Job::Brief(folder.clone()));
                }
                return;
            }
            None => Briefing::of(folder.clone()),
        };
        let brief = briefing.read();
        self.brief = Some((briefing, brief));
    }

    pub(super) fn take_brief(&mut self, read: (Briefing, Result<Brief>)) {
        (self.brief, self.is_reading_brief) = (Some(read), false);
    }
}
