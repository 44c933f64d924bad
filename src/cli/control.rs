//! The commands that act on a run: `answer`, `pause`, `steer` and `stop`. Each returns once a living runner has obeyed.

use super::args::Answer;
use super::output::{self, say};
use super::project::Project;
use super::{Exit, attend, follow, launch};
use crate::engine::Seat;
use crate::problem::{Result, refuse};
use crate::process;
use crate::store::commands;
use crate::store::event::{Command, State};
use crate::store::lock::wait_for_runner;
use crate::store::run::Run;
use crate::store::status::Status;
use crate::store::view::word;

pub fn answer(project: &Project, answer: Answer, json: bool) -> Result<Exit> {
    operator_only("answer a question")?;
    let mut run = project.open_run(Some(&answer.run))?;
    commands::answer(&mut run, &answer.question, &answer.choice, answer.note)?;
    let had_runner = run.has_runner;
    until_taken(&mut run)?;
    let next =
        if had_runner { String::new() } else { format!(" Go on with: watchdeck resume {}", run.folder.id()) };
    Ok(confirm(&run, &format!("Answered {} with {}.{next}", answer.question, answer.choice), json))
}

pub fn pause(project: &Project, name: &str, json: bool) -> Result<Exit> {
    let mut run = project.open_run(Some(name))?;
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
    let mut run = project.open_run(Some(name))?;
    operator_only("steer a run")?;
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
    let folder = project.runs.find(Some(name))?;
    let seat = loop {
        match Seat::take(&folder)? {
            Some(seat) => break seat,
            None => {
                commands::send(&folder, &Command::Stop)?;
                wait_for_runner(&folder);
            }
        }
    };
    attend::block_on(seat.stop())?;
    let run = Run::open(folder)?;
    Ok(confirm(&run, &format!("The run is {}.", word(run.view.state)), json))
}

fn operator_only(deed: &str) -> Result<()> {
    if process::inside_step() {
        return refuse(format!("an agent's step cannot {deed}"), "leave it to the operator");
    }
    Ok(())
}

fn until_taken(run: &mut Run) -> Result<()> {
    follow::events(run, |_, _| {}, |_| true)
}

fn confirm(run: &Run, words: &str, json: bool) -> Exit {
    if json {
        output::json(&Status::of(run))
    } else {
        say(words)
    }
    Exit::Done
}
