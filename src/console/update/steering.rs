//! Steering a run's later steps with a note.

use crate::console::actions::Action;
use crate::console::jobs::Job;
use crate::console::state::{Console, Dialog, Toast, editor};
use crate::problem::Result;
use crate::service::control::Target;
use crate::store::folder::RunFolder;

impl Console {
    pub(super) fn open_steering(&mut self, is_for_task: bool) {
        let Some(run) = self.runs.selected.clone() else { return };
        self.steering.task = self.open_task().map(|task| task.key.clone());
        self.steering.target =
            Target { task: self.steering.task.clone().filter(|_| is_for_task), now: is_for_task };
        self.steering.notes.entry(run.clone()).or_insert_with(|| editor("What should the agents know?"));
        self.open_dialog(Dialog::Steer(run));
    }

    pub(super) fn act_in_steering(&mut self, action: Action) {
        let Some(Dialog::Steer(run)) = &self.dialog else { return };
        let note = self.steering.notes.get(run).map(|note| note.lines().join("\n")).unwrap_or_default();
        match action {
            Action::Back => self.dialog = None,
            _ if self.steering.is_sending => {}
            Action::NoteNow => self.steering.target.now ^= true,
            Action::NoteTarget => {
                self.steering.target.task = self.steering.task.clone().xor(self.steering.target.task.take())
            }
            _ if note.trim().is_empty() => self.toast = Some(Toast::News("Write the note first".to_owned())),
            _ => {
                self.jobs.push(Job::Steer { run: run.clone(), note, target: self.steering.target.clone() });
                self.steering.is_sending = true;
            }
        }
    }

    pub(super) fn steered(&mut self, run: RunFolder, has_runner: Result<bool>) {
        self.steering.is_sending = false;
        if has_runner.is_ok() {
            self.steering.notes.remove(&run);
            self.dialog.take_if(|dialog| *dialog == Dialog::Steer(run));
        }
        self.toast = Some(match has_runner {
            Ok(true) if self.steering.target != Target::default() => {
                Toast::News("Your note is sent".to_owned())
            }
            Ok(true) => Toast::News("Your note reaches every step that starts from now on".to_owned()),
            Ok(false) => {
                Toast::News("Your note is kept, and reaches the steps once the run is resumed".to_owned())
            }
            Err(problems) => Toast::Trouble(problems.to_string()),
        });
    }
}
