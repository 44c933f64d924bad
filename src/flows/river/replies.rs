//! What the river's three roles must answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct Probed {
    pub summary: String,
    pub findings: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Judged {
    // First, so that a model that writes in this order has reasoned before it decides.
    pub reason: String,
    pub sufficient: bool,
    pub output: Option<Output>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Output {
    pub kind: OutputKind,
    pub content: String,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputKind {
    Plan,
    Answer,
}

#[derive(Deserialize, JsonSchema)]
pub struct Steered {
    pub next_probe: String,
}

impl Judged {
    /// `must_answer` once the operator has accepted what is known.
    pub fn check(&self, must_answer: bool) -> Result<(), String> {
        let has_output = self.output.as_ref().is_some_and(|output| !output.content.trim().is_empty());
        match (has_output, must_answer, self.sufficient) {
            (false, true, _) => Err("`output` must hold the best answer so far".to_owned()),
            (false, _, true) => Err("a sufficient verdict must have an `output` with content".to_owned()),
            _ => Ok(()),
        }
    }
}

impl Steered {
    pub fn check(&self) -> Result<(), String> {
        if self.next_probe.trim().is_empty() { Err("`next_probe` is empty".to_owned()) } else { Ok(()) }
    }
}
