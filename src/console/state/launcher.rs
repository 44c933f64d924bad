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
    /// The first has the keyboard until the operator moves on.
    pub fields: &'static [Field],
    /// Text that starts with this is for this form, whichever is chosen.
    trigger: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Text,
    Interval,
    Budget,
    ChangesTests,
}

/// What can be clicked.
#[derive(Clone, Copy)]
pub enum Choice {
    Form(usize),
    Workflow(usize),
}

pub const PLANNED: &str = "planned work";
const USUAL: &[Field] = &[Field::Text, Field::Budget];
const WORK: &[Field] = &[Field::Text, Field::Budget, Field::ChangesTests];

#[rustfmt::skip]
pub const FORMS: &[Form] = &[
    Form { name: "graph", invitation: "What should the agents work on?", command: &["run", "--input", "-"], takes_workflow: true, fields: USUAL, trigger: None },
    Form { name: "river", invitation: "What should the river find out?", command: &["river", "-"], takes_workflow: false, fields: USUAL, trigger: None },
    Form { name: "goal", invitation: "What goal should the chiefs take on?", command: &["goal", "-"], takes_workflow: false, fields: USUAL, trigger: Some("GOAL:") },
    Form { name: "work", invitation: "What should change in the code?", command: &["work", "-"], takes_workflow: false, fields: WORK, trigger: None },
    Form { name: PLANNED, invitation: "What should a planner split into tasks?", command: &["work", "-", "--plan"], takes_workflow: false, fields: WORK, trigger: None },
    Form { name: "autodev", invitation: "", command: &["autodev"], takes_workflow: false, fields: &[Field::Interval, Field::Budget], trigger: None },
];

pub struct Launcher {
    /// An index into `FORMS`.
    pub chosen: usize,
    /// The command that `plan` is about.
    pub previewed: Vec<String>,
    pub input: TextArea<'static>,
    pub interval: TextArea<'static>,
    pub budget: TextArea<'static>,
    pub changes_tests: TextArea<'static>,
    /// An index into the form's fields.
    pub field: usize,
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
    #[serde(default)]
    pub stages: Vec<Stage>,
    /// Only autodev has one, and what is skipped and the gates with it.
    pub queue: Option<Vec<Queued>>,
    #[serde(default)]
    pub skipped: Vec<Skipped>,
    #[serde(default)]
    pub gates: Vec<PlannedGate>,
    pub agents: Vec<PlannedAgent>,
    pub notices: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Queued {
    pub priority: String,
    pub title: String,
}

#[derive(Debug, Deserialize)]
pub struct Skipped {
    pub file: String,
    pub reason: String,
    pub finished: bool,
}

#[derive(Debug, Deserialize)]
pub struct PlannedGate {
    pub id: String,
    pub status: String,
}

#[derive(Debug, Deserialize)]
pub struct PlannedAgent {
    pub name: String,
    #[serde(rename = "type")]
    pub backend: String,
    pub model: Option<String>,
    pub billing: Option<String>,
}

impl Form {
    pub fn takes_text(&self) -> bool {
        self.fields.contains(&Field::Text)
    }
}

impl Field {
    /// The option that it sets, and an example. Left empty, the settings decide.
    pub fn option(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::Text => None,
            Self::Interval => Some(("interval", "such as 10m")),
            Self::Budget => Some(("budget", "tokens, such as 50k")),
            Self::ChangesTests => Some(("changes-tests", "such as tests/cart*")),
        }
    }
}

impl Launcher {
    pub fn form(&self) -> &'static Form {
        let opening = self.input.lines().iter().map(|line| line.trim_start()).find(|line| !line.is_empty());
        let is_triggered =
            |form: &&Form| opening.zip(form.trigger).is_some_and(|(text, word)| text.starts_with(word));
        let chosen = &FORMS[self.chosen];
        FORMS.iter().find(is_triggered).filter(|_| chosen.takes_text()).unwrap_or(chosen)
    }

    /// The field that has the keyboard.
    pub fn focus(&self) -> Field {
        self.form().fields[self.field]
    }

    pub fn editor(&self, field: Field) -> &TextArea<'static> {
        match field {
            Field::Text => &self.input,
            Field::Interval => &self.interval,
            Field::Budget => &self.budget,
            Field::ChangesTests => &self.changes_tests,
        }
    }

    pub fn editor_mut(&mut self, field: Field) -> &mut TextArea<'static> {
        match field {
            Field::Text => &mut self.input,
            Field::Interval => &mut self.interval,
            Field::Budget => &mut self.budget,
            Field::ChangesTests => &mut self.changes_tests,
        }
    }

    pub fn command(&self) -> Vec<String> {
        let form = self.form();
        let workflow = self.workflow.iter().filter(|_| form.takes_workflow).flat_map(|name| ["--", name]);
        let flags = form.fields.iter().filter_map(|field| {
            let (name, value) = (field.option()?.0, self.editor(*field).lines().concat());
            (!value.trim().is_empty()).then(|| format!("--{name}={}", value.trim()))
        });
        form.command
            .iter()
            .copied()
            .map(str::to_owned)
            .chain(flags)
            .chain(workflow.map(str::to_owned))
            .collect()
    }
}

impl Default for Launcher {
    fn default() -> Self {
        Self {
            input: editor(""),
            interval: TextArea::default(),
            budget: TextArea::default(),
            changes_tests: TextArea::default(),
            field: 0,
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
