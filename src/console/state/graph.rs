//! The selected run's graph, and the step in it that the preview shows.

use super::Console;
use crate::console::diagram::Diagram;
use crate::store::folder::RunFolder;
use crate::store::view::Step;

#[derive(Default)]
pub struct Graph {
    /// The run that the rest is about.
    pub run: Option<RunFolder>,
    pub diagram: Diagram,
    /// The run has planned more since the diagram was made.
    pub is_stale: bool,
    /// A key in the diagram.
    pub selected: String,
    /// The operator moved the selection, so it no longer follows the running step.
    pub pinned: bool,
}

impl Console {
    /// None while the input is selected.
    pub fn step(&self) -> Option<&Step> {
        self.runs.current()?.view.steps.get(&self.graph.selected)
    }

    pub fn is_following(&self) -> bool {
        !self.graph.pinned && (self.preview.pager.following || !self.is_streaming())
    }
}
