//! Carrying a worktree's files to another machine and back, as commits on a git remote.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::copy::{Copier, expand};
use super::disk::{self, off_thread};
use super::git::{Git, joined, paths};
use super::repository::Repository;
use super::worktree::Worktree;
use crate::problem::{IoContext, Result, refuse};

impl Repository {
    /// A repository with no files, for another machine's commits. `prefix` is the project's place in it.
    pub async fn mirror(folder: &Path, prefix: &str, remote: &str, reference: &str) -> Result<Self> {
        let project = folder.join(prefix);
        std::fs::create_dir_all(&project).context("create", &project)?;
        if !folder.join(".git/HEAD").exists() {
            Git::at(folder).args(["init", "--quiet", "--template="]).run().await?;
            // A submodule's relative address starts from it.
            Git::at(folder).args(["config", "--", "remote.origin.url", remote]).run().await?;
        }
        // The branch also tells the next fetch what need not be sent.
        let fetch = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--update-head-ok",
            "--",
            remote,
            &format!("+{reference}:refs/heads/latest"),
        ];
        Git::at(folder).online().args(fetch).run().await?;
        Git::at(folder).args(["symbolic-ref", "HEAD", "refs/heads/latest"]).run().await?;
        Self::open(&project).await
    }

    /// Makes this machine's files from `folder` those that worktrees of a mirror are given.
    pub async fn take_copies(&self, folder: &Path, patterns: &[String]) -> Result<()> {
        let (from, to) = (folder.to_owned(), self.project());
        disk::remove(expand(&to, patterns).iter().map(|name| to.join(name)).collect()).await?;
        let names: Vec<PathBuf> = expand(&from, patterns);
        off_thread(move |cancel| {
            names.iter().try_for_each(|name| Copier { from: &from, to: &to, cancel }.copy(name))
        })
        .await
    }

    /// The checkout's tracked files as they are now.
    pub async fn checkout_commit(&self) -> Result<String> {
        match self
            .as_user()
            .await?
            .args(["stash", "create"])
            .answer()
            .await?
            .filter(|commit| !commit.is_empty())
        {
            Some(commit) => Ok(commit),
            None => self.git().args(["rev-parse", "HEAD"]).text().await,
        }
    }

    /// For refs that are watchdeck's own. A refspec with no source deletes.
    pub async fn push_refs(&self, remote: &str, refspecs: &[String]) -> Result<()> {
        self.git().online().args(["push", "--quiet", "--force", "--", remote]).each(refspecs).run().await
    }

    /// The remote's refs below `folder`, which ends in a slash.
    pub async fn remote_refs(&self, remote: &str, folder: &str) -> Result<Vec<String>> {
        let list =
            self.git().online().args(["ls-remote", "--", remote, &format!("{folder}*")]).text().await?;
        Ok(list.lines().filter_map(|line| Some(line.split_once('\t')?.1.to_owned())).collect())
    }
}

impl Worktree {
    /// Its files as a commit on `base`, or `base` itself if they are the same.
    pub async fn files_as_commit(&self, base: &str) -> Result<String> {
        let Some(snapshot) = self.snapshot(base).await? else {
            return refuse("the task's worktree has gone", "resume the run");
        };
        if let Some(first) = snapshot.left_out.first() {
            return refuse(
                format!("the work cannot travel between machines: {first}"),
                "leave its role out of `remote.roles`",
            );
        }
        if snapshot.tree == self.repository.tree_of(base).await? {
            return Ok(base.to_owned());
        }
        self.repository.commit(&snapshot.tree, base, "Files of a job").await
    }

    /// Changes the files from those of `from` to those of `to`, through the worktree's own index as an agent would.
    /// The engine's index goes on saying what was checked out.
    pub async fn take_files(&self, from: &str, to: &str) -> Result<()> {
        let git = || self.git().env("GIT_INDEX_FILE", self.top().join(".git/index"));
        git().args(["read-tree", from]).run().await?;
        git().args(["read-tree", "--reset", "-u", to]).run().await?;
        // The other machine knows only `.gitignore`. What this one ignores beyond that must not pass for added by force.
        let ignored = |rules| git().args(["ls-files", "-z", "--cached", "--ignored", rules]).bytes();
        let (here, everywhere) =
            (ignored("--exclude-standard").await?, ignored("--exclude-per-directory=.gitignore").await?);
        let everywhere: HashSet<PathBuf> = paths(&everywhere).collect();
        let only_here: Vec<PathBuf> = paths(&here).filter(|path| !everywhere.contains(path)).collect();
        if only_here.is_empty() {
            return Ok(());
        }
        let unstage = git().env("GIT_LITERAL_PATHSPECS", "1").args([
            "reset",
            "--quiet",
            from,
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ]);
        unstage.input(joined(&only_here)).run().await
    }
}
