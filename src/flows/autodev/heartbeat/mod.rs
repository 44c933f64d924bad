//! The loop: scan, execute, check whether to end, sleep. It checkpoints after each tick.

mod exit;

use std::cell::Cell;

use jiff::Timestamp;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Semaphore;

use self::exit::{Exit, capped};
use super::queue::{Books, Open, SetAside, Survey};
use super::scan::{self, Plan};
use super::source::Source;
use super::stack::{Pass, Turnout};
use super::watch::PlanWatch;
use super::{Autodev, reporting};
use crate::engine::{Context, Flow};
use crate::flows::task::{Landed, Outcome, Workshop};

use crate::store::claims::Claims;
use crate::store::event::State;
use crate::store::fact::{self, Fact, TaskState};
use crate::store::view::word;

/// All that one tick hands to the next.
#[derive(Default, Serialize, Deserialize)]
struct Night {
    ticks: u32,
    succeeded: u32,
    failed: u32,
    breaker: u32,
    /// Plans were ready when the last tick ended, so the interval comes before the next.
    rests: bool,
    books: Books,
}

#[derive(Serialize, Deserialize)]
struct Picked {
    plans: Vec<Plan>,
    queued: u32,
    at: Timestamp,
    tokens: u64,
}

pub struct Heart<'a> {
    ctx: &'a Context,
    autodev: &'a Autodev,
    shop: Workshop<'a>,
    night: Night,
    /// Of the tick under way: how many attempts have succeeded and failed.
    tally: Cell<Option<(u32, u32)>>,
    /// The checkout's branch at this runner's last survey.
    checked_out: Cell<Option<Option<String>>>,
}

impl<'a> Heart<'a> {
    pub async fn new(ctx: &'a Context, autodev: &'a Autodev) -> Flow<Self> {
        let (shop, night) =
            (Workshop::open(ctx, &autodev.terms).await?, ctx.last_checkpoint()?.unwrap_or_default());
        Ok(Self { ctx, autodev, shop, night, tally: Cell::new(None), checked_out: Cell::new(None) })
    }

    pub async fn run(mut self) -> Flow {
        self.ctx.wind_down_on_signal();
        self.introduce()?;
        let ended = self.beat().await;
        self.report(Exit::word_for(&ended))?;
        let (exit, Night { succeeded, failed, .. }) = (ended?, self.night);
        if exit == Exit::NoWork {
            return Ok(());
        }
        reporting::end(self.ctx, &self.autodev.terms.branch, &word(exit), succeeded, failed).await
    }

    /// Returns why the run is done; any other end is a halt.
    async fn beat(&mut self) -> Flow<Exit> {
        let mut watch = PlanWatch::new(scan::folders(&self.ctx.project, &self.autodev.setup.settings))?;
        loop {
            self.report(None)?;
            if self.night.rests && self.cap().is_none() {
                self.rest(&mut watch).await?;
            }
            let picked: Picked =
                self.ctx.part(&self.key("picked"), async || self.pick(&mut watch).await).await?;
            if picked.plans.is_empty() {
                if self.night.ticks == 0 {
                    let said =
                        scan::no_work(&self.ctx.project, &self.autodev.setup.settings, self.ctx.plans());
                    said.into_iter().try_for_each(|line| self.ctx.notice(line))?;
                }
                return Ok(if self.night.ticks == 0 { Exit::NoWork } else { Exit::AllDone });
            }
            if self.autodev.setup.stack.landing.is_some() {
                self.shop.check_base().await?;
                self.introduce()?;
            }
            let (until_key, failed) = (self.key("until"), self.tick(picked).await?);
            let survey = self.survey().await?;
            survey.dropped.iter().try_for_each(|file| self.forget(file))?;
            let ending = self.exit_check(&until_key, failed, &survey).await?;
            if let Some(Ok(exit)) = ending {
                return Ok(exit);
            }
            // Also before a halt, so that resuming goes on with the next tick, at once and with the breaker reset.
            self.night.rests = ending.is_none() && !survey.ready.is_empty();
            if ending
                .as_ref()
                .is_some_and(|ending| ending.as_ref().is_err_and(|halt| halt.state == State::Failed))
            {
                self.night.breaker = 0;
            }
            let keep =
                self.night.books.open.values().map(|open| open.task.clone()).chain(["base".to_owned()]);
            self.ctx.checkpoint(&self.night, keep.collect())?;
            ending.transpose()?;
        }
    }

    /// Sleeps out the interval, keeping the queue on view. An answer or a signal cuts it short.
    async fn rest(&self, watch: &mut PlanWatch) -> Flow {
        let wake = async {
            loop {
                let survey = self.survey().await?;
                if survey.ready.is_empty() || survey.has_answers || !self.until_change(watch, &survey).await?
                {
                    return Ok(());
                }
            }
        };
        self.ctx.sleep(&self.key("sleep"), self.autodev.setup.settings.heartbeat.interval, wake).await
    }

    /// The plans of the next tick, waiting while the operator holds all that are left. None if none is left.
    async fn pick(&self, watch: &mut PlanWatch) -> Flow<Picked> {
        loop {
            let survey = self.survey().await?;
            if survey.ready.is_empty() && !survey.questions.is_empty() {
                self.until_change(watch, &survey).await?;
                continue;
            }
            if let Some(cap) = self.cap().filter(|_| !survey.ready.is_empty()) {
                return Err(capped(cap));
            }
            let (queued, claims, mut plans) =
                (survey.ready.len() as u32, Claims::of(&self.ctx.folder), Vec::new());
            for plan in survey.ready {
                if plans.len() < self.autodev.setup.settings.heartbeat.max_entities as usize
                    && claims.take(&plan.file)?
                {
                    plans.push(plan);
                }
            }
            return Ok(Picked { plans, queued, at: Timestamp::now(), tokens: self.ctx.tokens() });
        }
    }

    /// Waits for a change among the plans (true) or for an answer (false).
    async fn until_change(&self, watch: &mut PlanWatch, survey: &Survey) -> Flow<bool> {
        tokio::select! {
            biased;
            halt = self.ctx.winding_down() => Err(halt),
            () = self.ctx.until_answered(&survey.questions) => Ok(false),
            () = watch.changed() => Ok(true),
        }
    }

    /// Gives each plan one attempt, and says whether any failed.
    async fn tick(&mut self, picked: Picked) -> Flow<bool> {
        let (ctx, setup, number) = (self.ctx, &self.autodev.setup, self.night.ticks + 1);
        let briefing = reporting::briefing(ctx).await?;
        let workers = Semaphore::new(setup.settings.heartbeat.max_workers as usize);
        self.tally.set(Some((0, 0)));
        let attempt = async |plan: &Plan| {
            let mut open = self.night.books.opened(plan, number);
            let (_worker, key) = (workers.acquire().await, self.key(&open.task));
            let pass = Pass { ctx, source: self.source(), setup, plan, briefing: &briefing };
            let done: (Turnout, Open) =
                ctx.part(&key, async || Ok((pass.run(&mut open).await?, open))).await?;
            let succeeded = matches!(done.0, Turnout::Attempted(Outcome::Landed(_)) | Turnout::Written(_));
            let failed = matches!(done.0, Turnout::Attempted(Outcome::Failed(_)) | Turnout::Unwritten(_));
            self.tally.update(|tally| tally.map(|(s, f)| (s + u32::from(succeeded), f + u32::from(failed))));
            Ok(done)
        };
        let done = ctx.all(picked.plans.iter().map(attempt)).await?;

        let key = self.key("end");
        let waiting = done.iter().filter(|(_, open)| open.progress.question.is_some()).count() as u32;
        picked.plans.iter().zip(done).for_each(|(plan, (turnout, open))| self.enter(plan, turnout, open));
        let (succeeded, failed) = self.tally.take().unwrap_or_default();
        let night = &mut self.night;
        (night.ticks, night.succeeded, night.failed) =
            (number, night.succeeded + succeeded, night.failed + failed);
        night.breaker = if succeeded > 0 { 0 } else { night.breaker + u32::from(failed > 0) };
        if ctx.told(&key).is_none() {
            let (ended_at, tokens) = (Timestamp::now(), ctx.tokens().saturating_sub(picked.tokens));
            let took = ended_at.duration_since(picked.at).try_into().unwrap_or_default();
            let (queued, breaker) = (picked.queued, night.breaker);
            ctx.tell(
                &key,
                Fact::Tick(fact::Tick {
                    number,
                    ended_at,
                    took,
                    queued,
                    succeeded,
                    failed,
                    waiting,
                    tokens,
                    breaker,
                }),
            )?;
        }
        Ok(failed > 0)
    }

    fn enter(&mut self, plan: &Plan, turnout: Turnout, open: Open) {
        let books = &mut self.night.books;
        let aside = match turnout {
            Turnout::Attempted(Outcome::Failed(_) | Outcome::Waiting) => {
                return drop(books.open.insert(plan.file.clone(), open));
            }
            // No commit says that it is done, and its file may not have been marked.
            Turnout::Attempted(Outcome::Landed(Landed { commit: None, .. })) => {
                Some(("it needed no change".to_owned(), false))
            }
            Turnout::Attempted(Outcome::Landed(_) | Outcome::Withdrawn) | Turnout::Taken => None,
            Turnout::Attempted(Outcome::Skipped) => Some(("you skipped it".to_owned(), true)),
            Turnout::Written(document) => Some((format!("this run wrote {document}"), false)),
            Turnout::Unwritten(cause) => Some((cause, false)),
        };
        books.open.remove(&plan.file);
        let aside = aside.map(|(reason, by_operator)| SetAside { stamp: open.stamp, reason, by_operator });
        books.set_aside.extend(aside.map(|aside| (plan.file.clone(), aside)));
        Claims::of(&self.ctx.folder).release(&plan.file);
    }

    fn forget(&mut self, file: &str) -> Flow {
        Claims::of(&self.ctx.folder).release(file);
        let Some(task) = self
            .night
            .books
            .open
            .remove(file)
            .and_then(|open| self.ctx.task(&open.task))
            .filter(|task| task.commit.is_none())
        else {
            return Ok(());
        };
        let (key, detail) = (format!("{}/dropped", task.key), "its plan has changed or gone".to_owned());
        self.ctx.tell(&key, Fact::Task(fact::Task { state: TaskState::Skipped, detail, ..task }))
    }

    async fn survey(&self) -> Flow<Survey> {
        let branch = Some(self.ctx.meanwhile(self.shop.repository.checked_out()).await?);
        if self.checked_out.replace(branch.clone()) != branch {
            self.ctx.meanwhile(self.source().catch_up()).await?;
        }
        self.source().survey(&self.night.books).await
    }

    fn source(&self) -> Source<'_> {
        Source { ctx: self.ctx, shop: &self.shop, settings: &self.autodev.setup.settings }
    }

    /// Of the tick to come, or under way.
    fn key(&self, part: &str) -> String {
        format!("tick-{}/{part}", self.night.ticks + 1)
    }

    fn introduce(&self) -> Flow {
        let (heartbeat, terms) = (&self.autodev.setup.settings.heartbeat, self.shop.terms());
        let heartbeat = fact::Heartbeat {
            interval: heartbeat.interval,
            max_workers: heartbeat.max_workers,
            breaker_threshold: heartbeat.circuit_breaker_threshold,
            stack: heartbeat.stack.clone(),
            branch: terms.branch.clone(),
            gates: terms.gates.iter().map(|gate| (gate.id.clone(), gate.standing())).collect(),
        };
        self.ctx.tell("base/heartbeat", Fact::Heartbeat(heartbeat))
    }

    /// A tick that was cut short counts with what it had done.
    fn report(&self, exit: Option<String>) -> Flow {
        let (night, under_way) = (&self.night, self.tally.get());
        let (succeeded, failed) = under_way.unwrap_or_default();
        let (ticks, succeeded, failed) = (
            night.ticks + u32::from(under_way.is_some()),
            night.succeeded + succeeded,
            night.failed + failed,
        );
        let skipped: Vec<&String> = night
            .books
            .set_aside
            .iter()
            .filter(|(_, aside)| aside.by_operator)
            .map(|(file, _)| file)
            .collect();
        let result = json!({ "ticks": ticks, "processed": succeeded + failed, "succeeded": succeeded, "failed": failed, "exit": exit, "skipped": skipped });
        self.ctx.report("result", result)
    }
}
