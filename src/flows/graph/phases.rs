//! Running phases side by side, each as soon as those that it depends on have ended.

use super::beads::Beads;
use super::iterations::Iterations;
use super::turns::{Round, Turns};
use super::{Confidence, Run, evaluation};
use crate::engine::Interrupt;
use crate::flows::schedule::Schedule;
use crate::formats::workflow::{EVALUATION, EVALUATOR, Phase, Workflow};
use crate::store::event::Stage;

/// Every phase's turns, and each loop's first iteration. Phases that depend on none wait for `first`.
pub fn stages(workflow: &Workflow, first: &[String]) -> Vec<Stage> {
    let (mut stages, mut ends) = (Vec::new(), Vec::<Vec<String>>::new());
    for phase in &workflow.phases {
        let awaited = phase.depends_on.iter().flat_map(|&index| ends[index].clone()).collect();
        let after = if phase.depends_on.is_empty() { first.to_vec() } else { awaited };
        let end = |own: &[Stage]| own.last().map_or(after.clone(), |stage| vec![stage.id.clone()]);
        let mut own = turns(phase).stages(after.clone());
        if let Some(iterations) = Iterations::of(phase) {
            own.extend(iterations.stages(1, end(&own)));
        }
        ends.push(end(&own));
        stages.extend(own);
    }
    stages.extend(
        workflow.evaluates.then(|| evaluation::stage(EVALUATION.to_owned(), EVALUATOR, None, stages.last())),
    );

    stages
}

/// What must hold before the run is done, in words.
pub fn criteria(workflow: &Workflow) -> Vec<String> {
    let loops = workflow.phases.iter().filter_map(|phase| Some(Iterations::of(phase)?.criterion()));
    let files = format!("every file is written, {} last", workflow.output);
    workflow.criteria.iter().cloned().chain(loops).chain([files]).collect()
}

/// Gives the last confidence, if there is one.
pub async fn run(run: Run<'_>, beads: Option<&Beads<'_>>) -> Result<Option<Confidence>, Interrupt> {
    let Run { scope, workflow, .. } = run;
    let run_phase = async |index: usize, schedule: &Schedule<Option<Confidence>>| {
        let phase = &workflow.phases[index];
        for &needed in &phase.depends_on {
            schedule.outcome_of(needed).await;
        }
        turns(phase).run(run, Round::default()).await?;
        let confidence = match Iterations::of(phase) {
            Some(iterations) => Some(iterations.run(run).await?),
            None => None,
        };
        if let Some(beads) = beads {
            beads.close_phase(index).await?;
        }
        Ok(confidence)
    };
    let of_loops =
        Schedule::run(scope, workflow.phases.len(), run_phase).await?.into_iter().flatten().next_back();
    // A file that was changed or deleted since its step wrote it must not pass as the result.
    run.check_files(workflow.phases.iter().flat_map(Phase::files)).await?;
    if !workflow.evaluates {
        return Ok(of_loops);
    }
    let result = run.results.file(&workflow.output);
    let evaluate = evaluation::evaluate(run, EVALUATION.to_owned(), EVALUATOR, &result);
    let Ok(evaluation) = scope.allow_failure(EVALUATION, evaluate).await? else {
        return scope
            .show()
            .notice(format!("The evaluator failed, so {result} has no confidence."))
            .map(|()| None);
    };
    let confidence =
        Confidence { value: evaluation.confidence, iterations: of_loops.and_then(|last| last.iterations) };
    scope.show().fact(EVALUATION, evaluation).map(|()| Some(confidence))
}

fn turns(phase: &Phase) -> Turns<'_> {
    Turns { turns: &phase.turns, prefix: phase.prefix(), section: phase.name.clone() }
}
