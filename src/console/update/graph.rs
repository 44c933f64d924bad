//! Which step is selected: the running one, until the operator moves.

use super::moved;
use super::tasks::{move_in_table, row_to_follow};
use crate::console::actions::Action;
use crate::console::diagram::Diagram;
use crate::console::outline::{Outline, panes, result};
use crate::console::state::graph::Graph;
use crate::console::state::{Console, Pane};
use crate::flows::panes::Panes;
use crate::flows::panes::facts::watched;
use crate::formats::artifact_name::INPUT;
use crate::service::Workflow;
use crate::store::view::{Step, StepState, View};

impl Console {
    pub(super) fn prepare_graph(&mut self) {
        let Some(run) = self.runs.current() else { return self.graph = Graph::default() };
        let graph = &mut self.graph;
        if graph.run.as_ref() != Some(&run.folder) {
            *graph = Graph { run: Some(run.folder.clone()), is_stale: true, ..Graph::default() };
        }
        let view = &run.view;
        let author = result(view).and_then(|name| view.artifacts[name].author.as_deref());
        // Folded only while the selection follows a live run, so that the operator can move to any step.
        let folds = !graph.pinned && !view.closed && self.runs.past.is_none();
        if std::mem::take(&mut graph.is_stale) | (std::mem::replace(&mut graph.is_folded, folds) != folds) {
            graph.outline = Outline::of(view);
            graph.diagram = Diagram::of(view.stages.values().filter(|_| graph.outline.is_none()));
            if folds {
                graph.diagram.fold(|key| {
                    view.steps.get(key).filter(|step| step.finish.is_some()).map(|step| step.finished_in)
                });
            }
            result(view)
                .filter(|_| author.is_none())
                .into_iter()
                .for_each(|file| graph.diagram.conclude(file));
        }
        if let Some(table) = graph.outline.as_ref().filter(|outline| outline.is_table) {
            let row = |key: &str| {
                table
                    .unfolded(key)
                    .into_iter()
                    .find(|(entry, _)| entry.key == key)
                    .map(|(entry, _)| entry.clone())
            };
            // The row of a plan goes when its task begins.
            graph.pinned &= row(&graph.selected).is_some();
            if !graph.pinned {
                let step = step_to_follow(view, &graph.selected);
                graph.selected =
                    row_to_follow(view, table, &graph.selected, step).unwrap_or_default().to_owned();
            }
            graph.entry = row(&graph.selected);
        } else if view.kind == Panes::KIND {
            graph.pinned &= watched(view).any(|pane| pane.id == graph.selected);
            if !graph.pinned {
                graph.selected = panes::to_follow(view).map(|pane| pane.id.clone()).unwrap_or_default();
            }
        } else if !graph.pinned {
            let step = || step_to_follow(view, &graph.selected).map(|step| step.key.as_str());
            let author = author.filter(|_| graph.outline.is_none());
            let told_of = self.runs.past.as_ref().and_then(|past| past.moment.step.as_deref());
            graph.selected = told_of.or(author).or(result(view)).or_else(step).unwrap_or(INPUT).to_owned();
        }
    }

    pub(super) fn follow(&mut self) {
        self.graph.pinned = false;
        if self.is_streaming() {
            self.preview.pager.jump(true);
        }
    }

    pub(super) fn act_in_graph(&mut self, action: Action) {
        let graph = &mut self.graph;
        let target = match (action, &graph.outline) {
            (Action::Open, _) => return self.focus = Pane::Preview,
            (Action::Back, _) => return self.focus = Pane::Runs,
            (_, Some(table)) if table.is_table => move_in_table(table, &graph.selected, action),
            (_, Some(outline)) => move_in_outline(outline, &graph.selected, action),
            (_, None) => move_in_diagram(&graph.diagram, &graph.selected, action),
        };
        if let Some(key) = target {
            (graph.selected, graph.pinned) = (key, true);
        }
    }
}

fn move_in_diagram(diagram: &Diagram, selected: &str, action: Action) -> Option<String> {
    let (columns, (column, row)) = (&diagram.columns, diagram.find(selected).unwrap_or_default());
    let filled = |index: &usize| columns[*index].items().next().is_some();
    let target = columns.get(match action {
        Action::Left => (0..column).rfind(filled)?,
        Action::Right => (column + 1..columns.len()).find(filled)?,
        Action::First => (0..columns.len()).find(filled)?,
        Action::Last => (0..columns.len()).rfind(filled)?,
        _ => column,
    })?;
    Some(target.items().nth(moved(row, target.items().count(), action))?.key.clone())
}

/// Up and down go by steps, left and right by groups.
fn move_in_outline(outline: &Outline, selected: &str, action: Action) -> Option<String> {
    let group = outline.group_of(selected).unwrap_or(0);
    let entry = match action {
        Action::Left => outline.groups.get(group.checked_sub(1)?)?.entries.first(),
        Action::Right => outline.groups.get(group + 1)?.entries.first(),
        _ => {
            let index = outline.entries().position(|entry| entry.key == selected).unwrap_or(0);
            outline.entries().nth(moved(index, outline.entries().count(), action))
        }
    };
    Some(entry?.key.clone())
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
