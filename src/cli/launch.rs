//! From arguments to a run that starts: a new one of each workflow, one that is resumed, or a fork.

use std::path::Path;

use super::args::{self, Start};
use super::{Exit, attend, dry_run, report};
use crate::flows::autodev;
use crate::flows::goal::{self, Goal, TRIGGER};
use crate::flows::graph::{self, Choice, Graph};
use crate::flows::plan::{self, Plan};
use crate::flows::river::{self, JournalPlace, River};
use crate::flows::task::Choices;
use crate::flows::work::{self, Work};
use crate::formats::source::{PROMPT, Source};
use crate::problem::{Result, refuse};
use crate::service::{Launch, Project, Resume, Resumed, RunOptions};

const STDIN: &str = "-";

pub fn graph(project: Project, run: args::Run, json: bool) -> Result<Exit> {
    let choice = match (run.workflow, run.complexity) {
        (Some(name), _) => Choice::Named(name),
        (None, Some(level)) => Choice::Level(level),
        (None, None) => Choice::Routed,
    };
    let text = run.input.as_deref().map(file_or_stdin).transpose()?.or(run.prompt);
    let text = text
        .or(run.start.dry_run.then(String::new))
        .map(|text| request(&project, &text, &run.start))
        .transpose()?;
    let launch = project.launch::<Graph>(graph::Input { choice, text, epic: run.bd_epic })?;
    start(project, launch, &run.start, json)
}

pub fn river(project: Project, river: args::River, json: bool) -> Result<Exit> {
    let journal =
        river.resume.map(JournalPlace::Resumed).or(river.journal.map(JournalPlace::At)).unwrap_or_default();
    let goal = request(&project, &text_or_stdin(&river.goal)?, &river.start)?;
    let launch = project.launch::<River>(river::Input {
        goal,
        journal,
        max_legs: river.max_legs,
        spike: river.spike,
    })?;
    start(project, launch, &river.start, json)
}

pub fn goal(project: Project, goal: args::Goal, json: bool) -> Result<Exit> {
    let given = text_or_stdin(&goal.text)?;
    let text = given.trim_start().strip_prefix(TRIGGER).map_or(&*given, str::trim_start);
    let launch = project.launch::<Goal>(goal::Input {
        goal: request(&project, text, &goal.start)?,
        pre_reads: (goal.no_pre_read || !goal.pre_read.is_empty()).then_some(goal.pre_read),
        auto_approve: goal.auto_approve,
        max_rounds: goal.max_rounds,
        outline: goal.outline,
    })?;
    start(project, launch, &goal.start, json)
}

pub fn work(project: Project, work: args::Work, json: bool) -> Result<Exit> {
    let (auto_approve, choices) =
        (work.auto_approve, Choices { changes_tests: work.changes_tests, ..work.landing.choices() });
    let text = || request(&project, &text_or_stdin(work.text.as_deref().unwrap_or_default())?, &work.start);
    let launch = project.launch::<Work>(match work.plan_file {
        Some(path) => work::Input::PlanFile { path, auto_approve, choices },
        None if work.plan => work::Input::Idea { text: text()?, auto_approve, choices },
        None => work::Input::Task { text: text()?, choices },
    })?;
    start(project, launch, &work.start, json)
}

pub fn plan(project: Project, text: &str, auto_approve: bool, flags: &Start, json: bool) -> Result<Exit> {
    let text = request(&project, &text_or_stdin(text)?, flags)?;
    let launch = project.launch::<Plan>(plan::Input { text, auto_approve })?;
    start(project, launch, flags, json)
}

pub fn context(project: Project, flags: &Start, json: bool) -> Result<Exit> {
    let launch = project.launch::<Work>(work::Input::Context)?;
    start(project, launch, flags, json)
}

pub fn start(project: Project, launch: Launch, flags: &Start, json: bool) -> Result<Exit> {
    let options = flags.run_flags.options();
    if flags.dry_run {
        return Ok(dry_run::show(&launch, &project.preview(&launch, &options), json));
    }
    attend::opened(project.start(launch, options)?, &flags.run_flags, json)
}

pub fn resume(project: Project, resume: &args::Resume, json: bool) -> Result<Exit> {
    let (run_flags, options) = (&resume.run_flags, resume.run_flags.options());
    let limits = options
        .limits
        .with_count(river::MAX_LEGS, resume.max_legs)
        .with_count(autodev::MAX_TICKS, resume.max_ticks);
    // With no console to press a key in, asking again is what lets a held step through.
    let one_step = resume.step && run_flags.is_headless(json);
    let options = RunOptions { limits, paused: resume.step, ..options };
    match project
        .resume(resume.run.as_deref().or(resume.workflow_dir.as_deref()), Resume { options, one_step })?
    {
        Resumed::Opened(opened) => attend::opened(*opened, run_flags, json),
        Resumed::Running(project, run) => attend::beside(&project, *run, run_flags, json),
        Resumed::Done(run) => Ok(report::conclude(&run, json)),
    }
}

pub fn fork(project: Project, fork: &args::Fork, json: bool) -> Result<Exit> {
    let read = |edit: &String| match edit.split_once('=') {
        Some((name, file)) => Ok((name.to_owned(), file_or_stdin(Path::new(file))?)),
        None => refuse(format!("--edit {edit} names no file"), "write it like --edit 00-input.md=new.md"),
    };
    let edits = fork.edit.iter().map(read).collect::<Result<_>>()?;
    let options = RunOptions { paused: fork.step, ..fork.run_flags.options() };
    attend::opened(project.fork(&fork.run, &fork.at, edits, options)?, &fork.run_flags, json)
}

impl args::Landing {
    pub fn choices(&self) -> Choices {
        Choices { branch: self.branch.clone(), allow_same_model: self.allow_same_model, ..Choices::default() }
    }
}

/// The argument itself, or what is on stdin if it is `-`.
pub fn text_or_stdin(argument: &str) -> Result<String> {
    if argument == STDIN { file_or_stdin(Path::new(STDIN)) } else { Ok(argument.to_owned()) }
}

fn file_or_stdin(path: &Path) -> Result<String> {
    let source = match path == Path::new(STDIN) {
        true => Source::read_from(std::io::stdin(), Path::new("stdin"), PROMPT),
        false => Source::read(path, PROMPT),
    };
    source.map(|source| source.text)
}

fn request(project: &Project, text: &str, start: &Start) -> Result<String> {
    if text.trim().is_empty() && !start.dry_run {
        return refuse("the input is empty", "give the text to work on");
    }
    Ok(project.redact_request(text))
}
