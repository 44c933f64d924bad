//! The settings under `autodev`: the heartbeat, where plans are found, and profiles.

use std::path::{Component, Path};
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Loaded;
use super::keys::{HEARTBEAT_KEYS, globs};
use crate::formats::plan::{Standing, standing};
use crate::formats::yaml::Node;
use crate::problem::{Problem, Problems, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Autodev {
    pub heartbeat: Heartbeat,
    pub surfaces: Vec<Surface>,
    /// Open issues with this label are plans.
    pub issue_label: Option<String>,
    /// By name, each from a role to an agent.
    pub profiles: IndexMap<String, IndexMap<String, String>>,
    /// More words for a plan that may run.
    pub ready_statuses: Vec<String>,
    /// Found in the files that are shared with other tools; see [`Autodev::check`].
    #[serde(skip)]
    pub faults: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Heartbeat {
    pub interval: Duration,
    pub max_workers: u32,
    pub max_entities: u32,
    /// 0 is no limit.
    pub max_ticks: u32,
    /// 0 is no limit.
    pub budget_tokens: u64,
    pub stack: String,
    pub profile: String,
    pub circuit_breaker_threshold: u32,
}

/// A folder of plans and task lists. Its paths are from the project, with no `.` or `..`; the project itself is empty.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Surface {
    pub name: String,
    pub input: String,
    /// Globs, from `input`.
    pub patterns: Vec<String>,
    /// Where finished plans are moved to.
    pub done: Option<String>,
}

impl Default for Autodev {
    fn default() -> Self {
        Self {
            heartbeat: Heartbeat::default(),
            surfaces: vec![Surface::new("plans", ".lev/pm/plans"), Surface::new("specs", "docs/specs")],
            issue_label: None,
            profiles: IndexMap::new(),
            ready_statuses: Vec::new(),
            faults: Vec::new(),
        }
    }
}

impl Default for Heartbeat {
    fn default() -> Self {
        Self {
            interval: Duration::from_secs(300),
            max_workers: 3,
            max_entities: 5,
            max_ticks: 0,
            budget_tokens: 0,
            stack: "sdlc-exec-validate".to_owned(),
            profile: "sdlc.flowmind.exec".to_owned(),
            circuit_breaker_threshold: 3,
        }
    }
}

impl Autodev {
    /// Refuses the faults of the shared files, which stop autodev and nothing else.
    pub fn check(&self) -> Result<()> {
        Problems::or(self.faults.clone(), ())
    }

    /// Each value but the heartbeat's, by its key.
    pub(super) fn summaries(&self) -> Vec<(String, String)> {
        let list = |items: Vec<String>| format!("[{}]", items.join(", "));
        let profiles = self.profiles.iter().map(|(name, roles)| {
            let roles: Vec<_> = roles.iter().map(|(role, agent)| format!("{role}: {agent}")).collect();
            (format!("autodev.profiles.{name}"), roles.join(", "))
        });
        let issues = self.issue_label.iter().map(|label| format!("github: issues labelled {label}"));
        let lists = [
            (
                "autodev.surfaces".to_owned(),
                list(self.surfaces.iter().map(Surface::summary).chain(issues).collect()),
            ),
            ("autodev.ready_statuses".to_owned(), list(self.ready_statuses.clone())),
        ];
        lists.into_iter().chain(profiles).collect()
    }
}

impl Surface {
    fn new(name: &str, input: &str) -> Self {
        Self { name: name.to_owned(), input: input.to_owned(), patterns: vec!["*.md".to_owned()], done: None }
    }

    /// Whether it is there without any setting.
    pub fn is_default(&self) -> bool {
        Autodev::default().surfaces.contains(self)
    }

    fn read(node: Node<'_>) -> Option<Self> {
        node.fields(|fields| {
            let name = fields.get("name").and_then(Node::text);
            let input = fields.require("input").and_then(folder);
            let patterns = fields.get("patterns").and_then(globs);
            let done = fields.get("done").and_then(folder);
            let input = input?;
            if done.as_ref().is_some_and(|done| Path::new(&input).starts_with(done)) {
                node.report(
                    "`done` is, or holds, the `input` folder",
                    "give finished plans a folder of their own",
                );
            }
            if patterns.as_ref().is_some_and(Vec::is_empty) {
                node.report("`patterns` holds no glob", "add one such as `*.md`, or remove the key");
            }
            let mut usual = Self::new(name.unwrap_or(&input), &input);
            let extension = Path::new(&input).extension().unwrap_or_default().to_ascii_lowercase();
            if patterns.is_none() && ["md", "json", "jsonl"].iter().any(|known| extension == *known) {
                let (folder, file) = input.rsplit_once('/').unwrap_or(("", &input));
                (usual.input, usual.patterns) = (folder.to_owned(), vec![globset::escape(file)]);
            }
            Some(Self { patterns: patterns.unwrap_or(usual.patterns), done, ..usual })
        })
    }

    fn summary(&self) -> String {
        let done = self.done.as_ref().map(|done| format!(" → {done}")).unwrap_or_default();
        let files = Path::new(&self.input).join(self.patterns.join(" "));
        format!("{}: {}{done}", self.name, files.display())
    }
}

fn folder(node: Node<'_>) -> Option<String> {
    node.parsed("a folder inside the project, such as `docs/plans`", |text| {
        let parts = Path::new(text).components().filter(|part| *part != Component::CurDir);
        let names = parts.map(|part| if let Component::Normal(name) = part { name.to_str() } else { None });
        Some(names.collect::<Option<Vec<_>>>()?.join("/")).filter(|_| !text.trim().is_empty())
    })
}

fn issue_label(surface: Node<'_>) -> Option<String> {
    let label = |text: &str| (!text.contains(',')).then(|| text.to_owned());
    surface.fields(|fields| {
        fields.require("github")?.fields(|fields| fields.require("label")?.parsed("one label", label))
    })
}

fn ready_status(node: Node<'_>) -> Option<String> {
    let word = node.text()?;
    if standing(word, &[word.to_owned()]) == Standing::Finished {
        return node.refuse(format!("`{word}` means that a plan is finished"), "remove it from the list");
    }
    Some(word.to_owned())
}

impl Loaded {
    pub(super) fn overlay_autodev(&mut self, node: Node<'_>, file: &Path) -> Option<()> {
        node.fields(|fields| {
            if let Some(node) = fields.get("heartbeat") {
                self.overlay_heartbeat(node, file);
            }
            if let Some(node) = fields.get("surfaces") {
                self.note("autodev.", node, file);
                let (issues, folders): (Vec<_>, Vec<_>) =
                    node.list().partition(|item| item.get("github").is_some());
                self.settings.autodev.surfaces = folders.into_iter().filter_map(Surface::read).collect();
                self.settings.autodev.issue_label = issues.first().copied().and_then(issue_label);
                issues
                    .iter()
                    .skip(1)
                    .for_each(|item| item.report("there are two `github` surfaces", "keep one"));
            }
            if let Some(node) = fields.get("ready_statuses") {
                self.note("autodev.", node, file);
                self.settings.autodev.ready_statuses = node.list().filter_map(ready_status).collect();
            }
            for profile in fields.get("profiles").and_then(Node::entries).unwrap_or_default() {
                self.note("autodev.profiles.", profile, file);
                let mut roles = IndexMap::new();
                for role in profile.entries().unwrap_or_default() {
                    self.note(&format!("autodev.profiles.{}.", profile.key()), role, file);
                    roles.extend(role.text().map(|agent| (role.key().to_owned(), agent.to_owned())));
                }
                self.settings.autodev.profiles.insert(profile.key().to_owned(), roles);
            }
            Some(())
        })
    }

    /// For a file of another tool's, where only the heartbeat's known keys are ours.
    pub(super) fn overlay_shared(&mut self, root: Node<'_>, file: &Path) -> Option<()> {
        let Some(heartbeat) = root.get("autodev").and_then(|node| node.get("heartbeat")) else {
            return Some(());
        };
        heartbeat.entries()?;
        self.read_heartbeat(|key| heartbeat.get(key), file)
    }

    fn overlay_heartbeat(&mut self, node: Node<'_>, file: &Path) -> Option<()> {
        node.fields(|fields| self.read_heartbeat(|key| fields.get(key), file))
    }

    fn read_heartbeat<'a>(
        &mut self,
        mut get: impl FnMut(&'static str) -> Option<Node<'a>>,
        file: &Path,
    ) -> Option<()> {
        for key in HEARTBEAT_KEYS {
            if let Some(node) = get(key.name) {
                self.note("autodev.heartbeat.", node, file);
                (key.read)(node, &mut self.settings);
            }
        }
        Some(())
    }
}
