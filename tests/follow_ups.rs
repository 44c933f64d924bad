//! What goes into a run, and what can be made of its result.

use std::fs;

use crate::common::repository::PASSES;
use crate::common::terminal::Terminal;
use crate::common::{Bench, executable};

const SIGNS: &str = r#"echo "reply of $WATCHDECK_STEP""#;

fn decided() -> (Bench, String) {
    let agent = r#"case $WATCHDECK_ROLE in
        worker) echo hello > greeting.txt ;;
        planner) echo '{"tasks": [{"id": "1", "task": "Greet", "verify": "", "deps": []}]}'; exit ;;
        esac"#;
    let bench = Bench::with_repository(agent, PASSES, "");
    let status = bench.run(&["run", "base", "--prompt", "Should we greet?", "--json"]).exits(0).json();
    (bench, status["run"].as_str().unwrap().to_owned())
}

#[test]
fn a_result_is_asked_about_and_carried_into_code_with_its_evidence() {
    let (bench, run) = decided();
    let has_evidence = |key: &str| {
        ["Should we greet?", "report of 02", "report of 01b"]
            .iter()
            .all(|part| bench.prompt(key).contains(part))
    };
    let status = bench.run(&["ask", &run, "Why not wave?", "--json"]).exits(0).json();
    assert_eq!([&status["title"], &status["workflow"]], ["Why not wave?", "follow-up"]);
    assert!(has_evidence("answer"));

    bench.run(&["work", "--from", &run]).exits(0);
    assert!(has_evidence("task-1/attempt-1/worker"));
    assert_eq!(bench.landed(), ["Carry out the result of “Should we greet?”"]);

    bench.run(&["plan", "Only in French", "--from", &run, "--auto-approve"]).exits(0);
    assert!(has_evidence("planner") && bench.prompt("planner").contains("Only in French"));
}

#[test]
fn a_run_with_no_result_yet_is_refused() {
    let bench = Bench::with_agent("exit 1");
    bench.run(&["run", "quick", "--prompt", "Well?"]).exits(1);
    bench.run(&["ask", "well", "And?"]).exits(2).says(&["has no result yet: it is failed"]);
}

#[test]
fn each_is_one_key_in_the_console() {
    let (bench, _) = decided();
    let mut terminal = Terminal::open(&bench, &["attach"]);
    terminal.wait_for("A ask");
    terminal.press("W");
    terminal.wait_for("Leave this empty to carry out");
    terminal.press("\x03A");
    terminal.wait_for("What do you want to know");
    terminal.press("Why not wave?\x13");
    terminal.wait_for("report of answer");
    assert!(bench.prompt("answer").contains("report of 01a"));
}

#[test]
fn inputs_are_joined_under_the_prompt() {
    let bench = Bench::with_agent(SIGNS);
    bench.write("a.md", "First.\n");
    bench.write("b.txt", "Second.\r\n");
    bench
        .run(&["run", "quick", "--input", "a.md", "--input", "b.txt", "--prompt", "Compare them", "--web"])
        .exits(0);
    assert_eq!(bench.artifact("00-input.md"), "Compare them\n\n## a.md\n\nFirst.\n\n## b.txt\n\nSecond.\n");
    assert!(bench.prompt("01").contains("You may search the web"));
}

#[test]
fn a_beads_epic_can_be_the_input() {
    let bench = Bench::with_agent(SIGNS);
    let epic = r#"[{"id": "x-1", "title": "Bet on Rust?", "description": "For the API.", "dependents": [{"id": "x-1.1", "title": "Hiring", "status": "open"}]}]"#;
    executable(&bench.bin.join("bd"), &format!("#!/bin/sh\necho '{epic}'\n"));
    bench.run(&["run", "quick", "--bd-epic", "x-1"]).exits(0);
    assert_eq!(
        bench.artifact("00-input.md"),
        "# Bet on Rust?\n\nFor the API.\n\n## x-1.1: Hiring (open)\n\n"
    );
}

#[test]
fn a_folder_that_another_tool_began_is_resumed() {
    let bench =
        Bench::with_agent(&format!("test $WATCHDECK_STEP != 02 -o -e \"$HOME/mended\" || exit 1\n{SIGNS}"));
    let folder = "tmp/analysis-20260128-143022";
    for (name, text) in
        [("00-input.md", "Rust or Go?"), ("01a-pros.md", "Their case for it"), ("01b-cons.md", "")]
    {
        bench.write(&format!("{folder}/{name}"), text);
    }
    let resume = ["resume", "--workflow-dir", folder];
    bench.run(&resume).exits(1).says(&["Took 1 finished file of `base`"]);
    bench.release("mended");
    bench.run(&resume).exits(0);

    assert_eq!(bench.calls(), ["01b", "02", "02"]);
    assert!(bench.prompt("02").contains("Their case for it"));
    assert_eq!(bench.read(&format!("{folder}/FINAL-analysis.md")), "reply of 02\n");
    assert_eq!(bench.read(&format!("{folder}/01a-pros.md")), "Their case for it");
    assert_eq!(fs::read_dir(bench.project.join("runs")).unwrap().count(), 1);
}
