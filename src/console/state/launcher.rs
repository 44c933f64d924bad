//! The form that starts a run. What was typed stays until a run has started from it.

use ratatui_textarea::TextArea;
use serde::Deserialize;

use super::editor;
use crate::console::diagram::Diagram;
use crate::store::event::Stage;

/// A kind of run that can be started here.
pub struct Form {
    pub name: &'static str,
    pub invitation: &'static str,
    /// Starts it with the text on stdin.
    command: &'static [&'static str],
    pub takes_workflow: bool,
    /// Text that starts with this is for this form, whichever is chosen.
    trigger: Option<&'static str>,
}

#[rustfmt::skip]
pub const FORMS: &[Form] = &[
    Form { name: "graph", invitation: "What should the agents work on?", command: &["run", "--input", "-"], takes_workflow: true, trigger: None },
    Form { name: "river", invitation: "What should the river find out?", command: &["river", "-"], takes_workflow: false, trigger: None },
    Form { name: "goal", invitation: "What goal should the chiefs take on?", command: &["goal", "-"], takes_workflow: false, trigger: Some("GOAL:") },
];

pub struct Launcher {
    /// An index into `FORMS`.
    pub chosen: usize,
    /// The command that `plan` is about.
    pub previewed: Vec<String>,
    pub input: TextArea<'static>,
    /// None leaves the choice to the router.
    pub workflows: Vec<Option<String>>,
    pub workflow: Option<String>,
    /// What the run would do, or why it cannot run; None while that is being found out.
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

impl Launcher {
    pub fn form(&self) -> &'static Form {
        let opening = self.input.lines().iter().map(|line| line.trim_start()).find(|line| !line.is_empty());
        let is_triggered =
            |form: &&Form| opening.zip(form.trigger).is_some_and(|(text, word)| text.starts_with(word));
        FORMS.iter().find(is_triggered).unwrap_or(&FORMS[self.chosen])
    }

    pub fn command(&self) -> Vec<String> {
        let form = self.form();
        let workflow = self.workflow.iter().filter(|_| form.takes_workflow).flat_map(|name| ["--", name]);
        form.command.iter().copied().chain(workflow).map(str::to_owned).collect()
    }
}

impl Default for Launcher {
    fn default() -> Self {
        Self {
            input: editor(""),
            chosen: 0,
            previewed: Vec::new(),
            workflows: Vec::new(),
            workflow: Some("base".to_owned()),
            plan: None,
            diagram: Diagram::default(),
            starting: false,
            refusal: None,
        }
    }
}
