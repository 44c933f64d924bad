//! Turn graphs: a workflow file with its defaults filled in and everything checked that can be before a run.
//!
//! `shapes` and `phases` bring each way of writing one down to turns, `steps` and `actions` read the steps, `wiring`
//! joins their inputs to their outputs, and `criteria` and `loops` say when it is finished.

mod actions;
mod calls;
mod criteria;
pub mod expression;
mod fields;
mod loops;
mod mentions;
mod phases;
mod shapes;
mod shell;
mod steps;
mod wiring;

use std::path::{Path, PathBuf};
use std::rc::Rc;

pub use self::actions::{Action, KINDS, Options, Repeat};
use self::calls::{BUILT_IN, Callee, Callees};
pub use self::calls::{FrozenCalls, find, load, load_frozen};
use self::criteria::Criteria;
use self::shapes::Outline;
pub use self::steps::MAX_STEPS;
use self::steps::StepReader;
use self::wiring::Wiring;
pub use super::artifact_name::INPUT;
use super::skill::{SkillSource, Skills};
use super::source::Source;
use super::yaml::Node;
use super::{Access, yaml};
use crate::problem::Result;
use crate::text::counted;

/// The id of the step that ends each iteration.
pub const EVALUATION: &str = "evaluation";
pub const EVALUATOR: &str = "evaluate-confidence";
const ITERATION: &str = "iteration-";

#[derive(Clone, Debug, PartialEq)]
pub struct Workflow {
    pub path: PathBuf,
    pub name: String,
    pub description: Option<String>,
    /// Each after those that it depends on. A workflow without `phases:` is one phase with no name.
    pub phases: Vec<Phase>,
    /// The FINAL file.
    pub output: String,
    /// What is asked for beside the loops' targets, in words. It holds once every file is written.
    pub criteria: Vec<String>,
    pub bd_epic: bool,
    /// An evaluator says how sure the result is.
    pub evaluates: bool,
    /// Whether it cannot do without a text from the operator.
    pub needs_input: bool,
    /// Towards [`MAX_STEPS`].
    pub size: usize,
    pub callees: Callees,
    pub skills: Skills,
}

/// Turns, then a loop. It has at least one of the two.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Phase {
    pub name: Option<String>,
    /// Places in [`Workflow::phases`].
    pub depends_on: Vec<usize>,
    pub milestone: Option<String>,
    pub turns: Vec<Turn>,
    pub repeat: Option<Loop>,
    pub output: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    /// Those of the first iteration, with ids and files in its [`iteration_folder`].
    pub turns: Vec<Turn>,
    pub evaluator: String,
    pub target: Target,
    /// Files of the first iteration, each with the name that the accepted iteration's copy of it gets.
    pub keeps: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Target {
    pub threshold: f64,
    pub delta_threshold: Option<f64>,
    pub max_iterations: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    /// `turn 1`, or the name that it was given.
    pub label: String,
    pub parallel: bool,
    pub steps: Vec<Step>,
    pub repeat: Option<Repeat>,
    /// Those of `repeat`.
    pub references: Vec<Reference>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Step {
    /// Unique, and fit to be a folder's path.
    pub id: String,
    /// Its skill, or else its own name.
    pub role: String,
    pub action: Action,
    pub options: Options,
    /// The steps that its expressions name.
    pub references: Vec<Reference>,
    /// Each is [`INPUT`] or a file that is complete before this step starts.
    pub inputs: Vec<String>,
    /// It has `input`.
    pub names_inputs: bool,
    pub output: String,
    pub sub_turns: Vec<SubTurn>,
    /// With the line that names it.
    pub agent: Option<(String, usize)>,
    pub access: Access,
    pub web: bool,
    pub approve: bool,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// As expressions call the step.
    pub name: String,
    pub output: String,
    /// It is a step of the same round, so the first round has no result of it yet.
    pub looks_back: bool,
}

/// One of the calls that come before the one that writes a step's output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubTurn {
    pub output: String,
    /// `devils advocate` for `05a-devils-advocate.md`; nothing where only a count was given.
    pub name: Option<String>,
}

impl Workflow {
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.phases.iter().flat_map(Phase::steps)
    }

    /// It and all that it calls.
    pub fn with_callees(&self) -> Vec<&Self> {
        [self]
            .into_iter()
            .chain(self.callees.values().flat_map(|callee| callee.workflow.with_callees()))
            .collect()
    }
}

impl Phase {
    /// Of its steps' ids and files.
    pub fn prefix(&self) -> String {
        self.name.as_ref().map_or(String::new(), |name| format!("{name}/"))
    }

    /// Those of its turns, then those of its loop's first iteration.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        let looped = self.repeat.iter().flat_map(|repeat| &repeat.turns);
        self.turns.iter().chain(looped).flat_map(|turn| &turn.steps)
    }

    /// What it leaves for later phases to read.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        let kept = self.repeat.iter().flat_map(|repeat| &repeat.keeps).map(|(_, name)| name.as_str());
        self.turns.iter().flat_map(|turn| &turn.steps).flat_map(Step::files).chain(kept)
    }
}

impl Loop {
    /// The file of the first iteration that is evaluated.
    pub fn result(&self) -> &str {
        self.turns.last().and_then(|turn| turn.steps.last()).map_or("", |step| &step.output)
    }
}

impl Step {
    /// One of several runs of it, with an id and files of its own.
    pub fn part(&self, name: &str) -> Self {
        let rename = |file: &mut String| {
            *file = match file
                .rsplit_once('.')
                .filter(|(stem, ending)| !ending.contains('/') && !stem.ends_with('/') && !stem.is_empty())
            {
                Some((stem, ending)) => format!("{stem}/{name}.{ending}"),
                None => format!("{file}.parts/{name}"),
            }
        };
        let mut part = Self { id: format!("{}/{name}", self.id), ..self.clone() };
        let own = part.references.iter_mut().map(|reference| &mut reference.output);
        own.filter(|output| **output == self.output && self.options.repeat.is_some()).for_each(rename);
        part.sub_turns
            .iter_mut()
            .map(|sub_turn| &mut sub_turn.output)
            .chain([&mut part.output])
            .for_each(rename);
        part
    }

    /// It only applies a skill, once.
    pub fn is_plain(&self) -> bool {
        self.action == Action::Skill && self.options == Options::default()
    }

    pub fn lands_code(&self) -> bool {
        matches!(&self.action, Action::Task(_))
            || matches!(&self.action, Action::Call { name, .. } if name == "work")
    }

    /// Items, a task's attempts, or another workflow's steps.
    pub fn has_parts(&self) -> bool {
        self.options.for_each.is_some() || matches!(self.action, Action::Task(_) | Action::Call { .. })
    }

    /// Its output last.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.sub_turns.iter().map(|sub_turn| sub_turn.output.as_str()).chain([self.output.as_str()])
    }
}

pub fn iteration_folder(phase_prefix: &str, number: u32) -> String {
    format!("{phase_prefix}{ITERATION}{number}/")
}

/// From a name that `call` gives to its workflow.
type FindCallee<'a> = &'a dyn Fn(&str) -> Result<Rc<Callee>>;

fn read(source: &Source, skills: &dyn SkillSource, find_callee: FindCallee) -> Result<Workflow> {
    yaml::read(source, |root| {
        root.fields(|fields| {
            let name = fields.require("workflow").and_then(Node::label);
            let description = fields.get("description").and_then(Node::text);
            let bd_epic = fields.get("bd_epic").and_then(Node::flag).unwrap_or(false);
            let (evaluate, listed) =
                (fields.get("evaluate").filter(|node| node.flag() == Some(true)), fields.get("skills"));
            let skill_ref = fields.get("skill_ref").and_then(Node::text);
            let skill_ref = skill_ref.map(|folder| skill_folders(folder, &source.path)).unwrap_or_default();
            let mut criteria = Criteria::read(fields);
            let (mut reader, mut wiring) = (StepReader::new(skills, skill_ref, find_callee), Wiring::new());
            listed.into_iter().flat_map(Node::list).for_each(|node| drop(reader.skills_at(node)));
            if let Some(node) = evaluate {
                reader.claim_id(node, EVALUATION);
                reader.skill(node, EVALUATOR);
            }
            let (phases, output) = match [fields.get("agents"), fields.get("turns"), fields.get("phases")] {
                [agents, turns, None] => {
                    let outlines = shapes::read(agents, turns)?;
                    if agents.or(turns).is_none() && criteria.resonance.is_none() {
                        return root.refuse(
                            "the workflow has no steps",
                            "list them under `agents`, `turns` or `phases`",
                        );
                    }
                    let phase = sole_phase(outlines, &criteria, &mut reader, &mut wiring)?;
                    let output = phase.output.clone();
                    (vec![phase], output)
                }
                [None, None, Some(list)] => {
                    (phases::read(list, &mut criteria, &mut reader, &mut wiring)?, loops::FINAL.to_owned())
                }
                [.., Some(list)] => {
                    return list.refuse(
                        "a workflow has `phases` or other steps, not both",
                        "move them into a phase",
                    );
                }
            };
            Some(Workflow {
                path: source.path.clone(),
                name: name?,
                description: description.map(|text| text.trim().to_owned()),
                criteria: criteria.resolve(&phases),
                phases,
                output,
                bd_epic,
                evaluates: evaluate.is_some(),
                needs_input: wiring.needs_input,
                size: reader.counted,
                skills: reader.skills,
                callees: reader.callees,
            })
        })
    })
}

/// `skill_ref` from the project, then from beside the workflow's file.
fn skill_folders(folder: &str, workflow: &Path) -> Vec<PathBuf> {
    let beside = std::path::absolute(workflow.with_file_name("").join(folder));
    [PathBuf::from(folder)].into_iter().chain(beside).collect()
}

fn sole_phase(
    mut outlines: Vec<Outline>,
    criteria: &Criteria,
    reader: &mut StepReader,
    wiring: &mut Wiring,
) -> Option<Phase> {
    if let Some(settings) = &criteria.confidence {
        return loops::confidence(reader, wiring, settings, &outlines);
    }
    if let Some((node, required)) = criteria.required_turns {
        if required > outlines.len() {
            let cause = format!(
                "`required_turns` is {required}, but the workflow has {}",
                counted(outlines.len(), "turn")
            );
            node.report(cause, "add the missing turns, or require fewer");
        }
        outlines.truncate(required);
    }
    let mut drafts = reader.turns(&outlines)?;
    let last = drafts.last_mut().and_then(|turn| turn.steps.last_mut()).map(|draft| &mut draft.step.output);
    let Some(settings) = &criteria.resonance else {
        let output = last?.clone();
        return Some(Phase { turns: wiring.turns(&drafts, "")?, output, ..Phase::default() });
    };
    // A name that says FINAL goes to the loop's result, and what the turns came to is kept beside the iterations.
    let output = match last.filter(|name| name.starts_with("FINAL")) {
        Some(name) => std::mem::replace(name, iteration_folder("", 0) + name),
        None => reader.claim_file(settings.node, "", loops::FINAL),
    };
    let phase = Phase { turns: wiring.turns(&drafts, "")?, output, ..Phase::default() };
    loops::resonance(reader, wiring, settings, phase)
}

#[cfg(test)]
mod tests;
