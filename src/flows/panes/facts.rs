//! What a run that watches panes tells the operator.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::store::event::Stall;
use crate::store::view::{View, word};
use crate::store::workflow_fact::WorkflowFact;

/// A watched tmux pane as it last read. Told again whenever it reads differently.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pane {
    /// tmux's own, such as `%3`: the target for `tmux -S SOCKET switch-client -t ID`.
    pub id: String,
    /// The path of its server's socket.
    pub socket: String,
    /// As people name it: `work:1.0`.
    pub name: String,
    /// The program in its foreground.
    pub command: String,
    pub state: PaneState,
    /// Why it reads so, in a few words. Often empty while it is active.
    pub detail: String,
    /// When it came into this state.
    pub since: Timestamp,
    /// Its last few lines, inert and redacted. While nothing else changes they are renewed once a minute at most.
    pub preview: Vec<String>,
    /// Only while it is on the ladder.
    pub stall: Option<Stall>,
    /// The latest burst of keywords, such as `3 × error`, and when it was seen.
    pub burst: Option<(Timestamp, String)>,
    /// The key of the question about it that is open, for `View::question_for`.
    pub question: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PaneState {
    #[default]
    Active,
    /// For an answer, a command or the end of a rate limit.
    Waiting,
    Stale,
    /// Its agent, or the process that started that, has gone.
    Orphaned,
    /// The pane itself has gone, and is watched no more.
    Closed,
}

impl WorkflowFact for Pane {
    const KIND: &str = "pane";
}

/// Those that have not closed.
pub fn watched(view: &View) -> impl Iterator<Item = &Pane> {
    view.facts_of::<Pane>().filter(|pane| pane.state != PaneState::Closed)
}

pub(super) fn pane_line(pane: &Pane, at: Timestamp) -> String {
    let detail = if pane.detail.is_empty() { String::new() } else { format!(": {}", pane.detail) };
    let rung = pane
        .stall
        .as_ref()
        .map_or(String::new(), |stall| format!("; {}: {}", word(stall.rung), stall.detail));
    let burst = pane.burst.as_ref().filter(|(seen, _)| at.duration_since(*seen).as_secs() < 1);
    let burst = burst.map_or(String::new(), |(_, words)| format!("; printed {words}"));
    format!("· {} {} is {}{detail}{rung}{burst}", pane.id, pane.name, word(pane.state))
}
