//! `work` and `context`: plans, their tables, the context files and the reports.

use std::fs::{self, File};
use std::time::SystemTime;

use serde_json::json;

use crate::common::Bench;
use crate::common::repository::PASSES;

const FILE: &[&str] = &["work", "--plan-file", "plan.md", "--json"];
const HEADER: &str = "# Chores\r\n\r\n| # | Dep | Task | Verify | P | Done | Valid |\r\n|-|-|-|-|-|-|-|\r\n";
const MARKS: &str = "| ✅<br>model-w | ✅ 9/10<br>model-v |";
const PLANS: &str = r#"case $WATCHDECK_STEP in planner*) cat "$HOME/plan.json"; exit;; esac; touch $task"#;

fn with_plan(worker: &str, rows: &str, settings: &str) -> Bench {
    let bench = Bench::with_repository(worker, PASSES, settings);
    bench.write("plan.md", format!("{HEADER}{rows}"));
    bench.commit_all();
    bench
}

fn reports(bench: &Bench) -> Vec<String> {
    bench.git(&["ls-files", "--others", "*/reports/*"]).lines().map(str::to_owned).collect()
}

#[test]
fn a_table_runs_side_by_side_by_its_dependencies_and_is_marked() {
    let rows = "| 1 | | Old | | | ✅ | ✅ |\r\n| 4 | 2-3 | Last | `test -e task-2 -a -e task-3` | | ⬜ | ⬜ |\r\n\
                | 2 | 1 | Left | `/review all` | | ⬜ | ⬜ |\r\n| 3 | 1 | Right | It rhymes | | ⬜ | ⬜ |\r\n";
    let bench = with_plan(r#"touch $task "$HOME/$task"; await task-2; await task-3"#, rows, "");
    bench.run(&[FILE, &["--dry-run"]].concat()).exits(0).says(&["task-3` passes for task 4"]);
    assert_eq!(bench.run(FILE).exits(0).json()["result"], json!({ "path": "B", "tasks": 4, "passed": 4 }));
    assert_eq!((bench.landed().len(), &*bench.landed()[2]), (3, "Last"));
    assert_eq!(bench.read("plan.md"), format!("{HEADER}{}", rows.replace("| ⬜ | ⬜ |", MARKS)));
    assert!(bench.prompt("task-2/attempt-1/validator").contains("to check: `/review all`"));
    assert!(bench.prompt("task-4/attempt-1/validator").contains("Gate `verify` passed"));

    // With the marks lost, the commits still tell.
    bench.git(&["checkout", "plan.md"]);
    bench.run(FILE).exits(0);
    assert_eq!((bench.calls().len(), bench.read("plan.md").contains('⬜')), (6, false));
}

#[test]
fn a_stuck_task_holds_up_only_its_dependants_and_keeps_the_plan_claimed() {
    let rows = "| 1 | | Stuck | `false` | | | |\n| 2 | 1 | After | | | | |\n| 3 | | Late | | P2 | | |\n| 4 | | Urgent | | P0 | | |\n";
    let bench = with_plan("touch $task", rows, "max_parallel: 1");
    assert_eq!(bench.run(FILE).exits(3).json()["result"], json!({ "path": "B", "tasks": 4, "passed": 2 }));
    assert_eq!(bench.landed(), ["Urgent", "Late"]);
    bench.run(FILE).exits(2).says(&["is working on this plan"]);

    bench.decide("attempts", "skip", "");
    let status = bench.run(&["resume", "--json"]).exits(4).json();
    assert_eq!((&status["reason"], &status["result"]["passed"]), (&json!("tasks_skipped"), &json!(2)));
    assert!(bench.artifact("handoff.md").contains("After: not started, since task 1 did not land"));
    bench.run(FILE).exits(3);
    bench.run(&["resume", status["dir"].as_str().unwrap()]).exits(1).says(&["has taken this plan over"]);
}

#[test]
fn the_plan_file_is_protected_and_a_broken_one_starts_nothing() {
    let bench = with_plan("echo more >> plan.md", "| 1 | | Cheat | | | | |\n", "");
    assert_eq!(bench.run(FILE).exits(3).json()["questions"][0]["reason"], "protected:plan.md");
    bench.write("bad.md", format!("{HEADER}| 1 | 9 | a | | | | |\n| 1 | | b | | | | |\n"));
    bench.run(&["work", "--plan-file", "bad.md"]).exits(2).says(&["bad.md:5", "bad.md:6"]);
}

#[test]
fn the_planners_table_is_revised_until_it_is_approved() {
    let bench = Bench::with_repository(PLANS, PASSES, "");
    let plan = |deps: &[&str]| {
        let tasks = json!([{ "id": "a", "task": "One | two", "verify": "", "deps": deps }, { "id": "b", "task": "Three", "verify": "`ls task-a`", "deps": ["a"] }]);
        fs::write(bench.home.join("plan.json"), json!({ "tasks": tasks }).to_string()).unwrap();
    };
    plan(&["b"]);
    bench.run(&["work", "Count", "--plan"]).exits(1).says(&["cycle"]);
    plan(&[]);
    bench.run(&["resume"]).exits(3);
    bench.decide("plan", "revise", "Be brief.");
    bench.run(&["resume"]).exits(3);
    assert!(bench.prompt("planner-2").contains("Be brief.") && bench.landed().is_empty());
    bench.decide("plan", "approve", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.landed(), ["One | two", "Three"]);
    assert_eq!(bench.artifact("plan.md").matches(MARKS).count(), 2);
    assert_eq!(reports(&bench).len(), 6);
    bench.run(&["verify", bench.run_dir().to_str().unwrap()]).exits(0);

    bench.git(&["reset", "--hard", "HEAD~2"]);
    bench.write("idea.md", "Count to three.\n");
    bench.run(&["work", "--plan-file", "idea.md", "--auto-approve"]).exits(0);
    assert!(bench.prompt("planner").contains("Count to three."));
    assert_eq!((bench.landed().len(), &*bench.read("idea.md")), (2, "Count to three.\n"));
}

#[test]
fn context_and_reports_reach_the_agents_and_what_is_stale_or_edited_is_flagged() {
    let bench = Bench::with_repository("echo more >> notes.txt", PASSES, "");
    let notes = bench.write(".wb/workflows/dev.md", "Indent with tabs.");
    File::open(notes).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    bench.write("package.json", "{}");
    bench.run(&["work", "First"]).exits(0).says(&["older than package.json"]);
    let (first, written) = (bench.run_dir(), reports(&bench));
    let kinds: Vec<&str> = written.iter().map(|name| name.split('/').nth(6).unwrap()).collect();
    assert_eq!(kinds, ["contexts", "handoffs", "paths", "plans", "tasks"]);

    bench.write(&written[1], bench.read(&written[1]) + "All lies.");
    bench.run(&["verify", first.to_str().unwrap()]).exits(1).says(&["edited"]);
    bench.run(&["work", "Second"]).exits(0).says(&["handoff.md has been edited"]);
    for role in ["worker", "validator"] {
        let prompt = bench.prompt(&format!("task-1/attempt-1/{role}"));
        assert!(
            ["Indent with tabs.", "All lies.", "it has been edited"].iter().all(|part| prompt.contains(part))
        );
    }
}

#[test]
fn context_refreshes_its_own_drafts_and_asks_before_replacing_a_persons_text() {
    let bench = Bench::with_agent(r#"echo "Draft $(wc -l < "$HOME/calls" | tr -d ' ')""#);
    let [context, dev] = ["context", "dev"].map(|name| format!(".agents/workflows/{name}.md"));
    bench.run(&["context"]).exits(0);
    bench.write(&dev, bench.read(&dev) + "Mine.");
    bench.run(&["context"]).exits(3);
    assert!(bench.read(&context).starts_with("Draft 4") && bench.read(&dev).ends_with("Mine."));

    // The approval was for the text as it was.
    bench.decide("overwrite", "approve", "");
    bench.write(&dev, "Mine, and newer.");
    bench.run(&["resume"]).exits(3);
    bench.decide("overwrite", "reject", "");
    assert_eq!(bench.run(&["resume", "--json"]).exits(0).json()["result"]["kept"], json!([dev]));
    assert_eq!(bench.read(&dev), "Mine, and newer.");

    bench.run(&["context"]).exits(3);
    bench.decide("overwrite", "approve", "");
    bench.run(&["resume"]).exits(0);
    assert!(bench.read(&dev).starts_with("Draft 8"));
}
