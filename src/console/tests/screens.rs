//! What the screens look like, and that they hold together at every size.

use insta::assert_snapshot;

use super::*;
use crate::console::jobs::Outcome;
use crate::store::artifacts::Condition;

const REPORT: &str = "# Recommendation\n\nChoose **Rust** for the `ingest` path, because its tail latency is what \
    the customers of this service feel first.\n\n| Option | p99 | Hiring |\n|---|--:|---|\n| Rust | 4 ms | slow |\n\
    | Go | 19 ms | quick |\n\n1. Port the parser\n   - keep its tests\n2. Measure\n\n> Revisit in a year.\n\n\
    ```sh\ncargo bench\n```\n";

fn streaming(desk: &Desk) -> Scripted {
    let mut run = desk.run("rust-or-go", "Rust or Go for the API?", debate());
    run.finish("argue-for", "Rust.");
    run.finish("argue-against", "Go.");
    run.start("synthesize", REPORT);
    run
}

#[test]
fn an_empty_project() {
    let mut desk = Desk::new();
    assert_snapshot!(desk.screen(80, 24));
    assert_eq!(desk.console.next_wake(), None);
}

#[test]
fn a_streaming_run_beside_a_damaged_one() {
    let mut desk = Desk::new();
    let _run = streaming(&desk);
    fs::write(desk.run("old-survey", "", vec![]).folder.log(), "junk\njunk\n").unwrap();
    assert_snapshot!("streaming_narrow", desk.screen(80, 24));
    assert_snapshot!("streaming_wide", desk.screen(130, 36));
    assert_eq!(desk.console.next_wake(), Some(Duration::from_secs(1)));
    desk.press("/dama\n");
    let screen = desk.screen(200, 36);
    assert!(screen.contains("1 of 1") && screen.contains("restore the log from a backup"), "{screen}");
    desk.press("?");
    desk.console.runs.selected = None;
    desk.console.runs.filter.clear();
    assert_snapshot!("help", desk.screen(120, 30));
}

#[test]
fn parallel_agents_stream_side_by_side_on_a_wide_screen() {
    let mut desk = Desk::new();
    let mut run = desk.run("rust-or-go", "Rust or Go for the API?", debate());
    run.start("argue-for", "Rust has no pauses.");
    run.start("argue-against", "The team knows Go.");
    assert_snapshot!(desk.screen(140, 18));
}

#[test]
fn resuming_shows_what_is_kept() {
    let mut desk = Desk::new();
    let run = streaming(&desk);
    run.lock.as_ref().unwrap().0.unlock().unwrap();
    desk.screen(80, 24);
    assert_eq!(desk.console.next_wake(), None);
    desk.press("r");
    assert_snapshot!(desk.screen(80, 24));
}

#[test]
fn notices_are_counted_and_can_be_read() {
    let mut desk = Desk::new();
    let mut run = streaming(&desk);
    run.log(Event::Notice { text: "This agent has no tools.".into() });
    assert!(desk.screen(80, 24).contains("! 1 notice"));
    desk.press("!");
    assert!(desk.screen(80, 24).contains("This agent has no tools."));
}

#[test]
fn a_failed_step_says_why_and_what_next() {
    let mut desk = Desk::new();
    let mut run = streaming(&desk);
    let failure = Failure {
        kind: FailureKind::Agent,
        cause: "the key was refused".into(),
        next: "set a new key".into(),
    };
    run.log(Event::AttemptFailed {
        key: "synthesize".into(),
        failure,
        usage: Usage::default(),
        retry_at: None,
    });
    run.log(Event::Closed { state: State::Failed, reason: None, message: None });
    run.lock.as_ref().unwrap().0.unlock().unwrap();
    assert_snapshot!(desk.screen(80, 24));
}

#[test]
fn a_question_with_its_evidence() {
    let mut desk = Desk::new();
    let mut run = desk.run("rust-or-go", "Rust or Go for the API?", debate());
    let evidence = run.finish("argue-for", REPORT);
    run.ask("q1", evidence);
    desk.screen(80, 24);
    let (inspection, _) = desk.console.preview.inspection.clone().unwrap();
    desk.console
        .update(Message::Done(Outcome::Inspected(inspection, Condition::Edited { sha256: String::new() })));
    assert!(desk.screen(80, 24).contains("argue-for.md was edited by hand"));
    desk.press("i");
    assert_snapshot!(desk.screen(80, 24));
}

#[test]
fn independent_phases_and_sub_turns() {
    let mut desk = Desk::new();
    let stages = vec![
        stage("report", &["design", "survey"], &["report"]),
        stage("audit", &[], &["audit/code audit/logs audit"]),
        stage("survey", &[], &["users", "rivals"]),
        stage("design", &["audit"], &["design"]),
    ];
    let mut run = desk.run("next-year", "Plan next year", stages);
    run.finish("users", "Asked.");
    desk.screen(100, 16);
    desk.press("\tz");
    assert_snapshot!(desk.screen(100, 16));
}

#[test]
fn wide_text_keeps_the_borders_straight_at_every_size() {
    const PIECES: [&str; 14] = [
        "选择",
        "🦀",
        "👩‍👩‍👧",
        "e\u{301}",
        " ",
        "Go",
        "\n",
        "\n\n> ",
        "\n- ",
        "\t",
        "\x1b[2J",
        "&#27;",
        "**",
        "\n\n|表|b|\n|-|-|\n|格🦀|",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut text =
        |pieces: usize| (0..pieces).map(|_| PIECES[random.usize(..PIECES.len())]).collect::<String>();
    let mut desk = Desk::new();
    let mut run = desk.run(
        "选择-rust-还是-go",
        &text(30),
        vec![stage(&text(9), &[], &["选择🦀还是选择🦀还是选择🦀还是", "b"])],
    );
    let evidence = run.finish("b", &text(80));
    run.start("选择🦀还是选择🦀还是选择🦀还是", &text(80));
    run.ask("q1", evidence);
    holds_together(&mut desk, &["", "\tz", "z?", "\x1bx", "\x1bn选择", "\x1bie还是", "\x1b\x1b/选"]);
}

/// At every size, after each of `presses`.
pub fn holds_together(desk: &mut Desk, presses: &[&str]) {
    for keys in presses {
        desk.press(keys);
        for width in (0..130).chain(150..161) {
            let height = [24, 0, 3, 16, 1, 9, 40, 2, 5, 12, 4][usize::from(width) % 11];
            let rows = rows(&desk.draw(width, height));
            let screen = rows.join("\n");
            let is_whole =
                |row: &String| row.width() == usize::from(width) && !row.contains(char::is_control);
            assert!(rows.iter().all(is_whole), "{keys:?} at {width}:\n{screen}");
            if width >= 12 && height >= 16 {
                let is_closed = |row: &String| row.ends_with(['│', '╮', '╯', '┃']);
                assert!(rows[1..rows.len() - 1].iter().all(is_closed), "{keys:?} at {width}:\n{screen}");
            }
        }
    }
}

#[test]
fn a_big_turn_folds_its_finished_steps_until_the_selection_is_moved() {
    let keys: Vec<String> = (1..=14).map(|number| format!("part-{number:02}")).collect();
    let lanes: Vec<&str> = keys.iter().map(String::as_str).collect();
    let mut desk = Desk::new();
    let mut run = desk.run("wide", "A wide turn", vec![stage("turn 1", &[], &lanes)]);
    for key in &keys[..12] {
        run.finish(key, "done");
    }
    run.start("part-13", "working");
    let folded = desk.screen(130, 60);
    assert!(folded.contains("✓ 12 done") && !folded.contains("part-03"), "{folded}");
    desk.press("\tk");
    let unfolded = desk.screen(130, 60);
    assert!(!unfolded.contains("✓ 12 done") && unfolded.contains("part-03"), "{unfolded}");
}
