//! Which branch a task lands on: the run's, or with `land: branch` and `pull_request` one of its own.

use std::collections::HashSet;
use std::sync::Arc;

use super::attempt::Attempt;
use super::{Task, TaskRunner};
use crate::engine::Interrupt;
use crate::settings::Land;
use crate::store::artifacts::sha256;
use crate::text::one_line;
use crate::workspace::{OWN_BRANCHES, trailers};

/// The same `identity` always gives the same name, so a later run finds the branch of an earlier one's plan.
fn branch_name(words: &str, identity: &str) -> String {
    let words = words.to_ascii_lowercase();
    let words: Vec<&str> = words
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !["", "md"].contains(word))
        .take(6)
        .collect();
    let slug = format!("{:.40}-{:.6}", words.join("-"), sha256(identity.as_bytes()));
    format!("{OWN_BRANCHES}/{}", slug.trim_start_matches('-'))
}

impl TaskRunner<'_> {
    /// For a workflow whose steps build on one another: with a branch for each task, it gets one for all of its own.
    pub fn share_branch(&mut self) {
        let origin = self.scope.run.origin();
        self.shared_branch = Some(branch_name(origin.splitn(3, '_').last().unwrap_or_default(), &origin));
    }

    /// The stamps of the plans whose work is done.
    pub async fn landed_plans(&self) -> Result<Arc<HashSet<String>>, Interrupt> {
        Ok(self.repository.landed_plans(&self.config().branch, self.config().land).await?)
    }

    pub fn branch_of(&self, task: &Task) -> String {
        match (task.branch.as_ref(), &task.plan) {
            (Some(branch), _) => branch.clone(),
            _ if self.config().land == Land::Merge => self.config().branch.clone(),
            (None, Some(stamp)) if self.shared_branch.is_none() => self.branch_of_plan(stamp),
            (None, _) => {
                self.shared_branch.clone().unwrap_or_else(|| branch_name(&task.title, &self.stamp(task)))
            }
        }
    }

    /// The commit with all that the run has landed, where that is on one branch.
    pub(super) async fn latest(&self) -> Result<String, Interrupt> {
        Ok(match &self.shared_branch {
            Some(shared)
                if self.config().land != Land::Merge && self.repository.has_branch(shared).await? =>
            {
                self.repository.tip(shared).await?
            }
            _ => self.repository.tip(&self.config().branch).await?,
        })
    }

    /// The same in a run and its forks.
    pub(super) fn stamp(&self, task: &Task) -> String {
        format!("{}/{}", self.scope.run.origin(), self.scope.full_name(&task.key))
    }

    fn branch_of_plan(&self, stamp: &str) -> String {
        let name = trailers::plan_of(stamp);
        branch_name(
            name.rsplit('/').next().unwrap_or(name),
            &format!("{} {stamp}", self.repository.project_name()),
        )
    }

    /// Those of the task's dependencies whose work the run's branch lacks.
    pub(super) async fn branches_below(&self, task: &Task) -> Result<Vec<String>, Interrupt> {
        let (config, repository, mut below) = (self.config(), &self.repository, Vec::new());
        if config.land == Land::Merge || task.builds_on.is_empty() {
            return Ok(below);
        }
        let (merged, target) =
            (repository.landed(&config.branch, trailers::PLAN).await?, repository.tip(&config.branch).await?);
        for stamp in task.builds_on.iter().filter(|stamp| !merged.contains(*stamp)) {
            let branch = self.branch_of_plan(stamp);
            if repository.has_branch(&branch).await?
                && !repository.has_merged(&target, &repository.tip(&branch).await?).await?
            {
                below.push(branch);
            }
        }
        Ok(below)
    }
}

impl Attempt<'_> {
    pub fn branch(&self) -> String {
        self.runner.branch_of(self.task)
    }

    /// A branch of the task's own is made only as the task lands, so that there is none without a proved commit.
    pub async fn is_branch_to_come(&self) -> Result<bool, Interrupt> {
        Ok(self.branch() != self.runner.config().branch
            && !self.runner.repository.has_branch(&self.branch()).await?)
    }

    /// What the task starts from, or why it cannot.
    pub async fn starting_point(&self) -> Result<Result<String, String>, Interrupt> {
        let (runner, repository) = (self.runner, &self.runner.repository);
        if !self.is_branch_to_come().await? {
            return Ok(Ok(repository.tip(&self.branch()).await?));
        }
        let mut below = runner.branches_below(self.task).await?.into_iter();
        let mut base =
            repository.tip(&below.next().unwrap_or_else(|| runner.config().branch.clone())).await?;
        for branch in below {
            base = match repository.join(&base, &repository.tip(&branch).await?).await? {
                Ok(joined) => joined,
                Err(files) => {
                    return Ok(Err(format!(
                        "the changes that it builds on conflict in {}: merge them first",
                        one_line(&files.join(", "), 200)
                    )));
                }
            };
        }
        Ok(Ok(base))
    }
}
