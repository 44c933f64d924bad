//! What a turn graph tells the operator.

use serde::{Deserialize, Serialize};

use crate::store::workflow_fact::WorkflowFact;

/// How one pass of a graph's loop measured up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Iteration {
    /// The `section` of the iteration's stages.
    pub section: String,
    pub number: u32,
    /// The last iteration that is allowed so far.
    pub cap: u32,
    pub confidence: f64,
    pub threshold: f64,
    /// The share of words that differ from the iteration before, where that is measured.
    pub change: Option<f64>,
    pub delta_threshold: Option<f64>,
    /// The evaluator's.
    pub reason: String,
    pub converged: bool,
}

impl WorkflowFact for Iteration {
    const KIND: &str = "iteration";
}
