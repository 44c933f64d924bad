//! A run that reads better from top to bottom than as a graph: groups of steps, each with what came of it.

mod goal;
mod river;

pub use self::goal::{verdict, votes};
use super::theme::Role;
use crate::formats::artifact_name::INPUT;
use crate::store::event::{Kind, State};
use crate::store::view::View;

/// Pieces of one line, each in its role.
pub type Phrase = Vec<(Role, String)>;

#[derive(Debug)]
pub struct Outline {
    pub name: &'static str,
    /// The tab, and the file, in which the run keeps its own record.
    pub record: (&'static str, &'static str),
    pub groups: Vec<Group>,
    /// For the lower border.
    pub standing: Phrase,
}

#[derive(Debug, Default)]
pub struct Group {
    /// Without one, the entries always show.
    pub heading: Phrase,
    pub entries: Vec<Entry>,
}

#[derive(Debug, Default)]
pub struct Entry {
    /// A step's key or a file's name. Anything else is work from before this run.
    pub key: String,
    pub name: String,
    pub text: Phrase,
    pub points: Vec<String>,
}

impl Outline {
    /// None for a run that is drawn as a graph.
    pub fn of(view: &View) -> Option<Self> {
        let mut outline = match view.kind {
            Kind::River => river::outline(view),
            Kind::Graph | Kind::Work | Kind::Autodev | Kind::Panes => return None,
            Kind::Goal => goal::outline(view),
        };
        let file = |key: &str, name: &str, text: &str| {
            let text = vec![(Role::Muted, text.to_owned())];
            let entries =
                vec![Entry { key: key.to_owned(), name: name.to_owned(), text, points: Vec::new() }];
            Group { heading: Phrase::new(), entries }
        };
        outline.groups.retain(|group| !group.entries.is_empty());
        outline.groups.insert(0, file(INPUT, "goal", &view.title));
        outline.groups.extend(result(view).map(|name| file(name, "result", name)));
        Some(outline)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.groups.iter().flat_map(|group| &group.entries)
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
