//! The ways to lay out a workflow, each brought down to a list of turns.

use crate::formats::yaml::{Fields, Node};

/// A turn whose steps have not been read yet.
pub struct Outline<'a> {
    pub label: String,
    pub parallel: bool,
    pub steps: Vec<Node<'a>>,
}

pub fn read<'a>(root: Node<'a>, fields: &mut Fields<'a>) -> Vec<Outline<'a>> {
    let outlines = match (fields.get("agents"), fields.get("turns")) {
        (_, Some(turns)) if turns.as_text().is_some_and(|text| text.parse::<f64>().is_ok()) => turns.refuse(
            "`turns` is only a count: the steps of each turn are missing",
            "make it a list of turns, each a skill's name or a mapping with `agents` or `skills`",
        ),
        (Some(_), Some(turns)) => turns.refuse(
            "a workflow has `agents` or `turns`, not both",
            "move the steps of `agents` into the turns",
        ),
        (Some(agents), None) => Some(items(agents).zip(1..).map(lone_step).collect()),
        (None, Some(turns)) => Some(items(turns).zip(1..).filter_map(turn).collect()),
        (None, None) => root.refuse("the workflow has no steps", "list them under `agents` or `turns`"),
    };
    outlines.unwrap_or_default()
}

fn items(list: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    if list.list().len() == 0 {
        list.report(format!("`{}` is empty", list.key()), "give it at least one step");
    }
    list.list()
}

fn lone_step((step, number): (Node<'_>, usize)) -> Outline<'_> {
    Outline { label: format!("turn {number}"), parallel: false, steps: vec![step] }
}

fn turn((node, number): (Node<'_>, usize)) -> Option<Outline<'_>> {
    if node.as_text().is_some() {
        return Some(lone_step((node, number)));
    }
    node.fields(|fields| {
        let label = match fields.get("turn").and_then(Node::text) {
            Some(given) if given.parse::<u64>().is_ok() => format!("turn {given}"),
            Some(name) => name.to_owned(),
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
        Some(Outline { label, parallel, steps: lists.into_iter().flatten().flat_map(items).collect() })
    })
}
