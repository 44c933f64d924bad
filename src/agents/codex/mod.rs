//! Codex, run as `codex exec --json` in the sandbox mode that the step's access allows.

mod config;
pub mod nesting;
mod session;
mod stream;

use std::io::{self, Write};

use serde_json::Value;
use tempfile::NamedTempFile;
use tokio::process::Command;

pub use self::config::Config;
use self::stream::Stream;
use super::call::{Call, failure, failure_from};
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
    let config = Config::read(&call.request.agent, &call.request.workdir);
    if call.request.access == Access::Write {
        config
            .check_writer(&call.request.agent)
            .map_err(|problem| failure_from(FailureKind::Agent, problem))?;
    }
    let mut codex = Codex { arguments: arguments(&call.request, &config), schema, stream: Stream::default() };
    let ended = conversation::hold(&mut codex, call.request.prompt.to_string(), call).await;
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
    arguments: Vec<String>,
    schema: Option<NamedTempFile>,
    stream: Stream,
}

impl Dialect for Codex {
    const NAME: &str = "Codex";

    fn prepare(&mut self, command: &mut Command, _: &Call) {
        // All before `resume`, which keeps none of them.
        command.args(&self.arguments);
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

fn arguments(request: &Request, config: &Config) -> Vec<String> {
    let mut arguments = vec!["exec", "--json", "--skip-git-repo-check", "-c", r#"approval_policy="never""#];
    // Connectors act on the user's accounts from outside any sandbox, and memories pass from one step to another.
    arguments.extend(["--disable", "apps", "-c", "features.memories=false"]);
    match request.web {
        false => arguments.extend(["-c", r#"web_search="disabled""#]),
        true if config.decides_web_search() => {}
        true => arguments.extend(["-c", r#"web_search="live""#]),
    }
    let read_only = config.read_only_profile().map(|profile| format!("permissions.watchdeck={profile}"));
    match (config.may_write(request), &read_only) {
        _ if nesting::is_bypassed(&request.agent) => {}
        (true, _) if config.profile().is_some() => {}
        (true, _) => arguments.extend(["-s", "workspace-write"]),
        (false, Some(profile)) => {
            arguments.extend(["-c", profile, "-c", r#"default_permissions="watchdeck""#])
        }
        (false, None) => arguments.extend(["-s", "read-only"]),
    }
    if request.access == Access::None {
        arguments.extend(["--disable", "shell_tool"]);
    }
    let effort = request.effort.as_ref().map(|effort| format!("model_reasoning_effort=\"{effort}\""));
    arguments.extend(effort.iter().flat_map(|effort| ["-c", effort]));
    arguments.extend(request.agent.model.iter().flat_map(|model| ["-m", model]));
    arguments.into_iter().map(str::to_owned).collect()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::{Agent, Backend};

    #[test]
    fn commands_may_write_unless_the_user_keeps_codex_read_only() {
        let home = tempfile::tempdir().unwrap();
        let env = [("CODEX_HOME".to_owned(), home.path().display().to_string())].into();
        let agent = Agent { env, ..Agent::new("codex", Backend::Codex) };
        let request = Request { access: Access::Run, ..Request::in_folder(home.path(), agent) };
        for (own, mode) in [("", "-s workspace-write"), ("sandbox_mode = 'read-only'", "-s read-only")] {
            std::fs::write(home.path().join("config.toml"), own).unwrap();
            let config = Config::read(&request.agent, home.path());
            assert!(arguments(&request, &config).join(" ").ends_with(mode), "{own}");
        }
    }
}
