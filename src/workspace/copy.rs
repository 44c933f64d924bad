//! Copying files that git does not hold, such as `.env` or `node_modules`, from the checkout into a worktree.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};

use globset::GlobBuilder;
use tokio_util::sync::CancellationToken;

use super::disk::remove_now;
use crate::problem::{IoContext, Result};

const LONGEST_SCRIPT: u64 = 1 << 20;

/// The paths, from `folder`, that exist and that one of `patterns` names. Nothing below a match is listed.
pub fn expand(folder: &Path, patterns: &[impl AsRef<str>]) -> Vec<PathBuf> {
    let mut found: Vec<PathBuf> =
        patterns.iter().flat_map(|pattern| matches(folder, pattern.as_ref())).collect();
    found.sort();
    found.dedup_by(|later, earlier| later.starts_with(earlier));
    found
}

fn matches(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    // A name such as `app/[id]` means itself if it exists.
    if folder.join(pattern).symlink_metadata().is_ok() {
        return vec![pattern.into()];
    }
    let is_plain = |part: &&str| !part.contains(['*', '?', '[', '{', '\\']);
    let start: PathBuf = pattern.split('/').take_while(is_plain).collect();
    let glob = GlobBuilder::new(pattern).literal_separator(true).build();
    let Some(glob) = glob.ok().filter(|_| start != Path::new(pattern)) else { return Vec::new() };
    let glob = glob.compile_matcher();
    let deepest = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };
    let (mut found, mut folders) = (Vec::new(), vec![start]);
    while let Some(parent) = folders.pop() {
        let entries = fs::read_dir(folder.join(&parent)).into_iter().flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name() != ".git") {
            let path = parent.join(entry.file_name());
            if glob.is_match(&path) {
                found.push(path);
            } else if path.iter().count() < deepest && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push(path);
            }
        }
    }
    found
}

/// Copies what is in the folder `from` into `to`, in place of whatever is there. No link in `to` is followed.
pub(super) fn overwrite(from: &Path, to: &Path) -> io::Result<()> {
    if !from.is_dir() {
        return remove_now(to).and_then(|()| fs::copy(from, to)).map(drop);
    }
    if !to.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        remove_now(to).and_then(|()| fs::create_dir(to))?;
    }
    let names = fs::read_dir(from)?.map(|entry| entry.map(|entry| entry.file_name()));
    let names = names.collect::<io::Result<Vec<_>>>()?;
    names
        .iter()
        .filter(|name| *name != ".git")
        .try_for_each(|name| overwrite(&from.join(name), &to.join(name)))
}

pub(super) struct Copier<'a> {
    /// The tops of the checkout and of the worktree.
    pub from: &'a Path,
    pub to: &'a Path,
    pub cancel: &'a CancellationToken,
}

impl Copier<'_> {
    /// Copies `name`, a path from the top. What the worktree has already is left as it is.
    pub fn copy(&self, name: &Path) -> Result<()> {
        let (from, to) = (self.from.join(name), self.to.join(name));
        // Writing through a link that the commit holds could reach outside the worktree.
        if name.ancestors().skip(1).any(|parent| self.to.join(parent).is_symlink()) {
            return Ok(());
        }
        to.parent().map_or(Ok(()), fs::create_dir_all).context("create", &to)?;
        // Named by itself, a link stands for what it leads to, and the worktree must not write to that.
        let is_there = to.symlink_metadata().is_ok();
        self.entry(name, if is_there { from.symlink_metadata() } else { from.metadata() })
    }

    fn entry(&self, name: &Path, metadata: io::Result<fs::Metadata>) -> Result<()> {
        let (from, to) = (self.from.join(name), self.to.join(name));
        let there = to.symlink_metadata().ok();
        let copied = metadata.and_then(|metadata| {
            if self.cancel.is_cancelled() {
                Err(io::ErrorKind::Interrupted.into())
            } else if metadata.is_dir() && there.as_ref().is_none_or(fs::Metadata::is_dir) {
                fs::create_dir_all(&to)?;
                fs::read_dir(&from)?.collect()
            } else if there.is_none() && metadata.is_symlink() {
                symlink(self.target(name, fs::read_link(&from)?), &to).map(|()| Vec::new())
            } else if there.is_none() && metadata.is_file() {
                copy_file(&from, &to).and_then(|()| self.relocate(name)).map(|()| Vec::new())
            } else {
                Ok(Vec::new())
            }
        });
        match copied {
            // The operator's tools add and remove files all the time.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            copied => copied
                .context("copy", &from)?
                .iter()
                .try_for_each(|entry| self.entry(&name.join(entry.file_name()), entry.metadata())),
        }
    }

    /// A Python environment names its own place, and an editable install the checkout's. A copy that still did so
    /// would run, test and reinstall the user's own.
    fn relocate(&self, name: &Path) -> io::Result<()> {
        let file = name.file_name().unwrap_or_default().to_string_lossy();
        let folder = name.parent().unwrap_or(name);
        let is_script =
            folder.ends_with("bin") && self.from.join(folder).with_file_name("pyvenv.cfg").exists();
        let is_record = folder.ends_with("site-packages")
            && (file.starts_with("__editable__") || file.ends_with(".pth") || file.ends_with(".egg-link"));
        let path = self.to.join(name);
        if !(is_script || is_record) || path.metadata()?.len() > LONGEST_SCRIPT {
            return Ok(());
        }
        let Ok(text) = fs::read_to_string(&path) else { return Ok(()) };
        let (from, to) = (self.from.to_string_lossy(), self.to.to_string_lossy());
        let mut parts = text.split(&*from);
        let mut moved = parts.next().unwrap_or_default().to_owned();
        for rest in parts {
            // Otherwise it is a neighbour whose name only starts alike.
            let is_checkout = rest.is_empty() || rest.starts_with(['/', '\n', '\'', '"']);
            moved.extend([if is_checkout { &*to } else { &*from }, rest]);
        }
        if moved == text { Ok(()) } else { fs::write(path, moved) }
    }

    /// Where the copy of the link `name` leads: into the worktree if the link leads into the checkout, and else
    /// to the same place.
    fn target(&self, name: &Path, target: PathBuf) -> PathBuf {
        let ups = target.components().take_while(|part| *part == Component::ParentDir).count();
        match target.strip_prefix(self.from) {
            Ok(inside) => self.to.join(inside),
            Err(_) if ups >= name.iter().count() => self.from.join(name).with_file_name(target),
            Err(_) => target,
        }
    }
}

/// Keeps the file's time, so that a build tool sees a copied build as older than the worktree's sources.
/// `fs::copy` shares the blocks where the disk can.
pub(super) fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let modified = from.metadata()?.modified()?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(modified)
}
