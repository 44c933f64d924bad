//! Running gates on a commit.

use std::fs::File;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::MutexGuard;

use super::TaskRunner;
use super::report_files::{self, Junit};
use super::setup::setup_key;
use crate::engine::{CommandResult, Interrupt, Scope};
use crate::formats::gates::Gate;
use crate::formats::test_report::TestReport;
use crate::store::fact::{GateRun, GateState};
use crate::text::one_line;
use crate::workspace::{Purpose, Worktree, off_thread};

/// Stands in for the gates when the change breaks the setup.
pub const SETUP: &str = "worktree.setup";
/// Between tries for the lock that another run's exclusive gate holds.
const LOCK_PAUSE: Duration = Duration::from_millis(200);
const MOST_REWRITES: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GateResult {
    pub id: String,
    pub blocks: bool,
    #[serde(flatten)]
    pub ran: CommandResult,
    /// The tracked files that it changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewrote: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestReport>,
    /// Why its JUnit files say nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unreported: Option<String>,
    /// Its output, named from the run folder.
    #[serde(default)]
    pub log: Option<String>,
}

impl GateResult {
    pub fn blocks_landing(&self) -> bool {
        self.blocks && self.ran.failure.is_some()
    }

    pub fn markdown(&self) -> String {
        let verdict = match (&self.ran.failure, self.blocks) {
            (None, _) => "passed".to_owned(),
            (Some(failure), true) => format!("failed: it {failure}"),
            (Some(failure), false) => format!("warns, and does not block: it {failure}"),
        };
        format!("## Gate `{}` {verdict}\n\n{}", self.id, self.output())
    }

    /// Indented, since a fence could be closed by the output itself.
    pub fn output(&self) -> String {
        self.ran.tail.lines().map(|line| format!("    {line}\n")).chain(["\n".to_owned()]).collect()
    }
}

pub fn setup_failure(scope: &Scope, key: &str, ran: CommandResult) -> GateResult {
    let log = Some(scope.command_log(&setup_key(key)));
    GateResult {
        id: SETUP.to_owned(),
        blocks: true,
        ran,
        rewrote: Vec::new(),
        tests: None,
        unreported: None,
        log,
    }
}

/// The gates as the operator sees them when `done` have run and the next one is running.
pub fn progress(scope: &Scope, key: &str, gates: &[Gate], done: &[GateResult]) -> Vec<GateRun> {
    if done.first().is_some_and(|first| first.id == SETUP) {
        return setup_run(scope, key, GateState::Failed);
    }
    let run = |(index, gate): (usize, &Gate)| {
        let state = match done.get(index) {
            Some(checked) if checked.blocks_landing() => GateState::Failed,
            Some(checked) if checked.ran.failure.is_some() => GateState::Warned,
            Some(_) => GateState::Passed,
            None if index == done.len() => GateState::Running,
            None => GateState::Pending,
        };
        GateRun { id: gate.id.clone(), state, log: scope.command_log(&gate_key(key, index)) }
    };
    gates.iter().enumerate().map(run).collect()
}

/// The set-up for the gates or the worker of `key`, as the operator sees it.
pub fn setup_run(scope: &Scope, key: &str, state: GateState) -> Vec<GateRun> {
    vec![GateRun { id: SETUP.to_owned(), state, log: scope.command_log(&setup_key(key)) }]
}

pub fn gate_key(key: &str, index: usize) -> String {
    format!("{key}/{}", index + 1)
}

impl TaskRunner<'_> {
    /// Runs `gates` on a change, as they would run in a fresh clone of `commit`.
    pub(super) async fn gate_change(
        &self,
        key: &str,
        worktree: &Worktree,
        commit: &str,
        gates: &[Gate],
        before_each: impl Fn(&[GateResult]) -> Result<(), Interrupt>,
    ) -> Result<Vec<GateResult>, Interrupt> {
        if let Some(ran) = self.set_up(worktree, key, commit).await? {
            return Ok(vec![setup_failure(self.scope, key, ran)]);
        }
        let mut checked = self.run_gates(key, worktree, commit, gates, before_each).await?;
        for gate in &mut checked {
            // It has then judged other files than those that would land.
            gate.rewrote.retain(|path| !self.usual_rewrites.borrow().contains(path));
            if !gate.rewrote.is_empty() && gate.ran.failure.is_none() {
                let files = one_line(&gate.rewrote.join(", "), 400);
                gate.ran.failure = Some(format!("rewrote {files}; run it yourself, and keep what it writes"));
            }
        }
        // What the gates left behind is nobody's work.
        if !gates.is_empty() && worktree.is_ready() {
            worktree.remove_strays().await?;
        }
        Ok(checked)
    }

    /// Runs all of `gates`, so that the worker hears of every failure at once. Each finds the files of `commit`.
    pub(super) async fn run_gates(
        &self,
        key: &str,
        worktree: &Worktree,
        commit: &str,
        gates: &[Gate],
        before_each: impl Fn(&[GateResult]) -> Result<(), Interrupt>,
    ) -> Result<Vec<GateResult>, Interrupt> {
        self.refuse_checkout_reads(worktree, gates).await?;
        let mut done = Vec::new();
        for (index, gate) in gates.iter().enumerate() {
            before_each(&done)?;
            let turn = if gate.exclusive { Some(self.exclusive_turn().await?) } else { None };
            let command = gate.to_run().unwrap_or_default();
            let junit = gate.junit.as_ref().map(|glob| Junit::before_gate(&worktree.project(), glob));
            let ran = self
                .scope
                .command(
                    &gate_key(key, index),
                    command,
                    Some(worktree.workdir_for(Purpose::Gate(gate.junit.clone()), commit)),
                )
                .await?;
            drop(turn);
            let log = self.scope.command_log(&gate_key(key, index));
            let output = self.scope.run.folder.join(&log);
            let read = move |_: &_| {
                Ok(junit.map_or_else(|| Ok(report_files::of_output(&output)), |junit| junit.read().map(Some)))
            };
            let (tests, unreported) =
                off_thread(read).await?.map_or_else(|why| (None, Some(why)), |tests| (tests, None));
            let mut rewrote =
                if worktree.is_ready() { worktree.undo_rewrites(commit).await? } else { Vec::new() };
            rewrote.truncate(MOST_REWRITES);
            done.push(GateResult {
                id: gate.id.clone(),
                blocks: gate.blocks(),
                ran,
                rewrote,
                tests,
                unreported,
                log: Some(log),
            });
        }
        Ok(done)
    }

    async fn exclusive_turn(&self) -> Result<(File, MutexGuard<'_, ()>), Interrupt> {
        let in_run = self.scope.run.unless_cancelled(self.exclusive.lock()).await?;
        loop {
            match self.worktrees.try_exclusive()? {
                Some(lock) => return Ok((lock, in_run)),
                None => self.scope.run.delay(LOCK_PAUSE).await?,
            }
        }
    }
}
