//! What is shown of the selected step.

use super::{Console, Pane};
use crate::console::reader::pager::{Pager, Stamp};
use crate::console::reader::wrap::Row;
use crate::store::artifacts::Condition;
use crate::store::event::{FileHash, State};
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
    /// The run's journal or transcript, whatever step is selected.
    Record,
}

/// An artifact as it was on disk at one moment. It is hashed once for each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inspection {
    pub run: RunFolder,
    pub file: FileHash,
    pub stamp: Option<Stamp>,
}

impl Console {
    pub fn tabs(&self) -> Vec<(Tab, &'static str)> {
        let record = self.graph.outline.as_ref().map(|outline| (Tab::Record, outline.record.0));
        [(Tab::Artifact, "Artifact"), (Tab::Output, "Output"), (Tab::Prompt, "Prompt")]
            .into_iter()
            .chain(record)
            .collect()
    }

    /// The file on view, unless it is a step's.
    pub fn document(&self) -> Option<&str> {
        let (view, selected) = (&self.runs.current()?.view, self.graph.selected.as_str());
        let record = self.graph.outline.as_ref().map(|outline| outline.record.1);
        match self.step() {
            _ if self.preview.tab == Tab::Record => record,
            Some(_) => None,
            None if view.artifacts.contains_key(selected) => Some(selected),
            None => record,
        }
    }

    /// The text that the paging keys move.
    pub fn pager(&self) -> &Pager {
        if self.focus == Pane::Inbox { &self.inbox.evidence } else { &self.preview.pager }
    }

    pub fn pager_mut(&mut self) -> &mut Pager {
        if self.focus == Pane::Inbox { &mut self.inbox.evidence } else { &mut self.preview.pager }
    }

    pub fn is_streaming(&self) -> bool {
        match self.preview.tab {
            Tab::Prompt => false,
            Tab::Record => {
                self.runs.current().is_some_and(|run| run.has_runner && run.view.state == State::Running)
            }
            _ => self.step().is_some_and(|step| step.state == StepState::Running),
        }
    }
}
