//! What is shown of the selected step.

use std::path::PathBuf;

use super::{Console, Pane};
use crate::console::reader::pager::{Pager, Stamp};
use crate::console::reader::wrap::Row;
use crate::flows::autodev::facts::HeartbeatSettings;
use crate::store::artifacts::Condition;
use crate::store::event::{FileHash, State};
use crate::store::folder::RunFolder;
use crate::store::view::StepState;

/// Stands for the file of [`super::tasks::LiveDiff`] among the names of a run's files.
pub const LIVE_DIFF: &str = "so far.diff";

#[derive(Default)]
pub struct Preview {
    pub tab: Tab,
    /// The call and tab that `pager` is on. Its file changes when the stream becomes the artifact.
    pub subject: Option<(RunFolder, Option<String>, Tab)>,
    pub pager: Pager,
    pub activity: Pager,
    /// What has gone wrong or is waited for, above the text.
    pub banner: Vec<Row>,
    /// The last call whose prompt a job was asked to write out.
    pub written_out: Option<PathBuf>,
    /// The artifact on view, and how it compares with the log once that is known.
    pub inspection: Option<(Inspection, Option<Condition>)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Artifact,
    /// Of a task.
    Checks,
    Output,
    Prompt,
    Provenance,
    /// The run's journal or transcript, whatever step is selected.
    Record,
    /// The heartbeat, where it has no pane of its own.
    Ticks,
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
        let record = self.graph.outline.as_ref().and_then(|outline| Some((Tab::Record, outline.record?.0)));
        let own: &[_] = match self.task() {
            Some(_) => &[(Tab::Artifact, "Change"), (Tab::Checks, "Checks")],
            None => &[(Tab::Artifact, "Artifact")],
        };
        let ticks =
            (self.has_heartbeat() && self.areas.heartbeat.is_empty()).then_some((Tab::Ticks, "Ticks"));
        own.iter()
            .copied()
            .chain([(Tab::Output, "Output"), (Tab::Prompt, "Prompt")])
            .chain(record)
            .chain(ticks)
            .chain([(Tab::Provenance, "Provenance")])
            .collect()
    }

    pub fn has_heartbeat(&self) -> bool {
        self.runs.current().is_some_and(|run| HeartbeatSettings::of(&run.view).is_some())
    }

    /// The file on view, unless it is a step's.
    pub fn document(&self) -> Option<&str> {
        let (view, selected) = (&self.runs.current()?.view, self.graph.selected.as_str());
        let record = self.graph.outline.as_ref().and_then(|outline| Some(outline.record?.1));
        let diff = self.task().and_then(|task| task.diff.as_deref());
        match self.step() {
            _ if self.preview.tab == Tab::Record => record,
            _ if self.preview.tab == Tab::Artifact && self.live_diff.folder.is_some() => Some(LIVE_DIFF),
            _ if self.preview.tab == Tab::Artifact && diff.is_some() => diff,
            Some(_) => None,
            None if view.artifacts.contains_key(selected) || view.plans.contains_key(selected) => {
                Some(selected)
            }
            None => self.graph.entry.as_ref().and_then(|entry| entry.file.as_deref()).or(record),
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
            _ if self.runs.past.is_some() => false,
            Tab::Prompt | Tab::Provenance | Tab::Ticks => false,
            Tab::Checks => self.is_gating(),
            Tab::Record => {
                self.runs.current().is_some_and(|run| run.has_runner && run.view.state == State::Running)
            }
            _ if self.document().is_some() => false,

            _ => self.step().is_some_and(|step| step.state == StepState::Running),
        }
    }
}
