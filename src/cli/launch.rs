//! Starting a new run, or showing what would start.

use std::path::Path;

use serde_json::json;

use super::args::{Attendance, Run};
use super::output::{self, say, tell};
use super::project::Project;
use super::{Exit, attend};
use crate::agents;
use crate::engine::{Launch, Roster, Seat};
use crate::flows::graph::{Choice, Graph};
use crate::formats::library::{PROMPT, Source};
use crate::problem::{Result, refuse};
use crate::settings::Agent;
use crate::store::view::word;

pub fn graph(project: &Project, run: &Run, json: bool) -> Result<Exit> {
    let choice = match (&run.workflow, run.complexity) {
        (Some(name), _) => Choice::Named(name),
        (None, Some(level)) => Choice::Level(level),
        (None, None) => Choice::Routed,
    };
    let (graph, definition) = Graph::choose(&choice, &project.library)?;
    let input = match &run.input {
        Some(path) if path == Path::new("-") => {
            Source::read_from(std::io::stdin(), Path::new("stdin"), PROMPT)?.text
        }
        Some(path) => Source::read(path, PROMPT)?.text,
        None => run.prompt.clone().unwrap_or_default(),
    };
    let launch = graph.launch(definition, input.clone());
    if run.dry_run {
        return preview(project, &launch, &run.attendance, json);
    }
    if input.trim().is_empty() {
        return refuse("the input is empty", "give the text to work on with --prompt or --input");
    }
    start(project, launch, &run.attendance, json)
}

fn start(project: &Project, launch: Launch, attendance: &Attendance, json: bool) -> Result<Exit> {
    let roster = roster(project, attendance)?;
    roster.check(&launch.needs, project.root())?;
    roster.notices.iter().chain(&launch.notices).for_each(|notice| tell(format!("note: {notice}")));
    let seat = Seat::create(&project.runs, &project.library, launch, roster, attendance.agent.clone())?;
    attend::seated(project, seat, attendance, json)
}

fn roster(project: &Project, attendance: &Attendance) -> Result<Roster> {
    Roster::new(project.loaded.settings.clone(), project.root(), attendance.agent.as_deref())
}

fn preview(project: &Project, launch: &Launch, attendance: &Attendance, json: bool) -> Result<Exit> {
    // A graph is worth seeing before any agent is connected, so what stands in the way is only noted.
    let roster = roster(project, attendance);
    let cast =
        roster.as_ref().map_err(Clone::clone).and_then(|roster| roster.check(&launch.needs, project.root()));
    let mut notices = launch.notices.clone();
    notices.extend(roster.iter().flat_map(|roster| roster.notices.clone()));
    notices.extend(cast.as_ref().err().map(|problems| format!("It cannot start yet: {problems}")));
    let cast = cast.unwrap_or_default();

    if json {
        let describe = |agent: &&Agent| json!({ "name": agent.name, "type": agent.backend, "model": agent.model, "billing": agents::billing(agent) });
        output::json(&json!({
            "workflow": launch.workflow,
            "description": launch.description,
            "stages": launch.stages,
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
    cast.iter().for_each(|agent| {
        say(format!("agent {} ({}): {}", agent.name, word(agent.backend), agents::billing(agent)))
    });
    notices.iter().for_each(|notice| say(format!("note: {notice}")));
    say("Nothing was started.");
    Ok(Exit::Done)
}
