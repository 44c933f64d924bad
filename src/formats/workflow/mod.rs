//! Turn graphs: a workflow file with its defaults filled in and everything checked that can be before a run.
//!
//! `shapes` brings each way of writing one down to turns, `steps` reads the steps, and `wiring` joins
//! their inputs to their outputs.

mod shapes;
mod steps;
mod wiring;

use self::steps::StepReader;
pub use super::artifact_name::INPUT;
use super::library::Source;
use super::skill::{SkillSource, Skills};
use super::{Access, yaml};
use crate::problem::Result;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workflow {
    pub name: String,
    pub description: Option<String>,
    /// At least one, each with at least one step.
    pub turns: Vec<Turn>,
    pub skills: Skills,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    /// `turn 1`, or the name that it was given.
    pub label: String,
    pub parallel: bool,
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// Unique, and fit to be a folder's name.
    pub id: String,
    pub skill: String,
    /// Each is [`INPUT`] or a file that is complete before this step starts.
    pub inputs: Vec<String>,
    pub output: String,
    pub sub_turns: Vec<SubTurn>,
    pub agent: Option<String>,
    pub access: Access,
    pub web: bool,
    pub approve: bool,
    pub line: usize,
}

/// One of the calls that come before the one that writes a step's output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubTurn {
    pub output: String,
    /// `devils advocate` for `05a-devils-advocate.md`; nothing where only a count was given.
    pub name: Option<String>,
}

pub fn load(source: &Source, skills: &dyn SkillSource) -> Result<Workflow> {
    yaml::read(source, |root| {
        root.fields(|fields| {
            let name = fields.require("workflow").and_then(yaml::Node::text);
            let description = fields.get("description").and_then(yaml::Node::text);
            let outlines = shapes::read(root, fields);
            let mut reader = StepReader::new(skills);
            let drafts = outlines.iter().zip(1..).map(|(outline, number)| reader.turn(outline, number));
            let steps = wiring::connect(&drafts.collect::<Option<Vec<_>>>()?, &outlines)?;
            let turn = |(outline, steps): (shapes::Outline<'_>, _)| Turn {
                label: outline.label,
                parallel: outline.parallel,
                steps,
            };
            Some(Workflow {
                name: name?.to_owned(),
                description: description.map(|text| text.trim().to_owned()),
                turns: outlines.into_iter().zip(steps).map(turn).collect(),
                skills: reader.into_skills(),
            })
        })
    })
}

#[cfg(test)]
mod tests;
