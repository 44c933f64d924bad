//! Forking: a new run that keeps all that does not rest on one step, and runs on from it.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use walkdir::WalkDir;

use super::locked_run::LockedRun;
use super::recorder::Recorder;
use crate::agents::Secrets;
use crate::problem::{IoContext, Result, refuse, suggest};
use crate::store::artifacts::publish_unsynced;
use crate::store::event::{Event, Finish, Fork};
use crate::store::folder::{RunFolder, call_name};
use crate::store::inheritance::Inheritance;
use crate::store::lock::RunLock;
use crate::store::runs::Runs;
use crate::store::versions;
use crate::store::view::{Artifact, View};

/// What is different in the fork.
#[derive(Default)]
pub struct Changes {
    /// For the step itself, whatever its role's agent is.
    pub agent: Option<String>,
    /// Artifacts with their new text.
    pub edits: Vec<(String, String)>,
    /// The operator's, for the step itself.
    pub note: Option<String>,
}

impl LockedRun {
    /// The parent is only read, so it may be running. The fork has yet to be reopened.
    pub fn fork(runs: &Runs, parent: RunFolder, at: &str, changes: Changes) -> Result<Self> {
        let Inheritance { parent, records } = Inheritance::of(parent, at)?;
        let fork = Fork {
            from: parent.folder.id(),
            origin: parent.view.origin(&parent.folder),
            step: at.to_owned(),
            agent: changes.agent,
        };

        let (folder, lock) = runs.create(&format!("fork {}", parent.view.title), |folder| {
            let lock = RunLock::of_new(folder)?;
            let mut recorder = Recorder::create(folder)?;
            let mut inherited = View::unabridged();
            for record in records {
                inherited.apply(&record);
                if let Event::Wrote { file, .. }
                | Event::Finished(Finish { reply: file, artifact: Some(_), .. }) = &record.event
                {
                    // An earlier version serves only the timeline and old prompts, so a lost one stops no fork.
                    let _ = versions::share(&parent.folder, folder, &file.sha256);
                }
                recorder.draft(record.event, record.at)?;
            }
            copy_files(&parent.folder, folder, &inherited)?;
            recorder.record(Event::Forked(fork))?;
            recorder.notice(format!("Forked from {} at step {at}.", parent.folder.id()))?;
            if let Some(text) = changes.note {
                recorder.record(Event::SteeredPart { to: at.to_owned(), text })?;
            }
            for task in parent.view.landed() {
                let commit = task.commit.as_deref().unwrap_or_default();
                recorder.notice(format!(
                    "Already landed as {commit:.10}, and neither undone nor repeated: {}",
                    task.title
                ))?;
            }
            for (name, text) in &changes.edits {
                if !recorder.view().artifacts.contains_key(name) {
                    return refuse(
                        format!("`{name}` is not there before step {at}"),
                        suggest(name, recorder.view().artifacts.keys()),
                    );
                }
                recorder.record(Event::Wrote {
                    key: None,
                    file: publish_unsynced(folder, name, Secrets::known().hide(text).as_bytes())?,
                })?;
            }
            Ok(lock)
        })?;
        Self::holding(folder, lock)
    }
}

/// Artifacts come from the parent's own copies, so the fork has them as they were then, without edits by hand.
fn copy_files(parent: &RunFolder, fork: &RunFolder, view: &View) -> Result<()> {
    let calls = view
        .steps
        .values()
        .flat_map(|step| (1..=step.attempts).map(|attempt| call_name(&step.key, attempt, false)));
    for name in calls.chain([".run/definition", ".run/shell"].map(str::to_owned)) {
        copy_folder(&parent.join(&name), &fork.join(&name)).context("copy", &parent.join(&name))?;
    }
    view.artifacts.values().try_for_each(|Artifact { file, .. }| {
        let path = fork.join(&file.name);
        let copy = || {
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            io::copy(&mut versions::open(parent, &file.sha256)?, &mut File::create(&path)?)
        };
        copy().context("copy", &parent.version(&file.sha256)).map(drop)
    })
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    WalkDir::new(from).into_iter().flatten().filter(|entry| !entry.file_type().is_dir()).try_for_each(
        |entry| {
            let copy = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
            copy.parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::copy(entry.path(), &copy))
                .map(drop)
        },
    )
}
