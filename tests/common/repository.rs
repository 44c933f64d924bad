//! A project that is a git repository, with a worker and a validator of different models.

use std::fs;
use std::process::Command;

use super::{Bench, Ran, executable};

pub const PASSES: &str = r#"echo '{"pass": true, "score": 9, "findings": []}'"#;

impl Bench {
    /// The worker's script may use `$task` (its key) and `$try` (the number of the task's attempt).
    pub fn with_repository(worker: &str, validator: &str, settings: &str) -> Self {
        let bench = Self::new();
        let place = "task=${WATCHDECK_STEP%%/*}; try=${WATCHDECK_STEP#*attempt-}; try=${try%/*}";
        bench.agent("../worker.sh", &format!("{place}\n{worker}\necho \"report of $WATCHDECK_STEP\""));
        bench.agent("../validator.sh", &format!("{place}\n{validator}"));
        let agents = "agents:\n  w: { type: command, command: [../worker.sh], model: model-w }\n  \
                      v: { type: command, command: [../validator.sh], model: model-v }\n\
                      roles: { default: w, validator: v }\nretries: 0\n";
        bench.write("watchdeck.yaml", format!("{agents}{settings}"));
        bench.write("notes.txt", "one\ntwo\nthree\n");
        bench.init_repository();
        bench
    }

    pub fn init_repository(&self) {
        fs::write(self.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n").unwrap();
        self.git(&["init", "--initial-branch=main"]);
        self.commit_all();
    }

    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let mut git = Command::new(which::which("git").unwrap());
        git.args(arguments).current_dir(&self.project).env_clear().envs(self.environment());
        Ran::of(git.output().unwrap()).exits(0).stdout.trim_end().to_owned()
    }

    /// Has the shell `script` run before each of watchdeck's calls of git, with its arguments and the real `$git`.
    pub fn before_git(&self, script: &str) {
        fs::remove_file(self.bin.join("git")).unwrap();
        let git = which::which("git").unwrap();
        executable(
            &self.bin.join("git"),
            &format!("#!/bin/sh\ngit={git:?}\n{script}\nexec \"$git\" \"$@\"\n"),
        );
    }

    pub fn commit_all(&self) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message", "By the user"]);
    }

    /// The subjects of the commits that watchdeck landed on main, oldest first.
    pub fn landed(&self) -> Vec<String> {
        self.git(&["log", "--reverse", "--grep=^Watchdeck-Run: ", "--format=%s", "main"])
            .lines()
            .map(str::to_owned)
            .collect()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.project.join(name)).unwrap()
    }

    /// Answers the latest run's first open question, which must have `reason` at the start of its own.
    #[track_caller]
    pub fn decide(&self, reason: &str, choice: &str, note: &str) {
        let status = self.status();
        let question = &status["questions"][0];
        assert!(question["reason"].as_str().is_some_and(|own| own.starts_with(reason)), "{status}");
        let (run, id) = (status["run"].as_str().unwrap(), question["id"].as_str().unwrap());
        self.run(&["answer", run, id, choice, "--note", note]).exits(0);
    }
}
