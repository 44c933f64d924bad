//! Keys in a field of one line: the filter, the search and the palette.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use crate::console::actions::{Action, Scope};
use crate::console::state::Console;

/// In bytes. A paste by mistake may be a whole file.
const LONGEST: usize = 400;

impl Console {
    pub(super) fn type_in_line(&mut self, key: KeyEvent) {
        match key.code {
            KeyCode::Char('u') if key.modifiers == KeyModifiers::CONTROL => self.edit_line(String::clear),
            KeyCode::Char(_) if key.modifiers.contains(KeyModifiers::CONTROL) => {}
            KeyCode::Char(character) if !character.is_control() => {
                self.edit_line(|line| line.push(character))
            }
            KeyCode::Backspace => self.edit_line(|line| _ = line.pop()),
            KeyCode::Up if self.scope() != Scope::Search => self.act(Action::Up),
            KeyCode::Down if self.scope() != Scope::Search => self.act(Action::Down),
            _ => {}
        }
    }

    pub(super) fn edit_line(&mut self, edit: impl FnOnce(&mut String)) {
        let bounded = |line: &mut String| {
            edit(line);
            line.truncate(line.floor_char_boundary(LONGEST));
        };
        match self.scope() {
            Scope::Palette => self.edit_palette(bounded),
            Scope::Search => self.edit_search(bounded),
            _ => self.edit_filter(bounded),
        }
    }
}
