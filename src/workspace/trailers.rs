//! What has landed on a branch, by its commits' trailers and less what was reverted since. History is read
//! once, and after that only what is new.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::sync::Mutex;

use super::repository::{OWN_BRANCHES, Repository, full};
use super::reverts::{REVERTS, Reverts};
use crate::problem::Result;
use crate::settings::Land;

/// The first of a commit's trailers.
pub const RUN: &str = "Watchdeck-Run";
/// Its value is a plan's file and the hash of its text.
pub const PLAN: &str = "Watchdeck-Plan";
/// Its value is a run and a task's key.
pub const TASK: &str = "Watchdeck-Task";
/// Beside [`PLAN`]: the folder that the plan's file is named from, since a repository may hold several projects.
pub const PROJECT: &str = "Watchdeck-Project";

/// Starts each commit's entry in the output of `git log`.
pub(super) const ENTRY: &str = "--format=%x00%H%n";

/// A trailer's name, and whether the history is HEAD's or the target branch's.
type Key = (&'static str, bool);
pub(super) type Known = Arc<Mutex<HashMap<Key, History>>>;

#[derive(Debug, Default)]
pub(super) struct History {
    tip: String,
    landings: Vec<Landing>,
    reverts: Reverts,
    standing: Arc<HashSet<String>>,
}

#[derive(Debug)]
struct Landing {
    commit: String,
    /// The values of [`TASK`] and of the trailer that is looked for.
    task: String,
    value: String,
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

    /// The stamps of the plans whose work is on the branch or, if tasks `land` so, waits on a branch of its own.
    pub async fn landed_plans(&self, branch: &str, land: Land) -> Result<Arc<HashSet<String>>> {
        let landed = self.landed(branch, PLAN).await?;
        if land == Land::Merge {
            return Ok(landed);
        }
        let target = self.resolve(&full(branch)).await?.unwrap_or_else(|| "HEAD".to_owned());
        let log =
            ["log", &format!("{ENTRY}%b"), &format!("--branches={OWN_BRANCHES}/*"), "--not", &target, "--"];
        let (log, mut reverts) = (self.git().args(log).text().await?, Reverts::default());
        let commits: Vec<(&str, &str)> = entries(&log).collect();
        reverts.read_messages(self, &commits).await?;
        let stands = |(commit, body): &(&str, &str)| {
            !reverts.covers(commit) && values(body, PROJECT).any(|name| name == self.project_name())
        };
        let proposed = commits.into_iter().filter(stands).flat_map(|(_, body)| values(body, PLAN));
        Ok(Arc::new(proposed.map(str::to_owned).chain(landed.iter().cloned()).collect()))
    }

    /// When each plan last got a commit there, reverted or not. History is read back only to `since`.
    pub async fn plans_committed(
        &self,
        branch: &str,
        land: Land,
        since: Timestamp,
    ) -> Result<HashMap<String, Timestamp>> {
        let target = self.resolve(&full(branch)).await?.unwrap_or_else(|| "HEAD".to_owned());
        let own = (land != Land::Merge).then(|| format!("--branches={OWN_BRANCHES}/*"));
        let log = ["log", "--reverse", &format!("{ENTRY}%cI%n%b"), &format!("--since={since}"), &target];
        let log = self.git().args(log).each(own).arg("--").text().await?;
        let dated = entries(&log).filter_map(|(_, text)| Some((text.lines().next()?.parse().ok()?, text)));
        Ok(dated.flat_map(|(at, body)| values(body, PLAN).map(move |stamp| (stamp.to_owned(), at))).collect())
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
        let commits: Vec<(&str, &str)> = entries(&log).collect();
        let others = self.other_projects(&tip, values(&log, PROJECT).collect()).await?;
        let (mut unattributed, mut first) = (HashSet::new(), commits.len());
        for (place, (commit, body)) in commits.iter().enumerate() {
            // A squashed commit's message has the trailers of several tasks, each set starting with its run.
            for part in body.split(RUN) {
                let project = values(part, PROJECT).next();
                for value in
                    values(part, trailer).filter(|_| project.is_none_or(|name| !others.contains(name)))
                {
                    if trailer == PLAN && project != Some(self.project_name()) {
                        unattributed.insert(*commit);
                    }
                    let task = values(part, TASK).next().unwrap_or(commit).to_owned();
                    history.landings.push(Landing {
                        commit: (*commit).to_owned(),
                        task,
                        value: value.to_owned(),
                    });
                    first = first.min(place);
                }
            }
        }
        self.drop_other_projects(history, unattributed).await?;
        let is_users =
            |(_, body): &(&str, &str)| body.contains(REVERTS) || values(body, TASK).next().is_none();
        if !history.landings.is_empty() && (is_first || commits.iter().any(is_users)) {
            history
                .reverts
                .read_messages(self, &commits[if old_landings == 0 { first } else { 0 }..])
                .await?;
            history.reverts.compare_changes(self, &tip).await?;
        }

        let unchanged = if history.reverts.len() == old_reverts { old_landings } else { 0 };
        let mut standing = if unchanged > 0 { std::mem::take(&mut history.standing) } else { Arc::default() };
        let stands = |landing: &&Landing| {
            !history.reverts.covers(&landing.commit) && !history.reverts.covers(&landing.task)
        };
        let holding = history.landings.iter().skip(unchanged).filter(stands);
        Arc::make_mut(&mut standing).extend(holding.map(|landing| landing.value.clone()));
        (history.tip, history.standing) = (tip, standing);
        Ok(())
    }

    /// A project that `tip` no longer has may be this one under its earlier name.
    async fn other_projects<'a>(&self, tip: &str, names: HashSet<&'a str>) -> Result<HashSet<&'a str>> {
        let mut others = HashSet::new();
        for name in names.into_iter().filter(|name| *name != self.project_name()) {
            if name == "." || self.resolve(&format!("{tip}:{name}")).await?.is_some() {
                others.insert(name);
            }
        }
        Ok(others)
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
        history.landings.retain(|Landing { commit, value: stamp, .. }| {
            let plan = plan_of(stamp);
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

/// The plan that a value of [`PLAN`] names.
pub fn plan_of(stamp: &str) -> &str {
    stamp.rsplit_once(" sha256:").map_or(stamp, |(plan, _)| plan)
}

/// Each commit of a log in the format [`ENTRY`], with what follows it.
pub(super) fn entries(log: &str) -> impl Iterator<Item = (&str, &str)> {
    log.split('\0').skip(1).map(|entry| entry.split_once('\n').unwrap_or((entry, "")))
}

/// Anywhere in the body, as a squashed commit's message has them.
pub(super) fn values<'a>(body: &'a str, trailer: &'a str) -> impl Iterator<Item = &'a str> {
    body.lines().filter_map(move |line| line.trim().strip_prefix(trailer)?.strip_prefix(": "))
}
