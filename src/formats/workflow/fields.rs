//! Refuses a use of a step's fields that cannot mean what it says, and would otherwise just be false.

use serde_json::Value;

use super::expression::Mention;
use super::mentions::Literal;
use super::{Action, Step};
use crate::formats::STOP;
use crate::text::one_line;

/// `step` is the one that is mentioned.
pub fn check(Mention { node, step: name, path, compared_with }: &Mention<'_>, step: &Step) {
    let (action, has_items) = (&step.action, step.options.for_each.is_some());
    let path: Vec<&str> = path.iter().map(String::as_str).collect();
    let lacks = |field: &str, next: &str| node.report(format!("the step `{name}` has no `{field}`"), next);
    match (&path[..], action, compared_with) {
        (["exit", ..], ..) if !matches!(action, Action::Shell { .. }) => {
            lacks("exit", "only a command has one")
        }
        (["each", ..], ..) if !has_items => lacks("each", "only a step with `for_each` has it"),
        (["choice", ..], ..) if has_items || !matches!(action, Action::Ask { .. } | Action::Call { .. }) => {
            lacks("choice", "only a single question has one")
        }
        (["choice"] | ["json", "choice"], Action::Ask { choices, .. }, Some(Literal::Text(choice)))
            if !choices.contains(choice) && !choice.eq_ignore_ascii_case(STOP) =>
        {
            node.report(format!("`{choice}` is no choice of `{name}`"), node.suggest(choice, choices))
        }
        (["choice"] | ["json", "choice"], Action::Ask { .. }, Some(Literal::Number | Literal::Boolean))
        | (["text"], _, Some(Literal::Boolean)) => node.report(
            format!("the `{}` of `{name}` is a text, and is compared with what is none", path.join(".")),
            "put the other value in quotes",
        ),
        (["text"], _, Some(Literal::Number)) => node.report(
            format!("the `text` of `{name}` is compared with a number"),
            "read it as one, with `.json` or `| int`",
        ),
        (["text"], ..)
            if node.key() == "for_each"
                && node.as_text().is_some_and(|code| code.trim().ends_with(".text")) =>
        {
            node.report(format!("the `text` of `{name}` is no list"), "use `.lines` or `.json`")
        }
        (["json", field, ..], ..) if has_items && field.parse::<usize>().is_err() => node.report(
            format!("the `json` of `{name}` is a list, with a value for each item"),
            format!("use `.json | map(attribute='{field}')`"),
        ),
        (["json", field, ..], ..) if !has_items => {
            if let Some(fields) = json_fields(step).filter(|fields| !fields.contains(field)) {
                node.report(format!("the `json` of `{name}` has no `{field}`"), node.suggest(field, fields));
            }
        }
        _ => {}
    }
    if let (["json", fields @ ..], Some(literal), Some(schema), false) =
        (&path[..], compared_with, &step.options.schema, has_items)
        && let Some(allowed) =
            other_values(fields.iter().fold(&schema.written, |of, field| &of["properties"][field]), literal)
    {
        node.report(
            format!("`{}` of `{name}` is compared with a value that it cannot have", path.join(".")),
            format!("its `schema` allows {}", one_line(&allowed, 200)),
        );
    }
}

/// What `schema` allows, if that plainly leaves out `literal`.
fn other_values(schema: &Value, literal: &Literal) -> Option<String> {
    if let (Some(values), Literal::Text(text)) = (schema["enum"].as_array(), literal) {
        return (!values.contains(&text.as_str().into())).then(|| format!("only {}", schema["enum"]));
    }
    let kind = schema["type"].as_str()?;
    let fits = match literal {
        Literal::Text(_) => kind == "string",
        Literal::Number => ["number", "integer"].contains(&kind),
        Literal::Boolean => kind == "boolean",
    };
    (!fits).then(|| format!("only the type `{kind}`"))
}

/// None where it may have any.
fn json_fields(step: &Step) -> Option<Vec<&str>> {
    match step.action {
        Action::Ask { .. } => Some(vec!["choice", "note"]),
        _ if step.lands_code() => Some(vec!["landed", "commit", "proof"]),
        _ => Some(step.options.schema.as_ref()?.fields()?.into_iter().map(String::as_str).collect()),
    }
}
