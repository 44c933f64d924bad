//! What passed is what lands: the gates see what a fresh clone of the commit, set up, would.

use std::fs;
use std::os::unix::fs::symlink;

use crate::common::repository::PASSES;
use crate::common::{Bench, executable};
use crate::sandbox::sandboxed;

const WORK: &[&str] = &["work", "Change it"];

fn changed(bench: &Bench) -> String {
    bench.git(&["show", "--name-status", "--format="])
}

fn ignoring(bench: Bench, patterns: &str) -> Bench {
    bench.write(".gitignore", patterns);
    bench.commit_all();
    bench
}

/// The checkout's `.venv` has a `python` that runs `src/code.sh` from wherever its editable install points.
/// The first attempt breaks that code.
fn editable(gate: &str, more: &str) -> Bench {
    let worker = r#"echo "exit $((2 - try))" > src/code.sh; echo "$try" > src/new"#;
    let bench = Bench::with_repository(worker, PASSES, "");
    let project = bench.project.display().to_string();
    let settings = format!("gates: {{ tests: '{}' }}\n{more}", gate.replace("PROJECT", &project));
    bench.write("watchdeck.yaml", bench.read("watchdeck.yaml") + &settings);
    bench.write("src/code.sh", "true\n");
    bench.write("check.sh", format!("{project}/.venv/bin/python\n"));
    let bench = ignoring(bench, ".venv\n");
    bench.write(".venv/pyvenv.cfg", "");
    bench.write(".venv/lib/python3.11/site-packages/__editable__.shop.pth", format!("{project}/src\n"));
    fs::create_dir(bench.project.join(".venv/bin")).unwrap();
    let python = "#!/bin/sh\nsh \"$(cat \"${0%/*}\"/../lib/*/site-packages/*.pth)/code.sh\"\n";
    executable(&bench.project.join(".venv/bin/python"), python);
    bench
}

const READERS: [(&str, &str); 4] = [
    ("PROJECT/.venv/bin/python", ""),
    ("! grep -rq \"exit 1\" PROJECT --include=code.*", ""),
    ("sh check.sh", ""),
    ("cd PROJECT && eval $(cat src/code.s?)", ""),
];

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn in_the_sandbox_the_checkouts_paths_lead_to_the_change() {
    for (gate, more) in READERS {
        let bench = sandboxed(editable(gate, more));
        bench.write("src/code.sh", "true # not committed\n");
        bench
            .run(&[WORK, &["--branch", "night"]].concat())
            .exits(0)
            .says(&["attempt 1: the gate tests failed"]);
        assert_eq!(bench.git(&["show", "night:src/code.sh"]), "exit 0", "{gate}");
    }
}

#[test]
fn with_no_sandbox_a_gate_that_would_read_the_checkout_is_refused_before_any_call() {
    for (gate, more) in READERS {
        let bench = editable(gate, more);
        bench.run(WORK).exits(2).says(&["the gate `tests` would test your checkout", "worktree.setup"]);
    }
    let bench = editable(".venv/bin/python", "worktree: { setup: ln -s ~/../project/.venv .venv }");
    bench.run(WORK).exits(1).says(&["through the editable install"]);
    assert_eq!(bench.calls(), [""; 0]);

    let own =
        r#"worktree: { copy: [.venv], setup: 'for f in .venv/lib/*/*/*.pth; do echo $PWD/src > $f; done' }"#;
    editable(".venv/bin/python", own).run(WORK).exits(0).says(&["attempt 1: the gate tests failed"]);
    let copied = editable(".venv/bin/python", "worktree: { copy: [.venv] }");
    copied.run(WORK).exits(0).says(&["attempt 1: the gate tests failed"]);
    editable("PYTHONPATH=src PROJECT/.venv/bin/python", "").run(&[WORK, &["--dry-run"]].concat()).exits(0);
}

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn in_the_sandbox_a_gate_finds_the_checkouts_ignored_files_but_none_yet_to_be_added() {
    let gate =
        "cd PROJECT && test -e src/version.gen -a -e src/shop.gen/info -a ! -e helper -a ! -e src/dist";
    let bench = sandboxed(ignoring(editable(gate, ""), ".venv\n*.gen\ndist\n"));
    ["src/version.gen", "src/shop.gen/info", "helper", "src/dist/old"]
        .iter()
        .for_each(|name| drop(bench.write(name, "")));
    bench.run(WORK).exits(0);
}

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn a_gate_that_would_read_another_checkout_is_refused_in_the_sandbox_too() {
    let bench = sandboxed(editable("PROJECT/.venv/bin/python", ""));
    bench.git(&["worktree", "add", "../linked"]);
    bench.run(&[&["-C", "../linked"], WORK].concat()).exits(2).says(&["through the editable install"]);
}

#[test]
fn a_file_that_the_setup_made_lands_once_the_worker_changes_and_stages_it() {
    let worker = "until [ pins -nt made ]; do echo pinned > pins; done; git log > /dev/null; echo pinned > pins; git add -A";
    let bench = Bench::with_repository(
        worker,
        PASSES,
        "worktree: { setup: '[ -e pins ] || touch pins; touch made' }",
    );
    bench.run(WORK).exits(0);
    assert_eq!(changed(&bench), "A\tpins");
}

#[test]
fn no_gate_passes_by_what_an_earlier_attempt_built_or_the_worker_installed() {
    let builds = "gates: { g: 'mkdir -p out; [ ! -e gen ] || touch out/made; [ ! -e app ] || [ -e out/made ] && [ ! -e gen ]' }";
    let installs = "worktree: { setup: 'mkdir deps; [ ! -e needs ] || touch deps/lib' }\n\
                    gates: { g: '[ ! -e app ] || [ -e deps/lib ]' }";
    for (worker, settings) in [
        ("touch app; if [ $try = 1 ]; then touch gen; else rm -f gen; fi", builds),
        ("touch app deps/lib", installs),
        ("touch app; mkdir -p empty", "gates: { g: '[ ! -e app ] || [ -d empty ]' }"),
    ] {
        let bench = ignoring(Bench::with_repository(worker, PASSES, settings), "out\ndeps\n");
        bench.run(WORK).exits(3);
        assert_eq!(bench.landed(), [""; 0], "{worker}");
    }
    let bench = ignoring(Bench::with_repository("touch app needs", PASSES, installs), "deps\n");
    bench.run(WORK).exits(0);
}

#[test]
fn a_change_that_breaks_the_setup_fails_its_attempt() {
    let worker = "touch app; if [ $try = 1 ]; then touch broken; else rm broken; fi";
    let bench = Bench::with_repository(worker, PASSES, "worktree: { setup: '! ls broken' }");
    bench.run(WORK).exits(0).says(&["attempt 1: the gate worktree.setup failed"]);
    assert_eq!(changed(&bench), "A\tapp");
}

#[test]
fn a_gate_that_rewrites_a_tracked_file_fails_unless_it_does_so_on_the_base_too() {
    let gates =
        "gates: { fix: 'sed -i s/BAD/good/ notes.txt; date +%N > stamp', check: '! grep BAD notes.txt' }";
    let worker = "if [ $try = 1 ]; then echo BAD; else echo good; fi > notes.txt";
    let bench = Bench::with_repository(worker, PASSES, gates);
    bench.write("stamp", "0\n");
    bench.commit_all();
    bench.run(WORK).exits(0).says(&["attempt 1: the gate fix, check failed"]);
    assert!(bench.prompt("task-1/attempt-2/worker").contains("it rewrote notes.txt;"));
    assert_eq!((changed(&bench), bench.read("notes.txt")), ("M\tnotes.txt".to_owned(), "good\n".to_owned()));
}

#[test]
fn what_the_worker_staged_lands_as_git_would_commit_it() {
    for (worker, lands) in [
        ("git rm -q --cached notes.txt", "D\tnotes.txt"),
        (
            "git rm -q --cached notes.txt; echo notes.txt >> .gitignore; git commit -qam x",
            "M\t.gitignore\nD\tnotes.txt",
        ),
        ("git rm -q notes.txt; echo anew > notes.txt", "M\tnotes.txt"),
        ("touch a.log b.log; git add -f a.log .env", "A\ta.log"),
        ("git update-index --chmod=+x notes.txt", "M\tnotes.txt"),
        ("touch new; rm -rf .git; git init -q; git add new", "A\tnew"),
    ] {
        let bench =
            ignoring(Bench::with_repository(worker, PASSES, "worktree: { copy: [.env] }"), "*.log\n.env\n");
        bench.write(".env", "mine");
        bench.run(WORK).exits(0);
        assert_eq!(changed(&bench), lands, "{worker}");
        assert_eq!(bench.project.join("notes.txt").exists(), lands != "D\tnotes.txt", "{worker}");
    }
}

/// With the repositories `upstream/project` and `upstream/lib`, which is the submodule `lib` by a relative URL.
fn with_submodule(worker: &str, settings: &str) -> Bench {
    let bench = Bench::with_repository(worker, PASSES, settings);
    bench.git(&["config", "--global", "protocol.file.allow", "always"]);
    bench.write("../upstream/lib/code", "shared\n");
    for command in [&["init"][..], &["add", "."], &["commit", "--message", "A library"]] {
        bench.git(&[&["-C", "../upstream/lib"], command].concat());
    }
    let upstream = bench.project.with_file_name("upstream").join("project");
    bench.git(&["remote", "add", "origin", upstream.to_str().unwrap()]);
    bench.git(&["submodule", "add", "../lib", "lib"]);
    bench.commit_all();
    bench
}

#[test]
fn a_worktree_has_the_checkouts_submodules_and_can_fetch_the_others() {
    let gate = "gates: { lib: git -C lib log && grep shared lib/code }";
    with_submodule("touch app", gate).run(WORK).exits(0);

    let bench =
        with_submodule("touch app", &format!("worktree: {{ setup: git submodule update --init }}\n{gate}"));
    bench.git(&["submodule", "deinit", "lib"]);
    bench.run(WORK).exits(0);
    assert_eq!(changed(&bench), "A\tapp");
}

#[test]
fn work_inside_a_submodule_fails_the_attempt_and_is_named() {
    for (edit, named) in [
        ("echo mine > lib/code", "`lib/code` is inside a submodule"),
        (
            "git -C lib checkout -q $(cat ~/unpushed)",
            "the submodule `lib` is at a commit that its remote lacks",
        ),
        ("touch lib/new", "`lib/new` is inside a submodule"),
        (
            "git -C lib commit -q --allow-empty -m mine",
            "the submodule `lib` is at a commit that its remote lacks",
        ),
    ] {
        let bench = with_submodule(&format!("touch app; [ $try = 2 ] || {edit}"), "");
        let unpushed = bench.git(&["-C", "lib", "commit-tree", "-p", "HEAD", "-m", "Mine", "HEAD^{tree}"]);
        bench.git(&["-C", "lib", "branch", "mine", &unpushed]);
        fs::write(bench.home.join("unpushed"), unpushed).unwrap();
        bench.run(WORK).exits(0).says(&["attempt 1: part of the work cannot land", named]);
        assert_eq!(changed(&bench), "A\tapp");
    }
}

#[test]
fn a_submodule_that_the_worker_adds_or_updates_lands() {
    let worker = "git submodule -q add ../lib other; git -C lib fetch -q; git -C lib checkout -q FETCH_HEAD";
    let bench = with_submodule(worker, "gates: { g: '[ ! -d other ] || [ -e other/code ]' }");
    bench.git(&["-C", "../upstream/lib", "commit", "--allow-empty", "--message", "Newer"]);
    bench.run(WORK).exits(0);
    let newer = bench.git(&["-C", "../upstream/lib", "rev-parse", "HEAD"]);
    assert_eq!(bench.git(&["rev-parse", "HEAD:lib", "HEAD:other"]), format!("{newer}\n{newer}"));
}

#[test]
fn a_filter_of_the_repositorys_own_is_applied_once() {
    let worker =
        "git status --short > ~/status; rm notes.txt; git checkout -q notes.txt; echo four >> notes.txt";
    let bench = Bench::with_repository(worker, PASSES, "gates: { plain: grep one notes.txt }");
    let rotate = r#"tr a-z "$(cat "$(git rev-parse --git-dir)/crypt/key")""#;
    bench.write(".git/crypt/key", "n-za-m");
    bench.write(".git/info/attributes", "notes.txt filter=crypt\n");
    bench.git(&["config", "filter.crypt.clean", rotate]);
    bench.git(&["config", "filter.crypt.smudge", rotate]);
    bench.git(&["add", "--renormalize", "."]);
    bench.commit_all();
    bench.run(WORK).exits(0);
    assert_eq!(bench.git(&["cat-file", "blob", "HEAD:notes.txt"]), "bar\ngjb\nguerr\nsbhe");
    assert_eq!(fs::read_to_string(bench.home.join("status")).unwrap(), "");
}

#[test]
fn generated_files_are_listed_for_the_validator_and_land_whole() {
    let worker = "mkdir -p vendor/x; for f in Cargo.lock vendor/x/lib.c api.gen; do yes pinned | head -20000 > $f; done; echo real > app";
    let bench = Bench::with_repository(worker, PASSES, "");
    bench.write(".gitattributes", "*.gen linguist-generated\n");
    bench.commit_all();
    bench.run(WORK).exits(0);
    let prompt = bench.prompt("task-1/attempt-1/validator");
    for part in
        ["Cargo.lock: 140000 bytes, +20000 -0 lines", "vendor/x/lib.c: ", "api.gen: ", "+real", "only listed"]
    {
        assert!(prompt.contains(part), "{part} is not in:\n{prompt}");
    }
    assert!(!prompt.contains("pinned") && bench.read("Cargo.lock").len() == 140_000);
}

#[test]
fn a_change_too_large_to_show_asks_once() {
    let validator =
        format!(r#"[ $try = 1 ] && echo '{{"pass": false, "score": 1, "findings": []}}' || {PASSES}"#);
    let bench =
        Bench::with_repository("yes $try-a-long-line-of-data | head -c 9000000 > data.csv", &validator, "");
    bench.run(WORK).exits(3);
    assert_eq!(bench.calls().len(), 1);
    bench.decide("diff_too_large", "approve", "");
    bench.run(&["resume"]).exits(0);
    assert!(bench.prompt("task-1/attempt-2/validator").contains("data.csv: 9000000 bytes"));
}

#[test]
fn a_link_in_the_commit_does_not_lead_a_copy_outside_the_worktree() {
    let bench = Bench::with_repository("touch app", PASSES, "worktree: { copy: [conf/local] }");
    fs::create_dir(bench.home.join("conf")).unwrap();
    symlink(bench.home.join("conf"), bench.project.join("conf")).unwrap();
    bench.commit_all();
    bench.write("conf/local", "mine");
    bench.run(WORK).exits(0);
    assert_eq!(bench.read("conf/local"), "mine");
}
