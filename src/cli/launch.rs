//! From arguments to a run that starts: a new one of each workflow, one that is resumed, or a fork.

use std::path::{Path, PathBuf};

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
use crate::formats::{pdf, pre_read};
use crate::problem::{Result, refuse};
use crate::service::{Launch, Project, Purpose, Resume, Resumed, RunOptions};

const STDIN: &str = "-";

pub fn graph(project: Project, run: args::Run, json: bool) -> Result<Exit> {
    let choice = match (run.workflow, run.complexity) {
        (Some(name), _) => Choice::Named(name),
        (None, Some(level)) => Choice::Level(level),
        (None, None) => Choice::Routed,
    };
    let text = joined(run.prompt, &run.input)?.map(|text| project.redact_request(&text));
    let is_given = text.is_some();
    let input = graph::Input { choice, text, epic: run.bd_epic, choices: run.landing.choices() };
    let launch = project.launch::<Graph>(input)?;
    if launch.inputs.iter().all(|(_, text)| text.trim().is_empty())
        && !launch.is_input_optional
        && !run.start.dry_run
    {
        return match is_given {
            true => refuse("the input is empty", "give the text to work on"),
            false => refuse("there is nothing to work on", "give --prompt TEXT or --input FILE"),
        };
    }
    start(project, launch, &run.start, json)
}

pub fn ask(project: Project, run: &str, text: &str, flags: &Start, json: bool) -> Result<Exit> {
    let text =
        project.with_evidence(&request(&project, &text_or_stdin(text)?, flags)?, run, Purpose::Question)?;
    let launch = project.launch::<Graph>(graph::Input {
        choice: Choice::FollowUp,
        text: Some(text),
        ..graph::Input::default()
    })?;
    start(project, launch, flags, json)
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
        board: goal.board,
    })?;
    start(project, launch, &goal.start, json)
}

pub fn work(project: Project, work: args::Work, json: bool) -> Result<Exit> {
    let (auto_approve, choices) =
        (work.auto_approve, Choices { changes_tests: work.changes_tests, ..work.landing.choices() });
    let text = || change_request(&project, work.text.as_deref(), work.from.as_deref(), &work.start);
    let launch = project.launch::<Work>(match (work.plan_file, work.issue) {
        (Some(path), _) => work::Input::PlanFile { path, auto_approve, choices },
        (None, Some(number)) => work::Input::Issue { number, choices },
        _ if work.plan => work::Input::Idea { text: text()?, auto_approve, choices },
        _ => work::Input::Task { text: text()?, choices },
    })?;
    start(project, launch, &work.start, json)
}

pub fn plan(project: Project, flags: args::Plan, json: bool) -> Result<Exit> {
    let text = change_request(&project, flags.text.as_deref(), flags.from.as_deref(), &flags.start)?;
    let launch = project.launch::<Plan>(plan::Input { text, auto_approve: flags.auto_approve })?;
    start(project, launch, &flags.start, json)
}

pub fn context(project: Project, flags: &Start, json: bool) -> Result<Exit> {
    let launch = project.launch::<Work>(work::Input::Context)?;
    start(project, launch, flags, json)
}

pub fn start(project: Project, launch: Launch, flags: &Start, json: bool) -> Result<Exit> {
    let options = RunOptions { web: flags.web, ..flags.run_flags.options() };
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
    attend::opened(
        project.fork(&fork.run, &fork.at, edits, fork.note.as_deref(), options)?,
        &fork.run_flags,
        json,
    )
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

fn change_request(
    project: &Project,
    text: Option<&str>,
    from: Option<&str>,
    start: &Start,
) -> Result<String> {
    let text = text_or_stdin(text.unwrap_or_default())?;
    match from {
        Some(run) => project.with_evidence(&project.redact_request(&text), run, Purpose::Change),
        None => request(project, &text, start),
    }
}

/// A lone text as it is. Otherwise the prompt or stdin, then each file under its name.
fn joined(prompt: Option<String>, files: &[PathBuf]) -> Result<Option<String>> {
    let (mut parts, mut documents, is_alone) = (Vec::from_iter(prompt), Vec::new(), files.len() == 1);
    for path in files {
        let text = if pdf::is_file(path) { pre_read::read(path)? } else { file_or_stdin(path)? };
        match path == Path::new(STDIN) || is_alone && parts.is_empty() {
            true => parts.push(text),
            false => documents.push(format!("## {}\n\n{text}", path.display())),
        }
    }
    parts.extend(documents);
    if parts.len() > 1 {
        let kept: Vec<&str> =
            parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty()).collect();
        parts = vec![kept.join("\n\n") + "\n"];
    }
    match parts.pop() {
        Some(text) if text.len() as u64 > PROMPT.bytes() => {
            Err(PROMPT.exceeded().in_file("the input").into())
        }
        text => Ok(text),
    }
}
