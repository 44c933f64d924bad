//! What a flow shows the operator: its stages, facts, notices and result. A replay shows nothing twice.

use std::collections::HashSet;

use serde_json::Value;

use super::context::Context;
use super::halt::Flow;
use super::redact::redacted;
use crate::store::event::{Event, PlannedStep, Stage};
use crate::store::fact::{Fact, Pane, Plan, Task};

impl Context {
    /// Shows the operator stages that are to come.
    pub fn plan(&self, stages: impl IntoIterator<Item = Stage>) -> Flow {
        let stages: Vec<Stage> =
            stages.into_iter().filter(|stage| !self.view().stages.contains_key(&stage.id)).collect();
        if stages.is_empty() { Ok(()) } else { self.record(Event::Planned { stages }) }
    }

    /// Puts `stages` in after the stage `earlier`: what waited for that now waits for the last of them.
    pub fn plan_after(&self, earlier: &str, mut stages: Vec<Stage>) -> Flow {
        let last = stages.last().map(|stage| stage.id.clone());
        let Some(last) = last.filter(|id| !self.view().stages.contains_key(id)) else { return Ok(()) };
        for stage in self.view().stages.values().filter(|stage| stage.after.iter().any(|id| id == earlier)) {
            let after =
                stage.after.iter().map(|id| if id == earlier { &last } else { id }).cloned().collect();
            stages.push(Stage { after, ..stage.clone() });
        }
        self.record(Event::Planned { stages })
    }

    /// Adds `step` to the end of the lane that holds the step `beside`.
    pub fn plan_more(&self, beside: &str, step: PlannedStep) -> Flow {
        let holds = |lane: &Vec<PlannedStep>, key: &str| lane.iter().any(|planned| planned.key == key);
        let stage =
            self.view().stages.values().find(|stage| stage.lanes.iter().any(|l| holds(l, beside))).cloned();
        let Some(mut stage) = stage else { return Ok(()) };
        match stage.lanes.iter_mut().find(|lane| holds(lane, beside) && !holds(lane, &step.key)) {
            Some(lane) => lane.push(step),
            None => return Ok(()),
        }
        self.record(Event::Planned { stages: vec![stage] })
    }

    /// Shows the operator a fact of the flow's progress, once for each `key` and fact.
    pub fn tell(&self, key: &str, fact: Fact) -> Flow {
        let fact = redacted(fact);
        let is_told = self.view().facts.get(key) == Some(&fact);
        if is_told { Ok(()) } else { self.record(Event::Told { key: key.to_owned(), fact }) }
    }

    pub fn told(&self, key: &str) -> Option<Fact> {
        self.view().facts.get(key).cloned()
    }

    /// The task as the operator last saw it.
    pub fn task(&self, key: &str) -> Option<Task> {
        self.view().tasks.get(key).cloned()
    }

    /// The pane as the operator last saw it.
    pub fn pane(&self, id: &str) -> Option<Pane> {
        self.view().panes.get(id).cloned()
    }

    pub fn notice(&self, text: String) -> Flow {
        Ok(self.ledger.borrow_mut().notice(text)?)
    }

    /// Sets the `result` of the status object. `key` keeps a replay from setting an earlier one again.
    pub fn report(&self, key: &str, result: Value) -> Flow {
        let result = redacted(result);
        if self.view().actions.get(key) == Some(&result) {
            return Ok(());
        }
        self.record(Event::Result { key: key.to_owned(), value: result })
    }

    /// Shows all that a scan found. Only its difference from the last is recorded.
    pub fn tell_plans(&self, plans: Vec<Plan>) -> Flow {
        let plans = redacted(plans);
        let files: HashSet<&String> = plans.iter().map(|plan| &plan.file).collect();
        let gone: Vec<String> =
            self.view().plans.keys().filter(|file| !files.contains(file)).cloned().collect();
        let changed: Vec<Plan> =
            plans.iter().filter(|plan| self.view().plans.get(&plan.file) != Some(plan)).cloned().collect();
        if gone.is_empty() && changed.is_empty() {
            Ok(())
        } else {
            self.tell("scan", Fact::Scan { changed, gone })
        }
    }

    pub fn plans(&self) -> Vec<Plan> {
        self.view().plans.values().cloned().collect()
    }
}
