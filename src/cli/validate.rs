//! `validate`: all that is wrong with the given files, at once.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Exit;
use super::output::{self, say};
use crate::formats::library::{Library, Shelf};
use crate::formats::markdown::{self, Valid};
use crate::formats::source::{DOCUMENT, PROMPT, Source};
use crate::formats::stack::Stack;
use crate::formats::workflow::{self, Workflow};
use crate::formats::{gates, pre_read, task_list, yaml};
use crate::problem::{Problem, Result, suggest};
use crate::service::library_here;
use crate::{console, settings};

pub fn run(files: &[PathBuf], json: bool) -> Result<Exit> {
    let library = library_here()?;
    let checked: Vec<(&PathBuf, Result<Valid>)> =
        files.iter().map(|path| (path, check(path, &library))).collect();
    if json {
        let entry = |(path, outcome): &(&PathBuf, Result<Valid>)| {
            let describe = |problem: &Problem| json!({ "line": problem.line, "cause": problem.cause, "next": problem.next });
            let problems: Vec<Value> =
                outcome.as_ref().err().iter().flat_map(|found| &found.0).map(describe).collect();
            let (kind, notes) =
                outcome.as_ref().map_or((None, &[][..]), |valid| (Some(valid.kind), &valid.notes));
            json!({ "file": path.to_string_lossy(), "ok": outcome.is_ok(), "kind": kind, "notes": notes, "problems": problems })
        };
        output::json(&checked.iter().map(entry).collect::<Vec<_>>());
    } else {
        for (path, outcome) in &checked {
            match outcome {
                Ok(Valid { kind, notes }) => {
                    say(format!("{}: a valid {kind}", path.display()));
                    notes.iter().for_each(|note| say(format!("  note: {note}")));
                }
                Err(problems) => output::problems(problems),
            }
        }
    }
    Ok(if checked.iter().all(|(_, outcome)| outcome.is_ok()) { Exit::Done } else { Exit::Refused })
}

/// What kind of file it is, if it is a valid one.
fn check(path: &Path, library: &Library) -> Result<Valid> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if extension == "md" || extension == "markdown" {
        let autodev = settings::load_despite_faults(library).0.settings.autodev;
        let folders: Vec<PathBuf> =
            autodev.surfaces.iter().map(|surface| library.project.join(&surface.input)).collect();
        markdown::check(&Source::read(path, PROMPT)?, &folders, &autodev.ready_statuses)
    } else if extension == "pdf" {
        pre_read::compile(Path::new(""), &[path]).map(|_| Valid::of("pre-read"))
    } else if let Some(valid) = check_json_list(path)? {
        Ok(valid)
    } else {
        let mut valid = check_yaml(path, library)?;
        let is_elsewhere = |place| !std::path::absolute(path).is_ok_and(|path| path.ends_with(place));
        if valid.kind == "gate file" && is_elsewhere(gates::FILE) {
            valid.notes.push(format!("Gates are read only from {}.", gates::FILE));
        } else if valid.kind == "settings file" && path.ends_with("watchdeck.yml") {
            valid.notes.push(format!("Settings are read only from {}.", settings::PROJECT_FILE));
        }
        Ok(valid)
    }
}

/// JSON is YAML too, so a file that is no list by its name or its keys may be a workflow or settings.
fn check_json_list(path: &Path) -> Result<Option<Valid>> {
    if !task_list::is_json(path) {
        return Ok(None);
    }
    let source = Source::read(path, PROMPT)?;
    let is_list = task_list::is_named_as_list(path)
        || path.ends_with("prd.json")
        || task_list::kind_of(&source, path).is_ok();
    if is_list { markdown::tasks(&source) } else { Ok(None) }
}

fn check_yaml(path: &Path, library: &Library) -> Result<Valid> {
    let source = Source::read(path, DOCUMENT)?;
    let place = std::path::absolute(path).unwrap_or_default();
    let is_on = |shelf: Shelf| place.parent().is_some_and(|folder| folder.ends_with(shelf.folder()));
    let kind = if is_on(Shelf::Themes) {
        console::check_theme(&source, library).map(|()| "theme")
    } else if is_on(Shelf::Stacks) {
        Stack::parse(&source).map(|_| "stack")
    } else if path.file_stem() == Path::new(gates::FILE).file_stem() {
        gates::parse(&source).map(|_| "gate file")
    } else if path.ends_with(console::KEYS_FILE) {
        console::check_keys(&source, library).map(|()| "key file")
    } else if is_settings(&source) {
        settings::check(&source, library).map(|()| "settings file")
    } else {
        let workflow = workflow::load(&source, library)?;
        return Ok(Valid { kind: "workflow", notes: unknown_agents(&workflow, library) });
    };
    kind.map(Valid::of)
}

/// Only notes, since the file may be meant for other settings. With no agent configured, a run detects them.
fn unknown_agents(workflow: &Workflow, library: &Library) -> Vec<String> {
    let agents = settings::load_despite_faults(library).0.settings.agents;
    let named = workflow.steps().filter_map(|step| step.agent.as_ref());
    let unknown = named.filter(|(name, _)| !agents.is_empty() && !agents.contains_key(name));
    let note = |(name, line): &(String, usize)| {
        format!(
            "Line {line}: the settings have no agent `{name}`, so a run is refused; {}",
            suggest(name, agents.keys())
        )
    };
    unknown.map(note).collect()
}

/// By its name, or else by keys that no workflow has.
fn is_settings(source: &Source) -> bool {
    let named = [settings::PROJECT_FILE, settings::USER_FILE].iter().any(|name| source.path.ends_with(name));
    let by_keys = yaml::read(source, |root| {
        let is_workflow = ["workflow", "turns", "phases"].iter().any(|key| root.get(key).is_some())
            || root.get("agents").is_some_and(|agents| {
                agents.list().any(|step| workflow::KINDS.iter().any(|kind| step.get(kind).is_some()))
            });
        Some(!is_workflow)
    });
    named || by_keys.unwrap_or(false)
}
