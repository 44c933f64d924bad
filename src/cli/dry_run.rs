//! `--dry-run`: what would run, and on which agents.

use serde_json::{Value, json};

use super::Exit;
use super::output::{self, say};
use crate::agents;
use crate::service::{Launch, Preview};
use crate::settings::Agent;
use crate::store::view::{is_under, word};
use crate::text::counted;

pub fn show(launch: &Launch, preview: &Preview, json: bool) -> Exit {
    if json {
        output::json(&json!({
            "workflow": launch.workflow,
            "description": launch.description,
            "stages": launch.stages,
            "step_notes": launch.step_notes,
            "input_optional": launch.is_input_optional,
            "tasks": launch.tasks,
            "criteria": launch.criteria,
            "agents": preview.agents.iter().map(describe).collect::<Vec<_>>(),
            "notices": preview.notices,
        }));
        return Exit::Done;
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
        stage.lanes.iter().flatten().flat_map(move |step| {
            let output = step.output.as_ref().map_or(String::new(), |name| format!("→ {name}"));
            let note = launch.step_notes.get(&step.key).cloned().unwrap_or_default();
            let own = [std::mem::take(&mut label), step.key.clone(), step.role.clone(), output, note];
            let after = launch.step_notes.get_index_of(&step.key).map_or(usize::MAX, |at| at + 1);
            let called = launch.step_notes.iter().skip(after).take_while(|(key, _)| is_under(key, &step.key));
            let none = String::new;
            [own]
                .into_iter()
                .chain(called.map(move |(key, note)| [none(), key.clone(), none(), none(), note.clone()]))
        })
    }));
    if !launch.tasks.is_empty() {
        say(format!("\nTo run: {}", counted(launch.tasks.len(), "task")));
        output::table(launch.tasks.iter().map(|task| {
            let after = if task.deps.is_empty() {
                String::new()
            } else {
                format!(" (after {})", task.deps.join(", "))
            };
            [format!("  {}", task.id), format!("{}{after}", task.title)]
        }));
    }
    say("");
    launch.criteria.iter().for_each(|criterion| say(format!("done when: {criterion}")));
    say_preview(preview);
    Exit::Done
}

pub fn describe(agent: &Agent) -> Value {
    json!({ "name": agent.name, "type": agent.backend, "model": agent.model, "billing": agents::billing(agent) })
}

pub fn say_preview(Preview { agents: assigned, notices }: &Preview) {
    assigned.iter().for_each(|agent| {
        say(format!("agent {} ({}): {}", agent.name, word(agent.backend), agents::billing(agent)))
    });
    notices.iter().for_each(|notice| say(format!("note: {notice}")));
    say("Nothing was started.");
}
