//! The question that the operator has opened, with its evidence and their note.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use ratatui_textarea::TextArea;
use tempfile::TempDir;

use super::Console;
use super::comparison::Comparison;
use crate::console::reader::pager::{Format, Pager};
use crate::console::reader::wrap::Row;
use crate::store::event::Question;
use crate::store::folder::RunFolder;

/// How long the evidence must have been on screen, and the keyboard quiet, before a key answers.
pub const GUARD: Duration = Duration::from_millis(750);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuestionId {
    pub run: RunFolder,
    pub id: String,
    /// What is asked about. A question that is asked afresh keeps it, and with it the note.
    pub key: String,
}

#[derive(Default)]
pub struct Inbox {
    /// Only the operator's keys set this. It may name a question that has since been closed.
    pub selected: Option<QuestionId>,
    pub asked: Vec<Row>,
    /// Which of the question's files is on view.
    pub evidence_index: usize,
    pub evidence: Pager,
    /// The edit that the question is about, and the difference once it is worked out, if it could be.
    pub comparison: Option<(Comparison, Option<Option<TempDir>>)>,
    /// By run and by the question's key.
    pub notes: HashMap<(RunFolder, String), TextArea<'static>>,
    /// Of a selection: the name under the cursor, and those that are ticked, kept like the notes.
    pub cursor: usize,
    pub ticks: HashMap<(RunFolder, String), HashSet<String>>,
    /// The note has the keyboard.
    pub writing: bool,
    /// The question and its evidence are in this frame, with nothing over them.
    pub on_screen: bool,
    /// Keys typed from this moment on may answer. None until the evidence has been drawn.
    pub armed_at: Option<Instant>,
    /// That moment has come, as far as the screen shows.
    pub armed: bool,
    /// An answer is on its way to the disk.
    pub answering: bool,
}

impl QuestionId {
    pub fn of(run: &RunFolder, question: &Question) -> Self {
        Self { run: run.clone(), id: question.id.clone(), key: question.key.clone() }
    }

    pub fn is(&self, run: &RunFolder, question: &Question) -> bool {
        self.id == question.id && self.run == *run
    }

    pub fn subject(&self) -> (RunFolder, String) {
        (self.run.clone(), self.key.clone())
    }
}

/// Whether it asks about a planner's draft.
pub fn is_about_plan(question: &Question) -> bool {
    question.reason == "plan"
        && question.evidence.first().is_some_and(|file| Format::of(&file.name) == Format::Plan)
}

impl Inbox {
    pub fn note(&self) -> Option<&TextArea<'static>> {
        self.notes.get(&self.selected.as_ref()?.subject())
    }

    pub fn note_mut(&mut self) -> Option<&mut TextArea<'static>> {
        self.notes.get_mut(&self.selected.as_ref()?.subject())
    }

    pub fn note_rows(&self) -> usize {
        self.note().map_or(1, |note| note.lines().len()).max(if self.writing { 3 } else { 1 })
    }
}

impl Console {
    /// The names to pick from, if the selected question is a selection.
    pub fn options(&self) -> &[String] {
        self.question().map_or(&[], |(_, question)| &question.options)
    }

    pub fn ticked(&self) -> Vec<&str> {
        let ticks =
            self.inbox.selected.as_ref().and_then(|question| self.inbox.ticks.get(&question.subject()));
        self.options()
            .iter()
            .filter(|name| ticks.is_some_and(|ticks| ticks.contains(*name)))
            .map(String::as_str)
            .collect()
    }

    /// The selected question, while it is open.
    pub fn question(&self) -> Option<(&RunFolder, &Question)> {
        let selected = self.inbox.selected.as_ref()?;
        self.runs.questions().find(|(run, question)| selected.is(run, question))
    }
}
