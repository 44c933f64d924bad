//! The operator's control over one task while the others go on: notes, its diff, skip, retry and taking over.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::common::repository::PASSES;
use crate::common::terminal::Terminal;
use crate::common::{Bench, executable, is_alive, wait_until};

const RUN: &str = "plan";
/// The first call of each task's worker starts a file, and waits.
const WORKER: &str = r#"echo "call $try.$WATCHDECK_ATTEMPT" >> $task.txt
if [ $try.$WATCHDECK_ATTEMPT = 1.1 ]; then echo $$ > "$HOME/next-$task"; mv "$HOME/next-$task" "$HOME/pid-$task"; await go; fi"#;

/// Two tasks whose workers are both under way.
fn two_at_work(settings: &str) -> Bench {
    let bench = Bench::with_repository(WORKER, PASSES, settings);
    bench.write(
        "plan.md",
        "| # | Dep | Task | Done | Valid |\n|-|-|-|-|-|\n| 1 | | One | | |\n| 2 | | Two | | |\n",
    );
    bench.commit_all();
    bench.run(&["work", "--plan-file", "plan.md", "--detach"]).exits(0);
    wait_until("both work", || {
        ["pid-task-1", "pid-task-2"].iter().all(|name| bench.home.join(name).exists())
    });
    bench
}

fn is_working(bench: &Bench, task: &str) -> bool {
    is_alive(&fs::read_to_string(bench.home.join(format!("pid-{task}"))).unwrap())
}

fn wait_for_task(bench: &Bench, state: &str) -> Value {
    wait_until(state, || bench.status()["tasks"][0]["state"] == state);
    bench.status()["tasks"][0].clone()
}

fn take(bench: &Bench) -> PathBuf {
    bench.run(&["task", RUN, "1", "take"]).exits(0).stdout.trim().into()
}

#[test]
fn the_diff_of_a_running_task_is_its_files_as_they_are_now() {
    let bench = two_at_work("");
    let diff = bench.run(&["task", RUN, "task-1", "diff", "--json"]).exits(0).json()["diff"].to_string();
    assert!(diff.contains("+call 1.1") && !diff.contains("task-2"), "{diff}");
    let folder = bench.run(&["task", RUN, "2", "shell"]).exits(0).stdout;
    assert!(PathBuf::from(folder.trim()).join("task-2.txt").exists());
    bench.run(&["task", RUN, "task-3", "diff"]).exits(2).says(&["`task-3`", "did you mean"]);
    bench.release("go");
    bench.run(&["resume"]).exits(0);
    bench.run(&["task", RUN, "1", "diff"]).exits(0).says(&["+call 1.1"]);
    bench.run(&["task", RUN, "1", "skip"]).exits(2).says(&["has landed", "watchdeck review"]);
}

#[test]
fn a_note_for_one_task_reaches_no_other_and_with_now_its_running_agent() {
    let bench = two_at_work("");
    bench.run(&["steer", RUN, "Use tabs.", "--task", "1", "--now"]).exits(0);
    wait_for_task(&bench, "landed");
    assert_eq!(bench.read("task-1.txt"), "call 1.1\ncall 1.2\n");
    assert!(bench.prompt("task-1/attempt-1/worker").contains("Use tabs.") && is_working(&bench, "task-2"));
    bench.release("go");
    bench.run(&["resume"]).exits(0);
    assert!(!bench.prompt("task-2/attempt-1/validator").contains("Use tabs."));
}

#[test]
fn skip_ends_one_agent_and_keeps_its_work_on_its_branch() {
    let bench = two_at_work("");
    bench.run(&["task", RUN, "1", "skip"]).exits(0);
    let branch = format!("watchdeck/{}/task-1", bench.status()["run"].as_str().unwrap());
    assert!(wait_for_task(&bench, "skipped")["commit"].is_null());
    assert!(!is_working(&bench, "task-1") && is_working(&bench, "task-2"));
    assert_eq!(bench.git(&["show", &format!("{branch}:task-1.txt")]), "call 1.1");
    bench.signal_runner(Signal::KILL);
    bench.release("go");
    bench.run(&["resume"]).exits(4);
    assert_eq!(bench.landed(), ["Two"]);
    assert_eq!(bench.calls().iter().filter(|call| call.starts_with("task-1")).count(), 1);
}

#[test]
fn retry_starts_afresh_also_if_it_was_asked_for_while_no_runner_lived() {
    for is_killed in [false, true] {
        let bench = two_at_work("");
        if is_killed {
            bench.signal_runner(Signal::KILL);
            wait_until("the runner is gone", || bench.status()["state"] != "running");
            bench.run(&["task", RUN, "1", "take"]).exits(2).says(&["resume"]);
        }
        bench.run(&["task", RUN, "1", "retry"]).exits(0);
        bench.run(&["resume", "--detach"]).exits(0);
        wait_for_task(&bench, "landed");
        assert_eq!(bench.read("task-1.txt"), "call 2.1\n");
        bench.release("go");
        bench.run(&["resume"]).exits(0);
    }
}

#[test]
fn what_the_operator_leaves_in_a_task_that_they_took_survives_a_kill_and_is_judged() {
    let bench = two_at_work("gates: { g: test ! -e broken }");
    bench.run(&["task", RUN, "1", "hand-back"]).exits(2).says(&["not taken"]);
    let folder = take(&bench);
    assert!(!is_working(&bench, "task-1") && is_working(&bench, "task-2"));
    assert_eq!(fs::read_to_string(folder.join("task-1.txt")).unwrap(), "call 1.1\n");
    fs::write(folder.join("mine.txt"), "by hand\n").unwrap();
    bench.run(&["task", RUN, "1", "diff"]).exits(0).says(&["+by hand", "+call 1.1"]);

    bench.signal_runner(Signal::KILL);
    bench.release("go");
    assert_eq!(bench.run(&["resume", "--json"]).exits(3).json()["questions"][0]["reason"], "taken");
    assert_eq!(take(&bench), folder);
    bench.run(&["task", RUN, "1", "hand-back", "--note", "I added my part."]).exits(0);
    bench.run(&["resume"]).exits(0);
    assert_eq!([bench.read("mine.txt"), bench.read("task-1.txt")], ["by hand\n", "call 1.1\n"]);
    assert!(bench.prompt("task-1/attempt-2/validator").contains("I added my part."));
    assert!(bench.git(&["log", "-1", "--format=%b"]).contains("Watchdeck-Worker: operator"));
    bench.run(&["verify", RUN]).exits(0);
}

#[test]
fn work_by_hand_is_kept_when_its_gate_fails_and_when_the_task_starts_afresh() {
    let bench = two_at_work("gates: { g: grep -q 'call 3' task-1.txt || test ! -e mine.txt }");
    fs::write(take(&bench).join("mine.txt"), "by hand\n").unwrap();
    bench.run(&["task", RUN, "1", "hand-back"]).exits(0);
    wait_for_task(&bench, "landed");
    assert_eq!([bench.read("mine.txt"), bench.read("task-1.txt")], ["by hand\n", "call 1.1\ncall 3.1\n"]);

    let folder = bench.run(&["task", RUN, "2", "take", "--json"]).exits(0).json()["folder"].clone();
    fs::write(PathBuf::from(folder.as_str().unwrap()).join("yours.txt"), "too\n").unwrap();
    bench.run(&["task", RUN, "2", "retry"]).exits(0);
    bench.run(&["resume"]).exits(0);
    assert_eq!([bench.read("yours.txt"), bench.read("task-2.txt")], ["too\n", "call 3.1\n"]);
}

#[test]
fn a_plan_that_waits_for_an_answer_can_be_taken_over_with_no_runner() {
    let validator = format!("grep -q 'by hand' made.txt || exit 1; {PASSES}");
    let bench = Bench::with_repository("echo $try > made.txt", &validator, "");
    bench.write("docs/specs/a.md", "---\nstatus: ready\n---\n# A\n");
    bench.run(&["autodev", "1h", "--continuous"]).exits(3);
    let folder = PathBuf::from(bench.run(&["task", "autodev", "a", "take"]).exits(0).stdout.trim());
    assert_eq!(fs::read_to_string(folder.join("made.txt")).unwrap(), "3\n");
    let reasons: Vec<Value> =
        bench.status()["questions"].as_array().unwrap().iter().map(|q| q["reason"].clone()).collect();
    assert_eq!(reasons, ["taken"]);
    fs::write(folder.join("made.txt"), "by hand\n").unwrap();
    bench.run(&["task", "autodev", "a", "hand-back"]).exits(0);
    bench.wait_for_state("done");
    assert_eq!(bench.read("made.txt"), "by hand\n");
}

#[test]
fn claude_is_steered_and_taken_over_in_its_own_conversation() {
    let bench = Bench::with_repository("", PASSES, "");
    let init = json!({ "type": "system", "subtype": "init", "session_id": "s1" });
    let script = format!(
        "#!/bin/sh\ncase $* in --resume*) echo \"Opened $* in $(ls)\"; read line; exit;; esac\n\
         echo '{init}'; echo x > made.txt; cat >> \"$HOME/heard\"; exec sleep 90\n"
    );
    executable(&bench.bin.join("scripted-claude"), &script);
    let settings = bench
        .read("watchdeck.yaml")
        .replace("command, command: [../worker.sh]", "claude, command: [scripted-claude]");
    bench.write("watchdeck.yaml", settings);
    bench.run(&["work", "Plan it", "--detach"]).exits(0);
    let has_heard =
        |text| fs::read_to_string(bench.home.join("heard")).is_ok_and(|heard| heard.contains(text));
    wait_until("it works", || has_heard("Plan it"));
    bench.run(&["steer", RUN, "Use tabs.", "--now"]).exits(0);
    wait_until("it has the note", || has_heard("Use tabs."));
    assert_eq!(bench.status()["steps"][0]["attempts"], 1);

    let terminal = Terminal::open(&bench, &["task", RUN, "1", "take"]);
    terminal.wait_for("Opened --resume s1 in made.txt");
    bench.run(&["stop", RUN]).exits(0);
}

#[test]
fn in_the_console_a_task_is_watched_steered_taken_over_and_handed_back() {
    let mut bench = two_at_work("");
    bench.variables.push(("SHELL", bench.bin.join("own-shell")));
    executable(&bench.bin.join("own-shell"), "#!/bin/sh\necho by hand > mine.txt\n");
    let mut terminal = Terminal::open(&bench, &["attach"]);
    terminal.wait_for("+ call 1.1");
    terminal.press("a");
    terminal.wait_for("Hold it, and work on it yourself");
    terminal.press("t");
    wait_until("the shell has run", || bench.run(&["task", RUN, "1", "diff"]).stdout.contains("by hand"));
    terminal.wait_for("You have taken it over");
    terminal.press("h");
    wait_for_task(&bench, "landed");
    assert_eq!(bench.read("mine.txt"), "by hand\n");

    terminal.wait_for("task-2.txt");
    terminal.press("an");
    terminal.wait_for("Steer this task only");
    terminal.press("Use tabs.\x13");
    bench.wait_for_state("done");
    assert_eq!(bench.read("task-2.txt"), "call 1.1\ncall 1.2\n");
}

#[test]
fn the_set_up_and_the_gates_on_the_untouched_branch_are_on_view_while_they_run() {
    let waits = |name: &str| format!(r#"'echo In {name}; until [ -e "$HOME/{name}" ]; do sleep 0.02; done'"#);
    let settings = format!("worktree: {{ setup: {} }}\ngates: {{ g: {} }}", waits("set-up"), waits("gate"));
    let bench = Bench::with_repository("touch made.txt", PASSES, &settings);
    let terminal = Terminal::open(&bench, &["work", "Make it"]);
    for name in ["set-up", "gate"] {
        terminal.wait_for(&format!("In {name}"));
        bench.release(name);
    }
    terminal.wait_for("✓ done");
}

#[test]
fn an_instruction_cuts_the_sleep_between_two_ticks_short() {
    let bench = Bench::with_repository("echo $try > made.txt", "exit 1", "");
    bench.write("docs/specs/a.md", "---\nstatus: ready\n---\n# A\n");
    bench.run(&["autodev", "1h", "--detach"]).exits(0);
    wait_until("it sleeps", || bench.events().iter().any(|event| event["event"] == "sleeping"));
    bench.run(&["task", "autodev", "a", "skip"]).exits(0);
    bench.wait_for_state("done");
    assert_eq!((&bench.status()["result"]["skipped"], bench.calls().len()), (&json!(["docs/specs/a.md"]), 2));
}

#[test]
fn the_question_that_an_instruction_overtook_does_not_come_back_on_a_replay() {
    let bench =
        Bench::with_repository("echo $try > made.txt", &format!("[ -e mine.txt ] || exit 1; {PASSES}"), "");
    bench.run(&["work", "Plan it"]).exits(3);
    fs::write(take(&bench).join("mine.txt"), "by hand\n").unwrap();
    bench.run(&["stop", RUN]).exits(0);
    assert_eq!(bench.run(&["resume", "--json"]).exits(3).json()["questions"][0]["reason"], "taken");
    bench.run(&["task", RUN, "1", "hand-back"]).exits(0);
    bench.run(&["resume"]).exits(0);
}

#[test]
fn retry_keeps_what_the_operator_wrote_while_the_task_waited() {
    let blocked =
        r#"[ $try != 1 ] || { echo '{"outcome": "blocked", "reason": "No."}'; exit; }; echo $try > made.txt"#;
    let held = "[ $try != 1 ] || touch deps.lock; echo $try > made.txt";
    for worker in [blocked, held] {
        let bench = Bench::with_repository(worker, PASSES, "protected: [deps.lock]");
        bench.run(&["work", "Plan it"]).exits(3);
        let folder = PathBuf::from(bench.run(&["task", RUN, "1", "shell"]).exits(0).stdout.trim());
        fs::write(folder.join("mine.txt"), "by hand\n").unwrap();
        if worker == held {
            // The edit starts a second round, which asks again.
            fs::write(folder.join("deps.lock"), "mine\n").unwrap();
            bench.decide("protected", "approve", "");
            bench.run(&["resume"]).exits(3);
            bench.run(&["task", RUN, "1", "retry"]).exits(0);
            bench.run(&["resume"]).exits(3);
            bench.decide("protected", "approve", "");
        } else {
            bench.run(&["task", RUN, "1", "retry"]).exits(0);
        }
        bench.run(&["resume"]).exits(0);
        assert_eq!([bench.read("mine.txt"), bench.read("made.txt")], ["by hand\n", "2\n"]);
    }
}

#[test]
fn a_task_that_is_held_stays_held_when_its_plan_is_edited() {
    let bench = Bench::with_repository(WORKER, PASSES, "");
    bench.write("docs/specs/a.md", "---\nstatus: ready\n---\n# A\n");
    bench.run(&["autodev", "1h", "--continuous", "--detach"]).exits(0);
    wait_until("it works", || !bench.calls().is_empty());
    let folder = PathBuf::from(bench.run(&["task", "autodev", "a", "take"]).exits(0).stdout.trim());
    fs::write(folder.join("mine.txt"), "by hand\n").unwrap();
    bench.write("docs/specs/a.md", "---\nstatus: ready\n---\n# A\n\nAnd more.\n");
    bench.run(&["task", "autodev", "a", "hand-back"]).exits(0);
    bench.wait_for_state("done");
    assert_eq!((bench.read("mine.txt"), bench.landed().len()), ("by hand\n".to_owned(), 1));
}

#[test]
fn the_worktree_of_a_skipped_task_is_cleaned_by_key() {
    let bench = two_at_work("");
    bench.run(&["task", RUN, "1", "skip"]).exits(0);
    wait_for_task(&bench, "skipped");
    bench.release("go");
    bench.run(&["resume"]).exits(4);
    let mut terminal = Terminal::open(&bench, &["attach"]);
    terminal.wait_for("1 landed");
    terminal.press("C\r");
    terminal.wait_for("Removed 1 worktree");
}

#[test]
fn a_task_that_waits_for_a_free_worker_is_taken_over_or_skipped_at_once() {
    let worker =
        r#"echo x > $task.txt; case $task in task-a*) touch broken;; *) touch "$HOME/busy"; await go;; esac"#;
    let bench = Bench::with_repository(worker, PASSES, "gates: { g: test ! -e broken }");
    for name in ["a", "b"] {
        bench.write(&format!("docs/specs/{name}.md"), format!("---\nstatus: ready\n---\n# Plan {name}\n"));
    }
    bench.commit_all();
    bench.run(&["autodev", "--continuous", "--max-workers", "1", "--detach"]).exits(0);
    wait_until("the only worker is busy", || bench.home.join("busy").exists());
    let folder = bench.run(&["task", "autodev", "a", "take"]).exits(0).stdout;
    assert!(PathBuf::from(folder.trim()).join("broken").exists());
    bench.run(&["task", "autodev", "a", "skip"]).exits(0);
    wait_for_task(&bench, "skipped");
    assert_eq!(bench.status()["tasks"][1]["state"], "working");
    bench.release("go");
    bench.wait_for_state("done");
}
