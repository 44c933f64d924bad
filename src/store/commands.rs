//! Commands to a runner, as atomically written files. They wait there if no runner lives.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::artifacts::first_changed;
use super::event::{Answer, Command};
use super::folder::RunFolder;
use super::run::Run;
use crate::problem::{IoContext, ProblemKind, Result, refuse, suggest};

pub fn send(folder: &RunFolder, command: &Command) -> Result<()> {
    let name = format!("{:020}-{}.json", Timestamp::now().as_nanosecond(), std::process::id());
    let path = folder.commands().join(name);
    create(&path, command).context("write", &path)
}

/// Records the operator's decision. Of two that answer one question at once, exactly one succeeds.
pub fn answer(run: &mut Run, id: &str, choice: &str, note: Option<String>) -> Result<()> {
    answer_via(run, id, choice, note, None)
}

pub fn answer_via(
    run: &mut Run,
    id: &str,
    choice: &str,
    note: Option<String>,
    via: Option<String>,
) -> Result<()> {
    run.refresh()?;
    let already = || {
        ProblemKind::Conflict
            .refuse(format!("{id} has been answered already"), "see `watchdeck inbox` for what is open")
    };
    let Some(question) =
        run.open_questions().find(|asked| asked.question.id == id).map(|asked| &asked.question)
    else {
        if run.view.questions.get(id).is_some_and(|asked| !asked.withdrawn) {
            return already();
        }
        return ProblemKind::NotFound
            .refuse(format!("{} has no open question `{id}`", run.folder.id()), "see `watchdeck inbox`");
    };
    let Some(choice) = question.choices.iter().find(|known| known.eq_ignore_ascii_case(choice)) else {
        return refuse(format!("`{choice}` does not answer {id}"), suggest(choice, &question.choices));
    };
    if let Some(changed) = first_changed(&run.folder, &question.evidence) {
        send(&run.folder, &Command::Recheck)?;
        let next = if run.has_runner {
            "a fresh question follows in `watchdeck inbox`".to_owned()
        } else {
            format!("run `watchdeck resume {}` to be asked afresh", run.folder.id())
        };
        return ProblemKind::Conflict
            .refuse(format!("{} has changed since {id} was asked", changed.name), next);
    }

    let note = note.filter(|note| !note.trim().is_empty());
    let answer =
        Answer { question: id.to_owned(), choice: choice.clone(), note, given_at: Timestamp::now(), via };
    // One name for each question: the file system picks the winner.
    let path = run.folder.commands().join(format!("answer-{id}.json"));
    match create(&path, &Command::Answer(answer.clone())) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return already(),
        created => created.context("write", &path)?,
    }
    // A runner logs an answer before it removes the file, so an earlier winner shows in the log by now.
    run.refresh()?;
    match run.view.questions.get(id).and_then(|asked| asked.answer.as_ref()) {
        Some(logged) if (logged.given_at, &logged.choice) != (answer.given_at, &answer.choice) => already(),
        _ => Ok(()),
    }
}

/// The waiting commands, oldest first, each with its file.
pub fn pending(folder: &RunFolder) -> Vec<(PathBuf, Command)> {
    let entries = fs::read_dir(folder.commands()).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|e| e == "json"))
        .collect();
    paths.sort();
    let read =
        |path: PathBuf| serde_json::from_slice(&fs::read(&path).ok()?).ok().map(|command| (path, command));
    paths.into_iter().filter_map(read).collect()
}

/// The answers that are given but not yet in the log.
pub fn pending_answers(folder: &RunFolder) -> Vec<Answer> {
    let answers = pending(folder).into_iter().filter_map(|(_, command)| match command {
        Command::Answer(answer) => Some(answer),
        _ => None,
    });
    answers.collect()
}

fn create(path: &Path, command: &Command) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    // Archives and version control drop empty folders.
    let _ = fs::create_dir(folder);
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&serde_json::to_vec(command)?)?;
    draft.as_file().sync_data()?;
    draft.persist_noclobber(path)?;
    File::open(folder)?.sync_all()
}
