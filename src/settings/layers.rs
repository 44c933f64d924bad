//! Lays the project's settings file over the user's, and remembers where each value came from.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::keys::{HEARTBEAT_KEYS, KEYS};
use super::{Agent, GateSetting, Settings};
use crate::formats::library::Library;
use crate::formats::source::{DOCUMENT, Source, is_present, refuse_misnamed};
use crate::formats::yaml::{self, Node};
use crate::problem::{Problem, Problems, Result, suggest};
use crate::text::one_line;

pub const PROJECT_FILE: &str = "watchdeck.yaml";
pub const USER_FILE: &str = "config.yaml";
/// Files of other tools that may set autodev's heartbeat. The later wins.
const SHARED_FILES: [&str; 2] = ["plugins/core-sdlc/config.yaml", ".lev/config.yaml"];

#[derive(Clone, Debug, Default)]
pub struct Loaded {
    pub settings: Settings,
    /// The file and line of each key that a file gave, such as `retries` or `agents.local`.
    origins: HashMap<String, (PathBuf, usize)>,
}

/// One value as `doctor` shows it. It holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct InForce {
    pub key: String,
    pub value: String,
    /// `FILE:LINE` or `default`.
    pub origin: String,
}

pub fn load(library: &Library) -> Result<Loaded> {
    let (loaded, problems) = load_despite_faults(library);
    Problems::or(problems, loaded)
}

/// All that could be read, and what could not.
pub fn load_despite_faults(library: &Library) -> (Loaded, Vec<Problem>) {
    let mut loaded = Loaded::default();
    let mut problems = loaded.lay(user_file(library).and_then(|path| read_own(&path)), Loaded::overlay);
    for file in SHARED_FILES {
        let path = library.project.join(file);
        let source = read_if_present(&path).or_else(|| read_if_present(&path.with_extension("yml")));
        let faults = loaded.lay(source, Loaded::overlay_shared);
        loaded.settings.autodev.faults.extend(faults);
    }
    problems.extend(loaded.lay(read_own(&library.project.join(PROJECT_FILE)), Loaded::overlay));
    problems.extend(loaded.names_without_agents());
    (loaded, problems)
}

/// Checks `source` as a shared file or the user's if it is one of those, else as the project's. The other file
/// only lends it agents.
pub fn check(source: &Source, library: &Library) -> Result<()> {
    if is_shared(&source.path) {
        return Problems::or(Loaded::default().lay(Some(Ok(source.clone())), Loaded::overlay_shared), ());
    }
    let is_source =
        |path: &PathBuf| path.canonicalize().is_ok_and(|path| source.path.canonicalize().ok() == Some(path));
    let other = user_file(library)
        .map(|user| if is_source(&user) { library.project.join(PROJECT_FILE) } else { user });
    let other = other.and_then(|path| read_if_present(&path));
    let mut loaded = Loaded::default();
    loaded.lay(other, Loaded::overlay);
    let mut problems = loaded.lay(Some(Ok(source.clone())), Loaded::overlay);
    problems.extend(loaded.names_without_agents());
    problems.retain(|problem| problem.file.as_ref() == Some(&source.path));
    Problems::or(problems, ())
}

fn user_file(library: &Library) -> Option<PathBuf> {
    library.user.as_ref().map(|folder| folder.join(USER_FILE))
}

fn is_shared(path: &Path) -> bool {
    let path = std::path::absolute(path).unwrap_or_default().with_extension("yaml");
    SHARED_FILES.iter().any(|shared| path.ends_with(shared))
}

/// A run without the settings that were meant would have other agents and no gates.
fn read_own(path: &Path) -> Option<Result<Source>> {
    read_if_present(path).or_else(|| refuse_misnamed(path, path.parent()?).err().map(Err))
}

fn read_if_present(path: &Path) -> Option<Result<Source>> {
    is_present(path).then(|| Source::read(path, DOCUMENT))
}

impl Loaded {
    pub fn file_of(&self, key: &str) -> Option<&Path> {
        self.origins.get(key).map(|(file, _)| &**file)
    }

    /// Every value, defaults too.
    pub fn in_force(&self) -> Vec<InForce> {
        let settings = self.settings.without_secrets();
        let agents = settings.agents.iter().map(|(name, agent)| (format!("agents.{name}"), agent.summary()));
        let roles = settings.roles.iter().map(|(role, agent)| (format!("roles.{role}"), agent.clone()));
        let gates = settings.gates.iter().map(|(id, gate)| (format!("gates.{id}"), gate.summary()));
        let unset = [
            ("agents", settings.agents.len()),
            ("roles", settings.roles.len()),
            ("gates", settings.gates.len()),
        ];
        let unset =
            unset.into_iter().filter(|(_, count)| *count == 0).map(|(key, _)| (key.into(), "none".into()));
        let single = KEYS.iter().map(|key| (key.name.to_owned(), (key.show)(&settings)));
        let heartbeat = HEARTBEAT_KEYS
            .iter()
            .map(|key| (format!("autodev.heartbeat.{}", key.name), (key.show)(&settings)));
        let single = single.chain(heartbeat).chain(settings.autodev.summaries());
        let faults = settings.autodev.faults.iter().map(|fault| InForce {
            key: "autodev".to_owned(),
            value: format!("cannot start: {}", fault.cause),
            origin: fault
                .file
                .iter()
                .map(|file| file.display().to_string())
                .chain(fault.line.map(|line| line.to_string()))
                .collect::<Vec<_>>()
                .join(":"),
        });
        let in_force = |(key, value): (String, String)| {
            let origin = self.origins.get(&key).map(|(file, line)| format!("{}:{line}", file.display()));
            InForce { key, value, origin: origin.unwrap_or_else(|| "default".to_owned()) }
        };
        agents.chain(roles).chain(gates).chain(unset).chain(single).map(in_force).chain(faults).collect()
    }

    /// Lays a file over what is there, and returns its problems.
    fn lay(
        &mut self,
        source: Option<Result<Source>>,
        reader: fn(&mut Self, Node<'_>, &Path) -> Option<()>,
    ) -> Vec<Problem> {
        let read = source.map(|source| {
            source.and_then(|source| yaml::read(&source, |root| reader(self, root, &source.path)))
        });
        read.and_then(Result::err).map(|found| found.0).unwrap_or_default()
    }

    pub(super) fn note(&mut self, prefix: &str, node: Node<'_>, file: &Path) {
        self.origins.insert(format!("{prefix}{}", node.key()), (file.to_owned(), node.line()));
    }

    fn overlay(&mut self, root: Node<'_>, file: &Path) -> Option<()> {
        root.fields(|fields| {
            for node in fields.get("agents").and_then(Node::entries).unwrap_or_default() {
                self.note("agents.", node, file);
                self.settings.agents.extend(Agent::read(node).map(|agent| (agent.name.clone(), agent)));
            }
            for node in fields.get("roles").and_then(Node::entries).unwrap_or_default() {
                self.note("roles.", node, file);
                self.settings
                    .roles
                    .extend(node.text().map(|agent| (node.key().to_owned(), agent.to_owned())));
            }
            for node in fields.get("gates").and_then(Node::entries).unwrap_or_default() {
                self.note("gates.", node, file);
                self.settings.gates.extend(GateSetting::read(node).map(|gate| (node.key().to_owned(), gate)));
            }
            for key in KEYS {
                if let Some(node) = fields.get(key.name) {
                    self.note("", node, file);
                    (key.read)(node, &mut self.settings);
                }
            }
            if let Some(node) = fields.get("autodev") {
                self.overlay_autodev(node, file);
            }
            Some(())
        })
    }

    /// With no agents configured, roles name the ones that are found at launch.
    fn names_without_agents(&self) -> Vec<Problem> {
        // An agent with a fault of its own has an origin, so that its roles are not blamed as well.
        let mut agents: Vec<&str> =
            self.origins.keys().filter_map(|key| key.strip_prefix("agents.")).collect();
        agents.sort_unstable();
        let unknown = |(prefix, (role, agent)): (String, (&String, &String))| {
            if agents.is_empty() || agents.binary_search(&agent.as_str()).is_ok() {
                return None;
            }
            let (file, line) = self.origins.get(&format!("{prefix}.{role}"))?;
            let (role, agent) = (one_line(role, 80), one_line(agent, 80));
            let cause = format!("the role `{role}` names `{agent}`, which is not under `agents`");
            Some(Problem::new(cause, suggest(&agent, &agents)).in_file(file).at_line(*line))
        };
        let roles = self.settings.roles.iter().map(|role| ("roles".to_owned(), role));
        let profiles = self.settings.autodev.profiles.iter().flat_map(|(name, roles)| {
            roles.iter().map(move |role| (format!("autodev.profiles.{name}"), role))
        });
        let fallbacks = self
            .settings
            .agents
            .values()
            .flat_map(|agent| agent.fallback.iter().map(move |name| (agent, name)));
        let unknown_fallback = |(agent, name): (&Agent, &String)| {
            let (file, line) = self.origins.get(&format!("agents.{}", agent.name))?;
            let others = agents.iter().filter(|other| **other != agent.name);
            let cause =
                format!("the fallback `{}` of `{}` is no other agent", one_line(name, 80), agent.name);
            (!others.clone().any(|other| other == name))
                .then(|| Problem::new(cause, suggest(name, others)).in_file(file).at_line(*line))
        };
        roles.chain(profiles).filter_map(unknown).chain(fallbacks.filter_map(unknown_fallback)).collect()
    }
}
