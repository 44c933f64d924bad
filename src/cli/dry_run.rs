//! `--dry-run`: what would run, and on which agents.

use serde_json::{Value, json};

use super::Exit;
use super::args::Attendance;
use super::output::{self, say};
use super::project::Project;
use crate::agents;
use crate::engine::Launch;
use crate::problem::{Problems, Result};
use crate::settings::Agent;
use crate::store::view::word;

pub fn show(project: &Project, launch: &Launch, attendance: &Attendance, json: bool) -> Result<Exit> {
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
    let cast = project.roster(attendance.agent.as_deref()).and_then(|roster| {
        notices.extend(roster.notices.clone());
        Ok(roster
            .check(&launch.needs, attendance.limits().or(launch.limits), project.root())?
            .into_iter()
            .cloned()
            .collect())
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
