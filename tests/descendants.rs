//! What becomes of the processes that an agent starts. Only Linux lets the runner find them all.

use std::fs;

use rustix::process::Signal;

use crate::common::{Bench, is_alive, wait_until};

const QUICK: &[&str] = &["run", "quick", "--prompt", "Rust or Go?", "--json"];
const DETACHED: &[&str] = &["run", "quick", "--prompt", "Rust or Go?", "--detach"];
const FINAL: &str = "FINAL-summary.md";

/// Starts a child for each way of getting away that `ways` names; each adds its id to `~/pids`.
fn children(ways: &[&str]) -> String {
    let child = r#"child='echo $$ >> "$0/pids"; while [ -d "$0" ]; do sleep 0.2; done'"#;
    let wait = format!(r#"until [ "$(cat "$HOME/pids" | wc -l)" -ge {} ]; do sleep 0.02; done"#, ways.len());
    format!("{child}\ntouch \"$HOME/pids\"\n{}\n{wait}\ntouch \"$HOME/started\"", ways.join("\n"))
}

const IN_NEW_SESSION: &str = r#"setsid sh -c "$child" "$HOME" &"#;
const ORPHANED: &str = r#"(setsid sh -c "$child" "$HOME" > /dev/null 2>&1 &)"#;
const DEAF: &str = r#"setsid sh -c "trap '' TERM; $child" "$HOME" &"#;
const UNMARKED: &str = r#"env -i PATH="$PATH" setsid sh -c "$child" "$HOME" &"#;
const UNMARKED_ORPHAN: &str = r#"(env -i PATH="$PATH" setsid sh -c "$child" "$HOME" > /dev/null 2>&1 &)"#;
const EVERY_WAY: &[&str] = &[IN_NEW_SESSION, ORPHANED, DEAF, UNMARKED, UNMARKED_ORPHAN];

fn living_children(bench: &Bench) -> usize {
    fs::read_to_string(bench.home.join("pids")).unwrap().lines().filter(|pid| is_alive(pid)).count()
}

fn start_in_background(bench: &Bench) {
    bench.run(DETACHED).exits(0);
    wait_until("the agent has started its children", || bench.home.join("started").exists());
}

fn kill_runner(bench: &Bench) {
    bench.signal_runner(Signal::KILL);
    bench.wait_for_state("interrupted");
}

#[test]
fn children_that_outlive_the_agent_are_ended_and_the_step_succeeds() {
    let bench = Bench::with_agent(&format!("{}\necho reply", children(EVERY_WAY)));
    bench.run(QUICK).exits(0);
    assert_eq!(bench.artifact(FINAL).trim(), "reply");
    assert_eq!(living_children(&bench), 0);
}

#[test]
fn a_step_that_ends_leaves_its_siblings_children_alone() {
    let bench = Bench::with_agent(&format!(
        "case $WATCHDECK_STEP in\n01a) await started;;\n01b) {}\nawait go;;\nesac\necho reply",
        children(EVERY_WAY)
    ));
    bench.run(&["run", "base", "--prompt", "Rust or Go?", "--detach"]).exits(0);
    wait_until("the first step is done", || bench.status()["steps"][0]["state"] == "done");
    assert_eq!(living_children(&bench), EVERY_WAY.len());
    bench.release("go");
    bench.wait_for_state("done");
    assert_eq!(living_children(&bench), 0);
}

#[test]
fn no_descendant_is_left_when_stop_returns() {
    let bench = Bench::with_agent(&format!("{}\nawait never", children(EVERY_WAY)));
    start_in_background(&bench);
    assert_eq!(living_children(&bench), EVERY_WAY.len());
    bench.run(&["stop", bench.run_dir().to_str().unwrap()]).exits(0);
    assert_eq!(living_children(&bench), 0);
}

#[test]
fn stop_ends_a_dead_runners_leftovers_and_no_other_runs() {
    let body = format!("{}\nawait never", children(&[IN_NEW_SESSION, ORPHANED, DEAF, UNMARKED]));
    let [stopped, other] = [(); 2].map(|()| Bench::with_agent(&body));
    for bench in [&stopped, &other] {
        start_in_background(bench);
        kill_runner(bench);
    }
    stopped.run(&["stop", stopped.run_dir().to_str().unwrap()]).exits(0);
    assert_eq!([&stopped, &other].map(living_children), [0, 4]);
}

#[test]
fn resume_ends_leftovers_before_it_starts_work() {
    let bench = Bench::with_agent(&format!(
        r#"if [ -e "$HOME/started" ]; then
  echo "living: $(for pid in $(cat "$HOME/pids"); do ps -o stat= -p "$pid"; done | grep -vc Z)"; exit 0
fi
{}
await never"#,
        children(&[IN_NEW_SESSION, ORPHANED, DEAF, UNMARKED])
    ));
    start_in_background(&bench);
    kill_runner(&bench);
    assert_eq!(living_children(&bench), 4);
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.artifact(FINAL).trim(), "living: 0");
}

#[test]
fn an_orphan_that_exits_is_seen_to_be_gone() {
    let bench = Bench::with_agent(
        r#"orphan=$(sleep 0.1 > /dev/null & echo $!)
while kill -0 "$orphan" 2> /dev/null; do sleep 0.02; done; echo gone"#,
    );
    bench.settings("retries: 0\nstep_timeout: 60s\n");
    bench.run(QUICK).exits(0);
}
