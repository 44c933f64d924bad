//! The bar above the footer that says which moment of the past is on view.

use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::chrome::put;
use crate::console::glyphs::{self, DOWN, LEFT, RIGHT, UP};
use crate::console::state::Console;
use crate::console::theme::Role;
use crate::text::{clock, one_line};

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (theme, area) = (&console.theme, area.inner(Margin::new(1, 0)));
    let Some(past) = &console.runs.past else {
        return put(&theme.span(Role::Muted, "Reading the run's history…").into(), area, buffer);
    };
    // As wide at every event, so that the track stays put.
    let (total, width) = (past.total.to_string(), usize::from(area.width));
    let place = format!(" event {:>digits$} of {total}", past.index + 1, digits = total.len());
    let track = width.saturating_sub(place.len() + 9).max(1);
    let before = past.index * (track - 1) / (past.total - 1).max(1);
    let bar = [
        theme.span(Role::Brand, " past "),
        theme.span(Role::Attention, format!(" {}{}", glyphs::line(UP | DOWN | RIGHT), glyphs::rule(before))),
        theme.span(Role::Attention, glyphs::RUNNING),
        theme.span(
            Role::Muted,
            format!("{}{}", glyphs::rule(track - 1 - before), glyphs::line(UP | DOWN | LEFT)),
        ),
        theme.span(Role::Title, place),
    ];
    put(&Line::from_iter(bar), area, buffer);

    let [then, now] = [past.moment.at, console.travel.present].map(|at| TimeZone::system().to_datetime(at));
    let time = then.strftime(if then.date() == now.date() { "%H:%M:%S" } else { "%b %d %H:%M:%S" });
    let since = past.moment.at.duration_since(past.run.view.created_at).unsigned_abs();
    let when = format!("{time} (+{})  ", clock(since));
    let words = Span::raw(one_line(&past.moment.words, width.saturating_sub(when.len())));
    let below = Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area };
    put(&Line::from(vec![theme.span(Role::Muted, when), words]), below, buffer);
}
