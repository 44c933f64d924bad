//! Choosing a turn graph, freezing it with its skills, and reading it back.

use std::collections::BTreeMap;
use std::path::Path;

use super::phases;
use super::router::{self, Level};
use crate::engine::{Definition, DefinitionFile, Launch, RoleRequirement, Workflow as _};
use crate::formats::library::{Library, Shelf};
use crate::formats::skill::Skills;
use crate::formats::source::{DOCUMENT, Source};
use crate::formats::workflow::{self, INPUT, Phase, Workflow};
use crate::problem::{Result, refuse, suggest};
use crate::store::view::word;

const LEVEL: &str = "level.json";
const EPIC: &str = "bd-epic.txt";

pub struct Input {
    pub choice: Choice,
    /// What to work on. Without it the graph is only checked.
    pub text: Option<String>,
    /// A beads epic to track the phases under.
    pub epic: Option<String>,
}

pub enum Choice {
    /// A file, or the name of a workflow of the project, the user or the bundle.
    Named(String),
    Level(Level),
    /// The router picks the level.
    Routed,
}

pub struct Graph {
    pub(super) route: Route,
    /// The beads epic that the operator named.
    pub(super) epic: Option<String>,
}

pub enum Route {
    Fixed { level: Option<Level>, workflow: Workflow },
    Routed(BTreeMap<Level, Workflow>),
}

impl Input {
    pub(super) fn freeze(self, library: &Library) -> Result<Launch> {
        let (route, mut definition) = Route::choose(&self.choice, library)?;
        let Some(input) = self.text else {
            return refuse("there is nothing to work on", "give --prompt TEXT or --input FILE");
        };
        definition.extend(self.epic.map(|text| DefinitionFile { name: EPIC.to_owned(), text }));
        let launch = match &route {
            Route::Fixed { workflow, .. } => Launch {
                description: workflow.description.clone(),
                stages: phases::stages(workflow, &[]),
                criteria: phases::criteria(workflow),
                ..Launch::new(Graph::KIND, &input, &workflow.name)
            },
            Route::Routed(_) => Launch {
                description: Some("The router scores the input and picks a level.".to_owned()),
                stages: vec![router::stage()],
                ..Launch::new(Graph::KIND, &input, "routed")
            },
        };
        Ok(Launch { definition, inputs: vec![(INPUT.to_owned(), input)], roles: route.roles(), ..launch })
    }
}

impl Route {
    /// Reads and checks the chosen graph, and gives the files that freeze it.
    fn choose(choice: &Choice, library: &Library) -> Result<(Self, Vec<DefinitionFile>)> {
        let mut frozen = Vec::new();
        let mut freeze = |folder: &str, source: Source| -> Result<Workflow> {
            let workflow = workflow::load(&source, library)?;
            frozen.push(DefinitionFile { name: format!("{folder}workflow.yaml"), text: source.text });
            frozen.push(DefinitionFile::json(&format!("{folder}skills.json"), &workflow.skills)?);
            Ok(workflow)
        };
        let name = match choice {
            Choice::Named(name) => name.clone(),
            Choice::Level(level) => word(level),
            Choice::Routed => {
                let each = |level| Ok((level, freeze(&folder_of(level), find(&word(level), library)?)?));
                let route = Route::Routed(Level::ALL.into_iter().map(each).collect::<Result<_>>()?);
                return Ok((route, frozen));
            }
        };
        let level = Level::ALL.into_iter().find(|level| word(level) == name);
        let workflow = freeze("", find(&name, library)?)?;
        frozen.push(DefinitionFile::json(LEVEL, &level)?);
        Ok((Self::Fixed { level, workflow }, frozen))
    }

    pub(super) fn roles(&self) -> Vec<RoleRequirement> {
        match self {
            Route::Fixed { workflow, .. } => roles(workflow).collect(),
            Route::Routed(workflows) => [RoleRequirement::role(router::ROLE)]
                .into_iter()
                .chain(workflows.values().flat_map(roles))
                .collect(),
        }
    }
}

impl Graph {
    pub(super) fn read(definition: Definition) -> Result<Self> {
        let read = |folder: &str| {
            let skills: Skills = definition.json(&format!("{folder}skills.json"))?;
            workflow::load(&definition.source(&format!("{folder}workflow.yaml"))?, &skills)
        };
        let route = if definition.has(LEVEL) {
            Route::Fixed { level: definition.json(LEVEL)?, workflow: read("")? }
        } else {
            let frozen =
                Level::ALL.into_iter().filter(|&level| definition.has(&(folder_of(level) + "workflow.yaml")));
            Route::Routed(frozen.map(|level| Ok((level, read(&folder_of(level))?))).collect::<Result<_>>()?)
        };
        let epic = definition.has(EPIC).then(|| definition.source(EPIC)).transpose()?;
        Ok(Self { route, epic: epic.map(|source| source.text) })
    }
}

fn roles(workflow: &Workflow) -> impl Iterator<Item = RoleRequirement> {
    let steps = workflow.phases.iter().flat_map(Phase::steps).map(|step| {
        let (agent, line) = step.agent.clone().unzip();
        RoleRequirement {
            agent,
            named_at: line.map(|line| (workflow.path.clone(), line)),
            ..RoleRequirement::role(&step.skill)
        }
    });
    let loops = workflow.phases.iter().flat_map(|phase| &phase.repeat);
    steps.chain(loops.map(|repeat| RoleRequirement::role(&repeat.evaluator)))
}

fn folder_of(level: Level) -> String {
    format!("levels/{}/", word(level))
}

/// A name that looks like a path is a file; any other is looked up first.
fn find(name: &str, library: &Library) -> Result<Source> {
    let path = Path::new(name);
    let is_path = name.contains('/') || path.extension().is_some();
    if !is_path && let Some(source) = library.find(Shelf::Workflows, name)? {
        return Ok(source);
    }
    if is_path || path.is_file() {
        return Source::read(path, DOCUMENT);
    }
    refuse(format!("there is no workflow `{name}`"), suggest(name, library.names(Shelf::Workflows)))
}
