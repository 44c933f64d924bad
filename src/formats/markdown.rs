//! Tells what kind of file a Markdown file is, by its place or else by what it holds, and checks it as that.

use std::path::PathBuf;

use super::journal::Journal;
use super::library::Shelf;
use super::plan::{self, Document, Standing};
use super::source::Source;
use super::{front_matter, persona, skill, task_list, task_table};
use crate::problem::{Problem, Result};
use crate::text::{counted, one_line};

pub struct Valid {
    pub kind: &'static str,
    pub notes: Vec<String>,
}

impl Valid {
    pub fn of(kind: &'static str) -> Self {
        Self { kind, notes: Vec::new() }
    }
}

pub fn check(source: &Source, plan_folders: &[PathBuf], ready_statuses: &[String]) -> Result<Valid> {
    let place = std::path::absolute(&source.path).unwrap_or_default();
    let name = place.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let folder = place.parent().unwrap_or(&place);
    let lies_in = |name: &str| folder.ancestors().take(4).any(|outer| outer.ends_with(name));
    // By its lines, since front matter that is not YAML is still of its kind.
    let front = front_matter::split(source).0.map_or(String::new(), |front| front.text.to_lowercase());
    let has = |key: &str| front.lines().any(|line| line.replace('_', "").starts_with(&format!("{key}:")));
    let has_status = has("status") || has("lifecyclestate");
    let own_persona =
        || Shelf::Personas.bundled().any(|(known, _)| place.ends_with(format!("personas/{known}.md")));

    if name == persona::FILE {
        personas(source)
    } else if lies_in(persona::SUBAGENTS) {
        persona::subagent(source).map(|_| Valid::of("persona"))
    } else if own_persona() {
        filled(source, "persona")
    } else if folder.ends_with(Shelf::Outlines.folder()) {
        filled(source, "outline")
    } else if name.ends_with("skill.md") || lies_in(skill::FOLDER) && !has_status && name != "readme.md" {
        skill::check(source).map(|()| Valid::of("skill"))
    } else if has_status {
        plan(source, ready_statuses)
    } else if let Some(valid) = tasks(source)? {
        Ok(valid)
    } else if plan_folders.iter().any(|plans| plans == folder) {
        plan(source, ready_statuses)
    } else if has("name") || has("description") && !has("title") {
        skill::check(source).map(|()| Valid::of("skill"))
    } else if source.text.lines().any(|line| line.starts_with("## Leg ")) {
        Journal::parse(source).map(|_| Valid::of("journal"))
    } else if name.contains("persona") || name.contains("agents") {
        personas(source)
    } else {
        let note = "It has no status, table of tasks, persona or skill's front matter, so only its text was checked.";
        Ok(Valid { notes: vec![note.to_owned()], ..filled(source, "text file")? })
    }
}

fn refusal(source: &Source, cause: &str, next: &str) -> Result<Valid> {
    Err(Problem::new(cause, next).in_file(&source.path).into())
}

fn filled(source: &Source, kind: &'static str) -> Result<Valid> {
    if source.text.trim().is_empty() {
        refusal(source, "it is empty", "write it")
    } else {
        Ok(Valid::of(kind))
    }
}

fn personas(source: &Source) -> Result<Valid> {
    let name = source.path.file_name().unwrap_or_default().to_string_lossy();
    if name != persona::FILE && name.eq_ignore_ascii_case(persona::FILE) {
        return refusal(
            source,
            "personas are read only from `agents.md`, in small letters",
            "put them in that file",
        );
    }
    let found = persona::read(source)?;
    if found.personas.is_empty() {
        let next = "add one such as `## Chief Financial Officer`, with a description";
        return refusal(source, "no heading is a persona", next);
    }
    let mut notes = found.notices(&name);
    notes.extend(
        (name != persona::FILE)
            .then(|| format!("A goal run reads it once it is the project's {}.", persona::FILE)),
    );
    Ok(Valid { kind: "persona file", notes })
}

/// `None` if it is neither a task list nor has a table of tasks.
pub fn tasks(source: &Source) -> Result<Option<Valid>> {
    let place = std::path::absolute(&source.path).unwrap_or_default();
    let (kind, task_table::Tasks { rows, mut notices }) = match task_list::kind_of(source, &place)? {
        Some(kind) => (kind.name(), task_list::parse(source, &kind)?.tasks),
        None => ("table of tasks", task_table::parse(source)?),
    };
    notices.push(format!("To run: {}.", counted(rows.iter().filter(|row| row.is_to_run()).count(), "task")));
    Ok((!rows.is_empty()).then_some(Valid { kind, notes: notices }))
}

fn plan(source: &Source, ready_statuses: &[String]) -> Result<Valid> {
    let standing = |status: &plan::Status| plan::standing(&status.word, ready_statuses);
    let (head, work) =
        Document::of(source).read(|head| head.status.as_ref().map(standing) != Some(Standing::Finished));
    let hold = work?.and_then(|work| work.hold);
    let Some(status) = head.status else {
        return refusal(
            source,
            "the plan has no status",
            "put `status: ready` between `---` lines at its top",
        );
    };
    let mut notes = Vec::new();
    match (standing(&status), hold) {
        (Standing::Ready, Some(problem)) => return Err(problem.in_file(&source.path).into()),
        (Standing::Ready, None) => {}
        _ => notes.push(format!("Autodev does not run it: its status is `{}`.", one_line(&status.word, 60))),
    }
    // Autodev gives the agents a table as text, so only `work` would mind.
    if let Err(problems) = task_table::parse(source) {
        notes.extend(
            problems.0.iter().map(|problem| format!("For `work --plan-file`: {}.", problem.headline())),
        );
    }
    Ok(Valid { kind: "plan", notes })
}
