//! The runner is killed at each point of the transaction: before and after every call of git, an agent or a gate.
//! A seeded sample runs by default; `WATCHDECK_ALL_CRASHES=1` runs every point.

use std::fs;

use rustix::process::Signal;

use crate::common::repository::PASSES;
use crate::common::{Bench, executable, is_alive, wait_until};

const START: &[&str] = &["work", "--plan-file", "plan.md"];
const PLAN: &str = "| # | Dep | Task | Done | Valid |\n|-|-|-|-|-|\n| 1 | | One | | |\n| 2 | | Two | | |\n";
const SAMPLE: usize = 8;

/// Counts the points, and kills the runner, whose id is in its run's lock, at the chosen one.
const POINT: &str = r#"point() {
  echo "$1" >> "$HOME/points"
  read -r at < "$HOME/kill-at"
  if [ "$at" -gt 0 ] && [ "$(wc -l < "$HOME/points")" -ge "$at" ]; then
    for lock in "$HOME"/../project/runs/*/.run/lock; do
      [ -s "$lock" ] && mkdir "$HOME/killed" 2>/dev/null && kill -9 "$(cat "$lock")"
    done
  fi
  true
}
"#;

/// Two tasks side by side, so that the second lands on a branch that has moved.
fn bench(kill_at: usize) -> Bench {
    let around =
        |name: &str, body: &str| format!(". \"$HOME/point.sh\"; point {name}; {body}; point {name}-done");
    let bench = Bench::with_repository(
        &around("worker", "echo $task > $task"),
        &around("validator", PASSES),
        &format!("sandbox: off\ngates: {{ check: '{}' }}", around("gate", "true")),
    );
    bench.write("plan.md", PLAN);
    bench.commit_all();
    bench.write("notes.txt", "not committed");
    fs::write(bench.home.join("point.sh"), POINT).unwrap();
    fs::write(bench.home.join("kill-at"), format!("{kill_at}\n")).unwrap();
    fs::remove_file(bench.bin.join("git")).unwrap();
    let git = format!("'{}' \"$@\"; code=$?", which::which("git").unwrap().display());
    let wrapper = format!("#!/bin/sh\n{}; exit $code\n", around("\"git $*\"", &git));
    executable(&bench.bin.join("git"), &wrapper);
    bench
}

fn marked(bench: &Bench) -> Vec<String> {
    let plan = bench.read("plan.md");
    plan.lines()
        .filter(|row| row.contains('✅'))
        .map(|row| row.split('|').nth(3).unwrap().trim().to_owned())
        .collect()
}

/// Whether the runner was killed: a run may take fewer calls than another.
fn survives(point: usize) -> bool {
    let bench = bench(point);
    let was_killed = bench.run(START).code == -1;
    let (marks, landed) = (marked(&bench), bench.landed());
    assert!(
        marks.iter().all(|task| landed.contains(task)),
        "point {point}: {marks:?} marked, {landed:?} landed"
    );
    if was_killed {
        let resumed = bench.run(&["resume"]);
        assert_eq!(resumed.code, 0, "point {point}: {}", resumed.stderr);
    }
    let mut landed = bench.landed();
    landed.sort();
    assert_eq!([landed, marked(&bench)], [["One", "Two"]; 2], "point {point}");
    assert_eq!(
        bench.git(&["status", "--short", "--untracked-files=no"]),
        " M notes.txt\n M plan.md",
        "point {point}"
    );
    assert_eq!(bench.git(&["ls-files", "task-*"]), "task-1\ntask-2", "point {point}");
    assert_eq!(bench.git(&["branch", "--format=%(refname:short)"]), "main", "point {point}");
    assert_eq!(bench.git(&["ls-files", "--others", "*/reports/*.md"]).lines().count(), 6, "point {point}");
    assert_eq!(bench.read("notes.txt"), "not committed");
    bench.run(&["verify", bench.run_dir().to_str().unwrap()]).exits(0);
    was_killed
}

#[test]
fn a_runner_killed_at_any_point_lands_and_marks_each_task_exactly_once() {
    let whole = bench(0);
    whole.run(START).exits(0);
    let calls = fs::read_to_string(whole.home.join("points")).unwrap();
    let mut points: Vec<usize> = (1..=calls.lines().count()).collect();
    if std::env::var_os("WATCHDECK_ALL_CRASHES").is_none() {
        let landings =
            calls.lines().zip(1..).filter(|(call, _)| call.contains("read-tree -m")).map(|(_, point)| point);
        fastrand::Rng::with_seed(4).shuffle(&mut points);
        points = points.into_iter().take(SAMPLE).chain(landings).collect();
    }
    let kills: usize = std::thread::scope(|scope| {
        let share = |points: &[usize]| points.iter().filter(|&&point| survives(point)).count();
        let threads: Vec<_> = points
            .chunks(points.len().div_ceil(4))
            .map(|points| scope.spawn(move || share(points)))
            .collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    println!("killed at {kills} of {} points", points.len());
    assert!(kills * 2 > points.len());
}

#[test]
fn a_resume_waits_for_the_git_command_that_outlived_its_runner() {
    let bench = bench(0);
    let slow = r#"point() {
  case $1 in *"read-tree -m"*-done) ;; *"read-tree -m"*) mkdir "$HOME/killed" 2>/dev/null || return 0
    kill -9 $(cat "$HOME"/../project/runs/*/.run/lock); until [ -e "$HOME/go" ] || [ ! -d "$HOME" ]; do sleep 0.02; done
  esac
}"#;
    fs::write(bench.home.join("point.sh"), slow).unwrap();
    bench.run(START).exits(-1);
    bench.run(&["resume", "--detach"]).exits(0);
    wait_until("it waits", || {
        bench.status()["notices"].to_string().contains("git command of its last runner")
    });
    assert_eq!(bench.landed(), [""; 0]);
    bench.release("go");
    bench.run(&["resume"]).exits(0);
    assert_eq!((bench.landed().len(), marked(&bench).len()), (2, 2));
}

#[test]
fn a_resume_ends_the_gate_that_a_runner_left_before_any_step_had_started() {
    let gate = r#"[ -e ~/gate ] || { echo $$ > ~/new; mv ~/new ~/gate; sleep 300; }"#;
    let bench =
        Bench::with_repository("await go; touch made", PASSES, &format!("gates: {{ slow: '{gate}' }}"));
    bench.run(&["work", "Make it", "--detach"]).exits(0);
    wait_until("the gate runs on the base", || bench.home.join("gate").exists());
    bench.signal_runner(Signal::KILL);
    bench.run(&["resume", "--detach"]).exits(0);
    wait_until("the worker runs", || bench.calls().len() == 1);
    assert!(!is_alive(&fs::read_to_string(bench.home.join("gate")).unwrap()));
}
