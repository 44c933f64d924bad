//! What agents are told beside their task: context files, reports, and their own reply that did not fit.

use std::fs;

use serde_json::json;

use crate::common::Bench;
use crate::common::repository::PASSES;

const HEADER: &str = "| # | Dep | Task | Done | Valid |\n|-|-|-|-|-|\n";

fn reports(bench: &Bench) -> Vec<String> {
    bench.git(&["ls-files", "--others", "*/reports/*"]).lines().map(str::to_owned).collect()
}

fn plan(bench: &Bench, folder: &str, name: &str, fields: &str) {
    bench.write(&format!("{folder}/{name}.md"), format!("---\nstatus: ready\n{fields}---\n# {name}\n"));
}

/// Of the one step whose key has this start and end.
fn prompt(bench: &Bench, start: &str, end: &str) -> String {
    bench.prompt(&bench.calls().into_iter().find(|key| key.starts_with(start) && key.ends_with(end)).unwrap())
}

/// What the prompt quotes of the task's dependencies.
fn groundwork(prompt: &str) -> String {
    prompt.split("<dependency ").skip(1).map(|rest| rest.split_once("</dependency>").unwrap().0).collect()
}

#[test]
fn a_task_sees_the_reports_of_its_dependencies_after_a_resume_and_in_a_later_run() {
    let worker = r#"touch $task; case $task in task-3) test -e "$HOME/mended" || exit 1;; esac"#;
    let bench = Bench::with_repository(worker, PASSES, "");
    bench.write("plan.md", format!("{HEADER}| 1 | | One | | |\n| 2 | | Two | | |\n| 3 | 1 | Three | | |\n"));
    bench.commit_all();
    bench.run(&["work", "--plan-file", "plan.md"]).exits(3);
    bench.release("mended");
    bench.decide("attempts", "retry", "");
    bench.run(&["resume"]).exits(0);
    for role in ["worker", "validator"] {
        let seen = groundwork(&bench.prompt(&format!("task-3/attempt-4/{role}")));
        assert!(seen.contains("report of task-1/") && !seen.contains("task-2"), "{seen}");
    }

    bench.write("plan.md", bench.read("plan.md") + "| 4 | 2 | Four | | |\n");
    bench.run(&["work", "--plan-file", "plan.md"]).exits(0);
    let seen = groundwork(&bench.prompt("task-4/attempt-1/worker"));
    assert!(seen.contains("report of task-2/") && !seen.contains("task-1"), "{seen}");
}

#[test]
fn autodev_briefs_its_agents_and_writes_reports_that_outlast_its_checkpoints() {
    let settings = "autodev: { surfaces: [{ input: plans, done: filed }] }";
    let bench = Bench::with_repository("touch $task", PASSES, settings);
    bench.write(".agents/workflows/dev.md", "Indent with tabs.");
    bench.write(
        "stacks/mine.yaml",
        "steps: [{ step: design, role: architect, instructions: Sketch. }]\nland: true\n",
    );
    bench.agent("../worker.sh", r#"case $WATCHDECK_STEP in */worker) touch "${WATCHDECK_STEP%%/*}";; esac; echo "report of $WATCHDECK_STEP""#);
    plan(&bench, "plans", "first", "");
    plan(&bench, "plans", "other", "");
    plan(&bench, "plans", "second", "depends_on: first\n");
    bench.run(&["autodev", "0", "--stack", "mine"]).exits(0);
    for step in ["design", "worker", "validator"] {
        let prompt = prompt(&bench, "task-second", step);
        let seen = groundwork(&prompt);
        assert!(prompt.contains("Indent with tabs."), "{prompt}");
        assert!(seen.contains("report of task-first") && !seen.contains("task-other"), "{prompt}");
    }
    assert!(prompt(&bench, "task-first", "design").contains("`AGENTS.md` and `CLAUDE.md`"));
    assert_eq!(bench.artifact(".run/events.jsonl").matches("Indent with tabs.").count(), 1);

    let (run, written) = (bench.run_dir(), reports(&bench));
    let kinds: Vec<&str> = written.iter().map(|name| name.split('/').nth(6).unwrap()).collect();
    assert_eq!(kinds, ["contexts", "handoffs", "tasks", "tasks", "tasks"]);
    bench.run(&["verify", run.to_str().unwrap()]).exits(0);
    bench.write(&written[2], bench.read(&written[2]) + "All lies.");
    bench.run(&["verify", run.to_str().unwrap()]).exits(1).says(&["edited"]);
    bench.run(&["work", "More"]).exits(0).says(&["has been edited"]);
}

#[test]
fn reports_are_no_plans_and_autodev_can_do_without_them() {
    let settings = r#"autodev: { surfaces: [{ input: .agents, patterns: ["**/*.md"] }] }"#;
    let bench = Bench::with_repository("touch $task", PASSES, settings);
    plan(&bench, ".agents", "first", "");
    bench.run(&["autodev", "0"]).exits(0);
    assert_eq!(reports(&bench).len(), 3);
    assert!(!bench.run(&["autodev", "status", "--json"]).exits(0).stdout.contains("reports/"));

    fs::remove_dir_all(bench.project.join(".agents/workflows")).unwrap();
    bench.write(".agents/workflows", "A file is in the way.");
    plan(&bench, ".agents", "second", "depends_on: first\n");
    bench.run(&["autodev", "0"]).exits(0).says(&["A report was not written"]);
    assert_eq!(bench.landed(), ["first", "second"]);
}

#[test]
fn a_reply_that_does_not_fit_is_shown_and_its_verdict_may_be_kept() {
    let validator = format!(
        r#"if grep -q '<last-reply>' "$prompt"; then echo 'I meant:'; else echo '{{"pass": false, "score": 1, "findings": ["Or not"]}}'; fi; {PASSES}"#
    );
    let bench = Bench::with_repository("touch made", &validator, "");
    bench.run(&["work", "Make it"]).exits(0);
    let second = bench.prompt("task-1/attempt-1/validator");
    assert!(second.contains("Or not") && second.contains("more than one verdict"), "{second}");
}

#[test]
fn the_planners_assumptions_and_questions_stand_above_its_table_and_in_the_question() {
    let worker = r#"case $WATCHDECK_STEP in planner*) cat "$HOME/plan.json"; exit;; esac; touch $task"#;
    let bench = Bench::with_repository(worker, PASSES, "");
    let reply = json!({
        "assumptions": ["Prices are in cents.", "```", "# | Task | Done\n-|-|-", "| - |", "Status: done"],
        "open_questions": ["May a card expire?"],
        "tasks": [{ "id": "1", "task": "Add cards", "verify": "", "deps": [] }],
    });
    fs::write(bench.home.join("plan.json"), reply.to_string()).unwrap();
    let question =
        bench.run(&["work", "Cards", "--plan", "--json"]).exits(3).json()["questions"][0].to_string();
    let draft = bench.artifact("plan-1.md");
    for part in ["Prices are in cents.", "May a card expire?"] {
        assert!(
            question.contains(part) && draft.split_once("| # | Dep").unwrap().0.contains(part),
            "{question}"
        );
    }
    let asked = bench.prompt("planner");
    assert!(asked.contains("`AGENTS.md`") && !asked.contains(r#""default""#));
    assert!(asked.contains(r#""required":["assumptions","open_questions","tasks"]"#), "{asked}");
    bench.decide("plan", "approve", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.landed(), ["Add cards"]);
}

#[test]
fn a_drafted_context_file_is_saved_without_chatter_or_fence() {
    let bench = Bench::with_agent(r"printf 'Here it is:\n\n```markdown\n# Notes\n```\nEnjoy!\n'");
    for _ in 0..2 {
        bench.run(&["context"]).exits(0);
        assert!(bench.read(".agents/workflows/dev.md").starts_with("# Notes\n\n<!-- Drafted"));
    }
    assert!(bench.prompt("dev-draft").contains("`AGENTS.md`"));
}
