//! The gates on the untouched branch, before any token is spent.

use serde::{Deserialize, Serialize};

use super::TaskRunner;
use super::gates::{GateResult, progress, setup_run};
use crate::engine::{Ask, Interrupt};
use crate::formats::gates::Gate;
use crate::store::event::STOP;
use crate::store::fact::{GateRun, GateState};
use crate::store::workflow_fact::WorkflowFact;

const RECHECK: &str = "recheck";

/// The set-up or the gates on the untouched branch, while they run. Empty afterwards.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BaseGates {
    pub gates: Vec<GateRun>,
}

impl WorkflowFact for BaseGates {
    const KIND: &str = "base_gates";
}

impl TaskRunner<'_> {
    /// Asks if an enforced gate fails on the branch as it is. A workflow that checkpoints keeps the key `base`.
    pub async fn check_base(&self) -> Result<(), Interrupt> {
        let (scope, mut unreadable) = (self.scope, None);
        for number in 1.. {
            let round = if number == 1 { String::new() } else { format!("-{number}") };
            let failed = match unreadable.take() {
                Some(problems) => Some(("The settings cannot be read".to_owned(), problems)),
                None => self.failures_on_base(&round).await?,
            };
            let Some((headline, details)) = failed else { break };
            let evidence = format!("base-gates{round}.md");
            scope.write(&format!("base/evidence{round}"), &evidence, &details).await?;
            let ask = Ask {
                key: format!("base/failing{round}"),
                reason: "base_gate_failed".to_owned(),
                text: format!(
                    "{headline}\n\nGates run on `{}` as a fresh clone has it, plus what `worktree.copy` and `worktree.setup` add. \
                     Mend those, the gate or the branch, and **recheck**. \
                     If you **continue**, a task lands only if it makes every gate pass.",
                    self.config().branch
                ),
                choices: &["continue", RECHECK, STOP],
                evidence: vec![evidence],
                ..Ask::default()
            };
            if scope.ask(ask).await?.choice != RECHECK {
                break;
            }
            let replace_config = async || match self.config().with_current_checks(&scope.run.project) {
                Ok(config) => self.replace_config(config).await.map(|()| None),
                Err(problems) => Ok(Some(problems.to_string())),
            };
            unreadable = scope.effect(&format!("base/recheck{round}"), replace_config).await?;
        }
        Ok(())
    }

    /// A headline and the output, if a gate fails.
    async fn failures_on_base(&self, round: &str) -> Result<Option<(String, String)>, Interrupt> {
        let (scope, config, key) = (self.scope, self.config(), format!("base/gates{round}"));
        let gates: Vec<Gate> = config.gates.iter().filter(|gate| gate.blocks()).cloned().collect();
        if gates.is_empty() && !scope.recorded().has_effect(&key) {
            return Ok(None);
        }
        let tip = async || Ok(self.repository.tip(&config.branch).await?);
        let base: String = scope.effect(&format!("base/commit{round}"), tip).await?;
        let run = async || {
            let worktree = self.worktree("base");
            let _slot = worktree.take_slot()?;
            let show = |gates| scope.show().fact("base/shown", BaseGates { gates });
            if config.worktree.setup.is_some() {
                show(setup_run(scope, &key, GateState::Running))?;
            }
            worktree.forget_dependencies().await?;
            self.set_up_or_halt(&worktree, &key, &base).await?;
            worktree.save_node_modules(self.config().worktree.setup.as_deref()).await;
            let checked = self
                .run_gates(&key, &worktree, &base, &gates, |done| show(progress(scope, &key, &gates, done)))
                .await;
            show(Vec::new())?;
            worktree.save_cargo_builds().await;
            worktree.release().await?;
            checked
        };
        let checked: Vec<GateResult> = scope.effect(&key, run).await?;
        // 0.1.0 counted no tests, and recorded no log.
        if checked.iter().all(|gate| gate.log.is_some()) {
            self.results.borrow_mut().insert(&base, &gates, &checked);
        }
        self.usual_rewrites.replace(checked.iter().flat_map(|gate| gate.rewrote.clone()).collect());
        let failed: Vec<&GateResult> = checked.iter().filter(|gate| gate.blocks_landing()).collect();
        let details = failed.iter().map(|gate| gate.markdown()).collect();
        Ok(failed.first().map(|first| (format!("The gate {} fails before any work", first.id), details)))
    }
}
