//! The query in the footer, and its matches in the text.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Modifier;
use ratatui::text::Line;

use super::chrome::typed;
use crate::console::reader::query::Query;
use crate::console::state::Console;
use crate::console::theme::Role;
use crate::text::one_line;

/// Over the focused text, which is drawn in `area`. The current match differs without colour too.
pub fn mark_matches(console: &Console, area: Rect, buffer: &mut Buffer) {
    let Some(query) = Query::new(&console.search.query).filter(|_| console.is_searching()) else { return };
    let (theme, pager) = (&console.theme, console.pager());
    let current = console.search.current.and_then(|spot| pager.in_view(spot));
    for letters in query.matches(&pager.rows, pager.width()) {
        let style = match letters.first().map(|start| (start.row, start.columns.start)) == current {
            true => theme[Role::Attention].add_modifier(Modifier::REVERSED | Modifier::BOLD),
            false => theme[Role::Attention].add_modifier(Modifier::UNDERLINED | Modifier::BOLD),
        };
        for letter in letters {
            let x = area.x.saturating_add(letter.columns.start as u16);
            let cells = Rect::new(x, area.y + letter.row as u16, letter.columns.len() as u16, 1);
            buffer.set_style(cells.intersection(area), style);
        }
    }
}

/// What starts the footer while there is a search.
pub fn prompt(console: &Console, width: usize) -> Line<'static> {
    let (theme, search) = (&console.theme, &console.search);
    let mut line = match search.typing {
        _ if !console.is_searching() => return Line::default(),
        true => typed(theme, " /", &search.query, width),
        false => theme.span(Role::Title, format!(" /{}", one_line(&search.query, width / 2))).into(),
    };
    let remark = if search.ticket.is_some() { "searching" } else { search.remark };
    line.push_span(
        theme.span(Role::Attention, if remark.is_empty() { " ".into() } else { format!("  {remark} ") }),
    );
    line
}
