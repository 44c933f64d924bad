//! Pausing, stepping, resuming and stopping the selected run.

use crate::console::actions::Action;
use crate::console::jobs::Job;
use crate::console::state::{Console, Dialog, Toast};
use crate::service::Cleaned;
use crate::store::event::Command;
use crate::store::folder::RunFolder;
use crate::text::counted;

impl Console {
    pub(super) fn control(&mut self, action: Action) {
        let dialog = self.dialog.take();
        if dialog == Some(Dialog::Clean) {
            return self.jobs.extend((action == Action::Accept).then_some(Job::Clean));
        }
        let Some((folder, is_live)) = self.runs.current().map(|run| (run.folder.clone(), run.has_runner))
        else {
            return;
        };
        let job = match (dialog, action) {
            (Some(Dialog::Resume(folder)), Action::Accept | Action::Resume | Action::Step) => {
                self.follow();
                Job::Resume { folder, one_step: action == Action::Step }
            }
            (Some(Dialog::Stop(folder)), Action::Accept) => Job::Stop(folder),
            (None, Action::Pause) => Job::Send(folder, Command::Pause),
            (None, Action::Continue) => Job::Send(folder, Command::Unpause),
            (None, Action::Step) if is_live => Job::Send(folder, Command::Step),
            (None, Action::Step | Action::Resume) => return self.open_dialog(Dialog::Resume(folder)),
            (None, Action::Stop) => return self.open_dialog(Dialog::Stop(folder)),
            _ => return,
        };
        self.jobs.push(job);
    }

    pub(super) fn cleaned(&mut self, result: Result<Cleaned, String>) {
        self.toast =
            Some(result.map_or_else(Toast::Trouble, |Cleaned { removed, kept, freed_bytes, .. }| {
                let (removed, megabytes) = (counted(removed.len(), "worktree"), freed_bytes as f64 / 1e6);
                Toast::News(format!("Removed {removed}, which freed {megabytes:.1} MB; kept {}", kept.len()))
            }));
    }

    pub(super) fn commanded(&mut self, folder: RunFolder, result: Result<(), String>) {
        self.runs.stale.insert(folder);
        if let Err(problem) = result {
            self.toast = Some(Toast::Trouble(problem));
        }
    }
}
