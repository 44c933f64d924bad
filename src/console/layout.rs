//! Where each pane lies. Updating needs it to know how much text to read, and drawing to place it.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};

use super::state::inbox::is_about_plan;
use super::state::{Console, Pane};
use crate::store::event::QuestionKind;

/// Below this, the graph needs the whole width and lies above the lists.
const WIDE: u16 = 120;
/// The width that two agents need to stream side by side.
const TWO_STREAMS: u16 = 100;

/// The width that a change needs to have its checks beside it.
const WITH_CHECKS: u16 = 88;
const HEARTBEAT: u16 = 46;
/// The width that a table needs to have the heartbeat beside it.
const WITH_HEARTBEAT: u16 = HEARTBEAT + 68;

/// A pane that is not shown has an empty area.
#[derive(Clone, Copy, Debug, Default)]
pub struct Areas {
    pub header: Rect,
    pub body: Rect,
    /// Only in the past.
    pub timeline: Rect,
    pub footer: Rect,
    pub runs: Rect,
    pub inbox: Rect,
    pub graph: Rect,
    pub preview: Rect,
    pub sibling: Rect,
    pub checks: Rect,
    pub heartbeat: Rect,
    /// Takes the place of the graph and the preview while the inbox has the focus.
    pub question: Rect,
}

impl Areas {
    pub fn of(console: &Console, screen: Rect) -> Self {
        let bar = Length(if console.is_in_past() { 2 } else { 0 });
        let [header, body, timeline, footer] =
            Layout::vertical([Length(1), Fill(1), bar, Length(1)]).areas(screen);
        let mut areas = Self { header, body, timeline, footer, ..Self::default() };
        if console.zoomed || body.width < 60 || body.height < 14 {
            *match console.focus {
                Pane::Runs => &mut areas.runs,
                Pane::Graph => &mut areas.graph,
                Pane::Preview => &mut areas.preview,
                Pane::Inbox => &mut areas.question,
            } = body;
            return areas.with_side_panes(console);
        }
        let beside = Layout::horizontal([Length((body.width / 4).clamp(26, 40)), Fill(1)]);
        let below = Layout::vertical([Length(graph_height(console, body)), Fill(1)]);
        let [mut lists, main] = beside.areas(body);
        let has_tasks = console.runs.current().is_some_and(|run| !run.view.tasks.is_empty());
        let needs_width = console.question().is_some_and(|(_, question)| {
            has_tasks || is_about_plan(question) || question.kind == QuestionKind::Review
        });
        if console.focus == Pane::Inbox && needs_width && body.width < WIDE {
            return Self { question: body, ..areas };
        } else if console.focus == Pane::Inbox {
            areas.question = main;
        } else if body.width >= WIDE {
            [areas.graph, areas.preview] = below.areas(main);
        } else {
            let [graph, rest] = below.areas(body);
            areas.graph = graph;
            [lists, areas.preview] = beside.areas(rest);
        }
        if areas.preview.width >= TWO_STREAMS && console.sibling().is_some() && !console.wants_checks() {
            [areas.preview, areas.sibling] = Layout::horizontal([Fill(1); 2]).areas(areas.preview);
        }
        let questions = console.listed_questions().len().min(50) as u16;
        let runs = 2 + 2 * console.runs.entries.len().min(50) as u16;
        let room = (lists.height / 2).max(lists.height.saturating_sub(runs));
        // Short of two rows for each question, the inbox makes do with one.
        let inbox =
            if 2 + 2 * questions <= room { 2 + (2 * questions).max(1) } else { (2 + questions).min(room) };
        [areas.runs, areas.inbox] = Layout::vertical([Fill(1), Length(inbox)]).areas(lists);
        areas.with_side_panes(console)
    }

    fn with_side_panes(mut self, console: &Console) -> Self {
        if self.preview.width >= WITH_CHECKS && console.wants_checks() {
            [self.preview, self.checks] = Layout::horizontal([Fill(4), Fill(3)]).areas(self.preview);
        }
        if self.graph.width >= WITH_HEARTBEAT && console.has_heartbeat() {
            [self.graph, self.heartbeat] = Layout::horizontal([Fill(1), Length(HEARTBEAT)]).areas(self.graph);
        }
        self
    }
}

/// Borders, headings, and two rows for each step of the tallest column, if that leaves room for the text.
fn graph_height(console: &Console, body: Rect) -> u16 {
    let available = body.height;
    let (diagram, half) = (&console.graph.diagram, (available / 2).max(9));
    match &console.graph.outline {
        Some(table) if table.is_table => {
            let rows = table.unfolded(&console.graph.selected).len().min(100) as u16;
            let wanted = match console.has_heartbeat() {
                true if body.width >= WIDE => (rows + 5).max(16),
                true => rows + 5,
                false => (rows + 3).max(available / 4),
            };
            return wanted.min(half);
        }
        Some(list) if console.watches_panes() => {
            return (list.entries().take(100).count() as u16 + 3).min(half);
        }
        Some(_) => return half,
        None => {}
    }
    let extra = (usize::from(diagram.has_sections()) + console.iterations().len().min(5)) as u16;
    let wanted = 3 + 2 * diagram.height().min(100) as u16 + 2 * u16::from(available > 30);
    (wanted.min((available / 5 * 2).max(9)).max(5) + extra).min(half)
}

/// Within a pane's border and padding.
pub fn inside(pane: Rect) -> Rect {
    pane.inner(Margin::new(2, 1))
}

/// The parts of the preview, top to bottom.
pub fn preview_parts(pane: Rect, banner_rows: usize, with_activity: bool) -> [Rect; 3] {
    let area = inside(pane);
    let banner = banner_rows.min(usize::from(area.height)) as u16;
    let activity = if with_activity { (area.height - banner) / 5 * 2 } else { 0 };
    Layout::vertical([Length(banner), Fill(1), Length(activity)]).areas(area)
}

/// The panes of a question, top to bottom: what is asked, the evidence, and the note with the choices.
pub fn question_parts(area: Rect, asked_rows: usize, note_rows: usize) -> [Rect; 3] {
    let asked = (asked_rows + 2).min((usize::from(area.height) * 3 / 5).max(3)) as u16;
    Layout::vertical([Length(asked), Fill(1), Length(note_rows.clamp(1, 5) as u16 + 3)]).areas(area)
}

/// A dialog of at most this size, in the middle of `area`.
pub fn dialog(area: Rect, width: u16, height: usize) -> Rect {
    area.centered(Length(width.min(area.width)), Length(height.min(usize::from(area.height)) as u16))
}
