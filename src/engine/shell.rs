//! A step that is a shell script. Its stdout is its artifact.

use std::fs::File;
use std::path::Path;

use super::files::end_of;
use super::interrupt::Interrupt;
use super::scope::Scope;
use super::step::Step;
use crate::agents::{Job, Outcome, Script, Secrets, Work};
use crate::formats::json_schema::{JsonSchema, whole_value};
use crate::formats::source::PROMPT;
use crate::problem::IoContext;
use crate::store::event::{Event, Failure, FailureKind, Finish, StepKind, Usage};
use crate::store::folder::{OUTPUT, call_name};
use crate::text::{decode, one_line};

pub struct Shell<'a> {
    /// The step's inputs are added to its stdin.
    pub script: Script,
    /// Any exit status is a result. A time-out is still a failure.
    pub allows_failure: bool,
    /// What the output of a successful run must fit.
    pub schema: Option<&'a JsonSchema>,
}

impl Scope {
    /// Gives its exit status. A failure is not tried again until the run is resumed.
    pub async fn shell(&self, step: Step, shell: Shell<'_>) -> Result<i32, Interrupt> {
        let (run, Shell { mut script, allows_failure, schema }) = (&self.run, shell);
        if let Some(finish) = self.finish_of(&step.key) {
            return Ok(finish.exit.unwrap_or_default());
        }
        if script.variables.iter().any(|(_, value)| value.contains(Secrets::MASK)) {
            self.show().notice(format!(
                "Step {} gets `{}` in place of a secret.",
                step.key,
                Secrets::MASK
            ))?;
        }
        let values = script.variables.iter().map(|(name, value)| format!("{name}={value:?}\n"));
        let shown = format!("```sh\n{}{}\n```\n", values.collect::<String>(), script.text.trim_end());
        let step = &self.placed(step);
        let (_slot, attempt) = self.start(step, StepKind::Shell, &shown).await?;
        for name in &step.inputs {
            script.stdin += &self.read(name).await?;
        }
        let folder = call_name(&step.key, attempt, false);
        let job = run.job(step.key.clone(), &step.role, Work::Script(script.into()), &folder);
        let job = Job { attempt, access: step.access, worktree: step.worktree.clone(), ..job };
        let Outcome { reply, exit, .. } = run.execute(job).await?;

        let output = run.folder.join(&folder).join(OUTPUT);
        File::options().create(true).append(true).open(&output).context("write", &output)?;
        let fits = |schema: &JsonSchema| {
            let text = decode(&PROMPT.read(&output).map_err(|_| "it is far too long".to_owned())?);
            schema.check(&whole_value(&text).map_err(|error| format!("it is not JSON: {error}"))?)
        };
        let failure = match (reply, exit) {
            (Ok(_), _) => schema.and_then(|schema| fits(schema).err()).map(|cause| Failure {
                kind: FailureKind::Malformed,
                cause: format!("its output does not fit `schema`: {cause}"),
                next: "read the step's output, and correct the command".to_owned(),
            }),
            (Err(_), Some(1..)) if allows_failure => None,
            (Err(failure), _)
                if run.is_sandboxed()
                    && step.worktree.is_none()
                    && failure.cause.contains("Read-only file system") =>
            {
                let next =
                    "the sandbox makes the project read-only: give the step `access: run`, and start again";
                Some(Failure { next: next.to_owned(), ..failure })
            }
            (Err(failure), Some(1..)) => Some(with_last_output(failure, &output)),
            (Err(failure), _) => Some(failure),
        };
        let key = step.key.clone();
        if let Some(failure) = failure {
            let usage = Usage::default();
            run.record(Event::AttemptFailed { key, failure: failure.clone(), usage, retry_at: None })?;
            return Err(match failure.kind {
                FailureKind::Cancelled => run.cancelled_job(&step.key),
                _ => run.step_failed(&step.key, &failure),
            });
        }
        let (reply, exit) = (run.keep_reply(step, &folder, &output).await?, exit.unwrap_or_default());
        run.record_finish(Finish {
            key,
            reply,
            artifact: step.output.clone(),
            exit: Some(exit),
            ..Finish::default()
        })?;
        Ok(exit)
    }
}

/// Test runners report on stdout.
fn with_last_output(failure: Failure, output: &Path) -> Failure {
    let end = end_of(output, 1024).map(|(bytes, _)| decode(&bytes)).unwrap_or_default();
    let Some(line) = end.lines().rfind(|line| !line.trim().is_empty()) else { return failure };
    Failure {
        cause: format!("{}; stdout ends: {}", failure.cause, one_line(line, 200)),
        next: "read the step's output and activity, then resume the run".to_owned(),
        ..failure
    }
}
