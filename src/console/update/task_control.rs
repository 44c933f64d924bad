//! Acting on the selected task, and keeping its change on view while its worker edits.

use std::time::{Duration, Instant};

use crate::console::actions::Action;
use crate::console::jobs::Job;
use crate::console::state::inbox::QuestionId;
use crate::console::state::preview::Tab;
use crate::console::state::tasks::{DiffSubject, LiveDiff};
use crate::console::state::{Console, Dialog, Toast};
use crate::flows::task::{HAND_BACK, Instruction, live_base};
use crate::problem::Result;
use crate::service::tasks::{TaskFolder, takeover_question};
use crate::store::artifacts::{replace_file, sha256};
use crate::store::fact::TaskState;

/// Between two looks at a worktree: at least this, and this many times as long as the last one took.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
const PAUSE_FACTOR: u32 = 20;

impl Console {
    pub(super) fn open_task_dialog(&mut self) {
        let Some((run, task)) = self.runs.selected.clone().zip(self.open_task()) else { return };
        self.open_dialog(Dialog::Task { run, key: task.key.clone(), is_entering: false });
    }

    pub(super) fn act_on_task(&mut self, action: Action) {
        let Some(Dialog::Task { run, key: task, is_entering }) = self.dialog.clone() else { return };
        let job = match action {
            Action::Back => return self.dialog = None,
            _ if is_entering => return,
            Action::NoteTask => return self.open_steering(true),
            Action::Shell | Action::TakeOver => {
                self.dialog = Some(Dialog::Task { run: run.clone(), key: task.clone(), is_entering: true });
                return self.jobs.push(Job::Enter { run, task, takes_over: action == Action::TakeOver });
            }
            Action::SkipTask => Job::Instruct { run, task, instruction: Instruction::Skip },
            Action::RetryTask => Job::Instruct { run, task, instruction: Instruction::Retry },
            _ => {
                let Some(held) = self.runs.current().and_then(|run| takeover_question(run, &task)) else {
                    return;
                };
                let question = QuestionId { run, id: held.id.clone(), key: held.key.clone() };
                Job::Answer { question, choice: HAND_BACK.to_owned(), note: String::new() }
            }
        };
        self.jobs.push(job);
        self.dialog = None;
    }

    /// An operator who has closed the dialog meanwhile is left where they are.
    pub(super) fn found(&mut self, place: Result<Box<TaskFolder>, String>) {
        let Some(Dialog::Task { is_entering: is_entering @ true, .. }) = &mut self.dialog else { return };
        *is_entering = false;
        match place {
            Ok(place) => self.entering = Some(*place),
            Err(problem) => self.toast = Some(Toast::Trouble(problem)),
        }
    }

    /// The dialog is still open, so that handing back is one key.
    pub fn entered(&mut self, ran: Result<()>) {
        self.runs.changed(&[]);
        self.live_diff = LiveDiff::default();
        self.toast = ran.err().map(|problems| Toast::Trouble(problems.to_string()));
    }

    pub(super) fn prepare_live_diff(&mut self) {
        let is_shown =
            self.preview.tab == Tab::Artifact && !self.areas.preview.is_empty() && !self.is_in_past();
        let subject = self.runs.current().zip(self.task()).filter(|_| is_shown).and_then(|(run, shown)| {
            let task = run
                .view
                .tasks
                .get(&shown.key)
                .filter(|task| task.attempt == shown.attempt && task.diff.is_none())?;
            let base = live_base(&run.view, task)?.to_owned();
            Some(DiffSubject { run: run.folder.clone(), task: task.key.clone(), base })
        });
        let live = &mut self.live_diff;
        let is_new = subject != live.subject;
        if is_new {
            *live = LiveDiff { subject, ..LiveDiff::default() };
        }
        if let Some(subject) = &live.subject
            && (is_new || live.next_at.take_if(|at| *at <= Instant::now()).is_some())
        {
            self.jobs.push(Job::ReadDiff(subject.clone()));
        }
    }

    pub(super) fn take_diff(&mut self, subject: &DiffSubject, patch: Option<String>, took: Duration) {
        let is_working = self.runs.current().is_some_and(|run| run.has_runner)
            && self.task().is_some_and(|task| task.state == TaskState::Working);
        let live = &mut self.live_diff;
        if live.subject.as_ref() != Some(subject) {
            return;
        }
        live.next_at = is_working.then(|| Instant::now() + (took * PAUSE_FACTOR).max(LEAST_PAUSE));
        let Some(patch) = patch.filter(|patch| sha256(patch.as_bytes()) != live.sha256) else { return };
        live.sha256 = sha256(patch.as_bytes());
        live.folder = live.folder.take().or_else(|| tempfile::tempdir().ok()).filter(|_| !patch.is_empty());
        if live.path().is_some_and(|path| replace_file(&path, patch.as_bytes()).is_err()) {
            live.folder = None;
        }
    }
}
