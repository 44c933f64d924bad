//! Approvals, pausing and stopping: the operator's hand on a run.

use std::fs;

use rustix::process::Signal;
use serde_json::json;

use crate::common::terminal::Terminal;
use crate::common::{Bench, Ran, wait_until};

const START: &[&str] = &["run", "w.yaml", "--prompt", "Announce the launch"];
const RUN: &str = "announce";

fn gated(agent: &str) -> Bench {
    let bench = Bench::with_agent(&format!("{agent}\necho \"reply of $WATCHDECK_STEP\""));
    bench.write(
        "w.yaml",
        "workflow: w\nagents:\n- { skill: summarize, output: draft.md, approve: true }\n- summarize\n",
    );
    bench
}

fn detached(bench: &Bench) {
    let folder = bench.run(&[START, &["--detach"]].concat()).exits(0).stdout;
    assert_eq!(folder.trim_end(), bench.run_dir().to_str().unwrap());
}

#[test]
fn with_no_terminal_a_question_exits_3_and_can_be_answered_later() {
    let bench = gated("");
    let status = bench.run(&[START, &["--json"]].concat()).exits(3).says(&["watchdeck answer"]).json();
    assert_eq!(status["state"], "waiting");
    assert_eq!(status["questions"][0]["choices"], json!(["approve", "revise", "stop"]));
    bench.run(&["resume"]).exits(3);
    bench.run(&["inbox"]).exits(0).says(&["q1", "draft.md"]);

    bench.run(&["answer", RUN, "q1", "aprove"]).exits(2).says(&["`approve`"]);
    bench.run(&["answer", RUN, "q2", "approve"]).exits(2).says(&["no open question"]);
    bench.run(&["answer", RUN, "q1", "approve"]).exits(0);
    bench.run(&["answer", RUN, "q1", "stop"]).exits(2).says(&["already"]);
    assert_eq!(bench.run(&["inbox", "--json"]).json(), json!([]));
    assert_eq!(bench.calls(), ["01"]);

    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.calls(), ["01", "02"]);
}

#[test]
fn revise_then_a_kill_is_still_not_approved() {
    let bench = gated("case $WATCHDECK_STEP in */revision-*) await go; esac");
    detached(&bench);
    bench.wait_for_state("waiting");
    bench.run(&["answer", RUN, "q1", "revise", "--note", "Name the date."]).exits(0);
    wait_until("the revision has started", || bench.calls().len() == 2);
    bench.signal_runner(Signal::KILL);
    bench.wait_for_state("interrupted");
    bench.release("go");

    let status = bench.run(&["resume", "--json"]).exits(3).json();
    assert_eq!(status["questions"][0]["id"], "q2");
    assert_eq!(bench.calls(), ["01", "01/revision-1", "01/revision-1"]);
    let prompt = bench.prompt("01/revision-1");
    assert!(prompt.contains("Name the date.") && prompt.contains("reply of 01\n"));

    bench.run(&["answer", RUN, "q2", "approve"]).exits(0);
    bench.run(&["resume"]).exits(0);
    assert!(bench.prompt("02").contains("reply of 01/revision-1"));
}

#[test]
fn stop_ends_the_run_and_resuming_asks_again() {
    let bench = gated("");
    bench.run(START).exits(3);
    bench.run(&["answer", RUN, "q1", "stop"]).exits(0);
    assert_eq!(bench.run(&["resume", "--json"]).exits(4).json()["state"], "stopped");
    assert_eq!(bench.run(&["resume", "--json"]).exits(3).json()["questions"][0]["id"], "q2");
    assert_eq!(bench.calls(), ["01"]);
}

#[test]
fn work_that_does_not_depend_on_a_question_goes_on() {
    let bench = gated("");
    let turn = "[{ skill: summarize, approve: true }, { skill: summarize, sub_turns: 2 }]";
    bench.write(
        "w.yaml",
        format!("workflow: w\nturns:\n- {{ parallel: true, agents: {turn} }}\n- summarize\n"),
    );
    let status = bench.run(&[START, &["--json"]].concat()).exits(3).json();
    let states: Vec<_> = status["steps"].as_array().unwrap().iter().map(|step| &step["state"]).collect();
    assert_eq!(states, ["done", "done", "done", "done", "pending"]);
}

#[test]
fn with_wait_a_headless_run_stays_for_its_answer() {
    let bench = gated("");
    let runner = bench.command(&[START, &["--wait"]].concat()).spawn().unwrap();
    bench.wait_for_state("waiting");
    bench.run(&["answer", RUN, "q1", "approve"]).exits(0);
    Ran::of(runner.wait_with_output().unwrap()).exits(0);
}

#[test]
fn of_many_answers_at_once_exactly_one_counts() {
    let bench = gated("");
    detached(&bench);
    bench.wait_for_state("waiting");
    let answer = |note: usize| {
        bench.command(&["answer", RUN, "q1", "revise", "--note", &format!("note-{note}")]).spawn()
    };
    let answers: Vec<_> = (0..6).map(|note| answer(note).unwrap()).collect();
    let codes: Vec<i32> =
        answers.into_iter().map(|child| Ran::of(child.wait_with_output().unwrap()).code).collect();
    assert_eq!(codes.iter().filter(|&&code| code == 0).count(), 1, "{codes:?}");
    bench.wait_for_state("waiting");
    let winner = codes.iter().position(|&code| code == 0).unwrap();
    assert!(bench.prompt("01/revision-1").contains(&format!("note-{winner}")));
}

#[test]
fn of_two_consoles_that_answer_one_question_one_counts_and_the_other_is_told() {
    for has_runner in [true, false] {
        let bench = gated("");
        if has_runner {
            detached(&bench);
        } else {
            bench.run(START).exits(3);
        }
        let mut consoles = ["left", "right"].map(|side| {
            let mut console = Terminal::open(&bench, &[]);
            console.wait_for("1 needs you");
            console.press("i");
            console.wait_for("Evidence");
            console.press(&format!("eFrom the {side}\t"));
            console.wait_for(&format!("From the {side}"));
            console.wait_for("press a key");
            console
        });
        // Both keys are typed before either console can learn of the other's.
        consoles.iter().for_each(|console| console.signal(Signal::STOP));
        consoles.iter_mut().for_each(|console| console.press("r"));
        consoles.iter().for_each(|console| console.signal(Signal::CONT));
        wait_until("the second draft is asked about", || bench.status()["questions"][0]["id"] == "q2");

        let answers: Vec<_> =
            bench.events().into_iter().filter(|event| event["event"] == "answered").collect();
        let [answer] = &answers[..] else { panic!("{answers:?}") };
        let other = &consoles[usize::from(answer["note"] == "From the left")];
        let is_told =
            || ["answered already", "no longer open"].iter().any(|words| other.text().contains(words));
        wait_until("the other console is told", is_told);
        assert!(bench.prompt("01/revision-1").contains(answer["note"].as_str().unwrap()));
        assert_eq!(bench.calls(), ["01", "01/revision-1"]);
    }
}

#[test]
fn an_agent_cannot_answer() {
    let bench = gated("");
    bench.run(START).exits(3);
    let answer = format!("{} answer {RUN} q1 approve 2>&1", crate::common::BINARY);
    bench.agent("agent.sh", &format!("{answer}; env -i {answer}; exit 0"));
    bench.run(&["run", "quick", "--prompt", "something else"]).exits(0);
    assert_eq!(bench.artifact("FINAL-summary.md").matches("cannot answer").count(), 2);
    assert_eq!(bench.run(&["inbox", "--json"]).json()[0]["id"], "q1");
}

#[test]
fn an_answer_on_changed_evidence_is_refused_and_asked_afresh() {
    let bench = gated("");
    detached(&bench);
    bench.wait_for_state("waiting");
    fs::write(bench.run_dir().join("draft.md"), "my own draft\n").unwrap();
    bench.run(&["answer", RUN, "q1", "approve"]).exits(2).says(&["draft.md has changed"]);

    wait_until("the edit is asked about", || bench.status()["questions"][0]["reason"] == "edited:draft.md");
    bench.run(&["answer", RUN, "q2", "keep"]).exits(0);
    wait_until("approval is asked again", || bench.status()["questions"][0]["id"] == "q3");
    bench.run(&["answer", RUN, "q3", "approve"]).exits(0);
    bench.wait_for_state("done");
    assert!(bench.prompt("02").contains("my own draft"));
    assert_eq!(bench.calls(), ["01", "02"]);
}

#[test]
fn pause_lets_the_running_step_finish_and_holds_the_next() {
    let bench = Bench::with_agent("await go; echo fine");
    bench.run(&["run", "deep", "--prompt", "Pause me", "--detach"]).exits(0);
    wait_until("the first step runs", || bench.calls() == ["01"]);
    bench.run(&["pause", "pause-me"]).exits(0);
    bench.release("go");
    bench.wait_for_state("paused");
    assert_eq!(bench.status()["steps"][1]["state"], "held");
    assert!(bench.artifact(".run/steps/02/1/prompt.md").contains("fine"));
    assert_eq!(bench.calls(), ["01"]);

    bench.run(&["resume"]).exits(0).says(&["following"]);
    assert_eq!(bench.calls().len(), 15);
}

#[test]
fn a_run_without_a_runner_can_be_stepped_and_stopped() {
    let bench = gated("");
    bench.run(START).exits(3);
    bench.run(&["answer", RUN, "q1", "approve"]).exits(0);
    assert_eq!(bench.run(&["resume", "--step", "--json"]).exits(3).json()["state"], "paused");
    assert_eq!(bench.run(&["stop", RUN, "--json"]).exits(0).json()["state"], "stopped");
    assert_eq!(bench.calls(), ["01"]);
    bench.run(&["resume"]).exits(0);
}
