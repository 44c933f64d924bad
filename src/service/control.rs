//! Acting on a run. Each operation returns once a living runner has obeyed.

use std::sync::mpsc;
use std::time::Duration;

use rustix::process::Signal;

use super::brief::BriefReader;
use super::{Project, block_on, follow, tasks};
use crate::engine::LockedRun;
use crate::problem::{ProblemKind, Result, refuse};
use crate::store::commands;
use crate::store::event::{Command, State};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::watch::on_runner_exit;
use crate::{flows, process, remote};

/// A runner that takes longer to obey is stuck.
const TIME_LIMIT: Duration = Duration::from_secs(20);

pub struct Receipt {
    pub run: Run,
    pub delivery: Delivery,
}

/// Who a note is for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// In place of the whole run.
    pub task: Option<String>,
    /// Also the agents that are running.
    pub now: bool,
}

/// What became of a command. One that no runner has taken is not lost: it waits in its file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    Taken,
    NoRunner,
    Suspended,
    NoResponse,
    /// The runner did not obey a stop.
    Killed,
    /// The run was in that state already.
    NotNeeded,
}

impl Project {
    pub fn answer(&self, name: &str, question: &str, choice: &str, note: Option<String>) -> Result<Receipt> {
        let mut run = Run::open(self.run_to_change(Some(name), "answer a question")?)?;
        commands::answer(&mut run, question, choice, note)?;
        until_taken(run)
    }

    pub fn pause(&self, name: &str) -> Result<Receipt> {
        let run = Run::open(self.run_to_change(Some(name), "pause a run")?)?;
        if matches!(run.view.state, State::Done | State::Paused) {
            return Ok(Receipt { run, delivery: Delivery::NotNeeded });
        }
        commands::send(&run.folder, &Command::Pause)?;
        until_taken(run)
    }

    pub fn steer(&self, name: &str, note: &str, target: &Target) -> Result<Receipt> {
        let run = Run::open(self.run_to_change(Some(name), "steer a run")?)?;
        send_note(&run, note, target)?;
        until_taken(run)
    }

    pub fn stop(&self, name: &str) -> Result<Receipt> {
        let (folder, mut delivery) = (self.run_to_change(Some(name), "stop a run")?, Delivery::Taken);
        let locked_run = loop {
            match LockedRun::take(&folder)? {
                Some(locked_run) => break locked_run,
                None => delivery = end_runner(&folder)?,
            }
        };
        let before = locked_run.view().seq;
        block_on(locked_run.stop())?;
        let mut reader = BriefReader::of(folder.clone());
        let brief = reader.read()?;
        if reader.run.view.seq != before {
            brief.write();
        }
        if let Some(place) = &self.loaded.settings.remote {
            block_on(remote::cancel_jobs(&place.temporal, &folder))?;
        }
        Ok(Receipt { run: reader.run, delivery })
    }
}

/// Whether any step of the run could read a note.
pub fn can_steer(run: &Run) -> bool {
    run.view.state != State::Done && flows::find(&run.view.kind).is_some_and(|workflow| workflow.has_agents)
}

/// `steer`, for a front end that sees for itself when the runner has obeyed.
pub fn send_note(run: &Run, text: &str, target: &Target) -> Result<()> {
    if run.view.state == State::Done {
        return ProblemKind::Conflict
            .refuse("the run is done, so no step would read the note", "fork it, and steer the fork");
    }
    if !can_steer(run) {
        return refuse("this run only watches, and has no step to read a note", "type into what it watches");
    }
    if text.trim().is_empty() {
        return refuse("the note is empty", "say what later steps should know");
    }
    let to = target
        .task
        .as_ref()
        .map(|id| tasks::find_open(&run.view, id))
        .transpose()?
        .map(|task| task.key.clone());
    commands::send(&run.folder, &Command::Steer { text: text.trim().to_owned(), to, now: target.now })
}

/// A runner that is suspended is woken to obey, and one that does not obey is killed, which every run survives.
fn end_runner(folder: &RunFolder) -> Result<Delivery> {
    commands::send(folder, &Command::Stop)?;
    let (exit, exited) = mpsc::channel();
    on_runner_exit(folder.clone(), move || exit.send(()).unwrap_or_default());
    for signal in [Signal::CONT, Signal::KILL] {
        let was_killed = signal_runner(folder, signal) && signal == Signal::KILL;
        if exited.recv_timeout(TIME_LIMIT).is_ok() {
            return Ok(if was_killed { Delivery::Killed } else { Delivery::Taken });
        }
    }
    ProblemKind::Conflict.refuse(
        "the runner does not respond, and cannot be killed from here",
        format!("end the process that holds {}; the stop waits for it", folder.lock().display()),
    )
}

pub(super) fn signal_runner(folder: &RunFolder, signal: Signal) -> bool {
    process::runner_of(folder).is_some_and(|runner| runner.signal(signal))
}

pub(super) fn until_taken(mut run: Run) -> Result<Receipt> {
    let (had_runner, is_suspended) =
        (run.has_runner, process::runner_of(&run.folder).is_some_and(|runner| runner.is_stopped));
    let delivery =
        match follow::commands_taken(&mut run, if is_suspended { Duration::ZERO } else { TIME_LIMIT })? {
            _ if !had_runner => Delivery::NoRunner,
            true => Delivery::Taken,
            false if is_suspended => Delivery::Suspended,
            false => Delivery::NoResponse,
        };
    Ok(Receipt { run, delivery })
}
