//! How messages change the state. Each key goes to the feature that has the keyboard.

mod brief;
mod citations;
mod comparison;
mod control;
mod export;
mod fork;
mod graph;
mod inbox;
mod launcher;
mod mouse;
mod palette;
mod panes;
mod preview;
mod projects;
mod reading;
mod review;
mod runs;
mod search;
mod setup;
mod sibling;
mod steering;
mod task_control;
mod tasks;
mod timeline;
mod typing;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crossterm::event::{Event, KeyEvent, KeyEventKind};
use jiff::Timestamp;
use ratatui::layout::Rect;

use super::actions::{Action, Scope, key_name};
use super::jobs::{Job, Outcome};
use super::layout::Areas;
use super::outline::countdown;
use super::state::preview::Tab;
use super::state::runs::parked;
use super::state::timeline::Move;
use super::state::{Console, Dialog, Pane, Toast};
use super::theme::Theme;
use super::view::dialogs;
use super::view::runs::in_view;
use crate::formats::library::Shelf;
use crate::store::folder::RunFolder;
use crate::store::view::StepState;
use crate::text::inert;

pub enum Message {
    /// With the moment it was read from the terminal.
    Input(Event, Instant),
    /// No paths means that anything may have changed.
    Changed(Vec<PathBuf>),
    RunnerLeft(RunFolder),
    Done(Outcome),
    Suspend,
    Quit,
}

impl Console {
    pub fn update(&mut self, message: Message) {
        match message {
            Message::Input(Event::Key(key), at) if key.kind != KeyEventKind::Release => self.press(key, at),
            Message::Input(Event::Paste(text), _) => self.paste(&text),
            Message::Input(Event::Mouse(event), _) => self.point(event),
            Message::Input(..) => {}
            Message::Changed(paths) => {
                let mut themes = self.library.folders(Shelf::Themes);
                self.theme_is_stale |=
                    themes.any(|themes| paths.iter().any(|path| path.starts_with(&themes)));
                self.runs.changed(&paths);
            }
            Message::RunnerLeft(folder) => drop(self.runs.stale.insert(folder)),
            Message::Done(outcome) => self.take_outcome(outcome),
            Message::Suspend => self.act(Action::Suspend),
            Message::Quit => self.quitting = true,
        }
    }

    fn take_outcome(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Read(run, read) => self.take_reading(run, *read),
            Outcome::Briefed(read) => self.take_brief(*read),
            Outcome::Sought(request, past) => self.take_seek(request, *past),
            Outcome::Searched(ticket, found) => self.searched(&ticket, found),
            Outcome::Inspected(inspection, condition) => self.inspected(inspection, condition),
            Outcome::PromptWritten(written) => {
                self.toast = written.err().map(|why| Toast::Trouble(why.to_string())).or(self.toast.take())
            }
            Outcome::Compared(asked, folder) => self.compared(&asked, folder),
            Outcome::ForkPreviewed { run, step, fork_preview } => {
                self.fork_previewed(&run, &step, fork_preview)
            }
            Outcome::Planned { command, plan } => self.launcher.planned(&command, plan),
            Outcome::Initialized(done) => self.setup.init = Some(done),
            Outcome::GatesAdvanced(check) => self.gates_advanced(*check),
            Outcome::GatesChecked(check) => self.gates_checked(*check),
            Outcome::Launched(result) => self.launched(result),
            Outcome::Forked(result) => self.forked(result),
            Outcome::Commanded(folder, result) => self.commanded(folder, result),
            Outcome::PhoneTested(result) => {
                self.toast = Some(result.map_or_else(Toast::Trouble, Toast::News))
            }
            Outcome::Cleaned(result) => self.cleaned(result),
            Outcome::Found(place) => self.found(place),
            Outcome::DiffRead(subject, patch, took) => self.take_diff(&subject, patch, took),
            Outcome::Decided(run, decision, result) => self.decided(run, decision, result),
            Outcome::Steered(run, has_runner) => self.steered(run, has_runner),
            Outcome::Answered { question, choice, recorded } => self.answered(question, &choice, recorded),
        }
    }

    /// Reads what has changed and lays out what will be visible, once for each frame.
    pub fn prepare_frame(&mut self, screen: Rect, now: Timestamp) {
        self.now = now;
        self.prepare_theme();
        self.prepare_runs();
        self.prepare_timeline();
        self.prepare_graph();
        self.areas = Areas::of(self, screen);
        self.prepare_live_diff();
        self.prepare_preview();
        self.prepare_sibling();
        self.prepare_checks();
        self.prepare_inbox();
        self.prepare_brief();
        self.prepare_review();
        self.prepare_search();
        self.dialog_overflow = dialogs::hidden_rows(self);
        self.dialog_scroll = self.dialog_scroll.min(self.dialog_overflow);
    }

    /// How soon the screen changes by itself. None while nothing runs.
    pub fn next_wake(&self) -> Option<Duration> {
        if !self.runs.stale.is_empty() {
            return Some(Duration::ZERO);
        }
        let mut steps = self.runs.live().flat_map(|run| run.view.steps.values().rev());
        let clock = steps.any(|step| matches!(step.state, StepState::Running | StepState::Retrying))
            || self.setup.is_checking() && self.dialog == Some(Dialog::Gates)
            || self.shows_countdown()
            || self.runs.live().any(|run| parked(&run.view, self.playback.present).next().is_some());
        // How long a pane has been in its state is shown in minutes.
        let minutes = self.watched_pane().is_some() && self.offers(Action::Pause);
        let arming = self.inbox.armed_at.filter(|_| !self.inbox.armed);
        let arming = arming.map(|at| at.saturating_duration_since(Instant::now()));
        arming
            .into_iter()
            .chain(self.live_diff.next_at.map(|at| at.saturating_duration_since(Instant::now())))
            .chain(clock.then_some(Duration::from_secs(1)))
            .chain(minutes.then_some(Duration::from_secs(60)))
            .min()
    }

    fn shows_countdown(&self) -> bool {
        let selected = self
            .runs
            .selected
            .iter()
            .filter(|_| !self.areas.graph.is_empty() || self.preview.tab == Tab::Ticks);
        let listed = in_view(self).into_iter().map(|entry| &entry.folder);
        let mut on_screen = selected.chain(listed).filter_map(|folder| self.runs.followed.get(folder));
        on_screen.any(|run| countdown(&run.view, self.playback.present).is_some())
    }

    fn prepare_theme(&mut self) {
        if !std::mem::take(&mut self.theme_is_stale) {
            return;
        }
        let (theme, problems) = Theme::choose(&self.library, &self.theme_name);
        if problems != self.theme_problems {
            self.toast = problems.as_ref().map(|problems| Toast::Trouble(problems.to_string()));
        }
        (self.theme, self.theme_problems) = (theme, problems);
        self.preview.pager.restyle();
        self.sibling_stream.restyle();
        self.checks.restyle();
        self.review.text.restyle();
        self.inbox.evidence.restyle();
    }

    fn press(&mut self, key: KeyEvent, at: Instant) {
        self.toast = None;
        let (scope, name) = (self.scope(), key_name(key));
        match (self.action_for(&name), scope) {
            (Some(action), _) => self.act(action),
            (None, Scope::Inbox) => self.choose(&name, at),
            (None, Scope::Filter | Scope::Search | Scope::Palette) => self.type_in_line(key),
            (None, scope) if scope.is_text_field() => self.edit_text(|text| text.input(key)),
            (None, _) => self.explain_idle_key(),
        }
        if scope == Scope::Inbox && (name.chars().count() == 1 || name == "space") {
            self.inbox.hold_off(at);
        }
    }

    /// Pasted text goes into a text field, or nowhere.
    fn paste(&mut self, text: &str) {
        let text = inert(&text.replace("\r\n", "\n").replace('\r', "\n"));
        match self.scope() {
            Scope::Filter | Scope::Search | Scope::Palette => {
                self.edit_line(|line| line.push_str(&text.replace(['\n', '\t'], " ")))
            }
            scope if scope.is_text_field() => self.edit_text(|area| area.insert_str(text)),
            _ => self.toast = Some(Toast::News("Pasted text is ignored outside a text field".to_owned())),
        }
    }

    fn act(&mut self, action: Action) {
        match (action, self.scope()) {
            (Action::Quit, _) => self.quitting = true,
            (Action::Suspend, _) => {
                self.suspending = true;
                self.inbox.disarm();
            }
            (_, Scope::Palette) => self.act_in_palette(action),
            (_, Scope::Search)
            | (Action::Search | Action::NextMatch | Action::PreviousMatch | Action::EndSearch, _) => {
                self.act_in_search(action);
            }
            (Action::Palette, _) => self.open_palette(),
            (Action::Copy, _) => self.copy(),
            (Action::Edit, _) => self.edit(),
            (Action::EditSettings, _) => self.edit_settings(),
            (Action::Review, _) => self.open_review(),
            (Action::Init, _) => self.init(),
            (Action::CheckGates, _) => self.check_gates(),
            (Action::StopGates, _) => self.setup.stdin = None,
            (_, Scope::Launcher) => self.act_in_launcher(action),
            (_, Scope::Fork | Scope::ForkInput) => self.act_in_fork(action),
            (_, Scope::Steer) => self.act_in_steering(action),
            (_, Scope::Task) => self.act_on_task(action),
            (_, Scope::Review) => self.act_in_review(action),
            (_, Scope::ReviewNote) => self.act_in_review_note(action),
            (_, Scope::Citations) => self.act_in_citations(action),
            (_, Scope::Sheet) => self.act_in_sheet(action),
            (_, Scope::Confirm)
            | (Action::Pause | Action::Continue | Action::Step | Action::Resume | Action::Stop, _) => {
                self.control(action);
            }
            (Action::AllProjects, _) => self.switch_projects(),
            (Action::TestPhone, _) => self.jobs.push(Job::TestPhone),
            (Action::Clean, _) => self.open_dialog(Dialog::Clean),
            (Action::Help, _) => self.open_dialog(Dialog::Help),
            (Action::Notices, _) => self.open_dialog(Dialog::Notices),
            (Action::Brief, _) => self.open_dialog(Dialog::Brief),
            (Action::Jump, _) => self.jump(),
            (Action::New, _) => self.open_fresh_launcher(),
            (Action::History | Action::Earlier, _) => self.scrub(Move::Back { is_far: false }),
            (Action::FarEarlier, _) => self.scrub(Move::Back { is_far: true }),
            (Action::Later, _) => self.scrub(Move::Forward { is_far: false }),
            (Action::FarLater, _) => self.scrub(Move::Forward { is_far: true }),
            (Action::Present, _) => self.return_to_present(),
            (Action::Fork, _) => self.open_fork(),
            (Action::Steer, _) => self.open_steering(false),
            (Action::Task, _) => self.open_task_dialog(),
            (Action::Citations, _) => self.open_citations(),
            (Action::AskAbout | Action::WorkFrom | Action::PlanFrom, _) => self.launch_from_run(action),
            (Action::Replan, _) => self.replan(),
            (Action::Unfold, _) => self.act_in_graph(Action::Right),
            (Action::Inbox, _) => self.open_inbox(),
            (Action::Filter, _) => (self.focus, self.runs.filtering) = (Pane::Runs, true),
            (Action::Zoom, _) => self.zoomed = !self.zoomed,
            (Action::Back, Scope::Runs | Scope::Graph | Scope::Preview) if self.zoomed => self.zoomed = false,
            (Action::NextPane, _) => self.focus = cycle(&RUN_PANES, &self.focus, 1),
            (Action::PreviousPane, _) => self.focus = cycle(&RUN_PANES, &self.focus, -1),
            (Action::NextTab, _) => self.act_in_preview(Action::Right),
            (Action::Follow, _) => self.follow(),
            (Action::PageUp, _) => self.pager_mut().turn(-1),
            (Action::PageDown, _) => self.pager_mut().turn(1),
            (_, Scope::Runs | Scope::Filter) => self.act_in_runs(action),
            (_, Scope::Graph) => self.act_in_graph(action),
            (_, Scope::Preview) => self.act_in_preview(action),
            (_, Scope::Inbox | Scope::Note) => self.act_in_inbox(action),
        }
    }

    fn open_dialog(&mut self, dialog: Dialog) {
        (self.dialog, self.dialog_scroll, self.brief_cursor) = (Some(dialog), 0, None);
        self.inbox.disarm();
    }

    fn act_in_sheet(&mut self, action: Action) {
        match action {
            Action::Back => self.dialog = None,
            Action::NextEntry => self.next_in_brief(),
            Action::OpenEntry => self.open_from_brief(),
            _ => self.dialog_scroll = moved(self.dialog_scroll, dialogs::hidden_rows(self) + 1, action),
        }
    }
}

const RUN_PANES: [Pane; 3] = [Pane::Runs, Pane::Graph, Pane::Preview];

/// The item `by` places from `current`, going round. `items` is not empty.
fn cycle<T: Clone + PartialEq>(items: &[T], current: &T, by: isize) -> T {
    let index = items.iter().position(|item| item == current).unwrap_or(0);
    items[(index as isize + by).rem_euclid(items.len() as isize) as usize].clone()
}

/// Where a movement leads in a list of `length`.
fn moved(index: usize, length: usize, action: Action) -> usize {
    let index = match action {
        Action::Up => index.saturating_sub(1),
        Action::Down => index + 1,
        Action::PageUp => index.saturating_sub(10),
        Action::PageDown => index + 10,
        Action::First => 0,
        Action::Last => length,
        _ => index,
    };
    index.min(length.saturating_sub(1))
}
