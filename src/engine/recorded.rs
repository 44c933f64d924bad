//! What a scope can read back from the log.

use serde::de::DeserializeOwned;

use super::context::decode;
use super::interrupt::Interrupt;
use super::scope::Scope;
use crate::formats::source::PROMPT;
use crate::store::fact::{Fact, Plan, Task};
use crate::store::folder::ACTIVITY;
use crate::store::workflow_fact::WorkflowFact;
use crate::text;

pub struct Recorded<'a>(&'a Scope);

impl Scope {
    pub fn recorded(&self) -> Recorded<'_> {
        Recorded(self)
    }
}

impl Recorded<'_> {
    pub fn has_effect(&self, key: &str) -> bool {
        self.0.run.view().effects.contains_key(&self.0.full_name(key))
    }

    pub fn effect<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Interrupt> {
        self.0.run.view().effects.get(&self.0.full_name(key)).map(|value| decode(key, value)).transpose()
    }

    /// Whether the step will not run again.
    pub fn has_finished(&self, key: &str) -> bool {
        self.0.run.view().steps.get(&self.0.full_name(key)).is_some_and(|step| step.finish.is_some())
            || self.has_effect(&format!("{key}/failed"))
    }

    /// The model that ran the step, or its agent where no model is known.
    pub fn author(&self, key: &str) -> String {
        let view = self.0.run.view();
        view.steps
            .get(&self.0.full_name(key))
            .and_then(|step| step.model.clone().or(step.agent.clone()))
            .unwrap_or_default()
    }

    /// The reasoning and tool use that the agent of a finished step showed, unless it is too long to quote.
    pub fn activity(&self, key: &str) -> Option<String> {
        let call = self.0.run.view().steps.get(&self.0.full_name(key))?.call()?;
        PROMPT.read(&self.0.run.folder.join(call).join(ACTIVITY)).ok().map(|bytes| text::decode(&bytes))
    }

    pub fn has_fact(&self, key: &str) -> bool {
        self.0.run.view().facts.contains_key(&self.0.full_name(key))
    }

    pub fn fact<T: WorkflowFact + Clone>(&self, key: &str) -> Option<T> {
        self.0.run.view().facts.get(&self.0.full_name(key)).and_then(Fact::get).cloned()
    }

    /// The task as the operator last saw it.
    pub fn task(&self, key: &str) -> Option<Task> {
        let task = self.0.run.view().tasks.get(&self.0.full_name(key))?.clone();
        Some(task.renamed(|name| name.strip_prefix(&self.0.prefix).unwrap_or(name).to_owned()))
    }

    pub fn plans(&self) -> Vec<Plan> {
        self.0.run.view().plans.values().cloned().collect()
    }

    pub fn checkpoint<T: DeserializeOwned>(&self) -> Result<Option<T>, Interrupt> {
        self.0.run.view().checkpoint.as_ref().map(|state| decode("checkpoint", state)).transpose()
    }

    /// One of the workflow's own caps. A resume may raise it, so decide on it only inside an effect.
    pub fn limit(&self, name: &str) -> Option<u32> {
        self.0.limits.as_ref().unwrap_or(&self.0.run.view().limits).count(name)
    }
}
