//! Drawing. Nothing here changes the state or reads the disk.

mod ascii;
pub mod banner;
mod brief;
pub mod caret;
pub mod checks;
mod chrome;
mod citations;

mod diagram;
pub mod dialogs;
mod edges;
mod footer;
mod fork;
pub mod graph;
mod header;
mod heartbeat;
pub mod inbox;
mod iterations;
pub mod launcher;
mod outline;
pub mod palette;
mod panes;
mod picker;
pub mod preview;
pub mod provenance;
pub mod question;
mod queue;
pub mod review;
pub mod runs;
mod search;
mod setup;
mod sibling;
mod steering;
mod tasks;
pub mod timeline;
mod welcome;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::state::{Console, Dialog};
use super::theme::Role;

type Draw = fn(&Console, Rect, &mut Buffer);

/// Gives the caret's place, if a text field has the keyboard.
pub fn draw(console: &Console, screen: Rect, buffer: &mut Buffer) -> Option<Position> {
    buffer.set_style(screen, console.theme[Role::Text]);
    let areas = console.areas;
    let panes: &[(Draw, Rect)] = &[
        (runs::draw, areas.runs),
        (inbox::draw, areas.inbox),
        (graph::draw, areas.graph),
        (if console.watches_panes() { panes::draw_preview } else { preview::draw }, areas.preview),
        (sibling::draw, areas.sibling),
        (checks::draw, areas.checks),
        (heartbeat::draw, areas.heartbeat),
        (question::draw, areas.question),
    ];
    let mut parts: Vec<(Draw, Rect)> = if console.runs.entries.is_empty() && console.runs.reading.is_empty() {
        vec![(welcome::draw, areas.body)]
    } else {
        panes.to_vec()
    };
    parts.push((header::draw, areas.header));
    parts.push((timeline::draw, areas.timeline));
    match console.dialog {
        Some(Dialog::Fork) => parts.push((fork::draw, areas.body)),
        Some(Dialog::Steer(_)) => parts.push((steering::draw, areas.body)),
        Some(Dialog::Review) => parts.push((review::draw, areas.body)),
        Some(Dialog::Citations) => parts.push((citations::draw, areas.body)),
        Some(Dialog::Launcher) => parts.push((launcher::draw, areas.body)),
        Some(_) => parts.push((dialogs::draw, areas.body)),
        None => {}
    }
    parts.push((palette::draw, areas.body));
    parts.push((footer::draw_trouble, areas.body));
    parts.push((footer::draw, areas.footer));
    for (draw, area) in parts.into_iter().filter(|(_, area)| !area.is_empty()) {
        draw(console, area, buffer);
    }
    if console.ascii {
        ascii::apply(buffer);
    }
    caret::take(buffer)
}
