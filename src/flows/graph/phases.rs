//! Running phases side by side, each as soon as those that it depends on have ended.

use super::beads::Beads;
use super::iterations::Iterations;
use super::turns::Turns;
use super::{LoopResult, Run};
use crate::engine::Interrupt;
use crate::flows::schedule::Schedule;
use crate::formats::workflow::{Phase, Workflow};
use crate::store::event::Stage;

/// Every phase's turns, and each loop's first iteration. Phases that depend on none wait for `first`.
pub fn stages(workflow: &Workflow, first: &[String]) -> Vec<Stage> {
    let (mut stages, mut ends) = (Vec::new(), Vec::<Vec<String>>::new());
    for phase in &workflow.phases {
        let awaited = phase.depends_on.iter().flat_map(|&index| ends[index].clone()).collect();
        let after = if phase.depends_on.is_empty() { first.to_vec() } else { awaited };
        let end = |own: &[Stage]| own.last().map_or(after.clone(), |stage| vec![stage.id.clone()]);
        let mut own = turns(workflow, phase).stages(&phase.prefix(), phase.name.as_deref(), after.clone());
        if let Some(iterations) = Iterations::of(workflow, phase) {
            own.extend(iterations.stages(1, end(&own)));
        }
        ends.push(end(&own));
        stages.extend(own);
    }
    stages
}

/// What must hold before the run is done, in words.
pub fn criteria(workflow: &Workflow) -> Vec<String> {
    let loops = workflow.phases.iter().filter_map(|phase| Some(Iterations::of(workflow, phase)?.criterion()));
    let files = format!("every file is written, {} last", workflow.output);
    workflow.criteria.iter().cloned().chain(loops).chain([files]).collect()
}

/// Gives the result of the last loop, if there is one.
pub async fn run(run: Run<'_>, beads: &Beads<'_>) -> Result<Option<LoopResult>, Interrupt> {
    let Run { scope, workflow, .. } = run;
    let run_phase = async |index: usize, schedule: &Schedule<Option<LoopResult>>| {
        let phase = &workflow.phases[index];
        for &needed in &phase.depends_on {
            schedule.outcome_of(needed).await;
        }
        turns(workflow, phase).run(scope).await?;
        let loop_result = match Iterations::of(workflow, phase) {
            Some(iterations) => Some(iterations.run(run).await?),
            None => None,
        };
        beads.close_phase(index).await?;
        Ok(loop_result)
    };
    let loop_results = Schedule::run(scope, workflow.phases.len(), run_phase).await?;
    Ok(loop_results.into_iter().flatten().next_back())
}

fn turns<'a>(workflow: &'a Workflow, phase: &'a Phase) -> Turns<'a> {
    Turns { turns: &phase.turns, skills: &workflow.skills, feedback: None }
}
