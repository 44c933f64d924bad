//! The launcher: the workflows, the text, and what would run on which agents.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Offset, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::chrome::{Panel, clear, dotted, fade, focused, marked, put, put_rows, say};
use super::diagram::Drawing;
use super::{caret, queue};
use crate::console::glyphs;
use crate::console::layout::{dialog, inside};
use crate::console::reader::wrap::{Row, hang, plain, wrap};
use crate::console::state::Console;
use crate::console::state::launcher::{Choice, FORMS, Field};
use crate::console::theme::Role;
use crate::store::event::Stage;
use crate::text::{counted, one_line};

/// The least that a label and its value need.
const OPTION_WIDTH: u16 = 36;

pub fn draw(console: &Console, body: Rect, buffer: &mut Buffer) {
    draw_with_choices(console, body, buffer);
}

pub fn choice_at(console: &Console, at: Position) -> Option<Choice> {
    let body = console.areas.body;
    let choices = draw_with_choices(console, body, &mut Buffer::empty(body));
    choices.into_iter().find(|(place, _)| place.contains(at)).map(|(_, choice)| choice)
}

/// Returns where each choice is.
fn draw_with_choices(console: &Console, body: Rect, buffer: &mut Buffer) -> Vec<(Rect, Choice)> {
    let (theme, launcher) = (&console.theme, &console.launcher);
    let area = dialog(body, 124, 30);
    fade(theme, body, buffer);
    clear(theme, area, buffer);
    let width = usize::from(inside(area).width);
    let (description, notes) = (description(console, width), notes(console, width));
    let planned = launcher.plan.as_ref().and_then(|plan| plan.as_ref().ok());
    let stages = planned.map_or(&[][..], |plan| &plan.stages);
    let drawing = Drawing {
        theme,
        diagram: &launcher.diagram,
        view: None,
        selected: None,
        is_focused: false,
        now: console.now,
    };
    let listing = listing(console, stages, width);

    let drawn = if drawing.fits(inside(area)) { launcher.diagram.height() + 3 } else { listing.len() + 2 };
    let names = u16::from(launcher.form().takes_workflow);
    let wanted =
        2 + usize::from(names) + description.len() + if stages.is_empty() { 1 } else { drawn } + notes.len();
    let around_text = 2 + grid(console, inside(area).width).1;
    let most = area.height.saturating_sub(around_text + 2).min(area.height * 8 / 10);
    let heights = match launcher.form().takes_text() {
        true => [Fill(1), Length(wanted.min(usize::from(most)) as u16)],
        false => [Length(around_text), Fill(1)],
    };
    let [input, plan] = Layout::vertical(heights).areas(area);

    let state = theme.span(Role::Running, if launcher.starting { "starting…" } else { "" });
    let heading = focused(theme, "New run");
    let kinds = FORMS.iter().map(|form| {
        theme.span(
            if form.name == launcher.form().name { Role::Brand } else { Role::Muted },
            format!(" {} ", form.name),
        )
    });
    let heading: Line = [heading, Span::raw("  ")].into_iter().chain(kinds).collect();
    // Past the title and the gap after it.
    let kinds = places(&heading, Rect { height: 1, ..inside(input) }.offset(Offset { x: 0, y: -1 })).skip(2);
    let mut choices: Vec<_> = kinds.zip((0..).map(Choice::Form)).collect();
    let inner = Panel::new(theme, Role::Focus, heading).note(state).draw(input, buffer);
    choices.extend(draw_fields(console, inner, buffer));

    let steps = stages.iter().flat_map(|stage| &stage.lanes).flatten().count();
    let steps = (steps > 0).then(|| counted(steps, "step"));
    let inner =
        Panel::new(theme, Role::Border, if launcher.form().takes_text() { "Workflow" } else { "Queue" })
            .remark(steps.unwrap_or_default())
            .draw(plan, buffer);
    let rows = |rows: &[Row]| Length(rows.len().min(usize::from(inner.height.saturating_sub(1))) as u16);
    let [names, about, graph, below] =
        Layout::vertical([Length(names), rows(&description), Fill(1), rows(&notes)]).areas(inner);
    let (first, workflows) = workflows(console, width);
    choices.extend(places(&workflows, names).zip((first..).map(Choice::Workflow)));
    put(&workflows, names, buffer);
    put_rows(&description, about, buffer);
    if let Some(plan) = planned.filter(|plan| plan.queue.is_some()) {
        queue::draw(theme, plan, graph, buffer);
    } else if !stages.is_empty() && drawing.fits(graph) {
        drawing.draw(graph, buffer);
    } else {
        let gap = u16::from(usize::from(graph.height) > listing.len());
        put_rows(&listing, Rect { y: graph.y + gap, height: graph.height - gap, ..graph }, buffer);
    }
    put_rows(&notes, below, buffer);
    choices
}

/// Where each span of `line` lies in `row`.
fn places(line: &Line, row: Rect) -> impl Iterator<Item = Rect> {
    line.iter().scan(row.x, move |x, span| {
        let place = Rect { x: *x, width: span.width() as u16, ..row };
        *x = place.right();
        Some(place.intersection(row))
    })
}

fn options(console: &Console) -> Vec<(Field, &'static str)> {
    let labelled = |field: &Field| Some((*field, field.option()?.0));
    console.launcher.form().fields.iter().filter_map(labelled).collect()
}

/// How many columns and rows the options take.
fn grid(console: &Console, width: u16) -> (u16, u16) {
    let count = options(console).len() as u16;
    let rows = count.div_ceil((width / OPTION_WIDTH).max(1)).max(1);
    (count.div_ceil(rows).max(1), rows)
}

/// The text, with the options below it. Returns where each field is.
fn draw_fields(console: &Console, area: Rect, buffer: &mut Buffer) -> Vec<(Rect, Choice)> {
    let (theme, launcher, options) = (&console.theme, &console.launcher, options(console));
    let (columns, rows) = grid(console, area.width);
    let [text, below] = Layout::vertical([Fill(1), Length(rows)]).areas(area);
    let mut places = Vec::new();
    if !launcher.uses_text(launcher.form()) {
        say(
            theme,
            Role::Muted,
            "The tasks come from the plan file. Empty that field to write a text.",
            text,
            buffer,
        );
    } else if !text.is_empty() {
        caret::draw_text_area(&launcher.input, text, buffer);
        places.push((text, Choice::Field(Field::Text)));
    }
    let across = Layout::horizontal(vec![Fill(1); usize::from(columns)]).spacing(1);
    let cells = below.rows().flat_map(|row| across.split(row).to_vec());
    for (index, ((field, name), cell)) in options.iter().zip(cells).enumerate() {
        let column = options.iter().skip(index % usize::from(columns)).step_by(usize::from(columns));
        let labels = column.map(|(_, name)| name.len()).max().unwrap_or(0) as u16;
        let [label, value] = Layout::horizontal([Length(labels + 1), Fill(1)]).areas(cell);
        let has_keyboard = *field == launcher.focus();
        let name = if has_keyboard { focused(theme, name) } else { theme.span(Role::Title, *name) };
        put(&name.into(), label, buffer);
        if field.is_switch() {
            let tick = if launcher.ticked.contains(field) { glyphs::DONE } else { " " };
            let tick = Span::styled(tick, theme[Role::Success].patch(caret::style(has_keyboard)));
            let about = theme.span(Role::Muted, field.option().unwrap_or_default().1);
            put(&Line::from(vec![" [".into(), tick, "] ".into(), about]), value, buffer);
        } else if let Some(editor) = launcher.editor(*field).filter(|_| !value.is_empty()) {
            caret::draw_text_area(editor, value, buffer);
        }
        places.push((cell, Choice::Field(*field)));
    }
    places
}

/// For a graph too big to draw: a line for each section, or else for each turn.
fn listing(console: &Console, stages: &[Stage], width: usize) -> Vec<Row> {
    let theme = &console.theme;
    let name = |stage: &Stage| one_line(stage.section.as_ref().unwrap_or(&stage.label), 24);
    let margin = stages.iter().map(|stage| name(stage).chars().count()).max().unwrap_or(0) + 2;
    let turn = |stage: &Stage| {
        let lanes = stage.lanes.iter().filter_map(|lane| lane.last().map(|last| (lane, last)));
        let lanes = lanes.map(|(lane, last)| match lane.iter().all(|step| step.role == last.role) {
            true if lane.len() > 1 => format!("{} ×{}", short(&last.role), lane.len()),
            _ => lane.iter().map(|step| short(&step.role)).collect::<Vec<_>>().join(", "),
        });
        [
            theme.span(Role::Muted, format!(" {} ", glyphs::ARROW)),
            Span::raw(one_line(&lanes.collect::<Vec<_>>().join(" + "), 4 * width)),
        ]
    };
    let part = |stages: &[Stage]| {
        let turns: Vec<Span> = stages.iter().flat_map(turn).skip(1).collect();
        let name = theme.span(Role::Muted, format!("{:<margin$}", name(&stages[0])));
        hang(name.into(), wrap(&turns, width.saturating_sub(margin)))
    };
    stages.chunk_by(|a, b| a.section.is_some() && a.section == b.section).flat_map(part).collect()
}

/// A role without the folders of its skill.
fn short(role: &str) -> &str {
    role.rsplit('/').next().unwrap_or(role)
}

/// Side by side, from the one with this index on, which is late enough for the chosen one to show.
fn workflows(console: &Console, width: usize) -> (usize, Line<'static>) {
    let (theme, launcher) = (&console.theme, &console.launcher);
    let name = |name: &Option<String>| {
        theme.span(
            if *name == launcher.workflow { Role::Brand } else { Role::Muted },
            format!(" {} ", one_line(name.as_deref().unwrap_or("routed"), 30)),
        )
    };
    let names: Vec<Span> = launcher.workflows.iter().map(name).collect();
    let chosen = launcher.workflows.iter().position(|name| *name == launcher.workflow).unwrap_or(0);
    let fits = |first: &usize| names[*first..=chosen].iter().map(Span::width).sum::<usize>() <= width;
    let first = (0..chosen).find(fits).unwrap_or(chosen);
    (first, names.into_iter().skip(first).collect())
}

fn description(console: &Console, width: usize) -> Vec<Row> {
    let plan = console.launcher.plan.as_ref().and_then(|plan| plan.as_ref().ok());
    let text = plan.and_then(|plan| plan.description.as_deref()).unwrap_or_default();
    plain(&one_line(text, 2 * width), Style::new(), width)
}

/// Why it cannot start, or else who would do the work and how that is billed.
fn notes(console: &Console, width: usize) -> Vec<Row> {
    let (theme, launcher) = (&console.theme, &console.launcher);
    let plan = match (&launcher.refusal, &launcher.plan) {
        (Some(problem), _) | (_, Some(Err(problem))) => {
            return marked(theme.span(Role::Failure, glyphs::FAILED), problem, theme[Role::Failure], width);
        }
        (_, Some(Ok(plan))) => plan,
        (_, None) => return Vec::new(),
    };
    let agents = plan.agents.iter().flat_map(|agent| {
        let details =
            [Some(&agent.backend), agent.model.as_ref(), agent.billing.as_ref()].into_iter().flatten();
        let name = Span::raw(format!("Agent {}", one_line(&agent.name, width)));
        let details = details.map(|detail| theme.span(Role::Muted, one_line(detail, width)));
        wrap(&dotted(theme, [name].into_iter().chain(details)).spans, width)
    });
    let notice = |notice: &String| {
        marked(theme.span(Role::Attention, glyphs::WARNING), notice, theme[Role::Muted], width)
    };
    agents.chain(plan.notices.iter().flat_map(notice)).collect()
}
