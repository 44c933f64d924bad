//! The moment of landing, with an operator who switches branch, pauses or commits just then.

use std::fs;

use crate::common::repository::PASSES;
use crate::common::{Bench, wait_until};

const WORK: &[&str] = &["work", "Change it"];
const WORKER: &str = "touch app; echo four >> notes.txt";

#[test]
fn a_switch_before_any_git_call_of_a_landing_leaves_the_checkout_clean() {
    for (start, switch) in [("main", "other"), ("other", "main"), ("main", "-c new")] {
        for call in 1.. {
            let bench = Bench::with_repository(WORKER, &format!("touch ~/calls-left; {PASSES}"), "");
            bench.git(&["branch", "other"]);
            bench.git(&["switch", start]);
            let counts = "[ -e ~/calls-left ] && case $* in *name-status*|*--refresh*|*'read-tree -m'*|*': land'*|*HEAD) echo >> ~/calls-left; esac";
            bench.before_git(&format!(
                "{counts} && [ $(wc -l < ~/calls-left) = {call} ] && mkdir ~/tried 2> /dev/null && \
                 env -u GIT_INDEX_FILE \"$git\" -C ~/../project switch -q {switch} 2> /dev/null"
            ));
            bench.run(&[WORK, &["--branch", "main"]].concat()).exits(0);
            let case = format!("from {start} to {switch} before call {call}");
            assert_eq!(bench.landed().len(), 1, "{case}");
            assert_eq!(bench.git(&["rev-list", "--count", "other"]), "1", "{case}");
            assert_eq!(bench.git(&["status", "--short", "--", "app", "notes.txt"]), "", "{case}");
            if !bench.home.join("tried").exists() {
                assert!(call > 3);
                break;
            }
        }
    }
}

#[test]
fn a_landing_that_was_itself_killed_is_finished_by_the_resume() {
    for verb in ["read-tree -m", "watchdeck: land", "--verify HEAD"] {
        let bench = Bench::with_repository(WORKER, PASSES, "");
        let lock = "~/../project/.git/index.lock";
        bench.before_git(&format!(
            "case $* in *'{verb}'*) [ -e {lock} ] && mkdir ~/killed 2> /dev/null && read -r _ id _ < {lock} && \
             kill -9 $(cat ~/../project/runs/*/.run/lock) $id && exit; esac"
        ));
        bench.run(WORK).exits(-1);
        bench.run(&["resume"]).exits(0);
        assert_eq!(bench.landed().len(), 1, "{verb}");
        assert_eq!(bench.git(&["status", "--short", "--", "app", "notes.txt"]), "", "{verb}");
        assert!(!bench.project.join(".git/index.lock").exists());
    }
}

#[test]
fn nothing_lands_while_the_run_is_paused_and_an_edit_meanwhile_is_judged() {
    let bench = Bench::with_repository(WORKER, &format!("pwd > ~/worktree; await go; {PASSES}"), "");
    let run = bench.run(&[WORK, &["--detach"]].concat()).exits(0).stdout;
    wait_until("the validator runs", || bench.calls().len() == 2);
    bench.run(&["pause", run.trim()]).exits(0);
    wait_until("the pause is taken", || bench.artifact(".run/events.jsonl").contains(r#""event":"paused""#));
    bench.release("go");
    bench.wait_for_state("paused");
    assert_eq!(bench.landed(), [""; 0]);
    assert!(bench.status()["notices"].to_string().contains("lands once the run goes on"));
    fs::write(format!("{}/fix", fs::read_to_string(bench.home.join("worktree")).unwrap().trim()), "by hand")
        .unwrap();
    bench.run(&["resume"]).exits(0);
    assert_eq!((bench.landed().len(), bench.calls().len(), &*bench.read("fix")), (1, 3, "by hand"));
}

#[test]
fn a_branch_that_moves_faster_than_the_gates_run_is_asked_about() {
    let gate =
        "gates: { slow: '[ -e ~/calm ] || git -C $HOME/../pro\"\"ject commit -q --allow-empty -m Again' }";
    let bench = Bench::with_repository(WORKER, PASSES, gate);
    bench.run(WORK).exits(3).says(&["moves faster than the gates run"]);
    fs::write(bench.home.join("calm"), "").unwrap();
    bench.decide("branch_keeps_moving", "retry", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!((bench.landed().len(), bench.calls().len()), (1, 2));
}

#[test]
fn a_checkout_whose_git_folder_lies_elsewhere_keeps_its_ignored_files() {
    let bench = Bench::with_repository("echo theirs > local; : > .gitignore", PASSES, "");
    bench.write(".gitignore", "local\n");
    bench.commit_all();
    bench.git(&["init", "--separate-git-dir", "../elsewhere"]);
    bench.write("local", "mine");
    bench.run(WORK).exits(3);
    assert_eq!(bench.read("local"), "mine");
    fs::remove_file(bench.project.join("local")).unwrap();
    bench.decide("checkout_in_the_way", "retry", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.read("local"), "theirs\n");
}
