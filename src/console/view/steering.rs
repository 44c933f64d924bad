//! The dialog that takes a note for a run's later steps.

use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;

use super::caret;
use super::chrome::{Panel, fitted, put_rows};
use super::dialogs::keys;
use crate::console::actions::Action;
use crate::console::glyphs;
use crate::console::layout::{dialog, inside};
use crate::console::reader::wrap::plain;
use crate::console::state::{Console, Dialog};
use crate::console::theme::Role;
use crate::text::one_line;

const WIDTH: u16 = 80;
/// How many earlier notes are listed.
const LATEST: usize = 3;

pub fn draw(console: &Console, body: Rect, buffer: &mut Buffer) {
    let (theme, Some(Dialog::Steer(folder))) = (&console.theme, &console.dialog) else { return };
    let width = usize::from(inside(dialog(body, WIDTH, 3)).width);
    let run = console.runs.followed.get(folder);
    let target = &console.steering.target;
    let task = run.zip(target.task.as_ref()).and_then(|(run, key)| run.view.tasks.get(key));
    let reach = match (run.is_some_and(|run| run.has_runner), target.now) {
        (true, true) => "The agents at work get your note now, and so does every later step.",
        (true, false) => "Every step that starts from now on gets your note; those under way do not.",
        (false, _) => "Every step gets your note once the run is resumed.",
    };
    let title = task.map_or(console.runs.title(folder), |task| task.title.clone());
    let mut about = vec![theme.span(Role::Title, one_line(&title, width)).into()];
    about.extend(plain(reach, theme[Role::Muted], width));
    let notes = run.map_or(&[][..], |run| &run.view.steering);
    about.extend(notes.iter().enumerate().skip(notes.len().saturating_sub(LATEST)).map(|(index, note)| {
        fitted(theme, &[(Role::Accent, format!("Note {}  ", index + 1)), (Role::Text, note.clone())], width)
    }));
    about.push(Line::from(theme.span(Role::Border, glyphs::rule(width))));
    let controls = keys(theme, &[(Action::Send, "send"), (Action::Back, "close; the text is kept")]);

    let state = if console.steering.is_sending { "sending…" } else { "" };
    let area = dialog(body, WIDTH, about.len() + 10);
    let inner = Panel::dialog(theme, if task.is_some() { "Steer this task only" } else { "Steer this run" })
        .remark(state)
        .over(body, area, buffer);
    let [above, text, below] =
        Layout::vertical([Length(about.len() as u16), Fill(1), Length(2)]).areas(inner);
    put_rows(&about, above, buffer);
    if let Some(note) = console.steering.notes.get(folder).filter(|_| !text.is_empty()) {
        caret::draw_text_area(note, text, buffer);
    }
    put_rows(&controls, below, buffer);
}
