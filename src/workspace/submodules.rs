//! Submodules in a worktree: giving it those that the checkout has, and finding work in them that cannot land.

use std::fs;
use std::path::{Path, PathBuf};

use super::clone::remote_url;
use super::git::{Git, items, paths};
use super::worktree::Worktree;
use crate::problem::Result;
use crate::text::decode;

pub(super) const GITLINK: &str = "160000";
const LIST: &str = ".gitmodules";

/// Clones into `worktree` each submodule that `checkout` has, from the checkout's own copy. One whose commit
/// is not to be had is left empty, as it is in a fresh clone.
pub(super) async fn populate(checkout: &Path, worktree: &Path) -> Result<()> {
    for (path, commit) in gitlinks(Git::at(worktree)).await? {
        let (from, to) = (checkout.join(&path), worktree.join(&path));
        if !from.exists() {
            // It is new, and so has only its URL.
            Git::at(worktree)
                .args(["submodule", "--quiet", "update", "--init", "--recursive", "--"])
                .arg(&path)
                .answer()
                .await?;
        }
        if !from.join(".git").exists() {
            continue;
        }
        let clone = ["clone", "--quiet", "--no-checkout", "--template=", "--origin=origin", "--"];
        Git::at(worktree).args(clone).arg(&from).arg(&to).run().await?;
        if let Some(url) = remote_url(&from).await? {
            // The checkout's own branches must not pass for published ones.
            let published =
                ["fetch", "--quiet", "--prune", "origin", "+refs/remotes/origin/*:refs/remotes/origin/*"];
            Git::at(&to).args(published).answer().await?;
            Git::at(&to).args(["config", "--", "remote.origin.url", &url]).run().await?;
        }
        Git::at(&to).args(["config", "remote.origin.pushurl", "/dev/null"]).run().await?;
        let check_out =
            async || Git::at(&to).args(["checkout", "--quiet", "--detach", &commit]).answer().await;
        let fetch = async || Git::at(&to).args(["fetch", "--quiet", "origin"]).answer().await;
        if check_out().await?.is_some() || fetch().await?.is_some() && check_out().await?.is_some() {
            Box::pin(populate(&from, &to)).await?;
        } else {
            super::disk::remove(vec![to.join(".git")]).await?;
        }
    }
    Ok(())
}

/// The path and commit of each submodule in the index of `git`.
async fn gitlinks(git: Git) -> Result<Vec<(PathBuf, String)>> {
    let list = git.args(["ls-files", "--stage", "-z"]).bytes().await?;
    let gitlink = |entry: &[u8]| {
        let (head, path) = entry.split_at(entry.iter().position(|&byte| byte == b'\t')?);
        let commit = decode(head).strip_prefix(GITLINK)?.split_whitespace().next()?.to_owned();
        Some((paths(&path[1..]).next()?, commit))
    };
    Ok(items(&list).filter_map(gitlink).collect())
}

impl Worktree {
    pub(super) fn has_submodules(&self) -> bool {
        self.top().join(LIST).is_file()
    }

    /// The folders that its `.gitmodules` names.
    pub(super) async fn listed_submodules(&self) -> Result<Vec<PathBuf>> {
        let list = self.git().args(["config", "--file", LIST, "-z", "--get-regexp", r"\.path$"]);
        let list = list.answer().await?.unwrap_or_default();
        Ok(list.split('\0').filter_map(|entry| Some(entry.split_once('\n')?.1.into())).collect())
    }

    /// The files that are changed inside the submodules in the index of `git`.
    pub(super) async fn submodule_changes(&self, git: Git) -> Result<Vec<String>> {
        let mut changes = Vec::new();
        for (path, _) in if self.has_submodules() { gitlinks(git).await? } else { Vec::new() } {
            let folder = self.top().join(&path);
            let names: Vec<PathBuf> = if folder.join(".git").exists() {
                let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"];
                let status = Git::at(&folder).args(status).bytes().await?;
                items(&status).flat_map(|entry| paths(entry.get(3..).unwrap_or_default())).collect()
            } else {
                fs::read_dir(&folder)
                    .into_iter()
                    .flatten()
                    .flatten()
                    .map(|entry| entry.file_name().into())
                    .collect()
            };
            changes.extend(names.iter().map(|name| path.join(name).display().to_string()));
        }
        Ok(changes)
    }

    /// The submodules in the index of `git` that have left their place in `base` for a commit on no remote.
    pub(super) async fn unpublished_submodules(&self, git: Git, base: &str) -> Result<Vec<String>> {
        let mut unpublished = Vec::new();
        for (path, commit) in if self.has_submodules() { gitlinks(git).await? } else { Vec::new() } {
            let (folder, name) = (self.top().join(&path), path.display().to_string());
            let before = self.repository.resolve(&format!("{base}:{name}")).await?;
            if before.as_ref() != Some(&commit) && folder.join(".git").exists() {
                let own = Git::at(&folder).args([
                    "rev-list",
                    "--ignore-missing",
                    "-1",
                    &commit,
                    "--not",
                    "--remotes",
                ]);
                if !own.each(before).text().await?.is_empty() {
                    unpublished.push(name);
                }
            }
        }
        Ok(unpublished)
    }
}
