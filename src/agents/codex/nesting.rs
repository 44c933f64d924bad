//! Codex runs each command in a bubblewrap of its own. Where that cannot start, it reads nothing and still exits 0.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::agents::{sandbox, setup};
use crate::problem::Problem;
use crate::process::SANDBOX_PROGRAM;
use crate::settings::{Agent, Backend, Sandbox};
use crate::store::event::Isolation;
use crate::text::{decode, one_line};

const BYPASS: &str = "--dangerously-bypass-approvals-and-sandbox";

/// Whether the user has turned Codex's sandbox off.
pub fn is_bypassed(agent: &Agent) -> bool {
    agent.command.iter().any(|word| word == BYPASS || word == "--yolo")
}

/// Tries it in the place where a step would run.
pub fn check(agent: &Agent, project: &Path, setting: Sandbox) -> Result<(), Problem> {
    if !cfg!(target_os = "linux") || is_bypassed(agent) {
        return Ok(());
    }
    let is_nested = matches!(sandbox::isolation(setting), Ok(Isolation::Sandbox));
    let start = |program: &Path| {
        let mut command = if is_nested {
            sandbox::command(&[], project, program).into_std()
        } else {
            Command::new(program)
        };
        command.current_dir(project);
        command
    };
    // Codex is asked only if user namespaces look restricted, since it is far slower to start.
    let trials: [(&str, &[&str]); 2] = [
        (SANDBOX_PROGRAM, &["--unshare-user", "--unshare-net", "--ro-bind", "/", "/"]),
        ("unshare", &["--map-root-user", "--net"]),
    ];
    let trial = trials.into_iter().find_map(|(name, arguments)| Some((which::which(name).ok()?, arguments)));
    let Some((program, arguments)) = trial else { return Ok(()) };
    let mut said = complaint(start(&program).args(arguments));
    if said.is_some() && agent.backend == Backend::Codex {
        let mut codex = start(&setup::program(agent, project)?);
        codex.args(agent.command.iter().skip(1)).envs(&agent.env).args(["sandbox", "--"]);
        // A release that does not know the command proves nothing.
        said = complaint(&mut codex).filter(|said| !said.contains("Usage:"));
    }
    said.map_or(Ok(()), |said| Err(problem(agent, is_nested, &said)))
}

/// What `wrapper` says if it cannot run a shell.
fn complaint(wrapper: &mut Command) -> Option<String> {
    let output = wrapper.args(["/bin/sh", "-c", ":"]).stdin(Stdio::null()).output().ok()?;
    (!output.status.success()).then(|| decode(&output.stderr))
}

pub fn problem(agent: &Agent, is_nested: bool, said: &str) -> Problem {
    let (place, alone) = if is_nested {
        ("inside watchdeck's", "set `sandbox: off` to rely on Codex's alone; ")
    } else {
        ("here", "")
    };
    Problem::new(
        format!(
            "the agent `{}` can run no command: Codex's own sandbox cannot start {place}: {}",
            agent.name,
            one_line(said, 200)
        ),
        format!(
            "allow user namespaces (on Ubuntu, `sysctl kernel.apparmor_restrict_unprivileged_userns=0`); {alone}\
             or do without Codex's, with `type: codex` and `command: [codex, {BYPASS}]`"
        ),
    )
}
