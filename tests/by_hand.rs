//! What the operator does to a task's branch or worktree, or to the repository, is never lost and wedges nothing.

use std::fs;

use crate::common::repository::PASSES;
use crate::common::{Bench, wait_until};

const WORK: &[&str] = &["work", "Change it"];
const NEEDS_FIX: &str = "gates: { g: '[ ! -e app ] || [ -e fix ]' }";

fn task_branch(bench: &Bench) -> String {
    format!("watchdeck/{}/task-1", bench.status()["run"].as_str().unwrap())
}

/// Leaves the checkout on the task's branch.
fn commit_on_task_branch(bench: &Bench, file: &str, flags: &[&str]) -> String {
    bench.git(&["switch", &task_branch(bench)]);
    bench.write(file, "by hand\n");
    bench.git(&["add", file]);
    bench.git(&[&["commit"], flags].concat());
    bench.git(&["rev-parse", "HEAD"])
}

fn landed_files(bench: &Bench) -> String {
    bench.git(&["show", "--name-only", "--format=", "main"])
}

#[test]
fn a_commit_on_the_tasks_branch_is_part_of_the_next_attempt() {
    for flags in [&["--message", "Fix"][..], &["--amend", "--no-edit"]] {
        let bench = Bench::with_repository("touch app", PASSES, NEEDS_FIX);
        bench.run(WORK).exits(3);
        let own = commit_on_task_branch(&bench, "fix", flags);
        bench.git(&["switch", "main"]);
        bench.decide("attempts", "retry", "");
        bench.run(&["resume"]).exits(0).says(&["is now part of the change"]);
        assert_eq!(landed_files(&bench), "app\nfix");
        assert!(bench.prompt("task-1/attempt-4/validator").contains("+by hand"));
        assert_eq!(bench.git(&["for-each-ref", "--format=%(objectname)", "--no-merged=main"]), own);
    }
}

#[test]
fn a_commit_before_an_approval_is_judged_and_a_rejection_keeps_it() {
    for (choice, lands) in [("approve", "app\ndeps.lock\nfix"), ("reject", "app\nfix")] {
        let bench = Bench::with_repository(
            "touch app; [ $try = 2 ] || touch deps.lock",
            PASSES,
            "protected: [deps.lock]",
        );
        bench.run(WORK).exits(3);
        commit_on_task_branch(&bench, "fix", &["--message", "Fix"]);
        bench.git(&["switch", "main"]);
        bench.decide("protected", choice, "");
        bench.run(&["resume"]).exits(0);
        assert_eq!(landed_files(&bench), lands);
        assert!(bench.prompt(bench.calls().last().unwrap()).contains("+by hand"));
    }
}

#[test]
fn a_tasks_branch_that_is_checked_out_is_neither_moved_nor_deleted() {
    let bench = Bench::with_repository("touch app try-$try", PASSES, NEEDS_FIX);
    bench.run(WORK).exits(3);
    let own = commit_on_task_branch(&bench, "fix", &["--message", "Fix"]);
    bench.decide("attempts", "retry", "");
    bench.run(&["resume"]).exits(0).says(&["you have it checked out"]);
    assert!(landed_files(&bench).starts_with("app\nfix\n"));
    assert_eq!(
        (bench.git(&["rev-parse", "HEAD"]), bench.git(&["status", "--short", "-uno"])),
        (own, String::new())
    );
}

#[test]
fn a_commit_that_conflicts_with_the_workers_goes_to_the_worker_to_resolve() {
    let worker = "case $try in 1) touch app ;; 2) await go; echo mine > fix ;; *) cat fix > ~/seen; echo both > fix; esac";
    let bench = Bench::with_repository(worker, PASSES, NEEDS_FIX);
    bench.run(&[WORK, &["--detach"]].concat()).exits(0);
    wait_until("the second worker runs", || bench.calls().len() == 2);
    commit_on_task_branch(&bench, "fix", &["--message", "Fix"]);
    bench.git(&["switch", "main"]);
    bench.release("go");
    bench.run(&["resume"]).exits(0);
    let seen = fs::read_to_string(bench.home.join("seen")).unwrap();
    assert!(seen.contains("mine\n=======\nby hand"), "{seen}");
    assert_eq!(bench.read("fix"), "both\n");
}

#[test]
fn an_edit_in_the_worktree_of_a_waiting_task_is_part_of_the_next_attempt() {
    let bench = Bench::with_repository("touch app; pwd > ~/worktree", PASSES, NEEDS_FIX);
    bench.run(WORK).exits(3);
    fs::write(format!("{}/fix", fs::read_to_string(bench.home.join("worktree")).unwrap().trim()), "")
        .unwrap();
    bench.decide("attempts", "retry", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!(landed_files(&bench), "app\nfix");
}

#[test]
fn pruning_at_any_step_wedges_nothing() {
    let prune = "git -C ~/../project reflog expire --expire=now --all; git -C ~/../project gc -q --prune=now";
    let moves = "git -C ~/../project commit -q --allow-empty --amend -m \"Reworded $try\"";
    let worker = format!("touch try-$try; {moves}; {prune}; git status > /dev/null || exit 1");
    let validator = format!(
        "git -C ~/../project branch -qD $(git -C ~/../project branch --list 'watchdeck/*'); {prune}; {PASSES}"
    );
    let bench = Bench::with_repository(
        &worker,
        &validator,
        "gates: { g: 'sh ~/prune; [ ! -e try-1 ] || [ -e try-2 ]' }",
    );
    fs::write(bench.home.join("prune"), prune).unwrap();
    bench.run(WORK).exits(0);
    assert_eq!((landed_files(&bench), bench.calls().len()), ("try-1\ntry-2".to_owned(), 3));
    assert_eq!(bench.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
}

#[test]
fn what_the_operator_merges_in_from_the_target_branch_is_no_part_of_the_change() {
    let bench = Bench::with_repository("touch deps.lock", PASSES, "protected: [deps.lock]");
    bench.run(WORK).exits(3);
    bench.write("oops", "");
    bench.git(&["add", "oops"]);
    bench.git(&["commit", "--message", "Oops"]);
    commit_on_task_branch(&bench, "fix", &["--message", "Fix"]);
    bench.git(&["merge", "--no-edit", "main"]);
    bench.git(&["switch", "main"]);
    bench.git(&["revert", "--no-edit", "HEAD"]);
    bench.decide("protected", "approve", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!(landed_files(&bench), "deps.lock\nfix");
}
