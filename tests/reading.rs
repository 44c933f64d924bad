//! A file is read as its author meant, or the cause is named.

use serde_json::json;

use crate::common::Bench;
use crate::common::repository::PASSES;

const WORK: &[&str] = &["work", "--plan-file", "plan.md", "--json"];

fn repository() -> Bench {
    Bench::with_repository("echo $WATCHDECK_RUN $task >> $task.txt", PASSES, "")
}

#[test]
fn a_task_in_the_front_matter_reaches_both_agents_and_a_plan_without_one_is_skipped() {
    let bench = repository();
    let plan = "---\nstatus: ready\ntitle: Paint the shed\ndescription: In red.\nfiles: [shed.txt]\n---\n";
    bench.write("docs/specs/a.md", plan);
    bench.write("docs/specs/b.md", "---\nstatus: ready\n---\n");
    bench.run(&["autodev", "0"]).exits(0);
    assert_eq!((bench.landed(), bench.calls().len()), (vec!["Paint the shed".to_owned()], 2));
    for key in bench.calls() {
        let prompt = bench.prompt(&key);
        assert!(prompt.contains("# Paint the shed\n\nIn red.") && prompt.contains("shed.txt"), "{prompt}");
    }
    assert_eq!(bench.read("docs/specs/a.md"), plan.replace("ready", "done"));

    bench.write("docs/specs/a.md", plan);
    bench.run(&["autodev", "0"]).exits(0).says(&["Passed over docs/specs/b.md: it has no task"]);
    bench.write("docs/specs/a.md", plan.replace("red.", "blue."));
    bench.run(&["autodev", "0"]).exits(0);
    assert_eq!(bench.landed().len(), 2);
}

#[test]
fn no_work_says_where_it_looked_and_what_it_passed_over() {
    let bench = repository();
    let unread = ["docs/specs/PLAN.MD", "docs/specs/cart/plan.md", "plans/tax/plan.md"];
    for file in unread {
        bench.write(file, "---\nstatus: ready\n---\nBuild it.\n");
    }
    bench.write("docs/specs/idea.md", "---\nstatus: draft\n---\nSome day.\n");
    bench.write("docs/specs/cart/notes.md", "No plan.\n");
    bench.write("plans/old/plan.md", "---\nstatus: shipped\n---\nBuilt.\n");
    let places = "Looked in: .lev/pm/plans/*.md (no such folder), docs/specs/*.md.";
    bench
        .run(&["autodev"])
        .exits(0)
        .says(&["no_work", places, "idea.md: its status is `draft`"])
        .says(&unread);
    let skipped = bench.run(&["autodev", "status", "--json"]).exits(0).json()["skipped"].clone();
    let files: Vec<_> = skipped.as_array().unwrap().iter().map(|plan| &plan["file"]).collect();
    assert_eq!(json!(files), json!([&["docs/specs/idea.md"][..], &unread].concat()));
}

#[test]
fn settings_or_gates_under_a_near_name_start_nothing() {
    let gates = "checks: { t: { status: enforced, run: 'false' } }\n";
    for file in [".lev/validation-gates.yml", ".lev/validation_gates.yaml", "validation-gates.yml"] {
        let bench = repository();
        bench.write(file, gates);
        bench.run(&["work", "Paint"]).exits(2).says(&[file, "rename it to"]);
        bench.write(".lev/validation-gates.yaml", gates);
        assert_eq!(
            bench.run(&["autodev", "status", "--json"]).exits(0).json()["gates"][0]["command"],
            "false"
        );
    }
    let bench = Bench::new();
    bench.write("watchdeck.yml", "retries: 1\n");
    bench
        .run(&["run", "quick", "--prompt", "x"])
        .exits(2)
        .says(&["watchdeck.yml: it is not read", "watchdeck.yaml"]);
}

#[test]
fn only_the_open_rows_of_a_kept_table_run_and_only_their_status_changes() {
    let bench = repository();
    let plan = "| Phase | Tasks | Done |\n|-|-|-|\n| Shed | 4 | 1 |\n\n\
                | Task ID | Task | Acceptance | Status | Depends on |\n|-|-|-|-|-|\n| | **Shed** | | | |\n\
                | S1 | Build | It stands | Completed | |\n| S2 | Paint | It is red | todo | S1 |\n\
                | S3 | Tile | | Cancelled | |\n| S4 | Wire | | Ask Ada | |\n";
    bench.write("plan.md", plan);
    bench.run(WORK).exits(0).says(&["plan.md:10: task S3 is not run", "plan.md:11: task S4", "`Ask Ada`"]);
    assert_eq!(bench.landed(), ["Paint"]);
    assert!(bench.calls().iter().all(|key| bench.prompt(key).contains("Paint\n\nAcceptance: It is red")));
    assert_eq!(bench.read("plan.md"), plan.replace("todo", "✅ Done"));

    bench.write("plan.md", format!("---\nstatus: Shipped\n---\n{plan}"));
    bench.run(WORK).exits(2).says(&["plan.md:2: its `status` is `Shipped`"]);
}

#[test]
fn a_row_that_the_first_release_landed_under_its_position_is_not_done_again() {
    let bench = repository();
    // The hash is of the Task and Verify cells, a line apart.
    let trailer =
        "Watchdeck-Plan: plan.md#1 sha256:6fe259b151954a808d80efba929987a85effbcbbd0a92117e691d13a1b0fc02a";
    bench.git(&["commit", "--allow-empty", "--message", "Paint", "--message", trailer]);
    bench.write(
        "plan.md",
        "| Task ID | Task | Description | Verify |\n|-|-|-|-|\n| T1 | Paint | In red | `true` |\n",
    );
    assert_eq!(bench.run(WORK).exits(0).json()["result"]["passed"], 1);
    assert!(bench.calls().is_empty());
}

#[test]
fn a_goal_lists_the_personas_that_it_took_and_what_it_passed_over() {
    let bench = Bench::with_agent("exit 1");
    bench.write(
        "agents.md",
        "## CEO Ada\nLoves boats.\n## VP of Sales\nSells.\n## Skeptic\nDoubts.\n## Notes\nTabs.\n",
    );
    bench.write(".claude/agents/a.md", "---\nname: code-reviewer\ntools: Read\n---\nYou read code.\n");
    bench.write(".claude/agents/cfo.md", "---\ndescription: Use when: money\n---\nLoves coins.\n");
    bench.write(".claude/agents/README.md", "Our agents.\n");
    bench.write("personas/coo.md", "Loves lists.\n");
    bench.run(&["goal", "Open a shop?"]).exits(1).says(&[
        "Personas from agents.md: ChiefExecutiveOfficer, VPOfSales, Skeptic.",
        "Passed over in agents.md: `Notes` (line 7).",
        "Personas from .claude/agents: CodeReviewer, ChiefFinancialOfficer.",
        "`README.md` (it has no front matter)",
        "personas/coo.md is not read",
    ]);
    let company = bench.artifact(".run/definition/goal.json");
    assert!(company.contains("Loves boats.") && company.contains("Loves coins."));
}

#[test]
fn validate_judges_a_file_as_what_it_is() {
    let bench = Bench::new();
    for (file, text, kind) in [
        ("a.md", "---\nstatus: draft\n---\nPaint.", "plan"),
        ("b.md", "| # | Task |\n|-|-|\n| 1 | Paint |", "table of tasks"),
        ("c.md", "---\nname: c\n---\nDo it.", "skill"),
        ("skills/d.md", "Do it.", "skill"),
        ("README.md", "# Shop", "text file"),
        ("journal.md", "## Leg 1 — First\nFindings: none", "journal"),
        ("our-personas.md", "## CFO\nCareful.", "persona file"),
        (".claude/agents/e.md", "---\nname: e\n---\nYou test.", "persona"),
        (".lev/config.yaml", "theirs: 1\nautodev: { heartbeat: { interval: 1m }, also: 2 }", "settings file"),
        ("x/validation-gates.yml", "checks: {}", "gate file"),
    ] {
        bench.write(file, text);
        assert_eq!(bench.run(&["validate", file, "--json"]).exits(0).json()[0]["kind"], kind, "{file}");
    }
    for (file, text, cause) in [
        ("a.md", "---\nstatus: ready\ntitle: a: b\n---\nPaint.", "a.md:3: this is not valid YAML"),
        ("a.md", "---\nstatus: ready\n---\n", "it has no task"),
        ("docs/specs/a.md", "Paint.", "the plan has no status"),
        ("b.md", "| # | Dep | Task |\n|-|-|-|\n| 1 | 9 | Paint |", "b.md:3: task `1` depends on `9`"),
        (".lev/config.yaml", "autodev: { heartbeat: { interval: soon } }", "config.yaml:1: `interval`"),
    ] {
        bench.write(file, text);
        bench.run(&["validate", file]).exits(2).says(&[cause]);
    }
}

#[test]
fn a_step_is_told_the_folder_of_its_skill() {
    let bench = Bench::with_agent("echo Fine.");
    for folder in [bench.home.join(".claude/skills/summarize"), bench.project.join("skills/summarize")] {
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("SKILL.md"), "Follow `style.md`.").unwrap();
        bench.run(&["run", "quick", "--prompt", "x"]).exits(0);
        let prompt = bench.prompt(&bench.calls().pop().unwrap());
        assert!(prompt.contains(&format!("from the folder `{}`", folder.display())), "{prompt}");
    }
}
