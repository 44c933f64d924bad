//! The loop's state, and what its two modes share: the queue, waiting, and the checkpoint after each tick.

mod continuous;
mod exit;
mod ticked;

use std::cell::Cell;

use futures_util::FutureExt;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Serialize};

use self::continuous::Running;
use self::exit::{Exit, capped, next_time};
use super::facts::{HeartbeatSettings, Tick};
use super::queue::{OpenPlan, PlanStates, Queue, SetAside};
use super::scan::{self, Plan};
use super::source::Source;
use super::stack::PlanOutcome;
use super::tracker::Tracker;
use super::watch::PlanWatch;
use super::{Autodev, Output, reporting};
use crate::engine::{Interrupt, Scope};
use crate::flows::task::{Landed, Outcome, TaskRunner};
use crate::store::claims::Claims;
use crate::store::event::State;
use crate::store::fact::{self, Fact, TaskState};
use crate::store::view::word;
use crate::text::counted;

/// State carried between ticks.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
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
    /// How often the run has stopped at its time limit.
    time_limits: u32,
    /// Only a continuous run checkpoints within a tick, and so has these.
    running: Vec<Running>,
    started: u32,
    /// `started` when the breaker last counted a tick.
    counted_up_to: u32,
    open_tick: Option<(TickStart, Tally)>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct TickStart {
    queued: u32,
    at: Timestamp,
    tokens: u64,
}

/// Of attempts.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    succeeded: u32,
    failed: u32,
    waiting: u32,
}

impl Tally {
    fn with(self, (plan_outcome, open): &(PlanOutcome, OpenPlan)) -> Self {
        use PlanOutcome::{Attempted, Unwritten, Written};
        Self {
            succeeded: self.succeeded
                + u32::from(matches!(plan_outcome, Attempted(Outcome::Landed(_)) | Written(_))),
            failed: self.failed
                + u32::from(matches!(plan_outcome, Attempted(Outcome::Failed(_)) | Unwritten(_))),
            waiting: self.waiting + u32::from(open.progress.question.is_some()),
        }
    }
}

pub struct Heartbeat<'a> {
    scope: &'a Scope,
    autodev: &'a Autodev,
    runner: &'a TaskRunner<'a>,
    tracker: &'a Tracker,
    state: LoopState,
    stop_at: Option<Timestamp>,
    /// Of the tick under way.
    tally: Cell<Option<Tally>>,
    /// The checkout's branch when this runner last scanned the plans.
    checked_out: Cell<Option<Option<String>>>,
}

impl<'a> Heartbeat<'a> {
    pub async fn new(
        scope: &'a Scope,
        autodev: &'a Autodev,
        runner: &'a TaskRunner<'a>,
        tracker: &'a Tracker,
    ) -> Result<Self, Interrupt> {
        let state: LoopState = scope.recorded().checkpoint()?.unwrap_or_default();
        let stop_at = match autodev.setup.exit_conditions.stop_at {
            Some(time) => {
                let key = format!("base/stop-at-{}", state.time_limits);
                scope.effect(&key, async || Ok(next_time(time, &ZonedDateTime::now()))).await?
            }
            None => None,
        };
        Ok(Self {
            scope,
            autodev,
            runner,
            tracker,
            state,
            stop_at,
            tally: Cell::new(None),
            checked_out: Cell::new(None),
        })
    }

    pub async fn run(mut self) -> Result<Output, Interrupt> {
        self.scope.run.wind_down_on_signal(
            "A signal came: the tick under way finishes, and a second signal ends it now.",
        );
        self.show_settings()?;
        let ended = self.until_exit().await;
        if Exit::word_for(&ended) == Some(word(Exit::TimeLimit)) {
            self.state.time_limits += 1;
            self.checkpoint(ended.as_ref().err(), &Queue::default())?;
        }
        let output = self.output(Exit::word_for(&ended));
        self.scope.show().result("result", &output)?;
        let exit = ended?;
        if exit == Exit::AllDone {
            self.tell_of_held_plans()?;
        }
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

    /// Those that are ready but wait for another. `all_done` alone would pass over them.
    fn tell_of_held_plans(&self) -> Result<(), Interrupt> {
        let plans = self.scope.recorded().plans();

        let held: Vec<&fact::Plan> = plans.iter().filter(|plan| plan.is_held_up()).collect();
        let Some(fact::Plan { file, held: Some(reason), .. }) = held.first() else { return Ok(()) };
        self.scope.show().notice(format!(
            "{} did not run, such as {file}: {reason}. `watchdeck autodev status` lists them.",
            counted(held.len(), "plan")
        ))
    }

    /// Returns why the run is done; any other end is an interrupt.
    async fn until_exit(&mut self) -> Result<Exit, Interrupt> {
        let mut watch = PlanWatch::new(
            scan::folders(&self.scope.run.project, &self.autodev.setup.settings),
            self.tracker.changed.clone(),
        )?;
        loop {
            self.scope.show().result("result", self.output(None))?;
            let exit = match self.autodev.setup.continuous {
                true => self.keep_workers_busy(&mut watch).await?,
                false => self.tick(&mut watch).await?,
            };
            if let Some(exit) = exit {
                return Ok(exit);
            }
        }
    }

    /// Acts on what `exit_check` found.
    fn conclude(
        &mut self,
        ended: Option<Result<Exit, Interrupt>>,
        queue: &Queue,
    ) -> Result<Option<Exit>, Interrupt> {
        match ended {
            Some(Ok(exit)) => Ok(Some(exit)),
            Some(Err(interrupt)) => self.checkpoint(Some(&interrupt), queue).and(Err(interrupt)),
            None => self.checkpoint(None, queue).map(|()| None),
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
        self.state.sleeps_first =
            interrupt.is_none() && !queue.ready.is_empty() && !self.autodev.setup.continuous;
        if interrupt.is_some_and(|interrupt| interrupt.state == State::Failed) {
            self.state.breaker = 0;
        }
        self.save()
    }

    fn save(&self) -> Result<(), Interrupt> {
        let tasks = self.state.plan_states.open.values().map(|open| open.task.clone());
        self.scope.checkpoint(&self.state, tasks.chain(["base".to_owned()]).collect())
    }

    /// The queue once a plan is ready, or else none is left to wait for.
    async fn until_ready(&self, watch: &mut PlanWatch) -> Result<Queue, Interrupt> {
        loop {
            let (is_awaited, queue) = (self.tracker.is_awaited(), self.read_queue().await?);
            let would_go_on = !queue.ready.is_empty() || self.autodev.setup.exit_conditions.watch;
            if let Some(cap) = self.cap().filter(|_| would_go_on) {
                return Err(capped(cap));
            }
            if would_go_on && self.autodev.setup.continuous && self.scope.run.is_winding_down() {
                return Err(Interrupt::interrupted());
            }
            if !queue.ready.is_empty() || !is_awaited && !self.may_get_more(&queue) {
                return Ok(queue);
            }
            self.until_change(watch, &queue).await?;
        }
    }

    fn tick_start(&self, queue: &Queue) -> TickStart {
        TickStart { queued: queue.ready.len() as u32, at: Timestamp::now(), tokens: self.scope.run.tokens() }
    }

    /// The first of `ready` that no other run takes first.
    fn claim(&self, ready: Vec<Plan>, most: usize) -> Result<Vec<Plan>, Interrupt> {
        let (claims, mut plans) = (Claims::of(&self.scope.run.folder), Vec::new());
        for plan in ready {
            if plans.len() < most && claims.take(&plan.file)? {
                plans.push(plan);
            }
        }
        Ok(plans)
    }

    /// Waits for a change among the plans (true), or for the operator or the time limit (false).
    async fn until_change(&self, watch: &mut PlanWatch, queue: &Queue) -> Result<bool, Interrupt> {
        let (scope, is_watching) = (self.scope, self.autodev.setup.exit_conditions.watch);
        if is_watching && queue.ready.is_empty() {
            scope
                .show()
                .notice("With --watch, the run waits for new plans whenever none is ready.".to_owned())?;
        }
        // A run that only waits for an answer goes on waiting, so that the question is still seen.
        let stop_at = self.stop_at.filter(|_| is_watching || !queue.ready.is_empty());
        let changed = async {
            let changed = watch.changed().map(Ok);
            // With nothing else to wait for, it is the first answer from GitHub.
            if is_watching || queue.questions.is_empty() && queue.ready.is_empty() {
                scope.branch(changed).await
            } else {
                changed.await
            }
        };
        let (questions, instructions) = (scope.questions(), scope.instructions());
        tokio::select! {
            biased;
            interrupt = scope.run.winding_down() => Err(interrupt),
            () = questions.until_answered(&queue.questions) => Ok(false),
            () = instructions.until_pending(&queue.begun) => Ok(false),
            came = scope.run.wait_until(stop_at.unwrap_or_default()), if stop_at.is_some() => came.map(|()| false),
            changed = changed => changed.map(|()| true),
        }
    }

    fn end_tick(&mut self, start: TickStart, tally: Tally) -> Result<(), Interrupt> {
        let Tally { succeeded, failed, waiting } = tally;
        let (scope, key, state) = (self.scope, self.key("end"), &mut self.state);
        (state.ticks, state.succeeded, state.failed) =
            (state.ticks + 1, state.succeeded + succeeded, state.failed + failed);
        // A plan that fails fast must not trip the breaker while a slow one may yet succeed.
        let is_decided = state.running.iter().all(|running| running.number > state.counted_up_to);
        if succeeded > 0 {
            state.breaker = 0;
        } else if failed > 0 && is_decided {
            (state.breaker, state.counted_up_to) = (state.breaker + 1, state.started);
        }
        if scope.recorded().has_fact(&key) {
            return Ok(());
        }
        let (ended_at, tokens) = (Timestamp::now(), scope.run.tokens().saturating_sub(start.tokens));
        let took = ended_at.duration_since(start.at).try_into().unwrap_or_default();
        let (number, queued, breaker) = (state.ticks, start.queued, state.breaker);
        scope
            .show()
            .fact(&key, Tick { number, ended_at, took, queued, succeeded, failed, waiting, tokens, breaker })
    }

    /// The queue without the plans that are running or build on one that is. Forgets the plans that were dropped.
    async fn next_queue(&mut self) -> Result<Queue, Interrupt> {
        let mut queue = self.read_queue().await?;
        let running = || self.state.running.iter().map(|running| &running.plan);
        // One that has just landed has not written its report yet.
        queue.ready.retain(|plan| {
            !running().any(|other| other.file == plan.file || plan.builds_on.contains(&other.stamp))
        });
        let open = &self.state.plan_states.open;
        queue.begun =
            queue.ready.iter().filter_map(|plan| Some(open.get(&plan.file)?.task.clone())).collect();
        queue.dropped.retain(|file| !running().any(|plan| plan.file == *file));
        queue.dropped.iter().try_for_each(|file| self.forget(file)).map(|()| queue)
    }

    fn record_outcome(&mut self, plan: &Plan, plan_outcome: PlanOutcome, open: OpenPlan) {
        let plan_states = &mut self.state.plan_states;
        let aside = match plan_outcome {
            PlanOutcome::NotStarted if plan_states.open.contains_key(&plan.file) => return,
            PlanOutcome::Attempted(Outcome::Failed(_) | Outcome::Waiting) => {
                return drop(plan_states.open.insert(plan.file.clone(), open));
            }
            // No commit says that it is done, and its file may not have been marked.
            PlanOutcome::Attempted(Outcome::Landed(Landed { commit: None, .. })) => {
                Some(("it needed no change".to_owned(), false))
            }
            PlanOutcome::Attempted(Outcome::Landed(_) | Outcome::Withdrawn)
            | PlanOutcome::Taken
            | PlanOutcome::NotStarted => None,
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

    fn source(&self) -> Source<'a> {
        Source {
            scope: self.scope,
            runner: self.runner,
            settings: &self.autodev.setup.settings,
            tracker: self.tracker,
        }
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
            stop_at: self.stop_at,
            gates: config.gates.iter().map(|gate| (gate.id.clone(), gate.standing())).collect(),
        };
        self.scope.show().fact("base/heartbeat", heartbeat)
    }

    /// A tick that was cut short counts with what it had done.
    fn output(&self, exit: Option<String>) -> Output {
        let (state, under_way) =
            (&self.state, self.tally.get().or(self.state.open_tick.map(|(_, tally)| tally)));
        let Tally { succeeded, failed, .. } = under_way.unwrap_or_default();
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
