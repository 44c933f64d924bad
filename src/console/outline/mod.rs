//! A run that reads better from top to bottom than as a graph: groups of steps, each with what came of it.

mod goal;
mod heartbeat;
pub mod panes;
mod river;
pub mod tasks;

pub use self::goal::{verdict, votes};
pub use self::heartbeat::{WAITING, countdown, waits_for};
use super::glyphs::{self, Mark};
use super::theme::Role;
use crate::flows::autodev::Autodev;
use crate::flows::goal::Goal;
use crate::flows::panes::Panes;
use crate::flows::rework::Rework;
use crate::flows::river::River;
use crate::flows::work::{self, Work};
use crate::formats::artifact_name::INPUT;
use crate::service::Workflow;
use crate::store::event::State;
use crate::store::fact::Task;
use crate::store::view::View;

type Pane = fn(&View) -> Outline;

/// By kind of run. Any other is drawn as a graph.
const PANES: [(&str, Pane); 6] = [
    (River::KIND, |view| river::outline(view).with_input_and_result(view)),
    (Goal::KIND, |view| goal::outline(view).with_input_and_result(view)),
    (Work::KIND, tasks::outline),
    (Autodev::KIND, heartbeat::outline),
    (Rework::KIND, tasks::outline),
    (Panes::KIND, panes::outline),
];

/// Pieces of one line, each in its role.
pub type Phrase = Vec<(Role, String)>;

pub fn with_dots(pieces: impl IntoIterator<Item = (Role, String)>) -> Phrase {
    let dot = (Role::Muted, format!(" {} ", glyphs::DOT));
    pieces.into_iter().flat_map(|piece| [dot.clone(), piece]).skip(1).collect()
}

#[derive(Debug)]
pub struct Outline {
    pub name: &'static str,
    /// The tab, and the file, in which the run keeps its own record.
    pub record: Option<(&'static str, &'static str)>,
    pub groups: Vec<Group>,
    /// For the lower border.
    pub standing: Phrase,
    /// Each entry is one row, which may unfold into its parts.
    pub is_table: bool,
}

#[derive(Debug, Default)]
pub struct Group {
    /// Without one, the entries always show.
    pub heading: Phrase,
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// A step's key or a file's name. Anything else is work from before this run.
    pub key: String,
    pub name: String,
    pub text: Phrase,
    pub points: Vec<String>,
    /// A step or a task needs no mark of its own.
    pub mark: Option<Mark>,
    /// The rest is for a table.
    pub indent: &'static str,
    /// The attempt that it stands for.
    pub task: Option<Task>,
    /// A file of the run that is no artifact.
    pub file: Option<String>,
    pub parts: Vec<Entry>,
}

impl Entry {
    fn file(key: &str, name: &str, text: &str) -> Self {
        Self {
            key: key.to_owned(),
            name: name.to_owned(),
            text: vec![(Role::Muted, text.to_owned())],
            ..Self::default()
        }
    }

    /// A row that only holds others, if there are any.
    fn folder(name: &str, parts: Vec<Self>) -> Option<Self> {
        let row = Self::file(&format!("{name}/"), &format!("{name} ({})", parts.len()), "");
        (!parts.is_empty()).then_some(Self { mark: Some((glyphs::MORE_RIGHT, Role::Muted)), parts, ..row })
    }
}

impl Outline {
    /// None for a run that is drawn as a graph.
    pub fn of(view: &View) -> Option<Self> {
        let (_, outline) = PANES.iter().find(|(kind, _)| *kind == view.kind)?;
        // Drafting the context files has steps, and never a task.
        (view.workflow != work::CONTEXT).then(|| outline(view))
    }

    /// Puts the run's input above the groups, and its result below.
    fn with_input_and_result(self, view: &View) -> Self {
        let mut outline = self;
        let file =
            |key, name, text| Group { heading: Phrase::new(), entries: vec![Entry::file(key, name, text)] };
        outline.groups.retain(|group| !group.entries.is_empty());
        outline.groups.insert(0, file(INPUT, "goal", &view.title));
        outline.groups.extend(result(view).map(|name| file(name, "result", name)));
        outline
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.groups.iter().flat_map(|group| &group.entries)
    }

    /// The rows of a table, each with whether it is a part. Parts show while one of them is selected.
    pub fn unfolded(&self, selected: &str) -> Vec<(&Entry, bool)> {
        let mut rows = Vec::new();
        for entry in self.entries() {
            rows.push((entry, false));
            if entry.parts.iter().any(|part| part.key == selected) {
                rows.extend(entry.parts.iter().map(|part| (part, true)));
            }
        }
        rows
    }

    pub fn group_of(&self, key: &str) -> Option<usize> {
        self.groups.iter().position(|group| group.entries.iter().any(|entry| entry.key == key))
    }
}

/// The artifact that a finished run was for.
pub fn result(view: &View) -> Option<&str> {
    let name = ["final", "report"].into_iter().find_map(|field| view.result[field].as_str());
    name.filter(|name| view.state == State::Done && view.artifacts.contains_key(*name))
}
