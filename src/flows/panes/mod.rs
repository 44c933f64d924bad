//! Watching tmux panes that watchdeck did not start. It needs no agent, and is done when the last has closed.

pub mod facts;
mod redact;
mod watch;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::facts::Pane;
use self::watch::{Lineage, Watch};
use crate::engine::{
    Definition, DefinitionFile, Digest, Environment, Interrupt, Launch, RoleRequirement, Scope, Workflow,
};
use crate::problem::{Result, refuse};
use crate::process::awake::Stopwatch;
use crate::stall::tmux::{Listed, Tmux};
use crate::store::fact::Fact;
use crate::store::view::{View, word};
use crate::text::day_and_time;

const DEFINITION: &str = "panes.json";

pub struct Input {
    /// Sessions, windows or panes, as tmux names them.
    pub targets: Vec<String>,
    pub nudges: bool,
    /// When a target's panes count as stale; with no target, the others. Zero is never.
    pub stale: Vec<(Option<String>, Duration)>,
}

#[derive(Serialize, Deserialize)]
pub struct Panes {
    /// As they were at launch.
    panes: Vec<Listed>,
    nudges: bool,
    /// By pane, in place of the setting.
    #[serde(default)]
    stale: BTreeMap<String, Duration>,
}

/// All that outlives a runner. The clocks start again, since nobody watched meanwhile.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Checkpoint {
    agents: BTreeMap<String, Lineage>,
    /// Only so that each question that has been settled brings a checkpoint, which forgets it.
    questions: Vec<String>,
}

impl Workflow for Panes {
    const KIND: &str = "panes";
    const IS_ENDLESS: bool = true;
    const HAS_AGENTS: bool = false;
    type Input = Input;
    type Output = ();

    async fn launch(
        Input { targets, nudges, stale: mut thresholds }: Input,
        _: &Environment<'_>,
    ) -> Result<Launch> {
        let mut panes: Vec<Listed> = Vec::new();
        for target in &targets {
            for pane in Tmux::default().find(target).await? {
                if panes.iter().all(|known| known.id != pane.id) {
                    panes.push(pane);
                }
            }
        }
        let mut stale = BTreeMap::new();
        thresholds.sort_by_key(|(target, _)| target.is_some());
        for (target, span) in thresholds {
            let named = match &target {
                Some(target) => Tmux::default().find(target).await?,
                None => panes.clone(),
            };
            if !named.iter().any(|pane| panes.iter().any(|watched| watched.id == pane.id)) {
                return refuse(
                    format!("--stale names `{}`, which is not watched", target.unwrap_or_default()),
                    "add it to --watch",
                );
            }
            stale.extend(named.into_iter().map(|pane| (pane.id, span)));
        }
        Ok(Launch {
            definition: vec![DefinitionFile::json(DEFINITION, &Self { panes, nudges, stale })?],
            ..Launch::new(Self::KIND, &format!("Panes {}", targets.join(", ")), "panes")
        })
    }

    fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    fn roles(&self) -> Vec<RoleRequirement> {
        Vec::new()
    }

    async fn run(&self, scope: &Scope) -> Result<(), Interrupt> {
        let tmux = Tmux { socket: self.panes.first().map(|pane| pane.socket.clone()) };
        let (mut stopwatch, nudge) =
            (Stopwatch::start(scope.run.settings.panes.interval), scope.run.nudge_text("nudge-pane")?);
        let mut saved: Checkpoint = scope.recorded().checkpoint()?.unwrap_or_default();
        // An answer to what an earlier runner saw must not end a pane that has moved on.
        scope.questions().withdraw_all()?;
        let stale_after = |pane: &Listed| match self.stale.get(&pane.id) {
            Some(span) => Some(*span).filter(|span| !span.is_zero()),
            None => scope.run.settings.panes.stale_minutes.span(),
        };
        let watch =
            |pane| Watch::new(scope, &tmux, pane, &nudge, self.nudges, stale_after(pane), &saved.agents);
        let mut watches: Vec<Watch> = self.panes.iter().map(watch).collect();
        loop {
            let listed = tmux.panes().await?;
            let now = stopwatch.elapsed();
            for watch in &mut watches {
                watch.look(&listed, now).await?;
            }
            watches.retain(Watch::is_open);
            if watches.is_empty() {
                return Ok(());
            }
            let checkpoint = Checkpoint {
                agents: watches.iter().filter_map(Watch::lineage).collect(),
                questions: watches.iter().filter_map(Watch::question).collect(),
            };
            if checkpoint != saved {
                scope.checkpoint(&checkpoint, checkpoint.questions.clone())?;
                saved = checkpoint;
            }
            scope.run.delay(scope.run.settings.panes.interval).await?;
        }
    }

    fn digest(view: &View) -> Digest {
        let line = |pane: &Pane| {
            let text = format!(
                "{} {}: {} since {}",
                pane.name,
                pane.command,
                word(pane.state),
                day_and_time(pane.since)
            );
            (text, pane.stall.as_ref().map_or(&pane.detail, |stall| &stall.detail).clone())
        };
        Digest { watched: facts::watched(view).map(line).collect(), ..Digest::default() }
    }

    fn narrate(fact: &Fact, at: Timestamp, _: &View) -> Option<String> {
        fact.get().map(|pane| facts::pane_line(pane, at))
    }
}
