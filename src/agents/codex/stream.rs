//! Reads the events of `codex exec --json`.

use serde_json::Value;

use super::nesting;
use super::session::Session;
use crate::agents::call::{Call, cut_off, failure, failure_from};
use crate::agents::json_lines::{items, text};
use crate::agents::login::Login;
use crate::agents::program::Progress;
use crate::agents::transcript::Channel;
use crate::agents::{conversation, refusal, reset};
use crate::store::event::{Failure, FailureKind};

const LOG_IN: &str = "run `codex login`, or correct the key that Codex is given";
/// With no network Codex waits for ever. This many notices in a row take it about 25 seconds.
const NETWORK_WAITS: u32 = 3;

#[derive(Default)]
pub struct Stream {
    pub thread: Option<String>,
    session: Session,
    /// Its deadline does not apply: Codex says nothing while the model thinks.
    login: Login,
    network_waits: u32,
    has_run_commands: bool,
    /// The turn's own count is in, and is the last word.
    counted: bool,
}

impl Stream {
    pub fn event(&mut self, event: &Value, call: &mut Call) -> Result<Progress, Failure> {
        let item = &event["item"];
        match text(&event["type"]) {
            "thread.started" => {
                self.thread = conversation::id(&event["thread_id"]);
                self.login = Login::default();
            }
            "turn.started" => call.final_text = None,
            "item.started" => {
                self.heard_model();
                started(item, call)?;
                let before = call.usage;
                self.catch_up(call);
                if call.usage != before {
                    call.report_usage();
                }
            }
            "item.completed" => {
                if item["type"] != "error" {
                    self.heard_model();
                }
                completed(item, call)?;
                self.check_sandbox(item, call)?;
            }
            "error" => self.notice(text(&event["message"]), call)?,
            "turn.failed" => return Err(failed(text(&event["error"]["message"]), call)),
            "turn.completed" => {
                self.heard_model();
                self.catch_up(call);
                call.usage = super::usage(&event["usage"]).or(call.usage);
                self.counted = true;
            }
            _ => {}
        }
        Ok(if self.counted { Progress::Answered } else { Progress::Working })
    }

    pub fn catch_up(&mut self, call: &mut Call) {
        if let Some(thread) = self.thread.as_ref().filter(|_| !self.counted) {
            self.session.catch_up(thread, call);
        }
    }

    fn heard_model(&mut self) {
        self.network_waits = 0;
        self.login.accepted();
    }

    /// For a sandbox that the launch could not try. Once one command has run, such an error is the project's own.
    fn check_sandbox(&mut self, item: &Value, call: &Call) -> Result<(), Failure> {
        if item["type"] != "command_execution" || std::mem::replace(&mut self.has_run_commands, true) {
            return Ok(());
        }
        let said = text(&item["aggregated_output"]);
        if item["exit_code"] != 0 && said.starts_with("bwrap: ") && !text(&item["command"]).contains("bwrap")
        {
            let problem = nesting::problem(
                &call.request.agent,
                call.request.mounts.is_some(),
                &call.transcript.excerpt(said, 200),
            );
            return Err(failure_from(FailureKind::Agent, problem));
        }
        Ok(())
    }

    /// Codex goes on after a notice, even where that is hopeless.
    fn notice(&mut self, message: &str, call: &mut Call) -> Result<(), Failure> {
        call.transcript.note(message)?;
        self.network_waits += u32::from(message.contains("waiting for network"));
        if self.network_waits >= NETWORK_WAITS {
            let cause = format!("Codex cannot reach its server: {message}");
            return Err(failure(FailureKind::Transient, cause, "check the network, then resume the run"));
        }
        if status(message) == Some(401) { self.login.refused(failed(message, call)) } else { Ok(()) }
    }
}

fn started(item: &Value, call: &mut Call) -> Result<(), Failure> {
    match text(&item["type"]) {
        "command_execution" => call.transcript.note(&format!("> Shell {}", text(&item["command"]))),
        "mcp_tool_call" => {
            call.transcript.note(&format!("> {} {}", text(&item["server"]), text(&item["tool"])))
        }
        _ => Ok(()),
    }
}

fn completed(item: &Value, call: &mut Call) -> Result<(), Failure> {
    let mut say = |channel| {
        call.transcript.new_paragraph(channel)?;
        call.transcript.write(channel, text(&item["text"]).as_bytes())
    };
    match text(&item["type"]) {
        "agent_message" => {
            say(Channel::Text)?;
            call.final_text = Some(text(&item["text"]).to_owned());
        }
        "reasoning" => say(Channel::Reasoning)?,
        "web_search" => call.transcript.note(&format!("> Search {}", text(&item["query"])))?,
        "error" => call.transcript.note(text(&item["message"]))?,
        "file_change" => {
            for change in items(&item["changes"]) {
                call.transcript.note(&format!("> Edit {}", text(&change["path"])))?;
            }
        }
        _ => {}
    }
    if item["status"] == "failed" {
        let last_words = text(&item["aggregated_output"]).trim_end().lines().next_back();
        call.transcript.note(&format!("Failed: {}", last_words.unwrap_or(text(&item["type"]))))?;
    }
    Ok(())
}

/// Codex gives its errors as words, with no code.
fn failed(message: &str, call: &mut Call) -> Failure {
    if message.contains("max_output_tokens") && message.contains("Incomplete response") {
        return cut_off(FailureKind::Transient);
    }
    let status = match message {
        _ if message.starts_with("Missing environment variable") => Some(401),
        _ if message.contains("sign in again") => Some(401),
        _ if message.starts_with("Quota exceeded") || message.starts_with("To use Codex with") => Some(402),
        _ => status(message),
    };
    let failure = refusal::classify(status, message, format!("Codex failed: {message}"), LOG_IN);
    if failure.kind == FailureKind::UsageLimit {
        call.retry_after = reset::stated_by(&call.request.agent, message);
    }
    failure
}

/// From `unexpected status 401 Unauthorized`, `last status: 429`, or a server's body with `"status":400`.
fn status(message: &str) -> Option<u16> {
    let (_, rest) = message.split_once("status")?;
    rest.trim_start_matches(['"', ':', ' ']).get(..3)?.parse().ok()
}
