//! This very program, started again: as a runner, an agent of the demo, or a command that the console gives.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use crate::text::decode;

/// Ask first at start-up. Once an upgrade has replaced the file, Linux names it `watchdeck (deleted)`.
pub fn program() -> &'static Path {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
        std::env::current_exe().and_then(std::path::absolute).unwrap_or_else(|_| "watchdeck".into())
    });
    &PROGRAM
}

/// In a group of its own, so that closing the terminal does not cut a launch short.
pub fn command(project: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(program());
    command.arg("-C").arg(project).args(arguments).process_group(0);
    command
}

/// Runs a command of its own in `project`: what that printed, or else its complaint.
pub fn run(project: &Path, arguments: &[impl AsRef<str>], input: &str) -> Result<String, String> {
    let arguments: Vec<&str> = arguments.iter().map(AsRef::as_ref).collect();
    let mut command = command(project, &arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = command.spawn().and_then(|mut child| {
        // A child that refuses before it reads says why on stderr.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    });
    let output = output.map_err(|error| format!("cannot start {}: {error}", program().display()))?;
    match decode(&output.stderr).trim() {
        _ if output.status.success() => Ok(decode(&output.stdout).trim_end_matches('\n').to_owned()),
        "" => Err(format!("`watchdeck {}` ended with {}", arguments.join(" "), output.status)),
        complaint => Err(complaint.trim_start_matches("error: ").to_owned()),
    }
}
