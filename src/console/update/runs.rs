//! Reading runs as they change on disk, and moving through their list.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use super::moved;
use crate::console::actions::Action;
use crate::console::state::runs::{Entry, RunList, as_listed};
use crate::console::state::{Console, Pane};
use crate::problem::Result;
use crate::store::event::{Event, State};
use crate::store::folder::RunFolder;
use crate::store::lock::has_runner;
use crate::store::run::Run;
use crate::store::runs::Runs;
use crate::store::status::Status;

/// How many runs are read for one frame, newest first: a screenful, and then as many again as are known, until all are.
const BATCH: RangeInclusive<usize> = 32..=500;

impl RunList {
    pub fn changed(&mut self, paths: &[PathBuf]) {
        if paths.is_empty() {
            self.listing_is_stale = true;
            self.stale.extend(self.entries.iter().map(|entry| entry.folder.clone()));
        }
        for path in paths {
            // The run that the console was opened on may lie outside the runs folder.
            let selected = self.selected.as_ref().filter(|run| path.starts_with(run.path())).cloned();
            let run_in = |runs: &Runs| {
                let name = path.strip_prefix(runs.dir()).ok()?.iter().next()?;
                (!name.as_encoded_bytes().starts_with(b".")).then(|| RunFolder::at(runs.dir().join(name)))
            };
            match selected.or_else(|| self.dirs().find_map(run_in)) {
                // A step's stream is the pager's business.
                Some(run)
                    if [".run/steps", ".run/shell"]
                        .iter()
                        .any(|streams| path.starts_with(run.join(streams))) => {}
                Some(run) => drop(self.stale.insert(run)),
                None => {
                    self.listing_is_stale =
                        self.listing_is_stale || self.dirs().any(|runs| runs.dir().starts_with(path))
                }
            }
        }
    }

    /// Folds a run that is live, selected or has news, from where it was left; of any other, reads the summary.
    fn read(&mut self, folder: &RunFolder, replanned: &mut bool) -> Result<Status> {
        let is_selected = self.selected.as_ref() == Some(folder);
        let known = self.followed.remove(folder);
        if known.is_none() && !is_selected {
            let status = Status::read(folder)?;
            // A runner that has just taken an ended run has logged nothing yet.
            let is_at_rest = status.state == State::Done || !has_runner(folder);
            if is_at_rest && status.updated_at <= self.news.since {
                return Ok(status);
            }
        }
        let mut run = known.unwrap_or_else(|| Run::unread(folder.clone()));
        let was_live = run.has_runner && !run.view.closed;
        run.follow(|record, view| {
            self.news.hear(folder, record, view);
            *replanned |= is_selected && !matches!(record.event, Event::Started(_) | Event::Acted { .. });
        })?;
        if was_live && run.view.state == State::Interrupted && run.view.reason.is_none() {
            self.news.hear_of_death(&run.view);
        }
        let status = Status::of(&run);
        self.followed.insert(folder.clone(), run);
        Ok(status)
    }

    fn reread(&mut self, folders: Vec<RunFolder>, replanned: &mut bool) {
        let mut fresh: HashMap<RunFolder, Option<Result<Status>>> = HashMap::new();
        for folder in folders {
            let status = folder.internal().is_dir().then(|| self.read(&folder, replanned));
            if status.is_none() {
                self.followed.remove(&folder);
                self.selected.take_if(|selected| *selected == folder);
            }
            fresh.insert(folder, status);
        }
        self.entries.retain(|entry| !fresh.contains_key(&entry.folder));
        self.entries
            .extend(fresh.into_iter().filter_map(|(folder, status)| Some(Entry { folder, status: status? })));
        self.sort();
    }

    pub(super) fn sort(&mut self) {
        // Within one folder the paths sort as the names do, and faster.
        let age = |a: &RunFolder, b: &RunFolder| match self.projects.is_empty() {
            true => b.cmp(a),
            false => b.path().file_name().cmp(&a.path().file_name()),
        };
        self.entries.sort_by(|a, b| a.rank().cmp(&b.rank()).then_with(|| age(&a.folder, &b.folder)));
    }
}

impl Console {
    pub(super) fn prepare_runs(&mut self) {
        let runs = &mut self.runs;
        if std::mem::take(&mut runs.listing_is_stale) {
            let listed: HashSet<RunFolder> = runs.dirs().flat_map(Runs::candidates).collect();
            let known: HashSet<RunFolder> = runs.entries.iter().map(|entry| entry.folder.clone()).collect();
            runs.stale.extend(listed.symmetric_difference(&known).cloned());
        }
        let most = runs.entries.len().clamp(*BATCH.start(), *BATCH.end());
        let mut batch: Vec<RunFolder> = std::iter::from_fn(|| runs.stale.pop_last()).take(most).collect();
        self.tell_if_deleted(&batch);
        let runs = &mut self.runs;
        batch.retain(|run| !runs.defers(run, &mut self.jobs));
        if !batch.is_empty() {
            runs.reread(batch, &mut self.graph.is_stale);
        }
        if runs.selected.is_none() {
            runs.selected = runs.shown().first().map(|entry| entry.folder.clone());
        }
        if let Some(selected) =
            runs.selected.clone().filter(|_| runs.current().is_none() && runs.damage().is_none())
            && !runs.is_reading_selected()
            && !runs.defers(&selected, &mut self.jobs)
        {
            runs.reread(vec![selected], &mut self.graph.is_stale);
        }
        runs.followed.retain(|folder, run| run.has_runner || runs.selected.as_ref() == Some(folder));
        self.follow_project();
    }

    pub(super) fn act_in_runs(&mut self, action: Action) {
        match action {
            Action::Open | Action::Right => self.focus = Pane::Graph,
            Action::Accept => self.runs.filtering = false,
            Action::Back => {
                self.runs.filtering = false;
                self.edit_filter(String::clear);
            }
            _ => {
                let shown = self.runs.shown();
                let index = shown.iter().position(|entry| Some(&entry.folder) == self.runs.selected.as_ref());
                let target = shown.get(moved(index.unwrap_or(0), shown.len(), action));
                self.runs.selected = target.map(|entry| entry.folder.clone());
            }
        }
    }

    pub(super) fn edit_filter(&mut self, edit: impl FnOnce(&mut String)) {
        edit(&mut self.runs.filter);
        if !self.runs.shown().iter().any(|entry| Some(&entry.folder) == self.runs.selected.as_ref()) {
            self.runs.selected = None;
        }
    }

    /// Turns to `run`, whatever the filter was.
    pub(super) fn show_run(&mut self, run: RunFolder) {
        let run = as_listed(&self.runs.dir, run);
        self.runs.filter.clear();
        self.runs.stale.insert(run.clone());
        (self.runs.selected, self.runs.filtering) = (Some(run), false);
        (self.focus, self.graph.pinned) = (Pane::Graph, false);
    }
}
