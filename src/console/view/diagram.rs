//! Drawing a diagram from left to right. Only the columns in view are laid out.

use indexmap::IndexMap;
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::chrome::{Targets, first_shown, highlight, put, put_right};
use super::edges::Plane;
use crate::console::diagram::{Column, Diagram, Item};
use crate::console::glyphs;
use crate::console::theme::{Role, Theme};
use crate::store::event::StepKind;
use crate::store::view::{Step, StepState, View, word};
use crate::text::{clip, clip_name, clock, one_line};

pub struct Drawing<'a> {
    pub theme: &'a Theme,
    pub diagram: &'a Diagram,
    /// None for a run that has not started.
    pub view: Option<&'a View>,
    pub selected: Option<&'a str>,
    pub is_focused: bool,
    pub now: Timestamp,
}

/// How many rows a step takes: two, with its model and tokens, where there is room.
#[derive(Clone, Copy)]
enum Density {
    Roomy,
    /// One row for each sub-turn.
    Mixed,
    Tight,
}

/// A column's steps with their rows, and for each node the rows where edges enter and leave it.
#[derive(Default)]
struct Placed<'a> {
    steps: Vec<PlacedStep<'a>>,
    ports: Vec<Vec<(usize, usize)>>,
    height: usize,
}

struct PlacedStep<'a> {
    item: &'a Item,
    y: usize,
    is_first: bool,
    is_last: bool,
    has_details: bool,
}

impl Drawing<'_> {
    /// Whether all of it shows in `area`.
    pub fn fits(&self, area: Rect) -> bool {
        let width: usize = self.diagram.columns.iter().map(|column| gutter(column) + column.width + 1).sum();
        let height = self.diagram.columns.iter().map(|column| place(column, Density::Tight).height).max();
        let headings = 1 + usize::from(self.diagram.has_sections());
        width <= usize::from(area.width) + 1 && headings + height.unwrap_or(0) <= usize::from(area.height)
    }

    /// The first row of `area` is for the sections, if there are any, and the next for the headings.
    pub fn draw(&self, area: Rect, buffer: &mut Buffer) -> Targets {
        let columns = &self.diagram.columns;
        if area.is_empty() || columns.is_empty() {
            return Targets::new();
        }
        let (column, row) = self.selected.and_then(|key| self.diagram.find(key)).unwrap_or_default();
        let shown = self.columns_in_view(column, usize::from(area.width));
        let band = u16::from(self.diagram.has_sections() && area.height > 2);
        self.draw_sections(shown.clone(), Rect { height: band, ..area }, buffer);
        let area = Rect { y: area.y + band, height: area.height - band, ..area };
        let body = Rect { y: area.y + 1, height: area.height - 1, ..area };
        let room = usize::from(body.height);

        // The column before the first is placed too, for the edges that come from it.
        let from = shown.start.saturating_sub(1);
        let place_all = |density| {
            columns[from..shown.end].iter().map(|column| place(column, density)).collect::<Vec<_>>()
        };
        let tallest = |placed: &[Placed]| placed.iter().map(|column| column.height).max().unwrap_or(0);
        let roomier = [Density::Roomy, Density::Mixed].into_iter().filter(|_| self.view.is_some());
        let mut placed = roomier
            .map(place_all)
            .find(|placed| tallest(placed) <= room)
            .unwrap_or_else(|| place_all(Density::Tight));
        let height = tallest(&placed).max(room);
        placed.iter_mut().for_each(|column| column.centre(height));
        let selected_y = placed[column - from].steps.get(row).map_or(0, |step| step.y);
        let top = first_shown(selected_y, height, room);

        let mut plane = Plane::new(body, (0, top));
        let (mut x, mut targets) = (0, Targets::new());
        for index in shown.clone() {
            let (column, here) = (&columns[index], &placed[index - from]);
            if index > 0 {
                self.draw_gutter(&mut plane, x, column, &placed[index - from - 1], here, buffer);
            }
            x += gutter(column);
            let heading = Rect { x: area.x.saturating_add(x as u16), height: 1, ..area }.intersection(area);
            put(
                &self.theme.span(Role::Muted, clip(&column.heading, column.width + 3)).into(),
                heading,
                buffer,
            );
            let goes_on = |node| {
                columns.get(index + 1).is_some_and(|next| next.nodes.iter().any(|to| to.from.contains(&node)))
            };
            let mut steps = here.steps.iter();
            for (index, node) in column.nodes.iter().enumerate() {
                if node.lanes.is_empty() {
                    plane.horizontal(x - 1, x + column.width + 1, here.ports[index][0].0);
                }
                let goes_on = goes_on(index);
                for step in steps.by_ref().take(node.lanes.iter().map(Vec::len).sum()) {
                    let end = x + self.draw_step(&plane, x, column.width, step, buffer) + 1;
                    let rows = (step.y..=step.y + usize::from(step.has_details))
                        .filter_map(|y| plane.place(x, y, column.width));
                    targets.extend(rows.map(|row| (row, step.item.key.clone())));
                    if step.is_last && goes_on {
                        plane.horizontal(end, x + column.width + 1, step.y);
                    }
                }
            }
            x += column.width + 1;
        }
        plane.draw(self.theme[Role::Muted], buffer);

        let more = |glyph| Line::from(self.theme.span(Role::Accent, glyph));
        let edge = area.outer(Margin::new(1, 0));
        let hidden = [
            (shown.start > 0, glyphs::MORE_LEFT, Rect { width: 1, ..edge }),
            (x > usize::from(area.width) + 1 || shown.end < columns.len(), glyphs::MORE_RIGHT, edge),
            (top > 0 && room > 0, glyphs::MORE_ABOVE, Rect { y: body.y, ..edge }),
            (top + room < height && room > 0, glyphs::MORE_BELOW, Rect { y: area.bottom() - 1, ..edge }),
        ];
        for (_, glyph, area) in hidden.into_iter().filter(|(is_hidden, ..)| *is_hidden) {
            put_right(&more(glyph), area, buffer);
        }
        targets
    }

    /// A bracket over the columns of each phase or iteration.
    fn draw_sections(&self, shown: std::ops::Range<usize>, row: Rect, buffer: &mut Buffer) {
        let mut line = Line::default();
        for columns in self.diagram.columns[shown].chunk_by(|a, b| a.sections == b.sections) {
            let width: usize = columns.iter().map(|column| gutter(column) + column.width + 1).sum();
            let (before, name) = (gutter(&columns[0]).saturating_sub(2), columns[0].sections.join(", "));
            if name.is_empty() {
                line.push_span(" ".repeat(width));
                continue;
            }
            let name = self
                .theme
                .span(Role::Heading, format!(" {} ", one_line(&name, (width - before).saturating_sub(4))));
            let rule = glyphs::rule((width - before).saturating_sub(name.width() + 2));
            let (left, right) = (glyphs::BORDER.top_left, glyphs::BORDER.top_right);
            let border = |text| self.theme.span(Role::Border, text);
            line.extend([border(" ".repeat(before) + left), name, border(rule + right)]);
        }
        put(&line, row, buffer);
    }

    /// Whole columns around `selected`, and then the start of the next.
    fn columns_in_view(&self, selected: usize, width: usize) -> std::ops::Range<usize> {
        let columns = &self.diagram.columns;
        let span = |column: &Column| gutter(column) + column.width + 1;
        let (mut start, mut end, mut used) = (selected, selected + 1, span(&columns[selected]));
        loop {
            let before = (start, end);
            if start > 0 && used + span(&columns[start - 1]) <= width + 1 {
                (start, used) = (start - 1, used + span(&columns[start - 1]));
            }
            if end < columns.len() && used + span(&columns[end]) <= width + 1 {
                (end, used) = (end + 1, used + span(&columns[end]));
            }
            if (start, end) == before {
                return start..(end + 1).min(columns.len());
            }
        }
    }

    /// Nodes that wait for the same nodes share an upright line, from which an arrow leads to each lane.
    fn draw_gutter(
        &self,
        plane: &mut Plane,
        x: usize,
        column: &Column,
        before: &Placed,
        here: &Placed,
        buffer: &mut Buffer,
    ) {
        let end = x + gutter(column);
        let mut links = Vec::new();
        for (track, (sources, targets)) in tracks(column).into_iter().enumerate() {
            let track = x + 1 + track;
            let leaving: Vec<usize> =
                sources.iter().flat_map(|node| &before.ports[*node]).map(|port| port.1).collect();
            let entering =
                targets.iter().flat_map(|node| here.ports[*node].iter().map(move |port| (*node, port.0)));
            let rows = || leaving.iter().copied().chain(entering.clone().map(|(_, y)| y));
            plane.vertical(track, rows().min().unwrap_or(0), rows().max().unwrap_or(0));
            links.extend(leaving.iter().map(|y| (x, track, *y)));
            for (node, y) in entering {
                let passes = column.nodes[node].lanes.is_empty();
                links.push((track, if passes { end } else { end - 2 }, y));
                if let Some(area) = plane.place(end - 2, y, 1).filter(|_| !passes) {
                    put(&self.theme.span(Role::Muted, glyphs::ARROW).into(), area, buffer);
                }
            }
        }
        links.into_iter().for_each(|(left, right, y)| plane.horizontal(left, right, y));
    }

    /// Returns how much of its first row the step takes.
    fn draw_step(
        &self,
        plane: &Plane,
        x: usize,
        width: usize,
        placed: &PlacedStep,
        buffer: &mut Buffer,
    ) -> usize {
        let theme = self.theme;
        let step = self.view.and_then(|view| view.steps.get(&placed.item.key));
        let (glyph, role) = self
            .view
            .map_or(glyphs::of_step(StepState::Pending), |view| glyphs::of_key(view, &placed.item.key));
        let time = step
            .filter(|step| step.state != StepState::Pending)
            .and_then(|step| step.elapsed(self.now))
            .map(clock);
        let then = if placed.is_first { String::new() } else { format!("{} ", glyphs::THEN) };
        let indent = if placed.is_first { 2 } else { 4 };
        let brief =
            time.as_ref().filter(|_| !placed.has_details).map(|time| format!(" {time}")).unwrap_or_default();
        let name = clip_name(&placed.item.name, width.saturating_sub(indent + brief.len()));
        let style = if role == Role::Muted && self.view.is_some() { theme[role] } else { Style::new() };
        let line = Line::from(vec![
            theme.span(Role::Muted, then),
            theme.span(role, glyph),
            Span::styled(format!(" {name}"), style),
            theme.span(Role::Muted, brief),
        ]);
        if let Some(area) = plane.place(x, placed.y, line.width()) {
            put(&line, area, buffer);
            match self.selected == Some(&placed.item.key) {
                true if self.is_focused => highlight(theme, area.outer(Margin::new(1, 0)), buffer),
                true => {
                    let name = plane.place(x + indent, placed.y, Span::raw(name).width());
                    buffer.set_style(name.unwrap_or_default(), theme[Role::Accent].bold().underlined());
                }
                false => {}
            }
        }
        let room = width.saturating_sub(indent) + 1;
        if let Some((step, area)) =
            step.zip(plane.place(x + indent, placed.y + 1, room)).filter(|_| placed.has_details)
        {
            put(&theme.span(Role::Muted, details(step, time, room)).into(), area, buffer);
        }
        line.width()
    }
}

/// `sonnet 12s 1.2k`. The model's name gives way to the figures.
fn details(step: &Step, time: Option<String>, width: usize) -> String {
    let figures: Vec<String> = match step.state {
        StepState::Pending => return String::new(),
        StepState::Running | StepState::Open | StepState::Done => {
            time.into_iter().chain((step.spend.tokens > 0).then(|| step.spend.token_count())).collect()
        }
        state => return word(state),
    };
    let figures = figures.join(" ");
    let doer = match (step.kind, step.finish.as_ref().and_then(|finish| finish.exit)) {
        (StepKind::Shell, Some(exit @ 1..)) => format!("exit {exit}"),
        (StepKind::Shell, _) => "shell".to_owned(),
        _ => step.model.clone().or(step.agent.clone()).unwrap_or_default(),
    };
    // Host and model do not both fit, and the preview names the model.
    let doer = step.host.as_ref().map_or(doer, |host| format!("@{host}"));
    format!("{} {figures}", one_line(&doer, width.saturating_sub(figures.len() + 1))).trim().to_owned()
}

/// The nodes of a column, grouped by what they wait for.
fn tracks(column: &Column) -> IndexMap<&[usize], Vec<usize>> {
    let mut tracks: IndexMap<&[usize], Vec<usize>> = IndexMap::new();
    for (index, node) in column.nodes.iter().enumerate().filter(|(_, node)| !node.from.is_empty()) {
        tracks.entry(&node.from).or_default().push(index);
    }
    tracks
}

/// The width of the edges before a column.
fn gutter(column: &Column) -> usize {
    match tracks(column).len() {
        0 => 0,
        tracks => tracks + 4,
    }
}

fn place(column: &Column, density: Density) -> Placed<'_> {
    let mut placed = Placed::default();
    for node in &column.nodes {
        let mut ports = Vec::new();
        for lane in &node.lanes {
            let (entry, mut exit) = (placed.height, placed.height);
            for (index, item) in lane.iter().enumerate() {
                let is_last = index + 1 == lane.len();
                let has_details = matches!((density, is_last), (Density::Roomy, _) | (Density::Mixed, true));
                exit = placed.height;
                placed.steps.push(PlacedStep { item, y: exit, is_first: index == 0, is_last, has_details });
                placed.height += 1 + usize::from(has_details);
            }
            ports.push((entry, exit));
        }
        if ports.is_empty() {
            ports.push((placed.height, placed.height));
            placed.height += 1;
        }
        placed.ports.push(ports);
    }
    placed
}

impl Placed<'_> {
    fn centre(&mut self, height: usize) {
        let by = (height - self.height) / 2;
        self.steps.iter_mut().for_each(|step| step.y += by);
        self.ports.iter_mut().flatten().for_each(|port| *port = (port.0 + by, port.1 + by));
    }
}
