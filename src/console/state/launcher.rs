//! The form that starts a run. What was typed stays until a run has started from it.

use ratatui_textarea::TextArea;
use serde::Deserialize;

use super::editor;
use crate::console::diagram::Diagram;
use crate::store::event::Stage;

pub struct Launcher {
    pub input: TextArea<'static>,
    pub workflows: Vec<String>,
    pub workflow: String,
    /// What the chosen workflow would do, or why it cannot run; None while that is being found out.
    pub plan: Option<Result<Plan, String>>,
    pub diagram: Diagram,
    pub starting: bool,
    /// Why the last launch was refused.
    pub refusal: Option<String>,
}

/// What `run --dry-run --json` prints.
#[derive(Debug, Deserialize)]
pub struct Plan {
    pub description: Option<String>,
    pub stages: Vec<Stage>,
    pub agents: Vec<PlannedAgent>,
    pub notices: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct PlannedAgent {
    pub name: String,
    #[serde(rename = "type")]
    pub backend: String,
    pub model: Option<String>,
    pub billing: Option<String>,
}

impl Default for Launcher {
    fn default() -> Self {
        Self {
            input: editor("What should the agents work on?"),
            workflows: Vec::new(),
            workflow: "base".to_owned(),
            plan: None,
            diagram: Diagram::default(),
            starting: false,
            refusal: None,
        }
    }
}
