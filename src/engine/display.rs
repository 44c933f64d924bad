//! What a workflow shows the operator: its stages, facts, notices and result. A replay shows nothing twice.

use std::collections::HashSet;

use serde::Serialize;
use serde_json::json;

use super::interrupt::Interrupt;
use super::redact::redacted;
use super::scope::Scope;
use crate::store::event::{Event, PlannedStep, Stage};
use crate::store::fact::{Fact, Plan};

pub struct Display<'a>(&'a Scope);

impl Scope {
    pub fn show(&self) -> Display<'_> {
        Display(self)
    }
}

impl Display<'_> {
    /// Stages that are to come.
    pub fn stages(&self, stages: impl IntoIterator<Item = Stage>) -> Result<(), Interrupt> {
        let run = &self.0.run;
        let stages = stages.into_iter().map(|stage| self.full_stage(stage));
        let stages: Vec<Stage> = stages.filter(|stage| !run.view().stages.contains_key(&stage.id)).collect();
        if stages.is_empty() { Ok(()) } else { run.record(Event::Planned { stages }) }
    }

    /// Puts `stages` in after the stage `earlier`: what waited for that now waits for the last of them.
    pub fn stages_after(&self, earlier: &str, stages: Vec<Stage>) -> Result<(), Interrupt> {
        let (run, earlier) = (&self.0.run, self.0.full_name(earlier));
        let mut stages: Vec<Stage> = stages.into_iter().map(|stage| self.full_stage(stage)).collect();
        let last = stages.last().map(|stage| stage.id.clone());
        let Some(last) = last.filter(|id| !run.view().stages.contains_key(id)) else { return Ok(()) };
        for stage in run.view().stages.values().filter(|stage| stage.after.contains(&earlier)) {
            let after =
                stage.after.iter().map(|id| if *id == earlier { &last } else { id }).cloned().collect();
            stages.push(Stage { after, ..stage.clone() });
        }
        run.record(Event::Planned { stages })
    }

    /// Adds `step` to the end of the lane that holds the step `beside`.
    pub fn step(&self, beside: &str, step: PlannedStep) -> Result<(), Interrupt> {
        let (run, beside, step) = (&self.0.run, self.0.full_name(beside), self.full_step(step));
        let holds = |lane: &Vec<PlannedStep>, key: &str| lane.iter().any(|planned| planned.key == key);
        let stage = run
            .view()
            .stages
            .values()
            .rfind(|stage| stage.lanes.iter().any(|lane| holds(lane, &beside)))
            .cloned();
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
            section: section.or(self.0.prefix.strip_suffix('/').map(str::to_owned)),
            after: after.iter().map(|id| self.0.full_name(id)).collect(),
            lanes: lanes.into_iter().map(lane).collect(),
        }
    }

    fn full_step(&self, PlannedStep { key, role, output }: PlannedStep) -> PlannedStep {
        PlannedStep { key: self.0.full_name(&key), role, output: output.map(|name| self.0.full_name(&name)) }
    }
}
