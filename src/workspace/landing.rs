//! Moving a branch forward by one commit, without touching anything of the user's.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::{Git, items};
use super::repository::{Repository, full};
use crate::problem::Result;
use crate::text::decode;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Landing {
    Landed,
    /// The branch is no longer where the commit starts.
    Moved,
    /// The user, or their tools, are in the middle of something. The text completes "waiting for …".
    Busy(String),
    /// These uncommitted or untracked files would be overwritten.
    InTheWay(Vec<String>),
}

/// Files in a checkout's git folder that show an operation under way.
const UNDER_WAY: [(&str, &str); 4] = [
    ("index.lock", "another git command (index.lock)"),
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
];

/// Lands `commit`, whose parent is `tip`. Landing it again changes nothing.
pub async fn land(repository: &Repository, branch: &str, tip: &str, commit: &str) -> Result<Landing> {
    if let Some(settled) = settled(repository, branch, tip, commit).await? {
        return Ok(settled);
    }
    let name = full(branch);
    let mut checkout = None;
    for (folder, head) in checkouts(repository).await? {
        let Some(git_dir) = Git::at(&folder).args(["rev-parse", "--absolute-git-dir"]).answer().await? else {
            continue;
        };
        let git_dir = Path::new(&git_dir);
        // A rebase detaches HEAD, yet will move the branch when it ends.
        let rebases = |kind| {
            fs::read_to_string(git_dir.join(kind).join("head-name")).is_ok_and(|head| head.trim() == name)
        };
        if rebases("rebase-merge") || rebases("rebase-apply") {
            return Ok(Landing::Busy(format!("a rebase in {}", folder.display())));
        }
        if head.as_ref() == Some(&name) {
            if let Some((_, what)) = UNDER_WAY.iter().find(|(file, _)| git_dir.join(file).exists()) {
                return Ok(Landing::Busy(format!("{what} in {}", folder.display())));
            }
            checkout = Some(folder);
        }
    }

    let said = match &checkout {
        // The branch's own merge options could turn this into a squash.
        Some(folder) => Git::at(folder).setting(&format!("branch.{branch}.mergeOptions=")).args([
            "merge",
            "--quiet",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-verify-signatures",
            commit,
        ]),
        None => repository.git().args(["update-ref", "-m", "watchdeck: land", &name, commit, tip]),
    };
    let said = said.said().await?;
    if let Some(settled) = settled(repository, branch, tip, commit).await? {
        return Ok(settled);
    }
    let listed = said.stderr.lines().filter_map(|line| line.strip_prefix('\t'));
    let quoted = said
        .stderr
        .lines()
        .filter(|line| line.starts_with("error:"))
        .filter_map(|line| line.split('\'').nth(1));
    match listed.chain(quoted).map(str::to_owned).collect::<Vec<_>>() {
        _ if said.stderr.contains(".lock'") => {
            Ok(Landing::Busy("another git command (a lock file)".to_owned()))
        }
        _ if said.stderr.contains("unmerged files") => {
            Ok(Landing::Busy("a conflict to be resolved".to_owned()))
        }
        files if checkout.is_some() && !files.is_empty() => Ok(Landing::InTheWay(files)),
        _ => Err(said.problem("merge").into()),
    }
}

async fn settled(repository: &Repository, branch: &str, tip: &str, commit: &str) -> Result<Option<Landing>> {
    let now = repository.tip(branch).await?;
    if now == tip {
        return Ok(None);
    }
    let has_it =
        repository.git().args(["merge-base", "--is-ancestor", commit, &now]).answer().await?.is_some();
    Ok(Some(if has_it { Landing::Landed } else { Landing::Moved }))
}

/// Each checkout of the repository, with the branch that it is on.
async fn checkouts(repository: &Repository) -> Result<Vec<(PathBuf, Option<String>)>> {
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
    Ok(checkouts)
}
