//! The user's checkouts of the repository: the main one and those of `git worktree`.

use std::fs;
use std::path::PathBuf;

use super::git::{Git, items};
use super::repository::{Repository, full};
use crate::problem::Result;
use crate::text::decode;

pub(super) struct Checkout {
    pub folder: PathBuf,
    pub git_dir: PathBuf,
    pub has_branch: bool,
}

/// The checkout that is on the branch, or else the project's own, which may be switched to it at any moment.
/// The error is what to wait for.
pub(super) async fn checkout_for(repository: &Repository, branch: &str) -> Result<Result<Checkout, String>> {
    let name = full(branch);
    let mut found =
        Checkout { folder: repository.top.clone(), git_dir: repository.git_dir.clone(), has_branch: false };
    for (folder, head) in checkouts(repository).await? {
        let git_dir = if folder == repository.top {
            Some(repository.git_dir.clone())
        } else {
            repository
                .git_at(&folder)
                .args(["rev-parse", "--absolute-git-dir"])
                .answer()
                .await?
                .map(PathBuf::from)
        };
        let Some(git_dir) = git_dir else { continue };
        // A rebase detaches HEAD, yet will move the branch when it ends.
        let rebases = |kind| {
            fs::read_to_string(git_dir.join(kind).join("head-name")).is_ok_and(|head| head.trim() == name)
        };
        if rebases("rebase-merge") || rebases("rebase-apply") {
            return Ok(Err(format!("a rebase in {}", folder.display())));
        }
        if head.as_ref() == Some(&name) {
            found = Checkout { folder, git_dir, has_branch: true };
        }
    }
    Ok(Ok(found))
}

/// Each checkout of the repository, with the branch that it is on.
pub(super) async fn checkouts(repository: &Repository) -> Result<Vec<(PathBuf, Option<String>)>> {
    let list = repository.git().args(["worktree", "list", "--porcelain", "-z"]).bytes().await?;
    let mut checkouts: Vec<(PathBuf, Option<String>)> = Vec::new();
    for line in items(&list).map(decode) {
        match (line.split_once(' '), checkouts.last_mut()) {
            (Some(("worktree", folder)), _) => checkouts.push((folder.into(), None)),
            (Some(("branch", name)), Some((_, head))) => *head = Some(name.to_owned()),
            _ => {}
        }
    }
    checkouts.retain(|(folder, _)| folder.is_dir());
    // For a submodule or a separate git folder, git names that folder in place of the main checkout.
    if let Some((folder, _)) = checkouts.first_mut().filter(|(folder, _)| !folder.join(".git").exists()) {
        let top = match *folder == repository.git_dir {
            true => Some(repository.top.clone()),
            false => {
                Git::at(folder).args(["rev-parse", "--show-toplevel"]).answer().await?.map(PathBuf::from)
            }
        };
        match top {
            Some(top) => *folder = top,
            None => drop(checkouts.remove(0)),
        }
    }
    Ok(checkouts)
}
