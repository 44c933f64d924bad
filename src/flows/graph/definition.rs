//! Choosing a turn graph, freezing it with its skills and callees, and reading it back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use super::import::{self, Imported};
use super::router::{self, Level};
use super::{beads, outline, phases};
use crate::engine::{Definition, DefinitionFile, Environment, Launch, RoleRequirement, Workflow as _};
use crate::flows::task::{Choices, TaskConfig};
use crate::formats::library::{ASSETS, Library};
use crate::formats::source::{PROMPT, Source};
use crate::formats::workflow::{self, FrozenCalls, INPUT, Step, Workflow};
use crate::problem::Result;
use crate::store::view::word;

const LEVEL: &str = "level.json";
const EPIC: &str = "bd-epic.txt";
const CODE: &str = "code.json";
const IMPORTED: &str = "imported.json";
const FOLLOW_UP: &str = "follow-up.yaml";

#[derive(Default)]
pub struct Input {
    pub choice: Choice,
    /// What to work on.
    pub text: Option<String>,
    /// A beads epic to track the phases under. Without a text it is also what to work on.
    pub epic: Option<String>,
    /// For its tasks.
    pub choices: Choices,
}

#[derive(Default)]
pub enum Choice {
    /// A file, or the name of a workflow of the project, the user or the bundle.
    Named(String),
    Level(Level),
    /// The router picks the level.
    #[default]
    Routed,
    /// One step answers a question about an earlier run.
    FollowUp,
    /// An absolute path that [`import::is_foreign`]. It holds the text too.
    Folder(PathBuf),
}

pub struct Graph {
    pub(super) route: Route,
    /// The beads epic that the operator named.
    pub(super) epic: Option<String>,
    /// If a step needs the repository.
    pub(super) code: Option<TaskConfig>,
    pub(super) imported: Option<Imported>,
}

pub enum Route {
    Fixed { level: Option<Level>, workflow: Workflow },
    Routed(BTreeMap<Level, Workflow>),
}

impl Input {
    pub(super) async fn freeze(self, environment: &Environment<'_>) -> Result<Launch> {
        let (library, project) = (environment.library, &environment.library.project);
        let (route, mut definition) = Route::choose(&self.choice, library)?;
        let input = match (&self.choice, self.text, &self.epic) {
            (Choice::Folder(folder), ..) => Source::read(&folder.join(INPUT), PROMPT)?.text,
            (_, None, Some(epic)) => beads::describe(project, epic).await?,
            (_, text, _) => text.unwrap_or_default(),
        };
        let mut launch = match route.fixed() {
            Some(workflow) => Launch {
                description: workflow.description.clone(),
                stages: phases::stages(workflow, &[]),
                step_notes: outline::step_notes(workflow),
                criteria: phases::criteria(workflow),
                is_input_optional: !workflow.needs_input,
                ..Launch::new(
                    Graph::KIND,
                    if input.trim().is_empty() { &workflow.name } else { &input },
                    &workflow.name,
                )
            },
            None => Launch {
                description: Some("The router scores the input and picks a level.".to_owned()),
                stages: vec![router::stage()],
                ..Launch::new(Graph::KIND, &input, "routed")
            },
        };
        let mut graph = Graph { route, epic: None, code: None, imported: None };
        if graph.has_step(outline::needs_repository) {
            let config = graph
                .code
                .insert(TaskConfig::load(project, environment.settings, self.choices).await?)
                .clone();
            definition.push(DefinitionFile::json(CODE, &config)?);
            if graph.has_step(Step::lands_code) {
                launch.notices.extend(config.notices());
                launch.criteria.extend(config.criteria());
                if !config.lands_in_checkout() && graph.has_step(outline::reads_checkout) {
                    launch.notices.push(format!(
                        "Tasks land on {}, and not in your checkout. Only steps with `access: run` see their changes.",
                        config.destination()
                    ));
                }
            }
        }
        if let Choice::Folder(folder) = self.choice {
            let (imported, notice) = Imported::read(folder, graph.route.fixed())?;
            definition.push(DefinitionFile::json(IMPORTED, &imported)?);
            launch.notices.push(notice);
        }
        definition.extend(self.epic.map(|text| DefinitionFile { name: EPIC.to_owned(), text }));
        Ok(Launch {
            definition,
            inputs: vec![(INPUT.to_owned(), input)],
            roles: graph.required_roles(),
            ..launch
        })
    }
}

impl Route {
    /// Reads and checks the chosen graph, and gives the files that freeze it.
    fn choose(choice: &Choice, library: &Library) -> Result<(Self, Vec<DefinitionFile>)> {
        let (mut frozen, find) = (Vec::new(), |name: &str| workflow::find(name, &[Path::new("")], library));
        let mut freeze = |folder: &str, source: Source| -> Result<Workflow> {
            let workflow = workflow::load(&source, library)?;
            frozen.push(DefinitionFile { name: format!("{folder}workflow.yaml"), text: source.text });
            frozen.push(DefinitionFile::json(&format!("{folder}skills.json"), &workflow.skills)?);
            if !workflow.callees.is_empty() {
                frozen
                    .push(DefinitionFile::json(&format!("{folder}calls.json"), &FrozenCalls::of(&workflow))?);
            }
            Ok(workflow)
        };
        let (level, source) = match choice {
            Choice::Named(name) => (Level::ALL.into_iter().find(|level| word(level) == *name), find(name)?),
            Choice::Level(level) => (Some(*level), find(&word(level))?),
            Choice::FollowUp => {
                let text =
                    ASSETS.get_file(FOLLOW_UP).and_then(|file| file.contents_utf8()).unwrap_or_default();
                (None, Source { path: FOLLOW_UP.into(), text: text.to_owned() })
            }
            Choice::Folder(folder) => return Self::choose(&import::choice(folder, library), library),
            Choice::Routed => {
                let each = |level| Ok((level, freeze(&folder_of(level), find(&word(level))?)?));
                let route = Route::Routed(Level::ALL.into_iter().map(each).collect::<Result<_>>()?);
                return Ok((route, frozen));
            }
        };
        let workflow = freeze("", source)?;
        frozen.push(DefinitionFile::json(LEVEL, &level)?);
        Ok((Self::Fixed { level, workflow }, frozen))
    }

    fn fixed(&self) -> Option<&Workflow> {
        if let Self::Fixed { workflow, .. } = self { Some(workflow) } else { None }
    }

    fn workflows(&self) -> Vec<&Workflow> {
        match self {
            Self::Fixed { workflow, .. } => vec![workflow],
            Self::Routed(workflows) => workflows.values().collect(),
        }
    }
}

impl Graph {
    pub(super) fn read(definition: Definition) -> Result<Self> {
        fn optional<T: DeserializeOwned>(definition: Definition, name: &str) -> Result<Option<T>> {
            definition.has(name).then(|| definition.json(name)).transpose()
        }
        let read = |folder: &str| {
            let source = definition.source(&format!("{folder}workflow.yaml"))?;
            let calls = optional(definition, &format!("{folder}calls.json"))?.unwrap_or_default();
            workflow::load_frozen(&source, &definition.json(&format!("{folder}skills.json"))?, &calls)
        };
        let route = if definition.has(LEVEL) {
            Route::Fixed { level: definition.json(LEVEL)?, workflow: read("")? }
        } else {
            let frozen =
                Level::ALL.into_iter().filter(|&level| definition.has(&(folder_of(level) + "workflow.yaml")));
            Route::Routed(frozen.map(|level| Ok((level, read(&folder_of(level))?))).collect::<Result<_>>()?)
        };
        let epic =
            definition.has(EPIC).then(|| definition.source(EPIC)).transpose()?.map(|source| source.text);
        Ok(Self { route, epic, code: optional(definition, CODE)?, imported: optional(definition, IMPORTED)? })
    }

    pub(super) fn required_roles(&self) -> Vec<RoleRequirement> {
        let router = self.route.fixed().is_none().then(|| RoleRequirement::role(router::ROLE));
        let of_tasks =
            self.code.iter().filter(|_| self.has_step(Step::lands_code)).flat_map(TaskConfig::roles);
        router
            .into_iter()
            .chain(self.route.workflows().into_iter().flat_map(outline::roles))
            .chain(of_tasks)
            .collect()
    }

    fn has_step(&self, is_wanted: fn(&Step) -> bool) -> bool {
        self.route.workflows().into_iter().any(|workflow| outline::has_step(workflow, is_wanted))
    }
}

fn folder_of(level: Level) -> String {
    format!("levels/{}/", word(level))
}
