//! Finds and ends everything that a call or a run started, however it detached itself.
//!
//! A process belongs to a call if it carries the call's marker in its environment, or descends from one that
//! does, or shares such a one's process group. On Linux the runner also adopts orphans, which catches those that
//! shed all three. It tells them from its other children by their process group, so any child that is not
//! started here must stay in the runner's group.

pub mod awake;
mod lineage;
mod table;
mod usage;

use std::collections::{BTreeSet, HashSet};
use std::io;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process_group, waitpid};
use sha2::{Digest, Sha256};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

pub use self::lineage::{NOTIFY, is_inside_step_of, mark_steps, runner_of};
pub use self::table::{Process, arguments, is_any_in};
pub use self::usage::{cpu_below, cpu_of_call, foreground};

pub const SANDBOX_PROGRAM: &str = "bwrap";
pub const STEP: &str = "WATCHDECK_STEP";

/// Its value is a digest of the run's folder followed by one of the call's.
const MARKER: &str = "WATCHDECK_CALL";
const DIGEST_BYTES: usize = 12;
/// From asking a process to leave to killing it.
const GRACE: Duration = Duration::from_secs(1);
/// A process that outlives SIGKILL this long is stuck in the kernel, and will run no more code.
const KILL_WAIT: Duration = Duration::from_secs(10);

/// The first process of each call in progress.
static LEADERS: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());
/// Not from `getpgrp`, whose type cannot hold the 0 of a group led from outside a container.
static OWN_GROUP: LazyLock<i32> =
    LazyLock::new(|| table::find(getpid().as_raw_pid()).map_or(0, |own| own.group));
static ADOPTING: OnceLock<bool> = OnceLock::new();

fn leaders() -> MutexGuard<'static, BTreeSet<i32>> {
    LEADERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// All the processes of one call.
pub struct ProcessTree {
    leader: Leader,
    marker: String,
}

impl ProcessTree {
    pub fn start(command: &mut Command, run_dir: &Path, call_dir: &Path) -> io::Result<(Child, Self)> {
        ADOPTING.get_or_init(start_adopting);
        let marker = canonical_digest(run_dir) + &digest(call_dir);
        lineage::mark(command);
        let (child, leader) = start_apart(command.env(MARKER, &marker))?;
        Ok((child, Self { leader, marker }))
    }

    /// Returns once none is left. `reaped` says that the first process has exited and was waited for.
    pub async fn end(&self, reaped: bool) {
        // The sandbox leaves a dead one, which is not worth a search.
        reap_orphans();
        // Whatever outlives the first process is an orphan or descends from one.
        if reaped && is_adopting() && orphans().is_empty() {
            return;
        }
        end_all(&self.marker, |processes| {
            let id_is_reused = reaped && processes.iter().any(|process| process.id == self.leader.0);
            let group = processes.iter().filter(|process| process.group == self.leader.0 && !id_is_reused);
            group.copied().chain(self.strays()).collect()
        })
        .await;
    }

    /// The unmarked orphans that no other call still at work can have started. The rest wait for its end.
    fn strays(&self) -> Vec<Process> {
        let mut others = leaders().clone();
        others.remove(&self.leader.0);
        let at_work = others.iter().filter_map(|&id| table::find(id)).filter(|leader| !leader.is_zombie);
        let first_start = at_work.map(|leader| leader.started).min();
        let of_this_run = format!("{MARKER}={}", &self.marker[..2 * DIGEST_BYTES]);
        let mut orphans = orphans();
        orphans.retain(|orphan| {
            let has_owner =
                others.contains(&orphan.group) || table::has_variable(orphan.id, of_this_run.as_bytes());
            !has_owner && first_start.is_none_or(|first| orphan.started < first)
        });
        orphans
    }
}

/// A child that leads a process group. While this lives it is not taken for an orphan.
pub struct Leader(i32);

impl Drop for Leader {
    fn drop(&mut self) {
        leaders().remove(&self.0);
    }
}

/// Starts a child in a group of its own, where Ctrl-C in the runner's terminal does not reach it.
pub fn start_apart(command: &mut Command) -> io::Result<(Child, Leader)> {
    let mut leaders = leaders();
    let child = command.process_group(0).spawn()?;
    let leader = child.id().unwrap_or_default().cast_signed();
    leaders.insert(leader);
    Ok((child, Leader(leader)))
}

/// Ends every process that a step of the run started, and returns once they are gone.
pub async fn end_leftovers(run_dir: &Path) {
    end_all(&canonical_digest(run_dir), |_| if leaders().is_empty() { orphans() } else { Vec::new() }).await;
}

pub fn is_alive(id: i32) -> bool {
    !table::is_killed(id) && table::find(id).is_some_and(|process| !process.is_zombie)
}

/// Asks git, tmux and the other children that lead a group to leave. They tidy up first, which a kill would not let them.
pub fn terminate_leaders() {
    for group in leaders().iter().filter_map(|&id| Pid::from_raw(id)) {
        // An error means that it is gone already.
        let _ = kill_process_group(group, Signal::TERM).and(kill_process_group(group, Signal::CONT));
    }
}

fn canonical_digest(folder: &Path) -> String {
    digest(folder.canonicalize().as_deref().unwrap_or(folder))
}

fn digest(path: &Path) -> String {
    hex::encode(&Sha256::digest(path.as_os_str().as_encoded_bytes())[..DIGEST_BYTES])
}

/// Ends the processes whose marker starts with `marker`, those that `more` picks, and the relatives of both.
async fn end_all(marker: &str, more: impl Fn(&[Process]) -> Vec<Process>) {
    let entry = format!("{MARKER}={marker}");
    let began = Instant::now();
    // Remembered, because ending a parent cuts the link to its children.
    let mut known = HashSet::new();
    let mut was_empty = true;
    while began.elapsed() < KILL_WAIT {
        let processes = table::all();
        let picked = more(&processes);
        let members = with_relatives(&processes, |process| {
            known.contains(&process.identity())
                || picked.iter().any(|one| one.identity() == process.identity())
                || table::has_variable(process.id, entry.as_bytes())
        });
        let mut is_empty = true;
        for member in members.iter().filter(|member| !member.is_zombie) {
            // The sandbox would take the agent with it at once, leaving it no time to tidy up.
            if known.insert(member.identity()) && !table::is_named(member.id, SANDBOX_PROGRAM) {
                member.signal(Signal::TERM);
            }
            // A stopped process must run to hear that it should leave.
            is_empty &= !member.signal(if began.elapsed() < GRACE { Signal::CONT } else { Signal::KILL });
        }
        // A process may fork and exit between being listed and being looked at, so look twice.
        if is_empty && was_empty {
            break;
        }
        was_empty = is_empty;
        if !is_empty {
            tokio::time::sleep((began.elapsed() / 2).min(Duration::from_millis(100))).await;
        }
    }
    reap_orphans();
}

/// The chosen processes, their descendants and the groups that they made; never this process.
fn with_relatives(processes: &[Process], chosen: impl Fn(&Process) -> bool) -> Vec<Process> {
    let (own_id, own_group) = (getpid().as_raw_pid(), *OWN_GROUP);
    let existing: HashSet<i32> = processes.iter().filter(|one| !one.is_zombie).map(|one| one.id).collect();
    let others = processes.iter().copied().filter(|process| process.id != own_id);
    let (mut members, mut rest): (Vec<Process>, Vec<Process>) = others.partition(chosen);
    let mut next = 0;
    while let Some(&member) = members.get(next) {
        let owns_group = member.group > 1
            && member.group != own_group
            && (member.group == member.id || !existing.contains(&member.group));
        members.extend(
            rest.extract_if(.., |one| one.parent == member.id || (owns_group && one.group == member.group)),
        );
        next += 1;
    }
    members
}

fn is_adopting() -> bool {
    ADOPTING.get() == Some(&true)
}

/// An adopted process must be reaped when it exits, or its own family would see it live on.
fn start_adopting() -> bool {
    let Ok(mut exits) = signal(SignalKind::child()) else { return false };
    tokio::spawn(async move {
        while exits.recv().await.is_some() {
            reap_orphans();
        }
    });
    table::adopt_orphans()
}

fn orphans() -> Vec<Process> {
    if !is_adopting() {
        return Vec::new();
    }
    let leaders = leaders();
    let children = table::children().into_iter().filter(|id| !leaders.contains(id));
    children.filter_map(table::find).filter(|child| child.group != *OWN_GROUP).collect()
}

fn reap_orphans() {
    for id in orphans().iter().filter(|orphan| orphan.is_zombie).filter_map(|orphan| Pid::from_raw(orphan.id))
    {
        // An error means that it is gone already.
        let _ = waitpid(Some(id), WaitOptions::NOHANG);
    }
}
