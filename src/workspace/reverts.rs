//! Which commits of a branch were reverted: by git's own message, or by an exactly inverse change.

use std::collections::HashSet;

use super::repository::Repository;
use super::trailers::{ENTRY, TASK, entries, values};
use crate::problem::Result;

pub const REVERTS: &str = "This reverts commit ";
const OF_A_MERGE: &str = ", reversing";
/// How far back a revert is known by its content, whatever its message says.
const COMPARED: &str = "--max-count=200";
/// Bounds a circle of reverts that a forged message could make.
const DEEPEST: u32 = 16;

#[derive(Debug, Default)]
pub(super) struct Reverts {
    /// A commit, or a value of [`TASK`], and a commit that reverts it. A task outlasts a rebase and a squash.
    pairs: HashSet<(String, String)>,
}

impl Reverts {
    pub fn len(&self) -> usize {
        self.pairs.len()
    }

    /// A revert that is itself reverted does not count.
    pub fn covers(&self, target: &str) -> bool {
        self.covers_within(target, DEEPEST)
    }

    fn covers_within(&self, target: &str, depth: u32) -> bool {
        let stands = |revert: &str| depth == 0 || !self.covers_within(revert, depth - 1);
        self.pairs.iter().any(|(reverted, revert)| reverted == target && stands(revert))
    }

    /// Takes in the reverts among `commits`, each a hash and the body of its message.
    pub async fn read_messages(&mut self, repository: &Repository, commits: &[(&str, &str)]) -> Result<()> {
        let mut named: Vec<(String, &str)> = Vec::new();
        for (revert, body) in commits {
            for text in body.split(REVERTS).skip(1) {
                named.extend(targets(repository, text).await?.into_iter().map(|target| (target, *revert)));
            }
        }
        if named.is_empty() {
            return Ok(());
        }
        let input: String = named.iter().map(|(target, _)| format!("{target}\n")).collect();
        let log = ["log", "--no-walk=unsorted", "--ignore-missing", "--stdin", &format!("{ENTRY}%b")];
        let log = repository.git().args(log).input(input).text().await?;
        for (commit, body) in entries(&log) {
            // A revert may quote the trailers of what it reverts.
            let tasks = || values(body, TASK).filter(|_| !body.contains(REVERTS));
            for (_, revert) in named.iter().filter(|(target, _)| commit.starts_with(target)) {
                self.pairs
                    .extend(tasks().chain([commit]).map(|target| (target.to_owned(), (*revert).to_owned())));
            }
        }
        Ok(())
    }

    /// Takes in the recent commits of the user's that undo an earlier one exactly, edits of Markdown files such as
    /// plans aside. A task that undoes an earlier task is no revert: both are done.
    pub async fn compare_changes(&mut self, repository: &Repository, tip: &str) -> Result<()> {
        let format = format!("{ENTRY}%(trailers:key={TASK})");
        let log =
            ["log", COMPARED, "--reverse", "--topo-order", "--raw", "--no-abbrev", "--no-renames", &format];
        let log = repository.git().setting("log.showRoot=false").args(log).each([tip, "--"]).text().await?;
        let mut earlier: Vec<(&str, HashSet<[&str; 3]>)> = Vec::new();
        for (commit, body) in entries(&log) {
            let change: HashSet<[&str; 3]> =
                body.lines().filter_map(blobs).filter(|[_, old, new]| old != new).collect();
            if values(body, TASK).next().is_none() {
                let inverse: HashSet<[&str; 3]> =
                    change.iter().map(|&[path, old, new]| [path, new, old]).collect();
                let is_undone = |other: &HashSet<[&str; 3]>| {
                    other.is_subset(&inverse)
                        && inverse.difference(other).all(|[path, ..]| path.ends_with(".md"))
                };
                let undone = earlier.iter().filter(|(_, other)| is_undone(other));
                self.pairs.extend(undone.map(|(undone, _)| ((*undone).to_owned(), commit.to_owned())));
            }
            if !change.is_empty() {
                earlier.push((commit, change));
            }
        }
        Ok(())
    }
}

/// The commits that the `text` after [`REVERTS`] names. For a merge, all that it brought in.
async fn targets(repository: &Repository, text: &str) -> Result<Vec<String>> {
    let (commit, rest) = text.split_at(text.find(|c: char| !c.is_ascii_hexdigit()).unwrap_or(text.len()));
    if commit.len() < 7 {
        return Ok(Vec::new());
    }
    if !rest.contains(OF_A_MERGE) {
        return Ok(vec![commit.to_owned()]);
    }
    let merged = repository.git().args(["rev-list", &format!("{commit}^..{commit}"), "--"]).answer().await?;
    Ok(merged.unwrap_or_default().lines().map(str::to_owned).collect())
}

/// The path and the old and new content in a line of `--raw`.
fn blobs(line: &str) -> Option<[&str; 3]> {
    let (head, path) = line.strip_prefix(':')?.split_once('\t')?;
    let mut fields = head.split(' ').skip(2);
    Some([path, fields.next()?, fields.next()?])
}
