//! Work that may be slow. Each job has a thread of its own, and ends in a message.

mod history;
mod setup;
mod tasks;

use std::path::{Path, PathBuf};
use std::process;
use std::sync::Weak;
use std::sync::mpsc::Sender;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub use self::history::SeekRequest;
pub use self::setup::Stdin;
use super::reader::pager::search::{Found, SearchRequest};
use super::state::comparison::Comparison;
use super::state::fork::ForkPreview;
use super::state::inbox::QuestionId;
use super::state::launcher::Plan;
use super::state::preview::Inspection;
use super::state::tasks::DiffSubject;
use super::state::timeline::Past;
use super::update::Message;
use crate::flows::task::Instruction;
use crate::itself;
use crate::problem::Result;
use crate::service::brief::{Brief, BriefReader};
use crate::service::control::Target;
use crate::service::tasks::TaskFolder;
use crate::service::{self, GateCheck, Initialized, control};
use crate::store::artifacts::{Condition, condition};
use crate::store::event::{Command, Decision};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::status::Status;
use crate::store::view::word;
use crate::store::{commands, prompt};
use crate::text::decode;

/// A `command` is a verb of this program and its arguments. It gets `input` on stdin.
#[derive(Debug, PartialEq)]
pub enum Job {
    Read {
        run: RunFolder,
        is_selected: bool,
    },
    Brief(RunFolder),
    Seek(SeekRequest),
    Search(Box<SearchRequest>),
    Inspect(Inspection),
    Compare(Comparison),
    WritePrompt {
        run: RunFolder,
        call_dir: PathBuf,
    },
    PreviewFork {
        run: RunFolder,
        step: String,
    },
    Plan {
        command: Vec<String>,
    },
    Launch {
        command: Vec<String>,
        input: String,
    },
    Fork {
        command: Vec<String>,
        input: String,
    },
    Send(RunFolder, Command),
    Steer {
        run: RunFolder,
        note: String,
        target: Target,
    },
    Instruct {
        run: RunFolder,
        task: String,
        instruction: Instruction,
    },
    /// Finds the task's worktree, and first holds the task if it is to be taken over.
    Enter {
        run: RunFolder,
        task: String,
        takes_over: bool,
    },
    ReadDiff(DiffSubject),
    Decide {
        run: RunFolder,
        task: String,
        decision: Decision,
        note: String,
    },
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
    Jump {
        folder: RunFolder,
        socket: String,
        pane: String,
    },
    Init,
    Clean,
    TestPhone,
    CheckGates(Stdin),
}

/// An error is the problem as the operator reads it.
pub enum Outcome {
    Read(RunFolder, Box<Result<(Status, Option<Run>)>>),
    Briefed(Box<(BriefReader, Result<Brief>)>),
    /// No past means that the moves led back to the present.
    Sought(u64, Box<Result<Option<Past>>>),
    Searched(Weak<()>, std::io::Result<Option<Found>>),
    Inspected(Inspection, Condition),
    Compared(Comparison, Option<TempDir>),
    PromptWritten(Result<()>),
    ForkPreviewed {
        run: RunFolder,
        step: String,
        fork_preview: Result<ForkPreview>,
    },
    Planned {
        command: Vec<String>,
        plan: Result<Plan, String>,
    },
    Initialized(Result<Initialized, String>),
    GatesAdvanced(Box<GateCheck>),
    GatesChecked(Box<Result<GateCheck, String>>),
    Launched(Result<RunFolder, String>),
    Forked(Result<RunFolder, String>),
    Commanded(RunFolder, Result<(), String>),
    Cleaned(Result<service::Cleaned, String>),
    PhoneTested(Result<String, String>),
    Found(Result<Box<TaskFolder>, String>),
    /// With how long it took.
    DiffRead(DiffSubject, Option<String>, Duration),
    Decided(RunFolder, Decision, Result<(), String>),
    /// With whether a runner is there to take the note.
    Steered(RunFolder, Result<bool>),
    Answered {
        question: QuestionId,
        choice: String,
        recorded: Result<(), String>,
    },
}

impl Job {
    pub fn start(self, project: &Path, sender: &Sender<Message>) -> JoinHandle<()> {
        let (project, sender) = (project.to_owned(), sender.clone());
        thread::spawn(move || self.run(&project, |outcome| drop(sender.send(Message::Done(outcome)))))
    }

    pub(super) fn run(self, project: &Path, mut report: impl FnMut(Outcome)) {
        let send = |folder: &_, command| commands::send(folder, &command).map_err(|why| why.to_string());
        let on_run = |verb: &str, folder: &RunFolder, flags: &[&str]| {
            itself::run(project, &[&[verb, &folder.path().to_string_lossy()], flags].concat(), "").map(drop)
        };
        let start = |command: &[String], input: &str| {
            itself::run(project, &flagged(command, &["--detach"]), input)
                .map(|path| RunFolder::at(path.into()))
        };
        let outcome = match self {
            Self::Read { run, is_selected } => {
                Outcome::Read(run.clone(), history::read(&run, is_selected).into())
            }
            Self::Brief(run) => {
                let mut reader = BriefReader::of(run);
                let brief = reader.read();
                Outcome::Briefed((reader, brief).into())
            }
            Self::Seek(request) => Outcome::Sought(request.number, history::seek(&request).into()),
            Self::Search(request) => Outcome::Searched(request.ticket.clone(), request.run()),
            Self::Inspect(asked) => Outcome::Inspected(asked.clone(), condition(&asked.run, &asked.file)),
            Self::Compare(asked) => Outcome::Compared(asked.clone(), history::compare(&asked).ok()),
            Self::WritePrompt { run, call_dir } => Outcome::PromptWritten(prompt::write_out(&run, &call_dir)),
            Self::PreviewFork { run, step } => {
                Outcome::ForkPreviewed { fork_preview: history::preview_fork(&run, &step), run, step }
            }
            Self::Plan { command } => Outcome::Planned { plan: plan(project, &command), command },
            Self::Launch { command, input } => Outcome::Launched(start(&command, &input)),
            Self::Fork { command, input } => Outcome::Forked(start(&command, &input)),
            Self::Send(folder, command) => Outcome::Commanded(folder.clone(), send(&folder, command)),
            Self::Steer { run, note, target } => {
                let steer = |run: Run| control::send_note(&run, &note, &target).map(|()| run.has_runner);
                Outcome::Steered(run.clone(), Run::open(run).and_then(steer))
            }
            Self::Answer { question, choice, note } => {
                let mut run = Run::unread(question.run.clone());
                let recorded = commands::answer(&mut run, &question.id, &choice, Some(note));
                let needs_runner = recorded.is_ok() && !run.has_runner;
                report(Outcome::Answered {
                    question,
                    choice,
                    recorded: recorded.map_err(|why| why.to_string()),
                });
                if !needs_runner {
                    return;
                }
                Outcome::Commanded(run.folder.clone(), on_run("resume", &run.folder, &["--detach"]))
            }
            Self::Resume { folder, one_step: false } => {
                Outcome::Commanded(folder.clone(), on_run("resume", &folder, &["--detach"]))
            }
            Self::Resume { folder, one_step: true } => {
                let held = on_run("resume", &folder, &["--detach", "--step"]);
                Outcome::Commanded(folder.clone(), held.and_then(|()| send(&folder, Command::Step)))
            }
            Self::Instruct { run, task, instruction } => {
                Outcome::Commanded(run.clone(), tasks::instruct(project, &run, &task, instruction))
            }
            Self::Enter { run, task, takes_over } => {
                Outcome::Found(tasks::enter(project, run, &task, takes_over))
            }
            Self::ReadDiff(subject) => {
                let began = Instant::now();
                Outcome::DiffRead(subject.clone(), tasks::diff(project, &subject), began.elapsed())
            }
            Self::Decide { run, task, decision, note } => {
                let flags = [&task, &word(decision), "--detach", &format!("--note={note}")];
                Outcome::Decided(run.clone(), decision, on_run("review", &run, &flags))
            }
            Self::Clean => {
                let cleaned =
                    service::Project::at(project.to_owned()).and_then(|project| project.clean(false, None));
                Outcome::Cleaned(cleaned.map_err(|why| why.to_string()))
            }
            Self::TestPhone => Outcome::PhoneTested(itself::run(project, &["doctor", "--phone"], "")),
            Self::Init => Outcome::Initialized(service::init(project).map_err(|why| why.to_string())),
            Self::CheckGates(stdin) => {
                let progress = |check: GateCheck| report(Outcome::GatesAdvanced(check.into()));
                Outcome::GatesChecked(setup::check_gates(project, stdin, progress).into())
            }
            Self::Stop(folder) => Outcome::Commanded(folder.clone(), on_run("stop", &folder, &[])),
            Self::Jump { folder, socket, pane } => Outcome::Commanded(folder, jump(&socket, &pane)),
        };
        report(outcome);
    }
}

fn plan(project: &Path, command: &[String]) -> Result<Plan, String> {
    let json = itself::run(project, &flagged(command, &["--dry-run", "--json"]), "")?;
    serde_json::from_str(&json).map_err(|error| format!("cannot read the plan: {error}"))
}

fn jump(socket: &str, pane: &str) -> Result<(), String> {
    match process::Command::new("tmux").args(["-S", socket, "switch-client", "-t", pane]).output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(format!("tmux cannot go there: {}", decode(&output.stderr).trim())),
        Err(error) => Err(format!("cannot start tmux: {error}")),
    }
}

/// The flags go right after the verb, ahead of any `--`.
fn flagged<'a>(command: &'a [String], flags: &[&'a str]) -> Vec<&'a str> {
    let mut words = command.iter().map(String::as_str);
    words.next().into_iter().chain(flags.iter().copied()).chain(words).collect()
}
