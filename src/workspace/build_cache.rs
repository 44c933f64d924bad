//! Third-party dependencies that were built or installed on the untouched branch, for the run's other worktrees.
//!
//! No agent has been in the worktree that they come from, and nothing that is made from the project's own files is
//! among them. So a gate that passes with them also passes in a fresh clone.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::copy::Copier;
use super::disk::{self, off_thread, remove_now};
use super::spares::SPARE;
use super::worktree::{PROCESS, Worktree};
use crate::problem::Result;

const CARGO_TARGET: &str = "target";
const NODE_MODULES: &str = "node_modules";
const NODE_LOCK: &str = "package-lock.json";
/// `node_modules` is reused only while these are unchanged.
const NODE_MANIFESTS: [&str; 3] = ["package.json", NODE_LOCK, ".npmrc"];

impl Worktree {
    pub async fn forget_dependencies(&self) -> Result<()> {
        disk::remove(vec![self.cache()]).await
    }

    /// For after `setup` and before the gates, which may write there. A failure only costs time later.
    pub async fn save_node_modules(&self, setup: Option<&str>) {
        let (top, cache, prefix) = (self.top(), self.cache(), PathBuf::from(&self.repository.prefix));
        let modules = top.join(&prefix).join(NODE_MODULES);
        if !is_npm_install(setup) || modules.is_symlink() || !is_settled_by_lock(&self.project()) {
            return;
        }
        // The manifests come last, so that half a copy is never used.
        let _ = off_thread(move |cancel| {
            let copier = Copier { from: &top, to: &cache, cancel };
            [NODE_MODULES].iter().chain(&NODE_MANIFESTS).try_for_each(|name| copier.copy(&prefix.join(name)))
        })
        .await;
    }

    /// Moves them out of this worktree. A failure only costs time later.
    pub async fn save_cargo_builds(&self) {
        let (top, from, to) = (self.top(), self.project(), self.cache().join(&self.repository.prefix));
        let save = move || match is_vendored(&top, &from) {
            true => Ok(()),
            false => move_cargo_builds(&from, &to).or_else(|_| remove_now(&to.join(CARGO_TARGET))),
        };
        let _ = off_thread(move |_| Ok(save())).await;
    }

    /// Copies them in, before the `setup` command runs, and gives their paths from the top.
    pub async fn restore_dependencies(&self, setup: Option<&str>) -> Result<Vec<PathBuf>> {
        let (cache, top, prefix) = (self.cache(), self.top(), PathBuf::from(&self.repository.prefix));
        let is_same = |name: &&str| {
            let [saved, own] = [&cache, &top].map(|root| fs::read(root.join(&prefix).join(name)).ok());
            saved == own
        };
        let wants_modules = is_npm_install(setup) && NODE_MANIFESTS.iter().all(is_same);
        let names = [CARGO_TARGET]
            .into_iter()
            .chain(wants_modules.then_some(NODE_MODULES))
            .map(|name| prefix.join(name));
        let names: Vec<PathBuf> = names
            .filter(|name| cache.join(name).is_dir() && top.join(name).symlink_metadata().is_err())
            .collect();
        off_thread(move |cancel| {
            let copier = Copier { from: &cache, to: &top, cancel };
            names.iter().try_for_each(|name| copier.copy(name)).map(|()| names)
        })
        .await
    }

    /// Each process has its own, since a killed runner may have left half of one.
    fn cache(&self) -> PathBuf {
        self.home.with_file_name(format!("{SPARE}dependencies-{}", *PROCESS))
    }
}

/// `npm ci` would delete a copy, and any other command may count on finding none.
fn is_npm_install(setup: Option<&str>) -> bool {
    let words: Vec<&str> = setup.unwrap_or_default().trim().split(' ').collect();
    let is_flag = |word: &&str| word.starts_with("--") && word.chars().all(|c| c == '-' || c.is_alphabetic());
    matches!(&words[..], ["npm", "install" | "i", flags @ ..] if flags.iter().all(is_flag))
}

/// Whether every package is fixed by its hash and has no install script. npm would not run such a script again, nor
/// copy a local package again, though either can depend on the project's files.
fn is_settled_by_lock(project: &Path) -> bool {
    let lock = fs::read(project.join(NODE_LOCK)).unwrap_or_default();
    let lock: Value = serde_json::from_slice(&lock).unwrap_or_default();
    let is_settled = |(path, package): (&String, &Value)| {
        package["hasInstallScript"] != true
            && (path.is_empty() || package["integrity"].is_string() || package["inBundle"] == true)
    };
    lock["packages"].as_object().is_some_and(|packages| packages.iter().all(is_settled))
}

/// Cargo takes vendored packages for a registry's, and does not look whether their files have changed.
fn is_vendored(top: &Path, project: &Path) -> bool {
    let folders = project.ancestors().take_while(|folder| folder.starts_with(top));
    folders
        .flat_map(|folder| [".cargo/config.toml", ".cargo/config"].map(|name| folder.join(name)))
        .any(|config| fs::read_to_string(config).is_ok_and(|text| text.contains("replace-with")))
}

/// Cargo builds a package again unless it finds its fingerprint, so only those from a registry or git are kept.
fn move_cargo_builds(from: &Path, to: &Path) -> io::Result<()> {
    let lock: toml::Table =
        fs::read_to_string(from.join("Cargo.lock")).unwrap_or_default().parse().unwrap_or_default();
    let packages = lock.get("package").and_then(toml::Value::as_array).into_iter().flatten();
    let (fetched, own): (Vec<_>, Vec<_>) = packages.partition(|package| package.get("source").is_some());
    let is_among = |packages: &[&toml::Value], name: &str| {
        packages.iter().any(|package| package.get("name").and_then(toml::Value::as_str) == Some(name))
    };
    if from.join(CARGO_TARGET).is_symlink() || fetched.is_empty() {
        return Ok(());
    }
    for profile in ["debug", "release"].map(|name| Path::new(CARGO_TARGET).join(name)) {
        for part in [".fingerprint", "build", "deps"]
            .map(|name| profile.join(name))
            .iter()
            .filter(|part| from.join(part).is_dir())
        {
            fs::create_dir_all(to.join(part))?;
            for entry in fs::read_dir(from.join(part))? {
                let file = entry?.file_name();
                let name = file.to_string_lossy();
                let is_kept = match name.rsplit_once('-') {
                    // Here files go by crate, not by package. Those with no ending are the project's programs.
                    _ if part.ends_with("deps") => name.contains('.'),
                    Some((package, _)) => is_among(&fetched, package) && !is_among(&own, package),
                    None => false,
                };
                if is_kept {
                    fs::rename(from.join(part).join(&file), to.join(part).join(&file))?;
                }
            }
        }
    }
    Ok(())
}
