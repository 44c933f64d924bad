//! The ways to lay out a workflow, each brought down to a list of turns.

use crate::formats::yaml::Node;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Listed,
    Parallel,
    /// As listed, each step also reading those before it.
    Chained,
}

/// A turn whose steps have not been read yet.
pub struct Outline<'a> {
    pub label: String,
    pub order: Order,
    pub steps: Vec<Node<'a>>,
    pub repeat: Option<Node<'a>>,
}

pub fn read<'a>(agents: Option<Node<'a>>, turns: Option<Node<'a>>) -> Option<Vec<Outline<'a>>> {
    let count = turns.and_then(|turns| turns.as_text()?.parse::<f64>().ok());
    let agents = agents.map(|agents| items(agents).zip(1..).map(lone_step).collect::<Vec<_>>());
    match (agents, turns, count) {
        (agents, None, _) => Some(agents.unwrap_or_default()),
        (None, Some(turns), None) => Some(items(turns).zip(1..).filter_map(turn).collect()),
        (None, Some(turns), Some(_)) => turns.refuse(
            "`turns` is only a count: the steps of each turn are missing",
            "make it a list of turns, each a skill's name or a mapping with `agents` or `skills`",
        ),
        (Some(agents), _, Some(count)) if count == agents.len() as f64 => Some(agents),
        (Some(agents), Some(turns), Some(count)) => turns.refuse(
            format!("`turns` is {count}, but `agents` lists {}", agents.len()),
            "list one step for each turn, or remove the count",
        ),
        (Some(_), Some(turns), None) => turns.refuse(
            "a workflow has `agents` or `turns`, not both",
            "move the steps of `agents` into the turns",
        ),
    }
}

pub fn items(list: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    if list.list().len() == 0 {
        list.report(format!("`{}` is empty", list.key()), "give it at least one step");
    }
    list.list()
}

fn lone_step((step, number): (Node<'_>, usize)) -> Outline<'_> {
    Outline { label: format!("turn {number}"), order: Order::Listed, steps: vec![step], repeat: None }
}

fn turn((node, number): (Node<'_>, usize)) -> Option<Outline<'_>> {
    if node.as_text().is_some() {
        return Some(lone_step((node, number)));
    }
    node.fields(|fields| {
        let label = match fields.get("turn").and_then(Node::label) {
            Some(given) if given.parse::<u64>().is_ok() => format!("turn {given}"),
            Some(name) => name,
            None => format!("turn {number}"),
        };
        let parallel = fields.get("parallel").and_then(Node::flag).unwrap_or(false);
        let lists = [fields.get("agents"), fields.get("skills")];
        match lists {
            [None, None] => {
                node.report(format!("`{label}` has no steps"), "list them under `agents` or `skills`")
            }
            [Some(_), Some(skills)] => {
                skills.report("a turn has `agents` or `skills`, not both", "keep one list")
            }
            _ => {}
        }
        let order = if parallel { Order::Parallel } else { Order::Listed };
        Some(Outline {
            label,
            order,
            steps: lists.into_iter().flatten().flat_map(items).collect(),
            repeat: fields.get("repeat"),
        })
    })
}
