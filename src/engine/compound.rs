//! Steps with no job of their own: those made of questions or other steps, and those that do not run.

use std::fs;

use serde_json::Value;
use tokio::sync::SemaphorePermit;

use super::interrupt::Interrupt;
use super::scope::Scope;
use super::step::Step;
use crate::problem::{IoContext, Problem};
use crate::store::artifacts::sha256;
use crate::store::event::{Dispatch, Event, Failure, FailureKind, Finish, StepKind, Usage};
use crate::store::folder::{OUTPUT, call_name};
use crate::store::prompt;
use crate::store::view::StepState;

impl Scope {
    /// Begins a compound step, which is held like any other. `shown` stands for its prompt.
    /// If the step is complete already, this gives its value.
    pub async fn open(&self, step: Step, shown: &str) -> Result<Option<Value>, Interrupt> {
        if let Some(finish) = self.finish_of(&step.key) {
            return Ok(Some(finish.value.unwrap_or_default()));
        }
        if self.state_of(&step.key) != Some(StepState::Open) {
            drop(self.start(&self.placed(step), StepKind::Compound, shown).await?);
        }
        Ok(None)
    }

    /// Ends it, with `text` as its artifact. If it comes to another text than before, what read that runs again.
    pub async fn complete(&self, step: Step, text: &str, value: Option<Value>) -> Result<(), Interrupt> {
        let (run, earlier, text) = (&self.run, self.finish_of(&step.key), self.run.redact(text));
        let step = &self.placed(step);
        match (earlier, &step.output) {
            (Some(earlier), _) if earlier.reply.sha256 == sha256(text.as_bytes()) => return Ok(()),
            (Some(_), Some(name)) => run.invalidate(&[&run.logged(name)?], &[])?,
            _ => {}
        }
        let attempt = run.view().steps.get(&step.key).map_or(1, |known| known.attempts);
        let folder = call_name(&step.key, attempt, false);
        let path = run.folder.join(&folder).join(OUTPUT);
        fs::create_dir_all(run.folder.join(&folder))
            .and_then(|()| fs::write(&path, text))
            .context("write", &path)?;
        let (reply, artifact) = (run.keep_reply(step, &folder, &path).await?, step.output.clone());
        run.record_finish(Finish { key: step.key.clone(), reply, artifact, value, ..Finish::default() })
    }

    pub fn skip(&self, key: &str) -> Result<(), Interrupt> {
        match self.state_of(key) {
            Some(StepState::Skipped) => Ok(()),
            _ => self.run.record(Event::Skipped { key: self.full_name(key) }),
        }
    }

    /// Fails a step that cannot be run as it stands. A resume comes to it again.
    pub fn fail(&self, key: &str, Problem { cause, next, .. }: Problem) -> Interrupt {
        let (key, failure) = (self.full_name(key), Failure { kind: FailureKind::Request, cause, next });
        let interrupt = self.run.step_failed(&key, &failure);
        let failed = Event::AttemptFailed { key, failure, usage: Usage::default(), retry_at: None };
        self.run.record(failed).err().unwrap_or(interrupt)
    }

    pub(super) fn finish_of(&self, key: &str) -> Option<Finish> {
        self.run.view().steps.get(&self.full_name(key))?.finish.clone()
    }

    fn state_of(&self, key: &str) -> Option<StepState> {
        self.run.view().steps.get(&self.full_name(key)).map(|step| step.state)
    }

    /// Starts a placed step that is no agent's. Gives its place among `max_parallel`, and the attempt's number.
    pub(super) async fn start(
        &self,
        step: &Step,
        kind: StepKind,
        shown: &str,
    ) -> Result<(SemaphorePermit<'_>, u32), Interrupt> {
        let run = &self.run;
        let attempt = run.view().steps.get(&step.key).map_or(0, |known| known.attempts) + 1;
        let prepare = async || {
            prompt::write(
                &run.clear_call_dir(&call_name(&step.key, attempt, false))?,
                &run.redact(shown),
                &[],
            )?;
            let (key, role, inputs) = (step.key.clone(), step.role.clone(), self.read_by(step)?);
            Ok((Dispatch { key, role, attempt, inputs, kind, ..Dispatch::default() }, ()))
        };
        let (slot, dispatch, ()) = run.until_dispatch(prepare).await?;
        run.record(Event::Started(dispatch)).map(|()| (slot, attempt))
    }
}
