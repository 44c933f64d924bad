//! The list of runs.

use std::time::Duration;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::text::{Line, Span};

use super::chrome::{Panel, cost, dotted, first_shown, put, put_right, say, select, share, thumb, title};
use crate::console::glyphs;
use crate::console::layout::inside;
use crate::console::outline::countdown;
use crate::console::state::runs::{Entry, parked};
use crate::console::state::{Console, Pane};
use crate::console::theme::Role;
use crate::flows;
use crate::service::review::unreviewed;
use crate::store::event::State;
use crate::store::folder::RunFolder;
use crate::store::log::fault_label;
use crate::store::view::{StepState, word};
use crate::text::{clock, one_line};

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (theme, runs) = (&console.theme, &console.runs);
    let shown = runs.shown();
    let selected = shown.iter().position(|entry| Some(&entry.folder) == runs.selected.as_ref());
    let mut heading = Line::from(title(console, Pane::Runs, "Runs"));
    if runs.filtering || !runs.filter.is_empty() {
        heading.push_span(theme.span(Role::Attention, format!(" /{}", runs.filter)));
        heading.extend(runs.filtering.then(super::caret::span));
    }
    let place = format!("{} of {}", selected.map_or(0, |index| index + 1), shown.len());
    let inner = Panel::of(console, Pane::Runs, heading).remark(place).draw(area, buffer);
    if inner.is_empty() {
        return;
    }
    if shown.is_empty() && runs.reading.is_empty() {
        return say(theme, Role::Muted, "No run matches.", inner, buffer);
    }

    let (height, room, first) = window(console, &shown);
    for (place, entry) in shown.iter().skip(first).take(room).enumerate() {
        let item = Rect { y: inner.y + place as u16 * height, height, ..inner };
        draw_entry(console, entry, item, buffer);
        if selected == Some(first + place) {
            select(theme, console.focus == Pane::Runs, item.outer(Margin::new(1, 0)), buffer);
        }
    }
    thumb(theme, share(first, shown.len(), room), area, buffer);
}

/// The rows of an entry, how many entries fit, and the first of them.
fn window(console: &Console, shown: &[&Entry]) -> (u16, usize, usize) {
    let rows = inside(console.areas.runs).height;
    let height = if rows >= 16 || 2 * shown.len() <= usize::from(rows) { 2 } else { 1 };
    let selected = shown.iter().position(|entry| Some(&entry.folder) == console.runs.selected.as_ref());
    let room = usize::from(rows / height);
    (height, room, first_shown(selected.unwrap_or(0), shown.len(), room))
}

pub fn run_at(console: &Console, at: Position) -> Option<RunFolder> {
    let (height, ..) = window(console, &console.runs.shown());
    let place = at.y.checked_sub(console.areas.runs.y + 1)? / height;
    in_view(console).get(usize::from(place)).map(|entry| entry.folder.clone())
}

pub fn in_view(console: &Console) -> Vec<&Entry> {
    let shown = console.runs.shown();
    let (_, room, first) = window(console, &shown);
    shown.into_iter().skip(first).take(room).collect()
}

fn draw_entry(console: &Console, entry: &Entry, area: Rect, buffer: &mut Buffer) {
    let theme = &console.theme;
    let (status, now) = console.listed(entry);
    let ((glyph, role), name, state, details) = match status {
        Ok(status) => {
            let state = if status.reminders().is_empty() { status.state } else { State::Waiting };
            let done = status.steps.iter().filter(|step| step.state == StepState::Done).count();
            let since = |then| Duration::try_from(now.duration_since(then)).unwrap_or_default();
            let (brief, state_word) = match state {
                State::Running => (format!("{done}/{}", status.steps.len()), clock(since(status.created_at))),
                State::Waiting if !status.reminders().is_empty() => (String::new(), "needs you".to_owned()),
                State::Done => match unreviewed(status) {
                    0 => (age(since(status.updated_at)), word(state)),
                    changes => (age(since(status.updated_at)), format!("{changes} to review")),
                },
                _ => (String::new(), word(state)),
            };
            let view = console.runs.followed.get(&entry.folder).map(|run| &run.view);
            let brief = match view.and_then(|view| countdown(view, console.playback.present)) {
                Some(left) => format!("next {}", clock(left)),
                // A heartbeat's steps have no end to count towards.
                None if flows::find(&status.kind).is_some_and(|workflow| workflow.is_endless)
                    && state == State::Running =>
                {
                    String::new()
                }
                None => brief,
            };
            let reset =
                view.and_then(|view| parked(view, console.playback.present).map(|(_, left)| left).min());
            let brief = reset.map_or(brief, |left| format!("{} {}", glyphs::HELD, clock(left)));
            let spend = status.spend();
            let spent = spend.cost_usd().map_or_else(|| spend.token_count(), |_| cost(&spend));
            let spent = if spend.tokens > 0 { spent } else { String::new() };
            (
                glyphs::of_run(state),
                status.fork.as_ref().map_or(status.title.clone(), |_| format!("Fork: {}", status.title)),
                brief,
                vec![state_word, one_line(&status.workflow, 16), spent],
            )
        }
        Err(problems) => {
            let brief = if area.height > 1 { "" } else { fault_label(problems) };
            (
                (glyphs::WARNING, Role::Failure),
                entry.folder.slug(),
                brief.to_owned(),
                vec![fault_label(problems).to_owned()],
            )
        }
    };
    let name = one_line(
        &console.runs.in_project(&entry.folder, &name),
        usize::from(area.width).saturating_sub(2 + state.chars().count() + usize::from(!state.is_empty())),
    );
    put(&Line::from(vec![theme.span(role, glyph), Span::raw(format!(" {name}"))]), area, buffer);
    put_right(&theme.span(Role::Muted, state).into(), area, buffer);

    let below =
        Rect { x: area.x + 2, y: area.y + 1, width: area.width.saturating_sub(2), height: area.height - 1 };
    let line =
        |parts: usize| dotted(theme, details[..parts].iter().map(|part| theme.span(Role::Muted, part)));
    let fitting = (1..=details.len()).rev().map(line).find(|line| line.width() <= usize::from(below.width));
    put(&fitting.unwrap_or_default(), below, buffer);
}

/// Coarse, because no timer keeps it up to date.
fn age(span: Duration) -> String {
    match span.as_secs() / 3600 {
        0 => String::new(),
        hours @ 1..48 => format!("{hours}h"),
        hours => format!("{}d", hours / 24),
    }
}
