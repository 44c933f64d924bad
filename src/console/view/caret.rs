//! Where typing goes. The terminal's own cursor is put there, since an input method composes at that place.
//!
//! A text area does not tell how far it has scrolled, but styles the cell of its caret. So the field that has the
//! keyboard marks that cell, and the mark is taken off the finished frame. What covers the field covers the mark.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use ratatui::widgets::Widget;
use ratatui_textarea::TextArea;

/// No theme can ask for it.
const MARK: Modifier = Modifier::RAPID_BLINK;
/// For the line that the caret is in, while a text area is drawn.
pub const LINE: Style = Style::new().add_modifier(Modifier::SLOW_BLINK);

/// For a text area's cursor.
pub fn style(has_keyboard: bool) -> Style {
    if has_keyboard { Style::new().add_modifier(MARK) } else { Style::new() }
}

/// For the end of a field of one line.
pub fn span() -> Span<'static> {
    Span::styled(" ", style(true))
}

/// A text area draws no caret after a row that is exactly full. It then goes on the padding beside that row.
pub fn draw_text_area(editor: &TextArea, area: Rect, buffer: &mut Buffer) {
    editor.render(area, buffer);
    let with = |mark| area.positions().filter(|at| buffer[*at].modifier.contains(mark)).last();
    let is_missing = editor.cursor_style() == style(true) && with(MARK).is_none();
    if let Some(end) = with(LINE.add_modifier).filter(|_| is_missing) {
        buffer.set_style(Rect::new(area.right(), end.y, 1, 1), style(true));
    }
    area.positions().for_each(|at| buffer[at].modifier.remove(LINE.add_modifier));
}

pub fn take(buffer: &mut Buffer) -> Option<Position> {
    let first = buffer.content.iter().position(|cell| cell.modifier.contains(MARK))?;
    buffer.content[first..].iter_mut().for_each(|cell| cell.modifier.remove(MARK));
    Some(buffer.pos_of(first).into())
}
