//! Going on with a run, or joining the runner that already does.

use rustix::process::Signal;

use super::args::Resume;
use super::output::tell;
use super::project::Project;
use super::{Exit, attend, control, report};
use crate::engine::Seat;
use crate::flows::Program;
use crate::problem::{Result, refuse};
use crate::store::commands;
use crate::store::event::{Command, Kind, Limits, State};
use crate::store::run::Run;

const DEED: &str = "resume a run";

pub fn run(project: Project, resume: &Resume, json: bool) -> Result<Exit> {
    let attendance = &resume.attendance;
    let folder = project.run_to_change(resume.run.as_deref().or(resume.workflow_dir.as_deref()), DEED)?;
    // With no console to press a key in, asking again is what lets a held step through.
    let steps_on = resume.step && attendance.is_headless(json);
    let Some(mut seat) = Seat::take(&folder)? else {
        if attendance.agent.is_some() {
            return refuse(
                "a living runner cannot change its agent",
                format!("run `watchdeck stop {}` first", folder.id()),
            );
        }
        let run = Run::open(folder)?;
        let limits = limits(resume, run.view.kind)?;
        if limits.usd.is_some_and(|cap| cap > 0.0) && run.view.limits.usd.is_none_or(|cap| cap == 0.0) {
            return refuse(
                "a living runner cannot be given its first --budget-usd",
                format!("run `watchdeck stop {}` first", run.folder.id()),
            );
        }
        if limits != Limits::default() {
            commands::send(&run.folder, &Command::Limit(limits))?;
        }
        if resume.step != run.view.paused {
            commands::send(&run.folder, if resume.step { &Command::Pause } else { &Command::Unpause })?;
        }
        if steps_on && run.view.state == State::Paused {
            commands::send(&run.folder, &Command::Step)?;
        }
        if run.view.state != State::Running {
            commands::send(&run.folder, &Command::Recheck)?;
        }
        control::signal_runner(&run.folder, Signal::CONT);
        return attend::beside(&project, run, attendance, json);
    };
    if seat.view().state == State::Done {
        drop(seat);
        return Ok(report::conclude(&Run::open(folder)?, json));
    }

    // A run named by its folder from elsewhere goes on in the project that it was launched in.
    let launched_in = seat.project()?;
    let is_foreign = folder.path().parent() != Some(project.runs.dir()) && launched_in.is_dir();
    let project = if is_foreign { Project::at(launched_in)? } else { project };
    project.operator_only(DEED)?;

    let limits = limits(resume, seat.view().kind)?;
    let (told, was_held) = (seat.view().notices.len(), seat.view().state == State::Paused);
    reopen(&project, &mut seat, attendance.agent.as_deref(), limits)?;
    seat.view().notices[told..].iter().for_each(|notice| tell(format!("note: {notice}")));
    if resume.step {
        seat.pause()?;
    }
    if steps_on && was_held {
        commands::send(&folder, &Command::Step)?;
    }
    attend::seated(&project, seat, attendance, json)
}

/// The caps that the flags change.
fn limits(resume: &Resume, kind: Kind) -> Result<Limits> {
    if resume.max_legs.is_some() && kind != Kind::River {
        return refuse("--max-legs is for a river, and this run is none", "leave it out");
    }
    if resume.max_ticks.is_some() && kind != Kind::Autodev {
        return refuse("--max-ticks is for autodev, and this is another kind of run", "leave it out");
    }
    Ok(Limits { max_legs: resume.max_legs, max_ticks: resume.max_ticks, ..resume.attendance.limits() })
}

pub fn reopen(project: &Project, seat: &mut Seat, agent: Option<&str>, limits: Limits) -> Result<()> {
    let needs = Program::load(seat.view().kind, seat.definition())?.needs();
    seat.reopen(&project.library, project.loaded.settings.clone(), agent, &needs, limits)
}
