//! What a job may see and change when the run is in a sandbox.

use std::path::{Path, PathBuf};

use super::job::{Job, Work};
use super::sandbox::Mount;
use crate::problem::Result;
use crate::settings::{Agent, Backend};
use crate::workspace::{CheckoutView, Placed, Worktrees, checkout_top, tracked_files};

/// `top` is that of the job's worktree.
pub async fn sandbox_mounts(job: &Job, agent: &Agent, top: Option<PathBuf>) -> Result<Vec<Mount>> {
    // Agent programs keep their own state in these.
    let own_folders = std::env::home_dir().into_iter().chain([std::env::temp_dir()]);
    let own_folders: Vec<PathBuf> = own_folders.flat_map(|folder| folder.canonicalize()).collect();
    let holds_own = |folder: &Path| own_folders.iter().any(|own| own.starts_with(folder));
    let checkout = checkout_top(&job.project);
    let guarded = checkout.filter(|top| !holds_own(top)).unwrap_or(&job.project);
    let runs = job.run_dir.parent().filter(|runs| !job.project.starts_with(runs) && !holds_own(runs));
    let runs = runs.unwrap_or(&job.run_dir);
    // The worktree's folder that stands for `guarded`.
    let twin = top
        .as_ref()
        .zip(checkout)
        .and_then(|(top, checkout)| Some(top.join(guarded.strip_prefix(checkout).ok()?)));

    let (mut mounts, is_for_gate) = (Vec::new(), !matches!(job.work, Work::Agent(_)));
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
                let programs = programs.map(|word| job.project.join(word)).filter(|path| path.is_file());
                let always = programs
                    .chain([runs.to_owned()])
                    .chain(job.hidden.clone())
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
    mounts.extend(job.hidden.clone().map(Mount::Hidden));
    let files = job.withheld.files.iter().flat_map(|file| file.canonicalize());
    mounts.extend(files.map(Mount::Emptied));
    mounts.push(Mount::Hidden(Worktrees::root(&job.project)));
    mounts.extend(top.map(if job.access.runs_commands() { Mount::Writable } else { Mount::ReadOnly }));
    // Some programs take their schema or policy only as a file, which lies beside the prompt.
    if agent.backend != Backend::Command {
        mounts.push(Mount::ReadOnly(job.call_dir.clone()));
    }
    Ok(mounts)
}
