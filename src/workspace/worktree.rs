//! A task's own copy of the repository's files, outside the project.
//!
//! The engine looks at them through the project's repository and an index of its own, so nothing that an agent
//! commits or configures in the worktree's `.git` can hide a change.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::copy::{Copier, expand, overwrite};
use super::disk::{self, off_thread};
use super::git::{Git, items, paths};
use super::repository::Repository;
use super::submodules;
use crate::problem::{IoContext, Result};
use crate::store::artifacts::replace_file;
use crate::text::decode;

/// Below a worktree's home.
pub(super) const FILES: &str = "files";

/// With the time, since a process id comes again in a container.
pub(super) static PROCESS: LazyLock<String> =
    LazyLock::new(|| format!("{}-{}", std::process::id(), jiff::Timestamp::now().as_nanosecond()));

/// Always copied, since the limits that a user has set for an agent must hold in a worktree too.
const AGENT_SETTINGS: [&str; 11] = [
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/hooks",
    ".codex/config.toml",
    ".codex/rules",
    ".gemini/settings.json",
    ".gemini/policies",
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];
/// Likewise, in any folder.
const AGENT_NOTES: [&str; 2] = ["CLAUDE.local.md", "AGENTS.override.md"];

#[derive(Clone, Debug)]
pub struct Worktree {
    pub(super) repository: Repository,
    /// Holds the files and, beside them, what the engine knows of them.
    pub(super) home: PathBuf,
    /// Where its work is kept until it lands.
    pub branch: String,
    /// Its files must not leave this machine.
    pub is_private: bool,
}

/// Where a job starts in a worktree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workdir {
    pub folder: PathBuf,
    /// What its files are checked out from.
    pub commit: String,
    pub purpose: Purpose,
}

/// What a machine that has only the commit must know of a job.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    #[default]
    Step,
    /// With the glob of its JUnit files.
    Gate(Option<String>),
    Setup,
    /// It needs what git does not hold, such as hooks or the held-out checks.
    ThisMachine,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// What the files were last reset to.
    pub commit: String,
    /// The files that were copied in or made by the setup command, and so are nobody's work.
    #[serde(rename = "furniture")]
    pub provided: HashSet<PathBuf>,
    /// Those of them that were copied in.
    #[serde(default)]
    pub copied: Vec<PathBuf>,
    #[serde(default)]
    pub set_up_at: Option<SystemTime>,
    /// What the setup command left changed inside submodules.
    #[serde(default)]
    pub in_submodules: HashSet<String>,
}

impl Worktree {
    pub fn name(&self) -> String {
        self.home.file_name().unwrap_or_default().display().to_string()
    }

    pub fn top(&self) -> PathBuf {
        self.home.join(FILES)
    }

    /// The project's folder within it.
    pub fn project(&self) -> PathBuf {
        self.top().join(&self.repository.prefix).components().collect()
    }

    pub fn workdir(&self, commit: &str) -> Workdir {
        self.workdir_for(Purpose::Step, commit)
    }

    pub fn workdir_for(&self, purpose: Purpose, commit: &str) -> Workdir {
        let purpose = if self.is_private { Purpose::ThisMachine } else { purpose };
        Workdir { folder: self.project(), commit: commit.to_owned(), purpose }
    }

    pub fn is_ready(&self) -> bool {
        self.record().is_some()
    }

    /// A reset does not reach into submodules.
    pub fn can_reset(&self) -> bool {
        self.is_ready() && !self.has_submodules()
    }

    /// Makes it what a fresh clone of `commit` would be, with the checkout's files `copy` in it, and returns
    /// the copied paths. It is ready after `finish`.
    pub async fn create(&self, commit: &str, copy: &[String]) -> Result<Vec<PathBuf>> {
        // A copied build must be older than every source.
        let may_reuse =
            copy.iter().all(|name| name.rsplit('/').next().is_some_and(|file| file.starts_with(".env")));
        let earlier = match self.record().filter(|_| self.can_reset()) {
            Some(record) => Some(record.commit),
            None => self.take_spare(),
        };
        let _ = fs::remove_file(self.record_path());
        let is_reused = match earlier.filter(|_| may_reuse) {
            Some(earlier) => self.clean(&earlier, commit).await.unwrap_or(false),
            None => false,
        };
        if !is_reused {
            disk::remove(vec![self.top(), self.index()]).await?;
            self.check_out(commit).await?;
        }
        self.add_clone(commit).await?;
        if self.has_submodules() {
            submodules::populate(&self.repository.top, &self.top()).await?;
        }
        fs::create_dir_all(self.project()).context("create", &self.project())?;

        let (from, to, copy) = (self.repository.top.clone(), self.top(), copy.to_vec());
        let find_notes = async || -> Result<Vec<PathBuf>> {
            let others =
                self.repository.git().args(["ls-files", "-z", "--others", "--directory"]).bytes().await?;
            Ok(paths(&others).filter(|path| AGENT_NOTES.iter().any(|name| path.ends_with(name))).collect())
        };
        let notes = self.repository.agent_notes.get_or_try_init(find_notes).await?.clone();
        let prefix = PathBuf::from(&self.repository.prefix);
        off_thread(move |cancel| {
            let project = from.join(&prefix);
            let own = [expand(&project, &copy), expand(&project, &AGENT_SETTINGS)].concat();
            let names: Vec<PathBuf> = own
                .iter()
                .map(|name| prefix.join(name))
                .chain(expand(&from, &AGENT_SETTINGS))
                .chain(notes)
                .collect();
            let copier = Copier { from: &from, to: &to, cancel };
            names.iter().try_for_each(|name| copier.copy(name)).map(|()| names)
        })
        .await
    }

    /// Takes note of all that is there by now beyond `commit`, so that it is never taken for work.
    pub async fn finish(&self, commit: &str, copied: Vec<PathBuf>, was_set_up: bool) -> Result<()> {
        let mut record = Record { commit: commit.to_owned(), ..Record::default() };
        if was_set_up || !copied.is_empty() {
            // The copies are named as well, in case a worker stops git from ignoring one.
            let provided = self.untracked(self.git(), &record).await?.into_iter().chain(copied.clone());
            record.provided = provided.filter(|path| path.to_str().is_some()).collect();
        }
        record.copied = copied.into_iter().filter(|path| path.to_str().is_some()).collect();
        if was_set_up {
            record.set_up_at = Some(SystemTime::now());
            self.check_out(commit).await?;
            record.in_submodules = self.submodule_changes(self.git()).await?.into_iter().collect();
        }
        self.write_record(&record)
    }

    /// Makes the files those of `commit`, for an agent. What was provided stays, and so does what git ignores.
    pub async fn reset(&self, commit: &str) -> Result<()> {
        let mut record = self.record().unwrap_or_default();
        // Looking for changes takes git half as long as a checkout that finds none.
        let is_checked_out =
            std::mem::replace(&mut record.commit, commit.to_owned()) == commit && self.index().exists();
        self.even_if_read_only(async || {
            if is_checked_out {
                self.undo_rewrites(commit).await.map(drop)?
            } else {
                self.check_out(commit).await?
            }
            self.remove_untracked(&record).await
        })
        .await?;
        self.add_clone(commit).await?;
        self.write_record(&record)
    }

    /// Removes the files that are neither tracked, nor ignored, nor provided.
    pub async fn remove_strays(&self) -> Result<()> {
        self.even_if_read_only(async || self.remove_untracked(&self.record().unwrap_or_default()).await).await
    }

    /// Puts back the files of `commit` that have changed since it was checked out, and names them.
    pub async fn undo_rewrites(&self, commit: &str) -> Result<Vec<String>> {
        let changed = ["diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=dirty"];
        let changed = self.git().setting("diff.autoRefreshIndex=true").args(changed).bytes().await?;
        if !changed.is_empty() {
            self.check_out(commit).await?;
        }
        Ok(items(&changed).map(decode).collect())
    }

    /// Copies the files of `folder` over the project's.
    pub fn lay_over(&self, folder: &Path) -> Result<()> {
        overwrite(folder, &self.project()).context("copy", folder)
    }

    /// Moves its files to a worktree of their own, which only `clean` looks at, and gives their new folder.
    pub fn set_aside(&self, suffix: &str) -> Result<PathBuf> {
        let aside =
            Self { home: self.home.with_file_name(format!("{}-{suffix}", self.name())), ..self.clone() };
        let moved = fs::create_dir_all(&aside.home)
            .and_then(|()| fs::rename(self.top(), aside.top()))
            .and_then(|()| fs::rename(self.record_path(), aside.record_path()));
        moved.context("move", &self.top()).map(|()| aside.top())
    }

    pub async fn remove(&self) -> Result<()> {
        // The record goes first: half a worktree must not look like one whose files were deleted by hand.
        let _ = fs::remove_file(self.record_path());
        disk::remove(vec![self.home.clone()]).await?;
        // It goes only if this was the run's last worktree.
        let _ = self.home.parent().map(fs::remove_dir);
        Ok(())
    }

    /// Turns the files of `earlier` into a fresh checkout of `commit`. False if git cannot: it does not write an
    /// unchanged file again for new attributes, and leaves a tracked folder's mode and a `.git` in it.
    async fn clean(&self, earlier: &str, commit: &str) -> Result<bool> {
        let compare = ["diff-tree", "--quiet", "-r", earlier, commit, "--", ":(glob)**/.gitattributes"];
        if earlier != commit && self.repository.git().args(compare).answer().await?.is_none() {
            return Ok(false);
        }
        self.check_out(commit).await?;
        self.git().args(["clean", "--quiet", "--force", "--force", "-d", "-x"]).run().await?;
        let list = ["ls-tree", "-r", "-d", "-z", "--name-only", "--full-tree", commit];
        let (folders, top) = (self.repository.git().args(list).bytes().await?, self.top());
        let mode = |folder: &Path| folder.metadata().map(|found| found.permissions()).ok();
        let usual = mode(&self.home);
        let is_fresh =
            |folder: PathBuf| mode(&folder) == usual && folder.join(".git").symlink_metadata().is_err();
        Ok(mode(&top) == usual && paths(&folders).map(|folder| top.join(folder)).all(is_fresh))
    }

    async fn remove_untracked(&self, record: &Record) -> Result<()> {
        let strays = self.untracked(self.git(), record).await?;
        disk::remove(strays.iter().map(|path| self.top().join(path)).collect()).await
    }

    async fn even_if_read_only(&self, change: impl AsyncFn() -> Result<()>) -> Result<()> {
        if change().await.is_ok() {
            return Ok(());
        }
        let top = self.top();
        off_thread(move |_| disk::make_writable(&top).context("write in", &top)).await?;
        change().await
    }

    /// Writes each file that is not known to be as `commit` has it.
    async fn check_out(&self, commit: &str) -> Result<()> {
        fs::create_dir_all(self.top()).context("create", &self.top())?;
        self.git().args(["read-tree", "--reset", "-u", commit]).run().await
    }

    /// The files that are neither in the index of `git`, nor ignored, nor provided.
    pub(super) async fn untracked(&self, git: Git, record: &Record) -> Result<Vec<PathBuf>> {
        let list = git.args(["ls-files", "-z", "--others", "--exclude-standard"]).bytes().await?;
        Ok(paths(&list).filter(|path| !record.provided.contains(path)).collect())
    }

    /// The project's repository over the worktree's files.
    pub(super) fn git(&self) -> Git {
        let plain = [
            "core.sparseCheckout=false",
            "core.splitIndex=false",
            "core.untrackedCache=false",
            "core.ignoreStat=false",
            "submodule.recurse=false",
            // No program can set a file's time of change back, so the index misses no edit.
            "core.trustCtime=true",
            "core.checkStat=default",
        ];
        plain
            .iter()
            .fold(self.repository.git_at(&self.top()), |git, setting| git.setting(setting))
            .env("GIT_DIR", &self.repository.git_dir)
            .env("GIT_WORK_TREE", self.top())
            .env("GIT_INDEX_FILE", self.index())
    }

    /// The files as they were last checked out. Each process has its own, since a killed runner's git may
    /// still be writing one.
    pub(super) fn index(&self) -> PathBuf {
        self.home.join(format!("index-{}", *PROCESS))
    }

    fn record_path(&self) -> PathBuf {
        self.home.join("worktree.json")
    }

    /// `None` unless it is ready.
    pub(super) fn record(&self) -> Option<Record> {
        let record = fs::read(self.record_path()).ok().filter(|_| self.top().is_dir())?;
        serde_json::from_slice(&record).ok()
    }

    fn write_record(&self, record: &Record) -> Result<()> {
        let json =
            serde_json::to_vec(record).map_err(std::io::Error::from).context("write", &self.record_path())?;
        replace_file(&self.record_path(), &json[..])
    }
}
