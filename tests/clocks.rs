//! A clock that jumps, through libfaketime. Only the time of day moves, and timers do not: so a jump forward is
//! also what a laptop sees when it wakes.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;

use crate::common::repository::PASSES;
use crate::common::terminal::Terminal;
use crate::common::{Bench, wait_until};

const QUICK: &[&str] = &["run", "quick", "--prompt", "x", "--detach"];

/// A bench whose programs all read the time with the offset in `~/clock`.
struct Jumpy {
    bench: Bench,
    /// Owns the shared memory, of which each program would otherwise leave its own behind.
    keeper: Child,
}

impl Jumpy {
    fn new(mut bench: Bench) -> Self {
        let mut faketime = Command::new("faketime");
        faketime.args(["-m", "-f", "+0", "sh", "-c", r#"echo "$LD_PRELOAD"; echo "$FAKETIME_SHARED"; cat"#]);
        let mut keeper = faketime.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let values = BufReader::new(keeper.stdout.take().unwrap()).lines().map(|line| line.unwrap().into());
        bench.variables.extend(["LD_PRELOAD", "FAKETIME_SHARED"].into_iter().zip(values));
        bench.variables.push(("FAKETIME_TIMESTAMP_FILE", bench.home.join("clock")));
        let switches = ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"];
        bench.variables.extend(switches.map(|name| (name, "1".into())));
        let jumpy = Self { bench, keeper };
        jumpy.set("+0");
        jumpy
    }

    fn set(&self, offset: &str) {
        fs::write(self.bench.home.join("next"), offset).unwrap();
        fs::rename(self.bench.home.join("next"), self.bench.home.join("clock")).unwrap();
    }

    fn wait_for_event(&self, kind: &str) {
        wait_until(kind, || self.bench.events().iter().any(|event| event["event"] == kind));
    }

    fn kill_runner(&self) {
        self.bench.signal_runner(Signal::KILL);
        wait_until("the runner is gone", || self.bench.status()["state"] != "running");
    }
}

impl Drop for Jumpy {
    fn drop(&mut self) {
        self.bench.variables.clear();
        let _ = self.keeper.wait();
    }
}

/// Runs that wait for `seconds`, each with the event that says so: for a tick, a retry and a usage limit.
fn waiting(seconds: u32) -> [(Jumpy, &'static str); 3] {
    let night = Jumpy::new(Bench::with_repository("touch $task", PASSES, ""));
    for name in ["a", "b"] {
        night.bench.write(&format!("docs/specs/{name}.md"), format!("---\nstatus: ready\n---\n# {name}\n"));
    }
    night.bench.run(&["autodev", &format!("{seconds}s"), "--max-entities", "1", "--detach"]).exits(0);

    let retry = Jumpy::new(Bench::with_agent("[ $WATCHDECK_ATTEMPT != 1 ] && echo fine"));
    retry.bench.settings(&format!("retry_delay: {seconds}s\n"));
    retry.bench.run(QUICK).exits(0);

    let limit = Jumpy::new(Bench::with_agent(&format!(
        r#"[ $WATCHDECK_ATTEMPT = 1 ] || {{ echo '{{"type":"result","is_error":false,"result":"fine"}}'; exit; }}
echo '{{"type":"rate_limit_event","rate_limit_info":{{"status":"rejected","resetsAt":'$(($(date +%s) + {seconds}))'}}}}'
echo '{{"type":"result","is_error":true,"api_error_status":429,"api_error":"usage_limit_reached","result":"limit"}}'"#
    )));
    limit.bench.write("watchdeck.yaml", "agents: { c: { type: claude, command: [./agent.sh] } }\n");
    limit.bench.run(QUICK).exits(0);
    [(night, "sleeping"), (retry, "attempt_failed"), (limit, "parked")]
}

#[test]
#[cfg_attr(not(has_faketime), ignore = "needs faketime")]
fn a_wait_ends_when_a_laptop_wakes_after_its_time() {
    let runs = waiting(3600);
    for (jumpy, event) in &runs {
        jumpy.wait_for_event(event);
        jumpy.set("+2h");
    }
    runs.iter().for_each(|(jumpy, _)| jumpy.bench.wait_for_state("done"));
}

#[test]
#[cfg_attr(not(has_faketime), ignore = "needs faketime")]
fn after_the_stop_time_nothing_starts_and_a_resume_goes_on() {
    for (mode, time) in [("--fail-fast", "07:00"), ("--continuous", "7am"), ("--watch", "7:00")] {
        let jumpy = Jumpy::new(Bench::with_repository("await go; touch $task", PASSES, ""));
        let bench = &jumpy.bench;
        for name in ["a", "b"] {
            bench.write(&format!("docs/specs/{name}.md"), format!("---\nstatus: ready\n---\n# {name}\n"));
        }
        bench.run(&["autodev", "0", mode, "--max-workers", "1", "--stop-at", time, "--detach"]).exits(0);
        wait_until("a worker has started", || !bench.calls().is_empty());
        jumpy.set("+25h");
        bench.release("go");
        bench.wait_for_state("stopped");
        assert_eq!(
            (bench.status()["reason"].as_str(), bench.landed()),
            (Some("time_limit"), vec!["a".into()])
        );
        bench.run(&["resume", "--detach"]).exits(0);
        wait_until("the other plan has landed", || bench.landed().len() == 2);
        if mode == "--watch" {
            jumpy.set("+50h");
        }
        bench.wait_for_state(if mode == "--watch" { "stopped" } else { "done" });
    }
}

#[test]
#[cfg_attr(not(has_faketime), ignore = "needs faketime")]
fn a_clock_that_is_set_back_lengthens_no_wait_with_or_without_a_runner() {
    for is_killed in [false, true] {
        let runs = waiting(4);
        for (jumpy, event) in &runs {
            jumpy.wait_for_event(event);
            jumpy.set("-400d");
            if is_killed {
                jumpy.kill_runner();
                jumpy.bench.run(&["resume", "--detach"]).exits(0);
            }
        }
        for (Jumpy { bench, .. }, _) in &runs {
            bench.wait_for_state("done");
            bench.run(&["verify", bench.run_dir().to_str().unwrap()]).exits(0);
        }
    }
}

#[test]
#[cfg_attr(not(has_faketime), ignore = "needs faketime")]
fn a_step_neither_times_out_nor_stalls_over_a_jump_and_no_span_is_turned_around() {
    for offset in ["+400d", "-400d"] {
        let jumpy = Jumpy::new(Bench::with_agent("echo First words.; await go; echo Last."));
        let bench = &jumpy.bench;
        bench.settings("retries: 0\nstep_timeout: 10m\nstale_minutes: 1\n");
        let terminal = Terminal::open(bench, &QUICK[..4]);
        terminal.wait_for("First words.");
        jumpy.set(offset);
        bench.run(&["steer", "x-agent", "This wakes the runner."]).exits(0);
        bench.release("go");
        terminal.wait_for("✓ done");
        assert!(bench.events().iter().all(|event| event["event"] != "stalled"));
        assert_eq!(bench.calls().len(), 1);

        // 400 days are 9600 hours.
        let shown = [terminal.text(), bench.run(&["brief"]).stdout, bench.run(&["status"]).stdout].concat();
        assert_eq!(shown.contains("9600:") || shown.contains("9599:"), offset == "+400d", "{shown}");
    }
}

#[test]
#[cfg_attr(not(has_faketime), ignore = "needs faketime")]
fn the_latest_run_is_the_one_that_was_started_last() {
    let jumpy = Jumpy::new(Bench::with_agent("echo fine"));
    for (offset, title) in
        [("+0", "First"), ("-1h", "Second"), ("+400d", "Third"), ("+0", "Fourth"), ("+500d", "Fifth")]
    {
        jumpy.set(offset);
        jumpy.bench.run(&["run", "quick", "--prompt", title]).exits(0);
        assert_eq!(jumpy.bench.status()["title"], title);
    }
    // With a clock that stands still, a name is not used twice.
    jumpy.set("2020-02-02 02:02:02");
    let folders = [(); 2]
        .map(|()| jumpy.bench.run(&["run", "quick", "--prompt", "Same", "--json"]).json()["run"].clone());
    assert_eq!(folders, ["20200202_020202_same-agent-run", "20200202_020202_same-agent-run-2"]);
}
