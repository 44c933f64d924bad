//! Choosing a turn graph, freezing it with its skills, and reading it back.

use std::collections::BTreeMap;
use std::path::Path;

use super::phases;
use super::router::{self, Level};
use crate::engine::{Definition, Frozen, Launch, Need};
use crate::formats::library::{Library, Shelf};
use crate::formats::skill::Skills;
use crate::formats::source::{DOCUMENT, Source};
use crate::formats::workflow::{self, INPUT, Phase, Workflow};
use crate::problem::{Result, refuse, suggest};
use crate::store::event::Kind;
use crate::store::view::word;

const LEVEL: &str = "level.json";
const EPIC: &str = "bd-epic.txt";

pub enum Choice<'a> {
    /// A file, or the name of a workflow of the project, the user or the bundle.
    Named(&'a str),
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

impl Graph {
    /// Reads and checks the chosen graph, and gives the files that freeze it.
    pub fn choose(choice: &Choice, library: &Library) -> Result<(Self, Vec<Frozen>)> {
        let mut frozen = Vec::new();
        let mut freeze = |folder: &str, source: Source| -> Result<Workflow> {
            let workflow = workflow::load(&source, library)?;
            frozen.push(Frozen { name: format!("{folder}workflow.yaml"), text: source.text });
            frozen.push(Frozen::json(&format!("{folder}skills.json"), &workflow.skills)?);
            Ok(workflow)
        };
        let name = match choice {
            Choice::Named(name) => (*name).to_owned(),
            Choice::Level(level) => word(level),
            Choice::Routed => {
                let each = |level| Ok((level, freeze(&folder_of(level), find(&word(level), library)?)?));
                let route = Route::Routed(Level::ALL.into_iter().map(each).collect::<Result<_>>()?);
                return Ok((Self { route, epic: None }, frozen));
            }
        };
        let level = Level::ALL.into_iter().find(|level| word(level) == name);
        let workflow = freeze("", find(&name, library)?)?;
        frozen.push(Frozen::json(LEVEL, &level)?);
        Ok((Self { route: Route::Fixed { level, workflow }, epic: None }, frozen))
    }

    /// Has the phases tracked under an epic that exists, and gives the file that freezes that.
    pub fn track_under(&mut self, epic: &str) -> Frozen {
        self.epic = Some(epic.to_owned());
        Frozen { name: EPIC.to_owned(), text: epic.to_owned() }
    }

    pub fn load(definition: Definition) -> Result<Self> {
        let thaw = |folder: &str| {
            let skills: Skills = definition.json(&format!("{folder}skills.json"))?;
            workflow::load(&definition.source(&format!("{folder}workflow.yaml"))?, &skills)
        };
        let route = if definition.has(LEVEL) {
            Route::Fixed { level: definition.json(LEVEL)?, workflow: thaw("")? }
        } else {
            let frozen =
                Level::ALL.into_iter().filter(|&level| definition.has(&(folder_of(level) + "workflow.yaml")));
            Route::Routed(frozen.map(|level| Ok((level, thaw(&folder_of(level))?))).collect::<Result<_>>()?)
        };
        let epic = definition.has(EPIC).then(|| definition.source(EPIC)).transpose()?;
        Ok(Self { route, epic: epic.map(|source| source.text) })
    }

    pub fn launch(&self, definition: Vec<Frozen>, input: String) -> Launch {
        let launch = match &self.route {
            Route::Fixed { workflow, .. } => Launch {
                description: workflow.description.clone(),
                stages: phases::stages(workflow, &[]),
                criteria: phases::criteria(workflow),
                ..Launch::new(Kind::Graph, &input, &workflow.name)
            },
            Route::Routed(_) => Launch {
                description: Some("The router scores the input and picks a level.".to_owned()),
                stages: vec![router::stage()],
                ..Launch::new(Kind::Graph, &input, "routed")
            },
        };
        Launch { definition, inputs: vec![(INPUT.to_owned(), input)], needs: self.needs(), ..launch }
    }

    pub fn needs(&self) -> Vec<Need> {
        match &self.route {
            Route::Fixed { workflow, .. } => needs(workflow).collect(),
            Route::Routed(workflows) => {
                [Need::role(router::ROLE)].into_iter().chain(workflows.values().flat_map(needs)).collect()
            }
        }
    }
}

fn needs(workflow: &Workflow) -> impl Iterator<Item = Need> {
    let steps = workflow.phases.iter().flat_map(Phase::steps).map(|step| {
        let (agent, line) = step.agent.clone().unzip();
        Need { agent, named_at: line.map(|line| (workflow.path.clone(), line)), ..Need::role(&step.skill) }
    });
    let loops = workflow.phases.iter().flat_map(|phase| &phase.repeat);
    steps.chain(loops.map(|repeat| Need::role(&repeat.evaluator)))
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
