//! The `command` agent.

use std::fs;

use crate::common::{Bench, Ran, executable, is_alive};

const QUICK: &[&str] = &["run", "quick", "--prompt", "Rust or Go?", "--json"];
const FINAL: &str = "FINAL-summary.md";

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
    assert!(!is_alive(&fs::read_to_string(bench.home.join("pids")).unwrap()));
}
