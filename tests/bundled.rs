//! The bundled workflows that are written with prompts, commands and tasks, each from its start to its end.

use serde_json::json;

use crate::common::Bench;
use crate::common::replay::{assert_resumes_from_every_prefix, attend};
use crate::common::repository::PASSES;

const QUESTION: &str = "Where should the cache live?";
const AGENT: &str = r#"say() { echo "$1"; exit; }
finding='{"title": "Off by one", "place": "notes.txt:2", "claim": "It skips a line"}'
view() { echo "{\"skill\": \"$1\", \"question\": \"Does $1 hold?\"}"; }
case $WATCHDECK_STEP in
  *evaluation) say '{"confidence": 0.9, "reason": "Load is unmeasured"}' ;;
  options) say '{"options": [{"name": "memory", "idea": "In process."}, {"name": "redis", "idea": "Shared."}]}' ;;
  opening) say "{\"next\": [$(view argue-for), $(view argue-against)]}" ;;
  synthesis) say "{\"position\": \"Memory\", \"agreement\": \"split\", \"minority\": [], \"next\": [$(view dig-axioms)]}" ;;
  synthesis/*) say '{"position": "Memory", "agreement": "broad", "minority": ["Redis survives restarts"], "next": []}' ;;
  reviewers/item-2) say '{"findings": []}' ;;
  reviewers/*) say "{\"findings\": [$finding]}" ;;
  verify/*) say '{"evidence": "Seen at notes.txt:2", "verdict": "confirmed"}' ;;
  reproduce) say '{"test": "t", "command": "sh t.sh", "output": "it failed", "reproduced": true}' ;;
  */worker) echo true > t.sh ;;
esac"#;

fn project() -> Bench {
    let mut bench = Bench::with_repository(AGENT, PASSES, "");
    bench
        .variables
        .extend(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-02T03:04:05Z".into())));
    // It fails every other time in one worktree.
    bench.write("t.sh", "if [ -e mark ]; then rm mark; echo raced; exit 1; fi; touch mark\n");
    bench.commit_all();
    bench.write("notes.txt", "one\nthree\n");
    bench
}

fn start(name: &str) -> Vec<&str> {
    match name {
        "review" => vec!["run", name],
        "flaky-test" => vec!["run", name, "--prompt", "sh t.sh"],
        _ => vec!["run", name, "--prompt", QUESTION],
    }
}

fn run(name: &str) -> Bench {
    let bench = project();
    bench.run(&start(name)).exits(0);
    bench
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str], absent: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in:\n{text}"));
    absent.iter().for_each(|part| assert!(!text.contains(part), "`{part}` is in:\n{text}"));
}

#[test]
fn every_call_of_a_thinking_workflow_gets_the_question() {
    for name in
        ["quick", "base", "deep", "epic", "root-cause", "strategic-decision", "decide", "adaptive", "fix-bug"]
    {
        let bench = project();
        let status = attend(&bench, &start(name), |_| ("accept", ""));
        for key in bench.calls() {
            assert!(bench.prompt(&key).contains(QUESTION), "{key} of {name}");
        }
        let is_evaluated = !["quick", "base", "fix-bug"].contains(&name);
        assert_eq!(status["result"]["confidence"], json!(is_evaluated.then_some(0.9)), "{name}");
    }
}

#[test]
fn the_last_two_steps_of_epic_build_on_each_other() {
    let bench = run("epic");
    let turns = |phase: &str| {
        bench.calls().iter().filter(|key| key.starts_with(phase) && key.ends_with("/synthesis")).count()
    };
    assert_eq!(["research", "analysis", "output"].map(turns), [2, 3, 2]);
    assert_holds(&bench.prompt("output/turn-2/01b"), &["of output/turn-2/01a"], &[]);
}

#[test]
fn decide_develops_options_apart_and_attacks_each() {
    let bench = run("decide");
    assert_holds(&bench.prompt("develop/item-2"), &["redis. Shared.", "of facts"], &["memory"]);
    assert_holds(&bench.prompt("attack/item-1"), &["of develop/item-1"], &["of develop/item-2"]);
    assert_holds(&bench.prompt("record"), &["of develop/item-2", "of attack/item-1", "Dissent"], &[]);
    bench.run(&["brief"]).says(&["Answer", "report of record", "confidence 0.9", "Load is unmeasured"]);
}

#[test]
fn adaptive_follows_its_synthesis_and_keeps_the_minority() {
    let bench = run("adaptive");
    let mut calls = bench.calls();
    calls[1..3].sort();
    let expected = "opening views/item-1 views/item-2 synthesis views/round-2/item-1 synthesis/round-2 devils-advocate/round-2 answer evaluation";
    assert_eq!(calls.join(" "), expected);
    assert_holds(&bench.prompt("views/item-1"), &["Does argue-for hold?"], &["argue-against"]);
    assert_holds(
        &bench.prompt("views/round-2/item-1"),
        &["Does dig-axioms hold?", "\"position\": \"Memory\""],
        &[],
    );
    assert_holds(&bench.prompt("answer"), &["- Redis survives restarts", "of devils-advocate/round-2"], &[]);
}

#[test]
fn review_verifies_each_finding() {
    let bench = run("review");
    assert_holds(&bench.prompt("reviewers/item-2"), &["-two", "for security"], &["Off by one"]);
    assert_eq!(bench.calls().iter().filter(|key| key.starts_with("verify/")).count(), 2);
    assert_holds(&bench.prompt("report"), &["## Off by one", "\"confirmed\""], &[]);

    bench.git(&["checkout", "notes.txt"]);
    bench.run(&["run", "review"]).exits(1).says(&["Nothing differs from main"]);
    bench.run(&["run", "review", "--prompt", "mian"]).exits(1).says(&["does not start from mian"]);
    bench.run(&["run", "review", "--prompt", "HEAD~1 "]).exits(0);
    assert_holds(&bench.artifact("01-change.diff"), &["By the user", "+++ b/t.sh"], &[]);
}

#[test]
fn a_bug_is_reproduced_explained_and_mended() {
    let bench = run("fix-bug");
    assert_holds(
        &bench.prompt(&format!("{}/attempt-1/worker", bench.status()["tasks"][0]["id"].as_str().unwrap())),
        &["sh t.sh", "of cause"],
        &[],
    );
    assert_eq!(bench.landed(), [format!("Fix: {QUESTION}")]);
}

#[test]
fn a_flaky_test_is_measured_before_and_after_its_fix() {
    let bench = run("flaky-test");
    assert_holds(&bench.prompt("cause"), &["10 of 20 runs failed.", "raced"], &[]);
    assert_eq!(bench.artifact("FINAL-runs.md"), "0 of 20 runs failed.\n");
    bench.run(&start("flaky-test")).exits(3).says(&["0 of 20 runs failed."]);
}

fn assert_resumes(name: &str) {
    let bench = project();
    if name != "review" {
        bench.commit_all();
    }
    assert_resumes_from_every_prefix(&bench, &start(name), |_| ("", ""), 7);
}

#[test]
fn the_thinking_workflows_resume_from_every_prefix() {
    ["decide", "adaptive", "review"].into_iter().for_each(assert_resumes);
}

#[test]
fn those_that_land_code_resume_from_every_prefix() {
    ["fix-bug", "flaky-test"].into_iter().for_each(assert_resumes);
}

#[test]
fn an_attack_is_named_after_the_option_that_it_attacks() {
    assert!(run("decide").artifact("04-attacks.md").starts_with("## memory\n"));
}

#[test]
fn a_workflow_of_the_user_gets_a_confidence_if_it_asks_for_one() {
    let bench = project();
    bench.write("sure.yaml", "workflow: sure\nevaluate: true\nagents: [{ prompt: Think. }]\n");
    let status = attend(&bench, &start("sure.yaml"), |_| ("accept", ""));
    assert_eq!(status["result"]["confidence"], json!(0.9));
}
