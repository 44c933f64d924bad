//! The last lines of the selected tmux pane, in place of the preview.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Span;

use super::chrome::{Panel, dotted, fitted, put_rows, say, title};
use crate::console::glyphs;
use crate::console::reader::wrap::{Row, plain};
use crate::console::state::{Console, Pane};
use crate::console::theme::Role;
use crate::store::view::word;
use crate::text::one_line;

pub fn draw_preview(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (theme, name) = (&console.theme, title(console, Pane::Preview, "Screen"));
    let Some(pane) = console.watched_pane() else {
        let inner = Panel::of(console, Pane::Preview, name).draw(area, buffer);
        return say(theme, Role::Muted, "No tmux pane is being watched.", inner, buffer);
    };
    let until =
        console.runs.current().filter(|run| !run.has_runner).map_or(console.now, |run| run.view.updated_at);
    let note = match until.duration_since(pane.since).as_secs() / 60 {
        ..1 => word(pane.state),
        minutes => format!("{} for {minutes} min", word(pane.state)),
    };
    let heading = dotted(theme, [name, Span::raw(one_line(&pane.name, 24))]);
    let panel =
        Panel::of(console, Pane::Preview, heading).note(theme.span(glyphs::of_pane(pane.state).1, note));
    let inner = panel.draw(area, buffer);
    let width = usize::from(inner.width);

    let stall = pane.stall.iter().map(|stall| stall.detail.clone());
    let burst = pane.burst.iter().map(|(_, words)| format!("Last burst of keywords: {words}"));
    let mut rows = console.preview.banner.clone();
    let before = rows.len();
    rows.extend(stall.chain(burst).flat_map(|remark| plain(&remark, theme[Role::Attention], width)));
    rows.extend((rows.len() > before).then(Row::default));
    let hidden = (rows.len() + pane.preview.len()).saturating_sub(usize::from(inner.height));
    rows.extend(
        pane.preview.iter().skip(hidden).map(|line| fitted(theme, &[(Role::Text, line.clone())], width)),
    );
    put_rows(&rows, inner, buffer);
}
