//! What a step may see and change when the run is in a sandbox.

use std::path::{Path, PathBuf};

use super::context::Context;
use super::step::Step;
use crate::agents::sandbox::Mount;
use crate::formats::Access;
use crate::settings::{Agent, Backend};
use crate::store::event::Isolation;
use crate::workspace::Worktrees;

impl Context {
    /// `None` at level `prompt`.
    pub(super) fn walls(&self, step: &Step, agent: &Agent, call_dir: &Path) -> Option<Vec<Mount>> {
        if self.view().isolation != Isolation::Sandbox {
            return None;
        }
        // Agent programs keep their own state in these.
        let own_folders: Vec<PathBuf> =
            std::env::home_dir().into_iter().chain([std::env::temp_dir()]).collect();
        let holds_own = |folder: &Path| own_folders.iter().any(|own| own.starts_with(folder));
        let checkout = self.project.ancestors().find(|folder| folder.join(".git").exists());
        let guarded = checkout.filter(|top| !holds_own(top)).unwrap_or(&self.project);
        let runs =
            self.folder.path().parent().filter(|runs| !self.project.starts_with(runs) && !holds_own(runs));

        let mut mounts = vec![Mount::ReadOnly(guarded.to_owned())];
        mounts.extend(
            own_folders
                .iter()
                .filter(|own| own.starts_with(guarded) && *own != guarded)
                .cloned()
                .map(Mount::Writable),
        );
        mounts.push(Mount::Hidden(runs.unwrap_or(self.folder.path()).to_owned()));
        mounts.push(Mount::Hidden(Worktrees::root(&self.project)));
        if let Some(top) =
            step.workdir.as_deref().and_then(|workdir| Worktrees::top_of(&self.project, workdir))
        {
            mounts.push(if step.access == Access::Write {
                Mount::Writable(top)
            } else {
                Mount::ReadOnly(top)
            });
        }
        // Some programs take their schema or policy only as a file, which lies beside the prompt.
        if agent.backend != Backend::Command {
            mounts.push(Mount::ReadOnly(call_dir.to_owned()));
        }
        Some(mounts)
    }
}
