//! `phases:`. Each is brought down to turns: its agents side by side and then a synthesis, as often as it says.

use std::collections::{BTreeSet, HashMap};

use super::criteria::{Criteria, Keys, LoopSettings};
use super::expression::Uses;
use super::loops::{self, FINAL};
use super::shapes::{Order, Outline, items};
use super::steps::{Drafts, Scope, StepReader, folder_name};
use super::wiring::Wiring;
use super::{Phase, Turn};
use crate::formats::yaml::Node;

const SYNTHESIS: &str = "synthesize-phase";
const NAMING: [&str; 9] = ["input", "prompt", "shell", "ask", "task", "with", "when", "for_each", "repeat"];

struct Written<'a> {
    node: Node<'a>,
    name: String,
    rounds: usize,
    is_parallel: bool,
    depends_on: Vec<Node<'a>>,
    milestone: Option<String>,
    agents: Vec<Node<'a>>,
    resonance: Option<LoopSettings<'a>>,
}

/// The phases, each after those that it depends on.
pub fn read<'a>(
    list: Node<'a>,
    criteria: &mut Criteria<'a>,
    reader: &mut StepReader,
    wiring: &mut Wiring,
) -> Option<Vec<Phase>> {
    let written: Vec<_> = items(list).map(Written::at).collect();
    let mut written: Vec<Written> = written.into_iter().collect::<Option<_>>()?;
    check_criteria(criteria, &written);
    let mut needs = dependencies(&written)?;
    if let Some(settings) = criteria.resonance.take() {
        let awaited: BTreeSet<usize> = needs.iter().flatten().copied().collect();
        needs.push((0..written.len()).filter(|index| !awaited.contains(index)).collect());
        let (node, name, resonance) = (settings.node, "resonance".to_owned(), Some(settings));
        written.push(Written {
            node,
            name,
            rounds: 1,
            is_parallel: true,
            depends_on: vec![],
            milestone: None,
            agents: vec![],
            resonance,
        });
    }
    let mut phases: Vec<Phase> = Vec::new();
    let mut places = HashMap::new();
    for index in in_order(&written, &needs)? {
        let own = &written[index];
        let is_last = index + 1 == written.len();
        let output = if is_last { FINAL.to_owned() } else { format!("{:02}-{}.md", index + 1, own.name) };
        let phase = Phase {
            name: Some(own.name.clone()),
            depends_on: needs[index].iter().map(|needed| places[needed]).collect(),
            milestone: own.milestone.clone(),
            output: reader.claim_file(own.node, "", &output),
            ..Phase::default()
        };
        // Only a step that names its inputs or other steps can reach past the outputs of the phases next to it.
        let looped = own.resonance.iter().flat_map(|settings| settings.steps.iter().flatten());
        let names_inputs =
            own.agents.iter().chain(looped).any(|step| NAMING.iter().any(|key| step.get(key).is_some()));
        let earlier = if names_inputs { ancestors(&phase, &phases) } else { BTreeSet::new() };
        let sources = phase.depends_on.iter().map(|&needed| phases[needed].output.clone());
        wiring.start(earlier.into_iter().flat_map(|index| phases[index].files()), sources);
        places.insert(index, phases.len());
        let judged = criteria.confidence.as_ref().filter(|_| is_last);
        phases.push(own.lay_out(phase, judged, reader, wiring)?);
    }
    Some(phases)
}

impl<'a> Written<'a> {
    fn at(node: Node<'a>) -> Option<Self> {
        node.fields(|fields| {
            let name = fields.require("phase").and_then(folder_name);
            let turns = fields.get("turns");
            let is_parallel = fields.get("parallel").and_then(Node::flag).unwrap_or(true);
            let depends_on = fields.get("depends_on").into_iter().flat_map(Node::list).collect();
            let milestone = fields.get("bd_milestone").and_then(Node::text).map(str::to_owned);
            let (agents, resonance) = agents(node, fields.require("agents")?, turns);
            let rounds = turns.map_or(Some(1), |turns| turns.whole(1..=u32::MAX))? as usize;
            Some(Self { node, name: name?, rounds, is_parallel, depends_on, milestone, agents, resonance })
        })
    }

    /// With the terms that it is `judged` by, its turns run again until the evaluator is convinced.
    fn lay_out(
        &self,
        mut phase: Phase,
        judged: Option<&LoopSettings>,
        reader: &mut StepReader,
        wiring: &mut Wiring,
    ) -> Option<Phase> {
        reader.claim_id(self.node, &self.name);
        if let Some(settings) = judged.filter(|_| self.resonance.is_none()) {
            return loops::ending(reader, settings, phase, |reader, folder| {
                self.turns(folder, None, reader, wiring)
            });
        }
        phase.turns = self.turns(&phase.prefix(), Some(&phase.output), reader, wiring)?;
        match &self.resonance {
            Some(settings) => loops::resonance(reader, wiring, settings, phase),
            None => Some(phase),
        }
    }

    /// All rounds, in `folder`. With an `output` for the last synthesis, the last round's files keep their own names.
    fn turns(
        &self,
        folder: &str,
        output: Option<&str>,
        reader: &mut StepReader,
        wiring: &mut Wiring,
    ) -> Option<Vec<Turn>> {
        let rounds =
            if self.resonance.is_some() { usize::from(!self.agents.is_empty()) } else { self.rounds };
        let sources = wiring.previous.clone();
        let (mut all, mut last_synthesis) = (Vec::new(), None::<String>);
        for round in 1..=rounds {
            let (prefix, output) = (format!("{folder}turn-{round}/"), output.filter(|_| round == rounds));
            reader.scope = Scope { prefix: prefix.clone(), keeps_names: output.is_some() };
            let outline = Outline {
                label: format!("turn {round}"),
                order: if self.is_parallel { Order::Parallel } else { Order::Chained },
                steps: self.agents.clone(),
                repeat: None,
            };
            wiring.previous.clone_from(&sources);
            let mut turns = wiring.turns(&[reader.turn(&outline, 1)?], &prefix)?;
            wiring.previous.splice(..0, sources.iter().cloned());
            if self.resonance.is_none() {
                let steps =
                    vec![reader.implied(self.node, "synthesis", SYNTHESIS, output.map(str::to_owned))?];
                let label = if rounds == 1 { "synthesis".to_owned() } else { format!("synthesis {round}") };
                turns.extend(wiring.turns(
                    &[Drafts { label, order: Order::Listed, steps, repeat: None, uses: Uses::default() }],
                    &prefix,
                )?);
            }
            for step in turns.iter_mut().flat_map(|turn| &mut turn.steps) {
                let unread = last_synthesis.clone().filter(|file| !step.inputs.contains(file));
                step.inputs.extend(unread);
            }
            last_synthesis = wiring.previous.last().cloned();
            all.extend(turns);
        }
        Some(all)
    }
}

/// A phase's steps, and the loop that settings among them ask for. Its `turns` are then the loop's cap.
fn agents<'a>(
    phase: Node<'a>,
    list: Node<'a>,
    turns: Option<Node<'a>>,
) -> (Vec<Node<'a>>, Option<LoopSettings<'a>>) {
    const SETTINGS: [&str; 4] =
        ["resonance_loop", "convergence_threshold", "delta_threshold", "max_iterations"];
    let (settings, steps): (Vec<_>, Vec<_>) =
        items(list).partition(|item| SETTINGS.iter().any(|key| item.get(key).is_some()));
    let mut given = [None; SETTINGS.len()];
    for item in &settings {
        let found = item.fields(|fields| Some(SETTINGS.map(|key| fields.get(key))));
        for (slot, node) in given.iter_mut().zip(found.into_iter().flatten()) {
            if let Some(node) = node.filter(|&node| slot.replace(node).is_some()) {
                node.report(format!("`{}` is given twice in this phase", node.key()), "keep one");
            }
        }
    }
    let [enabled, threshold, delta, cap] = given;
    if enabled.and_then(Node::flag) == Some(true) {
        if let (Some(cap), Some(_)) = (cap, turns) {
            cap.report("a resonance phase's `turns` is its cap already", "keep `turns` or `max_iterations`");
        }
        let keys = Keys { cap: cap.or(turns), threshold, delta, ..Keys::default() };
        return (steps, Some(keys.settings(phase, None)));
    }
    if let Some(stray) = [threshold, delta, cap].into_iter().flatten().next().filter(|_| enabled.is_none()) {
        stray.report(
            format!("`{}` belongs to a loop", stray.key()),
            "add `- resonance_loop: true`, or remove it",
        );
    } else if steps.is_empty() && !settings.is_empty() {
        list.report("the phase has neither agents nor a loop", "give it at least one step");
    }
    (steps, None)
}

fn check_criteria(criteria: &Criteria, written: &[Written]) {
    let ends_in_loop = written.last().is_some_and(|phase| phase.resonance.is_some());
    if let Some(settings) = criteria.confidence.as_ref().filter(|_| ends_in_loop) {
        let next = "set the loop's own `convergence_threshold`, or add a phase after it";
        settings.node.report("`type: confidence` repeats the last phase, which is a loop already", next);
    }
    let total: usize = written.iter().map(|phase| phase.rounds).sum();
    if let Some((node, required)) = criteria.required_turns.filter(|(_, required)| *required != total) {
        node.report(
            format!("`required_turns` is {required}, but the phases have {total}"),
            "make them agree",
        );
    }
}

fn dependencies(written: &[Written]) -> Option<Vec<BTreeSet<usize>>> {
    let places: HashMap<&str, usize> = written.iter().map(|phase| phase.name.as_str()).zip(0..).collect();
    let place = |node: &Node<'_>| {
        let name = node.text()?;
        let unknown = || {
            let next = node.suggest(name, written.iter().map(|phase| &phase.name));
            node.refuse(format!("there is no phase `{name}`"), next)
        };
        places.get(name).copied().or_else(unknown)
    };
    let needs = written.iter().map(|phase| phase.depends_on.iter().filter_map(place).collect());
    (!written.is_empty()).then(|| needs.collect())
}

/// As written, but each after those that it needs.
fn in_order(written: &[Written], needs: &[BTreeSet<usize>]) -> Option<Vec<usize>> {
    let (mut order, mut placed, mut begun) = (Vec::new(), vec![false; needs.len()], vec![false; needs.len()]);
    for start in 0..needs.len() {
        let mut path = vec![start];
        while let Some(&index) = path.last().filter(|_| !placed[start]) {
            begun[index] = true;
            match needs[index].iter().find(|&&needed| !placed[needed]) {
                Some(&needed) if begun[needed] => {
                    let ring = path.iter().skip_while(|&&on| on != needed).chain([&needed]);
                    let ring: Vec<&str> = ring.map(|&on| written[on].name.as_str()).collect();
                    let cause = format!("phases depend on each other in a cycle: {}", ring.join(" → "));
                    return written[index].node.refuse(cause, "take one of them out of `depends_on`");
                }
                Some(&needed) => path.push(needed),
                None => {
                    placed[index] = true;
                    order.extend(path.pop());
                }
            }
        }
    }
    Some(order)
}

fn ancestors(phase: &Phase, earlier: &[Phase]) -> BTreeSet<usize> {
    let (mut found, mut unvisited) = (BTreeSet::new(), phase.depends_on.clone());
    while let Some(index) = unvisited.pop() {
        if found.insert(index) {
            unvisited.extend(&earlier[index].depends_on);
        }
    }
    found
}
