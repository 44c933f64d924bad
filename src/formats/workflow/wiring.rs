//! Works out what each step reads, and refuses an input or a step that is not there by the time the step starts.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::expression::{Mention, Uses};
use super::shapes::Order;
use super::steps::{Draft, Drafts};
use super::{Action, INPUT, Reference, Step, Turn, fields};
use crate::formats::artifact_name::tidy;
use crate::formats::yaml::Node;

/// `all`, or one wide turn after another, makes the inputs grow with the square of the steps.
const MAX_INPUTS: usize = 1_000_000;

/// The turn and step that write each file.
type Writers<'a> = HashMap<&'a str, (usize, &'a Step)>;

pub struct Wiring {
    /// What is complete so far, in the order of writing.
    ready: IndexSet<String>,
    /// What a step reads unless it says otherwise: the outputs of the turn before.
    pub previous: Vec<String>,
    total: usize,
    /// By the name that expressions use. In phases and loops several steps may have one name.
    named: HashMap<String, Vec<Step>>,
    pub needs_input: bool,
}

impl Wiring {
    pub fn new() -> Self {
        let (ready, previous) = (IndexSet::from([INPUT.to_owned()]), vec![INPUT.to_owned()]);
        Self { ready, previous, total: 0, named: HashMap::new(), needs_input: false }
    }

    /// Begins a phase, which may read the files of `earlier` and by default reads the input and `sources`.
    pub fn start<'a>(
        &mut self,
        earlier: impl Iterator<Item = &'a str>,
        sources: impl Iterator<Item = String>,
    ) {
        Self { ready: self.ready, previous: self.previous, .. } = Self::new();
        self.ready.extend(earlier.map(str::to_owned));
        self.total += self.ready.len() - 1;
        self.previous.extend(sources);
    }

    pub fn read_input_too(&mut self) {
        if !self.previous.iter().any(|file| file == INPUT) {
            self.previous.insert(0, INPUT.to_owned());
        }
    }

    /// The turns with their steps' inputs. A name is first looked for in `folder`, where their own files are.
    pub fn turns(&mut self, turns: &[Drafts<'_>], folder: &str) -> Option<Vec<Turn>> {
        let mut writers = Writers::new();
        for (turn, drafts) in turns.iter().enumerate() {
            for Draft { step, name, .. } in &drafts.steps {
                writers.extend(step.files().map(|file| (file, (turn, step))));
                self.named.entry(name.clone()).or_default().push(step.clone());
            }
        }
        let mut connected = Vec::new();
        for (turn, drafts) in turns.iter().enumerate() {
            let parallel = drafts.order == Order::Parallel;
            let mut steps = Vec::new();
            for draft in &drafts.steps {
                let is_in_round = |output: &str| {
                    drafts.repeat.is_some() && writers.get(output).is_some_and(|(of, _)| *of == turn)
                };
                let is_own =
                    |output: &str| draft.step.options.repeat.is_some() && output == draft.step.output;
                let mut references = Vec::new();
                draft.uses.iter().for_each(|uses| {
                    self.refer(uses, |output| is_in_round(output) || is_own(output), &mut references)
                });
                let mut inputs = self.inputs(draft, folder, &writers, parallel.then_some(turn));
                if draft.input.is_none() {
                    complete_defaults(&mut inputs, draft, if parallel { &[] } else { &steps }, &references);
                }
                self.needs_input |=
                    matches!(draft.step.action, Action::Skill | Action::Call { with: None, .. })
                        && inputs == [INPUT];
                self.total += inputs.len();
                if self.total > MAX_INPUTS {
                    let cause = "the workflow's steps together read past the limit of 1,000,000 inputs";
                    return draft
                        .node
                        .refuse(cause, "give each step an `input` that names only what it needs");
                }
                steps.push(Step { inputs, references, ..draft.step.clone() });
                if !parallel {
                    self.ready.extend(draft.step.files().map(str::to_owned));
                }
                if drafts.order == Order::Chained {
                    self.previous.push(draft.step.output.clone());
                }
            }
            self.ready.extend(steps.iter().flat_map(Step::files).map(str::to_owned));
            self.previous = steps.iter().map(|step| step.output.clone()).collect();
            let mut references = Vec::new();
            self.refer(&drafts.uses, |_| false, &mut references);
            connected.push(Turn {
                label: drafts.label.clone(),
                parallel,
                steps,
                repeat: drafts.repeat.clone(),
                references,
            });
        }
        Some(connected)
    }

    /// `is_repeated` says whether an output is one that each round writes anew.
    fn refer(
        &mut self,
        uses: &Uses<'_>,
        is_repeated: impl Fn(&str) -> bool,
        references: &mut Vec<Reference>,
    ) {
        self.needs_input |= uses.input;
        for mention @ Mention { node, step: name, .. } in &uses.steps {
            let Some(named) = self.named.get(name) else {
                let mut names: Vec<&String> = self.named.keys().collect();
                names.sort();
                node.report(format!("there is no step `{name}`"), node.suggest(name, names));
                continue;
            };
            let found =
                named.iter().rfind(|named| self.ready.contains(&named.output) || is_repeated(&named.output));
            let Some(step @ Step { output, .. }) = found else {
                node.report(
                    format!("the step `{name}` has not ended by then"),
                    "put it in an earlier turn, or in a phase that this one depends on",
                );
                continue;
            };
            fields::check(mention, step);
            if references.iter().all(|known| known.name != *name) {
                references.push(Reference {
                    name: name.clone(),
                    output: output.clone(),
                    looks_back: !self.ready.contains(output),
                });
            }
        }
    }

    fn inputs(
        &self,
        draft: &Draft<'_>,
        folder: &str,
        writers: &Writers,
        parallel_turn: Option<usize>,
    ) -> Vec<String> {
        let Some(input) = draft.input else { return self.previous.clone() };
        let mut named = IndexSet::new();
        let mut all = false;
        for (item, name) in input.list().filter_map(|item| Some((item, tidy(item.text()?)))) {
            let local = format!("{folder}{name}");
            if name == "all" {
                all = true;
            } else if let Some(file) = self.ready.get(&local).or_else(|| self.ready.get(&name)) {
                named.insert(file.clone());
            } else {
                let writer = writers.get(local.as_str()).or_else(|| writers.get(name.as_str()));
                self.report_missing(item, &name, &draft.step, writer, parallel_turn);
            }
        }
        if all { &self.ready } else { &named }.iter().cloned().collect()
    }

    fn report_missing(
        &self,
        item: Node<'_>,
        name: &str,
        reader: &Step,
        writer: Option<&(usize, &Step)>,
        parallel_turn: Option<usize>,
    ) {
        let (fault, next) = match writer {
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

/// Any step but a skill's also reads the run's input and the steps before it in its turn. An item needs no list.
fn complete_defaults(inputs: &mut Vec<String>, draft: &Draft<'_>, before: &[Step], references: &[Reference]) {
    if draft.step.action != Action::Skill {
        let all = [INPUT]
            .into_iter()
            .chain(inputs.iter().map(String::as_str))
            .chain(before.iter().map(|step| &*step.output));
        *inputs = all.collect::<IndexSet<_>>().into_iter().map(str::to_owned).collect();
    }
    let is_list = |name: &String| {
        draft.uses[0].steps.iter().any(|mention| mention.step == *name && mention.node.key() == "for_each")
    };
    inputs.retain(|input| !references.iter().any(|list| list.output == *input && is_list(&list.name)));
}
