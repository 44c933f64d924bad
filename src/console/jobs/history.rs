//! The jobs that read a whole log, or what a run once wrote.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use similar::TextDiff;
use tempfile::TempDir;

use crate::console::state::comparison::{Comparison, DIFFERENCE};
use crate::console::state::fork::{ForkPreview, Input};
use crate::console::state::timeline::{Move, Past};
use crate::problem::{IoContext, Result};
use crate::service::timeline::Timeline;
use crate::store::event::State;
use crate::store::folder::{OUTPUT, RunFolder};
use crate::store::inheritance::Inheritance;
use crate::store::lock::has_runner;
use crate::store::pace;
use crate::store::run::Run;
use crate::store::status::Status;
use crate::store::versions;
use crate::store::view::{Artifact, Step, StepState, View};
use crate::text::{decode, inert};

/// The longest input that the fork's text area takes.
const EDITABLE: u64 = 256 * 1024;
/// Of a stream in the past, this much of its end is shown.
const STREAMED: u64 = 256 * 1024;

#[derive(Debug)]
pub struct SeekRequest {
    pub number: u64,
    pub run: RunFolder,
    pub timeline: Arc<Mutex<Timeline>>,
    /// None is the present.
    pub from: Option<usize>,
    pub moves: Vec<Move>,
}

impl PartialEq for SeekRequest {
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

pub fn seek(request: &SeekRequest) -> Result<Option<Past>> {
    let mut timeline = request.timeline.lock().expect("folding does not panic");
    let total = timeline.refresh()?;
    let index =
        request.moves.iter().fold(request.from.unwrap_or(total), |index, step| step.lead(index, total));
    Ok(timeline.at(index)?.map(|(moment, view)| {
        let mut run = Run::unread(request.run.clone());
        run.view = view;
        // A fork that no runner has taken yet is waiting to start, not interrupted.
        let is_new_fork = run.view.opened_at < run.view.created_at;
        if is_new_fork {
            run.view.state = State::Paused;
        }
        run.has_runner = is_new_fork || !run.view.closed;
        let streams = streams(&run, moment.at).ok();
        Past { status: Ok(Status::of(&run)), streams, run, moment, index, total }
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
    for Artifact { file, .. } in
        run.view.artifacts.values().filter(|artifact| !run.folder.version(&artifact.file.sha256).exists())
    {
        // One that is lost shows as missing.
        let _ = versions::read(&run.folder, &file.sha256)
            .and_then(|text| fs::write(copies.path().join(&file.sha256), text));
    }
    Ok(copies)
}

pub fn preview_fork(run: &RunFolder, at: &str) -> Result<ForkPreview> {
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
        let (version, mut start) =
            (versions::open(run, &fork.artifacts.get(&input.name)?.file.sha256).ok()?, Vec::new());
        let length = version.take(EDITABLE + 1).read_to_end(&mut start).ok()?;
        let text = (length as u64 <= EDITABLE).then(|| inert(&decode(&start)));
        Some(Input { name: input.name.clone(), text })
    });
    let landed = parent.view.landed().filter_map(|task| Some((task.commit.clone()?, task.title.clone())));
    Ok(ForkPreview { kept, again, to_come, landed: landed.collect(), inputs: inputs.collect() })
}

/// In a folder of its own, since the folder of whatever is on view is watched.
pub fn compare(asked: &Comparison) -> Result<TempDir> {
    let edited = asked.run.join(&asked.found.name);
    let logged = decode(
        &versions::read(&asked.run, &asked.logged).context("read", &asked.run.version(&asked.logged))?,
    );
    let found = decode(&fs::read(&edited).context("read", &edited)?);
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&logged, &found);
    let folder = tempfile::tempdir().context("write in", &std::env::temp_dir())?;
    let path = folder.path().join(DIFFERENCE);
    let mut unified = diff.unified_diff();
    unified.missing_newline_hint(false).header("as the run wrote it (restore)", "as edited (keep)");
    fs::write(&path, unified.to_string()).context("write", &path)?;
    Ok(folder)
}
