//! What is shown of the selected step.

use super::{Console, Pane};
use crate::console::reader::pager::{Pager, Stamp};
use crate::console::reader::wrap::Row;
use crate::store::artifacts::Condition;
use crate::store::event::FileHash;
use crate::store::folder::RunFolder;
use crate::store::view::StepState;

#[derive(Default)]
pub struct Preview {
    pub tab: Tab,
    /// The call and tab that `pager` is on. Its file changes when the stream becomes the artifact.
    pub subject: Option<(RunFolder, Option<String>, Tab)>,
    pub pager: Pager,
    pub activity: Pager,
    /// What has gone wrong or is waited for, above the text.
    pub banner: Vec<Row>,
    /// The artifact on view, and how it compares with the log once that is known.
    pub inspection: Option<(Inspection, Option<Condition>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Artifact,
    Output,
    Prompt,
}

impl Tab {
    pub const ALL: [Self; 3] = [Self::Artifact, Self::Output, Self::Prompt];
}

/// An artifact as it was on disk at one moment. It is hashed once for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inspection {
    pub run: RunFolder,
    pub file: FileHash,
    pub stamp: Option<Stamp>,
}

impl Console {
    /// The text that the paging keys move.
    pub fn pager(&self) -> &Pager {
        if self.focus == Pane::Inbox { &self.inbox.evidence } else { &self.preview.pager }
    }

    pub fn pager_mut(&mut self) -> &mut Pager {
        if self.focus == Pane::Inbox { &mut self.inbox.evidence } else { &mut self.preview.pager }
    }

    pub fn is_streaming(&self) -> bool {
        self.preview.tab != Tab::Prompt && self.step().is_some_and(|step| step.state == StepState::Running)
    }
}
