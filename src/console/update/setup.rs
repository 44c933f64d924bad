//! Writing the first settings, and trying the gates.

use jiff::Timestamp;

use crate::console::actions::{Action, key_of};
use crate::console::jobs::{Job, Stdin};
use crate::console::state::{Console, Dialog, Toast};
use crate::service::GateCheck;

impl Console {
    pub(super) fn init(&mut self) {
        self.setup.init = None;
        self.jobs.push(Job::Init);
        self.open_dialog(Dialog::Init);
    }

    /// A check that is under way, or whose end the operator has missed, is shown and not repeated.
    pub(super) fn check_gates(&mut self) {
        let setup = &mut self.setup;
        let is_unread = std::mem::take(&mut setup.is_unread) && self.dialog.is_none();
        if !setup.is_checking() && !is_unread {
            match std::io::pipe() {
                Ok((reader, writer)) => {
                    (setup.check, setup.since, setup.stdin) = (None, Some(Timestamp::now()), Some(writer));
                    self.jobs.push(Job::CheckGates(Stdin(reader)));
                }
                Err(error) => setup.check = Some(Err(format!("cannot start the check: {error}"))),
            }
        }
        self.open_dialog(Dialog::Gates);
    }

    pub(super) fn gates_advanced(&mut self, check: GateCheck) {
        (self.setup.check, self.setup.since) = (Some(Ok(check)), Some(Timestamp::now()));
    }

    pub(super) fn gates_checked(&mut self, check: Result<GateCheck, String>) {
        let setup = &mut self.setup;
        setup.is_unread = self.dialog != Some(Dialog::Gates);
        if setup.is_unread && self.toast.is_none() {
            let verdict = check.as_ref().map_or("The gates could not be run.".to_owned(), GateCheck::verdict);
            self.toast =
                Some(Toast::News(format!("{verdict} Press {} for details.", key_of(Action::CheckGates))));
        }
        (setup.check, setup.since, setup.stdin) = (Some(check), None, None);
    }
}
