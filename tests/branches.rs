//! A plan is done when its change is on the target branch, and only then.

use std::fs;

use crate::common::repository::PASSES;
use crate::common::{Bench, wait_until};

const AUTODEV: &[&str] = &["autodev", "0", "--json"];
const PLANS: &str = ".lev/pm/plans";
const WORKER: &str = "name=${task#task-}; name=${name%-*}; await go; echo made >> $name.txt";
const TABLE: &str = "| # | Task | Done | Valid |\n|-|-|-|-|\n| 1 | One | | |\n";

fn night(plans: &[&str]) -> Bench {
    let bench = Bench::with_repository(WORKER, PASSES, "");
    plans.iter().for_each(|name| plan(&bench, name, "ready"));
    bench
}

fn plan(bench: &Bench, name: &str, status: &str) {
    bench.write(&format!("{PLANS}/{name}.md"), format!("---\nstatus: {status}\n---\n# Make {name}\n"));
}

fn is_marked(bench: &Bench, name: &str) -> bool {
    bench.read(&format!("{PLANS}/{name}.md")).contains("status: done")
}

fn queued(bench: &Bench, folder: &str) -> usize {
    bench.run(&["-C", folder, "autodev", "status", "--json"]).exits(0).json()["queue"]
        .as_array()
        .unwrap()
        .len()
}

#[test]
fn the_same_plan_in_two_projects_of_a_repository_is_done_in_each() {
    let bench = night(&["lint"]);
    for folder in ["a", "b"] {
        bench.write(
            &format!("{folder}/watchdeck.yaml"),
            bench.read("watchdeck.yaml").replace("../", "../../"),
        );
        bench.write(&format!("{folder}/{PLANS}/lint.md"), bench.read(&format!("{PLANS}/lint.md")));
    }
    bench.commit_all();
    bench.release("go");
    bench.run(&[&["-C", "a"], AUTODEV].concat()).exits(0);
    bench.git(&["checkout", "--", "."]);
    assert_eq!([".", "a", "b"].map(|folder| queued(&bench, folder)), [1, 0, 1]);

    // As 0.1.0 wrote it.
    let message = bench.git(&["log", "-1", "--format=%B"]).replace("Watchdeck-Project: a", "");
    bench.git(&["commit", "--amend", "--message", &message]);
    assert_eq!([".", "a", "b"].map(|folder| queued(&bench, folder)), [1, 0, 1]);
    bench.run(&[&["-C", "b"], AUTODEV].concat()).exits(0);
    assert_eq!(bench.git(&["ls-files", "*lint.txt"]), "a/lint.txt\nb/lint.txt");
}

#[test]
fn while_another_branch_is_checked_out_the_plans_are_still_those_of_the_runs_own() {
    let bench = night(&["a", "b"]);
    bench.commit_all();
    plan(&bench, "loose", "ready");
    let run = bench.run(&["autodev", "0", "--max-entities", "1", "--detach"]).exits(0).stdout;
    wait_until("the first worker runs", || bench.calls().len() == 1);
    bench.git(&["switch", "--create", "other"]);
    bench.git(&["rm", &format!("{PLANS}/b.md")]);
    plan(&bench, "theirs", "ready");
    bench.git(&["add", &format!("{PLANS}/theirs.md")]);
    bench.git(&["commit", "--message", "Other plans"]);
    plan(&bench, "draft", "ready");
    let changes = || bench.git(&["status", "--short", "--", ":!.agents"]);
    let before = changes();
    bench.release("go");
    bench.run(&["resume", run.trim()]).exits(0);
    assert_eq!(bench.landed(), ["Make a", "Make b", "Make loose"]);
    assert_eq!(changes(), before);
    assert!(!is_marked(&bench, "loose"));
}

#[test]
fn a_plan_that_is_withdrawn_while_its_worker_runs_does_not_land() {
    for status in ["cancelled", "done", "deleted"] {
        let bench = night(&["a"]);
        bench.run(&["autodev", "--detach"]).exits(0);
        wait_until("the worker runs", || bench.calls().len() == 1);
        plan(&bench, "a", status);
        if status == "deleted" {
            fs::remove_file(bench.project.join(PLANS).join("a.md")).unwrap();
        }
        bench.release("go");
        bench.run(&["resume"]).exits(0);
        assert!(bench.status()["notices"].to_string().contains("Not landed: Make a"));
        let kept = bench.git(&["branch", "--list", "watchdeck/*", "--format=%(refname)"]);
        assert_eq!((bench.landed().len(), &*bench.git(&["show", &format!("{kept}:a.txt")])), (0, "made"));
    }
}

#[test]
fn a_row_that_is_closed_meanwhile_neither_lands_nor_starts() {
    let bench = night(&[]);
    let table = "| # | Dep | Task | Status |\n|-|-|-|-|\n| 1 | | One | a |\n| 2 | | Two | todo |\n| 3 | 2 | Three | b |\n";
    let with = |status: &str| {
        table.replace("| a |", &format!("| {status} |")).replace("| b |", &format!("| {status} |"))
    };
    bench.write("plan.md", with("todo"));
    bench.run(&["work", "--plan-file", "plan.md", "--detach"]).exits(0);
    wait_until("two workers run", || bench.calls().len() == 2);
    bench.write("plan.md", with("cancelled"));
    bench.git(&["add", "plan.md"]);
    bench.git(&["commit", "--message", "Cancel two"]);
    bench.git(&["switch", "--detach", "HEAD~"]);
    bench.release("go");
    bench.wait_for_state("stopped");
    assert_eq!(bench.landed(), ["Two"]);
    assert!(!bench.calls().iter().any(|call| call.starts_with("task-3")));
}

#[test]
fn a_reverted_plan_runs_again_and_a_reapplied_one_does_not() {
    let bench = night(&["a"]);
    bench.commit_all();
    bench.release("go");
    bench.run(AUTODEV).exits(0);
    plan(&bench, "a", "ready");
    for (revert, open) in [
        (&[&["revert", "--no-edit", "HEAD"][..]][..], 1),
        (&[&["revert", "--no-edit", "HEAD"]], 0),
        (&[&["revert", "--no-commit", "HEAD"], &["commit", "--message", "Not like this"]], 1),
    ] {
        revert.iter().for_each(|command| drop(bench.git(command)));
        assert_eq!(queued(&bench, "."), open, "{revert:?}");
    }
    bench.run(AUTODEV).exits(0);
    plan(&bench, "a", "ready");
    assert_eq!((bench.landed().len(), queued(&bench, ".")), (2, 0));
}

#[test]
fn a_run_that_ends_names_the_plans_that_still_wait() {
    let bench = night(&["a"]);
    plan(&bench, "b", "draft");
    bench.write(&format!("{PLANS}/c.md"), "---\nstatus: ready\ndepends_on: b\n---\n# Make c\n");
    bench.release("go");
    bench.run(AUTODEV).exits(0);
    bench.run(&["brief"]).says(&["1 plan did not run", "c.md: it depends on `b`"]);
}

#[test]
fn a_reverted_row_runs_again() {
    let (bench, work) = (night(&[]), ["work", "--plan-file", "plan.md"]);
    bench.write("plan.md", TABLE);
    bench.release("go");
    bench.run(&work).exits(0);
    bench.git(&["revert", "--no-edit", "HEAD"]);
    bench.write("plan.md", TABLE);
    bench.run(&work).exits(0);
    assert_eq!((bench.landed().len(), bench.read("1.txt")), (2, "made\n".to_owned()));
}

#[test]
fn plans_and_rows_are_marked_only_once_the_checkout_has_their_work() {
    let work = ["work", "--plan-file", "plan.md"];
    for merge in [
        &[&["merge", "--no-ff", "--no-edit", "night"][..]][..],
        &[&["merge", "--squash", "night"], &["commit", "--no-edit"]],
    ] {
        let bench = night(&["a"]);
        bench.write("plan.md", TABLE);
        bench.commit_all();
        bench.release("go");
        for start in [AUTODEV, &work] {
            bench
                .run(&[start, &["--branch", "night"]].concat())
                .exits(0)
                .says(&["night, which is not checked out"]);
        }
        assert_eq!((bench.git(&["status", "--short", "-uno"]), queued(&bench, ".")), (String::new(), 1));

        merge.iter().for_each(|command| drop(bench.git(command)));
        [AUTODEV, &work].iter().for_each(|start| drop(bench.run(start).exits(0)));
        assert!(is_marked(&bench, "a") && bench.read("plan.md").contains('✅'));
        assert_eq!(bench.calls().len(), 4);

        bench.git(&["checkout", "--", "."]);
        bench.git(&["revert", "--no-edit", "--mainline", "1", "HEAD"]);
        assert_eq!(queued(&bench, "."), 1);
    }
}

#[test]
fn a_revert_counts_after_a_rebase_and_inside_a_squash_for_its_own_plan_only() {
    let bench = night(&["a", "b"]);
    bench.commit_all();
    bench.release("go");
    bench.run(&[AUTODEV, &["--branch", "night", "--max-workers", "1"]].concat()).exits(0);
    bench.git(&["commit", "--allow-empty", "--message", "Meanwhile"]);
    bench.git(&["switch", "night"]);
    bench.git(&["revert", "--no-commit", "HEAD"]);
    bench.write("notes.txt", "More than the revert\n");
    bench.git(&["commit", "--all", "--no-edit"]);
    bench.git(&["rebase", "main"]);
    assert_eq!(queued(&bench, "."), 1);
    bench.git(&["switch", "main"]);
    bench.git(&["merge", "--squash", "night"]);
    bench.git(&["commit", "--no-edit"]);
    assert_eq!(queued(&bench, "."), 1);
}
