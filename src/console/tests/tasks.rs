//! The screens of `work` and `autodev`.

use insta::assert_snapshot;
use serde_json::json;

use super::*;
use crate::console::jobs::{Job, Outcome};
use crate::flows::autodev::facts::*;
use crate::store::fact::*;

const DIFF: &str = "--- a/cart.sh\n+++ b/cart.sh\n@@ -1,2 +1,2 @@\n total=0\n-fee=5\n+fee=0\n";

fn task(key: &str, title: &str, state: TaskState, attempt: u32) -> Task {
    Task { key: key.into(), title: title.into(), state, attempt, ..Task::default() }
}

fn gate(run: &Scripted, id: &str, state: GateState, output: &str) -> GateRun {
    let log = format!(".run/{id}.log");
    fs::write(run.folder.join(&log), output).unwrap();
    GateRun { id: id.into(), state, log }
}

/// A task that the validator rejected, and whose second attempt is at the gates.
pub(super) fn work(desk: &Desk, words: &str) -> Scripted {
    let mut run = desk.run_of("work", "work", "Make shipping free", vec![]);
    run.log(Event::Result { key: "result".into(), value: json!({ "path": "A" }) });
    run.log(Event::Notice { text: "--allow-same-model: the validator may be the worker.".into() });
    run.finish("task-1/attempt-1/worker", "First try.");
    run.finish("task-1/attempt-1/validator", "Not yet.");
    let diff = Some(run.write("change.diff", DIFF).name);
    let failure_report = Some(run.write("setback.md", &format!("# Attempt 1 failed\n\n- {words}")).name);
    let verdict = Some(Verdict { pass: false, score: 4.0, findings: vec![words.into()] });
    let first = task("task-1", words, TaskState::Failed, 1);
    run.tell(Fact::Task(Task { diff: diff.clone(), failure_report, verdict, detail: words.into(), ..first }));
    run.finish("task-1/attempt-2/worker", "Second try.");
    let gates =
        vec![gate(&run, "lint", GateState::Passed, "tidy"), gate(&run, "test", GateState::Running, "3 of 9")];
    run.tell(Fact::Task(Task { diff, gates, ..task("task-1", words, TaskState::Gating, 2) }));
    run
}

fn plan(name: &str, held: Option<&str>, finished: bool) -> Plan {
    let (file, held) = (format!("plans/{name}.md"), held.map(str::to_owned));
    Plan { file, title: Some(name.into()), priority: Some(2), held, finished, task: None }
}

/// Asleep after three ticks, among 10,000 finished plans.
pub(super) fn night(desk: &Desk, words: &str) -> Scripted {
    let mut run = desk.run_of("autodev", "autodev", "Work through the plans", vec![]);
    run.log(Event::Limited(Limits { tokens: Some(5000), ..Limits::default() }));
    run.tell(Fact::from(HeartbeatSettings {
        interval: Duration::from_secs(300),
        max_workers: 3,
        breaker_threshold: 3,
        stack: "plain".into(),
        stop_at: None,
        branch: "main".into(),
        gates: vec![("test".into(), "enforced".into()), ("lint".into(), "declared".into())],
    }));
    let mut changed: Vec<Plan> = (0..10_000).map(|n| plan(&format!("old-{n}"), Some("done"), true)).collect();
    changed.extend([plan("Gift wrap", None, false), plan("Refunds", Some(words), false)]);
    run.tell(Fact::Scan { changed, gone: vec![] });
    run.finish("task-a/attempt-1/worker", "Done.");
    let diff = run.write("change.diff", DIFF);
    let passed = Task {
        diff: Some(diff.name.clone()),
        gates: vec![gate(&run, "test", GateState::Passed, "9 passed")],
        verdict: Some(Verdict { pass: true, score: 9.0, findings: vec![words.into()] }),
        ..task("task-b", "Relax the tests", TaskState::Waiting, 1)
    };
    let proof = |grade, kind, state, detail: &str| {
        let checks = vec![Check { kind, state, detail: detail.into(), log: None }];
        Some(Proof { grade: Some(grade), checks, report: None })
    };
    let passed = Task {
        proof: proof(Grade::Unbroken, CheckKind::MissingTests, CheckState::Found, "fewer tests run"),
        ..passed
    };
    let landed = Task {
        proof: proof(
            Grade::Proved,
            CheckKind::NewTests,
            CheckState::Passed,
            "the new tests fail on the old code",
        ),
        key: "task-a".into(),
        title: "Free shipping".into(),
        state: TaskState::Landed,
        ..passed.clone()
    };
    run.tell(Fact::Task(Task { commit: Some("4f2a9c1d00".into()), ..landed }));
    run.tell(Fact::Task(Task { detail: "changed test.sh".into(), ..passed }));
    run.ask("q1", FileHash { name: "task-b/attempt-1".into(), ..diff });
    for (number, tokens, succeeded) in [(1, 900, 1), (2, 100, 0), (3, 240, 0)] {
        let (ended_at, took, failed) = (time(20), Duration::from_secs(75), 1 - succeeded);
        let breaker = number - 1;
        run.tell(Fact::from(Tick {
            number,
            ended_at,
            took,
            queued: 3,
            succeeded,
            failed,
            waiting: 0,
            tokens,
            breaker,
        }));
    }
    run.log(Event::Sleeping { key: "tick-4/sleep".into(), until: time(252) });
    run
}

#[test]
fn a_task_shows_its_change_its_checks_and_its_earlier_attempts() {
    let mut desk = Desk::new();
    let _run = work(&desk, "Free shipping");
    assert_snapshot!("task_wide", desk.screen(130, 30));
    desk.press("t");
    assert!(desk.screen(80, 24).contains("3 of 9▌"));
    desk.press("\tljjjj");
    assert_snapshot!("earlier_attempt", desk.screen(80, 24));
    for (key, text) in [("j", "First try."), ("j", "Not yet."), ("h", "+ fee=0")] {
        desk.press(key);
        assert!(desk.screen(80, 24).contains(text), "{text}");
    }
}

#[test]
fn one_key_stops_a_direct_run_and_offers_its_text_for_planning() {
    let mut desk = Desk::new();
    let run = work(&desk, "Free shipping");
    desk.screen(80, 24);
    desk.console.jobs.clear();
    desk.press("P");
    let command = ["work", "-", "--plan"].map(String::from).into();
    assert_eq!(desk.console.jobs, [Job::Stop(run.folder.clone()), Job::Plan { command }]);
    assert_eq!(desk.console.launcher.input.lines(), ["Make shipping free"]);
}

#[test]
fn a_night_reads_at_a_glance_and_its_clock_runs_only_while_on_view() {
    let mut desk = Desk::new();
    let _run = night(&desk, "it waits for gift-wrap");
    assert_snapshot!("night_narrow", desk.screen(80, 24));
    assert_snapshot!("night_wide", desk.screen(160, 36));
    assert_eq!(desk.console.next_wake(), Some(Duration::from_secs(1)));
    desk.press("\t\tz");
    desk.screen(80, 24);
    assert_eq!(desk.console.next_wake(), None);
}

#[test]
fn the_launcher_previews_a_queue_too_long_to_list_and_keeps_its_notices_on_view() {
    let mut desk = Desk::new();
    desk.screen(80, 24);
    desk.press("n\t\t\t\t\t\t10m\n");
    let command = desk.console.launcher.command();
    assert_eq!(command, ["autodev", "--interval=10m"]);
    let plan = json!({
        "queue": (1..40).map(|n| json!({ "priority": "P1", "title": format!("Plan {n}") })).collect::<Vec<_>>(),
        "skipped": [{ "file": "plans/a.md", "reason": "it is a draft", "finished": false }],
        "gates": [{ "id": "test", "status": "enforced" }],
        "agents": [],
        "notices": ["--allow-same-model: the validator may be the worker."],
    });
    desk.console
        .update(Message::Done(Outcome::Planned { command, plan: Ok(serde_json::from_value(plan).unwrap()) }));
    assert_snapshot!(desk.screen(80, 24));
}

#[test]
fn tasks_hold_together_at_every_size() {
    let words = "选择🦀 e\u{301}\t\x1b[2J👩‍👩‍👧\n".repeat(12);
    for scene in [work, night] {
        let mut desk = Desk::new();
        let _run = scene(&desk, &words);
        desk.screen(80, 24);
        screens::holds_together(&mut desk, &["", "\tlz", "zt", "ttt", "Gn\t\t\t\t\t选"]);
    }
}

#[test]
fn ascii_mode_draws_nothing_else_in_any_bundled_theme() {
    for (theme, _) in crate::formats::library::Shelf::Themes.bundled() {
        let mut desk = Desk::new();
        (desk.console.ascii, desk.console.theme_name) = (true, theme.to_owned());
        let _run = night(&desk, "plain words");
        for screen in [desk.screen(80, 24), desk.screen(200, 60)] {
            assert!(screen.is_ascii() && screen.contains("---+"), "{screen}");
        }
        assert_eq!(desk.console.theme_problems, None);
    }
}
