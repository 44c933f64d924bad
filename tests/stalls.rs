//! The ladder over the engine's own steps, with thresholds of a second or so.

use std::fs;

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

/// Leaves a few seconds to answer in, between the question and the exit.
fn asking(agent: &str) -> (Bench, std::process::Child) {
    let bench = Bench::with_agent(agent);
    bench.settings("stale_minutes: 0.15\nretries: 0\n");
    let runner = bench.command(QUICK).spawn().unwrap();
    (bench, runner)
}

#[test]
fn a_hung_step_climbs_every_rung_and_is_tried_again() {
    let bench = Bench::with_agent(HANGS_ONCE);
    bench.settings("stale_minutes: 0.02\nretries: 1\nretry_delay: 0\n");
    bench.run(QUICK).exits(0).says(&[
        "nudge: ",
        "checkpoint: ",
        "has stalled [wait, retry, stop]",
        "q1 withdrawn",
    ]);
    assert!(rungs(&bench).ends_with(&["nudge", "checkpoint", "escalate", "exit"].map(String::from)));
    assert_eq!(bench.calls().len(), 2);
}

#[test]
fn a_spinner_is_no_progress_and_the_agent_is_ended() {
    let spins = r#"echo $$ > "$HOME/pid"; i=0; while :; do i=$((i + 1)); [ $((i % 5000)) = 0 ] && printf '\r* Thinking %ss' $i >&2; done"#;
    let bench = Bench::with_agent(spins);
    bench.settings("stale_minutes: 0.01\nretries: 0\nsandbox: off\n");
    bench.run(QUICK).exits(1).says(&["the agent stalled", "stale_minutes"]);
    assert!(!is_alive(&fs::read_to_string(bench.home.join("pid")).unwrap()));
}

#[test]
fn a_silent_agent_whose_build_runs_is_not_stale() {
    let bench = Bench::with_agent("yes > /dev/null & sleep 5; kill $!; echo built");
    bench.settings("stale_minutes: 0.03\nretries: 0\n");
    bench.run(QUICK).exits(0);
    assert_eq!(rungs(&bench), [""; 0]);
}

#[test]
fn a_changing_worktree_and_a_silent_gate_are_not_stale() {
    let worker = "for i in 1 2 3 4 5 6 7 8; do echo $i > count.txt; sleep 0.5; done";
    let bench = Bench::with_repository(worker, PASSES, "stale_minutes: 0.03\ngates: { slow: sleep 4 }\n");
    bench.run(&["work", "Count"]).exits(0);
    assert_eq!((rungs(&bench).len(), bench.read("count.txt").as_str()), (0, "8\n"));
}

#[test]
fn a_checkpoint_commits_the_worktree_to_its_branch() {
    let bench = Bench::with_repository("echo half > draft.txt; sleep 600", PASSES, "stale_minutes: 0.03\n");
    bench.run(&["work", "Draft"]).says(&["worktree committed to watchdeck/"]);
    let branch = bench.git(&["branch", "--list", "watchdeck/*", "--format=%(refname)"]);
    assert_eq!(bench.git(&["show", &format!("{branch}:draft.txt")]), "half");
    assert!(!bench.project.join("draft.txt").exists());
}

#[test]
fn the_operator_may_retry_or_stop() {
    let [(retried, retrying), (stopped, stopping)] = [HANGS_ONCE; 2].map(asking);
    answer(&retried, "stalled:", "retry");
    answer(&stopped, "stalled:", "stop");
    Ran::of(retrying.wait_with_output().unwrap()).exits(0).says(&["you ended its attempt"]);
    Ran::of(stopping.wait_with_output().unwrap()).exits(4);
}

#[test]
fn progress_or_waiting_takes_a_step_off_the_ladder() {
    let agent = r#"sleep 600 & echo $! > "$HOME/nap"; wait; echo moving; await end"#;
    let [(moved, moving), (spared, sparing)] = [agent; 2].map(asking);
    let wake = |bench: &Bench| {
        let nap = fs::read_to_string(bench.home.join("nap")).unwrap().trim().parse().unwrap();
        rustix::process::kill_process(
            rustix::process::Pid::from_raw(nap).unwrap(),
            rustix::process::Signal::TERM,
        )
        .unwrap();
    };
    wait_for_question(&moved, "stalled:");
    wake(&moved);
    answer(&spared, "stalled:", "wait");
    for bench in [&moved, &spared] {
        wait_until("it is off the ladder", || rungs(bench).last().is_some_and(|rung| rung == "off"));
        assert_eq!(bench.status()["questions"], Value::Array(Vec::new()));
        bench.release("end");
    }
    wake(&spared);
    for runner in [moving, sparing] {
        Ran::of(runner.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!((moved.calls().len(), spared.calls().len()), (1, 1));
}

#[test]
fn bad_thresholds_are_refused() {
    let bench = Bench::with_agent("echo answer");
    bench.settings("stale_minutes: -1\npanes: { interval: 0, keywords: { eror: [x] } }\n");
    bench.run(QUICK).exits(2).says(&["stale_minutes", "under 10ms", "eror"]);
}
