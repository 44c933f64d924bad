//! The runner: drives one flow, takes the operator's commands, and closes the run.

use std::cell::{Cell, RefCell};
use std::fs;
use std::path::PathBuf;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::future::maybe_done;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::{Notify, mpsc};
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::halt::{Flow, Halt};
use super::hold::Hold;
use super::ledger::Observer;
use super::prompts::Prompts;
use super::seat::Seat;
use crate::agents::Executor;
use crate::problem::{IoContext, Result};
use crate::process::{self, awake};
use crate::settings::Settings;
use crate::store::commands;
use crate::store::event::{Command, Event, State};
use crate::store::run_watch::RunWatch;

/// How long what is under way has to end by itself after a stop. Agents take about a second.
const TIME_TO_END: Duration = Duration::from_secs(5);
/// How long it then has once its programs were told to leave.
const TIME_TO_TIDY: Duration = Duration::from_secs(2);

/// What a runner does when only the operator can move the run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    Leave,
    Stay,
}

/// Everything about a runner that is not in the run's folder.
pub struct Runner {
    pub project: PathBuf,
    pub settings: Settings,
    pub executor: Arc<dyn Executor>,
    pub patience: Patience,
    pub observer: Observer,
}

/// What reaches a runner from outside.
struct Outside {
    folder: RunWatch,
    interrupt: Signal,
    terminate: Signal,
}

enum Turnout {
    Ended(Flow),
    /// `waiting` or `paused`.
    Left(State),
    Replay,
}

/// Runs `flow` until the run ends or needs the operator. The run's state is then in its log.
pub async fn run(mut seat: Seat, runner: Runner, flow: impl AsyncFn(&Context) -> Flow) -> Result<()> {
    let mut outside = Outside::listen(&seat)?;
    let prompts = Prompts::load(seat.definition())?;
    seat.lock.sign();
    process::mark_steps(&runner.project, seat.folder.path().parent().unwrap_or(&runner.project));
    seat.ledger.observer = runner.observer;
    let (hook, messages) = mpsc::unbounded_channel();
    seat.ledger.hook = Some(hook);
    if seat.ledger.view().openings > 1 {
        process::end_leftovers(seat.folder.path()).await;
    }
    let cancel = CancellationToken::new();
    let ctx = Context {
        folder: seat.folder,
        project: runner.project,
        ledger: RefCell::new(seat.ledger),
        executor: runner.executor,
        prompts,
        hold: Hold::new(runner.settings.max_parallel),
        settings: runner.settings,
        barred: RefCell::default(),
        commanded: Notify::new(),
        busy: Cell::new(0),
        halt: RefCell::default(),
        wind_down: cancel.child_token(),
        winds_down: Cell::new(false),
        cancel,
        edited: Cell::new(false),
        awaiting_replay: Cell::new(0),
        late_syncs: Default::default(),
    };
    tracing::info!(pid = std::process::id(), "runner started");

    let mut notifying = Box::pin(maybe_done(ctx.notify(messages)));
    let closed = tokio::select! {
        biased;
        closed = drive_and_close(&ctx, &flow, &mut outside, runner.patience) => closed,
        never = async { notifying.as_mut().await; std::future::pending().await } => never,
    };
    if !ctx.settings.notify.is_empty() {
        // The program hears of the end once the run is closed, so that it finds the brief and the final state.
        tokio::select! {
            () = notifying => {}
            _ = outside.interrupt.recv() => {}
            _ = outside.terminate.recv() => {}
        }
        // Else the folder may be another runner's by now, whose processes bear the same mark.
        if ctx.ensure_folder().is_ok() {
            process::end_leftovers(ctx.folder.path()).await;
        }
    }
    ctx.ledger.borrow().ensure_folder().and(closed)
}

async fn drive_and_close(
    ctx: &Context,
    flow: &impl AsyncFn(&Context) -> Flow,
    outside: &mut Outside,
    patience: Patience,
) -> Result<()> {
    let (state, reason, message) = loop {
        match drive(ctx, flow, outside, patience).await.unwrap_or_else(|h| Turnout::Ended(Err(h))) {
            Turnout::Replay => {}
            Turnout::Left(state) => break (state, None, None),
            Turnout::Ended(Ok(())) => break (State::Done, None, None),
            Turnout::Ended(Err(halt)) => {
                ctx.will_halt(&halt);
                let Halt { state, reason, message } = ctx.halt.take().unwrap_or(halt);
                break (state, Some(reason), message);
            }
        }
    };
    ctx.cancel.cancel();
    process::end_leftovers(ctx.folder.path()).await;
    ctx.late_syncs.close();
    ctx.late_syncs.wait().await;
    // Whatever else went wrong then came of this.
    let (state, reason, message) = match ctx.ensure_folder() {
        Ok(()) => (state, reason, message),
        Err(Halt { state, reason, message }) => (state, Some(reason), message),
    };
    tracing::info!(?state, reason, "runner left");
    ctx.ledger.borrow_mut().close(state, reason, message)
}

async fn drive(
    ctx: &Context,
    flow: &impl AsyncFn(&Context) -> Flow,
    outside: &mut Outside,
    patience: Patience,
) -> Flow<Turnout> {
    ctx.ensure_folder()?;
    ctx.take_commands().await?;
    ctx.edited.set(false);
    // Tokio's fairness would have the flow pause unseen, which would look like waiting for the operator.
    let mut flow = pin!(tokio::task::unconstrained(async {
        ctx.settle_edits().await?;
        flow(ctx).await
    }));
    let mut overdue = pin!(ctx.overdue());
    let mut at_rest = false;
    loop {
        tokio::select! {
            biased;
            _ = outside.interrupt.recv() => ctx.take_signal()?,
            _ = outside.terminate.recv() => ctx.take_signal()?,
            () = outside.folder.changed() => {
                // Without its folder the run ends as after a stop, so that git is not killed half-way.
                if ctx.ensure_folder().is_ok() {
                    ctx.take_commands().await?;
                }
            }
            halt = &mut overdue => return Err(halt),
            ended = until_idle(flow.as_mut(), &ctx.busy, at_rest) => {
                if let Some(ended) = ended {
                    return Ok(Turnout::Ended(ended));
                }
                let pending = ctx.halt.borrow().clone();
                if let Some(halt) = pending {
                    return Ok(Turnout::Ended(Err(halt)));
                }
                if ctx.is_winding_down() {
                    return Ok(Turnout::Ended(Err(Halt::interrupted())));
                }
                if ctx.edited.get() {
                    return Ok(Turnout::Replay);
                }
                if !ctx.take_commands().await? {
                    let state = if ctx.view().paused { State::Paused } else { State::Waiting };
                    if patience == Patience::Leave {
                        return Ok(Turnout::Left(state));
                    }
                    if ctx.view().state != state {
                        ctx.record(Event::Idle { state })?;
                    }
                    at_rest = true;
                    continue;
                }
            }
        }
        at_rest = false;
    }
}

/// The flow's end, or `None` once it can go no further by itself. A flow that is `at_rest` is known
/// to be idle, and is so again only after something has woken it.
async fn until_idle(
    mut flow: Pin<&mut impl Future<Output = Flow>>,
    busy: &Cell<usize>,
    mut at_rest: bool,
) -> Option<Flow> {
    struct Stir(AtomicBool, Waker);
    impl Wake for Stir {
        fn wake(self: Arc<Self>) {
            self.0.store(true, Ordering::Relaxed);
            self.1.wake_by_ref();
        }
    }

    std::future::poll_fn(|outer| {
        let stir = Arc::new(Stir(AtomicBool::new(false), outer.waker().clone()));
        match flow.as_mut().poll(&mut task::Context::from_waker(&Waker::from(stir.clone()))) {
            Poll::Ready(ended) => Poll::Ready(Some(ended)),
            Poll::Pending if std::mem::take(&mut at_rest) => Poll::Pending,
            Poll::Pending if busy.get() == 0 && !stir.0.load(Ordering::Relaxed) => Poll::Ready(None),
            Poll::Pending => Poll::Pending,
        }
    })
    .await
}

impl Outside {
    fn listen(seat: &Seat) -> Result<Self> {
        let folder = seat.folder.commands();
        fs::create_dir_all(&folder).doing("create", &folder)?;
        let listen = |kind| signal(kind).doing("listen for signals for", seat.folder.path());
        // Listening once is enough to outlive a closed terminal: the handler stays.
        drop(listen(SignalKind::hangup())?);
        let (interrupt, terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
        Ok(Self { folder: RunWatch::of(&seat.folder), interrupt, terminate })
    }
}

impl Context {
    /// Applies the waiting commands, and says whether there were any.
    async fn take_commands(&self) -> Flow<bool> {
        let pending = commands::pending(&self.folder);
        for (path, command) in &pending {
            let paused = self.view().paused;
            match command {
                Command::Answer(answer) => self.take_answer(answer.clone()).await?,
                Command::Pause if !paused => self.record(Event::Paused)?,
                Command::Unpause if paused => {
                    self.hold.released.set(0);
                    self.record(Event::Unpaused)?;
                }
                Command::Step if paused => self.hold.released.update(|released| released + 1),
                Command::Limit(limits) => self.record(Event::Limited(*limits))?,
                Command::Steer { text } => self.record(Event::Steered { text: text.clone() })?,
                Command::Stop => self.end_now(&Halt::by_operator()),
                Command::Recheck if self.has_edits().await => self.edited.set(true),
                Command::Pause | Command::Unpause | Command::Step | Command::Recheck => {}
            }
            // Only now, so that a crash loses no command. The sender may have taken back a late answer.
            if let Err(error) = fs::remove_file(path)
                && path.exists()
            {
                Err(error).doing("remove", path)?;
            }
        }
        if !pending.is_empty() {
            self.commanded.notify_waiters();
        }
        Ok(!pending.is_empty())
    }

    fn take_signal(&self) -> Flow {
        if !self.winds_down.get() || self.is_winding_down() {
            self.end_now(&Halt::interrupted());
            return Ok(());
        }
        self.wind_down.cancel();
        self.record(Event::Notice {
            text: "A signal came: the tick under way finishes, and a second signal ends it now.".to_owned(),
        })
    }

    /// Returns if the flow has not ended some seconds after it was cancelled. It is then dropped, as in a crash.
    async fn overdue(&self) -> Halt {
        self.cancel.cancelled().await;
        awake::sleep(TIME_TO_END).await;
        tracing::warn!("the flow has not ended, so its programs are told to");
        process::terminate_leaders();
        awake::sleep(TIME_TO_TIDY).await;
        self.cancelled()
    }

    pub(super) fn end_now(&self, halt: &Halt) {
        self.will_halt(halt);
        self.cancel.cancel();
    }
}
