//! Some of the project's files as they are for a branch that is not checked out.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use tempfile::TempDir;

use super::copy::expand;
use super::git::{items, joined, paths};
use super::repository::{Repository, full};
use crate::problem::{IoContext, Result};

pub struct BranchFiles {
    _scratch: TempDir,
    /// Stands for the project's folder.
    pub project: PathBuf,
}

impl Repository {
    /// The files that `globs` name from the project, as `branch` has them. Work that is not committed goes along
    /// when the user switches branch, so it is taken from the checkout: ignored files, and those that `is_known`
    /// from before, given their name and whether they are uncommitted.
    pub async fn files_for(
        &self,
        branch: &str,
        globs: &[String],
        is_known: impl Fn(&Path, bool) -> bool,
    ) -> Result<BranchFiles> {
        let scratch = tempfile::tempdir().context("write in", &std::env::temp_dir())?;
        let (top, index, checkout) =
            (scratch.path().join("files"), scratch.path().join("index"), self.project());
        let project = top.join(&self.prefix);
        let matchers = globs.iter().flat_map(|glob| GlobBuilder::new(glob).literal_separator(true).build());
        let matchers: Vec<GlobMatcher> = matchers.map(|glob| glob.compile_matcher()).collect();
        let is_named = |path: &PathBuf| matchers.iter().any(|glob| glob.is_match(path));

        let git = || self.git_at(&checkout).setting("core.splitIndex=false");
        let of_branch = || git().setting("core.sparseCheckout=false").env("GIT_INDEX_FILE", &index);
        of_branch().args(["read-tree", &full(branch)]).run().await?;
        let committed: Vec<PathBuf> =
            paths(&of_branch().args(["ls-files", "-z"]).bytes().await?).filter(is_named).collect();
        let extract = of_branch().args(["checkout-index", "-z", "--stdin", "--prefix"]).arg(top.join(""));
        extract.input(joined(&committed)).run().await?;

        let tracked: HashSet<PathBuf> =
            paths(&git().args(["ls-files", "-z"]).bytes().await?).filter(is_named).collect();
        let status =
            git().args(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--"]);
        let status = status.each(globs.iter().map(|glob| format!(":(glob){glob}"))).bytes().await?;
        let from_project = |path: PathBuf| Some(path.strip_prefix(&self.prefix).ok()?.to_owned());
        let uncommitted: HashSet<PathBuf> =
            items(&status).flat_map(|entry| paths(&entry[3..])).filter_map(from_project).collect();

        let link = |name: &Path, target: PathBuf| {
            let place = project.join(name);
            let _ = fs::remove_file(&place);
            place
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| symlink(target, &place))
                .context("write", &place)
        };
        for name in &committed {
            if let Ok(target) = fs::read_link(project.join(name)) {
                link(name, checkout.join(name).with_file_name(target))?;
            }
        }
        for name in expand(&checkout, globs).iter().filter(|name| !checkout.join(name).is_dir()) {
            let is_ignored = !tracked.contains(name) && !uncommitted.contains(name);
            let is_checkouts = uncommitted.contains(name) || !project.join(name).exists();
            if is_checkouts
                && (is_ignored || is_known(name, uncommitted.contains(name)) || committed.contains(name))
            {
                link(name, checkout.join(name))?;
            }
        }
        Ok(BranchFiles { _scratch: scratch, project })
    }
}
