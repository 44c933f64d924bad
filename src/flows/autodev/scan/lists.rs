//! A task list in a surface: each of its open tasks is a plan.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::files::Found;
use super::{Entry, Plan, Scan, Skipped, State, unreadable};
use crate::flows::background::project_context::excerpt;
use crate::flows::rows::{self, ListFile};
use crate::flows::task::Task;
use crate::formats::plan::{self, Document};
use crate::formats::source::{PROMPT, Source};
use crate::formats::task_list::{self, Kind, List};
use crate::formats::task_table::{Identity, Row};
use crate::problem::Result;
use crate::text::counted;

const MOST_QUOTED: usize = 8_000;
const USUAL_PRIORITY: u8 = 2;

/// Where a plan that is a task of a list is marked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListItem {
    pub list: ListFile,
    pub identity: Identity,
}

/// `None` if the file is to be read as a plan.
pub(super) fn entry(copy: &Path, project: &Path, found: &Found, landed: &HashSet<String>) -> Option<Entry> {
    let state = match found.is_filed {
        true => None,
        false => state(copy, project, found, landed)
            .unwrap_or_else(|problems| Some(State::Held(unreadable(&problems)))),
    };
    Some(Entry { file: found.file.clone(), names: Vec::new(), stamp: None, state: state? })
}

fn state(copy: &Path, project: &Path, found: &Found, landed: &HashSet<String>) -> Result<Option<State>> {
    let path = copy.join(&found.file);
    let is_json = task_list::is_json(&path) && path.is_file();
    let is_meant = is_json || found.is_named || task_list::is_named_as_list(&path);
    // Nobody has asked for a design that lies in `docs/specs` to be carried out.
    if !is_meant && found.is_in_default_surface {
        return Ok(None);
    }
    let source =
        Source::decode(&path, &if is_json { PROMPT.read(&path)? } else { plan::read_bytes(&path)? })?;
    let document = Document::of(&source);
    // A file with a status is one plan whatever boxes it has, and so is one whose status cannot be read.
    let (head, read) = document.read(|_| false);
    if head.status.is_some() || read.is_err() {
        return Ok(None);
    }
    let kind = task_list::kind_of(&source, &project.join(&found.file))?;
    let Some(kind) = kind.filter(|kind| is_meant || *kind != Kind::Checklist) else { return Ok(None) };
    if found.is_archived {
        return Ok(Some(State::Finished("it lies among the finished lists".to_owned())));
    }
    let list = task_list::parse(&source, &kind)?;
    let count = list.tasks.rows.len();
    let scan = plans(&ListFile::new(project, &found.file, kind), &list, &document.changes_tests()?, landed);
    Ok(Some(match scan.queue.is_empty() && scan.skipped.is_empty() {
        true => State::Finished(format!("it is a list of {}, and none is open", counted(count, "task"))),
        false => State::List(scan),
    }))
}

/// Finished tasks are not listed: a tracker has thousands.
fn plans(file: &ListFile, list: &List, changes_tests: &[String], landed: &HashSet<String>) -> Scan {
    let by_id: HashMap<&String, (&Row, String)> = list
        .tasks
        .rows
        .iter()
        .map(|row| (&row.id, (row, rows::stamp(&file.name, &row.identity()))))
        .collect();
    let is_finished = |(row, stamp): &(&Row, String)| row.is_finished() || landed.contains(stamp);
    let (mut scan, overview) = (Scan::default(), excerpt(list.overview.trim(), MOST_QUOTED));
    for row in list.tasks.rows.iter().filter(|row| !is_finished(&by_id[&row.id])) {
        let deps = || row.deps.iter().filter_map(|dep| by_id.get(dep));
        let awaited = deps().find(|dep| !is_finished(dep));
        let awaited = awaited
            .map(|(dep, _)| format!("it depends on `{}`, which is not finished", file.kind.label(dep)));
        if let Some(reason) = row.omission.as_ref().map(|omission| omission.cause.clone()).or(awaited) {
            scan.skipped
                .push(Skipped { title: Some(row.title()), ..Skipped::held(file.name_of(row), reason) });
            continue;
        }
        let Task { title, brief, gates, .. } = rows::task(&file.name, row, &overview, Some(file));
        scan.queue.push(Plan {
            file: file.name_of(row),
            title,
            priority: row.priority.map_or(USUAL_PRIORITY, |rank| rank.min(4) as u8),
            brief,
            gates,
            changes_tests: changes_tests.to_vec(),
            stamp: by_id[&row.id].1.clone(),
            builds_on: deps().map(|(_, stamp)| stamp.clone()).collect(),
            item: Some(ListItem { list: file.clone(), identity: row.identity() }),
            ..Plan::default()
        });
    }
    scan
}
