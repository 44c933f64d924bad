//! Running the `git` program so that it can never prompt, run a hook or be led to another repository.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::problem::{Problem, Result, refuse};
use crate::process;
use crate::text::{decode, one_line};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

const QUIET: [&str; 6] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "log.showSignature=false",
];

/// Set when watchdeck is started from a hook or an alias.
const REDIRECTIONS: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_NAMESPACE"];

pub struct Git {
    command: Command,
    verb: String,
    input: Vec<u8>,
}

pub struct Said {
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder).args(QUIET.iter().flat_map(|setting| ["-c", setting]));
        for name in REDIRECTIONS {
            command.env_remove(name);
        }
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("LC_ALL", "C")]);
        Self { command, verb: String::new(), input: Vec::new() }
    }

    /// Before `args`.
    pub fn setting(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn args<const N: usize>(mut self, arguments: [&str; N]) -> Self {
        self.verb = arguments.first().copied().unwrap_or_default().to_owned();
        self.command.args(arguments);
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.command.arg(argument);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// What it said, whatever its exit code.
    pub async fn said(mut self) -> Result<Said> {
        let cannot_run =
            |error| Problem::new(format!("cannot run git: {error}"), "install git 2.38 or later");
        self.command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let (mut child, _apart) = process::start_apart(&mut self.command).map_err(cannot_run)?;
        let stdin = child.stdin.take();
        // If git leaves before it has read everything, its exit code says why.
        let feed = async {
            drop(stdin?.write_all(&self.input).await);
            Some(())
        };
        let talk = async { tokio::join!(feed, child.wait_with_output()).1 };
        let Ok(output) = tokio::time::timeout(TIME_LIMIT, talk).await else {
            return refuse(
                format!("`git {}` took more than 30 minutes", self.verb),
                "check the repository's filters",
            );
        };
        let output = output.map_err(cannot_run)?;
        Ok(Said { code: output.status.code(), stdout: output.stdout, stderr: decode(&output.stderr) })
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        let verb = self.verb.clone();
        let said = self.said().await?;
        if said.code == Some(0) { Ok(said.stdout) } else { Err(said.problem(&verb).into()) }
    }

    /// Its stdout without the last line feed.
    pub async fn text(self) -> Result<String> {
        self.bytes().await.map(|bytes| decode(&bytes).trim_end_matches('\n').to_owned())
    }

    /// `None` if it says no.
    pub async fn answer(self) -> Result<Option<String>> {
        let said = self.said().await?;
        Ok((said.code == Some(0)).then(|| decode(&said.stdout).trim_end_matches('\n').to_owned()))
    }
}

impl Said {
    pub fn problem(&self, verb: &str) -> Problem {
        Problem::new(
            format!("`git {verb}` failed: {}", one_line(&self.stderr, 400)),
            "put that right, then resume the run",
        )
    }
}

/// The items of `-z` output.
pub fn items(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|item| !item.is_empty())
}
