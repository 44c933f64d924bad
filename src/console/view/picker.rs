//! The names that a selection offers, to be ticked.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::chrome::{Panel, first_shown, highlight, put, share, thumb};
use crate::console::glyphs;
use crate::console::state::Console;
use crate::console::theme::Role;
use crate::text::one_line;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (theme, options, ticked) = (&console.theme, console.options(), console.ticked());
    let tally = theme.span(Role::Accent, format!("{} of {} ticked", ticked.len(), options.len()));
    let inner = Panel::new(theme, Role::Border, "Choose").note(tally).draw(area, buffer);
    let (cursor, room) = (console.inbox.cursor, usize::from(inner.height));
    let first = first_shown(cursor, options.len(), room);
    for ((index, name), row) in options.iter().enumerate().skip(first).zip(inner.rows()) {
        let (role, tick) =
            if ticked.contains(&name.as_str()) { (Role::Success, glyphs::DONE) } else { (Role::Muted, " ") };
        let name = Span::raw(one_line(name, usize::from(inner.width).saturating_sub(4)));
        put(&Line::from(vec![theme.span(role, format!("[{tick}] ")), name]), row, buffer);
        if index == cursor {
            highlight(theme, row.outer(Margin::new(1, 0)), buffer);
        }
    }
    thumb(theme, share(first, options.len(), room), area, buffer);
}
