//! The table of tasks and plans: a row for each, with its way from the worker to the landing.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use unicode_width::UnicodeWidthStr;

use super::chrome::{Targets, first_shown, fitted, put, put_rows, say, select, share, thumb};
use super::heartbeat;
use crate::console::glyphs;
use crate::console::layout::inside;
use crate::console::outline::tasks::{
    gate_name, grade_phrase, is_asked, mark, short_commit, telling_gate, way,
};
use crate::console::outline::{Entry, Outline, Phrase, with_dots};
use crate::console::state::{Console, Pane};
use crate::console::theme::Role;
use crate::store::event::Decision;
use crate::store::fact::{Task, TaskState};
use crate::store::view::{View, word};
use crate::text::clock;

/// Room for names, even if all are short, so that unfolding a task seldom moves the columns.
const NAMES: usize = 20;

pub fn draw(console: &Console, view: &View, outline: &Outline, pane: Rect, buffer: &mut Buffer) -> Targets {
    let (theme, selected, width) = (&console.theme, &console.graph.selected, usize::from(inside(pane).width));
    let mut above =
        heartbeat::summary(console, view).filter(|_| console.areas.heartbeat.is_empty()).unwrap_or_default();
    above.extend(waivers(view).map(|text| vec![(Role::Attention, format!("{} {text}", glyphs::WARNING))]));
    let above: Vec<_> = above.iter().map(|phrase| fitted(theme, phrase, width)).collect();
    let [top, area] = Layout::vertical([Length(above.len() as u16), Fill(1)]).areas(inside(pane));
    put_rows(&above, top, buffer);

    let (rows, room) = (outline.unfolded(selected), usize::from(area.height));
    if rows.is_empty() {
        say(theme, Role::Muted, "Nothing to do so far.", area, buffer);
    }
    let longest = outline.entries().map(|entry| entry.name.width()).max().unwrap_or(0);
    let names = (longest.max(NAMES) + 2).min(width * 9 / 20) as u16;
    let first =
        first_shown(rows.iter().position(|(entry, _)| entry.key == *selected).unwrap_or(0), rows.len(), room);
    for ((entry, is_part), place) in rows.iter().skip(first).zip(area.rows()) {
        let [left, right] = Layout::horizontal([Length(names), Fill(1)]).spacing(2).areas(place);
        put(&fitted(theme, &name(view, entry, *is_part), usize::from(left.width)), left, buffer);
        put(
            &fitted(theme, &standing(console, view, entry, *is_part), usize::from(right.width)),
            right,
            buffer,
        );
        if entry.key == *selected {
            select(theme, console.focus == Pane::Graph, place.outer(Margin::new(1, 0)), buffer);
        }
    }
    thumb(theme, share(first, rows.len(), room), pane, buffer);
    area.rows().zip(rows.iter().skip(first).map(|(entry, _)| entry.key.clone())).collect()
}

/// The notices that say that a safeguard is off. They stay on view, where others are only counted.
fn waivers(view: &View) -> impl Iterator<Item = &String> {
    view.notices.iter().filter(|notice| notice.contains("--allow-"))
}

fn name(view: &View, entry: &Entry, is_part: bool) -> Phrase {
    let of_task = entry.task.as_ref().map(|task| mark(view, task));
    let (glyph, role) = of_task.or(entry.mark).unwrap_or_else(|| glyphs::of_key(view, &entry.key));
    let indent = if is_part { "  " } else { "" };
    vec![(role, format!("{indent}{}{glyph} ", entry.indent)), (Role::Text, entry.name.clone())]
}

fn standing(console: &Console, view: &View, entry: &Entry, is_part: bool) -> Phrase {
    let Some(task) = &entry.task else {
        let time = view.steps.get(&entry.key).and_then(|step| step.elapsed(console.now));
        let time = time.map(|time| (Role::Muted, format!("{:<9}", clock(time))));
        return time.into_iter().chain(entry.text.iter().cloned()).collect();
    };
    let link = (Role::Border, glyphs::rule(1));
    let stations =
        way(view, task).into_iter().flat_map(|(glyph, role)| [link.clone(), (role, glyph.to_owned())]);
    let mut phrase: Phrase = stations.skip(1).filter(|_| task.attempt > 0).collect();
    phrase.extend((task.attempt > 0).then(|| (Role::Text, "  ".to_owned())));
    let attempt = (task.attempt > 1 && !is_part).then(|| (Role::Muted, format!("attempt {}", task.attempt)));
    let (state, detail) = outcome(view, task);

    let detail = (!detail.is_empty()).then_some((Role::Muted, detail));
    phrase.extend(with_dots(
        [state].into_iter().chain(task.grade().map(grade_phrase)).chain(attempt).chain(detail),
    ));
    phrase
}

/// The state in a word or two, and what more there is to say.
fn outcome(view: &View, task: &Task) -> ((Role, String), String) {
    let review = view.reviews.get(&task.key).map(|review| review.decision);
    let state = match (task.state, short_commit(task), telling_gate(task)) {
        _ if is_asked(view, task) => "needs you".to_owned(),
        (_, Some(commit), _) => match review {
            Some(decision @ (Decision::Revert | Decision::Redo)) => {
                return (
                    (Role::Attention, format!("you chose {}", word(decision))),
                    format!("had landed as {commit}"),
                );
            }
            _ => format!("landed {commit}"),
        },
        (TaskState::Gating, _, Some(gate)) => gate_name(gate),
        (state, ..) => word(state),
    };
    let review = review.map(|decision| format!("your review: {}", word(decision)));
    let is_answered = task.state == TaskState::Waiting && !is_asked(view, task) && !view.closed;
    let detail = if is_answered { "for a free worker" } else { &task.detail };
    ((mark(view, task).1, state), review.unwrap_or_else(|| detail.to_owned()))
}
