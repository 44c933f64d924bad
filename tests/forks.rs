//! Changing a run's course: forking, steering and stepping.

use std::fs;

use serde_json::json;

use crate::common::repository::PASSES;
use crate::common::{Bench, wait_until};

const COUNTS: &str = r#"echo "$WATCHDECK_STEP, call $(grep -c "^$WATCHDECK_STEP$" "$HOME/calls")""#;

fn after_base() -> (Bench, String) {
    let bench = Bench::with_agent(COUNTS);
    bench.settings(
        "  other: { type: command, command: [./agent.sh] }\nmax_parallel: 1\nroles: { argue-for: test }\n",
    );
    let status = bench.run(&["run", "base", "--prompt", "Rust or Go?", "--json"]).exits(0).json();
    (bench, status["run"].as_str().unwrap().to_owned())
}

#[test]
fn a_fork_keeps_what_does_not_rest_on_the_step_and_leaves_its_parent_alone() {
    let (bench, parent) = after_base();
    let before = bench.run(&["status", &parent, "--json"]).json();
    let fork = bench
        .run(&["fork", &parent, "--at", "01a", "--agent", "other", "--json"])
        .exits(0)
        .says(&["Forked from"])
        .json();

    assert_eq!(bench.calls()[3..], ["01a", "02"]);
    assert_eq!([0, 1, 2].map(|step| fork["steps"][step]["agent"].clone()), ["other", "test", "other"]);
    assert_eq!(
        [bench.artifact("01a-pros.md"), bench.artifact("01b-cons.md")],
        ["01a, call 2\n", "01b, call 1\n"]
    );
    assert!(fork["tokens"].as_u64() < before["tokens"].as_u64());
    assert_eq!(fork["result"]["final"], json!(bench.run_dir().join("FINAL-analysis.md")));
    assert_eq!(bench.run(&["status", &parent, "--json"]).json(), before);

    fs::remove_dir_all(before["dir"].as_str().unwrap()).unwrap();
    bench.run(&["verify", fork["run"].as_str().unwrap()]).exits(0);
    bench.run(&["fork", fork["run"].as_str().unwrap(), "--at", "02"]).exits(0);
    assert_eq!(bench.calls()[5..], ["02"]);
}

#[test]
fn a_fork_takes_an_edited_input_and_a_bad_one_leaves_nothing_behind() {
    let (bench, parent) = after_base();
    bench.write("mine.md", "my own case");
    for (flags, said) in [
        (&["--at", "03"][..], "no step `03`"),
        (&["--at", "02", "--agent", "nobody"], "no agent `nobody`"),
        (&["--at", "02", "--edit", "FINAL-analysis.md=mine.md"], "not there before step 02"),
    ] {
        bench.run(&[&["fork", &parent], flags].concat()).exits(2).says(&[said]);
    }
    assert_eq!(fs::read_dir(bench.project.join("runs")).unwrap().count(), 1);

    bench.run(&["fork", &parent, "--at", "02", "--edit", "01a-pros.md=mine.md"]).exits(0);
    assert!(bench.prompt("02").contains("my own case") && bench.calls()[3..] == ["02"]);
}

#[test]
fn a_fork_neither_undoes_nor_repeats_a_commit() {
    let bench = Bench::with_repository("echo more >> notes.txt", PASSES, "");
    let parent = bench.run(&["work", "Add a line", "--json"]).exits(0).json();
    let head = bench.git(&["rev-parse", "HEAD"]);
    let fork = ["fork", parent["run"].as_str().unwrap(), "--at", "task-1/attempt-1/worker"];
    bench.run(&fork).exits(0).says(&[&format!("Already landed as {head:.10}")]);
    assert_eq!((bench.git(&["rev-parse", "HEAD"]), bench.calls().len()), (head, 2));
}

#[test]
fn a_parent_does_not_land_what_its_fork_has_landed() {
    let bench =
        Bench::with_repository(r#"touch "by-$WATCHDECK_RUN" deps.lock"#, PASSES, "protected: [deps.lock]");
    let parent =
        bench.run(&["work", "Add a file", "--json"]).exits(3).json()["run"].as_str().unwrap().to_owned();
    bench.run(&["fork", &parent, "--at", "task-1/attempt-1/validator"]).exits(3);
    bench.decide("protected", "approve", "");
    bench.run(&["resume"]).exits(0);
    bench.run(&["answer", &parent, "q1", "approve"]).exits(0);
    bench.run(&["resume", &parent]).says(&["Another run has landed"]);
    assert_eq!(bench.landed().len(), 1);
}

#[test]
fn a_note_reaches_only_later_steps_and_is_on_record() {
    let bench = Bench::with_agent("await go; echo fine");
    bench.run(&["run", "base", "--prompt", "Steer me", "--detach"]).exits(0);
    wait_until("both sides run", || bench.calls().len() == 2);
    bench.run(&["steer", "steer-me", "Mind the {{ budget }}."]).exits(0);
    bench.release("go");
    bench.run(&["resume"]).exits(0);
    assert!(
        bench.prompt("02").contains("Mind the {{ budget }}.") && !bench.prompt("01a").contains("budget }}")
    );
    bench.run(&["logs", "steer-me"]).says(&["your note: Mind the"]);
    bench.run(&["steer", "steer-me", "Too late."]).exits(2).says(&["done"]);
}

#[test]
fn with_no_terminal_each_resume_with_step_runs_one_step() {
    let bench = Bench::with_agent(r#"[ -e "$HOME/mended" ] && echo fine"#);
    bench.write("w.yaml", "workflow: w\nagents: [summarize, summarize]\n");
    bench.run(&["run", "w.yaml", "--prompt", "Step me"]).exits(1);
    bench.release("mended");
    bench.run(&["steer", "step-me", "Be brief."]).exits(0);
    for calls in [1, 2] {
        assert_eq!(bench.run(&["resume", "--step", "--json"]).exits(3).json()["state"], "paused");
        assert_eq!(bench.calls().len(), calls);
    }
    assert!(bench.artifact(".run/steps/02/1/prompt.md").contains("Be brief."));
    bench.run(&["resume", "--step"]).exits(0);
}

#[test]
fn a_typo_in_the_settings_does_not_keep_a_run_from_being_stopped() {
    let bench = Bench::with_agent("await never");
    bench.run(&["run", "quick", "--prompt", "Stop me", "--detach"]).exits(0);
    bench.settings("retires: 1\n");
    bench.run(&["stop", "stop-me"]).exits(0).says(&["`retries`", "stopped"]);
}

#[test]
fn a_fork_takes_over_the_plan_of_a_parent_that_has_ended() {
    let bench = Bench::with_repository(r#"case $WATCHDECK_RUN in *_fork-*) touch made; esac"#, PASSES, "");
    bench.write("plan.md", "| # | Task | Done | Valid |\n|---|---|---|---|\n| 1 | One | | |\n");
    let parent = bench.run(&["work", "--plan-file", "plan.md", "--json"]).exits(3).json();
    let parent = parent["run"].as_str().unwrap();
    bench.run(&["stop", parent]).exits(0);
    bench.run(&["fork", parent, "--at", "task-1/attempt-1/worker"]).exits(0);
    assert_eq!(bench.landed(), ["One"]);
}
