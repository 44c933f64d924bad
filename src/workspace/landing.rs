//! Moving a branch forward by one commit, without touching anything of the user's.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::items;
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
        let Some(git_dir) =
            repository.git_at(&folder).args(["rev-parse", "--absolute-git-dir"]).answer().await?
        else {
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

    let files = match &checkout {
        Some(folder) => files_to_write(repository, folder, commit).await?,
        None => Vec::new(),
    };
    let said = match &checkout {
        // The branch's own merge options could turn this into a squash.
        Some(folder) => repository.git_at(folder).setting(&format!("branch.{branch}.mergeOptions=")).args([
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
    let said = said.said().await;
    if let Some(settled) = settled(repository, branch, tip, commit).await? {
        return Ok(settled);
    }
    if let Some(refusal) = said.as_ref().ok().and_then(|said| refusal(&said.stderr)) {
        return Ok(refusal);
    }
    // Before the undoing makes room on a disk that was full.
    let failure = said.map_or_else(|killed| killed, |said| said.failure());
    if let Some(folder) = checkout {
        undo_half_merge(repository, &folder, commit, files).await?;
    }
    Err(failure)
}

/// A file's inode, length and time of change, unless it is missing.
type Stamp = Option<(u64, u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    path.symlink_metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

/// The files that a merge of `commit` writes, as they are before it.
async fn files_to_write(
    repository: &Repository,
    checkout: &Path,
    commit: &str,
) -> Result<Vec<(String, Stamp)>> {
    let written = repository.changes(commit).await?.into_iter().filter(|change| change.remains);
    Ok(written.map(|change| (change.path.clone(), stamp(&checkout.join(change.path)))).collect())
}

/// Why git would not start to move the branch. `None` if it broke down instead.
fn refusal(stderr: &str) -> Option<Landing> {
    if stderr.contains(".lock': File exists") {
        return Some(Landing::Busy("another git command (a lock file)".to_owned()));
    }
    if stderr.contains("unmerged files") {
        return Some(Landing::Busy("a conflict to be resolved".to_owned()));
    }
    let listed = stderr.lines().filter_map(|line| line.strip_prefix('\t'));
    let is_warning = |line: &&str| line.contains(" would ") || line.contains("not uptodate");
    let quoted = stderr.lines().filter(is_warning).filter_map(|line| line.split('\'').nth(1));
    let files: Vec<String> = listed.chain(quoted).map(str::to_owned).collect();
    (!files.is_empty()).then_some(Landing::InTheWay(files))
}

/// A merge that breaks down, as on a full disk, leaves the files that it had begun to write. They would pass for
/// the user's uncommitted work. Only a file that changed during the merge, and holds nothing but the start of its
/// new text, is taken for one.
async fn undo_half_merge(
    repository: &Repository,
    checkout: &Path,
    commit: &str,
    files: Vec<(String, Stamp)>,
) -> Result<()> {
    let mut removed = Vec::new();
    for (name, _) in files.into_iter().filter(|(name, before)| stamp(&checkout.join(name)) != *before) {
        let (path, blob) = (checkout.join(&name), format!("{commit}:{name}"));
        let Ok(written) = fs::read(&path) else { continue };
        let whole = repository.git_at(checkout).args(["cat-file", "--filters", &blob]).bytes().await?;
        if whole.starts_with(&written) && fs::remove_file(&path).is_ok() {
            removed.push(name);
        }
    }
    for name in removed {
        // A file that is new, or finds no room, stays away: a missing one is in no merge's way.
        if repository.git_at(checkout).args(["checkout-index", "--", &name]).answer().await?.is_none() {
            let _ = fs::remove_file(checkout.join(name));
        }
    }
    Ok(())
}

async fn settled(repository: &Repository, branch: &str, tip: &str, commit: &str) -> Result<Option<Landing>> {
    let now = repository.tip(branch).await?;
    if now == tip {
        return Ok(None);
    }
    let has_it = now == commit || repository.is_ancestor(commit, &now).await?;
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
