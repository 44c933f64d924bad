//! The graph pane: the selected run's diagram, with where the run stands.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::{Line, Span};

use super::chrome::{Panel, Targets, cost, dotted, first_shown, fitted, footnote, say, title};
use super::diagram::Drawing;
use super::{iterations, outline, tasks};
use crate::console::diagram::Column;
use crate::console::glyphs;
use crate::console::layout::inside;
use crate::console::state::{Console, Pane};
use crate::console::theme::Role;
use crate::store::event::State;
use crate::store::view::{StepState, View, word};
use crate::text::{count, counted, dollars, one_line};

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let theme = &console.theme;
    let name =
        title(console, Pane::Graph, console.graph.outline.as_ref().map_or("Graph", |outline| outline.name));
    let Some(run) = console.runs.current() else {
        let inner = Panel::of(console, Pane::Graph, name).draw(area, buffer);
        let why = if console.runs.damage().is_some() {
            "This run cannot be read."
        } else if !console.runs.reading.is_empty() {
            "Reading the run…"
        } else {
            "No run is selected."
        };
        return say(theme, Role::Muted, why, inner, buffer);
    };
    let view = &run.view;
    let standing = standing(console, view);
    let room = usize::from(area.width).saturating_sub(standing.width() + 16).max(12);
    let heading = dotted(theme, [name, Span::raw(one_line(&view.title, room))]);
    Panel::of(console, Pane::Graph, heading).note(standing).draw(area, buffer);
    draw_steps(console, view, area, buffer);

    let spent = match view.limits.tokens.filter(|cap| *cap > 0) {
        Some(cap) => format!("{} of {} tokens", view.spend.token_count(), count(cap)),
        None if view.spend.tokens > 0 => format!("{} tokens", view.spend.token_count()),
        None => String::new(),
    };
    let paid = match (cost(&view.spend), view.limits.usd.filter(|cap| *cap > 0.0)) {
        (paid, Some(cap)) if paid.is_empty() => format!("up to {}", dollars(cap)),
        (paid, Some(cap)) => format!("{paid} of {}", dollars(cap)),
        (paid, None) => paid,
    };
    let fork = view.fork.as_ref().map(|fork| format!("forked at {}", one_line(&fork.step, 12)));
    let facts = [one_line(&view.workflow, 20), fork.unwrap_or_default(), spent, paid];
    let facts = dotted(theme, facts.map(|fact| theme.span(Role::Muted, fact)));
    let room = usize::from(area.width).saturating_sub(facts.width() + 8);
    let progress = match &console.graph.outline {
        Some(outline) => fitted(theme, &outline.standing, usize::from(area.width).saturating_sub(4)),
        None => overview(console, view, room),
    };
    footnote(theme, progress, facts, area, buffer);
}

/// The key of the step or task that is drawn `at` that place.
pub fn step_at(console: &Console, at: Position) -> Option<String> {
    let area = console.areas.graph;
    let targets = draw_steps(console, &console.runs.current()?.view, area, &mut Buffer::empty(area));
    targets.into_iter().find(|(target, _)| target.contains(at)).map(|(_, key)| key)
}

fn draw_steps(console: &Console, view: &View, area: Rect, buffer: &mut Buffer) -> Targets {
    match &console.graph.outline {
        Some(table) if table.is_table => return tasks::draw(console, view, table, area, buffer),
        Some(outline) => return outline::draw(console, view, outline, area, buffer),
        None => {}
    }
    let drawing = Drawing {
        theme: &console.theme,
        diagram: &console.graph.diagram,
        view: Some(view),
        selected: Some(&console.graph.selected),
        is_focused: console.focus == Pane::Graph,
        now: console.now,
    };
    let inner = inside(area);
    let spare = usize::from(inner.height)
        .saturating_sub(2 + console.graph.diagram.height())
        .max(usize::from(inner.height / 3));
    let rows = console.iterations().len().min(spare) as u16;
    iterations::draw(console, Rect { y: inner.bottom() - rows, height: rows, ..inner }, buffer);
    drawing.draw(Rect { height: inner.height - rows, ..inner }, buffer)
}

/// One mark for each turn of a graph that may be too long to be seen whole.
fn overview<'a>(console: &Console, view: &View, width: usize) -> Line<'a> {
    use StepState::{Done, Failed, Held, Interrupted, Open, Pending, Retrying, Running};
    const SEEN_WHOLE: usize = 2;
    let diagram = &console.graph.diagram;
    let Some(turns) = diagram.columns.get(1..).filter(|turns| turns.len() > SEEN_WHOLE) else {
        return Line::default();
    };
    let selected = diagram.find(&console.graph.selected).and_then(|(column, _)| column.checked_sub(1));
    let mark = |(index, turn): (usize, &Column)| {
        let has = |state: &StepState| {
            turn.items().any(|item| view.steps.get(&item.key).is_some_and(|step| step.state == *state))
        };
        let state = [Failed, Running, Retrying, Held, Interrupted, Open, Pending].into_iter().find(has);
        let (glyph, role) = glyphs::of_step(state.unwrap_or(Done));
        let style = console.theme[role];
        let is_new_section = index > 0 && turns[index - 1].sections != turn.sections;
        [
            console.theme.span(
                Role::Border,
                if is_new_section { glyphs::line(glyphs::UP | glyphs::DOWN) } else { " " },
            ),
            Span::styled(glyph, if selected == Some(index) { style.bold().underlined() } else { style }),
        ]
    };
    let first = first_shown(selected.unwrap_or(0), turns.len(), width / 2);
    turns.iter().enumerate().skip(first).take(width / 2).flat_map(mark).skip(1).collect()
}

/// `running · 2 of 3 done`.
fn standing<'a>(console: &Console, view: &View) -> Line<'a> {
    let theme = &console.theme;
    let (glyph, role) = glyphs::of_run(view.state);
    let state =
        if view.paused && view.state == State::Running { "pausing".to_owned() } else { word(view.state) };
    let done =
        view.steps.values().filter(|step| matches!(step.state, StepState::Done | StepState::Skipped)).count();
    let progress = if view.state == State::Done
        || !view.tasks.is_empty()
        || console.has_heartbeat()
        || console.watches_panes()
    {
        String::new()
    } else {
        format!("{done} of {} done", view.steps.len())
    };
    let notices = match console.notices().len() {
        0 => String::new(),
        notices => format!("{} {}", glyphs::WARNING, counted(notices, "notice")),
    };
    let steered = if view.steering.is_empty() { String::new() } else { "steered".to_owned() };
    let parts = [
        (Role::Attention, notices),
        (Role::Accent, steered),
        (role, format!("{glyph} {state}")),
        (Role::Muted, progress),
    ];
    dotted(theme, parts.map(|(role, part)| theme.span(role, part)))
}
