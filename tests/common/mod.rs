//! A hermetic place to run the real binary: a cleared environment, its own HOME and its own PATH.

pub mod model_server;
pub mod ntfy;
pub mod replay;
pub mod repository;
pub mod scenario;
pub mod terminal;

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_watchdeck");

/// All that the scripts in tests may run. No agent program of the machine can be found.
const TOOLS: &[&str] = &[
    "sh", "cat", "chmod", "date", "env", "git", "grep", "head", "ln", "ls", "mkdir", "mv", "ps", "rm", "sed",
    "seq", "setsid", "sleep", "tail", "tmux", "touch", "tr", "wc", "yes",
];

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Notes the call in `~/calls`, keeps the prompt in `~/prompts`, and defines `await FILE`.
const AGENT_PREAMBLE: &str = r#"#!/bin/sh
prompt="$HOME/prompts/$(echo "$WATCHDECK_STEP" | tr / _)"
cat > "$prompt"
echo "$WATCHDECK_STEP" >> "$HOME/calls"
await() { until [ -e "$HOME/$1" ] || [ ! -d "$HOME" ]; do sleep 0.02; done; }
"#;

pub struct Bench {
    _root: tempfile::TempDir,
    pub project: PathBuf,
    pub home: PathBuf,
    /// The only folder on PATH.
    pub bin: PathBuf,
    /// More of the environment.
    pub variables: Vec<(&'static str, PathBuf)>,
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Bench {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let [project, home, bin] =
            ["project", "home", "bin"].map(|name| root.path().canonicalize().unwrap().join(name));
        for folder in [&project, &home.join("prompts"), &home.join("tmp"), &bin] {
            fs::create_dir_all(folder).unwrap();
        }
        for tool in TOOLS {
            if let Ok(path) = which::which(tool) {
                symlink(path, bin.join(tool)).unwrap();
            }
        }
        Self { _root: root, project, home, bin, variables: Vec::new() }
    }

    /// A project whose one agent is the shell script `body`, with no retries.
    pub fn with_agent(body: &str) -> Self {
        let bench = Self::new();
        bench.agent("agent.sh", body);
        bench.settings("retries: 0\n");
        bench
    }

    /// Writes the project's settings: the agent `test`, which is `agent.sh`, and then `more`.
    pub fn settings(&self, more: &str) {
        let agents = "agents:\n  test: { type: command, command: [./agent.sh], model: test-model }\n";
        self.write("watchdeck.yaml", format!("{agents}{more}"));
    }

    pub fn agent(&self, name: &str, body: &str) {
        executable(&self.project.join(name), &format!("{AGENT_PREAMBLE}{body}\n"));
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.project.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn environment(&self) -> Vec<(&'static str, PathBuf)> {
        let own = [
            ("HOME", self.home.clone()),
            ("PATH", self.bin.clone()),
            ("TMPDIR", self.home.join("tmp")),
            ("LANG", "C.UTF-8".into()),
        ];
        own.into_iter().chain(self.variables.clone()).collect()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(arguments).current_dir(&self.project).env_clear().envs(self.environment());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.command(arguments).output().unwrap())
    }

    /// The status object of the latest run; null if there is none yet.
    pub fn status(&self) -> Value {
        serde_json::from_str(&self.run(&["status", "--json"]).stdout).unwrap_or_default()
    }

    pub fn wait_for_state(&self, state: &str) {
        wait_until(&format!("the run is {state}"), || self.status()["state"] == state);
    }

    /// The folder of the latest run.
    pub fn run_dir(&self) -> PathBuf {
        PathBuf::from(self.status()["dir"].as_str().unwrap())
    }

    pub fn artifact(&self, name: &str) -> String {
        fs::read_to_string(self.run_dir().join(name)).unwrap()
    }

    /// The keys of the steps that agents were called for, in order.
    pub fn calls(&self) -> Vec<String> {
        fs::read_to_string(self.home.join("calls")).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    /// What the agent last got on stdin for the step.
    pub fn prompt(&self, key: &str) -> String {
        fs::read_to_string(self.home.join("prompts").join(key.replace('/', "_"))).unwrap()
    }

    /// Lets an agent's `await NAME` go on.
    pub fn release(&self, name: &str) {
        fs::write(self.home.join(name), "").unwrap();
    }

    /// Sends `signal` to the latest run's runner, whose process id is in the run's lock file.
    pub fn signal_runner(&self, signal: Signal) {
        let lock = self.run_dir().join(".run/lock");
        let pid = || fs::read_to_string(&lock).ok()?.trim().parse().ok().and_then(Pid::from_raw);
        wait_until("the runner has named itself", || pid().is_some());
        // It may have just finished.
        let _ = kill_process(pid().unwrap(), signal);
    }
}

impl Drop for Bench {
    /// Leaves no runner or agent behind, also when a test fails.
    fn drop(&mut self) {
        let runs: Vec<Value> =
            serde_json::from_str(&self.run(&["list", "--json"]).stdout).unwrap_or_default();
        for run in
            runs.iter().filter(|run| !["done", "failed", "stopped"].map(Value::from).contains(&run["state"]))
        {
            self.run(&["stop", run["dir"].as_str().unwrap_or_default()]);
        }
    }
}

impl Ran {
    pub fn of(output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that each of `parts` is on stdout or stderr.
    #[track_caller]
    pub fn says(self, parts: &[&str]) -> Self {
        let said = format!("{}{}", self.stdout, self.stderr);
        for part in parts {
            assert!(said.contains(part), "`{part}` is not in:\n{said}");
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Written by a child: a file that this process held open while another thread forked would be "busy" to run.
pub fn executable(path: &Path, content: &str) {
    let mut writer = Command::new("/bin/sh");
    writer.args(["-c", r#"cat > "$0" && chmod +x "$0""#]).arg(path).stdin(Stdio::piped());
    let mut writer = writer.spawn().unwrap();
    writer.stdin.take().unwrap().write_all(content.as_bytes()).unwrap();
    assert!(writer.wait().unwrap().success());
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process exists and is more than a zombie.
pub fn is_alive(pid: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", pid.trim()]).output().unwrap().stdout;
    String::from_utf8_lossy(&state).trim().chars().next().is_some_and(|state| state != 'Z')
}
