//! Runs of the gates on other files than the change's own, and their results, which are kept for reuse.

use std::collections::VecDeque;
use std::path::Path;

use super::TaskRunner;
use super::gates::{GateResult, setup_failure};
use crate::engine::Interrupt;
use crate::formats::gates::Gate;

const MOST_KEPT: usize = 256;

/// By commit or tree, and by gate. The least recently used come first.
#[derive(Default)]
pub struct Results(VecDeque<(String, Gate, GateResult)>);

/// One run of some gates in a worktree of its own.
pub struct GateBatch<'a> {
    /// Under which its output is kept.
    pub key: String,
    pub task: &'a str,
    pub commit: &'a str,
    /// What its results are known by: the commit, or else its tree.
    pub files: &'a str,
    pub gates: &'a [Gate],
}

impl Results {
    pub fn insert<'a>(
        &mut self,
        files: &str,
        gates: impl IntoIterator<Item = &'a Gate>,
        checked: &[GateResult],
    ) {
        for (gate, checked) in gates.into_iter().zip(checked).filter(|(gate, checked)| gate.id == checked.id)
        {
            self.position(files, gate).and_then(|known| self.0.remove(known));
            self.0.push_back((files.to_owned(), gate.clone(), checked.clone()));
        }
        self.0.drain(..self.0.len().saturating_sub(MOST_KEPT));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    pub fn has(&self, files: &str, gate: &Gate) -> bool {
        self.position(files, gate).is_some()
    }

    fn position(&self, files: &str, gate: &Gate) -> Option<usize> {
        self.0.iter().rposition(|(of, known, _)| {
            of == files && (&known.command, &known.junit) == (&gate.command, &gate.junit)
        })
    }

    fn get(&mut self, files: &str, gate: &Gate) -> Option<GateResult> {
        let entry = self.0.remove(self.position(files, gate)?)?;
        let checked = GateResult { id: gate.id.clone(), ..entry.2.clone() };
        self.0.push_back(entry);
        Some(checked)
    }
}

impl TaskRunner<'_> {
    /// A result for each of the trial's gates, from running those that have none yet. `Err` if the setup failed.
    pub(super) async fn results_of(
        &self,
        trial: GateBatch<'_>,
    ) -> Result<Result<Vec<GateResult>, GateResult>, Interrupt> {
        let known = |gate: &Gate| self.results.borrow_mut().get(trial.files, gate);
        let is_shared = |gate: &Gate| known(gate).is_none() && self.config().gates.contains(gate);
        // Tasks on one base would each run the project's gates on it.
        let is_base = trial.files == trial.commit;
        let _turn = if is_base && trial.gates.iter().any(is_shared) {
            Some(self.base_run.lock().await)
        } else {
            None
        };
        let found: Vec<Option<GateResult>> = trial.gates.iter().map(known).collect();
        let missing = trial.gates.iter().zip(&found).filter(|(_, found)| found.is_none());
        let missing: Vec<Gate> = missing.map(|(gate, _)| gate.clone()).collect();
        let ran = match self
            .run_trial(&GateBatch { gates: &missing, key: trial.key.clone(), ..trial }, None)
            .await?
        {
            Ok(ran) => ran,
            failed => return Ok(failed),
        };
        self.results.borrow_mut().insert(trial.files, &missing, &ran);
        let mut ran = ran.into_iter();
        Ok(Ok(found.into_iter().filter_map(|found| found.or_else(|| ran.next())).collect()))
    }

    /// Each gate finds the files of `overlay` on top of the commit's.
    pub(super) async fn run_trial(
        &self,
        trial: &GateBatch<'_>,
        overlay: Option<&Path>,
    ) -> Result<Result<Vec<GateResult>, GateResult>, Interrupt> {
        let GateBatch { key, task, commit, gates, .. } = trial;
        if gates.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let mut worktree = self.worktree(&format!("proof-{task}"));
        worktree.is_private = overlay.is_some();
        let _slot = worktree.take_slot()?;
        let lay = |_: &[GateResult]| Ok(overlay.map_or(Ok(()), |folder| worktree.lay_over(folder))?);
        let run = async {
            match self.set_up(&worktree, key, commit).await? {
                Some(ran) => Ok(Err(setup_failure(self.scope, key, ran))),
                None => self.run_gates(key, &worktree, commit, gates, lay).await.map(Ok),
            }
        };
        let checked = Box::pin(run).await;
        // No later worktree may start from the held-out checks.
        if overlay.is_some() {
            worktree.remove().await?
        } else {
            worktree.release().await?
        }
        checked
    }
}
