//! Runs an agent's program, streams its output and leaves nothing of it behind.

use std::os::unix::process::ExitStatusExt;

use std::pin::pin;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::io::Errno;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::time::timeout;

use super::call::{Call, SEE_ACTIVITY, failure, failure_from};
use super::request::Request;
use super::transcript::Channel;
use super::{sandbox, setup};
use crate::process::{ProcessTree, STEP};
use crate::store::event::{Failure, FailureKind};
use crate::store::view::word;

pub const SCHEMA: &str = "WATCHDECK_SCHEMA";
pub const EFFORT: &str = "WATCHDECK_EFFORT";

/// Set inside an agent's own session; a program that inherits them behaves as nested, or refuses to start.
const NESTED_SESSION: &[&str] = &[
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_CHILD_SESSION",
];

/// How long a program may linger after its result, or its children keep its pipes open after its exit.
const GRACE: Duration = Duration::from_secs(2);
/// How long to read what the ended processes left in the pipes.
const DRAIN: Duration = Duration::from_millis(200);
const CHUNK: usize = 64 * 1024;

/// Understands one program's stdout.
pub trait Listener: Send {
    /// An empty chunk is the end of the stream. A failure ends the program at once.
    fn hear(&mut self, stdout: &[u8], call: &mut Call) -> Result<Progress, Failure>;

    /// Does the next thing that is not a reaction to stdout, such as writing to stdin. Must be safe to cancel.
    fn speak(&mut self, _: &mut Call) -> impl Future<Output = Result<(), Failure>> + Send {
        std::future::pending()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Working,
    /// The program has given its result, and has only to exit.
    Answered,
}

/// The agent's program with its first arguments, its folder and its environment.
pub fn agent_command(request: &Request) -> Result<Command, Failure> {
    let program = setup::program(&request.agent, &request.project)
        .map_err(|problem| failure_from(FailureKind::Agent, problem))?;
    let mut command = match &request.mounts {
        Some(mounts) => sandbox::command(mounts, &request.workdir, &program),
        None => Command::new(program),
    };
    command.args(request.agent.command.iter().skip(1)).current_dir(&request.workdir);
    for name in NESTED_SESSION
        .iter()
        .copied()
        .chain([SCHEMA, EFFORT])
        .chain(request.withheld.iter().map(String::as_str))
    {
        command.env_remove(name);
    }
    command
        .envs(request.env.clone())
        .envs(&request.agent.env)
        .env("PWD", &request.workdir)
        .env("WATCHDECK_RUN", request.run_dir.file_name().unwrap_or_default())
        .env(STEP, &request.key)
        .env("WATCHDECK_ROLE", &request.role)
        .env("WATCHDECK_ATTEMPT", request.attempt.to_string());
    Ok(command)
}

/// Runs `command` until it is done or cut off, then ends all that it started.
/// A failing exit of its own is a failure; being ended for lingering is not.
pub async fn supervise(
    mut command: Command,
    call: &mut Call,
    listener: &mut impl Listener,
) -> Result<(), Failure> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let agent = &call.request.agent;
    let name = agent
        .command
        .first()
        .map_or(word(agent.backend), |path| path.rsplit('/').next().unwrap_or(path).to_owned());
    let (mut child, processes) =
        ProcessTree::start(&mut command, &call.request.run_dir, &call.request.call_dir).map_err(|error| {
            let passing = matches!(
                Errno::from_io_error(&error),
                Some(Errno::AGAIN | Errno::NOMEM | Errno::MFILE | Errno::TXTBSY)
            );
            let cause = format!("cannot start `{name}`: {error}");
            if passing {
                failure(FailureKind::Transient, cause, "lower `max_parallel`, then resume the run")
            } else {
                failure(FailureKind::Agent, cause, "check that it runs by itself, and its `#!` line")
            }
        })?;
    call.prompted = true;

    let (stdout, stderr) = (Pipe::new(child.stdout.take()), Pipe::new(child.stderr.take()));
    let mut running = Running { child, stdout, stderr, exit: None, progress: Progress::Working };
    let mut cutoff = pin!(call.cutoff.clone().reached());
    let heard = loop {
        let mut heard = tokio::select! {
            biased;
            failure = &mut cutoff => Err(failure),
            heard = running.listen(call, listener, Running::has_answered) => heard,
        };
        if heard.is_ok() {
            let settled = |running: &Running| running.is_over() || !running.has_answered();
            heard = timeout(GRACE, running.listen(call, listener, settled)).await.unwrap_or(Ok(()));
        }
        // A program may take up its work again after a result.
        if heard.is_err() || running.has_answered() {
            break heard;
        }
    };
    let own_exit = running.exit;
    processes.end(own_exit.is_some()).await;
    let drained = timeout(DRAIN, running.listen(call, listener, Running::is_over)).await.unwrap_or(Ok(()));
    heard.and(drained)?;
    call.exit = own_exit.and_then(|status| status.code());

    let how = match own_exit.map(|status| (status.code(), status.signal())) {
        None | Some((Some(0), _)) => return Ok(()),
        Some((Some(code), _)) => format!("exited with status {code}"),
        Some((None, signal)) => format!("was ended by signal {}", signal.unwrap_or_default()),
    };
    Err(failure(FailureKind::Transient, format!("`{name}` {how}"), SEE_ACTIVITY))
}

struct Running {
    child: Child,
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    exit: Option<ExitStatus>,
    progress: Progress,
}

impl Running {
    fn has_answered(&self) -> bool {
        self.exit.is_some() || self.progress == Progress::Answered
    }

    fn is_over(&self) -> bool {
        self.exit.is_some() && !self.stdout.is_open() && !self.stderr.is_open()
    }

    async fn listen(
        &mut self,
        call: &mut Call,
        listener: &mut impl Listener,
        until: fn(&Self) -> bool,
    ) -> Result<(), Failure> {
        while !until(self) {
            tokio::select! {
                chunk = self.stdout.read(), if self.stdout.is_open() => self.progress = listener.hear(chunk, call)?,
                chunk = self.stderr.read(), if self.stderr.is_open() => call.transcript.write(Channel::Stderr, chunk)?,
                spoken = listener.speak(call) => spoken?,
                exit = self.child.wait(), if self.exit.is_none() => {
                    let lost = |error| failure(FailureKind::Transient, format!("lost the agent: {error}"), SEE_ACTIVITY);
                    self.exit = Some(exit.map_err(lost)?);
                }
            }
        }
        Ok(())
    }
}

struct Pipe<R> {
    reader: Option<R>,
    buffer: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    fn new(reader: Option<R>) -> Self {
        Self { reader, buffer: Vec::with_capacity(CHUNK) }
    }

    fn is_open(&self) -> bool {
        self.reader.is_some()
    }

    /// The next chunk; empty once, at the end.
    async fn read(&mut self) -> &[u8] {
        self.buffer.clear();
        if let Some(reader) = &mut self.reader
            && reader.read_buf(&mut self.buffer).await.unwrap_or(0) == 0
        {
            self.reader = None;
        }
        &self.buffer
    }
}
