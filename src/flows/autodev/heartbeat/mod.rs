//! The loop: scan, execute, check whether to end, sleep. It checkpoints after each tick.

mod exit;

use std::cell::Cell;

use jiff::Timestamp;

use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;

use self::exit::{Exit, capped};
use super::facts::{HeartbeatSettings, Tick};
use super::queue::{OpenPlan, PlanStates, Queue, SetAside};
use super::scan::{self, Plan};
use super::source::Source;
use super::stack::{PlanOutcome, PlanRun};
use super::watch::PlanWatch;
use super::{Autodev, Output, reporting};
use crate::engine::{Interrupt, Scope};
use crate::flows::task::{Landed, Outcome, TaskRunner};

use crate::store::claims::Claims;
use crate::store::event::State;
use crate::store::fact::{self, Fact, TaskState};
use crate::store::view::word;

/// State carried between ticks.
#[derive(Default, Serialize, Deserialize)]
struct LoopState {
    ticks: u32,
    succeeded: u32,
    failed: u32,
    breaker: u32,
    /// Plans were ready when the last tick ended, so the interval comes before the next.
    #[serde(rename = "rests")]
    sleeps_first: bool,
    #[serde(rename = "books")]
    plan_states: PlanStates,
}

#[derive(Serialize, Deserialize)]
struct Picked {
    plans: Vec<Plan>,
    queued: u32,
    at: Timestamp,
    tokens: u64,
}

pub struct Heartbeat<'a> {
    scope: &'a Scope,
    autodev: &'a Autodev,
    runner: TaskRunner<'a>,
    state: LoopState,
    /// Of the tick under way: how many attempts have succeeded and failed.
    tally: Cell<Option<(u32, u32)>>,
    /// The checkout's branch when this runner last scanned the plans.
    checked_out: Cell<Option<Option<String>>>,
}

impl<'a> Heartbeat<'a> {
    pub async fn new(scope: &'a Scope, autodev: &'a Autodev) -> Result<Self, Interrupt> {
        let (runner, state) = (
            TaskRunner::open(scope, &autodev.config).await?,
            scope.recorded().checkpoint()?.unwrap_or_default(),
        );
        Ok(Self { scope, autodev, runner, state, tally: Cell::new(None), checked_out: Cell::new(None) })
    }

    pub async fn run(mut self) -> Result<Output, Interrupt> {
        self.scope.run.wind_down_on_signal(
            "A signal came: the tick under way finishes, and a second signal ends it now.",
        );
        self.show_settings()?;
        let ended = self.until_exit().await;
        let output = self.output(Exit::word_for(&ended));
        self.scope.show().result("result", &output)?;
        let exit = ended?;
        if exit != Exit::NoWork {
            reporting::end(
                self.scope,
                &self.autodev.config.branch,
                &word(exit),
                output.succeeded,
                output.failed,
            )
            .await?;
        }
        Ok(output)
    }

    /// Returns why the run is done; any other end is an interrupt.
    async fn until_exit(&mut self) -> Result<Exit, Interrupt> {
        let mut watch = PlanWatch::new(scan::folders(&self.scope.run.project, &self.autodev.setup.settings))?;
        loop {
            self.scope.show().result("result", self.output(None))?;
            if self.state.sleeps_first && self.cap().is_none() {
                self.sleep(&mut watch).await?;
            }
            let picked: Picked =
                self.scope.effect(&self.key("picked"), async || self.pick(&mut watch).await).await?;
            if picked.plans.is_empty() {
                return self.exit_with_no_plans();
            }
            self.check_base().await?;
            let (until_key, failed) = (self.key("until"), self.tick(picked).await?);
            let queue = self.read_queue().await?;
            queue.dropped.iter().try_for_each(|file| self.forget(file))?;
            match self.exit_check(&until_key, failed, &queue).await? {
                Some(Ok(exit)) => return Ok(exit),
                Some(Err(interrupt)) => return self.checkpoint(Some(&interrupt), &queue).and(Err(interrupt)),
                None => self.checkpoint(None, &queue)?,
            }
        }
    }

    fn exit_with_no_plans(&self) -> Result<Exit, Interrupt> {
        if self.state.ticks > 0 {
            return Ok(Exit::AllDone);
        }
        let why = scan::no_work(
            &self.scope.run.project,
            &self.autodev.setup.settings,
            self.scope.recorded().plans(),
        );
        why.into_iter().try_for_each(|line| self.scope.show().notice(line)).map(|()| Exit::NoWork)
    }

    async fn check_base(&self) -> Result<(), Interrupt> {
        if self.autodev.setup.stack.landing.is_none() {
            return Ok(());
        }
        self.runner.check_base().await?;
        // The operator may have had the gates read again.
        self.show_settings()
    }

    /// Also before an interrupt, so that resuming goes on with the next tick, at once and with the breaker reset.
    fn checkpoint(&mut self, interrupt: Option<&Interrupt>, queue: &Queue) -> Result<(), Interrupt> {
        self.state.sleeps_first = interrupt.is_none() && !queue.ready.is_empty();
        if interrupt.is_some_and(|interrupt| interrupt.state == State::Failed) {
            self.state.breaker = 0;
        }
        let keep =
            self.state.plan_states.open.values().map(|open| open.task.clone()).chain(["base".to_owned()]);
        self.scope.checkpoint(&self.state, keep.collect())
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

    /// The plans of the next tick, waiting while the operator holds all that are left. None if none is left.
    async fn pick(&self, watch: &mut PlanWatch) -> Result<Picked, Interrupt> {
        loop {
            let queue = self.read_queue().await?;
            if queue.ready.is_empty() && !queue.questions.is_empty() {
                self.until_change(watch, &queue).await?;
                continue;
            }
            if let Some(cap) = self.cap().filter(|_| !queue.ready.is_empty()) {
                return Err(capped(cap));
            }
            let (queued, claims, mut plans) =
                (queue.ready.len() as u32, Claims::of(&self.scope.run.folder), Vec::new());
            for plan in queue.ready {
                if plans.len() < self.autodev.setup.settings.heartbeat.max_entities as usize
                    && claims.take(&plan.file)?
                {
                    plans.push(plan);
                }
            }
            return Ok(Picked { plans, queued, at: Timestamp::now(), tokens: self.scope.run.tokens() });
        }
    }

    /// Waits for a change among the plans (true) or for an answer (false).
    async fn until_change(&self, watch: &mut PlanWatch, queue: &Queue) -> Result<bool, Interrupt> {
        let questions = self.scope.questions();
        tokio::select! {
            biased;
            interrupt = self.scope.run.winding_down() => Err(interrupt),
            () = questions.until_answered(&queue.questions) => Ok(false),
            () = watch.changed() => Ok(true),
        }
    }

    /// Gives each plan one attempt, and says whether any failed.
    async fn tick(&mut self, picked: Picked) -> Result<bool, Interrupt> {
        let (scope, setup, number) = (self.scope, &self.autodev.setup, self.state.ticks + 1);
        let project_context = reporting::load_context(scope).await?;
        let workers = Semaphore::new(setup.settings.heartbeat.max_workers as usize);
        self.tally.set(Some((0, 0)));
        let attempt = async |plan: &Plan| {
            let mut open = self.state.plan_states.opened(plan, number);
            let (_worker, key) = (scope.wait_for(workers.acquire()).await, self.key(&open.task));
            let pass =
                PlanRun { scope, source: self.source(), setup, plan, project_context: &project_context };
            let done: (PlanOutcome, OpenPlan) =
                scope.effect(&key, async || Ok((pass.run(&mut open).await?, open))).await?;
            let succeeded =
                matches!(done.0, PlanOutcome::Attempted(Outcome::Landed(_)) | PlanOutcome::Written(_));
            let failed =
                matches!(done.0, PlanOutcome::Attempted(Outcome::Failed(_)) | PlanOutcome::Unwritten(_));
            self.tally.update(|tally| tally.map(|(s, f)| (s + u32::from(succeeded), f + u32::from(failed))));
            Ok(done)
        };
        let done = scope.join(picked.plans.iter().map(attempt)).await?;

        let key = self.key("end");
        let waiting = done.iter().filter(|(_, open)| open.progress.question.is_some()).count() as u32;
        picked
            .plans
            .iter()
            .zip(done)
            .for_each(|(plan, (plan_outcome, open))| self.record_outcome(plan, plan_outcome, open));
        let (succeeded, failed) = self.tally.take().unwrap_or_default();
        let state = &mut self.state;
        (state.ticks, state.succeeded, state.failed) =
            (number, state.succeeded + succeeded, state.failed + failed);
        state.breaker = if succeeded > 0 { 0 } else { state.breaker + u32::from(failed > 0) };
        if !scope.recorded().has_fact(&key) {
            let (ended_at, tokens) = (Timestamp::now(), scope.run.tokens().saturating_sub(picked.tokens));
            let took = ended_at.duration_since(picked.at).try_into().unwrap_or_default();
            let (queued, breaker) = (picked.queued, state.breaker);
            scope.show().fact(
                &key,
                Tick { number, ended_at, took, queued, succeeded, failed, waiting, tokens, breaker },
            )?;
        }
        Ok(failed > 0)
    }

    fn record_outcome(&mut self, plan: &Plan, plan_outcome: PlanOutcome, open: OpenPlan) {
        let plan_states = &mut self.state.plan_states;
        let aside = match plan_outcome {
            PlanOutcome::Attempted(Outcome::Failed(_) | Outcome::Waiting) => {
                return drop(plan_states.open.insert(plan.file.clone(), open));
            }
            // No commit says that it is done, and its file may not have been marked.
            PlanOutcome::Attempted(Outcome::Landed(Landed { commit: None, .. })) => {
                Some(("it needed no change".to_owned(), false))
            }
            PlanOutcome::Attempted(Outcome::Landed(_) | Outcome::Withdrawn) | PlanOutcome::Taken => None,
            PlanOutcome::Attempted(Outcome::Skipped) => Some(("you skipped it".to_owned(), true)),
            PlanOutcome::Written(document) => Some((format!("this run wrote {document}"), false)),
            PlanOutcome::Unwritten(cause) => Some((cause, false)),
        };
        plan_states.open.remove(&plan.file);
        let aside = aside.map(|(reason, by_operator)| SetAside { stamp: open.stamp, reason, by_operator });
        plan_states.set_aside.extend(aside.map(|aside| (plan.file.clone(), aside)));
        Claims::of(&self.scope.run.folder).release(&plan.file);
    }

    fn forget(&mut self, file: &str) -> Result<(), Interrupt> {
        Claims::of(&self.scope.run.folder).release(file);
        let Some(task) = self
            .state
            .plan_states
            .open
            .remove(file)
            .and_then(|open| self.scope.recorded().task(&open.task))
            .filter(|task| task.commit.is_none())
        else {
            return Ok(());
        };
        let (key, detail) = (format!("{}/dropped", task.key), "its plan has changed or gone".to_owned());
        self.scope.show().fact(&key, Fact::Task(fact::Task { state: TaskState::Skipped, detail, ..task }))
    }

    async fn read_queue(&self) -> Result<Queue, Interrupt> {
        let branch = Some(self.runner.repository.checked_out().await?);
        if self.checked_out.replace(branch.clone()) != branch {
            self.source().catch_up().await?;
        }
        self.source().read_queue(&self.state.plan_states).await
    }

    fn source(&self) -> Source<'_> {
        Source { scope: self.scope, runner: &self.runner, settings: &self.autodev.setup.settings }
    }

    /// Of the tick to come, or under way.
    fn key(&self, part: &str) -> String {
        format!("tick-{}/{part}", self.state.ticks + 1)
    }

    fn show_settings(&self) -> Result<(), Interrupt> {
        let (heartbeat, config) = (&self.autodev.setup.settings.heartbeat, self.runner.config());
        let heartbeat = HeartbeatSettings {
            interval: heartbeat.interval,
            max_workers: heartbeat.max_workers,
            breaker_threshold: heartbeat.circuit_breaker_threshold,
            stack: heartbeat.stack.clone(),
            branch: config.branch.clone(),
            gates: config.gates.iter().map(|gate| (gate.id.clone(), gate.standing())).collect(),
        };
        self.scope.show().fact("base/heartbeat", heartbeat)
    }

    /// A tick that was cut short counts with what it had done.
    fn output(&self, exit: Option<String>) -> Output {
        let (state, under_way) = (&self.state, self.tally.get());
        let (succeeded, failed) = under_way.unwrap_or_default();
        let (ticks, succeeded, failed) = (
            state.ticks + u32::from(under_way.is_some()),
            state.succeeded + succeeded,
            state.failed + failed,
        );
        let skipped = state.plan_states.set_aside.iter().filter(|(_, aside)| aside.by_operator);
        let skipped = skipped.map(|(file, _)| file.clone()).collect();
        Output { ticks, processed: succeeded + failed, succeeded, failed, exit, skipped }
    }
}
