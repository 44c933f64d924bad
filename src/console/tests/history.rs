//! The timeline, forks, notes, provenance, and runs that are long, damaged or gone.

use insta::assert_snapshot;

use super::screens::holds_together;
use super::*;

use crate::store::commands::pending;

impl Desk {
    /// Clock times depend on the zone, so they are masked.
    fn after(&mut self, keys: &str, width: u16, height: u16) -> String {
        self.press(keys);
        let mask = |row: &str| match row.split_once(" (+") {
            Some((_, rest)) => format!(" hh:mm:ss (+{}", rest.trim_end()),
            None => row.to_owned(),
        };
        self.screen(width, height).lines().map(mask).collect::<Vec<_>>().join("\n")
    }
}

/// Both sides have argued, and the synthesis of their cases streams.
fn debated(desk: &mut Desk) -> Scripted {
    let mut run = desk.run("rust-or-go", "Rust or Go?", debate());
    let inputs =
        vec![run.finish("argue-for", "Rust is fast.\n"), run.finish("argue-against", "Go is simple.\n")];
    let (key, agent) = ("synthesize".to_owned(), "claude".to_owned());
    run.start(&key, "On balance");
    run.log(Event::Started(Dispatch {
        role: key.clone(),
        key,
        attempt: 1,
        agent,
        model: None,
        inputs,
        ..Dispatch::default()
    }));
    desk.screen(80, 24);
    run
}

#[test]
fn the_past_shows_the_files_and_clocks_of_then_and_no_later_output() {
    let mut desk = Desk::new();
    let run = debated(&mut desk);
    fs::write(run.folder.join("argue-against.md"), "Changed since.").unwrap();
    assert!(!desk.after("[", 80, 24).contains("On balance"));
    assert_snapshot!(desk.after("[[", 80, 24));
    assert!(!desk.after("[", 80, 24).contains("Go is simple."));
    assert!(desk.after("{", 80, 24).contains("event 1 of 7"));
    assert!(desk.after("}}", 80, 24).contains("event 7 of 7"));
    assert!(desk.after("]", 80, 24).contains("On balance"));
    // A request that is still under way when the operator returns leads nowhere.
    assert!(desk.after("[\x1b", 80, 24).contains("On balance"));
}

#[test]
fn a_step_that_was_at_work_shows_the_words_that_had_come() {
    let mut desk = Desk::new();
    let run = debated(&mut desk);
    let call = run.folder.join(call_name("synthesize", 1, false));
    fs::write(call.join("pace.log"), format!("{} 6\n", time(3 * run.seq))).unwrap();
    assert!(desk.after("[", 80, 24).contains("On bal "));
    assert!(desk.after("[", 80, 24).contains("had said nothing yet"));
}

#[test]
fn no_key_changes_the_run_from_the_past_and_the_inbox_is_always_now() {
    let mut desk = Desk::new();
    let mut run = desk.run("rust-or-go", "Rust or Go?", debate());
    let evidence = run.finish("argue-for", "Rust is fast.");
    run.ask("q1", evidence);
    desk.screen(80, 24);
    assert!(desk.after("[[", 80, 24).contains("Nothing needs you."));
    desk.console.jobs.clear();
    assert!(desk.after("p.rxPsa", 80, 24).contains("The past cannot be changed"));
    assert!(desk.console.jobs.is_empty() && desk.console.dialog.is_none());
    assert!(desk.after("i", 80, 24).contains("Your answer") && !desk.console.is_in_past());
}

#[test]
fn a_fork_says_what_it_keeps_and_passes_on_every_choice() {
    let mut desk = Desk::new();
    let run = debated(&mut desk);
    desk.after("f", 80, 24);
    assert_snapshot!(desk.after("aieNo. \x1bh", 80, 24));
    desk.press("\n\n");
    let path = run.folder.path().to_str().unwrap();
    let arguments =
        ["fork", path, "--at=synthesize", "--agent=claude", "--edit=argue-against.md=-", "--step"];
    let fork = Job::Fork { command: arguments.map(String::from).into(), input: "No. Go is simple.\n".into() };
    desk.console.jobs.retain(|job| matches!(job, Job::Fork { .. }));
    assert_eq!(desk.console.jobs, [fork]);
}

#[test]
fn a_note_survives_closing_and_is_sent_once() {
    let mut desk = Desk::new();
    let mut run = debated(&mut desk);
    run.log(Event::Steered { text: "Mind the budget.".into() });
    assert_snapshot!(desk.after("sWe hire in Oslo.\x1bs", 80, 24));
    let send = crossterm::event::KeyEvent::new(KeyCode::Char('s'), crossterm::event::KeyModifiers::CONTROL);
    (0..2).for_each(|_| desk.console.update(Message::Input(Input::Key(send), Instant::now())));
    assert!(desk.after("", 80, 24).contains("Your note reaches"));
    let sent: Vec<Command> = pending(&run.folder).into_iter().map(|(_, command)| command).collect();
    assert_eq!(sent, [Command::Steer { text: "We hire in Oslo.".into(), to: None, now: false }]);
}

#[test]
fn provenance_names_the_author_the_inputs_and_the_readers() {
    let mut desk = Desk::new();
    let _run = debated(&mut desk);
    assert!(desk.after("ttt", 120, 30).contains(&format!("{:.12} argue-for.md", sha256(b"Rust is fast.\n"))));
    assert_snapshot!(desk.after("\th", 80, 24));
}

#[test]
fn an_edit_by_hand_is_decided_on_its_difference() {
    let mut desk = Desk::new();
    let mut run = debated(&mut desk);
    let (name, text) = ("argue-for.md", "Rust is safe.\n");
    fs::write(run.folder.join(name), text).unwrap();
    run.log(Event::Asked(Question {
        id: "q1".into(),
        key: "edit".into(),
        kind: QuestionKind::Escalation,
        reason: format!("edited:{name}"),
        text: format!("{name} was edited by hand"),
        options: Vec::new(),
        choices: ["keep", "restore"].map(String::from).into(),
        evidence: vec![FileHash { name: name.into(), sha256: sha256(text.as_bytes()) }],
    }));
    desk.screen(80, 24);
    let screen = desk.after("i", 80, 24);
    assert!(screen.contains("- Rust is fast.") && screen.contains("+ Rust is safe."), "{screen}");
}

#[test]
fn a_run_that_is_damaged_or_deleted_in_the_timeline_says_so_and_disturbs_no_other() {
    let mut desk = Desk::new();
    let _other = desk.run("another-run", "Another run", debate());
    let run = debated(&mut desk);
    let log = fs::read_to_string(run.folder.log()).unwrap();
    fs::write(run.folder.log(), log.replacen("Rust or Go?", "Rust or C#?", 1)).unwrap();
    assert!(desk.after("[", 80, 24).contains("the log is damaged at line 1"));
    assert!(desk.after("\x1b", 80, 24).contains("This run cannot be read."));

    fs::write(run.folder.log(), log).unwrap();
    desk.screen(80, 24);
    assert!(desk.after("[", 80, 24).contains("event 7 of 7"));
    fs::remove_dir_all(run.folder.path()).unwrap();
    let screen = desk.after("", 80, 24);
    assert!(screen.contains("`Rust or Go?` is gone") && screen.contains("Another run"), "{screen}");
    assert!(!desk.console.is_in_past());
}

#[test]
fn a_long_log_is_not_folded_by_the_loop() {
    let mut desk = Desk::new();
    let mut run = desk.run("rust-or-go", "Rust or Go?", debate());
    run.log(Event::Acted { key: "long".into(), value: "x".repeat(1 << 20).into() });
    assert!(rows(&desk.draw(80, 24)).concat().contains("Reading the run…"));
    assert!(desk.after("", 80, 24).contains("argue-against"));
    desk.press_at('b', std::time::Instant::now());
    assert!(rows(&desk.draw(80, 24)).concat().contains("Reading the log…"));
    assert!(!desk.after("", 80, 24).contains("Reading") && desk.console.brief.is_some());
}

#[test]
fn the_bar_and_the_dialogs_fit_every_size() {
    let mut desk = Desk::new();
    let _run = debated(&mut desk);
    desk.after("[", 80, 24);
    (0..40).for_each(|size| drop(desk.draw(size, size / 2)));
    desk.after("\x1bf", 80, 24);
    holds_together(&mut desk, &["", "e选择", "\x1b\x1bs还是", "\x1bttt"]);
}
