//! What keeps a long run and a large repository cheap: differences, prompts by reference, condensing and reuse.

use std::fs;
use std::process::Stdio;

use crate::common::replay::files;
use crate::common::repository::PASSES;
use crate::common::terminal::Terminal;
use crate::common::{Bench, executable, wait_until};

/// Each leg finds 40 kB. The judge is satisfied on leg 9.
fn long_river(condense: &str) -> Bench {
    Bench::with_agent(&format!(
        r#"leg=${{WATCHDECK_STEP%/*}}; leg=${{leg#leg-}}
case $WATCHDECK_ROLE/$leg in
  probe/*) printf '{{"summary": "s", "findings": ["fact %s %040000d"]}}' $leg 0 ;;
  steer/*) echo '{{"next_probe": "more"}}' ;;
  judge/9) echo '{{"sufficient": true, "reason": "r", "output": {{"kind": "answer", "content": "Yes"}}}}' ;;
  judge/*) echo '{{"sufficient": false, "reason": "r", "output": null}}' ;;
  condense/*) {condense} ;;
esac"#
    ))
}

fn stored_prompt(bench: &Bench, run: &str, key: &str) -> String {
    let logs = bench.run(&["logs", run, key, "--json"]).exits(0).json();
    fs::read_to_string(logs["prompt"].as_str().unwrap()).unwrap()
}

#[test]
fn a_long_journal_is_condensed_and_stored_once_and_every_prompt_can_be_had() {
    let bench = long_river("echo Short notes.");
    bench.run(&["river", "Why?"]).exits(0).says(&["too long for one prompt", "journal-condensed.md"]);
    let (journal, last) = (bench.artifact("journal.md"), bench.prompt("leg-9/judge"));
    assert!((1..=9).all(|leg| journal.contains(&format!("fact {leg} "))));
    assert!(last.contains("Short notes.") && last.contains("fact 9 ") && !last.contains("fact 1 "));
    assert!(!bench.calls().iter().any(|key| key.starts_with("condensed-2/")));
    // A finding is in its reply, the log, the journal and that one's difference, however many prompts quote it.
    let stored: usize = files(&bench.run_dir(), &["events.jsonl"]).values().map(Vec::len).sum();
    assert!(stored < 6 * journal.len(), "{stored}");

    let run = bench.run_dir().display().to_string();
    assert!(bench.run_dir().join(".run/steps/leg-1/probe/1/prompt.md").exists());
    for key in ["leg-5/judge", "leg-8/probe"] {
        assert!(!bench.run_dir().join(format!(".run/steps/{key}/1/prompt.md")).exists());
        assert!(stored_prompt(&bench, &run, key) == bench.prompt(key));
    }
    let mut terminal = Terminal::open(&bench, &["attach"]);
    terminal.wait_for("✓ done");
    terminal.press("k\rll");
    terminal.wait_for("You are the judge");

    fs::remove_file(bench.run_dir().join("journal.md")).unwrap();
    let fork = bench.run(&["fork", &run, "--at", "leg-9/judge", "--json"]).exits(0).json();
    let fork = fork["dir"].as_str().unwrap();
    assert!(fs::read_to_string(format!("{fork}/journal.md")).unwrap() == journal);
    assert!(stored_prompt(&bench, fork, "leg-4/judge") == bench.prompt("leg-4/judge"));
}

#[test]
fn a_journal_that_cannot_be_condensed_is_sent_whole() {
    let bench = long_river("exit 1");
    bench.settings("retries: 0\n");
    bench.run(&["river", "Why?"]).exits(0).says(&["is sent as it is"]);
    assert!((1..=9).all(|leg| bench.prompt("leg-9/judge").contains(&format!("fact {leg} "))));
}

const TWO_TASKS: &str =
    "| # | Dep | Task | Done | Valid |\n|-|-|-|-|-|\n| 1 | | One | | |\n| 2 | 1 | Two | | |\n";

#[test]
fn a_later_task_reuses_a_worktree_and_finds_nothing_of_the_last() {
    let worker = r#"ls -A > "$HOME/found-$task"; ls -i kept.txt >> "$HOME/inodes"; echo $task > $task.txt; touch built.tmp"#;
    let bench = Bench::with_repository(
        worker,
        &format!("touch stray.tmp; {PASSES}"),
        "gates: { g: 'touch gate.tmp' }",
    );
    bench.write("kept.txt", "untouched\n");
    bench.write(".gitignore", "*.tmp\n");
    bench.write("plan.md", TWO_TASKS);
    bench.commit_all();
    bench.run(&["work", "--plan-file", "plan.md"]).exits(0);
    let read = |name: &str| fs::read_to_string(bench.home.join(name)).unwrap();
    assert!(read("found-task-2").contains("task-1.txt") && !read("found-task-2").contains(".tmp"));
    let inodes = read("inodes");
    assert_eq!(inodes.lines().next(), inodes.lines().nth(1));
    assert_eq!(files(&bench.home.join(".local/state/watchdeck/worktrees"), &[]).len(), 0);
}

#[test]
fn a_worktree_is_not_reused_with_a_repository_or_a_mode_left_in_a_tracked_folder() {
    for left in ["git init --quiet src", "chmod 700 src"] {
        let gate = format!("[ ! -e src/.git ] && ls -ld src | grep -v '^drwx------' && {left}");
        let bench =
            Bench::with_repository("echo $task > $task.txt", PASSES, &format!("gates: {{ g: {gate:?} }}"));
        bench.write("src/kept.txt", "untouched\n");
        bench.write("plan.md", TWO_TASKS);
        bench.commit_all();
        bench.run(&["work", "--plan-file", "plan.md"]).exits(0);
        assert_eq!(bench.status()["tasks"][1]["attempts"], 1, "{left}");
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs lsof")]
fn a_shell_left_in_a_worktree_cannot_write_into_the_next_task() {
    let worker = r#"echo $task > $task.txt; pwd > "$HOME/at-$task"; await go-$task"#;
    let bench = Bench::with_repository(worker, PASSES, "");
    bench.write("plan.md", TWO_TASKS);
    bench.commit_all();
    let mut runner = bench.command(&["work", "--plan-file", "plan.md"]).spawn().unwrap();
    let place_of = |task: &str| {
        let read = || fs::read_to_string(bench.home.join(format!("at-{task}"))).unwrap_or_default();
        wait_until("the worker has started", || read().ends_with('\n'));
        read().trim().to_owned()
    };
    let mut shell = std::process::Command::new(bench.bin.join("sh"));
    shell.args(["-c", "read line; echo late > late.txt"]).current_dir(place_of("task-1")).env_clear();
    let mut shell = shell.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    fs::write(bench.home.join("go-task-1"), "").unwrap();
    place_of("task-2");
    shell.wait().unwrap();
    fs::write(bench.home.join("go-task-2"), "").unwrap();
    assert!(runner.wait().unwrap().success());
    assert!(bench.project.join("task-2.txt").exists() && !bench.project.join("late.txt").exists());
}

/// Runs two tasks, of which the second changes `package.json`, and gives what each one's gate and set-up found.
fn found_with(setup: &str, package: &str, more: &[(&str, &str)]) -> [String; 4] {
    let gate = "ls target/debug target/debug/.fingerprint; mkdir -p target/debug/.fingerprint/serde-1 target/debug/.fingerprint/shop-1; \
                touch target/debug/program node_modules/of-gate";
    let worker = r#"mkdir -p node_modules/forged target/debug/.fingerprint/serde-2; echo $task > $task.txt; [ $task = task-1 ] || echo 2 > package.json"#;
    let settings = format!("gates: {{ g: '{gate}' }}\nworktree: {{ setup: '{setup}' }}");
    let bench = Bench::with_repository(worker, PASSES, &settings);
    executable(&bench.bin.join("npm"), "#!/bin/sh\nls node_modules; mkdir -p node_modules/dep\n");
    bench.write(
        "Cargo.lock",
        "[[package]]\nname = 'serde'\nsource = 'registry'\n[[package]]\nname = 'shop'\n",
    );
    bench.write("package.json", "{}");
    bench.write(
        "package-lock.json",
        format!(r#"{{"packages": {{"": {{}}, "node_modules/dep": {package}}}}}"#),
    );
    bench.write(".gitignore", "target\nnode_modules\n");
    bench.write("plan.md", TWO_TASKS);
    for (name, text) in more {
        bench.write(name, text);
    }
    bench.commit_all();
    bench.run(&["work", "--plan-file", "plan.md"]).exits(0);
    [(1, "1"), (2, "1"), (1, "setup"), (2, "setup")].map(|(task, job)| {
        let output = bench.artifact(&format!(".run/shell/task-{task}/attempt-1/gates/{job}/output.md"));
        let lines = output.lines().filter(|line| !line.is_empty() && !line.contains([':', '$']));
        lines.collect::<Vec<_>>().join(" ")
    })
}

const FETCHED: &str = r#"{"integrity": "sha512-a"}"#;

#[test]
fn dependencies_from_the_untouched_branch_are_reused_and_nothing_else_that_was_built() {
    assert_eq!(found_with("npm install --no-audit", FETCHED, &[]), ["serde-1", "serde-1", "dep", ""]);
}

#[test]
fn dependencies_that_may_come_from_the_projects_files_start_cold() {
    let vendored = [(".cargo/config.toml", "[source.crates-io]\nreplace-with = 'vendored'\n")];
    let cases = [
        ("npm install", r#"{"integrity": "sha512-a", "hasInstallScript": true}"#),
        ("npm install", r#"{"resolved": "file:lib"}"#),
        ("npm install && ls notes.txt > /dev/null", FETCHED),
    ];
    for (setup, package) in cases {
        assert_eq!(found_with(setup, package, &vendored), [""; 4], "{setup}, {package}");
    }
}
