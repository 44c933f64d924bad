//! The cap of a loop, at which the operator is asked.

use crate::engine::{Ask, Interrupt, Scope};
use crate::flows::approval::Decision;
use crate::store::event::STOP;

pub struct Cap {
    /// What `continue` adds.
    step: u32,
    /// The last round that is allowed so far.
    pub last: u32,
}

impl Cap {
    pub fn new(rounds: u32) -> Self {
        Self { step: rounds, last: rounds }
    }

    /// Whether the loop ends after round `number`. `standing` opens the question.
    pub async fn decide(
        &mut self,
        scope: &Scope,
        number: u32,
        is_met: bool,
        key: &str,
        standing: &str,
        evidence: Vec<String>,
    ) -> Result<Decision, Interrupt> {
        if is_met || number < self.last {
            return Ok(Decision { is_approved: is_met, note: None });
        }
        let ask = Ask {
            key: format!("{key}/cap"),
            reason: "max_iterations".to_owned(),
            text: format!(
                "{standing}\n\n**continue** allows {} more, with your note. **accept** takes this result, and records that the bar was lowered.",
                self.step
            ),
            choices: &["continue", "accept", STOP],
            evidence,
            ..Ask::default()
        };
        let answer = scope.ask(ask).await?;
        self.last = self.last.saturating_add(self.step);
        Ok(Decision {
            is_approved: answer.choice == "accept",
            note: answer.note.filter(|note| !note.trim().is_empty()),
        })
    }
}
