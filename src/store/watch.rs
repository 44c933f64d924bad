//! Being told of changes on disk, so that on Linux nothing polls.

use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::{Config, EventKindMask, RecursiveMode, Watcher as _};

use super::folder::RunFolder;
use super::lock::wait_for_runner;
use crate::problem::{Problem, Problems, Result};

#[cfg(target_os = "linux")]
type Backend = notify::RecommendedWatcher;
/// macOS tells of a write only once the file is closed, and logs and streams stay open.
#[cfg(not(target_os = "linux"))]
type Backend = notify::PollWatcher;
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct Watcher(Backend);

impl Watcher {
    /// Calls `changed`, on another thread, with the paths that changed; with none if that is not known.
    pub fn new(changed: impl Fn(Vec<PathBuf>) + Send + 'static) -> Result<Self> {
        // Without the mask, opening a file to read a change would itself be a change.
        let config =
            Config::default().with_event_kinds(EventKindMask::CORE).with_poll_interval(POLL_INTERVAL);
        let handler =
            move |event: notify::Result<notify::Event>| changed(event.map(|e| e.paths).unwrap_or_default());
        Backend::new(handler, config).map(Self).map_err(cannot_watch)
    }

    /// Watches what lies directly in `folder`.
    pub fn watch(&mut self, folder: &Path) -> Result<()> {
        self.0.watch(folder, RecursiveMode::NonRecursive).map_err(cannot_watch)
    }

    pub fn watch_tree(&mut self, folder: &Path) -> Result<()> {
        self.0.watch(folder, RecursiveMode::Recursive).map_err(cannot_watch)
    }

    pub fn unwatch(&mut self, folder: &Path) {
        // It fails only for a folder that is gone, and with it the watch.
        let _ = self.0.unwatch(folder);
    }
}

/// Calls `left`, on another thread, once the run has no runner. A killed one changes no file.
pub fn on_runner_exit(folder: RunFolder, left: impl FnOnce() + Send + 'static) {
    std::thread::spawn(move || {
        wait_for_runner(&folder);
        left();
    });
}

fn cannot_watch(error: notify::Error) -> Problems {
    let next = "check that the folder exists; on Linux, raise fs.inotify.max_user_instances if it is used up";
    Problem::new(format!("cannot watch for changes: {error}"), next).into()
}
