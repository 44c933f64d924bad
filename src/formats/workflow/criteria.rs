//! When a workflow is finished: `convergence:`, `resonance:`, and the refusal of what could never be met.

use super::{EVALUATOR, KINDS, Phase, Target};
use crate::formats::yaml::{Fields, Node};
use crate::text::counted;

const THRESHOLD: f64 = 0.85;
const DELTA_THRESHOLD: f64 = 0.10;

#[derive(Default)]
pub struct Criteria<'a> {
    pub required_turns: Option<(Node<'a>, usize)>,
    perspectives: Vec<Node<'a>>,
    exit_condition: Option<&'a str>,
    /// The turns themselves run again.
    pub confidence: Option<LoopSettings<'a>>,
    /// A loop of its own follows the turns.
    pub resonance: Option<LoopSettings<'a>>,
}

/// A loop as it was written.
pub struct LoopSettings<'a> {
    pub node: Node<'a>,
    pub target: Target,
    pub evaluator: (Node<'a>, &'a str),
    /// None for the usual three.
    pub steps: Option<Vec<Node<'a>>>,
}

/// The keys that set a loop's terms, whatever they are called where they stand.
#[derive(Default)]
pub struct Keys<'a> {
    pub cap: Option<Node<'a>>,
    pub threshold: Option<Node<'a>>,
    pub delta: Option<Node<'a>>,
    pub evaluator: Option<Node<'a>>,
    pub steps: Option<Node<'a>>,
}

#[derive(Clone, Copy)]
enum Type {
    TurnCount,
    Coverage,
    Confidence,
    Resonance,
}

impl<'a> Criteria<'a> {
    pub fn read(fields: &mut Fields<'a>) -> Self {
        let mut criteria = Self::default();
        if let Some(node) = fields.get("convergence") {
            criteria.convergence(node);
        }
        if let Some(settings) = fields.get("resonance").and_then(resonance_block) {
            if criteria.confidence.is_some() || criteria.resonance.is_some() {
                settings.node.report("`convergence` is a loop already", "keep it or `resonance`, not both");
            } else {
                criteria.resonance = Some(settings);
            }
        }
        criteria
    }

    fn convergence(&mut self, node: Node<'a>) -> Option<()> {
        const TYPES: [(&str, Type); 4] = [
            ("turn_count", Type::TurnCount),
            ("perspective_coverage", Type::Coverage),
            ("confidence", Type::Confidence),
            ("resonance", Type::Resonance),
        ];
        let untyped =
            || node.refuse("`convergence` has no `type`", node.suggest("", TYPES.map(|(name, _)| name)));
        let chosen = node.get("type").or_else(untyped)?.choice(&TYPES)?;
        node.fields(|fields| {
            fields.get("type");
            self.exit_condition = fields.get("exit_condition").and_then(Node::text);
            match chosen {
                Type::TurnCount => {
                    let required = fields.require("required_turns")?;
                    self.required_turns = Some((required, required.whole(1..=u32::MAX)? as usize));
                }
                Type::Coverage => self.perspectives.extend(fields.require("required_perspectives")?.list()),
                Type::Confidence => {
                    let keys = Keys {
                        cap: fields.get("max_iterations"),
                        threshold: fields.get("threshold"),
                        evaluator: fields.get("evaluator_skill"),
                        ..Keys::default()
                    };
                    self.confidence = Some(keys.settings(node, None));
                }
                Type::Resonance => {
                    self.resonance = Some(Keys::of(fields).settings(node, Some(DELTA_THRESHOLD)))
                }
            }
            Some(())
        })
    }

    /// Refuses a perspective that no step gives, and says in words what the criteria without a loop ask for.
    pub fn resolve(&self, phases: &[Phase]) -> Vec<String> {
        let steps = phases.iter().flat_map(Phase::steps);
        let names: Vec<&str> = steps.flat_map(|step| step.files().chain([&*step.id, &*step.role])).collect();
        let known =
            names.iter().map(|name| words(name)).chain([words("synthesis")]).collect::<Vec<_>>().join("\n");
        let mut covered = Vec::new();
        for (node, name) in self.perspectives.iter().filter_map(|node| Some((node, node.text()?))) {
            if !known.contains(&words(name)) {
                let next = "add a step whose `step`, `skill` or `output` has that name, or stop requiring it";
                node.report(format!("no step gives the perspective `{name}`"), next);
            }
            covered.push(name);
        }
        let turns = self.required_turns.map(|(_, count)| format!("{} complete", counted(count, "turn")));
        let covered = (!covered.is_empty()).then(|| format!("a file for each of: {}", covered.join(", ")));
        [turns, covered, self.exit_condition.map(|text| text.trim().to_owned())]
            .into_iter()
            .flatten()
            .collect()
    }
}

/// With a space on each side of every word, so that `cons` is found in `01b-cons.md` and not in `consensus.md`.
fn words(name: &str) -> String {
    format!(" {} ", name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), " "))
}

fn resonance_block(node: Node<'_>) -> Option<LoopSettings<'_>> {
    node.fields(|fields| {
        let keys = Keys::of(fields);
        fields.get("enabled").map_or(Some(true), Node::flag)?.then(|| keys.settings(node, None))
    })
}

impl<'a> Keys<'a> {
    fn of(fields: &mut Fields<'a>) -> Self {
        let evaluators = [fields.get("check_skill"), fields.get("evaluator_skill")];
        if let [Some(_), Some(second)] = evaluators {
            second.report("`check_skill` and `evaluator_skill` are the same setting", "keep one");
        }
        Self {
            cap: fields.get("max_iterations"),
            threshold: fields.get("convergence_threshold"),
            delta: fields.get("delta_threshold"),
            evaluator: evaluators.into_iter().flatten().next(),
            steps: fields.get("loop"),
        }
    }

    /// A faulty value is reported and stood in for, so that the rest of the file is still checked.
    pub fn settings(self, node: Node<'a>, usual_delta: Option<f64>) -> LoopSettings<'a> {
        let cap = self.cap.or_else(|| node.refuse("the loop has no cap", "give it `max_iterations`"));
        let max_iterations = cap.and_then(|cap| cap.whole(1..=u32::MAX));
        let share = |node: Node<'_>| node.number(0.0..=1.0);
        let delta_threshold = self.delta.map_or(usual_delta, share);
        if let Some(delta) = self.delta.filter(|_| delta_threshold == Some(0.0)) {
            delta.report("no change is ever under a `delta_threshold` of 0", "raise it, for example to 0.10");
        }
        if let Some(cap) = cap.filter(|_| max_iterations == Some(1) && delta_threshold.is_some()) {
            cap.report(
                "one iteration can never converge: change is measured between two",
                "allow at least 2",
            );
        }
        let threshold = self.threshold.and_then(share).unwrap_or(THRESHOLD);
        LoopSettings {
            node,
            target: Target { threshold, delta_threshold, max_iterations: max_iterations.unwrap_or(1) },
            evaluator: self
                .evaluator
                .and_then(|node| Some((node, node.text()?)))
                .unwrap_or((node, EVALUATOR)),
            steps: self.steps.and_then(loop_steps),
        }
    }
}

/// A `check:` item only describes the test that the engine makes after each iteration.
fn loop_steps(list: Node<'_>) -> Option<Vec<Node<'_>>> {
    let steps: Vec<_> = list
        .list()
        .filter(|item| item.get("check").is_none() || KINDS.iter().any(|kind| item.get(kind).is_some()))
        .collect();
    if steps.is_empty() {
        return list.refuse("`loop` has no steps", "list its skills, or remove it to use the usual three");
    }
    Some(steps)
}
