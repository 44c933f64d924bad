//! The workflows, each a plain async function over the durable context.

pub mod graph;

use self::graph::Graph;
use crate::engine::{Context, Definition, Flow, Need};
use crate::problem::Result;
use crate::store::event::Kind;

/// A run's workflow, read back from its frozen definition.
pub enum Program {
    Graph(Graph),
}

impl Program {
    pub fn load(kind: Kind, definition: Definition) -> Result<Self> {
        match kind {
            Kind::Graph => Graph::load(definition).map(Self::Graph),
        }
    }

    pub fn needs(&self) -> Vec<Need> {
        match self {
            Self::Graph(graph) => graph.needs(),
        }
    }

    pub async fn run(&self, ctx: &Context) -> Flow {
        match self {
            Self::Graph(graph) => graph.run(ctx).await,
        }
    }
}
