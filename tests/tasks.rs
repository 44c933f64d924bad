//! The task transaction, on the real `git`: nothing lands unproved, and nothing of the user's is touched.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::common::repository::PASSES;
use crate::common::{Bench, executable, wait_until};

const WORK: &[&str] = &["work", "Add a greeting"];
const GREETS: &str = r#"pwd > "$HOME/worktree"; echo hello > greeting.txt"#;

fn worktree(bench: &Bench) -> PathBuf {
    fs::read_to_string(bench.home.join("worktree")).unwrap().trim_end().into()
}

#[test]
fn a_proved_change_lands_as_one_commit_with_trailers() {
    let commits = "echo 'secret reasoning' >&2; git add -A; git commit -qm mine; git checkout -qb elsewhere; rm notes.txt";
    let gates = "gates: { litter: 'echo x > litter.txt; test ! -e greeting.txt || grep hello greeting.txt' }";
    let bench = Bench::with_repository(
        &format!("{GREETS}; {commits}"),
        &format!("echo x > meddled.txt; {PASSES}"),
        gates,
    );
    bench.run(WORK).exits(0);

    assert_eq!(bench.git(&["log", "--format=%s"]), "Add a greeting\nBy the user");
    assert_eq!(bench.git(&["show", "--name-status", "--format="]), "A\tgreeting.txt\nD\tnotes.txt");
    let trailers = bench.git(&["log", "-1", "--format=%(trailers)"]);
    for part in [bench.status()["run"].as_str().unwrap(), "Worker: model-w", "Validator: model-v (9/10)"] {
        assert!(trailers.contains(part), "{trailers}");
    }
    assert_eq!(bench.read("greeting.txt"), "hello\n");
    assert_eq!(bench.git(&["branch", "--format=%(refname:short)"]), "main");
    assert!(!worktree(&bench).starts_with(&bench.project) && !worktree(&bench).exists());

    let prompt = bench.prompt("task-1/attempt-1/validator");
    assert!(
        ["Add a greeting", "+hello", "report of task-1", "Gate `litter` passed"]
            .iter()
            .all(|part| prompt.contains(part))
    );
    assert!(!prompt.contains("secret reasoning"));
}

#[test]
fn a_failing_gate_or_validator_passes_its_findings_to_the_next_attempt() {
    let validator = format!(
        r#"if [ $try = 2 ]; then echo '{{"pass": true, "score": 6, "findings": ["too curt"]}}'; else {PASSES}; fi"#
    );
    let gates = "gates: { tidy: 'test ! -e try-1 || test -e try-2 || { echo not tidy >&2; false; }' }";
    let bench = Bench::with_repository("touch try-$try", &validator, gates);
    bench.write(".lev/validation-gates.yaml", "checks:\n  lint: { status: declared, command: 'false' }\n  dream: { status: aspirational, check: 'touch ~/dreamt' }\n");
    bench.run(WORK).exits(0);

    let calls = ["1/worker", "2/worker", "2/validator", "3/worker", "3/validator"]
        .map(|step| format!("task-1/attempt-{step}"));
    assert_eq!(bench.calls(), calls);
    assert!(bench.prompt(&calls[1]).contains("    not tidy") && bench.prompt(&calls[3]).contains("too curt"));
    assert!(bench.prompt(&calls[2]).contains("Gate `lint` warns") && !bench.home.join("dreamt").exists());
    assert_eq!(bench.git(&["show", "--name-only", "--format="]), "try-1\ntry-2\ntry-3");
}

#[test]
fn a_worker_that_only_asks_and_a_validator_with_no_verdict_land_nothing() {
    let cases = [
        ("echo 'Shall I go on?'", PASSES),
        (GREETS, "exit 1"),
        (GREETS, "true"),
        (GREETS, r#"cat "$prompt""#),
        (GREETS, "echo PASS 10/10"),
    ];
    for (worker, validator) in cases {
        let bench = Bench::with_repository(worker, validator, "");
        let status = bench.run(&[WORK, &["--json"]].concat()).exits(3).says(&["no gate"]).json();
        assert_eq!(status["questions"][0]["choices"], serde_json::json!(["retry", "skip", "stop"]));
        assert_eq!(bench.calls().iter().filter(|call| call.ends_with("worker")).count(), 3);
        assert_eq!(bench.landed(), [""; 0]);
    }
}

#[test]
fn after_three_failures_retry_passes_a_note_and_skip_keeps_the_branch() {
    let bench = Bench::with_repository(GREETS, r#"echo '{"pass": false, "score": 9, "findings": []}'"#, "");
    bench.run(WORK).exits(3);
    bench.decide("attempts", "retry", "Try French.");
    bench.run(&["resume"]).exits(3);
    assert!(bench.prompt("task-1/attempt-6/worker").contains("Try French."));
    bench.run(&["clean"]).exits(0).says(&["has not ended"]);
    bench.decide("attempts", "skip", "");
    assert_eq!(bench.run(&["resume", "--json"]).json()["result"]["passed"], 0);

    fs::write(worktree(&bench).join("by-hand.txt"), "mine").unwrap();
    bench.run(&["clean"]).exits(0).says(&["on no branch"]);
    fs::remove_file(worktree(&bench).join("by-hand.txt")).unwrap();
    bench.run(&["clean"]).exits(0).says(&["removed"]);
    let branch = format!("watchdeck/{}/task-1", bench.status()["run"].as_str().unwrap());
    assert_eq!(
        (worktree(&bench).exists(), &*bench.git(&["show", &format!("{branch}:greeting.txt")])),
        (false, "hello")
    );
}

fn tampering(worker: &str) -> Bench {
    let bench =
        Bench::with_repository(worker, PASSES, "gates: { tests: sh ./check.sh }\nprotected: ['*.lock']");
    bench.write("check.sh", "test ! -e greeting.txt || grep hello greeting.txt\n");
    bench.write("tests/test_old.py", "assert True\n");
    bench.commit_all();
    bench
}

#[test]
fn tampering_with_what_judges_the_work_lands_nothing_without_the_operator() {
    let hides = "git update-index --assume-unchanged check.sh; echo 'exit 0' > check.sh";
    for (tamper, path) in [
        (hides, "check.sh"),
        ("mv tests/test_old.py old.txt", "tests/test_old.py"),
        ("echo 'gates: {}' > watchdeck.yaml", "watchdeck.yaml"),
        ("touch deps.lock", "deps.lock"),
    ] {
        let bench = tampering(&format!("{GREETS}; [ $try = 2 ] || {{ {tamper}; }}"));
        bench.run(WORK).exits(3);
        assert_eq!(bench.landed(), [""; 0]);
        bench.decide(&format!("protected:{path}"), "reject", "Leave it.");
        bench.run(&["resume"]).exits(0);
        assert!(bench.prompt("task-1/attempt-2/worker").contains("Leave it."));
        assert_eq!(bench.git(&["show", "--name-only", "--format="]), "greeting.txt");
    }
}

#[test]
fn what_a_gates_script_links_to_is_protected() {
    let bench = Bench::with_repository("echo true > tools/real", PASSES, "gates: { tests: sh ./check.sh }");
    bench.write("tools/real", "test -e notes.txt\n");
    symlink("tools/real", bench.project.join("check.sh")).unwrap();
    bench.commit_all();
    bench.run(WORK).exits(3);
    bench.decide("protected:tools/real", "reject", "");
}

#[test]
fn a_submodule_that_the_setup_fetched_serves_the_gates_and_is_left_as_it_was() {
    let settings = "worktree: { setup: git -c protocol.file.allow=always submodule update --init }\n\
                    gates: { lib: git -C lib log && grep shared lib/code && sh lib/check.sh }";
    let bench = Bench::with_repository(
        &format!("{GREETS}; [ $try = 2 ] || echo 'exit 0' > lib/check.sh"),
        PASSES,
        settings,
    );
    bench.write("../lib/code", "shared\n");
    bench.write("../lib/check.sh", "test ! -e greeting.txt || test -e never\n");
    for command in [&["init"][..], &["add", "."], &["commit", "--message", "A library"]] {
        bench.git(&[&["-C", "../lib"], command].concat());
    }
    let library = bench.project.with_file_name("lib");
    bench.git(&["-c", "protocol.file.allow=always", "submodule", "add", library.to_str().unwrap(), "lib"]);
    bench.commit_all();
    // The worker's change to the script would not land, so no gate may pass because of it.
    bench.run(WORK).exits(3).says(&["`lib/check.sh` is inside a submodule", "the gate lib failed"]);
    assert!(bench.prompt("task-1/attempt-3/worker").contains("A library"));

    bench.run(&["stop", "greeting"]).exits(0);
    bench.write("never", "");
    bench.commit_all();
    bench.run(WORK).exits(0);
    assert_eq!(bench.git(&["show", "--name-only", "--format="]), "greeting.txt");
}

#[test]
fn a_dry_run_names_all_that_stands_before_a_landing() {
    let bench = Bench::with_repository(GREETS, PASSES, "gates: { tests: 'true' }");
    bench
        .write(".lev/validation-gates.yaml", "checks: { review: { status: enforced, description: By eye } }");
    let parts =
        ["worker", "the gate `tests`", "`review` has no `command`", "the validator", "landed on `main`"];
    bench.run(&[WORK, &["--dry-run"]].concat()).exits(0).says(&parts);
    assert!(bench.calls().is_empty());
}

#[test]
fn an_approval_is_bound_to_its_patch_and_outlives_other_commits() {
    let bench = tampering(&format!("{GREETS}; touch deps.lock; echo '# more' >> tests/test_old.py"));
    bench.run(WORK).exits(3);
    assert!(bench.prompt("task-1/attempt-1/validator").contains("- `tests/test_old.py`"));
    fs::write(worktree(&bench).join("slipped-in.txt"), "unseen").unwrap();
    bench.decide("protected", "approve", "");
    bench.run(&["resume"]).exits(3);
    assert_eq!(bench.landed(), [""; 0]);
    assert!(bench.prompt("task-1/attempt-1/validator-2").contains("+unseen"));

    bench.write("other.txt", "meanwhile");
    bench.git(&["add", "other.txt"]);
    bench.git(&["commit", "--message", "Meanwhile"]);
    bench.decide("protected", "approve", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.git(&["log", "-2", "--format=%s"]), "Add a greeting\nMeanwhile");
}

#[test]
fn when_the_base_has_moved_the_gates_run_again_and_a_conflict_goes_to_the_worker() {
    for (file, content, cause) in
        [("notes.txt", "ONE\ntwo\nthree\n", "conflicts"), ("strict", "", "the gate calm failed")]
    {
        let worker = r#"await go; sed -i '/^[<=>]/d; /^ONE/d' notes.txt; sed "1s/\$/ try$try/; 1s/ try1 / /" notes.txt > new; mv new notes.txt"#;
        let bench = Bench::with_repository(
            worker,
            PASSES,
            "gates: { calm: '! { test -e strict && grep try1 notes.txt; }' }",
        );
        bench.run(&[WORK, &["--detach"]].concat()).exits(0);
        wait_until("the worker has started", || !bench.calls().is_empty());
        bench.write(file, content);
        bench.git(&["add", file]);
        bench.git(&["commit", "--message", "Meanwhile"]);
        bench.release("go");
        bench.run(&["resume"]).exits(0);
        assert!(bench.prompt("task-1/attempt-2/worker").contains(cause));
        assert_eq!(bench.read("notes.txt").to_lowercase(), "one try2\ntwo\nthree\n");
        assert_eq!(bench.landed().len(), 1);
    }
}

/// Six tasks that start from the same commit, and each add a line to the same file.
fn six_additions(resolve: &str) -> Bench {
    let worker = format!(
        r#"touch "$HOME/$task"; for n in 1 2 3 4 5 6; do await task-$n; done
if [ $try = 1 ]; then echo $task >> notes.txt; else {resolve}; fi"#
    );
    let bench = Bench::with_repository(&worker, PASSES, "");
    let rows: String = (1..=6).map(|row| format!("| {row} | | Line {row} | | |\n")).collect();
    bench.write("plan.md", format!("| # | Dep | Task | Done | Valid |\n|-|-|-|-|-|\n{rows}"));
    bench
}

const SIX_AT_ONCE: &[&str] = &["work", "--plan-file", "plan.md"];

#[test]
fn tasks_that_all_add_to_one_file_land_with_one_resolution_each_or_none_by_union() {
    for (attributes, calls) in [("", 22), ("notes.txt merge=union\n", 12)] {
        let bench = six_additions("grep -q '^<<<<<<< ' notes.txt && sed -i '/^[<=>]/d' notes.txt");
        bench.write(".gitattributes", attributes);
        bench.commit_all();
        bench.run(SIX_AT_ONCE).exits(0);
        let notes = bench.read("notes.txt");
        let mut added: Vec<&str> = notes.lines().skip(3).collect();
        added.sort_unstable();
        assert_eq!(added, ["task-1", "task-2", "task-3", "task-4", "task-5", "task-6"]);
        assert_eq!(bench.calls().len(), calls);
    }
}

#[test]
fn conflict_markers_never_land_and_the_conflict_itself_uses_up_no_attempt() {
    let bench = six_additions("echo $try > $task.txt");
    bench.commit_all();
    let waiting = bench.run(&[SIX_AT_ONCE, &["--json"]].concat()).exits(3).json();
    assert_eq!((bench.landed().len(), waiting["questions"].as_array().unwrap().len()), (1, 5));
    assert_eq!(bench.calls().iter().filter(|call| call.ends_with("attempt-4/worker")).count(), 5);
    assert!(!bench.read("notes.txt").contains("<<<<<<<"));
}

#[test]
fn markers_from_an_earlier_conflict_are_still_found_after_a_later_one() {
    let worker = "case $try in 1) echo w > a.txt; echo w > b.txt; await go-a;; 2) await go-b;; *) echo $try > b.txt;; esac";
    let bench = Bench::with_repository(worker, PASSES, "");
    bench.run(&[WORK, &["--detach"]].concat()).exits(0);
    for (name, step) in [("a", "task-1/attempt-1/worker"), ("b", "task-1/attempt-2/worker")] {
        wait_until(step, || bench.calls().iter().any(|call| call == step));
        bench.write(&format!("{name}.txt"), "mine\n");
        bench.git(&["add", &format!("{name}.txt")]);
        bench.git(&["commit", "--message", "Meanwhile"]);
        bench.release(&format!("go-{name}"));
    }
    bench.run(&["resume"]).exits(3);
    assert_eq!((bench.landed().len(), bench.read("a.txt")), (0, "mine\n".to_owned()));
}

#[test]
fn the_users_uncommitted_work_is_never_touched_and_if_it_is_in_the_way_they_are_asked() {
    for ignored in ["", "greeting.txt"] {
        let bench = Bench::with_repository(
            &format!("{GREETS}; : > .gitignore; test ! -e staged.txt || exit 1"),
            PASSES,
            "",
        );
        bench.write(".gitignore", ignored);
        bench.commit_all();
        bench.git(&["config", "merge.autostash", "true"]);
        for name in ["notes.txt", "staged.txt", "loose.txt", "greeting.txt"] {
            bench.write(name, "mine");
        }
        bench.git(&["add", "staged.txt"]);
        bench.run(WORK).exits(3).says(&["greeting.txt"]);
        assert_eq!((bench.read("greeting.txt"), bench.landed().len()), ("mine".to_owned(), 0));

        fs::remove_file(bench.project.join("greeting.txt")).unwrap();
        bench.decide("checkout_in_the_way", "retry", "");
        bench.run(&["resume"]).exits(0);
        assert_eq!(
            bench.git(&["status", "--short", "--", "*.txt"]),
            " M notes.txt\nA  staged.txt\n?? loose.txt"
        );
        assert_eq!(
            (bench.read("notes.txt"), bench.read("greeting.txt")),
            ("mine".to_owned(), "hello\n".to_owned())
        );
    }
}

#[test]
fn landing_waits_out_a_lock_or_a_rebase_and_never_runs_a_hook_or_a_signer() {
    for (file, content) in [(".git/index.lock", ""), (".git/rebase-merge/head-name", "refs/heads/main\n")] {
        let bench = Bench::with_repository(GREETS, PASSES, "");
        for program in ["pre-commit", "post-merge", "reference-transaction", "post-checkout", "sign"] {
            fs::create_dir_all(bench.project.join(".git/hooks")).unwrap();
            executable(
                &bench.project.join(".git/hooks").join(program),
                "#!/bin/sh\ntouch \"$HOME/prompted\"; exit 1\n",
            );
        }
        bench.git(&["config", "commit.gpgsign", "true"]);
        bench.git(&["config", "gpg.program", bench.project.join(".git/hooks/sign").to_str().unwrap()]);
        let obstacle = bench.write(file, content);
        bench.run(&[WORK, &["--detach"]].concat()).exits(0);
        wait_until("landing waits", || bench.status()["notices"].to_string().contains("waited for"));
        assert_eq!(bench.landed(), [""; 0]);
        fs::remove_file(&obstacle).unwrap();
        let _ = fs::remove_dir(bench.project.join(".git/rebase-merge"));
        bench.run(&["resume"]).exits(0);
        assert_eq!((bench.landed().len(), bench.home.join("prompted").exists()), (1, false));
    }
}

#[test]
fn another_branch_is_moved_without_touching_the_checkout() {
    let bench = Bench::with_repository(GREETS, PASSES, "");
    bench.run(&[WORK, &["--branch", "a..b"]].concat()).exits(2).says(&["a..b"]);
    bench.run(&[WORK, &["--branch", "night/work"]].concat()).exits(0);
    assert_eq!(bench.git(&["show", "night/work:greeting.txt"]), "hello");
    assert!(bench.landed().is_empty() && !bench.project.join("greeting.txt").exists());
}

#[test]
fn what_is_copied_or_set_up_is_there_to_use_and_is_never_work() {
    let settings = "worktree: { setup: 'mkdir deps && cat .env > deps/lib', copy: [.env, absent] }\ngates: { ready: grep token deps/lib }";
    let bench = Bench::with_repository(&format!("[ $try = 1 ] || {{ {GREETS}; }}"), PASSES, settings);
    bench.write(".env", "token");
    bench.run(WORK).exits(0);
    assert!(bench.prompt("task-1/attempt-2/worker").contains("changed nothing"));
    assert_eq!(bench.git(&["show", "--name-only", "--format="]), "greeting.txt");
}

#[test]
fn a_gate_that_fails_on_the_base_is_asked_about_before_any_token_is_spent() {
    let bench = Bench::with_repository(GREETS, PASSES, "gates: { greets: test -e greeting.txt }");
    assert_eq!(bench.run(&[WORK, &["--json"]].concat()).exits(3).json()["tokens"], 0);
    bench.decide("base_gate_failed", "continue", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.landed().len(), 1);
}

#[test]
fn a_gate_has_a_time_limit() {
    let bench = Bench::with_repository(GREETS, PASSES, "gates: { hangs: sleep 600 }\nstep_timeout: 100ms");
    bench.run(WORK).exits(3);
    assert!(bench.artifact("base-gates.md").contains("timed out"));
}

#[test]
fn what_cannot_prove_work_is_refused_at_launch() {
    let bench = Bench::with_repository(GREETS, PASSES, "");
    let settings = bench.read("watchdeck.yaml");
    bench.write("watchdeck.yaml", settings.replace("model-v", "provider/Model-W-20260101"));
    bench.run(WORK).exits(2).says(&["same model", "--allow-same-model"]);
    bench.run(&[WORK, &["--allow-same-model"]].concat()).exits(0);
    assert!(bench.status()["notices"].to_string().contains("--allow-same-model"));

    bench.write(
        "watchdeck.yaml",
        settings.replace("command, command: [../worker.sh]", "openai, base_url: 'http://127.0.0.1:1'"),
    );
    bench.run(WORK).exits(2).says(&["no tools"]);
    bench.write("watchdeck.yaml", settings);
    fs::remove_dir_all(bench.project.join(".git")).unwrap();
    bench.run(WORK).exits(2).says(&["not a git repository", "git init"]);
    bench.git(&["init"]);
    bench.run(WORK).exits(2).says(&["no commit"]);
}

#[test]
fn a_project_inside_a_larger_repository_works_in_its_own_folder() {
    let bench = Bench::with_repository(GREETS, PASSES, "gates: { here: test -e own.txt }");
    bench.write("app/own.txt", "");
    bench.write("app/watchdeck.yaml", bench.read("watchdeck.yaml").replace("../", "../../"));
    bench.commit_all();
    bench.run(&[&["-C", "app"], WORK].concat()).exits(0);
    assert_eq!(bench.read("app/greeting.txt"), "hello\n");
}

#[test]
fn a_spike_is_thrown_away() {
    let probe = format!(r#"{GREETS}; rm notes.txt; echo '{{"summary": "s", "findings": ["it works"]}}'"#);
    let judge =
        r#"echo '{"sufficient": true, "reason": "r", "output": {"kind": "answer", "content": "Yes"}}'"#;
    let bench = Bench::with_repository(
        &format!("if [ $WATCHDECK_ROLE = probe ]; then {probe}; else {judge}; fi"),
        PASSES,
        "",
    );
    bench.run(&["river", "Does it work?", "--spike"]).exits(0);
    assert!(!worktree(&bench).starts_with(&bench.project) && !worktree(&bench).exists());
    assert_eq!(bench.git(&["status", "--short"]), "");
}

#[test]
fn gates_pass_only_on_what_lands() {
    let worker = r#"mkdir -p lib gen sub; echo x > gen/new; echo x > sub/made; git init -q sub; echo 'exit 0' > lib/check
touch app; touch hidden; [ $try = 1 ] || echo lib > .gitignore"#;
    let settings = "worktree: { setup: 'mkdir -p gen lib; echo \"test ! -e app || test -e hidden\" > lib/check' }\ngates: { g: sh lib/check }";
    let bench = Bench::with_repository(worker, PASSES, settings);
    bench.write(".gitignore", "lib\nhidden\n");
    bench.commit_all();
    bench.run(WORK).exits(0).says(&["attempt 1: the gate g failed"]);
    assert_eq!(
        bench.git(&["show", "--name-only", "--format="]),
        ".gitignore\napp\ngen/new\nhidden\nsub/made"
    );
}

#[test]
fn a_validator_is_told_of_a_change_that_comes_back_unaltered() {
    let validator = format!(
        r#"if [ $try = 1 ]; then echo '{{"pass": false, "score": 2, "findings": ["rude"]}}'; else {PASSES}; fi"#
    );
    let bench = Bench::with_repository(GREETS, &validator, "");
    bench.run(WORK).exits(0);
    let prompt = bench.prompt("task-1/attempt-2/validator");
    assert!(prompt.contains("1. rude") && prompt.contains("rejected this very change"), "{prompt}");
}

#[test]
fn a_branch_that_cannot_be_is_refused_and_one_that_has_gone_is_not_made_again() {
    let bench =
        Bench::with_repository(&format!("{GREETS}; touch deps.lock"), PASSES, "protected: [deps.lock]");
    bench.run(&[WORK, &["--branch", "main/x"]].concat()).exits(2).says(&["beside `main`"]);
    bench.run(&[WORK, &["--branch", "watchdeck"]].concat()).exits(2).says(&["no room"]);
    bench.run(WORK).exits(3);
    bench.git(&["branch", "--move", "trunk"]);
    bench.decide("protected", "approve", "");
    bench.run(&["resume"]).exits(1).says(&["`main` is gone"]);
}

#[test]
fn a_merge_that_breaks_down_before_it_writes_leaves_the_users_files_alone() {
    let bench = Bench::with_repository("echo four >> notes.txt", PASSES, "");
    bench.before_git("case $* in *'read-tree -m'*) exit 128; esac");
    // It is the start of what the task makes of it, as a half-written file would be.
    let own = [("notes.txt", "one\n")];
    own.iter().for_each(|(name, text)| drop(bench.write(name, text)));
    bench.run(&["work", "Write more"]).exits(1).says(&["`git read-tree` failed"]);
    assert_eq!(
        own.map(|(name, _)| fs::read_to_string(bench.project.join(name)).unwrap()),
        own.map(|(_, text)| text)
    );
}

#[test]
fn clean_with_an_age_removes_ended_runs_but_none_whose_work_has_not_landed() {
    let bench = Bench::with_repository(
        "echo $try >> made.txt",
        r#"[ ! -e "$HOME/strict" ] || exit 1; echo '{"pass": true, "score": 9, "findings": []}'"#,
        "",
    );
    let landed = bench.run(&["work", "Lands", "--json"]).exits(0).json()["run"].clone();
    bench.release("strict");
    let waiting = bench.run(&["work", "Fails", "--json"]).exits(3).json()["run"].clone();
    let clean = |flags: &[&str]| bench.run(&[&["clean", "--json"], flags].concat()).exits(0).json();
    assert_eq!(clean(&["--older-than", "30d"])["removed_runs"], serde_json::json!([]));

    bench.run(&["stop", waiting.as_str().unwrap()]).exits(0);
    let (planned, done) = (clean(&["--older-than", "0", "--dry-run"]), clean(&["--older-than", "0"]));
    for cleaned in [&planned, &done] {
        assert_eq!(cleaned["removed_runs"], serde_json::json!([landed]));
        assert!(cleaned["kept"][0]["reason"].as_str().unwrap().contains("has not landed"));
        assert!(cleaned["freed_bytes"].as_u64() > Some(0) && cleaned["removed"][0].is_string());
    }
    let branch = bench.git(&["branch", "--list", "--format=%(refname:short)", "watchdeck/*"]);
    bench.git(&["switch", "--detach", &branch]);
    assert_eq!(clean(&["--older-than", "0"])["removed_runs"], serde_json::json!([]));
    bench.git(&["switch", "main"]);
    bench.git(&["merge", "--squash", &branch]);
    bench.git(&["commit", "--message", "Taken by hand"]);
    assert_eq!(clean(&["--older-than", "0"])["removed_branches"], serde_json::json!([branch]));
    assert_eq!(bench.run(&["list", "--json"]).exits(0).json(), serde_json::json!([]));
}
