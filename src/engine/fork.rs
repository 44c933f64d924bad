//! Forking: a new run that keeps all that does not rest on one step, and runs on from it.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::ledger::Ledger;
use super::seat::Seat;
use crate::agents::Secrets;
use crate::problem::{IoContext, Result, refuse, suggest};
use crate::store::artifacts::{publish, publish_bytes};
use crate::store::event::{Event, Fork};
use crate::store::folder::{RunFolder, call_name};
use crate::store::inheritance::Inheritance;
use crate::store::lock::RunLock;
use crate::store::runs::Runs;
use crate::store::view::View;

/// What is different in the fork.
#[derive(Default)]
pub struct Changes {
    /// For the step itself, whatever its role's agent is.
    pub agent: Option<String>,
    /// Artifacts with their new text.
    pub edits: Vec<(String, String)>,
}

impl Seat {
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
            let mut ledger = Ledger::create(folder)?;
            let mut inherited = View::unabridged();
            for record in records {
                inherited.apply(&record);
                ledger.draft(record.event, record.at)?;
            }
            copy_files(&parent.folder, folder, &inherited)?;
            ledger.record(Event::Forked(fork))?;
            ledger.notice(format!("Forked from {} at step {at}.", parent.folder.id()))?;
            for task in parent.view.landed() {
                let commit = task.commit.as_deref().unwrap_or_default();
                ledger.notice(format!(
                    "Already landed as {commit:.10}, and neither undone nor repeated: {}",
                    task.title
                ))?;
            }
            for (name, text) in &changes.edits {
                if !ledger.view().artifacts.contains_key(name) {
                    return refuse(
                        format!("`{name}` is not there before step {at}"),
                        suggest(name, ledger.view().artifacts.keys()),
                    );
                }
                ledger.record(Event::Wrote {
                    key: None,
                    file: publish_bytes(folder, name, Secrets::known().hide(text).as_bytes())?,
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
        copy_folder(&parent.join(&name), &fork.join(&name)).doing("copy", &parent.join(&name))?;
    }
    view.artifacts
        .values()
        .try_for_each(|artifact| publish(fork, &artifact.file, &parent.version(&artifact.file.sha256)))
}

fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    for entry in fs::read_dir(from).into_iter().flatten() {
        let entry = entry?;
        let copy = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            copy_folder(&entry.path(), &copy)?;
        } else {
            fs::create_dir_all(to)?;
            fs::copy(entry.path(), &copy)?;
            File::open(copy)?.sync_data()?;
        }
    }
    Ok(())
}
