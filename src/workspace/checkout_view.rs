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

/// Each is a mount, and bubblewrap slows down with their number.
const MOST_MOUNTS: usize = 500;
/// One of these makes a folder a set of installed tools.
const ENVIRONMENT_MARKS: [&str; 3] = ["pyvenv.cfg", "conda-meta", ".bin"];

pub struct CheckoutView {
    /// To be mounted at the checkout's path. It holds links into the worktree, and an empty place for each of `kept`.
    pub folder: PathBuf,
    /// What stays as the checkout has it, from the checkout's folder.
    pub kept: Vec<PathBuf>,
}

struct Builder {
    checkout: PathBuf,
    worktree: PathBuf,
    /// Kept even if the worktree has them.
    always: BTreeSet<PathBuf>,
    untracked: BTreeSet<PathBuf>,
    view: CheckoutView,
}

impl CheckoutView {
    /// `worktree` is the worktree's counterpart of `checkout`, and `project` lies in `checkout`. Of what git does
    /// not track, these are kept: all at the top and in the project's folder, environments, and what `mentions` has.
    pub async fn build(
        checkout: &Path,
        worktree: &Path,
        folder: PathBuf,
        project: &Path,
        always: &[PathBuf],
        mentions: String,
    ) -> Result<Self> {
        let others = Git::at(checkout).args(["ls-files", "-z", "--others", "--directory"]).bytes().await?;
        let inside = |path: &PathBuf| Some(path.strip_prefix(checkout).ok()?.to_owned());
        let always = always.iter().filter_map(inside).filter(|path| path.parent().is_some());
        let always = always.chain([".git".into()]).collect();
        let (checkout, worktree, project) = (checkout.to_owned(), worktree.to_owned(), project.to_owned());
        off_thread(move |_| {
            let is_kept = |name: &PathBuf| {
                let path: PathBuf = checkout.join(name).components().collect();
                path.parent().is_some_and(|parent| parent == checkout || parent == project)
                    || ENVIRONMENT_MARKS.iter().any(|mark| path.join(mark).exists())
                    || path.to_str().is_some_and(|path| mentions.contains(path))
            };
            let untracked = paths(&others).filter(is_kept).take(MOST_MOUNTS).collect();
            let view = Self { folder: folder.clone(), kept: Vec::new() };
            let mut builder = Builder { checkout, worktree, always, untracked, view };
            remove_now(&folder).and_then(|()| builder.lay(Path::new(""))).doing("write in", &folder)?;
            Ok(builder.view)
        })
        .await
    }
}

impl Builder {
    /// Makes `parent` a real folder of the view, since it holds something that is kept.
    fn lay(&mut self, parent: &Path) -> io::Result<()> {
        fs::create_dir_all(self.view.folder.join(parent))?;
        let own = fs::read_dir(self.worktree.join(parent)).into_iter().flatten().flatten();
        let child = |path: &PathBuf| Some(parent.join(path.strip_prefix(parent).ok()?.iter().next()?));
        let on_the_way: BTreeSet<PathBuf> =
            self.always.iter().chain(&self.untracked).filter_map(child).collect();
        let names: BTreeSet<PathBuf> =
            own.map(|entry| parent.join(entry.file_name())).chain(on_the_way.clone()).collect();
        for name in names {
            let (place, own) = (self.view.folder.join(&name), self.worktree.join(&name));
            let found = own.symlink_metadata().ok();
            // A setup command may have linked it to the checkout's, which would now be a circle.
            let leads_back =
                fs::read_link(&own).is_ok_and(|target| target.starts_with(self.checkout.join(&name)));
            let holds_untracked = on_the_way.contains(&name)
                && !self.untracked.contains(&name)
                && found.as_ref().is_none_or(fs::Metadata::is_dir);
            if self.always.contains(&name)
                || self.untracked.contains(&name) && (found.is_none() || leads_back)
            {
                self.keep(name, &place)?;
            } else if self.always.iter().any(|path| path.starts_with(&name)) || holds_untracked {
                self.lay(&name)?;
            } else {
                symlink(own, place)?;
            }
        }
        Ok(())
    }

    fn keep(&mut self, name: PathBuf, place: &Path) -> io::Result<()> {
        let path = self.checkout.join(&name);
        match path.symlink_metadata() {
            Ok(found) if found.is_symlink() => return symlink(fs::read_link(path)?, place),
            Ok(found) if found.is_dir() => fs::create_dir(place)?,
            Ok(_) => fs::write(place, "")?,
            Err(_) => return Ok(()),
        }
        self.view.kept.push(name);
        Ok(())
    }
}

/// The files below `folder` that git tracks, from there, the least deep first. None outside a repository.
pub async fn tracked_files(folder: &Path) -> Vec<PathBuf> {
    let list = Git::at(folder).args(["ls-files", "-z"]).bytes().await.unwrap_or_default();
    let mut files: Vec<PathBuf> = paths(&list).collect();
    files.sort_by_key(|path| path.iter().count());
    files.truncate(MOST_MOUNTS);
    files
}
