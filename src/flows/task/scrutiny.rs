//! What a change faces after the gates: the validator, and the operator if it touches a protected file.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::PASS_MARK;
use super::attempt::{Attempt, Detour, failed};
use super::candidate::Candidate;
use super::gates::Checked;
use crate::engine::{Ask, Step};
use crate::store::event::{QuestionKind, STOP};
use crate::store::fact::{self, TaskState};
use crate::text::one_line;

#[derive(Deserialize, JsonSchema)]
struct Verdict {
    // First, so that a model that writes in this order has looked before it decides.
    findings: Vec<String>,
    #[schemars(range(min = 0, max = 10))]
    score: f64,
    pass: bool,
}

impl Attempt<'_> {
    /// Asks, once for the whole task, whether a change may go on that no validator can be shown.
    pub async fn allow_size(&mut self, candidate: &Candidate) -> Result<(), Detour> {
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
            "skip" => Err(Detour::Skipped),
            "reject" => {
                let details =
                    format!("Do the task with a far smaller change.\n\n{}", answer.note.unwrap_or_default());
                failed(format!("the operator does not take a patch of {size}"), details, true)
            }
            _ => Ok(()),
        }
    }

    /// The validator's score, if it passes the change.
    pub async fn validate(
        &mut self,
        round: &str,
        candidate: &Candidate,
        checked: &[Checked],
        worker: &str,
    ) -> Result<f64, Detour> {
        let (ctx, terms, key) = (self.shop.ctx, self.shop.terms(), self.key(&format!("validator{round}")));
        self.show(&format!("validating{round}"), TaskState::Validating, "")?;
        self.need_worktree(&key, &candidate.commit).await?;
        // Otherwise a worker could hand in the same change until one validator let it pass.
        let rejected = self.progress.rejected.as_ref().filter(|(tree, _)| *tree == candidate.tree);
        let rejected = rejected.map(|(_, findings)| json!({ "findings": findings }));
        let gates: String = checked.iter().map(Checked::markdown).collect();
        let step = Step {
            agent: terms.validator.clone(),
            values: json!({
                "task": self.task.brief,
                "gates": gates,
                "edited_tests": candidate.edited_tests,
                "rejected": rejected,
                "abridged": candidate.is_abridged,
                "cut": candidate.oversize.is_some(),
            }),
            inputs: vec![candidate.patch.clone(), self.key("report.md")],
            unlike: (!terms.allow_same_model).then(|| worker.to_owned()),
            ..self.step("validator", "task-validator", &key)?
        };
        let in_range = |verdict: &Verdict| match (0.0..=10.0).contains(&verdict.score) {
            true => Ok(()),
            false => Err("`score` must be from 0 to 10".to_owned()),
        };
        let Verdict { pass, score, findings } = match ctx.tolerate(&key, ctx.verdict(step, in_range)).await? {
            Ok(verdict) => verdict,
            Err(cause) => return failed("the validator gave no verdict", cause, false),
        };
        let pass = pass && score >= PASS_MARK;
        let list: String =
            findings.iter().map(|finding| format!("- {}\n", one_line(finding, 4000))).collect();
        self.shown.verdict = Some(fact::Verdict { pass, score, findings });
        if pass {
            Ok(score)
        } else {
            failed(format!("the validator rejected it with {score}/10"), list, false)
        }
    }

    /// Whether the candidate may land. It may not if the worktree was changed while the operator was asked:
    /// what is there now must be proved and approved afresh.
    pub async fn approval(&mut self, round: &str, candidate: &Candidate) -> Result<bool, Detour> {
        let Some((first, _)) = candidate.breaches.first() else { return Ok(true) };
        let list: String = candidate
            .breaches
            .iter()
            .map(|(path, what)| format!("- `{}`: {what}\n", one_line(path, 200)))
            .collect();
        let ask = Ask {
            key: self.key(&format!("approval{round}")),
            kind: QuestionKind::Approval,
            reason: format!("protected:{first}"),
            text: format!(
                "A protected file was changed: {}\n\n{list}\nThe gates and the validator passed it, but such a change can make them pass \
                 wrongly. **reject** has the worker start over, with your note.",
                self.task.title
            ),
            choices: &["approve", "reject"],
            evidence: vec![candidate.patch.clone()],
            ..Ask::default()
        };
        let (answer, is_unchanged) = self.answer_about(candidate, ask, &format!("changed {first}")).await?;
        if answer.choice == "reject" {
            let details =
                format!("Do the task without changing:\n\n{list}\n{}", answer.note.unwrap_or_default());
            return failed("the operator rejected a change to a protected file", details, true);
        }
        Ok(is_unchanged)
    }
}
