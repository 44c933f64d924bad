//! What an agent's descendants are doing. The agent's own CPU time never counts: an idle one ticks too.

use std::path::Path;
use std::time::Duration;

use super::table::{self, Process};
use super::{MARKER, SANDBOX_PROGRAM, canonical_digest, digest, with_relatives};

/// The CPU time of all that the agent of a call has started.
pub fn cpu_of_call(run_dir: &Path, call_dir: &Path) -> Duration {
    let entry = format!("{MARKER}={}{}", canonical_digest(run_dir), digest(call_dir));
    let mut members =
        with_relatives(&table::all(), |process| table::has_variable(process.id, entry.as_bytes()));
    members.sort_by_key(|member| (member.started, member.id));
    let agent = members.iter().find(|member| !table::is_named(member.id, SANDBOX_PROGRAM));
    agent.map_or(Duration::ZERO, |agent| cpu_without(agent.id, &members))
}

/// The CPU time of all that the process `agent` has started.
pub fn cpu_below(agent: i32) -> Duration {
    cpu_without(agent, &with_relatives(&table::all(), |process| process.id == agent))
}

/// The process that leads the foreground of the terminal of the process `id`.
pub fn foreground(id: i32) -> Option<Process> {
    let process = table::find(id)?;
    table::find(process.foreground).or(Some(process)).filter(|front| !front.is_zombie)
}

/// Waiting for a core counts too: a build on a crowded machine gets little time, but is at work.
fn cpu_without(agent: i32, members: &[Process]) -> Duration {
    let own = members
        .iter()
        .filter(|member| member.id != agent)
        .map(|member| member.cpu + table::queued(member.id));
    own.chain(members.iter().map(|member| member.reaped_cpu)).sum()
}
