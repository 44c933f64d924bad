//! Answering safely. A question is opened only by the operator, and a key answers it only if it was
//! typed after the evidence had been on screen, and the keyboard quiet, for a moment.

use std::time::Instant;

use super::{cycle, moved};
use crate::console::actions::{Action, choice_keys, key_of};
use crate::console::jobs::Job;
use crate::console::layout::{inside, question_parts};
use crate::console::state::inbox::{GUARD, Inbox, QuestionId};
use crate::console::state::{Console, Pane, Toast, editor};
use crate::console::view::question::asked_rows;
use crate::console::view::{caret, checks};

/// The choice whose note is the ticked names.
const SELECT: &str = "select";

impl Inbox {
    pub fn disarm(&mut self) {
        (self.armed_at, self.armed) = (None, false);
    }

    /// A letter that answered nothing may be the middle of a sentence meant for another window.
    pub fn hold_off(&mut self, typed_at: Instant) {
        self.armed_at = self.armed_at.map(|armed_at| armed_at.max(typed_at + GUARD));
    }
}

impl Console {
    pub(super) fn open_question(&mut self, question: Option<QuestionId>) {
        self.search = Default::default();
        let inbox = &mut self.inbox;
        if let Some(question) = &question {
            inbox.notes.entry(question.subject()).or_insert_with(|| editor(""));
            self.runs.selected = Some(question.run.clone());
        }
        (inbox.selected, inbox.evidence_index, inbox.cursor) = (question, 0, 0);
        inbox.evidence.show(None, false);
        inbox.disarm();
    }

    pub(super) fn open_inbox(&mut self) {
        let of_selected_run =
            self.runs.questions().find(|(run, _)| Some(*run) == self.runs.selected.as_ref());
        let question = of_selected_run.or_else(|| self.runs.questions().next());
        self.open_question(question.map(|(run, question)| QuestionId::of(run, question)));
        self.focus = Pane::Inbox;
    }

    pub(super) fn prepare_inbox(&mut self) {
        let area = self.areas.question;
        let question = self.question().filter(|_| !area.is_empty());
        let width = usize::from(inside(area).width);
        let asked = question.map(|(_, question)| asked_rows(self, question, width));
        let has_evidence = question.is_some_and(|(_, question)| !question.evidence.is_empty());
        let rejection = question.filter(|(_, question)| question.reason.starts_with("attempts:")).and_then(
            |(_, question)| {
                checks::rejection(self, &question.evidence.get(self.inbox.evidence_index)?.name, width)
            },
        );
        let evidence = has_evidence.then(|| self.evidence_file()).flatten();
        let is_awaited = has_evidence && evidence.is_none();

        let is_covered = self.dialog.is_some()
            || self.palette.is_some()
            || self.is_searching()
            || matches!(self.toast, Some(Toast::Trouble(_)));
        let inbox = &mut self.inbox;
        inbox.asked = asked.unwrap_or_default();
        inbox.evidence.show(evidence, false);
        let [_, evidence, _] = question_parts(area, inbox.asked.len(), inbox.note_rows());
        match rejection {
            Some(rows) => inbox.evidence.fit_rows_to(rows, inside(evidence).as_size()),
            None => inbox.evidence.fit_to(inside(evidence).as_size(), &self.theme),
        }
        inbox.on_screen =
            !inbox.asked.is_empty() && !inside(evidence).is_empty() && !is_covered && !is_awaited;
        if !inbox.on_screen {
            inbox.disarm();
        }
        inbox.armed = inbox.armed_at.is_some_and(|at| at <= Instant::now());
        let cursor = caret::style(inbox.writing);
        inbox.note_mut().into_iter().for_each(|note| note.set_cursor_style(cursor));
    }

    /// The frame reached the terminal `at` this moment.
    pub fn drawn(&mut self, at: Instant) {
        if self.inbox.on_screen {
            self.inbox.armed_at.get_or_insert(at + GUARD);
        }
    }

    pub(super) fn choose(&mut self, key: &str, typed_at: Instant) {
        let Some((run, question)) = self.question() else { return };
        let Some(index) = choice_keys(&question.choices).iter().position(|known| known == key) else {
            return;
        };
        if self.inbox.answering || self.inbox.armed_at.is_none_or(|armed_at| typed_at < armed_at) {
            self.toast = Some(Toast::News(match self.is_searching() {
                true => format!("End the search with {} before you answer", key_of(Action::EndSearch)),
                false => "That key came too soon to count as an answer".to_owned(),
            }));
            return;
        }
        let (question, choice) = (QuestionId::of(run, question), question.choices[index].clone());
        let note = match self.ticked() {
            _ if choice != SELECT || self.options().is_empty() => {
                self.inbox.note().map(|note| note.lines().join("\n")).unwrap_or_default()
            }
            ticked if ticked.is_empty() => {
                return self.toast =
                    Some(Toast::News(format!("Tick a name with {} first", key_of(Action::Tick))));
            }
            ticked => ticked.join("\n"),
        };
        self.jobs.push(Job::Answer { question, choice, note });
        self.inbox.answering = true;
    }

    pub(super) fn answered(&mut self, question: QuestionId, choice: &str, recorded: Result<(), String>) {
        self.inbox.answering = false;
        self.runs.stale.insert(question.run.clone());
        if let Err(problem) = recorded {
            return self.toast = Some(Toast::Trouble(problem));
        }
        self.toast = Some(Toast::News(format!("Answered `{choice}`: {}", self.runs.title(&question.run))));
        if self.inbox.selected.as_ref() != Some(&question) || self.focus != Pane::Inbox || self.inbox.writing
        {
            return;
        }
        self.inbox.notes.remove(&question.subject());
        self.inbox.ticks.remove(&question.subject());
        let next = self.runs.questions().find(|(run, other)| !question.is(run, other));
        self.open_question(next.map(|(run, question)| QuestionId::of(run, question)));
        if self.inbox.selected.is_none() {
            self.show_run(question.run);
        }
    }

    pub(super) fn act_in_inbox(&mut self, action: Action) {
        let files = self.question().map_or(0, |(_, question)| question.evidence.len()).max(1);
        let (options, name) = (self.options().len(), self.options().get(self.inbox.cursor).cloned());
        let inbox = &mut self.inbox;
        match action {
            Action::Tick => {
                let Some((question, name)) = inbox.selected.as_ref().zip(name) else { return };
                let ticks = inbox.ticks.entry(question.subject()).or_default();
                if !ticks.remove(&name) {
                    ticks.insert(name);
                }
            }
            Action::Up | Action::Down | Action::First | Action::Last if options > 0 => {
                inbox.cursor = moved(inbox.cursor, options, action)
            }
            Action::Back if inbox.writing => inbox.writing = false,
            Action::Back => self.focus = Pane::Runs,
            Action::WriteNote => inbox.writing = true,
            Action::Left => inbox.evidence_index = (inbox.evidence_index + files - 1) % files,
            Action::Right => inbox.evidence_index = (inbox.evidence_index + 1) % files,
            Action::First | Action::Last => inbox.evidence.jump(action == Action::Last),
            _ => self.move_in_inbox(action),
        }
    }

    pub(super) fn move_in_inbox(&mut self, action: Action) {
        let all: Vec<QuestionId> =
            self.runs.questions().map(|(run, question)| QuestionId::of(run, question)).collect();
        let index = all.iter().position(|question| Some(question) == self.inbox.selected.as_ref());
        match (index, action) {
            (Some(index), Action::Open) => self.show_run(all[index].run.clone()),
            (Some(index), Action::NextQuestion) => self.open_question(Some(cycle(&all, &all[index], 1))),
            // With nothing else to move to, the keys are more use on the evidence.
            (Some(_), _) if all.len() == 1 => {
                self.inbox.evidence.scroll(if action == Action::Up { -1 } else { 1 })
            }
            _ => {
                self.open_question(all.get(index.map_or(0, |index| moved(index, all.len(), action))).cloned())
            }
        }
    }
}
