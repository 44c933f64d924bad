//! Keeping the brief up to date while it is on view.

use super::reading::is_long;

use crate::console::jobs::Job;
use crate::console::state::{Console, Dialog};
use crate::problem::Result;
use crate::service::brief::{Brief, BriefReader};

impl Console {
    pub(super) fn prepare_brief(&mut self) {
        let earlier = self.brief.take().map(|(reader, _)| reader);
        let Some(folder) = self.runs.selected.as_ref().filter(|_| self.dialog == Some(Dialog::Brief)) else {
            return;
        };
        let mut reader = match earlier.filter(|reader| reader.run.folder == *folder) {
            Some(reader) => reader,
            None if is_long(folder) => {
                if !std::mem::replace(&mut self.is_reading_brief, true) {
                    self.jobs.push(Job::Brief(folder.clone()));
                }
                return;
            }
            None => BriefReader::of(folder.clone()),
        };
        let brief = reader.read();
        self.brief = Some((reader, brief));
    }

    pub(super) fn take_brief(&mut self, read: (BriefReader, Result<Brief>)) {
        (self.brief, self.is_reading_brief) = (Some(read), false);
    }
}
