//! What has landed on a branch, by its commits' trailers and less what was reverted since. History is read
//! once, and after that only what is new.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use tokio::sync::Mutex;

use super::repository::{Repository, full};
use crate::problem::Result;

/// Its value is a plan's file and the hash of its text.
pub const PLAN: &str = "Watchdeck-Plan";
/// Its value is a run and a task's key.
pub const TASK: &str = "Watchdeck-Task";
/// Beside [`PLAN`]: the folder that the plan's file is named from, since a repository may hold several projects.
pub const PROJECT: &str = "Watchdeck-Project";

const REVERTS: &str = "This reverts commit ";
const OF_A_MERGE: &str = ", reversing";
/// How far back a revert is known by its content, whatever its message says.
const COMPARED: &str = "--max-count=200";
/// Starts each commit's entry in the output of `git log`.
const ENTRY: &str = "--format=%x00%H%n";

/// A trailer's name, and whether the history is HEAD's or the target branch's.
type Key = (&'static str, bool);
pub(super) type Known = Arc<Mutex<HashMap<Key, History>>>;

#[derive(Debug, Default)]
pub(super) struct History {
    tip: String,
    /// Commits, each with a value of the trailer.
    landings: Vec<(String, String)>,
    /// A commit, perhaps abbreviated, and one that reverts it.
    reverts: HashSet<(String, String)>,
    standing: Arc<HashSet<String>>,
}

impl History {
    /// A revert that is itself reverted does not count. `depth` bounds what a forged message could make a circle.
    fn is_reverted(&self, commit: &str, depth: u32) -> bool {
        let undoes = |(target, revert): &(String, String)| {
            commit.starts_with(target) && (depth == 0 || !self.is_reverted(revert, depth - 1))
        };
        self.reverts.iter().any(undoes)
    }
}

impl Repository {
    /// The value of [`PROJECT`] for this project.
    pub fn project_name(&self) -> &str {
        Some(self.prefix.trim_end_matches('/')).filter(|name| !name.is_empty()).unwrap_or(".")
    }

    /// The trailer's values for this project's changes that the branch holds, or HEAD if there is no such branch.
    pub async fn landed(&self, branch: &str, trailer: &'static str) -> Result<Arc<HashSet<String>>> {
        match self.resolve(&full(branch)).await? {
            Some(tip) => self.landed_on(tip, (trailer, false)).await,
            None => self.landed_on_head(trailer).await,
        }
    }

    pub async fn landed_on_head(&self, trailer: &'static str) -> Result<Arc<HashSet<String>>> {
        self.landed_on(self.resolve("HEAD").await?.unwrap_or_default(), (trailer, true)).await
    }

    async fn landed_on(&self, tip: String, key: Key) -> Result<Arc<HashSet<String>>> {
        let mut known = self.known_trailers.lock().await;
        let mut history = known.remove(&key).unwrap_or_default();
        if history.tip != tip {
            if history.tip.is_empty() || !self.is_ancestor(&history.tip, &tip).await? {
                history = History::default();
            }
            self.read_on(&mut history, tip, key.0).await?;
        }
        Ok(known.entry(key).or_insert(history).standing.clone())
    }

    async fn read_on(&self, history: &mut History, tip: String, trailer: &str) -> Result<()> {
        let is_first = history.tip.is_empty();
        let range = if is_first {
            vec![format!("--grep={trailer}: "), format!("--grep={REVERTS}"), tip.clone()]
        } else {
            vec![format!("{}..{tip}", history.tip)]
        };
        let log =
            self.git().args(["log", "--fixed-strings", "--reverse", "--topo-order", &format!("{ENTRY}%b")]);
        let log = log.each(range).arg("--").text().await?;
        let (old_landings, old_reverts) = (history.landings.len(), history.reverts.len());
        let (mut unattributed, mut has_others) = (HashSet::new(), is_first);
        for (commit, body) in entries(&log) {
            let reverted: Vec<&str> = body.split(REVERTS).skip(1).collect();
            // A revert may quote the message of what it reverts.
            let own: Vec<&str> = values(body, trailer).filter(|_| reverted.is_empty()).collect();
            has_others |= own.is_empty();
            if !history.landings.is_empty() {
                for rest in reverted {
                    let targets = self.reverted_by(rest).await?;
                    history.reverts.extend(targets.into_iter().map(|target| (target, commit.to_owned())));
                }
            }
            // A project that has gone may be this one under its earlier name.
            let projects: Vec<&str> =
                values(body, PROJECT).filter(|name| self.top.join(name).is_dir()).collect();
            if projects.is_empty() && trailer == PLAN && !own.is_empty() {
                unattributed.insert(commit);
            }
            if projects.is_empty() || projects.contains(&self.project_name()) {
                history.landings.extend(own.iter().map(|value| (commit.to_owned(), (*value).to_owned())));
            }
        }
        self.drop_other_projects(history, unattributed).await?;
        if has_others && !history.landings.is_empty() {
            history.reverts.extend(self.exact_reverts(&tip).await?);
        }

        let unchanged = if history.reverts.len() == old_reverts { old_landings } else { 0 };
        let mut standing = if unchanged > 0 { std::mem::take(&mut history.standing) } else { Arc::default() };
        let holding =
            history.landings.iter().skip(unchanged).filter(|(commit, _)| !history.is_reverted(commit, 16));
        Arc::make_mut(&mut standing).extend(holding.map(|(_, value)| value.clone()));
        (history.tip, history.standing) = (tip, standing);
        Ok(())
    }

    /// The commits that a revert undoes, from the text after [`REVERTS`]. For a merge, all that it brought in.
    async fn reverted_by(&self, text: &str) -> Result<Vec<String>> {
        let (commit, rest) = text.split_at(text.find(|c: char| !c.is_ascii_hexdigit()).unwrap_or(text.len()));
        if commit.len() < 7 {
            return Ok(Vec::new());
        }
        if !rest.contains(OF_A_MERGE) {
            return Ok(vec![commit.to_owned()]);
        }
        let merged = self.git().args(["rev-list", &format!("{commit}^..{commit}"), "--"]).answer().await?;
        Ok(merged.unwrap_or_default().lines().map(str::to_owned).collect())
    }

    /// The recent commits whose change a later one of the user's undoes exactly, each with that one.
    /// A task that undoes an earlier task is no revert: both are done.
    async fn exact_reverts(&self, tip: &str) -> Result<Vec<(String, String)>> {
        let format = format!("{ENTRY}%(trailers:key={TASK})");
        let log =
            ["log", COMPARED, "--reverse", "--topo-order", "--raw", "--no-abbrev", "--no-renames", &format];
        let log = self.git().setting("log.showRoot=false").args(log).each([tip, "--"]).text().await?;
        let (mut changes, mut reverts) = (HashMap::<Vec<[&str; 3]>, &str>::new(), Vec::new());
        for (commit, body) in entries(&log) {
            let change: Vec<[&str; 3]> = body.lines().filter_map(blobs).collect();
            let inverse: Vec<[&str; 3]> = change.iter().map(|&[path, old, new]| [path, new, old]).collect();
            if change != inverse {
                let undone = changes.get(&inverse).filter(|_| values(body, TASK).next().is_none());
                reverts.extend(undone.map(|undone| ((*undone).to_owned(), commit.to_owned())));
                changes.insert(change, commit);
            }
        }
        Ok(reverts)
    }

    /// A commit that names no project is another's if all the files that it changes near a plan of that name
    /// are in other projects.
    async fn drop_other_projects(&self, history: &mut History, commits: HashSet<&str>) -> Result<()> {
        if commits.is_empty() {
            return Ok(());
        }
        let input: String = commits.iter().map(|commit| format!("{commit}\n")).collect();
        let log = ["log", "--no-walk=unsorted", "--stdin", "--name-only", "--no-renames", ENTRY];
        let log = self.git().args(log).input(input).text().await?;
        let changed: HashMap<&str, &str> = entries(&log).collect();
        history.landings.retain(|(commit, stamp)| {
            let plan = stamp.rsplit_once(" sha256:").map_or(&**stamp, |(plan, _)| plan);
            let file = plan.rsplit_once('#').map_or(plan, |(file, _)| file);
            let has_plan =
                |folder: &&Path| !file.starts_with('/') && self.top.join(folder).join(file).is_file();
            let paths = changed.get(&**commit).into_iter().flat_map(|paths| paths.lines());
            let projects: Vec<&Path> =
                paths.filter_map(|path| Path::new(path).ancestors().skip(1).find(has_plan)).collect();
            projects.is_empty() || projects.contains(&Path::new(&self.prefix))
        });
        Ok(())
    }
}

/// Each commit of a log in the format [`ENTRY`], with what follows it.
fn entries(log: &str) -> impl Iterator<Item = (&str, &str)> {
    log.split('\0').skip(1).map(|entry| entry.split_once('\n').unwrap_or((entry, "")))
}

/// Anywhere in the body, as a squashed commit's message has them.
fn values<'a>(body: &'a str, trailer: &'a str) -> impl Iterator<Item = &'a str> {
    body.lines().filter_map(move |line| line.trim().strip_prefix(trailer)?.strip_prefix(": "))
}

/// The path and the old and new content in a line of `--raw`.
fn blobs(line: &str) -> Option<[&str; 3]> {
    let (head, path) = line.strip_prefix(':')?.split_once('\t')?;
    let mut fields = head.split(' ').skip(2);
    Some([path, fields.next()?, fields.next()?])
}
