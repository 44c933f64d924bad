//! Keeping the brief up to date while it is on view.

use crate::console::state::{Console, Dialog};
use crate::store::brief::Briefing;

impl Console {
    pub(super) fn settle_brief(&mut self) {
        let earlier = self.brief.take().map(|(briefing, _)| briefing);
        let Some(folder) = self.runs.selected.as_ref().filter(|_| self.dialog == Some(Dialog::Brief)) else {
            return;
        };
        let earlier = earlier.filter(|briefing| briefing.run.folder == *folder);
        let mut briefing = earlier.unwrap_or_else(|| Briefing::of(folder.clone()));
        let brief = briefing.read();
        self.brief = Some((briefing, brief));
    }
}
