//! Noticing that a plan was added or changed, without polling.

use std::path::PathBuf;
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
        let mut watch = Self { watcher, folders, changed };
        watch.watch_folders();
        Ok(watch)
    }

    pub async fn changed(&mut self) {
        self.changed.notified().await;
        tokio::time::sleep(SETTLE).await;
        self.watch_folders();
    }

    /// A folder that does not exist yet is watched for through the nearest one that does. Failing that,
    /// the next tick's scan still finds its plans.
    fn watch_folders(&mut self) {
        for folder in &self.folders {
            let _ = match folder.ancestors().find(|path| path.is_dir()) {
                Some(nearest) if nearest != folder => self.watcher.watch(nearest),
                _ => self.watcher.watch_tree(folder),
            };
        }
    }
}
