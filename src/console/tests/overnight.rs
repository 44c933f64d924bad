//! What a night leaves on the screen: limits, stalls, watched panes, the brief and the bell.

use insta::assert_snapshot;

use super::*;
use crate::flows::panes::facts::{Pane, PaneState};
use crate::store::fact::{Fact, Task, TaskState};

#[test]
fn a_usage_limit_counts_down_and_a_stall_shows_its_rung_and_the_budget_stands_by_the_spend() {
    let mut desk = Desk::new();
    let mut run = desk.run("rust-or-go", "Rust or Go?", debate());
    run.log(Event::Limited(Limits { tokens: Some(50_000), usd: Some(5.0), ..Limits::default() }));
    run.finish("argue-for", "Rust.");
    run.start("argue-against", "Go, because");
    let stall = Stall { rung: Rung::Checkpoint, since: time(0), detail: "The output was saved.".into() };
    run.log(Event::Stalled { key: "argue-against".into(), stall: Some(stall) });
    run.log(Event::Parked { agent: "codex".into(), until: time(3900) });
    assert_snapshot!(desk.screen(80, 24));
}

#[test]
fn watched_panes_rest_on_the_worst() {
    let mut desk = Desk::new();
    let mut run = desk.run_of("panes", "panes", "tmux panes", Vec::new());
    let panes = [
        ("claude", PaneState::Active, ""),
        ("codex", PaneState::Waiting, "asks for permission"),
        ("claude", PaneState::Stale, "no change"),
        ("vim", PaneState::Closed, ""),
    ];
    for (index, (command, state, detail)) in panes.into_iter().enumerate() {
        let stall =
            Stall { rung: Rung::Nudge, since: time(0), detail: "Not nudged: that needs --nudge.".into() };
        let pane = Pane {
            id: format!("%{index}"),
            socket: "/nowhere/default".into(),
            name: format!("work:{}.0", 8 + index),
            command: command.into(),
            state,
            detail: detail.into(),
            since: time(0),
            preview: vec![format!("Reading file {index}"), "  > \x1b[2Jthinking".into()],
            stall: Some(stall).filter(|_| state == PaneState::Stale),
            ..Pane::default()
        };
        run.log(Event::Told { key: pane.id.clone(), fact: Fact::from(pane) });
    }
    assert_snapshot!(desk.screen(80, 24));
    desk.press("\nkJ");
    let screen = desk.screen(160, 48);
    assert!(screen.contains("Reading file 1") && screen.contains("attach -t %1"), "{screen}");
}

#[test]
fn the_brief_follows_the_run_and_keeps_what_a_checkpoint_forgets() {
    let mut desk = Desk::new();
    let mut run = desk.run("shop", "Work through the plans", debate());
    let draft = run.finish("argue-for", "Rust.");
    let task = Task { key: "t1".into(), title: "Add a cart".into(), attempt: 1, ..Task::default() };
    let failed = Task { state: TaskState::Failed, detail: "the gate `test` failed".into(), ..task.clone() };
    let (commit, diff) = (Some("0123456789abcdef".into()), Some(draft.name.clone()));
    for task in [failed, Task { state: TaskState::Landed, attempt: 2, commit, diff, ..task }] {
        run.log(Event::Told { key: format!("t1/{}", task.attempt), fact: Fact::Task(task) });
    }
    run.log(Event::Checkpoint { state: 1.into(), keep: Vec::new() });
    desk.screen(80, 24);
    desk.press("b");
    assert!(!desk.screen(80, 24).contains("Needs you"));
    run.ask("q1", draft);

    // Times are in the machine's zone.
    let local = |seconds, format| {
        jiff::tz::TimeZone::system().to_datetime(time(seconds)).strftime(format).to_string()
    };
    let screen = desk.screen(80, 24).replace(&local(0, "%a %-d %b %H:%M"), "Fri 15 Jan 08:00");
    assert_snapshot!(screen.replace(&local(0, "%a %H:%M"), "Fri 08:00"));
}

#[test]
fn only_what_is_new_rings_and_only_once() {
    let mut desk = Desk::new();
    let mut run = desk.run("rust-or-go", "Rust or Go?", debate());
    let draft = run.finish("argue-for", "Rust.");
    run.ask("q1", draft.clone());
    desk.console.runs.news.since = time(3 * run.seq);
    let mut rings = || {
        desk.screen(80, 24);
        desk.console.runs.followed.retain(|_, run| run.has_runner);
        desk.console.runs.news.take().map(|(_, text)| text)
    };
    assert_eq!(rings(), None);
    run.ask("q2", draft);
    assert_eq!(rings().as_deref(), Some("Needs you: Approve argue-for.md?"));
    run.lock = None;
    // A child that another test is starting holds the lock for a moment.
    crate::store::lock::wait_for_runner(&run.folder);
    assert_eq!(rings().as_deref(), Some("The run was interrupted"));
    assert_eq!(rings(), None);
}
