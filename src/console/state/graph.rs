//! The selected run's graph, and the step in it that the preview shows.

use super::Console;
use crate::console::diagram::Diagram;
use crate::console::outline::{Entry, Outline};
use crate::flows::graph::facts::Iteration;
use crate::flows::panes::Panes;
use crate::flows::panes::facts::Pane;
use crate::service::Workflow;
use crate::store::folder::RunFolder;
use crate::store::view::Step;

#[derive(Default)]
pub struct Graph {
    /// The run that the rest is about.
    pub run: Option<RunFolder>,
    pub diagram: Diagram,
    /// Takes the place of the diagram, for the kinds of run that have one.
    pub outline: Option<Outline>,
    /// The run has gone on since those were made.
    pub is_stale: bool,
    pub is_folded: bool,
    /// A key in the diagram or the outline.
    pub selected: String,
    /// The selected row of a table.
    pub entry: Option<Entry>,
    /// The operator moved the selection, so it no longer follows the running step.
    pub pinned: bool,
}

impl Graph {
    /// The phase or iteration of the selected step.
    pub fn section(&self) -> &str {
        let column = self.diagram.find(&self.selected).map(|(column, _)| &self.diagram.columns[column]);
        column.and_then(|column| column.sections.last()).map_or("", String::as_str)
    }
}

impl Console {
    /// Those of the loop that the selected step is in, or else of the latest loop.
    pub fn iterations(&self) -> Vec<&Iteration> {
        let all: Vec<&Iteration> =
            self.runs.current().into_iter().flat_map(|run| run.view.facts_of()).collect();
        let loops: Vec<&[&Iteration]> = all.chunk_by(|a, b| a.number < b.number).collect();
        let section = self.graph.section();
        let selected = loops.iter().find(|passes| passes.iter().any(|pass| pass.section == section));
        selected.or(loops.last()).map(|passes| passes.to_vec()).unwrap_or_default()
    }

    /// None while a file is selected.
    pub fn step(&self) -> Option<&Step> {
        self.runs.current()?.view.steps.get(&self.graph.selected).or_else(|| self.step_of_task())
    }

    pub fn watches_panes(&self) -> bool {
        self.runs.current().is_some_and(|run| run.view.kind == Panes::KIND)
    }

    /// The selected tmux pane.
    pub fn watched_pane(&self) -> Option<&Pane> {
        self.runs.current()?.view.facts_of::<Pane>().find(|pane| pane.id == self.graph.selected)
    }

    pub fn is_following(&self) -> bool {
        !self.graph.pinned && (self.preview.pager.following || !self.is_streaming())
    }
}
