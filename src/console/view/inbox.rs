//! The list of the open questions of all runs.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::{Line, Span};

use super::chrome::{Panel, first_shown, highlight, put_rows, say, share, thumb, title};
use crate::console::glyphs;
use crate::console::layout::inside;
use crate::console::state::inbox::QuestionId;
use crate::console::state::{Console, Pane};
use crate::console::theme::Role;
use crate::text::one_line;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let theme = &console.theme;
    let questions = console.listed_questions();
    let mut panel = Panel::of(console, Pane::Inbox, title(console, Pane::Inbox, "Inbox"));
    if !questions.is_empty() {
        panel = panel.note(theme.span(Role::Attention, format!("{} open", questions.len())));
    }
    let inner = panel.draw(area, buffer);
    if questions.is_empty() {
        return say(theme, Role::Muted, "Nothing needs you.", inner, buffer);
    }
    let (selected, first, room, height) = window(console, area);
    let width = usize::from(inner.width).saturating_sub(2);
    for (place, (run, question)) in questions.iter().skip(first).take(room).enumerate() {
        let item = Rect { y: inner.y + height * place as u16, height, ..inner };
        let headline =
            Span::raw(format!(" {}", one_line(&question.headline().replace(['`', '*'], ""), width)));
        let rows = [
            Line::from(vec![theme.span(Role::Attention, glyphs::QUESTION), headline]),
            theme.span(Role::Muted, format!("  {}", one_line(&console.runs.title(run), width))).into(),
        ];
        put_rows(&rows, item, buffer);
        if selected == Some(first + place) {
            highlight(theme, item.outer(Margin::new(1, 0)), buffer);
        }
    }
    thumb(theme, share(first, questions.len(), room), area, buffer);
}

/// The opened question, the first in view, how many fit, and the rows of each.
fn window(console: &Console, list: Rect) -> (Option<usize>, usize, usize, u16) {
    let opened = console.inbox.selected.as_ref().filter(|_| console.focus == Pane::Inbox);
    let selected = console
        .runs
        .questions()
        .position(|(run, question)| opened.is_some_and(|opened| opened.is(run, question)));
    let (rows, count) = (inside(list).height, console.listed_questions().len());
    let height = if 2 * count <= usize::from(rows) { 2 } else { 1 };
    let room = usize::from(rows / height);
    (selected, first_shown(selected.unwrap_or(0), count, room), room, height)
}

pub fn question_at(console: &Console, at: Position) -> Option<QuestionId> {
    let (_, first, room, height) = window(console, console.areas.inbox);
    let place = usize::from(at.y.checked_sub(console.areas.inbox.y + 1)? / height);
    let (run, question) = console.listed_questions().into_iter().skip(first).take(room).nth(place)?;
    Some(QuestionId::of(run, question))
}
