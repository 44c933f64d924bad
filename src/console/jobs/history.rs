//! The jobs that read a whole log, or what a run once wrote.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use similar::TextDiff;
use tempfile::TempDir;

use crate::console::state::comparison::{Comparison, DIFFERENCE};
use crate::console::state::fork::{Input, Prospect};
use crate::console::state::timeline::{Move, Past};
use crate::problem::{IoContext, Result};
use crate::store::event::State;
use crate::store::folder::{OUTPUT, RunFolder};
use crate::store::inheritance::Inheritance;
use crate::store::lock::has_runner;
use crate::store::pace;
use crate::store::run::Run;
use crate::store::status::Status;
use crate::store::timeline::Timeline;
use crate::store::view::{Step, StepState, View};
use crate::text::{decode, inert};

/// The longest input that the fork's text area takes.
const EDITABLE: u64 = 256 * 1024;
/// Of a stream in the past, this much of its end is shown.
const STREAMED: u64 = 256 * 1024;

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

/// Of a run that is neither selected nor live, only the status is needed.
pub fn read(folder: &RunFolder, is_selected: bool) -> Result<(Status, Option<Run>)> {
    if !is_selected && !has_runner(folder) {
        return Ok((Status::read(folder)?, None));
    }
    let run = Run::open(folder.clone())?;
    Ok((Status::of(&run), Some(run)))
}

pub fn travel(trip: &Trip) -> Result<Option<Past>> {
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
        let streams = streams(&run, moment.at).ok();
        Past { status: Ok(Status::of(&run)), streams, run, moment: moment.clone(), index, total }
    }))
}

fn streams(run: &Run, at: Timestamp) -> io::Result<TempDir> {
    let copies = tempfile::tempdir()?;
    for call in run.view.steps.values().filter(|step| step.state == StepState::Running).filter_map(Step::call)
    {
        let (own, copy) = (run.folder.join(&call), copies.path().join(&call));
        let (length, Ok(mut stream)) = (pace::length_at(&own, at), File::open(own.join(OUTPUT))) else {
            continue;
        };
        let start = stream.seek(SeekFrom::Start(length.saturating_sub(STREAMED)))?;
        fs::create_dir_all(&copy)?;
        io::copy(&mut stream.take(length - start), &mut File::create(copy.join(OUTPUT))?)?;
    }
    Ok(copies)
}

pub fn foresee(run: &RunFolder, at: &str) -> Result<Prospect> {
    let Inheritance { parent, records } = Inheritance::of(run.clone(), at)?;
    let mut fork = View::unabridged();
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
pub fn compare(asked: &Comparison) -> Result<TempDir> {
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
