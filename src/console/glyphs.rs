//! Every symbol on the screen that is not text. Each is one column wide, and no state relies on colour.

use ratatui::symbols::border;

use super::theme::Role;
use crate::store::event::State;
use crate::store::view::StepState;

pub const DONE: &str = "✓";
pub const FAILED: &str = "✗";
pub const RUNNING: &str = "●";
pub const PENDING: &str = "○";
pub const QUESTION: &str = "◆";
pub const HELD: &str = "‖";
pub const RETRYING: &str = "↻";
pub const STOPPED: &str = "■";
pub const INTERRUPTED: &str = "◌";
pub const WARNING: &str = "!";
pub const ARROW: &str = "▶";
pub const THEN: &str = "↳";
pub const SELECTED: &str = "▌";
pub const CURSOR: &str = "▌";
pub const DOT: &str = "·";
pub const BULLET: &str = "•";
pub const QUOTE: &str = "▎";
pub const THUMB: &str = "┃";
pub const MORE_LEFT: &str = "◂";
pub const MORE_RIGHT: &str = "▸";
pub const MORE_ABOVE: &str = "▴";
pub const MORE_BELOW: &str = "▾";
pub const BORDER: border::Set = border::ROUNDED;

pub const UP: u8 = 1;
pub const DOWN: u8 = 2;
pub const LEFT: u8 = 4;
pub const RIGHT: u8 = 8;

/// The piece of line that leaves its cell in `directions`.
pub fn line(directions: u8) -> &'static str {
    const PIECES: [&str; 16] =
        [" ", "│", "│", "│", "─", "╯", "╮", "┤", "─", "╰", "╭", "├", "─", "┴", "┬", "┼"];
    PIECES[usize::from(directions & 15)]
}

pub fn rule(width: usize) -> String {
    line(LEFT | RIGHT).repeat(width)
}

/// How a state looks.
pub type Mark = (&'static str, Role);

pub fn of_run(state: State) -> Mark {
    match state {
        State::Running => (RUNNING, Role::Running),
        State::Waiting => (QUESTION, Role::Attention),
        State::Paused => (HELD, Role::Attention),
        State::Done => (DONE, Role::Success),
        State::Failed => (FAILED, Role::Failure),
        State::Stopped => (STOPPED, Role::Muted),
        State::Interrupted => (INTERRUPTED, Role::Attention),
    }
}

pub fn of_step(state: StepState) -> Mark {
    match state {
        StepState::Pending => (PENDING, Role::Muted),
        StepState::Held => (HELD, Role::Attention),
        StepState::Running => (RUNNING, Role::Running),
        StepState::Retrying => (RETRYING, Role::Attention),
        StepState::Done => (DONE, Role::Success),
        StepState::Failed => (FAILED, Role::Failure),
        StepState::Interrupted => (INTERRUPTED, Role::Attention),
    }
}
