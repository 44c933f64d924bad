//! `fork`: a new run from a step of an earlier one.

use std::fs;
use std::path::Path;

use super::args::Fork;
use super::output::tell;
use super::project::Project;
use super::{Exit, attend, launch, resume};
use crate::engine::{Changes, Seat, learn_secrets};

use crate::problem::{Result, refuse};

pub fn run(project: &Project, fork: &Fork, json: bool) -> Result<Exit> {
    let attendance = &fork.attendance;
    learn_secrets(project.root(), &project.loaded.settings);
    let edits = fork.edit.iter().map(|edit| read_edit(edit)).collect::<Result<_>>()?;
    let changes = Changes { agent: attendance.agent.clone(), edits };
    let mut seat = Seat::fork(&project.runs, project.runs.find(Some(&fork.run))?, &fork.at, changes)?;
    // A validator's new agent must not become the worker's as well.
    let is_validator = seat.view().steps.get(&fork.at).is_some_and(|step| step.role == "validator");
    let default = attendance.agent.as_deref().filter(|_| !is_validator);
    if let Err(problems) = resume::reopen(project, &mut seat, default, attendance.limits()) {
        // Nothing has run in it.
        let _ = fs::remove_dir_all(seat.folder.path());
        return Err(problems);
    }
    seat.view().notices.iter().for_each(|notice| tell(format!("note: {notice}")));
    if fork.step {
        seat.pause()?;
    }
    attend::seated(project, seat, attendance, json)
}

fn read_edit(edit: &str) -> Result<(String, String)> {
    match edit.split_once('=') {
        Some((name, file)) => Ok((name.to_owned(), launch::file_or_stdin(Path::new(file))?)),
        None => refuse(format!("--edit {edit} names no file"), "write it like --edit 00-input.md=new.md"),
    }
}
