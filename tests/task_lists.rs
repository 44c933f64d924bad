//! Other tools' task lists, through `work --plan-file` and autodev.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::common::repository::PASSES;
use crate::common::{Bench, executable, wait_until};

const WRITES: &str = "echo done > $task.txt";
const SPEC_KIT: &str = "# Tasks\r\n\r\n## Phase 1\r\n\r\n**Independent Test**: Buy a pear\r\n\r\n- [x] T001 Start\r\n\
                        - [ ] T002 Store\r\n- [ ] T003 [US1] Show";
const BEADS: &str = r#"{"id":"b-1","title":"Second","status":"open","priority":0,"dependencies":[{"depends_on_id":"b-2; touch x","type":"blocks"}]}
{"id":"b-2; touch x","title":"First","status":"open","priority":3}
{"id":"b-3","title":"Old","status":"closed"}
"#;

fn bench(worker: &str, settings: &str, files: &[(&str, &str)]) -> Bench {
    let bench = Bench::with_repository(worker, PASSES, settings);
    files.iter().for_each(|(name, text)| drop(bench.write(name, text)));
    bench.commit_all();
    bench
}

fn work(file: &str) -> [&str; 4] {
    ["work", "--plan-file", file, "--headless"]
}

fn prompt_of(bench: &Bench, part: &str) -> String {
    bench.prompt(bench.calls().iter().find(|key| key.contains(part)).unwrap())
}

/// A `bd` that notes its folder and its first two arguments in `~/bd`.
fn fake_bd(bench: &Bench) -> impl Fn() -> String {
    executable(&bench.bin.join("bd"), "#!/bin/sh\necho \"${PWD##*/}|$1|$2\" >> \"$HOME/bd\"\n");
    || fs::read_to_string(bench.home.join("bd")).unwrap()
}

#[test]
fn a_list_is_shown_then_done_in_order_with_no_planner_and_only_its_boxes_change() {
    let file = "specs/cart/tasks.md";
    let bench = bench(WRITES, "", &[(file, SPEC_KIT), ("specs/cart/data-model.md", "Pears\n")]);
    let shown = bench.run(&["work", "--plan-file", file, "--dry-run", "--json"]).exits(0).json();
    assert_eq!(
        shown["tasks"],
        json!([{ "id": "T002", "title": "Store", "deps": [] }, { "id": "T003", "title": "Show", "deps": ["T002"] }])
    );
    bench.run(&["work", "--plan-file", file, "--dry-run"]).exits(0).says(&["T003", "Show (after T002)"]);
    bench.run(&["validate", file]).exits(0).says(&["spec-kit", "To run: 2 tasks"]);

    bench.run(&work(file)).exits(0);
    assert_eq!(bench.landed(), ["Store", "Show"]);
    assert_eq!(bench.read(file), SPEC_KIT.replace("[ ]", "[X]"));
    assert_eq!(bench.calls().len(), 4);
    for role in ["worker", "validator"] {
        let prompt = prompt_of(&bench, role);
        assert!(prompt.contains("specs/cart/data-model.md") && prompt.contains("Buy a pear"), "{prompt}");
    }
}

#[test]
fn a_checklist_that_is_edited_while_the_runner_is_killed_keeps_the_edits() {
    let bench =
        bench(&format!("await go; {WRITES}"), "", &[("TODO.md", "- [] One\n- [ ] Two\n- [ ] Three\n")]);
    let mut runner = bench.command(&work("TODO.md")).spawn().unwrap();
    wait_until("the first worker", || !bench.calls().is_empty());
    bench.signal_runner(Signal::KILL);
    runner.wait().unwrap();
    bench.write("TODO.md", "# Mine\n- [ ] New\n- [] One\n- [ ] Three\n");
    bench.release("go");
    bench.run(&["resume", bench.status()["run"].as_str().unwrap(), "--headless"]).exits(4);
    assert_eq!(bench.landed(), ["One", "Three"]);
    assert_eq!(bench.read("TODO.md"), "# Mine\n- [ ] New\n- [x] One\n- [x] Three\n");
}

#[test]
fn a_lost_mark_is_made_again_by_either_workflow_without_the_work() {
    let prd = r#"{"userStories": [{"id": "US-1", "title": "Pay", "priority": 1, "passes": false}]}"#;
    let bench = bench(WRITES, "autodev: { surfaces: [{ input: prd.json }] }\n", &[("prd.json", prd)]);
    for command in [&work("prd.json")[..], &work("prd.json"), &["autodev", "1s", "--headless"]] {
        bench.write("prd.json", prd);
        bench.run(command).exits(0);
        assert_eq!((bench.read("prd.json"), bench.calls().len()), (prd.replace("false", "true"), 2));
    }
}

#[test]
fn the_validation_commands_of_a_ralphex_plan_are_gates() {
    let plan = "## Validation Commands\n- `test -e ok`\n\n### Task 1: Fix\n- [ ] a\n- [ ] b\n";
    let bench = bench(&format!("{WRITES}; [ $try = 1 ] || echo > ok"), "", &[("docs/plans/fix.md", plan)]);
    bench.run(&work("docs/plans/fix.md")).exits(0);
    assert_eq!(
        bench.calls(),
        ["task-1/attempt-1/worker", "task-1/attempt-2/worker", "task-1/attempt-2/validator"]
    );
    assert_eq!(bench.read("docs/plans/fix.md"), plan.replace("[ ]", "[x]"));
}

#[test]
fn beads_are_closed_through_bd_once_it_works_and_their_file_is_never_written() {
    let file = ".beads/issues.jsonl";
    let bench = bench(WRITES, "", &[(file, BEADS)]);
    bench.run(&["work", "--plan-file", file, "--dry-run"]).exits(0).says(&["`bd` is not on the PATH"]);
    executable(&bench.bin.join("bd"), "#!/bin/sh\necho database is locked >&2; exit 1\n");
    bench.run(&work(file)).exits(0).says(&["not marked", "database is locked"]);
    assert_eq!(bench.landed(), ["First", "Second"]);

    let closed = fake_bd(&bench);
    bench.run(&work(file)).exits(0);
    assert_eq!(closed(), "project|close|b-2; touch x\nproject|close|b-1\n");
    assert_eq!((bench.read(file), bench.calls().len()), (BEADS.to_owned(), 4));
}

#[test]
fn a_list_that_cannot_be_read_is_refused_and_left_as_it_is() {
    let broken = "{\"tasks\": [\n  {\"id\": 1, \"title\": \"Pay\"\n]}\n";
    let bench = bench(WRITES, "autodev: { surfaces: [{ input: tasks.json }] }\n", &[("tasks.json", broken)]);
    bench.run(&work("tasks.json")).exits(2).says(&["tasks.json:3", "not valid JSON"]);
    bench.run(&["validate", "tasks.json"]).exits(2).says(&["tasks.json:3"]);
    bench.run(&["autodev", "status"]).exits(0).says(&["line 3", "not valid JSON"]);
    assert_eq!((bench.read("tasks.json"), bench.calls().len()), (broken.to_owned(), 0));
}

#[test]
fn autodev_takes_the_tasks_of_lists_and_a_plan_with_boxes_stays_one_plan() {
    let settings = "autodev:\n  surfaces:\n  - input: TODO.md\n  - input: .beads/issues.jsonl\n  - input: docs/specs\n    name: specs\n  \
                    - { input: ., patterns: ['.kiro/specs/**/tasks.md'] }\n";
    let plan = "---\nstatus: ready\n---\n# Round\n\n## Tasks\n- [ ] Up\n- [ ] Down\n";
    let kiro = "- [ ] 1. Cart\n  - [ ] 1.1 Add\n  - [ ] 1.2 Remove\n";
    let files = [
        ("TODO.md", "- [ ] Zebra\n- [x] Yak\n- [ ] Ant\n"),
        (".beads/issues.jsonl", BEADS),
        (".kiro/specs/cart/tasks.md", kiro),
        (".kiro/specs/archive/old/tasks.md", kiro),
        ("docs/specs/round.md", plan),
        ("docs/specs/sketch.md", "### Task 1: Dream\n- [ ] a\n"),
    ];
    let bench = bench(WRITES, settings, &files);
    let shown = bench.run(&["autodev", "status", "--json"]).exits(0).json();
    let queue: Vec<&Value> = shown["queue"].as_array().unwrap().iter().map(|plan| &plan["file"]).collect();
    let expected = [
        "TODO.md#Zebra",
        "TODO.md#Ant",
        "docs/specs/round.md",
        ".kiro/specs/cart/tasks.md#1.1",
        ".beads/issues.jsonl#b-2; touch x",
    ];
    assert_eq!(queue, expected);
    assert!(shown["skipped"].to_string().contains("it depends on `1.1`"), "{shown}");

    let closed = fake_bd(&bench);
    bench.run(&["autodev", "1s", "--headless"]).exits(0);
    let mut landed = bench.landed();
    let mut later = landed.split_off(5);
    landed.sort();
    later.sort();
    assert_eq!(
        json!([landed, later]),
        json!([["Add", "Ant", "First", "Round", "Zebra"], ["Remove", "Second"]])
    );
    assert_eq!(closed(), "project|close|b-2; touch x\nproject|close|b-1\n");
    for (name, text) in files {
        let expected = match name {
            "TODO.md" | ".kiro/specs/cart/tasks.md" => text.replace("[ ]", "[x]"),
            _ => text.replace("status: ready", "status: done"),
        };
        assert_eq!(bench.read(name), expected);
    }
}

#[test]
fn autodev_does_not_land_a_task_that_was_ticked_meanwhile() {
    let settings = "autodev: { surfaces: [{ input: TODO.md }] }\n";
    let bench = bench(&format!("await go; {WRITES}"), settings, &[("TODO.md", "- [ ] One\n- [ ] Two\n")]);
    let mut runner = bench.command(&["autodev", "1s", "--headless"]).spawn().unwrap();
    wait_until("both workers", || bench.calls().len() == 2);
    bench.run(&work("TODO.md")).exits(2).says(&["is working on this plan"]);
    bench.write("TODO.md", "- [x] Zero\n- [x] One\n- [ ] Two\n");
    bench.release("go");
    assert!(runner.wait().unwrap().success());
    assert_eq!(bench.landed(), ["Two"]);
    assert_eq!(bench.read("TODO.md"), "- [x] Zero\n- [x] One\n- [x] Two\n");
}
