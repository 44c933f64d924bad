//! Running an agent step: its prompt, its attempts, and recording its result.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::citations::strings;
use super::context::{RunContext, after, decode};
use super::interrupt::{Interrupt, STEP_FAILED};
use super::reply;
use super::scope::Scope;
use crate::agents::{self, AgentCall, Job, Outcome, Work, is_same_model};
use crate::formats::source::PROMPT as PROMPT_LIMIT;
use crate::formats::{Access, json_schema};
use crate::problem::Problem;
use crate::settings::{Agent, Backend};
use crate::store::event::{Dispatch, Event, Failure, FailureKind, FileHash, Finish, StepKind, Usage};
use crate::store::folder::call_name;
use crate::store::prompt;
use crate::text;
use crate::workspace::Workdir;

const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub key: String,
    pub role: String,
    /// An agent that the workflow names, in place of the role's.
    pub agent: Option<String>,
    /// The prompt's template. It gets `values`, `inputs`, and what the agent can do.
    pub template: &'static str,
    pub values: Value,
    /// The artifacts that the prompt holds.
    pub inputs: Vec<String>,
    /// Artifacts that `values` were taken from. Like the inputs, an edit of one has the step run again.
    pub sources: Vec<String>,
    /// Artifacts that this prompt and many others quote. A long prompt is stored with references to them.
    pub history: Vec<String>,
    /// The artifact that the reply becomes.
    pub output: Option<String>,
    pub access: Access,
    pub web: bool,
    pub effort: Option<String>,
    /// Its reply's citations are checked, and it is told of the broken ones in its inputs.
    pub cites: bool,
    /// A field of the verdict, as a JSON pointer into its schema, and the words that the agent is offered for it.
    pub offered: Option<(&'static str, Vec<String>)>,
    /// The worktree that the agent starts in, in place of the project.
    pub worktree: Option<Workdir>,
    /// The folder of its skill, which the agent may read wherever that is.
    pub skill_folder: Option<PathBuf>,
    /// A model that must not be the one to answer.
    pub unlike: Option<String>,
    /// A model that no fallback may be, because it will judge this step.
    pub fallback_unlike: Option<String>,
}

/// What a structured reply must be.
struct ReplySchema<'a> {
    schema: Value,
    /// As a back end can hold its model to it, if it can.
    enforced: Option<Value>,
    /// From the reply and the prompt to the verdict, or to what is wrong.
    read: &'a dyn Fn(&str, &str) -> Result<Value, String>,
}

struct Call<'a> {
    /// With its key and output as the whole run knows them.
    step: &'a Step,
    scope: &'a Scope,
    agent: &'a Agent,
    reply_schema: Option<&'a ReplySchema<'a>>,
    attempt: u32,
}

/// An attempt that gave no result.
struct FailedAttempt {
    failure: Failure,
    usage: Usage,
    retry_after: Option<Duration>,
}

impl Scope {
    /// Has an agent write free text.
    pub async fn agent(&self, step: Step) -> Result<(), Interrupt> {
        self.run.finish(self, step, None).await.map(drop)
    }

    /// Has an agent give a verdict, which must be a `T` that passes `check`.
    pub async fn verdict<T>(
        &self,
        step: Step,
        check: impl Fn(&T) -> Result<(), String>,
    ) -> Result<T, Interrupt>
    where
        T: DeserializeOwned + JsonSchema,
    {
        let read = |reply: &str, prompt: &str| reply::extract(reply, prompt, &check);
        let mut schema = reply::schema::<T>();
        if let Some((pointer, words)) = &step.offered
            && let Some(field) = schema.pointer_mut(pointer)
        {
            field["enum"] = json!(words);
        }
        let reply_schema = ReplySchema { enforced: Some(schema.clone()), schema, read: &read };
        let finish = self.run.finish(self, step, Some(&reply_schema)).await?;
        decode(&finish.key, &finish.value.unwrap_or_default())
    }

    /// Like `verdict`, with a schema of the user's.
    pub async fn value(&self, step: Step, schema: &json_schema::JsonSchema) -> Result<Value, Interrupt> {
        let read = |reply: &str, prompt: &str| reply::extract_any(reply, prompt, |value| schema.check(value));
        let reply_schema = ReplySchema {
            schema: schema.written.clone(),
            enforced: reply::strict(&schema.written),
            read: &read,
        };
        Ok(self.run.finish(self, step, Some(&reply_schema)).await?.value.unwrap_or_default())
    }

    /// With its key and output as the whole run knows them, and what it takes from the scope and the run.
    pub(super) fn placed(&self, step: Step) -> Step {
        Step {
            key: self.full_name(&step.key),
            output: step.output.as_ref().map(|name| self.full_name(name)),
            web: step.web || self.run.web && step.access != Access::None,
            effort: step.effort.clone().or(self.effort.clone()),
            ..step
        }
    }

    /// The artifacts that the step rests on, its inputs first.
    pub(super) fn read_by(&self, step: &Step) -> Result<Vec<FileHash>, Interrupt> {
        let sources = step.sources.iter().filter(|name| !step.inputs.contains(name));
        step.inputs.iter().chain(sources).map(|name| self.run.logged(&self.full_name(name))).collect()
    }
}

impl RunContext {
    async fn finish(
        &self,
        scope: &Scope,
        step: Step,
        reply_schema: Option<&ReplySchema<'_>>,
    ) -> Result<Finish, Interrupt> {
        let step = &scope.placed(step);
        loop {
            let known = self.view().steps.get(&step.key).cloned().unwrap_or_default();
            if let Some(finish) = known.finish {
                return Ok(finish);
            }
            let was_limited = known.failure.is_some_and(|failure| failure.kind == FailureKind::UsageLimit);
            if let Some(retry_at) = known.retry_at.filter(|_| !was_limited) {
                self.unless_instructed(&step.key, self.wait_until(retry_at)).await?;
            }
            let agent = self.unless_instructed(&step.key, self.available_agent(step)).await?;
            let call = Call { step, scope, agent, reply_schema, attempt: known.attempts + 1 };
            let (_slot, dispatch, prompt) = self
                .unless_instructed(&step.key, self.until_dispatch(async || self.prepare(&call).await))
                .await?;
            // A sibling may have run into the limit while this step waited for its place.
            if self.parked_until(agent).is_some() {
                continue;
            }
            match self.attempt(&call, dispatch, &prompt).await? {
                Ok(finish) => self.record_finish(finish)?,
                Err(failed) => self.retry_or_fail(&call, failed, known.failures)?,
            }
        }
    }

    async fn attempt(
        &self,
        call: &Call<'_>,
        dispatch: Dispatch,
        prompt: &str,
    ) -> Result<Result<Finish, FailedAttempt>, Interrupt> {
        let Call { step, agent, attempt, .. } = *call;

        if let Some(failure) = self.disabled.borrow().get(&agent.name) {
            return Err(self.step_failed(&step.key, failure));
        }
        if let Some(failure) = same_model(step, agent.identity()) {
            return Err(self.step_failed(&step.key, &failure));
        }
        self.record(Event::Started(dispatch))?;

        let (mut again, mut quoted, mut sent) = (false, String::new(), prompt.into());
        loop {
            let folder = call_name(&step.key, attempt, again);
            let work = Work::Agent(Box::new(AgentCall {
                agent: agent.clone(),
                prompt: sent,
                schema: call.reply_schema.and_then(|ReplySchema { schema, enforced, .. }| {
                    match agent.backend {
                        Backend::Command => Some(schema.clone()),
                        _ => enforced.clone(),
                    }
                }),
                web: step.web,
                effort: step.effort.clone(),
                readable: step.skill_folder.clone().filter(|skill| {
                    matches!(step.access, Access::Read | Access::Run) && !skill.starts_with(&self.project)
                }),
            }));
            let job = self.job(step.key.clone(), &step.role, work, &folder);
            let job = Job { attempt, access: step.access, worktree: step.worktree.clone(), ..job };
            let Outcome { model, usage, reply, retry_after, .. } = self.execute(job).await?;
            let reply = model.as_ref().and_then(|model| same_model(step, model)).map_or(reply, Err);
            let path = match reply {
                Ok(path) => path,
                Err(failure) => return Ok(Err(FailedAttempt { failure, usage, retry_after })),
            };
            let verdict = call.reply_schema.map(|reply_schema| {
                let reply = PROMPT_LIMIT.read(&path).map_err(|_| "the reply is far too long".to_owned())?;
                // Echoes are sought in the first prompt only, or a verdict kept from the first reply would be one.
                let reply = text::decode(&reply);
                (reply_schema.read)(&reply::without(&quoted, &reply), prompt)
                    .inspect_err(|_| quoted = reply::quote(&reply))
            });
            match verdict.transpose() {
                Ok(value) => {
                    let citations = call.scope.check_citations(step, &path, value.as_ref()).await;
                    let reply = self.keep_reply(step, &folder, &path).await?;
                    let (key, artifact) = (step.key.clone(), step.output.clone());
                    return Ok(Ok(Finish {
                        key,
                        model,
                        usage,
                        reply,
                        artifact,
                        value,
                        exit: None,
                        citations,
                    }));
                }
                Err(cause) if again => {
                    let next =
                        "read the reply in the step's output; a stronger model may be needed for this role";
                    let cause = format!("asked twice, {}", text::one_line(&cause, 400));
                    let failure = Failure { kind: FailureKind::Malformed, cause, next: next.to_owned() };
                    return Ok(Err(FailedAttempt { failure, usage, retry_after }));
                }
                Err(cause) => {
                    let cause = text::one_line(&cause, 400);
                    let second = self
                        .prompts
                        .render("ask-again", &json!({ "prompt": prompt, "cause": cause, "reply": quoted }))?;
                    prompt::write(&self.clear_call_dir(&call_name(&step.key, attempt, true))?, &second, &[])?;
                    self.record(Event::Rejected { key: step.key.clone(), cause, usage })?;
                    self.refuse_if_over_budget()?;
                    (again, sent) = (true, second.into());
                }
            }
        }
    }

    /// Writes the attempt's prompt.
    async fn prepare(&self, call: &Call<'_>) -> Result<(Dispatch, String), Interrupt> {
        let Call { step, scope, agent, reply_schema, attempt } = *call;
        let too_long = || {
            let cause = format!(
                "the prompt of step {} is past the limit of {} MiB",
                step.key, PROMPT_LIMIT.mebibytes
            );
            Interrupt::failed(STEP_FAILED, Problem::new(cause, "give the step fewer or shorter inputs"))
        };
        let (inputs, mut texts, mut bytes) = (scope.read_by(step)?, Vec::new(), 0);
        let mut told = HashSet::new();
        for (name, file) in step.inputs.iter().zip(&inputs) {
            bytes += self.size_of(&file.name);
            if bytes > PROMPT_LIMIT.bytes() {
                return Err(too_long());
            }
            let text = text::decode(&self.content(file).await);
            let broken = if step.cites { self.broken_citations_in(&text) } else { Vec::new() };
            texts.push(json!({ "name": name, "text": text.trim_end(), "broken": broken }));
            told.extend(broken);
        }

        let has_tools = agents::has_tools(agent);
        let mut values = step.values.clone();
        let mut broken =
            if step.cites { self.broken_citations_in(&strings(&step.values)) } else { Vec::new() };
        broken.retain(|citation| !told.contains(citation));
        values["broken"] = broken.into();
        values["inputs"] = texts.into();
        values["wants_project"] = (step.access != Access::None).into();
        values["sees_project"] = (step.access != Access::None && has_tools).into();
        values["may_run"] = (step.access.runs_commands() && has_tools).into();
        values["in_worktree"] = step.worktree.is_some().into();
        values["cites"] = step.cites.into();
        values["web"] = (step.web && has_tools).into();
        values["schema"] = reply_schema.map(|reply_schema| reply_schema.schema.to_string()).into();
        let mut prompt = self.prompts.render(step.template, &values)?;
        if let notes @ [_, ..] = &self.view().notes_for(&step.key)[..] {
            prompt = self.prompts.render("steering", &json!({ "prompt": prompt, "notes": notes }))?;
        }
        if prompt.len() as u64 > PROMPT_LIMIT.bytes() {
            return Err(too_long());
        }
        let mut history = Vec::new();
        for name in step.history.iter().filter(|_| prompt.len() >= prompt::LONG) {
            history.push((self.logged(&scope.full_name(name))?, scope.read(name).await?));
        }
        prompt::write(&self.clear_call_dir(&call_name(&step.key, attempt, false))?, &prompt, &history)?;
        let (key, role, model) = (step.key.clone(), step.role.clone(), agent.model.clone());
        Ok((
            Dispatch { key, role, attempt, agent: agent.name.clone(), model, inputs, kind: StepKind::Agent },
            prompt,
        ))
    }

    /// The log is synced beside the next step's start. So are the reply's own copy and the artifact's folder: the
    /// artifact's text is on disk by now, and a journalling file system commits its name no later than the event.
    pub(super) fn record_finish(&self, finish: Finish) -> Result<(), Interrupt> {
        let mut unsynced = vec![self.folder.log()];
        if let Some(artifact) = &finish.artifact {
            unsynced.push(self.folder.join(&finish.reply.name));
            unsynced.extend(self.folder.join(artifact).parent().map(Path::to_owned));
        }
        self.record(Event::Finished(finish))?;
        let sync = move || unsynced.iter().try_for_each(|path| File::open(path)?.sync_data());
        // As a task it starts once the workflow waits, and so does not hold up the next step's own writes.
        self.late_syncs.spawn(async { spawn_blocking(sync).await });
        Ok(())
    }

    /// Makes the reply last through a power cut, as an artifact or where it lies, before any event says so.
    pub(super) async fn keep_reply(
        &self,
        step: &Step,
        call: &str,
        path: &Path,
    ) -> Result<FileHash, Interrupt> {
        let sha256 = self.keep_file(path, step.output.clone()).await?;
        Ok(FileHash { name: format!("{call}/{}", path.file_name().unwrap_or_default().display()), sha256 })
    }

    fn retry_or_fail(
        &self,
        call: &Call<'_>,
        failed: FailedAttempt,
        earlier_failures: u32,
    ) -> Result<(), Interrupt> {
        let FailedAttempt { failure, usage, retry_after } = failed;
        let room = self.ensure_room(call.step.worktree.as_ref());
        let is_final = room.is_err()
            || matches!(failure.kind, FailureKind::Agent | FailureKind::Request | FailureKind::Cancelled);
        let retry_at = if failure.kind == FailureKind::UsageLimit {
            Some(self.park(call.agent, retry_after)?)
        } else if failure.kind == FailureKind::Dismissed {
            Some(after(Duration::ZERO))
        } else {
            (!is_final && earlier_failures < self.settings.retries).then(|| {
                let backoff = self.settings.backoff(earlier_failures);
                after(backoff.max(retry_after.unwrap_or_default()).min(LONGEST_RETRY_DELAY))
            })
        };
        let key = call.step.key.clone();
        tracing::warn!(key, attempt = call.attempt, kind = ?failure.kind, "{}", failure.cause);
        self.record(Event::AttemptFailed { key, failure: failure.clone(), usage, retry_at })?;
        match failure.kind {
            FailureKind::Cancelled => return Err(self.cancelled_job(&call.step.key)),
            FailureKind::Agent => {
                drop(self.disabled.borrow_mut().insert(call.agent.name.clone(), failure.clone()))
            }
            _ => {}
        }
        if retry_at.is_some() { Ok(()) } else { room.and(Err(self.step_failed(&call.step.key, &failure))) }
    }

    pub(super) fn step_failed(&self, key: &str, failure: &Failure) -> Interrupt {
        let reason = if failure.kind == FailureKind::Agent { "agent_failed" } else { STEP_FAILED };
        let label = self.view().label_of(key).map(|label| format!(" ({label})")).unwrap_or_default();
        Interrupt::failed(
            reason,
            Problem::new(format!("step {key}{label} failed: {}", failure.cause), &failure.next),
        )
    }
}

fn same_model(step: &Step, model: &str) -> Option<Failure> {
    step.unlike.as_ref().filter(|other| is_same_model(other, model)).map(|_| Failure {
        kind: FailureKind::Agent,
        cause: format!("the {} is the same model as the worker: {model}", step.role),
        next: "give `roles.validator` another model and resume, or start again with --allow-same-model"
            .to_owned(),
    })
}
