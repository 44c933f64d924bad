//! Running a shell command of the user's, such as a gate, as a job.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::files::end_of;
use super::interrupt::Interrupt;
use super::scope::Scope;
use crate::agents::{Job, Secrets, Work};
use crate::formats::Access;
use crate::store::event::FailureKind;
use crate::store::folder::OUTPUT;
use crate::text::{decode, inert};
use crate::workspace::Workdir;

const ROLE: &str = "gate";
const TAIL_BYTES: u64 = 6_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandResult {
    /// Why it did not succeed.
    pub failure: Option<String>,
    /// The end of its output.
    pub tail: String,
}

impl Scope {
    /// Runs `command` in the worktree, or else in the project, within `step_timeout`.
    /// Nothing is recorded, so it belongs inside an effect.
    pub async fn command(
        &self,
        key: &str,
        command: &str,
        worktree: Option<Workdir>,
    ) -> Result<CommandResult, Interrupt> {
        let run = &self.run;
        // To a shell the mask is a pattern, so the command could pass without checking what was meant.
        if command.contains(Secrets::MASK) {
            let failure = format!("was not run: it holds `{}` in place of a secret", Secrets::MASK);
            return Ok(CommandResult {
                failure: Some(failure),
                tail: format!("$ {}", inert(&run.redact(command))),
            });
        }
        if run.is_instructed(&self.full_name(key)) {
            return Err(Interrupt::instructed());
        }
        let folder = format!(".run/shell/{}", self.full_name(key));
        run.clear_call_dir(&folder)?;
        let job = Job {
            // In the project it is the operator's own command on their own files, with no agent's work to be kept from them.
            is_sandboxed: run.is_sandboxed() && worktree.is_some(),
            access: Access::Write,
            worktree: worktree.clone(),
            ..run.job(self.full_name(key), ROLE, Work::Command(command.to_owned()), &folder)
        };
        let failure = run.execute(job).await?.reply.err();
        match failure.as_ref().map(|failure| failure.kind) {
            Some(FailureKind::Cancelled) => return Err(run.cancelled_job(&self.full_name(key))),
            Some(_) => run.ensure_room(worktree.as_ref())?,
            None => {}
        }
        let tail = tail(&run.folder.join(self.command_log(key))).unwrap_or_default();
        Ok(CommandResult { failure: failure.map(|failure| failure.cause), tail })
    }

    /// The name, from the run folder, of the file that `command` streams into.
    pub fn command_log(&self, key: &str) -> String {
        format!(".run/shell/{}/{OUTPUT}", self.full_name(key))
    }
}

fn tail(path: &Path) -> std::io::Result<String> {
    let (bytes, is_cut) = end_of(path, TAIL_BYTES)?;
    Ok(format!("{}{}", if is_cut { "[…]" } else { "" }, inert(&decode(&bytes)).trim_end()))
}
