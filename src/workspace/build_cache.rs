//! Third-party dependencies that were built or installed on the untouched branch, for the run's other worktrees.
//!
//! No agent has been in the worktree that they come from, and nothing of the project's own build is among them.
//! So a gate that passes with them also passes in a fresh clone.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::copy::Copier;
use super::disk::{off_thread, remove_now};
use super::spares::SPARE;
use super::worktree::Worktree;
use crate::problem::Result;

const CARGO_TARGET: &str = "target";
const NODE_MODULES: &str = "node_modules";
/// `node_modules` is reused only while these are unchanged.
const NODE_MANIFESTS: [&str; 4] = ["package.json", "package-lock.json", "yarn.lock", ".npmrc"];
/// What npm and yarn leave in it. pnpm links to its own store, and needs no help.
const NODE_MARKERS: [&str; 3] = [".package-lock.json", ".yarn-integrity", ".yarn-state.yml"];

impl Worktree {
    /// Moves the dependencies out of this worktree. A failure only costs time later.
    pub async fn save_dependencies(&self) {
        let (from, cache, prefix) = (self.project(), self.cache(), self.repository.prefix.clone());
        let save = move || {
            let draft = cache.with_extension("new");
            let to = draft.join(prefix);
            remove_now(&draft).and_then(|()| remove_now(&cache)).and_then(|()| fs::create_dir_all(&to))?;
            save_cargo(&from, &to)
                .and_then(|()| save_node(&from, &to))
                .and_then(|()| fs::rename(draft, cache))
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
        // `npm ci` would delete the copy.
        let wants_modules =
            setup.is_some_and(|setup| !setup.contains("npm ci")) && NODE_MANIFESTS.iter().all(is_same);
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

    fn cache(&self) -> PathBuf {
        self.home.with_file_name(format!("{SPARE}dependencies"))
    }
}

/// Cargo builds a package again unless it finds its fingerprint, so only those from a registry or git are kept.
fn save_cargo(from: &Path, to: &Path) -> io::Result<()> {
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

fn save_node(from: &Path, to: &Path) -> io::Result<()> {
    let modules = from.join(NODE_MODULES);
    if modules.is_symlink() || !NODE_MARKERS.iter().any(|marker| modules.join(marker).is_file()) {
        return Ok(());
    }
    for name in NODE_MANIFESTS.iter().filter(|name| from.join(name).is_file()) {
        fs::copy(from.join(name), to.join(name))?;
    }
    // Tools keep what they made of the project's own files there.
    [".cache", ".vite", ".prisma"].iter().try_for_each(|name| remove_now(&modules.join(name)))?;
    fs::rename(modules, to.join(NODE_MODULES))
}
