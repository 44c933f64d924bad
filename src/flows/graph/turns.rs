//! Running turns: steps in order or side by side, each of which may be skipped, repeated or run for each item.

use serde::Serialize;

use super::actions::{Call, Context, calls};
use super::results::{Ended, Reading, Variables};
use super::{Run, for_each, rounds};
use crate::engine::Interrupt;
use crate::formats::workflow::{INPUT, Step, Turn};
use crate::store::event::{PlannedStep, Stage};

pub struct Turns<'a> {
    pub turns: &'a [Turn],
    /// Of their stages' ids.
    pub prefix: String,
    pub section: Option<String>,
}

/// What the steps of a loop are told of the round before.
#[derive(Clone, Copy, Default)]
pub struct Round<'a> {
    /// From 0.
    pub index: u32,
    /// The operator's.
    pub notes: &'a [String],
    /// For the steps that read an evaluated result.
    pub feedback: Option<&'a Feedback>,
}

#[derive(Serialize)]
pub struct Feedback {
    pub result: String,
    pub reason: String,
    /// The operator's.
    pub notes: Vec<String>,
    /// The loop ends only once the wording settles.
    pub settling: bool,
}

impl Turns<'_> {
    /// The first of them waits for the stages in `after`.
    pub fn stages(&self, mut after: Vec<String>) -> Vec<Stage> {
        let of_turn = |(index, turn): (usize, &Turn)| {
            let id = self.id(index);
            let after = std::mem::replace(&mut after, vec![id.clone()]);
            self.stages_of(
                index,
                &turn.steps,
                Stage { id, label: turn.label.clone(), after, ..Stage::default() },
            )
        };
        self.turns.iter().enumerate().flat_map(of_turn).collect()
    }

    pub fn id(&self, index: usize) -> String {
        format!("{}turn-{}", self.prefix, index + 1)
    }

    /// `whole`, filled with `steps`. The parts of a step are drawn after its stage, so steps in order are split
    /// behind each that has parts. The last piece keeps the id.
    pub fn stages_of(&self, index: usize, steps: &[Step], whole: Stage) -> Vec<Stage> {
        let whole = Stage { section: self.section.clone(), ..whole };
        if self.turns[index].parallel {
            return vec![Stage { lanes: steps.iter().map(planned).collect(), ..whole }];
        }
        let (pieces, mut after) =
            (steps.split_inclusive(Step::has_parts).collect::<Vec<_>>(), whole.after.clone());
        let piece = |(steps, number): (&&[Step], usize)| {
            let id = if number == pieces.len() {
                whole.id.clone()
            } else {
                format!("{}/piece-{number}", whole.id)
            };
            let (after, lane) =
                (std::mem::replace(&mut after, vec![id.clone()]), steps.iter().flat_map(planned));
            Stage { id, after, lanes: vec![lane.collect()], ..whole.clone() }
        };
        pieces.iter().zip(1..).map(piece).collect()
    }

    pub async fn run(&self, run: Run<'_>, round: Round<'_>) -> Result<(), Interrupt> {
        for (index, turn) in self.turns.iter().enumerate() {
            match &turn.repeat {
                Some(repeat) => Box::pin(rounds::of_turn(run, self, index, repeat, round)).await?,
                None => run_steps(run, &turn.steps, &turn.steps, turn.parallel, round).await?,
            }
        }
        Ok(())
    }
}

/// A step's own calls. Those of its items come with their list.
pub fn planned(step: &Step) -> Vec<PlannedStep> {
    let is_own = |call: &Call| step.options.for_each.is_none() || call.key == step.id;
    calls(step).filter(is_own).map(|call| call.planned(step)).collect()
}

/// Each of `steps` stands for the one in its place in `named`.
pub async fn run_steps(
    run: Run<'_>,
    named: &[Step],
    steps: &[Step],
    is_parallel: bool,
    round: Round<'_>,
) -> Result<(), Interrupt> {
    if is_parallel {
        // Only now, so that no step's expressions depend on how fast its siblings are.
        let ended = run.scope.join(steps.iter().map(|step| run_step(run, step, round))).await?;
        named
            .iter()
            .zip(steps)
            .zip(ended)
            .for_each(|((named, step), ended)| run.results.record(named, step, ended));
    } else {
        for (named, step) in named.iter().zip(steps) {
            run.results.record(named, step, run_step(run, step, round).await?);
        }
    }
    Ok(())
}

async fn run_step(run: Run<'_>, step: &Step, round: Round<'_>) -> Result<Ended, Interrupt> {
    let mut reading = run.results.reading(&step.inputs);
    reading.inputs.retain(|name| run.has_input || name != INPUT);
    if step.is_plain() {
        let context = Context { run, reading: &reading, variables: &Variables::default(), item: None, round };
        return context.consult(step, None).await;
    }
    // Boxed, or each step of a wide turn would be as large as the largest kind.
    Box::pin(run_with_options(run, step, reading, round)).await
}

async fn run_with_options(
    run: Run<'_>,
    step: &Step,
    mut reading: Reading,
    round: Round<'_>,
) -> Result<Ended, Interrupt> {
    let (scope, options) = (run.scope, &step.options);
    let (variables, sources) = Variables::of(run, &step.references, round.index + 1).await?;
    reading.sources.extend(sources);
    if let Some(when) = options.when.as_ref().filter(|when| !when.uses_item()) {
        let holds =
            when.evaluate("when", &variables.with(None)).map_err(|problem| scope.fail(&step.id, problem))?;
        if !holds.is_true() {
            planned(step).iter().try_for_each(|call| scope.skip(&call.key))?;
            return Ok(Ended { passed_on: reading, ..Ended::default() });
        }
    }
    let context = Context { run, reading: &reading, variables: &variables, item: None, round };
    match (&options.repeat, &options.for_each) {
        (Some(repeat), _) => rounds::of_step(run, step, repeat, round).await,
        (None, Some(list)) => for_each::run(context, step, list).await,
        (None, None) => context.act(step).await,
    }
}
