//! Runs that earlier releases made must open, verify and resume in every later one, wherever their project has moved.
//!
//! `tests/fixtures/format-N/` has a finished, a waiting and a killed run of each workflow. Each is an archive of the
//! whole project, since a run folder hides from git and its hashes would not survive a change of line endings.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;

use crate::common::replay::{attend, files, timeless};
use crate::common::scenario::{ALL, Scenario, finished, operator};
use crate::common::{Bench, Ran, wait_until};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");

/// The step during which the runner is killed, after an answer where the workflow has one by then.
fn cut_at(scenario: &Scenario) -> &'static str {
    match scenario.name {
        "graph" => "02/revision-1",
        "river" => "leg-3/judge",
        "goal" => "round-2/draft",
        "work" => "task-3/attempt-1/validator",
        _ => "task-flaky*/attempt-2/validator",
    }
}

fn archive(format: &Path, kind: &str, state: &str) -> PathBuf {
    format.join(format!("{kind}-{state}.tar.gz"))
}

fn tar(bench: &Bench, flags: &[&str], archive: &Path, names: &[&str]) {
    let mut tar = Command::new("tar");
    tar.args(flags).arg(archive).args(names).current_dir(&bench.project);
    Ran::of(tar.output().unwrap()).exits(0);
}

/// Unpacks the run, and checks that every reading command understands it.
fn open(format: &Path, kind: &str, state: &str) -> Bench {
    let bench = Bench::new();
    bench.hook("");
    tar(&bench, &["--no-same-owner", "-xzf"], &archive(format, kind, state), &[]);
    let (status, events) = (bench.status(), bench.events());
    assert_eq!((&status["kind"], &status["state"]), (&kind.into(), &state.into()), "{status}");
    assert_eq!(bench.run(&["list", "--json"]).exits(0).json()[0], status);
    let run = status["run"].as_str().unwrap();
    assert_eq!(bench.run(&["logs", run, "--json"]).exits(0).json().as_array().unwrap().len(), events.len());
    if kind != "panes" {
        assert_ne!(bench.run(&["logs", run, finished(&events)[0]]).exits(0).stdout, "");
    }
    bench.run(&["brief"]).exits(0).says(&[status["title"].as_str().unwrap()]);
    bench.run(&["verify", run]).exits(0);
    bench
}

/// The project's own files, and the subjects and tree of what has landed.
fn product(bench: &Bench) -> impl PartialEq + std::fmt::Debug {
    let history = bench.project.join(".git").exists().then(|| {
        let mut landed = bench.landed();
        landed.sort();
        (landed, bench.git(&["ls-tree", "-r", "main"]))
    });
    let files = files(&bench.project, &[".git", "runs", ".agents"]).into_iter();
    (history, files.map(|(name, content)| (name, timeless(&content))).collect::<Vec<_>>())
}

#[test]
fn stored_runs_open_and_verify_and_the_unfinished_ones_resume() {
    let formats: Vec<PathBuf> = fs::read_dir(FIXTURES).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(formats.iter().any(|format| format.ends_with("format-1")));
    for format in formats.iter().filter(|path| path.to_string_lossy().contains("/format-")) {
        for scenario in &ALL {
            let done = open(format, scenario.name, "done");
            done.run(&["resume"]).exits(0);
            assert_eq!(done.calls(), [""; 0]);

            for state in ["waiting", "interrupted"] {
                let bench = open(format, scenario.name, state);
                let before = bench.events();
                attend(&bench, &["resume"], operator);
                let (after, whole) = (bench.events(), done.events());
                let [mut steps, mut all] = [finished(&before), finished(&whole)];
                let calls = bench.calls();
                steps.extend(calls.iter().map(String::as_str));
                steps.sort_unstable();
                all.sort_unstable();
                assert_eq!(steps, all, "each step runs once");
                assert!(after.starts_with(&before));
                assert_eq!(product(&bench), product(&done));
                bench.run(&["verify", bench.run_dir().to_str().unwrap()]).exits(0);
            }
        }
    }
}

#[test]
fn stored_runs_that_watched_panes_open_and_end_since_their_panes_have_gone() {
    for state in ["done", "interrupted"] {
        let bench = open(&Path::new(FIXTURES).join("format-1"), "panes", state);
        assert_eq!(bench.run(&["brief"]).stdout.contains("asks:0.0 sh: waiting"), state == "interrupted");
        let status = bench.run(&["resume", "--json"]).exits(0).json();
        assert_eq!((&status["state"], status["questions"].get(0)), (&"done".into(), None));
    }
}

#[test]
#[ignore = "makes the fixtures of a new format: cargo test make_fixtures -- --ignored"]
fn make_fixtures() {
    let made = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut format = String::new();
    for (scenario, state) in
        ALL.iter().flat_map(|scenario| ["done", "waiting", "interrupted"].map(|state| (scenario, state)))
    {
        let bench = scenario.bench();
        match state {
            "done" => drop(attend(&bench, scenario.start, operator)),
            "waiting" => drop(bench.run(scenario.start).exits(3)),
            _ => interrupt(&bench, scenario),
        }
        format = format!("format-{}", bench.events()[0]["format"]);
        let flags =
            ["--owner=0", "--group=0", "--numeric-owner", "--sort=name", "--exclude=*.sample", "-czf"];
        tar(&bench, &flags, &archive(made.path(), scenario.name, state), &["."]);
    }
    let folder = Path::new(FIXTURES).join(format);
    fs::create_dir_all(FIXTURES).unwrap();
    fs::create_dir(&folder).expect("the fixtures of a format are never made again");
    files(made.path(), &[]).iter().for_each(|(name, content)| fs::write(folder.join(name), content).unwrap());
}

fn interrupt(bench: &Bench, scenario: &Scenario) {
    let hook =
        format!(r#"case $WATCHDECK_STEP in {}) touch "$HOME/reached"; await go; esac"#, cut_at(scenario));
    bench.hook(&hook);
    bench.run(&[scenario.start, &["--detach"]].concat()).exits(0);
    wait_until("the step is under way, and nothing else", || {
        let status = bench.status();
        let running = status["steps"].as_array().unwrap().iter().filter(|step| step["state"] == "running");
        let is_reached = bench.home.join("reached").exists();
        // Autodev's question stays open, so that a stored run has one.
        if let Some(question) = status["questions"].get(0).filter(|_| scenario.name != "autodev") {
            let (choice, note) = operator(question);
            bench.decide("", choice, note);
        }
        is_reached && running.count() == 1
    });
    bench.signal_runner(Signal::KILL);
    bench.wait_for_state("interrupted");
    bench.release("go");
}
