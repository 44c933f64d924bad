//! Reads Claude Code's stream-json.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::agents::call::{Call, cut_off, failure, refused};
use crate::agents::json_lines::{items, text};
use crate::agents::login::Login;
use crate::agents::program::Progress;
use crate::agents::transcript::Channel;
use crate::agents::{conversation, refusal, reset};
use crate::store::event::{Failure, FailureKind, Usage};

const LOG_IN: &str = "run `claude` and log in, or correct ANTHROPIC_API_KEY";
const TOKEN_LIMITS: &[&str] = &["max_tokens", "model_context_window_exceeded"];
/// The input fields that say best what a tool is used on.
const SUBJECTS: &[&str] = &["command", "file_path", "notebook_path", "pattern", "url", "query"];

#[derive(Default)]
pub struct Stream {
    pub session: Option<String>,
    /// The current block came as deltas, so its whole copy is a repeat.
    block_streamed: bool,
    pub login: Login,
    /// The current message has more than thinking in it.
    has_text: bool,
    /// Text stopped at the token limit. The program then asks for the rest, and its result is that rest alone.
    truncated: bool,
    /// Why the latest message stopped.
    stop_reason: String,
    /// The commands in the background. As each ends, the program goes on and gives another result.
    tasks: BTreeSet<String>,
    answered: bool,
    /// The program's own name for the latest API error.
    error: String,
    /// The limit that the server last said is spent, with no extra usage to go on with.
    spent_limit: Option<Value>,
}

impl Stream {
    /// Forgets where the interrupted process was.
    pub fn resume(&mut self) {
        *self = Self { session: self.session.take(), ..Self::default() };
    }

    pub fn event(&mut self, event: &Value, call: &mut Call) -> Result<Progress, Failure> {
        let task = || text(&event["task_id"]).to_owned();
        let kind = (text(&event["type"]), text(&event["subtype"]));
        if matches!(kind, ("system", "init") | ("stream_event" | "assistant", _)) {
            self.answered = false;
        }
        match kind {
            ("system", "init") => {
                name_model(&event["model"], call);
                self.session = conversation::id(&event["session_id"]);
            }
            ("system", "api_retry") => self.retry(event, call)?,
            ("system", "task_started") if event["is_backgrounded"] != false => {
                self.tasks.insert(task());
            }
            ("system", "task_notification") => {
                self.tasks.remove(&task());
            }
            ("system", "background_tasks_changed") => {
                self.tasks = items(&event["tasks"]).map(|task| text(&task["task_id"]).to_owned()).collect();
            }
            ("stream_event", _) => self.partial(&event["event"], call)?,
            ("assistant", _) if event["error"].is_string() => {
                text(&event["error"]).clone_into(&mut self.error)
            }
            ("assistant", _) => self.message(&event["message"], call)?,
            ("user", _) => {
                self.has_text = false;
                for block in items(&event["message"]["content"]).filter(|block| block["is_error"] == true) {
                    call.transcript.note(&format!("Failed: {}", text(&block["content"])))?;
                }
            }
            ("rate_limit_event", _) => {
                self.spent_limit = event
                    .get("rate_limit_info")
                    .filter(|limit| limit["status"] == "rejected" && limit["isUsingOverage"] != true)
                    .cloned();
            }
            ("result", _) => {
                self.result(event, call)?;
                self.answered = self.tasks.is_empty();
                if !self.answered {
                    call.transcript.note("Waiting for a command in the background.")?;
                }
            }
            _ => {}
        }
        Ok(if self.answered { Progress::Answered } else { Progress::Working })
    }

    fn retry(&mut self, event: &Value, call: &mut Call) -> Result<(), Failure> {
        let error = text(&event["error"]);
        call.transcript.note(&format!("Retry {} of {}: {error}", event["attempt"], event["max_retries"]))?;
        if status(&event["error_status"], error) != Some(401) {
            self.login.deadline = None;
            return Ok(());
        }
        let cause = format!("Claude Code's request was refused: 401 {error}");
        self.login.refused(failure(FailureKind::Agent, cause, LOG_IN))
    }

    fn partial(&mut self, event: &Value, call: &mut Call) -> Result<(), Failure> {
        match text(&event["type"]) {
            // Counted as it goes, for a call that never reaches its result.
            "message_start" => {
                self.login.accepted();
                self.has_text = false;
                let counted = counts(&event["message"]["usage"], MESSAGE_COUNTS);
                call.usage = Some(sum(call.usage.unwrap_or_default(), Usage { output: 0, ..counted }));
            }
            "message_delta" => {
                let output = counts(&event["usage"], MESSAGE_COUNTS).output;
                call.usage = Some(sum(call.usage.unwrap_or_default(), Usage { output, ..Usage::default() }));
                self.stopped(&event["delta"]["stop_reason"]);
                if event["delta"]["stop_reason"] == "tool_use" {
                    call.report_usage();
                }
            }
            "content_block_start" => self.block_streamed = false,
            "content_block_delta" => {
                if let Some((channel, words)) = prose(&event["delta"]) {
                    self.has_text |= channel == Channel::Text && !words.trim().is_empty();
                    if !std::mem::replace(&mut self.block_streamed, true) {
                        call.transcript.new_paragraph(channel)?;
                    }
                    call.transcript.write(channel, words.as_bytes())?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn message(&mut self, message: &Value, call: &mut Call) -> Result<(), Failure> {
        name_model(&message["model"], call);
        self.login.accepted();
        self.has_text |= items(&message["content"]).any(|block| !text(&block["text"]).trim().is_empty());
        self.stopped(&message["stop_reason"]);
        self.error.clear();
        let streamed = std::mem::take(&mut self.block_streamed);
        for block in items(&message["content"]) {
            if block["type"] == "tool_use" {
                let subject = SUBJECTS.iter().find_map(|&field| block["input"][field].as_str());
                call.transcript.note(&format!(
                    "> {} {}",
                    text(&block["name"]),
                    subject.unwrap_or_default()
                ))?;
            } else if !streamed && let Some((channel, words)) = prose(block) {
                call.transcript.new_paragraph(channel)?;
                call.transcript.write(channel, words.as_bytes())?;
            }
        }
        Ok(())
    }

    fn stopped(&mut self, reason: &Value) {
        match text(reason) {
            // The program's own error messages stop with the latter.
            "" | "stop_sequence" => return,
            "tool_use" => self.truncated = false,
            reason => self.truncated |= self.has_text && TOKEN_LIMITS.contains(&reason),
        }
        text(reason).clone_into(&mut self.stop_reason);
    }

    fn result(&mut self, result: &Value, call: &mut Call) -> Result<(), Failure> {
        // `usage` leaves out side requests, and the last request of a call that overspent.
        let models = result["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
        let total = models.map(|model| counts(model, MODEL_COUNTS)).reduce(sum);
        let total = total.or(result.get("usage").map(|usage| counts(usage, MESSAGE_COUNTS))).or(call.usage);
        call.usage = total.map(|total| Usage { cost_usd: result["total_cost_usd"].as_f64(), ..total });

        self.stopped(&result["stop_reason"]);
        if self.stop_reason == "refusal" {
            call.transcript.note(text(&result["result"]))?;
            return Err(refused());
        }
        if self.truncated
            || TOKEN_LIMITS.contains(&self.stop_reason.as_str())
            || self.error == "max_output_tokens"
        {
            return Err(cut_off(FailureKind::Request));
        }
        if result["is_error"] != false || text(&result["subtype"]).starts_with("error") {
            return Err(self.failed(result, call));
        }
        self.login.accepted();
        call.final_text = match &result["structured_output"] {
            Value::Null => result["result"].as_str().map(str::to_owned),
            value => Some(value.to_string()),
        };
        Ok(())
    }

    fn failed(&self, result: &Value, call: &mut Call) -> Failure {
        let said = [&result["result"], &result["errors"][0], &result["subtype"]].map(text);
        let said = said.into_iter().find(|said| !said.is_empty()).unwrap_or_default();
        let codes = format!("{} {} {said}", self.error, text(&result["api_error"]));
        let status = status(&result["api_error_status"], &self.error);
        let cause = format!("Claude Code failed: {said}");
        let failure = match self.spent_limit {
            // The program reports any 429 as rejected, also one that it calls the server's own.
            Some(_) if status == Some(429) && !refusal::is_throttle(said) => {
                failure(FailureKind::UsageLimit, cause, refusal::AWAIT_RESET)
            }
            _ => refusal::classify(status, &codes, cause, LOG_IN),
        };
        if failure.kind == FailureKind::UsageLimit {
            let exact =
                self.spent_limit.as_ref().and_then(|limit| reset::at_second(limit["resetsAt"].as_i64()?));
            call.retry_after = exact.or_else(|| reset::stated_by(&call.request.agent, said));
        }
        failure
    }
}

/// With no login at all no request is made, so there is no status.
fn status(reported: &Value, error: &str) -> Option<u16> {
    let reported = reported.as_u64().and_then(|status| status.try_into().ok());
    reported.or((error == "authentication_failed").then_some(401))
}

fn name_model(name: &Value, call: &mut Call) {
    if let Some(name) = name.as_str().filter(|&name| name != "<synthetic>") {
        call.model = Some(name.to_owned());
    }
}

const MESSAGE_COUNTS: [&str; 4] =
    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
const MODEL_COUNTS: [&str; 4] =
    ["inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens"];

fn counts(usage: &Value, fields: [&str; 4]) -> Usage {
    let [input, cache_write, cache_read, output] = fields.map(|field| usage[field].as_u64().unwrap_or(0));
    Usage { input, cache_write, cache_read, output, ..Usage::default() }
}

fn sum(a: Usage, b: Usage) -> Usage {
    Usage {
        input: a.input.saturating_add(b.input),
        cache_write: a.cache_write.saturating_add(b.cache_write),
        cache_read: a.cache_read.saturating_add(b.cache_read),
        output: a.output.saturating_add(b.output),
        ..a
    }
}

/// The words of a text or thinking block, or of a delta of one.
fn prose(block: &Value) -> Option<(Channel, &str)> {
    let thinking = || block["thinking"].as_str().map(|words| (Channel::Reasoning, words));
    block["text"].as_str().map(|words| (Channel::Text, words)).or_else(thinking)
}
