//! Laying out a loop's first iteration, which is the pattern for all the others.

use super::criteria::LoopSettings;
use super::shapes::{Order, Outline};
use super::steps::{Scope, StepReader};
use super::wiring::Wiring;
use super::{EVALUATION, Loop, Phase, Turn, iteration_folder};

pub const FINAL: &str = "FINAL-synthesis.md";
const USUAL_STEPS: [&str; 3] = ["synthesize-current", "critique-synthesis", "integrate-critique"];

/// A workflow whose turns run again until the evaluator is convinced.
pub fn confidence(
    reader: &mut StepReader,
    wiring: &mut Wiring,
    settings: &LoopSettings,
    outlines: &[Outline],
) -> Option<Phase> {
    let folder = iteration_folder("", 1);
    let repeat =
        first_iteration(reader, settings, &folder, |reader| wiring.turns(&reader.turns(outlines)?, &folder))?;
    let files = repeat.turns.iter().flat_map(|turn| &turn.steps).flat_map(|step| step.files());
    let keeps: Vec<_> = files.map(|file| (file.to_owned(), file[folder.len()..].to_owned())).collect();
    let output = keeps.last()?.1.clone();
    Some(Phase { output, repeat: Some(Loop { keeps, ..repeat }), ..Phase::default() })
}

/// Ends `phase` with a resonance loop over what `wiring` has come to.
pub fn resonance(
    reader: &mut StepReader,
    wiring: &mut Wiring,
    settings: &LoopSettings,
    phase: Phase,
) -> Option<Phase> {
    wiring.read_input_too();
    ending(reader, settings, phase, |reader, folder| {
        let steps = settings.steps.clone().unwrap_or_default();
        let mut turn = reader
            .turn(&Outline { label: "loop".to_owned(), order: Order::Chained, steps, repeat: None }, 1)?;
        for (skill, id) in
            USUAL_STEPS.into_iter().zip(["01a", "01b", "01c"]).filter(|_| settings.steps.is_none())
        {
            turn.steps.push(reader.implied(settings.node, id, skill, None)?);
        }
        wiring.turns(&[turn], folder)
    })
}

/// Ends `phase` with a loop whose result is its output. `turns` lays them out in the folder that it is given.
pub fn ending(
    reader: &mut StepReader,
    settings: &LoopSettings,
    phase: Phase,
    turns: impl FnOnce(&mut StepReader, &str) -> Option<Vec<Turn>>,
) -> Option<Phase> {
    let folder = iteration_folder(&phase.prefix(), 1);
    let repeat = first_iteration(reader, settings, &folder, |reader| turns(reader, &folder))?;
    let keeps = vec![(repeat.result().to_owned(), phase.output.clone())];
    Some(Phase { repeat: Some(Loop { keeps, ..repeat }), ..phase })
}

fn first_iteration(
    reader: &mut StepReader,
    settings: &LoopSettings,
    folder: &str,
    turns: impl FnOnce(&mut StepReader) -> Option<Vec<Turn>>,
) -> Option<Loop> {
    reader.scope = Scope { prefix: folder.to_owned(), keeps_names: false };
    reader.claim_id(settings.node, &format!("{folder}{EVALUATION}"));
    let before = reader.counted;
    let turns = turns(reader)?;
    let calls = reader.counted - before;
    reader
        .count(settings.node, (calls + 1).saturating_mul(settings.target.max_iterations as usize) - calls)?;
    let (node, evaluator) = settings.evaluator;
    reader.skill(node, evaluator);
    Some(Loop { turns, evaluator: evaluator.to_owned(), target: settings.target, keeps: Vec::new() })
}
