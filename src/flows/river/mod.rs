//! Lazyriver: a goal is sought leg by leg, in the order probe, journal, judge, steer.

mod evidence;
pub mod facts;
mod journal;
mod legs;
mod replies;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use self::facts::Leg;
pub use self::journal::NAME as JOURNAL;
use self::legs::{Decision, Legs};
use super::task::{Choices, TaskConfig, TaskRunner};
use crate::engine::{
    Definition, DefinitionFile, Digest, Environment, Interrupt, Launch, RoleConstraint, RoleRequirement,
    Scope, Workflow,
};
use crate::formats::journal::opening;
use crate::formats::workflow::INPUT;
use crate::problem::{IoContext, Problem, Result};
use crate::store::event::Limits;
use crate::store::view::View;

pub const MAX_LEGS: &str = "max_legs";
const DEFINITION: &str = "river.json";
const DEFAULT_MAX_LEGS: u32 = 10;

#[derive(Default)]
pub struct Input {
    pub goal: String,
    pub journal: JournalPlace,
    pub max_legs: Option<u32>,
    /// Each probe gets a throw-away worktree.
    pub spike: bool,
}

/// Where the findings go.
#[derive(Default)]
pub enum JournalPlace {
    /// `journal.md` in the run folder.
    #[default]
    Own,
    /// A file that is made if it does not exist.
    At(PathBuf),
    /// A file that must be a journal already.
    Resumed(PathBuf),
}

#[derive(Serialize)]
pub struct Output {
    /// Always `sufficient`. At a cord the run's result says `escalated`.
    outcome: &'static str,
    pub output: replies::Output,
    /// The operator ended the river, not the judge.
    pub accepted: bool,
    /// The artifact that holds the output.
    #[serde(rename = "final")]
    pub file: &'static str,
    #[serde(rename = "journalPath")]
    pub journal: String,
    pub legs: u32,
}

#[derive(Serialize, Deserialize)]
pub struct River {
    /// A journal outside the run folder, of which the run's own `journal.md` is a copy. It is named from the
    /// project's folder if it lies there, so that the project may move.
    journal: Option<PathBuf>,
    /// Probes get a throw-away worktree with this config.
    spike: Option<TaskConfig>,
}

impl Workflow for River {
    const KIND: &str = "river";
    type Input = Input;
    type Output = Output;

    async fn launch(input: Input, environment: &Environment<'_>) -> Result<Launch> {
        let (Input { goal, journal: place, max_legs, spike }, project) =
            (input, &environment.library.project);
        let spike = if spike {
            Some(TaskConfig::load(project, environment.settings, Choices::default()).await?)
        } else {
            None
        };
        let (path, text) = match &place {
            JournalPlace::Own => (None, opening(&goal)),
            JournalPlace::At(path) if !path.exists() => (Some(path), opening(&goal)),
            JournalPlace::At(path) | JournalPlace::Resumed(path) => {
                let (text, read) = journal::read(path)?;
                if let (JournalPlace::Resumed(_), [], Some(line)) = (&place, &read.legs[..], read.stray_line)
                {
                    let next = "name a journal with headings like `## Leg 1 — title`, or add to this file with --journal";
                    return Err(Problem::new("this is not a journal: it has no leg", next)
                        .in_file(path)
                        .at_line(line)
                        .into());
                }
                (Some(path), text)
            }
        };
        let path = path.map(|path| std::path::absolute(path).context("find", path)).transpose()?;
        // Another run's journal is its record, so this run goes on in a copy.
        let is_a_runs = |path: &PathBuf| {
            path.canonicalize()
                .is_ok_and(|path| path.ancestors().any(|folder| folder.join(".run/events.jsonl").is_file()))
        };
        let notices = path
            .iter()
            .filter(|path| is_a_runs(path))
            .map(|path| format!("{} belongs to another run, so this one goes on in a copy.", path.display()))
            .collect();
        let path = path.filter(|path| !is_a_runs(path));
        let river =
            Self { journal: path.map(|path| path.strip_prefix(project).unwrap_or(&path).to_owned()), spike };
        Ok(Launch {
            description: Some("Probe, journal, judge and steer, until the findings are enough.".to_owned()),
            definition: vec![DefinitionFile::json(DEFINITION, &river)?],
            roles: river.roles(),
            notices,
            limits: Limits::default().with_count(MAX_LEGS, max_legs.or(Some(DEFAULT_MAX_LEGS))),
            inputs: vec![(INPUT.to_owned(), goal.clone()), (journal::NAME.to_owned(), text)],
            ..Launch::new(Self::KIND, &goal, "river")
        })
    }

    fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    fn roles(&self) -> Vec<RoleRequirement> {
        let constraint = if self.spike.is_some() { RoleConstraint::Write } else { RoleConstraint::Any };
        vec![
            RoleRequirement { constraint, ..RoleRequirement::role("probe") },
            RoleRequirement::role("judge"),
            RoleRequirement::role("steer"),
        ]
    }

    async fn run(&self, scope: &Scope) -> Result<Output, Interrupt> {
        let spike_runner = match &self.spike {
            Some(config) => Some(TaskRunner::open(scope, config).await?),
            None => None,
        };
        // A fork goes on in its own copy: the journal outside has its parent's later legs.
        let outside = self.journal.as_ref().filter(|_| scope.run.origin() == scope.run.folder.id());
        let mut river =
            Legs::open(scope, outside.map(|name| scope.run.project.join(name)), spike_runner).await?;
        loop {
            let probe = match river.check_cords().await? {
                Decision::Accept => return river.accept().await,
                Decision::Continue(note) => river.steer(note).await?,
            };
            let findings = river.probe(probe).await?;
            river.add_to_journal(findings).await?;
            if let Some(judged) = river.judge().await? {
                return river.conclude(judged, false).await;
            }
        }
    }

    fn digest(view: &View) -> Digest {
        let line = |leg: &Leg| {
            (format!("Leg {}: {}", leg.number, leg.summary), leg.reason.clone().unwrap_or_default())
        };
        let last: Option<&Leg> = view.facts_of().next_back();
        let gap = last.filter(|leg| leg.sufficient == Some(false)).and_then(|leg| leg.reason.clone());
        let answer = view.result["final"].as_str().map(str::to_owned);
        Digest {
            progress: last.map(line),
            answer,
            reservations: gap.into_iter().collect(),
            ..Digest::default()
        }
    }
}
