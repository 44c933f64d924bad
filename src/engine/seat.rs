//! Taking charge of a run: making its folder, or reopening it, while holding its lock.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::definition::{Definition, Frozen};
use super::halt::Halt;
use super::ledger::Ledger;
use super::prompts;
use super::roster::{Need, Roster};
use crate::agents::{Secrets, sandbox};
use crate::formats::library::Library;
use crate::problem::Result;
use crate::process;
use crate::settings::Settings;
use crate::store::artifacts::publish_bytes;
use crate::store::commands;
use crate::store::event::{Command, Event, FORMAT, Isolation, Kind, Limits, Stage, State};
use crate::store::folder::{RunFolder, definition_name};
use crate::store::lock::{RunLock, has_runner, signer};
use crate::store::runs::Runs;
use crate::store::view::View;
use crate::text::one_line;

const LINGER_GLANCES: u32 = 600;
const ORIGIN: &str = "origin.json";

/// All that a flow needs in a new run's folder.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub kind: Kind,
    pub title: String,
    pub workflow: String,
    pub description: Option<String>,
    /// What is known of the run's graph before it starts.
    pub stages: Vec<Stage>,
    /// What must hold for it to be done, in words.
    pub criteria: Vec<String>,
    pub definition: Vec<Frozen>,
    /// Artifacts that the run starts with, each as its name and text.
    pub inputs: Vec<(String, String)>,
    pub needs: Vec<Need>,
    pub limits: Limits,
    pub notices: Vec<String>,
}

impl Launch {
    /// `goal` may be long: its first line of words becomes the title.
    pub fn new(kind: Kind, goal: &str, workflow: &str) -> Self {
        let mut lines = goal.lines().map(|line| line.trim_start_matches(['#', ' ']));
        let title = one_line(lines.find(|line| line.contains(char::is_alphanumeric)).unwrap_or(goal), 120);
        Self { kind, title, workflow: workflow.to_owned(), ..Self::default() }
    }
}

#[derive(Serialize, Deserialize)]
struct Origin {
    watchdeck: String,
    project: PathBuf,
    /// The `--agent` flag.
    agent: Option<String>,
}

/// A run and the sole right to write it.
pub struct Seat {
    pub folder: RunFolder,
    pub lock: RunLock,
    pub(super) ledger: Ledger,
}

impl Seat {
    pub fn create(
        runs: &Runs,
        library: &Library,
        launch: Launch,
        roster: Roster,
        agent: Option<String>,
    ) -> Result<Self> {
        let origin = Origin {
            watchdeck: env!("CARGO_PKG_VERSION").to_owned(),
            project: library.project.clone(),
            agent,
        };
        let isolation = sandbox::isolation(roster.settings.sandbox)?;
        let mut frozen = launch.definition;
        frozen.push(Frozen::json(ORIGIN, &origin)?);
        frozen.push(Frozen::json(&settings_name(1), &roster.settings.without_secrets())?);
        frozen.extend(prompts::overrides(library)?);

        let title = Secrets::known().hide(&launch.title);
        let (folder, lock) = runs.create(&title, |folder| {
            let lock = RunLock::of_new(folder)?;
            let mut ledger = Ledger::create(folder)?;
            let mut draft = |event| ledger.draft(event, Timestamp::now());
            let (title, workflow) = (title.clone(), launch.workflow);
            draft(Event::Created { format: FORMAT, kind: launch.kind, title, workflow })?;
            draft(Event::Defined { files: Frozen::write_all(&frozen, folder)? })?;
            for (name, text) in &launch.inputs {
                draft(Event::Wrote { key: None, file: publish_bytes(folder, name, text.as_bytes())? })?;
            }
            if launch.limits != Limits::default() {
                draft(Event::Limited(launch.limits))?;
            }
            draft(Event::Planned { stages: launch.stages })?;
            ledger.record(Event::Opened { isolation })?;
            roster.notices.into_iter().chain(launch.notices).try_for_each(|text| ledger.notice(text))?;
            Ok(lock)
        })?;
        Self::holding(folder, lock)
    }

    /// `None` if a runner lives.
    pub fn take(folder: &RunFolder) -> Result<Option<Self>> {
        // A killed runner holds its lock until it has died, and a child that it was just starting shares it
        // until it has become its own program.
        for _ in 0..LINGER_GLANCES {
            if !has_runner(folder) || signer(folder).is_none_or(process::is_alive) {
                break;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        RunLock::take(folder)?.map(|lock| Self::holding(folder.clone(), lock)).transpose()
    }

    pub fn holding(folder: RunFolder, lock: RunLock) -> Result<Self> {
        Ok(Self { ledger: Ledger::open(&folder)?, folder, lock })
    }

    pub fn view(&self) -> &View {
        self.ledger.view()
    }

    pub fn definition(&self) -> Definition<'_> {
        Definition { folder: &self.folder, files: &self.view().definition }
    }

    /// The project that the run was launched in.
    pub fn project(&self) -> Result<PathBuf> {
        Ok(self.definition().json::<Origin>(ORIGIN)?.project)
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
        needs: &[Need],
        limits: Limits,
    ) -> Result<()> {
        let frozen = self.settings(&current)?;
        let recast = self.view().fork.as_ref().and_then(|fork| fork.agent.clone());
        let knows_all_agents = recast.as_ref().is_none_or(|name| frozen.agents.contains_key(name));
        let needs: &[Need] =
            &[needs, recast.map(|name| Need { agent: Some(name), ..Need::role("") }).as_slice()].concat();
        let roster = if needs.is_empty() {
            Roster { settings: frozen.clone(), notices: Vec::new() }
        } else if self.view().state == State::Failed || agent.is_some() || !knows_all_agents {
            let launched_with = self.definition().json::<Origin>(ORIGIN)?.agent;
            let kept = launched_with.as_deref().filter(|name| current.agents.contains_key(*name));
            Roster::new(current, &library.project, agent.or(kept))?
        } else {
            Roster::new(frozen.clone(), &library.project, None)?
        };
        roster.check(needs, limits.or(self.view().limits), &library.project)?;

        let (before, isolation) = (self.view().isolation, sandbox::isolation(roster.settings.sandbox)?);
        self.ledger.record(Event::Opened { isolation })?;
        if (before, isolation) == (Isolation::Sandbox, Isolation::Prompt) {
            self.ledger.notice("The run began in a sandbox, and goes on without one.".to_owned())?;
        }
        if limits != Limits::default() {
            self.ledger.record(Event::Limited(limits))?;
        }
        if roster.settings != frozen {
            let name = settings_name(self.settings_versions() + 1);
            let settings = Frozen::json(&name, &roster.settings.without_secrets())?;
            self.ledger.record(Event::Defined { files: Frozen::write_all(&[settings], &self.folder)? })?;
            self.ledger.notice(format!("The run took up changed settings: {}.", definition_name(&name)))?;
        }
        roster.notices.into_iter().try_for_each(|text| self.ledger.notice(text))?;
        self.announce();
        Ok(())
    }

    pub fn pause(&mut self) -> Result<()> {
        self.ledger.record(Event::Paused)
    }

    /// Stops a run that has no runner to do it, and ends what a killed one left behind.
    pub async fn stop(mut self) -> Result<()> {
        process::end_leftovers(self.folder.path()).await;
        if !matches!(self.view().state, State::Done | State::Failed | State::Stopped) {
            let Halt { state, reason, message } = Halt::by_operator();
            self.ledger.close(state, Some(reason), message)?;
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
