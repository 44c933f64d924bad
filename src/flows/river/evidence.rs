//! What a river's agents read of its journal: all of it, or once that is too long, notes on its earlier legs
//! followed by the latest in full.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::JOURNAL;
use crate::engine::{Interrupt, Scope, Step};
use crate::flows::condense::{self, MAX_BYTES};
use crate::formats::Access;
use crate::formats::workflow::INPUT;
use crate::store::artifacts::sha256;
use crate::store::event::PlannedStep;

const CONDENSED: &str = "journal-condensed.md";
const ROLE: &str = "condense";
const PREFACE: &str = "This stands in for `journal.md`, which is too long for one prompt. \
                       Notes on its earlier legs come first, then the latest legs in full.";

/// Notes on the start of the journal.
#[derive(Default, Serialize, Deserialize)]
struct Notes {
    /// Of that start.
    length: usize,
    sha256: String,
    text: String,
}

/// The artifact for the prompt of the step `reader`.
pub async fn for_step(scope: &Scope, reader: &str) -> Result<&'static str, Interrupt> {
    if scope.recorded().has_finished(reader) {
        return Ok(JOURNAL);
    }
    let journal = scope.read(JOURNAL).await?;
    if journal.len() <= MAX_BYTES {
        return Ok(JOURNAL);
    }
    let rounds = (1..).take_while(|&round| scope.recorded().has_effect(&key(round))).count();
    // Notes on text that has been edited since are made afresh.
    let covers_start = |notes: &Notes| {
        journal.get(..notes.length).is_some_and(|start| sha256(start.as_bytes()) == notes.sha256)
    };
    let mut notes = scope.recorded().effect(&key(rounds))?.filter(covers_start).unwrap_or_default();
    let latest = journal.len() - notes.length;
    // Notes that came out too long are not tried again at every step.
    if notes.text.len() + latest > MAX_BYTES && latest > MAX_BYTES / 4 {
        let key = key(rounds + 1);
        notes = scope.effect(&key, async || condense(scope, &key, reader, &journal, &notes).await).await?;
    }
    let text = format!("{PREFACE}\n\n{}{}", notes.text, journal.get(notes.length..).unwrap_or(&journal));
    scope.write(&format!("{reader}/evidence"), CONDENSED, &text).await.map(|()| CONDENSED)
}

fn key(round: usize) -> String {
    format!("condensed-{round}")
}

/// Notes on `earlier` and on all that follows it but the last leg.
async fn condense(
    scope: &Scope,
    key: &str,
    reader: &str,
    journal: &str,
    earlier: &Notes,
) -> Result<Notes, Interrupt> {
    let length =
        journal.rfind("\n## Leg ").filter(|at| *at > earlier.length + MAX_BYTES / 8).unwrap_or(journal.len());
    let sha256 = sha256(&journal.as_bytes()[..length]);
    scope.show().notice(format!("The journal is too long for one prompt, so agents read {CONDENSED}: notes on its earlier legs, then the latest."))?;
    let note = async |(values, number): (Value, usize)| {
        // By hash, so that no reply counts for another text.
        let (key, part) = (
            format!("{key}/{:.8}-{number:02}", sha256),
            values["part"].as_str().unwrap_or_default().to_owned(),
        );
        let output = format!("{key}.md");
        scope.show().step(
            reader,
            PlannedStep {
                key: key.clone(),
                role: ROLE.to_owned(),
                output: Some(output.clone()),
                label: None,
            },
        )?;
        let step = Step {
            key: key.clone(),
            role: ROLE.to_owned(),
            template: "river-condense",
            values,
            inputs: vec![INPUT.to_owned()],
            output: Some(output.clone()),
            access: Access::None,
            ..Step::default()
        };
        match scope.allow_failure(&key, scope.agent(step)).await? {
            Ok(()) => Ok(scope.read(&output).await?.trim().to_owned() + "\n\n"),
            Err(_) => scope
                .show()
                .notice(format!("Step {key} failed, so that part of the journal is sent as it is."))
                .map(|()| part),
        }
    };
    let parts = condense::parts(&format!("{}{}", earlier.text, &journal[earlier.length..length]));
    let text = scope.join(parts.into_iter().zip(1..).map(&note)).await?.concat();
    Ok(Notes { length, sha256, text })
}
