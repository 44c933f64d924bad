//! The selected step's artifact, raw output or prompt.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::chrome::{Panel, dotted, footnote, put, put_cursor, put_rows, say, thumb, title, title_at};
use super::{heartbeat, search};
use crate::console::actions::Action;
use crate::console::glyphs;
use crate::console::layout::{inside, preview_parts};
use crate::console::state::preview::Tab;
use crate::console::state::{Console, Pane};
use crate::console::theme::Role;
use crate::store::view::StepState;
use crate::text::one_line;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (theme, preview) = (&console.theme, &console.preview);
    let tabs = tabs(console);
    let about = about(console, usize::from(area.width).saturating_sub(7));
    let fits_above = tabs.width() + about.width() + 7 <= usize::from(area.width);
    let (above, below) = if fits_above { (about, Line::default()) } else { (Line::default(), about) };
    Panel::of(console, Pane::Preview, tabs).note(above).draw(area, buffer);
    footnote(theme, Line::default(), below, area, buffer);
    if preview.tab == Tab::Ticks {
        return heartbeat::draw_inside(console, inside(area), buffer);
    }
    let [banner, text, activity] =
        preview_parts(area, preview.banner.len(), !preview.activity.rows.is_empty());
    put_rows(&preview.banner, banner, buffer);
    put_rows(&preview.pager.rows, text, buffer);
    if console.focus == Pane::Preview {
        search::mark_matches(console, text, buffer);
    }
    thumb(theme, preview.pager.progress, area, buffer);

    if preview.pager.rows.is_empty() {
        say(theme, Role::Muted, why_empty(console), text, buffer);
    } else if console.is_streaming() && preview.pager.following {
        put_cursor(theme, &preview.pager.rows, text, buffer);
    }
    if !activity.is_empty() {
        let rule = theme.span(Role::Border, glyphs::rule(usize::from(activity.width)));
        put(&Line::from(vec![theme.span(Role::Title, "Activity "), rule]), activity, buffer);
        let below = Rect { y: activity.y + 1, height: activity.height - 1, ..activity };
        buffer.set_style(below, theme[Role::Muted]);
        put_rows(&preview.activity.rows, below, buffer);
    }
}

pub fn tab_at(console: &Console, at: Position) -> Option<Tab> {
    let tabs = fitting_tabs(console);
    title_at(console.areas.preview, tabs.iter().map(|(_, name)| *name), at).map(|index| tabs[index].0)
}

fn tabs(console: &Console) -> Line<'static> {
    let theme = &console.theme;
    let tab = |(tab, name)| {
        if tab == console.preview.tab {
            title(console, Pane::Preview, name).patch_style(Style::new().bold().underlined())
        } else {
            theme.span(Role::Muted, name)
        }
    };
    dotted(theme, fitting_tabs(console).into_iter().map(tab))
}

/// As many as fit, with the one on view among them.
fn fitting_tabs(console: &Console) -> Vec<(Tab, &'static str)> {
    let (mut all, room) = (console.tabs(), usize::from(console.areas.preview.width));
    while all.len() > 1 && all.iter().map(|(_, name)| name.len() + 3).sum::<usize>() >= room {
        let is_last = all.last().is_some_and(|(tab, _)| *tab == console.preview.tab);
        all.remove(if is_last { 0 } else { all.len() - 1 });
    }
    all
}

/// Whose text it is, in as much detail as fits.
fn about(console: &Console, room: usize) -> Line<'static> {
    let theme = &console.theme;
    if matches!(console.preview.tab, Tab::Checks | Tab::Ticks) {
        return Line::default();
    }
    let Some(step) = console.step().filter(|_| console.document().is_none()) else {
        return theme.span(Role::Muted, one_line(console.document().unwrap_or_default(), 48)).into();
    };
    let live = match (console.is_streaming(), console.preview.pager.following) {
        (true, true) => theme.span(Role::Running, "live"),
        (true, false) => theme.span(Role::Attention, "scrolled"),
        (false, _) => Span::default(),
    };
    let attempt = if step.attempts > 1 { format!("attempt {}", step.attempts) } else { String::new() };
    let name = step.output.as_ref().unwrap_or(&step.key);
    let parts = [name, &attempt, step.model.as_ref().unwrap_or(&String::new())]
        .map(|part| theme.span(Role::Muted, one_line(part, 48)));
    let line = |kept: usize| dotted(theme, parts[..kept].iter().cloned().chain([live.clone()]));
    (0..=parts.len()).rev().map(line).find(|line| line.width() <= room).unwrap_or_default()
}

fn why_empty(console: &Console) -> &'static str {
    match console.step().map(|step| step.state) {
        _ if console.preview.tab == Tab::Checks => "",
        None if console.task().is_none() && console.offers(Action::Unfold) => {
            "Unfold this row to read what is in it."
        }
        None if console.task().is_some() => "No agent has worked on this task.",
        _ if console.runs.past.is_some() && console.document().is_some() => {
            "No copy of this file is kept from that moment."
        }
        Some(StepState::Running) if console.runs.past.is_some() => "The agent had said nothing yet.",
        _ if console.document().is_some() => "Nothing is written here yet.",
        None => "",
        Some(StepState::Skipped) => "This step was skipped: its condition does not hold.",
        Some(StepState::Pending) => "This step has not started.",
        Some(StepState::Running) => "Waiting for the agent's first words…",
        Some(StepState::Done) => "There is nothing here.",
        Some(_) => "The agent wrote nothing.",
    }
}
