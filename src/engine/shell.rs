//! Running a shell command of the user's, such as a gate, under the same supervision as an agent.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::context::Context;
use super::files::end_of;
use super::halt::Flow;
use super::step::Step;
use crate::agents::Secrets;
use crate::formats::Access;
use crate::settings::{Agent, Backend};
use crate::store::event::FailureKind;
use crate::store::folder::OUTPUT;
use crate::text::{decode, inert};

/// Shows the command, then runs it with both of its streams in one.
const LAUNCHER: &str = r#"printf '$ %s\n' "$0"; exec /bin/sh -c "$0" 2>&1"#;
pub(super) const GATE_ROLE: &str = "gate";
const TAIL_BYTES: u64 = 6_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ran {
    /// Why it did not succeed.
    pub failure: Option<String>,
    /// The end of its output.
    pub tail: String,
}

impl Context {
    /// The name, from the run folder, of the file that `shell` streams into.
    pub fn shell_log(key: &str) -> String {
        format!(".run/shell/{key}/{OUTPUT}")
    }

    /// Runs `command` in the worktree `workdir`, or else in the project, within `step_timeout`.
    /// Nothing is recorded, so it belongs inside an action.
    pub async fn shell(&self, key: &str, command: &str, workdir: Option<&Path>) -> Flow<Ran> {
        // To a shell the mask is a pattern, so the command could pass without checking what was meant.
        if command.contains(Secrets::MASK) {
            let failure = format!("was not run: it holds `{}` in place of a secret", Secrets::MASK);
            return Ok(Ran { failure: Some(failure), tail: format!("$ {}", inert(&self.redact(command))) });
        }
        let mut shell = Agent::new("shell", Backend::Command);
        shell.command = ["/bin/sh", "-c", LAUNCHER, command].map(str::to_owned).into();

        let step = Step {
            key: key.to_owned(),
            role: GATE_ROLE.to_owned(),
            access: Access::Write,
            workdir: workdir.map(Path::to_owned),
            ..Step::default()
        };
        let folder = format!(".run/shell/{key}");
        self.write_prompt(&folder, "")?;
        let mut request = self.request(&step, &shell, None, 1, &folder).await?;
        // In the project it is the operator's own command on their own files, with no agent's work to be kept from them.
        request.mounts = request.mounts.filter(|_| workdir.is_some());
        let failure = self.execute(request).await?.reply.err();
        if failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::Cancelled) {
            return Err(self.cancelled());
        }
        if failure.is_some() {
            self.ensure_room(workdir)?;
        }
        let failure =
            failure.map(|failure| failure.cause.replacen("`sh` ", "", 1).replacen("the agent ", "", 1));
        Ok(Ran { failure, tail: tail(&self.folder.join(Self::shell_log(key))).unwrap_or_default() })
    }
}

fn tail(path: &Path) -> std::io::Result<String> {
    let (bytes, is_cut) = end_of(path, TAIL_BYTES)?;
    Ok(format!("{}{}", if is_cut { "[…]" } else { "" }, inert(&decode(&bytes)).trim_end()))
}
