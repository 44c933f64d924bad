//! Going on from a folder that another tool has filled with `00-input.md` and the files of some turns.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::actions::calls;
use super::{Choice, Run};
use crate::engine::{Interrupt, Scope, Step};
use crate::formats::library::{Library, Shelf};
use crate::formats::source::{PROMPT, Source};
use crate::formats::workflow::{self, INPUT, Phase, Workflow};
use crate::problem::Result;
use crate::store::artifacts::replace_file;
use crate::text::counted;

#[derive(Serialize, Deserialize)]
pub struct Imported {
    folder: PathBuf,
    /// The texts that stand in for calls, by their files' names.
    files: BTreeMap<String, String>,
}

/// Whether it has such a layout, and is no run of ours.
pub fn is_foreign(folder: &Path) -> bool {
    folder.join(INPUT).is_file() && !folder.join(".run").exists()
}

/// Its own `workflow.yaml`, else the workflow that most of its files belong to, else the one that it is named after.
pub fn choice(folder: &Path, library: &Library) -> Choice {
    let own = folder.join("workflow.yaml");
    if own.is_file() {
        return Choice::Named(own.display().to_string());
    }
    let fit = |name: String| {
        let workflow = workflow::load(&library.find(Shelf::Workflows, &name).ok()??, library).ok()?;
        let found =
            workflow.phases.iter().flat_map(Phase::files).filter(|file| folder.join(file).is_file()).count();
        let is_named = folder.file_name()?.to_string_lossy().starts_with(&format!("{name}-"));
        (found > 0 || is_named).then_some((found, is_named, name))
    };
    let best = library.names(Shelf::Workflows).into_iter().filter_map(fit).max();
    best.map_or(Choice::Routed, |(.., name)| Choice::Named(name))
}

impl Imported {
    /// A file counts if it is not blank and all that its step reads counts too. Also says what was found.
    pub fn read(folder: PathBuf, workflow: Option<&Workflow>) -> Result<(Self, String)> {
        let (mut files, mut known, mut stale) = (BTreeMap::new(), HashSet::from([INPUT]), Vec::new());
        for step in workflow.into_iter().flat_map(plain_steps) {
            let mut is_ready = step.inputs.iter().all(|input| known.contains(input.as_str()));
            for name in step.files() {
                let text = folder
                    .join(name)
                    .is_file()
                    .then(|| Source::read(&folder.join(name), PROMPT))
                    .transpose()?;
                match text.map(|source| source.text).filter(|text| !text.trim().is_empty()) {
                    Some(text) if is_ready => drop((known.insert(name), files.insert(name.to_owned(), text))),
                    Some(_) => stale.push(name),
                    None => is_ready = false,
                }
            }
        }
        let of = workflow.map(|workflow| format!(" of `{}`", workflow.name)).unwrap_or_default();
        let mut notice =
            format!("Took {}{of} from {}.", counted(files.len(), "finished file"), folder.display());
        if !stale.is_empty() {
            notice += &format!(" Written again, since what they build on is missing: {}.", stale.join(", "));
        }
        Ok((Self { folder, files }, notice))
    }

    /// Has each file pass for its step's reply. A fork is there to run steps again.
    pub async fn adopt(&self, scope: &Scope, workflow: &Workflow) -> Result<(), Interrupt> {
        let adopt = async || {
            for step in plain_steps(workflow).filter(|_| scope.run.origin() == scope.run.folder.id()) {
                for (call, name) in calls(step).zip(step.files()) {
                    let Some(text) = self.files.get(name) else { continue };
                    let (role, inputs, output) =
                        (step.role.clone(), step.inputs.clone(), Some(name.to_owned()));
                    let step = Step { key: call.key, role, inputs, output, ..Step::default() };
                    scope.open(step.clone(), &format!("Taken from {}.\n", self.folder.display())).await?;
                    scope.complete(step, text, None).await?;
                }
            }
            Ok(())
        };
        scope.effect("imported", adopt).await
    }

    /// Adds the files that the folder lacks. None that it has is changed.
    pub(super) async fn hand_back(&self, run: Run<'_>) -> Result<(), Interrupt> {
        let is_own = run.scope.run.origin() == run.scope.run.folder.id() && self.folder.is_dir();
        for name in run.workflow.phases.iter().flat_map(Phase::files).filter(|_| is_own) {
            let path = self.folder.join(name);
            if let Some(file) = run
                .results
                .get(name)
                .file
                .clone()
                .filter(|_| !path.metadata().is_ok_and(|file| file.len() > 0))
            {
                replace_file(&path, run.scope.read(&file).await?.as_bytes())?;
            }
        }
        Ok(())
    }
}

fn plain_steps(workflow: &Workflow) -> impl Iterator<Item = &workflow::Step> {
    let turns = workflow.phases.iter().flat_map(|phase| &phase.turns).filter(|turn| turn.repeat.is_none());
    turns.flat_map(|turn| &turn.steps).filter(|step| step.is_plain())
}
