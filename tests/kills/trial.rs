//! One run through the lives of its runners, with an operator who answers each question once, as it appears.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use super::evidence::{HOOK, LIFE, processes};
use super::moments::Moment;
use crate::common::scenario::{Scenario, finished, operator};
use crate::common::{Bench, PATIENCE, Ran};

const GLANCE: Duration = Duration::from_micros(500);

pub struct Trial<'a> {
    pub scenario: &'a Scenario,
    pub bench: Bench,
    /// When it began, and when each event was first seen.
    pub sightings: Vec<Instant>,
    moments: Vec<Option<Moment>>,
    /// The bytes of the log that have been seen.
    read: u64,
    answers: Vec<Child>,
    lagging: Vec<JoinHandle<()>>,
}

/// A SIGKILL that a living runner died of.
pub struct Kill {
    /// The log as it was left.
    pub events: Vec<Value>,
    /// It had not started a step yet, and had a runner before it.
    pub was_resuming: bool,
    pub was_in_git: bool,
}

impl Kill {
    fn count(&self, kind: &str) -> usize {
        self.events.iter().filter(|event| event["event"] == kind).count()
    }

    pub fn was_in_a_call(&self) -> bool {
        let (finished, own) = (finished(&self.events), self.events.iter().rev());
        let mut own = own.take_while(|event| event["event"] != "opened");
        let is_cut = |event: &Value| {
            event["event"] == "started" && !finished.contains(&event["key"].as_str().unwrap())
        };
        !self.was_resuming && own.any(is_cut)
    }

    pub fn was_asking(&self) -> bool {
        self.count("asked") > self.count("answered")
    }
}

impl<'a> Trial<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        let bench = scenario.bench();
        bench.hook(HOOK);
        let (moments, answers, lagging) = Default::default();
        Self { scenario, bench, sightings: vec![Instant::now()], moments, read: 0, answers, lagging }
    }

    /// Starts or resumes the run, and kills the runner at `moment`. `None` if the run was done first.
    pub fn live(&mut self, moment: Option<Moment>) -> Option<Kill> {
        let (life, resumes) = (self.moments.len(), self.bench.log().is_some());
        self.moments.push(moment);
        let said = File::options().create(true).append(true).open(self.bench.home.join("said")).unwrap();
        let mut command = self.bench.command(if resumes { &["resume"] } else { self.scenario.start });
        command.arg("--wait").env(LIFE, life.to_string()).stdout(said.try_clone().unwrap()).stderr(said);
        let (mut runner, began) = (command.spawn().unwrap(), Instant::now());

        let (mut due, mut has_worked, mut gits) = (None, false, Vec::new());
        let ended = loop {
            if self.follow() && !std::mem::replace(&mut has_worked, true) && life > 0 {
                let of_agents = processes(&self.bench).into_iter().filter(|process| process.is_an_agents);
                let stale: Vec<_> = of_agents.filter(|process| process.life < life).collect();
                assert!(stale.is_empty(), "a resume started work beside {stale:?}");
            }
            if let Some(moment) = moment.filter(|moment| self.sightings.len() > moment.events) {
                due.get_or_insert(Instant::now() + moment.delay);
            }
            if due.is_some_and(|due| due <= Instant::now()) {
                gits = gits_of(runner.id());
                runner.kill().unwrap();
                break runner.wait().unwrap();
            }
            if let Some(ended) = runner.try_wait().unwrap() {
                break ended;
            }
            assert!(began.elapsed() < PATIENCE, "the run hangs");
            thread::sleep(GLANCE);
        };
        let Some(moment) = moment.filter(|_| ended.signal() == Some(Signal::KILL.as_raw())) else {
            assert!(ended.success(), "the runner ended with {ended}");
            self.follow();
            self.lagging.drain(..).for_each(|lag| lag.join().unwrap());
            self.answers
                .drain(..)
                .for_each(|answer| drop(Ran::of(answer.wait_with_output().unwrap()).exits(0)));
            return None;
        };
        for &git in gits.iter().filter(|&&git| kill_process(git, Signal::STOP).is_ok()) {
            self.lagging.push(thread::spawn(move || {
                thread::sleep(moment.git_lag);
                let _ = kill_process(git, Signal::CONT);
            }));
        }
        has_worked |= self.follow();
        Some(Kill {
            events: self.bench.events(),
            was_resuming: resumes && !has_worked,
            was_in_git: !gits.is_empty(),
        })
    }

    /// Reads the new events and answers the questions among them. Says whether a step was started.
    fn follow(&mut self) -> bool {
        let Some(log) = self.bench.log() else { return false };
        let (mut file, mut line, mut started) =
            (BufReader::new(File::open(&log).unwrap()), Vec::new(), false);
        file.seek(SeekFrom::Start(self.read)).unwrap();
        while file.read_until(b'\n', &mut line).is_ok() && line.ends_with(b"\n") {
            let event: Value = serde_json::from_slice(&line).unwrap();
            self.read += std::mem::take(&mut line).len() as u64;
            self.sightings.push(Instant::now());
            started |= event["event"] == "started";
            if event["event"] == "asked" {
                let (run, (choice, note)) =
                    (log.ancestors().nth(2).unwrap().to_str().unwrap(), operator(&event));
                let answer = ["answer", run, event["id"].as_str().unwrap(), choice, "--note", note];
                self.answers.push(self.bench.command(&answer).spawn().unwrap());
            }
        }
        started
    }
}

impl Drop for Trial<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            let said = fs::read_to_string(self.bench.home.join("said")).unwrap_or_default();
            println!("{} was killed at {:?}\n{said}", self.scenario.name, self.moments);
            for process in processes(&self.bench) {
                let _ = kill_process(process.id, Signal::KILL);
            }
        }
    }
}

/// The git commands that the process is waiting for.
fn gits_of(parent: u32) -> Vec<Pid> {
    let children = fs::read_to_string(format!("/proc/{parent}/task/{parent}/children")).unwrap_or_default();
    // The script that lands a commit starts by defining `git()`.
    let starts = ["git\0", "/bin/sh\0-c\0git()"];
    let is_git = |id: &&str| {
        fs::read_to_string(format!("/proc/{id}/cmdline"))
            .is_ok_and(|line| starts.iter().any(|start| line.starts_with(start)))
    };
    children.split_whitespace().filter(is_git).filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}
