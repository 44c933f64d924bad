//! Drawing an outline: all of it if that fits, else with only the selected group open.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::chrome::{Targets, first_shown, fitted, put, put_right, select, share, thumb};
use crate::console::glyphs;
use crate::console::layout::inside;
use crate::console::outline::{Entry, Group, Outline};
use crate::console::reader::wrap::{Row, hang, wrap};
use crate::console::state::{Console, Pane};
use crate::console::theme::Role;
use crate::store::view::{StepState, View};
use crate::text::{clock, one_line};

const NAME_WIDTH: usize = 24;
/// Kept free at the right, for a step's time.
const TIME_WIDTH: usize = 6;
/// More of a text than this is for the preview to show.
const LONGEST: usize = 600;

struct Sheet<'a> {
    console: &'a Console,
    view: &'a View,
    width: usize,
    name_width: usize,
}

/// A row, and the entry that it begins.
type Placed<'a> = (Row, Option<&'a Entry>);

pub fn draw(console: &Console, view: &View, outline: &Outline, pane: Rect, buffer: &mut Buffer) -> Targets {
    let (theme, area, selected) = (&console.theme, inside(pane), &console.graph.selected);
    let room = usize::from(area.height);
    let name_width = outline.entries().map(|entry| entry.name.width()).max().unwrap_or(0).min(NAME_WIDTH);
    let sheet = Sheet { console, view, width: usize::from(area.width), name_width };
    let open = outline.group_of(selected).unwrap_or(0);
    // Each group takes a row at least, so those further off cannot be in view.
    let near = || outline.groups.iter().enumerate().skip(open.saturating_sub(room + 1)).take(2 * room + 3);
    let lay_out = |(all_open, wraps): (bool, bool)| -> Vec<Placed> {
        near().flat_map(|(index, group)| sheet.group(group, all_open || index == open, wraps)).collect()
    };
    let fitting =
        [(true, true), (true, false), (false, true)].into_iter().map(lay_out).find(|rows| rows.len() <= room);
    let rows = fitting.unwrap_or_else(|| lay_out((false, console.zoomed)));

    let is_selected = |entry: &Option<&Entry>| entry.is_some_and(|entry| entry.key == *selected);
    let first =
        first_shown(rows.iter().position(|(_, entry)| is_selected(entry)).unwrap_or(0), rows.len(), room);
    for ((row, entry), place) in rows.iter().skip(first).zip(area.rows()) {
        put(row, place, buffer);
        let step = entry
            .and_then(|entry| view.steps.get(&entry.key))
            .filter(|step| step.state != StepState::Pending);
        if let Some(time) = step.and_then(|step| step.elapsed(console.now)) {
            put_right(&theme.span(Role::Muted, clock(time)).into(), place, buffer);
        }
        if is_selected(entry) {
            select(theme, console.focus == Pane::Graph, place.outer(Margin::new(1, 0)), buffer);
        }
    }
    thumb(theme, share(first, rows.len(), room), pane, buffer);
    let placed = area.rows().zip(rows.iter().skip(first));
    placed.filter_map(|(place, (_, entry))| Some((place, (*entry)?.key.clone()))).collect()
}

impl Sheet<'_> {
    fn group<'a>(&self, group: &'a Group, is_open: bool, wraps: bool) -> Vec<Placed<'a>> {
        let has_heading = !group.heading.is_empty();
        let heading = has_heading.then(|| (fitted(&self.console.theme, &group.heading, self.width), None));
        let entries = group.entries.iter().filter(|_| is_open || !has_heading);
        heading.into_iter().chain(entries.flat_map(|entry| self.entry(entry, has_heading, wraps))).collect()
    }

    fn entry<'a>(&self, entry: &'a Entry, is_indented: bool, wraps: bool) -> Vec<Placed<'a>> {
        let theme = &self.console.theme;
        let (glyph, role) = entry.mark.unwrap_or_else(|| glyphs::of_key(self.view, &entry.key));
        let (indent, name) = (if is_indented { "  " } else { "" }, one_line(&entry.name, NAME_WIDTH));
        let is_aligned = is_indented || entry.mark.is_some();
        let gap = if is_aligned { self.name_width.saturating_sub(name.width()) } else { 0 };
        let lead = Line::from(vec![
            theme.span(role, format!("{indent}{glyph} ")),
            theme.span(if role == Role::Muted { role } else { Role::Text }, name + &" ".repeat(gap + 2)),
        ]);
        let hung = |lead: Row, text: &[(Role, String)]| {
            let room = self.width.saturating_sub(lead.width() + TIME_WIDTH);
            let rows = if wraps {
                wrap(&fitted(theme, text, LONGEST).spans, room)
            } else {
                vec![fitted(theme, text, room)]
            };
            hang(lead, rows)
        };
        let bullet =
            Line::from(vec![Span::raw("    "), theme.span(Role::Accent, format!("{} ", glyphs::BULLET))]);
        let points =
            entry.points.iter().flat_map(|point| hung(bullet.clone(), &[(Role::Text, point.clone())]));
        let mut entry_begun = Some(entry);
        hung(lead, &entry.text).into_iter().chain(points).map(|row| (row, entry_begun.take())).collect()
    }
}
