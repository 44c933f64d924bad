//! Being told of changes on disk, so that on Linux nothing polls while inotify has watches left.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{
    Config, EventHandler, EventKindMask, PollWatcher, RecommendedWatcher, RecursiveMode, Watcher as _,
};

use super::folder::RunFolder;
use super::lock::wait_for_runner;
use crate::problem::{Problem, Problems, Result};

pub const POLL_INTERVAL: Duration = Duration::from_millis(200);

type Callback = Arc<dyn Fn(Vec<PathBuf>) + Send + Sync>;

pub struct Watcher {
    changed: Callback,
    /// Only on Linux: macOS tells of a write only once the file is closed, and logs and streams stay open.
    native: Option<RecommendedWatcher>,
    /// For the folders that `native` cannot take, as when no inotify watches are left.
    polling: Option<PollWatcher>,
}

impl Watcher {
    /// Calls `changed`, on another thread, with the paths that changed; with none if that is not known.
    pub fn new(changed: impl Fn(Vec<PathBuf>) + Send + Sync + 'static) -> Self {
        let changed: Callback = Arc::new(changed);
        let native =
            cfg!(target_os = "linux").then(|| RecommendedWatcher::new(handler(&changed), config()).ok());
        Self { changed, native: native.flatten(), polling: None }
    }

    /// Watches what lies directly in `folder`.
    pub fn watch(&mut self, folder: &Path) -> Result<()> {
        self.add(folder, RecursiveMode::NonRecursive).map_err(cannot_watch)
    }

    pub fn watch_tree(&mut self, folder: &Path) -> Result<()> {
        self.add(folder, RecursiveMode::Recursive).map_err(cannot_watch)
    }

    pub fn unwatch(&mut self, folder: &Path) {
        // It fails only for a folder that is gone, or that the other one watches.
        let _ = self.native.as_mut().map(|native| native.unwatch(folder));
        let _ = self.polling.as_mut().map(|polling| polling.unwatch(folder));
    }

    pub fn is_polling(&self) -> bool {
        self.polling.is_some()
    }

    fn add(&mut self, folder: &Path, mode: RecursiveMode) -> notify::Result<()> {
        match self.native.as_mut().map(|native| native.watch(folder, mode)) {
            Some(watched) if watched.is_ok() || !folder.exists() => watched,
            _ => match &mut self.polling {
                Some(polling) => polling.watch(folder, mode),
                none => none.insert(PollWatcher::new(handler(&self.changed), config())?).watch(folder, mode),
            },
        }
    }
}

fn config() -> Config {
    // Without the mask, opening a file to read a change would itself be a change.
    Config::default().with_event_kinds(EventKindMask::CORE).with_poll_interval(POLL_INTERVAL)
}

fn handler(changed: &Callback) -> impl EventHandler {
    let changed = changed.clone();
    move |event: notify::Result<notify::Event>| changed(event.map(|e| e.paths).unwrap_or_default())
}

/// Calls `left`, on another thread, once the run has no runner. A killed one changes no file.
pub fn on_runner_exit(folder: RunFolder, left: impl FnOnce() + Send + 'static) {
    std::thread::spawn(move || {
        wait_for_runner(&folder);
        left();
    });
}

fn cannot_watch(error: notify::Error) -> Problems {
    Problem::new(format!("cannot watch for changes: {error}"), "check that the folder exists and can be read")
        .into()
}
