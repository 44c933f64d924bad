//! One run at a time works a plan file. The claim outlives a runner, since a run that waits has none.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use super::plan::PlanFile;
use crate::engine::{Context, Flow, Halt};
use crate::problem::{IoContext, Problem, Result};
use crate::store::artifacts::{replace_file, sha256};
use crate::store::event::State;
use crate::store::folder::RunFolder;
use crate::store::run::Run;

const FOLDER: &str = ".plans";

/// Refuses a plan that a run has claimed and not ended with.
pub fn check(runs: &Path, file: &PlanFile) -> Result<()> {
    let Some(id) = holder(runs, file) else { return Ok(()) };
    let is_over =
        |run: Run| !run.has_runner && matches!(run.view.state, State::Done | State::Failed | State::Stopped);
    if Run::open(RunFolder::at(runs.join(&id))).map_or(true, |run| run.view.seq == 0 || is_over(run)) {
        return Ok(());
    }
    let next = format!("go on with `watchdeck resume {id}`, or end it with `watchdeck stop {id}`");
    Err(Problem::new(format!("the run {id} is working on this plan"), next).in_file(&file.name).into())
}

pub async fn take(ctx: &Context, file: &PlanFile) -> Flow {
    let (runs, own) = (ctx.folder.path().parent().unwrap_or(&ctx.project), ctx.folder.id());
    let take = async || {
        let folder = runs.join(FOLDER);
        replace_file(&folder.join(".gitignore"), &b"*\n"[..])?;
        let turn = File::open(&folder).doing("read", &folder)?;
        turn.lock().doing("lock", &folder)?;
        if holder(runs, file).as_ref() != Some(&own) {
            check(runs, file).map_err(|problems| Halt::failed("plan_taken", problems))?;
        }
        Ok(replace_file(&path(runs, file), own.as_bytes())?)
    };
    ctx.action("claim", take).await?;
    // What this run knows of the rows is out of date then, and it would do them again.
    let Some(other) = holder(runs, file).filter(|id| *id != own) else { return Ok(()) };
    let problem = Problem::new(
        format!("the run {other} has taken this plan over"),
        "start a new run: it leaves out what has landed",
    );
    Err(Halt::failed("plan_taken", problem.in_file(&file.name)))
}

fn holder(runs: &Path, file: &PlanFile) -> Option<String> {
    fs::read_to_string(path(runs, file)).ok()
}

fn path(runs: &Path, file: &PlanFile) -> PathBuf {
    runs.join(FOLDER).join(sha256(file.name.as_bytes()))
}
