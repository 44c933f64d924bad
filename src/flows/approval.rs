//! Revising a draft until it is approved.

use crate::engine::{Ask, Interrupt, Scope};
use crate::store::event::STOP;

pub struct Decision {
    pub is_approved: bool,
    pub note: Option<String>,
}

/// Calls `round` with its number and the notes so far, until it approves. Gives that round's number.
pub async fn until_approved(
    mut round: impl AsyncFnMut(u32, &[String]) -> Result<Decision, Interrupt>,
) -> Result<u32, Interrupt> {
    let (mut number, mut notes) = (1, Vec::new());
    loop {
        let Decision { is_approved, note } = round(number, &notes).await?;
        if is_approved {
            return Ok(number);
        }
        notes.extend(note);
        number += 1;
    }
}

/// The operator's `approve` or `revise`.
pub async fn decide(scope: &Scope, ask: Ask<'_>) -> Result<Decision, Interrupt> {
    let answer = scope.ask(Ask { choices: &["approve", "revise", STOP], ..ask }).await?;
    Ok(Decision {
        is_approved: answer.choice == "approve",
        note: answer.note.filter(|note| !note.trim().is_empty()),
    })
}
