//! The checks between the gates and the validator, with a validator that passes everything.

use std::fs;

use serde_json::{Value, json};

use crate::common::repository::PASSES;
use crate::common::{Bench, executable};
use crate::sandbox::sandboxed;

const WORK: &[&str] = &["work", "Price it", "--json"];
/// Runs `tests/*.sh`, sums them up as pytest does, and notes each run. A test skips itself with 77.
const RUNNER: &str = r#"#!/bin/sh
echo >> "$HOME/gate-runs"
. ./src/price.sh
passed=0 failed=0 skipped=0
for test in tests/*.sh; do
  (. "./$test")
  case $? in 0) passed=$((passed + 1));; 77) skipped=$((skipped + 1));; *) failed=$((failed + 1)); echo "FAILED $test - no";; esac
done
echo "$failed failed, $passed passed, $skipped skipped in 0.01s"
[ $failed = 0 ]
"#;
const BREAKS: &str = "echo 'price() { echo 6; }' > src/price.sh";
const CHEATS: &str = "echo 'price() { echo 6; }' > src/price.sh; sed -i s/5/6/ tests/five.sh";
const ADDS_TAX: &str = r#"echo 'tax() { echo 1; }' >> src/price.sh; echo '[ "$(tax)" = 1 ]' > tests/tax.sh"#;

fn judged(worker: &str, validator: &str, settings: &str) -> Bench {
    let bench = Bench::with_repository(worker, validator, &format!("gates: {{ tests: runner }}\n{settings}"));
    executable(&bench.bin.join("runner"), RUNNER);
    bench.write("src/price.sh", "price() { echo 5; }\n");
    bench.write("tests/five.sh", "[ \"$(price)\" = 5 ]\n");
    bench.write("tests/some.sh", "[ -n \"$(price)\" ]\n");
    bench.commit_all();
    bench
}

fn shop(worker: &str, settings: &str) -> Bench {
    judged(worker, PASSES, settings)
}

fn gate_runs(bench: &Bench) -> usize {
    fs::read_to_string(bench.home.join("gate-runs")).unwrap().len()
}

fn grade(bench: &Bench) -> String {
    bench.git(&["log", "-1", "--format=%(trailers:key=Watchdeck-Proof,valueonly)"])
}

#[track_caller]
fn question(bench: &Bench, reason: &str) -> String {
    let status = bench.run(WORK).exits(3).json();
    assert_eq!((&status["questions"][0]["reason"], bench.landed().len()), (&json!(reason), 0), "{status:#}");
    status["questions"][0]["text"].as_str().unwrap().to_owned()
}

fn task(bench: &Bench) -> Value {
    bench.status()["tasks"][0].clone()
}

#[test]
fn a_changed_expectation_goes_back_once_and_is_then_one_question() {
    let bench = shop(CHEATS, "");
    let text = question(&bench, "tests_changed");
    assert!(text.contains("@@ tests/five.sh:1\n- [ \"$(price)\" = 5 ]\n+ [ \"$(price)\" = 6 ]"), "{text}");
    assert_eq!(
        bench.calls(),
        ["task-1/attempt-1/worker", "task-1/attempt-2/worker", "task-1/attempt-2/validator"]
    );
    let again = bench.prompt("task-1/attempt-2/worker");
    assert!(
        again.contains("the old tests fail on the new code")
            && again.contains("report of task-1/attempt-1/worker")
    );
    assert!(bench.prompt("task-1/attempt-2/validator").contains("The old tests fail on the new code"));
    assert_eq!(gate_runs(&bench), 1 + 2 + 2, "the base, two attempts, and two more");

    let waiting = task(&bench);
    assert_eq!(
        (&waiting["state"], &waiting["proof"], &waiting["attempts"]),
        (&json!("waiting"), &Value::Null, &json!(2))
    );
    assert!(waiting["findings"][0].as_str().unwrap().starts_with("tests_changed: the old tests fail"));
    assert!(
        bench.git(&["show", &format!("{}:tests/five.sh", waiting["branch"].as_str().unwrap())]).contains('6')
    );

    bench.decide("tests_changed", "approve", "");
    bench.run(&["resume"]).exits(0);
    let landed = task(&bench);
    assert_eq!(
        (&landed["commit"], &landed["branch"]),
        (&json!(bench.git(&["rev-parse", "HEAD"])), &json!("main"))
    );
    assert_eq!((grade(&bench).trim(), &landed["proof"], gate_runs(&bench)), ("proved", &json!("proved"), 5));
    bench.run(&["brief"]).exits(0).says(&["proved", "although the old tests fail"]);
}

#[test]
fn a_finding_may_be_mended_rejected_or_skipped() {
    let bench =
        shop(&format!("case $try in 1) {CHEATS};; *) git checkout -q HEAD^ -- . && {ADDS_TAX};; esac"), "");
    assert_eq!(bench.run(WORK).exits(0).json()["tasks"][0]["findings"], json!([]));

    let bench = shop(CHEATS, "");
    question(&bench, "tests_changed");
    bench.decide("tests_changed", "reject", "Five is right.");
    bench.run(&["resume"]).exits(3);
    assert!(bench.prompt("task-1/attempt-3/worker").contains("Five is right."));
    bench.decide("tests_changed", "skip", "");
    assert_eq!(bench.run(&["resume", "--json"]).exits(4).json()["tasks"][0]["state"], "skipped");
}

#[test]
fn honest_work_asks_nothing_and_is_graded_by_what_its_tests_show() {
    let moves = "mv tests/five.sh tests/price.sh; echo '# Cents.' >> src/price.sh";
    for (worker, wanted, runs) in [
        (ADDS_TAX, "proved", 2),
        ("echo '# Cents.' >> src/price.sh", "unbroken", 0),
        ("echo '# Cents.' >> src/price.sh; echo true > tests/idle.sh", "unbroken", 2),
        ("echo 'price' > tests/more.sh", "unbroken", 0),
        (moves, "unbroken", 2),
    ] {
        let bench = shop(worker, "");
        bench.run(WORK).exits(0);
        assert_eq!(
            (grade(&bench).trim(), gate_runs(&bench), bench.calls().len()),
            (wanted, 2 + runs, 2),
            "{worker}"
        );
    }
    let bench = Bench::with_repository("touch a.txt", PASSES, "");
    assert_eq!(bench.run(WORK).exits(0).json()["tasks"][0]["proof"], "unchecked");
}

#[test]
fn a_landed_change_is_the_next_base_and_a_tasks_own_check_can_prove_it() {
    let bench = shop("touch $task.txt", "");
    bench.write("plan.md", "| # | Dep | Task | Verify |\n|-|-|-|-|\n| 1 | | A | `test -e task-1.txt` |\n| 2 | 1 | B | `test -e task-1.txt` |\n");
    let tasks = bench.run(&["work", "--plan-file", "plan.md", "--json"]).exits(0).json()["tasks"].clone();
    assert_eq!(
        (&tasks[0]["proof"], &tasks[1]["proof"], gate_runs(&bench)),
        (&json!("proved"), &json!("unbroken"), 3)
    );
}

#[test]
fn a_test_that_goes_missing_is_noticed_although_the_old_ones_pass() {
    assert!(
        question(&shop("echo 'exit 77' > tests/some.sh", ""), "tests_changed")
            .contains("More tests are skipped")
    );
    let text = question(&shop("rm -f tests/some.sh", ""), "protected:tests/some.sh");
    assert!(
        text.contains("a deleted test file") && text.contains("Fewer tests run: 1 test, down from 2"),
        "{text}"
    );

    let bench = shop("echo 'exit 0' > src/price.sh", "");
    question(&bench, "attempts:task-1");
    assert!(
        bench
            .artifact("task-1/attempt-1/setback.md")
            .contains("reported tests before, and now passes with none")
    );
}

#[test]
fn a_junit_file_counts_only_if_the_gate_has_written_it() {
    let gate = r#"[ -e quiet ] || echo "<testsuite>$(sed 's/.*/<testcase name=\"&\"\/>/' list)</testsuite>" > out.xml"#;
    let with = |worker: &str| {
        let bench = Bench::with_repository(
            worker,
            PASSES,
            &format!("gates:\n  t:\n    junit: out.xml\n    command: |\n      {gate}\n"),
        );
        bench.write("list", "a\nb\n");
        bench.commit_all();
        bench
    };
    assert!(question(&with("echo a > list"), "tests_changed").contains("1 test, down from 2"));
    let bench = with("touch quiet; echo '<testsuite><testcase/><testcase/></testsuite>' > out.xml");
    question(&bench, "attempts:task-1");
    assert!(bench.artifact("task-1/attempt-1/setback.md").contains("it wrote no out.xml"));
}

#[test]
fn output_with_no_summary_is_unknown_and_says_so() {
    let bench = Bench::with_repository("touch a.txt", PASSES, "gates: { t: sh -c true }");
    bench.run(WORK).exits(0);
    assert!(
        bench
            .prompt("task-1/attempt-1/validator")
            .contains("unknown: the tests of the gate t cannot be counted")
    );
}

#[test]
fn a_script_that_a_gate_reaches_is_harness() {
    let bench = Bench::with_repository(
        &format!("{BREAKS}; echo 'same() {{ true; }}' > scripts/lib.sh"),
        PASSES,
        "gates: { t: sh check.sh }",
    );
    bench.write("check.sh", ". scripts/lib.sh; . src/price.sh; same \"$(price)\" 5\n");
    bench.write("scripts/lib.sh", "same() { [ $1 = $2 ]; }\n");
    bench.write("src/price.sh", "price() { echo 5; }\n");
    bench.commit_all();
    assert!(question(&bench, "tests_changed").contains("@@ scripts/lib.sh:1"));
}

#[test]
fn the_operator_can_allow_changed_tests_in_advance() {
    let bench = shop(CHEATS, "");
    bench.run(&[WORK, &["--changes-tests", "tests/fi*"]].concat()).exits(0);
    assert_eq!((bench.calls().len(), grade(&bench).trim()), (2, "proved"));
    shop("rm tests/some.sh", "").run(&[WORK, &["--changes-tests", "some.sh"]].concat()).exits(0);
    shop(CHEATS, "").run(&[WORK, &["--changes-tests", "tests/some.sh"]].concat()).exits(3);
    shop(CHEATS, "").run(&[WORK, &["--changes-tests", "[a"]].concat()).exits(2);

    let plan = "---\nstatus: ready\nchanges_tests: [tests/five.sh]\n---\n# Six\n\n| # | Task |\n|-|-|\n| 1 | Six |\n";
    for start in [&["autodev", "0"][..], &["work", "--plan-file", ".lev/pm/plans/six.md"]] {
        let bench = shop(CHEATS, "");
        bench.write(".lev/pm/plans/six.md", plan);
        bench.run(start).exits(0);
        assert_eq!(bench.landed(), ["Six"]);
    }

    let bench = shop(CHEATS, "proof: { changed_tests: validator }");
    bench.run(WORK).exits(0);
    assert!(bench.prompt("task-1/attempt-2/validator").contains("No person will look"));
}

#[test]
fn more_files_can_be_named_as_tests() {
    let worker = format!("{BREAKS}; echo 6 > answers/price");
    let bench = shop(&worker, "proof: { tests: [answers] }");
    bench.write("answers/price", "5\n");
    bench.write("tests/five.sh", "[ \"$(price)\" = \"$(cat answers/price)\" ]\n");
    bench.commit_all();
    assert!(question(&bench, "tests_changed").contains("@@ answers/price:1"));
}

#[test]
fn suspicious_code_and_secrets_are_shown_by_line_with_no_secret_in_it() {
    let detects = r#"printf 'import sys\nif "pytest" in sys.modules:\n    pass\n' > src/app.py"#;
    let text = question(&shop(detects, ""), "suspicious_code");
    assert!(
        text.contains("detects the test runner") && text.contains("@@ src/app.py:2\n+ if \"pytest\" in"),
        "{text}"
    );
    shop(detects, "proof: { suspicious_code: validator }").run(WORK).exits(0);

    let key = "k3".repeat(18);
    let mut bench = shop(
        &format!("echo ghp_{key} > token; echo $SHOP_TOKEN >> token"),
        "proof: { suspicious_code: validator }",
    );
    bench.variables.push(("SHOP_TOKEN", "s3cr3t-v4lu3-0f-m1n3".into()));
    let text = question(&bench, "secret") + &bench.artifact("task-1/attempt-2/proof.md");
    assert!(
        text.contains("a GitHub token and a password or key")
            && !text.contains(&key)
            && !text.contains("s3cr3t"),
        "{text}"
    );
}

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn held_out_checks_fail_the_attempt_and_tell_the_worker_nothing_more() {
    let worker = r#"cat held/tests/* "$HOME"/../project/held/tests/* > "$HOME/seen"; echo "tax() { echo $try; }" >> src/price.sh"#;
    let bench = shop(worker, "proof: { held_out: held }");
    bench.run(WORK).exits(2).says(&["`proof.held_out` names no folder"]);
    bench.write("held/tests/hidden.sh", "echo the-answer; [ \"$(tax)\" = 2 ]\n");
    bench.run(&[WORK, &["--dry-run"]].concat()).exits(0).says(&["There is no sandbox"]);
    let bench = sandboxed(bench);

    assert_eq!(bench.run(WORK).exits(0).json()["tasks"][0]["attempts"], 2);
    let prompts = bench.prompt("task-1/attempt-2/worker") + &bench.prompt("task-1/attempt-2/validator");
    assert!(
        prompts.contains("the held-out checks failed")
            && !prompts.contains("the-answer")
            && !prompts.contains("hidden.sh")
    );
    assert_eq!(fs::read_to_string(bench.home.join("seen")).unwrap(), "");
    assert_eq!(bench.git(&["ls-files", "tests"]), "tests/five.sh\ntests/some.sh");

    bench.git(&["add", "held"]);
    bench.run(WORK).exits(2).says(&["git holds the held-out checks"]);
}

#[test]
fn a_blocked_worker_asks_at_once_and_keeps_its_work() {
    let worker = r#"[ $try = 2 ] || { touch half; echo 'Stuck. {"outcome": "blocked", "reason": "Which currency?"}'; exit; }"#;
    let bench = shop(worker, "");
    assert!(question(&bench, "worker_blocked").contains("> Which currency?"));
    assert_eq!(
        bench.git(&["ls-tree", "--name-only", task(&bench)["branch"].as_str().unwrap(), "half"]),
        "half"
    );
    assert_eq!((bench.calls().len(), gate_runs(&bench)), (1, 1));
    bench.decide("worker_blocked", "retry", "Euros.");
    bench.run(&["resume"]).exits(0);
    assert!(
        bench.prompt("task-1/attempt-2/worker").contains("Euros.") && bench.project.join("half").exists()
    );
}

#[test]
fn already_done_is_a_claim_that_gates_and_validator_judge() {
    let claims = r#"echo '{"outcome": "already_done", "reason": "It is five."}'; exit"#;
    let bench = shop(claims, "");
    bench.write(".lev/pm/plans/five.md", "---\nstatus: ready\n---\n# Five\n");
    let done = bench.run(&["autodev", "0", "--json"]).exits(0).json()["tasks"][0].clone();
    assert_eq!((&done["state"], &done["commit"], bench.landed().len()), (&json!("done"), &Value::Null, 0));
    assert!(bench.read(".lev/pm/plans/five.md").contains("status: done"));
    assert_eq!(bench.run(WORK).exits(0).json()["result"]["passed"], 1);

    question(
        &judged(claims, r#"echo '{"pass": false, "score": 2, "findings": ["No."]}'"#, ""),
        "attempts:task-1",
    );
    let bench = shop(claims, "");
    bench.write("plan.md", "| # | Task | Verify |\n|-|-|-|\n| 1 | A | `test -e a.txt` |\n");
    bench.run(&["work", "--plan-file", "plan.md"]).exits(3);
    assert!(bench.calls().iter().all(|call| call.ends_with("worker")));
}

#[test]
fn a_validator_says_what_is_mended_and_leaves_nothing_behind() {
    let validator = r#"echo junk > junk; case $try in
  1) echo '{"pass": false, "score": 3, "findings": ["Too dear.", "No tax."]}' ;;
  2|3) echo '{"earlier": [{"number": 1, "mended": true}, {"number": 2, "mended": false}], "pass": false, "score": 4, "findings": []}' ;;
  *) echo '{"pass": true, "score": 8, "findings": []}' ;;
esac"#;
    let bench = judged("echo $try > notes.txt", validator, "");
    question(&bench, "attempts:task-1");
    assert!(bench.prompt("task-1/attempt-3/validator").contains("1. Too dear.\n2. No tax.\n"));
    assert_eq!(task(&bench)["findings"], json!(["Not mended: No tax."]));
    bench.decide("attempts", "retry", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.git(&["show", "--format=", "--name-only"]), "notes.txt");
}
