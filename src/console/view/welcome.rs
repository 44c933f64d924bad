//! The first screen of a project that has no runs.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::chrome::{Panel, put_rows};
use crate::console::actions::{Action, key_of};
use crate::console::layout::dialog;
use crate::console::state::Console;
use crate::console::theme::Role;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let theme = &console.theme;
    let inner = Panel::new(theme, Role::Border, "Welcome").draw(area, buffer);
    let key = |action, what| {
        Line::from(vec![theme.span(Role::Brand, format!(" {} ", key_of(action))), Span::raw(what)])
    };
    let command = |command, what| {
        Line::from(vec![theme.span(Role::Code, format!("{command:<18}")), theme.span(Role::Muted, what)])
    };
    let rows = [
        theme.span(Role::Heading, "No runs yet").into(),
        Line::default(),
        "Agents work here while you are away. Their runs outlive".into(),
        "this window, and ask you when they need a decision.".into(),
        Line::default(),
        key(Action::New, " Start a run"),
        Line::default(),
        key(Action::Help, " See all keys"),
        Line::default(),
        "Or, in a shell:".into(),
        command("watchdeck demo", "a tour with a scripted agent"),
        command("watchdeck doctor", "which agents can be used"),
        command("watchdeck init", "a settings file to start from"),
    ];
    put_rows(&rows, dialog(inner, 56, rows.len()), buffer);
}
