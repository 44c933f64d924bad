//! The checks that need no model. They run between the gates and the validator, and grade the change.

mod counts;
mod reading;
mod report;
mod runs;

use serde::{Deserialize, Serialize};

use self::reading::Reading;
use self::runs::Checker;
use super::attempt::{Attempt, AttemptFailure, NotLanded, failed};
use super::candidate::Candidate;
use super::gates::GateResult;
use crate::settings::Judge;
use crate::store::fact::{self, CheckKind, CheckState, Grade};

/// What the checks found, in full.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Proof {
    /// None if the change goes back to the worker.
    pub grade: Option<Grade>,
    checks: Vec<Outcome>,
    /// The deleted test files that have moved, or that the operator lets the task change.
    pub excused: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Outcome {
    #[serde(flatten)]
    check: fact::Check,
    /// The lines of the change that it is about, as a diff.
    lines: Vec<String>,
    /// The end of a gate's output, as Markdown.
    output: String,
}

impl Outcome {
    fn new(kind: CheckKind, state: CheckState, detail: impl Into<String>) -> Self {
        let check = fact::Check { kind, state, detail: detail.into(), log: None };
        Self { check, lines: Vec::new(), output: String::new() }
    }
}

impl Proof {
    fn in_state(&self, state: CheckState) -> impl Iterator<Item = &Outcome> {
        self.checks.iter().filter(move |outcome| outcome.check.state == state)
    }

    fn findings(&self) -> impl Iterator<Item = &Outcome> {
        self.in_state(CheckState::Found)
    }

    /// Whether the worker has yet to hear of one of its findings. `known` are the reasons that it has heard.
    fn goes_back(&self, known: &[String]) -> bool {
        self.in_state(CheckState::Failed).next().is_some()
            || self
                .findings()
                .any(|finding| !known.iter().any(|reason| reason == finding.check.kind.reason()))
    }

    fn fact(&self, report: Option<String>) -> fact::Proof {
        let checks = self.checks.iter().map(|outcome| outcome.check.clone()).collect();
        fact::Proof { grade: self.grade, checks, report }
    }
}

impl Attempt<'_> {
    /// Checks the change. A finding that is new to the worker ends the attempt, with no strike.
    pub async fn prove(
        &mut self,
        round: &str,
        base: &str,
        candidate: &Candidate,
        checked: &[GateResult],
    ) -> Result<(), NotLanded> {
        if !self.runs_checks {
            return Ok(());
        }
        let key = self.key(&format!("proof{round}"));
        let check = async || {
            let reading = Box::pin(Reading::of(self, base, &candidate.commit)).await?;
            Box::pin(Checker::new(self, &key, checked).check(base, candidate, &reading)).await
        };
        let proof = self.runner.scope.effect(&key, check).await?;
        self.act_on(&key, proof).await
    }

    /// For a task that is said to need no change.
    pub async fn prove_unchanged(&mut self, base: &str, checked: &[GateResult]) -> Result<(), NotLanded> {
        let key = self.key("proof");
        let check = async || Box::pin(Checker::new(self, &key, checked).check_unchanged(base)).await;
        let proof = self.runner.scope.effect(&key, check).await?;
        self.act_on(&key, proof).await
    }

    /// The findings that are for the operator to decide.
    pub fn standing_findings(&self) -> Vec<Outcome> {
        let settings = &self.runner.config().proof;
        let judge = |finding: &Outcome| match finding.check.kind {
            CheckKind::OldTests | CheckKind::MissingTests => settings.changed_tests,
            CheckKind::SuspiciousCode => settings.suspicious_code,
            _ => Judge::Ask,
        };
        self.proof.findings().filter(|finding| judge(finding) == Judge::Ask).cloned().collect()
    }

    async fn act_on(&mut self, key: &str, proof: Proof) -> Result<(), NotLanded> {
        let report = proof.checks.iter().any(Outcome::needs_reading).then(|| format!("{key}.md"));
        if let Some(name) = &report {
            self.runner.scope.write(&format!("{key}/report"), name, &proof.markdown()).await?;
        }
        self.shown.proof = Some(proof.fact(report));
        self.proof = proof;
        let Self { proof, progress, .. } = self;
        if !proof.goes_back(&progress.sent_back) {
            return Ok(());
        }
        let faults: Vec<&Outcome> = proof.in_state(CheckState::Failed).chain(proof.findings()).collect();
        progress.sent_back.extend(proof.findings().map(|finding| finding.check.kind.reason().to_owned()));
        progress.remember(faults.iter().map(|fault| fault.check.detail.clone()));
        let (cause, details) = (faults[0].check.detail.clone(), report::for_worker(&faults));
        match faults[0].check.state {
            CheckState::Failed => failed(cause, details, false),
            _ => Err(NotLanded::Failed(AttemptFailure::without_strike(cause, details))),
        }
    }
}
