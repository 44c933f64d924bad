//! Reads Claude Code's stream-json.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

use crate::agents::call::{Call, SEE_ACTIVITY, cut_off, failure};
use crate::agents::json_lines::{JsonLines, LONGEST_MIB, Line};
use crate::agents::program::{Listener, Progress};
use crate::agents::refusal;
use crate::agents::transcript::Channel;
use crate::store::event::{Failure, FailureKind, Usage};

const LOG_IN: &str = "run `claude` and log in, or correct ANTHROPIC_API_KEY";
/// The input fields that say best what a tool is used on.
const SUBJECTS: &[&str] = &["command", "file_path", "notebook_path", "pattern", "url", "query"];

#[derive(Default)]
pub struct Stream {
    lines: JsonLines,
    /// The current block came as deltas, so its whole copy is a repeat.
    block_streamed: bool,
    /// A message stopped at the token limit. The program then asks for the rest, and its result is that rest alone.
    truncated: bool,
    /// The program's own name for the latest API error.
    error: String,
    answered: bool,
}

impl Listener for Stream {
    fn hear(&mut self, stdout: &[u8], call: &mut Call) -> Result<Progress, Failure> {
        for line in self.lines.feed(stdout) {
            match line {
                Line::Json(event) => self.event(&event, call)?,
                Line::Other(text) => call.transcript.note(&text)?,
                Line::TooLong => {
                    call.transcript.note(&format!("Skipped an event of over {LONGEST_MIB} MiB."))?
                }
            }
        }
        Ok(if self.answered { Progress::Answered } else { Progress::Working })
    }
}

impl Stream {
    /// Whether the program, now gone, gave its closing event.
    pub fn closed(&self) -> Result<(), Failure> {
        let unanswered = || failure(FailureKind::Transient, "Claude Code ended with no result", SEE_ACTIVITY);
        self.answered.then_some(()).ok_or_else(unanswered)
    }

    fn event(&mut self, event: &Value, call: &mut Call) -> Result<(), Failure> {
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => name_model(&event["model"], call),
            ("system", "api_retry") => retry(event, call)?,
            ("stream_event", _) => self.partial(&event["event"], call)?,
            ("assistant", _) if event["error"].is_string() => {
                text(&event["error"]).clone_into(&mut self.error)
            }
            ("assistant", _) => self.message(&event["message"], call)?,
            ("user", _) => {
                for block in blocks(&event["message"]).filter(|block| block["is_error"] == true) {
                    call.transcript.note(&format!("Failed: {}", text(&block["content"])))?;
                }
            }
            ("rate_limit_event", _) => call.retry_after = until_reset(&event["rate_limit_info"]),
            ("result", _) => self.result(event, call)?,
            _ => {}
        }
        Ok(())
    }

    fn partial(&mut self, event: &Value, call: &mut Call) -> Result<(), Failure> {
        match text(&event["type"]) {
            // Counted as it goes, for a call that never reaches its result.
            "message_start" => {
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
        self.stopped(&message["stop_reason"]);
        self.error.clear();
        let streamed = std::mem::take(&mut self.block_streamed);
        for block in blocks(message) {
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
            "max_tokens" | "model_context_window_exceeded" => self.truncated = true,
            "tool_use" => self.truncated = false,
            _ => {}
        }
    }

    fn result(&mut self, result: &Value, call: &mut Call) -> Result<(), Failure> {
        // `usage` leaves out side requests, and the last request of a call that overspent.
        let models = result["modelUsage"].as_object().into_iter().flat_map(|models| models.values());
        let total = models.map(|model| counts(model, MODEL_COUNTS)).reduce(sum);
        let total = total.or(result.get("usage").map(|usage| counts(usage, MESSAGE_COUNTS))).or(call.usage);
        call.usage = total.map(|total| Usage { cost_usd: result["total_cost_usd"].as_f64(), ..total });

        self.stopped(&result["stop_reason"]);
        if self.truncated || self.error == "max_output_tokens" {
            return Err(cut_off(FailureKind::Request));
        }
        if result["is_error"] != false || text(&result["subtype"]).starts_with("error") {
            let said = [&result["result"], &result["errors"][0], &result["subtype"]].map(text);
            let said = said.into_iter().find(|said| !said.is_empty()).unwrap_or_default();
            let codes = format!("{} {} {said}", self.error, text(&result["api_error"]));
            let status = status(&result["api_error_status"], &self.error);
            return Err(refusal::classify(status, &codes, format!("Claude Code failed: {said}"), LOG_IN));
        }
        call.final_text = match &result["structured_output"] {
            Value::Null => result["result"].as_str().map(str::to_owned),
            value => Some(value.to_string()),
        };
        self.answered = true;
        Ok(())
    }
}

/// The program would try a bad key ten times, over three minutes.
fn retry(event: &Value, call: &mut Call) -> Result<(), Failure> {
    let error = text(&event["error"]);
    match status(&event["error_status"], error) {
        Some(401) => Err(failure(
            FailureKind::Agent,
            format!("Claude Code's request was refused: 401 {error}"),
            LOG_IN,
        )),
        _ => {
            call.transcript.note(&format!("Retry {} of {}: {error}", event["attempt"], event["max_retries"]))
        }
    }
}

/// With no login at all no request is made, so there is no status.
fn status(reported: &Value, error: &str) -> Option<u16> {
    let reported = reported.as_u64().and_then(|status| status.try_into().ok());
    reported.or((error == "authentication_failed").then_some(401))
}

fn until_reset(limit: &Value) -> Option<Duration> {
    let reset = limit["resetsAt"].as_u64().filter(|_| limit["status"] == "rejected")?;
    reset.checked_sub(Timestamp::now().as_second().unsigned_abs()).map(Duration::from_secs)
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

fn blocks(message: &Value) -> impl Iterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
