//! The fork that is being prepared.

use ratatui_textarea::TextArea;

use crate::store::folder::RunFolder;

pub struct Fork {
    pub run: RunFolder,
    pub step: String,
    pub role: String,
    /// None while it is worked out.
    pub fork_preview: Option<ForkPreview>,
    /// The first, None, leaves each step its agent.
    pub agents: Vec<Option<String>>,
    pub agent: Option<String>,
    pub agent_before: Option<String>,
    /// Which of the prospect's inputs `editor` holds.
    pub input: usize,
    pub editor: Option<TextArea<'static>>,
    pub note: TextArea<'static>,
    /// The text that has the keyboard.
    pub editing: Option<Text>,
    pub holds: bool,
    pub is_starting: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Text {
    Input,
    Note,
}

/// What a fork would come to. Steps are named by their roles.
pub struct ForkPreview {
    pub kept: Vec<String>,
    pub again: Vec<String>,
    pub to_come: Vec<String>,
    /// Each commit with its title.
    pub landed: Vec<(String, String)>,
    pub inputs: Vec<Input>,
}

pub struct Input {
    pub name: String,
    /// None if it is too long to edit here.
    pub text: Option<String>,
}

impl Fork {
    pub fn inputs(&self) -> &[Input] {
        self.fork_preview.as_ref().map_or(&[], |fork_preview| &fork_preview.inputs)
    }

    pub fn chosen_input(&self) -> Option<&Input> {
        self.inputs().get(self.input)
    }

    pub fn note(&self) -> Option<String> {
        Some(self.note.lines().join("\n")).filter(|note| !note.trim().is_empty())
    }

    /// The chosen input's new text, if it differs.
    pub fn edit(&self) -> Option<String> {
        let text = self.editor.as_ref()?.lines().join("\n");
        (Some(&text) != self.chosen_input()?.text.as_ref()).then_some(text)
    }
}
