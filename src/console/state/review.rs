//! The Review pane: the changes that the selected run and its rework have landed, one at a time.

use ratatui_textarea::TextArea;

use crate::console::reader::pager::Pager;
use crate::service::review::Change;
use crate::store::event::Decision;
use crate::store::folder::RunFolder;

#[derive(Default)]
pub struct Review {
    /// The run that `changes` are of, and a hash of all that they depend on.
    pub read: Option<(RunFolder, u64)>,
    /// In an order that holds while the pane is open.
    pub changes: Vec<Change>,
    pub selected: usize,
    /// The selected change's diff, or its worker's report.
    pub text: Pager,
    pub shows_report: bool,
    /// Where each file starts in that diff, and the one that was last turned to.
    pub files: Vec<u64>,
    pub file: usize,
    /// The decision that a note is being written for.
    pub deciding: Option<(Decision, TextArea<'static>)>,
    pub is_sending: bool,
    /// The demo opens the pane by itself, once.
    pub was_opened: bool,
}

impl Review {
    pub fn change(&self) -> Option<&Change> {
        self.changes.get(self.selected)
    }

    pub fn allows(&self, decision: Decision) -> bool {
        self.change().is_some_and(|change| change.allows(decision))
    }

    pub fn left(&self) -> usize {
        self.changes.iter().filter(|change| change.review.is_none()).count()
    }
}
