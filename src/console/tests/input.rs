//! The palette, searching, the mouse, copying and the operator's own keys.

use std::os::unix::fs::FileExt;

use insta::assert_snapshot;
use ratatui::style::Modifier;

use super::answering::{answers, asked};
use super::*;
use crate::console::jobs::Job;
use crate::console::state::Pane;
use crate::console::state::inbox::GUARD;
use crate::console::state::preview::Tab;

impl Desk {
    /// Runs the searches that were asked for, as the loop would, and drops all other jobs.
    pub(super) fn finish_searches(&mut self) {
        self.finish_jobs(|job| matches!(job, Job::Search(_)));
        self.console.jobs.clear();
    }

    /// The row of the current match after these keys, and the footer.
    fn search(&mut self, keys: &str) -> (String, String) {
        self.press(keys);
        self.finish_searches();
        let buffer = self.draw(80, 24);
        let (rows, text) = (rows(&buffer), self.console.areas.preview);
        let current = text.positions().find(|at| buffer[*at].modifier.contains(Modifier::REVERSED));
        (current.map(|at| rows[usize::from(at.y)].clone()).unwrap_or_default(), rows[23].clone())
    }

    fn point_at(&mut self, text: &str, kind: MouseEventKind) {
        let screen = self.screen(120, 30);
        let place = |(row, line): (usize, &str)| Some((line[..line.rfind(text)?].width() as u16, row as u16));
        let (column, row) = screen.lines().enumerate().find_map(place).expect(&screen);
        let event = MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE };
        self.console.update(Message::Input(Input::Mouse(event), Instant::now() + GUARD * 100));
    }

    fn click(&mut self, text: &str) {
        self.point_at(text, MouseEventKind::Down(MouseButton::Left));
    }
}

#[test]
fn the_palette_lists_what_is_on_offer_and_goes_to_a_run() {
    let mut desk = Desk::new();
    let (run, other) = (desk.run("b", "Rust or Go?", debate()), desk.run("a", "Name the product", debate()));
    desk.screen(80, 24);
    desk.press(":");
    assert_snapshot!(desk.screen(80, 24));
    desk.press("paus nxt\n");
    assert!(desk.console.jobs.contains(&Job::Send(run.folder.clone(), Command::Pause)));
    desk.press(":prdct\n");
    assert_eq!(desk.console.runs.selected, Some(other.folder.clone()));
}

#[test]
fn neither_the_palette_nor_a_search_answers() {
    let (mut desk, _run, armed_at) = asked();
    ":approve\n\x1ba/a\na".chars().for_each(|key| desk.press_at(key, armed_at + GUARD * 100));
    assert_eq!(answers(&desk), []);
}

#[test]
fn a_search_goes_from_match_to_match_and_round() {
    let mut desk = Desk::new();
    let mut run = desk.run("a", "Rust or Go?", debate());
    let filler = "Some hay.\n\n".repeat(2000);
    run.finish("argue-for", &format!("one **red** pin\n\n{filler}two Red pin\n\nthree red pin\n\n{filler}"));
    desk.screen(80, 24);
    desk.press("\t");
    for (keys, wanted) in [("/red pin\n", "one red"), ("n", "two Red"), ("n", "three red"), ("N", "two Red")]
    {
        let (row, _) = desk.search(keys);
        assert!(row.contains(wanted), "{keys}: {row}");
    }
    desk.search("n");
    let (row, footer) = desk.search("n");
    assert!(
        row.contains("one red") && footer.contains("wrapped around") && !footer.contains("n new"),
        "{footer}"
    );
    assert!(desk.search("/Red").0.contains("two Red"));
    assert!(desk.search("x\n").1.contains("no match"));
    assert!(desk.search("\x1b").1.contains("n new"));
}

#[test]
fn a_huge_output_is_searched_by_a_job_and_only_its_start_is_copied() {
    let mut desk = Desk::new();
    let mut run = desk.run("a", "Rust or Go?", debate());
    run.start("argue-for", &"Some hay.\n".repeat(9000));
    let output = run.folder.join(call_name("argue-for", 1, false)).join(OUTPUT);
    let file = fs::OpenOptions::new().write(true).open(output).unwrap();
    file.write_all_at(format!("\nthe Pin\n{}", "More hay.\n".repeat(9000)).as_bytes(), 100 << 20).unwrap();
    desk.screen(80, 24);
    desk.press("\t/Pin\n");
    assert!(desk.screen(80, 24).contains("searching"));
    assert!(desk.search("").0.contains("the Pin"));
    desk.press("y");
    assert_eq!(desk.console.copying.as_ref().map(String::len), Some(64 * 1024));
    assert!(desk.screen(80, 24).contains("Copied only the first 64 KiB of"));
}

#[test]
fn a_click_chooses_and_the_wheel_scrolls_what_is_under_it() {
    let mut desk = Desk::new();
    let (mut run, _newer) =
        (desk.run("a", "Rust or Go?", debate()), desk.run("b", "Name the product", debate()));
    let evidence = run.finish("argue-for", &(1..99).map(|n| format!("- point {n}.\n")).collect::<String>());
    desk.click("Rust or Go?");
    assert_eq!(desk.console.runs.selected.as_ref(), Some(&run.folder));
    desk.point_at("point 1.", MouseEventKind::ScrollDown);
    assert!(!desk.screen(120, 30).contains("point 3.") && desk.console.focus == Pane::Runs);
    desk.click("synthesize");
    assert_eq!((desk.console.focus, desk.console.graph.selected.as_str()), (Pane::Graph, "synthesize"));
    desk.click("Prompt");
    assert_eq!((desk.console.focus, desk.console.preview.tab), (Pane::Preview, Tab::Prompt));
    run.ask("q1", evidence);
    desk.click("Approve argue-for.md?    ││");
    desk.click(" approve ");
    assert!(desk.console.question().is_some() && answers(&desk).is_empty());
}

#[test]
fn a_click_moves_along_the_timeline_and_chooses_in_the_launcher() {
    let mut desk = Desk::new();
    let mut run = desk.run("a", "Rust or Go?", debate());
    run.finish("argue-for", "Rust is fast.");
    desk.screen(120, 30);
    desk.press("[");
    desk.click(&format!("{}●┤", "─".repeat(80)));
    assert!(desk.screen(120, 30).contains("event 1 of 3"));
    desk.point_at("event 1", MouseEventKind::ScrollDown);
    assert!(desk.screen(120, 30).contains("event 2 of 3"));
    desk.press("n");
    desk.click("deep");
    assert_eq!(desk.console.launcher.workflow.as_deref(), Some("deep"));
    desk.click("river");
    assert_eq!(desk.console.launcher.form().name, "river");
}

#[test]
fn a_click_chooses_a_task() {
    let mut desk = Desk::new();
    let _run = tasks::night(&desk, "Blocked");
    desk.click("Free shipping");
    assert_eq!(desk.console.graph.selected, "task-a");
}

/// With a user's and a project's `keys.yaml`.
fn rebound(user: &str, project: &str) -> (Desk, Scripted) {
    let mut desk = Desk::new();
    let run = desk.run("a", "Rust or Go?", debate());
    let library = Library { user: Some(desk._root.path().into()), ..desk.console.library.clone() };
    fs::write(desk._root.path().join("keys.yaml"), user).unwrap();
    fs::write(library.project.join("keys.yaml"), project).unwrap();
    desk.console = console_of(library);
    (desk, run)
}

#[test]
fn the_keys_the_footer_the_help_and_the_palette_follow_keys_yaml() {
    let (mut desk, _run) = rebound("stop: Q\nhelp: H\n", "stop: [X, f9]\n");
    let screen = desk.screen(120, 60);
    assert!(screen.contains(" X stop") && screen.contains(" H help"), "{screen}");
    desk.press("xQ?");
    assert!(desk.console.dialog.is_none() && !desk.console.quitting);
    desk.press("H");
    assert!(desk.screen(120, 60).contains("X f9"));
    desk.press("\x1b:stop");
    assert!(desk.screen(120, 60).lines().any(|row| row.contains("Stop the run") && row.contains(" X │")));
    desk.press("\x1bX");
    assert!(desk.screen(120, 60).contains("Stop this run?"));
}

#[test]
fn a_broken_key_file_is_reported_and_the_other_still_counts() {
    let (mut desk, _run) = rebound("stop: X\n", "\nzoom: X\n");
    let screen = desk.screen(160, 30);
    assert!(
        screen.contains("keys.yaml:2: `X` is also the key of `stop`") && screen.contains(" X stop"),
        "{screen}"
    );
}
