//! The `command` agent, and what becomes of the processes that an agent starts.

use std::fs;

use rustix::process::Signal;

use crate::common::{Bench, Ran, executable, is_alive, wait_until};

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
fn the_agent_gets_its_step_in_the_environment_and_its_stderr_is_activity() {
    let bench = Bench::with_agent(
        r#"echo working >&2; echo "$WATCHDECK_RUN $WATCHDECK_STEP $WATCHDECK_ROLE $WATCHDECK_ATTEMPT $PWD [$CLAUDECODE$WATCHDECK_SCHEMA]""#,
    );
    let mut command = bench.command(QUICK);
    command.env("CLAUDECODE", "1").env("WATCHDECK_SCHEMA", "{}");
    let status = Ran::of(command.output().unwrap()).exits(0).json();
    let expected =
        format!("{} 01 summarize 1 {} []", status["run"].as_str().unwrap(), bench.project.display());
    assert_eq!(bench.artifact(FINAL).trim(), expected);
    assert_eq!(bench.artifact(".run/steps/01/1/activity.log"), "working\n");
    assert_eq!(status["tokens_estimated"], true);
}

#[test]
fn a_large_input_arrives_whole_and_need_not_be_read() {
    let bench = Bench::with_agent("echo read");
    let input: String = (0..500_000).map(|line| format!("line {line:06}\n")).collect();
    bench.write("input.md", &input);
    bench.run(&["run", "quick", "--input", "input.md"]).exits(0);
    assert!(bench.prompt("01").contains(input.trim()));

    executable(&bench.project.join("agent.sh"), "#!/bin/sh\necho unread\n");
    bench.run(&["run", "quick", "--input", "input.md"]).exits(0);
}

#[test]
fn a_blank_reply_or_a_failing_exit_leaves_no_artifact() {
    for (body, said) in [
        ("true", &["empty"][..]),
        (r"printf ' \n\t\n'", &["empty"]),
        ("echo 'A fine reply.'; echo 'out of cheese' >&2; exit 1", &["status 1", "out of cheese"]),
        ("echo 'A fine reply.'; kill -9 $$", &["signal 9"]),
    ] {
        let bench = Bench::with_agent(body);
        bench.run(QUICK).exits(1).says(said);
        assert!(!bench.run_dir().join(FINAL).exists());
    }
}

#[test]
fn endless_output_is_refused_at_the_limit() {
    let bench = Bench::with_agent("yes 'more and more'");
    bench.run(QUICK).exits(1).says(&["256 MiB"]);
    assert!(fs::metadata(bench.run_dir().join(".run/steps/01/1/output.md")).unwrap().len() <= 256 << 20);
}

#[test]
fn a_program_that_cannot_run_is_refused_before_launch() {
    let bench = Bench::new();
    bench.settings("");
    bench.run(QUICK).exits(2).says(&["./agent.sh", "not found"]);
    bench.write("agent.sh", "#!/bin/sh\n");
    bench.run(QUICK).exits(2).says(&["chmod +x ./agent.sh"]);
    assert!(!bench.project.join("runs").exists());
}

#[test]
fn keys_reach_neither_the_run_folder_nor_the_screen() {
    let bench = Bench::with_agent(
        r#"printf 'a sk-inherited'
until grep -qs a runs/*/.run/steps/01/1/output.md; do sleep 0.02; done
echo "-1234 b $OWN_TOKEN"; echo "bad key $SOME_API_KEY" >&2; exit 1"#,
    );
    let agent = "{ type: command, command: [./agent.sh], env: { OWN_TOKEN: own-secret-5678 } }";
    bench.write("watchdeck.yaml", format!("agents: {{ test: {agent} }}\nretries: 0\n"));
    let ran = Ran::of(bench.command(QUICK).env("SOME_API_KEY", "sk-inherited-1234").output().unwrap());
    ran.exits(1).says(&["bad key [redacted]"]);
    assert_eq!(bench.artifact(".run/steps/01/1/output.md"), "a [redacted] b [redacted]\n");
    let mut search = std::process::Command::new("grep");
    search.args(["-r", "-e", "sk-inherited", "-e", "own-secret"]).arg(bench.run_dir());
    Ran::of(search.output().unwrap()).exits(1);
}

#[test]
fn a_time_out_fails_the_step_and_ends_the_agent() {
    let bench = Bench::with_agent(r#"echo $$ > "$HOME/pids"; trap '' TERM; await never"#);
    bench.settings("retries: 0\nstep_timeout: 3s\n");
    bench.run(QUICK).exits(1).says(&["timed out after 3s", "step_timeout"]);
    assert_eq!(living_children(&bench), 0);
}

#[test]
#[cfg(target_os = "linux")]
fn children_that_outlive_the_agent_are_ended_and_the_step_succeeds() {
    let bench = Bench::with_agent(&format!("{}\necho reply", children(EVERY_WAY)));
    bench.run(QUICK).exits(0);
    assert_eq!(bench.artifact(FINAL).trim(), "reply");
    assert_eq!(living_children(&bench), 0);
}

#[test]
#[cfg(target_os = "linux")]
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
#[cfg(target_os = "linux")]
fn no_descendant_is_left_when_stop_returns() {
    let bench = Bench::with_agent(&format!("{}\nawait never", children(EVERY_WAY)));
    start_in_background(&bench);
    assert_eq!(living_children(&bench), EVERY_WAY.len());
    bench.run(&["stop", bench.run_dir().to_str().unwrap()]).exits(0);
    assert_eq!(living_children(&bench), 0);
}

#[test]
#[cfg(target_os = "linux")]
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
#[cfg(target_os = "linux")]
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
#[cfg(target_os = "linux")]
fn an_orphan_that_exits_is_seen_to_be_gone() {
    let bench = Bench::with_agent(
        r#"orphan=$(sleep 0.1 > /dev/null & echo $!)
while kill -0 "$orphan" 2> /dev/null; do sleep 0.02; done; echo gone"#,
    );
    bench.settings("retries: 0\nstep_timeout: 60s\n");
    bench.run(QUICK).exits(0);
}
