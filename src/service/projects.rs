//! The projects in which this user has started a run. Each is a link in one folder, so no lock is needed.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::Project;
use crate::formats::library::Library;
use crate::store::artifacts::sha256;
use crate::workspace::state_folder;

impl Project {
    /// A run does not depend on it, so a failure is passed over.
    pub(super) fn remember(&self) {
        let (folder, name) = (registry(), sha256(self.root().as_os_str().as_encoded_bytes()));
        let _ = fs::create_dir_all(&folder).and_then(|()| symlink(self.root(), folder.join(&name[..16])));
    }

    /// All others that are still there, by path. Two that share a runs folder count as one.
    pub fn others(&self) -> Vec<Self> {
        let links = fs::read_dir(registry()).into_iter().flatten().flatten();
        let mut roots: Vec<PathBuf> = links.flat_map(|link| link.path().canonicalize()).collect();
        roots.sort();
        let mut others: Vec<Self> = Vec::new();
        for library in roots.into_iter().map(Library::for_project) {
            let project = Self::despite_faults(library).0;
            if project.runs.dir().is_dir()
                && others.iter().chain([self]).all(|known| known.runs.dir() != project.runs.dir())
            {
                others.push(project);
            }
        }
        others
    }
}

fn registry() -> PathBuf {
    state_folder().unwrap_or_else(std::env::temp_dir).join("watchdeck/projects")
}
