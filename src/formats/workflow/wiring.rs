//! Works out what each step reads, and refuses an input that is not there by the time the step starts.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::shapes::Outline;
use super::steps::Draft;
use super::{INPUT, Step};
use crate::formats::artifact_name::tidy;
use crate::formats::yaml::Node;

/// `all`, or one wide turn after another, makes the inputs grow with the square of the steps.
const MAX_INPUTS: usize = 1_000_000;

/// The steps of each turn, with their inputs.
pub fn connect(turns: &[Vec<Draft<'_>>], outlines: &[Outline<'_>]) -> Option<Vec<Vec<Step>>> {
    let mut wiring =
        Wiring { writers: HashMap::new(), ready: IndexSet::from([INPUT]), previous: vec![INPUT] };
    for (turn, drafts) in turns.iter().enumerate() {
        for Draft { step, .. } in drafts {
            wiring.writers.extend(files(step).map(|file| (file, (turn, step))));
        }
    }
    let mut total = 0;
    let mut connected = Vec::new();
    for (turn, (drafts, outline)) in turns.iter().zip(outlines).enumerate() {
        let mut steps = Vec::new();
        for draft in drafts {
            let inputs = wiring.inputs(draft, outline.parallel.then_some(turn));
            total += inputs.len();
            if total > MAX_INPUTS {
                let cause = "the workflow's steps together read past the limit of 1,000,000 inputs";
                return draft.node.refuse(cause, "give each step an `input` that names only what it needs");
            }
            steps
                .push(Step { inputs: inputs.into_iter().map(str::to_owned).collect(), ..draft.step.clone() });
            if !outline.parallel {
                wiring.ready.extend(files(&draft.step));
            }
        }
        wiring.ready.extend(drafts.iter().flat_map(|draft| files(&draft.step)));
        wiring.previous = drafts.iter().map(|draft| draft.step.output.as_str()).collect();
        connected.push(steps);
    }
    Some(connected)
}

fn files(step: &Step) -> impl Iterator<Item = &str> {
    step.sub_turns.iter().map(|sub_turn| sub_turn.output.as_str()).chain([step.output.as_str()])
}

struct Wiring<'a> {
    /// The turn and step that write each file.
    writers: HashMap<&'a str, (usize, &'a Step)>,
    /// What is complete so far, in the order of writing.
    ready: IndexSet<&'a str>,
    /// The outputs of the turn before.
    previous: Vec<&'a str>,
}

impl<'a> Wiring<'a> {
    fn inputs(&self, draft: &Draft<'_>, parallel_turn: Option<usize>) -> Vec<&'a str> {
        let Some(input) = draft.input else { return self.previous.clone() };
        let mut named = IndexSet::new();
        let mut all = false;
        for (item, name) in input.list().filter_map(|item| Some((item, item.text()?))) {
            if name == "all" {
                all = true;
            } else if let Some(file) = self.ready.get(tidy(name).as_str()) {
                named.insert(*file);
            } else {
                self.report_missing(item, &tidy(name), &draft.step, parallel_turn);
            }
        }
        if all { &self.ready } else { &named }.iter().copied().collect()
    }

    fn report_missing(&self, item: Node<'_>, name: &str, reader: &Step, parallel_turn: Option<usize>) {
        let (fault, next) = match self.writers.get(name) {
            None => ("nothing earlier writes".to_owned(), item.suggest(name, self.ready.iter().rev())),
            Some((_, writer)) if writer.id == reader.id => {
                ("it writes itself: a cycle".to_owned(), "read an earlier step's output instead".to_owned())
            }
            Some((turn, writer)) if parallel_turn == Some(*turn) => (
                format!("step `{}` writes in the same parallel turn", writer.id),
                "move this step to a later turn, or take `parallel` off this one".to_owned(),
            ),
            Some((_, writer)) => (
                format!("step `{}` on line {} writes only later", writer.id, writer.line),
                "put that step first; steps cannot read each other in a cycle".to_owned(),
            ),
        };
        item.report(format!("step `{}` reads `{name}`, which {fault}", reader.id), next);
    }
}
