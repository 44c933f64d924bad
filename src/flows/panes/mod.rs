//! Watching tmux panes that watchdeck did not start. It needs no agent, and is done when the last has closed.

mod redact;
mod watch;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::watch::{Lineage, Watch};
use crate::engine::{Context, Definition, Flow, Frozen, Launch};
use crate::problem::Result;
use crate::process::awake::Stopwatch;
use crate::stall::tmux::{Listed, Tmux};
use crate::store::event::Kind;

const DEFINITION: &str = "panes.json";

#[derive(Serialize, Deserialize)]
pub struct Panes {
    /// As they were at launch.
    panes: Vec<Listed>,
    nudges: bool,
}

/// All that outlives a runner. The clocks start again, since nobody watched meanwhile.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Memory {
    agents: BTreeMap<String, Lineage>,
    /// Only so that each question that has been settled brings a checkpoint, which forgets it.
    questions: Vec<String>,
}

impl Panes {
    pub async fn launch(targets: &[String], nudges: bool) -> Result<Launch> {
        let mut panes: Vec<Listed> = Vec::new();
        for target in targets {
            for pane in Tmux::default().find(target).await? {
                if panes.iter().all(|known| known.id != pane.id) {
                    panes.push(pane);
                }
            }
        }
        Ok(Launch {
            definition: vec![Frozen::json(DEFINITION, &Self { panes, nudges })?],
            ..Launch::new(Kind::Panes, &format!("Panes {}", targets.join(", ")), "panes")
        })
    }

    pub fn load(definition: Definition) -> Result<Self> {
        definition.json(DEFINITION)
    }

    pub async fn run(&self, ctx: &Context) -> Flow {
        let tmux = Tmux { socket: self.panes.first().map(|pane| pane.socket.clone()) };
        let (mut stopwatch, nudge) =
            (Stopwatch::start(ctx.settings.panes.interval), ctx.nudge_text("nudge-pane")?);
        let mut saved: Memory = ctx.last_checkpoint()?.unwrap_or_default();
        // An answer to what an earlier runner saw must not end a pane that has moved on.
        ctx.withdraw_all("")?;
        let watch = |pane| Watch::new(ctx, &tmux, pane, &nudge, self.nudges, &saved.agents);
        let mut watches: Vec<Watch> = self.panes.iter().map(watch).collect();
        loop {
            let listed = ctx.meanwhile(tmux.panes()).await?;
            let now = stopwatch.elapsed();
            for watch in &mut watches {
                ctx.meanwhile(watch.look(&listed, now)).await?;
            }
            watches.retain(Watch::is_open);
            if watches.is_empty() {
                return Ok(());
            }
            let memory = Memory {
                agents: watches.iter().filter_map(Watch::lineage).collect(),
                questions: watches.iter().filter_map(Watch::question).collect(),
            };
            if memory != saved {
                ctx.checkpoint(&memory, memory.questions.clone())?;
                saved = memory;
            }
            ctx.wait(ctx.settings.panes.interval).await?;
        }
    }
}
