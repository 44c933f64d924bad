//! Anthropic's Messages, streamed.

use futures_util::StreamExt;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::call::{Call, cut_off, refused};
use super::http::{Api, Refusal};
use super::json_lines::text;
use super::request::Request;
use super::sse::{self, Events};
use super::transcript::Channel;
use crate::store::event::{Failure, FailureKind, Usage};

const API_VERSION: &str = "2023-06-01";
/// The API demands a limit. A model that allows less says so, and is asked again.
const MAX_TOKENS: u64 = 32_000;

pub struct Messages;

impl Api for Messages {
    fn path(base: &str) -> String {
        format!("{}/v1/messages", base.trim_end_matches("/v1"))
    }

    fn body(request: &Request, prompt: &str) -> Value {
        let mut body = json!({
            "model": request.agent.model,
            "max_tokens": MAX_TOKENS,
            "messages": [{"role": "user", "content": prompt}],
            "stream": true,
        });
        if let Some(mut schema) = request.schema.clone() {
            drop_bounds(&mut schema);
            body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
        }
        if let Some(effort) = &request.effort {
            body["output_config"]["effort"] = json!(effort);
        }
        body
    }

    fn headers(post: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        let post = post.header("anthropic-version", API_VERSION);
        if let Some(key) = key { post.header("x-api-key", key) } else { post }
    }

    fn ask_for_less(body: &mut Value, refusal: &Refusal) -> Option<String> {
        if refusal.status != 400 {
            return None;
        }
        let message = sse::error_message(&serde_json::from_str(&refusal.body).ok()?)?;
        if let Some((_, rest)) = message.split_once(&format!("max_tokens: {MAX_TOKENS} > ")) {
            let most: u64 = rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
            let was = std::mem::replace(&mut body["max_tokens"], json!(most));
            return (was.as_u64() > Some(most)).then(|| format!("for at most {most} tokens"));
        }
        if message.contains("effort") && body["output_config"].as_object_mut()?.remove("effort").is_some() {
            return Some("without `effort`".to_owned());
        }
        let blames_schema = ["output_config", "format", "schema"].iter().any(|word| message.contains(word));
        body.as_object_mut().filter(|_| blames_schema)?.remove("output_config")?;
        Some("without `output_config`".to_owned())
    }

    async fn read(mut events: Events, call: &mut Call) -> Result<(), Failure> {
        let mut started = None;
        while let Some(data) = events.next().await.transpose()? {
            let event = sse::event(&data)?;
            let delta = &event["delta"];
            match text(&event["type"]) {
                "message_start" => {
                    call.model = event["message"]["model"].as_str().map(str::to_owned);
                    started = counted(&event["message"]["usage"], None);
                }
                "content_block_delta" => {
                    call.transcript.write(Channel::Reasoning, text(&delta["thinking"]).as_bytes())?;
                    call.transcript.write(Channel::Text, text(&delta["text"]).as_bytes())?;
                }
                "message_delta" if delta["stop_reason"].is_string() => {
                    call.usage = counted(&event["usage"], started);
                    return stopped(text(&delta["stop_reason"]));
                }
                _ => {}
            }
            // The output is counted only at the end, which a failed call does not reach.
            call.usage =
                started.map(|usage| Usage { output: call.estimated_output(), estimated: true, ..usage });
        }
        Err(sse::cut_stream("the server gave no stop reason"))
    }
}

/// The API refuses bounds on numbers. The reply is checked on arrival anyway.
fn drop_bounds(schema: &mut Value) {
    if let Value::Object(fields) = schema {
        fields.retain(|name, value| !(["minimum", "maximum"].contains(&name.as_str()) && value.is_number()));
        fields.values_mut().for_each(drop_bounds);
    }
}

/// Each count is a total, and replaces the `earlier` one.
fn counted(counts: &Value, earlier: Option<Usage>) -> Option<Usage> {
    let count = |name: &str| counts[name].as_u64();
    let input = count("input_tokens").or(earlier.map(|usage| usage.input))?;
    let earlier = earlier.unwrap_or_default();
    Some(Usage {
        input,
        cache_write: count("cache_creation_input_tokens").unwrap_or(earlier.cache_write),
        cache_read: count("cache_read_input_tokens").unwrap_or(earlier.cache_read),
        output: count("output_tokens").unwrap_or(earlier.output),
        ..earlier
    })
}

fn stopped(reason: &str) -> Result<(), Failure> {
    match reason {
        "end_turn" | "stop_sequence" => Ok(()),
        "max_tokens" => Err(cut_off(FailureKind::Transient)),
        "model_context_window_exceeded" => Err(cut_off(FailureKind::Request)),
        "refusal" => Err(refused()),
        other => Err(sse::cut_stream(&format!("the stop reason was `{other}`"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_schema_loses_its_bounds_but_not_a_field_of_that_name() {
        let mut schema = json!({"properties": {"minimum": {"type": "number", "minimum": 0, "maximum": 10}}});
        drop_bounds(&mut schema);
        assert_eq!(schema, json!({"properties": {"minimum": {"type": "number"}}}));
    }
}
