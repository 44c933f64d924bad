//! Taking charge of a run: making its folder, or reopening it, while holding its lock.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::agent_pool::{AgentPool, RoleRequirement};
use super::definition::{Definition, DefinitionFile};
use super::interrupt::Interrupt;
use super::prompts;
use super::recorder::Recorder;
use super::workflow::Launch;
use crate::agents::{Secrets, sandbox};
use crate::formats::library::Library;
use crate::problem::Result;
use crate::process;
use crate::settings::Settings;
use crate::store::artifacts::publish_unsynced;
use crate::store::commands;
use crate::store::event::{Command, Event, FORMAT, Isolation, Limits, Review, State};
use crate::store::folder::{RunFolder, definition_name};
use crate::store::lock::{RunLock, has_runner, runner_pid};
use crate::store::runs::Runs;
use crate::store::view::View;
use crate::workspace::Worktrees;

const LOCK_TRIES: u32 = 600;
const ORIGIN: &str = "origin.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Origin {
    watchdeck: String,
    project: PathBuf,
    /// The `--agent` flag.
    agent: Option<String>,
    /// The `--web` flag.
    #[serde(default)]
    pub web: bool,
}

/// A run and the sole right to write it.
pub struct LockedRun {
    pub folder: RunFolder,
    pub lock: RunLock,
    pub(super) recorder: Recorder,
}

impl LockedRun {
    pub fn create(
        runs: &Runs,
        library: &Library,
        launch: Launch,
        agent_pool: AgentPool,
        agent: Option<String>,
        web: bool,
    ) -> Result<Self> {
        let origin = Origin {
            watchdeck: env!("CARGO_PKG_VERSION").to_owned(),
            project: library.project.clone(),
            agent,
            web,
        };
        let isolation = sandbox::isolation(agent_pool.settings.sandbox)?;
        let mut frozen = launch.definition;
        frozen.push(DefinitionFile::json(ORIGIN, &origin)?);
        frozen.push(DefinitionFile::json(&settings_name(1), &agent_pool.settings.without_secrets())?);
        frozen.extend(prompts::overrides(library)?);

        let title = Secrets::known().hide(&launch.title);
        let (folder, lock) =
            runs.create(&Secrets::known().hide(launch.name.as_ref().unwrap_or(&title)), |folder| {
                let lock = RunLock::of_new(folder)?;
                let mut recorder = Recorder::create(folder)?;
                let mut draft = |event| recorder.record(event);
                let (title, workflow) = (title.clone(), launch.workflow);
                draft(Event::Created { format: FORMAT, kind: launch.kind.to_owned(), title, workflow })?;
                draft(Event::Defined { files: DefinitionFile::write_unsynced(&frozen, folder)? })?;
                for (name, text) in &launch.inputs {
                    draft(Event::Wrote {
                        key: None,
                        file: publish_unsynced(folder, name, text.as_bytes())?,
                    })?;
                }
                if launch.limits != Limits::default() {
                    draft(Event::Limited(launch.limits))?;
                }
                draft(Event::Planned { stages: launch.stages })?;
                recorder.record(Event::Opened { isolation })?;
                agent_pool
                    .notices
                    .into_iter()
                    .chain(launch.notices)
                    .try_for_each(|text| recorder.notice(text))?;
                Ok(lock)
            })?;
        Self::holding(folder, lock)
    }

    /// `None` if a runner lives.
    pub fn take(folder: &RunFolder) -> Result<Option<Self>> {
        // A killed runner holds its lock until it has died, and a child that it was just starting shares it
        // until it has become its own program.
        for _ in 0..LOCK_TRIES {
            if !has_runner(folder) || runner_pid(folder).is_none_or(process::is_alive) {
                break;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        RunLock::take(folder)?.map(|lock| Self::holding(folder.clone(), lock)).transpose()
    }

    pub fn holding(folder: RunFolder, lock: RunLock) -> Result<Self> {
        Ok(Self { recorder: Recorder::open(&folder)?, folder, lock })
    }

    pub fn view(&self) -> &View {
        self.recorder.view()
    }

    pub fn definition(&self) -> Definition<'_> {
        Definition { folder: &self.folder, files: &self.view().definition, prefix: "" }
    }

    /// The project that the run was launched in.
    pub fn project(&self) -> Result<PathBuf> {
        Ok(self.origin()?.project)
    }

    pub(super) fn origin(&self) -> Result<Origin> {
        self.definition().json(ORIGIN)
    }

    /// The settings that the run goes by. Secrets are never frozen, so they come from `current`.
    pub fn settings(&self, current: &Settings) -> Result<Settings> {
        let mut settings: Settings = self.definition().json(&settings_name(self.settings_versions()))?;
        settings.restore_secrets(current);
        Ok(settings)
    }

    /// Opens the run for another runner. It keeps its settings, unless it failed or `agent` is given:
    /// then `current` holds the remedy.
    pub fn reopen(
        &mut self,
        library: &Library,
        current: Settings,
        agent: Option<&str>,
        roles: &[RoleRequirement],
        limits: Limits,
    ) -> Result<()> {
        let frozen = self.settings(&current)?;
        let fork_agent = self.view().fork.as_ref().and_then(|fork| fork.agent.clone());
        let knows_all_agents = fork_agent.as_ref().is_none_or(|name| frozen.agents.contains_key(name));
        let roles: &[RoleRequirement] = &[
            roles,
            fork_agent
                .map(|name| RoleRequirement { agent: Some(name), ..RoleRequirement::role("") })
                .as_slice(),
        ]
        .concat();
        let agent_pool = if roles.is_empty() {
            AgentPool { settings: frozen.clone(), notices: Vec::new() }
        } else if self.view().state == State::Failed || agent.is_some() || !knows_all_agents {
            let launched_with = self.origin()?.agent;
            let kept = launched_with.as_deref().filter(|name| current.agents.contains_key(*name));
            AgentPool::new(current, &library.project, agent.or(kept))?
        } else {
            AgentPool::new(frozen.clone(), &library.project, None)?
        };
        agent_pool.check(roles, &limits.or(&self.view().limits), &library.project)?;

        let (before, isolation) = (self.view().isolation, sandbox::isolation(agent_pool.settings.sandbox)?);
        self.recorder.record(Event::Opened { isolation })?;
        if (before, isolation) == (Isolation::Sandbox, Isolation::Prompt) {
            self.recorder.notice("The run began in a sandbox, and goes on without one.".to_owned())?;
        }
        if limits != Limits::default() {
            self.recorder.record(Event::Limited(limits))?;
        }
        if agent_pool.settings != frozen {
            let name = settings_name(self.settings_versions() + 1);
            let settings = DefinitionFile::json(&name, &agent_pool.settings.without_secrets())?;
            self.recorder
                .record(Event::Defined { files: DefinitionFile::add(&[settings], &self.folder)? })?;
            self.recorder.notice(format!("The run took up changed settings: {}.", definition_name(&name)))?;
        }
        agent_pool.notices.into_iter().try_for_each(|text| self.recorder.notice(text))?;
        self.announce();
        Ok(())
    }

    /// Leaves the run as it was, also one that is done.
    pub fn review(&mut self, review: Review) -> Result<()> {
        self.recorder.record_outside_workflow(Event::Reviewed(review))
    }

    /// Records the notices that came too late for the runner.
    pub fn take_notices(&mut self) -> Result<()> {
        for (path, command) in commands::pending(&self.folder) {
            if let Command::Notice { text } = command {
                self.recorder.record_outside_workflow(Event::Notice { text })?;
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    pub fn pause(&mut self) -> Result<()> {
        self.recorder.record(Event::Paused)
    }

    /// Stops a run that has no runner to do it, and ends what a killed one left behind.
    pub async fn stop(mut self) -> Result<()> {
        process::end_leftovers(self.folder.path()).await;
        if let Ok(project) = self.project() {
            Worktrees::remove_spares(&project, &self.folder.id()).await;
        }
        if !matches!(self.view().state, State::Done | State::Failed | State::Stopped) {
            let Interrupt { state, reason, message } = Interrupt::by_operator();
            self.recorder.close(state, Some(reason), message)?;
            self.announce();
        }
        for (path, _) in
            commands::pending(&self.folder).iter().filter(|(_, command)| *command == Command::Stop)
        {
            let _ = fs::remove_file(path);
        }
        Ok(())
    }

    /// Consoles watch only the runs folder for runs at rest, so this is how they learn of a change in one.
    fn announce(&self) {
        let _ = File::open(self.folder.path()).and_then(|folder| folder.set_modified(SystemTime::now()));
    }

    fn settings_versions(&self) -> usize {
        (1..).take_while(|&version| self.definition().has(&settings_name(version))).count().max(1)
    }
}

fn settings_name(version: usize) -> String {
    if version == 1 { "settings.json".to_owned() } else { format!("settings-{version}.json") }
}
