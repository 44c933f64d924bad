//! Turn graphs. Agents pass work only through files, so that none is swayed by another.

mod beads;
mod change;
mod definition;
pub mod facts;
mod iterations;
mod phases;
mod router;
mod turns;

use serde::Serialize;

use self::beads::Beads;
use self::definition::Route;
pub use self::definition::{Choice, Graph, Input};
use self::facts::Iteration;
pub use self::router::Level;
use crate::engine::{self, Definition, Digest, Environment, Interrupt, Launch, RoleRequirement, Scope};
use crate::formats::workflow::Workflow;
use crate::problem::{Problem, Result};
use crate::store::view::View;

#[derive(Serialize)]
pub struct Output {
    /// The artifact that the graph was for, once it is written.
    #[serde(rename = "final")]
    pub file: Option<String>,
    pub complexity: Option<Level>,
    /// Of the last loop.
    pub confidence: Option<f64>,
    pub iterations: Option<u32>,
}

/// A workflow that is being run.
#[derive(Clone, Copy)]
struct Run<'a> {
    scope: &'a Scope,
    workflow: &'a Workflow,
    level: Option<Level>,
}

/// A loop's latest confidence, and how often it has run.
#[derive(Clone, Copy)]
struct LoopResult {
    confidence: f64,
    iterations: u32,
}

impl engine::Workflow for Graph {
    const KIND: &str = "graph";
    type Input = Input;
    type Output = Output;

    async fn launch(input: Input, environment: &Environment<'_>) -> Result<Launch> {
        input.freeze(environment.library)
    }

    fn load(definition: Definition) -> Result<Self> {
        Self::read(definition)
    }

    fn roles(&self) -> Vec<RoleRequirement> {
        self.route.roles()
    }

    async fn run(&self, scope: &Scope) -> Result<Output, Interrupt> {
        let (level, workflow, after) = match &self.route {
            Route::Fixed { level, workflow } => (*level, workflow, Vec::new()),
            Route::Routed(workflows) => {
                scope.show().result("result/unrouted", Output::so_far(None, None))?;
                let level = router::route(scope).await?;
                let unknown = || Problem::new("this run was launched without that level", "start a new run");
                (Some(level), workflows.get(&level).ok_or_else(unknown)?, vec![router::stage().id])
            }
        };
        scope.show().result("result/start", Output::so_far(level, None))?;
        scope.show().stages(phases::stages(workflow, &after))?;

        let beads = Beads::open(scope, workflow, self.epic.as_deref()).await?;
        let loop_result = phases::run(Run { scope, workflow, level }, &beads).await?;
        // A file that was changed or deleted since its step wrote it must not pass as the result.
        for name in workflow.phases.iter().flat_map(|phase| phase.files()) {
            scope.edits().intact(name).await?;
        }
        beads.close_epic().await?;
        Ok(Output { file: Some(workflow.output.clone()), ..Output::so_far(level, loop_result) })
    }

    fn digest(view: &View) -> Digest {
        let line = |Iteration { number, confidence, threshold, reason, .. }: &Iteration| {
            (format!("Iteration {number}: confidence {confidence}, needs {threshold}"), reason.clone())
        };
        Digest { progress: view.facts_of().next_back().map(line), ..Digest::default() }
    }
}

impl Output {
    fn so_far(complexity: Option<Level>, loop_result: Option<LoopResult>) -> Self {
        let (confidence, iterations) = loop_result.map(|last| (last.confidence, last.iterations)).unzip();
        Self { file: None, complexity, confidence, iterations }
    }
}
