//! The bottom line, with the keys that work now, and messages that stay until the next key.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::chrome::{Panel, put, put_rows};
use super::search;
use crate::console::actions::{Action, Binding};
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
    let mut line = search::prompt(console, room / 2);
    let offered = console.keyed_offers().into_iter().filter(|(_, binding)| !binding.hint.is_empty());
    let mut hints: Vec<(&str, &Binding)> =
        offered.filter_map(|(key, binding)| Some((key?, binding))).collect();
    let width = |hints: &[(&str, &Binding)]| {
        hints.iter().map(|(key, binding)| key.width() + binding.hint.len() + 3).sum::<usize>()
    };
    while line.width() + width(&hints) > room {
        use Action::{Back, Brief, EndSearch, Help, Palette, Quit};
        let is_spare = |(_, binding): &(&str, &Binding)| match binding.action {
            Palette | Quit => console.is_searching(),
            // It is what an operator comes back to a night's work for.
            Brief => !console.has_heartbeat() || console.is_searching(),
            action => !matches!(action, Help | Back | EndSearch),
        };
        let Some(last) = hints.iter().rposition(is_spare) else { break };
        hints.remove(last);
    }
    line.extend(hints.iter().flat_map(|(key, binding)| {
        let key = Span::styled(format!(" {key}"), theme[Role::Accent].bold());
        [key, theme.span(Role::Muted, format!(" {} ", binding.hint))]
    }));
    put(&line, area, buffer);
}

/// A problem lies over the bottom of the panes, whole.
pub fn draw_trouble(console: &Console, body: Rect, buffer: &mut Buffer) {
    let Some(Toast::Trouble(problem)) = &console.toast else { return };
    let theme = &console.theme;
    let rows = plain(problem, Style::new(), usize::from(inside(body).width));
    let height = (rows.len() + 2).min(usize::from(body.height)) as u16;
    let area = Rect { y: body.bottom() - height, height, ..body };
    let panel = Panel::new(theme, Role::Failure, theme.span(Role::Failure, "Problem"));
    let inner = panel.remark("any key closes this").float(area, buffer);
    put_rows(&rows, inner, buffer);
}
