//! Following a run that another process drives, without polling.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use crate::problem::Result;
use crate::store::commands;
use crate::store::event::{Record, State};
use crate::store::run::Run;
use crate::store::view::View;
use crate::store::watch::{POLL_INTERVAL, Watcher, on_runner_exit};

/// Tells of changes in a run's log and commands, and of its runner's exit.
pub struct Changes {
    watcher: Watcher,
    changed: Receiver<()>,
}

impl Changes {
    pub fn of(run: &Run) -> Result<Self> {
        let (exit, changed) = mpsc::sync_channel(1);
        let change = exit.clone();
        let mut watcher = Watcher::new(move |_| change.try_send(()).unwrap_or_default());
        watcher.watch(&run.folder.internal())?;
        // A run that was copied may lack the empty folder.
        let _ = watcher.watch(&run.folder.commands());
        on_runner_exit(run.folder.clone(), move || exit.try_send(()).unwrap_or_default());
        Ok(Self { watcher, changed })
    }

    pub fn also(&mut self, folder: &Path) -> Result<()> {
        self.watcher.watch(folder)
    }

    pub fn wait(&self) {
        self.wait_at_most(Duration::MAX);
    }

    fn wait_at_most(&self, limit: Duration) {
        // Polling goes by a file's time, and so can miss the second of two quick writes.
        let limit = if self.watcher.is_polling() { limit.min(POLL_INTERVAL) } else { limit };
        let _ = self.changed.recv_timeout(limit);
    }
}

/// Shows `each` the new records, until the runner has left or `enough` holds with no command still waiting.
pub fn events(
    run: &mut Run,
    mut each: impl FnMut(&Record, &View),
    enough: impl Fn(&Run) -> bool,
) -> Result<()> {
    let changes = Changes::of(run)?;
    loop {
        let all_taken = commands::pending(&run.folder).is_empty();
        run.follow(&mut each)?;
        if !run.has_runner || all_taken && enough(run) {
            return Ok(());
        }
        changes.wait();
    }
}

/// Whether, within `limit`, the runner has taken all commands or has left.
pub fn commands_taken(run: &mut Run, limit: Duration) -> Result<bool> {
    within(run, limit, |_| true)
}

/// Whether, within `limit`, the runner has left or `enough` holds with no command still waiting.
pub fn within(run: &mut Run, limit: Duration, enough: impl Fn(&Run) -> bool) -> Result<bool> {
    let (changes, began) = (Changes::of(run)?, Instant::now());
    loop {
        let all_taken = commands::pending(&run.folder).is_empty();
        run.refresh()?;
        match limit.checked_sub(began.elapsed()) {
            _ if all_taken && enough(run) || !run.has_runner => return Ok(true),
            Some(left) => changes.wait_at_most(left),
            None => return Ok(false),
        }
    }
}

/// A closed run is not at rest until its runner has let go, since only then can it be resumed.
pub fn is_at_rest(run: &Run) -> bool {
    !run.view.closed && run.view.state != State::Running
}
