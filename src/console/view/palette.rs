//! The command palette, over the panes.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::Line;

use super::chrome::{Panel, first_shown, fitted, highlight, put, put_right, say, share, thumb, typed};
use crate::console::layout::{dialog, inside};
use crate::console::state::Console;
use crate::console::state::palette::{Palette, Target};
use crate::console::theme::Role;

const WIDTH: u16 = 66;
const TALLEST: usize = 27;
/// The borders and the query.
const FRAME: usize = 3;

pub fn draw(console: &Console, body: Rect, buffer: &mut Buffer) {
    let (theme, Some(palette)) = (&console.theme, &console.palette) else { return };
    let matches = palette.matches();
    let (area, list, first) = lay_out(palette, matches.len(), body);

    let place = format!("{} of {}", (palette.cursor + 1).min(matches.len()), matches.len());
    let inner = Panel::dialog(theme, "Commands and runs").remark(place).over(body, area, buffer);
    let mut query = typed(theme, ": ", &palette.query, usize::from(inner.width));
    query.extend(palette.query.is_empty().then(|| theme.span(Role::Muted, "type a few letters")));
    put(&query, inner, buffer);
    if matches.is_empty() {
        say(theme, Role::Muted, "No command or run matches.", list, buffer);
    }
    for ((index, item), row) in matches.iter().enumerate().skip(first).zip(list.rows()) {
        let ((glyph, role), note_role) = match item.target {
            Target::Action(_) => ((" ", Role::Text), Role::Accent),
            Target::Run(_, mark) => (mark, Role::Muted),
        };
        let note = Line::from(theme.span(note_role, &item.note));
        let label = [(role, format!("{glyph} ")), (Role::Text, item.label.clone())];
        put(&fitted(theme, &label, usize::from(row.width).saturating_sub(note.width() + 2)), row, buffer);
        put_right(&note, row, buffer);
        if index == palette.cursor {
            highlight(theme, row.outer(Margin::new(1, 0)), buffer);
        }
    }
    thumb(theme, share(first, matches.len(), usize::from(list.height)), area, buffer);
}

/// Which of the matches is drawn `at` that place.
pub fn match_at(palette: &Palette, body: Rect, at: Position) -> Option<usize> {
    let (_, list, first) = lay_out(palette, palette.matches().len(), body);
    list.contains(at).then(|| first + usize::from(at.y - list.y))
}

/// The box, its list, and the first match in view. The top stays put as the list shrinks.
fn lay_out(palette: &Palette, matches: usize, body: Rect) -> (Rect, Rect, usize) {
    let whole = dialog(body, WIDTH, (palette.items.len() + FRAME).min(TALLEST));
    let area = Rect { height: (matches.max(1) + FRAME).min(usize::from(whole.height)) as u16, ..whole };
    let inner = inside(area);
    let list = Rect { y: inner.y + 1, height: inner.height.saturating_sub(1), ..inner };
    (area, list, first_shown(palette.cursor, matches, usize::from(list.height)))
}
