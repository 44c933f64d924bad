//! What a step may see and change when the run is in a sandbox.

use std::path::{Path, PathBuf};

use super::context::Context;
use super::halt::Flow;
use super::shell::GATE_ROLE;
use super::step::Step;
use crate::agents::sandbox::Mount;
use crate::settings::{Agent, Backend};
use crate::store::event::Isolation;
use crate::workspace::{CheckoutView, Placed, Slot, Worktrees, pnpm, tracked_files};

impl Context {
    pub fn is_sandboxed(&self) -> bool {
        self.view().isolation == Isolation::Sandbox
    }

    /// `None` at level `prompt`.
    pub(super) async fn walls(
        &self,
        step: &Step,
        agent: &Agent,
        call_dir: &Path,
    ) -> Flow<Option<Vec<Mount>>> {
        if !self.is_sandboxed() {
            return Ok(None);
        }
        // Agent programs keep their own state in these.
        let own_folders = std::env::home_dir().into_iter().chain([std::env::temp_dir()]);
        let own_folders: Vec<PathBuf> = own_folders.flat_map(|folder| folder.canonicalize()).collect();
        let holds_own = |folder: &Path| own_folders.iter().any(|own| own.starts_with(folder));
        let checkout = self.project.ancestors().find(|folder| folder.join(".git").exists());
        let guarded = checkout.filter(|top| !holds_own(top)).unwrap_or(&self.project);
        let runs =
            self.folder.path().parent().filter(|runs| !self.project.starts_with(runs) && !holds_own(runs));
        let runs = runs.unwrap_or(self.folder.path());
        let top = self.worktree_top(step);
        // The worktree's folder that stands for `guarded`.
        let twin = top
            .as_ref()
            .zip(checkout)
            .and_then(|(top, checkout)| Some(top.join(guarded.strip_prefix(checkout).ok()?)));

        let held_out = self.settings.proof.held_out.as_ref().map(|folder| self.project.join(folder));
        let (mut mounts, is_for_gate) = (Vec::new(), step.role == GATE_ROLE);
        let placed = |Placed { from, at }| Mount::Placed { from, at };
        if own_folders.iter().any(|own| own == guarded) {
            // All else in there is the agents' and the user's own, so only what git holds is guarded.
            let source = twin.as_deref().filter(|_| is_for_gate).unwrap_or(guarded);
            mounts.extend(tracked_files(guarded, source).await.into_iter().map(placed));
            mounts.push(Mount::ReadOnly(guarded.join(".git")));
        } else {
            let inside: Vec<PathBuf> =
                own_folders.iter().filter(|own| own.starts_with(guarded)).cloned().collect();
            match top.as_ref().zip(twin) {
                Some((top, twin)) => {
                    // A worker must not change the program that validates it.
                    let programs = agent.command.iter().filter(|_| !is_for_gate);
                    let programs = programs.map(|word| self.project.join(word)).filter(|path| path.is_file());
                    let always = programs
                        .chain([runs.to_owned()])
                        .chain(held_out.clone())
                        .flat_map(|path| path.canonicalize());
                    let view = CheckoutView {
                        checkout: guarded.to_owned(),
                        worktree: twin,
                        folder: top.with_file_name("view"),
                        always: always.chain(inside.clone()).collect(),
                        mentions: agent.command.iter().cloned().chain(std::env::var("PATH")).collect(),
                        is_for_gate,
                    };
                    mounts.extend(Box::pin(view.build()).await?.into_iter().map(placed));
                }
                None => mounts.push(Mount::ReadOnly(guarded.to_owned())),
            }
            mounts.extend(inside.into_iter().map(Mount::Writable));
        }
        mounts.push(Mount::Hidden(runs.to_owned()));
        mounts.extend(held_out.map(Mount::Hidden));
        mounts.push(Mount::Hidden(Worktrees::root(&self.project)));
        mounts.extend(top.map(if step.access.runs_commands() { Mount::Writable } else { Mount::ReadOnly }));
        // Some programs take their schema or policy only as a file, which lies beside the prompt.
        if agent.backend != Backend::Command {
            mounts.push(Mount::ReadOnly(call_dir.to_owned()));
        }
        Ok(Some(mounts))
    }

    /// The variables that a step in a worktree gets.
    pub(super) fn worktree_variables(&self, step: &Step, agent: &Agent) -> Vec<(String, String)> {
        let Some((top, workdir)) = self.worktree_top(step).zip(step.workdir.as_ref()) else {
            return Vec::new();
        };
        let slot = Slot::number(&top).map(|slot| ("WATCHDECK_SLOT".to_owned(), slot.to_string()));
        let pnpm = self.is_sandboxed().then(|| pnpm::variables(&top, workdir, &agent.command.concat()));
        slot.into_iter().chain(pnpm.unwrap_or_default()).collect()
    }

    fn worktree_top(&self, step: &Step) -> Option<PathBuf> {
        Worktrees::top_of(&self.project, step.workdir.as_deref()?)
    }
}
