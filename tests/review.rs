//! The morning: reviewing what has landed, and accepting, reverting, redoing or following up each change.

use serde_json::{Value, json};

use crate::common::repository::PASSES;
use crate::common::terminal::Terminal;
use crate::common::{Bench, wait_until};

const RUN: &str = "autodev";
const WORKER: &str = r#"name=${task#task-}; name=${name%%-*}; echo $name > $name.txt
[ $name != slow ] || await go
[ $name != redo ] || [ ! -e "$HOME/stubborn" ] || rm redo.txt
[ $name != gaps ] || printf '## Not done\n- Windows\n## End\n'"#;

fn night(plans: &[&str], settings: &str) -> Bench {
    let validator = format!(
        r#"case $task in task-remark*) echo '{{"pass": true, "score": 9, "findings": ["A name is odd"]}}';; *) {PASSES};; esac"#
    );
    let bench = Bench::with_repository(WORKER, &validator, settings);
    for name in plans {
        bench.write(
            &format!("docs/specs/{name}.md"),
            format!("---\nstatus: ready\n---\n# Add {name}\n\nAll about {name}.\n"),
        );
    }
    bench.commit_all();
    bench
}

fn morning(plans: &[&str], settings: &str) -> Bench {
    let bench = night(plans, settings);
    bench.run(&["autodev", "0", "--max-workers", "1"]).exits(0);
    bench
}

fn unreviewed(bench: &Bench) -> Vec<Value> {
    let changes = bench.run(&["review", "--json"]).exits(0).json();
    changes.as_array().unwrap().iter().map(|change| change["title"].clone()).collect()
}

#[test]
fn the_doubtful_come_first_and_an_accepted_change_leaves_the_list_of_a_run_that_stays_done() {
    let bench = morning(&["fine", "gaps", "remark"], "gates: { g: 'true' }");
    assert_eq!(unreviewed(&bench), ["Add gaps", "Add remark", "Add fine"]);
    bench.run(&["review", RUN]).exits(0).says(&["not done: - Windows", "finding: A name is odd", "unbroken"]);
    bench.run(&["review", RUN, "fine"]).exits(0).says(&["+fine"]);
    bench.run(&["brief", RUN]).exits(0).says(&["3 changes to review", "Not done: Windows"]);

    bench.run(&["review", RUN, "gaps", "accept", "--note", "Good enough."]).exits(0);
    assert_eq!(unreviewed(&bench), ["Add remark", "Add fine"]);
    let status = bench.status();
    assert_eq!([&status["state"], &status["tasks"][1]["review"]], ["done", "accept"]);
    assert_eq!(bench.events().last().unwrap()["note"], "Good enough.");
    bench.run(&["verify", RUN]).exits(0);
    bench.run(&["brief", RUN]).exits(0).says(&["Add gaps (your review: accept)"]);
}

#[test]
fn a_change_can_be_reviewed_while_its_run_goes_on() {
    let bench = night(&["fine", "slow"], "");
    bench.run(&["autodev", "0", "--detach"]).exits(0);
    wait_until("one has landed", || bench.status()["tasks"].to_string().contains("landed"));
    bench.run(&["review", RUN, "slow", "accept"]).exits(2).says(&["has landed no change"]);
    bench.run(&["review", RUN, "fine", "accept"]).exits(0);
    bench.release("go");
    bench.wait_for_state("done");
    assert_eq!(unreviewed(&bench), ["Add slow"]);
}

#[test]
fn a_revert_lands_through_the_gates_and_its_plan_does_not_run_again() {
    let bench = morning(&["a", "b"], r#"gates: { g: 'echo ran >> "$HOME/gates"' }"#);
    let (calls, commit) = (bench.calls(), bench.git(&["rev-parse", "HEAD^"]));
    std::fs::remove_file(bench.home.join("gates")).unwrap();
    let done = bench.run(&["review", RUN, "a", "revert", "--note", "Not wanted.", "--json"]).exits(0).json();
    assert_eq!(done["result"], json!({ "revert": bench.git(&["rev-parse", "HEAD"]), "landed": null }));
    let message =
        format!("Revert \"Add a\"\n\nThis reverts commit {commit}.\n\nNot wanted.\n\nWatchdeck-Run: ");
    assert!(bench.git(&["log", "-1", "--format=%B"]).starts_with(&message));
    assert!(!bench.project.join("a.txt").exists() && bench.project.join("b.txt").exists());
    assert!(bench.home.join("gates").exists());
    assert_eq!(unreviewed(&bench), ["Add b"]);
    bench.run(&["review", RUN, "a", "revert"]).exits(2).says(&["already"]);
    assert!(bench.read("docs/specs/a.md").starts_with("---\nstatus: reverted\n"));
    bench.write("docs/specs/c.md", "---\nstatus: ready\ndepends_on: a\n---\n# Builds on a\n");
    bench.run(&["autodev", "0"]).exits(0);
    assert_eq!(bench.calls(), calls);
}

#[test]
fn a_reverted_task_of_a_list_does_not_land_again_from_a_branch_of_its_own() {
    let bench = night(&["unlisted"], "land: branch\nautodev: { surfaces: [{ input: TODO.md }] }\n");
    bench.write("TODO.md", "- [ ] Alpha\n");
    bench.run(&["autodev", "0"]).exits(0);
    bench.run(&["review", RUN, "todo", "revert"]).exits(0).says(&["Clear the mark"]);
    bench.run(&["autodev", "0"]).exits(0);
    assert_eq!((bench.calls().len(), bench.read("TODO.md")), (2, "- [x] Alpha\n".to_owned()));
}

#[test]
fn a_change_is_reworked_where_it_is_now() {
    let bench = morning(&["a", "b"], "land: branch");
    let own = |name: &str| {
        bench.git(&["branch", "--list", "--format=%(refname:short)", &format!("watchdeck/{name}-*")])
    };
    bench.git(&["merge", "--squash", &own("a")]);
    bench.git(&["commit", "--message", "In the operator's words"]);
    let done = bench.run(&["review", RUN, "a", "revert", "--json"]).exits(0).json();
    let revert = done["result"]["revert"].as_str().unwrap();
    assert_eq!(bench.git(&["rev-parse", &format!("{revert}^")]), bench.git(&["rev-parse", "main"]));
    assert_eq!(bench.git(&["diff", "--name-status", "main", revert]), "D\ta.txt");

    bench.git(&["branch", "--delete", "--force", &own("b")]);
    bench.run(&["review", RUN, "b", "follow-up", "--note", "More"]).exits(2).says(&["has gone"]);
}

#[test]
fn a_redo_that_is_not_merged_is_followed_up_on_its_own_branch() {
    let bench = morning(&["a"], "land: branch");
    bench.git(&["merge", bench.status()["tasks"][0]["branch"].as_str().unwrap()]);
    let redo = bench.run(&["review", RUN, "a", "redo", "--note", "Again", "--json"]).exits(0).json();
    let follow_up =
        ["review", redo["run"].as_str().unwrap(), "redo", "follow-up", "--note", "More", "--json"];
    let landed = bench.run(&follow_up).exits(0).json()["result"]["landed"].clone();
    assert_eq!(
        bench.git(&["rev-parse", &format!("{}^", landed.as_str().unwrap())]),
        redo["result"]["landed"]
    );
}

#[test]
fn a_revert_that_conflicts_or_fails_a_gate_changes_nothing() {
    let bench = morning(&["a", "b"], "gates: { g: test -e b.txt -o ! -e needs-b }");
    bench.write("a.txt", "edited since\n");
    bench.write("needs-b", "");
    bench.commit_all();
    let tip = bench.git(&["rev-parse", "HEAD"]);
    let refused = bench.run(&["review", RUN, "a", "redo", "--json"]).exits(2).json();
    assert!(refused.to_string().contains("conflicts with later work in a.txt"), "{refused}");
    assert_eq!(bench.run(&["list", "--json"]).json().as_array().unwrap().len(), 1);
    bench.run(&["review", RUN, "b", "revert"]).exits(1).says(&["the gate g failed"]);
    assert_eq!((bench.git(&["rev-parse", "HEAD"]), unreviewed(&bench).len()), (tip, 2));
    bench.run(&["review"]).exits(0).says(&["your revert did not land"]);
    bench.git(&["rm", "needs-b"]);
    bench.commit_all();
    bench.run(&["resume"]).exits(0);
    assert!(!bench.project.join("b.txt").exists() && unreviewed(&bench) == ["Add a"]);
}

#[test]
fn redo_reverts_and_does_the_task_again_and_a_follow_up_knows_the_first() {
    let bench = morning(&["a", "b"], "");
    bench.run(&["review", RUN, "a", "redo", "--note", "Shorter."]).exits(0);
    let prompt = bench.prompt("task-redo/attempt-1/worker");
    assert!(
        ["All about a.", "Shorter.", "report of task-a"].iter().all(|text| prompt.contains(text)),
        "{prompt}"
    );
    assert!(bench.git(&["log", "-1", "--format=%b"]).contains("Watchdeck-Plan: docs/specs/a.md"));

    bench.run(&["review", RUN, "b", "follow-up"]).exits(2).says(&["--note"]);
    bench.run(&["review", RUN, "b", "follow-up", "--note", "Document it"]).exits(0);
    assert!(bench.prompt("task-follow-up/attempt-1/worker").contains("All about b."));
    assert_eq!(bench.landed(), ["Add a", "Add b", "Revert \"Add a\"", "Add a", "Document it"]);
    assert!(bench.project.join("b.txt").exists() && !bench.project.join("a.txt").exists());
    assert_eq!(unreviewed(&bench), ["Add a", "Document it"]);
}

#[test]
fn a_morning_is_reviewed_without_leaving_the_console() {
    let bench = morning(&["fine", "gaps", "remark"], "gates: { g: 'true' }");
    let mut terminal = Terminal::open(&bench, &["attach"]);
    terminal.wait_for("v review");
    terminal.press("v");
    terminal.wait_for("Not done: Windows");
    terminal.press("a");
    terminal.wait_for("A name is odd");
    terminal.press("r--not a flag\x13");
    terminal.wait_for("2 of 4 to go");
    assert!(bench.prompt("task-redo/attempt-1/worker").contains("--not a flag"));
    terminal.wait_for("+ fine");
    terminal.press("u\x13");
    terminal.wait_for("+ redo");
    terminal.press("a");
    terminal.wait_for("all reviewed");
    wait_until("it is reverted", || !bench.project.join("fine.txt").exists());
    bench.wait_for_state("done");
}

#[test]
fn the_brief_holds_the_findings_and_a_line_opens_its_evidence() {
    let bench = morning(&["fine", "remark"], "");
    bench.run(&["brief"]).exits(0).says(&["• A name is odd"]);
    let mut terminal = Terminal::open(&bench, &["attach"]);
    terminal.wait_for("+ remark");
    terminal.press("b");
    terminal.wait_for("choose a line");
    terminal.press("\t\r");
    terminal.wait_for("+ fine");
}

#[test]
fn a_revert_that_failed_is_not_resumed_once_the_change_is_accepted() {
    let bench = morning(&["a"], r#"gates: { g: 'test ! -e "$HOME/strict"' }"#);
    bench.release("strict");
    bench.run(&["review", RUN, "a", "revert"]).exits(1);
    bench.run(&["review", RUN, "a", "accept"]).exits(0);
    std::fs::remove_file(bench.home.join("strict")).unwrap();
    bench.run(&["resume", "revert"]).exits(1).says(&["since chosen `accept`"]);
    assert!(bench.project.join("a.txt").exists());
}

#[test]
fn a_plan_whose_redo_is_given_up_is_not_done_until_one_lands() {
    let bench = morning(&["a", "b"], "");
    let has_status = |name: &str, status: &str| bench.read(&format!("docs/specs/{name}.md")).contains(status);
    bench.release("stubborn");
    for name in ["b", "a", "a"] {
        bench.run(&["review", RUN, name, "redo"]).exits(3);
        bench.run(&["stop", bench.status()["run"].as_str().unwrap()]).exits(0);
        assert!(has_status(name, "status: reverted"));
    }
    bench.run(&["review"]).exits(0).says(&["your redo did not land, but the change is reverted"]);
    bench.run(&["review", RUN, "a", "accept"]).exits(2).says(&["was reverted in"]);
    let given_up = bench.status()["run"].as_str().unwrap().to_owned();
    bench.run(&["review", RUN, "a", "revert"]).exits(0);
    bench.run(&["resume", &given_up]).exits(1).says(&["since chosen `revert`"]);
    assert_eq!(unreviewed(&bench), ["Add b"]);

    std::fs::remove_file(bench.home.join("stubborn")).unwrap();
    bench.run(&["review", RUN, "b", "redo"]).exits(0);
    assert!(has_status("a", "status: reverted") && has_status("b", "status: done"));
}

#[test]
fn a_follow_up_whose_decision_a_crash_lost_does_not_run() {
    let bench = morning(&["a"], "");
    let log = bench.run_dir().join(".run/events.jsonl");
    let before = std::fs::read(&log).unwrap();
    bench.run(&["review", RUN, "a", "follow-up", "--note", "More"]).exits(0);
    bench.git(&["reset", "--hard", "HEAD^"]);
    // As if the kill had come before either run recorded any more.
    let own = bench.run_dir().join(".run/events.jsonl");
    let events = std::fs::read_to_string(&own).unwrap();
    let created: String =
        events.split_inclusive('\n').take_while(|line| !line.contains("\"acted\"")).collect();
    std::fs::write(own, created).unwrap();
    std::fs::write(log, before).unwrap();
    bench.run(&["resume"]).exits(1).says(&["before your decision was on record"]);
    assert_eq!((bench.landed(), unreviewed(&bench)), (vec!["Add a".to_owned()], vec![json!("Add a")]));
    bench.run(&["clean", "--older-than", "0s"]).exits(0).says(&["1 change in those runs had no review"]);
}

#[test]
fn a_redo_that_waits_on_its_own_branch_does_not_finish_its_plan() {
    let bench = morning(&["a"], "land: branch");
    bench.run(&["review", RUN, "a", "redo"]).exits(0);
    assert!(bench.read("docs/specs/a.md").contains("status: ready"));
    let calls = bench.calls();
    bench.run(&["autodev", "0"]).exits(0);
    assert_eq!(bench.calls(), calls);
}
