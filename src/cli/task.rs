//! `task`: acting on one task of a run.

use serde_json::json;

use super::Exit;
use super::args::{Task, TaskAction};
use super::attend::has_terminal;
use super::control::{confirm_and_go_on, project};
use super::output::{self, say, tell};
use crate::flows::task::Instruction;
use crate::problem::{Result, refuse};
use crate::service::control::Receipt;
use crate::service::tasks::TaskFolder;

pub fn run(Task { run, id, action, note }: Task, json: bool) -> Result<Exit> {
    if note.is_some() && !matches!(action, TaskAction::HandBack) {
        return refuse("only `hand-back` takes a note", "send one with `watchdeck steer RUN TEXT --task ID`");
    }
    let project = project()?;
    let told = |receipt: Receipt, words: &str| Ok(confirm_and_go_on(&receipt, words, json));
    match action {
        TaskAction::Diff => {
            match project.task_diff(&project.open_run(Some(&run))?, &id)? {
                diff if json => output::json(&json!({ "diff": diff })),
                diff if diff.is_empty() => tell("It has changed nothing so far."),
                diff => say(diff.trim_end_matches('\n')),
            }
            Ok(Exit::Done)
        }
        TaskAction::Skip => told(
            project.instruct(&run, &id, Instruction::Skip)?,
            "The task is dropped; any work stays on its branch.",
        ),
        TaskAction::Retry => {
            told(project.instruct(&run, &id, Instruction::Retry)?, "The task starts afresh.")
        }
        TaskAction::HandBack => told(
            project.hand_back(&run, &id, note)?,
            "Your work goes through the gates, the checks and the validator.",
        ),
        TaskAction::Shell => {
            project.operator_only("open a shell in a task")?;
            let place = project.task_place(&project.open_run(Some(&run))?, &id)?;
            tell("note: The task goes on, and may change or reset these files. To edit them, `take` it.");
            enter(TaskFolder { conversation: None, ..place }, json)
        }
        TaskAction::Take => {
            let exit = enter(project.take_task(&run, &id)?, json)?;
            tell(format!("The task is yours until: watchdeck task {run} {id} hand-back"));
            Ok(exit)
        }
    }
}

/// With no terminal it prints the folder.
fn enter(place: TaskFolder, json: bool) -> Result<Exit> {
    if json {
        output::json(&json!({ "folder": place.folder }));
    } else if !has_terminal() {
        say(place.folder.to_string_lossy());
    } else {
        // Ctrl-C is for that program, which must not be left without a parent that waits.
        let _ = signal_hook::flag::register(signal_hook::consts::SIGINT, Default::default());
        place.enter()?;
    }
    Ok(Exit::Done)
}
