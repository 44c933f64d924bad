//! The workflows, and the parts that they share.

mod approval;
pub mod autodev;
pub mod background;
mod condense;
#[cfg(test)]
mod example;
pub mod github;
pub mod goal;
pub mod graph;
pub mod panes;
pub mod plan;
mod planner;
pub mod rework;
pub mod river;
mod rows;
mod schedule;
pub mod task;
pub mod work;

use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::engine::{Definition, Digest, Interrupt, RoleRequirement, Scope, Workflow};
use crate::problem::{ProblemKind, Result};
use crate::store::fact::Fact;
use crate::store::status::Status;
use crate::store::view::View;
use crate::text::one_line;

static WORKFLOWS: &[Registered] = &[
    Registered::of::<graph::Graph>(),
    Registered::of::<river::River>(),
    Registered::of::<goal::Goal>(),
    Registered::of::<work::Work>(),
    Registered::of::<autodev::Autodev>(),
    Registered::of::<plan::Plan>(),
    Registered::of::<rework::Rework>(),
    Registered::of::<panes::Panes>(),
];

/// A [`Workflow`] as it is found by a stored run's kind.
pub struct Registered {
    kind: &'static str,
    pub is_endless: bool,
    pub has_agents: bool,
    load: fn(Definition) -> Result<Box<dyn Loaded>>,
    pub digest: fn(&View) -> Digest,
    pub narrate: fn(&Fact, Timestamp, &View) -> Option<String>,
    pub closing_lines: fn(&Status) -> Vec<String>,
}

impl Registered {
    const fn of<W: Workflow>() -> Self {
        Self {
            kind: W::KIND,
            is_endless: W::IS_ENDLESS,
            has_agents: W::HAS_AGENTS,
            load: |definition| Ok(Box::new(W::load(definition)?)),
            digest: W::digest,
            narrate: W::narrate,
            closing_lines: W::closing_lines,
        }
    }
}

/// A workflow of any kind, read back from its frozen definition.
pub trait Loaded {
    fn required_roles(&self) -> Vec<RoleRequirement>;

    fn start<'a>(&'a self, scope: &'a Scope) -> LocalBoxFuture<'a, Result<Value, Interrupt>>;
}

impl<W: Workflow> Loaded for W {
    fn required_roles(&self) -> Vec<RoleRequirement> {
        self.roles()
    }

    fn start<'a>(&'a self, scope: &'a Scope) -> LocalBoxFuture<'a, Result<Value, Interrupt>> {
        Box::pin(async {
            github::publishing(scope, Box::pin(self.run(scope))).await.map(|output| json!(output))
        })
    }
}

pub fn find(kind: &str) -> Option<&'static Registered> {
    WORKFLOWS.iter().find(|workflow| workflow.kind == kind)
}

pub fn load(kind: &str, definition: Definition) -> Result<Box<dyn Loaded>> {
    match find(kind) {
        Some(workflow) => (workflow.load)(definition),
        None => ProblemKind::TooNew
            .refuse(format!("this watchdeck has no workflow `{}`", one_line(kind, 60)), "upgrade watchdeck"),
    }
}
