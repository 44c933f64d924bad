//! What a change faces after the gates: the validator, and the operator if it touches a protected file or a
//! finding stands.

use serde_json::json;

use super::PASS_MARK;
use super::attempt::{Attempt, NotLanded, failed};
use super::candidate::Candidate;
use super::gates::GateResult;
use super::proof::Proof;
use super::verdict::{self, Verdict};
use crate::engine::{Ask, Step};
use crate::formats::Access;
use crate::store::event::{QuestionKind, STOP};
use crate::store::fact::{self, TaskState};
use crate::text::{inert, one_line};
use crate::workspace::protected::DELETED_TEST;

impl Attempt<'_> {
    /// Asks, once for the whole task, whether a change may go on that no validator can be shown.
    pub async fn allow_size(&mut self, candidate: &Candidate) -> Result<(), NotLanded> {
        let Some(bytes) = candidate.oversize else { return Ok(()) };
        let size = format!("{:.1} MiB", bytes as f64 / f64::from(1 << 20));
        let ask = Ask {
            key: format!("{}/too-large", self.task.key),
            kind: QuestionKind::Approval,
            reason: "diff_too_large".to_owned(),
            text: format!(
                "The change is too large for a validator to read: {}\n\nIts patch has {size} without generated files. \
                 If you **approve**, the validator gets the list of files and the patch's start, and reads the rest as \
                 it sees fit. **reject** has the worker start over, with your note.",
                self.task.title
            ),
            choices: &["approve", "reject", "skip", STOP],
            evidence: vec![candidate.patch.clone()],
            ..Ask::default()
        };
        let answer = self.answer(ask, "the change is too large").await?;
        match &*answer.choice {
            "skip" => Err(NotLanded::Skipped),
            "reject" => {
                let details =
                    format!("Do the task with a far smaller change.\n\n{}", answer.note.unwrap_or_default());
                failed(format!("the operator does not take a patch of {size}"), details, true)
            }
            _ => Ok(()),
        }
    }

    /// The validator's score, if it passes `commit`. With no `candidate` that is the unchanged branch.
    pub async fn validate(
        &mut self,
        round: &str,
        commit: &str,
        candidate: Option<&Candidate>,
        checked: &[GateResult],
    ) -> Result<f64, NotLanded> {
        let (scope, config, key) =
            (self.runner.scope, self.runner.config(), self.key(&format!("validator{round}")));
        self.show(&format!("validating{round}"), TaskState::Validating, "")?;
        self.need_worktree(&key, commit).await?;
        let (change, earlier) = (candidate.cloned().unwrap_or_default(), self.progress.findings.clone());
        // Otherwise a worker could hand in the same change until one validator let it pass.
        let rejected = self.progress.rejected.as_ref().filter(|(tree, _)| *tree == change.tree);
        let gates: String = checked.iter().map(GateResult::markdown).collect();
        let step = Step {
            agent: config.validator.clone(),
            values: json!({
                "task": self.task.brief,
                "gates": gates,
                "unchanged": candidate.is_none(),
                "checks": self.proof.markdown(),
                "has_findings": self.proof.has_findings(),
                "asks_operator": !self.standing_findings().is_empty(),
                "edited_tests": change.edited_tests,
                "earlier": earlier,
                "rejected": rejected.map(|(_, findings)| json!({ "findings": findings })),
                "abridged": change.is_abridged,
                "cut": change.oversize.is_some(),
            }),
            inputs: candidate
                .map(|change| change.patch.clone())
                .into_iter()
                .chain([self.key("report.md")])
                .collect(),
            access: Access::Run,
            unlike: (!config.allow_same_model).then(|| scope.recorded().author(&self.key("worker"))),
            ..self.step("validator", "task-validator", &key, commit)?
        };
        let verdict = scope.allow_failure(&key, verdict::ask(scope, step, &earlier)).await?;
        if self.runs_checks {
            // Or else what its commands left would be taken for the operator's work.
            let undo = async || self.runner.prepare(&self.worktree, &key, commit).await;
            scope.effect(&format!("{key}/undone"), undo).await?;
        }
        let Verdict { pass, score, findings } = match verdict {
            Ok(verdict) => verdict,
            Err(cause) => return failed("the validator gave no verdict", cause, false),
        };
        let pass = pass && score >= PASS_MARK;
        // A replay of 0.1.0's attempt must write the same text.
        let item = |finding: &String| match self.runs_checks {
            true => inert(finding[..finding.floor_char_boundary(8000)].trim()).replace('\n', "\n  "),
            false => one_line(finding, 4000),
        };
        let list: String = findings.iter().map(|finding| format!("- {}\n", item(finding))).collect();
        let new = findings.iter().filter(|finding| !pass && !finding.starts_with(verdict::NOT_MENDED));
        self.progress.remember(new.map(|finding| one_line(finding, 4000)));
        self.shown.verdict = Some(fact::Verdict { pass, score, findings });
        if pass {
            Ok(score)
        } else {
            failed(format!("the validator rejected it with {score}/10"), list, false)
        }
    }

    /// Whether the candidate may land. It may not if the worktree was changed while the operator was asked:
    /// what is there now must be proved and approved afresh.
    pub async fn approval(&mut self, round: &str, candidate: &Candidate) -> Result<bool, NotLanded> {
        let is_excused =
            |(path, what): &&(String, String)| what == DELETED_TEST && self.proof.excused.contains(path);
        let breaches: Vec<&(String, String)> =
            candidate.breaches.iter().filter(|breach| !is_excused(breach)).collect();
        let findings = self.standing_findings();
        let (reason, headline, detail) = match (breaches.first(), findings.first()) {
            (Some((path, _)), _) => {
                (format!("protected:{path}"), "A protected file was changed", format!("changed {path}"))
            }
            (None, Some(finding)) => {
                (finding.reason().to_owned(), finding.headline(), finding.detail().to_owned())
            }
            (None, None) => return Ok(true),
        };
        let list = breaches.iter().map(|(path, what)| format!("- `{}`: {what}\n", one_line(path, 200)));
        let list: String = list.chain((!breaches.is_empty()).then(|| "\n".to_owned())).collect();
        let (found, report) = (
            Proof::for_operator(&findings),
            self.shown.proof.as_ref().and_then(|proof| proof.report.clone()),
        );
        let why = match findings.is_empty() {
            true => {
                "The gates and the validator passed it, but such a change can make them pass wrongly. \
                 **reject** has the worker start over, with your note."
            }
            false => "The worker kept this and the validator passed it. **reject** starts over.",
        };
        let ask = Ask {
            key: self.key(&format!("approval{round}")),
            kind: QuestionKind::Approval,
            reason,
            text: format!("{headline}: {}\n\n{list}{found}{why}", self.task.title),
            choices: &["approve", "reject", "skip"],
            evidence: [candidate.patch.clone()]
                .into_iter()
                .chain(report)
                .chain((!findings.is_empty()).then(|| self.key("report.md")))
                .collect(),
            ..Ask::default()
        };
        let (answer, is_unchanged) = self.answer_about(candidate, ask, &detail).await?;
        let details =
            format!("Do the task without this:\n\n{list}{found}{}", answer.note.unwrap_or_default());
        match &*answer.choice {
            "skip" => return Err(NotLanded::Skipped),
            "reject" if breaches.is_empty() => {
                return failed(format!("the operator rejected it, since {detail}"), details, true);
            }
            "reject" => return failed("the operator rejected a change to a protected file", details, true),
            _ => {}
        }
        Ok(is_unchanged)
    }
}
