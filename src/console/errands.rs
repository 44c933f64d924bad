//! The jobs that read a whole log or change a run's course: scrubbing, forking, steering and comparing.

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use similar::TextDiff;
use tempfile::TempDir;

use super::jobs::watchdeck;
use super::state::course::{Comparison, DIFFERENCE, Input, Prospect};
use super::state::timeline::{Move, Past};
use crate::problem::{IoContext, Result};
use crate::store::brief::{Brief, Briefing};
use crate::store::commands;
use crate::store::event::State;
use crate::store::folder::RunFolder;
use crate::store::inheritance::Inheritance;
use crate::store::lock::has_runner;
use crate::store::run::Run;
use crate::store::status::Status;
use crate::store::timeline::Timeline;
use crate::store::view::{Step, StepState, View};
use crate::text::{decode, inert};

/// The longest input that the fork's text area takes.
const EDITABLE: u64 = 256 * 1024;

#[derive(Debug, PartialEq)]
pub enum Errand {
    /// Of a run that is neither selected nor live, only the status is needed.
    Read {
        run: RunFolder,
        is_selected: bool,
    },
    Brief(RunFolder),
    Travel(Trip),
    Foresee {
        run: RunFolder,
        step: String,
    },
    Fork {
        arguments: Vec<String>,
        input: String,
    },
    Steer {
        run: RunFolder,
        note: String,
    },
    Compare(Comparison),
}

#[derive(Debug)]
pub struct Trip {
    pub number: u64,
    pub run: RunFolder,
    pub timeline: Arc<Mutex<Timeline>>,
    /// None is the present.
    pub from: Option<usize>,
    pub moves: Vec<Move>,
}

impl PartialEq for Trip {
    fn eq(&self, other: &Self) -> bool {
        self.number == other.number
    }
}

pub enum Report {
    Read(RunFolder, Result<(Status, Option<Run>)>),
    Briefed(Briefing, Result<Brief>),
    /// No past means that the moves led back to the present.
    Arrived(u64, Result<Option<Past>>),
    Foreseen {
        run: RunFolder,
        step: String,
        prospect: Result<Prospect>,
    },
    Forked(Result<RunFolder, String>),
    /// With whether a runner is there to take the note.
    Steered(RunFolder, Result<bool>),
    Compared(Comparison, Option<TempDir>),
}

impl Errand {
    pub fn run(&self, project: &Path) -> Box<Report> {
        Box::new(match self {
            Self::Read { run, is_selected } => Report::Read(run.clone(), read(run, *is_selected)),
            Self::Brief(run) => {
                let mut briefing = Briefing::of(run.clone());
                let brief = briefing.read();
                Report::Briefed(briefing, brief)
            }
            Self::Travel(trip) => Report::Arrived(trip.number, travel(trip)),
            Self::Foresee { run, step } => {
                Report::Foreseen { run: run.clone(), step: step.clone(), prospect: foresee(run, step) }
            }
            Self::Fork { arguments, input } => {
                let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
                let printed = watchdeck(project, &arguments, input);
                Report::Forked(printed.map(|path| RunFolder::at(path.trim_end_matches('\n').into())))
            }
            Self::Steer { run, note } => {
                let steer = |run: Run| commands::steer(&run, note).map(|()| run.has_runner);
                Report::Steered(run.clone(), Run::open(run.clone()).and_then(steer))
            }
            Self::Compare(asked) => Report::Compared(asked.clone(), compare(asked).ok()),
        })
    }
}

fn read(folder: &RunFolder, is_selected: bool) -> Result<(Status, Option<Run>)> {
    if !is_selected && !has_runner(folder) {
        return Ok((Status::read(folder)?, None));
    }
    let run = Run::open(folder.clone())?;
    Ok((Status::of(&run), Some(run)))
}

fn travel(trip: &Trip) -> Result<Option<Past>> {
    let mut timeline = trip.timeline.lock().expect("folding does not panic");
    timeline.refresh()?;
    let total = timeline.moments.len();
    let index = trip.moves.iter().fold(trip.from.unwrap_or(total), |index, step| step.lead(index, total));
    Ok(timeline.moments.get(index).map(|moment| {
        let mut run = Run::unread(trip.run.clone());
        run.view = timeline.view_at(moment);
        // A fork that no runner has taken yet is waiting to start, not interrupted.
        let is_new_fork = run.view.opened_at < run.view.created_at;
        if is_new_fork {
            run.view.state = State::Paused;
        }
        run.has_runner = is_new_fork || !run.view.closed;
        Past { status: Ok(Status::of(&run)), run, moment: moment.clone(), index, total }
    }))
}

fn foresee(run: &RunFolder, at: &str) -> Result<Prospect> {
    let Inheritance { parent, records } = Inheritance::of(run.clone(), at)?;
    let mut fork = View::default();
    records.iter().for_each(|record| fork.apply(record));
    let is_kept = |step: &&Step| fork.steps.get(&step.key).is_some_and(|step| step.state == StepState::Done);
    let (kept, rest): (Vec<&Step>, Vec<&Step>) = parent.view.steps.values().partition(is_kept);
    let (again, to_come): (Vec<&Step>, Vec<&Step>) = rest.into_iter().partition(|step| step.attempts > 0);
    let [kept, again, to_come] =
        [kept, again, to_come].map(|steps| steps.iter().map(|step| step.role.clone()).collect());

    let read_by_step = parent.view.steps.get(at).into_iter().flat_map(|step| &step.inputs);
    let inputs = read_by_step.filter_map(|input| {
        let version = run.version(&fork.artifacts.get(&input.name)?.file.sha256);
        let is_editable = fs::metadata(&version).ok()?.len() <= EDITABLE;
        let text = is_editable.then(|| fs::read(&version).ok()).flatten().map(|bytes| inert(&decode(&bytes)));
        Some(Input { name: input.name.clone(), text })
    });
    let landed = parent.view.landed().filter_map(|task| Some((task.commit.clone()?, task.title.clone())));
    Ok(Prospect { kept, again, to_come, landed: landed.collect(), inputs: inputs.collect() })
}

/// In a folder of its own, since the folder of whatever is on view is watched.
fn compare(asked: &Comparison) -> Result<TempDir> {
    let text = |path: &Path| fs::read(path).doing("read", path).map(|bytes| decode(&bytes));
    let logged = text(&asked.run.version(&asked.logged))?;
    let found = text(&asked.run.join(&asked.found.name))?;
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&logged, &found);
    let folder = tempfile::tempdir().doing("write in", &std::env::temp_dir())?;
    let path = folder.path().join(DIFFERENCE);
    let mut unified = diff.unified_diff();
    unified.missing_newline_hint(false).header("as the run wrote it (restore)", "as edited (keep)");
    fs::write(&path, unified.to_string()).doing("write", &path)?;
    Ok(folder)
}
