//! Beads' `issues.jsonl`: an issue on each line, with typed dependencies.

use std::collections::HashMap;

use indexmap::IndexSet;
use jiff::Timestamp;

use super::json::{Document, Object};
use super::{Item, MOST_ITEMS, Reading, State, check_count, labelled, priority, too_many_items};

use crate::formats::task_table::Row;
use crate::problem::Problem;
use crate::text::{clip, one_line};

const FIELDS: [(&str, &str); 3] =
    [("description", "Description"), ("design", "Design"), ("acceptance_criteria", "Acceptance criteria")];
/// Types of issue that group work, or are none.
const NO_WORK: [&str; 11] = [
    "epic",
    "milestone",
    "molecule",
    "convoy",
    "gate",
    "message",
    "event",
    "agent",
    "role",
    "rig",
    "merge-request",
];

const DEEPEST: usize = 50;

struct Issue {
    row: Row,
    /// Its status alone holds it back, and so its children too.
    is_held: bool,
    blockers: Vec<String>,
    parent: Option<String>,
}

/// Whether the first line is a whole issue.
pub fn is_issue(text: &str) -> bool {
    let document = Document::new(text.trim_start().lines().next().unwrap_or_default());
    document.root().is_ok_and(|issue| issue.get("issue_type").is_some())
}

pub fn read(text: &str) -> Result<Reading, Problem> {
    let (document, mut issues) = (Document::new(text), Vec::new());
    for object in document.lines() {
        let object = object?;
        if issues.len() == MOST_ITEMS {
            return Err(too_many_items(object.value.line()));
        } else if ["", "issue"].contains(&&*object.text("_type")) {
            issues.push(issue(&object)?);
        }
    }
    let unfinished: Vec<&Issue> = issues.iter().filter(|issue| !issue.row.is_finished()).collect();
    check_count(unfinished.iter().map(|issue| issue.row.line))?;
    let by_id: HashMap<&str, &Issue> = issues.iter().map(|issue| (&*issue.row.id, issue)).collect();
    let row = |issue: &Issue| match issue.row.is_to_run() {
        true => related(issue, &by_id, &unfinished),
        false => issue.row.clone(),
    };
    let items = issues.iter().map(|issue| Item { row: row(issue), edits: Vec::new() });
    Ok(Reading { items: items.collect(), ..Reading::default() })
}

fn issue(object: &Object<'_>) -> Result<Issue, Problem> {
    let (id, status, kind) = (object.text("id"), object.text("status"), object.text("issue_type"));
    // It is an argument of `bd`, which must not take it for a flag.
    if !id.starts_with(char::is_alphanumeric) || id.contains(char::is_control) {
        return Err(object.value.refuse(
            "this is no beads issue: it has no `id` such as `bd-12`",
            "export the issues again with `bd export`",
        ));
    }
    let said = format!("its `status` is `{}`", one_line(&status, 60));
    let is_deferred =
        object.text("defer_until").parse().is_ok_and(|until: Timestamp| until > Timestamp::now());
    let is_set = |key: &&str| object.text(key) == "true";
    let mut state = match &*status.to_lowercase().replace('-', "_") {
        "closed" | "tombstone" => State::Finished,
        "blocked" | "deferred" | "pinned" | "hooked" => State::LeftOut(said),
        _ if is_deferred => State::LeftOut(format!("it is deferred until {}", object.text("defer_until"))),
        "" | "open" => State::Open,
        "in_progress" => State::Begun,
        _ => State::Unclear(said),
    };
    let is_held = matches!(state, State::LeftOut(_));
    let (mut blockers, mut parent) = (Vec::new(), None);
    let mut why_not = NO_WORK.contains(&&*kind).then(|| format!("its type is `{kind}`"));
    why_not = why_not.or(["is_template", "ephemeral", "pinned"]
        .into_iter()
        .find(is_set)
        .map(|key| format!("its `{key}` is set")));
    for dependency in object.list("dependencies")? {
        let dependency = dependency.object("a dependency")?;
        let other = dependency.text("depends_on_id");
        match &*dependency.text("type") {
            "" | "blocks" | "waits-for" => blockers.push(other),
            "parent-child" => parent = Some(other),
            "conditional-blocks" => {
                why_not = Some(format!("it is only for the case that {} fails", one_line(&other, 60)))
            }
            _ => {}
        }
    }
    if let Some(cause) = why_not.filter(|_| state.is_to_run()) {
        state = State::LeftOut(cause);
    }
    let title = Some(object.text("title")).filter(|title| !title.is_empty() || state.is_to_run());
    let row = Row {
        line: object.value.line(),
        task: title.unwrap_or_else(|| id.clone()),
        details: object.paragraphs(&FIELDS),
        remarks: object.paragraphs(&[("notes", "Notes")]),
        priority: Some(priority(object, &state, "write a number from 0 to 4")?),
        id,
        ..state.row()
    };
    Ok(Issue { row, is_held, blockers, parent })
}

/// An open issue waits for its blockers, for those of the issues that it is a part of, and for its own parts.
fn related(issue: &Issue, by_id: &HashMap<&str, &Issue>, unfinished: &[&Issue]) -> Row {
    let ancestors = |issue: &Issue| {
        let parent = |issue: &Issue| by_id.get(issue.parent.as_deref()?).copied();
        std::iter::successors(parent(issue), move |issue| parent(issue)).take(DEEPEST)
    };
    let is_below = |id: &str, outer: &Issue| {
        by_id.get(id).is_some_and(|inner| ancestors(inner).any(|other| other.row.id == outer.row.id))
    };
    let (mut row, mut deps) = (issue.row.clone(), IndexSet::<&String>::from_iter(&issue.blockers));
    let mut why_not = None;
    for outer in ancestors(issue).filter(|outer| !outer.row.is_finished()) {
        // An epic is often made to wait for its own children.
        deps.extend(outer.blockers.iter().filter(|id| !is_below(id, outer)));
        why_not = why_not
            .or(outer.is_held.then(|| format!("it is a part of {}, which is held back", outer.row.id)));
    }
    let is_part = |part: &&&Issue| {
        part.parent.as_ref() == Some(&row.id) && part.row.is_to_run() && !part.blockers.contains(&row.id)
    };
    deps.extend(unfinished.iter().filter(is_part).map(|part| &part.row.id));
    let (known, unknown): (Vec<&String>, Vec<&String>) =
        deps.into_iter().partition(|id| by_id.contains_key(id.as_str()));
    why_not = why_not.or(unknown
        .first()
        .map(|id| format!("it depends on `{}`, which is not in the file", one_line(id, 60))));
    row.omission = why_not.and_then(|cause| State::LeftOut(cause).row().omission);
    row.deps = known.into_iter().cloned().collect();
    if let Some(Issue { row: outer, .. }) = ancestors(issue).next() {
        row.remarks +=
            &labelled("It is a part of", &clip(&format!("{}{}", outer.task, outer.details), 2_000));
    }
    row
}
