//! Clicks choose and the wheel scrolls. Neither answers a question or confirms a dialog.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use crate::console::actions::{Action, Scope};
use crate::console::layout::{preview_parts, question_parts};
use crate::console::state::timeline::Move;
use crate::console::state::{Console, Dialog, Pane, Toast};
use crate::console::view::{graph, inbox, launcher, palette, preview, question, runs, timeline};

const WHEEL_ROWS: isize = 3;

impl Console {
    pub(super) fn point(&mut self, event: MouseEvent) {
        let at = Position::new(event.column, event.row);
        match event.kind {
            // A problem covers what would be hit.
            MouseEventKind::Down(MouseButton::Left) => match self.toast.take() {
                Some(Toast::Trouble(_)) => {}
                _ => self.click(at),
            },
            MouseEventKind::ScrollUp => self.wheel(at, Action::Up, -WHEEL_ROWS),
            MouseEventKind::ScrollDown => self.wheel(at, Action::Down, WHEEL_ROWS),
            _ => {}
        }
    }

    fn click(&mut self, at: Position) {
        let areas = self.areas;
        if let Some(open) = &mut self.palette {
            let Some(index) = palette::match_at(open, areas.body, at) else { return self.palette = None };
            open.cursor = index;
            return self.act_in_palette(Action::Accept);
        }
        if self.dialog == Some(Dialog::Launcher) {
            return launcher::choice_at(self, at).map_or((), |choice| self.choose_in_launcher(choice));
        }
        if self.dialog.is_some() || self.runs.entries.is_empty() {
            return;
        }
        if self.inbox.writing || self.search.typing || self.runs.filtering {
            // Whoever is typing may not have meant the click, and their next letter must not be a key.
            return;
        }
        if let Some(event) = timeline::event_at(self, at) {
            self.scrub(Move::To(event));
        } else if areas.runs.contains(at) {
            self.runs.selected = runs::run_at(self, at).or(self.runs.selected.take());
            self.focus = Pane::Runs;
        } else if areas.inbox.contains(at) {
            match inbox::question_at(self, at) {
                Some(question) => self.open_question(Some(question)),
                None if self.focus == Pane::Inbox => {}
                None => self.open_inbox(),
            }
            self.focus = Pane::Inbox;
        } else if areas.question.contains(at) {
            self.inbox.evidence_index = question::evidence_at(self, at).unwrap_or(self.inbox.evidence_index);
        } else if areas.graph.contains(at) {
            if let Some(key) = graph::step_at(self, at) {
                (self.graph.selected, self.graph.pinned) = (key, true);
            }
            self.focus = Pane::Graph;
        } else if areas.preview.contains(at) {
            self.preview.tab = preview::tab_at(self, at).unwrap_or(self.preview.tab);
            self.focus = Pane::Preview;
        } else if let Some(step) = self.sibling().filter(|_| areas.sibling.contains(at)) {
            (self.graph.selected, self.graph.pinned, self.focus) = (step.key.clone(), true, Pane::Preview);
        }
    }

    fn wheel(&mut self, at: Position, direction: Action, rows: isize) {
        let areas = self.areas;
        let has_activity = !self.preview.activity.rows.is_empty();
        let [_, _, activity] = preview_parts(areas.preview, self.preview.banner.len(), has_activity);
        let [_, evidence, _] = question_parts(areas.question, self.inbox.asked.len(), self.inbox.note_rows());
        match self.scope() {
            Scope::Palette => self.act_in_palette(direction),
            Scope::Sheet => (0..WHEEL_ROWS).for_each(|_| self.act(direction)),
            Scope::Review => self.review.text.scroll(rows),
            _ if self.dialog.is_some() => {}
            _ if areas.timeline.contains(at) && rows < 0 => self.scrub(Move::Back { is_far: false }),
            _ if areas.timeline.contains(at) => self.scrub(Move::Forward { is_far: false }),
            _ if activity.contains(at) => self.preview.activity.scroll(rows),
            _ if areas.preview.contains(at) => self.preview.pager.scroll(rows),
            _ if areas.sibling.contains(at) => self.sibling_stream.scroll(rows),
            _ if areas.checks.contains(at) => self.checks.scroll(rows),
            _ if areas.graph.contains(at) => self.act_in_graph(direction),
            _ if evidence.contains(at) && !self.options().is_empty() => self.act_in_inbox(direction),
            _ if areas.question.contains(at) => self.inbox.evidence.scroll(rows),
            Scope::Inbox if areas.inbox.contains(at) => self.move_in_inbox(direction),
            // An open question is shown with its own run.
            _ if areas.runs.contains(at) && self.focus != Pane::Inbox => self.act_in_runs(direction),
            _ => {}
        }
    }
}
