//! Following a run that another process drives, without polling.

use std::path::Path;
use std::sync::mpsc::{self, Receiver};

use crate::problem::Result;
use crate::store::commands;
use crate::store::event::{Record, State};
use crate::store::run::Run;
use crate::store::view::View;
use crate::store::watch::{Watcher, on_runner_exit};

/// Tells of changes in a run's log and commands, and of its runner's exit.
pub struct Changes {
    watcher: Watcher,
    changed: Receiver<()>,
}

impl Changes {
    pub fn of(run: &Run) -> Result<Self> {
        let (exit, changed) = mpsc::sync_channel(1);
        let change = exit.clone();
        let mut watcher = Watcher::new(move |_| change.try_send(()).unwrap_or_default())?;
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
        let _ = self.changed.recv();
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

/// A closed run is not at rest until its runner has let go, since only then can it be resumed.
pub fn is_at_rest(run: &Run) -> bool {
    !run.view.closed && run.view.state != State::Running
}
