//! The three ways to attend a run: in the console, headless in the foreground, or not at all.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, Once};

use tracing_appender::rolling::{RollingFileAppender, Rotation};

use super::args::Attendance;
use super::output::{self, say, tell};
use super::project::{Project, has_terminal};
use super::{Exit, follow, progress, report, watchdog};
use crate::agents::{Local, Secrets};
use crate::engine::{self, Observer, Patience, Runner, Seat};
use crate::flows::Program;
use crate::itself;
use crate::problem::{IoContext, Result};
use crate::store::event::Limits;
use crate::store::folder::RunFolder;
use crate::store::lock::RunLock;
use crate::store::run::Run;
use crate::store::status::Status;

/// In `.run/`. For diagnosing watchdeck itself; nothing depends on it.
const DIAGNOSTICS: &str = "runner.log";

impl Attendance {
    pub fn limits(&self) -> Limits {
        Limits { tokens: self.budget, usd: self.budget_usd, ..Limits::default() }
    }

    pub fn is_headless(&self, json: bool) -> bool {
        !self.detach && (self.headless || self.wait || json || !has_terminal())
    }
}

/// Gives an opened run its runner.
pub fn seated(project: &Project, seat: Seat, attendance: &Attendance, json: bool) -> Result<Exit> {
    let folder = seat.folder.clone();
    if !attendance.is_headless(json) {
        start_in_background(project, seat)?;
        return beside(project, Run::open(folder)?, attendance, json);
    }
    tell(format!("run {}", folder.path().display()));
    let patience = if attendance.wait { Patience::Stay } else { Patience::Leave };
    let (observer, printer) = progress::on_thread();
    let driven = drive(project, seat, patience, observer);
    let _ = printer.join();
    if let Err(problems) = driven {
        output::problems(&problems);
        return Ok(Exit::Failed);
    }
    Ok(report::conclude(&Run::open(folder)?, json))
}

/// Attends a run whose runner is another process.
pub fn beside(project: &Project, mut run: Run, attendance: &Attendance, json: bool) -> Result<Exit> {
    if attendance.is_headless(json) {
        tell(format!("following {}", run.folder.path().display()));
        follow::events(&mut run, progress::tell_of, |run| !attendance.wait && follow::is_at_rest(run))?;
        return Ok(report::conclude(&run, json));
    }
    if !attendance.detach {
        return project.open_console(Some(run.folder), false);
    }
    if json {
        output::json(&Status::of(&run))
    } else {
        say(run.folder.path().to_string_lossy())
    }
    Ok(Exit::Done)
}

pub fn attach(project: &Project, name: Option<&str>, json: bool) -> Result<Exit> {
    if has_terminal() && !json {
        project.operator_only("open the console")?;
        let run = Run::open(project.run_to_change(name, "open the console")?)?;
        return project.open_console(Some(run.folder), false);
    }
    let mut run = project.open_run(name)?;
    follow::events(&mut run, progress::tell_of, follow::is_at_rest)?;
    report::conclude(&run, json);
    Ok(Exit::Done)
}

/// The lock goes along as stdin, so the run is never without a holder and no second runner can slip in.
fn start_in_background(project: &Project, seat: Seat) -> Result<()> {
    let program = itself::program();
    let diagnostics = seat.folder.internal().join(DIAGNOSTICS);
    let stderr = File::options().create(true).append(true).open(&diagnostics).doing("write", &diagnostics)?;
    let mut runner = Command::new(program);
    runner.arg("runner").arg(seat.folder.path()).current_dir(project.root());
    let mut runner =
        runner.stdin(seat.lock.0).stdout(Stdio::null()).stderr(stderr).spawn().doing("start", program)?;
    std::thread::spawn(move || runner.wait());
    Ok(())
}

/// The background runner's side of `start_in_background`.
pub fn serve(project: &Project, folder: PathBuf) -> Result<Exit> {
    // With a session of its own it outlives the terminal.
    let _ = rustix::process::setsid();
    let take_lock = || {
        let lock = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        Ok(RunLock(lock))
    };
    let lock = take_lock().doing("take over", &folder)?;
    drive(project, Seat::holding(RunFolder::at(folder), lock)?, Patience::Stay, Box::new(|_, _| {}))?;
    Ok(Exit::Done)
}

fn drive(project: &Project, seat: Seat, patience: Patience, observer: Observer) -> Result<()> {
    let diagnostics = RollingFileAppender::builder().rotation(Rotation::NEVER).filename_prefix(DIAGNOSTICS);
    if let Ok(diagnostics) = diagnostics.build(seat.folder.internal()) {
        let _ = tracing_subscriber::fmt()
            .with_writer(Mutex::new(Redacting(diagnostics)))
            .log_internal_errors(false)
            .try_init();
    }
    let program = Program::load(seat.view().kind, seat.definition())?;
    let settings = seat.settings(&project.loaded.settings)?;
    engine::learn_secrets(project.root(), &project.loaded.settings);
    if settings != project.loaded.settings {
        engine::learn_secrets(project.root(), &settings);
    }
    let runner = Runner {
        project: project.root().to_owned(),
        settings,
        executor: Arc::new(Local::new()),
        patience,
        observer,
    };
    let watchdog = Once::new();
    block_on(engine::run(seat, runner, async |ctx| {
        // Not before the runner listens for signals, or one could be caught and never acted on.
        watchdog.call_once(|| watchdog::start(ctx.folder.clone()));
        program.run(ctx).await
    }))
}

/// For `tracing`, which writes each line whole.
struct Redacting<W>(W);

impl<W: Write> Write for Redacting<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0
            .write_all(Secrets::known().hide(&String::from_utf8_lossy(line)).as_bytes())
            .map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// One thread is enough: a runner only waits.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.doing("start", Path::new("the runner"))?;
    let ended = runtime.block_on(work);
    runtime.shutdown_background();
    ended
}
