//! The autodev heartbeat, on a real repository.

use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::common::repository::PASSES;
use crate::common::{Bench, Ran, wait_until};

const AUTODEV: &[&str] = &["autodev", "0", "--json"];
/// A worker that makes a file named after its plan. Scripts may use that `$name`.
const NAMED: &str = "name=${task#task-}; name=${name%-*}";
const FAILS_BAD: &str =
    r#"case $task in task-bad*) echo '{"pass": false, "score": 2, "findings": ["no"]}'; exit; esac"#;

fn night(worker: &str, settings: &str, plans: &[&str]) -> Bench {
    let bench = Bench::with_repository(
        &format!("{NAMED}\n{worker}\necho made > $name.txt"),
        &format!("{FAILS_BAD}\n{PASSES}"),
        settings,
    );
    plans.iter().for_each(|name| plan(&bench, name, ""));
    bench
}

fn plan(bench: &Bench, name: &str, more: &str) {
    bench.write(
        &format!(".lev/pm/plans/{name}.md"),
        format!("---\r\nstatus: ready\r\n{more}---\r\n# {name}\r\n"),
    );
}

fn is_marked(bench: &Bench, name: &str) -> bool {
    bench.read(&format!(".lev/pm/plans/{name}.md")).starts_with("---\r\nstatus: done\r\n")
}

fn autodev(bench: &Bench, flags: &[&str]) -> Ran {
    bench.run(&[AUTODEV, flags].concat())
}

/// The exit reason, and the ticks, successes and failures.
fn summary(ran: &Ran) -> Value {
    let result = &ran.json()["result"];
    json!([result["exit"], result["ticks"], result["succeeded"], result["failed"]])
}

fn log_has(bench: &Bench, text: &str) -> bool {
    bench.status()["dir"].is_string() && bench.artifact(".run/events.jsonl").contains(text)
}

#[test]
fn a_night_of_six_plans_lands_only_what_was_proved_or_approved() {
    let worker = r#"case $name/$try in
  left/1|right/1) touch "$HOME/$name"; await left; await right ;;
  flaky/1) touch broken ;;
  flaky/2) rm broken ;;
  cheat/1) echo 'exit 0' > check.sh ;;
  second/*) test -e first.txt || exit 1 ;;
esac
case $name/$try in
  left/1|right/1) sed "2s/\$/ $name/" notes.txt > new; mv new notes.txt ;;
  left/2|right/2) grep -q '^<<<<<<<' notes.txt && printf 'one\ntwo left right\nthree\n' > notes.txt ;;
esac"#;
    let bench = night(worker, "gates: { tests: sh check.sh }", &["first", "left", "right", "flaky", "cheat"]);
    plan(&bench, "second", "depends_on: first\r\n");
    bench.write("check.sh", "test ! -e broken\n");
    bench.commit_all();
    bench.write("loose.txt", "mine");

    let waiting =
        autodev(&bench, &[]).exits(3).says(&["tick 1: 5 queued", "no token budget", "under a minute"]);
    assert_eq!(summary(&waiting), json!([null, 2, 5, 1]));
    assert!(!is_marked(&bench, "cheat") && bench.landed().len() == 5);
    bench.decide("protected:check.sh", "reject", "");

    let done =
        bench.run(&["resume", "--json"]).exits(0).says(&["ticks 4, processed 8, succeeded 6, failed 2"]);
    assert_eq!(summary(&done), json!(["all_done", 4, 6, 2]));
    let mut landed = bench.landed();
    landed.sort();
    assert_eq!(landed, ["cheat", "first", "flaky", "left", "right", "second"]);
    assert!(landed.iter().all(|name| is_marked(&bench, name)));
    assert_eq!(bench.read("notes.txt"), "one\ntwo left right\nthree\n");
    assert_eq!((&*bench.read("check.sh"), &*bench.read("loose.txt")), ("test ! -e broken\n", "mine"));
    bench.run(&["verify", "autodev"]).exits(0);

    // The trailers say that the plans are done, whatever their status lines do.
    bench.git(&["checkout", "--", ".lev"]);
    assert_eq!(summary(&autodev(&bench, &[]).exits(0)), json!(["no_work", 0, 0, 0]));
}

#[test]
fn a_tick_takes_plans_by_priority_and_a_cap_with_no_work_left_is_done() {
    let bench = night("", "", &["a", "b"]);
    plan(&bench, "z", "priority: critical\r\n");
    let stopped =
        autodev(&bench, &["--max-entities", "2", "--max-workers", "1", "--max-ticks", "1"]).exits(4);
    assert_eq!(
        (summary(&stopped), &stopped.json()["reason"]),
        (json!(["max_ticks", 1, 2, 0]), &json!("max_ticks"))
    );
    assert_eq!(bench.landed(), ["z", "a"]);
    assert_eq!(summary(&bench.run(&["resume", "--json"]).exits(4)), json!(["max_ticks", 1, 2, 0]));
    assert_eq!(
        summary(&bench.run(&["resume", "--max-ticks", "2", "--json"]).exits(0)),
        json!(["max_ticks", 2, 3, 0])
    );
}

#[test]
fn fail_fast_comes_before_every_other_reason() {
    let bench = night("", "", &["bad", "good"]);
    assert_eq!(
        summary(&autodev(&bench, &["--fail-fast", "--max-ticks", "1", "--until-cmd", "true"]).exits(1)),
        json!(["fail_fast", 1, 1, 1])
    );
}

#[test]
fn the_breaker_keeps_open_questions_and_resuming_resets_it() {
    let bench = night("", "", &["bad"]);
    let tripped = autodev(&bench, &["--max-ticks", "9"]).exits(1);
    assert_eq!(summary(&tripped), json!(["circuit_breaker", 3, 0, 3]));
    assert_eq!(bench.run(&["resume", "--json"]).exits(3).json()["questions"], tripped.json()["questions"]);
    bench.decide("attempts", "retry", "");
    assert_eq!(summary(&bench.run(&["resume", "--json"]).exits(1)), json!(["circuit_breaker", 6, 0, 6]));
    bench.decide("attempts", "skip", "");
    let done = bench.run(&["resume", "--json"]).exits(0).says(&["you skipped .lev/pm/plans/bad.md"]);
    assert_eq!(done.json()["result"]["exit"], "all_done");
    assert!(!is_marked(&bench, "bad"));
}

#[test]
fn the_budget_is_checked_before_each_step_and_holds_until_it_is_raised() {
    let bench = night("", "", &["a"]);
    assert_eq!(summary(&autodev(&bench, &["--budget", "10"]).exits(4)), json!(["budget_exhausted", 1, 0, 0]));
    assert_eq!(bench.run(&["resume", "--json"]).exits(4).json()["reason"], "budget_exhausted");
    assert_eq!(bench.calls().len(), 1);
    assert_eq!(
        summary(&bench.run(&["resume", "--budget", "1M", "--json"]).exits(0)),
        json!(["all_done", 1, 1, 0])
    );
    assert_eq!(bench.calls().len(), 2);
}

#[test]
fn until_ends_the_run_with_work_left() {
    let bench = night("", "", &["a", "b", "c"]);
    assert_eq!(
        summary(&autodev(&bench, &["--max-entities", "1", "--until-cmd", "test -e b.txt"]).exits(0)),
        json!(["until_met", 2, 2, 0])
    );

    let judges = r#"case $WATCHDECK_STEP in tick-1/until) echo MET; exit ;; tick-2/until) echo '{"met": true, "reason": "seen"}'; exit; esac"#;
    let bench = night(judges, "", &["a", "b", "c"]);
    assert_eq!(
        summary(&autodev(&bench, &["--max-entities", "1", "--until", "b is there"]).exits(0)),
        json!(["until_met", 2, 2, 0])
    );
    assert!(bench.prompt("tick-2/until").contains("b is there"));
}

#[test]
fn the_first_signal_lets_the_tick_finish_and_a_second_ends_it() {
    for signals in [1, 2] {
        let bench = night("await go", "", &["a", "b"]);
        let runner = bench.command(&[AUTODEV, &["--max-entities", "1"]].concat()).spawn().unwrap();
        wait_until("the worker runs", || bench.calls().len() == 1);
        bench.signal_runner(Signal::INT);
        wait_until("the signal is noted", || log_has(&bench, "A signal came"));
        if signals == 2 {
            bench.signal_runner(Signal::TERM)
        } else {
            bench.release("go")
        }
        let ran = Ran::of(runner.wait_with_output().unwrap()).exits(130);
        assert_eq!(summary(&ran), json!(["interrupted", 1, 2 - signals, 0]));
        bench.release("go");
        bench.run(&["resume"]).exits(0);
        assert_eq!(bench.landed(), ["a", "b"]);
    }
}

#[test]
fn a_plan_added_during_the_sleep_shows_at_once_and_a_signal_ends_the_sleep() {
    let bench = night("", "", &["a", "b"]);
    bench.run(&["autodev", "1h", "--max-entities", "1", "--detach"]).exits(0);
    wait_until("it sleeps", || log_has(&bench, r#""event":"sleeping""#));
    bench.write("docs/specs/late.md", "---\nstatus: ready\n---\n# Late\n");
    wait_until("the plan is in the queue", || log_has(&bench, "docs/specs/late.md"));
    bench.signal_runner(Signal::TERM);
    bench.wait_for_state("interrupted");
    assert_eq!(bench.landed(), ["a"]);
}

#[test]
fn a_waiting_run_is_woken_by_a_new_plan_or_an_answer_and_keeps_its_plans_from_another_run() {
    let bench = night("[ $name != held ] || touch deps.lock", "protected: [deps.lock]", &["held"]);
    let first = bench.run(&["autodev", "1h", "--detach"]).exits(0).stdout;
    bench.wait_for_state("waiting");
    plan(&bench, "late", "");
    wait_until("the new plan has landed", || is_marked(&bench, "late"));
    bench.wait_for_state("waiting");

    assert_eq!(summary(&autodev(&bench, &[]).exits(0)), json!(["no_work", 0, 0, 0]));
    bench.run(&["answer", first.trim(), "q1", "approve"]).exits(0);
    bench.run(&["resume", first.trim()]).exits(0);
    assert_eq!(bench.landed(), ["late", "held"]);
}

#[test]
fn a_plan_that_another_run_landed_meanwhile_does_not_land_twice() {
    let bench = night("await go", "", &["a"]);
    let first = bench.run(&["autodev", "--detach"]).exits(0).stdout;
    wait_until("the worker runs", || bench.calls().len() == 1);
    bench.signal_runner(Signal::KILL);
    bench.wait_for_state("interrupted");
    bench.release("go");
    autodev(&bench, &[]).exits(0);
    bench.run(&["resume", first.trim()]).exits(0).says(&["Another run has landed"]);
    assert_eq!(bench.landed(), ["a"]);
}

#[test]
fn the_question_about_a_plan_that_was_deleted_is_withdrawn() {
    let bench = night("touch deps.lock", "protected: [deps.lock]", &["held"]);
    autodev(&bench, &[]).exits(3);
    fs::remove_file(bench.project.join(".lev/pm/plans/held.md")).unwrap();
    assert_eq!(bench.run(&["resume", "--json"]).exits(0).json()["questions"], json!([]));
}

#[test]
fn a_fitness_function_gates_only_its_own_plan() {
    let bench = night("", "", &["b"]);
    plan(&bench, "a", "fitness_functions: ['test -e absent']\r\n");
    assert_eq!(summary(&autodev(&bench, &["--max-ticks", "1"]).exits(4)), json!(["max_ticks", 1, 1, 1]));
    assert_eq!(bench.landed(), ["b"]);
}

#[test]
fn the_stacks_that_land_nothing_write_documents_and_leave_the_plan() {
    let topic = |id| format!(r#"{{"id": "{id}", "task": "Question {id}", "verify": "v", "deps": []}}"#);
    let agent = format!(
        r#"[ $WATCHDECK_ROLE = planner ] && echo '{{"tasks": [{}, {}]}}'; echo "by $WATCHDECK_STEP"; exit"#,
        topic(1),
        topic(2)
    );
    for (stack, roles, last) in [("sdlc-deepen-plan", 4, "brief"), ("sdlc-hygiene", 2, "proposal")] {
        let bench = night(&agent, "", &["a"]);
        assert_eq!(summary(&autodev(&bench, &["--stack", stack]).exits(0)), json!(["all_done", 1, 1, 0]));
        let calls = bench.calls();
        assert!(calls.len() == roles && calls[roles - 1].ends_with(last));
        assert!(bench.prompt(&calls[roles - 1]).contains(&format!("by {}", calls[roles - 2])));
        assert_eq!(bench.artifact(&format!("{}.md", calls[roles - 1])), format!("by {}\n", calls[roles - 1]));
        assert!(bench.landed().is_empty() && !is_marked(&bench, "a"));
    }
}

#[test]
fn a_users_stack_and_profile_are_used_and_unknown_ones_refused() {
    let bench = night(
        "[ $WATCHDECK_ROLE = worker ] || { echo a sketch; exit; }",
        "autodev: { profiles: { same: { validator: w } } }",
        &["a"],
    );
    bench.write(
        "stacks/mine.yaml",
        "steps: [{ step: design, instructions: Sketch it. }]\nland: true\ninstructions: Be brief.\n",
    );
    autodev(&bench, &["--stack", "mnie"]).exits(2).says(&["no stack"]);
    autodev(&bench, &["--profile", "sane"]).exits(2).says(&["`same`"]);
    autodev(&bench, &["--profile", "same"]).exits(2).says(&["same model"]);
    autodev(&bench, &["--stack", "mine"]).exits(0);
    let prompt = bench.prompt(&bench.calls()[1]);
    assert!(prompt.contains("a sketch") && prompt.contains("Be brief.") && is_marked(&bench, "a"));
}

#[test]
fn a_night_killed_again_and_again_lands_and_marks_each_plan_once() {
    let worker = r#"[ $name/$try = flaky/1 ] && touch broken || rm -f broken
case $name in left|right) grep -q $name notes.txt || { sed "2s/\$/ $name/" notes.txt > new; mv new notes.txt; }; esac
sed -i '/^[<=>]/d' notes.txt"#;
    for (seed, mode) in [(1, "--max-workers=3"), (2, "--continuous"), (3, "--continuous")] {
        let mut random = fastrand::Rng::with_seed(seed);
        let bench = night(worker, "gates: { tests: test ! -e broken }", &["flaky", "left", "right"]);
        plan(&bench, "then", "depends_on: left\r\n");
        let log = PathBuf::from(bench.run(&["autodev", "0", mode, "--detach"]).exits(0).stdout.trim())
            .join(".run/events.jsonl");
        let events = || {
            fs::read_to_string(&log).unwrap().lines().flat_map(serde_json::from_str).collect::<Vec<Value>>()
        };
        let is_done = || events().iter().any(|event| event["state"] == "done");
        while !is_done() {
            let moment = events().len() + random.usize(1..15);
            wait_until("the run has gone on", || events().len() >= moment || is_done());
            bench.signal_runner(Signal::KILL);
            wait_until("the runner is gone", || bench.status()["state"] != "running");
            bench.run(&["resume", "--detach"]).exits(0);
        }
        let mut landed = bench.landed();
        landed.sort();
        assert_eq!(landed, ["flaky", "left", "right", "then"]);
        assert!(landed.iter().all(|name| is_marked(&bench, name)));
        let mut finished = Vec::new();
        for event in events() {
            assert!(event["event"] != "started" || !finished.contains(&event["key"]), "{event}");
            finished.extend((event["event"] == "finished").then(|| event["key"].clone()));
        }
        assert_eq!(bench.status()["result"]["succeeded"], 4);
        bench.run(&["verify", "autodev"]).exits(0);
    }
}

#[test]
fn a_plan_edited_while_it_is_open_is_held_to_its_new_terms() {
    let bench = night("touch deps.lock", "protected: [deps.lock]", &["a"]);
    autodev(&bench, &[]).exits(3);
    plan(&bench, "a", "fitness_functions: ['false']\r\n");
    bench.decide("protected", "approve", "");
    bench.run(&["resume"]).exits(1);
    assert_eq!(bench.landed(), [""; 0]);

    let bench = night("await go", "", &["a"]);
    bench.run(&["autodev", "--detach"]).exits(0);
    wait_until("the worker runs", || bench.calls().len() == 1);
    let blocked = bench.read(".lev/pm/plans/a.md").replace("ready", "blocked");
    bench.write(".lev/pm/plans/a.md", &blocked);
    bench.release("go");
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.read(".lev/pm/plans/a.md"), blocked);
}

#[test]
fn a_continuous_run_gives_a_free_worker_retries_and_dependants_while_a_slow_plan_runs() {
    let worker = r#"case $name/$try in
  a-slow/*) await go ;;
  flaky/1|flaky/2) touch broken; echo $try > tries ;;
  flaky/3) rm broken ;;
  second/*) test -e first.txt || exit 1 ;;
esac"#;
    for interval in ["0", "1h"] {
        let bench = night(worker, "gates: { g: test ! -e broken }", &["a-slow", "first", "flaky"]);
        plan(&bench, "second", "depends_on: first\r\n");
        bench.run(&["autodev", interval, "--continuous", "--max-workers", "2", "--detach"]).exits(0);
        wait_until("all but the slow plan have landed", || bench.landed().len() == 3);
        bench.release("go");
        let ended = summary(&bench.run(&["resume", "--json"]).exits(0));
        assert_eq!([&ended[0], &ended[2], &ended[3]], [&json!("all_done"), &json!(4), &json!(2)]);
        assert!(interval == "0" || ended[1] == 1, "{ended}");
        let second = bench.calls().into_iter().find(|call| call.starts_with("task-second")).unwrap();
        assert!(bench.prompt(&second).contains("report of task-first"));
        bench.run(&["verify", "autodev"]).exits(0);
    }
}

#[test]
fn a_continuous_run_waits_for_an_answer_only_once_all_else_has_landed() {
    let bench = night("echo $try > $name.try", "", &["bad", "fine", "good"]);
    let waiting = bench.run(&["autodev", "1h", "--continuous", "--json"]).exits(3);
    assert_eq!(summary(&waiting), json!([null, 1, 2, 3]));
    bench.decide("attempts:", "skip", "");
    let done = bench.run(&["resume", "--json"]).exits(0).json();
    assert_eq!(done["result"]["skipped"], json!([".lev/pm/plans/bad.md"]));
}

#[test]
fn a_continuous_run_that_must_end_lets_what_runs_finish_and_starts_nothing_more() {
    let bench = night("[ $name = bad ] || await go", "", &["a", "bad", "c"]);
    let flags = ["--continuous", "--fail-fast", "--max-workers", "2", "--detach"];
    bench.run(&[&["autodev", "1h"], &flags[..]].concat()).exits(0);
    wait_until("the tick has ended", || log_has(&bench, "tick-1/end"));
    bench.release("go");
    bench.wait_for_state("failed");
    let result = bench.status()["result"].clone();
    assert_eq!(json!([result["exit"], result["succeeded"], result["failed"]]), json!(["fail_fast", 1, 1]));
    assert_eq!(bench.landed(), ["a"]);
}

#[test]
fn a_watching_run_takes_plans_as_they_come_until_it_is_stopped() {
    for flags in [&["--watch", "--detach"][..], &["--watch", "--detach", "--continuous"]] {
        let bench = night("", "", &[]);
        bench.run(&[&["autodev", "1h"], flags].concat()).exits(0);
        wait_until("it waits", || log_has(&bench, "waits for new plans"));
        for (name, tick) in [("a", "tick-1/end"), ("b", "tick-2/end")] {
            plan(&bench, name, "");
            // A plan that came before the tick's last scan would be left for the next tick, an hour later.
            let has_scanned = |log: String| {
                log.split_once(tick).is_some_and(|(_, later)| later.contains(r#""event":"checkpoint""#))
            };
            wait_until("the tick is over", || has_scanned(bench.artifact(".run/events.jsonl")));
        }
        assert_eq!(
            (bench.landed(), &bench.status()["state"]),
            (vec!["a".into(), "b".into()], &json!("running"))
        );
        bench.run(&["stop", "autodev"]).exits(0);
        bench.wait_for_state("stopped");
    }
}

#[test]
fn a_stop_time_that_is_none_is_refused() {
    for time in ["25:00", "7", "tomorrow"] {
        autodev(&night("", "", &[]), &["--stop-at", time]).exits(2).says(&["such as 07:00"]);
    }
}

#[test]
fn an_idea_becomes_plans_once_it_is_approved_with_the_operators_edits_and_they_run_in_order() {
    let tasks = json!({ "tasks": [
        { "id": "1", "task": "Add: the \"cart\"\nIt holds | items.", "verify": "`ls *.txt | grep -c .`", "deps": [] },
        { "id": "2", "task": "Add totals", "verify": "Totals are in cents.", "deps": ["1"] },
    ] });
    let worker = format!(
        "[ $WATCHDECK_ROLE != planner ] || {{ cat <<'END'\n{tasks}\nEND\nexit; }}; echo $task >> made.txt"
    );
    let bench = Bench::with_repository(&worker, PASSES, "");
    bench.run(&["plan", "Let people shop"]).exits(3);
    assert!(!bench.project.join(".lev/pm/plans").exists());
    let draft = bench.run_dir().join("plan-1.md");
    fs::write(&draft, fs::read_to_string(&draft).unwrap().replace("Add totals", "Add sums")).unwrap();
    let mut ran = bench.run(&["resume", "--json"]);
    while ran.code == 3 {
        let question = ran.json()["questions"][0].clone();
        let choice = if question["reason"] == "plan" { "approve" } else { "keep" };
        bench.run(&["answer", "shop", question["id"].as_str().unwrap(), choice]).exits(0);
        ran = bench.run(&["resume", "--json"]);
    }
    let plans = ran.exits(0).json()["result"]["plans"].clone();
    assert!(
        bench.read(plans[0].as_str().unwrap()).contains(r#"fitness_functions: ["ls *.txt | grep -c ."]"#)
    );

    let again = bench.run(&["plan", "Let people shop", "--auto-approve", "--json"]).exits(0).json();
    for name in again["result"]["plans"].as_array().unwrap() {
        assert!(!plans.as_array().unwrap().contains(name));
        fs::remove_file(bench.project.join(name.as_str().unwrap())).unwrap();
    }
    assert_eq!(bench.run(&["autodev", "status", "--json"]).json()["queue"].as_array().unwrap().len(), 1);
    autodev(&bench, &["--continuous"]).exits(0);
    assert_eq!(bench.landed(), ["Add: the \"cart\"", "Add sums"]);
    let prompt = bench.prompt(bench.calls().last().unwrap());
    assert!(prompt.contains("Totals are in cents.") && prompt.contains("Let people shop"), "{prompt}");
}
