//! Anthropic's Messages, streamed.

use std::fs;

use futures_util::StreamExt;
use serde_json::{Value, json};

use super::call::{Call, cut_off, failure, failure_from};
use super::http::{self, Clients, Events, Refusal};
use super::json_lines::text;
use super::transcript::Channel;
use super::{refusal, setup};
use crate::store::event::{Failure, FailureKind, Usage};

const API_VERSION: &str = "2023-06-01";
/// The API demands a limit. A model that allows less says so, and is asked again.
const MAX_TOKENS: u64 = 32_000;

pub async fn run(call: &mut Call, clients: &Clients) -> Result<(), Failure> {
    let cutoff = call.cutoff.clone();
    tokio::select! {
        biased;
        failure = cutoff.reached() => Err(failure),
        ended = async { read(ask(call, clients).await?, call).await } => ended,
    }
}

async fn ask(call: &mut Call, clients: &Clients) -> Result<Events, Failure> {
    let unusable = |problem| failure_from(FailureKind::Agent, problem);
    let key = setup::api_key(&call.request.agent).map_err(unusable)?;
    let mut url = setup::base_url(&call.request.agent).map_err(unusable)?;
    url.set_path(&format!("{}/v1/messages", url.path().trim_end_matches('/').trim_end_matches("/v1")));
    let client = clients.to(&url)?;
    let mut body = body(call)?;
    loop {
        let mut request = client.post(url.clone()).header("anthropic-version", API_VERSION).json(&body);
        if let Some(key) = &key {
            request = request.header("x-api-key", key);
        }
        let refusal = match http::open(request, &url).await? {
            Ok(events) => return Ok(events),
            Err(refusal) => refusal,
        };
        let Some(change) = ask_for_less(&mut body, &refusal) else {
            call.retry_after = refusal.retry_after;
            return Err(refusal.failure(&url));
        };
        call.transcript.note(&format!("The server answered {}; asking again {change}.", refusal.status))?;
    }
}

fn body(call: &Call) -> Result<Value, Failure> {
    let prompt = fs::read(call.prompt_path()).map_err(|error| call.unreadable_prompt(&error))?;
    let mut body = json!({
        "model": call.request.agent.model,
        "max_tokens": MAX_TOKENS,
        "messages": [{"role": "user", "content": String::from_utf8_lossy(&prompt)}],
        "stream": true,
    });
    if let Some(mut schema) = call.request.schema.clone() {
        drop_bounds(&mut schema);
        body["output_config"] = json!({"format": {"type": "json_schema", "schema": schema}});
    }
    Ok(body)
}

/// The API refuses bounds on numbers. The reply is checked on arrival anyway.
fn drop_bounds(schema: &mut Value) {
    if let Value::Object(fields) = schema {
        fields.retain(|name, value| !(["minimum", "maximum"].contains(&name.as_str()) && value.is_number()));
        fields.values_mut().for_each(drop_bounds);
    }
}

/// Changes what the model or the server does not support, and says how.
fn ask_for_less(body: &mut Value, refusal: &Refusal) -> Option<String> {
    if refusal.status != 400 {
        return None;
    }
    let message = http::error_message(&serde_json::from_str(&refusal.body).ok()?)?;
    if let Some((_, rest)) = message.split_once(&format!("max_tokens: {MAX_TOKENS} > ")) {
        let most: u64 = rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()?;
        let was = std::mem::replace(&mut body["max_tokens"], json!(most));
        return (was.as_u64() > Some(most)).then(|| format!("for at most {most} tokens"));
    }
    let blames_schema = ["output_config", "format", "schema"].iter().any(|word| message.contains(word));
    body.as_object_mut().filter(|_| blames_schema)?.remove("output_config")?;
    Some("without `output_config`".to_owned())
}

async fn read(mut events: Events, call: &mut Call) -> Result<(), Failure> {
    call.prompted = true;
    let mut started = None;
    while let Some(data) = events.next().await.transpose()? {
        let event: Value = serde_json::from_str(&data)
            .map_err(|error| http::cut_stream(&format!("an event is not JSON ({error})")))?;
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
            "error" => return Err(reported(&event)),
            _ => {}
        }
        // The output is counted only at the end, which a failed call does not reach.
        call.usage = started.map(|usage| Usage { output: call.estimated_output(), estimated: true, ..usage });
    }
    Err(http::cut_stream("the server gave no stop reason"))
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
        "refusal" => Err(failure(FailureKind::Request, "the model refused to answer", "reword the input")),
        other => Err(http::cut_stream(&format!("the stop reason was `{other}`"))),
    }
}

fn reported(event: &Value) -> Failure {
    let error = event["error"].to_string();
    let cause =
        format!("the server reported an error: {}", http::error_message(event).as_ref().unwrap_or(&error));
    refusal::classify(None, &error, cause, "check the agent's key")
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
