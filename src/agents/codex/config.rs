//! What the user's own `config.toml` forbids, where a flag of ours would replace it.

use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::agents::request::Request;
use crate::agents::setup;
use crate::problem::Problem;
use crate::settings::Agent;

/// Profiles that extend each other in a ring are Codex's to report.
const LONGEST_CHAIN: usize = 16;

pub struct Config(Table);

impl Config {
    /// The layers that Codex reads in `folder`. It reports a broken one itself.
    pub fn read(agent: &Agent, folder: &Path) -> Self {
        let home = setup::own_folder(agent, "CODEX_HOME", ".codex");
        let profile = agent.command.windows(2).find(|pair| pair[0] == "-p" || pair[0] == "--profile");
        let own = ["config.toml".to_owned()]
            .into_iter()
            .chain(profile.map(|pair| format!("{}.config.toml", pair[1])));
        let mut files = vec![PathBuf::from("/etc/codex/config.toml")];
        files.extend(own.filter_map(|name| Some(home.as_ref()?.join(name))));
        let depth = folder.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
        let folders: Vec<&Path> = folder.ancestors().take(depth + 1).collect();
        files.extend(folders.into_iter().rev().map(|folder| folder.join(".codex/config.toml")));

        let mut merged = Table::new();
        for layer in files.iter().filter_map(|file| fs::read_to_string(file).ok()?.parse().ok()) {
            merge(&mut merged, layer);
        }
        Self(merged)
    }

    fn text(&self, key: &str) -> Option<&str> {
        self.0.get(key)?.as_str()
    }

    /// Whether the user has chosen how far a web search may go.
    pub fn decides_web_search(&self) -> bool {
        let features = self.0.get("features").and_then(|features| features.get("web_search_request"));
        self.text("web_search").is_some() || features.and_then(Value::as_bool) == Some(false)
    }

    /// A read-only Codex can still validate: its commands run, and cannot write.
    pub fn may_write(&self, request: &Request) -> bool {
        request.access.runs_commands() && self.check_writer(&request.agent).is_ok()
    }

    pub fn check_writer(&self, agent: &Agent) -> Result<(), Problem> {
        let key = match (self.text("default_permissions"), self.text("sandbox_mode")) {
            (Some(":read-only"), _) => "default_permissions",
            (None, Some("read-only")) => "sandbox_mode",
            _ => return Ok(()),
        };
        Err(Problem::new(
            format!(
                "the agent `{}` must write files, but `{key}` in Codex's config.toml is read-only",
                agent.name
            ),
            format!(
                "remove `{key}` there or in the project's .codex/config.toml, or give the work to another agent"
            ),
        ))
    }

    /// The user's own profile of permissions, which `-s` would drop with all the paths that it denies.
    pub fn profile(&self) -> Option<&str> {
        self.text("default_permissions").filter(|name| !name.starts_with(':'))
    }

    /// That profile with no writing and no network, as an inline table.
    pub fn read_only_profile(&self) -> Option<Value> {
        let defined = |name: &str| self.0.get("permissions")?.get(name);
        let parent = |profile: &Value| Some(profile.get("extends")?.as_str()?.to_owned());
        let chain = std::iter::successors(defined(self.profile()?), |profile| defined(&parent(profile)?));
        let chain: Vec<&Value> = chain.take(LONGEST_CHAIN).collect();
        let mut profile = Table::new();
        for mut layer in chain.iter().rev().filter_map(|layer| layer.as_table().cloned()) {
            layer.retain(|key, _| ["filesystem", "workspace_roots"].contains(&key));
            merge(&mut profile, layer);
        }
        if parent(chain.last()?).is_some() {
            profile.insert("extends".to_owned(), ":read-only".into());
        }
        let mut profile = Value::Table(profile);
        forbid_writing(&mut profile);
        Some(profile)
    }
}

fn merge(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => merge(below, above),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

fn forbid_writing(value: &mut Value) {
    match value {
        Value::Table(table) => table.iter_mut().for_each(|(_, value)| forbid_writing(value)),
        Value::String(access) if access == "write" => "read".clone_into(access),
        _ => {}
    }
}
