//! The form that starts a run. What was typed stays until a run has started from it.

use std::collections::{HashMap, HashSet};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    Text,
    Interval,
    Budget,
    ChangesTests,
    Branch,
    PlanFile,
    MaxLegs,
    Spike,
    Outline,
    PreRead,
    Continuous,
    Watch,
    StopAt,
    Input,
    Web,
    Board,
    From,
    Issue,
    /// The run that a question is about.
    About,
}

/// What can be clicked.
#[derive(Clone, Copy)]
pub enum Choice {
    Form(usize),
    Workflow(usize),
    Field(Field),
}

pub const PLANNED: &str = "planned work";

pub const IN_PLACE_OF_TEXT: [Field; 2] = [Field::PlanFile, Field::Issue];
const GRAPH: &[Field] = &[Field::Text, Field::Budget, Field::Input, Field::Web];
const RIVER: &[Field] = &[Field::Text, Field::Budget, Field::MaxLegs, Field::Spike, Field::Web];
const GOAL: &[Field] = &[Field::Text, Field::Budget, Field::Outline, Field::PreRead, Field::Board];
const WORK: &[Field] =
    &[Field::Text, Field::Budget, Field::ChangesTests, Field::Branch, Field::From, Field::Issue];
const PLAN: &[Field] = &[Field::Text, Field::Budget, Field::ChangesTests, Field::Branch, Field::PlanFile];
const IDEA: &[Field] = &[Field::Text, Field::Budget, Field::From];
const ASK: &[Field] = &[Field::Text, Field::Budget, Field::About, Field::Web];
const AUTODEV: &[Field] =
    &[Field::Interval, Field::Budget, Field::Branch, Field::StopAt, Field::Continuous, Field::Watch];

#[rustfmt::skip]
pub const FORMS: &[Form] = &[
    Form { name: "graph", invitation: "What should the agents work on?", command: &["run", "--input", "-"], takes_workflow: true, fields: GRAPH, trigger: None },
    Form { name: "river", invitation: "What should the river find out?", command: &["river", "-"], takes_workflow: false, fields: RIVER, trigger: None },
    Form { name: "goal", invitation: "What goal should the chiefs take on?", command: &["goal", "-"], takes_workflow: false, fields: GOAL, trigger: Some("GOAL:") },
    Form { name: "work", invitation: "What should change in the code?", command: &["work", "-"], takes_workflow: false, fields: WORK, trigger: None },
    Form { name: PLANNED, invitation: "What should a planner split into tasks?", command: &["work", "-", "--plan"], takes_workflow: false, fields: PLAN, trigger: None },
    Form { name: "plan", invitation: "What idea should become plans for autodev?", command: &["plan", "-"], takes_workflow: false, fields: IDEA, trigger: None },
    Form { name: "autodev", invitation: "", command: &["autodev"], takes_workflow: false, fields: AUTODEV, trigger: None },
    Form { name: "ask", invitation: "What do you want to know about that run?", command: &["ask"], takes_workflow: false, fields: ASK, trigger: None },
];

pub struct Launcher {
    /// An index into `FORMS`.
    pub chosen: usize,
    /// The command that `plan` is about.
    pub previewed: Vec<String>,
    pub input: TextArea<'static>,
    pub options: HashMap<Field, TextArea<'static>>,
    /// The switches that are on.
    pub ticked: HashSet<Field>,
    /// It has the keyboard if the form has it; see `focus`.
    pub field: Field,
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
    #[serde(default)]
    pub input_optional: bool,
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
    pub title: Option<String>,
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
    pub fn is_switch(self) -> bool {
        matches!(self, Self::Spike | Self::Web | Self::Continuous | Self::Watch)
    }

    /// Its label and an example. Left empty, the settings decide.
    pub fn option(self) -> Option<(&'static str, &'static str)> {
        Some(match self {
            Self::Text => return None,
            Self::Interval => ("interval", "such as 10m"),
            Self::Budget => ("budget", "tokens, such as 50k"),
            Self::ChangesTests => ("changes-tests", "such as tests/cart*"),
            Self::Branch => ("branch", "the one checked out"),
            Self::PlanFile => ("plan-file", "in place of the text"),
            Self::MaxLegs => ("max-legs", "ask after 10"),
            Self::Spike => ("spike", "probe in a worktree"),
            Self::Outline => ("outline", "standard, market or a file"),
            Self::Continuous => ("continuous", "no idle worker"),
            Self::Watch => ("watch", "wait for new plans"),
            Self::StopAt => ("stop-at", "such as 07:00"),
            Self::Input => ("input", "files: a.md, b.pdf"),
            Self::Web => ("web", "let agents search"),
            Self::Board => ("board", "all, or such as CEO,CFO"),
            Self::From => ("from", "a run to build on"),
            Self::Issue => ("issue", "in place of the text"),
            Self::About => ("run", "a finished run"),
            Self::PreRead => ("pre-read", "a.md, b.pdf or none"),
        })
    }
}

impl Launcher {
    pub fn form(&self) -> &'static Form {
        let opening = self.input.lines().iter().map(|line| line.trim_start()).find(|line| !line.is_empty());
        let is_triggered =
            |form: &&Form| opening.zip(form.trigger).is_some_and(|(text, word)| text.starts_with(word));
        let chosen = &FORMS[self.chosen];
        FORMS.iter().find(is_triggered).filter(|_| self.uses_text(chosen)).unwrap_or(chosen)
    }

    /// A plan file or an issue takes the place of the text, which is kept.
    pub fn uses_text(&self, form: &Form) -> bool {
        let is_given = |field: &Field| form.fields.contains(field) && !self.value(*field).is_empty();
        form.takes_text() && !IN_PLACE_OF_TEXT.iter().any(is_given)
    }

    /// Whether it cannot start without one.
    pub fn needs_text(&self) -> bool {
        let form = self.form();
        let is_given = |field| form.fields.contains(&field) && !self.value(field).is_empty();
        let is_optional =
            self.plan.as_ref().is_some_and(|plan| plan.as_ref().is_ok_and(|plan| plan.input_optional));
        self.uses_text(form) && !is_optional && !is_given(Field::From) && !is_given(Field::Input)
    }

    /// Those that can have the keyboard.
    pub fn fields(&self) -> Vec<Field> {
        let form = self.form();
        form.fields.iter().copied().filter(|field| *field != Field::Text || self.uses_text(form)).collect()
    }

    /// The field that has the keyboard.
    pub fn focus(&self) -> Field {
        let fields = self.fields();
        [self.field, Field::Text]
            .into_iter()
            .chain(IN_PLACE_OF_TEXT)
            .find(|field| fields.contains(field))
            .unwrap_or(fields[0])
    }

    /// None for an option that has not been on view yet.
    pub fn editor(&self, field: Field) -> Option<&TextArea<'static>> {
        if field == Field::Text { Some(&self.input) } else { self.options.get(&field) }
    }

    pub fn editor_mut(&mut self, field: Field) -> &mut TextArea<'static> {
        if field == Field::Text { &mut self.input } else { self.options.entry(field).or_default() }
    }

    fn value(&self, field: Field) -> &str {
        self.options.get(&field).and_then(|editor| editor.lines().first()).map_or("", |line| line.trim())
    }

    pub fn command(&self) -> Vec<String> {
        let form = self.form();
        let words =
            if form.takes_text() && !self.uses_text(form) { &form.command[..1] } else { form.command };
        let workflow = self.workflow.iter().filter(|_| form.takes_workflow).flat_map(|name| ["--", name]);
        let flags = form.fields.iter().flat_map(|field| self.flags(*field));
        let about = form.fields.contains(&Field::About).then(|| ["--", self.value(Field::About), "-"]);
        let last = workflow.chain(about.into_iter().flatten());
        words.iter().copied().map(str::to_owned).chain(flags).chain(last.map(str::to_owned)).collect()
    }

    fn flags(&self, field: Field) -> Vec<String> {
        let Some((name, _)) = field.option() else { return Vec::new() };
        let values = match (field, self.value(field)) {
            _ if field.is_switch() => {
                return self.ticked.get(&field).map(|_| format!("--{name}")).into_iter().collect();
            }
            (Field::PreRead, "none") => return vec!["--no-pre-read".to_owned()],
            (Field::About, _) => Vec::new(),
            (Field::PreRead | Field::Input, files) => files.split(',').map(str::trim).collect(),
            (_, value) => vec![value],
        };
        // No shell stands between the field and the command.
        let is_path = matches!(field, Field::PlanFile | Field::Outline | Field::PreRead | Field::Input);
        let flag = |value: &str| match value.strip_prefix("~/").filter(|_| is_path).zip(std::env::home_dir())
        {
            Some((rest, home)) => format!("--{name}={}", home.join(rest).display()),
            None => format!("--{name}={value}"),
        };
        values.into_iter().filter(|value| !value.is_empty()).map(flag).collect()
    }
}

impl Default for Launcher {
    fn default() -> Self {
        Self {
            input: editor(""),
            options: HashMap::new(),
            ticked: HashSet::new(),
            field: Field::Text,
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
