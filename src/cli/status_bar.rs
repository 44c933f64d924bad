//! `status --tmux`: one short segment for a status bar.

use super::Exit;
use super::output::say;
use crate::flows::graph::Graph;
use crate::problem::Result;
use crate::service::{Project, Workflow};
use crate::store::event::State;
use crate::store::folder::RunFolder;
use crate::store::status::Status;
use crate::store::view::{StepState, word};
use crate::text::{clip, dollars};

pub fn show(project: &Project, name: Option<&str>, all: bool) -> Result<Exit> {
    say(match name {
        Some(_) => of_run(&Status::read(&project.runs.find(name)?)?),
        None => {
            let others = if all { project.others() } else { Vec::new() };
            of_projects(others.iter().chain([project]).flat_map(|project| project.statuses().0).collect())
        }
    });
    Ok(Exit::Done)
}

/// What is under way or waits; if nothing is, how the latest run ended.
fn of_projects(runs: Vec<Status>) -> String {
    let in_state = |state| runs.iter().filter(|run| run.state == state).count();
    let counts = [
        ("◆", runs.iter().map(|run| run.reminders().len()).sum(), "to answer"),
        ("●", in_state(State::Running), "running"),
        ("‖", in_state(State::Paused), "paused"),
    ];
    let counts = counts.into_iter().filter(|(_, count, _)| *count > 0);
    let parts: Vec<String> = counts.map(|(glyph, count, what)| format!("{glyph} {count} {what}")).collect();
    match runs.iter().max_by_key(|run| run.created_at) {
        Some(latest) if parts.is_empty() => of_run(latest),
        _ => parts.join(" "),
    }
}

fn of_run(run: &Status) -> String {
    let done = run.steps.iter().filter(|step| step.state == StepState::Done).count();
    let (glyph, standing) = match run.state {
        _ if !run.reminders().is_empty() => ("◆", "needs you".to_owned()),
        State::Running if !run.parked.is_empty() => ("‖", "usage limit".to_owned()),
        State::Running if run.kind == Graph::KIND => ("●", format!("{done}/{}", run.steps.len())),
        State::Running => ("●", word(run.state)),
        State::Waiting | State::Paused => ("‖", word(run.state)),
        State::Done => ("✓", word(run.state)),
        State::Failed => ("✗", word(run.state)),
        State::Stopped | State::Interrupted => ("■", word(run.state)),
    };
    // tmux expands a command's output more than once, so no escaping is safe: `#` and `%` are left out.
    let slug = RunFolder::at(run.dir.clone()).slug().replace(|c: char| !c.is_alphanumeric() && c != '-', "");
    let cost = run.cost_usd.map_or(String::new(), |usd| format!(" {}", dollars(usd)));
    format!("{glyph} {} {standing}{cost}", clip(&slug, 20))
}
