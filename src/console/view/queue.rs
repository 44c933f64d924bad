//! In the launcher: the plans that autodev would take, those it would skip, and its gates.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::chrome::{fitted, put_rows};
use crate::console::glyphs;
use crate::console::outline::{Phrase, WAITING, waits_for};
use crate::console::state::launcher::Plan;
use crate::console::theme::{Role, Theme};
use crate::text::counted;

pub fn draw(theme: &Theme, plan: &Plan, area: Rect, buffer: &mut Buffer) {
    let queue = plan.queue.as_deref().unwrap_or_default();
    let (finished, mut skipped): (Vec<_>, Vec<_>) = plan.skipped.iter().partition(|plan| plan.finished);
    skipped.sort_by_cached_key(|plan| waits_for(&plan.reason).is_none());
    let waiting = skipped.partition_point(|plan| waits_for(&plan.reason).is_some());
    let waits = if waiting > 0 { format!(", {waiting} waiting") } else { String::new() };
    let gates: Vec<String> = plan.gates.iter().map(|gate| format!("{} ({})", gate.id, gate.status)).collect();
    let gates = if gates.is_empty() { "none".to_owned() } else { gates.join(", ") };
    let mut rows: Vec<Phrase> = vec![
        vec![
            (Role::Title, format!("{} ready", counted(queue.len(), "plan"))),
            (
                Role::Muted,
                format!("{waits}, {} skipped, {} finished", skipped.len() - waiting, finished.len()),
            ),
        ],
        vec![(Role::Muted, format!("Gates: {gates}"))],
        Phrase::new(),
    ];
    // Each list has half of the room, and what the other leaves.
    let room = usize::from(area.height).saturating_sub(rows.len() + 1);
    let of_queue = queue.len().min(room - skipped.len().min(room / 2));
    rows.extend(queue.iter().take(of_queue).map(|plan| {
        vec![
            (Role::Accent, format!("{} {}  ", glyphs::PENDING, plan.priority)),
            (Role::Text, plan.title.clone()),
        ]
    }));
    rows.extend(skipped.iter().take(room - of_queue).map(|plan| {
        let name = plan.title.as_deref().or(plan.file.rsplit('/').next()).unwrap_or_default();
        let (glyph, why) =
            waits_for(&plan.reason).map_or((glyphs::SKIPPED, plan.reason.clone()), |why| (WAITING.0, why));
        vec![(Role::Text, format!("{glyph} {name}  ")), (Role::Muted, why)]
    }));
    let more = (queue.len() + skipped.len()).saturating_sub(room);
    rows.extend((more > 0).then(|| vec![(Role::Muted, format!("  and {more} more"))]));
    let rows: Vec<_> = rows.iter().map(|row| fitted(theme, row, usize::from(area.width))).collect();
    put_rows(&rows, area, buffer);
}
