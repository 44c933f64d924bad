//! Running the `git` program so that it can never prompt, run a hook or be led to another repository.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tracing::Instrument;

use crate::problem::{Problem, ProblemKind, Problems, Result, refuse};
use crate::process;
use crate::store::disk::ensure_room;
use crate::text::{decode, one_line};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
/// The first with `merge-tree --write-tree`.
const OLDEST: [u32; 2] = [2, 38];
const NEWER_GIT: &str = "install git 2.38 or later";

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
    input: Option<Vec<u8>>,
    git_lock: Option<Arc<File>>,
    /// Where it may write.
    places: Vec<PathBuf>,
}

pub struct GitOutput {
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
    verb: String,
    places: Vec<PathBuf>,
}

impl Git {
    pub fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.args(QUIET.iter().flat_map(|setting| ["-c", setting]));
        Self::new(command, folder)
    }

    /// A shell script whose calls of `git` are made as all others are. Errors call it `git VERB`.
    pub fn script(folder: &Path, verb: &str, script: &str) -> Self {
        let mut command = Command::new("/bin/sh");
        let quiet = QUIET.join(" -c ");
        command.args(["-c", &format!("git() {{ command git -c {quiet} \"$@\"; }}\n{script}"), "sh"]);
        Self { verb: verb.to_owned(), ..Self::new(command, folder) }
    }

    fn new(mut command: Command, folder: &Path) -> Self {
        command.current_dir(folder);
        for name in REDIRECTIONS {
            command.env_remove(name);
        }
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("LC_ALL", "C")]);
        Self { command, verb: String::new(), input: None, git_lock: None, places: vec![folder.to_owned()] }
    }

    /// For a command on the repository in `git_dir`. It holds the locked file `tether` open as long as it lives,
    /// unless it is given input.
    pub fn tied(mut self, git_dir: &Path, git_lock: Option<Arc<File>>) -> Self {
        self.places.push(git_dir.to_owned());
        Self { git_lock, ..self }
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

    pub fn each(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    /// What it said, whatever its exit code.
    pub fn output(self) -> impl Future<Output = Result<GitOutput>> {
        // Boxed, since its size would add to that of every caller, and so to the runner's stack.
        let span = tracing::info_span!("git", verb = self.verb);
        process::awake::log_if_slow(Box::pin(self.wait())).instrument(span)
    }

    async fn wait(mut self) -> Result<GitOutput> {
        let cannot_run = |error| {
            Problem::new(format!("cannot run git: {error}"), NEWER_GIT).of_kind(ProblemKind::Unavailable)
        };
        let stdin = match (&self.input, &self.git_lock) {
            (Some(_), _) => Stdio::piped(),
            (None, Some(git_lock)) => git_lock.try_clone().map_err(cannot_run)?.into(),
            (None, None) => Stdio::null(),
        };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let (mut child, _apart) = process::start_apart(&mut self.command).map_err(cannot_run)?;
        let stdin = child.stdin.take();
        // If git leaves before it has read everything, its exit code says why.
        let feed = async {
            drop(stdin?.write_all(self.input.as_ref()?).await);
            Some(())
        };
        let talk = async { tokio::join!(feed, child.wait_with_output()).1 };
        let Some(output) = process::awake::timeout(TIME_LIMIT, talk).await else {
            return refuse(
                format!("`git {}` took more than 30 minutes", self.verb),
                "check the repository's filters",
            );
        };
        let output = output.map_err(cannot_run)?;
        let Self { verb, places, .. } = self;
        // Being killed is no answer, and must not pass for a no.
        let Some(code) = output.status.code() else {
            return refuse(format!("`git {verb}` ended with {}", output.status), "resume the run");
        };
        Ok(GitOutput { code, stdout: output.stdout, stderr: decode(&output.stderr), verb, places })
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        let output = self.output().await?;
        if output.code == 0 { Ok(output.stdout) } else { Err(output.failure()) }
    }

    pub async fn run(self) -> Result<()> {
        self.bytes().await.map(drop)
    }

    /// Its stdout without the last line feed.
    pub async fn text(self) -> Result<String> {
        self.bytes().await.map(|bytes| decode(&bytes).trim_end_matches('\n').to_owned())
    }

    /// `None` if it says no.
    pub async fn answer(self) -> Result<Option<String>> {
        let output = self.output().await?;
        Ok((output.code == 0).then(|| decode(&output.stdout).trim_end_matches('\n').to_owned()))
    }
}

impl GitOutput {
    pub fn failure(&self) -> Problems {
        // Git often leaves this cause out.
        if let Err(full) = self.places.iter().try_for_each(|place| ensure_room(place)) {
            return full;
        }
        // 129 is for an option that it does not know.
        let next = if self.code == 129 { NEWER_GIT } else { "put that right, then resume the run" };
        Problem::new(format!("`git {}` failed: {}", self.verb, one_line(&self.stderr, 400)), next)
            .of_kind(ProblemKind::Unavailable)
            .into()
    }
}

/// The items of `-z` output.
pub fn items(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0).filter(|item| !item.is_empty())
}

pub fn paths(output: &[u8]) -> impl Iterator<Item = PathBuf> {
    items(output).map(|path| OsStr::from_bytes(path).into())
}

/// As input with `-z`.
pub fn joined(paths: &[impl AsRef<Path>]) -> Vec<u8> {
    paths.iter().flat_map(|path| [path.as_ref().as_os_str().as_bytes(), b"\0"].concat()).collect()
}

/// Refuses a git that would fail only once there is work to land.
pub async fn check_version(folder: &Path) -> Result<()> {
    let output = Git::at(folder).args(["version"]).text().await?;
    let version = output.split(' ').nth(2).unwrap_or_default();
    let numbers: Vec<u32> = version.split('.').map_while(|number| number.parse().ok()).collect();
    if numbers.len() >= 2 && numbers[..2] < OLDEST[..] {
        return ProblemKind::Unavailable
            .refuse(format!("git {} is too old", one_line(version, 40)), NEWER_GIT);
    }
    Ok(())
}
