//! Where worktrees lie: outside the project, in a folder for each project and run.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::repository::{OWN_BRANCHES, Repository};
use super::worktree::Worktree;
use crate::problem::{Result, refuse};
use crate::store::artifacts::sha256;

/// The worktrees of one project, a folder for each run.
#[derive(Clone, Debug)]
pub struct Worktrees {
    pub(super) repository: Repository,
    pub(super) folder: PathBuf,
}

impl Worktrees {
    /// The folder that holds the worktrees of all projects.
    pub fn root(project: &Path) -> PathBuf {
        state_folder()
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
        let project = repository.project();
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
        Worktree {
            repository: self.repository.clone(),
            home,
            branch: format!("{OWN_BRANCHES}/{run}/{name}"),
            is_private: false,
        }
    }

    /// The one that `folder` lies in.
    pub fn holding(&self, folder: &Path) -> Option<Worktree> {
        let mut names = folder.strip_prefix(&self.folder).ok()?.iter().map(|name| name.to_str());
        Some(self.get(names.next()??, names.next()??))
    }

    /// Those of the run whose branch exists, each with that branch's tip. Their files may be gone.
    pub async fn with_branches(&self, run: &str) -> Result<Vec<(Worktree, String)>> {
        let list = [
            "for-each-ref",
            "--format=%(refname:lstrip=-1) %(objectname)",
            &format!("refs/heads/{OWN_BRANCHES}/{run}/"),
        ];
        let list = self.repository.git().args(list).text().await?;
        let branches = list.lines().filter_map(|line| line.split_once(' '));
        Ok(branches.map(|(name, tip)| (self.get(run, name), tip.to_owned())).collect())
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

/// Where this user's programs keep their state.
pub fn state_folder() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    variable("XDG_STATE_HOME").or_else(|| variable("HOME").map(|home| home.join(".local/state")))
}
