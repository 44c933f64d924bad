//! Following `doctor --gates`. It has a process of its own, as every runner does.

use std::io::{BufRead, BufReader, PipeReader};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;

use crate::itself;
use crate::service::GateCheck;
use crate::store::event::State;

/// The check goes on until the other end is closed.
#[derive(Debug)]
pub struct Stdin(pub PipeReader);

impl PartialEq for Stdin {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_raw_fd() == other.0.as_raw_fd()
    }
}

/// Gives the last report, and the earlier ones to `progress`.
pub fn check_gates(
    project: &Path,
    stdin: Stdin,
    mut progress: impl FnMut(GateCheck),
) -> Result<GateCheck, String> {
    let mut command = itself::command(project, &["doctor", "--gates", "--json", "--stream"]);
    let started = command.stdin(stdin.0).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child =
        started.map_err(|error| format!("cannot start {}: {error}", itself::program().display()))?;
    let mut last = None;
    for line in
        child.stdout.take().into_iter().flat_map(|out| BufReader::new(out).lines().map_while(Result::ok))
    {
        match serde_json::from_str::<GateCheck>(&line) {
            Ok(check) if check.state == State::Running => progress(check),
            Ok(check) => last = Some(Ok(check)),
            Err(_) => last = complaint(&line).map(Err).or(last),
        }
    }
    let _ = child.wait();
    last.unwrap_or_else(|| Err("The check was ended before it had a result.".to_owned()))
}

fn complaint(line: &str) -> Option<String> {
    let json: Value = serde_json::from_str(line).ok()?;
    let words = |problem: &Value| {
        Some(format!("{}\n  next: {}", problem["message"].as_str()?, problem["next"].as_str()?))
    };
    Some(json["error"]["problems"].as_array()?.iter().filter_map(words).collect::<Vec<_>>().join("\n"))
}
