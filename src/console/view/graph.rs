//! The graph pane: the selected run's diagram, with where the run stands.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};

use super::chrome::{Panel, cost, dotted, put_right, say, title, tokens};
use super::diagram::Drawing;
use crate::console::glyphs;
use crate::console::state::{Console, Pane};
use crate::console::theme::Role;
use crate::store::event::State;
use crate::store::view::{StepState, View, word};
use crate::text::one_line;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let theme = &console.theme;
    let name = title(console, Pane::Graph, "Graph");
    let Some(run) = console.runs.current() else {
        let inner = Panel::of(console, Pane::Graph, name).draw(area, buffer);
        let why =
            if console.runs.damage().is_some() { "This run cannot be read." } else { "No run is selected." };
        return say(theme, Role::Muted, why, inner, buffer);
    };
    let view = &run.view;
    let standing = standing(console, view);
    let room = usize::from(area.width).saturating_sub(standing.width() + 16).max(12);
    let heading = dotted(theme, [name, Span::raw(one_line(&view.title, room))]);
    let inner = Panel::of(console, Pane::Graph, heading).note(standing).draw(area, buffer);
    let drawing = Drawing {
        theme,
        diagram: &console.graph.diagram,
        view: Some(view),
        selected: Some(&console.graph.selected),
        is_focused: console.focus == Pane::Graph,
        now: console.now,
    };
    drawing.draw(inner, buffer);

    if view.spend.tokens > 0 && area.height > 2 {
        let parts =
            [one_line(&view.workflow, 20), format!("{} tokens", tokens(&view.spend)), cost(&view.spend)];
        let mut spent = dotted(theme, parts.map(|part| theme.span(Role::Muted, part)));
        spent.spans.insert(0, Span::raw(" "));
        spent.push_span(" ");
        put_right(&spent, Rect { y: area.bottom() - 1, height: 1, ..area.inner(Margin::new(1, 0)) }, buffer);
    }
}

/// `running · 2 of 3 steps`.
fn standing<'a>(console: &Console, view: &View) -> Line<'a> {
    let theme = &console.theme;
    let (glyph, role) = glyphs::of_run(view.state);
    let state =
        if view.paused && view.state == State::Running { "pausing".to_owned() } else { word(view.state) };
    let done = view.steps.values().filter(|step| step.state == StepState::Done).count();
    let progress = theme.span(Role::Muted, format!("{done} of {} done", view.steps.len()));
    dotted(
        theme,
        [theme.span(role, format!("{glyph} {state}"))]
            .into_iter()
            .chain((view.state != State::Done).then_some(progress)),
    )
}
