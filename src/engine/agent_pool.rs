//! Which agent plays which role.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use crate::agents::{self, is_same_model};
use crate::problem::{Problem, ProblemKind, Problems, Result, suggest};
use crate::settings::{Agent, Settings, role_names};
use crate::store::event::Limits;

const DEFAULT_ROLE: &str = "default";

/// A role that a workflow needs an agent for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoleRequirement {
    pub role: String,
    /// An agent that the workflow names for it.
    pub agent: Option<String>,
    /// The file and line that name it.
    pub named_at: Option<(PathBuf, usize)>,
    pub constraint: RoleConstraint,
}

/// What a role demands of its agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RoleConstraint {
    Any,
    /// It must have tools.
    Write,
    /// It must be another model than the role that writes.
    SecondOpinion,
}

impl RoleRequirement {
    pub fn role(role: &str) -> Self {
        Self { role: role.to_owned(), agent: None, named_at: None, constraint: RoleConstraint::Any }
    }
}

/// Settings in which there is at least one agent.
#[derive(Clone, Debug)]
pub struct AgentPool {
    pub settings: Settings,
    /// What the operator should know of how the agents were chosen.
    pub notices: Vec<String>,
}

impl AgentPool {
    /// The configured agents, or else those found on this machine. `default` is the `--agent` flag.
    pub fn new(mut settings: Settings, project: &Path, default: Option<&str>) -> Result<Self> {
        let detected = settings.agents.is_empty();
        if detected {
            settings.agents =
                agents::detect(project).into_iter().map(|agent| (agent.name.clone(), agent)).collect();
        }
        if settings.agents.is_empty() {
            return ProblemKind::Unavailable.refuse(
                "no agent is configured, and none was found on PATH or in the environment",
                "install Claude Code or Codex, set ANTHROPIC_API_KEY or OPENAI_API_KEY, or run `watchdeck init` \
                 and name an agent in watchdeck.yaml; to look around first, run `watchdeck demo`",
            );
        }
        if let Some(name) = default {
            settings.roles.insert(DEFAULT_ROLE.to_owned(), name.to_owned());
        }
        let mut notices = overridden_subscriptions(&settings);
        let agent = assign_agent(&settings, &RoleRequirement::role(DEFAULT_ROLE))?;
        if detected {
            let billing = agents::billing(agent);
            notices.push(format!("No agent is configured, so watchdeck chose `{}`: {billing}.", agent.name));
            notices.extend(assign_worker_and_validator(&mut settings));
        }
        Ok(Self { settings, notices })
    }

    /// The agents that play these roles, each checked to be ready to start.
    pub fn check(&self, roles: &[RoleRequirement], limits: &Limits, project: &Path) -> Result<Vec<&Agent>> {
        let (mut chosen, mut found): (IndexMap<&str, &Agent>, Vec<Problem>) = Default::default();
        for requirement in roles {
            match assign_agent(&self.settings, requirement) {
                Ok(agent) => {
                    let fallbacks = agent.fallback.iter().filter_map(|name| self.settings.agents.get(name));
                    chosen.extend(
                        [agent].into_iter().chain(fallbacks).map(|agent| (agent.name.as_str(), agent)),
                    );
                }
                Err(problems) => found.extend(problems.0),
            }
        }
        found.dedup();
        let chosen: Vec<&Agent> = chosen.into_values().collect();
        // An agent that runs only on other machines need not be installed here.
        let remote = self.settings.remote.as_ref();
        let is_needed = |agent: &&&Agent| {
            remote.is_none_or(|remote| {
                roles.iter().any(|requirement| {
                    !remote.takes(&requirement.role)
                        && assign_agent(&self.settings, requirement).is_ok_and(|own| own.name == agent.name)
                })
            })
        };
        found.extend(
            chosen
                .iter()
                .filter(is_needed)
                .filter_map(|agent| agents::check(agent, project, self.settings.sandbox).err())
                .flat_map(|problems| problems.0),
        );
        found.extend(unpriced(&chosen, limits));
        found.extend(self.unfit(roles, project));
        Problems::or(found, chosen)
    }

    fn unfit(&self, roles: &[RoleRequirement], project: &Path) -> Option<Problem> {
        let with = |constraint| {
            roles.iter().find(|requirement| requirement.constraint == constraint).and_then(|requirement| {
                Some((&requirement.role, assign_agent(&self.settings, requirement).ok()?))
            })
        };
        let (role, writer) = with(RoleConstraint::Write)?;
        if !agents::has_tools(writer) {
            let cause = format!("the {role} must write files, but the agent `{}` has no tools", writer.name);
            return Some(Problem::new(
                cause,
                format!("set `roles.{role}` to an agent program, such as Claude Code"),
            ));
        }
        if let Err(problem) = agents::check_writer(writer, project) {
            return Some(problem);
        }
        let (second_role, second) = with(RoleConstraint::SecondOpinion)?;
        let is_same = |second: &Agent| match (&writer.model, &second.model) {
            (Some(one), Some(other)) => is_same_model(one, other),
            (None, None) => {
                (writer.backend, &writer.command, &writer.env)
                    == (second.backend, &second.command, &second.env)
            }
            _ => false,
        };
        is_same(second).then(|| {
            let remedy = match self.settings.agents.values().find(|agent| !is_same(agent)) {
                Some(other) => format!("put `roles: {{ {second_role}: {} }}` in the settings", other.name),
                None => format!("set `roles.{second_role}` to an agent with a different model"),
            };
            Problem::new(
                format!("the {role} and the {second_role} are the same model: {}", writer.identity()),
                format!("{remedy}, or pass --allow-same-model"),
            )
        })
    }
}

/// A warning for each key in the environment that a program would use in place of its subscription.
fn overridden_subscriptions(settings: &Settings) -> Vec<String> {
    let mut users: IndexMap<&str, Vec<String>> = IndexMap::new();
    for agent in settings.agents.values() {
        if let Some(key) = agents::overriding_key(agent) {
            users.entry(key).or_default().push(format!("`{}`", agent.name));
        }
    }
    let warning = |(key, names): (&str, Vec<String>)| {
        format!(
            "{key} is set, so work on {} is billed per token to that key, not to a subscription. \
             Unset it to use the subscription.",
            names.join(", ")
        )
    };
    users.into_iter().map(warning).collect()
}

/// Gives the worker and the validator different models among the detected agents, where `roles` leaves them open.
fn assign_worker_and_validator(settings: &mut Settings) -> Option<String> {
    let Settings { agents: found, roles, .. } = settings;
    let [worker, validator] = ["worker", "validator"].map(|role| roles.get(role));
    if roles.contains_key(DEFAULT_ROLE) || worker.and(validator).is_some() {
        return None;
    }
    // A program's default model may be either of its named ones.
    let is_distinct = |agent: &&Agent| {
        agent.model.is_some()
            || !found.values().any(|other| other.backend == agent.backend && other.model.is_some())
    };
    let other_than = |taken| found.values().filter(is_distinct).find(|agent| Some(&agent.name) != taken);
    let worker = worker.map_or_else(|| other_than(validator), |name| found.get(name));
    let worker = worker.filter(|agent| agents::has_tools(agent))?;
    let validator = validator.map_or_else(|| other_than(Some(&worker.name)), |name| found.get(name))?;
    let [said_of_worker, said_of_validator] =
        [("worker", worker), ("validator", validator)].map(|(role, agent)| {
            roles.insert(role.to_owned(), agent.name.clone());
            format!("the {role} is `{}` ({})", agent.name, agents::billing(agent))
        });
    Some(format!("For work on code, {said_of_worker} and {said_of_validator}. `roles` changes that."))
}

/// The workflow's choice, else the role's (by its whole name, then without folders), else the default, else the first.
pub(super) fn assign_agent<'a>(settings: &'a Settings, requirement: &RoleRequirement) -> Result<&'a Agent> {
    let by_role = || {
        role_names(&requirement.role)
            .into_iter()
            .chain([DEFAULT_ROLE])
            .find_map(|role| settings.roles.get(role))
    };
    let name = requirement
        .agent
        .as_ref()
        .or_else(by_role)
        .or(settings.agents.keys().next())
        .map_or("", String::as_str);
    match settings.agents.get(name) {
        Some(agent) => Ok(agent),
        None => {
            let problem =
                Problem::new(format!("there is no agent `{name}`"), suggest(name, settings.agents.keys()));
            let (file, line) = requirement.named_at.clone().unzip();
            Err(Problem { file, line, ..problem }.into())
        }
    }
}

fn unpriced(chosen: &[&Agent], limits: &Limits) -> Option<Problem> {
    let agent = chosen
        .iter()
        .find(|agent| !agents::knows_cost(agent))
        .filter(|_| limits.usd.is_some_and(|cap| cap > 0.0))?;
    let cause = format!("--budget-usd cannot be kept: the cost of the agent `{}` is unknown", agent.name);
    Some(Problem::new(cause, "give that agent a `price`, or cap tokens with --budget"))
}
