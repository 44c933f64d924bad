//! `--continuous`: a free worker takes the next plan at once. A tick only reports, and checks whether to end.

use futures_util::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::exit::Exit;
use super::{Heartbeat, Tally};
use crate::engine::Interrupt;
use crate::flows::autodev::queue::{OpenPlan, Queue};
use crate::flows::autodev::reporting;
use crate::flows::autodev::scan::Plan;
use crate::flows::autodev::stack::{PlanOutcome, PlanRun};
use crate::flows::autodev::watch::PlanWatch;

/// An attempt that has been handed to a worker. It is in a checkpoint by then, so a resume hands it out again.
#[derive(Clone, Serialize, Deserialize)]
pub struct Running {
    pub plan: Plan,
    open: OpenPlan,
    /// Counts the run's attempts.
    pub number: u32,
}

/// With the attempt's number.
type Finished = (u32, Result<(PlanOutcome, OpenPlan), Interrupt>);

struct Workers {
    to_start: UnboundedSender<Running>,
    finished: UnboundedReceiver<Finished>,
}

impl Heartbeat<'_> {
    /// Waits for a plan, then works until no attempt is under way. Says why the run is done, if it is.
    pub(super) async fn keep_workers_busy(
        &mut self,
        watch: &mut PlanWatch,
    ) -> Result<Option<Exit>, Interrupt> {
        if self.state.running.is_empty() && self.until_ready(watch).await?.ready.is_empty() {
            return self.exit_with_no_plans().map(Some);
        }
        self.check_base().await?;
        let (scope, source, setup) = (self.scope, self.source(), &self.autodev.setup);
        let project_context = &reporting::load_context(scope).await?;
        let ((to_start, mut starts), (report, finished)) = (unbounded_channel(), unbounded_channel());
        let attempt = async |Running { plan, mut open, number }| {
            let key = format!("{}/turn-{number}", open.task);
            let plan_run = PlanRun { scope, source, setup, plan: &plan, project_context };
            let run = async || Ok((plan_run.run(&mut open).await?, open));
            let _ = report.send((number, scope.branch(scope.effect(&key, run)).await));
        };
        let attempts =
            stream::poll_fn(|context| starts.poll_recv(context)).for_each_concurrent(None, attempt);
        let parts = [
            self.dispatch(Workers { to_start, finished }, watch).left_future(),
            scope.wait_for(attempts).map(|()| Ok(None)).right_future(),
        ];
        Ok(scope.join(parts).await?.into_iter().flatten().next())
    }

    async fn dispatch(
        &mut self,
        mut workers: Workers,
        watch: &mut PlanWatch,
    ) -> Result<Option<Exit>, Interrupt> {
        for running in &self.state.running {
            let _ = workers.to_start.send(running.clone());
        }
        let mut has_finished = false;
        loop {
            let queue = self.next_queue().await?;
            if has_finished
                && self.is_tick_due(&queue)
                && let Some((start, tally)) = self.state.open_tick.take()
            {
                let until_key = self.key("until");
                self.end_tick(start, tally)?;
                if self.exit_check(&until_key, tally.failed > 0, &queue).await?.is_some() {
                    // What is under way finishes first, and may leave no work to stop for.
                    self.finish_running(&mut workers).await?;
                    let queue = self.next_queue().await?;
                    let ended = self.exit_check(&until_key, tally.failed > 0, &queue).await?;
                    return self.conclude(ended, &queue);
                }
            }
            let (questions, mut waiting) = (queue.questions.clone(), queue.begun.clone());
            self.start_plans(queue, &workers, has_finished)?;
            if self.state.running.is_empty() {
                return Ok(None);
            }
            waiting.retain(|task| self.state.running.iter().all(|running| running.open.task != *task));
            let (asked, instructions) = (self.scope.questions(), self.scope.instructions());
            has_finished = tokio::select! {
                biased;
                Some(finished) = workers.finished.recv() => self.take_result(finished).map(|()| true)?,
                () = asked.until_answered(&questions) => false,
                () = instructions.until(|| waiting.iter().any(|task| self.runner.needs_no_worker(task))) => false,
                () = watch.changed() => false,
            };
        }
    }

    /// A tick ends with the first attempt that finishes after the interval, or once there is cause to check for the end.
    fn is_tick_due(&self, queue: &Queue) -> bool {
        let (setup, Some((start, tally))) = (&self.autodev.setup, self.state.open_tick) else { return false };
        let elapsed = Timestamp::now().duration_since(start.at).unsigned_abs();
        elapsed >= setup.settings.heartbeat.interval
            || (tally.failed > 0 && setup.exit_conditions.fail_fast)
            || (self.state.running.is_empty() && (queue.ready.is_empty() || !self.may_start()))
    }

    fn may_start(&self) -> bool {
        self.cap().is_none() && !self.scope.run.is_winding_down()
    }

    /// Gives each free worker a plan, and checkpoints if that or anything before `has_changed` the state.
    fn start_plans(&mut self, queue: Queue, workers: &Workers, has_changed: bool) -> Result<(), Interrupt> {
        let (start, before) = (self.tick_start(&queue), self.state.running.len());
        let free = (self.autodev.setup.settings.heartbeat.max_workers as usize).saturating_sub(before);
        let open = &self.state.plan_states.open;
        let needs_no_worker =
            |plan: &Plan| open.get(&plan.file).is_some_and(|open| self.runner.needs_no_worker(&open.task));
        let (instructed, ready) = queue.ready.into_iter().partition(needs_no_worker);
        let plans = [
            self.claim(instructed, usize::MAX)?,
            self.claim(ready, if self.may_start() { free } else { 0 })?,
        ];
        for plan in plans.concat() {
            self.state.started += 1;
            let open = self.state.plan_states.opened(&plan, self.state.started);
            self.state.plan_states.open.insert(plan.file.clone(), open.clone());
            self.state.running.push(Running { plan, open, number: self.state.started });
        }
        if !self.state.running.is_empty() {
            self.state.open_tick.get_or_insert((start, Tally::default()));
        }
        if has_changed || self.state.running.len() > before {
            self.save()?;
        }
        for running in &self.state.running[before..] {
            let _ = workers.to_start.send(running.clone());
        }
        self.scope.show().result("result", self.output(None))
    }

    async fn finish_running(&mut self, workers: &mut Workers) -> Result<(), Interrupt> {
        while !self.state.running.is_empty()
            && let Some(finished) = self.scope.wait_for(workers.finished.recv()).await
        {
            self.take_result(finished)?;
        }
        Ok(())
    }

    fn take_result(&mut self, (number, done): Finished) -> Result<(), Interrupt> {
        let (done, state) = (done?, &mut self.state);
        match &mut state.open_tick {
            Some((_, tally)) => *tally = tally.with(&done),
            // The last tick has ended.
            None => {
                let Tally { succeeded, failed, .. } = Tally::default().with(&done);
                (state.succeeded, state.failed) = (state.succeeded + succeeded, state.failed + failed);
            }
        }
        if let Some(index) = state.running.iter().position(|running| running.number == number) {
            let plan = state.running.remove(index).plan;
            self.record_outcome(&plan, done.0, done.1);
        }
        Ok(())
    }
}
