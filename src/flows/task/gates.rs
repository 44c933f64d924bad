//! Running gates, on a task's change and once on the untouched base.

use serde::{Deserialize, Serialize};

use super::Workshop;
use crate::engine::{Ask, Context, Flow, Ran};
use crate::formats::gates::Gate;
use crate::store::event::STOP;
use crate::store::fact::{GateRun, GateState};
use crate::workspace::{Ignored, Worktree};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    pub id: String,
    pub blocks: bool,
    #[serde(flatten)]
    pub ran: Ran,
}

impl Checked {
    pub fn stands_in_the_way(&self) -> bool {
        self.blocks && self.ran.failure.is_some()
    }

    pub fn markdown(&self) -> String {
        let verdict = match (&self.ran.failure, self.blocks) {
            (None, _) => "passed".to_owned(),
            (Some(failure), true) => format!("failed: it {failure}"),
            (Some(failure), false) => format!("warns, and does not block: it {failure}"),
        };
        // Indented, since a fence could be closed by the output itself.
        let output: String = self.ran.tail.lines().map(|line| format!("    {line}\n")).collect();
        format!("## Gate `{}` {verdict}\n\n{output}\n", self.id)
    }
}

/// The gates as the operator sees them when `done` have run and the next one is running.
pub fn progress(key: &str, gates: &[&Gate], done: &[Checked]) -> Vec<GateRun> {
    let run = |(index, gate): (usize, &&Gate)| {
        let state = match done.get(index) {
            Some(checked) if checked.stands_in_the_way() => GateState::Failed,
            Some(checked) if checked.ran.failure.is_some() => GateState::Warned,
            Some(_) => GateState::Passed,
            None if index == done.len() => GateState::Running,
            None => GateState::Pending,
        };
        GateRun { id: gate.id.clone(), state, log: Context::shell_log(&gate_key(key, index)) }
    };
    gates.iter().enumerate().map(run).collect()
}

fn gate_key(key: &str, index: usize) -> String {
    format!("{key}/{}", index + 1)
}

impl Workshop<'_> {
    /// Runs all of `gates` on exactly `commit`, so that the worker hears of every failure at once.
    pub(super) async fn run_gates(
        &self,
        key: &str,
        worktree: &Worktree,
        commit: &str,
        gates: &[&Gate],
        before_each: impl Fn(&[Checked]) -> Flow,
    ) -> Flow<Vec<Checked>> {
        let run = async || {
            let mut done = Vec::new();
            self.prepare(worktree, key, commit).await?;
            for (index, gate) in gates.iter().enumerate() {
                before_each(&done)?;
                let command = gate.to_run().unwrap_or_default();
                let ran = self.ctx.shell(&gate_key(key, index), command, Some(&worktree.project())).await?;
                done.push(Checked { id: gate.id.clone(), blocks: gate.blocks(), ran });
            }
            // What the gates left behind is nobody's work.
            if !gates.is_empty() && worktree.is_ready() {
                worktree.reset(commit, Ignored::KeepAsCaches).await?;
            }
            Ok(done)
        };
        self.ctx.action(key, run).await
    }

    /// Asks before any token is spent if an enforced gate fails on the branch as it is. A flow that
    /// checkpoints keeps the key `base`.
    pub async fn check_base(&self) -> Flow {
        let gates: Vec<&Gate> = self.terms.gates.iter().filter(|gate| gate.blocks()).collect();
        if gates.is_empty() {
            return Ok(());
        }
        let (ctx, worktree) = (self.ctx, self.worktree("base"));
        let base: String =
            ctx.action("base/commit", async || Ok(self.repository.tip(&self.terms.branch).await?)).await?;
        let checked = self.run_gates("base/gates", &worktree, &base, &gates, |_| Ok(())).await?;
        worktree.remove()?;
        let failed: Vec<&Checked> = checked.iter().filter(|gate| gate.stands_in_the_way()).collect();
        let Some(first) = failed.first() else { return Ok(()) };

        let evidence = "base-gates.md";
        ctx.write("base/evidence", evidence, &failed.iter().map(|gate| gate.markdown()).collect::<String>())
            .await?;
        let ask = Ask {
            key: "base/failing".to_owned(),
            reason: "base_gate_failed".to_owned(),
            text: format!(
                "The gate {} fails before any work\n\nOn `{}` as it is. If you **continue**, a task lands only if it makes every gate pass.",
                first.id, self.terms.branch
            ),
            choices: &["continue", STOP],
            evidence: vec![evidence.to_owned()],
            ..Ask::default()
        };
        ctx.ask(ask).await.map(drop)
    }
}
