//! Going through the landed changes, and deciding on each.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};

use memchr::memmem;

use super::moved;
use crate::console::actions::Action;
use crate::console::jobs::Job;
use crate::console::layout::inside;
use crate::console::reader::pager::Format;
use crate::console::state::review::Review;
use crate::console::state::{Console, Dialog, Toast, editor};
use crate::console::view::review::parts;
use crate::service::review::changes_with_rework;
use crate::store::event::{Decision, State};
use crate::store::folder::RunFolder;
use crate::store::view::word;

impl Console {
    pub(super) fn open_review(&mut self) {
        self.review = Review { was_opened: true, ..Review::default() };
        self.open_dialog(Dialog::Review);
    }

    pub(super) fn prepare_review(&mut self) {
        self.end_demo_in_review();
        let Some(run) = self.runs.current().filter(|_| self.dialog == Some(Dialog::Review)) else { return };
        let mut hasher = DefaultHasher::new();
        for status in self.runs.entries.iter().flat_map(|entry| &entry.status) {
            matches!(status.state, State::Failed | State::Stopped).hash(&mut hasher);
            let landed = status.tasks.iter().flatten().filter(|task| task.commit.is_some());
            landed.for_each(|task| task.review.map(|decision| decision as u8).hash(&mut hasher));
        }
        let (review, read) = (&mut self.review, Some((run.folder.clone(), hasher.finish())));
        if review.read != read {
            let mut now = changes_with_rework(&run.folder, &run.view);
            now.sort_by_cached_key(|change| {
                review.changes.iter().position(|known| known.commit == change.commit).unwrap_or(usize::MAX)
            });
            (review.changes, review.read) = (now, read);
        }
        let source = review.change().and_then(|change| match review.shows_report {
            true => Some((run.folder.sibling(&change.run).join(&change.report), Format::Markdown)),
            false => Some((run.folder.sibling(&change.run).join(change.diff.as_ref()?), Format::Diff)),
        });
        if source.as_ref().map(|(path, _)| path.as_path()) != review.text.path() {
            let patch =
                source.iter().filter(|_| !review.shows_report).flat_map(|(path, _)| fs::read(path)).next();
            (review.files, review.file) = (file_starts(&patch.unwrap_or_default()), 0);
            review.text.show(source, false);
        }
        let size = inside(parts(self, self.areas.body)[2]).as_size();
        self.review.text.fit_to(size, &self.theme);
    }

    /// Once every run of the demo is done, and the operator is in the middle of nothing.
    fn end_demo_in_review(&mut self) {
        if !self.demo || self.review.was_opened || self.scope().is_text_field() || self.dialog.is_some() {
            return;
        }
        let statuses = || self.runs.entries.iter().flat_map(|entry| &entry.status);
        let last = statuses()
            .max_by_key(|status| status.tasks.iter().flatten().filter(|task| task.commit.is_some()).count());
        if let Some(last) =
            last.filter(|_| statuses().all(|status| status.state == State::Done) && !self.is_in_past())
        {
            self.show_run(RunFolder::at(last.dir.clone()));
            self.open_review();
        }
    }

    pub(super) fn act_in_review(&mut self, action: Action) {
        let review = &mut self.review;
        let (decision, invitation) = match action {
            Action::Back => return self.dialog = None,
            Action::PageUp => return review.text.turn(-1),
            Action::PageDown => return review.text.turn(1),
            Action::First | Action::Last => return review.text.jump(action == Action::Last),
            Action::NextTab => return review.shows_report ^= true,
            Action::Left | Action::Right => {
                let way = if action == Action::Left { Action::Up } else { Action::Down };
                review.file = moved(review.file, review.files.len(), way);
                return review.text.jump_to(review.files.get(review.file).copied().unwrap_or(0), &self.theme);
            }
            _ if review.is_sending => return,
            Action::Up | Action::Down => {
                return review.selected = moved(review.selected, review.changes.len(), action);
            }
            Action::AcceptChange => return self.decide(Decision::Accept, String::new()),
            Action::Revert => (Decision::Revert, "Why? This goes into the commit, and may stay empty."),
            Action::Redo => (Decision::Redo, "What should be different this time?"),
            _ => (Decision::FollowUp, "What is still to do?"),
        };
        review.deciding = Some((decision, editor(invitation)));
    }

    pub(super) fn act_in_review_note(&mut self, action: Action) {
        let Some((decision, note)) = &self.review.deciding else { return };
        match action {
            Action::Back => self.review.deciding = None,
            _ if self.review.is_sending => {}
            _ => self.decide(*decision, note.lines().join("\n")),
        }
    }

    fn decide(&mut self, decision: Decision, note: String) {
        let Some((change, (run, ..))) = self.review.change().zip(self.review.read.clone()) else { return };
        self.jobs.push(Job::Decide {
            run: run.sibling(&change.run),
            task: change.id.clone(),
            decision,
            note,
        });
        self.review.is_sending = true;
    }

    /// A note that was refused stays, to be mended.
    pub(super) fn decided(&mut self, run: RunFolder, decision: Decision, result: Result<(), String>) {
        self.runs.stale.insert(run);
        let review = &mut self.review;
        let was_sending = std::mem::take(&mut review.is_sending);
        if let Err(problem) = result {
            return self.toast = Some(Toast::Trouble(problem));
        }
        if decision != Decision::Accept {
            self.toast =
                Some(Toast::News(format!("The {} has started, as a run of its own", word(decision))));
        }
        if was_sending {
            review.deciding = None;
            let mut others =
                (1..review.changes.len()).map(|by| (review.selected + by) % review.changes.len());
            review.selected =
                others.find(|index| review.changes[*index].review.is_none()).unwrap_or(review.selected);
        }
    }
}

fn file_starts(patch: &[u8]) -> Vec<u64> {
    let starts = memmem::find_iter(patch, b"diff --git ").filter(|at| *at == 0 || patch[at - 1] == b'\n');
    starts.map(|at| at as u64).collect()
}
