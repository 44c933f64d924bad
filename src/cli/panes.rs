//! `panes`: listing tmux panes, or starting a run that watches some.

use super::args::{self, Attendance};
use super::output::{self, say};
use super::project::Project;
use super::{Exit, attend};
use crate::engine::{Roster, Seat};
use crate::flows::panes::Panes;
use crate::problem::Result;
use crate::stall::tmux::Tmux;

pub fn list(json: bool) -> Result<Exit> {
    let panes = attend::block_on(Tmux::default().panes())?;
    if json {
        output::json(&panes);
    } else if panes.is_empty() {
        say("There are no tmux panes.");
    } else {
        let rows = panes.into_iter().map(|pane| {
            [pane.id, pane.name, if pane.dead { format!("{} (exited)", pane.command) } else { pane.command }]
        });
        output::table([["PANE", "TARGET", "COMMAND"].map(str::to_owned)].into_iter().chain(rows));
        say("\nWatch some with `watchdeck panes --watch TARGET...`.");
    }
    Ok(Exit::Done)
}

pub fn watch(project: &Project, flags: &args::Panes, json: bool) -> Result<Exit> {
    let launch = attend::block_on(Panes::launch(&flags.watch, flags.nudge))?;
    let roster = Roster { settings: project.loaded.settings.clone(), notices: Vec::new() };
    let seat = Seat::create(&project.runs, &project.library, launch, roster, None)?;
    let args::Panes { headless, wait, detach, .. } = *flags;
    let attendance = Attendance { headless, wait, detach, budget: None, budget_usd: None, agent: None };
    attend::seated(project, seat, &attendance, json)
}
