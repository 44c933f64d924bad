//! Codex, run as `codex exec --json` in the sandbox mode that the step's access allows.

mod session;
mod stream;

use std::io::{self, Write};

use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::Command;

use self::stream::Stream;
use super::call::{Call, failure};
use super::conversation::{self, Dialect};
use super::program::Progress;
use super::request::Request;
use crate::formats::Access;
use crate::store::event::{Failure, FailureKind, Usage};

pub async fn run(call: &mut Call) -> Result<(), Failure> {
    let schema = call.request.schema.as_ref().map(schema_file).transpose().map_err(|error| {
        let cause = format!("cannot write the reply's schema to a temporary file: {error}");
        failure(FailureKind::Transient, cause, "check TMPDIR and its free space")
    })?;
    let mut codex = Codex { schema, stream: Stream::default() };
    let ended = conversation::hold(&mut codex, call).await;
    codex.stream.catch_up(call);
    call.prompted = call.transcript.generated() > 0;
    ended
}

/// Not in the call's folder, which the sandbox hides.
fn schema_file(schema: &Value) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::with_prefix("watchdeck-schema-")?;
    file.write_all(schema.to_string().as_bytes())?;
    Ok(file)
}

#[derive(Default)]
pub struct Codex {
    schema: Option<NamedTempFile>,
    stream: Stream,
}

impl Dialect for Codex {
    const NAME: &str = "Codex";

    fn prepare(&mut self, command: &mut Command, call: &Call) {
        // All before `resume`, which keeps none of them.
        command.args(arguments(&call.request));
        if let Some(schema) = &self.schema {
            command.arg("--output-schema").arg(schema.path());
        }
        if let Some(thread) = self.id() {
            command.args(["resume", thread]);
        }
        command.arg("-");
    }

    fn event(&mut self, event: &Value, call: &mut Call) -> Result<Progress, Failure> {
        self.stream.event(event, call)
    }

    fn id(&self) -> Option<&str> {
        self.stream.thread.as_deref()
    }
}

fn arguments(request: &Request) -> Vec<&str> {
    let mut arguments = vec!["exec", "--json", "--skip-git-repo-check", "-c", r#"approval_policy="never""#];
    arguments.extend(["-c", if request.web { r#"web_search="live""# } else { r#"web_search="disabled""# }]);
    arguments.extend_from_slice(match request.access {
        Access::None => &["-s", "read-only", "--disable", "shell_tool"],
        Access::Read => &["-s", "read-only"],
        Access::Write => &["-s", "workspace-write"],
    });
    arguments.extend(request.agent.model.iter().flat_map(|model| ["-m", model]));
    arguments
}

/// Codex counts for the whole thread, and its input includes what was cached.
fn usage(counts: &Value) -> Option<Usage> {
    let [cache_read, cache_write] =
        ["cached_input_tokens", "cache_write_input_tokens"].map(|name| counts[name].as_u64().unwrap_or(0));
    Some(Usage {
        input: counts["input_tokens"].as_u64()?.saturating_sub(cache_read).saturating_sub(cache_write),
        cache_read,
        cache_write,
        output: counts["output_tokens"].as_u64()?,
        ..Usage::default()
    })
}
