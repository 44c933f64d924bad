//! The console. It reads the store and calls the service layer. What starts or ends a runner goes through the
//! command line, in a process that outlives a closed terminal and reads the settings afresh.
//!
//! `state` is what it knows, `update` changes that, and `view` draws it without changing anything.
//! A feature has the same file name in each. Slow work leaves the loop as one of the `jobs`.

mod actions;
mod diagram;
mod editor;

mod glyphs;
mod jobs;
mod keymap;
mod layout;
mod outline;
mod reader;
mod state;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod view;
mod watches;

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use jiff::Timestamp;

pub use self::keymap::{FILE as KEYS_FILE, check as check_keys};
use self::state::Console;
use self::terminal::Screen;
pub use self::theme::check as check_theme;
use self::update::Message;
use self::watches::Watches;
use crate::formats::library::Library;
use crate::problem::Result;
use crate::service::Project;
use crate::settings::Settings;
use crate::store::folder::RunFolder;
use crate::store::lock::has_runner;
use crate::store::runs::Runs;
use crate::text::{counted, inert};

/// The least time between two frames that no key asked for.
const FRAME: Duration = Duration::from_millis(50);
/// After a frame that took long, that time is this multiple of it, so a large run takes no greater share of a core.
const REST_FACTOR: u32 = 30;
const LONGEST_REST: Duration = Duration::from_millis(500);

pub struct Options {
    pub library: Library,
    pub settings: Settings,
    pub runs: Runs,
    /// The run to open on.
    pub focus: Option<RunFolder>,
    /// The agents are scripted, and the screen says so.
    pub demo: bool,
    /// Show the runs of every project.
    pub all: bool,
}

impl Options {
    pub fn of(project: &Project, focus: Option<RunFolder>) -> Self {
        let (library, settings, runs) =
            (project.library.clone(), project.loaded.settings.clone(), project.runs.clone());
        Self { library, settings, runs, focus, demo: false, all: false }
    }
}

/// Runs the console until the operator or a signal ends it. Runs go on without it.
pub fn open(options: Options) -> Result<()> {
    let (sender, messages) = mpsc::channel();
    let all = options.all;
    let mut console = Console::new(options);
    if all {
        console.switch_projects();
    }
    let mut workers = Vec::new();
    let outcome = Screen::take(&sender)
        .and_then(|mut screen| serve(&mut console, &mut screen, &sender, &messages, &mut workers));
    (console.search.ticket, console.setup.stdin) = (None, None);
    // An answer or a launch that was given just before quitting still counts.
    workers.into_iter().for_each(|worker| drop(worker.join()));
    // The terminal may be gone by now.
    let _ = io::stdout().write_all(farewell(&console).as_bytes());
    outcome
}

/// Draw once, block, drain.
fn serve(
    console: &mut Console,
    screen: &mut Screen,
    sender: &Sender<Message>,
    messages: &Receiver<Message>,
    workers: &mut Vec<JoinHandle<()>>,
) -> Result<()> {
    let mut watches = Watches::new(sender.clone())?;
    while !console.quitting {
        let began = Instant::now();
        screen.draw(|frame| {
            console.prepare_frame(frame.area(), Timestamp::now());
            if let Some(caret) = view::draw(console, frame.area(), frame.buffer_mut()) {
                frame.set_cursor_position(caret);
            }
        })?;
        if let Some((title, text)) = console.runs.news.take() {
            screen.ring(&title, &text)?;
        }
        let drawn_at = Instant::now();
        let rest = ((drawn_at - began) * REST_FACTOR).clamp(FRAME, LONGEST_REST);
        console.drawn(drawn_at);
        watches.follow(console);

        let mut deadline = console.next_wake().map(|wait| drawn_at + wait);
        loop {
            workers.retain(|worker| !worker.is_finished());
            workers.extend(console.jobs.drain(..).map(|job| job.start(&console.library.project, sender)));
            let now = Instant::now();
            let message = match deadline {
                _ if console.quitting => None,
                // Past the deadline, what is queued is still drained, but a flood cannot hold back the frame.
                Some(deadline) if now > deadline + FRAME => None,
                Some(deadline) => messages.recv_timeout(deadline.saturating_duration_since(now)).ok(),
                None => messages.recv().ok(),
            };
            let Some(message) = message else { break };
            let due = if matches!(message, Message::Changed(_)) { drawn_at + rest } else { drawn_at };
            let due = due.max(Instant::now());
            deadline = Some(deadline.map_or(due, |deadline| deadline.min(due)));
            if let Message::RunnerLeft(folder) = &message {
                watches.runner_left(folder);
            }
            console.update(message);
            if std::mem::take(&mut console.suspending) {
                screen.suspend()?;
            }
            if let Some(text) = console.copying.take() {
                screen.copy(&text)?;
            }
            if let Some(place) = console.entering.take() {
                console.entered(screen.lend(|| place.enter())?);
            }
            if let Some((file, line)) = console.editing.take() {
                console.edited(editor::open(&file, line, screen)?);
            }
        }
    }
    Ok(())
}

fn farewell(console: &Console) -> String {
    let going = console.runs.dirs().flat_map(Runs::list).filter(has_runner).count();
    // The demo ends its own runs.
    if going == 0 || console.demo {
        return String::new();
    }
    let project = &console.library.project;
    let command = if !console.runs.projects.is_empty() {
        "watchdeck --all".to_owned()
    } else if std::env::current_dir().is_ok_and(|here| here == *project) {
        "watchdeck".to_owned()
    } else {
        format!("watchdeck -C {}", shlex::try_quote(&inert(&project.to_string_lossy())).unwrap_or_default())
    };
    let verb = if going == 1 { "goes" } else { "go" };
    format!("{} {verb} on in the background. Come back with: {command}\n", counted(going, "run"))
}
