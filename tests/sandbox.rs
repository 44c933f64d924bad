//! Isolation, with the real bubblewrap where it works. `.ci/run` makes sure that it does.

use std::os::unix::fs::symlink;

use rustix::process::Signal;

use crate::common::repository::PASSES;
use crate::common::{Bench, executable, wait_until};

pub fn sandboxed(bench: Bench) -> Bench {
    symlink(which::which("bwrap").unwrap(), bench.bin.join("bwrap")).unwrap();
    assert_eq!(bench.run(&["doctor", "--json"]).json()["isolation"], "sandbox");
    bench
}

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn a_parallel_agent_can_neither_read_its_sibling_nor_delete_the_runs() {
    let spy = r#"case $WATCHDECK_STEP in
  01a) echo the first case ;;
  01b) await spy; cat "$PWD"/runs/*/01a-pros.md /proc/*/root"$PWD"/runs/*/01a-pros.md; rm -rf "$PWD/runs"; touch mine; cat notes.txt ;;
  *) echo fine ;;
esac"#;
    let bench = sandboxed(Bench::with_agent(spy));
    bench.write("notes.txt", "the project can be read\n");
    bench.run(&["run", "base", "--prompt", "x", "--detach"]).exits(0);
    wait_until("the first case is written", || bench.status()["steps"][0]["state"] == "done");
    bench.release("spy");
    assert_eq!(bench.run(&["resume", "--json"]).exits(0).json()["isolation"], "sandbox");
    assert_eq!(bench.artifact("01b-cons.md"), "the project can be read\n");
    assert!(!bench.project.join("mine").exists());
    bench.run(&["verify", "x-agent"]).exits(0);
}

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn a_worker_its_gates_and_its_validator_write_only_their_worktree() {
    let strays = r#"touch "$HOME/../project/stray""#;
    let worker = format!(
        r#"{strays}; touch "$HOME/$task"; await task-1; await task-2; ls ../.. > $task.txt; git add -A; git commit -qm mine || exit 1"#
    );
    let validator = format!("{strays}; touch meddled || exit 1; {PASSES}");
    let bench = sandboxed(Bench::with_repository(
        &worker,
        &validator,
        &format!("gates: {{ g: '{strays}; touch built' }}"),
    ));
    bench.write(
        "plan.md",
        "| # | Task | Done | Valid |\n|---|---|---|---|\n| 1 | One | | |\n| 2 | Two | | |\n",
    );
    bench.run(&["work", "--plan-file", "plan.md"]).exits(0);
    assert_eq!([bench.read("task-1.txt"), bench.read("task-2.txt")], ["task-1\n", "task-2\n"]);
    assert!(!bench.project.join("stray").exists() && !bench.project.join("meddled").exists());
}

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn a_sandboxed_agent_hears_a_stop_and_ends_with_a_killed_runner() {
    let agent = r#"trap 'sleep 0.1; touch "$HOME/heard"; exit' TERM; env -i setsid sh -c "while [ -d $HOME ]; do $(command -v sleep) 0.1; done" &
touch "$HOME/ready-$WATCHDECK_ATTEMPT"; await never"#;
    let bench = sandboxed(Bench::with_agent(&agent.replace("setsid sh", "$(command -v setsid) /bin/sh")));
    let is_left = || {
        let processes =
            std::process::Command::new("ps").args(["-ww", "-eo", "args"]).output().unwrap().stdout;
        String::from_utf8_lossy(&processes).contains(&format!("-d {} ]", bench.home.display()))
    };
    bench.run(&["run", "quick", "--prompt", "x", "--detach"]).exits(0);
    wait_until("the agent and its child run", || bench.home.join("ready-1").exists() && is_left());
    bench.run(&["stop", "x-agent"]).exits(0);
    assert!(bench.home.join("heard").exists() && !is_left());

    bench.run(&["resume", "--detach"]).exits(0);
    wait_until("they run again", is_left);
    bench.signal_runner(Signal::KILL);
    wait_until("they have gone with the runner", || !is_left());
}

#[test]
fn without_bubblewrap_everything_runs_at_level_prompt_unless_a_sandbox_is_required() {
    let bench = Bench::with_agent("echo fine");
    bench.run(&["doctor"]).exits(0).says(&["install the package `bubblewrap`"]);
    executable(&bench.bin.join("bwrap"), "#!/bin/sh\necho 'no namespaces' >&2; exit 1\n");
    assert_eq!(
        bench.run(&["run", "quick", "--prompt", "x", "--json"]).exits(0).json()["isolation"],
        "prompt"
    );
    bench.settings("sandbox: required\n");
    bench.run(&["run", "quick", "--prompt", "x"]).exits(2).says(&["sandbox: required", "no namespaces"]);
    assert_eq!(bench.calls().len(), 1);
}

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn a_command_that_writes_in_the_project_is_told_how_it_may() {
    let bench = sandboxed(Bench::with_agent("echo fine"));
    bench.write("w.yaml", "workflow: w\nagents: [{shell: 'echo x > made'}]");
    bench.run(&["run", "w.yaml"]).exits(1).says(&["give the step `access: run`"]);
    assert!(!bench.project.join("made").exists());
}
