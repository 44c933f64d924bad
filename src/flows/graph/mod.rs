//! Turn graphs. Agents pass work only through files, so that none is swayed by another.

mod actions;
mod beads;
mod cap;
mod change;
mod children;
mod code;
mod definition;
mod evaluation;
pub mod facts;
mod for_each;
pub mod import;
mod iterations;
mod outline;
mod phases;
mod results;
mod rounds;
mod router;
mod turns;

use serde::Serialize;

use self::beads::Beads;
use self::code::Code;
use self::definition::Route;
pub use self::definition::{Choice, Graph, Input};
use self::evaluation::Evaluation;
use self::facts::Iteration;
use self::results::Results;
pub use self::router::Level;
use crate::engine::{self, Definition, Digest, Environment, Interrupt, Launch, RoleRequirement, Scope};
use crate::formats::workflow::{INPUT, MAX_STEPS, Workflow};
use crate::problem::{Problem, Result};
use crate::store::view::View;

#[derive(Serialize)]
pub struct Output {
    /// The artifact that the graph was for, once it is written.
    #[serde(rename = "final")]
    pub file: Option<String>,
    pub complexity: Option<Level>,
    /// Of the last evaluation.
    pub confidence: Option<f64>,
    pub iterations: Option<u32>,
}

/// A workflow that is being run.
#[derive(Clone, Copy)]
struct Run<'a> {
    scope: &'a Scope,
    workflow: &'a Workflow,
    level: Option<Level>,
    results: &'a Results,
    code: Option<&'a Code<'a>>,
    has_input: bool,
    /// How many items a `for_each` may have. Those that enclose it have taken their share.
    room: usize,
}

#[derive(Clone, Copy, Default)]
struct Confidence {
    value: f64,
    /// Of a loop.
    iterations: Option<u32>,
}

impl engine::Workflow for Graph {
    const KIND: &str = "graph";
    type Input = Input;
    type Output = Output;

    async fn launch(input: Input, environment: &Environment<'_>) -> Result<Launch> {
        input.freeze(environment).await
    }

    fn load(definition: Definition) -> Result<Self> {
        Self::read(definition)
    }

    fn roles(&self) -> Vec<RoleRequirement> {
        self.required_roles()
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
        let code = match &self.code {
            Some(config) => Some(Code::open(scope, config).await?),
            None => None,
        };
        let (results, has_input) = (Results::default(), !scope.read(INPUT).await?.trim().is_empty());
        if let Some(imported) = &self.imported {
            imported.adopt(scope, workflow).await?;
        }
        let run = Run {
            scope,
            workflow,
            level,
            results: &results,
            code: code.as_ref(),
            has_input,
            room: MAX_STEPS,
        };
        let confidence = phases::run(run, Some(&beads)).await?;
        beads.close_epic().await?;
        if let Some(imported) = &self.imported {
            imported.hand_back(run).await?;
        }
        Ok(Output { file: Some(results.file(&workflow.output)), ..Output::so_far(level, confidence) })
    }

    fn digest(view: &View) -> Digest {
        let line = |Iteration { number, confidence, threshold, reason, .. }: &Iteration| {
            (format!("Iteration {number}: confidence {confidence}, needs {threshold}"), reason.clone())
        };
        let iteration: Option<&Iteration> = view.facts_of().next_back();
        let evaluated = view.facts_of().next_back().map(|evaluation: &Evaluation| evaluation.reason.clone());
        Digest {
            progress: iteration.map(line),
            answer: view.result["final"].as_str().map(str::to_owned),
            confidence: view.result["confidence"].as_f64(),
            reservations: evaluated.or(iteration.map(|last| last.reason.clone())).into_iter().collect(),
            ..Digest::default()
        }
    }
}

impl Run<'_> {
    async fn check_files(&self, names: impl Iterator<Item = &str>) -> Result<(), Interrupt> {
        for file in names.filter_map(|name| self.results.get(name).file.clone()) {
            self.scope.edits().intact(&file).await?;
        }
        Ok(())
    }
}

impl Output {
    fn so_far(complexity: Option<Level>, confidence: Option<Confidence>) -> Self {
        let iterations = confidence.and_then(|confidence| confidence.iterations);
        Self { file: None, complexity, confidence: confidence.map(|confidence| confidence.value), iterations }
    }
}
