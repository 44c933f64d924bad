//! Changing a run's course: the fork being prepared, notes being written, and an edit by hand to decide on.

use std::collections::HashMap;

use ratatui_textarea::TextArea;
use tempfile::TempDir;

use super::Console;
use crate::console::actions::Action;
use crate::store::event::{FileHash, Kind, State};
use crate::store::folder::RunFolder;

/// The file in a comparison's folder.
pub const DIFFERENCE: &str = "edit.diff";

#[derive(Default)]
pub struct Course {
    /// The names in the settings.
    pub agents: Vec<String>,
    /// Kept after its dialog is closed, so that an edit is not lost.
    pub fork: Option<Fork>,
    /// By run, until they are sent.
    pub notes: HashMap<RunFolder, TextArea<'static>>,
    /// A fork is being made or a note sent.
    pub is_busy: bool,
    /// The edit that the open question is about, and the difference once it is worked out, if it could be.
    pub comparison: Option<(Comparison, Option<Option<TempDir>>)>,
}

pub struct Fork {
    pub run: RunFolder,
    pub step: String,
    pub role: String,
    /// None while it is worked out.
    pub prospect: Option<Prospect>,
    /// The first, None, leaves each step its agent.
    pub agents: Vec<Option<String>>,
    pub agent: Option<String>,
    pub agent_before: Option<String>,
    /// Which of the prospect's inputs `editor` holds.
    pub input: usize,
    pub editor: Option<TextArea<'static>>,
    pub is_editing: bool,
    pub holds: bool,
}

/// What a fork would come to. Steps are named by their roles.
pub struct Prospect {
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

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comparison {
    pub run: RunFolder,
    /// The hash of the version in the log.
    pub logged: String,
    pub found: FileHash,
}

impl Fork {
    pub fn inputs(&self) -> &[Input] {
        self.prospect.as_ref().map_or(&[], |prospect| &prospect.inputs)
    }

    pub fn chosen_input(&self) -> Option<&Input> {
        self.inputs().get(self.input)
    }

    /// The chosen input's new text, if it differs.
    pub fn edit(&self) -> Option<String> {
        let text = self.editor.as_ref()?.lines().join("\n");
        (Some(&text) != self.chosen_input()?.text.as_ref()).then_some(text)
    }
}

impl Console {
    /// None for an action that is not about a run's course.
    pub(super) fn offers_of_course(&self, action: Action) -> Option<bool> {
        let (run, fork) = (self.runs.current(), self.course.fork.as_ref());
        Some(match action {
            Action::Fork => run.is_some_and(|run| !run.view.steps.is_empty()),
            Action::Steer => {
                run.is_some_and(|run| run.view.state != State::Done && run.view.kind != Kind::Panes)
            }
            Action::NextAgent => fork.is_some_and(|fork| fork.agents.len() > 1),
            Action::NextInput => fork.is_some_and(|fork| fork.inputs().len() > 1 && fork.edit().is_none()),
            Action::EditInput => fork.and_then(Fork::chosen_input).is_some_and(|input| input.text.is_some()),
            Action::UndoEdit => fork.is_some_and(|fork| fork.edit().is_some()),
            _ => return None,
        })
    }
}
