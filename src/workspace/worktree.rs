//! A task's own copy of the repository, outside the project.
//!
//! It is a `git clone --shared`, because a `git worktree` keeps its index in the project, which a sandbox makes
//! read-only. The clone's `.git` is there for the agent. The engine only ever looks at the files, through the
//! project's repository and an index of its own, so nothing that an agent commits or configures there can mislead it.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::{Git, items};
use super::repository::{Repository, full};
use crate::problem::{IoContext, Result};
use crate::store::artifacts::{hash_file, replace_file};

#[derive(Clone, Debug)]
pub struct Worktree {
    pub(super) repository: Repository,
    /// Holds the files and, beside them, what the engine knows of them.
    pub(super) home: PathBuf,
    /// Where its work is kept until it lands.
    pub branch: String,
}

/// What becomes of ignored files that are neither furniture nor known caches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ignored {
    /// They will not land, so no gate may pass because of them.
    Remove,
    /// For after the gates, whose builds are worth keeping for the next time.
    KeepAsCaches,
}

#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// What the files were last reset to.
    commit: String,
    /// The files that were copied in or made by the setup command, and so are nobody's work.
    furniture: HashSet<PathBuf>,
    /// What git ignores of all that the setup command and the gates have made.
    caches: BTreeSet<PathBuf>,
    /// The gates' programs with their hashes, since no diff shows a change to one that git does not hold.
    seals: Vec<(PathBuf, String)>,
}

impl Worktree {
    pub fn name(&self) -> String {
        self.home.file_name().unwrap_or_default().display().to_string()
    }

    pub fn top(&self) -> PathBuf {
        self.home.join("files")
    }

    /// The project's folder within it.
    pub fn project(&self) -> PathBuf {
        self.top().join(&self.repository.prefix).components().collect()
    }

    pub fn is_ready(&self) -> bool {
        self.record().is_some() && self.top().is_dir()
    }

    /// Makes it anew at `commit`, with the project's files `copy` in it. It is ready once it is `furnished`
    /// or `left_bare`.
    pub async fn create(&self, commit: &str, copy: &[String]) -> Result<()> {
        self.remove()?;
        fs::create_dir_all(self.top()).doing("create", &self.top())?;
        self.git().args(["read-tree", "--reset", "-u", commit]).run().await?;
        self.lend_repository(commit).await?;
        fs::create_dir_all(self.project()).doing("create", &self.project())?;
        let project = self.repository.project();
        copy.iter().try_for_each(|name| {
            copy_all(&project.join(name), &self.project().join(name)).doing("copy", &project.join(name))
        })
    }

    /// Takes note of all that is there by now beyond `commit`, so that it is never taken for work.
    pub async fn furnished(&self, commit: &str, copy: &[String], programs: &[&str]) -> Result<()> {
        self.start_index(commit).await?;
        // Named as well, in case a worker stops git from ignoring one.
        let copied = copy.iter().map(|name| Path::new(&self.repository.prefix).join(name));
        let furniture = self
            .others(&[])
            .await?
            .into_iter()
            .chain(copied)
            .filter(|path| path.to_str().is_some())
            .collect();
        let mut record =
            Record { commit: commit.to_owned(), furniture, caches: self.ignored().await?, seals: Vec::new() };
        self.check_out(&mut record, Ignored::Remove).await?;
        self.seal(record, programs)
    }

    /// In place of `furnished`, when nothing has been put in since it was made.
    pub fn left_bare(&self, commit: &str, programs: &[&str]) -> Result<()> {
        self.seal(Record { commit: commit.to_owned(), ..Record::default() }, programs)
    }

    fn seal(&self, mut record: Record, programs: &[&str]) -> Result<()> {
        let programs = programs.iter().map(|name| self.project().join(name)).filter(|path| path.is_file());
        record.seals = programs.filter_map(|path| hash_file(&path).ok().map(|hash| (path, hash))).collect();
        self.write_record(&record)
    }

    /// Whether the gates' programs are as they were when it was furnished.
    pub fn is_sealed(&self) -> bool {
        let holds = |(path, sealed): &(PathBuf, String)| hash_file(path).is_ok_and(|hash| hash == *sealed);
        self.record().is_some_and(|record| record.seals.iter().all(holds))
    }

    /// Makes the files those of `commit`. Furniture and caches stay, and so do the times of unchanged files.
    pub async fn reset(&self, commit: &str, ignored: Ignored) -> Result<()> {
        let mut record = Record { commit: commit.to_owned(), ..self.record().unwrap_or_default() };
        self.check_out(&mut record, ignored).await?;
        self.write_record(&record)
    }

    /// The tree of the files as they are now, stored in the project's repository. `None` if the worktree is gone.
    pub async fn snapshot(&self) -> Result<Option<String>> {
        let Some(record) = self.record().filter(|_| self.is_ready()) else { return Ok(None) };
        self.start_index(&record.commit).await?;
        self.git().args(["add", "--update"]).run().await?;
        let mut new = self.untracked(&record).await?;
        // Git lists a repository inside the files as a folder and would leave it out. Generators make them.
        while let Some(nested) =
            new.iter().map(|path| self.top().join(path).join(".git")).find(|git| git.exists())
        {
            let aside = tempfile::tempdir_in(&self.home).doing("write in", &self.home)?.keep();
            fs::rename(&nested, aside.join("git")).doing("move", &nested)?;
            new = self.untracked(&record).await?;
        }
        let list: Vec<u8> =
            new.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        if !list.is_empty() {
            self.git()
                .args(["update-index", "--add", "--replace", "-z", "--stdin"])
                .input(list)
                .run()
                .await?;
        }
        self.git().args(["write-tree"]).text().await.map(Some)
    }

    /// Whether its files hold work that neither the commit they came from nor its branch has.
    pub async fn has_unsaved_work(&self) -> Result<bool> {
        let (Some(record), Some(tree)) = (self.record(), self.snapshot().await?) else { return Ok(false) };
        for saved in [record.commit, full(&self.branch)] {
            if self.repository.resolve(&format!("{saved}^{{tree}}")).await?.as_ref() == Some(&tree) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn remove(&self) -> Result<()> {
        // The record goes first: half a worktree must not look like one whose files were deleted by hand.
        let _ = fs::remove_file(self.record_path());
        if self.home.exists() {
            fs::remove_dir_all(&self.home).doing("remove", &self.home)?;
        }
        // It goes only if this was the run's last worktree.
        let _ = self.home.parent().map(fs::remove_dir);
        Ok(())
    }

    async fn check_out(&self, record: &mut Record, ignored: Ignored) -> Result<()> {
        let commit = &record.commit;
        fs::create_dir_all(self.top()).doing("create", &self.top())?;
        self.start_index(commit).await?;
        self.git().args(["update-index", "-q", "--refresh"]).said().await?;
        self.git().args(["read-tree", "--reset", "-u", commit]).run().await?;
        let found = self.ignored().await?;
        if ignored == Ignored::KeepAsCaches {
            record.caches.extend(found.iter().cloned());
        }
        let is_known = |path: &PathBuf| {
            record.caches.iter().any(|cache| path.starts_with(cache) || cache.starts_with(path))
        };
        let mut strays: Vec<PathBuf> = found.into_iter().filter(|path| !is_known(path)).collect();
        strays.extend(self.untracked(record).await?);
        for path in
            strays.iter().map(|path| self.top().join(path)).filter(|path| path.symlink_metadata().is_ok())
        {
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).doing("remove", &path)?;
        }
        self.lend_repository(commit).await
    }

    /// Gives the files a `.git` of their own, with `commit` checked out and no way to push.
    async fn lend_repository(&self, commit: &str) -> Result<()> {
        let (own, draft) = (self.top().join(".git"), self.home.join("clone"));
        let _ = fs::remove_dir_all(&draft);
        let clone = [
            "clone",
            "--quiet",
            "--shared",
            "--no-checkout",
            "--template=",
            "--origin=origin",
            "--config=remote.origin.pushurl=/dev/null",
            "--",
        ];
        self.repository.git_at(&self.home).args(clone).arg(&self.repository.top).arg(&draft).run().await?;
        // Git leaves this out when it clones a shallow repository.
        let alternates = draft.join(".git/objects/info/alternates");
        fs::write(&alternates, self.repository.objects.as_os_str().as_bytes()).doing("write", &alternates)?;
        self.repository.git_at(&draft).args(["update-ref", "HEAD", commit]).run().await?;
        fs::rename(self.index(), draft.join(".git/index")).doing("write in", &draft)?;
        // Submodules that the setup command fetched have their repositories in there.
        let _ = fs::rename(own.join("modules"), draft.join(".git/modules"));
        let _ = fs::remove_file(&own).or_else(|_| fs::remove_dir_all(&own));
        fs::rename(draft.join(".git"), &own).doing("create", &own)
    }

    /// An index that knows no file's time, so that every file is really read.
    async fn start_index(&self, commit: &str) -> Result<()> {
        for stale in [self.index(), self.index().with_added_extension("lock")] {
            let _ = fs::remove_file(stale);
        }
        self.git().args(["read-tree", commit]).run().await
    }

    async fn untracked(&self, record: &Record) -> Result<Vec<PathBuf>> {
        let mut paths = self.others(&[]).await?;
        paths.retain(|path| !record.furniture.contains(path));
        Ok(paths)
    }

    /// A folder stands for all in it if all of that is ignored.
    async fn ignored(&self) -> Result<BTreeSet<PathBuf>> {
        Ok(self
            .others(&["--ignored", "--directory"])
            .await?
            .into_iter()
            .filter(|path| path.to_str().is_some())
            .collect())
    }

    async fn others(&self, flags: &[&str]) -> Result<Vec<PathBuf>> {
        let list = self.git().args(["ls-files", "-z", "--others", "--exclude-standard"]);
        let list = flags.iter().fold(list, |git, flag| git.arg(flag)).bytes().await?;
        Ok(items(&list).map(|path| PathBuf::from(OsStr::from_bytes(path))).collect())
    }

    fn git(&self) -> Git {
        let plain = [
            "core.sparseCheckout",
            "core.splitIndex",
            "core.untrackedCache",
            "core.ignoreStat",
            "submodule.recurse",
        ];
        let git = plain
            .iter()
            .fold(self.repository.git_at(&self.top()), |git, name| git.setting(&format!("{name}=false")));
        git.env("GIT_DIR", &self.repository.git_dir)
            .env("GIT_WORK_TREE", self.top())
            .env("GIT_INDEX_FILE", self.index())
    }

    /// Its own for each process, since a killed runner's git may still be writing one.
    fn index(&self) -> PathBuf {
        self.home.join(format!("index-{}", std::process::id()))
    }

    fn record_path(&self) -> PathBuf {
        self.home.join("worktree.json")
    }

    fn record(&self) -> Option<Record> {
        serde_json::from_slice(&fs::read(self.record_path()).ok()?).ok()
    }

    fn write_record(&self, record: &Record) -> Result<()> {
        let json =
            serde_json::to_vec(record).map_err(std::io::Error::from).doing("write", &self.record_path())?;
        replace_file(&self.record_path(), &json[..])
    }
}

/// A file that the project lacks is passed over: `.env` is often there on one machine only.
fn copy_all(from: &Path, to: &Path) -> std::io::Result<()> {
    if from.is_dir() && !from.is_symlink() {
        fs::read_dir(from)?.try_for_each(|entry| {
            entry.and_then(|entry| copy_all(&entry.path(), &to.join(entry.file_name())))
        })
    } else if from.is_file() {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        // Writing through a link that the commit holds could reach outside the worktree.
        let _ = fs::remove_file(to);
        fs::copy(from, to).map(drop)
    } else {
        Ok(())
    }
}
