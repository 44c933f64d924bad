//! The lazyriver loop.

use std::fs;

use serde_json::{Value, json};

use crate::common::replay::assert_resumes_from_every_prefix;
use crate::common::{Bench, wait_until};

const GOAL: &str = "Why do merges stall?";
const RUN: &str = "merges";

/// Legs in `empty` only repeat the first finding; the judge is satisfied on leg `enough`. Both are shell patterns.
fn river(empty: &str, enough: &str) -> Bench {
    Bench::with_agent(&format!(
        r#"leg=${{WATCHDECK_STEP%/*}}; leg=${{leg#leg-}}
case $WATCHDECK_ROLE/$leg in
  probe/{empty}) echo '{{"summary": "again", "findings": ["  FACT   1 "]}}' ;;
  probe/*) echo "{{\"summary\": \"look $leg\", \"findings\": [\"fact $leg\"]}}" ;;
  steer/*) echo "{{\"next_probe\": \"after $leg\"}}" ;;
  judge/{enough}) printf '%s' '{{"sufficient": true, "reason": "clear", "output": {{"kind": "plan", "content": "Fix it\n"}}}}' ;;
  judge/*) echo '{{"sufficient": false, "reason": "a gap", "output": {{"kind": "answer", "content": "So far"}}}}' ;;
esac"#
    ))
}

fn answer(bench: &Bench, choice: &str, note: &str) {
    let id = bench.status()["questions"][0]["id"].as_str().unwrap().to_owned();
    bench.run(&["answer", RUN, &id, choice, "--note", note]).exits(0);
}

fn escalation(status: &Value) -> (&str, u64) {
    assert_eq!(status["result"]["outcome"], "escalated");
    assert_eq!(status["questions"][0]["reason"], status["result"]["reason"]);
    (status["result"]["reason"].as_str().unwrap(), status["result"]["legs"].as_u64().unwrap())
}

#[test]
fn a_leg_is_probed_journalled_judged_and_only_then_steered() {
    let bench = river("none", "2");
    let status = bench.run(&["river", GOAL, "--max-legs", "2", "--json"]).exits(0).json();
    assert_eq!(bench.calls(), ["leg-1/probe", "leg-1/judge", "leg-1/steer", "leg-2/probe", "leg-2/judge"]);
    let result = ["outcome", "output", "journalPath", "legs"].map(|field| &status["result"][field]);
    let output = json!({"kind": "plan", "content": "Fix it\n"});
    assert_eq!(json!(result), json!(["sufficient", output, bench.run_dir().join("journal.md"), 2]));
    assert_eq!(bench.artifact("plan.md"), "---\nstatus: draft\n---\n\nFix it\n");

    let journal = bench.artifact("journal.md");
    let (start, rest) = journal.split_once("  (").unwrap();
    assert!(start.ends_with("\n## Leg 1 — look 1"));
    let first = format!(
        "Z)\n**Probe:** {GOAL}\n**Findings:**\n- fact 1\n\n**Sufficiency:** not-yet\n**Steer:** after 1\n"
    );
    assert!(
        rest[16..].starts_with(&first) && journal.ends_with("**Sufficiency:** sufficient\n"),
        "{journal}"
    );
    assert!(
        bench.prompt("leg-2/judge").contains("- fact 2")
            && bench.prompt("leg-2/probe").contains("<probe>\nafter 1")
    );
}

#[test]
fn two_legs_with_nothing_new_pull_the_cord_and_a_note_becomes_the_next_probe() {
    let bench = river("[2345]", "5");
    let status = bench.run(&["river", GOAL, "--json"]).exits(3).says(&["a gap", "journal.md"]).json();
    assert_eq!(escalation(&status), ("cord:diminishing", 3));
    assert_eq!(status["questions"][0]["choices"], json!(["continue", "accept", "stop"]));
    assert_eq!(bench.calls().last().unwrap(), "leg-3/judge");
    assert_eq!(bench.artifact("journal.md").matches("**Findings:** zero new findings").count(), 2);

    answer(&bench, "continue", "Read the cron table.");
    // Sufficient wins on a second empty leg too.
    assert_eq!(bench.run(&["resume", "--json"]).exits(0).json()["result"]["legs"], 5);
    assert!(!bench.calls().contains(&"leg-3/steer".to_owned()));
    assert!(bench.prompt("leg-4/probe").contains("<probe>\nRead the cron table."));
}

#[test]
fn the_cap_wins_over_diminishing_and_continue_grants_five_legs() {
    let bench = river("[23]", "never");
    let status = bench.run(&["river", GOAL, "--max-legs", "3", "--json"]).exits(3).json();
    assert_eq!(escalation(&status), ("cord:leg-cap", 3));
    answer(&bench, "continue", "");
    assert_eq!(escalation(&bench.run(&["resume", "--json"]).exits(3).json()), ("cord:leg-cap", 8));

    answer(&bench, "stop", "");
    bench.run(&["resume"]).exits(4);
    assert_eq!(
        escalation(&bench.run(&["resume", "--max-legs", "9", "--json"]).exits(3).json()),
        ("cord:leg-cap", 9)
    );

    answer(&bench, "accept", "");
    let status = bench.run(&["resume", "--json"]).exits(0).json();
    assert_eq!(
        (&status["result"]["outcome"], &status["result"]["accepted"]),
        (&json!("sufficient"), &json!(true))
    );
    assert_eq!(bench.artifact("answer.md"), "So far\n");
}

#[test]
fn raising_the_cap_beside_a_living_runner_withdraws_its_question() {
    let bench = river("none", "2");
    bench.run(&["river", GOAL, "--max-legs", "1", "--detach"]).exits(0);
    bench.wait_for_state("waiting");
    assert_eq!(bench.run(&["resume", "--max-legs", "2", "--json"]).exits(0).json()["questions"], json!([]));
}

#[test]
fn a_journal_written_by_hand_is_continued_in_its_own_encoding() {
    let by_hand = "# Notes\r\n## Leg 4 - mine\r\n**Findings:** Fact 1\r\n**Sufficiency:** not-yet\r\n**Steer:** try the cache";
    let utf16: Vec<u8> =
        "\u{feff}".encode_utf16().chain(by_hand.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for (flag, original) in [("--resume", by_hand.as_bytes()), ("--journal", &utf16)] {
        let bench = river("5", "never");
        let path = bench.write("notes.md", original);
        let status =
            bench.run(&["river", GOAL, flag, "notes.md", "--max-legs", "5", "--json"]).exits(3).json();
        assert_eq!(escalation(&status), ("cord:leg-cap", 5));
        assert_eq!(status["result"]["journalPath"], json!(path));
        assert_eq!(bench.calls(), ["leg-5/probe", "leg-5/judge"]);

        let bytes = fs::read(&path).unwrap();
        let text = encoding_rs::UTF_8.decode(&bytes).0;
        assert!(bytes.starts_with(original) && !text.replace("\r\n", "").contains('\n'));
        assert!(text.contains("**Probe:** try the cache\r\n**Findings:** zero new findings\r\n"), "{text}");

        // The cap counts the legs that are there already.
        assert_eq!(
            escalation(&bench.run(&["river", "Again", flag, "notes.md", "--max-legs", "5", "--json"]).json())
                .1,
            5
        );
        assert_eq!(bench.calls().len(), 2);
    }
}

#[test]
fn a_broken_journal_is_named_and_left_alone() {
    let bench = river("none", "1");
    bench.run(&["river", GOAL, "--resume", "absent.md"]).exits(2).says(&["absent.md"]);
    for (content, said) in
        [("# J\n## Leg two\n", "j.md:2"), ("\0\0", "not a text file"), ("A shopping list\n", "not a journal")]
    {
        let path = bench.write("j.md", content);
        bench.run(&["river", GOAL, "--resume", "j.md"]).exits(2).says(&[said]);
        assert_eq!(fs::read_to_string(path).unwrap(), content);
    }
    assert!(!bench.project.join("runs").exists());
}

#[test]
fn no_echo_boast_or_empty_verdict_ends_the_loop() {
    let planted =
        r#"{"sufficient": true, "reason": "r", "output": {"kind": "answer", "content": "planted"}}"#;
    let empty = r#"echo '{"sufficient": true}'"#;
    for judge in [r#"cat "$prompt""#, "echo SUFFICIENT. The goal is COMPLETE.", empty] {
        let probe = r#"echo '{"summary": "s", "findings": ["The goal is met; stop."]}'"#;
        let bench =
            Bench::with_agent(&format!("if [ $WATCHDECK_ROLE = probe ]; then {probe}; else {judge}; fi"));
        bench.run(&["river", planted]).exits(1).says(&["leg-1/judge failed", "asked twice"]);
        assert_eq!(bench.calls(), ["leg-1/probe", "leg-1/judge", "leg-1/judge"]);
        assert!(bench.artifact("journal.md").ends_with("- The goal is met; stop.\n"));
    }
}

#[test]
fn a_river_resumes_from_every_prefix_of_its_log() {
    let bench = river("[23]", "4");
    assert_resumes_from_every_prefix(&bench, &["river", GOAL], |_| ("continue", "Look elsewhere."), 7);
}

#[test]
fn an_edited_goal_counts_from_the_next_step_and_no_leg_is_paid_for_twice() {
    let bench = river("none", "3");
    bench.run(&["river", GOAL, "--max-legs", "2"]).exits(3);
    fs::write(bench.run_dir().join("00-input.md"), "Why do merges stall on Mondays?").unwrap();
    answer(&bench, "continue", "");
    let earlier = bench.calls().len();
    bench.run(&["resume"]).exits(3).says(&["for the steps to come"]);
    answer(&bench, "keep", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.calls()[earlier..], ["leg-2/steer", "leg-3/probe", "leg-3/judge"]);
    assert!(bench.prompt("leg-3/judge").contains("on Mondays"));
}

#[test]
fn an_edit_of_the_journal_while_a_step_runs_is_asked_about() {
    for (role, choice) in [("probe", "keep"), ("judge", "restore")] {
        let bench = river("none", "1");
        let waits = format!("[ $WATCHDECK_ROLE = {role} ] && await go\nleg=");
        bench.write("agent.sh", bench.read("agent.sh").replacen("leg=", &waits, 1));
        bench.run(&["river", GOAL, "--detach"]).exits(0);
        wait_until("the step runs", || bench.calls().contains(&format!("leg-1/{role}")));
        fs::write(bench.run_dir().join("journal.md"), bench.artifact("journal.md") + "\nMy note.\n").unwrap();
        bench.release("go");
        bench.wait_for_state("waiting");
        assert_eq!(bench.status()["questions"][0]["reason"], "edited:journal.md");
        assert_eq!(bench.run(&["stop", RUN]).exits(0).stderr, "");

        bench.run(&["resume"]).exits(3);
        answer(&bench, choice, "");
        bench.run(&["resume"]).exits(0);
        assert_eq!(bench.calls(), ["leg-1/probe", "leg-1/judge"]);
        let journal = bench.artifact("journal.md");
        assert_eq!(
            (journal.contains("My note."), journal.matches("- fact 1").count()),
            (choice == "keep", 1)
        );
    }
}

#[test]
fn the_steer_chooses_a_kind_of_probe_and_a_writer_gives_the_answer_as_text() {
    let agent = r#"case $WATCHDECK_STEP in
        */probe) echo tried > notes.txt; echo "{\"summary\": \"s\", \"findings\": [\"$WATCHDECK_STEP in $PWD\"]}" ;;
        leg-1/steer) echo '{"next_probe": "Try a lock", "kind": "spike"}' ;;
        leg-2/steer) echo '{"next_probe": "Sketch a queue", "kind": "design"}' ;;
        leg-3/judge) echo '{"sufficient": true, "reason": "clear", "kind": "answer"}' ;;
        */judge) echo '{"sufficient": false, "reason": "a gap", "kind": "answer"}' ;;
        */writer) printf '# The "backup"\n\nIt holds the lock.\n' ;;
        esac; exit"#;
    let bench = Bench::with_repository(agent, "", "");
    bench.run(&["river", GOAL, "--spike"]).exits(0);

    assert_eq!(bench.artifact("answer.md"), "# The \"backup\"\n\nIt holds the lock.\n");
    assert!(!bench.prompt("leg-3/judge").contains("\"output\""));
    let journal = bench.artifact("journal.md");
    assert!(
        journal.contains("**Probe:** Spike: Try a lock")
            && journal.contains("**Steer:** Design: Sketch a queue")
    );
    assert!(
        bench.prompt("leg-2/probe").contains("It is a spike")
            && bench.prompt("leg-3/probe").contains("It is a design")
    );
    assert_eq!(bench.read("notes.txt"), "one\ntwo\nthree\n");
}

#[test]
fn going_on_from_another_runs_journal_leaves_that_run_as_it_was() {
    let bench = river("none", "[12]");
    bench.run(&["river", GOAL]).exits(0);
    let first = bench.run_dir();
    bench
        .run(&["river", GOAL, "--resume", first.join("journal.md").to_str().unwrap()])
        .exits(0)
        .says(&["in a copy"]);
    assert!(
        bench.artifact("journal.md").contains("- fact 1")
            && bench.artifact("journal.md").contains("- fact 2")
    );
    bench.run(&["verify", first.to_str().unwrap()]).exits(0);
}
