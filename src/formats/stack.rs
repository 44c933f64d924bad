//! A stack: what autodev does with each plan.

use serde::{Deserialize, Serialize};

use super::artifact_name;
use super::library::{Library, Shelf};
use super::source::Source;
use super::yaml::{self, Node};
use crate::problem::{Result, refuse, suggest};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stack {
    pub description: Option<String>,
    /// They read the project and write documents, in order.
    pub steps: Vec<Step>,
    /// After the steps, the plan goes through the task transaction.
    pub landing: Option<Landing>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// Its key, and its document's name without `.md`.
    pub name: String,
    pub role: String,
    pub instructions: String,
    pub gives: Gives,
    pub web: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gives {
    Document,
    Topics,
    DocumentPerTopic,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    /// For worker and validator alike.
    pub instructions: Option<String>,
}

impl Stack {
    pub fn find(name: &str, library: &Library) -> Result<Self> {
        match library.find(Shelf::Stacks, name)? {
            Some(source) => Self::parse(&source),
            None => {
                refuse(format!("there is no stack `{name}`"), suggest(name, library.names(Shelf::Stacks)))
            }
        }
    }

    pub fn parse(source: &Source) -> Result<Self> {
        yaml::read(source, |root| {
            root.fields(|fields| {
                let text = |node: Node<'_>| node.text().map(|text| text.trim().to_owned());
                let description = fields.get("description").and_then(text);
                let lands = fields.get("land").and_then(Node::flag).unwrap_or(false);
                let instructions = fields.get("instructions");
                let mut steps = Vec::new();
                for node in fields.get("steps").into_iter().flat_map(Node::list) {
                    steps.extend(step(node, &steps));
                }
                match (lands, instructions) {
                    (false, Some(node)) => node.report(
                        "`instructions` are for a stack that lands",
                        "add `land: true`, or move them into a step",
                    ),
                    (false, None) if root.get("steps").is_none_or(|steps| steps.list().len() == 0) => {
                        root.report("the stack does nothing", "give it `steps`, `land: true`, or both")
                    }
                    _ => {}
                }
                Some(Self {
                    description,
                    steps,
                    landing: lands.then(|| Landing { instructions: instructions.and_then(text) }),
                })
            })
        })
    }
}

fn step(node: Node<'_>, earlier: &[Step]) -> Option<Step> {
    node.fields(|fields| {
        let is_free = |name: &str| {
            let is_plain = name.chars().all(char::is_alphabetic) && artifact_name::check(name).is_ok();
            (is_plain && !earlier.iter().any(|step| step.name.eq_ignore_ascii_case(name)))
                .then(|| name.to_owned())
        };
        let name =
            fields.require("step").and_then(|name| name.parsed("one word that no other step has", is_free));
        let role = fields.get("role").and_then(Node::text).map(str::to_owned).or(name.clone());
        let instructions = fields.require("instructions").and_then(Node::text);
        let choices = [
            ("document", Gives::Document),
            ("topics", Gives::Topics),
            ("document_per_topic", Gives::DocumentPerTopic),
        ];
        let gives = fields.get("gives").and_then(|gives| gives.choice(&choices)).unwrap_or(Gives::Document);
        let web = fields.get("web").and_then(Node::flag).unwrap_or(false);
        if gives == Gives::DocumentPerTopic && !earlier.iter().any(|step| step.gives == Gives::Topics) {
            node.report("no earlier step gives topics", "put a step with `gives: topics` before it");
        }
        Some(Step { name: name?, role: role?, instructions: instructions?.trim().to_owned(), gives, web })
    })
}
