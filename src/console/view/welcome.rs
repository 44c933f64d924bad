//! The first screen of a project that has no runs.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::chrome::{Panel, put_rows};
use super::setup;
use crate::console::actions::{Action, key_of};
use crate::console::glyphs::{self, Mark};
use crate::console::layout::dialog;
use crate::console::state::Console;
use crate::console::theme::Role;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let theme = &console.theme;
    let inner = Panel::new(theme, Role::Border, "Welcome").draw(area, buffer);
    let key = |action, what, result: Option<(Mark, String)>| {
        let mut line =
            Line::from(vec![theme.span(Role::Brand, format!(" {} ", key_of(action))), Span::raw(what)]);
        line.extend(result.map(|((glyph, role), words)| theme.span(role, format!("  {glyph} {words}"))));
        line
    };
    let (done, failed) = ((glyphs::DONE, Role::Success), (glyphs::FAILED, Role::Failure));
    let settings = console.setup.init.as_ref().map(|init| match init {
        Ok(init) => (done, if init.written { "Written." } else { "It has some." }.to_owned()),
        Err(_) => (failed, "Not written.".to_owned()),
    });
    let gates =
        console.setup.check.as_ref().map(|check| {
            check.as_ref().map_or((failed, "They could not be run.".to_owned()), setup::standing)
        });
    let command = |command, what| {
        Line::from(vec![theme.span(Role::Code, format!("{command:<18}")), theme.span(Role::Muted, what)])
    };
    let rows = [
        theme.span(Role::Heading, "No runs yet").into(),
        Line::default(),
        "Agents work here while you are away. Their runs outlive".into(),
        "this window, and ask you when they need a decision.".into(),
        Line::default(),
        key(Action::Init, " Write settings for this project", settings),
        Line::default(),
        key(Action::CheckGates, " Try its gates", gates),
        Line::default(),
        key(Action::New, " Start a run", None),
        Line::default(),
        key(Action::Help, " See all keys", None),
        Line::default(),
        "Or, in a shell:".into(),
        command("watchdeck demo", "a tour with a scripted agent"),
        command("watchdeck doctor", "which agents can be used"),
    ];
    put_rows(&rows, dialog(inner, 56, rows.len()), buffer);
}
