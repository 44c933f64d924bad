//! Which keys answer a question, and which never do.

use super::*;
use crate::console::jobs::Job;
use crate::console::state::Pane;
use crate::console::state::inbox::GUARD;

pub(super) fn answers(desk: &Desk) -> Vec<(&str, &str)> {
    let answers = desk.console.jobs.iter().filter_map(|job| match job {
        Job::Answer { choice, note, .. } => Some((choice.as_str(), note.as_str())),
        _ => None,
    });
    answers.collect()
}

/// With a question on screen, and the moment from which a key answers it.
pub(super) fn asked() -> (Desk, Scripted, Instant) {
    let mut desk = Desk::new();
    let mut run = desk.run("rust-or-go", "Rust or Go?", debate());
    let evidence = run.finish("argue-for", "Rust.");
    run.ask("q1", evidence);
    desk.screen(80, 24);
    desk.press("i");
    desk.screen(80, 24);
    let armed_at = desk.console.inbox.armed_at.unwrap();
    (desk, run, armed_at)
}

#[test]
fn a_key_answers_with_the_note_once_the_evidence_has_been_seen() {
    let (mut desk, _run, armed_at) = asked();
    desk.press("eshorter\nplease\x1b");
    desk.press_at('r', armed_at + GUARD * 100);
    assert_eq!(answers(&desk), [("revise", "shorter\nplease")]);
}

#[test]
fn typing_that_runs_on_past_the_guard_never_answers() {
    let (mut desk, _run, armed_at) = asked();
    for (key, beat) in "a straw sass as rats".chars().zip(0..) {
        desk.press_at(key, armed_at - GUARD / 2 + GUARD / 4 * beat);
    }
    assert_eq!(answers(&desk), []);
}

#[test]
fn a_question_that_replaces_another_is_not_opened() {
    let (mut desk, mut run, armed_at) = asked();
    run.log(Event::Withdrawn { question: "q1".into() });
    let evidence = run.finish("argue-against", "Go.");
    run.ask("q2", evidence);
    assert!(desk.screen(80, 24).contains("That question is no longer open"));
    desk.press_at('a', armed_at + GUARD * 100);
    assert_eq!(answers(&desk), []);
}

#[test]
fn a_new_question_leaves_the_focus_where_it_is() {
    let mut desk = Desk::new();
    let mut run = desk.run("rust-or-go", "Rust or Go?", debate());
    desk.screen(80, 24);
    let evidence = run.finish("argue-for", "Rust.");
    run.ask("q1", evidence);
    assert!(desk.screen(80, 24).contains("1 needs you"));
    desk.press_at('a', Instant::now() + GUARD * 100);
    assert_eq!((desk.console.focus, answers(&desk)), (Pane::Runs, vec![]));
}

#[test]
fn pasted_text_and_unseen_evidence_answer_nothing() {
    let (mut desk, _run, armed_at) = asked();
    desk.console.update(Message::Input(Input::Paste("a".into()), armed_at + GUARD));
    desk.screen(80, 8);
    desk.press_at('a', armed_at + GUARD * 100);
    assert_eq!(answers(&desk), []);
}
