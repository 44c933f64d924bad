//! No secret reaches anything that watchdeck writes or sends, and what lands is never altered.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::common::repository::PASSES;
use crate::common::{Bench, executable, wait_until};

/// Every secret below starts with this.
const MARK: &str = "zq7";

fn files_with_secrets(path: &Path) -> Vec<String> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_with_secrets(&entry.unwrap().path())).collect(),
        Err(_) => {
            let text = format!(
                "{}\n{}",
                path.display(),
                String::from_utf8_lossy(&fs::read(path).unwrap_or_default())
            );
            text.lines()
                .filter(|line| line.contains(MARK))
                .map(|line| format!("{}: {line}", path.display()))
                .collect()
        }
    }
}

#[test]
fn what_a_gate_or_an_agent_prints_of_any_secret_is_redacted_everywhere() {
    let settings = "gates: { leaks: 'leak; test ! -e try-1 || test -e try-2' }\nnotify: [tell]\n\
                    worktree: { copy: ['apps/*/.env.local'] }\n";
    let worker = "leak; leak >&2; touch try-$try; echo $PGPASSWORD > kept.txt";
    let mut bench = Bench::with_repository(worker, &format!("leak >&2; {PASSES}"), settings);
    let leak = format!(
        "#!/bin/sh\nenv; cat apps/web/.env.local {}/.env; echo zq7-in-a-url mysql://root:zq7-unknown@db/shop\n",
        bench.project.display()
    );
    executable(&bench.bin.join("leak"), &leak);
    executable(&bench.bin.join("tell"), "#!/bin/sh\ncat >> \"$HOME/prompts/told\"\n");
    bench.write(".gitignore", ".env*\n");
    bench.commit_all();
    bench.write(".env", "STRIPE=zq7abc123xyz789\nNODE_ENV=development\n");
    bench.write("apps/web/.env.local", "export SALT=\"zq7 copied value\"\n");
    bench.variables.push(("PGPASSWORD", "zq7-postgres".into()));
    bench.variables.push(("DATABASE_URL", "postgres://app:zq7-in-a-url@db/shop".into()));

    let ran = bench.run(&["work", "Use zq7-postgres well"]).exits(3);
    assert!(!ran.stdout.contains(MARK) && !ran.stderr.contains(MARK), "{ran:?}");
    bench.decide("secret", "approve", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.git(&["show", "main:kept.txt"]), "zq7-postgres");
    let mut leaks = files_with_secrets(&bench.project);
    leaks.retain(|leak| !["/.env", "/kept.txt:", "/.git/"].iter().any(|own| leak.contains(own)));
    leaks.extend(files_with_secrets(&bench.home.join("prompts")));
    assert_eq!(leaks, [""; 0]);
    let second = bench.prompt(bench.calls().iter().find(|key| key.contains("attempt-2")).unwrap());
    assert!(
        second.contains("NODE_ENV=development") && second.contains("postgres://app:[redacted]@db/shop"),
        "{second}"
    );
    bench.run(&["verify", "use-"]).exits(0);
}

#[test]
fn notes_and_a_secret_that_is_added_during_the_run_are_redacted() {
    let bench = Bench::with_agent("cat .env; echo Done.");
    bench.settings("worktree: { copy: [.env] }\n");
    bench.write(".env", "FIRST=zq7-the-first\n");
    bench.write("w.yaml", "workflow: w\nagents:\n- { skill: summarize, approve: true }\n- summarize\n");
    bench.run(&["run", "w.yaml", "--prompt", "Keep quiet", "--detach"]).exits(0);
    bench.wait_for_state("waiting");
    bench.write(".env", "FIRST=zq7-the-first\nSECOND=zq7-the-second\n");
    bench.run(&["steer", "keep", "zq7-the-first"]).exits(0);
    bench.decide("approve", "approve", "Log in with zq7-the-first");
    wait_until("it is done", || bench.status()["state"] == "done");
    assert_eq!(files_with_secrets(&bench.run_dir()), [""; 0]);
}

const PLANS: &str =
    r#"case $WATCHDECK_STEP in planner*) cat "$HOME/plan.json"; exit;; esac; echo order_events > q.txt"#;

fn propose(bench: &Bench, task: &str, verify: &str) {
    let tasks = json!({ "tasks": [{ "id": "a", "task": task, "verify": verify, "deps": [] }] });
    fs::write(bench.home.join("plan.json"), tasks.to_string()).unwrap();
}

#[test]
fn settings_and_what_the_operator_wrote_reach_tasks_and_gates_unaltered() {
    let bench = Bench::with_repository(PLANS, PASSES, "worktree: { copy: [.env.local] }\n");
    bench.write(".env", "QUEUE=order_events\nENTRY=src/main.py\nS3_BUCKET=shop-assets-live\n");
    bench.write(".gitignore", ".env.local\n");
    bench.commit_all();
    bench.write(".env.local", "TOPIC=new-order-feed\n");
    let task = "In src/main.py publish new-order-feed to shop-assets-live";
    propose(&bench, task, "`grep -q order_events q.txt`");
    let ran = bench.run(&["work", "Fill new-order-feed", "--plan"]).exits(3);
    assert!(!ran.stderr.contains("redacted"), "{ran:?}");
    bench.decide("plan", "approve", "");
    bench.run(&["resume"]).exits(0);
    assert_eq!(bench.landed(), [task]);
    assert!(bench.prompt("task-a/attempt-1/worker").contains(task));
    assert!(bench.artifact("plan.md").contains("grep -q order_events q.txt"));
}

#[test]
fn a_command_that_holds_the_mask_is_never_run_and_an_altered_task_is_told_of() {
    let mut bench = Bench::with_repository(PLANS, PASSES, "");
    bench.variables.push(("PGPASSWORD", "zq7-postgres".into()));
    propose(&bench, "Log in", "`grep -q zq7-postgres q.txt`");
    bench
        .run(&["work", "Use zq7-postgres", "--plan"])
        .exits(1)
        .says(&["agents see `[redacted]`", "holds a secret"]);
    propose(&bench, "Log in with zq7-postgres", "");
    bench.run(&["resume"]).exits(3).says(&["plan-1.md holds `[redacted]`"]);

    let gate = "gates: { masked: 'touch \"$HOME/ran\" [redacted]' }\n";
    let bench = Bench::with_repository("touch new", PASSES, gate);
    bench.run(&["work", "Add a file"]);
    assert!(bench.artifact(".run/events.jsonl").contains("was not run: it holds `[redacted]`"));
    assert!(bench.landed().is_empty() && !bench.home.join("ran").exists());
}

#[test]
fn short_passwords_and_those_of_copied_yaml_and_json_are_redacted() {
    let bench =
        Bench::with_agent("cat secrets.yml creds.json; . ./.env; echo $DB_PASSWORD zq7ab2c $A_PASSWORD");
    bench.settings("worktree: { copy: [.env, secrets.yml, creds.json] }\n");
    bench.write(".env", "DB_PASSWORD=zq7ab2\nA_PASSWORD=test\n");
    bench.write("secrets.yml", "db:\n  password: zq7-in-yaml\n");
    bench.write("creds.json", "{\"id\":\"shop\",\"api_key\":\"zq7-in-json\"}\n");
    bench.run(&["run", "quick", "--prompt", "Print"]).exits(0);
    assert_eq!(
        bench.artifact("FINAL-summary.md"),
        "db:\n  password: [redacted]\n{\"id\":\"shop\",\"api_key\":\"[redacted]\"}\n[redacted] zq7ab2c test\n"
    );
}
