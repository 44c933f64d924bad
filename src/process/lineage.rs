//! Whether this process was started by a step of a project's run, and which process is a run's runner.
//!
//! A step carries a variable each for its project, its runs folder and its worktree. One that has shed its environment
//! still descends from the runner, which adopts orphans; of all that does, only `notify` speaks for the operator.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{env, iter};

use rustix::process::getpid;
use tokio::process::Command;

use super::table::{self, Process};
use super::{MARKER, STEP, canonical_digest};
use crate::store::folder::RunFolder;
use crate::store::lock::runner_pid;

/// Set for the `notify` program.
pub const NOTIFY: &str = "WATCHDECK_NOTIFY";
/// Followed by a folder's digest. A name for each, so that a run inside a gate adds to those that it inherits.
const INSIDE: &str = "WATCHDECK_INSIDE_";

static STEP_VARIABLES: OnceLock<[String; 2]> = OnceLock::new();

/// Names the project and the runs folder that the steps of this process belong to.
pub fn mark_steps(project: &Path, runs: &Path) {
    STEP_VARIABLES.get_or_init(|| [project, runs].map(variable_for));
}

pub(super) fn mark(step: &mut Command) {
    let workdir = step.as_std().get_current_dir().map(variable_for);
    step.env_remove(NOTIFY)
        .envs(STEP_VARIABLES.get().into_iter().flatten().chain(&workdir).map(|name| (name, "1")));
}

/// Whether this process belongs to a step whose project, runs folder or worktree is `folder`.
pub fn is_inside_step_of(folder: &Path) -> bool {
    let (own_id, variable) = (getpid().as_raw_pid(), variable_for(folder));
    let folder = folder.canonicalize().ok();
    let (mut is_step, mut names_project, mut is_notify) = (false, false, false);
    for process in iter::successors(table::find(own_id), |child| table::find(child.parent)) {
        let has = |prefix: &str| match process.id == own_id {
            true => env::vars_os().any(|(name, _)| format!("{}=", name.display()).starts_with(prefix)),
            false => table::has_variable(process.id, prefix.as_bytes()),
        };
        let is_runner_here = || runs_of(process.id).any(|run| run.path().parent() == folder.as_deref());
        if !is_notify && is_runner_here() {
            return true;
        }
        if !has("WATCHDECK_") {
            continue;
        }
        if has(&variable) {
            return true;
        }
        is_step |= has(&format!("{STEP}=")) || has(&format!("{MARKER}="));
        names_project |= has(INSIDE);
        // A runner that `notify` started passes no right on to its steps.
        is_notify |= has(&format!("{NOTIFY}=")) && runs_of(process.id).next().is_none();
    }
    // A step that names no project may be this one's.
    is_step && !names_project
}

/// The process that holds the run's lock. An id that was written in another container is not taken for it.
pub fn runner_of(run: &RunFolder) -> Option<Process> {
    let runner = table::find(runner_pid(run)?)?;
    let path = run.path().canonicalize().ok()?;
    (!cfg!(target_os = "linux") || runs_of(runner.id).any(|held| held.path() == path)).then_some(runner)
}

/// The runs that the process is the runner of. None where there is no `/proc`.
fn runs_of(id: i32) -> impl Iterator<Item = RunFolder> {
    let run_of = |lock: PathBuf| {
        Some(RunFolder::at(lock.parent()?.parent()?.to_owned())).filter(|run| run.lock() == lock)
    };
    table::open_files(id).filter_map(run_of).filter(move |run| runner_pid(run) == Some(id))
}

fn variable_for(folder: &Path) -> String {
    format!("{INSIDE}{}", canonical_digest(folder))
}
