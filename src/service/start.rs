//! Opening a run for a runner: a new one, one that goes on, or a fork.

use std::fs;
use std::path::Path;

use rustix::process::Signal;

use super::{Project, block_on, control};
use crate::agents::Secrets;
use crate::engine::{AgentPool, Changes, Environment, Launch, LockedRun, Workflow};
use crate::flows;
use crate::flows::graph::{self, Choice, Graph, import};
use crate::formats::workflow::INPUT;
use crate::problem::{IoContext, ProblemKind, Problems, Result, refuse};
use crate::remote;
use crate::settings::Agent;
use crate::store::commands;
use crate::store::event::{Command, Limits, State};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::view::View;

const ALTERED: &str = "Your task or plan holds what looks like a secret, so agents see `[redacted]` in its place. \
                       Give an agent a secret through its `env`.";

#[derive(Default)]
pub struct RunOptions {
    /// In place of the default agent.
    pub agent: Option<String>,
    pub limits: Limits,
    /// Hold before each step.
    pub paused: bool,
    /// Every step with tools may use the web.
    pub web: bool,
}

pub struct Resume {
    pub options: RunOptions,
    /// Let a step that is held through.
    pub one_step: bool,
}

/// A run whose lock is held, and that has yet to be given its runner.
pub struct Opened {
    pub project: Project,
    pub(super) locked_run: LockedRun,
    /// Those that are new to the operator.
    pub notices: Vec<String>,
}

pub enum Resumed {
    Opened(Box<Opened>),
    /// A runner lives, and has been told.
    Running(Box<Project>, Box<Run>),
    Done(Box<Run>),
}

/// What a launch would come to.
pub struct Preview {
    pub agents: Vec<Agent>,
    pub notices: Vec<String>,
}

impl Preview {
    pub fn cannot_start(mut notices: Vec<String>, problems: &Problems) -> Self {
        notices.push(format!("It cannot start yet: {problems}"));
        Self { agents: Vec::new(), notices }
    }
}

impl Project {
    /// The operator's text as agents will see it.
    pub fn redact_request(&self, text: &str) -> String {
        Secrets::learn_task(text);
        Secrets::known().hide(text)
    }

    /// Checks a workflow's input. Nothing is started or written.
    pub fn launch<W: Workflow>(&self, input: W::Input) -> Result<Launch> {
        let environment =
            Environment { library: &self.library, settings: &self.loaded.settings, runs: &self.runs };
        let mut launch = block_on(W::launch(input, &environment))?;
        // A plan file or an epic has not come through `redact_request`.
        launch
            .inputs
            .iter()
            .filter(|(name, _)| name == INPUT)
            .for_each(|(_, text)| Secrets::learn_task(text));
        launch.notices.extend(Secrets::are_in_task().then(|| ALTERED.to_owned()));
        launch.notices.extend(self.phone_warning());
        Ok(launch)
    }

    /// What would run is worth seeing before any agent is connected, so what stands in the way is only noted.
    pub fn preview(&self, launch: &Launch, options: &RunOptions) -> Preview {
        let mut notices = launch.notices.clone();
        let agents = self.agent_pool(options.agent.as_deref()).and_then(|agent_pool| {
            notices.extend(agent_pool.notices.clone());
            Ok(agent_pool
                .check(&launch.roles, &options.limits.or(&launch.limits), self.root())?
                .into_iter()
                .cloned()
                .collect())
        });
        match agents {
            Ok(agents) => Preview { agents, notices },
            Err(problems) => Preview::cannot_start(notices, &problems),
        }
    }

    pub fn start(self, mut launch: Launch, options: RunOptions) -> Result<Opened> {
        self.operator_only("start a run")?;
        if self.loaded.settings.remote.is_some() {
            remote::ensure_built()?;
        }
        launch.limits = options.limits.or(&launch.limits);
        let agent_pool = match launch.roles.is_empty() {
            true => AgentPool { settings: self.loaded.settings.clone(), notices: Vec::new() },
            false => self.agent_pool(options.agent.as_deref())?,
        };
        agent_pool.check(&launch.roles, &launch.limits, self.root())?;
        let locked_run =
            LockedRun::create(&self.runs, &self.library, launch, agent_pool, options.agent, options.web)?;
        self.opened(locked_run, 0, options.paused)
    }

    pub fn resume(self, name: Option<&str>, Resume { options, one_step }: Resume) -> Result<Resumed> {
        const ACTION: &str = "resume a run";
        if let Some(foreign) = name.map(Path::new).filter(|folder| import::is_foreign(folder)) {
            return self.resume_foreign(foreign, Resume { options, one_step });
        }
        let folder = self.run_to_change(name, ACTION)?;
        let Some(mut locked_run) = LockedRun::take(&folder)? else {
            return tell_runner(folder, options, one_step)
                .map(|run| Resumed::Running(Box::new(self), Box::new(run)));
        };
        if locked_run.view().state == State::Done {
            drop(locked_run);
            return Run::open(folder).map(Box::new).map(Resumed::Done);
        }
        // A run named by its folder from elsewhere goes on in the project that it was launched in.
        let launched_in = locked_run.project()?;
        let is_other_project = folder.path().parent() != Some(self.runs.dir()) && launched_in.is_dir();
        let project = if is_other_project { Self::at(launched_in)? } else { self };
        project.operator_only(ACTION)?;

        refuse_unknown_caps(&options.limits, locked_run.view())?;
        let (told, was_held) = (locked_run.view().notices.len(), locked_run.view().state == State::Paused);
        project.reopen(&mut locked_run, options.agent.as_deref(), options.limits)?;
        let opened = project.opened(locked_run, told, options.paused)?;
        if one_step && was_held {
            commands::send(&folder, &Command::Step)?;
        }
        Ok(Resumed::Opened(Box::new(opened)))
    }

    /// The first time, this starts a run from the folder's files, and leaves that run's name there.
    fn resume_foreign(self, folder: &Path, resume: Resume) -> Result<Resumed> {
        let (folder, marker) =
            (folder.canonicalize().context("open", folder)?, folder.join(".watchdeck-run"));
        if let Some(run) = fs::read_to_string(&marker).ok().filter(|run| self.runs.find(Some(run)).is_ok()) {
            return self.resume(Some(&run), resume);
        }
        self.learn_secrets();
        let launch =
            self.launch::<Graph>(graph::Input { choice: Choice::Folder(folder), ..graph::Input::default() })?;
        let opened = self.start(launch, resume.options)?;
        fs::write(&marker, opened.folder().id()).context("write", &marker)?;
        Ok(Resumed::Opened(Box::new(opened)))
    }

    /// A new run in which the step `at` runs again, on `options.agent` if that is given.
    pub fn fork(
        self,
        name: &str,
        at: &str,
        edits: Vec<(String, String)>,
        note: Option<&str>,
        options: RunOptions,
    ) -> Result<Opened> {
        self.operator_only("fork a run")?;
        self.learn_secrets();
        let note = note.map(str::trim).filter(|note| !note.is_empty()).map(|note| self.redact_request(note));
        let changes = Changes { agent: options.agent.clone(), edits, note };
        let mut locked_run = LockedRun::fork(&self.runs, self.runs.find(Some(name))?, at, changes)?;
        // A validator's new agent must not become the worker's as well.
        let is_validator = locked_run.view().steps.get(at).is_some_and(|step| step.role == "validator");
        if let Err(problems) =
            self.reopen(&mut locked_run, options.agent.as_deref().filter(|_| !is_validator), options.limits)
        {
            // Nothing has run in it.
            let _ = fs::remove_dir_all(locked_run.folder.path());
            return Err(problems);
        }
        self.opened(locked_run, 0, options.paused)
    }

    fn reopen(&self, locked_run: &mut LockedRun, agent: Option<&str>, limits: Limits) -> Result<()> {
        let roles = flows::load(&locked_run.view().kind, locked_run.definition())?.required_roles();
        if self.loaded.settings.remote.is_some() {
            remote::ensure_built()?;
        }
        locked_run.reopen(&self.library, self.loaded.settings.clone(), agent, &roles, limits)
    }

    /// The operator has heard the first `told` notices.
    fn opened(self, mut locked_run: LockedRun, told: usize, paused: bool) -> Result<Opened> {
        self.remember();
        if paused {
            locked_run.pause()?;
        }
        Ok(Opened { project: self, notices: locked_run.view().notices[told..].to_vec(), locked_run })
    }
}

/// What `resume` comes to while a runner lives.
fn tell_runner(folder: RunFolder, options: RunOptions, one_step: bool) -> Result<Run> {
    let RunOptions { agent, limits, paused, .. } = options;
    let stop_first = format!("run `watchdeck stop {}` first", folder.id());
    if agent.is_some() {
        return ProblemKind::Conflict.refuse("a living runner cannot change its agent", stop_first);
    }
    let run = Run::open(folder)?;
    refuse_unknown_caps(&limits, &run.view)?;
    if limits.usd.is_some_and(|cap| cap > 0.0) && run.view.limits.usd.is_none_or(|cap| cap == 0.0) {
        return ProblemKind::Conflict
            .refuse("a living runner cannot be given its first --budget-usd", stop_first);
    }
    let wanted = [
        (limits != Limits::default()).then_some(Command::Limit(limits)),
        (paused != run.view.paused).then_some(if paused { Command::Pause } else { Command::Unpause }),
        (one_step && run.view.state == State::Paused).then_some(Command::Step),
        (run.view.state != State::Running).then_some(Command::Recheck),
    ];
    wanted.iter().flatten().try_for_each(|command| commands::send(&run.folder, command))?;
    control::signal_runner(&run.folder, Signal::CONT);
    Ok(run)
}

/// A run has each of its workflow's own caps from its launch on.
fn refuse_unknown_caps(limits: &Limits, view: &View) -> Result<()> {
    match limits.counts.keys().find(|name| view.limits.count(name).is_none()) {
        Some(name) => refuse(
            format!("--{} is for another kind of run than `{}`", name.replace('_', "-"), view.kind),
            "leave it out",
        ),
        None => Ok(()),
    }
}
