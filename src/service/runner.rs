//! Giving an opened run its runner: this process, or one in the background.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, Once};

use super::brief;
use super::phone::Phone;
use super::{Opened, Project, watchdog};
use crate::agents::{Local, Secrets};
use crate::engine::{self, LockedRun, Observer, Runner, WhenIdle};
use crate::problem::{IoContext, Result};
use crate::store::commands;
use crate::store::event;
use crate::store::folder::RunFolder;
use crate::store::lock::RunLock;
use crate::{flows, itself, remote};

impl Opened {
    pub fn folder(&self) -> RunFolder {
        self.locked_run.folder.clone()
    }

    /// The lock goes along as stdin, so the run is never without a holder and no second runner can slip in.
    pub fn detach(self) -> Result<Project> {
        let (program, stderr) = (itself::program(), diagnostics(&self.locked_run.folder)?);
        let mut runner = Command::new(program);
        runner.arg("runner").arg(self.locked_run.folder.path()).current_dir(self.project.root());
        let mut runner = runner
            .stdin(self.locked_run.lock.0)
            .stdout(Stdio::null())
            .stderr(stderr)
            .spawn()
            .context("start", program)?;
        std::thread::spawn(move || runner.wait());
        Ok(self.project)
    }

    /// Returns once the run has ended or, with `WhenIdle::Leave`, needs the operator.
    pub fn drive(self, when_idle: WhenIdle, mut observer: Observer) -> Result<()> {
        let Self { project, locked_run, .. } = self;
        if let Ok(file) = diagnostics(&locked_run.folder) {
            let _ = tracing_subscriber::fmt()
                .with_writer(Mutex::new(Redacting(file)))
                .log_internal_errors(false)
                .try_init();
        }
        let workflow = flows::load(&locked_run.view().kind, locked_run.definition())?;
        let settings = locked_run.settings(&project.loaded.settings)?;
        project.learn_secrets();
        if settings != project.loaded.settings {
            engine::learn_secrets(project.root(), &settings);
        }
        let mut rewrite_brief = brief::rewriter(&locked_run.folder)?;
        let start_phone = |phone| {
            Phone::start(&project, phone, &locked_run.folder, locked_run.view(), when_idle == WhenIdle::Leave)
        };
        let phone = settings.phone.as_ref().map(start_phone).transpose()?;
        let tell_phone = phone.as_ref().map(Phone::observer);
        let observer: Observer = Box::new(move |record, view| {
            observer(record, view);
            rewrite_brief(record, view);
            tell_phone.iter().for_each(|tell| tell(record, view));
        });
        let executor = match &settings.remote {
            Some(place) => remote::executor(place, &settings, project.root(), &locked_run.folder)?,
            None => Arc::new(Local::default()),
        };
        let runner = Runner { project: project.root().to_owned(), settings, executor, when_idle, observer };
        let (watchdog, folder) = (Once::new(), locked_run.folder.clone());
        let ended = block_on(engine::run(locked_run, runner, async |scope| {
            // Not before the runner listens for signals, or one could be caught and never acted on.
            watchdog.call_once(|| watchdog::start(scope.run.folder.clone()));
            workflow.start(scope).await
        }));
        phone.into_iter().for_each(Phone::finish);
        ended?;
        let is_notice =
            |(_, command): &(PathBuf, event::Command)| matches!(command, event::Command::Notice { .. });
        if commands::pending(&folder).iter().any(is_notice)
            && let Some(mut locked_run) = LockedRun::take(&folder)?
        {
            locked_run.take_notices()?;
        }
        Ok(())
    }
}

/// The background runner's side of `detach`.
pub fn serve(project: Project, folder: PathBuf) -> Result<()> {
    // With a session of its own it outlives the terminal.
    let _ = rustix::process::setsid();
    let take_lock = || {
        let lock = File::from(std::io::stdin().as_fd().try_clone_to_owned()?);
        rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
        Ok(RunLock(lock))
    };
    let lock = take_lock().context("take over", &folder)?;
    let locked_run = LockedRun::holding(RunFolder::at(folder), lock)?;
    Opened { project, locked_run, notices: Vec::new() }.drive(WhenIdle::Stay, Box::new(|_, _| {}))
}

/// For diagnosing watchdeck itself; nothing depends on it.
fn diagnostics(run: &RunFolder) -> Result<File> {
    let path = run.internal().join("runner.log");
    File::options().create(true).append(true).open(&path).context("write", &path)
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
    let runtime = runtime.context("start", Path::new("the runner"))?;
    let ended = runtime.block_on(work);
    runtime.shutdown_background();
    ended
}
