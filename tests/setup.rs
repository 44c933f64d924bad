//! From a clone to a first run: `init`, `doctor --gates`, and finding the project from a sub-folder.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::common::repository::PASSES;
use crate::common::{Bench, Ran, executable, is_alive, wait_until};
use crate::sandbox::sandboxed;

fn repository(files: &[(&str, &str)]) -> Bench {
    let bench = Bench::new();
    bench.write("README", "");
    files.iter().for_each(|(name, text)| drop(bench.write(name, text)));
    bench.init_repository();
    bench
}

/// The set-up and the gates that `init` gives these files, as the settings are read back.
#[track_caller]
fn proposes(files: &[(&str, &str)], setup: Option<&str>, gates: Value) {
    let bench = repository(files);
    let done = bench.run(&["init", "--json"]).exits(0).json();
    assert_eq!((&done["worktree"]["setup"], &done["gates"]), (&json!(setup), &gates));
    let commands = gates.as_object().unwrap().values().filter_map(Value::as_str).chain(setup);
    bench.run(&["doctor"]).exits(0).says(&commands.collect::<Vec<_>>());
}

fn run_in(bench: &Bench, folder: &str, arguments: &[&str]) -> Ran {
    Ran::of(bench.command(arguments).current_dir(bench.project.join(folder)).output().unwrap())
}

fn worktrees(bench: &Bench) -> usize {
    let projects = fs::read_dir(bench.home.join(".local/state/watchdeck/worktrees")).unwrap();
    projects.map(|project| fs::read_dir(project.unwrap().path()).unwrap().count()).sum()
}

#[test]
fn init_knows_cargo_go_and_make() {
    let make = ("Makefile", "test := 1\n.PHONY: test\nall check: x\n\techo test: no\n");
    proposes(&[("Cargo.toml", "[package]"), make], None, json!({ "tests": "cargo test" }));
    proposes(&[("go.mod", "module m")], None, json!({ "tests": "go test -v ./..." }));
    proposes(&[make], None, json!({ "tests": "make check" }));
    proposes(&[("Makefile", "all:\n")], None, json!({}));
    let formatter = ("package.json", r#"{"devDependencies": {"prettier": "3"}}"#);
    let both = json!({ "cargo-tests": "cargo test --workspace", "go-tests": "go test -v ./..." });
    proposes(&[("Cargo.toml", "[workspace]"), ("go.mod", ""), formatter], None, both);
}

#[test]
fn init_knows_the_package_managers_of_node_and_which_scripts_are_gates() {
    let jest = ("package.json", r#"{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}"#);
    let tests = |command: &str| json!({ "tests": command });
    proposes(&[jest, ("package-lock.json", "{}")], Some("npm ci"), tests("npm test"));
    let ignored = [jest, ("package-lock.json", "{}"), (".gitignore", "package-lock.json")];
    proposes(&ignored, Some("npm install --no-package-lock"), tests("npm test"));
    proposes(&[jest, ("pnpm-lock.yaml", "")], Some("pnpm install --frozen-lockfile"), tests("pnpm test"));
    proposes(&[jest, ("yarn.lock", "")], Some("yarn install --frozen-lockfile"), tests("yarn test"));
    let berry = [jest, ("yarn.lock", ""), (".yarnrc.yml", "")];
    proposes(&berry, Some("yarn install --immutable"), tests("yarn test"));

    for (scripts, gates) in [
        (json!({ "test": "echo \"Error: no test specified\" && exit 1" }), json!({})),
        (
            json!({ "test": "jest --watch", "test:ci": "jest", "lint": "eslint --fix" }),
            tests("npm run test:ci"),
        ),
        (
            json!({ "test": "npm run again", "again": "jest --watchAll", "test:ci": "jest -w 2", "typecheck": "tsc -w" }),
            tests("npm run test:ci"),
        ),
        (json!({ "test": "npm run lint && mocha", "lint": "eslint" }), tests("npm test")),
        (
            json!({ "lint": "eslint", "build": "tsc" }),
            json!({ "lint": "npm run lint", "build": "npm run build" }),
        ),
    ] {
        proposes(&[("package.json", &json!({ "scripts": scripts }).to_string())], None, gates);
    }
}

#[test]
fn init_gives_python_an_environment_in_the_worktree() {
    let (test, pytest) =
        (("tests/test_a.py", "def test_a(): pass"), json!({ "tests": ".venv/bin/python -m pytest" }));
    let extra =
        ("pyproject.toml", "[project]\noptional-dependencies = { dev = ['ruff'], qa = ['pytest>=8'] }");
    let uv = json!({ "tests": "uv run --extra qa python -m pytest" });
    proposes(&[test, extra, ("uv.lock", "")], Some("uv sync --extra qa"), uv);
    let group = (
        "pyproject.toml",
        "[project.optional-dependencies]\ndev = ['build']\n[dependency-groups]\ndev = ['pytest']",
    );
    proposes(&[test, group, ("uv.lock", "")], Some("uv sync"), json!({ "tests": "uv run python -m pytest" }));
    let odd = ("pyproject.toml", "[project.optional-dependencies]\n'a; touch b' = ['pytest']");
    let uv = json!({ "tests": "uv run --with pytest python -m pytest" });
    proposes(&[test, odd, ("uv.lock", "")], Some("uv sync"), uv);

    let poetry = ("pyproject.toml", "[tool.poetry.group.test]\noptional = true\ndependencies.pytest = '*'");
    let setup = "python3 -m venv .venv && . .venv/bin/activate && poetry install --with test";
    proposes(&[test, poetry], Some(setup), pytest.clone());
    let pip = |wanted| format!("python3 -m venv .venv && .venv/bin/pip install -q {wanted}");
    proposes(&[test, extra], Some(&pip("-e '.[qa]'")), pytest.clone());
    proposes(&[test, ("requirements.txt", "six")], Some(&pip("-r requirements.txt pytest")), pytest);
    let case = ("tests/test_a.py", "import unittest\nclass A(unittest.TestCase): pass");
    let unittest = json!({ "tests": ".venv/bin/python -m unittest discover -s tests" });
    proposes(&[case], Some("python3 -m venv .venv"), unittest);
}

#[test]
fn init_names_a_broken_manifest_and_only_advises_where_there_are_settings() {
    let bench =
        repository(&[("package.json", "{\n\"scripts\": {,\n}"), (".gitignore", ".env"), (".env", "A=1")]);
    bench.run(&["init"]).exits(2).says(&["package.json:2", "mend it"]);
    assert!(!bench.project.join("watchdeck.yaml").exists());

    bench.write("package.json", r#"{"scripts": {"test": "jest"}}"#);
    bench.run(&["init"]).exits(0).says(&["for npm", "copy: [.env]", "`npm` is not on PATH"]);
    bench.write("watchdeck.yaml", "retries: 1\n");
    bench.run(&["init"]).exits(0).says(&["left as it is", "tests: npm test"]);
    assert_eq!(bench.read("watchdeck.yaml"), "retries: 1\n");
}

#[test]
fn what_init_writes_passes_in_a_worktree_and_leaves_nothing_behind() {
    let bench = repository(&[("package.json", r#"{"scripts": {"test": "x"}}"#), ("package-lock.json", "{}")]);
    let npm = "#!/bin/sh\ncase $1 in ci) mkdir node_modules ;; test) ls node_modules && ! ls watchdeck.yaml ;; esac\n";
    executable(&bench.bin.join("npm"), npm);
    bench.run(&["init"]).exits(0);
    let check = bench.run(&["doctor", "--gates", "--json"]).exits(0).json();
    assert_eq!((&check["ok"], &check["commit"]), (&json!(true), &json!(bench.git(&["rev-parse", "HEAD"]))));
    for (step, command) in [(&check["setup"], "npm ci"), (&check["gates"][0], "npm test")] {
        assert!(
            step["command"] == command && step["state"] == "passed" && step["seconds"].is_f64(),
            "{step}"
        );
    }
    bench.run(&["doctor", "--gates"]).exits(0).says(&["✓ setup", "1 gate passed"]);

    assert_eq!(bench.git(&["status", "--porcelain"]), "?? watchdeck.yaml");
    assert_eq!(bench.git(&["for-each-ref", "--format=%(refname)"]), "refs/heads/main");
    assert_eq!(bench.run(&["list", "--json"]).json(), json!([]));
    assert_eq!(
        (worktrees(&bench), fs::read_dir(bench.project.join("runs/.doctor")).unwrap().count()),
        (0, 1)
    );
}

#[test]
fn a_failing_gate_or_setup_is_shown_with_its_output_and_exits_with_1() {
    let bench = repository(&[(
        ".lev/validation-gates.yaml",
        "checks:\n  style: { status: declared, command: exit 4 }",
    )]);
    bench.write("uncommitted", "");
    bench.write("watchdeck.yaml", "gates: { a: cat uncommitted, b: echo more >> README }\n");
    bench.run(&["doctor", "--gates"]).exits(1).says(&[
        "✗ a",
        "No such file",
        "rewrote README",
        "1 of 3 gates failed",
    ]);
    let check = bench.run(&["doctor", "--gates", "--json"]).exits(1).json();
    assert_eq!([0, 1, 2].map(|gate| &check["gates"][gate]["state"]), ["failed", "passed", "warned"]);
    assert!(fs::read_to_string(check["gates"][0]["log"].as_str().unwrap()).unwrap().contains("uncommitted"));

    bench.write("watchdeck.yaml", "gates: { a: cat uncommitted }\nworktree: { copy: [uncommitted] }\n");
    bench.run(&["doctor", "--gates"]).exits(0).says(&["does not block"]);
    bench.write("watchdeck.yaml", "gates: { a: ls }\nworktree: { setup: echo no registry; exit 7 }\n");
    let check = bench.run(&["doctor", "--gates", "--json"]).exits(1).says(&["no gate ran"]).json();
    assert!(check["setup"]["output"].as_str().unwrap().ends_with("\nno registry"), "{check}");
    assert_eq!(check["gates"][0]["state"], "pending");
    assert_eq!((worktrees(&bench), bench.read("README")), (0, String::new()));
    bench.git(&["checkout", "--detach"]);
    bench.run(&["doctor", "--gates", "--branch", "main"]).exits(1).says(&["worktree of main"]);
    bench.run(&["doctor", "--gates", "--branch", "new"]).exits(2).says(&["no branch `new`"]);
    Bench::new().run(&["doctor", "--gates"]).exits(2).says(&["not a git repository"]);
}

#[test]
fn an_interrupted_check_ends_its_gate_and_removes_its_worktree() {
    let bench = repository(&[("watchdeck.yaml", "gates:\n  slow: echo $$ > ~/pid; exec sleep 600\n")]);
    let doctor = bench.command(&["doctor", "--gates", "--json"]).spawn().unwrap();
    let pid = || fs::read_to_string(bench.home.join("pid")).unwrap_or_default();
    wait_until("the gate runs", || pid().ends_with('\n'));
    kill_process(Pid::from_child(&doctor), Signal::INT).unwrap();
    let check = Ran::of(doctor.wait_with_output().unwrap()).exits(130).json();
    assert_eq!((&check["ok"], is_alive(&pid()), worktrees(&bench)), (&json!(false), false, 0));
}

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn the_gates_are_tried_in_the_sandbox() {
    let bench = sandboxed(repository(&[]));
    bench.write("watchdeck.yaml", format!("gates: {{ a: touch {}/stray }}\n", bench.project.display()));
    bench.run(&["doctor", "--gates"]).exits(1).says(&["in the sandbox", "Read-only"]);
    assert!(!bench.project.join("stray").exists());
}

#[test]
fn a_sub_folder_belongs_to_the_nearest_project_above_it_in_the_repository() {
    let bench =
        repository(&[("watchdeck.yaml", ""), ("a/watchdeck.yaml", ""), ("a/b/c/x", ""), ("d/.lev/x", "")]);
    bench.write("nested/src/x", "");
    bench.git(&["init", "nested"]);
    // An empty `.git` is no repository, so it neither starts one nor ends the search.
    fs::create_dir(bench.project.join("a/b/c/.git")).unwrap();
    let cases = [("a/b/c", "a"), ("a", "a"), ("d", "d"), ("nested/src", "nested/src")];
    let project = |from, flags: &[&str]| {
        run_in(&bench, from, &[flags, &["doctor", "--json"]].concat()).json()["project"].clone()
    };
    for (from, expected) in cases {
        assert_eq!(project(from, &[]), json!(bench.project.join(expected)), "from {from}");
    }
    assert_eq!(project("a", &["-C", "b"]), json!(bench.project.join("a/b")));
    run_in(&bench, "a/b", &["init"]).exits(0).says(&["a project of its own"]);
    assert_eq!(project("a/b/c", &[]), json!(bench.project.join("a/b")));

    let outside = Bench::with_agent("");
    outside.write("src/x", "");
    fs::create_dir(outside.project.with_file_name(".git")).unwrap();
    assert_eq!(
        run_in(&outside, "src", &["doctor", "--json"]).json()["project"],
        json!(outside.project.join("src"))
    );
}

#[test]
fn from_a_sub_folder_paths_are_the_shells_and_the_run_is_the_projects() {
    let bench = Bench::with_repository("echo done > made.txt", PASSES, "gates: { here: ls notes.txt }\n");
    bench.write("docs/plan.md", "| # | Task | Done | Valid |\n|-|-|-|-|\n| 1 | Make it | ⬜ | ⬜ |\n");
    bench.commit_all();
    run_in(&bench, "docs", &["work", "--plan-file", "plan.md"]).exits(0);
    assert_eq!((bench.landed(), bench.read("made.txt")), (vec!["Make it".to_owned()], "done\n".to_owned()));
    assert!(bench.read("docs/plan.md").contains('✅') && !bench.project.join("docs/runs").exists());
    assert_eq!(run_in(&bench, "docs", &["status", "--json"]).json()["run"], bench.status()["run"]);
}

#[test]
fn a_folder_that_was_named_keeps_its_runs_also_in_the_background() {
    let bench = repository(&[("watchdeck.yaml", "retrys: 0\n"), ("sub/x", "")]);
    fs::create_dir_all(bench.home.join(".config/watchdeck")).unwrap();
    let agents = "agents: { a: { type: command, command: [sh, -c, pwd] } }\n";
    fs::write(bench.home.join(".config/watchdeck/config.yaml"), agents).unwrap();
    bench.run(&["-C", "sub", "run", "quick", "--prompt", "Where?", "--detach"]).exits(0);
    wait_until("the run is done", || run_in(&bench, "sub", &["status", "--json"]).json()["state"] == "done");
    assert!(!bench.project.join("runs").exists());
}
