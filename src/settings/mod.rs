//! Layered settings: flags win over the project's file, which wins over the user's.

mod agent;
mod amounts;
mod autodev;
mod commit;
mod gate;
mod github;
mod keys;
mod layers;
mod panes;
mod phone;
mod proof;
pub mod remote;
mod secrets;
mod worktree;

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use self::agent::{Agent, Backend};
pub use self::amounts::{parse_duration, parse_tokens};
pub use self::autodev::{Autodev, Surface};
pub use self::commit::{Commit, MessageParts};
pub use self::gate::GateSetting;
pub use self::github::{DEFAULT_LABEL, Github, Land};
pub use self::layers::{Loaded, PROJECT_FILE, USER_FILE, check, load, load_despite_faults};
pub use self::panes::{Keywords, Panes, StaleMinutes};
pub use self::phone::Phone;
pub use self::proof::{Judge, Proof};
pub use self::remote::Remote;
pub use self::worktree::WorktreeSetup;

/// The values in force. A run freezes them as JSON, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub agents: IndexMap<String, Agent>,
    /// From a role, skill or persona, or `default`, to the name of an agent.
    pub roles: IndexMap<String, String>,
    pub runs_dir: PathBuf,
    pub max_parallel: usize,
    /// Further attempts of a step whose agent failed.
    pub retries: u32,
    /// Doubles with each attempt.
    pub retry_delay: Duration,
    pub step_timeout: Duration,
    pub stale_minutes: StaleMinutes,
    pub panes: Panes,
    pub sandbox: Sandbox,
    /// Enforced, by id.
    pub gates: IndexMap<String, GateSetting>,
    pub worktree: WorktreeSetup,
    /// More globs whose change needs approval.
    pub protected: Vec<String>,
    pub proof: Proof,
    pub commit: Commit,
    pub land: Land,
    pub github: Github,
    pub phone: Option<Phone>,
    pub remote: Option<Remote>,
    /// A program and its arguments, or nothing.
    pub notify: Vec<String>,
    pub theme: String,
    /// The console draws no symbol beyond ASCII.
    pub ascii: bool,
    pub autodev: Autodev,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sandbox {
    Auto,
    Required,
    Off,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            agents: IndexMap::new(),
            roles: IndexMap::new(),
            runs_dir: PathBuf::from("runs"),
            max_parallel: 8,
            retries: 2,
            retry_delay: Duration::from_secs(5),
            step_timeout: Duration::from_secs(2 * 3600),
            stale_minutes: StaleMinutes::default(),
            panes: Panes::default(),
            sandbox: Sandbox::Auto,
            gates: IndexMap::new(),
            worktree: WorktreeSetup::default(),
            protected: Vec::new(),
            proof: Proof::default(),
            commit: Commit::default(),
            land: Land::Merge,
            github: Github::default(),
            phone: None,
            remote: None,
            notify: Vec::new(),
            theme: "auto".to_owned(),
            ascii: false,
            autodev: Autodev::default(),
        }
    }
}

impl Settings {
    /// The pause before the next try, when `earlier_failures` came before the one just seen.
    pub fn backoff(&self, earlier_failures: u32) -> Duration {
        self.retry_delay.saturating_mul(2u32.saturating_pow(earlier_failures))
    }
}

/// The names by which settings may mean a role: a skill in a folder is also known by its bare name.
pub fn role_names(role: &str) -> [&str; 2] {
    [role, role.rsplit('/').next().unwrap_or(role)]
}

#[cfg(test)]
mod tests;
