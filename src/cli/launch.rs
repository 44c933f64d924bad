//! From the arguments of each workflow to a new run.

use std::path::Path;

use super::args::{self, Run, Start};
use super::output::tell;
use super::project::Project;
use super::{Exit, attend, dry_run};
use crate::agents::Secrets;
use crate::engine::{Launch, Seat};
use crate::flows::goal::{Goal, Options, TRIGGER};
use crate::flows::graph::{Choice, Graph};
use crate::flows::river::{Notebook, River};
use crate::flows::task::{Choices, Terms};
use crate::flows::work::Work;
use crate::formats::source::{PROMPT, Source};
use crate::formats::workflow::INPUT;
use crate::problem::{Result, refuse};

const STDIN: &str = "-";
const ALTERED: &str = "Your task or plan holds what looks like a secret, so agents see `[redacted]` in its place. \
                       Give an agent a secret through its `env`.";

pub fn graph(project: &Project, run: &Run, json: bool) -> Result<Exit> {
    let choice = match (&run.workflow, run.complexity) {
        (Some(name), _) => Choice::Named(name),
        (None, Some(level)) => Choice::Level(level),
        (None, None) => Choice::Routed,
    };
    let (mut graph, mut definition) = Graph::choose(&choice, &project.library)?;
    definition.extend(run.bd_epic.as_deref().map(|epic| graph.track_under(epic)));
    let input = match (&run.input, &run.prompt) {
        (Some(path), _) => filled(file_or_stdin(path)?, &run.start)?,
        (None, Some(text)) => filled(text.clone(), &run.start)?,
        (None, None) if run.start.dry_run => String::new(),
        (None, None) => return refuse("there is nothing to work on", "give --prompt TEXT or --input FILE"),
    };
    start(project, graph.launch(definition, input), &run.start, json)
}

pub fn river(project: &Project, river: &args::River, json: bool) -> Result<Exit> {
    let notebook = match (&river.resume, &river.journal) {
        (Some(path), _) => Notebook::Resumed(path),
        (None, Some(path)) => Notebook::At(path),
        (None, None) => Notebook::Own,
    };
    let spike = river.spike.then(|| terms(project, Choices::default())).transpose()?;
    let launch =
        River::launch(text_of(&river.goal, &river.start)?, &notebook, river.max_legs, spike, project.root())?;
    start(project, launch, &river.start, json)
}

pub fn goal(project: &Project, goal: &args::Goal, json: bool) -> Result<Exit> {
    let given = text_of(&goal.text, &goal.start)?;
    let text = given.trim_start().strip_prefix(TRIGGER).map_or(&*given, str::trim_start);
    let options = Options {
        pre_reads: (goal.no_pre_read || !goal.pre_read.is_empty()).then_some(&goal.pre_read),
        auto_approve: goal.auto_approve,
        max_rounds: goal.max_rounds,
        outline: goal.outline.as_deref(),
    };
    let launch = Goal::launch(filled(text.to_owned(), &goal.start)?, &options, &project.library)?;
    start(project, launch, &goal.start, json)
}

pub fn work(project: &Project, work: &args::Work, json: bool) -> Result<Exit> {
    let terms = |of_plan: Choices| {
        let changes_tests = [of_plan.changes_tests, work.changes_tests.clone()].concat();
        terms(project, Choices { plans: of_plan.plans, changes_tests, ..work.landing.choices() })
    };
    let text = || text_of(work.text.as_deref().unwrap_or_default(), &work.start);
    let launch = match &work.plan_file {
        Some(path) => Work::of_file(path, work.auto_approve, project.root(), &project.runs, terms)?,
        None if work.plan => Work::planned(text()?, work.auto_approve, terms(Choices::default())?)?,
        None => Work::direct(text()?, terms(Choices::default())?)?,
    };
    start(project, launch, &work.start, json)
}

pub fn context(project: &Project, flags: &Start, json: bool) -> Result<Exit> {
    start(project, Work::context()?, flags, json)
}

impl args::Landing {
    pub fn choices(&self) -> Choices {
        Choices { branch: self.branch.clone(), allow_same_model: self.allow_same_model, ..Choices::default() }
    }
}

fn terms(project: &Project, choices: Choices) -> Result<Terms> {
    attend::block_on(Terms::agree(project.root(), &project.loaded.settings, choices))
}

/// The argument itself, or what is on stdin if it is `-`.
pub fn text_or_stdin(argument: &str) -> Result<String> {
    if argument == STDIN { file_or_stdin(Path::new(STDIN)) } else { Ok(argument.to_owned()) }
}

pub fn file_or_stdin(path: &Path) -> Result<String> {
    let source = match path == Path::new(STDIN) {
        true => Source::read_from(std::io::stdin(), Path::new("stdin"), PROMPT),
        false => Source::read(path, PROMPT),
    };
    source.map(|source| source.text)
}

fn text_of(argument: &str, start: &Start) -> Result<String> {
    filled(text_or_stdin(argument)?, start)
}

fn filled(text: String, start: &Start) -> Result<String> {
    if text.trim().is_empty() && !start.dry_run {
        refuse("the input is empty", "give the text to work on")
    } else {
        Secrets::learn_task(&text);
        Ok(Secrets::known().hide(&text))
    }
}

pub fn start(project: &Project, mut launch: Launch, start: &Start, json: bool) -> Result<Exit> {
    let attendance = &start.attendance;
    // A plan file has not come through `filled`.
    launch.inputs.iter().filter(|(name, _)| name == INPUT).for_each(|(_, text)| Secrets::learn_task(text));
    launch.notices.extend(Secrets::are_in_task().then(|| ALTERED.to_owned()));
    if start.dry_run {
        return dry_run::show(project, &launch, attendance, json);
    }
    project.operator_only("start a run")?;
    launch.limits = attendance.limits().or(launch.limits);
    let roster = project.roster(attendance.agent.as_deref())?;
    roster.check(&launch.needs, launch.limits, project.root())?;
    roster.notices.iter().chain(&launch.notices).for_each(|notice| tell(format!("note: {notice}")));
    let seat = Seat::create(&project.runs, &project.library, launch, roster, attendance.agent.clone())?;
    attend::seated(project, seat, attendance, json)
}
