//! Moving a branch forward by one commit, without touching anything of the user's.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::checkouts::{Checkout, checkout_for};
use super::git::{Git, items, joined, paths};
use super::repository::{Repository, full};
use super::trees::Change;
use crate::problem::{IoContext, Result};
use crate::process;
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

/// Beside a checkout's index: the one that is to replace it.
const DRAFT_INDEX: &str = "index.watchdeck";

/// Lands `commit`, whose parent is `tip`, unless it `is_held` at the last moment. Landing it again changes nothing.
pub async fn land(
    repository: &Repository,
    branch: &str,
    tip: &str,
    commit: &str,
    is_held: impl Fn() -> bool,
) -> Result<Landing> {
    let checkout = checkout_for(repository, branch).await?;
    if let Ok(checkout) = &checkout {
        finish_killed_landing(repository, checkout).await?;
    }
    if let Some(known_outcome) = known_outcome(repository, branch, tip, commit).await? {
        return Ok(known_outcome);
    }
    let Checkout { folder, git_dir, has_branch } = match checkout {
        Ok(checkout) => checkout,
        Err(what) => return Ok(Landing::Busy(what)),
    };
    if let Some((_, what)) = UNDER_WAY.iter().find(|(file, _)| has_branch && git_dir.join(file).exists()) {
        return Ok(Landing::Busy(format!("{what} in {}", folder.display())));
    }
    let changes = if has_branch { repository.changes(commit).await? } else { Vec::new() };
    let mut in_the_way = untracked_in_the_way(repository, &folder, &changes).await?;
    if in_the_way.is_empty() {
        if is_held() {
            return Ok(Landing::Busy("the run to go on".to_owned()));
        }
        let written = changes.iter().filter(|change| change.after.is_some());
        let files = written.map(|change| (change.path.clone(), stamp(&folder.join(&change.path)))).collect();
        let script = Git::script(&folder, "read-tree", include_str!("land.sh"))
            .tied(&repository.git_dir, repository.git_lock.clone())
            .each([&full(branch), tip, commit])
            .each([git_dir.join("index"), git_dir.join(DRAFT_INDEX)]);
        let output = script.output().await;
        if let Some(known_outcome) = known_outcome(repository, branch, tip, commit).await? {
            if known_outcome == Landing::Landed {
                keep_newly_ignored(repository, &folder, tip, &changes).await?;
            }
            return Ok(known_outcome);
        }
        match output.as_ref().ok().and_then(|output| refusal(&output.stderr)) {
            Some(Landing::InTheWay(files)) => in_the_way = files,
            Some(busy) => return Ok(busy),
            None => {
                // Before the undoing makes room on a disk that was full.
                let failure = output.map_or_else(|killed| killed, |output| output.failure());
                undo_half_merge(repository, &folder, commit, files).await?;
                return Err(failure);
            }
        }
    }
    // Git names only the first.
    let edited = repository.git_at(&folder).args(["status", "--porcelain", "-z", "--no-renames", "-uno"]);
    let edited: Vec<String> = items(&edited.bytes().await?).map(|entry| decode(&entry[3..])).collect();
    in_the_way.extend(changes.into_iter().map(|change| change.path).filter(|path| edited.contains(path)));
    in_the_way.sort();
    in_the_way.dedup();
    Ok(Landing::InTheWay(in_the_way))
}

/// If `land.sh` itself was killed, its lock says so and what it was doing.
async fn finish_killed_landing(repository: &Repository, checkout: &Checkout) -> Result<()> {
    let [lock, draft, index] = ["index.lock", DRAFT_INDEX, "index"].map(|name| checkout.git_dir.join(name));
    let text = fs::read_to_string(&lock).unwrap_or_default();
    let ["watchdeck", id, tip, commit] = text.split_whitespace().collect::<Vec<_>>()[..] else {
        return Ok(());
    };
    if id.parse().is_ok_and(process::is_alive) {
        return Ok(());
    }
    if draft.exists() {
        let git = || repository.git_at(&checkout.folder).env("GIT_INDEX_FILE", &draft);
        let has_landed = git().args(["rev-parse", "HEAD"]).answer().await?.is_some_and(|head| head == commit);
        let (from, to) = if has_landed { (tip, commit) } else { (commit, tip) };
        if checkout.has_branch && git().args(["read-tree", "-m", "-u", from, to]).answer().await?.is_some() {
            fs::rename(&draft, &index).context("write", &index)?;
        }
    }
    fs::remove_file(&lock).context("remove", &lock)
}

/// The files of the user's where the change adds one. Git itself would overwrite those that it ignores.
async fn untracked_in_the_way(
    repository: &Repository,
    checkout: &Path,
    changes: &[Change],
) -> Result<Vec<String>> {
    let taken = |change: &Change| {
        let path = Path::new(&change.path);
        let blocks = |part: &&Path| {
            checkout.join(part).symlink_metadata().is_ok_and(|found| *part == path || !found.is_dir())
        };
        path.ancestors().find(blocks).map(|part| format!(":(literal){}", part.display()))
    };
    let taken: Vec<String> =
        changes.iter().filter(|change| change.before.is_none()).filter_map(taken).take(1000).collect();
    if taken.is_empty() {
        return Ok(Vec::new());
    }
    let untracked = repository.git_at(checkout).args(["ls-files", "-z", "--others", "--"]).each(taken);
    Ok(items(&untracked.bytes().await?).map(decode).collect())
}

/// Git deletes a file that is no longer tracked. One that is ignored from now on, such as `.env`, is put back.
async fn keep_newly_ignored(
    repository: &Repository,
    checkout: &Path,
    tip: &str,
    changes: &[Change],
) -> Result<()> {
    if !changes.iter().any(|change| change.after.is_some() && change.path.ends_with(".gitignore")) {
        return Ok(());
    }
    let deleted: Vec<&String> =
        changes.iter().filter(|change| change.after.is_none()).map(|change| &change.path).collect();
    let git = || repository.git_at(checkout);
    let ignored = git().args(["check-ignore", "-z", "--stdin"]).input(joined(&deleted)).output().await?;
    let missing: Vec<PathBuf> = paths(&ignored.stdout).filter(|path| !checkout.join(path).exists()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let scratch = tempfile::tempdir().context("write in", &std::env::temp_dir())?;
    let git = || git().setting("core.splitIndex=false").env("GIT_INDEX_FILE", scratch.path().join("index"));
    git().args(["read-tree", tip]).run().await?;
    git().args(["checkout-index", "-z", "--stdin"]).input(joined(&missing)).answer().await.map(drop)
}

/// A file's inode, length and time of change, unless it is missing.
type Stamp = Option<(u64, u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    path.symlink_metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

/// Why git would not start to move the branch. `None` if it broke down instead.
fn refusal(stderr: &str) -> Option<Landing> {
    if stderr.contains(".lock': File exists") {
        return Some(Landing::Busy("another git command (a lock file)".to_owned()));
    }
    if stderr.contains("resolve your current index") {
        return Some(Landing::Busy("a conflict to be resolved".to_owned()));
    }
    let is_warning = |line: &&str| line.contains(" would ") || line.contains("not uptodate");
    let quoted = |line: &str| Some(line.split_once('\'')?.1.rsplit_once('\'')?.0.to_owned());
    let files: Vec<String> = stderr.lines().filter(is_warning).filter_map(quoted).collect();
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

async fn known_outcome(
    repository: &Repository,
    branch: &str,
    tip: &str,
    commit: &str,
) -> Result<Option<Landing>> {
    let now = repository.tip(branch).await?;
    if now == tip {
        return Ok(None);
    }
    let has_it = now == commit || repository.is_ancestor(commit, &now).await?;
    Ok(Some(if has_it { Landing::Landed } else { Landing::Moved }))
}
