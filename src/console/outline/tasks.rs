//! The tasks of a `work` run, each of which unfolds into its attempts, steps and gates.

use std::collections::{BTreeMap, HashMap};

use super::{Entry, Group, Outline, Phrase, with_dots};
use crate::console::glyphs::{self, Mark};
use crate::console::theme::Role;
use crate::flows::task::{BaseGates, SETUP};
use crate::formats::artifact_name::INPUT;
use crate::store::event::Decision;
use crate::store::fact::{Check, CheckState, Fact, GateRun, GateState, Grade, Task, TaskState};
use crate::store::view::{Step, StepState, View, is_under, owner, word};

pub fn outline(view: &View) -> Outline {
    let (before, tasks) = (other_steps(view).map(|step| of_step(step, "")), entries(view));
    let request = Entry::file(INPUT, "request", &view.title);
    let request = view.artifacts.contains_key(INPUT).then_some(request);
    let is_report = |name: &&String| *name != INPUT && !view.tasks.contains_key(owner(name));
    let reports = view.artifacts.keys().filter(is_report).map(|name| Entry::file(name, name, "")).collect();
    let entries = request
        .into_iter()
        .chain(base_gates(view))
        .chain(before)
        .chain(tasks)
        .chain(Entry::folder("reports", reports));
    table("Tasks", entries.collect(), tally(view, Vec::new()))
}

pub(super) fn table(name: &'static str, entries: Vec<Entry>, standing: Phrase) -> Outline {
    let groups = vec![Group { heading: Phrase::new(), entries }];
    Outline { name, record: None, groups, standing, is_table: true }
}

/// One for each task, in the order in which they were first told.
pub(super) fn entries(view: &View) -> Vec<Entry> {
    let mut attempts: HashMap<&str, BTreeMap<u32, &Task>> = HashMap::new();
    for fact in view.facts.values() {
        if let Fact::Task(task) = fact {
            attempts.entry(&task.key).or_default().insert(task.attempt, task);
        }
    }
    let mut steps: HashMap<&str, Vec<&Step>> = HashMap::new();
    view.steps.values().for_each(|step| steps.entry(owner(&step.key)).or_default().push(step));

    let entry = |task: &Task| {
        let mut steps = steps.remove(task.key.as_str()).unwrap_or_default();
        let mut told = attempts.remove(task.key.as_str()).unwrap_or_default();
        told.insert(task.attempt, task);
        let mut parts = Vec::new();
        for attempt in told.into_values().rev().filter(|attempt| attempt.attempt > 0) {
            let (key, name) = (attempt_key(attempt), format!("attempt {}", attempt.attempt));
            let own: Vec<&Step> = steps.extract_if(.., |step| is_under(&step.key, &key)).collect();
            parts.push(Entry { key, name, task: Some(attempt.clone()), ..Entry::default() });
            let mut own = own.into_iter().map(|step| of_step(step, "  "));
            let checks = attempt.gates.iter().map(of_gate).chain(checks(attempt).filter_map(of_check));
            parts.extend(own.next().into_iter().chain(checks).chain(own));
        }
        parts.extend(steps.into_iter().map(|step| of_step(step, "")));
        let (key, name) = (task.key.clone(), task.title.clone());
        Entry { key, name, task: Some(task.clone()), parts, ..Entry::default() }
    };
    view.tasks.values().map(entry).collect()
}

/// What runs on the untouched branch before the first task.
pub(super) fn base_gates(view: &View) -> impl Iterator<Item = Entry> {
    let gates = view.facts_of().filter(|_| !view.closed).flat_map(|base: &BaseGates| &base.gates);
    gates.map(|gate| Entry {
        indent: "",
        text: vec![(Role::Muted, "before any task".to_owned())],
        ..of_gate(gate)
    })
}

/// The steps of no task, such as the planner's.
pub(super) fn other_steps(view: &View) -> impl Iterator<Item = &Step> {
    let is_awaited = |step: &Step| step.state == StepState::Pending && step.key.contains("/attempt-");
    view.steps.values().filter(move |step| !view.tasks.contains_key(owner(&step.key)) && !is_awaited(step))
}

pub(super) fn of_step(step: &Step, indent: &'static str) -> Entry {
    let text = step.model.iter().map(|model| (Role::Muted, model.clone())).collect();
    Entry { key: step.key.clone(), name: step.role.clone(), text, indent, ..Entry::default() }
}

fn of_gate(gate: &GateRun) -> Entry {
    let (mark, file) = (Some(glyphs::of_gate(gate.state)), Some(gate.log.clone()));
    Entry { mark, file, indent: "  ", ..Entry::file(&gate.log, &gate_name(gate), "") }
}

/// Only for a check that has an output of its own.
fn of_check(check: &Check) -> Option<Entry> {
    let log = check.log.as_ref().filter(|log| log.contains("/proof"))?;
    let (mark, file) = (Some(glyphs::of_check(check.state)), Some(log.clone()));
    Some(Entry {
        mark,
        file,
        indent: "  ",
        ..Entry::file(log, &word(check.kind).replace('_', " "), &check.detail)
    })
}

pub fn checks(task: &Task) -> impl Iterator<Item = &Check> {
    task.proof.iter().flat_map(|proof| &proof.checks)
}

pub fn running_check(task: &Task) -> Option<&Check> {
    checks(task).find(|check| check.state == CheckState::Running)
}

/// The artifact that says why the attempt failed, or else what its checks found.
pub fn failure_or_findings(task: &Task) -> Option<&String> {
    task.failure_report.as_ref().or_else(|| task.proof.as_ref()?.report.as_ref())
}

pub fn grade_phrase(grade: Grade) -> (Role, String) {
    let role = match grade {
        Grade::Proved => Role::Success,
        Grade::Unbroken => Role::Text,
        Grade::Unchecked => Role::Attention,
    };
    (role, word(grade))
}

/// What has landed and what needs the operator, then `more`. Counts of nothing are left out.
pub(super) fn tally(view: &View, more: Vec<(usize, Role, &str)>) -> Phrase {
    let in_state = |state| view.tasks.values().filter(|task| task.state == state).count();
    let questions = view.open_questions().count();
    let counts = [
        (in_state(TaskState::Landed), Role::Success, "landed"),
        (in_state(TaskState::Done), Role::Success, "done"),
        (questions, Role::Attention, if questions == 1 { "needs you" } else { "need you" }),
    ];
    let counts = counts.into_iter().chain(more).filter(|(count, ..)| *count > 0);
    with_dots(counts.map(|(count, role, what)| (role, format!("{count} {what}"))))
}

pub fn attempt_key(task: &Task) -> String {
    format!("{}/attempt-{}", task.key, task.attempt)
}

/// Whether the step belongs to an attempt that is over, so that no resume comes back to it.
pub fn is_left_behind(view: &View, step: &Step) -> bool {
    let Some(task) = view.tasks.get(owner(&step.key)) else { return false };
    let mut over = 1..task.attempt + u32::from(task.state == TaskState::Failed);
    matches!(task.state, TaskState::Landed | TaskState::Done | TaskState::Skipped)
        || over.any(|number| is_under(&step.key, &format!("{}/attempt-{number}", task.key)))
}

pub fn is_busy(task: &Task) -> bool {
    matches!(
        task.state,
        TaskState::Working
            | TaskState::Gating
            | TaskState::Proving
            | TaskState::Validating
            | TaskState::Landing
    )
}

/// Whether a question about this attempt is open.
pub fn is_asked(view: &View, task: &Task) -> bool {
    view.open_questions().any(|asked| is_under(&asked.question.key, &attempt_key(task)))
}

pub fn mark(view: &View, task: &Task) -> Mark {
    match task.state {
        _ if is_asked(view, task) => (glyphs::QUESTION, Role::Attention),
        TaskState::Pending => glyphs::of_step(StepState::Pending),
        TaskState::Waiting => (glyphs::HELD, Role::Attention),
        TaskState::Landed
            if view
                .reviews
                .get(&task.key)
                .is_some_and(|review| matches!(review.decision, Decision::Revert | Decision::Redo)) =>
        {
            (glyphs::STOPPED, Role::Attention)
        }
        TaskState::Landed | TaskState::Done => glyphs::of_step(StepState::Done),
        TaskState::Failed => glyphs::of_step(StepState::Failed),
        TaskState::Skipped => (glyphs::STOPPED, Role::Muted),
        _ if view.closed => glyphs::of_step(StepState::Interrupted),
        _ => glyphs::of_step(StepState::Running),
    }
}

fn is_setting_up_for_worker(view: &View, task: &Task) -> bool {
    let worker = view.steps.get(&format!("{}/worker", attempt_key(task)));
    task.gates.first().is_some_and(|gate| gate.id == SETUP)
        && worker.is_none_or(|step| step.state != StepState::Done)
}

pub fn gate_name(gate: &GateRun) -> String {
    if gate.id == SETUP { "set-up".to_owned() } else { format!("gate {}", gate.id) }
}

/// How the attempt stands with the worker, the gates, the proof, the validator and the landing.
pub fn way(view: &View, task: &Task) -> [Mark; 5] {
    let reached = match task.state {
        TaskState::Pending | TaskState::Working => 0,
        TaskState::Gating => usize::from(!is_setting_up_for_worker(view, task)),
        TaskState::Proving => 2,
        TaskState::Validating => 3,
        TaskState::Landed | TaskState::Done => 5,
        _ if task.gates.iter().any(|gate| gate.state == GateState::Failed) => 1,
        _ if task.verdict.as_ref().is_some_and(|verdict| verdict.pass) => 4,
        _ if view.steps.contains_key(&format!("{}/validator", attempt_key(task))) => 3,
        _ if task.proof.is_some() => 2,
        _ => 0,
    };
    let is_revert = task.commit.is_some() && task.verdict.is_none();
    let here = match task.state {
        _ if task.failure_report.is_some() => glyphs::of_step(StepState::Failed),
        _ => mark(view, task),
    };
    std::array::from_fn(|station| match station.cmp(&reached) {
        std::cmp::Ordering::Less if station == 2 && task.findings().next().is_some() => {
            glyphs::of_check(CheckState::Found)
        }
        std::cmp::Ordering::Less
            if station == 2 && checks(task).next().is_none()
                || station == 4 && task.commit.is_none()
                || matches!(station, 0 | 3) && is_revert =>
        {
            glyphs::of_check(CheckState::Noted)
        }
        std::cmp::Ordering::Less => glyphs::of_step(StepState::Done),
        std::cmp::Ordering::Equal => here,
        std::cmp::Ordering::Greater => glyphs::of_step(StepState::Pending),
    })
}

/// The gate whose output says most: the one that runs, else one that failed, else the last.
pub fn telling_gate(task: &Task) -> Option<&GateRun> {
    let first_in = |state| task.gates.iter().find(|gate| gate.state == state);
    [GateState::Running, GateState::Failed, GateState::Warned]
        .into_iter()
        .find_map(first_in)
        .or(task.gates.last())
}

/// As git shows it.
pub fn short_commit(task: &Task) -> Option<String> {
    task.commit.as_ref().map(|commit| commit.chars().take(7).collect())
}
