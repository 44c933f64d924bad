//! Keeping watch on what is live or on screen, and on nothing else.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;

use super::state::{Console, Toast};
use super::update::Message;
use crate::formats::library::Shelf;
use crate::problem::Result;
use crate::store::folder::RunFolder;
use crate::store::runs::Runs;
use crate::store::watch::{Watcher, on_runner_exit};

pub struct Watches {
    watcher: Watcher,
    folders: HashSet<PathBuf>,
    runners: HashSet<RunFolder>,
    sender: Sender<Message>,
}

impl Watches {
    pub fn new(sender: Sender<Message>) -> Result<Self> {
        let changes = sender.clone();
        let watcher = Watcher::new(move |paths| drop(changes.send(Message::Changed(paths))));
        Ok(Self { watcher, folders: HashSet::new(), runners: HashSet::new(), sender })
    }

    pub fn follow(&mut self, console: &mut Console) {
        let wanted = wanted(console);
        self.folders.difference(&wanted).for_each(|folder| self.watcher.unwatch(folder));
        let added: Vec<PathBuf> = wanted.difference(&self.folders).cloned().collect();
        for folder in &added {
            if let Err(problems) = self.watcher.watch(folder)
                && folder.exists()
            {
                console.toast = Some(Toast::Trouble(problems.to_string()));
            }
        }
        if !added.is_empty() {
            // They may have changed between being read and being watched.
            let _ = self.sender.send(Message::Changed(added));
        }
        self.folders = wanted;

        for run in console.runs.live() {
            if self.runners.insert(run.folder.clone()) {
                let (sender, folder) = (self.sender.clone(), run.folder.clone());
                on_runner_exit(folder.clone(), move || drop(sender.send(Message::RunnerLeft(folder))));
            }
        }
    }

    pub fn runner_left(&mut self, folder: &RunFolder) {
        self.runners.remove(folder);
    }
}

fn wanted(console: &Console) -> HashSet<PathBuf> {
    let runs = &console.runs;
    let active = runs.followed.keys().chain(runs.questions().map(|(folder, _)| folder));
    let logs = active.flat_map(|folder| [folder.internal(), folder.commands()]);
    let themes = console.library.folders(Shelf::Themes);
    let pagers = [
        &console.preview.pager,
        &console.preview.activity,
        &console.sibling_stream,
        &console.checks,
        &console.inbox.evidence,
    ];
    // What is still to be made shows first as a change in the nearest folder that exists.
    let awaited =
        pagers.into_iter().filter_map(|pager| pager.path()?.parent()).chain(runs.dirs().map(Runs::dir));
    let nearest = awaited.filter_map(|folder| folder.ancestors().find(|folder| folder.is_dir()));
    logs.chain(themes).filter(|folder| folder.is_dir()).chain(nearest.map(Path::to_owned)).collect()
}
