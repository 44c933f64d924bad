//! Lazyriver: a goal is sought leg by leg, in the order probe, journal, judge, steer.

mod course;
mod journal;
mod replies;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::course::Course;
use super::task::{Terms, Workshop};
use crate::engine::{Context, Definition, Duty, Flow, Frozen, Launch, Need};
use crate::formats::journal::opening;
use crate::formats::workflow::INPUT;
use crate::problem::{IoContext, Problem, Result};
use crate::store::event::{Kind, Limits};

const DEFINITION: &str = "river.json";
const DEFAULT_MAX_LEGS: u32 = 10;

/// Where the findings go.
pub enum Notebook<'a> {
    /// `journal.md` in the run folder.
    Own,
    /// A file that is made if it does not exist.
    At(&'a Path),
    /// A file that must be a journal already.
    Resumed(&'a Path),
}

#[derive(Serialize, Deserialize)]
pub struct River {
    /// A journal outside the run folder, of which the run's own `journal.md` is a copy. It is named from the
    /// project's folder if it lies there, so that the project may move.
    journal: Option<PathBuf>,
    /// Probes get a throw-away worktree on these terms.
    spike: Option<Terms>,
}

impl River {
    pub fn launch(
        goal: String,
        notebook: &Notebook,
        max_legs: Option<u32>,
        spike: Option<Terms>,
        project: &Path,
    ) -> Result<Launch> {
        let (path, text) = match *notebook {
            Notebook::Own => (None, opening(&goal)),
            Notebook::At(path) if !path.exists() => (Some(path), opening(&goal)),
            Notebook::At(path) | Notebook::Resumed(path) => {
                let (text, read) = journal::read(path)?;
                if let (Notebook::Resumed(_), [], Some(line)) = (notebook, &read.legs[..], read.stray_line) {
                    let next = "name a journal with headings like `## Leg 1 — title`, or add to this file with --journal";
                    return Err(Problem::new("this is not a journal: it has no leg", next)
                        .in_file(path)
                        .at_line(line)
                        .into());
                }
                (Some(path), text)
            }
        };
        let path = path.map(|path| std::path::absolute(path).doing("find", path)).transpose()?;
        let river =
            Self { journal: path.map(|path| path.strip_prefix(project).unwrap_or(&path).to_owned()), spike };
        Ok(Launch {
            description: Some("Probe, journal, judge and steer, until the findings are enough.".to_owned()),
            definition: vec![Frozen::json(DEFINITION, &river)?],
            needs: river.needs(),
            limits: Limits { max_legs: max_legs.or(Some(DEFAULT_MAX_LEGS)), ..Limits::default() },
            inputs: vec![(INPUT.to_owned(), goal.clone()), (journal::NAME.to_owned(), text)],
            ..Launch::new(Kind::River, &goal, "river")
        })
    }

    pub fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    pub fn needs(&self) -> Vec<Need> {
        let duty = if self.spike.is_some() { Duty::Write } else { Duty::Any };
        vec![Need { duty, ..Need::role("probe") }, Need::role("judge"), Need::role("steer")]
    }

    pub async fn run(&self, ctx: &Context) -> Flow {
        let spikes = match &self.spike {
            Some(terms) => Some(Workshop::open(ctx, terms).await?),
            None => None,
        };
        // A fork goes on in its own copy: the journal outside has its parent's later legs.
        let outside = self.journal.as_ref().filter(|_| ctx.origin() == ctx.folder.id());
        Course::new(ctx, outside.map(|name| ctx.project.join(name)).as_deref(), spikes).run().await
    }
}
