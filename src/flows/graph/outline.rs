//! What a workflow will do and need, as far as that is known before it runs.

use indexmap::IndexMap;

use crate::engine::RoleRequirement;
use crate::formats::Access;
use crate::formats::persona::CEO;
use crate::formats::workflow::{Action, EVALUATOR, Repeat, Step, Workflow};

/// But for those of its tasks.
pub fn roles(workflow: &Workflow) -> Vec<RoleRequirement> {
    let mut roles = Vec::new();
    for workflow in workflow.with_callees() {
        for step in workflow.steps() {
            let role = match &step.action {
                Action::Skill | Action::Prompt(_) => &step.role,
                Action::Call { name, .. } if name == "river" => "probe",
                Action::Call { name, .. } if name == "goal" => CEO,
                _ => continue,
            };
            let (agent, line) = step.agent.clone().unzip();
            let named_at = line.map(|line| (workflow.path.clone(), line));
            roles.push(RoleRequirement { agent, named_at, ..RoleRequirement::role(role) });
        }
        let loops = workflow.phases.iter().flat_map(|phase| &phase.repeat).map(|repeat| &*repeat.evaluator);
        roles.extend(loops.chain(workflow.evaluates.then_some(EVALUATOR)).map(RoleRequirement::role));
    }
    roles
}

pub fn has_step(workflow: &Workflow, is_wanted: fn(&Step) -> bool) -> bool {
    workflow.with_callees().iter().any(|workflow| workflow.steps().any(is_wanted))
}

pub fn needs_repository(step: &Step) -> bool {
    step.lands_code() || step.access == Access::Run
}

pub fn reads_checkout(step: &Step) -> bool {
    step.access == Access::Read
        && matches!(step.action, Action::Skill | Action::Prompt(_) | Action::Shell { .. })
}

/// By key, for each step that is more than a skill, and after a call for each step of the file that it calls.
pub fn step_notes(workflow: &Workflow) -> IndexMap<String, String> {
    notes_below("", workflow)
}

fn notes_below(prefix: &str, workflow: &Workflow) -> IndexMap<String, String> {
    let turns = workflow
        .phases
        .iter()
        .flat_map(|phase| phase.turns.iter().chain(phase.repeat.iter().flat_map(|repeat| &repeat.turns)));
    let steps = turns.flat_map(|turn| turn.steps.iter().map(move |step| (turn, step)));
    let repeats =
        |what: &str, Repeat { until, max }: &Repeat| format!("{what} until {until}, asking after {max}");
    let notes = steps.flat_map(|(turn, step)| {
        let kind = match &step.action {
            Action::Skill => (!prefix.is_empty()).then(|| format!("skill {}", step.role)),
            Action::Prompt(text) | Action::Task(text) => Some(format!("{} `{text}`", step.action.kind())),
            Action::Shell { command, allows_failure } => {
                Some(format!("shell `{command}`{}", if *allows_failure { ", may fail" } else { "" }))
            }
            Action::Ask { choices, .. } => Some(format!("ask {}", choices.join("|"))),
            Action::Call { name, .. } => Some(format!("call {name}")),
        };
        let options = &step.options;
        let parts = [
            kind,
            (step.access == Access::Run).then(|| "in a throw-away worktree".to_owned()),
            options.for_each.as_ref().map(|list| format!("for each of {list}")),
            options.when.as_ref().map(|when| format!("when {when}")),
            options.repeat.as_ref().map(|repeat| repeats("repeats", repeat)),
            turn.repeat
                .as_ref()
                .filter(|_| turn.steps.last() == Some(step))
                .map(|repeat| repeats("the turn repeats", repeat)),
            options.schema.as_ref().map(|_| "to a schema".to_owned()),
            options.effort.map(|effort| format!("effort {effort}")),
        ];
        let key = format!("{prefix}{}", step.id);
        let called = match &step.action {
            Action::Call { name, .. } => workflow.callees.get(name),
            _ => None,
        };
        let called = called.map(|callee| notes_below(&format!("{key}/"), &callee.workflow));
        let note = parts.into_iter().flatten().collect::<Vec<_>>().join("; ");
        [(key, note)].into_iter().chain(called.into_iter().flatten())
    });
    notes.filter(|(_, note)| !note.is_empty()).collect()
}
