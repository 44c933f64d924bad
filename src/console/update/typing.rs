//! Typing into the field that has the keyboard.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui_textarea::TextArea;

use crate::console::actions::{Action, Scope};
use crate::console::state::fork::Text;
use crate::console::state::{Console, Dialog};

/// In bytes. A paste by mistake may be a whole file.
const LONGEST: usize = 400;

impl Console {
    /// A text that is on its way to a run is left alone.
    pub(super) fn edit_text(&mut self, edit: impl FnOnce(&mut TextArea<'static>) -> bool) {
        let text = match &self.dialog {
            Some(Dialog::Launcher) => return self.edit_input(edit),
            Some(Dialog::Fork) => {
                self.fork.as_mut().filter(|fork| !fork.is_starting).and_then(|fork| match fork.editing? {
                    Text::Input => fork.editor.as_mut(),
                    Text::Note => Some(&mut fork.note),
                })
            }
            Some(Dialog::Steer(run)) => {
                self.steering.notes.get_mut(run).filter(|_| !self.steering.is_sending)
            }
            Some(Dialog::Review) => {
                self.review.deciding.as_mut().map(|(_, note)| note).filter(|_| !self.review.is_sending)
            }
            _ => self.inbox.note_mut(),
        };
        text.map(edit);
    }

    /// The filter, the search and the palette have one line each.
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
