//! Keeping the brief up to date while it is on view.

use super::reading::is_long;
use crate::console::jobs::Job;
use crate::console::state::inbox::QuestionId;
use crate::console::state::preview::Tab;
use crate::console::state::{Console, Dialog, Pane};
use crate::console::view::dialogs;
use crate::problem::Result;
use crate::service::brief::{Brief, BriefReader};

impl Console {
    pub(super) fn prepare_brief(&mut self) {
        let earlier = self.brief.take().map(|(reader, _)| reader);
        let Some(folder) = self.runs.selected.as_ref().filter(|_| self.dialog == Some(Dialog::Brief)) else {
            return;
        };
        let mut reader = match earlier.filter(|reader| reader.run.folder == *folder) {
            Some(reader) => reader,
            None if is_long(folder) => {
                if !std::mem::replace(&mut self.is_reading_brief, true) {
                    self.jobs.push(Job::Brief(folder.clone()));
                }
                return;
            }
            None => BriefReader::of(folder.clone()),
        };
        let brief = reader.read();
        self.brief = Some((reader, brief));
    }

    pub(super) fn next_in_brief(&mut self) {
        self.brief_cursor =
            Some(self.brief_cursor.map_or(0, |cursor| cursor + 1) % self.brief_subjects().len().max(1));
        self.dialog_scroll =
            dialogs::chosen_row(self).saturating_sub(usize::from(self.areas.body.height) / 3);
    }

    /// A question opens in the inbox, and anything else in the preview.
    pub(super) fn open_from_brief(&mut self) {
        let subject =
            self.brief_cursor.and_then(|cursor| self.brief_subjects().get(cursor).map(|&key| key.clone()));
        let Some((subject, run)) = subject.zip(self.runs.current()) else { return };
        self.dialog = None;
        let asked = run.open_questions().find(|asked| asked.question.key == subject);
        if let Some(id) = asked.map(|asked| asked.question.id.clone()) {
            self.open_question(Some(QuestionId { run: run.folder.clone(), id, key: subject }));
            return self.focus = Pane::Inbox;
        }
        let is_attempt = subject.rsplit('/').next().is_some_and(|last| last.starts_with("attempt-"));
        self.preview.tab = if is_attempt { Tab::Checks } else { Tab::Artifact };
        (self.graph.selected, self.graph.pinned, self.focus) = (subject, true, Pane::Preview);
    }

    pub(super) fn take_brief(&mut self, read: (BriefReader, Result<Brief>)) {
        (self.brief, self.is_reading_brief) = (Some(read), false);
    }
}
