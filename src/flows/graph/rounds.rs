//! `repeat`, on a turn or a step. Each round has files of its own, and the last round's get the workflow's names.

use super::Run;
use super::cap::Cap;
use super::results::{Ended, Variables};
use super::turns::{Round, Turns, planned, run_steps};
use crate::engine::Interrupt;
use crate::flows::approval::until_approved;
use crate::formats::workflow::{Options, Reference, Repeat, Step};
use crate::store::event::Stage;
use crate::text::counted;

struct Rounds<'a> {
    /// The id of the turn's stage or of the step, and what the operator calls it.
    id: &'a str,
    name: &'a str,
    /// For a round's keys and files. A turn and a step within it may both repeat.
    word: &'static str,
    steps: &'a [Step],
    is_parallel: bool,
    repeat: &'a Repeat,
    references: &'a [Reference],
}

pub async fn of_turn(
    run: Run<'_>,
    turns: &Turns<'_>,
    index: usize,
    repeat: &Repeat,
    outer: Round<'_>,
) -> Result<(), Interrupt> {
    let (turn, id) = (&turns.turns[index], turns.id(index));
    let stage_id = |number: u32| if number == 1 { id.clone() } else { format!("{id}/round-{number}") };
    let show = |number: u32, steps: &[Step]| {
        let (id, label) = (stage_id(number), format!("{}, round {number}", turn.label));
        let earlier = stage_id(number - 1);
        let stage = Stage { id, label, after: vec![earlier.clone()], ..Stage::default() };
        run.scope.show().stages_after(&earlier, turns.stages_of(index, steps, stage))
    };
    let (steps, is_parallel, references) = (&turn.steps, turn.parallel, &turn.references);
    Rounds { id: &id, name: &turn.label, word: "round", steps, is_parallel, repeat, references }
        .run(run, outer, show)
        .await
}

pub async fn of_step(
    run: Run<'_>,
    step: &Step,
    repeat: &Repeat,
    outer: Round<'_>,
) -> Result<Ended, Interrupt> {
    let when = step.options.when.clone().filter(|when| when.uses_item());
    let steps = &[Step { options: Options { repeat: None, when, ..step.options.clone() }, ..step.clone() }];
    let show = |_, steps: &[Step]| {
        steps.iter().flat_map(planned).try_for_each(|call| run.scope.show().step(&step.id, call))
    };
    let (id, name, references) = (&step.id, &step.role, &step.references);
    Rounds { id, name, word: "repeat", steps, is_parallel: false, repeat, references }
        .run(run, outer, show)
        .await?;
    Ok(Ended::clone(&run.results.get(&step.output)))
}

impl Rounds<'_> {
    /// `show` adds a round after the first to the graph.
    async fn run(
        &self,
        run: Run<'_>,
        outer: Round<'_>,
        show: impl Fn(u32, &[Step]) -> Result<(), Interrupt>,
    ) -> Result<(), Interrupt> {
        let (Run { scope, results, .. }, Repeat { until, max }) = (run, self.repeat);
        let (mut cap, mut written) = (Cap::new(*max), Vec::new());
        let round = async |number: u32, notes: &[String]| {
            let part = |step: &Step| {
                let part = step.part(&format!("{}-{number}", self.word));
                let id = if number == 1 { step.id.clone() } else { part.id.clone() };
                Step { id, inputs: [&step.inputs[..], &written].concat(), ..part }
            };
            let steps: Vec<Step> = self.steps.iter().map(part).collect();
            if number > 1 {
                show(number, &steps)?;
            }
            let round = Round { index: number - 1, notes: &[outer.notes, notes].concat(), ..outer };
            Box::pin(run_steps(run, self.steps, &steps, self.is_parallel, round)).await?;
            written = self.steps.iter().filter_map(|step| results.get(&step.output).file.clone()).collect();

            let (variables, _) = Variables::of(run, self.references, number).await?;
            let last = steps.last().map_or(self.id, |step| &step.id);
            let holds = until
                .evaluate("until", &variables.with(None))
                .map_err(|problem| scope.fail(last, problem))?;
            let text = format!(
                "{} has not come to an end in {}\n\n`{until}` does not hold.",
                self.name,
                counted(number as usize, "round")
            );
            let (key, is_met) =
                (format!("{}/{}-{number}", self.id, self.word), holds.is_true() || written.is_empty());
            cap.decide(scope, number, is_met, &key, &text, written.iter().rev().cloned().collect()).await
        };
        until_approved(round).await?;
        for name in self.steps.iter().flat_map(Step::files) {
            let ended = results.get(name);
            if let Some(file) = &ended.file {
                scope.write(&format!("accepted/{name}"), name, &scope.read(file).await?).await?;
                results.set(name, Ended { file: Some(name.to_owned()), ..Ended::clone(&ended) });
            }
        }
        Ok(())
    }
}
