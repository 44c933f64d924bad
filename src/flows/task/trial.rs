//! The set-up and the gates on the untouched branch, timed, with no task and no agent.

use std::cell::{Cell, RefCell};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::TaskRunner;
use super::gates::GateResult;
use super::setup::setup_key;
use crate::engine::Interrupt;
use crate::formats::gates::Gate;
use crate::formats::test_report::TestReport;
use crate::store::fact::GateState;
use crate::workspace::Worktree;

const KEY: &str = "gates";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trial {
    pub branch: String,
    pub commit: String,
    /// Making the worktree and running `worktree.setup`.
    pub setup: TrialStep,
    pub gates: Vec<TrialStep>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrialStep {
    pub id: String,
    pub command: Option<String>,
    pub state: GateState,
    pub seconds: Option<f64>,
    /// Completes "it …".
    pub failure: Option<String>,
    pub tests: Option<TestReport>,
    /// The tracked files that it changed.
    pub rewrote: Vec<String>,
    /// The end of its output, if it failed.
    pub output: Option<String>,
    /// The file that holds all of its output.
    pub log: Option<String>,
}

impl Default for TrialStep {
    fn default() -> Self {
        Self {
            id: "setup".to_owned(),
            command: None,
            state: GateState::Pending,
            seconds: None,
            failure: None,
            tests: None,
            rewrote: Vec::new(),
            output: None,
            log: None,
        }
    }
}

impl Trial {
    pub fn steps(&self) -> impl Iterator<Item = &TrialStep> {
        [&self.setup].into_iter().chain(&self.gates)
    }
}

impl TaskRunner<'_> {
    /// Calls `report` as each step starts, and at the end. The worktree is removed however it ends.
    pub async fn trial(&self, report: impl Fn(&Trial)) -> Result<(), Interrupt> {
        let worktree = self.worktree(KEY);
        let _slot = worktree.take_slot()?;
        let tried = self.try_in(&worktree, report).await;
        let removed = worktree.remove().await;
        tried.and(removed.map_err(Interrupt::from))
    }

    async fn try_in(&self, worktree: &Worktree, report: impl Fn(&Trial)) -> Result<(), Interrupt> {
        let (scope, config) = (self.scope, self.config());
        let gates: Vec<Gate> = config.gates.iter().filter(|gate| gate.to_run().is_some()).cloned().collect();
        let commit = self.repository.tip(&config.branch).await?;
        let shown = |command: &str| scope.run.redact(command).to_string();
        let path = |log: &str| scope.run.folder.join(log).display().to_string();
        let pending = |gate: &Gate| TrialStep {
            id: gate.id.clone(),
            command: gate.to_run().map(shown),
            ..TrialStep::default()
        };
        let command = config.worktree.setup.as_deref().map(shown);
        let mut trial = Trial {
            branch: config.branch.clone(),
            commit: commit.clone(),
            setup: TrialStep { command, state: GateState::Running, ..TrialStep::default() },
            gates: gates.iter().map(pending).collect(),
        };
        report(&trial);

        let began = Cell::new(Instant::now());
        let lap = || Some(began.replace(Instant::now()).elapsed().as_millis() as f64 / 1e3);
        let failed = self.set_up(worktree, KEY, &commit).await?;
        let setup = &mut trial.setup;
        setup.seconds = lap();
        setup.log = setup.command.as_ref().map(|_| path(&scope.command_log(&setup_key(KEY))));
        if let Some(ran) = failed {
            (setup.state, setup.failure, setup.output) = (GateState::Failed, ran.failure, Some(ran.tail));
            report(&trial);
            return Ok(());
        }
        setup.state = GateState::Passed;

        let trial = RefCell::new(trial);
        let advance = |done: &[GateResult]| {
            let (mut trial, seconds) = (trial.borrow_mut(), lap());
            if let Some(last) = done.last() {
                let step = &mut trial.gates[done.len() - 1];
                step.state = match &last.ran.failure {
                    None => GateState::Passed,
                    Some(_) if last.blocks => GateState::Failed,
                    Some(_) => GateState::Warned,
                };
                (step.seconds, step.tests, step.rewrote) =
                    (seconds, last.tests.clone(), last.rewrote.clone());
                step.failure = last.ran.failure.clone();
                step.output = last.ran.failure.as_ref().map(|_| last.ran.tail.clone());
                step.log = last.log.as_deref().map(path);
            }
            if let Some(next) = trial.gates.get_mut(done.len()) {
                next.state = GateState::Running;
            }
            report(&trial);
            Ok(())
        };
        let done = self.run_gates(KEY, worktree, &commit, &gates, &advance).await?;
        advance(&done)
    }
}
