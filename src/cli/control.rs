//! The commands that act on a run: `answer`, `pause`, `steer` and `stop`. Each returns once a living runner has obeyed.

use std::sync::mpsc;
use std::time::Duration;

use rustix::process::Signal;

use super::args::Answer;
use super::output::{self, say, tell};
use super::project::Project;
use super::{Exit, attend, follow, launch};
use crate::engine::Seat;
use crate::problem::{Result, refuse};
use crate::process;
use crate::store::commands;
use crate::store::event::{Command, State};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::status::Status;
use crate::store::view::word;
use crate::store::watch::on_runner_exit;

/// A runner that takes longer to obey is stuck.
const TIME_LIMIT: Duration = Duration::from_secs(20);

pub fn answer(project: &Project, answer: Answer, json: bool) -> Result<Exit> {
    let mut run = Run::open(project.run_to_change(Some(&answer.run), "answer a question")?)?;
    commands::answer(&mut run, &answer.question, &answer.choice, answer.note)?;
    let had_runner = run.has_runner;
    until_taken(&mut run)?;
    let next =
        if had_runner { String::new() } else { format!(" Go on with: watchdeck resume {}", run.folder.id()) };
    Ok(confirm(&run, &format!("Answered {} with {}.{next}", answer.question, answer.choice), json))
}

pub fn pause(project: &Project, name: &str, json: bool) -> Result<Exit> {
    let mut run = Run::open(project.run_to_change(Some(name), "pause a run")?)?;
    if matches!(run.view.state, State::Done | State::Paused) {
        return Ok(confirm(&run, &format!("The run is {} already.", word(run.view.state)), json));
    }
    let words = if run.has_runner {
        "Paused: steps under way finish, and no other starts."
    } else {
        "No runner lives; the next resume will hold before its first step."
    };
    commands::send(&run.folder, &Command::Pause)?;
    until_taken(&mut run)?;
    Ok(confirm(&run, words, json))
}

pub fn steer(project: &Project, name: &str, text: &str, json: bool) -> Result<Exit> {
    let mut run = Run::open(project.run_to_change(Some(name), "steer a run")?)?;
    let words = if run.has_runner {
        "The note reaches every step that starts from now on."
    } else {
        "No runner lives; the note reaches the steps of the next resume."
    };
    commands::steer(&run, &launch::text_or_stdin(text)?)?;
    until_taken(&mut run)?;
    Ok(confirm(&run, words, json))
}

pub fn stop(project: &Project, name: &str, json: bool) -> Result<Exit> {
    let folder = project.run_to_change(Some(name), "stop a run")?;
    let seat = loop {
        match Seat::take(&folder)? {
            Some(seat) => break seat,
            None => end_runner(&folder)?,
        }
    };
    attend::block_on(seat.stop())?;
    let run = Run::open(folder)?;
    Ok(confirm(&run, &format!("The run is {}.", word(run.view.state)), json))
}

/// A runner that is suspended is woken to obey, and one that does not obey is killed, which every run survives.
fn end_runner(folder: &RunFolder) -> Result<()> {
    commands::send(folder, &Command::Stop)?;
    let (exit, exited) = mpsc::channel();
    on_runner_exit(folder.clone(), move || exit.send(()).unwrap_or_default());
    for signal in [Signal::CONT, Signal::KILL] {
        if signal_runner(folder, signal) && signal == Signal::KILL {
            tell("note: The runner did not respond, and was killed.");
        }
        if exited.recv_timeout(TIME_LIMIT).is_ok() {
            return Ok(());
        }
    }
    refuse(
        "the runner does not respond, and cannot be killed from here",
        format!("end the process that holds {}; the stop waits for it", folder.lock().display()),
    )
}

pub fn signal_runner(folder: &RunFolder, signal: Signal) -> bool {
    process::runner_of(folder).is_some_and(|runner| runner.signal(signal))
}

/// A command that the runner cannot take now is not lost: it waits in its file.
fn until_taken(run: &mut Run) -> Result<()> {
    let is_suspended = process::runner_of(&run.folder).is_some_and(|runner| runner.is_stopped);
    if !follow::commands_taken(run, if is_suspended { Duration::ZERO } else { TIME_LIMIT })? {
        let state = if is_suspended { "is suspended" } else { "does not respond" };
        tell(format!("note: The runner {state}, and obeys once it goes on. `watchdeck stop` ends it."));
    }
    Ok(())
}

fn confirm(run: &Run, words: &str, json: bool) -> Exit {
    if json {
        output::json(&Status::of(run))
    } else {
        say(words)
    }
    Exit::Done
}
