//! Autodev: a heartbeat that scans for plans, works through them, checks whether to end, and sleeps.

mod heartbeat;
mod mark;
mod queue;
mod reporting;
pub mod scan;
mod source;
mod stack;
mod watch;

use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use self::heartbeat::Heart;
use super::task::{Choices, Terms};
use crate::engine::{Context, Definition, Flow, Frozen, Launch, Need};
use crate::formats::library::Library;
use crate::formats::stack::Stack;
use crate::problem::{Result, refuse, suggest};
use crate::settings::{self, Settings};
use crate::store::event::{Kind, Limits};

const DEFINITION: &str = "autodev.json";
/// The profile that is `roles` itself, unless the settings define it.
const DEFAULT_PROFILE: &str = "sdlc.flowmind.exec";
const UNTIL_ROLE: &str = "until";

/// What ends a run early, beside its caps.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Ending {
    pub until: Option<String>,
    pub until_cmd: Option<String>,
    pub fail_fast: bool,
}

/// All of a run that needs no repository.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    /// With the flags laid over them.
    pub settings: settings::Autodev,
    stack: Stack,
    /// From roles to agents.
    profile: IndexMap<String, String>,
    ending: Ending,
}

#[derive(Serialize, Deserialize)]
pub struct Autodev {
    setup: Setup,
    terms: Terms,
}

impl Setup {
    pub fn new(settings: settings::Autodev, ending: Ending, library: &Library) -> Result<Self> {
        let name = &settings.heartbeat.profile;
        let profile = match settings.profiles.get(name) {
            Some(profile) => profile.clone(),
            None if name == DEFAULT_PROFILE => IndexMap::new(),
            None => {
                let known = settings.profiles.keys().map(String::as_str).chain([DEFAULT_PROFILE]);
                return refuse(format!("there is no profile `{name}`"), suggest(name, known));
            }
        };
        Ok(Self { stack: Stack::find(&settings.heartbeat.stack, library)?, profile, ending, settings })
    }

    pub async fn agree(self, library: &Library, settings: &Settings, choices: Choices) -> Result<Autodev> {
        let (worker, validator) = (self.agent("worker"), self.agent("validator"));
        let until_cmd = self.ending.until_cmd.clone();
        let choices = Choices { until_cmd, plans: scan::globs(&self.settings), worker, validator, ..choices };
        Ok(Autodev { terms: Terms::agree(&library.project, settings, choices).await?, setup: self })
    }

    pub fn notices(&self) -> Vec<String> {
        let heartbeat = &self.settings.heartbeat;
        let notices = [
            (
                heartbeat.interval < Duration::from_secs(60),
                "An interval under a minute can burn tokens quickly.",
            ),
            (
                heartbeat.budget_tokens == 0,
                "There is no token budget. Set one with --budget for a run that nobody watches.",
            ),
        ];
        notices.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.to_owned()).collect()
    }

    fn agent(&self, role: &str) -> Option<String> {
        self.profile.get(role).or(self.profile.get("default")).cloned()
    }
}

impl Autodev {
    pub fn launch(&self) -> Result<Launch> {
        let (heartbeat, mut notices) = (&self.setup.settings.heartbeat, self.setup.notices());
        if self.setup.stack.landing.is_some() {
            notices.extend(self.terms.notices());
        }
        Ok(Launch {
            description: self.setup.stack.description.clone(),
            definition: vec![Frozen::json(DEFINITION, self)?],
            needs: self.needs(),
            limits: Limits {
                max_ticks: Some(heartbeat.max_ticks),
                tokens: Some(heartbeat.budget_tokens),
                ..Limits::default()
            },
            notices,
            ..Launch::new(Kind::Autodev, &format!("Autodev on {}", self.terms.branch), "autodev")
        })
    }

    pub fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    pub fn needs(&self) -> Vec<Need> {
        let Setup { stack, ending, .. } = &self.setup;
        let roles = stack
            .steps
            .iter()
            .map(|step| step.role.as_str())
            .chain(ending.until.as_ref().map(|_| UNTIL_ROLE));
        let landing = stack.landing.iter().flat_map(|_| self.terms.needs());
        roles.map(|role| Need { agent: self.setup.agent(role), ..Need::role(role) }).chain(landing).collect()
    }

    pub async fn run(&self, ctx: &Context) -> Flow {
        Heart::new(ctx, self).await?.run().await
    }
}
