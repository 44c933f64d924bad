//! Turning a worktree's files into a tree: all that is on disk, and what only the worker's own index says.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::copy::copy_file;
use super::git::{Git, items, joined, paths};
use super::repository::full;
use super::worktree::{Record, Worktree};
use crate::problem::{IoContext, Result};
use crate::text::decode;

const ABSENT: &str = "000000";
const PLAIN: &str = "100644";
const EXECUTABLE: &str = "100755";

pub struct Snapshot {
    /// Stored in the project's repository.
    pub tree: String,
    /// Work that no commit of this repository can hold, each piece in a line.
    pub left_out: Vec<String>,
}

/// A difference between the worktree's commit and the worker's index.
struct Staged {
    path: PathBuf,
    old_mode: String,
    new_mode: String,
}

impl Worktree {
    /// The files as they are now, as a change to `base`. `None` if the worktree is gone.
    pub async fn snapshot(&self, base: &str) -> Result<Option<Snapshot>> {
        let Some(record) = self.record() else { return Ok(None) };
        // The engine's index goes on saying what was checked out, so that the next checkout rewrites the rest.
        let scratch = tempfile::tempdir_in(&self.home).context("write in", &self.home)?;
        let index = scratch.path().join("index");
        let git = || self.git().env("GIT_INDEX_FILE", &index);
        if copy_file(&self.index(), &index).is_err() {
            git().args(["read-tree", &record.commit]).run().await?;
        }
        git().args(["add", "--update"]).run().await?;

        let staged = self.staged(&record).await?;
        let untracked = self.untrack(&git, &staged, base).await?;
        let mut new = self.new_files(&git, &record).await?;
        new.retain(|path| !untracked.contains(path));
        let is_forced = |staged: &&Staged| {
            let is_file = self.top().join(&staged.path).symlink_metadata().is_ok_and(|found| !found.is_dir());
            staged.old_mode == ABSENT && is_file && self.is_work(&record, &staged.path)
        };
        new.extend(staged.iter().filter(is_forced).map(|staged| staged.path.clone()));
        update_index(git(), &["--add", "--replace"], &new).await?;
        for (flag, mode, earlier) in
            [("--chmod=+x", EXECUTABLE, &[ABSENT, PLAIN][..]), ("--chmod=-x", PLAIN, &[EXECUTABLE])]
        {
            let turned = staged
                .iter()
                .filter(|staged| staged.new_mode == mode && earlier.contains(&&*staged.old_mode));
            let is_plain_file =
                |path: &PathBuf| self.top().join(path).symlink_metadata().is_ok_and(|found| found.is_file());
            let files =
                turned.map(|staged| staged.path.clone()).filter(|path| !record.provided.contains(path));
            update_index(git(), &[flag], &files.filter(is_plain_file).collect::<Vec<_>>()).await?;
        }

        let changed = self.submodule_changes(git()).await?.into_iter();
        let changed = changed.filter(|path| !record.in_submodules.contains(path));
        let unpublished = self.unpublished_submodules(git(), base).await?;
        if !unpublished.is_empty() {
            // Carried into the next attempt, such a commit could no longer be told from a published one.
            let paths = unpublished.iter().map(|path| format!(":(literal){path}"));
            git().args(["reset", "--quiet", base, "--"]).each(paths).run().await?;
        }
        let left_out = changed.map(|path| format!("`{path}` is inside a submodule")).chain(
            unpublished
                .iter()
                .map(|path| format!("the submodule `{path}` is at a commit that its remote lacks")),
        );
        Ok(Some(Snapshot { left_out: left_out.collect(), tree: git().args(["write-tree"]).text().await? }))
    }

    /// The patch from `base` to the files as they are now. `None` if the worktree is gone.
    pub async fn patch_so_far(&self, base: &str) -> Result<Option<String>> {
        let Some(Snapshot { tree, .. }) = self.snapshot(base).await? else { return Ok(None) };
        let commit = self.repository.commit(&tree, base, "So far").await?;
        Ok(Some(self.repository.patch(&commit).await?.text))
    }

    /// Whether its files hold work that neither the commit they came from nor its branch has.
    pub async fn has_unsaved_work(&self) -> Result<bool> {
        let Some(Record { commit, .. }) = self.record() else { return Ok(false) };
        let Some(Snapshot { tree, left_out }) = self.snapshot(&commit).await? else { return Ok(false) };
        for saved in [commit, full(&self.branch)] {
            if self.repository.resolve(&format!("{saved}^{{tree}}")).await?.as_ref() == Some(&tree) {
                return Ok(!left_out.is_empty());
            }
        }
        Ok(true)
    }

    /// For a staged file. One that the setup command made is work once the worker has changed it.
    fn is_work(&self, record: &Record, path: &Path) -> bool {
        let modified = self.top().join(path).symlink_metadata().and_then(|found| found.modified()).ok();
        let is_edited = record.set_up_at.is_some_and(|set_up_at| modified > Some(set_up_at));
        !record.provided.contains(path)
            || is_edited && !record.copied.iter().any(|copy| path.starts_with(copy))
    }

    /// An index that git cannot read says nothing.
    async fn staged(&self, record: &Record) -> Result<Vec<Staged>> {
        let Some(index) = self.clone_index() else { return Ok(Vec::new()) };
        let diff = ["diff-index", "--cached", "--raw", "-z", "--no-renames", &record.commit];
        let output = self.git().env("GIT_INDEX_FILE", index).args(diff).output().await?;
        let fields: Vec<&[u8]> = items(&output.stdout).filter(|_| output.code == 0).collect();
        let staged = |[head, path]: &[&[u8]; 2]| {
            let head = decode(head);
            let mut modes = head.trim_start_matches(':').split(' ').map(str::to_owned);
            let staged =
                Staged { path: paths(path).next()?, old_mode: modes.next()?, new_mode: modes.next()? };
            // An unmerged path has no mode, but is not deleted.
            (!head.ends_with('U')).then_some(staged)
        };
        Ok(fields.as_chunks().0.iter().filter_map(staged).collect())
    }

    /// Takes out of the index what the worker took out of its own and left on disk, as `git rm --cached` does.
    /// Returns those that must not come back as new files: the ones that are as `base` has them.
    async fn untrack(
        &self,
        git: &impl Fn() -> Git,
        staged: &[Staged],
        base: &str,
    ) -> Result<HashSet<PathBuf>> {
        let removed =
            staged.iter().filter(|staged| staged.new_mode == ABSENT).map(|staged| staged.path.clone());
        let removed: Vec<PathBuf> =
            removed.filter(|path| self.top().join(path).symlink_metadata().is_ok()).collect();
        if removed.is_empty() {
            return Ok(HashSet::new());
        }
        let changed = git().args(["diff-index", "--cached", "--name-only", "-z", base]).bytes().await?;
        let changed: HashSet<PathBuf> = paths(&changed).collect();
        update_index(git(), &["--force-remove"], &removed).await?;
        Ok(removed.into_iter().filter(|path| !changed.contains(path)).collect())
    }

    /// Git lists a repository inside the files as a folder. Unless it is a submodule, its files are the work:
    /// generators make such repositories.
    async fn new_files(&self, git: &impl Fn() -> Git, record: &Record) -> Result<Vec<PathBuf>> {
        let submodules = if self.has_submodules() { self.listed_submodules().await? } else { Vec::new() };
        loop {
            let new = self.untracked(git(), record).await?;
            let nested = new.iter().filter(|path| !submodules.contains(path));
            let Some(nested) = nested.map(|path| self.top().join(path).join(".git")).find(|git| git.exists())
            else {
                // Without the slash that ends a submodule's folder.
                return Ok(new.iter().map(|path| path.components().collect()).collect());
            };
            let aside = tempfile::tempdir_in(&self.home).context("write in", &self.home)?.keep();
            fs::rename(&nested, aside.join("git")).context("move", &nested)?;
        }
    }
}

async fn update_index(git: Git, flags: &[&str], files: &[impl AsRef<Path>]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    git.args(["update-index"]).each(flags).each(["-z", "--stdin"]).input(joined(files)).run().await
}
