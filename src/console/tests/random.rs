//! Whatever is pressed, pasted or clicked, at whatever size: no panic, and no answer but by a key.

use crossterm::event::KeyEvent;
use fastrand::Rng;

use super::answering::answers;
use super::*;
use crate::console::actions::{Scope, key_name, table};
use crate::console::jobs::Outcome;
use crate::console::state::inbox::GUARD;

const PIECES: [&str; 12] =
    ["a", "approve", " ", "\r\n", "\t", "选择", "👩‍👩‍👧", "e\u{301}", "İ", "\x1b[2J", "**", "| - |"];

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(..40)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect()
}

fn key(rng: &mut Rng) -> KeyEvent {
    use KeyCode::*;
    let named = [Enter, Esc, Tab, BackTab, Up, Down, Left, Right, Home, End, PageUp, PageDown, Backspace];
    let any = |rng: &mut Rng| {
        let code = if rng.bool() { named[rng.usize(..named.len())] } else { Char(rng.char(' '..='~')) };
        KeyEvent::new(code, if rng.u8(..8) == 0 { KeyModifiers::CONTROL } else { KeyModifiers::NONE })
    };
    let rows: Vec<_> = table().iter().flat_map(|(_, group)| *group).collect();
    match rng.u8(..8) {
        0 => Char(rng.char(..)).into(),
        1 => any(rng),
        // Mostly keys that do something, so that the walk gets far.
        _ => {
            let wanted = rows[rng.usize(..rows.len())].keys;
            (0..2000)
                .map(|_| any(rng))
                .find(|key| wanted.contains(&key_name(*key).as_str()))
                .unwrap_or(Esc.into())
        }
    }
}

fn mouse(rng: &mut Rng, (width, height): (u16, u16)) -> MouseEvent {
    use MouseEventKind::{Down, Drag, ScrollDown, ScrollUp, Up};
    let left = MouseButton::Left;
    let kinds = [Down(left), Down(left), Down(left), Up(left), Drag(left), ScrollUp, ScrollDown];
    let mut within = |length| if rng.u8(..30) == 0 { u16::MAX } else { rng.u16(..=length) };
    let (column, row) = (within(width), within(height));
    MouseEvent { kind: kinds[rng.usize(..kinds.len())], column, row, modifiers: KeyModifiers::NONE }
}

#[test]
fn random_input_never_panics_and_only_a_key_answers() {
    let mut chances_to_answer = 0;
    for seed in 0..12 {
        // How often a walk comes to a question changes with the table of keys.
        if seed >= 4 && chances_to_answer > 20 {
            break;
        }
        let (mut rng, mut desk) = (Rng::with_seed(seed), Desk::new());
        let scenes = [flows::looping, flows::river, flows::review, tasks::work, tasks::night];
        let _runs = scenes.map(|scene| scene(&desk, &text(&mut rng)));
        let mut selection = desk.run("selection", "Which pre-reads?", debate());
        selection.put(
            QuestionKind::Selection,
            "Which?",
            &["all", "none", "select"],
            &["a.md", "b.md"],
            vec![],
        );
        let damaged = desk.run("damaged", &text(&mut rng), debate());
        fs::write(damaged.folder.log(), "no event\nnor this\n").unwrap();
        let (mut size, mut now) = ((80, 24), Instant::now());
        for step in 0..600 {
            // Always late enough for a key to count as an answer.
            now += GUARD * 100;
            let input = match rng.u8(..20) {
                0 => Input::Resize(rng.u16(..12), rng.u16(..8)),
                1 | 2 => Input::Resize(rng.u16(..200), rng.u16(..50)),
                3 => Input::Resize(80, 24),
                4 => Input::Paste(text(&mut rng)),
                5 => Input::Paste(["a", "r", "s", "1"][rng.usize(..4)].into()),
                6..11 => Input::Mouse(mouse(&mut rng, size)),
                _ => Input::Key(key(&mut rng)),
            };
            if let Input::Resize(width, height) = input {
                size = (width, height);
            }
            let is_key = matches!(input, Input::Key(_));
            let is_armed = desk.console.scope() == Scope::Inbox && desk.console.inbox.armed_at.is_some();
            chances_to_answer += usize::from(is_armed && !is_key);
            desk.console.update(Message::Input(input.clone(), now));
            assert!(is_key || answers(&desk).is_empty(), "seed {seed}, step {step}: {input:?} answered");
            if let Some(question) = desk.console.inbox.selected.clone().filter(|_| !answers(&desk).is_empty())
            {
                let (choice, recorded) = (String::new(), Ok(()));
                desk.console.update(Message::Done(Outcome::Answered { question, choice, recorded }));
            }
            desk.finish_searches();
            // Input also comes in bursts, with no frame between.
            if rng.u8(..4) > 0 {
                desk.draw(size.0, size.1);
            }
        }
    }
    assert!(chances_to_answer > 20, "the walk hardly came to a question: {chances_to_answer}");
}
