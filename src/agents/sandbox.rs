//! Bubblewrap around an agent or a gate. It guards against groupthink and accidents, not against a hostile agent:
//! all but the listed folders, and the network, are as the user has them.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use crate::problem::{Problem, ProblemKind, Result};
use crate::process::SANDBOX_PROGRAM;
use crate::settings::Sandbox;
use crate::store::event::Isolation;
use crate::text::{decode, one_line};

const EVERYTHING: [&str; 3] = ["--dev-bind", "/", "/"];
const OWN_PROCESSES: [&str; 4] = ["--unshare-pid", "--proc", "/proc", "--die-with-parent"];

/// A later one wins over an earlier one that holds it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mount {
    ReadOnly(PathBuf),
    Hidden(PathBuf),
    /// A file, at a path that has no link in it.
    Emptied(PathBuf),
    Writable(PathBuf),
    /// Read-only, at a path that has no link in it.
    Placed {
        from: PathBuf,
        at: PathBuf,
    },
}

/// The level that `setting` comes to on this machine.
pub fn isolation(setting: Sandbox) -> Result<Isolation> {
    match (setting != Sandbox::Off).then(obstacle) {
        Some(None) => Ok(Isolation::Sandbox),
        Some(Some(Problem { cause, next, .. })) if setting == Sandbox::Required => {
            ProblemKind::Unavailable.refuse(format!("`sandbox: required` cannot be met: {cause}"), next)
        }
        _ => Ok(Isolation::Prompt),
    }
}

/// Why there can be no sandbox here, found by trying one once.
pub fn obstacle() -> Option<Problem> {
    static FOUND: LazyLock<Option<Problem>> = LazyLock::new(try_sandbox);
    FOUND.clone()
}

fn try_sandbox() -> Option<Problem> {
    if !cfg!(target_os = "linux") {
        return Some(Problem::new(
            "the sandbox needs Linux",
            "run watchdeck in a Linux machine or container",
        ));
    }
    let mut trial = std::process::Command::new(SANDBOX_PROGRAM);
    trial.args(EVERYTHING).args(OWN_PROCESSES).args(["/bin/sh", "-c", ":"]).stdin(Stdio::null());
    match trial.output() {
        Ok(output) if output.status.success() => None,
        Ok(output) => Some(Problem::new(
            format!("bubblewrap does not work here: {}", one_line(&decode(&output.stderr), 200)),
            "allow unprivileged user namespaces",
        )),
        Err(_) => Some(Problem::new("bubblewrap is not installed", "install the package `bubblewrap`")),
    }
}

/// A command that runs `program` in `workdir` with those of `mounts` that exist.
pub(super) fn command(mounts: &[Mount], workdir: &Path, program: &Path) -> Command {
    // Found on the runner's PATH, since the agent may be given another.
    let mut command = Command::new(which::which(SANDBOX_PROGRAM).unwrap_or_else(|_| SANDBOX_PROGRAM.into()));
    command.args(EVERYTHING);
    for mount in mounts {
        let (flag, path, times) = match mount {
            Mount::ReadOnly(path) => ("--ro-bind", path, 2),
            Mount::Hidden(path) => ("--tmpfs", path, 1),
            Mount::Writable(path) => ("--bind", path, 2),
            Mount::Emptied(file) => {
                command.args(["--dev-bind", "/dev/null"]).arg(file);
                continue;
            }
            Mount::Placed { from, at } => {
                command.arg("--ro-bind-try").arg(from).arg(at);
                continue;
            }
        };
        // Bubblewrap cannot mount through a symbolic link.
        if let Ok(path) = path.canonicalize() {
            command.arg(flag).args(std::iter::repeat_n(OsString::from(path), times));
        }
    }
    command.args(OWN_PROCESSES).arg("--chdir").arg(workdir).arg("--").arg(program);
    command
}
