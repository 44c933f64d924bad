//! The ladder over the engine's own steps, with thresholds of a second or so where the machine can keep up with them.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::common::repository::PASSES;
use crate::common::{Bench, Ran, is_alive, wait_until};

const QUICK: &[&str] = &["run", "quick", "--prompt", "Rust or Go?"];
const HANGS_ONCE: &str = r#"[ "$WATCHDECK_ATTEMPT" = 1 ] && sleep 600; echo answer"#;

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

/// On a busy machine a healthy agent can look stalled, and a question can be withdrawn before it is answered. So
/// `scenario` is given the threshold in seconds, says whether it went as planned, and if not is given a longer one.
#[track_caller]
fn at_some_threshold(shortest: f64, scenario: impl Fn(f64) -> bool) {
    assert!([1.0, 4.0, 12.0].into_iter().any(|slack| scenario(shortest * slack)), "it never went as planned");
}

fn stale_after(seconds: f64) -> String {
    format!("stale_minutes: {}\n", seconds / 60.0)
}

/// A run at the rung where it asks, for a third of the threshold. Nothing, if that was missed.
fn asking(agent: &str, seconds: f64) -> Option<(Bench, Child)> {
    let bench = Bench::with_agent(agent);
    bench.settings(&format!("{}retries: 0\n", stale_after(seconds)));
    let mut runner = bench.command(QUICK).spawn().unwrap();
    let mut has_ended = false;
    wait_until("it asks", || {
        has_ended = runner.try_wait().unwrap().is_some();
        has_ended || bench.status()["questions"][0]["reason"] == "stalled:01"
    });
    (!has_ended).then_some((bench, runner))
}

/// It is refused if the question has been withdrawn.
fn try_to_answer(bench: &Bench, choice: &str) {
    let question = events(bench, "asked").pop().unwrap();
    bench.run(&["answer", bench.run_dir().to_str().unwrap(), question["id"].as_str().unwrap(), choice]);
}

#[test]
fn a_hung_step_climbs_every_rung_and_is_tried_again() {
    at_some_threshold(1.2, |seconds| {
        let bench = Bench::with_agent(HANGS_ONCE);
        bench.settings(&format!("{}retries: 1\nretry_delay: 0\n", stale_after(seconds)));
        let ran = bench.run(QUICK);
        let ran = ran.says(&["nudge: ", "checkpoint: ", "has stalled [wait, retry, stop]", "q1 withdrawn"]);
        let climbed = rungs(&bench).ends_with(&["nudge", "checkpoint", "escalate", "exit"].map(String::from));
        climbed && ran.code == 0 && bench.calls().len() == 2
    });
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
fn the_operator_may_retry_or_stop() {
    for (choice, code, said) in [("retry", 0, "you ended its attempt"), ("stop", 4, "answered stop")] {
        at_some_threshold(3.0, |seconds| {
            let Some((bench, runner)) = asking(HANGS_ONCE, seconds) else { return false };
            try_to_answer(&bench, choice);
            let ran = Ran::of(runner.wait_with_output().unwrap());
            ran.code == code && ran.stderr.contains(said)
        });
    }
}

/// `act` must take a step that is asked about off the ladder, and withdraw or settle the question.
fn assert_steps_down(act: fn(&Bench)) {
    at_some_threshold(3.0, |seconds| {
        let agent = r#"sleep 600 & echo $! > "$HOME/nap"; wait; echo moving; await end"#;
        let Some((bench, mut runner)) = asking(agent, seconds) else { return false };
        let since_asking = || rungs(&bench).into_iter().skip_while(|rung| rung != "escalate").nth(1);
        act(&bench);
        wait_until("it has left that rung", || since_asking().is_some());
        let is_settled = bench.status()["questions"][0].is_null();
        bench.release("end");
        wake(&bench);
        runner.wait().unwrap().success()
            && is_settled
            && since_asking().unwrap() == "off"
            && bench.calls().len() == 1
    });
}

fn wake(bench: &Bench) {
    let nap = fs::read_to_string(bench.home.join("nap")).unwrap_or_default();
    // Once only, since its id may be given to another process.
    let _ = fs::remove_file(bench.home.join("nap"));
    let is_running = bench.status()["steps"][0]["state"] == "running";
    if let Some(nap) = nap.trim().parse().ok().and_then(Pid::from_raw).filter(|_| is_running) {
        let _ = kill_process(nap, Signal::TERM);
    }
}

#[test]
fn progress_takes_a_step_off_the_ladder() {
    assert_steps_down(wake);
}

#[test]
fn waiting_takes_a_step_off_the_ladder() {
    assert_steps_down(|bench| try_to_answer(bench, "wait"));
}

#[test]
fn bad_thresholds_are_refused() {
    let bench = Bench::with_agent("echo answer");
    bench.settings("stale_minutes: -1\npanes: { interval: 0, keywords: { eror: [x] } }\n");
    bench.run(QUICK).exits(2).says(&["stale_minutes", "under 10ms", "eror"]);
}
