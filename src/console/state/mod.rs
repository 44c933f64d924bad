//! All that the console knows. Drawing needs nothing else.

pub mod citations;
pub mod comparison;
pub mod fork;
pub mod graph;
pub mod inbox;
pub mod launcher;
mod news;
mod offer;
pub mod palette;
pub mod preview;
pub mod review;
pub mod runs;
pub mod search;
pub mod setup;
mod sibling;
mod steering;
pub mod tasks;
pub mod timeline;

use jiff::Timestamp;
use ratatui_textarea::{TextArea, WrapMode};

use super::Options;
use super::actions::Scope;
use super::jobs::Job;
use super::keymap;
use super::layout::Areas;
use super::reader::pager::Pager;
use super::theme::Theme;
use super::view::caret;
use crate::formats::library::Library;
use crate::problem::{Problems, Result};
use crate::service::brief::{Brief, BriefReader};
use crate::service::tasks::TaskFolder;
use crate::store::folder::RunFolder;
use crate::store::view::Step;

pub struct Console {
    pub library: Library,
    pub demo: bool,
    pub ascii: bool,
    pub theme_name: String,
    pub theme: Theme,
    /// Why the theme that was asked for is not the one in use.
    pub theme_problems: Option<Problems>,
    /// The theme's file may have changed.
    pub theme_is_stale: bool,
    /// Why a `keys.yaml` is not in use.
    pub key_problems: Option<Problems>,
    pub now: Timestamp,
    pub areas: Areas,
    pub focus: Pane,
    pub zoomed: bool,
    pub dialog: Option<Dialog>,
    /// How many rows of the dialog are scrolled out of view.
    pub dialog_scroll: usize,
    /// How far it can scroll.
    pub dialog_overflow: usize,
    /// Stays until the next key, so it needs no timer.
    pub toast: Option<Toast>,
    pub runs: runs::RunList,
    pub playback: timeline::Playback,
    /// The agents' names in the settings.
    pub agents: Vec<String>,
    /// Kept after its dialog is closed, so that an edit is not lost.
    pub fork: Option<fork::Fork>,
    pub steering: steering::Steering,
    pub review: review::Review,
    pub citations: citations::Citations,
    pub live_diff: tasks::LiveDiff,
    pub graph: graph::Graph,
    pub preview: preview::Preview,
    pub sibling_stream: Pager,
    /// The gate output or failure beside a task's change.
    pub checks: Pager,
    pub inbox: inbox::Inbox,
    pub launcher: launcher::Launcher,
    pub setup: setup::Setup,
    /// Only while it is on view.
    pub brief: Option<(BriefReader, Result<Brief>)>,
    /// Which of its `brief_subjects` is chosen.
    pub brief_cursor: Option<usize>,
    /// A job is reading a long log for the brief.
    pub is_reading_brief: bool,
    /// For the loop to start.
    pub jobs: Vec<Job>,
    pub palette: Option<palette::Palette>,
    pub search: search::Search,
    /// For the loop to put on the clipboard.
    pub copying: Option<String>,
    /// For the loop to open in the editor, perhaps at a line.
    pub editing: Option<(std::path::PathBuf, Option<usize>)>,
    /// For the loop to give the terminal to.
    pub entering: Option<TaskFolder>,
    pub suspending: bool,
    pub quitting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Runs,
    Graph,
    Preview,
    Inbox,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dialog {
    Help,
    Notices,
    Brief,
    Init,
    Gates,
    Launcher,
    Fork,
    Steer(RunFolder),
    /// With the task's key, and whether its worktree is being made ready to enter.
    Task {
        run: RunFolder,
        key: String,
        is_entering: bool,
    },
    Review,
    Citations,
    Resume(RunFolder),
    Stop(RunFolder),
    Clean,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Toast {
    News(String),
    Trouble(String),
}

impl Console {
    pub fn new(options: Options) -> Self {
        let key_problems = keymap::load(&options.library);
        Self {
            library: options.library,
            demo: options.demo,
            ascii: options.settings.ascii,
            theme_name: options.settings.theme,
            theme: Theme::colourless(),
            theme_problems: None,
            theme_is_stale: true,
            now: Timestamp::UNIX_EPOCH,
            areas: Areas::default(),
            focus: if options.focus.is_some() { Pane::Graph } else { Pane::Runs },
            zoomed: false,
            dialog: None,
            dialog_scroll: 0,
            dialog_overflow: 0,
            toast: key_problems.as_ref().map(|problems| Toast::Trouble(problems.to_string())),
            key_problems,
            runs: runs::RunList::new(options.runs, options.focus),
            playback: Default::default(),
            agents: options.settings.agents.into_keys().collect(),
            fork: None,
            steering: Default::default(),
            review: Default::default(),
            live_diff: Default::default(),
            citations: Default::default(),
            graph: Default::default(),
            preview: Default::default(),
            sibling_stream: Default::default(),
            checks: Default::default(),
            inbox: Default::default(),
            launcher: Default::default(),
            setup: Default::default(),
            brief: None,
            brief_cursor: None,
            is_reading_brief: false,
            jobs: Vec::new(),
            palette: None,
            search: Default::default(),
            copying: None,
            editing: None,
            entering: None,
            suspending: false,
            quitting: false,
        }
    }

    pub fn scope(&self) -> Scope {
        match (&self.dialog, self.focus) {
            _ if self.palette.is_some() => Scope::Palette,
            (None, _) if self.search.typing => Scope::Search,
            (Some(Dialog::Help | Dialog::Notices | Dialog::Brief | Dialog::Init | Dialog::Gates), _) => {
                Scope::Sheet
            }
            (Some(Dialog::Fork), _) if self.fork.as_ref().is_some_and(|fork| fork.editing.is_some()) => {
                Scope::ForkInput
            }
            (Some(Dialog::Fork), _) => Scope::Fork,
            (Some(Dialog::Steer(_)), _) => Scope::Steer,
            (Some(Dialog::Task { .. }), _) => Scope::Task,
            (Some(Dialog::Review), _) if self.review.deciding.is_some() => Scope::ReviewNote,
            (Some(Dialog::Review), _) => Scope::Review,
            (Some(Dialog::Citations), _) => Scope::Citations,
            (Some(Dialog::Launcher), _) => Scope::Launcher,
            (Some(Dialog::Resume(_) | Dialog::Stop(_) | Dialog::Clean), _) => Scope::Confirm,
            (None, Pane::Runs) if self.runs.filtering => Scope::Filter,
            (None, Pane::Runs) => Scope::Runs,
            (None, Pane::Graph) => Scope::Graph,
            (None, Pane::Preview) => Scope::Preview,
            (None, Pane::Inbox) if self.inbox.writing => Scope::Note,
            (None, Pane::Inbox) => Scope::Inbox,
        }
    }

    /// What the operator should know about the console and the selected run.
    pub fn notices(&self) -> Vec<String> {
        let of_run = self.runs.current().into_iter().flat_map(|run| run.view.notices.iter().cloned());
        self.theme_problems.iter().chain(&self.key_problems).map(Problems::to_string).chain(of_run).collect()
    }

    /// What the lines of the brief on view lead to, in their order.
    pub fn brief_subjects(&self) -> Vec<&String> {
        let sections = self.brief.iter().flat_map(|(_, brief)| brief).flat_map(|brief| &brief.sections);
        sections.flat_map(|section| &section.entries).filter_map(|entry| entry.subject.as_ref()).collect()
    }

    pub fn is_scripted(&self) -> bool {
        let scripted = |step: &Step| step.model.as_ref().is_some_and(|model| model.starts_with("scripted"));
        self.demo || self.runs.current().is_some_and(|run| run.view.steps.values().any(scripted))
    }
}

/// An empty text area that wraps.
pub fn editor(placeholder: &str) -> TextArea<'static> {
    let mut editor = TextArea::default();
    editor.set_wrap_mode(WrapMode::WordOrGlyph);
    editor.set_cursor_line_style(caret::LINE);
    editor.set_cursor_style(caret::style(true));
    editor.set_placeholder_text(placeholder);
    editor
}
