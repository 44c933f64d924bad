//! A worker's way to stop honestly: it may end its reply by saying that it is blocked, or that nothing is to do.

use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, AttemptFailure, NotLanded, failed};
use super::{Landed, Withdrawn};
use crate::engine::Ask;
use crate::store::event::STOP;
use crate::store::fact::TaskState;
use crate::text::{inert, one_line};

/// How far from a reply's end its claim may start, in bytes.
const LONGEST: usize = 16_000;
/// As the prompt has it, so that an echo is no claim.
const EXAMPLE_REASON: &str = "…";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub outcome: Claimed,
    #[serde(default)]
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claimed {
    Blocked,
    AlreadyDone,
}

impl Claim {
    /// Only at the very end, also in a code fence. Anywhere else it is a quotation.
    pub fn ending(reply: &str) -> Option<Self> {
        let reply = reply.trim_end_matches(|c: char| c.is_whitespace() || "`*.".contains(c));
        let end = &reply[reply.ceil_char_boundary(reply.len().saturating_sub(LONGEST))..];
        let claim = end.rmatch_indices('{').find_map(|(at, _)| serde_json::from_str::<Self>(&end[at..]).ok());
        claim.filter(|claim| claim.reason != EXAMPLE_REASON)
    }
}

impl Attempt<'_> {
    /// Keeps the work and asks the operator. Nothing lands.
    pub async fn blocked(&mut self, base: &str, reason: &str) -> NotLanded {
        if let Err(NotLanded::Interrupt(interrupt)) = self.commit("", base).await {
            return interrupt.into();
        }
        let quoted: String = inert(reason.trim()).lines().map(|line| format!("> {line}\n")).collect();
        let kept = self.shown.branch.as_ref().map(|branch| format!(" What it made is on `{branch}`."));
        let ask = Ask {
            key: self.key("blocked"),
            reason: "worker_blocked".to_owned(),
            text: format!(
                "The worker is blocked: {}\n\n{quoted}\n**retry** with your note for it, or **skip** the task.{}",
                self.task.title,
                kept.unwrap_or_default()
            ),
            choices: &["retry", "skip", STOP],
            evidence: [self.key("report.md")].into_iter().chain(self.shown.diff.clone()).collect(),
            ..Ask::default()
        };
        match self.answer(ask, &format!("blocked: {}", one_line(reason, 200))).await {
            Err(not_landed) => not_landed,
            Ok(answer) if answer.choice == "skip" => NotLanded::Skipped,
            Ok(answer) => {
                self.progress.notes.extend(answer.note);
                self.progress.has_waited = true;
                NotLanded::Failed(AttemptFailure::without_strike(
                    "the worker was blocked",
                    format!("{quoted}\nThe operator has read this, and asks you to try again."),
                ))
            }
        }
    }

    /// Has the gates and the validator judge the claim that the branch needs no change.
    pub async fn confirm_done(
        &mut self,
        base: &str,
        withdrawn: &impl Withdrawn,
    ) -> Result<Landed, NotLanded> {
        let checked = match self.gates("gates", base).await {
            Err(NotLanded::Failed(AttemptFailure { cause, details, .. })) => {
                return failed(format!("it is not done already: {cause}"), details, false);
            }
            checked => checked?,
        };
        self.prove_unchanged(base, &checked).await?;
        let score = self.validate("", base, None, &checked).await?;
        if let Some(reason) =
            self.runner.scope.effect(&self.key("wanted"), async || withdrawn().await).await?
        {
            return Err(NotLanded::Withdrawn(reason));
        }
        self.runner.scope.effect(&self.key("tidy"), async || self.tidy().await).await?;
        self.shown.branch = None;
        self.show("done", TaskState::Done, "it needed no change")?;
        Ok(self.passed("", score))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_counts_only_at_the_end() {
        let claim = r#"{"outcome": "blocked", "reason": "No {key}."}"#;
        for reply in [
            claim.to_owned(),
            format!("I tried.\r\n\r\n```json\r\n{claim}\r\n```\r\n"),
            format!("So: `{claim}`."),
        ] {
            assert_eq!(
                Claim::ending(&reply),
                Some(Claim { outcome: Claimed::Blocked, reason: "No {key}.".into() })
            );
        }
        for reply in
            [&format!("I could have said {claim}, but it works."), r#"{"outcome": "done"}"#, "{", "选择"]
        {
            assert_eq!(Claim::ending(reply), None, "{reply}");
        }
        assert_eq!(Claim::ending(r#"{"outcome": "blocked", "reason": "…"}"#), None);
    }
}
