//! The three ways to attend a run: in the console, headless in the foreground, or not at all.

use std::io::IsTerminal;

use super::args::RunFlags;
use super::output::{self, say, tell};
use super::{Exit, progress, report};
use crate::console;
use crate::problem::{Result, refuse};
use crate::service::{Opened, Project, RunOptions, WhenIdle, follow};
use crate::store::event::{Event, Limits};
use crate::store::run::Run;
use crate::store::status::Status;

impl RunFlags {
    pub fn options(&self) -> RunOptions {
        let limits = Limits { tokens: self.budget, usd: self.budget_usd, ..Limits::default() };
        RunOptions { agent: self.agent.clone(), limits, ..RunOptions::default() }
    }

    pub fn is_headless(&self, json: bool) -> bool {
        !self.detach && (self.headless || self.wait || json || !has_terminal())
    }
}

/// Gives an opened run its runner.
pub fn opened(opened: Opened, run_flags: &RunFlags, json: bool) -> Result<Exit> {
    let folder = opened.folder();
    opened.notices.iter().for_each(|notice| tell(format!("note: {notice}")));
    if !run_flags.is_headless(json) {
        return beside(&opened.detach()?, Run::open(folder)?, run_flags, json);
    }
    tell(format!("run {}", folder.path().display()));
    let (observer, printer) = progress::on_thread();
    let driven = opened.drive(if run_flags.wait { WhenIdle::Stay } else { WhenIdle::Leave }, observer);
    let _ = printer.join();
    if let Err(problems) = driven {
        output::failure(&problems, json);
        return Ok(Exit::Failed);
    }
    let mut run = Run::unread(folder);
    // The phone's last trouble is recorded after the runner has left.
    let mut late = Vec::new();
    run.follow(|record, _| match &record.event {
        Event::Notice { text } => late.push(text.clone()),
        Event::Closed { .. } => late.clear(),
        _ => {}
    })?;
    late.iter().for_each(|notice| tell(format!("note: {notice}")));
    Ok(report::conclude(&run, json))
}

/// Attends a run whose runner is another process.
pub fn beside(project: &Project, mut run: Run, run_flags: &RunFlags, json: bool) -> Result<Exit> {
    if run_flags.is_headless(json) {
        tell(format!("following {}", run.folder.path().display()));
        follow::events(&mut run, progress::tell_of, |run| !run_flags.wait && follow::is_at_rest(run))?;
        return Ok(report::conclude(&run, json));
    }
    if !run_flags.detach {
        // The console reads the run for itself, and a large one must not be held twice.
        drop(run.view);
        return open_console(console::Options::of(project, Some(run.folder)));
    }
    if json {
        output::json(&Status::of(&run))
    } else {
        say(run.folder.path().to_string_lossy())
    }
    Ok(Exit::Done)
}

pub fn attach(project: &Project, name: Option<&str>, json: bool) -> Result<Exit> {
    if has_terminal() && !json {
        project.operator_only("open the console")?;
        let folder = Run::open(project.run_to_change(name, "open the console")?)?.folder;
        return open_console(console::Options::of(project, Some(folder)));
    }
    let mut run = project.open_run(name)?;
    follow::events(&mut run, progress::tell_of, follow::is_at_rest)?;
    report::conclude(&run, json);
    Ok(Exit::Done)
}

pub fn open_console(options: console::Options) -> Result<Exit> {
    if !has_terminal() {
        return refuse(
            "the console needs a terminal",
            "see `watchdeck --help` for the commands that need none",
        );
    }
    console::open(options).map(|()| Exit::Done)
}

pub fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
}
