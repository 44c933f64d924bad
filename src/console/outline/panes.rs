//! The watched tmux panes, each with how it reads and how far up the ladder it is.

use unicode_width::UnicodeWidthStr;

use super::{Entry, Group, Outline, Phrase, with_dots};
use crate::console::glyphs;
use crate::console::theme::Role;
use crate::flows::panes::facts::{Pane, PaneState, watched};
use crate::store::event::Rung;
use crate::store::view::{View, word};
use crate::text::one_line;

const COMMAND_WIDTH: usize = 12;
const RUNGS: [Rung; 4] = [Rung::Nudge, Rung::Checkpoint, Rung::Escalate, Rung::Exit];
/// Those that most want a look come first.
const STATES: [PaneState; 4] = [PaneState::Orphaned, PaneState::Stale, PaneState::Waiting, PaneState::Active];

pub fn outline(view: &View) -> Outline {
    let command = |pane: &Pane| one_line(&pane.command, COMMAND_WIDTH);
    let command_width = watched(view).map(|pane| command(pane).width()).max().unwrap_or(0);
    let entry = |pane: &Pane| {
        let (mark, command) = (glyphs::of_pane(pane.state), command(pane));
        let gap = " ".repeat(command_width - command.width() + 2);
        let mut text = vec![(Role::Muted, command + &gap), (mark.1, format!("{:<10}", word(pane.state)))];
        text.extend(pane.stall.iter().flat_map(|stall| ladder(stall.rung)));
        text.push((Role::Muted, format!("{}{}", if pane.stall.is_some() { "  " } else { "" }, pane.detail)));
        Entry { key: pane.id.clone(), name: pane.name.clone(), text, mark: Some(mark), ..Entry::default() }
    };
    let tally = STATES.into_iter().filter_map(|state| {
        let count = watched(view).filter(|pane| pane.state == state).count();
        (count > 0).then(|| (glyphs::of_pane(state).1, format!("{count} {}", word(state))))
    });
    Outline {
        name: "Panes",
        record: None,
        is_table: false,
        groups: vec![Group { heading: Phrase::new(), entries: watched(view).map(entry).collect() }],
        standing: with_dots(tally),
    }
}

/// The pane that most wants a look.
pub fn to_follow(view: &View) -> Option<&Pane> {
    STATES.into_iter().find_map(|state| watched(view).find(|pane| pane.state == state))
}

/// `━━╌╌ checkpoint`.
pub fn ladder(rung: Rung) -> Phrase {
    let role = if rung >= Rung::Escalate { Role::Failure } else { Role::Attention };
    let climbed = RUNGS.iter().filter(|lower| **lower <= rung).count();
    glyphs::gauge(climbed, RUNGS.len(), role)
        .into_iter()
        .chain([(role, format!(" {}", word(rung)))])
        .collect()
}
