//! The screens of loops, rivers and goals, and the launcher that starts them.

use insta::assert_snapshot;
use serde_json::json;

use super::*;
use crate::console::jobs::{Job, Outcome};
use crate::console::state::inbox::GUARD;
use crate::flows::goal::facts::*;
use crate::flows::graph::facts::*;
use crate::flows::river::facts::*;
use crate::store::fact::*;

impl Scripted {
    pub(super) fn tell(&mut self, fact: Fact) {
        self.log(Event::Told { key: format!("fact-{}", self.seq), fact });
    }

    pub(super) fn write(&mut self, name: &str, text: &str) -> FileHash {
        let file = publish_unsynced(&self.folder, name, text.as_bytes()).unwrap();
        self.log(Event::Wrote { key: None, file: file.clone() });
        file
    }

    pub(super) fn put(
        &mut self,
        kind: QuestionKind,
        text: &str,
        choices: &[&str],
        options: &[&str],
        evidence: Vec<FileHash>,
    ) {
        let owned = |words: &[&str]| words.iter().map(|word| word.to_string()).collect();
        let (id, key, reason, text) = ("q1".into(), "operator".into(), "asked".into(), text.into());
        self.log(Event::Asked(Question {
            id,
            key,
            kind,
            reason,
            text,
            choices: owned(choices),
            options: owned(options),
            evidence,
        }));
    }
}

fn within(section: &str, label: &str, stage: Stage) -> Stage {
    Stage { section: Some(section.into()), label: label.into(), ..stage }
}

/// In these, `words` stands for whatever an agent may have said.
pub(super) fn looping(desk: &Desk, words: &str) -> Scripted {
    let pass = |n: u32| {
        let stage =
            stage(&n.to_string(), &[&(n - 1).to_string()], &[&format!("draft-{n}"), &format!("critic-{n}")]);
        within(&format!("iteration {n}"), "turn 1", stage)
    };
    let mut run = desk.run("loop", "Name the product", (1..=3).map(pass).collect());
    for (number, confidence, change) in [(1, 0.55, None), (2, 0.88, Some(0.31)), (3, 0.93, Some(0.04))] {
        run.finish(&format!("draft-{number}"), "A draft.");
        run.finish(&format!("critic-{number}"), "A doubt.");
        let (section, reason, converged) = (format!("iteration {number}"), words.into(), number == 3);
        let (cap, threshold, delta_threshold) = (5, 0.85, Some(0.1));
        run.tell(Fact::from(Iteration {
            section,
            number,
            cap,
            confidence,
            threshold,
            change,
            delta_threshold,
            reason,
            converged,
        }));
    }
    run
}

pub(super) fn river(desk: &Desk, words: &str) -> Scripted {
    let stages = vec![stage("leg-2", &[], &["leg-2/probe leg-2/judge leg-2/steer"])];
    let mut run = desk.run_of("river", "river", "Why do merges stall?", stages);
    run.write("journal.md", "## Leg 1 — From an earlier run");
    for (number, findings) in [(1, 3), (2, 1)] {
        run.tell(Fact::from(Leg {
            number,
            summary: words.into(),
            probe: "What holds the lock?".into(),
            findings: vec![words.into(); findings],
            sufficient: Some(false),
            reason: Some("No cause yet.".into()),
            steer: None,
        }));
    }
    run.tell(Fact::from(Cords { legs: 2, max_legs: 10, empty_legs: 0, max_empty_legs: 2 }));
    run.finish("leg-2/probe", "Probed.");
    run.finish("leg-2/judge", "Judged.");
    run.start("leg-2/steer", r#"{"next_probe": "Read the \"slow\" job"#);
    run
}

fn goal(desk: &Desk, words: &str) -> Scripted {
    let stages =
        [("direction", &["ceo"][..]), ("execution", &["analyst", "counsel"]), ("review", &["cfo", "cto"])];
    let stages = stages.map(|(label, lanes)| within("round 2", label, stage(label, &[], lanes)));
    let mut run = desk.run_of("goal", "goal", "Launch in Europe", stages.into());
    run.write("transcript.md", "# Minutes");
    run.tell(Fact::from(Direction {
        refined_goal: words.into(),
        objectives: vec![words.into()],
        metrics: vec![],
    }));
    let item = |key: &str| WorkItem { key: key.into(), description: words.into(), persona: key.into() };
    run.tell(Fact::from(WorkItems { round: 2, items: vec![item("analyst"), item("counsel")] }));
    for key in ["ceo", "analyst", "counsel", "cfo", "cto"] {
        run.finish(key, "Said.");
    }
    for (round, chief, approved) in [(1, "coo", false), (2, "cto", true), (2, "cfo", false)] {
        let feedback = if approved { vec![] } else { vec![words.into()] };
        run.tell(Fact::from(Vote { round, key: chief.into(), chief: chief.into(), approved, feedback }));
    }
    run
}

pub(super) fn review(desk: &Desk, words: &str) -> Scripted {
    let mut run = goal(desk, words);
    let changes = format!("--- round 1\n+++ round 2\n@@ -1,2 +1,2 @@\n # Report\n-Soon.\n+{words}\n");
    let evidence =
        vec![run.write("report.md", "# Report"), run.write("votes.md", words), run.write("2.diff", &changes)];
    run.put(QuestionKind::Review, "Approve the report?", &["approve", "revise", STOP], &[], evidence);
    run
}

fn picker(desk: &Desk, words: &str) -> Scripted {
    let mut run = desk.run_of("goal", "goal", "Launch in Europe", vec![]);
    run.put(
        QuestionKind::Selection,
        "Which pre-reads?",
        &["all", "none", "select"],
        &["costs.md", words, "market.md"],
        vec![],
    );
    run
}

#[test]
fn a_loop_shows_each_iteration_against_its_thresholds() {
    let mut desk = Desk::new();
    let _run = looping(&desk, "The name holds up.");
    assert_snapshot!(desk.screen(80, 24));
}

#[test]
fn a_river_shows_its_legs_and_rests_on_its_result() {
    let mut desk = Desk::new();
    let mut run = river(&desk, "The queue runs one job at a time");
    assert_snapshot!(desk.screen(80, 24));
    desk.press("\tk");
    assert!(desk.screen(80, 24).contains("Judged."));
    desk.press("h");
    assert!(desk.screen(80, 24).contains("From an earlier run"));
    run.write("answer.md", "Widen the queue.");
    run.log(Event::Result { key: "result".into(), value: json!({ "final": "answer.md" }) });
    run.log(Event::Closed { state: State::Done, reason: None, message: None });
    desk.press("F");
    assert!(desk.screen(80, 24).contains("Widen the queue."));
}

#[test]
fn a_goal_shows_its_work_items_votes_and_transcript() {
    let mut desk = Desk::new();
    let _run = goal(&desk, "Price the first year");
    desk.screen(100, 34);
    desk.press("ttt");
    assert_snapshot!(desk.screen(100, 34));
}

#[test]
fn a_review_shows_this_rounds_verdicts_and_changes() {
    let mut desk = Desk::new();
    let _run = review(&desk, "Price the first year");
    desk.screen(80, 24);
    desk.press("ih");
    assert_snapshot!(desk.screen(80, 24));
}

#[test]
fn ticked_names_are_the_note_and_a_tick_holds_off_the_answer() {
    let mut desk = Desk::new();
    let _run = picker(&desk, "law.md");
    desk.screen(80, 24);
    desk.press("i");
    desk.screen(80, 24);
    desk.console.jobs.clear();
    let later = Instant::now() + GUARD * 100;
    desk.press_at('s', later);
    assert!(desk.screen(80, 24).contains("Tick a name with space first"));
    desk.press("G k  k");
    desk.press_at(' ', later + GUARD * 2);
    desk.press_at('s', later + GUARD * 2);
    assert_eq!(desk.console.jobs, []);
    desk.press("k");
    assert_snapshot!(desk.screen(80, 24));
    desk.press_at('s', later + GUARD * 10);
    assert!(matches!(&desk.console.jobs[..], [Job::Answer { note, .. }] if note == "costs.md\nmarket.md"));
}

#[test]
fn the_launcher_lists_a_graph_too_wide_to_draw_and_knows_a_goal_by_its_text() {
    let mut desk = Desk::new();
    desk.screen(80, 24);
    desk.press("n");
    let turn =
        |n: u32| stage(&format!("turn {n}"), &[&format!("turn {}", n - 1)], &["argue-for", "argue-against"]);
    let plan = json!({ "stages": (1..6).map(turn).collect::<Vec<_>>(), "agents": [], "notices": [] });
    let (command, plan) = (desk.console.launcher.command(), Ok(serde_json::from_value(plan).unwrap()));
    desk.console.update(Message::Done(Outcome::Planned { command, plan }));
    assert_snapshot!(desk.screen(80, 24));
    desk.press("\tGOAL");
    assert_eq!(desk.console.launcher.previewed, ["river", "-"]);
    desk.press(":");
    assert_eq!(desk.console.launcher.previewed, ["goal", "-"]);
}

#[test]
fn these_screens_hold_together_at_every_size() {
    let words = "选择🦀 e\u{301}\t\x1b[2J👩‍👩‍👧\n".repeat(12);
    for scene in [looping, river, review, picker] {
        let mut desk = Desk::new();
        let _run = scene(&desk, &words);
        desk.screen(80, 24);
        screens::holds_together(&mut desk, &["", "\tzh", "zih ", "\x1bn\t"]);
    }
}
