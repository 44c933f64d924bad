//! The commands that act on a run: `answer`, `pause`, `steer` and `stop`.

use super::args::Answer;
use super::output::{self, say, tell};
use super::{Exit, launch};
use crate::problem::Result;
use crate::service::Project;
use crate::service::control::{Delivery, Receipt, Target};
use crate::store::status::Status;
use crate::store::view::word;

pub fn answer(Answer { run, question, choice, note }: Answer, json: bool) -> Result<Exit> {
    let receipt = project()?.answer(&run, &question, &choice, note)?;
    Ok(confirm_and_go_on(&receipt, &format!("Answered {question} with {choice}."), json))
}

pub fn pause(name: &str, json: bool) -> Result<Exit> {
    let receipt = project()?.pause(name)?;
    let words = match receipt.delivery {
        Delivery::NotNeeded => &format!("The run is {} already.", word(receipt.run.view.state)),
        Delivery::NoRunner => "No runner lives; the next resume will hold before its first step.",
        _ => "Paused: steps under way finish, and no other starts.",
    };
    Ok(confirm(&receipt, words, json))
}

pub fn steer(name: &str, text: &str, target: &Target, json: bool) -> Result<Exit> {
    let receipt = project()?.steer(name, &launch::text_or_stdin(text)?, target)?;
    let words = match receipt.delivery {
        Delivery::NoRunner => "No runner lives; the note reaches the steps of the next resume.",
        _ => &format!(
            "The note reaches every step{} that {}starts from now on.",
            if target.task.is_some() { " of that task" } else { "" },
            if target.now { "is running, or " } else { "" }
        ),
    };
    Ok(confirm(&receipt, words, json))
}

pub fn stop(name: &str, json: bool) -> Result<Exit> {
    let receipt = project()?.stop(name)?;
    Ok(confirm(&receipt, &format!("The run is {}.", word(receipt.run.view.state)), json))
}

pub fn project() -> Result<Project> {
    let (project, faults) = Project::despite_faults(crate::service::library_here()?);
    faults.iter().for_each(|fault| tell(format!("warning: {fault}")));
    Ok(project)
}

/// With the command that starts a runner, if none lives to obey.
pub fn confirm_and_go_on(receipt: &Receipt, words: &str, json: bool) -> Exit {
    let next = match receipt.delivery {
        Delivery::NoRunner => format!(" Go on with: watchdeck resume {}", receipt.run.folder.id()),
        _ => String::new(),
    };
    confirm(receipt, &format!("{words}{next}"), json)
}

fn confirm(Receipt { run, delivery }: &Receipt, words: &str, json: bool) -> Exit {
    let late = |state| {
        tell(format!("note: The runner {state}, and obeys once it goes on. `watchdeck stop` ends it."))
    };
    match delivery {
        Delivery::Suspended => late("is suspended"),
        Delivery::NoResponse => late("does not respond"),
        Delivery::Killed => tell("note: The runner did not respond, and was killed."),
        Delivery::Taken | Delivery::NoRunner | Delivery::NotNeeded => {}
    }
    if json {
        output::json(&Status::of(run))
    } else {
        say(words)
    }
    Exit::Done
}
