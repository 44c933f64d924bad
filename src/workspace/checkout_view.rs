//! What a step in a worktree finds at the checkout's path in the sandbox: the worktree's files in place of the
//! tracked ones. An editable install or an absolute path then leads to the code that is being judged.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::disk::{off_thread, remove_now};
use super::git::{Git, paths};
use crate::problem::{IoContext, Result};

/// For each purpose. Bubblewrap slows down with their number.
const MOST_MOUNTS: usize = 500;
/// One of these makes a folder a set of installed tools.
const ENVIRONMENT_MARKS: [&str; 4] = ["pyvenv.cfg", "conda-meta", ".bin", "bin"];
/// Built from the checkout's code, so they would stand in for the worktree's.
const BUILDS: [&str; 5] = ["__pycache__", "build", "dist", "out", "target"];

pub struct CheckoutView {
    pub checkout: PathBuf,
    /// The worktree's counterpart of `checkout`.
    pub worktree: PathBuf,
    /// Where the view is built.
    pub folder: PathBuf,
    /// Paths that stay the checkout's even if the worktree has them.
    pub always: Vec<PathBuf>,
    /// The step's command and search path.
    pub mentions: String,
    pub is_for_gate: bool,
}

/// Read-only: `from` appears at `at`.
pub struct Placed {
    pub from: PathBuf,
    pub at: PathBuf,
}

struct Builder {
    view: CheckoutView,
    /// Both from the checkout's folder.
    always: BTreeSet<PathBuf>,
    untracked: BTreeSet<PathBuf>,
    mounts: Vec<Placed>,
}

impl CheckoutView {
    /// The mounts that make the view, in order.
    pub async fn build(self) -> Result<Vec<Placed>> {
        let others = || {
            Git::at(&self.checkout).args(["ls-files", "-z", "--others", "--directory", "--exclude-standard"])
        };
        let (ignored, unignored) = tokio::try_join!(others().arg("--ignored").bytes(), others().bytes())?;
        off_thread(move |_| {
            let inside = |path: &PathBuf| Some(path.strip_prefix(&self.checkout).ok()?.to_owned());
            let always = self.always.iter().filter_map(inside).filter(|path| path.parent().is_some());
            let always = always.chain([".git".into()]).collect();
            let untracked = self.kept(paths(&ignored), paths(&unignored));
            let folder = self.folder.clone();
            let mounts = vec![Placed { from: folder.clone(), at: self.checkout.clone() }];
            let mut builder = Builder { view: self, always, untracked, mounts };
            remove_now(&folder).and_then(|()| builder.lay(Path::new(""))).context("write in", &folder)?;
            Ok(builder.mounts)
        })
        .await
    }

    /// The untracked paths that stay readable. A file that the user has yet to add must pass no gate.
    fn kept(
        &self,
        ignored: impl Iterator<Item = PathBuf>,
        unignored: impl Iterator<Item = PathBuf>,
    ) -> BTreeSet<PathBuf> {
        let is_needed = |name: &Path| {
            ENVIRONMENT_MARKS.iter().any(|mark| self.checkout.join(name).join(mark).exists())
                || self.mentions.contains(&format!("/{}", name.components().as_path().display()))
        };
        let depth = |name: &Path| name.iter().count();
        let ignored = ignored.map(|name| {
            let is_build = BUILDS.iter().any(|build| name.ends_with(build));
            (!is_build || depth(&name) == 1 && !name.ends_with(BUILDS[0]), name)
        });
        let unignored = unignored.map(|name| (!self.is_for_gate && depth(&name) == 1, name));
        let rank = |(is_kept, name): (bool, PathBuf)| {
            let is_needed = is_needed(&name);
            (is_kept || is_needed)
                .then(|| (!is_needed, !self.checkout.join(&name).is_dir(), depth(&name), name))
        };
        let ranked: BTreeSet<_> = ignored.chain(unignored).filter_map(rank).collect();
        ranked.into_iter().take(MOST_MOUNTS).map(|(.., name)| name).collect()
    }
}

impl Builder {
    /// Makes `parent` a real folder of the view, since it holds something that is kept.
    fn lay(&mut self, parent: &Path) -> io::Result<()> {
        fs::create_dir_all(self.view.folder.join(parent))?;
        let own = fs::read_dir(self.view.worktree.join(parent)).into_iter().flatten().flatten();
        let child = |path: &PathBuf| Some(parent.join(path.strip_prefix(parent).ok()?.iter().next()?));
        let on_the_way: BTreeSet<PathBuf> =
            self.always.iter().chain(&self.untracked).filter_map(child).collect();
        let names: BTreeSet<PathBuf> =
            own.map(|entry| parent.join(entry.file_name())).chain(on_the_way.clone()).collect();
        for name in names {
            let (theirs, own) = (self.view.checkout.join(&name), self.view.worktree.join(&name));
            let found = own.symlink_metadata().ok();
            // A setup command may have linked it to the checkout's, which would now be a circle.
            let leads_back = fs::read_link(&own).is_ok_and(|target| target.starts_with(&theirs));
            let holds_untracked = on_the_way.contains(&name)
                && !self.untracked.contains(&name)
                && found.as_ref().is_none_or(fs::Metadata::is_dir);
            if self.always.contains(&name)
                || self.untracked.contains(&name) && (found.is_none() || leads_back)
            {
                self.mount(theirs, &name)?;
            } else if holds_untracked || self.always.iter().any(|path| path.starts_with(&name)) {
                self.lay(&name)?;
            } else if self.view.is_for_gate && self.mounts.len() < 2 * MOST_MOUNTS {
                // `grep -r` and `find` would pass over a link.
                self.mount(own, &name)?;
            } else {
                // Unlike a mount, it follows a file that the agent replaces.
                symlink(own, self.view.folder.join(name))?;
            }
        }
        Ok(())
    }

    fn mount(&mut self, from: PathBuf, name: &Path) -> io::Result<()> {
        let place = self.view.folder.join(name);
        match from.symlink_metadata() {
            Ok(found) if found.is_symlink() => return symlink(fs::read_link(from)?, place),
            Ok(found) if found.is_dir() => fs::create_dir(place)?,
            Ok(_) => fs::write(place, "")?,
            Err(_) => return Ok(()),
        }
        self.mounts.push(Placed { from, at: self.view.checkout.join(name) });
        Ok(())
    }
}

/// For a `checkout` that must stay writable: mounts over its tracked files, the least deep first, from `source`.
pub async fn tracked_files(checkout: &Path, source: &Path) -> Vec<Placed> {
    // Outside a repository there are none.
    let list = Git::at(checkout).args(["ls-files", "-z"]).bytes().await.unwrap_or_default();
    let mut files: Vec<PathBuf> = paths(&list).collect();
    files.sort_by_key(|path| path.iter().count());
    let place = |name: PathBuf| {
        let (from, at) = (source.join(&name), checkout.join(name));
        let from = if from.is_file() { from } else { "/dev/null".into() };
        at.symlink_metadata().is_ok_and(|found| found.is_file()).then_some(Placed { from, at })
    };
    files.into_iter().take(MOST_MOUNTS).filter_map(place).collect()
}
