//! A run's stages arranged in columns, so that every edge leads from one column to the next.

use std::collections::HashMap;

use unicode_width::UnicodeWidthStr;

use crate::formats::artifact_name::INPUT;
use crate::store::event::{PlannedStep, Stage};
use crate::text::{clip_name, one_line};

/// Room for a model, a time and a count of tokens; and the most that a long name may take.
const WIDTHS: (usize, usize) = (19, 26);
/// A stage with more is folded.
const MOST_LANES: usize = 12;

#[derive(Debug, Default)]
pub struct Diagram {
    /// The first holds the input, whose key is its file name.
    pub columns: Vec<Column>,
}

#[derive(Debug, Default)]
pub struct Column {
    pub heading: String,
    /// The phases or iterations that its stages are part of.
    pub sections: Vec<String>,
    pub width: usize,
    pub nodes: Vec<Node>,
}

/// A stage, or, with no lanes, an edge on its way to a later column.
#[derive(Debug, Default)]
pub struct Node {
    pub lanes: Vec<Vec<Item>>,
    /// Nodes of the column before, in order.
    pub from: Vec<usize>,
}

#[derive(Debug)]
pub struct Item {
    pub key: String,
    pub name: String,
}

impl Diagram {
    /// A stage comes after those that it waits for; one that is not known is not waited for.
    pub fn of<'a>(stages: impl IntoIterator<Item = &'a Stage>) -> Self {
        let input =
            Node { lanes: vec![vec![Item { key: INPUT.into(), name: "input".into() }]], from: vec![] };
        let mut columns = vec![Column { width: 7, nodes: vec![input], ..Column::default() }];
        // For each stage, its column, and its node there and in each later column that its edge has reached.
        let mut trails: HashMap<&str, (usize, Vec<usize>)> = HashMap::from([(INPUT, (0, vec![0]))]);
        for stage in in_order(stages.into_iter().collect()) {
            let mut after: Vec<&str> =
                stage.after.iter().map(String::as_str).filter(|id| trails.contains_key(id)).collect();
            if after.is_empty() {
                after.push(INPUT);
            }
            let depth = after.iter().map(|id| trails[id].0).max().unwrap_or(0) + 1;
            columns.resize_with(columns.len().max(depth + 1), Column::default);
            let mut from = Vec::new();
            for id in after {
                let Some((start, trail)) = trails.get_mut(id) else { continue };
                for column in columns.iter_mut().take(depth).skip(*start + trail.len()) {
                    column.nodes.push(Node { lanes: Vec::new(), from: vec![trail[trail.len() - 1]] });
                    trail.push(column.nodes.len() - 1);
                }
                from.push(trail[depth - 1 - *start]);
            }
            from.sort_unstable();
            trails.insert(&stage.id, (depth, vec![columns[depth].nodes.len()]));
            columns[depth].add(stage, from);
        }
        Self { columns }
    }

    /// Ends it in a file that no step wrote.
    pub fn conclude(&mut self, file: &str) {
        let from = (0..self.columns.last().map_or(0, |column| column.nodes.len())).collect();
        let node = Node { lanes: vec![vec![Item { key: file.into(), name: "result".into() }]], from };
        self.columns.push(Column { width: 8, nodes: vec![node], ..Column::default() });
    }

    /// In each big stage, one row stands for all the lanes that have finished: that of the latest.
    pub fn fold(&mut self, finished_in: impl Fn(&str) -> Option<u64>) {
        let finished = |lane: &Vec<Item>| finished_in(&lane.last()?.key);
        for node in self
            .columns
            .iter_mut()
            .flat_map(|column| &mut column.nodes)
            .filter(|node| node.lanes.len() > MOST_LANES)
        {
            let done: Vec<Vec<Item>> = node.lanes.extract_if(.., |lane| finished(lane).is_some()).collect();
            let name = format!("{} done", done.len());
            let latest = done.into_iter().max_by_key(finished).and_then(|mut lane| lane.pop());
            node.lanes.splice(..0, latest.map(|item| vec![Item { name, ..item }]));
        }
    }

    /// Leaves no room for what only a started run has to show.
    pub fn narrowed(mut self) -> Self {
        for column in &mut self.columns {
            column.width = widest(&column.nodes).max(column.heading.width().min(WIDTHS.0)).min(WIDTHS.1);
        }
        self
    }

    pub fn has_sections(&self) -> bool {
        self.columns.iter().any(|column| !column.sections.is_empty())
    }

    /// How many steps the tallest column has.
    pub fn height(&self) -> usize {
        self.columns.iter().map(|column| column.items().count()).max().unwrap_or(0)
    }

    /// The column of the step, and its place there from the top.
    pub fn find(&self, key: &str) -> Option<(usize, usize)> {
        let row = |column: &Column| column.items().position(|item| item.key == key);
        self.columns.iter().enumerate().find_map(|(index, column)| Some((index, row(column)?)))
    }
}

impl Column {
    pub fn items(&self) -> impl Iterator<Item = &Item> {
        self.nodes.iter().flat_map(|node| &node.lanes).flatten()
    }

    fn add(&mut self, stage: &Stage, from: Vec<usize>) {
        self.sections.extend(stage.section.clone().filter(|section| !self.sections.contains(section)));
        let heading = match &self.heading {
            known if known.is_empty() || *known == stage.label => stage.label.clone(),
            known => format!("{known}, {}", stage.label),
        };
        self.heading = one_line(&heading, 2 * WIDTHS.1);
        let lanes: Vec<Vec<Item>> =
            stage.lanes.iter().filter(|lane| !lane.is_empty()).map(|lane| items(lane)).collect();
        self.nodes.push(Node { lanes, from });
        self.width = widest(&self.nodes).clamp(WIDTHS.0, WIDTHS.1);
    }
}

fn widest(nodes: &[Node]) -> usize {
    let lanes = nodes.iter().flat_map(|node| &node.lanes);
    let widths = lanes
        .flat_map(|lane| lane.iter().map(|item| item.name.width() + 2 + 2 * usize::from(lane.len() > 1)));
    widths.max().unwrap_or(0)
}

/// A step goes by its role. Its sub-turns and revisions share that, so they go by their file or key.
fn items(lane: &[PlannedStep]) -> Vec<Item> {
    let by_key: HashMap<&str, &PlannedStep> = lane.iter().map(|step| (step.key.as_str(), step)).collect();
    let item = |step: &PlannedStep| {
        let parent = step.key.rsplit_once('/').and_then(|(parent, _)| by_key.get(parent));
        if let Some(label) = &step.label {
            return Item { key: step.key.clone(), name: clip_name(&one_line(label, 200), WIDTHS.1) };
        }
        let name = match (parent, &step.output) {
            (None, _) => &step.role,
            (Some(parent), Some(output)) if parent.output != step.output => output.trim_end_matches(".md"),
            (Some(_), _) => &step.key,
        };
        Item { key: step.key.clone(), name: one_line(name.rsplit('/').next().unwrap_or(name), WIDTHS.1) }
    };
    lane.iter().map(item).collect()
}

/// The stages as given, but each after those that it waits for.
fn in_order(stages: Vec<&Stage>) -> Vec<&Stage> {
    let mut unvisited: HashMap<&str, &Stage> =
        stages.iter().map(|stage| (stage.id.as_str(), *stage)).collect();
    let mut ordered = Vec::new();
    for stage in stages {
        let mut path: Vec<&Stage> = unvisited.remove(stage.id.as_str()).into_iter().collect();
        while let Some(stage) = path.last() {
            match stage.after.iter().find_map(|id| unvisited.remove(id.as_str())) {
                Some(earlier) => path.push(earlier),
                None => ordered.extend(path.pop()),
            }
        }
    }
    ordered
}
