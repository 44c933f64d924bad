//! Work that may be slow. Each job has a thread of its own, and ends in a message.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Stdio};
use std::sync::Weak;
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};

use super::errands::{Errand, Report};
use super::reader::pager::search::{Found, Hunt};
use super::state::inbox::QuestionId;
use super::state::launcher::Plan;
use super::state::preview::Inspection;
use super::update::Message;
use crate::store::artifacts::{Condition, condition};
use crate::store::commands;
use crate::store::event::Command;
use crate::store::folder::RunFolder;
use crate::store::run::Run;

#[derive(Debug, PartialEq)]
pub enum Job {
    Search(Box<Hunt>),
    Send(RunFolder, Command),
    Answer {
        question: QuestionId,
        choice: String,
        note: String,
    },
    Resume {
        folder: RunFolder,
        one_step: bool,
    },
    Stop(RunFolder),
    /// A `command` is a verb and its arguments, and reads its text from stdin.
    Plan {
        command: Vec<String>,
    },
    Launch {
        command: Vec<String>,
        input: String,
    },
    Inspect(Inspection),
    Jump {
        folder: RunFolder,
        socket: String,
        pane: String,
    },
    Errand(Errand),
}

/// An error is the problem as the operator reads it.
pub enum Outcome {
    Searched(Weak<()>, std::io::Result<Option<Found>>),
    Commanded(RunFolder, Result<(), String>),
    Answered { question: QuestionId, choice: String, recorded: Result<(), String> },
    Planned { command: Vec<String>, plan: Result<Plan, String> },
    Launched(Result<RunFolder, String>),
    Inspected(Inspection, Condition),
    Errand(Box<Report>),
}

impl Job {
    pub fn start(self, project: &Path, sender: &Sender<Message>) -> JoinHandle<()> {
        let (project, sender) = (project.to_owned(), sender.clone());
        thread::spawn(move || self.run(&project, |outcome| drop(sender.send(Message::Done(outcome)))))
    }

    pub(super) fn run(self, project: &Path, report: impl Fn(Outcome)) {
        let send = |folder, command| commands::send(folder, command).map_err(|problems| problems.to_string());
        let on_run = |verb: &str, folder: &RunFolder, flags: &[&str]| {
            watchdeck(project, &[&[verb, &folder.path().to_string_lossy()], flags].concat(), "").map(drop)
        };
        match &self {
            Self::Search(hunt) => report(Outcome::Searched(hunt.ticket.clone(), hunt.run())),
            Self::Send(folder, command) => report(Outcome::Commanded(folder.clone(), send(folder, command))),
            Self::Answer { question, choice, note } => {
                let mut run = Run::unread(question.run.clone());
                let recorded = commands::answer(&mut run, &question.id, choice, Some(note.clone()));
                let recorded = recorded.map_err(|problems| problems.to_string());
                let needs_runner = recorded.is_ok() && !run.has_runner;
                report(Outcome::Answered { question: question.clone(), choice: choice.clone(), recorded });
                if needs_runner {
                    report(Outcome::Commanded(
                        run.folder.clone(),
                        on_run("resume", &run.folder, &["--detach"]),
                    ));
                }
            }
            Self::Resume { folder, one_step } => {
                let resumed = if *one_step {
                    on_run("resume", folder, &["--detach", "--step"])
                        .and_then(|()| send(folder, &Command::Step))
                } else {
                    on_run("resume", folder, &["--detach"])
                };
                report(Outcome::Commanded(folder.clone(), resumed));
            }
            Self::Errand(errand) => report(Outcome::Errand(errand.run(project))),
            Self::Stop(folder) => report(Outcome::Commanded(folder.clone(), on_run("stop", folder, &[]))),
            Self::Plan { command } => {
                let plan =
                    watchdeck(project, &flagged(command, &["--dry-run", "--json"]), "").and_then(|json| {
                        serde_json::from_str(&json).map_err(|error| format!("cannot read the plan: {error}"))
                    });
                report(Outcome::Planned { command: command.clone(), plan });
            }
            Self::Launch { command, input } => {
                let printed = watchdeck(project, &flagged(command, &["--detach"]), input);
                report(Outcome::Launched(
                    printed.map(|path| RunFolder::at(path.trim_end_matches('\n').into())),
                ));
            }
            Self::Jump { folder, socket, pane } => {
                let switched =
                    process::Command::new("tmux").args(["-S", socket, "switch-client", "-t", pane]).output();
                let jumped = match switched {
                    Ok(output) if output.status.success() => Ok(()),
                    Ok(output) => Err(format!(
                        "tmux cannot go there: {}",
                        String::from_utf8_lossy(&output.stderr).trim()
                    )),
                    Err(error) => Err(format!("cannot start tmux: {error}")),
                };
                report(Outcome::Commanded(folder.clone(), jumped));
            }
            Self::Inspect(asked) => {
                report(Outcome::Inspected(asked.clone(), condition(&asked.run, &asked.file)))
            }
        }
    }
}

/// The flags go right after the verb, ahead of any `--`.
fn flagged<'a>(command: &'a [String], flags: &[&'a str]) -> Vec<&'a str> {
    let mut words = command.iter().map(String::as_str);
    words.next().into_iter().chain(flags.iter().copied()).chain(words).collect()
}

/// Runs this program's own command line: its stdout, or else its complaint.
pub fn watchdeck(project: &Path, arguments: &[&str], input: &str) -> Result<String, String> {
    let run = || {
        let mut command = process::Command::new(std::env::current_exe()?);
        // In a group of its own, so that closing the terminal does not cut a launch short.
        command.arg("-C").arg(project).args(arguments).process_group(0);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        // A child that refuses before it reads says why on stderr.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    };
    let output = run().map_err(|error| format!("cannot start watchdeck: {error}"))?;
    match String::from_utf8_lossy(&output.stderr).trim() {
        _ if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        "" => Err(format!("`watchdeck {}` ended with {}", arguments.join(" "), output.status)),
        complaint => Err(complaint.trim_start_matches("error: ").to_owned()),
    }
}
