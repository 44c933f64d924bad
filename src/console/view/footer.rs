//! The bottom line, with the keys that work now, and messages that stay until the next key.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::chrome::{Panel, put, put_rows};
use crate::console::actions::{Action, Binding, bindings};
use crate::console::layout::inside;
use crate::console::reader::wrap::plain;
use crate::console::state::{Console, Toast};
use crate::console::theme::Role;
use crate::text::one_line;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (theme, room) = (&console.theme, usize::from(area.width));
    if let Some(Toast::News(news)) = &console.toast {
        return put(&theme.span(Role::Accent, format!(" {}", one_line(news, room))).into(), area, buffer);
    }
    let mut hints: Vec<&Binding> = bindings(console.scope())
        .filter(|binding| !binding.hint.is_empty() && console.offers(binding.action))
        .collect();
    let width =
        |hints: &[&Binding]| hints.iter().map(|hint| hint.keys[0].len() + hint.hint.len() + 3).sum::<usize>();
    while width(&hints) > room {
        let is_spare = |hint: &&Binding| !matches!(hint.action, Action::Help | Action::Quit | Action::Back);
        let Some(last) = hints.iter().rposition(is_spare) else { break };
        hints.remove(last);
    }
    let spans = hints.iter().flat_map(|hint| {
        let key = Span::styled(format!(" {}", hint.keys[0]), theme[Role::Accent].bold());
        [key, theme.span(Role::Muted, format!(" {} ", hint.hint))]
    });
    put(&spans.collect::<Line>(), area, buffer);
}

/// A problem lies over the bottom of the panes, whole.
pub fn draw_trouble(console: &Console, body: Rect, buffer: &mut Buffer) {
    let Some(Toast::Trouble(problem)) = &console.toast else { return };
    let theme = &console.theme;
    let rows = plain(problem, Style::new(), usize::from(inside(body).width));
    let height = (rows.len() + 2).min(usize::from(body.height)) as u16;
    let area = Rect { y: body.bottom() - height, height, ..body };
    let panel = Panel::new(theme, Role::Failure, theme.span(Role::Failure, "Problem"));
    let inner = panel.note(theme.span(Role::Muted, "any key closes this")).float(area, buffer);
    put_rows(&rows, inner, buffer);
}
