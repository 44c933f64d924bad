//! Starting a new run, or showing what would start.

use std::path::Path;

use serde_json::{Value, json};

use super::args::{self, Attendance, Run, Start};
use super::output::{self, say, tell};
use super::project::Project;
use super::{Exit, attend};
use crate::agents;
use crate::engine::{Launch, Roster, Seat};
use crate::flows::goal::{Goal, Options, TRIGGER};
use crate::flows::graph::{Choice, Graph};
use crate::flows::river::{Notebook, River};
use crate::flows::task::{Choices, Terms};
use crate::flows::work::Work;
use crate::formats::library::{PROMPT, Source};
use crate::problem::{Problems, Result, refuse};
use crate::settings::Agent;
use crate::store::view::word;

const STDIN: &str = "-";

pub fn graph(project: &Project, run: &Run, json: bool) -> Result<Exit> {
    let choice = match (&run.workflow, run.complexity) {
        (Some(name), _) => Choice::Named(name),
        (None, Some(level)) => Choice::Level(level),
        (None, None) => Choice::Routed,
    };
    let (mut graph, mut definition) = Graph::choose(&choice, &project.library)?;
    definition.extend(run.bd_epic.as_deref().map(|epic| graph.track_under(epic)));
    let input = match &run.input {
        Some(path) if path == Path::new(STDIN) => text_of(STDIN, &run.start)?,
        Some(path) => filled(Source::read(path, PROMPT)?.text, &run.start)?,
        None => filled(run.prompt.clone().unwrap_or_default(), &run.start)?,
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
    let launch = River::launch(text_of(&river.goal, &river.start)?, &notebook, river.max_legs, spike)?;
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
    let terms = |plans| terms(project, Choices { plans, ..work.landing.choices() });
    let text = || text_of(work.text.as_deref().unwrap_or_default(), &work.start);
    let launch = match &work.plan_file {
        Some(path) => Work::of_file(path, work.auto_approve, project.root(), &project.runs, terms)?,
        None if work.plan => Work::planned(text()?, work.auto_approve, terms(Vec::new())?)?,
        None => Work::direct(text()?, terms(Vec::new())?)?,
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
    match argument {
        STDIN => Source::read_from(std::io::stdin(), Path::new("stdin"), PROMPT).map(|source| source.text),
        text => Ok(text.to_owned()),
    }
}

fn text_of(argument: &str, start: &Start) -> Result<String> {
    filled(text_or_stdin(argument)?, start)
}

fn filled(text: String, start: &Start) -> Result<String> {
    if text.trim().is_empty() && !start.dry_run {
        refuse("the input is empty", "give the text to work on")
    } else {
        Ok(text)
    }
}

pub fn start(project: &Project, mut launch: Launch, start: &Start, json: bool) -> Result<Exit> {
    let attendance = &start.attendance;
    if start.dry_run {
        return preview(project, &launch, attendance, json);
    }
    launch.limits = attendance.limits().or(launch.limits);
    let roster = roster(project, attendance)?;
    roster.check(&launch.needs, launch.limits, project.root())?;
    roster.notices.iter().chain(&launch.notices).for_each(|notice| tell(format!("note: {notice}")));
    let seat = Seat::create(&project.runs, &project.library, launch, roster, attendance.agent.clone())?;
    attend::seated(project, seat, attendance, json)
}

fn roster(project: &Project, attendance: &Attendance) -> Result<Roster> {
    Roster::new(project.loaded.settings.clone(), project.root(), attendance.agent.as_deref())
}

fn preview(project: &Project, launch: &Launch, attendance: &Attendance, json: bool) -> Result<Exit> {
    let (cast, notices) = cast(project, launch, attendance);
    if json {
        output::json(&json!({
            "workflow": launch.workflow,
            "description": launch.description,
            "stages": launch.stages,
            "criteria": launch.criteria,
            "agents": cast.iter().map(describe).collect::<Vec<_>>(),
            "notices": notices,
        }));
        return Ok(Exit::Done);
    }
    say(format!(
        "{}{}\n",
        launch.workflow,
        launch.description.as_ref().map_or(String::new(), |text| format!(": {text}"))
    ));
    output::table(launch.stages.iter().flat_map(|stage| {
        let section = stage.section.as_ref().map_or(String::new(), |section| format!("{section} · "));
        let mut label =
            format!("{section}{}{}", stage.label, if stage.lanes.len() > 1 { " (parallel)" } else { "" });
        stage.lanes.iter().flatten().map(move |step| {
            let output = step.output.as_ref().map_or(String::new(), |name| format!("→ {name}"));
            [std::mem::take(&mut label), step.key.clone(), step.role.clone(), output]
        })
    }));
    say("");
    launch.criteria.iter().for_each(|criterion| say(format!("done when: {criterion}")));
    say_cast(&cast, &notices);
    Ok(Exit::Done)
}

/// The agents that would work, and the notices of a launch. What would run is worth seeing before any agent is
/// connected, so what stands in the way is only noted.
pub fn cast(project: &Project, launch: &Launch, attendance: &Attendance) -> (Vec<Agent>, Vec<String>) {
    let mut notices = launch.notices.clone();
    let cast = roster(project, attendance).and_then(|roster| {
        notices.extend(roster.notices.clone());
        Ok(roster.check(&launch.needs, attendance.limits(), project.root())?.into_iter().cloned().collect())
    });
    notices.extend(cast.as_ref().err().map(cannot_start));
    (cast.unwrap_or_default(), notices)
}

pub fn cannot_start(problems: &Problems) -> String {
    format!("It cannot start yet: {problems}")
}

pub fn describe(agent: &Agent) -> Value {
    json!({ "name": agent.name, "type": agent.backend, "model": agent.model, "billing": agents::billing(agent) })
}

pub fn say_cast(cast: &[Agent], notices: &[String]) {
    cast.iter().for_each(|agent| {
        say(format!("agent {} ({}): {}", agent.name, word(agent.backend), agents::billing(agent)))
    });
    notices.iter().for_each(|notice| say(format!("note: {notice}")));
    say("Nothing was started.");
}
