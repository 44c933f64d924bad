//! `validate`: all that is wrong with the given files, at once.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Exit;
use super::output::{self, say};
use super::project::library_here;
use crate::formats::library::{Library, Shelf};
use crate::formats::source::{DOCUMENT, PROMPT, Source};
use crate::formats::stack::Stack;
use crate::formats::{gates, persona, skill, workflow, yaml};
use crate::problem::{Problem, Result};
use crate::{console, settings};

pub fn run(files: &[PathBuf], json: bool) -> Result<Exit> {
    let library = library_here()?;
    let checked: Vec<(&PathBuf, Result<&str>)> =
        files.iter().map(|path| (path, check(path, &library))).collect();
    if json {
        let entry = |(path, outcome): &(&PathBuf, Result<&str>)| {
            let describe = |problem: &Problem| json!({ "line": problem.line, "cause": problem.cause, "next": problem.next });
            let problems: Vec<Value> =
                outcome.as_ref().err().iter().flat_map(|found| &found.0).map(describe).collect();
            json!({ "file": path.to_string_lossy(), "ok": outcome.is_ok(), "problems": problems })
        };
        output::json(&checked.iter().map(entry).collect::<Vec<_>>());
    } else {
        for (path, outcome) in &checked {
            match outcome {
                Ok(kind) => say(format!("{}: a valid {kind}", path.display())),
                Err(problems) => output::problems(problems),
            }
        }
    }
    Ok(if checked.iter().all(|(_, outcome)| outcome.is_ok()) { Exit::Done } else { Exit::Refused })
}

/// What kind of file it is, if it is a valid one.
fn check(path: &Path, library: &Library) -> Result<&'static str> {
    if path.file_name().is_some_and(|name| name.eq_ignore_ascii_case(persona::FILE)) {
        return check_personas(path).map(|()| "persona file");
    }
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) {
        return skill::check(&Source::read(path, PROMPT)?).map(|()| "skill");
    }
    let source = Source::read(path, DOCUMENT)?;
    let place = std::path::absolute(path).unwrap_or_default();
    let is_on = |shelf: Shelf| place.parent().is_some_and(|folder| folder.ends_with(shelf.folder()));
    if is_on(Shelf::Themes) {
        console::check_theme(&source, library).map(|()| "theme")
    } else if is_on(Shelf::Stacks) {
        Stack::parse(&source).map(|_| "stack")
    } else if path.file_name() == Path::new(gates::FILE).file_name() {
        gates::parse(&source).map(|_| "gate file")
    } else if path.ends_with(console::KEYS_FILE) {
        console::check_keys(&source, library).map(|()| "key file")
    } else if is_settings(&source) {
        settings::check(&source, library).map(|()| "settings file")
    } else {
        workflow::load(&source, library).map(|_| "workflow")
    }
}

fn check_personas(path: &Path) -> Result<()> {
    let problem = if !path.ends_with(persona::FILE) {
        Problem::new("personas are read only from `agents.md`, in small letters", "put them in that file")
    } else if persona::read(&Source::read(path, PROMPT)?)?.is_empty() {
        Problem::new(
            "no heading is a persona",
            "add one such as `## Chief Financial Officer`, with a description",
        )
    } else {
        return Ok(());
    };
    Err(problem.in_file(path).into())
}

/// By its name, or else by keys that no workflow has.
fn is_settings(source: &Source) -> bool {
    let named = [settings::PROJECT_FILE, settings::USER_FILE].iter().any(|name| source.path.ends_with(name));
    let by_keys = yaml::read(source, |root| {
        let is_workflow = ["workflow", "turns", "phases"].iter().any(|key| root.get(key).is_some())
            || root.get("agents").is_some_and(|agents| agents.list().any(|step| step.get("skill").is_some()));
        Some(!is_workflow)
    });
    named || by_keys.unwrap_or(false)
}
