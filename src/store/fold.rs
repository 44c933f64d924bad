//! The one pure function from events to the view. The run as it was is the fold of a prefix.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::event::{
    Dispatch, Event, FailureKind, FileHash, Finish, Record, STOP, Stage, State, StepKind, Usage,
};
use super::fact::Fact;
use super::view::{Artifact, Asked, Spend, Step, StepState, View};

impl View {
    pub fn apply(&mut self, record: &Record) {
        let at = record.at;
        self.seq = record.seq;
        if at < self.updated_at {
            self.set_clock_back(self.updated_at.duration_since(at));
        }
        self.updated_at = at;
        if !self.closed {
            self.state = State::Running;
        }
        match &record.event {
            Event::Created { kind, title, workflow, .. } => {
                (self.kind, self.title, self.workflow) = (kind.clone(), title.clone(), workflow.clone());
                (self.created_at, self.opened_at) = (at, at);
            }
            Event::Defined { files } => self.definition.extend(files.iter().cloned()),
            Event::Opened { isolation } => {
                (self.isolation, self.openings) = (*isolation, self.openings + 1);
                self.reopen(at);
            }
            Event::Planned { stages } => stages.iter().for_each(|stage| self.plan(stage)),
            Event::Held(dispatch) => self.dispatch(dispatch).state = StepState::Held,
            Event::Started(dispatch) => {
                let step = self.dispatch(dispatch);
                let state =
                    if step.kind == StepKind::Compound { StepState::Open } else { StepState::Running };
                (step.state, step.attempts, step.started_at) = (state, dispatch.attempt, Some(at));
                step.host = None;
            }
            Event::Spending { key, usage } => {
                self.spending.insert(key.clone(), *usage);
                self.add_up();
            }
            Event::Parked { agent, until } => drop(self.parked.insert(agent.clone(), *until)),
            Event::Stalled { key, stall } => self.step(key).stall.clone_from(stall),
            Event::Placed { key, host } => {
                self.steps.get_mut(key).into_iter().for_each(|step| step.host = Some(host.clone()))
            }
            Event::Burst { .. } => {}
            Event::Rejected { key, usage, .. } => self.charge(key, usage).asked_again = true,
            Event::AttemptFailed { key, failure, usage, retry_at } => {
                let step = self.charge(key, usage);
                (step.ended_at, step.retry_at, step.last_ended) = (Some(at), *retry_at, step.attempts);
                if failure.kind == FailureKind::Cancelled {
                    step.state = StepState::Interrupted;
                } else {
                    step.state = if retry_at.is_some() { StepState::Retrying } else { StepState::Failed };
                    step.failures +=
                        u32::from(!matches!(failure.kind, FailureKind::UsageLimit | FailureKind::Dismissed));
                    step.failure = Some(failure.clone());
                }
            }
            Event::Finished(finish) => self.finish(finish, record),
            Event::Skipped { key } => {
                let step = self.step(key);
                (step.state, step.finish, step.failure) = (StepState::Skipped, None, None);
            }
            Event::Acted { key, value } => {
                self.sleeps.shift_remove(key);
                self.effects.insert(key.clone(), value.clone());
            }
            Event::Told { key, fact } => self.learn(key, fact),
            Event::Limited(limits) => self.limits = limits.or(&self.limits),
            Event::Wrote { key, file } => {
                self.effects.extend(key.clone().map(|key| (key, file.sha256.clone().into())));
                self.artifacts.insert(file.name.clone(), Artifact { file: file.clone(), author: None });
            }
            Event::Asked(question) => {
                // A fork takes over only some of its parent's questions, so their numbers may have gaps.
                self.questions_asked =
                    self.questions_asked.max(question.id.trim_start_matches('q').parse().unwrap_or(0));
                let asked = Asked { question: question.clone(), answer: None, withdrawn: false };
                self.questions.insert(question.id.clone(), asked);
            }
            Event::Answered(answer) => {
                if let Some(asked) = self.questions.get_mut(&answer.question) {
                    asked.answer = Some(answer.clone());
                }
            }
            Event::Withdrawn { question } => {
                if let Some(asked) = self.questions.get_mut(question) {
                    asked.withdrawn = true;
                }
            }
            Event::Sleeping { key, until } => drop(self.sleeps.insert(key.clone(), *until)),
            Event::Invalidated { keys } => self.invalidate(keys),
            Event::Checkpoint { state, keep } => {
                self.checkpoint = Some(state.clone());
                self.forget_all_but(keep);
            }
            Event::Forked(fork) => {
                self.lose_runner();
                // What was kept has been paid for by the parent.
                (self.spend, self.settled) = Default::default();
                (self.fork, self.created_at) = (Some(fork.clone()), at);
            }
            Event::Steered { text } => self.steering.push(text.clone()),
            Event::SteeredPart { to, text } => self.part_steering.push((to.clone(), text.clone())),
            Event::Instructed { to, action } => drop(self.instructions.insert(to.clone(), action.clone())),
            Event::Obeyed { to } => drop(self.instructions.remove(to)),
            Event::Reviewed(review) => drop(self.reviews.insert(review.task.clone(), review.clone())),
            Event::Paused => self.paused = true,
            Event::Unpaused => self.paused = false,
            Event::Idle { state } => self.state = *state,
            Event::Notice { text } => self.notices.push(text.clone()),
            Event::Result { key, value } => {
                self.effects.insert(key.clone(), value.clone());
                self.result = value.clone();
            }
            Event::Closed { state, reason, message } => {
                self.lose_runner();
                (self.state, self.reason, self.message) = (*state, reason.clone(), message.clone());
            }
        }
    }

    /// What the log cannot say for itself: the runner is gone, and did not close the run.
    pub fn lose_runner(&mut self) {
        if self.closed {
            return;
        }
        (self.closed, self.state) = (true, State::Interrupted);
        for (key, usage) in std::mem::take(&mut self.spending) {
            self.charge(&key, &usage);
        }
        for step in self.steps.values_mut().filter(|step| step.state == StepState::Running) {
            (step.state, step.ended_at, step.stall) = (StepState::Interrupted, Some(self.updated_at), None);
        }
    }

    /// What is waited for comes earlier by as much, so that no wait grows.
    fn set_clock_back(&mut self, span: SignedDuration) {
        let retries = self.steps.values_mut().filter_map(|step| step.retry_at.as_mut());
        for until in self.parked.values_mut().chain(self.sleeps.values_mut()).chain(retries) {
            *until = until.checked_sub(span).unwrap_or(*until);
        }
    }

    fn reopen(&mut self, at: Timestamp) {
        // A `stop` that no runner has honoured yet stands; one that ended the run is asked again.
        if self.state == State::Stopped {
            let stops =
                self.questions.values_mut().filter(|q| q.answer.as_ref().is_some_and(|a| a.choice == STOP));
            stops.for_each(|asked| asked.withdrawn = true);
        }
        self.lose_runner();
        for step in self.steps.values_mut() {
            match step.state {
                StepState::Failed => step.failures = 0,
                StepState::Held => step.state = StepState::Pending,
                _ => {}
            }
        }
        (self.closed, self.paused, self.state, self.opened_at) = (false, false, State::Running, at);
        (self.reason, self.message) = (None, None);
    }

    fn learn(&mut self, key: &str, fact: &Fact) {
        match fact {
            Fact::Scan { changed, gone } => {
                gone.iter().for_each(|file| drop(self.plans.remove(file)));
                self.plans.extend(changed.iter().map(|plan| (plan.file.clone(), plan.clone())));
                return;
            }
            Fact::Task(task) => drop(self.tasks.insert(task.key.clone(), task.clone())),
            Fact::Workflow(_) => {}
        }
        self.facts.insert(key.to_owned(), fact.clone());
    }

    fn plan(&mut self, stage: &Stage) {
        for planned in stage.lanes.iter().flatten() {
            let step = self.step(&planned.key);
            step.role.clone_from(&planned.role);
            if step.finish.is_none() {
                step.output.clone_from(&planned.output);
            }
        }
        self.stages.insert(stage.id.clone(), stage.clone());
    }

    fn step(&mut self, key: &str) -> &mut Step {
        self.steps.entry(key.to_owned()).or_insert_with(|| Step { key: key.to_owned(), ..Step::default() })
    }

    fn dispatch(&mut self, dispatch: &Dispatch) -> &mut Step {
        let step = self.step(&dispatch.key);
        step.role.clone_from(&dispatch.role);
        step.inputs.clone_from(&dispatch.inputs);
        let agent = dispatch.kind.is_agent().then(|| dispatch.agent.clone());
        (step.kind, step.agent, step.model) = (dispatch.kind, agent, dispatch.model.clone());
        (step.started_at, step.ended_at, step.retry_at, step.asked_again) = (None, None, None, false);
        step
    }

    fn charge(&mut self, key: &str, usage: &Usage) -> &mut Step {
        self.spending.remove(key);
        self.settled.add(Spend::of(usage));
        self.add_up();
        let step = self.step(key);
        step.spend.add(Spend::of(usage));
        step.stall = None;
        step
    }

    fn add_up(&mut self) {
        self.spend = self.settled;
        // A price usually comes only with the end of a call, so its absence says nothing yet.
        self.spending
            .values()
            .for_each(|usage| self.spend.add(Spend { unpriced: false, ..Spend::of(usage) }));
    }

    fn finish(&mut self, finish: &Finish, record: &Record) {
        let step = self.charge(&finish.key, &finish.usage);
        (step.state, step.ended_at, step.failure, step.failures) =
            (StepState::Done, Some(record.at), None, 0);
        (step.finished_in, step.last_ended) = (record.seq, step.attempts);
        step.model = finish.model.clone().or(step.model.take());
        step.output.clone_from(&finish.artifact);
        step.finish = Some(finish.clone());
        let cited = finish.citations.iter().flat_map(|citations| &citations.files);
        self.broken_citations
            .extend(cited.filter_map(|cited| Some((cited.identity(), cited.fault.clone()?))));
        if let Some(name) = &finish.artifact {
            let file = FileHash { name: name.clone(), sha256: finish.reply.sha256.clone() };
            self.artifacts.insert(name.clone(), Artifact { file, author: Some(finish.key.clone()) });
        }
    }

    fn invalidate(&mut self, keys: &[String]) {
        let keys: HashSet<&str> = keys.iter().map(String::as_str).collect();
        let is_invalid = |key: &str| keys.contains(key);
        for step in self.steps.values_mut().filter(|step| is_invalid(&step.key)) {
            (step.state, step.finish, step.failure, step.failures) = (StepState::Pending, None, None, 0);
        }
        for asked in self.questions.values_mut().filter(|asked| is_invalid(&asked.question.key)) {
            asked.withdrawn = true;
        }
        self.effects.retain(|key, _| !is_invalid(key));
        self.sleeps.retain(|key, _| !is_invalid(key));
    }
}
