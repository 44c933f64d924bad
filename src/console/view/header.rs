//! The top line: what runs, what needs the operator, and what it all costs.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::chrome::{cost, put, put_right};
use crate::console::glyphs::{self, Mark};
use crate::console::state::Console;
use crate::console::theme::Role;
use crate::store::event::State;
use crate::store::view::{Spend, word};
use crate::text::one_line;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let theme = &console.theme;
    let mut left = Line::from(theme.span(Role::Brand, " watchdeck "));
    if console.is_scripted() {
        left.push_span(theme.span(Role::Attention, "  scripted agent"));
    }
    let room = usize::from(area.width).saturating_sub(left.width());
    let width =
        |figures: &[(u8, Span)]| figures.iter().map(|(_, figure)| figure.width() + 2).sum::<usize>() + 1;
    let project = console.library.project.file_name().unwrap_or_default().to_string_lossy();
    let whole =
        Some(figures(console, false)).filter(|whole| width(whole) + project.len().min(16) + 2 <= room);
    let mut figures = whole.unwrap_or_else(|| figures(console, true));
    while width(&figures) > room {
        let Some(least) = (0..figures.len()).max_by_key(|index| figures[*index].0) else { break };
        figures.remove(least);
    }
    let spare = room.saturating_sub(width(&figures) + 1);
    if spare >= 4 {
        left.spans.insert(1, theme.span(Role::Title, format!(" {}", one_line(&project, spare))));
    }
    put(&left, area, buffer);
    let spaced = figures.into_iter().flat_map(|(_, figure)| [Span::raw("  "), figure]);
    put_right(&spaced.chain([Span::raw(" ")]).collect(), area, buffer);
}

/// In order, each with a rank: on a narrow screen the highest go first.
fn figures(console: &Console, is_short: bool) -> Vec<(u8, Span<'static>)> {
    let (theme, runs) = (&console.theme, &console.runs);
    let tally = |n: usize, (glyph, role): Mark, what: &str| {
        theme.span(
            role,
            if n > 0 { format!("{glyph} {n} {what}").trim_end().to_owned() } else { String::new() },
        )
    };
    let in_state = |state| {
        tally(
            runs.statuses().filter(|run| run.state == state).count(),
            glyphs::of_run(state),
            &if is_short { String::new() } else { word(state) },
        )
    };
    let questions = runs.questions().count();
    let mut spend = Spend::default();
    runs.statuses().for_each(|status| spend.add(status.spend()));
    let isolation = runs
        .current()
        .map(|run| format!("{}{}", if is_short { "" } else { "isolation: " }, word(run.view.isolation)));
    let figures = [
        (1, in_state(State::Running)),
        (
            0,
            tally(
                questions,
                glyphs::of_run(State::Waiting),
                if questions == 1 { "needs you" } else { "need you" },
            ),
        ),
        (2, in_state(State::Paused)),
        (2, in_state(State::Interrupted)),
        (
            3,
            Span::raw(if spend.tokens > 0 {
                format!("{} {}", spend.token_count(), if is_short { "tok" } else { "tokens" })
            } else {
                String::new()
            }),
        ),
        (3, Span::raw(cost(&spend))),
        (2, theme.span(Role::Muted, isolation.unwrap_or_default())),
    ];
    figures.into_iter().filter(|(_, figure)| figure.width() > 0).collect()
}
