//! `panes`: listing tmux panes, or starting a run that watches some.

use super::args::{self, RunFlags};
use super::output::{self, say};
use super::{Exit, attend};
use crate::flows::panes::{Input, Panes};
use crate::problem::Result;
use crate::service::{Project, block_on};
use crate::stall::tmux::Tmux;

pub fn list(json: bool) -> Result<Exit> {
    let panes = block_on(Tmux::default().panes())?;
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

pub fn watch(project: Project, flags: args::Panes, json: bool) -> Result<Exit> {
    let args::Panes { watch: targets, nudge: nudges, stale, headless, wait, detach } = flags;
    project.operator_only("start a run")?;
    let launch = project.launch::<Panes>(Input { targets, nudges, stale })?;
    let run_flags = RunFlags { headless, wait, detach, budget: None, budget_usd: None, agent: None };
    attend::opened(project.start(launch, run_flags.options())?, &run_flags, json)
}
