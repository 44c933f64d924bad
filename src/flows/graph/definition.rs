//! Choosing a turn graph, freezing it with its skills, and reading it back.

use std::collections::BTreeMap;
use std::path::Path;

use super::router::{self, Level};
use crate::engine::{Definition, Frozen, Launch, Need};
use crate::formats::library::{DOCUMENT, Library, Shelf, Source};
use crate::formats::skill::Skills;
use crate::formats::workflow::{self, INPUT, Workflow};
use crate::problem::{Result, refuse, suggest};
use crate::store::event::Kind;
use crate::store::view::word;

const LEVEL: &str = "level.json";

pub enum Choice<'a> {
    /// A file, or the name of a workflow of the project, the user or the bundle.
    Named(&'a str),
    Level(Level),
    /// The router picks the level.
    Routed,
}

pub enum Graph {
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
                return Ok((Self::Routed(Level::ALL.into_iter().map(each).collect::<Result<_>>()?), frozen));
            }
        };
        let level = Level::ALL.into_iter().find(|level| word(level) == name);
        let workflow = freeze("", find(&name, library)?)?;
        frozen.push(Frozen::json(LEVEL, &level)?);
        Ok((Self::Fixed { level, workflow }, frozen))
    }

    pub fn load(definition: Definition) -> Result<Self> {
        let thaw = |folder: &str| {
            let skills: Skills = definition.json(&format!("{folder}skills.json"))?;
            workflow::load(&definition.source(&format!("{folder}workflow.yaml"))?, &skills)
        };
        if definition.has(LEVEL) {
            return Ok(Self::Fixed { level: definition.json(LEVEL)?, workflow: thaw("")? });
        }
        let each = |level| Ok((level, thaw(&folder_of(level))?));
        Level::ALL.into_iter().map(each).collect::<Result<_>>().map(Self::Routed)
    }

    pub fn launch(&self, definition: Vec<Frozen>, input: String) -> Launch {
        let (name, description) = match self {
            Self::Fixed { workflow, .. } => (workflow.name.as_str(), workflow.description.clone()),
            Self::Routed(_) => ("routed", Some("The router scores the input and picks a level.".to_owned())),
        };
        let launch = Launch::new(Kind::Graph, &input, name);
        let inputs = vec![(INPUT.to_owned(), input)];
        Launch { description, stages: self.stages(), definition, inputs, needs: self.needs(), ..launch }
    }

    pub fn needs(&self) -> Vec<Need> {
        let steps =
            self.workflows().into_iter().flat_map(|workflow| &workflow.turns).flat_map(|turn| &turn.steps);
        let routing = matches!(self, Self::Routed(_)).then(|| Need::role(router::ROLE));
        routing
            .into_iter()
            .chain(steps.map(|step| Need { role: step.skill.clone(), agent: step.agent.clone() }))
            .collect()
    }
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
