//! Autodev: a heartbeat that scans for plans, works through them, checks whether to end, and sleeps.

pub mod facts;
mod heartbeat;
mod mark;
mod queue;
mod reporting;
pub mod scan;
mod source;
mod stack;
mod tracker;
mod watch;

use std::time::Duration;

use indexmap::IndexMap;
use jiff::Timestamp;
use jiff::civil::Time;
use serde::{Deserialize, Serialize};

use self::facts::Tick;
use self::heartbeat::Heartbeat;
pub use self::mark::{mark_redone, mark_reverted};
use self::tracker::Tracker;
pub use self::tracker::add_requests;
use super::task::{Choices, TaskConfig, TaskRunner};
use crate::engine::{
    Definition, DefinitionFile, Digest, Environment, Interrupt, Launch, RoleRequirement, Scope, Workflow,
};
use crate::formats::library::Library;
use crate::formats::stack::Stack;
use crate::problem::{Result, refuse, suggest};
use crate::settings::{self};
use crate::store::event::Limits;
use crate::store::fact::Fact;
use crate::store::status::Status;
use crate::store::view::View;
use crate::text::counted;
use crate::workspace::{Github, Repository};

pub const MAX_TICKS: &str = "max_ticks";
const DEFINITION: &str = "autodev.json";
/// The profile that is `roles` itself, unless the settings define it.
const DEFAULT_PROFILE: &str = "sdlc.flowmind.exec";
const UNTIL_ROLE: &str = "until";

pub struct Input {
    pub setup: Setup,
    pub choices: Choices,
}

/// Attempts are counted, not plans.
#[derive(Serialize)]
pub struct Output {
    pub ticks: u32,
    pub processed: u32,
    pub succeeded: u32,
    pub failed: u32,
    pub exit: Option<String>,
    /// The plans that the operator skipped.
    pub skipped: Vec<String>,
}

/// What ends a run early, beside its caps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ExitConditions {
    pub until: Option<String>,
    pub until_cmd: Option<String>,
    pub fail_fast: bool,
    /// An empty queue does not.
    #[serde(default)]
    pub watch: bool,
    /// The local time of day from which nothing starts.
    #[serde(default)]
    pub stop_at: Option<Time>,
}

/// All of a run that needs no repository.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    /// With the flags laid over them.
    pub settings: settings::Autodev,
    stack: Stack,
    /// From roles to agents.
    profile: IndexMap<String, String>,
    #[serde(rename = "ending")]
    exit_conditions: ExitConditions,
    /// A free worker takes the next plan without waiting for a tick.
    #[serde(default)]
    pub continuous: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Autodev {
    setup: Setup,
    #[serde(rename = "terms")]
    config: TaskConfig,
}

impl Setup {
    pub fn new(
        settings: settings::Autodev,
        exit_conditions: ExitConditions,
        library: &Library,
    ) -> Result<Self> {
        let name = &settings.heartbeat.profile;
        let profile = match settings.profiles.get(name) {
            Some(profile) => profile.clone(),
            None if name == DEFAULT_PROFILE => IndexMap::new(),
            None => {
                let known = settings.profiles.keys().map(String::as_str).chain([DEFAULT_PROFILE]);
                return refuse(format!("there is no profile `{name}`"), suggest(name, known));
            }
        };
        let stack = Stack::find(&settings.heartbeat.stack, library)?;
        Ok(Self { stack, profile, exit_conditions, settings, continuous: false })
    }

    pub fn notices(&self) -> Vec<String> {
        let heartbeat = &self.settings.heartbeat;
        let notices = [
            (
                heartbeat.interval < Duration::from_secs(60) && !self.continuous,
                "An interval under a minute can burn tokens quickly.",
            ),
            (
                heartbeat.budget_tokens == 0,
                "There is no token budget. Set one (--budget) for a run that nobody watches.",
            ),
        ];
        notices.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_owned()).collect()
    }

    fn agent(&self, role: &str) -> Option<String> {
        self.profile.get(role).or(self.profile.get("default")).cloned()
    }
}

impl Workflow for Autodev {
    const KIND: &str = "autodev";
    const IS_ENDLESS: bool = true;
    type Input = Input;
    type Output = Output;

    async fn launch(Input { setup, choices }: Input, environment: &Environment<'_>) -> Result<Launch> {
        let (project, mut notices) = (&environment.library.project, setup.notices());
        let (worker, validator) = (setup.agent("worker"), setup.agent("validator"));
        let until_cmd = setup.exit_conditions.until_cmd.clone();
        let choices =
            Choices { until_cmd, plans: scan::globs(&setup.settings), worker, validator, ..choices };
        let autodev = Self { config: TaskConfig::load(project, environment.settings, choices).await?, setup };
        if autodev.setup.settings.issue_label.is_some() {
            Github::of(&Repository::open(project).await?, &autodev.config.github).await?;
        }
        let heartbeat = &autodev.setup.settings.heartbeat;
        if autodev.setup.stack.landing.is_some() {
            notices.extend(autodev.config.notices());
        }
        Ok(Launch {
            description: autodev.setup.stack.description.clone(),
            definition: vec![DefinitionFile::json(DEFINITION, &autodev)?],
            roles: autodev.roles(),
            limits: Limits { tokens: Some(heartbeat.budget_tokens), ..Limits::default() }
                .with_count(MAX_TICKS, Some(heartbeat.max_ticks)),
            notices,
            ..Launch::new(Self::KIND, &format!("Autodev on {}", autodev.config.branch), "autodev")
        })
    }

    fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    fn roles(&self) -> Vec<RoleRequirement> {
        let Setup { stack, exit_conditions, .. } = &self.setup;
        let roles = stack
            .steps
            .iter()
            .map(|step| step.role.as_str())
            .chain(exit_conditions.until.as_ref().map(|_| UNTIL_ROLE));
        let landing = stack.landing.iter().flat_map(|_| self.config.roles());
        roles
            .map(|role| RoleRequirement { agent: self.setup.agent(role), ..RoleRequirement::role(role) })
            .chain(landing)
            .collect()
    }

    async fn run(&self, scope: &Scope) -> Result<Output, Interrupt> {
        let runner = TaskRunner::open(scope, &self.config).await?;
        let tracker = Tracker::new(scope, &runner, &self.setup.settings);
        tokio::select! {
            biased;
            Err(interrupt) = Box::pin(tracker.follow(scope, &runner, &self.setup.settings)) => Err(interrupt),
            ended = async { Heartbeat::new(scope, self, &runner, &tracker).await?.run().await } => ended,
        }
    }

    fn digest(view: &View) -> Digest {
        let count = view.facts_of().next_back().map(|tick: &Tick| counted(tick.number as usize, "tick"));
        Digest { count, ..Digest::default() }
    }

    fn narrate(fact: &Fact, _: Timestamp, view: &View) -> Option<String> {
        fact.get().map(|tick| facts::tick_line(tick, view))
    }

    fn closing_lines(status: &Status) -> Vec<String> {
        facts::closing_summary(status)
    }
}
