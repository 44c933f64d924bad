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
    #[serde(default)]
    pub kind: OutputKind,
    /// Judges were once asked for the output itself, and one that still gives it saves the writer's step.
    #[serde(default)]
    #[schemars(skip)]
    pub output: Option<Output>,
}

#[derive(Serialize, Deserialize)]
pub struct Output {
    pub kind: OutputKind,
    pub content: String,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputKind {
    Plan,
    #[default]
    Answer,
}

#[derive(Deserialize, JsonSchema)]
pub struct Steered {
    pub next_probe: String,
    #[serde(default)]
    pub kind: ProbeKind,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ProbeKind {
    #[default]
    Research,
    Spike,
    Design,
}

impl ProbeKind {
    const LABELS: [(Self, &str); 2] = [(Self::Spike, "Spike:"), (Self::Design, "Design:")];

    /// A probe says its kind in its first word, so that a journal or a note can too.
    pub fn of(probe: &str) -> Self {
        let opens_with = |label: &str| {
            probe.trim_start().get(..label.len()).is_some_and(|start| start.eq_ignore_ascii_case(label))
        };
        Self::LABELS.into_iter().find(|(_, label)| opens_with(label)).map_or(Self::Research, |(kind, _)| kind)
    }
}

impl Steered {
    pub fn labelled(self) -> String {
        match ProbeKind::LABELS
            .into_iter()
            .find(|(kind, _)| *kind == self.kind && *kind != ProbeKind::of(&self.next_probe))
        {
            Some((_, label)) => format!("{label} {}", self.next_probe),
            None => self.next_probe,
        }
    }

    pub fn check(&self) -> Result<(), String> {
        if self.next_probe.trim().is_empty() { Err("`next_probe` is empty".to_owned()) } else { Ok(()) }
    }
}
