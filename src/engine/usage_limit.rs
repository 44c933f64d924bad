//! Usage limits: a step goes to its agent's fallback, or is parked until the limit resets.

use std::time::Duration;

use jiff::Timestamp;

use super::agent_pool::{RoleRequirement, assign_agent};
use super::context::{CLOCK_CHECK, RunContext, after, remaining};
use super::interrupt::Interrupt;
use super::step::Step;
use crate::agents::{self, is_same_model};
use crate::formats::Access;
use crate::settings::Agent;
use crate::store::event::Event;

/// When an agent does not say when its limit resets.
const GUESSED_RESET: Duration = Duration::from_secs(15 * 60);
const RESET_WITHIN: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(32 * 24 * 3600));

impl RunContext {
    /// The model that a role's own agent is set to, or else that agent's name.
    pub fn model_for(&self, requirement: &RoleRequirement) -> Result<String, Interrupt> {
        Ok(assign_agent(&self.settings, requirement)?.identity().to_owned())
    }

    /// The step's own agent, or while that is parked the first fallback that can stand in. Waits if none can.
    pub(super) async fn available_agent(&self, step: &Step) -> Result<&Agent, Interrupt> {
        let fork_agent = self
            .view()
            .fork
            .as_ref()
            .filter(|fork| fork.step == step.key)
            .and_then(|fork| fork.agent.clone());
        let own = assign_agent(
            &self.settings,
            &RoleRequirement {
                agent: fork_agent.or(step.agent.clone()),
                ..RoleRequirement::role(&step.role)
            },
        )?;
        let can_stand_in = |agent: &&Agent| {
            let rivals = [&step.unlike, &step.fallback_unlike];
            (step.access != Access::Write || agents::has_tools(agent))
                && !self.disabled.borrow().contains_key(&agent.name)
                && !rivals.into_iter().flatten().any(|rival| is_same_model(rival, agent.identity()))
        };
        loop {
            if Timestamp::now() < self.view().updated_at && !self.view().parked.is_empty() {
                // Any event moves the resets along with the clock.
                self.record(Event::Notice { text: "The clock was set back.".to_owned() })?;
            }
            let fallbacks =
                own.fallback.iter().filter_map(|name| self.settings.agents.get(name)).filter(can_stand_in);
            let candidates =
                [own].into_iter().chain(fallbacks).map(|agent| (self.parked_until(agent), agent));
            match candidates.min_by_key(|(until, _)| *until).unwrap_or((None, own)) {
                (None, agent) => return Ok(agent),
                (Some(until), _) => tokio::select! {
                    waited = self.delay(remaining(until).min(CLOCK_CHECK)) => waited?,
                    interrupt = self.winding_down() => return Err(interrupt),
                },
            }
        }
    }

    pub(super) fn parked_until(&self, agent: &Agent) -> Option<Timestamp> {
        self.view().parked.get(&agent.name).copied().filter(|until| *until > Timestamp::now())
    }

    /// Starts nothing on the agent until its limit resets, and says when that is.
    pub(super) fn park(&self, agent: &Agent, resets_in: Option<Duration>) -> Result<Timestamp, Interrupt> {
        let until = after(resets_in.unwrap_or(GUESSED_RESET).clamp(RESET_WITHIN.0, RESET_WITHIN.1));
        self.record(Event::Parked { agent: agent.name.clone(), until }).map(|()| until)
    }
}
