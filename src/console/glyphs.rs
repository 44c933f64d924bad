//! Every symbol on the screen that is not text. Each is one column wide, and no state relies on colour.

use ratatui::symbols::border;

use super::theme::Role;
use crate::flows::panes::facts::PaneState;
use crate::store::event::State;
use crate::store::fact::{CheckState, GateState};
use crate::store::view::{StepState, View, is_under};

pub const DONE: &str = "✓";
pub const FAILED: &str = "✗";
pub const RUNNING: &str = "●";
pub const PENDING: &str = "○";
pub const QUESTION: &str = "◆";
pub const HELD: &str = "‖";
pub const RETRYING: &str = "↻";
pub const STOPPED: &str = "■";
pub const INTERRUPTED: &str = "◌";
pub const SKIPPED: &str = "–";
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
const GAUGE: [&str; 2] = ["━", "╌"];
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

/// A bar of `cells`, of which `filled` are in `role`.
pub fn gauge(filled: usize, cells: usize, role: Role) -> [(Role, String); 2] {
    [(role, GAUGE[0].repeat(filled.min(cells))), (Role::Muted, GAUGE[1].repeat(cells.saturating_sub(filled)))]
}

/// A bar for each value, the largest at full height.
pub fn sparkline(values: &[u64]) -> String {
    const BARS: [&str; 8] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];
    let largest = values.iter().copied().max().unwrap_or(0).max(1) as f64;
    values.iter().map(|value| BARS[(*value as f64 / largest * 7.0).round() as usize]).collect()
}

/// How a state looks.
pub type Mark = (&'static str, Role);

pub const STALLED: Mark = (WARNING, Role::Attention);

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
        StepState::Running | StepState::Open => (RUNNING, Role::Running),
        StepState::Skipped => (SKIPPED, Role::Muted),
        StepState::Retrying => (RETRYING, Role::Attention),
        StepState::Done => (DONE, Role::Success),
        StepState::Failed => (FAILED, Role::Failure),
        StepState::Interrupted => (INTERRUPTED, Role::Attention),
    }
}

pub fn of_gate(state: GateState) -> Mark {
    match state {
        GateState::Pending => of_step(StepState::Pending),
        GateState::Running => of_step(StepState::Running),
        GateState::Passed => of_step(StepState::Done),
        GateState::Warned => (WARNING, Role::Attention),
        GateState::Failed => of_step(StepState::Failed),
    }
}

pub fn of_check(state: CheckState) -> Mark {
    match state {
        CheckState::Running => of_step(StepState::Running),
        CheckState::Passed => of_step(StepState::Done),
        CheckState::Noted | CheckState::Allowed => (SKIPPED, Role::Muted),
        CheckState::Unknown => ("?", Role::Muted),
        CheckState::Found => (WARNING, Role::Attention),
        CheckState::Failed => of_step(StepState::Failed),
    }
}

pub fn of_pane(state: PaneState) -> Mark {
    match state {
        PaneState::Active => (RUNNING, Role::Running),
        PaneState::Waiting => (HELD, Role::Attention),
        PaneState::Stale => STALLED,
        PaneState::Orphaned => (FAILED, Role::Failure),
        PaneState::Closed => (STOPPED, Role::Muted),
    }
}

/// What is not a step, such as the input, is simply there.
pub fn of_key(view: &View, key: &str) -> Mark {
    if view.open_questions().any(|asked| is_under(&asked.question.key, key)) {
        return (QUESTION, Role::Attention);
    }
    match view.steps.get(key) {
        Some(step) if step.stall.is_some() => STALLED,
        Some(step) if step.state == StepState::Open && view.closed => of_step(StepState::Interrupted),
        Some(step) if step.broken_citations().next().is_some() => (WARNING, Role::Attention),
        step => of_step(step.map_or(StepState::Done, |step| step.state)),
    }
}
