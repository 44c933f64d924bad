//! What a step does, and the keys that say whether and how often.

use std::rc::Rc;

use super::expression::{Expression, Template, Uses, looks_like_template};
use crate::formats::STOP;
use crate::formats::json_schema::JsonSchema;
use crate::formats::yaml::{Fields, Node};
use crate::text::one_line;

/// A step has one of these.
pub const KINDS: [&str; 6] = ["skill", "prompt", "shell", "ask", "task", "call"];
const EFFORTS: [&str; 6] = ["minimal", "low", "medium", "high", "xhigh", "max"];
/// Each gets a key in the console.
const MOST_CHOICES: usize = 9;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Action {
    /// That of the step's role.
    #[default]
    Skill,
    Prompt(Template),
    Shell {
        command: Template,
        allows_failure: bool,
    },
    Ask {
        text: Template,
        choices: Vec<String>,
    },
    Task(Template),
    /// Without `with`, the step's inputs are the child's.
    Call {
        name: String,
        with: Option<Template>,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub schema: Option<Rc<JsonSchema>>,
    pub effort: Option<&'static str>,
    pub when: Option<Expression>,
    pub for_each: Option<Expression>,
    pub repeat: Option<Repeat>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Repeat {
    pub until: Expression,
    pub max: u32,
}

impl Action {
    /// A key that belongs to another kind of step is refused.
    pub fn read<'a>(step: Node<'a>, fields: &mut Fields<'a>, uses: &mut Uses<'a>) -> Option<Self> {
        let mut given = KINDS.map(|kind| fields.get(kind)).into_iter().flatten();
        let [allow_failure, choices, with] = ["allow_failure", "choices", "with"].map(|key| fields.get(key));
        let missing = || {
            step.refuse("`skill` is missing", "add it, or one of `prompt`, `shell`, `ask`, `task` and `call`")
        };
        let (node, has_item) = (given.next().or_else(missing)?, step.get("for_each").is_some());
        for second in given {
            second.report(
                format!("the step has both `{}` and `{}`", node.key(), second.key()),
                "make it two steps",
            );
        }
        let belonging = [
            ("allow_failure", &["shell"][..]),
            ("choices", &["ask"]),
            ("with", &["call"]),
            ("access", &["skill", "prompt", "shell"]),
        ];
        let of_agents = ["sub_turns", "agent", "web", "approve"].map(|key| (key, &KINDS[..2]));
        for (key, kinds) in
            belonging.into_iter().chain(of_agents).filter(|(_, kinds)| !kinds.contains(&node.key()))
        {
            let next = format!("remove it: it goes with `{}`", kinds.join("` or `"));
            step.get(key)
                .inspect(|stray| stray.report(format!("a step with `{}` has no `{key}`", node.key()), next));
        }
        let mut template = |node| Template::read(node, has_item, uses);
        Some(match node.key() {
            "skill" => Self::Skill,
            "prompt" => Self::Prompt(template(node)?),
            "task" => Self::Task(template(node)?),
            "call" => Self::Call { with: with.and_then(template), name: node.text()?.to_owned() },
            "ask" => {
                let choices = choices.map_or(vec!["continue".to_owned(), STOP.to_owned()], read_choices);
                Self::Ask { text: template(node)?, choices }
            }
            _ => {
                let allows_failure = allow_failure.and_then(Node::flag).unwrap_or(false);
                Self::Shell { command: Template::read_script(node, has_item, uses)?, allows_failure }
            }
        })
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Skill => "skill",
            Self::Prompt(_) => "prompt",
            Self::Shell { .. } => "shell",
            Self::Ask { .. } => "ask",
            Self::Task(_) => "task",
            Self::Call { .. } => "call",
        }
    }
}

impl Options {
    /// What `repeat` uses is kept apart, since it may name the step itself.
    pub fn read<'a>(fields: &mut Fields<'a>, uses: &mut Uses<'a>, afterwards: &mut Uses<'a>) -> Self {
        let for_each = fields.get("for_each");
        let list = |node: Node<'a>| match node.as_list() {
            Some(_) => {
                refuse_rewritten_numbers(node);
                refuse_templates(
                    node,
                    "write the whole list as one expression, as in `\"[input, steps.a.text]\"`",
                );
                Some(Expression::of_value(&node.json()))
            }
            None => Expression::read(node, false, uses),
        };
        Self {
            for_each: for_each.and_then(list),
            schema: fields.get("schema").and_then(JsonSchema::read).map(Rc::new),
            effort: fields.get("effort").and_then(|node| node.choice(&EFFORTS.map(|word| (word, word)))),
            when: fields.get("when").and_then(|node| Expression::read(node, for_each.is_some(), uses)),
            repeat: fields.get("repeat").and_then(|node| Repeat::read(node, afterwards)),
        }
    }
}

impl Repeat {
    pub fn read<'a>(node: Node<'a>, uses: &mut Uses<'a>) -> Option<Self> {
        if node.as_text().is_some() {
            return node.refuse("`repeat` has no condition", "write it as `{ until: EXPRESSION, max: 3 }`");
        }
        node.fields(|fields| {
            let until = fields.require("until").and_then(|node| Expression::read(node, false, uses));
            let max = fields.get("max").or_else(|| node.refuse("`repeat` has no cap", "give it `max`"));
            Some(Self { max: max?.whole(1..=u32::MAX)?, until: until? })
        })
    }
}

/// `3.10` is a version as often as it is a number, and would print as `3.1`.
fn refuse_rewritten_numbers(node: Node<'_>) {
    match node.as_text().map(|written| (written, node.json())) {
        Some((written, serde_json::Value::Number(number))) if number.to_string() != written => node.report(
            format!("`{written}` would be read as {number}"),
            format!("write `{number}`, or `\"{written}\"` for a text"),
        ),
        _ => node.inner().into_iter().for_each(refuse_rewritten_numbers),
    }
}

/// For a key that is no template, where `{{ item }}` would silently stay as it is.
pub(super) fn refuse_templates(node: Node<'_>, next: &str) {
    match node.as_text() {
        Some(text) if looks_like_template(text) => {
            node.report(format!("`{}` would not be filled in here", one_line(text, 60)), next)
        }
        _ => node.inner().into_iter().for_each(|inner| refuse_templates(inner, next)),
    }
}

fn read_choices(list: Node<'_>) -> Vec<String> {
    let mut choices: Vec<String> = Vec::new();
    refuse_templates(list, "put what varies in the question's text");
    for node in list.list() {
        // Answers are matched in any case, and the engine knows `stop` by its lower case.
        match node
            .label()
            .map(|choice| if choice.eq_ignore_ascii_case(STOP) { STOP.to_owned() } else { choice })
        {
            Some(choice) if choices.iter().any(|known| known.eq_ignore_ascii_case(&choice)) => {
                node.report(format!("`{choice}` is given twice"), "keep one")
            }
            choice => choices.extend(choice),
        }
    }
    if list.as_text().is_some_and(|text| text.contains([',', '|'])) {
        list.report("`choices` is one text", "list them, as in `[ship, hold]`");
    }
    if !(1..=MOST_CHOICES).contains(&list.list().len()) {
        list.report(
            format!("a question has from 1 to {MOST_CHOICES} choices"),
            "list them, as in `[ship, hold]`",
        );
    }
    choices
}
