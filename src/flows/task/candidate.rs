//! From a worktree's files to the one commit that gates and validator judge.

use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, NotLanded, failed};
use super::by_hand::Edit;
use super::conflicts::markers_left;
use crate::engine::Interrupt;
use crate::proof::is_test;
use crate::text::one_line;
use crate::workspace::Merge;

/// A longer patch fits no model's context.
const LARGEST_PATCH: usize = 2 << 20;
/// Of such a patch, what is shown.
const SHOWN_START: usize = 100_000;

/// A worktree's files as one commit on the base.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Candidate {
    pub commit: String,
    pub tree: String,
    /// The artifact that holds its patch.
    pub patch: String,
    pub edited_tests: Vec<String>,
    /// Protected files, each with what it is.
    pub breaches: Vec<(String, String)>,
    /// The patch only lists generated and vendored files.
    pub is_abridged: bool,
    /// The size of a patch that is too large to be shown whole.
    pub oversize: Option<usize>,
    /// Where the task's branch was found, or nothing if there was none. Not recorded by 0.1.0, which had
    /// moved the branch by now.
    branch: Option<String>,
    by_hand: Option<Edit>,
    conflicts: Vec<String>,
    /// The files in which the worker has left conflict markers.
    unresolved: Vec<String>,
    left_out: Vec<String>,
}

impl Candidate {
    /// For a change that no agent made.
    pub fn unchecked(commit: String, tree: String, patch: String) -> Self {
        Self { commit, tree, patch, ..Self::default() }
    }
}

impl Attempt<'_> {
    /// Commits what is in the worktree, with the operator's commits, and keeps it on the task's branch.
    pub async fn commit(&mut self, round: &str, base: &str) -> Result<Candidate, NotLanded> {
        let (scope, key) = (self.runner.scope, self.key(&format!("commit{round}")));
        let made = scope.effect(&key, async || self.make_candidate(round, base).await).await?;
        self.shown.diff = made.as_ref().map(|candidate| candidate.patch.clone());
        (self.candidate, self.progress.has_waited) = (made.clone(), false);
        let Some(candidate) = made else {
            let advice = "Nobody is there to answer a question. Decide for yourself, and make the change in the files.";
            return failed("the worker changed nothing", advice, false);
        };
        // Only once the commit is recorded, so that after a crash it is not taken for the operator's.
        let seen = match &candidate.branch {
            Some(found) => {
                let keep = async || {
                    let has_moved = self.worktree.move_branch(found, &candidate.commit).await?;
                    Ok(if has_moved { &candidate.commit } else { found }.clone())
                };
                scope.effect(&format!("{key}/kept"), keep).await?
            }
            None => candidate.commit.clone(),
        };
        self.progress.seen = Some(seen).filter(|seen| !seen.is_empty());
        self.progress.by_hand.extend(candidate.by_hand.clone());
        self.show_branch();

        if let [first, ..] = &candidate.left_out[..] {
            let details = format!(
                "A commit of this repository cannot hold these, so do the task without them:\n\n{}",
                bullets(&candidate.left_out, "")
            );
            return failed(format!("part of the work cannot land: {}", one_line(first, 200)), details, false);
        }
        if !candidate.conflicts.is_empty() {
            let details = format!(
                "Keep the operator's intent, and remove git's conflict markers from:\n\n{}",
                bullets(&candidate.conflicts, "`")
            );
            return failed("it conflicts with the operator's commit on the task's branch", details, false);
        }
        if !candidate.unresolved.is_empty() {
            return Err(NotLanded::Failed(markers_left(&candidate.unresolved)));
        }
        Ok(candidate)
    }

    async fn make_candidate(&self, round: &str, base: &str) -> Result<Option<Candidate>, Interrupt> {
        let (repository, name) = (&self.runner.repository, self.key(&format!("change{round}.diff")));
        let Some(snapshot) = self.worktree.snapshot(base).await? else { return Ok(None) };
        let (branch, by_hand) = self.branch_edit().await?;
        let own = Merge { tree: snapshot.tree.clone(), conflicts: Vec::new() };
        let Merge { tree, conflicts } = self.with_edits(own, &by_hand).await?;
        if tree == repository.tree_of(base).await? && snapshot.left_out.is_empty() {
            return Ok(None);
        }
        let commit = repository.commit(&tree, base, &self.draft_message()).await?;
        self.worktree.pin("change", &commit).await?;

        let mut patch = repository.patch(&commit).await?;
        let oversize = Some(patch.text.len()).filter(|size| *size > LARGEST_PATCH);
        if oversize.is_some() {
            let start = &patch.text[..patch.text.floor_char_boundary(SHOWN_START)];
            let files = repository.sizes(&commit, Vec::new()).await?;
            patch.text =
                format!("Too large to show whole. Its files:\n\n{files}\nIts start:\n\n{start}\n[…]\n");
        }
        self.runner.scope.write(&self.key(&format!("commit{round}/patch")), &name, &patch.text).await?;

        let changes = repository.changes(&commit).await?;
        let mut breaches =
            self.runner.config().protection(self.task).breaches(repository, &commit, &changes).await?;
        // What the operator has approved, and only their own commit has followed, is not asked again.
        if let Some(approved) = self.candidate.as_ref().filter(|earlier| earlier.tree == snapshot.tree) {
            let since = repository.changes_between(&approved.commit, &commit).await?;
            breaches.retain(|(path, _)| since.iter().any(|change| change.path == *path));
        }
        let edited_tests =
            changes.into_iter().filter(|change| change.before.is_some() && is_test(&change.path));
        Ok(Some(Candidate {
            unresolved: self.unresolved(base, &commit).await?,
            commit,
            tree,
            patch: name,
            edited_tests: edited_tests.map(|change| change.path).collect(),
            breaches,
            is_abridged: patch.is_abridged,
            oversize,
            branch: Some(branch),
            by_hand,
            conflicts,
            left_out: snapshot.left_out.into_iter().take(50).collect(),
        }))
    }
}

/// A Markdown list, with each item between `quote`s.
pub fn bullets(items: &[String], quote: &str) -> String {
    items.iter().map(|item| format!("- {quote}{}{quote}\n", one_line(item, 200))).collect()
}
