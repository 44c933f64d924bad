//! The project's runs: a summary of each, and the whole fold of those that are live or selected.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use jiff::Timestamp;

use super::news::News;
use super::timeline::Past;
use crate::problem::{Problems, Result};
use crate::service::Project;
use crate::store::event::{Question, State};
use crate::store::folder::RunFolder;
use crate::store::log::fault_label;
use crate::store::run::Run;
use crate::store::runs::Runs;
use crate::store::status::Status;
use crate::store::view::{View, word};

pub struct RunList {
    /// That of the project in which the console was opened.
    pub dir: Runs,
    /// While every project is shown: that one, then the others.
    pub projects: Vec<Project>,
    /// Those that need the operator, then the live ones, then the rest; each newest first.
    pub entries: Vec<Entry>,
    pub followed: HashMap<RunFolder, Run>,
    pub selected: Option<RunFolder>,
    /// Stands in for the selected run while the operator is in its timeline.
    pub past: Option<Past>,
    /// Long logs that a job is folding, each with whether it has changed since.
    pub reading: HashMap<RunFolder, bool>,
    pub filter: String,
    /// The filter has the keyboard.
    pub filtering: bool,
    /// Runs to be read, or read again.
    pub stale: BTreeSet<RunFolder>,
    /// Runs may have come or gone.
    pub listing_is_stale: bool,
    pub news: News,
}

pub struct Entry {
    pub folder: RunFolder,
    /// An error for a damaged run.
    pub status: Result<Status>,
}

impl RunList {
    pub fn new(dir: Runs, selected: Option<RunFolder>) -> Self {
        let selected = selected.map(|run| as_listed(&dir, run));
        Self {
            dir,
            projects: Vec::new(),
            entries: Vec::new(),
            followed: HashMap::new(),
            stale: selected.iter().cloned().collect(),
            selected,
            past: None,
            reading: HashMap::new(),
            filter: String::new(),
            filtering: false,
            listing_is_stale: true,
            news: News::from_now(),
        }
    }

    /// The selected run, unless it is damaged.
    pub fn current(&self) -> Option<&Run> {
        let live = self.followed.get(self.selected.as_ref()?)?;
        Some(self.past.as_ref().map(|past| &past.run).filter(|run| run.folder == live.folder).unwrap_or(live))
    }

    /// Why the selected run cannot be read.
    pub fn damage(&self) -> Option<&Problems> {
        self.entries.iter().find(|entry| Some(&entry.folder) == self.selected.as_ref())?.status.as_ref().err()
    }

    pub fn live(&self) -> impl Iterator<Item = &Run> {
        self.followed.values().filter(|run| run.has_runner)
    }

    pub fn statuses(&self) -> impl Iterator<Item = &Status> {
        self.entries.iter().filter_map(|entry| entry.status.as_ref().ok())
    }

    pub fn dirs(&self) -> impl Iterator<Item = &Runs> {
        [&self.dir].into_iter().chain(self.projects.iter().skip(1).map(|project| &project.runs))
    }

    /// While every project is shown.
    pub fn project_of(&self, run: &RunFolder) -> Option<&Project> {
        self.projects.iter().find(|project| run.path().parent() == Some(project.runs.dir()))
    }

    /// `text`, after the name of the run's project if every project is shown. Namesakes get their parent's too.
    pub fn in_project(&self, run: &RunFolder, text: &str) -> String {
        let Some(root) = self.project_of(run).map(Project::root) else { return text.to_owned() };
        let namesakes =
            self.projects.iter().filter(|other| other.root().file_name() == root.file_name()).count();
        let above = root.ancestors().nth(namesakes.min(2)).unwrap_or(root);
        format!("{}: {text}", root.strip_prefix(above).unwrap_or(root).display())
    }

    pub fn title(&self, run: &RunFolder) -> String {
        let entry = self.entries.iter().find(|entry| entry.folder == *run);
        self.in_project(
            run,
            entry.and_then(|entry| entry.status.as_ref().ok()).map_or("", |status| &status.title),
        )
    }

    /// The entries that pass the filter.
    pub fn shown(&self) -> Vec<&Entry> {
        let filter = self.filter.to_lowercase();
        let passes = |entry: &&Entry| {
            let text = self.in_project(&entry.folder, &entry.searchable()).to_lowercase();
            filter.split_whitespace().all(|word| text.contains(word))
        };
        self.entries.iter().filter(|entry| filter.is_empty() || passes(entry)).collect()
    }

    /// The open questions of all runs.
    pub fn questions(&self) -> impl Iterator<Item = (&RunFolder, &Question)> {
        self.entries
            .iter()
            .flat_map(|entry| entry.questions().iter().map(|question| (&entry.folder, question)))
    }
}

/// The agents that a live run waits for, each with the time until its usage limit resets.
pub fn parked(view: &View, now: Timestamp) -> impl Iterator<Item = (&str, Duration)> {
    let agents = view.parked.iter().filter(move |(_, until)| !view.closed && **until > now);
    agents.map(move |(agent, until)| (agent.as_str(), until.duration_since(now).unsigned_abs()))
}

/// A run is one entry, also when a link leads to the runs folder.
pub fn as_listed(runs: &Runs, run: RunFolder) -> RunFolder {
    let listed = runs.dir().join(run.id());
    if listed.canonicalize().is_ok_and(|real| real == run.path()) { RunFolder::at(listed) } else { run }
}

impl Entry {
    pub fn questions(&self) -> &[Question] {
        self.status.as_ref().map_or(&[], Status::reminders)
    }

    /// Lower comes first.
    pub fn rank(&self) -> u8 {
        match self.status.as_ref().map(|status| status.state) {
            _ if !self.questions().is_empty() => 0,
            Ok(State::Waiting | State::Paused | State::Interrupted) => 1,
            Ok(State::Running) => 2,
            _ => 3,
        }
    }

    fn searchable(&self) -> String {
        let about = match &self.status {
            Ok(status) => format!("{} {} {}", status.title, status.workflow, word(status.state)),
            Err(problems) => fault_label(problems).to_owned(),
        };
        format!("{} {about}", self.folder.id())
    }
}
