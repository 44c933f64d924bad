//! Telling a stalled step from a busy one. That takes real processes, CPU time and files, and so real time: a second
//! or so, where the machine can keep up. The ladder itself is tested on a paused clock, in `src/engine/tests.rs`.

use std::fs;

use serde_json::Value;

use crate::common::repository::PASSES;
use crate::common::{Bench, is_alive, wait_until};

const QUICK: &[&str] = &["run", "quick", "--prompt", "Rust or Go?"];

/// The events of the latest run that are of this kind.
pub fn events(bench: &Bench, kind: &str) -> Vec<Value> {
    let run = bench.status()["run"].as_str().unwrap_or("none").to_owned();
    let log = bench.run(&["logs", &run, "--json"]).stdout;
    let log: Vec<Value> = serde_json::from_str(&log).unwrap_or_default();
    log.into_iter().filter(|event| event["event"] == kind).collect()
}

/// Waits for a question with this reason, and answers it.
pub fn answer(bench: &Bench, reason: &str, choice: &str) {
    wait_for_question(bench, reason);
    bench.decide(reason, choice, "seen");
}

pub fn wait_for_question(bench: &Bench, reason: &str) {
    wait_until(&format!("it asks about {reason}"), || {
        bench.status()["questions"][0]["reason"].as_str().is_some_and(|own| own.starts_with(reason))
    });
}

fn rungs(bench: &Bench) -> Vec<String> {
    let rung = |event: &Value| event["stall"]["rung"].as_str().unwrap_or("off").to_owned();
    events(bench, "stalled").iter().map(rung).collect()
}

/// On a busy machine a healthy agent can look stalled. So
/// `scenario` is given the threshold in seconds, says whether it went as planned, and if not is given a longer one.
#[track_caller]
fn at_some_threshold(shortest: f64, scenario: impl Fn(f64) -> bool) {
    assert!([1.0, 4.0, 12.0].into_iter().any(|slack| scenario(shortest * slack)), "it never went as planned");
}

fn stale_after(seconds: f64) -> String {
    format!("stale_minutes: {}\n", seconds / 60.0)
}

#[test]
fn a_spinner_is_no_progress_and_the_agent_is_ended() {
    let spins = r#"echo $$ > "$HOME/pid"; i=0; while :; do i=$((i + 1)); [ $((i % 5000)) = 0 ] && printf '\r* Thinking %ss' $i >&2; done"#;
    at_some_threshold(0.6, |seconds| {
        let bench = Bench::with_agent(spins);
        bench.settings(&format!("{}retries: 0\nsandbox: off\n", stale_after(seconds)));
        bench.run(QUICK).exits(1).says(&["the agent stalled", "stale_minutes"]);
        fs::read_to_string(bench.home.join("pid")).map(|pid| assert!(!is_alive(&pid))).is_ok()
    });
}

#[test]
fn a_silent_agent_whose_build_runs_is_not_stale() {
    at_some_threshold(1.5, |seconds| {
        let bench =
            Bench::with_agent(&format!("yes > /dev/null & sleep {}; kill $!; echo built", 2.5 * seconds));
        bench.settings(&format!("{}retries: 0\n", stale_after(seconds)));
        bench.run(QUICK).code == 0 && rungs(&bench).is_empty()
    });
}

#[test]
fn a_changing_worktree_and_a_silent_gate_are_not_stale() {
    at_some_threshold(1.5, |seconds| {
        let worker =
            format!("for i in 1 2 3 4 5 6 7 8; do echo $i > count.txt; sleep {}; done", seconds / 4.0);
        let gate = format!("gates: {{ slow: 'test ! -e count.txt || sleep {}' }}\n", 2.5 * seconds);
        let bench = Bench::with_repository(&worker, PASSES, &(stale_after(seconds) + &gate));
        bench.run(&["work", "Count"]).code == 0
            && rungs(&bench).is_empty()
            && bench.read("count.txt") == "8\n"
    });
}

#[test]
fn a_checkpoint_commits_the_worktree_to_its_branch() {
    at_some_threshold(1.2, |seconds| {
        let bench = Bench::with_repository("echo half > draft.txt; sleep 600", PASSES, &stale_after(seconds));
        if !bench.run(&["work", "Draft"]).stderr.contains("worktree committed to watchdeck/") {
            return false;
        }
        let branch = bench.git(&["branch", "--list", "watchdeck/*", "--format=%(refname)"]);
        assert!(!bench.project.join("draft.txt").exists());
        bench.git(&["show", &format!("{branch}:draft.txt")]) == "half"
    });
}

#[test]
fn bad_thresholds_are_refused() {
    let bench = Bench::with_agent("echo answer");
    bench.settings("stale_minutes: -1\npanes: { interval: 0, keywords: { eror: [x] } }\n");
    bench.run(QUICK).exits(2).says(&["stale_minutes", "under 10ms", "eror"]);
}
