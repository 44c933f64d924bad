//! The bar above the footer that says which moment of the past is on view.

use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::{Line, Span};

use super::chrome::put;
use crate::console::glyphs::{self, DOWN, LEFT, RIGHT, UP};
use crate::console::state::Console;
use crate::console::state::timeline::Past;
use crate::console::theme::Role;
use crate::text::{clock, one_line};

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (theme, area) = (&console.theme, area.inner(Margin::new(1, 0)));
    let Some(past) = &console.runs.past else {
        return put(&theme.span(Role::Muted, "Reading the run's history…").into(), area, buffer);
    };
    let (place, width) = (place(past), usize::from(area.width));
    let track = usize::from(track(past, area).width);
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

    let [then, now] = [past.moment.at, console.playback.present].map(|at| TimeZone::system().to_datetime(at));
    let time = then.strftime(if then.date() == now.date() { "%H:%M:%S" } else { "%b %d %H:%M:%S" });
    let since = past.moment.at.duration_since(past.run.view.created_at).try_into().unwrap_or_default();
    let when = format!("{time} (+{})  ", clock(since));
    let words = Span::raw(one_line(&past.moment.words, width.saturating_sub(when.len())));
    let below = Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area };
    put(&Line::from(vec![theme.span(Role::Muted, when), words]), below, buffer);
}

/// The event that a click on the track asks for.
pub fn event_at(console: &Console, at: Position) -> Option<usize> {
    let past = console.runs.past.as_ref()?;
    let track = track(past, console.areas.timeline.inner(Margin::new(1, 0)));
    let share = |x: u16| f64::from(x - track.x) / f64::from(track.width - 1).max(1.0);
    track.contains(at).then(|| (share(at.x) * (past.total - 1) as f64).round() as usize)
}

/// As wide at every event, so that the track stays put.
fn place(past: &Past) -> String {
    format!(" event {:>digits$} of {}", past.index + 1, past.total, digits = past.total.to_string().len())
}

fn track(past: &Past, bar: Rect) -> Rect {
    const BEFORE: u16 = 8;
    let width = bar.width.saturating_sub(BEFORE + 1 + place(past).len() as u16).max(1);
    Rect { x: bar.x + BEFORE, width, height: 1, ..bar }
}
