//! A task's own copy of the repository, outside the project.
//!
//! It is a `git clone --shared`, because a `git worktree` keeps its index in the project, which a sandbox makes
//! read-only. The clone's `.git` is there for the agent. The engine only ever looks at the files, through the
//! project's repository and an index of its own, so nothing that an agent commits or configures there can mislead it.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::{Git, items};
use super::repository::{Repository, full};
use crate::problem::{IoContext, Result, refuse};
use crate::store::artifacts::{replace_file, sha256};

/// The worktrees of one project, a folder for each run.
#[derive(Clone, Debug)]
pub struct Worktrees {
    repository: Repository,
    folder: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Worktree {
    repository: Repository,
    /// Holds the files and, beside them, what the engine knows of them.
    home: PathBuf,
    /// Where its work is kept until it lands.
    pub branch: String,
}

#[derive(Serialize, Deserialize)]
struct Record {
    /// What the files were last reset to.
    commit: String,
    /// What was copied in or made by the setup command, and so is nobody's work.
    furniture: Vec<PathBuf>,
}

impl Worktrees {
    /// The folder that holds the worktrees of all projects.
    pub fn root(project: &Path) -> PathBuf {
        let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let state =
            variable("XDG_STATE_HOME").or_else(|| variable("HOME").map(|home| home.join(".local/state")));
        state
            .filter(|state| !state.starts_with(project))
            .unwrap_or_else(std::env::temp_dir)
            .join("watchdeck/worktrees")
    }

    /// The top of the worktree that `folder` lies in: `PROJECT/RUN/NAME/files` below the root.
    pub fn top_of(project: &Path, folder: &Path) -> Option<PathBuf> {
        let root = Self::root(project);
        Some(root.join(folder.strip_prefix(&root).ok()?.components().take(4).collect::<PathBuf>()))
    }

    pub fn of(repository: &Repository) -> Result<Self> {
        let project = repository.top.join(&repository.prefix);
        let name = project.file_name().unwrap_or_default().display();
        let folder =
            Self::root(&project).join(format!("{name}-{}", &sha256(project.as_os_str().as_bytes())[..12]));
        if folder.starts_with(&project) {
            return refuse(
                "there is no place for worktrees outside the project",
                "set XDG_STATE_HOME to one",
            );
        }
        Ok(Self { repository: repository.clone(), folder })
    }

    /// `name` must be fit for a folder and a branch.
    pub fn get(&self, run: &str, name: &str) -> Worktree {
        let home = self.folder.join(run).join(name);
        Worktree { repository: self.repository.clone(), home, branch: format!("watchdeck/{run}/{name}") }
    }

    /// All that exist, each with its run's id.
    pub fn list(&self) -> Vec<(String, Worktree)> {
        let names = |folder: &Path| -> Vec<String> {
            fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .filter_map(|entry| entry.file_name().into_string().ok())
                .collect()
        };
        let of_run = |run: String| {
            names(&self.folder.join(&run)).into_iter().map(move |name| (run.clone(), self.get(&run, &name)))
        };
        names(&self.folder).into_iter().flat_map(of_run).collect()
    }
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

    /// Makes it anew at `commit`, with the project's files `copy` in it. It is ready once it is `furnished`.
    pub async fn create(&self, commit: &str, copy: &[String]) -> Result<()> {
        self.remove()?;
        self.check_out(commit, &[]).await?;
        fs::create_dir_all(self.project()).doing("create", &self.project())?;
        let project = self.repository.top.join(&self.repository.prefix);
        copy.iter().try_for_each(|name| {
            copy_all(&project.join(name), &self.project().join(name)).doing("copy", &project.join(name))
        })
    }

    /// Takes note of all that is there by now beyond `commit`, so that it is never taken for work.
    pub async fn furnished(&self, commit: &str, copy: &[String]) -> Result<()> {
        self.git().args(["read-tree", commit]).bytes().await?;
        let made = self
            .git()
            .args(["ls-files", "-z", "--others", "--exclude-standard", "--directory"])
            .bytes()
            .await?;
        let copied = copy.iter().map(|name| Path::new(&self.repository.prefix).join(name));
        let furniture: Vec<PathBuf> =
            items(&made).map(|path| crate::text::decode(path).into()).chain(copied).collect();
        self.check_out(commit, &furniture).await?;
        self.write_record(&Record { commit: commit.to_owned(), furniture })
    }

    /// Makes the files those of `commit`. Furniture and ignored files stay, and so do the times of unchanged ones.
    pub async fn reset(&self, commit: &str) -> Result<()> {
        let furniture = self.record().map(|record| record.furniture).unwrap_or_default();
        self.check_out(commit, &furniture).await?;
        self.write_record(&Record { commit: commit.to_owned(), furniture })
    }

    /// The tree of the files as they are now, stored in the project's repository. `None` if the worktree is gone.
    pub async fn snapshot(&self) -> Result<Option<String>> {
        let Some(record) = self.record().filter(|_| self.is_ready()) else { return Ok(None) };
        self.start_index(&record.commit).await?;
        self.git().args(["add", "--update"]).bytes().await?;
        let new = self.untracked(&record.furniture).await?;
        let list: Vec<u8> =
            new.iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect();
        self.git().args(["update-index", "--add", "--replace", "-z", "--stdin"]).input(list).bytes().await?;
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

    async fn check_out(&self, commit: &str, furniture: &[PathBuf]) -> Result<()> {
        fs::create_dir_all(self.top()).doing("create", &self.top())?;
        self.start_index(commit).await?;
        self.git().args(["update-index", "-q", "--refresh"]).said().await?;
        self.git().args(["read-tree", "--reset", "-u", commit]).bytes().await?;
        for path in self.untracked(furniture).await?.into_iter().map(|path| self.top().join(path)) {
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).doing("remove", &path)?;
        }
        self.lend_repository(commit).await
    }

    /// Gives the files a `.git` of their own, with `commit` checked out and no way to push.
    async fn lend_repository(&self, commit: &str) -> Result<()> {
        let (own, draft) = (self.top().join(".git"), self.home.join("clone"));
        let _ = fs::remove_file(&own);
        for stale in [&own, &draft] {
            let _ = fs::remove_dir_all(stale);
        }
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
        Git::at(&self.home).args(clone).path(&self.repository.top).path(&draft).bytes().await?;
        // Git leaves this out when it clones a shallow repository.
        let alternates = draft.join(".git/objects/info/alternates");
        fs::write(&alternates, self.repository.objects.as_os_str().as_bytes()).doing("write", &alternates)?;
        Git::at(&draft).args(["update-ref", "HEAD", commit]).bytes().await?;
        fs::rename(self.index(), draft.join(".git/index")).doing("write in", &draft)?;
        fs::rename(draft.join(".git"), &own).doing("create", &own)
    }

    /// An index that knows no file's time, so that every file is really read.
    async fn start_index(&self, commit: &str) -> Result<()> {
        for stale in [self.index(), self.index().with_added_extension("lock")] {
            let _ = fs::remove_file(stale);
        }
        self.git().args(["read-tree", commit]).bytes().await.map(drop)
    }

    async fn untracked(&self, furniture: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let list = self.git().args(["ls-files", "-z", "--others", "--exclude-standard"]).bytes().await?;
        let paths = items(&list).map(|path| PathBuf::from(OsStr::from_bytes(path)));
        Ok(paths.filter(|path| !furniture.iter().any(|kept| path.starts_with(kept))).collect())
    }

    fn git(&self) -> Git {
        let plain = [
            "core.sparseCheckout",
            "core.splitIndex",
            "core.untrackedCache",
            "core.ignoreStat",
            "submodule.recurse",
        ];
        let git = plain.iter().fold(Git::at(&self.top()), |git, name| git.setting(&format!("{name}=false")));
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
