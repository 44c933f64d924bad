//! Personas with a file each: Claude Code's subagents, and the files of `personas/`.

use std::fs;
use std::path::Path;

use super::names::{canonical, standing_in};
use super::{FILE, Persona, read};
use crate::formats::library::{Library, Shelf};
use crate::formats::source::{PROMPT, Source};
use crate::formats::{front_matter, pre_read, yaml};
use crate::problem::{Problem, Result};
use crate::text::one_line;

pub const SUBAGENTS: &str = ".claude/agents";

/// Each file's name, with its persona or why it is none. They are another program's files, so a fault stops nothing.
pub fn subagents(project: &Path) -> Result<Vec<(String, Result<Persona>)>> {
    let folder = project.join(SUBAGENTS);
    let names = pre_read::list(&folder)?.into_iter().filter(|name| name.to_lowercase().ends_with(".md"));
    let read = |name: &str| subagent(&Source::read(&folder.join(name), PROMPT)?);
    Ok(names.map(|name| (one_line(&name, 80), read(&name))).collect())
}

/// Claude Code takes front matter that is not YAML, so without a readable `name` the file's own counts.
pub fn subagent(source: &Source) -> Result<Persona> {
    let refuse = |cause, next| Err(Problem::new(cause, next).in_file(&source.path).into());
    let (Some(front), body) = front_matter::split(source) else {
        return refuse("it has no front matter", "give it a `name` and a `description` between `---` lines");
    };
    let field = |key| yaml::read(&front, |root| Some(root.get(key)?.as_text()?.trim().to_owned())).ok();
    let stem = source.path.file_stem().unwrap_or_default().to_string_lossy();
    let name = canonical(&field("name").unwrap_or_else(|| stem.into_owned()));
    let text = Some(body.trim().to_owned()).filter(|body| !body.is_empty()).or_else(|| field("description"));
    match text.filter(|text| !text.is_empty()) {
        _ if !(1..=64).contains(&name.len()) => refuse("it has no usable name", "give it a short `name`"),
        Some(text) => Ok(Persona { name, text, is_subagent: true }),
        None => refuse("it describes nobody", "write the persona below the front matter"),
    }
}

/// Notices for the files that were meant to give personas, and are not read where they are.
pub fn misplaced(library: &Library) -> Vec<String> {
    let files = |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    let name = |path: &Path| one_line(&path.file_name().unwrap_or_default().to_string_lossy(), 80);
    let mut notices = Vec::new();
    for path in files(library.project.clone()).filter(|path| name(path) != FILE && path.is_file()) {
        let has_personas = || {
            Source::read(&path, PROMPT)
                .and_then(|file| read(&file))
                .is_ok_and(|found| !found.personas.is_empty())
        };
        if [FILE, "agent.md", "personas.md"].contains(&&*name(&path).to_lowercase()) && has_personas() {
            notices.push(format!("{} is not read for personas: only {FILE} is.", name(&path)));
        }
    }
    for path in library.folders(Shelf::Personas).flat_map(files) {
        if let Some(known) = standing_in(&name(&path)).filter(|known| name(&path) != format!("{known}.md")) {
            notices.push(format!(
                "personas/{} is not read. To replace {known}, call it {known}.md.",
                name(&path)
            ));
        }
    }
    notices.sort();
    notices
}
