//! What a workflow shows the operator: its stages, facts, notices and result. A replay shows nothing twice.

use std::collections::HashSet;

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::json;

use super::interrupt::Interrupt;
use super::redact::redacted;
use super::scope::Scope;
use crate::store::event::{Event, PlannedStep, Stage};
use crate::store::fact::{Fact, Plan};
use crate::store::view::{View, is_under};

pub struct Display<'a>(&'a Scope);

impl Scope {
    pub fn show(&self) -> Display<'_> {
        Display(self)
    }
}

impl Display<'_> {
    /// Stages that are to come.
    pub fn stages(&self, stages: impl IntoIterator<Item = Stage>) -> Result<(), Interrupt> {
        let (run, caller) = (&self.0.run, self.0.prefix.strip_suffix('/'));
        let stages = stages.into_iter().map(|stage| self.full_stage(stage));
        let mut stages: Vec<Stage> =
            stages.filter(|stage| !run.view().stages.contains_key(&stage.id)).collect();
        if let Some(caller) = caller.filter(|_| !stages.is_empty()) {
            nest(&run.view(), caller, &mut stages);
        }
        if stages.is_empty() { Ok(()) } else { run.record(Event::Planned { stages }) }
    }

    /// The parts of the step `key`, as a stage that follows that step's.
    pub fn parts(&self, key: &str, label: String, lanes: Vec<Vec<PlannedStep>>) -> Result<(), Interrupt> {
        let (run, stage) =
            (&self.0.run, Stage { id: format!("{key}/parts"), label, lanes, ..Stage::default() });
        let (key, stage) = (self.0.full_name(key), self.full_stage(stage));
        let firsts = |stage: &Stage| stage.lanes.iter().map(|lane| lane.first().cloned()).collect::<Vec<_>>();
        if run.view().stages.get(&stage.id).is_some_and(|known| firsts(known) == firsts(&stage)) {
            return Ok(());
        }
        let section = holder(&run.view(), &key).and_then(|holder| holder.section.clone());
        let mut stages = vec![Stage { section, ..stage }];
        nest(&run.view(), &key, &mut stages);
        run.record(Event::Planned { stages })
    }

    /// Puts `stages` in after the stage `earlier` and its parts: what waited for those now waits for the last of them.
    pub fn stages_after(&self, earlier: &str, stages: Vec<Stage>) -> Result<(), Interrupt> {
        let (run, earlier) = (&self.0.run, self.0.full_name(earlier));
        let mut stages: Vec<Stage> = stages.into_iter().map(|stage| self.full_stage(stage)).collect();
        let last = stages.last().map(|stage| stage.id.clone());
        let Some(last) = last.filter(|id| !run.view().stages.contains_key(id)) else { return Ok(()) };
        let view = run.view();
        let family = family(&view, &earlier);
        let is_awaited = |id: &&str| {
            family
                .iter()
                .filter_map(|part| view.stages.get(*part))
                .any(|part| part.after.iter().any(|after| after == id))
        };
        stages[0].after = family.iter().filter(|id| !is_awaited(id)).map(|&id| id.to_owned()).collect();
        stages.extend(followers(&view, &family, |id| family.contains(&id), &last));
        drop(family);
        drop(view);
        run.record(Event::Planned { stages })
    }

    /// Adds `step` to the end of the lane that holds the step `beside`.
    pub fn step(&self, beside: &str, step: PlannedStep) -> Result<(), Interrupt> {
        let (run, beside, step) = (&self.0.run, self.0.full_name(beside), self.full_step(step));
        let stage = holder(&run.view(), &beside).cloned();
        let Some(mut stage) = stage else { return Ok(()) };
        match stage.lanes.iter_mut().find(|lane| holds(lane, &beside) && !holds(lane, &step.key)) {
            Some(lane) => lane.push(step),
            None => return Ok(()),
        }
        run.record(Event::Planned { stages: vec![stage] })
    }

    /// A fact of the workflow's progress, once for each `key` and fact.
    pub fn fact(&self, key: &str, fact: impl Into<Fact>) -> Result<(), Interrupt> {
        let fact = redacted(match fact.into() {
            Fact::Task(task) => Fact::Task(task.renamed(|name| self.0.full_name(name))),
            other => other,
        });
        let (run, key) = (&self.0.run, self.0.full_name(key));
        let is_told = run.view().facts.get(&key) == Some(&fact);
        if is_told { Ok(()) } else { run.record(Event::Told { key, fact }) }
    }

    pub fn notice(&self, text: String) -> Result<(), Interrupt> {
        self.0.run.notice(text)
    }

    /// The `result` of the status object so far, which no child workflow sets. `key` keeps a replay from setting
    /// an earlier one again.
    pub fn result(&self, key: &str, result: impl Serialize) -> Result<(), Interrupt> {
        let (run, result) = (&self.0.run, redacted(json!(result)));
        if !self.0.is_root() || run.view().effects.get(key) == Some(&result) {
            return Ok(());
        }
        run.record(Event::Result { key: key.to_owned(), value: result })
    }

    /// All that a scan found. Only its difference from the last is recorded.
    pub fn plans(&self, plans: Vec<Plan>) -> Result<(), Interrupt> {
        let (run, plans) = (&self.0.run, redacted(plans));
        let files: HashSet<&String> = plans.iter().map(|plan| &plan.file).collect();
        let gone: Vec<String> =
            run.view().plans.keys().filter(|file| !files.contains(file)).cloned().collect();
        let changed: Vec<Plan> =
            plans.iter().filter(|plan| run.view().plans.get(&plan.file) != Some(plan)).cloned().collect();
        if gone.is_empty() && changed.is_empty() {
            Ok(())
        } else {
            self.fact("scan", Fact::Scan { changed, gone })
        }
    }

    fn full_stage(&self, Stage { id, label, section, after, lanes }: Stage) -> Stage {
        let lane = |lane: Vec<PlannedStep>| lane.into_iter().map(|step| self.full_step(step)).collect();
        Stage {
            id: self.0.full_name(&id),
            label,
            section: section.or_else(|| self.caller_name()),
            after: after.iter().map(|id| self.0.full_name(id)).collect(),
            lanes: lanes.into_iter().map(lane).collect(),
        }
    }

    /// Of the step that runs this child workflow: its label, such as its item, or else its key.
    fn caller_name(&self) -> Option<String> {
        let key = self.0.prefix.strip_suffix('/')?;
        Some(self.0.run.view().label_of(key).map_or(key, String::as_str).to_owned())
    }

    fn full_step(&self, step: PlannedStep) -> PlannedStep {
        let output = step.output.map(|name| self.0.full_name(&name));
        PlannedStep { key: self.0.full_name(&step.key), output, ..step }
    }
}

fn holds(lane: &[PlannedStep], key: &str) -> bool {
    lane.iter().any(|planned| planned.key == key)
}

fn holder<'a>(view: &'a View, key: &str) -> Option<&'a Stage> {
    view.stages.values().rfind(|stage| stage.lanes.iter().any(|lane| holds(lane, key)))
}

/// The id of a stage, and those of the stages that hold the parts of its steps.
fn family<'a>(view: &'a View, id: &'a str) -> IndexSet<&'a str> {
    let steps = view.stages.get(id).into_iter().flat_map(|stage| stage.lanes.iter().flatten());
    let keys: HashSet<&str> = steps.map(|step| step.key.as_str()).collect();
    let is_part = |id: &&str| id.match_indices('/').any(|(end, _)| keys.contains(&id[..end]));
    [id].into_iter().chain(view.stages.keys().map(String::as_str).filter(is_part)).collect()
}

/// The stages that wait for one of `family`, changed to wait for `last` in place of those that it `replaces`.
fn followers(
    view: &View,
    family: &IndexSet<&str>,
    replaces: impl Fn(&str) -> bool,
    last: &String,
) -> Vec<Stage> {
    let follows =
        |stage: &&Stage| !family.contains(&*stage.id) && stage.after.iter().any(|id| family.contains(&**id));
    let moved = |stage: &Stage| Stage {
        after: stage.after.iter().filter(|id| !replaces(id)).chain([last]).cloned().collect(),
        ..stage.clone()
    };
    view.stages.values().filter(follows).map(moved).collect()
}

/// Has `stages`, which are parts of the step `caller`, follow that step's stage, or the parts of the steps before it
/// in its lane. Adds the stages that waited for that one, which now wait for the last part.
fn nest(view: &View, caller: &str, stages: &mut Vec<Stage>) {
    let Some((holder, last)) = holder(view, caller).zip(stages.last().map(|stage| stage.id.clone())) else {
        return;
    };
    let (family, lane) = (family(view, &holder.id), holder.lanes.iter().find(|lane| holds(lane, caller)));
    let is_in_lane = |id: &str| lane.into_iter().flatten().any(|step| is_under(id, &step.key));
    let is_earlier = |id: &&&str| is_in_lane(id) && stages.iter().all(|stage| stage.id != **id);
    let earlier = family.iter().rfind(is_earlier).map_or(holder.id.clone(), |&id| id.to_owned());
    stages
        .iter_mut()
        .filter(|stage| stage.after.is_empty())
        .for_each(|stage| stage.after.push(earlier.clone()));
    stages.extend(followers(view, &family, |id| id == holder.id || is_in_lane(id), &last));
}
