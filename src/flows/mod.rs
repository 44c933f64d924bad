//! The workflows, each a plain async function over the durable context.

pub mod autodev;
pub mod background;
pub mod goal;
pub mod graph;
pub mod panes;
pub mod river;
pub mod task;
pub mod work;

use self::autodev::Autodev;
use self::goal::Goal;
use self::graph::Graph;
use self::panes::Panes;
use self::river::River;
use self::work::Work;
use crate::engine::{Context, Definition, Flow, Need};
use crate::problem::Result;
use crate::store::event::Kind;

/// A run's workflow, read back from its frozen definition.
pub enum Program {
    Graph(Graph),
    River(River),
    Goal(Goal),
    Work(Work),
    Panes(Panes),
    Autodev(Box<Autodev>),
}

impl Program {
    pub fn load(kind: Kind, definition: Definition) -> Result<Self> {
        match kind {
            Kind::Graph => Graph::load(definition).map(Self::Graph),
            Kind::River => River::load(definition).map(Self::River),
            Kind::Goal => Goal::load(definition).map(Self::Goal),
            Kind::Panes => Panes::load(definition).map(Self::Panes),
            Kind::Work => Work::load(definition).map(Self::Work),
            Kind::Autodev => Autodev::load(definition).map(Box::new).map(Self::Autodev),
        }
    }

    pub fn needs(&self) -> Vec<Need> {
        match self {
            Self::Graph(graph) => graph.needs(),
            Self::River(river) => river.needs(),
            Self::Goal(goal) => goal.needs(),
            Self::Work(work) => work.needs(),
            Self::Panes(_) => Vec::new(),
            Self::Autodev(autodev) => autodev.needs(),
        }
    }

    /// Each is boxed, or every runner would copy the largest of them up its stack.
    pub async fn run(&self, ctx: &Context) -> Flow {
        match self {
            Self::Graph(graph) => Box::pin(graph.run(ctx)).await,
            Self::River(river) => Box::pin(river.run(ctx)).await,
            Self::Goal(goal) => Box::pin(goal.run(ctx)).await,
            Self::Work(work) => Box::pin(work.run(ctx)).await,
            Self::Panes(panes) => Box::pin(panes.run(ctx)).await,
            Self::Autodev(autodev) => Box::pin(autodev.run(ctx)).await,
        }
    }
}
