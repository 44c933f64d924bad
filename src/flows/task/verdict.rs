//! What a validator answers.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::engine::{Interrupt, Scope, Step};

pub const NOT_MENDED: &str = "Not mended: ";

#[derive(Deserialize, JsonSchema)]
pub struct Verdict {
    // First, so that a model that writes in this order has looked before it decides.
    pub findings: Vec<String>,
    #[schemars(range(min = 0, max = 10))]
    pub score: f64,
    pub pass: bool,
}

// For a change with earlier findings.
#[derive(Deserialize, JsonSchema)]
struct LaterVerdict {
    // A command agent that was written for 0.1.0 does not give it.
    #[serde(default)]
    earlier: Vec<Earlier>,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Deserialize, JsonSchema)]
struct Earlier {
    number: usize,
    mended: bool,
}

/// The verdict, with those of `earlier` that are not mended first among its findings.
pub async fn ask(scope: &Scope, step: Step, earlier: &[String]) -> Result<Verdict, Interrupt> {
    let in_range = |verdict: &Verdict| match (0.0..=10.0).contains(&verdict.score) {
        true => Ok(()),
        false => Err("`score` must be from 0 to 10".to_owned()),
    };
    if earlier.is_empty() {
        return scope.verdict(step, in_range).await;
    }
    let later: LaterVerdict = scope.verdict(step, |later: &LaterVerdict| in_range(&later.verdict)).await?;
    let open = later
        .earlier
        .iter()
        .filter(|said| !said.mended)
        .filter_map(|said| earlier.get(said.number.checked_sub(1)?));
    let findings =
        open.map(|finding| format!("{NOT_MENDED}{finding}")).chain(later.verdict.findings).collect();
    Ok(Verdict { findings, ..later.verdict })
}
