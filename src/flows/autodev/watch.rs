//! Noticing that a plan was added or changed, without polling.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

use crate::problem::Result;
use crate::store::watch::Watcher;

/// An editor saves in several steps.
const SETTLE: Duration = Duration::from_millis(100);

pub struct PlanWatch {
    watcher: Watcher,
    folders: Vec<PathBuf>,
    changed: Arc<Notify>,
    /// A change has come, and the wait for it to settle may have been cancelled.
    is_settling: bool,
}

impl PlanWatch {
    /// Another source of plans may fire `changed` too.
    pub fn new(folders: Vec<PathBuf>, changed: Arc<Notify>) -> Result<Self> {
        let (tell, ours) = (changed.clone(), folders.clone());
        let watcher = Watcher::new(move |paths| {
            let matters = |path: &PathBuf| {
                ours.iter().any(|folder| path.starts_with(folder) || folder.starts_with(path))
            };
            if paths.is_empty() || paths.iter().any(matters) {
                tell.notify_one();
            }
        });
        let mut watch = Self { watcher, folders, changed, is_settling: false };
        watch.watch_folders();
        Ok(watch)
    }

    pub async fn changed(&mut self) {
        if !self.is_settling {
            self.changed.notified().await;
            self.is_settling = true;
        }
        tokio::time::sleep(SETTLE).await;
        self.is_settling = false;
        self.watch_folders();
    }

    /// A folder that does not exist yet is watched for through the nearest one that does. Failing that,
    /// the next tick's scan still finds its plans.
    fn watch_folders(&mut self) {
        for folder in &self.folders {
            // From the top down, so that a folder which is made meanwhile is either found or told of.
            let missing: Vec<&Path> = folder.ancestors().take_while(|path| !path.is_dir()).collect();
            for path in missing.into_iter().rev() {
                let _ = path.parent().map(|parent| self.watcher.watch(parent));
                if !path.is_dir() {
                    break;
                }
            }
            if folder.is_dir() {
                let _ = self.watcher.watch_tree(folder);
            }
        }
    }
}
