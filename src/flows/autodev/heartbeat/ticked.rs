//! Without `--continuous`: each tick picks some plans, gives each one attempt, and is followed by the interval.

use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use super::exit::Exit;
use super::{Heartbeat, Tally, TickStart};
use crate::engine::Interrupt;
use crate::flows::autodev::reporting;
use crate::flows::autodev::scan::Plan;
use crate::flows::autodev::stack::{PlanOutcome, PlanRun};
use crate::flows::autodev::watch::PlanWatch;

#[derive(Serialize, Deserialize)]
struct Picked {
    plans: Vec<Plan>,
    #[serde(flatten)]
    start: TickStart,
}

impl Heartbeat<'_> {
    /// Says why the run is done, if it is.
    pub(super) async fn tick(&mut self, watch: &mut PlanWatch) -> Result<Option<Exit>, Interrupt> {
        if self.state.sleeps_first && self.cap().is_none() {
            self.sleep(watch).await?;
        }
        let Picked { plans, start } =
            self.scope.effect(&self.key("picked"), async || self.pick(watch).await).await?;
        if plans.is_empty() {
            return self.exit_with_no_plans().map(Some);
        }
        self.check_base().await?;
        let tally = self.attempt_each(&plans).await?;
        // The key names the tick, so it is made before that ends.
        let until_key = self.key("until");
        self.end_tick(start, tally)?;
        let queue = self.next_queue().await?;
        let ended = self.exit_check(&until_key, tally.failed > 0, &queue).await?;
        self.conclude(ended, &queue)
    }

    /// Sleeps out the interval, keeping the queue on view. An answer or a signal cuts it short.
    async fn sleep(&self, watch: &mut PlanWatch) -> Result<(), Interrupt> {
        let wake = async {
            loop {
                let queue = self.read_queue().await?;
                if queue.ready.is_empty() || queue.has_answers || !self.until_change(watch, &queue).await? {
                    return Ok(());
                }
            }
        };
        self.scope.sleep(&self.key("sleep"), self.autodev.setup.settings.heartbeat.interval, wake).await
    }

    /// The plans of the next tick. None if none is left.
    async fn pick(&self, watch: &mut PlanWatch) -> Result<Picked, Interrupt> {
        let queue = self.until_ready(watch).await?;
        let most = self.autodev.setup.settings.heartbeat.max_entities as usize;
        Ok(Picked { start: self.tick_start(&queue), plans: self.claim(queue.ready, most)? })
    }

    /// Gives each plan one attempt.
    async fn attempt_each(&mut self, plans: &[Plan]) -> Result<Tally, Interrupt> {
        let (scope, setup, number) = (self.scope, &self.autodev.setup, self.state.ticks + 1);
        let project_context = reporting::load_context(scope).await?;
        let workers = Semaphore::new(setup.settings.heartbeat.max_workers as usize);
        self.tally.set(Some(Tally::default()));
        let attempt = async |plan: &Plan| {
            let mut open = self.state.plan_states.opened(plan, number);
            let (_worker, key) = (self.runner.free_worker(&open.task, &workers).await, self.key(&open.task));
            let is_late = async || Ok(self.is_past_stop_time());
            if self.stop_at.is_some() && scope.effect(&format!("{key}/late"), is_late).await? {
                return Ok((PlanOutcome::NotStarted, open));
            }
            let plan_run =
                PlanRun { scope, source: self.source(), setup, plan, project_context: &project_context };
            let done = scope.effect(&key, async || Ok((plan_run.run(&mut open).await?, open))).await?;
            self.tally.update(|tally| tally.map(|tally| tally.with(&done)));
            Ok(done)
        };
        let done = scope.join(plans.iter().map(attempt)).await?;
        for (plan, (plan_outcome, open)) in plans.iter().zip(done) {
            self.record_outcome(plan, plan_outcome, open);
        }
        Ok(self.tally.take().unwrap_or_default())
    }
}
