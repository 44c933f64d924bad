//! Chat Completions, streamed: OpenAI, and the many servers that speak like it.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::call::{Call, cut_off, failure, refused};
use super::http::{Api, Refusal};
use super::json_lines::text;
use super::request::Request;
use super::sse::{self, Events};
use super::transcript::Channel;
use crate::store::event::{Failure, FailureKind, Usage};

/// How long to wait for the usage once the reply is finished.
const GRACE: Duration = Duration::from_secs(2);

pub struct Completions;

impl Api for Completions {
    fn path(base: &str) -> String {
        format!("{base}/chat/completions")
    }

    fn body(request: &Request, prompt: &str) -> Value {
        let mut body = json!({
            "model": request.agent.model,
            "messages": [{"role": "user", "content": prompt}],
            "stream": true,
            "stream_options": {"include_usage": true},
        });
        if let Some(schema) = &request.schema {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}});
        }
        if let Some(effort) = &request.effort {
            body["reasoning_effort"] = json!(effort);
        }
        body
    }

    fn headers(post: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        if let Some(key) = key { post.bearer_auth(key) } else { post }
    }

    fn ask_for_less(body: &mut Value, refusal: &Refusal) -> Option<String> {
        let names = |field| refusal.body.contains(field);
        let field = match refusal.status.as_u16() {
            400 | 422 if names("stream_options") && body.get("stream_options").is_some() => "stream_options",
            400 | 422 if names("reasoning_effort") => "reasoning_effort",
            400 | 422 | 501 => "response_format",
            _ if names("response_format") || names("json_schema") => "response_format",
            _ => return None,
        };
        body.as_object_mut()?.remove(field).map(|_| format!("without `{field}`"))
    }

    async fn read(mut events: Events, call: &mut Call) -> Result<(), Failure> {
        let mut has_refused = false;
        let finish = loop {
            let data = events.next().await.transpose()?.filter(|data| !is_done(data));
            let data = data.ok_or_else(|| sse::cut_stream("the server gave no finish reason"))?;
            let chunk = sse::event(&data)?;
            has_refused |= !text(&chunk["choices"][0]["delta"]["refusal"]).is_empty();
            if let Some(finish) = take(&chunk, call)? {
                break finish;
            }
        };
        let rest = async {
            while let Some(Ok(data)) = events.next().await
                && !is_done(&data)
            {
                take(&sse::event(&data)?, call)?;
            }
            Ok(())
        };
        tokio::time::timeout(GRACE, rest).await.unwrap_or(Ok(()))?;
        match finish.to_lowercase().as_str() {
            _ if has_refused => Err(refused()),
            "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" => Ok(()),
            // Often a model that ran on by chance, so another attempt may work.
            "length" | "max_tokens" | "model_length" => Err(cut_off(FailureKind::Transient)),
            "content_filter" => Err(failure(
                FailureKind::Request,
                "the server's content filter stopped the reply",
                "reword the input",
            )),
            "error" => Err(sse::cut_stream("the server reported an error")),
            _ => Err(sse::cut_stream(&format!("the finish reason was `{finish}`"))),
        }
    }
}

fn is_done(data: &str) -> bool {
    data.trim() == "[DONE]"
}

/// Takes in one chunk, and gives its finish reason if it has one.
fn take(chunk: &Value, call: &mut Call) -> Result<Option<String>, Failure> {
    let filled = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    call.model = filled(&chunk["model"]).or(call.model.take());
    call.usage = usage(&chunk["usage"]).or(call.usage);
    let choice = &chunk["choices"][0];
    let delta = &choice["delta"];
    if let Some(thought) = filled(&delta["reasoning_content"]).or_else(|| filled(&delta["reasoning"])) {
        call.transcript.write(Channel::Reasoning, thought.as_bytes())?;
    }
    if let Some(refusal) = delta["refusal"].as_str() {
        call.transcript.write(Channel::Reasoning, refusal.as_bytes())?;
    }
    write(&delta["content"], Channel::Text, call)?;
    Ok(filled(&choice["finish_reason"]))
}

/// Content is text, or parts, of which any that is not plain text is not the answer.
fn write(content: &Value, channel: Channel, call: &mut Call) -> Result<(), Failure> {
    match content {
        Value::String(words) => call.transcript.write(channel, words.as_bytes()),
        Value::Array(parts) => parts.iter().try_for_each(|part| write(part, channel, call)),
        Value::Object(part) => {
            let is_answer =
                ["", "text", "output_text"].contains(&text(&content["type"])) && content["thought"] != true;
            let mut inner =
                ["text", "thinking", "reasoning", "refusal"].into_iter().filter_map(|field| part.get(field));
            inner.try_for_each(|inner| {
                write(inner, if is_answer { channel } else { Channel::Reasoning }, call)
            })
        }
        _ => Ok(()),
    }
}

fn usage(reported: &Value) -> Option<Usage> {
    let details = &reported["prompt_tokens_details"];
    let cache_read =
        details["cached_tokens"].as_u64().or(reported["prompt_cache_hit_tokens"].as_u64()).unwrap_or(0);
    let cache_write = details["cache_write_tokens"].as_u64().unwrap_or(0);
    Some(Usage {
        input: reported["prompt_tokens"].as_u64()?.saturating_sub(cache_read).saturating_sub(cache_write),
        cache_read,
        cache_write,
        output: reported["completion_tokens"].as_u64()?,
        cost_usd: reported["cost"].as_f64(),
        ..Usage::default()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_schema_is_dropped_once_and_only_when_it_may_be_the_cause() {
        let refusal = |status: u16| Refusal {
            status: status.try_into().unwrap(),
            body: "no".into(),
            retry_after: None,
            at_limit: false,
        };
        let mut body = json!({"stream": true, "response_format": {}});
        let dropped =
            [401, 429, 400, 400].map(|status| Completions::ask_for_less(&mut body, &refusal(status)));
        assert_eq!(dropped, [None, None, Some("without `response_format`".to_owned()), None]);
        assert_eq!(body, json!({"stream": true}));
    }
}
