//! What a worktree is given: copied files, the agents' own settings, a slot, and its turn at an exclusive gate.

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::repository::PASSES;
use crate::common::{Bench, wait_until};
use crate::sandbox::sandboxed;

const WORK: &[&str] = &["work", "Change it"];

fn home_file(bench: &Bench, name: &str) -> String {
    fs::read_to_string(bench.home.join(name)).unwrap()
}

#[test]
fn globs_and_links_are_copied_and_a_tracked_file_is_not() {
    let reads = "cat .env.local apps/a/.env deps/.bin/tool deps/own/notes.txt deps/outside conf/tracked";
    let settings = "worktree: { copy: ['.env*', '**/.env', deps, conf] }";
    let worker = format!("echo changed > notes.txt; {reads} > ~/read; test -L deps/.bin/tool || exit 1");
    let bench = Bench::with_repository(&worker, PASSES, settings);
    bench.write("conf/tracked", "committed\n");
    bench.commit_all();
    for (name, text) in [
        (".env.local", "a\n"),
        ("apps/a/.env", "b\n"),
        ("deps/tool", "c\n"),
        ("../outside", "d\n"),
        ("conf/tracked", "edited\n"),
    ] {
        bench.write(name, text);
    }
    fs::create_dir(bench.project.join("deps/.bin")).unwrap();
    symlink("../tool", bench.project.join("deps/.bin/tool")).unwrap();
    symlink(&bench.project, bench.project.join("deps/own")).unwrap();
    symlink("../../outside", bench.project.join("deps/outside")).unwrap();
    bench.run(WORK).exits(0);
    assert_eq!(home_file(&bench, "read"), "a\nb\nc\nchanged\nd\ncommitted\n");
    assert_eq!(bench.git(&["show", "--name-only", "--format="]), "notes.txt");
}

#[test]
fn worker_and_validator_find_the_users_own_agent_settings_which_never_land() {
    let reads = "cat .claude/settings.local.json src/CLAUDE.local.md >> ~/read";
    let worker = format!("{reads}; echo loosened > .claude/settings.local.json; touch app; git add -A");
    let bench = Bench::with_repository(&worker, &format!("{reads}; {PASSES}"), "");
    bench.write(".claude/settings.local.json", "deny\n");
    bench.write("src/code", "");
    bench.git(&["add", "src"]);
    bench.git(&["commit", "--message", "Code"]);
    bench.write("src/CLAUDE.local.md", "notes\n");
    bench.run(WORK).exits(0);
    assert_eq!(home_file(&bench, "read"), "deny\nnotes\ndeny\nnotes\n");
    assert_eq!(bench.git(&["show", "--name-only", "--format="]), "app");
}

#[test]
fn each_worktree_has_its_own_slot_and_exclusive_gates_take_turns() {
    let worker = r#"echo $WATCHDECK_SLOT > $task; touch ~/$task; await task-1; await task-2; await task-3"#;
    let gates = "gates: { port: { command: 'mkdir ~/port && git log > /dev/null && rm -r ~/port', exclusive: true } }";
    let bench = Bench::with_repository(worker, PASSES, gates);
    bench.write("plan.md", "| # | Task |\n|-|-|\n| 1 | One |\n| 2 | Two |\n| 3 | Three |\n");
    bench.run(&["work", "--plan-file", "plan.md"]).exits(0);
    let mut slots = ["task-1", "task-2", "task-3"].map(|name| bench.read(name));
    slots.sort();
    assert_eq!((slots.concat(), bench.calls().len()), ("0\n1\n2\n".to_owned(), 6));
    assert!(bench.prompt("task-1/attempt-1/worker").contains("Do not run them yourself"));
}

#[test]
fn two_runs_share_no_slot() {
    let bench = Bench::with_repository("await go; touch slot-$WATCHDECK_SLOT", PASSES, "");
    let runs = ["One", "Two"].map(|task| bench.run(&["work", task, "--detach"]).exits(0).stdout);
    wait_until("both workers run", || bench.calls().len() == 2);
    bench.release("go");
    runs.iter().for_each(|run| drop(bench.run(&["resume", run.trim()]).exits(0)));
    assert_eq!(bench.git(&["ls-files", "slot-*"]), "slot-0\nslot-1");
}

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn in_the_sandbox_pnpm_is_told_of_the_users_store_unless_they_chose_one() {
    for (npmrc, store) in [("", ".local/share/pnpm/store"), ("store-dir=/elsewhere", "")] {
        let bench =
            sandboxed(Bench::with_repository("echo ${npm_config_store_dir#$HOME/} > store", PASSES, ""));
        bench.write("pnpm-lock.yaml", "");
        bench.write(".npmrc", npmrc);
        bench.commit_all();
        bench.run(WORK).exits(0);
        assert_eq!(bench.read("store").trim(), store);
    }
}

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn in_a_project_that_is_the_home_folder_only_tracked_files_are_read_only() {
    let tries = "mkdir -p ~/.agent && touch ~/.agent/state ~/.agent.json || exit 1; echo stray > ~/notes.txt";
    let gates = "gates: { own: 'cmp() { [ \"$(cat $1)\" = \"$(cat $2)\" ]; }; cmp notes.txt ~/notes.txt' }";
    let mut bench =
        sandboxed(Bench::with_repository(&format!("{tries}; echo four >> notes.txt"), PASSES, gates));
    fs::create_dir(bench.project.join("prompts")).unwrap();
    bench.variables.push(("HOME", bench.project.clone()));
    bench.run(WORK).exits(0);
    assert_eq!(bench.read("notes.txt"), "one\ntwo\nthree\nfour\n");
    assert!(bench.project.join(".agent/state").exists());
}

#[test]
fn recheck_takes_up_the_current_gates_setup_and_branch_for_good() {
    let bench = Bench::with_repository(
        "touch app deps.lock",
        PASSES,
        "protected: [deps.lock]\ngates: { g: 'false' }\n",
    );
    let settings = bench.read("watchdeck.yaml");
    bench.run(WORK).exits(3);
    bench.write(
        "watchdeck.yaml",
        settings.replace("'false'", "test -e ready -a -e fix") + "worktree: { setup: touch ready }",
    );
    bench.write(".lev/validation-gates.yaml", "checks: [");
    bench.decide("base_gate_failed", "recheck", "");
    bench.run(&["resume"]).exits(3).says(&["The settings cannot be read"]);

    fs::remove_dir_all(bench.project.join(".lev")).unwrap();
    bench.write("fix", "");
    bench.commit_all();
    bench.decide("base_gate_failed", "recheck", "");
    bench.run(&["resume"]).exits(3);
    bench.write("watchdeck.yaml", &settings);
    bench.commit_all();
    bench.decide("protected", "approve", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!((bench.landed().len(), bench.calls().len()), (1, 2));
}

#[test]
fn a_setup_that_failed_is_taken_from_the_current_settings_on_resume() {
    let bench = Bench::with_repository("touch app", PASSES, "worktree: { setup: 'false' }");
    assert_eq!(bench.run(&[WORK, &["--json"]].concat()).exits(1).json()["reason"], "setup_failed");
    bench.write("watchdeck.yaml", bench.read("watchdeck.yaml").replace("'false'", "'true'"));
    bench.run(&["resume"]).exits(0).says(&["the current `worktree` is used"]);
}

#[test]
fn an_old_git_is_refused_at_launch() {
    let bench = Bench::with_repository("touch app", PASSES, "");
    bench.before_git("case $* in *version) echo git version 2.34.1; exit; esac");
    bench.run(WORK).exits(2).says(&["git 2.34.1 is too old", "2.38"]);
}
