//! The slow parts of acting on one task.

use std::path::Path;

use crate::console::state::tasks::DiffSubject;
use crate::flows::task::Instruction;
use crate::itself;
use crate::service::Project;
use crate::service::tasks::{TaskFolder, send_instruction};
use crate::store::event::State;
use crate::store::folder::RunFolder;
use crate::store::run::Run;

/// As after an answer, a run that waits with no runner gets one.
pub fn instruct(
    project: &Path,
    folder: &RunFolder,
    task: &str,
    instruction: Instruction,
) -> Result<(), String> {
    let sent =
        Run::open(folder.clone()).and_then(|run| send_instruction(&run, task, instruction).map(|()| run));
    match sent.map_err(|why| why.to_string())? {
        run if run.has_runner || run.view.state != State::Waiting => Ok(()),
        _ => itself::run(project, &["resume", &folder.path().to_string_lossy(), "--detach"], "").map(drop),
    }
}

pub fn enter(
    project: &Path,
    folder: RunFolder,
    task: &str,
    takes_over: bool,
) -> Result<Box<TaskFolder>, String> {
    if takes_over {
        itself::run(project, &["task", &folder.path().to_string_lossy(), task, "take"], "")?;
    }
    let place =
        Project::at(project.to_owned()).and_then(|project| project.task_place(&Run::open(folder)?, task));
    let place = place.map_err(|why| why.to_string())?;
    Ok(TaskFolder { conversation: place.conversation.filter(|_| takes_over), ..place }.into())
}

/// `None` also if git cannot read the files just now, which the worker is changing.
pub fn diff(project: &Path, DiffSubject { run, task, base }: &DiffSubject) -> Option<String> {
    Project::at(project.to_owned()).and_then(|project| project.patch_so_far(run, task, base)).ok()?
}
