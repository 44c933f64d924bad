//! A run obeys the operator, and only the operator, in whatever state it or its runner is.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;

use crate::common::repository::PASSES;
use crate::common::terminal::Terminal;
use crate::common::{BINARY, Bench, Ran, executable, is_alive, wait_until};
use crate::stalls::events;

const QUICK: &[&str] = &["run", "quick", "--prompt", "Obey me", "--detach"];
const RUN: &str = "obey";
const WAITS: &str = r#"echo $$ > "$HOME/pid"; mv "$HOME/pid" "$HOME/agent"; await go"#;
const APPROVAL: &str = "workflow: w\nagents:\n- { skill: summarize, approve: true }\n";

fn noted(bench: &Bench, name: &str) -> String {
    wait_until(name, || bench.home.join(name).exists());
    fs::read_to_string(bench.home.join(name)).unwrap()
}

fn runner_id(bench: &Bench) -> String {
    let lock = bench.run_dir().join(".run/lock");
    wait_until("the runner has named itself", || fs::read_to_string(&lock).unwrap().ends_with('\n'));
    fs::read_to_string(lock).unwrap().trim().to_owned()
}

fn suspend_runner(bench: &Bench) {
    bench.signal_runner(Signal::STOP);
    let stat = format!("/proc/{}/stat", runner_id(bench));
    wait_until("it is suspended", || fs::read_to_string(&stat).unwrap().contains(") T "));
}

fn outside(program: &str, arguments: &[&Path]) {
    assert!(Command::new(program).args(arguments).status().unwrap().success());
}

/// Settings for a `notify` program that keeps the message of the run's end in `~/end`.
fn notify_of_end(bench: &Bench) -> String {
    let script =
        "#!/bin/sh\ngrep '\"event\":\"end\"' > \"$HOME/told\" && mv \"$HOME/told\" \"$HOME/end\"\nexit 0\n";
    executable(&bench.bin.join("tell"), script);
    "notify: [tell]\n".to_owned()
}

#[track_caller]
fn assert_ends_for_its_folder(bench: &Bench, runner: &str) {
    let end: Value = serde_json::from_str(&noted(bench, "end")).unwrap();
    assert_eq!((&end["state"], &end["reason"]), (&"failed".into(), &"folder_gone".into()), "{end}");
    wait_until("the runner has left", || !is_alive(runner));
}

#[test]
fn git_clean_ends_the_run_and_its_agents_and_nothing_lands() {
    let bench = Bench::with_repository(&format!("touch new; {WAITS}"), PASSES, "notify: [tell]\n");
    notify_of_end(&bench);
    bench.run(&["work", "Add a file", "--detach"]).exits(0);
    let (agent, runner) = (noted(&bench, "agent"), runner_id(&bench));
    bench.git(&["clean", "-fdx"]);
    assert_ends_for_its_folder(&bench, &runner);
    assert!(!is_alive(&agent) && bench.landed().is_empty() && !bench.project.join("runs").exists());
}

#[test]
fn a_run_that_waits_or_sleeps_notices_that_its_folder_is_not_where_it_was() {
    let mishaps: [fn(&Path, &Path); 6] = [
        |run, _| fs::remove_dir_all(run).unwrap(),
        |run, _| fs::remove_file(run.join(".run/lock")).unwrap(),
        |run, away| fs::rename(run, away).unwrap(),
        |run, away| fs::rename(run.parent().unwrap(), away).unwrap(),
        |run, away| fs::rename(run.ancestors().nth(2).unwrap(), away).unwrap(),
        |run, away| {
            let copy = away.with_extension("copy");
            outside("cp", &[Path::new("-a"), run, &copy]);
            fs::rename(run, away).and_then(|()| fs::rename(copy, run)).unwrap();
        },
    ];
    for (index, mishap) in mishaps.into_iter().enumerate() {
        let (agent, event) =
            if index % 2 == 0 { ("echo fine", "idle") } else { ("exit 1", "attempt_failed") };
        let bench = Bench::with_agent(agent);
        bench.settings(&format!("retry_delay: 1h\n{}", notify_of_end(&bench)));
        bench.write("w.yaml", APPROVAL);
        bench.run(&["run", "w.yaml", "--prompt", "Obey me", "--detach"]).exits(0);
        wait_until(event, || !events(&bench, event).is_empty());
        let runner = runner_id(&bench);
        mishap(&bench.run_dir(), &bench.home.join("away"));
        assert_ends_for_its_folder(&bench, &runner);
        fs::create_dir_all(&bench.project).unwrap();
    }
}

#[test]
fn a_run_whose_folder_was_moved_says_so_and_resumes_in_its_new_place() {
    let bench = Bench::with_agent(&format!("{WAITS}; echo fine"));
    let runner = bench.command(&QUICK[..4]).spawn().unwrap();
    noted(&bench, "agent");
    fs::rename(bench.run_dir(), bench.project.join("runs/moved")).unwrap();
    Ran::of(runner.wait_with_output().unwrap()).exits(1).says(&["deleted, moved or replaced"]);
    bench.release("go");
    bench.run(&["resume", "moved"]).exits(0);
    bench.run(&["verify", "moved"]).exits(0);
}

#[test]
fn a_runner_hears_commands_after_their_folder_was_deleted() {
    let bench = Bench::with_agent(WAITS);
    bench.run(QUICK).exits(0);
    noted(&bench, "agent");
    fs::remove_dir(bench.run_dir().join(".run/commands")).unwrap();
    assert_eq!(bench.run(&["stop", RUN]).exits(0).stderr, "");
    assert_eq!(bench.status()["state"], "stopped");
}

const CHANGES: &[&str] = &[
    "resume obey --budget 0 --detach",
    "answer obey q1 approve",
    "steer obey more",
    "pause obey",
    "stop obey",
    "fork obey --at 01",
    "clean",
    "task obey 1 skip",
    "task obey 1 take",
    "review obey 1 accept",
    "run quick --prompt more",
    "panes --watch work",
    "",
];

#[test]
#[cfg_attr(not(has_sandbox), ignore = "needs bubblewrap")]
fn nothing_in_a_step_can_start_or_change_a_run_of_its_project() {
    for has_sandbox in [false, true] {
        let ways = ["W", "env -i W", "cd /; env -i W -C \"$project\""].map(|way| way.replace('W', BINARY));
        let tries =
            ways.iter().flat_map(|way| CHANGES.iter().map(move |change| format!("({way} {change}) 2>&1\n")));
        let script =
            format!("project=$PWD\n{}{BINARY} list > /dev/null && echo read", tries.collect::<String>());
        let bench = Bench::with_agent(&script);
        if has_sandbox {
            symlink(which::which("bwrap").unwrap(), bench.bin.join("bwrap")).unwrap();
        }
        bench.run(&[&QUICK[..4], &["--budget", "1M"]].concat()).exits(0);
        let said = bench.artifact("FINAL-summary.md");
        assert_eq!(said.matches("step or a gate cannot").count(), ways.len() * CHANGES.len(), "{said}");
        assert!(said.ends_with("read\n"));
        assert_eq!(events(&bench, "limited").len(), 1);
    }
}

#[test]
fn a_step_that_sheds_its_environment_and_its_parent_is_still_known() {
    let bench = Bench::with_agent(&format!("exec env -i {BINARY} pause obey"));
    bench.run(&QUICK[..4]).exits(1).says(&["cannot pause a run"]);
    assert!(events(&bench, "paused").is_empty());
}

#[test]
fn a_step_cannot_start_a_run_in_its_worktree() {
    let start = format!("{BINARY} run quick --prompt inner --budget 0 2>> \"$HOME/said\"");
    let worker = format!("case $WATCHDECK_STEP in task*) {start}; env -i {start}; touch new;; esac");
    let bench = Bench::with_repository(&worker, PASSES, "sandbox: off\n");
    bench.run(&["work", "Add a file"]).exits(0);
    let said = fs::read_to_string(bench.home.join("said")).unwrap();
    assert_eq!(said.matches("cannot start a run").count(), 2, "{said}");
}

#[test]
fn list_does_not_deny_a_run_that_it_cannot_read() {
    let bench = Bench::with_agent("echo fine");
    bench.run(&["list"]).exits(0).says(&["No runs yet"]);
    bench.run(&QUICK[..4]).exits(0);
    let (log, folder) = (bench.artifact(".run/events.jsonl"), bench.run_dir().join(".run"));
    fs::write(folder.join("events.jsonl"), log.replacen("\"format\":2", "\"format\":99", 1)).unwrap();
    fs::remove_file(folder.join("summary.json")).unwrap();
    assert_eq!(bench.run(&["list"]).exits(0).says(&["upgrade"]).stdout, "");
}

#[test]
fn a_gate_may_drive_a_scratch_project_and_notify_may_answer() {
    let scratch = Bench::with_agent("echo fine");
    scratch.write("w.yaml", APPROVAL);
    let there = format!("{BINARY} -C {}", scratch.project.display());
    let bench = Bench::with_repository("touch new", PASSES, "gates: { own: gate }\n");
    let gate = format!(
        "#!/bin/sh\nrun=$({there} run w.yaml --prompt scratch --json | sed 's/.*\"run\":\"\\([^\"]*\\)\".*/\\1/')\n\
         {there} answer $run q1 approve && {there} resume $run && ! {BINARY} -C {} stop add-a",
        bench.project.display()
    );
    executable(&bench.bin.join("gate"), &gate);
    bench.run(&["work", "Add a file"]).exits(0);
    assert_eq!((bench.landed().len(), &scratch.status()["state"]), (1, &"done".into()));

    executable(
        &scratch.bin.join("approve"),
        &format!("#!/bin/sh\nenv -i {BINARY} answer told q1 approve; exit 0"),
    );
    scratch.settings("notify: [approve]\n");
    scratch.run(&["run", "w.yaml", "--prompt", "Told to answer", "--wait"]).exits(0);
}

#[test]
fn a_suspended_runner_holds_up_no_command_and_is_stopped() {
    let bench = Bench::with_agent(WAITS);
    bench.run(QUICK).exits(0);
    let agent = noted(&bench, "agent");
    suspend_runner(&bench);
    bench.run(&["steer", RUN, "A note"]).exits(0).says(&["is suspended"]);
    bench.run(&["pause", RUN]).exits(0).says(&["is suspended"]);
    assert_eq!(bench.run(&["stop", RUN]).exits(0).stderr, "");
    assert_eq!((&bench.status()["state"], events(&bench, "steered").len()), (&"stopped".into(), 1));
    assert!(!is_alive(&agent));
}

#[test]
fn time_frozen_counts_towards_no_time_out_and_no_stall() {
    // The step freezes the runner itself, so that little time awake passes however busy the machine is.
    let freeze = "kill -STOP $PPID; sleep 9; kill -CONT $PPID; sleep 1";
    let limits = "step_timeout: 8s\nstale_minutes: 0.13\n";
    let step = Bench::with_agent(&format!("echo start; sleep 1; {freeze}"));
    step.settings(&format!("retries: 0\n{limits}"));
    let gate = Bench::with_repository(
        "touch new",
        PASSES,
        &format!("{limits}gates: {{ slow: '[ -e new ] || exit 0; {freeze}' }}\n"),
    );
    let runners = [step.command(&QUICK[..4]), gate.command(&["work", "Add a file"])]
        .map(|mut run| run.spawn().unwrap());
    runners.into_iter().for_each(|runner| drop(Ran::of(runner.wait_with_output().unwrap()).exits(0)));
    assert_eq!((events(&step, "stalled").len(), gate.calls().len(), gate.landed().len()), (0, 2, 1));
}

#[test]
fn stop_and_sigterm_end_a_run_whose_git_never_returns() {
    for (by_signal, state) in [(false, "stopped"), (true, "interrupted")] {
        let bench = Bench::with_repository("touch new; touch \"$HOME/hang\"", PASSES, "");
        let git = bench.bin.join("git");
        let real = fs::read_link(&git).unwrap();
        fs::remove_file(&git).unwrap();
        let hangs = r#"[ -e "$HOME/hang" ] && { echo $$ > "$HOME/pid"; mv "$HOME/pid" "$HOME/git"; exec sleep 600; }"#;
        executable(&git, &format!("#!/bin/sh\n{hangs}\nexec {} \"$@\"\n", real.display()));
        bench.run(&["work", "Obey me", "--detach"]).exits(0);
        let git = noted(&bench, "git");
        if by_signal {
            bench.signal_runner(Signal::TERM);
        } else {
            assert_eq!(bench.run(&["stop", RUN]).exits(0).stderr, "");
        }
        bench.wait_for_state(state);
        assert!(!is_alive(&git));
        fs::remove_file(bench.home.join("hang")).unwrap();
        bench.run(&["resume"]).exits(0);
        assert_eq!(bench.landed().len(), 1);
    }
}

#[test]
fn stop_and_sigterm_end_a_runner_whose_thread_is_stuck() {
    let benches = [(); 2].map(|()| {
        let bench = Bench::with_agent(WAITS);
        bench.run(QUICK).exits(0);
        noted(&bench, "agent");
        // Reading a pipe with no writer never returns.
        let pipe = bench.run_dir().join(".run/commands/0.json");
        let runner = runner_id(&bench);
        outside("mkfifo", &[&pipe]);
        let place = format!("/proc/{runner}/wchan");
        wait_until("it is stuck", || {
            fs::read_to_string(&place)
                .is_ok_and(|place| ["partner", "fifo"].iter().any(|word| place.contains(word)))
        });
        fs::remove_file(pipe).unwrap();
        bench
    });
    benches[0].signal_runner(Signal::TERM);
    benches[1].run(&["stop", RUN]).exits(0).says(&["was killed"]);
    for (bench, state) in benches.iter().zip(["interrupted", "stopped"]) {
        bench.wait_for_state(state);
        assert!(!is_alive(&noted(bench, "agent")));
    }
}

#[test]
fn a_runner_whose_output_nobody_reads_still_obeys() {
    let bench = Bench::with_agent(WAITS);
    let (unread, mut full) = std::io::pipe().unwrap();
    let mut runner = bench.command(&QUICK[..4]).stderr(full.try_clone().unwrap()).spawn().unwrap();
    noted(&bench, "agent");
    rustix::io::ioctl_fionbio(&full, true).unwrap();
    while std::io::Write::write(&mut full, b"x").is_ok() {}
    rustix::io::ioctl_fionbio(&full, false).unwrap();
    for command in [&["steer", RUN, "A note"][..], &["pause", RUN], &["stop", RUN]] {
        assert_eq!(bench.run(command).exits(0).stderr, "");
    }
    drop(unread);
    assert_eq!(runner.wait().unwrap().code(), Some(4));
}

#[test]
fn sigterm_ends_a_night_that_waits_for_a_retry() {
    let bench = Bench::with_repository("exit 1", PASSES, "retry_delay: 1h\n");
    bench.write("watchdeck.yaml", bench.read("watchdeck.yaml").replace("retries: 0", "retries: 1"));
    bench.write("docs/specs/a.md", "---\nstatus: ready\n---\n# Add a file\n\nAdd it.\n");
    bench.commit_all();
    bench.run(&["autodev", "--detach"]).exits(0);
    wait_until("the worker has failed", || !events(&bench, "attempt_failed").is_empty());
    bench.signal_runner(Signal::TERM);
    bench.wait_for_state("interrupted");
}

#[test]
#[cfg_attr(not(has_namespaces), ignore = "needs user namespaces")]
fn a_run_its_followers_and_the_console_work_with_no_inotify_left() {
    let unshare = which::which("unshare").unwrap_or_default();
    for limit in ["watches", "instances"] {
        let bench = Bench::with_agent("echo First words.; await go; echo Last words.");
        bench.write("w.yaml", APPROVAL);
        // A user namespace has limits of its own.
        let script = format!("echo 0 > /proc/sys/user/max_inotify_{limit} && exec {BINARY} \"$@\"");
        let limited = ["--map-root-user", "sh", "-c", &script, "sh"];
        let command = |arguments: &[&str]| {
            let mut command = Command::new(&unshare);
            command
                .args(limited)
                .args(arguments)
                .current_dir(&bench.project)
                .env_clear()
                .envs(bench.environment());
            command.output().map(Ran::of)
        };
        if !command(&["--version"]).is_ok_and(|ran| ran.code == 0) {
            return assert!(std::env::var_os("CI").is_none(), "user namespaces must work in CI");
        }
        let start = [&limited[..], &["run", "w.yaml", "--prompt", "Obey me"]].concat();
        let console = Terminal::running(&bench, unshare.to_str().unwrap(), &start);
        console.wait_for("First words.");
        bench.release("go");
        console.wait_for("1 needs you");
        assert_eq!(command(&["answer", RUN, "q1", "approve"]).unwrap().exits(0).stderr, "");
        console.wait_for("✓ done");
    }
}

#[test]
fn a_log_from_a_newer_release_says_so_and_is_left_alone() {
    let bench = Bench::with_agent("exit 1");
    bench.run(&QUICK[..4]).exits(1);
    let path = bench.run_dir().join(".run/events.jsonl");
    let log = fs::read_to_string(&path).unwrap();
    let (earlier, last) = log.trim_end().rsplit_once('\n').unwrap();
    for (old, new) in [("\"closed\"", "\"hibernated\""), ("\"failed\"", "\"hibernating\"")] {
        let newer = format!("{earlier}\n{}\n", last.replace(old, new));
        fs::write(&path, &newer).unwrap();
        for verb in ["status", "resume", "logs", "brief", "stop"] {
            let ran =
                bench.run(&[verb, RUN]).exits(2).says(&["needs a newer watchdeck", "hibernat", "upgrade"]);
            assert!(!ran.stderr.contains("damaged"));
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), newer);
    }
    Terminal::open(&bench, &[]).wait_for("too new");

    // The next line does not vouch for this one.
    fs::write(&path, log.replace("\"started\"", "\"begun\"") + "\n").unwrap();
    bench.run(&["status", RUN]).exits(2).says(&["damaged"]);
}
