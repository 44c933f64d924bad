//! The command line. Scripts rely on these names.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueHint, value_parser};

use super::values::{glob, level, parse_address, parse_dollars, parse_issue, parse_stale, parse_time_of_day};
use super::{help, output};
use crate::flows::goal::TRIGGER;
use crate::flows::graph::Level;
use crate::problem::{Problem, Problems};
use crate::settings::remote::{DEFAULT_NAMESPACE, DEFAULT_QUEUE};
use crate::settings::{parse_duration, parse_tokens};
use crate::text::one_line;

const GLOBAL: &str = "Every command";
const RUN: &str = "The run's id, a unique part of it, or its folder";
const RUN_OR_LATEST: &str = "The run's id, a unique part of it, or its folder [default: the latest run]";

const ALL: &str = "Of every project in which you have started a run";
const AFTER_HELP: &str = "\
With no command, watchdeck opens the console for this project.
watchdeck \"GOAL: ...\" is the same as watchdeck goal \"...\".

Exit codes: 0 done, 1 failed, 2 bad input (nothing was started), 3 needs you, 4 stopped, 130 interrupted.";

/// A terminal console and engine for AI agents that work while you are away
#[derive(Debug, Parser)]
#[command(version, after_help = AFTER_HELP)]
pub struct Arguments {
    /// Work in this project, as if started there
    #[arg(short = 'C', global = true, help_heading = GLOBAL, value_name = "DIR", value_hint = ValueHint::DirPath)]
    pub directory: Option<PathBuf>,
    /// Print JSON on stdout, and nothing else there
    #[arg(long, global = true, help_heading = GLOBAL)]
    pub json: bool,
    /// Open the console on every project in which you have started a run
    #[arg(long)]
    pub all: bool,
    #[command(subcommand)]
    pub command: Option<Command>,
}

impl Arguments {
    /// The program's own arguments, where `"GOAL: ..."` with no command stands for `goal`.
    pub fn given() -> Self {
        let mut words: Vec<OsString> = std::env::args_os().collect();
        let has_command = |words: &[OsString]| {
            let lenient = Self::command().ignore_errors(true).try_get_matches_from(words);
            lenient.is_ok_and(|matches| matches.subcommand().is_some())
        };
        let is_goal = |word: &OsString| word.to_string_lossy().trim_start().starts_with(TRIGGER);
        if words.iter().skip(1).any(is_goal) && !has_command(&words) {
            words.insert(1, "goal".into());
        }
        Self::try_parse_from(&words).unwrap_or_else(|error| {
            // Only now, so that no other start pays for laying it out.
            if error.kind() == ErrorKind::DisplayHelp {
                help::grouped(Self::command()).get_matches_from(&words);
            }
            if error.use_stderr()
                && words.iter().take_while(|word| *word != "--").any(|word| word == "--json")
            {
                let message = error.to_string();
                let cause = message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
                output::json(
                    &Problems::from(Problem::new(one_line(cause, 1000), "see `watchdeck --help`")).json(),
                );
            }
            error.exit()
        })
    }
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Open the console over a sample project, with a scripted agent
    Demo(Demo),
    /// Run a turn graph
    Run(Run),
    /// Seek a goal leg by leg: probe, journal, judge, steer
    River(River),
    /// Have a team research a goal and write a report, which its chiefs review
    Goal(Goal),
    /// Have an agent write or refresh the context files that `work` reads
    Context(Start),
    /// Have a worker make a change, which lands once the gates and a second model pass it
    Work(Work),
    /// Have a planner turn an idea into plans for autodev, which you approve
    Plan(Plan),
    /// Ask a follow-up question about a finished run, as a new run
    Ask {
        #[arg(help = RUN)]
        run: String,
        /// The question, or - to read it from stdin
        text: String,
        #[command(flatten)]
        start: Start,
    },
    /// Work through the project's plans tick by tick, or show their queue with `autodev status`
    Autodev(Autodev),
    /// List tmux panes, or watch some for stalls and questions
    Panes(Panes),
    /// Go on with a run that is not done
    Resume(Resume),
    /// Start a new run that keeps what came before a step and runs on from it
    Fork(Fork),
    /// List the project's runs
    List {
        #[arg(long, help = ALL)]
        all: bool,
    },
    /// Show a run's state, steps and open questions
    Status {
        #[arg(help = RUN_OR_LATEST)]
        run: Option<String>,
        /// One short line for a status bar: of all the project's runs, unless one is named
        #[arg(long, conflicts_with = "json")]
        tmux: bool,
        #[arg(long, help = ALL, requires = "tmux", conflicts_with = "run")]
        all: bool,
    },
    /// Show what needs you, what landed, what failed and what it cost
    Brief {
        #[arg(help = RUN_OR_LATEST)]
        run: Option<String>,
    },
    /// Open the console on a run; with no terminal, follow it
    Attach {
        #[arg(help = RUN_OR_LATEST)]
        run: Option<String>,
    },
    /// Print a run's events, or one step's output
    Logs {
        #[arg(help = RUN)]
        run: String,
        /// A step's key, as `status` lists it
        step: Option<String>,
        /// Keep printing while the run, or the step, goes on
        #[arg(long, short)]
        follow: bool,
    },
    /// List the open questions of all runs
    Inbox {
        #[arg(long, help = ALL)]
        all: bool,
    },
    /// Answer a question
    Answer(Answer),
    /// Hold a run before its next step
    Pause {
        #[arg(help = RUN)]
        run: String,
    },
    /// Send a note to a run's later steps
    Steer {
        #[arg(help = RUN)]
        run: String,
        /// The note, or - to read it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Only for this task
        #[arg(long, value_name = "ID")]
        task: Option<String>,
        /// Also for the agents that are running
        #[arg(long)]
        now: bool,
    },
    /// Look at, skip, retry or take over one task, while the others go on
    Task(Task),
    /// Go through the changes that have landed, and accept, revert, redo or follow up each
    Review(Review),
    /// Stop a run and end its agents
    Stop {
        #[arg(help = RUN)]
        run: String,
    },
    /// Check a run's log and artifacts for damage and edits
    Verify {
        #[arg(help = RUN)]
        run: String,
    },
    /// Remove the worktrees of runs that have ended; work that has not landed is kept
    Clean {
        /// Only say what would be removed
        #[arg(long)]
        dry_run: bool,
        /// Also remove the runs that ended this long ago, such as 30d, and their branches
        #[arg(long, value_name = "AGE", value_parser = parse_duration)]
        older_than: Option<Duration>,
    },
    /// Check settings, workflows, plans, task lists and the other files that watchdeck reads
    Validate {
        /// Each is known by its name, its folder or its keys
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Write a watchdeck.yaml, with the gates and the set-up that the project's files call for
    Init,
    /// Show the settings in force and whether each agent is ready
    Doctor {
        /// Instead, run the set-up and the gates in a fresh worktree, with times; exit with 1 if one fails
        #[arg(long)]
        gates: bool,
        /// Try them on this branch [default: the one checked out]
        #[arg(long, value_name = "NAME", requires = "gates", conflicts_with = "stream")]
        branch: Option<String>,
        /// Instead, send a test message to the phone, and try the way back
        #[arg(long, conflicts_with = "gates")]
        phone: bool,
        /// For the console: print the report at each change, and stop when stdin closes
        #[arg(long, hide = true, requires = "gates")]
        stream: bool,
    },
    /// Serve this project's runs to an agent, as an MCP server on stdio
    Mcp,
    /// Run the jobs that other machines put on a Temporal queue
    Worker(Worker),
    /// Print a JSON Schema, for an editor to check a file with
    Schema {
        /// For watchdeck.yaml, or for a workflow file
        name: Schema,
    },
    /// Print completions for a shell
    Completions {
        /// In bash or zsh, load them with: eval "$(watchdeck completions SHELL)"
        shell: clap_complete::Shell,
    },
    /// The background runner. Its stdin is the run's lock
    #[command(hide = true)]
    Runner { folder: PathBuf },
    /// The demo's agent
    #[command(hide = true)]
    ScriptedAgent,
    /// The text of the PDF on stdin
    #[command(hide = true)]
    PdfText,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Schema {
    Settings,
    Workflow,
}

/// How the operator attends a run.
#[derive(Debug, Args)]
#[command(next_help_heading = "Running")]
pub struct RunFlags {
    /// Run in the foreground, with progress on stderr (the default with no terminal)
    #[arg(long)]
    pub headless: bool,
    /// Headless: stay when only questions remain, instead of exiting with 3
    #[arg(long)]
    pub wait: bool,
    /// Start a background runner, print the run folder and return
    #[arg(long, conflicts_with_all = ["headless", "wait"])]
    pub detach: bool,
    /// A cap on tokens for the whole run, resumes included, such as 50k; 0 is none
    #[arg(long, value_name = "TOKENS", value_parser = parse_tokens)]
    pub budget: Option<u64>,
    /// A cap on dollars for the whole run, resumes included; 0 is none
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    pub budget_usd: Option<f64>,
    /// The default agent for this run
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
}

#[derive(Debug, Args)]
pub struct Run {
    /// A file, or a name such as base, epic or root-cause. With none, the router picks a level
    #[arg(value_hint = ValueHint::FilePath)]
    pub workflow: Option<String>,
    /// A text or PDF file to work on, or - for stdin; may be repeated
    #[arg(long, value_name = "FILE")]
    pub input: Vec<PathBuf>,
    /// The text to work on, or what to do with those files
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub prompt: Option<String>,
    /// The bundled level to run
    #[arg(long, value_name = "LEVEL", conflicts_with = "workflow", value_parser = level())]
    pub complexity: Option<Level>,
    /// Track the phases under this beads epic; with no other input, work on its text
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    pub bd_epic: Option<String>,
    #[command(flatten)]
    pub landing: Landing,
    #[command(flatten)]
    pub start: Start,
}

/// The flags of every command that starts a new run.
#[derive(Debug, Args)]
pub struct Start {
    /// Check everything and show what would run, but start nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Give web tools to every step whose agent has tools
    #[arg(long)]
    pub web: bool,
    #[command(flatten)]
    pub run_flags: RunFlags,
}

#[derive(Debug, Args)]
pub struct Panes {
    /// Watch a session (work), a window (work:1) or a pane (work:1.0, %3); may be repeated
    #[arg(long, value_name = "TARGET", num_args = 1.., value_parser = NonEmptyStringValueParser::new())]
    pub watch: Vec<String>,
    /// Tell a pane to carry on when it offers to, or is stale
    #[arg(long, requires = "watch")]
    pub nudge: bool,
    /// When a pane counts as stale, such as 10m or work:1=45m; 0 is never; may be repeated [default: the setting]
    #[arg(long, value_name = "[TARGET=]DURATION", requires = "watch", value_parser = parse_stale)]
    pub stale: Vec<(Option<String>, Duration)>,
    /// Run in the foreground, with progress on stderr (the default with no terminal)
    #[arg(long, requires = "watch")]
    pub headless: bool,
    /// The same as --headless: watching goes on while questions are open
    #[arg(long, requires = "watch")]
    pub wait: bool,
    /// Start a background runner, print the run folder and return
    #[arg(long, requires = "watch", conflicts_with_all = ["headless", "wait"])]
    pub detach: bool,
}

#[derive(Debug, Args)]
pub struct River {
    /// What to find out, or - to read it from stdin
    pub goal: String,
    /// Ask you after this many legs, those already in the journal included [default: 10]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_legs: Option<u32>,
    /// Keep the journal in this file, and continue it if it exists
    #[arg(long, value_name = "FILE")]
    pub journal: Option<PathBuf>,
    /// Continue this journal
    #[arg(long, value_name = "JOURNAL", conflicts_with = "journal")]
    pub resume: Option<PathBuf>,
    /// Give each probe a throw-away worktree to experiment in
    #[arg(long)]
    pub spike: bool,
    #[command(flatten)]
    pub start: Start,
}

#[derive(Debug, Args)]
pub struct Goal {
    /// What to report on, or - to read it from stdin
    pub text: String,
    /// A text, Markdown or PDF file for every agent to read; may be repeated
    #[arg(long, value_name = "FILE")]
    pub pre_read: Vec<PathBuf>,
    /// Read nothing, and do not ask about the files in info/
    #[arg(long, conflicts_with = "pre_read")]
    pub no_pre_read: bool,
    /// End when all chiefs approve, and otherwise revise without asking you
    #[arg(long)]
    pub auto_approve: bool,
    /// With --auto-approve, ask you after this many rounds [default: 3]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_rounds: Option<u32>,
    /// The report's sections: standard, market, or a Markdown file [default: standard]
    #[arg(long, value_name = "NAME|FILE", value_hint = ValueHint::FilePath)]
    pub outline: Option<String>,
    /// The chiefs who take part, such as CEO,CFO [default: all]
    #[arg(long, value_name = "CHIEFS", value_delimiter = ',')]
    pub board: Vec<String>,
    #[command(flatten)]
    pub start: Start,
}

/// The flags of the commands that land commits.
#[derive(Debug, Args)]
pub struct Landing {
    /// Land on this branch, which is made if need be [default: the one checked out]
    #[arg(long, value_name = "NAME")]
    pub branch: Option<String>,
    /// Let the validator be the same model as the worker
    #[arg(long)]
    pub allow_same_model: bool,
}

#[derive(Debug, Args)]
pub struct Work {
    /// What to do, or - to read it from stdin
    #[arg(required_unless_present_any = ["plan_file", "from", "issue"])]
    pub text: Option<String>,
    /// Build on the result and the evidence of this finished run
    #[arg(long, value_name = "RUN", conflicts_with = "plan_file")]
    pub from: Option<String>,
    /// Work on this GitHub issue, which someone with write access has labelled
    #[arg(long, value_name = "N", conflicts_with_all = ["text", "from", "planning"], value_parser = parse_issue)]
    pub issue: Option<u64>,
    /// Have a planner split it into tasks, for you to approve
    #[arg(long, group = "planning")]
    pub plan: bool,
    /// Work through this file's table of tasks or task list; a file with neither goes to the planner
    #[arg(long, value_name = "FILE", group = "planning", conflicts_with = "text")]
    pub plan_file: Option<PathBuf>,
    /// Carry out the planner's plan without asking you
    #[arg(long)]
    pub auto_approve: bool,
    /// Let the work change or remove these tests without asking you; may be repeated
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    pub changes_tests: Vec<String>,
    #[command(flatten)]
    pub landing: Landing,
    #[command(flatten)]
    pub start: Start,
}

#[derive(Debug, Args)]
pub struct Plan {
    /// The idea, or - to read it from stdin
    #[arg(required_unless_present = "from")]
    pub text: Option<String>,
    /// Build on the result and the evidence of this finished run
    #[arg(long, value_name = "RUN")]
    pub from: Option<String>,
    /// Write the plans without asking
    #[arg(long)]
    pub auto_approve: bool,
    #[command(flatten)]
    pub start: Start,
}

#[derive(Debug, Args)]
pub struct Autodev {
    /// The time between ticks, such as 10m, or the word `status`
    #[arg(value_name = "INTERVAL|status")]
    pub interval_or_status: Option<String>,
    /// The time between ticks [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub interval: Option<Duration>,
    /// End after this many ticks; 0 is no cap
    #[arg(long, value_name = "N")]
    pub max_ticks: Option<u32>,
    /// End once an agent finds that this holds
    #[arg(long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    pub until: Option<String>,
    /// End once this shell command succeeds in the project
    #[arg(long, value_name = "CMD", value_parser = NonEmptyStringValueParser::new())]
    pub until_cmd: Option<String>,
    /// End after the first tick in which an attempt fails
    #[arg(long)]
    pub fail_fast: bool,
    /// Give a free worker the next plan at once, without waiting for a tick
    #[arg(long)]
    pub continuous: bool,
    /// Wait for new plans in place of ending
    #[arg(long)]
    pub watch: bool,
    /// Start nothing after this local time, such as 07:00
    #[arg(long, value_name = "TIME", value_parser = parse_time_of_day)]
    pub stop_at: Option<jiff::civil::Time>,
    /// How many plans are worked on at once [default: 3]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=10_000))]
    pub max_workers: Option<u32>,
    /// How many plans a tick takes [default: 5]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_entities: Option<u32>,
    /// What is done with each plan [default: sdlc-exec-validate]
    #[arg(long, value_name = "ID")]
    pub stack: Option<String>,
    /// Which agents play the roles [default: those of `roles`]
    #[arg(long, value_name = "ID")]
    pub profile: Option<String>,
    #[command(flatten)]
    pub landing: Landing,
    #[command(flatten)]
    pub start: Start,
}

#[derive(Debug, Args)]
pub struct Task {
    #[arg(help = RUN)]
    pub run: String,
    /// One of the `tasks` in `status --json`, or a unique start of one
    pub id: String,
    pub action: TaskAction,
    /// With hand-back: what the validator should know of your work
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum TaskAction {
    /// Show its change so far
    Diff,
    /// End its agent and drop the task; its work stays on its branch
    Skip,
    /// End its agent and start the task afresh
    Retry,
    /// Open $SHELL in its worktree
    Shell,
    /// Hold it, and open the worker's conversation or a shell in its worktree
    Take,
    /// Send what you left there through the gates, the checks and the validator
    HandBack,
}

#[derive(Debug, Args)]
pub struct Review {
    /// A run's id, a unique part of one, or its folder [default: all runs]
    pub run: Option<String>,
    /// A task's id, to see its change in full
    pub id: Option<String>,
    pub action: Option<ReviewAction>,
    /// Why, or what to do
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, requires = "action")]
    pub note: Option<String>,
    #[command(flatten)]
    pub run_flags: RunFlags,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum ReviewAction {
    /// Mark it reviewed
    Accept,
    /// Land its revert, through the gates
    Revert,
    /// Revert it, and start its task again with your note
    Redo,
    /// Keep it, and start a task from your note
    FollowUp,
}

#[derive(Debug, Args)]
pub struct Resume {
    #[arg(help = RUN_OR_LATEST)]
    pub run: Option<String>,
    /// The run's folder, or one in which another tool has begun a turn graph
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath, conflicts_with = "run")]
    pub workflow_dir: Option<String>,
    /// Hold before each step
    #[arg(long)]
    pub step: bool,
    /// An autodev run's new cap on ticks; 0 is none
    #[arg(long, value_name = "N")]
    pub max_ticks: Option<u32>,
    /// A river's new cap on legs
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_legs: Option<u32>,
    #[command(flatten)]
    pub run_flags: RunFlags,
}

#[derive(Debug, Args)]
pub struct Fork {
    #[arg(help = RUN)]
    pub run: String,
    /// The key of the step that runs again, as `status` lists it
    #[arg(long, value_name = "STEP")]
    pub at: String,
    /// Replace an artifact's text in the fork with that of FILE, or of stdin for -
    #[arg(long, value_name = "ARTIFACT=FILE")]
    pub edit: Vec<String>,
    /// What the step should know or do differently this time
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub note: Option<String>,
    /// Hold before each step
    #[arg(long)]
    pub step: bool,
    #[command(flatten)]
    pub run_flags: RunFlags,
}

#[derive(Debug, Args)]
pub struct Answer {
    #[arg(help = RUN)]
    pub run: String,
    /// The question's id, such as q1
    pub question: String,
    /// One of its choices, as `inbox` lists them
    pub choice: String,
    /// What the agents should know of your decision
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub note: Option<String>,
}

#[derive(Debug, Args)]
pub struct Worker {
    /// The Temporal server
    #[arg(long, value_name = "HOST:PORT", value_parser = parse_address)]
    pub temporal: String,
    /// Its namespace
    #[arg(long, value_name = "NAME", default_value = DEFAULT_NAMESPACE)]
    pub namespace: String,
    /// The task queue
    #[arg(long, value_name = "NAME", default_value = DEFAULT_QUEUE)]
    pub queue: String,
    /// Connect with TLS
    #[arg(long)]
    pub tls: bool,
    /// The variable that holds an API key for the server
    #[arg(long, value_name = "NAME")]
    pub api_key_env: Option<String>,
    /// How many jobs it runs at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1_000))]
    pub slots: u32,
    /// What the console calls it [default: the host's name]
    #[arg(long)]
    pub name: Option<String>,
}

#[derive(Debug, Args)]
pub struct Demo {
    /// Run it through unattended (the default with no terminal)
    #[arg(long)]
    pub headless: bool,
    /// The sample project is the working directory already
    #[arg(long, hide = true)]
    pub staged: bool,
}
