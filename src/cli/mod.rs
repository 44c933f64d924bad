//! Arguments in, text or JSON out.

mod args;
mod attend;
mod autodev;
mod brief;
mod clean;
mod control;
mod demo;
mod doctor;
mod dry_run;
mod help;
mod init;
mod launch;
mod logs;
mod mcp;
mod output;
mod panes;
mod progress;
mod report;
mod review;
mod status_bar;
mod task;
mod tooling;
mod validate;
mod values;
mod verify;
mod worker;

use std::process::ExitCode;

use self::args::{Arguments, Command};
use crate::problem::{Result, refuse};
use crate::service::control::Target;
use crate::service::{self, Project};
use crate::store::event::State;
use crate::{console, itself};

/// What a command tells the shell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Failed = 1,
    /// Bad arguments, settings or input: nothing was started or changed.
    Refused = 2,
    NeedsOperator = 3,
    Stopped = 4,
    Interrupted = 130,
}

impl From<State> for Exit {
    fn from(state: State) -> Self {
        match state {
            State::Done | State::Running => Self::Done,
            State::Failed => Self::Failed,
            State::Waiting | State::Paused => Self::NeedsOperator,
            State::Stopped => Self::Stopped,
            State::Interrupted => Self::Interrupted,
        }
    }
}

pub fn main() -> ExitCode {
    itself::program();
    let arguments = Arguments::given();
    let json = arguments.json;
    let exit = dispatch(arguments).unwrap_or_else(|problems| {
        output::failure(&problems, json);
        Exit::Refused
    });
    ExitCode::from(exit as u8)
}

fn dispatch(Arguments { directory, json, all, command }: Arguments) -> Result<Exit> {
    if let Some(directory) = &directory {
        service::enter(directory)?;
    }
    let project = Project::here;
    let launching = || project().inspect(Project::learn_secrets);
    // A fault in this project's settings must not hide all the others.
    let listing = |all: bool| if all { control::project() } else { project() };
    let command = match command {
        Some(_) if all => {
            return refuse(
                "--all before a command opens no console",
                "put it after `list`, `inbox` or `status --tmux`",
            );
        }
        Some(command) => command,
        None if json => return refuse("the console prints no JSON", "try `watchdeck list --json`"),
        None => {
            let project = project()?;
            project.operator_only("open the console")?;
            return attend::open_console(console::Options { all, ..console::Options::of(&project, None) });
        }
    };
    match command {
        Command::Demo(demo) => demo::run(&demo, json),
        Command::Run(run) => launch::graph(launching()?, run, json),
        Command::River(river) => launch::river(launching()?, river, json),
        Command::Goal(goal) => launch::goal(launching()?, goal, json),
        Command::Context(start) => launch::context(project()?, &start, json),
        Command::Work(work) => launch::work(launching()?, work, json),
        Command::Plan(plan) => launch::plan(launching()?, plan, json),
        Command::Ask { run, text, start } => launch::ask(launching()?, &run, &text, &start, json),
        Command::Autodev(flags) => autodev::run(project()?, &flags, json),
        Command::Panes(flags) if flags.watch.is_empty() => panes::list(json),
        Command::Panes(flags) => panes::watch(project()?, flags, json),
        Command::Resume(resume) => launch::resume(project()?, &resume, json),
        Command::Fork(fork) => launch::fork(project()?, &fork, json),
        Command::Steer { run, text, task, now } => control::steer(&run, &text, &Target { task, now }, json),
        Command::Task(task) => task::run(task, json),
        Command::Review(review) => review::run(project()?, review, json),
        Command::List { all } => report::list(&listing(all)?, all, json),
        Command::Brief { run } => brief::show(&project()?, run.as_deref(), json),
        Command::Status { run, tmux: true, all } => status_bar::show(&listing(all)?, run.as_deref(), all),
        Command::Status { run, tmux: false, .. } => report::status(&project()?, run.as_deref(), json),
        Command::Attach { run } => attend::attach(&project()?, run.as_deref(), json),
        Command::Logs { run, step, follow } => logs::show(&project()?, &run, step.as_deref(), follow, json),
        Command::Inbox { all } => report::inbox(&listing(all)?, all, json),
        Command::Answer(answer) => control::answer(answer, json),
        Command::Pause { run } => control::pause(&run, json),
        Command::Stop { run } => control::stop(&run, json),
        Command::Verify { run } => verify::run(&project()?, &run, json),
        Command::Validate { files } => validate::run(&files, json),
        Command::Clean { dry_run, older_than } => {
            Ok(clean::show(&project()?.clean(dry_run, older_than)?, json))
        }
        Command::Init => init::run(&service::working_folder()?, json),
        Command::Doctor { phone: true, .. } => doctor::phone(&project()?, json),
        Command::Doctor { gates: false, .. } => doctor::run(&project()?, json),
        Command::Doctor { stream: true, .. } => doctor::stream_gates(&project()?),
        Command::Doctor { branch, .. } => doctor::gates(&project()?, branch, json),
        Command::Mcp => mcp::serve(&project()?),
        Command::Worker(flags) => worker::run(flags, json),
        Command::Schema { name } => Ok(tooling::schema(name)),
        Command::Completions { shell } => Ok(tooling::completions(shell)),
        Command::Runner { folder } => {
            service::serve(Project::at(service::working_folder()?)?, folder).map(|()| Exit::Done)
        }
        Command::ScriptedAgent => demo::agent::reply(),
        Command::PdfText => Ok(tooling::pdf_text()),
    }
}
