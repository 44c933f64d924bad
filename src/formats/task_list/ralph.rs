//! Ralph's `prd.json`: user stories, done one after another by priority.

use super::json::{Document, Object};
use super::{Item, Reading, State, labelled, order};
use crate::formats::plan::rank;
use crate::formats::progress::{self, Progress};
use crate::formats::task_table::Row;
use crate::problem::Problem;
use crate::text::one_line;

/// Other loops add these to ralph's form.
const DEPENDENCIES: [&str; 3] = ["dependsOn", "depends_on", "dependencies"];
const FIELDS: [(&str, &str); 2] =
    [("description", "Description"), ("acceptanceCriteria", "Acceptance criteria")];

/// The key of its stories.
pub fn stories(root: &Object<'_>) -> Option<&'static str> {
    ["userStories", "user_stories", "stories"].into_iter().find(|key| root.get(key).is_some())
}

pub fn read(text: &str) -> Result<Reading, Problem> {
    let (document, mut reading) = (Document::new(text), Reading::default());
    let root = document.root()?;
    let mut ranked = Vec::new();
    for story in root.list(stories(&root).unwrap_or_default())? {
        let story = story.object("a story")?;
        let state = match story.get("passes").map(|value| value.raw()) {
            Some("true") => State::Finished,
            Some("false") if progress::of(&story.text("status")) == Progress::Withdrawn => {
                State::LeftOut(format!("its status is `{}`", one_line(&story.text("status"), 40)))
            }
            Some("false") => State::Open,
            Some(other) => State::Unclear(format!("its `passes` is `{}`", one_line(other, 40))),
            None => State::Unclear("it has no `passes`".to_owned()),
        };
        let priority = match story.get("priority").filter(|_| state.is_to_run()) {
            Some(value) => {
                value.text().parse().ok().or(rank(&value.text()).map(f64::from)).ok_or_else(|| {
                    value.refuse(
                        format!("`{}` is no priority", one_line(&value.text(), 40)),
                        "write a number: 1 goes first",
                    )
                })?
            }
            None if state.is_to_run() => f64::INFINITY,
            None => f64::NEG_INFINITY,
        };
        let mut deps = Vec::new();
        for key in DEPENDENCIES {
            deps.extend(story.list(key)?.iter().map(|dep| dep.text()));
        }
        let is_read = |key: &str| {
            ["id", "title", "passes", "priority"].iter().chain(&DEPENDENCIES).any(|known| *known == key)
                || FIELDS.iter().any(|(known, _)| *known == key)
        };
        let others = story.members.iter().filter(|(key, value)| !is_read(key) && value.raw() != "null");
        let row = Row {
            id: story.text("id"),
            line: story.value.line(),
            task: story.text("title"),
            details: story.paragraphs(&FIELDS),
            remarks: others.map(|(key, value)| labelled(key, &value.text())).collect(),
            deps,
            ..state.row()
        };
        ranked.push((priority, Item { row, edits: vec![story.set("passes", "true")] }));
    }
    ranked.sort_by(|(one, _), (other, _)| one.total_cmp(other));
    reading.items = ranked.into_iter().map(|(_, item)| item).collect();
    if reading.items.iter().all(|item| item.row.deps.is_empty()) {
        order::chain(&mut reading.items);
    }
    if let Some(branch) = root.get("branchName") {
        let said = format!(
            "`branchName` is not followed. To land on `{}`, give it to `--branch`",
            one_line(&branch.text(), 100)
        );
        reading.findings.passed_over.push((branch.line(), said));
    }
    reading.overview = root.paragraphs(&[("project", "Project"), ("description", "Description")]);
    Ok(reading)
}
