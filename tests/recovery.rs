//! Crashes, signals, damage and edits by hand: nothing finished is lost or done twice.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::common::replay::{assert_resumes_from_every_prefix, attend};
use crate::common::scenario::{Upshot, WORK, operator};
use crate::common::{Bench, Ran, wait_until};

/// A reply that differs whenever the prompt does.
const DIGESTS: &str = r#"echo "$WATCHDECK_STEP $(git hash-object "$prompt")""#;

fn steps_in(status: &Value, state: &str) -> usize {
    status["steps"].as_array().map_or(0, |steps| steps.iter().filter(|step| step["state"] == state).count())
}

#[test]
fn a_graph_resumes_from_every_prefix_of_its_log() {
    for seed in 1..=3 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut step = |_| {
            let input = if random.bool() { ", input: all" } else { "" };
            format!(
                "{{ skill: summarize, sub_turns: {}, approve: {}{input} }}",
                random.usize(0..2),
                random.u8(0..3) == 0
            )
        };
        let mut turn = |width| {
            format!(
                "- {{ parallel: true, agents: [{}] }}\n",
                (0..width).map(&mut step).collect::<Vec<_>>().join(", ")
            )
        };
        let bench = Bench::with_agent(DIGESTS);
        bench.write("w.yaml", format!("workflow: w\nturns:\n{}{}", turn(2), turn(1)));
        let operator = |question: &Value| {
            if question["key"].as_str().unwrap().ends_with("approval-1") {
                ("revise", "Shorter.")
            } else {
                ("approve", "")
            }
        };
        assert_resumes_from_every_prefix(&bench, &["run", "w.yaml", "--prompt", "x"], operator, seed);
    }
}

#[test]
fn after_a_kill_with_seven_of_nine_done_resume_runs_two() {
    let bench = Bench::with_agent("case $WATCHDECK_STEP in 01c|01g) echo half; await go; esac; echo whole");
    bench.write(
        "w.yaml",
        format!("workflow: w\nturns: [{{ parallel: true, skills: [{}] }}]\n", "summarize, ".repeat(9)),
    );
    bench.run(&["run", "w.yaml", "--prompt", "x", "--detach"]).exits(0);
    wait_until("seven are done and two run", || {
        steps_in(&bench.status(), "done") == 7 && bench.calls().len() == 9
    });
    let spent = bench.status()["tokens"].clone();
    bench.signal_runner(Signal::KILL);
    bench.wait_for_state("interrupted");

    let status = bench.run(&["list", "--json"]).json()[0].clone();
    assert_eq!((steps_in(&status, "done"), steps_in(&status, "interrupted")), (7, 2));
    assert_eq!(status["tokens"], spent);
    assert!(!bench.run_dir().join("01c-summarize.md").exists());

    bench.release("go");
    let status = bench.run(&["resume", "--json"]).exits(0).json();
    let mut again = bench.calls().split_off(9);
    again.sort();
    assert_eq!(again, ["01c", "01g"]);
    assert!(status["tokens"].as_u64() > spent.as_u64());
}

#[test]
fn a_signal_interrupts_a_headless_run_but_a_closed_terminal_does_not() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 130), (Signal::HUP, 0)] {
        let bench = Bench::with_agent("await go; echo fine");
        let runner = bench.command(&["run", "quick", "--prompt", "x", "--json"]).spawn().unwrap();
        wait_until("the step runs", || bench.calls().len() == 1);
        bench.signal_runner(signal);
        if code == 0 {
            bench.release("go");
        }
        let status = Ran::of(runner.wait_with_output().unwrap()).exits(code).json();
        assert_eq!(status["state"], if code == 0 { "done" } else { "interrupted" });
        bench.release("go");
        bench.run(&["resume"]).exits(0);
    }
}

#[test]
fn resumes_at_once_share_one_runner_and_one_outcome() {
    let bench = Bench::with_agent(r#"[ "$WATCHDECK_ATTEMPT" = 1 ] && exit 1; await go; echo fine"#);
    bench.run(&["run", "quick", "--prompt", "x"]).exits(1);
    let resumes: Vec<_> = (0..3).map(|_| bench.command(&["resume", "--json"]).spawn().unwrap()).collect();
    wait_until("the step runs again", || bench.calls().len() == 2);
    bench.release("go");
    for resume in resumes {
        assert_eq!(Ran::of(resume.wait_with_output().unwrap()).exits(0).json(), bench.status());
    }
    assert_eq!(bench.calls().len(), 2);
}

#[test]
fn resumes_at_once_after_a_kill_land_each_task_once() {
    let (calm, bench) = (WORK.bench(), WORK.bench());
    attend(&calm, WORK.start, operator);
    bench.hook(r#"[ "$WATCHDECK_ROLE" != validator ] || await go"#);
    bench.run(&[WORK.start, &["--detach"]].concat()).exits(0);
    wait_until("both validators run", || bench.calls().len() == 4);
    bench.signal_runner(Signal::KILL);
    let resumes: Vec<_> = (0..3).map(|_| bench.command(&["resume"]).spawn().unwrap()).collect();
    wait_until("both run again", || bench.calls().len() == 6);
    bench.release("go");
    resumes.into_iter().for_each(|resume| drop(Ran::of(resume.wait_with_output().unwrap()).exits(3)));
    attend(&bench, &["resume"], operator);
    assert_eq!(bench.calls().len(), calm.calls().len() + 2);
    Upshot::of(&bench).assert_is(&Upshot::of(&calm));
}

fn waiting_at_the_third_step() -> Bench {
    let bench = Bench::with_agent(DIGESTS);
    bench.write("skills/own.md", "The first instructions.");
    let apart = "{ skill: own, input: 00-input.md }";
    bench.write(
        "w.yaml",
        format!("workflow: w\nagents: [own, own, {{ skill: own, approve: true }}, {apart}]\n"),
    );
    bench.run(&["run", "w.yaml", "--prompt", "Edit me"]).exits(3);
    bench
}

#[test]
fn a_run_keeps_the_definition_that_it_was_launched_with() {
    let bench = waiting_at_the_third_step();
    bench.write("skills/own.md", "Other instructions.");
    bench.write("w.yaml", "not: [a workflow");
    bench.write("watchdeck.yaml", "agents:\n  test: { type: command, command: [./absent.sh] }\n");
    bench.run(&["answer", "edit-me", "q1", "approve"]).exits(0);
    let mut elsewhere = bench.command(&["resume", "--workflow-dir", bench.run_dir().to_str().unwrap()]);
    Ran::of(elsewhere.current_dir(&bench.home).output().unwrap()).exits(0);
    assert!(bench.prompt("04").contains("The first instructions."));
}

#[test]
fn keeping_an_edit_runs_again_what_was_built_on_it() {
    let bench = waiting_at_the_third_step();
    fs::write(bench.run_dir().join("01-own.md"), "mine\n").unwrap();
    bench.run(&["verify", "edit-me"]).exits(1).says(&["edited", "01-own.md"]);
    let status = bench.run(&["resume", "--json"]).exits(3).json();
    assert_eq!(status["questions"][1]["choices"], json!(["keep", "restore"]));

    bench.run(&["answer", "edit-me", "q2", "keep"]).exits(0);
    let status = bench.run(&["resume", "--json"]).exits(3).json();
    assert_eq!(bench.calls(), ["01", "02", "03", "02", "03"]);
    assert!(bench.prompt("02").contains("mine"));
    assert_eq!(status["questions"][0]["id"], "q3");
    bench.run(&["verify", "edit-me"]).exits(0);
}

#[test]
fn restoring_sets_the_edit_aside_and_runs_nothing_again() {
    let bench = waiting_at_the_third_step();
    let (first, second) = (bench.artifact("01-own.md"), bench.artifact("02-own.md"));
    fs::write(bench.run_dir().join("01-own.md"), "mine\n").unwrap();
    fs::remove_file(bench.run_dir().join("02-own.md")).unwrap();
    bench.run(&["resume"]).exits(3).says(&["02-own.md was missing"]);
    bench.run(&["answer", "edit-me", "q2", "restore"]).exits(0);
    bench.run(&["resume"]).exits(3).says(&[".run/edits/"]);

    assert_eq!((bench.artifact("01-own.md"), bench.artifact("02-own.md")), (first, second));
    let aside = fs::read_dir(bench.run_dir().join(".run/edits")).unwrap().next().unwrap().unwrap();
    assert_eq!(fs::read_to_string(aside.path()).unwrap(), "mine\n");
    assert_eq!(bench.calls().len(), 3);
}

#[test]
fn a_damaged_log_is_refused_by_its_line_and_left_as_it_is() {
    let bench = waiting_at_the_third_step();
    let log = bench.run_dir().join(".run/events.jsonl");
    let whole = fs::read_to_string(&log).unwrap();
    let damaged = whole.replacen("00-input.md", "00-other-input.md", 1);
    fs::write(&log, &damaged).unwrap();
    for (command, code) in [("resume", 2), ("status", 2), ("stop", 2), ("verify", 1)] {
        bench.run(&[command, "edit-me"]).exits(code).says(&["events.jsonl:3", "next:"]);
    }
    bench.run(&["run", "quick", "--prompt", "another"]).exits(0);
    bench.run(&["list"]).exits(0).says(&["another", "events.jsonl:3"]);
    assert_eq!(fs::read_to_string(&log).unwrap(), damaged);
}

#[test]
fn verify_notices_a_changed_last_line_or_definition() {
    let bench = waiting_at_the_third_step();
    let dir = bench.run_dir();
    assert_eq!(
        bench.run(&["verify", "edit-me", "--json"]).exits(0).json()["files"][1]["model"],
        "test-model"
    );
    for (name, from, to) in [
        (".run/events.jsonl", "\"waiting\"", "\"stopped\""),
        (".run/definition/skills.json", "first", "worst"),
    ] {
        let whole = fs::read_to_string(dir.join(name)).unwrap();
        fs::write(dir.join(name), whole.replace(from, to)).unwrap();
        bench.run(&["verify", "edit-me"]).exits(1).says(&[name]);
        fs::write(dir.join(name), whole).unwrap();
    }
}

#[test]
fn an_approval_of_a_kept_edit_does_not_outlive_that_text() {
    let bench = Bench::with_agent(DIGESTS);
    let gate = |output| format!("{{ skill: summarize, output: {output}, approve: true }}");
    let steps = format!("[{{ skill: summarize, output: a.md }}, {}, {}]", gate("b.md"), gate("c.md"));
    bench.write("w.yaml", format!("workflow: w\nagents: {steps}\n"));
    let go_on = |choice| {
        let status = bench.run(&["resume", "--json"]).exits(3).json();
        let id = &status["questions"].as_array().unwrap().last().unwrap()["id"];
        bench.run(&["answer", "twice", id.as_str().unwrap(), choice]).exits(0);
    };
    bench.run(&["run", "w.yaml", "--prompt", "Edit twice"]).exits(3);
    fs::write(bench.run_dir().join("b.md"), "My b.").unwrap();
    ["keep", "approve"].into_iter().for_each(go_on);
    bench.run(&["resume"]).exits(3);

    fs::write(bench.run_dir().join("a.md"), "My a.").unwrap();
    go_on("keep");
    let status = bench.run(&["resume", "--json"]).exits(3).json();
    assert_eq!(status["questions"][0]["reason"], "approve:02");
    go_on("approve");
    bench.run(&["resume"]).exits(3);
    assert_eq!(bench.calls(), ["01", "02", "03", "02", "03"]);
}

#[test]
fn verify_notices_a_log_whose_end_was_rewritten_or_cut_off() {
    let bench = Bench::with_agent("exit 1");
    bench.run(&["run", "quick", "--prompt", "Cut me"]).exits(1);
    let path = bench.run_dir().join(".run/events.jsonl");
    let log = fs::read_to_string(&path).unwrap();
    let (start, last) = log.split_at(log.trim_end().rfind('\n').unwrap() + 1);
    for end in
        [last.replace("\"failed\"", "\"done\""), last.replace("\"failed\"", "\"stopped\""), String::new()]
    {
        fs::write(&path, format!("{start}{end}")).unwrap();
        bench.run(&["list"]).exits(0);
        bench.run(&["verify", "cut-me"]).exits(1);
    }
}

#[test]
fn neither_an_empty_name_nor_a_renamed_run_is_taken_for_another() {
    let bench = Bench::with_agent("echo fine");
    bench.run(&["run", "quick", "--prompt", "First"]).exits(0);
    bench.run(&["stop", ""]).exits(2).says(&["empty"]);
    fs::rename(bench.run_dir(), bench.project.join("runs/keepsake")).unwrap();
    bench.run(&["run", "quick", "--prompt", "Second"]).exits(0);
    assert_eq!(bench.status()["title"], "Second");
}

#[test]
fn a_lock_that_outlasts_its_killed_runner_is_not_taken_for_a_runner() {
    let bench = Bench::with_agent("await go; echo fine");
    bench.run(&["run", "quick", "--prompt", "x", "--detach"]).exits(0);
    wait_until("the step runs", || bench.calls().len() == 1);
    bench.signal_runner(Signal::KILL);
    bench.wait_for_state("interrupted");
    bench.release("go");
    let lock = fs::File::open(bench.run_dir().join(".run/lock")).unwrap();
    lock.lock().unwrap();
    let resume = bench.command(&["resume"]).spawn().unwrap();
    assert_eq!(bench.status()["state"], "running");
    lock.unlock().unwrap();
    Ran::of(resume.wait_with_output().unwrap()).exits(0);
}
