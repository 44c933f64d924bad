//! Trying the gates, the launcher's options, the caret, and text that must keep its lines.

use insta::assert_snapshot;
use serde_json::json;

use super::*;
use crate::console::state::Dialog;
use crate::formats::task_table::{self, Row};
use crate::store::fact::{Fact, Task, TaskState, Verdict};

impl Desk {
    fn next_field(&mut self) {
        let key = crossterm::event::KeyEvent::new(KeyCode::Char('f'), KeyModifiers::CONTROL);
        self.console.update(Message::Input(Input::Key(key), Instant::now()));
    }

    /// The row of the terminal's cursor, up to the cursor.
    fn before_caret(&mut self) -> Option<String> {
        let area = Rect::new(0, 0, 80, 24);
        let mut buffer = Buffer::empty(area);
        self.console.prepare_frame(area, time(60));
        let caret = view::draw(&self.console, area, &mut buffer)?;
        assert_eq!(view::caret::take(&mut buffer), None, "the mark must not reach the terminal");
        let row = rows(&buffer).swap_remove(usize::from(caret.y));
        let end = row.char_indices().map(|(at, _)| at).find(|at| row[..*at].width() == usize::from(caret.x));
        Some(row[..end?].to_owned())
    }
}

#[test]
fn each_option_of_the_launcher_becomes_its_flag() {
    let mut desk = Desk::new();
    desk.screen(80, 24);
    desk.press("n");
    let forms: [(&[&str], &[&str]); 6] = [
        (&["", "3", "x "], &["river", "-", "--max-legs=3", "--spike"]),
        (
            &["", "market", "a b.md, -c.pdf"],
            &["goal", "-", "--outline=market", "--pre-read=a b.md", "--pre-read=-c.pdf"],
        ),
        (&["", "", "night"], &["work", "-", "--branch=night"]),
        (&["", "", "", "TODO.md"], &["work", "--branch=night", "--plan-file=TODO.md"]),
        (&[], &["plan", "-"]),
        (
            &["", "", "7:00", " ", " "],
            &["autodev", "--branch=night", "--stop-at=7:00", "--continuous", "--watch"],
        ),
    ];
    for (typed, command) in forms {
        desk.press("\t");
        for text in typed {
            desk.next_field();
            desk.press(text);
        }
        assert_eq!(desk.console.launcher.command(), command);
    }
}

#[test]
fn the_terminals_cursor_is_at_the_caret_of_each_field() {
    let mut desk = Desk::new();
    let mut run = desk.run("asks", "Rust or Go?", debate());
    let evidence = run.finish("argue-for", "Rust.");
    run.ask("q1", evidence);
    desk.screen(80, 24);
    let long = format!("{}end", "line\n".repeat(40));
    let full = "x".repeat(76);
    let fields = [("n", "选择"), ("n", &*long), ("s", "note"), ("ie", "why"), (":", "zoom"), ("/", "Ru")];
    for (opening, text) in fields {
        assert_eq!(desk.before_caret(), None);
        desk.press(opening);
        desk.press(text);
        let before = desk.before_caret().unwrap_or_default();
        assert!(before.ends_with(text.lines().last().unwrap()), "{opening}: {before:?}");
        desk.press("\x1b\x1b");
    }
    desk.press(&format!("n\n{full}"));
    assert!(desk.before_caret().is_some_and(|before| before.ends_with(&full)), "at the end of a full row");
    desk.next_field();
    desk.press("50k");
    assert!(desk.before_caret().unwrap().ends_with("budget 50k"));
}

#[test]
fn a_plan_is_read_task_by_task_with_every_character() {
    let mut desk = Desk::new();
    let mut run = desk.run_of("work", "work", "Export the parser", vec![]);
    let row = |id: &str, task: &str, verify: &str, deps: &[&str]| Row {
        id: id.into(),
        task: task.into(),
        verify: verify.into(),
        deps: deps.iter().map(|dep| dep.to_string()).collect(),
        ..Row::default()
    };
    let table = task_table::render(&[
        row(
            "1",
            "Export Parser<T>\nIn __init__.py, and src/*.py or lib/*.py:\n    a | b",
            "`pytest -q | tail`",
            &[],
        ),
        row("2", "Document it", "The README has an example.", &["1"]),
    ]);
    let caveats = "## Assumptions\n\n- Python 3\n\n";
    let plan = run.write("plan-1.md", &format!("# Plan\n\n{caveats}## Tasks\n\n{table}"));
    run.log(Event::Asked(Question {
        id: "q1".into(),
        key: "planner/approval".into(),
        kind: QuestionKind::Approval,
        reason: "plan".into(),
        text: format!(
            "Approve the plan of 2 tasks?\n\nA command under Verify will be run as a gate.\n\n{caveats}"
        ),
        options: Vec::new(),
        choices: ["approve", "revise", STOP].map(String::from).into(),
        evidence: vec![plan],
    }));
    desk.screen(80, 24);
    desk.press("i");
    assert_snapshot!(desk.screen(80, 26));
    screens::holds_together(&mut desk, &[""]);
}

#[test]
fn code_in_a_finding_keeps_its_lines_whether_the_change_passed_or_not() {
    for pass in [true, false] {
        let mut desk = Desk::new();
        let mut run = desk.run_of("work", "work", "Make shipping free", vec![]);
        let finding = "It fails:\n```py\nif a:\n    b()\n```\nTry:\n  __c__ * d * e";
        let report = run.write("setback.md", &format!("- {}", finding.replace('\n', " ")));
        run.tell(Fact::Task(Task {
            key: "task-1".into(),
            attempt: 1,
            state: if pass { TaskState::Landed } else { TaskState::Failed },
            failure_report: (!pass).then(|| report.name.clone()),
            verdict: Some(Verdict { pass, score: 7.0, findings: vec![finding.into()] }),
            ..Task::default()
        }));
        desk.screen(160, 48);
        desk.press("\tGk");
        let beside = desk.screen(160, 48);
        desk.press("t");
        let mut screens = vec![beside, desk.screen(80, 48)];
        if !pass {
            run.log(Event::Asked(Question {
                id: "q1".into(),
                key: "task-1/attempt-1/strikes".into(),
                kind: QuestionKind::Escalation,
                reason: "attempts:task-1".into(),
                text: "3 failed attempts".into(),
                options: Vec::new(),
                choices: vec![STOP.into()],
                evidence: vec![report],
            }));
            desk.screen(80, 24);
            desk.press("i");
            screens.push(desk.screen(80, 24));
        }
        for screen in screens {
            for line in ["• It fails:  ", "  │ if a:  ", "  │     b()  ", "    __c__ * d * e  "] {
                assert!(screen.contains(line), "{line:?} is not in:\n{screen}");
            }
        }
    }
}

#[test]
fn the_clock_runs_only_while_gates_are_being_tried_on_view() {
    let mut desk = Desk::new();
    desk.screen(80, 24);
    desk.press("D");
    assert_eq!(desk.console.next_wake(), Some(Duration::from_secs(1)));
    desk.press("\x1b");
    assert_eq!(desk.console.next_wake(), None);

    let step = |id, state, failure: Option<&str>| {
        let output = failure.map(|_| format!("选择🦀\t\x1b[2J\n{:=^80}", " 1 failed "));
        json!({ "id": id, "command": "npm test", "state": state, "seconds": 75.0, "failure": failure,
                "rewrote": [], "output": output, "log": "output.txt" })
    };
    let check = json!({
        "ok": false, "state": "failed", "branch": "main", "commit": "4f2a9c1d00", "isolation": "sandbox", "notices": [],
        "setup": step("setup", "passed", None), "gates": [step("tests", "failed", Some("exited with 1"))],
    });
    let check = Ok(serde_json::from_value(check).unwrap());
    desk.console.jobs.clear();
    desk.console.update(Message::Done(Outcome::GatesChecked(Box::new(check))));
    desk.press("D");
    assert_eq!((&desk.console.dialog, desk.console.jobs.len()), (&Some(Dialog::Gates), 0));
    let screen = desk.screen(80, 24);
    assert!(screen.contains("✗ tests   1:15  npm test") && screen.contains("= 1 failed ="), "{screen}");
    assert_eq!(desk.console.next_wake(), None);
    screens::holds_together(&mut desk, &[""]);
}
