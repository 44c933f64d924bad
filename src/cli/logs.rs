//! `logs`: a run's events, or what one step's agent said and did.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;

use serde_json::json;

use super::output::{self, say, tell};
use super::{Exit, progress};
use crate::problem::{ProblemKind, Result, suggest};
use crate::service::Project;
use crate::service::follow::{self, Changes};
use crate::store::event::Record;
use crate::store::folder::{ACTIVITY, OUTPUT, PROMPT};
use crate::store::prompt;
use crate::store::run::Run;
use crate::store::view::{StepState, View};
use crate::text::inert;

pub fn show(project: &Project, name: &str, step: Option<&str>, follow: bool, json: bool) -> Result<Exit> {
    let mut run = Run::unread(project.runs.find(Some(name))?);
    match step {
        Some(key) => step_output(&mut run, key, follow, json)?,
        None if json && !follow => {
            let mut records = Vec::new();
            run.follow(|record, _| records.push(record.clone()))?;
            output::json(&records);
        }
        None => {
            let print = |record: &Record, view: &View| {
                if json {
                    output::json(record)
                } else {
                    progress::line(record, view).into_iter().for_each(say)
                }
            };
            if follow { follow::events(&mut run, print, |_| false)? } else { run.follow(print)? }
        }
    }
    Ok(Exit::Done)
}

fn step_output(run: &mut Run, key: &str, follow: bool, json: bool) -> Result<()> {
    let mut changes = follow.then(|| Changes::of(run)).transpose()?;
    let mut shown: Option<(PathBuf, Tail, Tail)> = None;
    loop {
        run.refresh()?;
        let Some(step) = run.view.steps.get(key) else {
            return ProblemKind::NotFound.refuse(
                format!("{} has no step `{key}`", run.folder.id()),
                suggest(key, run.view.steps.keys()),
            );
        };
        let call = step.call().map(|call| run.folder.join(call));
        if let Some(call) = call.as_ref().filter(|_| !json) {
            if shown.as_ref().is_none_or(|(folder, ..)| folder != call) {
                changes.iter_mut().try_for_each(|changes| changes.also(call))?;
                shown = Some((call.clone(), Tail::of(call.join(OUTPUT)), Tail::of(call.join(ACTIVITY))));
            }
            if let Some((_, text, activity)) = &mut shown
                && activity.copy_to(io::stderr()).and_then(|()| text.copy_to(io::stdout())).is_err()
            {
                return Ok(());
            }
        }
        let goes_on = run.has_runner && !matches!(step.state, StepState::Done | StepState::Failed);
        if let Some(changes) = changes.as_ref().filter(|_| goes_on) {
            changes.wait();
            continue;
        }
        if json {
            call.iter().try_for_each(|call| prompt::write_out(&run.folder, call))?;
            let file = |name| call.as_ref().map(|call| call.join(name)).filter(|path| path.exists());
            let [prompt, output, activity] =
                [PROMPT, OUTPUT, ACTIVITY].map(|name| file(name).map(|path| path.display().to_string()));
            output::json(
                &json!({ "key": key, "state": step.state, "prompt": prompt, "output": output, "activity": activity }),
            );
        } else if let Some(failure) = &step.failure {
            tell(format!("step {key} failed: {}", failure.cause));
        } else if let Some(finish) =
            step.finish.as_ref().filter(|_| shown.is_none_or(|(_, text, _)| text.file.is_none()))
        {
            // The agent streamed nothing before its reply.
            let _ = Tail::of(run.folder.join(&finish.reply.name)).copy_to(io::stdout());
        } else if call.is_none() {
            tell(format!("step {key} has not started"));
        }
        return Ok(());
    }
}

/// A file that may not exist yet and may still grow.
struct Tail {
    path: PathBuf,
    file: Option<File>,
    decoder: encoding_rs::Decoder,
}

impl Tail {
    fn of(path: PathBuf) -> Self {
        Self { path, file: None, decoder: encoding_rs::UTF_8.new_decoder() }
    }

    fn copy_to(&mut self, mut out: impl Write) -> io::Result<()> {
        self.file = self.file.take().or_else(|| File::open(&self.path).ok());
        let Some(file) = &mut self.file else { return Ok(()) };
        let mut bytes = vec![0; 64 * 1024];
        while let length @ 1.. = file.read(&mut bytes)? {
            let mut text = String::with_capacity(length * 3 + 16);
            let _ = self.decoder.decode_to_string(&bytes[..length], &mut text, false);
            out.write_all(inert(&text).as_bytes())?;
        }
        out.flush()
    }
}
