//! The `.git` that an agent or a gate finds in a worktree.
//!
//! It is a `git clone --shared`, because a `git worktree` keeps its index in the project, which a sandbox makes
//! read-only. It treats files as the checkout does, and cannot push.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::copy::copy_file;
use super::disk::remove_now;
use super::git::{Git, items};
use super::repository::Repository;
use super::worktree::Worktree;
use crate::problem::{IoContext, Result};
use crate::text::decode;

/// How the keys start that a clone takes from the repository's own configuration.
const SHARED_KEYS: [&str; 18] = [
    "filter.",
    "diff.",
    "merge.",
    "lfs.",
    "submodule.",
    "protocol.",
    "url.",
    "user.",
    "transcrypt.",
    "remote.origin.promisor",
    "remote.origin.partialclonefilter",
    "core.autocrlf",
    "core.eol",
    "core.safecrlf",
    "core.symlinks",
    "core.attributesfile",
    "core.excludesfile",
    "core.sshcommand",
];
/// Filters keep their keys in a folder of the git folder that is none of these.
const GITS_OWN_FOLDERS: [&str; 15] = [
    "branches",
    "common",
    "hooks",
    "info",
    "lfs",
    "logs",
    "modules",
    "objects",
    "rebase-apply",
    "rebase-merge",
    "refs",
    "reftable",
    "rr-cache",
    "sequencer",
    "worktrees",
];
const ALTERNATES: &str = "objects/info/alternates";

#[derive(Debug)]
pub(super) struct SharedConfig {
    /// Flags of `git clone`.
    flags: Vec<String>,
    /// What a submodule's relative URL starts from.
    remote: Option<String>,
}

impl Worktree {
    /// Gives the files a new `.git` with `commit` checked out.
    pub async fn add_clone(&self, commit: &str) -> Result<()> {
        let (repository, own, draft) = (&self.repository, self.top().join(".git"), self.home.join("clone"));
        let config = repository.shared_config.get_or_try_init(|| shared_config(repository)).await?;
        remove_now(&draft).context("remove", &draft)?;
        let clone = [
            "clone",
            "--quiet",
            "--shared",
            "--no-checkout",
            "--template=",
            "--origin=origin",
            "--config=remote.origin.pushurl=/dev/null",
        ];
        let clone = repository.git_at(&self.home).args(clone).each(&config.flags);
        clone.arg("--").arg(&repository.top).arg(&draft).run().await?;
        let git_dir = draft.join(".git");
        self.share_files(&git_dir).context("write in", &git_dir)?;
        repository.git_at(&draft).args(["update-ref", "HEAD", commit]).run().await?;
        if let Some(url) = &config.remote {
            repository.git_at(&draft).args(["config", "--", "remote.origin.url", url]).run().await?;
        }
        remove_now(&own).and_then(|()| fs::rename(git_dir, &own)).context("create", &own)
    }

    /// The clone's index, unless the agent has put another repository in its place.
    pub(super) fn clone_index(&self) -> Option<PathBuf> {
        let git_dir = self.top().join(".git");
        Some(git_dir.join("index")).filter(|index| index.is_file() && git_dir.join(ALTERNATES).is_file())
    }

    fn share_files(&self, git_dir: &Path) -> std::io::Result<()> {
        let objects = &self.repository.objects;
        // Git leaves this out when it clones a shallow repository.
        fs::write(git_dir.join(ALTERNATES), objects.as_os_str().as_bytes())?;
        copy_file(&self.index(), &git_dir.join("index"))?;
        let common = objects.parent().unwrap_or(objects);
        for name in ["info/attributes", "info/exclude"].into_iter().filter(|name| common.join(name).is_file())
        {
            fs::create_dir_all(git_dir.join("info"))?;
            fs::copy(common.join(name), git_dir.join(name))?;
        }
        let is_filters = |entry: &fs::DirEntry| {
            entry.path().is_dir() && !GITS_OWN_FOLDERS.iter().any(|own| entry.file_name() == *own)
        };
        let mut entries =
            fs::read_dir(&self.repository.git_dir)?.chain(fs::read_dir(common)?).flatten().filter(is_filters);
        entries.try_for_each(|entry| match git_dir.join(entry.file_name()) {
            place if place.exists() => Ok(()),
            place => symlink(entry.path(), place),
        })
    }
}

async fn shared_config(repository: &Repository) -> Result<SharedConfig> {
    let list = repository.git().args(["config", "--local", "--includes", "--list", "-z"]).bytes().await?;
    let flag = |entry: String| {
        let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
        let is_shared = SHARED_KEYS.iter().any(|start| key.starts_with(start)) && !key.contains('=');
        is_shared.then(|| format!("--config={key}={value}"))
    };
    let flags = items(&list).map(decode).filter_map(flag).collect();
    Ok(SharedConfig { flags, remote: remote_url(&repository.top).await? })
}

/// The address of the checkout's default remote, as it can be used from another folder.
pub(super) async fn remote_url(checkout: &Path) -> Result<Option<String>> {
    let url = Git::at(checkout).args(["ls-remote", "--get-url"]).answer().await?;
    let place = |url: &str| checkout.join(url).canonicalize().ok()?.into_os_string().into_string().ok();
    Ok(url.map(|url| place(&url).filter(|_| !url.starts_with('/')).unwrap_or(url)))
}
