//! Forking: a new run that keeps all that does not rest on one step, and runs on from it.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::ledger::Ledger;
use super::seat::Seat;
use crate::problem::{IoContext, Result, refuse, suggest};
use crate::store::artifacts::{publish, publish_bytes};
use crate::store::event::{Event, Fork, Record};
use crate::store::fact::Task;
use crate::store::folder::{RunFolder, call_name};
use crate::store::lock::RunLock;
use crate::store::run::Run;
use crate::store::runs::Runs;
use crate::store::view::{View, is_under};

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
        let (mut parent, mut records) = (Run::unread(parent), Vec::new());
        parent.follow(|record, _| records.push(record.clone()))?;
        let cut = records.iter().rposition(|record| step_of(&record.event) == Some(at));
        if cut.is_none() && !parent.view.steps.contains_key(at) {
            return refuse(
                format!("{} has no step `{at}`", parent.folder.id()),
                suggest(at, parent.view.steps.keys()),
            );
        }
        let landed: Vec<&Task> = parent.view.tasks.values().filter(|task| task.commit.is_some()).collect();
        let cut = cut.unwrap_or(records.len());
        let kept = kept(records, cut, at, &landed);
        let fork = Fork {
            from: parent.folder.id(),
            origin: parent.view.origin(&parent.folder),
            step: at.to_owned(),
            agent: changes.agent,
        };

        let (folder, lock) = runs.create(&format!("fork {}", parent.view.title), |folder| {
            let lock = RunLock::of_new(folder)?;
            let mut ledger = Ledger::create(folder)?;
            kept.into_iter().try_for_each(|record| ledger.inherit(record))?;
            copy_files(&parent.folder, folder, ledger.view())?;
            ledger.record(Event::Forked(fork))?;
            ledger.notice(format!("Forked from {} at step {at}.", parent.folder.id()))?;
            for task in &landed {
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
                    file: publish_bytes(folder, name, text.as_bytes())?,
                })?;
            }
            Ok(lock)
        })?;
        Self::holding(folder, lock)
    }
}

/// All before `cut`, the step's last event, but the step's own. Of what follows, only the steps that ran beside it
/// and the tasks that have landed.
fn kept(mut records: Vec<Record>, cut: usize, at: &str, landed: &[&Task]) -> Vec<Record> {
    let has_landed = |key: &str| landed.iter().any(|task| is_under(key, &task.key));
    let later = records.split_off(cut);
    records.retain(|record| step_of(&record.event) != Some(at) || has_landed(at));

    let mut view = View::default();
    records.iter().for_each(|record| view.apply(record));
    let lanes = view
        .stages
        .values()
        .map(|stage| &stage.lanes)
        .find(|lanes| lanes.iter().flatten().any(|step| step.key == at));
    let other_lanes =
        lanes.into_iter().flatten().filter(|lane| lane.iter().all(|step| step.key != at)).flatten();
    let under_way = view.steps.values().filter(|step| step.started_at.is_some() && step.ended_at.is_none());
    let mut beside: HashSet<String> =
        other_lanes.map(|step| &step.key).chain(under_way.map(|step| &step.key)).cloned().collect();
    beside.retain(|key| view.steps.get(key).is_none_or(|step| step.finish.is_none()));

    let mut questions: HashSet<String> = view
        .questions
        .values()
        .filter(|asked| has_landed(&asked.question.key))
        .map(|asked| asked.question.id.clone())
        .collect();
    records.extend(later.into_iter().filter(|record| match &record.event {
        Event::Finished(finish) => beside.remove(&finish.key) || has_landed(&finish.key),
        Event::Asked(question) => has_landed(&question.key) && questions.insert(question.id.clone()),
        Event::Answered(answer) => questions.contains(&answer.question),
        Event::Withdrawn { question } => questions.contains(question),
        Event::Planned { stages } => stages.iter().all(|stage| has_landed(&stage.id)),
        Event::Acted { key, .. } | Event::Told { key, .. } | Event::Wrote { key: Some(key), .. } => {
            has_landed(key)
        }
        event => step_of(event).is_some_and(|key| beside.contains(key) || has_landed(key)),
    }));
    records
}

/// The step whose attempt the event is about.
fn step_of(event: &Event) -> Option<&str> {
    match event {
        Event::Held(dispatch) | Event::Started(dispatch) => Some(&dispatch.key),
        Event::Finished(finish) => Some(&finish.key),
        Event::Spending { key, .. }
        | Event::Stalled { key, .. }
        | Event::Rejected { key, .. }
        | Event::AttemptFailed { key, .. } => Some(key),
        _ => None,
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
