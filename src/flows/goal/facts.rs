//! What a goal run tells the operator.

use serde::{Deserialize, Serialize};

use crate::store::workflow_fact::WorkflowFact;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Direction {
    pub refined_goal: String,
    pub objectives: Vec<String>,
    pub metrics: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkItem {
    /// The key of its step.
    pub key: String,
    pub description: String,
    pub persona: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Vote {
    pub round: u32,
    /// The key of its step.
    pub key: String,
    pub chief: String,
    pub approved: bool,
    pub feedback: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkItems {
    pub round: u32,
    pub items: Vec<WorkItem>,
}

impl WorkflowFact for Direction {
    const KIND: &str = "direction";
}

impl WorkflowFact for WorkItems {
    const KIND: &str = "work_items";
}

impl WorkflowFact for Vote {
    const KIND: &str = "vote";
}
