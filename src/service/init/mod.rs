//! Writing a project's first settings, with the gates and the set-up that its files call for.

mod files;
mod node;
mod python;
mod toolchains;

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;

use self::files::Files;
use super::project::enclosing;
use crate::formats::gates;
use crate::formats::library::Library;
use crate::formats::source::is_present;
use crate::problem::{IoContext, Result};
use crate::settings::{self, PROJECT_FILE, WorktreeSetup};

const TEMPLATE: &str = include_str!("../../../assets/bundled/watchdeck.yaml");
/// The template's examples, which give way to what is found.
const GATES: &str = "# gates: { tests: cargo test }\n";
const WORKTREE: &str = "# worktree: { copy: [.env], setup: npm ci }\n";
const ENV_FILES: [&str; 3] = [".env", ".env.local", ".env.test"];

/// If the file was there already, this holds only what it might gain.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Initialized {
    pub file: &'static str,
    pub written: bool,
    pub toolchains: Vec<&'static str>,
    pub gates: IndexMap<String, String>,
    pub worktree: WorktreeSetup,
    pub notices: Vec<String>,
}

/// Makes `folder` a project. A settings file that is there stays as it is.
pub fn init(folder: &Path) -> Result<Initialized> {
    let path = folder.join(PROJECT_FILE);
    if is_present(&path) {
        let settings = settings::load_despite_faults(&Library::for_project(folder.to_owned())).0.settings;
        let found = settings.gates.is_empty().then(|| propose(folder).ok()).flatten();
        return Ok(Initialized { file: PROJECT_FILE, ..found.unwrap_or_default() });
    }
    let mut found = propose(folder)?;
    found.notices.extend(enclosing(folder).map(|outer| {
        format!(
            "This folder is now a project of its own. The settings and runs of {} no longer apply in it.",
            outer.display()
        )
    }));
    let fill = |text: String, (example, own): (&str, String)| {
        if own.is_empty() { text } else { text.replace(example, &own) }
    };
    let text = [(GATES, found.gates_yaml()), (WORKTREE, found.worktree_yaml())]
        .into_iter()
        .fold(TEMPLATE.to_owned(), fill);
    found.written = match File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => false,
        written => written.context("write", &path).map(|()| true)?,
    };
    Ok(found)
}

fn propose(folder: &Path) -> Result<Initialized> {
    let files = Files::of(folder);
    let mut found = Initialized { file: PROJECT_FILE, ..Initialized::default() };
    let (mut setups, toolchains) = (Vec::new(), toolchains::find(&files)?);
    let several = toolchains.iter().filter(|toolchain| !toolchain.gates.is_empty()).count() > 1;
    for toolchain in toolchains {
        let prefix = if several { format!("{}-", toolchain.name.to_lowercase()) } else { String::new() };
        found
            .gates
            .extend(toolchain.gates.into_iter().map(|(id, command)| (format!("{prefix}{id}"), command)));
        setups.extend(toolchain.setup);
        found.toolchains.push(toolchain.name);
        if which::which(toolchain.program).is_err() {
            found.notices.push(format!("`{}` is not on PATH. Install it before a run.", toolchain.program));
        }
        if files.is_in_repository() && !files.is_tracked(toolchain.file) && files.has(toolchain.file) {
            found.notices.push(format!("Commit {}: a worktree has only what git holds.", toolchain.file));
        }
    }
    found.worktree.setup = (!setups.is_empty()).then(|| setups.join(" && "));
    let is_local = |name: &&str| files.has(name) && !files.is_tracked(name) && files.is_in_repository();
    found.worktree.copy = ENV_FILES.into_iter().filter(is_local).map(str::to_owned).collect();

    if gates::load(folder).is_ok_and(|gates| gates.iter().any(gates::Gate::blocks)) {
        found.gates.clear();
        found.notices.push(format!("The gates are those of {}.", gates::FILE));
    } else if found.gates.is_empty() {
        found.notices.push(format!("No test command was found. Name one under `gates` in {PROJECT_FILE}."));
    }
    if !files.is_in_repository() {
        found.notices.push("Gates need a git repository with a commit, and there is none yet.".to_owned());
    }
    Ok(found)
}

impl Initialized {
    /// What was done, in a sentence.
    pub fn headline(&self) -> String {
        match (self.written, self.toolchains.join(" and ")) {
            (true, names) if names.is_empty() => format!("Wrote {PROJECT_FILE}."),
            (true, names) => format!("Wrote {PROJECT_FILE} for {names}:"),
            _ if self.gates.is_empty() => format!("{PROJECT_FILE} exists already and was left as it is."),
            _ => format!(
                "{PROJECT_FILE} exists already and was left as it is. It has no gates; you could add:"
            ),
        }
    }

    /// The settings that `headline` leads up to.
    pub fn yaml(&self) -> String {
        let is_told = self.written || !self.gates.is_empty();
        if is_told { self.gates_yaml() + &self.worktree_yaml() } else { String::new() }
    }

    fn gates_yaml(&self) -> String {
        block("gates", self.gates.iter().map(|(id, command)| format!("{id}: {command}")))
    }

    fn worktree_yaml(&self) -> String {
        let WorktreeSetup { setup, copy } = &self.worktree;
        let copy = (!copy.is_empty()).then(|| format!("copy: [{}]", copy.join(", ")));
        block("worktree", copy.into_iter().chain(setup.as_ref().map(|setup| format!("setup: {setup}"))))
    }
}

/// No value needs quotes: commands are made of fixed words, and of names that passed `files::is_plain`.
fn block(key: &str, entries: impl Iterator<Item = String>) -> String {
    let entries: String = entries.map(|entry| format!("  {entry}\n")).collect();
    if entries.is_empty() { entries } else { format!("{key}:\n{entries}") }
}
