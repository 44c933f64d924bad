//! Which plans a run is for: those of the branch that it started on, wherever the operator has gone since.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::mark::{Marked, mark_done};
use super::scan::{self, ListItem, Plan, Scan};
use super::tracker::{Tracker, add_requests};
use crate::engine::{Interrupt, Scope};
use crate::flows::task::TaskRunner;
use crate::settings;
use crate::text::counted;
use crate::workspace::off_thread;

/// How long a scan waits for a git command that may be changing the checkout's files. A lock may be stale.
const SWITCH_PAUSES: u32 = 40;
const SWITCH_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub scope: &'a Scope,
    pub runner: &'a TaskRunner<'a>,
    pub settings: &'a settings::Autodev,
    pub tracker: &'a Tracker,
}

impl Source<'_> {
    pub async fn scan(&self) -> Result<Scan, Interrupt> {
        // In this order, so that a commit which lands in between is not taken for a reverted one.
        let (requests, landed) =
            (self.tracker.requests(self.runner).await?, self.runner.landed_plans().await?);
        let mut scan = self.scan_steadily(&landed).await?;
        add_requests(&mut scan, &requests, &landed);
        Ok(scan)
    }

    /// Why the plan, which was ready when its attempt began, must not land now.
    pub async fn withdrawn(&self, plan: &Plan) -> Result<Option<String>, Interrupt> {
        let Scan { queue, skipped, .. } = self.scan().await?;
        // A list may have been renumbered.
        if queue.iter().any(|ready| ready.file == plan.file || ready.stamp == plan.stamp) {
            return Ok(None);
        }
        Ok(Some(match skipped.into_iter().find(|skipped| skipped.file == plan.file) {
            Some(skipped) => format!("{} has changed: {}", plan.file, skipped.reason),
            None if plan.item.is_some() || !plan.has_file() => format!("{} was closed or removed", plan.file),
            None => format!("{} has gone", plan.file),
        }))
    }

    pub async fn mark_done(&self, plan: &Plan) -> crate::problem::Result<Marked> {
        let project = &self.scope.run.project;
        let Some(ListItem { list, identity }) = &plan.item else {
            return mark_done(project, plan, &self.settings.ready_statuses);
        };
        Ok(if list.mark(project, identity).await? { Marked::Done } else { Marked::ChangedMeanwhile })
    }

    /// Marks the plans that landed while the checkout lacked their work, if it has that now.
    pub async fn catch_up(&self) -> Result<(), Interrupt> {
        let landed = self.runner.landed_in_checkout().await?;
        let (mut tried, mut marked) = (HashSet::new(), Vec::new());
        // Marking one may free another that depends on it.
        while !landed.is_empty() {
            let ready = self.read(self.scope.run.project.clone(), Arc::default()).await?.queue.into_iter();
            let unmarked: Vec<Plan> = ready
                .filter(|plan| landed.contains(&plan.stamp) && tried.insert(plan.file.clone()))
                .collect();
            if unmarked.is_empty() {
                break;
            }
            for plan in &unmarked {
                // Its trailer says that it is done, so a file that cannot be written stops nothing.
                if let Ok(Marked::Done) = self.mark_done(plan).await {
                    marked.push(plan.file.clone());
                }
            }
        }
        let Some(first) = marked.iter().min() else { return Ok(()) };
        self.scope.show().notice(format!(
            "Marked as done, since their commits are on this branch: {}, such as {first}.",
            counted(marked.len(), "plan")
        ))
    }

    async fn scan_steadily(&self, landed: &Arc<HashSet<String>>) -> Result<Scan, Interrupt> {
        let (scope, repository) = (self.scope, &self.runner.repository);
        let mut pauses = 0;
        loop {
            let (branch, was_locked) = (repository.checked_out().await?, repository.is_locked());
            let scan = if let Some(started_on) = self.runner.left_branch().await? {
                let plans = scope.recorded().plans();
                // A task of a list is shown as `FILE#ID`.
                let lists = plans
                    .iter()
                    .flat_map(|plan| plan.file.match_indices('#').map(|(at, _)| &plan.file[..at]));
                let known: HashSet<&Path> =
                    plans.iter().map(|plan| &*plan.file).chain(lists).map(Path::new).collect();
                let filed = || self.settings.surfaces.iter().filter_map(|surface| surface.done.as_ref());
                let is_first = known.is_empty();
                let is_known = |file: &Path, is_uncommitted: bool| {
                    known.contains(file)
                        || is_uncommitted && (is_first || filed().any(|done| file.starts_with(done)))
                };
                let files = repository.files_for(&started_on, &scan::globs(self.settings), is_known).await?;
                self.read(files.project.clone(), landed.clone()).await?
            } else {
                self.read(scope.run.project.clone(), landed.clone()).await?
            };
            // A switch changes the files first, under the lock, and then HEAD.
            let is_steady = pauses == SWITCH_PAUSES || !was_locked && !repository.is_locked();
            if is_steady && repository.checked_out().await? == branch {
                return Ok(scan);
            }
            pauses = (pauses + 1).min(SWITCH_PAUSES);
            scope.run.delay(SWITCH_PAUSE).await?;
        }
    }

    async fn read(&self, folder: PathBuf, landed: Arc<HashSet<String>>) -> Result<Scan, Interrupt> {
        let (settings, project) = (self.settings.clone(), self.scope.run.project.clone());
        Ok(off_thread(move |_| Ok(scan::scan_copy(&folder, &project, &settings, &landed))).await?)
    }
}
