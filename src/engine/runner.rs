//! The runner: drives one workflow, takes the operator's commands, and closes the run.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::PathBuf;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::maybe_done;
use serde_json::Value;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::activity::Activity;
use super::context::RunContext;
use super::dispatcher::Dispatcher;
use super::instructions::UrgentNote;
use super::interrupt::Interrupt;
use super::locked_run::LockedRun;
use super::prompts::Prompts;
use super::recorder::Observer;
use super::scope::Scope;
use crate::agents::Executor;
use crate::formats::library::Library;
use crate::problem::{IoContext, Result};
use crate::process::{self, awake};
use crate::settings::{Settings, USER_FILE};
use crate::store::commands;
use crate::store::event::{Command, Event, State};
use crate::store::run_watch::RunWatch;
use crate::workspace::Worktrees;

/// How long what is under way has to end by itself after a stop. Agents take about a second.
const TIME_TO_END: Duration = Duration::from_secs(5);
/// How long it then has once its programs were told to leave.
const TIME_TO_TIDY: Duration = Duration::from_secs(2);

/// What a runner does when only the operator can move the run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenIdle {
    Leave,
    Stay,
}

/// Everything about a runner that is not in the run's folder.
pub struct Runner {
    pub project: PathBuf,
    pub settings: Settings,
    pub executor: Arc<dyn Executor>,
    pub when_idle: WhenIdle,
    pub observer: Observer,
}

/// What reaches a runner from outside.
struct Inputs {
    folder: RunWatch,
    sigint: Signal,
    sigterm: Signal,
}

enum Exit {
    Ended(Result<(), Interrupt>),
    /// `waiting` or `paused`.
    Left(State),
    Replay,
}

/// Runs `workflow` until the run ends or needs the operator. The run's state is then in its log, with
/// the workflow's output as its result.
pub async fn run(
    mut locked_run: LockedRun,
    runner: Runner,
    workflow: impl AsyncFn(&Scope) -> Result<Value, Interrupt>,
) -> Result<()> {
    let mut inputs = Inputs::listen(&locked_run)?;
    let prompts = Prompts::load(locked_run.definition())?;
    let web = locked_run.origin()?.web;
    locked_run.lock.write_pid();
    process::mark_steps(&runner.project, locked_run.folder.path().parent().unwrap_or(&runner.project));
    locked_run.recorder.observer = runner.observer;
    let (hook, messages) = mpsc::unbounded_channel();
    locked_run.recorder.notify_sender = Some(hook);
    if locked_run.recorder.view().openings > 1 {
        process::end_leftovers(locked_run.folder.path()).await;
    }
    let cancel = CancellationToken::new();
    let run = Rc::new(RunContext {
        folder: locked_run.folder,
        project: runner.project,
        web,
        withheld: RefCell::default(),
        wake_background: Notify::new(),
        recorder: RefCell::new(locked_run.recorder),
        executor: runner.executor,
        prompts,
        dispatcher: Dispatcher::new(runner.settings.max_parallel),
        settings: runner.settings,
        disabled: RefCell::default(),
        commanded: Notify::new(),
        listening: RefCell::default(),
        urgent_notes: RefCell::default(),
        activity: Activity::new(),
        interrupt: RefCell::default(),
        wind_down: cancel.child_token(),
        wind_down_notice: Cell::new(None),
        cancel,
        edited: Cell::new(false),
        git_lock: Default::default(),
        late_syncs: Default::default(),
    });
    let user = run.settings.phone.as_ref().and_then(|_| Library::for_project(run.project.clone()).user);
    run.withhold(run.settings.token_variables(), user.map(|folder| folder.join(USER_FILE)));
    if run.settings.uses_github() {
        run.withhold_github_login();
    }
    let span = tracing::info_span!("run", id = run.folder.id());
    tracing::info!(pid = std::process::id(), "runner started");

    let mut notifying = Box::pin(maybe_done(run.notify(messages)));
    let closed = tokio::select! {
        biased;
        closed = drive_and_close(&run, &workflow, &mut inputs, runner.when_idle).instrument(span) => closed,
        never = async { notifying.as_mut().await; std::future::pending().await } => never,
    };
    if !run.settings.notify.is_empty() {
        // The program hears of the end once the run is closed, so that it finds the brief and the final state.
        tokio::select! {
            () = notifying => {}
            _ = inputs.sigint.recv() => {}
            _ = inputs.sigterm.recv() => {}
        }
        // Else the folder may be another runner's by now, whose processes bear the same mark.
        if run.ensure_folder().is_ok() {
            process::end_leftovers(run.folder.path()).await;
        }
    }
    run.recorder.borrow().ensure_folder().and(closed)
}

async fn drive_and_close(
    run: &Rc<RunContext>,
    workflow: &impl AsyncFn(&Scope) -> Result<Value, Interrupt>,
    inputs: &mut Inputs,
    when_idle: WhenIdle,
) -> Result<()> {
    let (state, reason, message) = loop {
        match drive(run, workflow, inputs, when_idle).await.unwrap_or_else(|h| Exit::Ended(Err(h))) {
            Exit::Replay => {}
            Exit::Left(state) => break (state, None, None),
            Exit::Ended(Ok(())) => break (State::Done, None, None),
            Exit::Ended(Err(interrupt)) => {
                run.note_interrupt(&interrupt);
                let Interrupt { state, reason, message } = run.interrupt.take().unwrap_or(interrupt);
                break (state, Some(reason), message);
            }
        }
    };
    run.cancel.cancel();
    run.executor.close().await;
    process::end_leftovers(run.folder.path()).await;
    if run.ensure_folder().is_ok() {
        Worktrees::remove_spares(&run.project, &run.folder.id()).await;
    }
    run.late_syncs.close();
    run.late_syncs.wait().await;
    // Whatever else went wrong then came of this.
    let (state, reason, message) = match run.ensure_folder() {
        Ok(()) => (state, reason, message),
        Err(Interrupt { state, reason, message }) => (state, Some(reason), message),
    };
    tracing::info!(?state, reason, "runner left");
    run.recorder.borrow_mut().close(state, reason, message)
}

async fn drive(
    run: &Rc<RunContext>,
    workflow: &impl AsyncFn(&Scope) -> Result<Value, Interrupt>,
    inputs: &mut Inputs,
    when_idle: WhenIdle,
) -> Result<Exit, Interrupt> {
    run.ensure_folder()?;
    run.take_commands().await?;
    run.edited.set(false);
    // Tokio's fairness could leave a wait pending that has already ended.
    let mut workflow = pin!(tokio::task::unconstrained(async {
        let root = Scope::root(run.clone());
        run.resolve_edits(&root).await?;
        let output = workflow(&root).await?;
        let is_news = !output.is_null() && run.view().result != output;
        if is_news { root.show().result("result/output", output) } else { Ok(()) }
    }));
    let mut stop_deadline = pin!(run.stop_deadline());
    let mut at_rest = false;
    loop {
        tokio::select! {
            biased;
            _ = inputs.sigint.recv() => run.take_signal()?,
            _ = inputs.sigterm.recv() => run.take_signal()?,
            () = inputs.folder.changed() => {
                // Without its folder the run ends as after a stop, so that git is not killed half-way.
                if run.ensure_folder().is_ok() {
                    run.take_commands().await?;
                }
            }
            interrupt = &mut stop_deadline => return Err(interrupt),
            ended = run.activity.until_idle(workflow.as_mut(), at_rest) => {
                if let Some(ended) = ended {
                    return Ok(Exit::Ended(ended));
                }
                let pending = run.interrupt.borrow().clone();
                if let Some(interrupt) = pending {
                    return Ok(Exit::Ended(Err(interrupt)));
                }
                if run.is_winding_down() {
                    return Ok(Exit::Ended(Err(Interrupt::interrupted())));
                }
                if run.edited.get() {
                    return Ok(Exit::Replay);
                }
                if !run.take_commands().await? {
                    let state = if run.view().paused { State::Paused } else { State::Waiting };
                    if when_idle == WhenIdle::Leave {
                        return Ok(Exit::Left(state));
                    }
                    if run.view().state != state {
                        run.record(Event::Idle { state })?;
                    }
                    at_rest = true;
                    continue;
                }
            }
        }
        at_rest = false;
    }
}

impl Inputs {
    fn listen(locked_run: &LockedRun) -> Result<Self> {
        let folder = locked_run.folder.commands();
        fs::create_dir_all(&folder).context("create", &folder)?;
        let listen = |kind| signal(kind).context("listen for signals for", locked_run.folder.path());
        // Listening once is enough to outlive a closed terminal: the handler stays.
        drop(listen(SignalKind::hangup())?);
        let (sigint, sigterm) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        Ok(Self { folder: RunWatch::of(&locked_run.folder), sigint, sigterm })
    }
}

impl RunContext {
    /// Applies the waiting commands, and says whether there were any.
    async fn take_commands(&self) -> Result<bool, Interrupt> {
        let pending = commands::pending(&self.folder);
        for (path, command) in &pending {
            let paused = self.view().paused;
            match command {
                Command::Answer(answer) => self.take_answer(answer.clone()).await?,
                Command::Pause if !paused => self.record(Event::Paused)?,
                Command::Unpause if paused => {
                    self.dispatcher.released.set(0);
                    self.record(Event::Unpaused)?;
                }
                Command::Step if paused => self.dispatcher.released.update(|released| released + 1),
                Command::Limit(limits) => self.record(Event::Limited(limits.clone()))?,
                Command::Steer { text, to, now } => self.take_note(self.redact(text), to.clone(), *now)?,
                Command::Instruct { to, action } => {
                    self.record(Event::Instructed { to: to.clone(), action: action.clone() })?
                }
                Command::Review(review) => self.record(Event::Reviewed(review.clone()))?,
                Command::Notice { text } => self.notice(text.clone())?,
                Command::Stop => self.end_now(&Interrupt::by_operator()),
                Command::Recheck if self.has_edits().await => self.edited.set(true),
                Command::Pause | Command::Unpause | Command::Step | Command::Recheck => {}
            }
            // Only now, so that a crash loses no command. The sender may have taken back a late answer.
            if let Err(error) = fs::remove_file(path)
                && path.exists()
            {
                Err(error).context("remove", path)?;
            }
        }
        if !pending.is_empty() {
            self.commanded.notify_waiters();
        }
        Ok(!pending.is_empty())
    }

    fn take_note(&self, text: String, to: Option<String>, is_urgent: bool) -> Result<(), Interrupt> {
        self.record(match to.clone() {
            Some(to) => Event::SteeredPart { to, text: text.clone() },
            None => Event::Steered { text: text.clone() },
        })?;
        self.urgent_notes.borrow_mut().extend(is_urgent.then_some(UrgentNote { to, text }));
        Ok(())
    }

    fn take_signal(&self) -> Result<(), Interrupt> {
        let Some(notice) = self.wind_down_notice.get().filter(|_| !self.is_winding_down()) else {
            self.end_now(&Interrupt::interrupted());
            return Ok(());
        };
        self.wind_down.cancel();
        self.record(Event::Notice { text: notice.to_owned() })
    }

    /// Returns if the workflow has not ended some seconds after it was cancelled. It is then dropped, as in a crash.
    async fn stop_deadline(&self) -> Interrupt {
        self.cancel.cancelled().await;
        awake::sleep(TIME_TO_END).await;
        tracing::warn!("the flow has not ended, so its programs are told to");
        process::terminate_leaders();
        awake::sleep(TIME_TO_TIDY).await;
        self.cancelled()
    }

    pub(super) fn end_now(&self, interrupt: &Interrupt) {
        self.note_interrupt(interrupt);
        self.cancel.cancel();
    }
}
