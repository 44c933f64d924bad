//! Judging a disturbed run by what the engine does not write: the agent's own ledger, git and the process table.

use std::collections::{BTreeSet, HashSet};
use std::fs;

use rustix::process::Pid;

use super::trial::{Kill, Trial};
use crate::common::Bench;
use crate::common::scenario::{CALL_TOKENS, EARLY_TOKENS, Upshot, finished};

/// Counts a run's runners from 0. All that one starts inherits it.
pub const LIFE: &str = "LIFE";

/// An agent notes its call. It, and a gate too, leaves a child in a new session.
pub const HOOK: &str = r#"[ "$WATCHDECK_ROLE" = gate ] || echo "$LIFE $WATCHDECK_STEP" >> "$HOME/ledger"
setsid sleep 300 < /dev/null > /dev/null 2>&1 &
"#;

pub struct Undisturbed {
    upshot: Upshot,
    steps: BTreeSet<String>,
}

impl Undisturbed {
    pub fn of(calm: &Trial) -> Self {
        let steps = ledger(&calm.bench).into_iter().map(|(_, key)| key).collect();
        let undisturbed = Self { upshot: Upshot::of(&calm.bench), steps };
        undisturbed.judge(calm, &[]);
        undisturbed
    }

    pub fn judge(&self, trial: &Trial, kills: &[Kill]) {
        let bench = &trial.bench;
        let left = processes(bench);
        assert!(left.is_empty(), "processes are left: {left:?}");

        let (calls, events) = (ledger(bench), bench.events());
        assert_eq!(calls.iter().map(|(_, key)| key.clone()).collect::<BTreeSet<_>>(), self.steps);
        let once: HashSet<_> = calls.iter().collect();
        assert_eq!(once.len(), calls.len(), "one runner called a step twice: {calls:?}");
        let mut reported = HashSet::new();
        for (life, kill) in kills.iter().enumerate() {
            assert!(events.starts_with(&kill.events), "the log lost events of runner {life}");
            let later: Vec<&str> = calls.iter().filter(|call| call.0 > life).map(|call| &*call.1).collect();
            let finished = finished(&kill.events);
            let again: Vec<_> = finished.iter().filter(|key| later.contains(key)).collect();
            assert!(again.is_empty(), "{again:?} had finished under runner {life}, and ran again");
            // This needs no log: a runner has only so many calls under way.
            let cut: Vec<_> =
                calls.iter().filter(|call| call.0 == life && later.contains(&&*call.1)).collect();
            assert!(cut.len() <= trial.scenario.width, "too many calls were made again: {cut:?}");

            let spending = kill.events.iter().filter(|event| event["event"] == "spending");
            let last_words = spending.filter(|event| !finished.contains(&event["key"].as_str().unwrap()));
            reported.extend(last_words.map(|event| event["seq"].as_u64()));
        }

        // Each step once, and what the calls that were cut short had reported by then.
        let spent = CALL_TOKENS * self.steps.len() as u64 + EARLY_TOKENS * reported.len() as u64;
        assert_eq!(bench.status()["tokens"], spent, "the spend");
        Upshot::of(bench).assert_is(&self.upshot);
        bench.run(&["verify", bench.run_dir().to_str().unwrap()]).exits(0);
    }
}

/// Each call of the agent, as its runner's life and its step.
fn ledger(bench: &Bench) -> Vec<(usize, String)> {
    let ledger = fs::read_to_string(bench.home.join("ledger")).unwrap();
    let calls = ledger.lines().map(|line| line.split_once(' ').unwrap());
    calls.map(|(life, key)| (life.parse().unwrap(), key.to_owned())).collect()
}

#[derive(Debug)]
pub struct Process {
    pub id: Pid,
    pub life: usize,
    /// Or a gate's.
    pub is_an_agents: bool,
}

/// The bench's runners and all that they started. A zombie has no environment, and so is not among them.
pub fn processes(bench: &Bench) -> Vec<Process> {
    let process = |entry: fs::DirEntry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let environment = fs::read_to_string(entry.path().join("environ")).ok()?;
        let variable = |name: &str| {
            environment.split('\0').find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
        };
        variable("HOME").filter(|home| bench.home.as_os_str() == *home)?;
        Some(Process {
            id,
            life: variable(LIFE)?.parse().ok()?,
            is_an_agents: variable("WATCHDECK_STEP").is_some(),
        })
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(process).collect()
}
