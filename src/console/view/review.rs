//! The Review pane, top to bottom: the changes, what is known of the selected one, and its diff at full width.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;

use super::caret;
use super::chrome::{
    Panel, clear, dotted, first_shown, fitted, marked, put, put_right, put_rows, say, select, share, thumb,
};
use super::dialogs::keys;
use crate::console::actions::Action;
use crate::console::glyphs;
use crate::console::layout::{dialog, inside};
use crate::console::outline::tasks::grade_phrase;
use crate::console::reader::wrap::{Row, plain};
use crate::console::state::Console;
use crate::console::theme::{Role, Theme};
use crate::service::review::{Change, not_done_line};
use crate::store::event::Decision;
use crate::store::view::word;
use crate::text::{counted, one_line};

/// The list, the facts and the text. The text has at least half of `body`.
pub fn parts(console: &Console, body: Rect) -> [Rect; 3] {
    let review = &console.review;
    let list = (review.changes.len().clamp(1, 100) as u16 + 2).min((body.height / 4).max(3));
    let facts = facts(console, usize::from(inside(body).width)).len().min(100) as u16;
    let room = if review.shows_report { body.height * 2 / 3 } else { body.height / 2 + 1 };
    let facts = if facts == 0 { 0 } else { (facts + 2).min(room.saturating_sub(list)) };
    Layout::vertical([Length(list), Length(facts), Fill(1)]).areas(body)
}

pub fn draw(console: &Console, body: Rect, buffer: &mut Buffer) {
    let (theme, review) = (&console.theme, &console.review);
    let [list, about, text] = parts(console, body);
    clear(theme, body, buffer);
    draw_list(console, list, buffer);
    let Some(change) = review.change() else { return };

    let rows = facts(console, usize::from(inside(about).width));
    let more = rows.len().saturating_sub(usize::from(inside(about).height));
    let more = if more == 0 { String::new() } else { format!("{} more", counted(more, "line")) };
    let inner = Panel::new(theme, Role::Border, "Before you decide").remark(more).draw(about, buffer);
    put_rows(&rows, inner, buffer);

    let (name, files) = match review.files.len() {
        _ if review.shows_report => ("The worker's report", String::new()),
        0 | 1 => ("Change", String::new()),
        files => ("Change", counted(files, "file")),
    };
    let remarks = [files, counted(change.attempts as usize, "attempt"), format!("{:.10}", change.commit)];
    let remarks = dotted(theme, remarks.map(|remark| theme.span(Role::Muted, remark)));
    let inner = Panel::new(theme, Role::Border, name).note(remarks).draw(text, buffer);
    put_rows(&review.text.rows, inner, buffer);
    thumb(theme, review.text.progress, text, buffer);
    draw_note(console, change, body, buffer);
}

fn draw_list(console: &Console, area: Rect, buffer: &mut Buffer) {
    let (theme, review) = (&console.theme, &console.review);
    let left = match review.left() {
        0 => theme.span(Role::Success, "all reviewed"),
        left => theme.span(Role::Muted, format!("{left} of {} to go", review.changes.len())),
    };
    let inner = Panel::dialog(theme, "Review").note(left).draw(area, buffer);
    if review.changes.is_empty() {
        return say(theme, Role::Muted, "Nothing has landed.", inner, buffer);
    }
    let (length, room) = (review.changes.len(), usize::from(inner.height));
    let first = first_shown(review.selected, length, room);
    for ((index, change), row) in review.changes.iter().enumerate().skip(first).zip(inner.rows()) {
        let (mark, standing) = standing(theme, change);
        let follows = change.follows().map(|decision| format!("{}: ", word(decision))).unwrap_or_default();
        let title =
            [(mark.1, format!("{} ", mark.0)), (Role::Accent, follows), (Role::Text, change.title.clone())];
        put(&fitted(theme, &title, usize::from(row.width).saturating_sub(standing.width() + 2)), row, buffer);
        put_right(&standing, row, buffer);
        if index == review.selected {
            select(theme, true, row.outer(Margin::new(1, 0)).intersection(area), buffer);
        }
    }
    thumb(theme, share(first, length, room), area, buffer);
}

fn standing(theme: &Theme, change: &Change) -> (glyphs::Mark, Row) {
    let reverted = change.reverted_in.as_ref().map(|commit| format!("reverted in {commit:.7}"));
    let (mark, decided) = match change.review {
        None if change.fell_through.is_some() => ((glyphs::WARNING, Role::Failure), "did not land"),
        None if change.is_doubtful() => ((glyphs::WARNING, Role::Attention), ""),
        None => ((glyphs::PENDING, Role::Muted), ""),
        Some(Decision::Accept) => ((glyphs::DONE, Role::Success), "accepted"),
        Some(Decision::Revert) => {
            ((glyphs::STOPPED, Role::Attention), reverted.as_deref().unwrap_or("reverting…"))
        }
        Some(Decision::Redo) => ((glyphs::RETRYING, Role::Accent), reverted.as_deref().unwrap_or("redo")),
        Some(Decision::FollowUp) => ((glyphs::DONE, Role::Accent), "follow-up"),
    };
    let grade = change.proof.map(grade_phrase).map(|(role, word)| theme.span(role, word));
    let score = theme.span(Role::Muted, format!("{}/10", change.score));
    (mark, dotted(theme, [theme.span(mark.1, decided.to_owned())].into_iter().chain(grade).chain([score])))
}

/// Why the change deserves a closer look.
fn facts(console: &Console, width: usize) -> Vec<Row> {
    let (theme, Some(change)) = (&console.theme, console.review.change()) else { return Vec::new() };
    let item = |glyph, text: &str| marked(theme.span(Role::Attention, glyph), text, Style::new(), width);
    let not_done = change.not_done.iter().flat_map(|text| item(glyphs::PENDING, &not_done_line(text, 2000)));
    let findings = change.findings.iter().flat_map(|finding| item(glyphs::BULLET, finding));
    let doubts = Some(change.doubts.join("; ")).filter(|doubts| !doubts.is_empty());
    let fell_through = change.setback().into_iter().flat_map(|setback| {
        let text = format!("Your {setback}. Its run says why.");
        marked(theme.span(Role::Failure, glyphs::FAILED), &text, theme[Role::Failure], width)
    });
    let rows: Vec<Row> = fell_through.chain(not_done).chain(findings).collect();
    match doubts {
        Some(doubts) if rows.is_empty() => {
            plain(&format!("{}{}.", doubts[..1].to_uppercase(), &doubts[1..]), theme[Role::Muted], width)
        }
        _ => rows,
    }
}

fn draw_note(console: &Console, change: &Change, body: Rect, buffer: &mut Buffer) {
    let (theme, Some((decision, note))) = (&console.theme, &console.review.deciding) else { return };
    let (name, verb, what) = match decision {
        Decision::Revert => ("Revert this change?", "revert", "The revert lands if the gates pass."),
        Decision::Redo => {
            ("Redo this task?", "redo", "The change is reverted, and a worker starts again with your note.")
        }
        _ => {
            ("Follow this change up", "start", "The change stays, and a worker starts a task from your note.")
        }
    };
    let area = dialog(body, 76, 12);
    let state = if console.review.is_sending { "starting…" } else { "" };
    let inner = Panel::dialog(theme, name).remark(state).over(body, area, buffer);
    let width = usize::from(inner.width);
    let about = [
        theme.span(Role::Title, one_line(&change.title, width)).into(),
        theme.span(Role::Muted, what).into(),
        theme.span(Role::Border, glyphs::rule(width)).into(),
    ];
    let [above, text, below] = Layout::vertical([Length(3), Fill(1), Length(2)]).areas(inner);
    put_rows(&about, above, buffer);
    if !text.is_empty() {
        caret::draw_text_area(note, text, buffer);
    }
    put_rows(&keys(theme, &[(Action::Send, verb), (Action::Back, "cancel")]), below, buffer);
}
