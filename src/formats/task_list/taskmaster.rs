//! Taskmaster's `tasks.json`. Its sub-tasks are the steps of their task, and are set to done with it.

use std::collections::HashMap;
use std::path::Path;

use super::json::{Document, Object};
use super::{Item, Reading, State, labelled, priority};
use crate::formats::plan::read_bytes;
use crate::formats::task_table::Row;
use crate::problem::Problem;
use crate::text::{decode, one_line};

const USUAL_TAG: &str = "master";
const FIELDS: [(&str, &str); 4] = [
    ("description", "Description"),
    ("details", "Details"),
    ("testStrategy", "Test strategy"),
    ("acceptanceCriteria", "Acceptance criteria"),
];

/// The tag that Taskmaster is set to, else `master` or the only one. `None` for a file without tags.
pub fn tag(root: &Object<'_>, place: &Path) -> Result<Option<String>, Problem> {
    if root.get("tasks").is_some_and(|tasks| !tasks.raw().starts_with('{')) {
        return Ok(None);
    }
    let tags = tags(root);
    let current = || {
        let state = read_bytes(&place.parent()?.parent()?.join("state.json")).ok()?;
        let state: serde_json::Value = serde_json::from_str(&decode(&state)).ok()?;
        state["currentTag"].as_str().map(str::to_owned)
    };
    let known = current()
        .into_iter()
        .chain([USUAL_TAG.to_owned()])
        .find(|tag| tags.iter().any(|(name, _)| name == tag));
    match (known, &tags[..]) {
        (Some(tag), _) => Ok(Some(tag)),
        (None, [(only, _)]) => Ok(Some((*only).to_owned())),
        (None, []) => Err(root.value.refuse(
            "it is no task list: it has neither Taskmaster's `tasks` nor ralph's `userStories`",
            "name a `tasks.json`, a `prd.json` or a Markdown file",
        )),
        (None, _) => Err(root.value.refuse(
            "it has several tags, and none is `master` or the current one",
            "choose one with `task-master use-tag`",
        )),
    }
}

pub fn read(text: &str, tag: Option<&str>) -> Result<Reading, Problem> {
    let (document, mut reading) = (Document::new(text), Reading::default());
    let root = document.root()?;
    let tags = tags(&root);
    // Taskmaster moves the tasks of a file without tags to `master` on first use.
    let name = tag.unwrap_or(USUAL_TAG);
    let list = tags.iter().find(|(other, _)| *other == name).map_or(&root, |(_, list)| list);
    for (other, list) in tags.iter().filter(|(other, _)| *other != name) {
        let said = format!(
            "the tag `{}` is left alone, since `{}` is in use",
            one_line(other, 60),
            one_line(name, 60)
        );
        reading.findings.passed_over.push((list.value.line(), said));
    }
    // By id, each sub-task's task and whether it is finished.
    let (mut subtasks, mut references) = (HashMap::new(), Vec::new());
    for task in list.list("tasks")? {
        let task = task.object("a task")?;
        let (id, state) = (task.text("id"), state(&task));
        let priority = priority(&task, &state, "write `high`, `medium` or `low`")?;
        let mut item = Item {
            row: Row {
                name: (name != USUAL_TAG).then(|| format!("{name}:{id}")),
                line: task.value.line(),
                task: task.text("title"),
                details: task.paragraphs(&FIELDS),
                deps: task.list("dependencies")?.iter().map(|dep| dep.text()).collect(),
                priority: Some(priority),
                id,
                ..state.row()
            },
            edits: vec![task.set("status", "\"done\"")],
        };
        let (mut finished, mut left_out, mut awaited) = (Vec::new(), Vec::new(), Vec::new());
        for subtask in task.list("subtasks")? {
            let subtask = subtask.object("a sub-task")?;
            let full = |own: String| if own.contains('.') { own } else { format!("{}.{own}", item.row.id) };
            let (id, state) = (full(subtask.text("id")), self::state(&subtask));
            let after: Vec<String> =
                subtask.list("dependencies")?.iter().map(|dep| full(dep.text())).collect();
            item.row.details += &format!("\n\nSub-task {id}: {}", subtask.text("title"));
            item.row.details += &(subtask.paragraphs(&FIELDS) + &labelled("After", &after.join(", ")));
            subtasks.insert(id.clone(), (item.row.id.clone(), state == State::Finished));
            match state {
                State::Open | State::Begun => {
                    item.edits.push(subtask.set("status", "\"done\""));
                    awaited.extend(after);
                }
                State::Finished => finished.push(id),
                State::LeftOut(_) | State::Unclear(_) => left_out.push(id),
            }
        }
        item.row.remarks = labelled("These sub-tasks are done already", &finished.join(", "))
            + &labelled("These sub-tasks are not to be done", &left_out.join(", "));
        // Taskmaster goes on with the sub-tasks of a task in progress before any other.
        if item.row.is_begun && item.edits.len() > 1 {
            item.row.priority = Some(0);
        }
        references.push(awaited);
        reading.items.push(item);
    }
    for (Item { row, .. }, awaited) in reading.items.iter_mut().zip(references) {
        let named = std::mem::take(&mut row.deps)
            .into_iter()
            .chain(awaited.into_iter().filter(|id| subtasks.contains_key(id)));
        let deps = named.filter_map(|dep| match subtasks.get(&dep) {
            Some((task, is_finished)) => (!is_finished && *task != row.id).then(|| task.clone()),
            None => Some(dep),
        });
        row.deps = deps.collect::<indexmap::IndexSet<_>>().into_iter().collect();
    }
    if let Some(metadata) = list.get("metadata").and_then(|value| value.object("").ok()) {
        reading.overview = metadata.paragraphs(&[
            ("projectName", "Project"),
            ("description", "Description"),
            ("sourceFile", "Written from"),
        ]);
    }
    Ok(reading)
}

fn tags<'a>(root: &'a Object<'a>) -> Vec<(&'a str, Object<'a>)> {
    let objects =
        root.members.iter().filter_map(|(name, value)| Some((name.as_str(), value.object("").ok()?)));
    objects.filter(|(_, object)| object.get("tasks").is_some()).collect()
}

fn state(task: &Object<'_>) -> State {
    let status = task.text("status");
    let said = format!("its `status` is `{}`", one_line(&status, 60));
    match &*status.to_lowercase().replace(['_', ' '], "-") {
        "" | "pending" | "todo" => State::Open,
        "in-progress" => State::Begun,
        "done" | "completed" => State::Finished,
        "review" | "deferred" | "cancelled" | "blocked" => State::LeftOut(said),
        _ => State::Unclear(said),
    }
}
