//! What a river tells the operator.

use serde::{Deserialize, Serialize};

use crate::store::workflow_fact::WorkflowFact;

/// Told again as the leg goes on: the last with its number is the leg as it stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leg {
    pub number: u32,
    pub summary: String,
    pub probe: String,
    /// The new ones only.
    pub findings: Vec<String>,
    pub sufficient: Option<bool>,
    /// The judge's.
    pub reason: Option<String>,
    pub steer: Option<String>,
}

/// How near a river is to each cord.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cords {
    pub legs: u32,
    pub max_legs: u32,
    /// Legs in a row with nothing new.
    pub empty_legs: u32,
    pub max_empty_legs: u32,
}

impl Leg {
    /// The key of one of its steps or records.
    pub fn key(&self, part: &str) -> String {
        format!("leg-{}/{part}", self.number)
    }
}

impl WorkflowFact for Leg {
    const KIND: &str = "leg";
}

impl WorkflowFact for Cords {
    const KIND: &str = "cords";
}
