//! The stream of the agent beside the selected one.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::chrome::{Panel, dotted, put_cursor, put_rows};
use crate::console::state::Console;
use crate::console::theme::Role;
use crate::text::one_line;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (theme, rows) = (&console.theme, &console.sibling_stream.rows);
    let Some(step) = console.sibling() else { return };
    let name = theme.span(Role::Muted, one_line(step.output.as_ref().unwrap_or(&step.key), 24));
    let title = console.runs.current().and_then(|run| run.view.label_of(&step.key)).unwrap_or(&step.role);
    let panel = Panel::new(theme, Role::Border, one_line(title, 24));
    let inner = panel.note(dotted(theme, [name, theme.span(Role::Running, "live")])).draw(area, buffer);
    put_rows(rows, inner, buffer);
    put_cursor(theme, rows, inner, buffer);
}
