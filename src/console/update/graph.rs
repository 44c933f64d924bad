//! Which step is selected: the running one, until the operator moves.

use super::moved;
use crate::console::actions::Action;
use crate::console::diagram::Diagram;
use crate::console::state::graph::Graph;
use crate::console::state::{Console, Pane};
use crate::formats::artifact_name::INPUT;
use crate::store::view::{Step, StepState, View};

impl Console {
    pub(super) fn settle_graph(&mut self) {
        let Some(run) = self.runs.current() else { return self.graph = Graph::default() };
        let graph = &mut self.graph;
        if graph.run.as_ref() != Some(&run.folder) {
            *graph = Graph { run: Some(run.folder.clone()), is_stale: true, ..Graph::default() };
        }
        if std::mem::take(&mut graph.is_stale) {
            graph.diagram = Diagram::of(run.view.stages.values());
        }
        if !graph.pinned {
            graph.selected =
                step_to_follow(&run.view, &graph.selected).map_or(INPUT, |step| &step.key).to_owned();
        }
    }

    pub(super) fn follow(&mut self) {
        self.graph.pinned = false;
        if self.is_streaming() {
            self.preview.pager.jump(true);
        }
    }

    pub(super) fn act_in_graph(&mut self, action: Action) {
        let columns = &self.graph.diagram.columns;
        let (column, row) = self.graph.diagram.find(&self.graph.selected).unwrap_or_default();
        let filled = |index: &usize| columns[*index].items().next().is_some();
        let target = match action {
            Action::Open => return self.focus = Pane::Preview,
            Action::Back => return self.focus = Pane::Runs,
            Action::Left => (0..column).rfind(filled),
            Action::Right => (column + 1..columns.len()).find(filled),
            Action::First => (0..columns.len()).find(filled),
            Action::Last => (0..columns.len()).rfind(filled),
            _ => Some(column),
        };
        let Some(target) = target.and_then(|index| columns.get(index)) else { return };
        if let Some(item) = target.items().nth(moved(row, target.items().count(), action)) {
            (self.graph.selected, self.graph.pinned) = (item.key.clone(), true);
        }
    }
}

/// The step that most wants watching. One that is streaming is not left for its sibling.
fn step_to_follow<'a>(view: &'a View, selected: &str) -> Option<&'a Step> {
    use StepState::{Done, Failed, Held, Interrupted, Retrying, Running};
    let first_in = |state| view.steps.values().find(|step| step.state == state);
    let last_done = || view.steps.values().filter(|step| step.state == Done).max_by_key(|step| step.ended_at);
    let streaming = view.steps.get(selected).filter(|step| step.state == Running);
    streaming
        .or_else(|| [Running, Retrying, Held, Failed, Interrupted].into_iter().find_map(first_in))
        .or_else(last_done)
}
