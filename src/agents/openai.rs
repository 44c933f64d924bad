//! Chat Completions, streamed: OpenAI, and the many servers that speak like it.

use std::time::Duration;

use futures_util::StreamExt;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::call::{Call, cut_off, failure};
use super::http::{Api, Refusal};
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
        body
    }

    fn headers(post: RequestBuilder, key: Option<&str>) -> RequestBuilder {
        if let Some(key) = key { post.bearer_auth(key) } else { post }
    }

    fn ask_for_less(body: &mut Value, refusal: &Refusal) -> Option<String> {
        let names = |field| refusal.body.contains(field);
        let field = match refusal.status.as_u16() {
            400 | 422 if names("stream_options") && body.get("stream_options").is_some() => "stream_options",
            400 | 422 | 501 => "response_format",
            _ if names("response_format") || names("json_schema") => "response_format",
            _ => return None,
        };
        body.as_object_mut()?.remove(field).map(|_| format!("without `{field}`"))
    }

    async fn read(mut events: Events, call: &mut Call) -> Result<(), Failure> {
        let finish = loop {
            let data = events.next().await.transpose()?.filter(|data| !is_done(data));
            let data = data.ok_or_else(|| sse::cut_stream("the server gave no finish reason"))?;
            if let Some(finish) = take(&data, call)? {
                break finish;
            }
        };
        let rest = async {
            while let Some(Ok(data)) = events.next().await
                && !is_done(&data)
            {
                take(&data, call)?;
            }
            Ok(())
        };
        tokio::time::timeout(GRACE, rest).await.unwrap_or(Ok(()))?;
        match finish.as_str() {
            // Often a model that ran on by chance, so another attempt may work.
            "length" => Err(cut_off(FailureKind::Transient)),
            "content_filter" => Err(failure(
                FailureKind::Request,
                "the server's content filter stopped the reply",
                "reword the input",
            )),
            "error" => Err(sse::cut_stream("the server reported an error")),
            _ => Ok(()),
        }
    }
}

fn is_done(data: &str) -> bool {
    data.trim() == "[DONE]"
}

/// Takes in one chunk, and gives its finish reason if it has one.
fn take(data: &str, call: &mut Call) -> Result<Option<String>, Failure> {
    let chunk = sse::event(data)?;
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
    if let Some(text) = delta["content"].as_str() {
        call.transcript.write(Channel::Text, text.as_bytes())?;
    }
    Ok(filled(&choice["finish_reason"]))
}

fn usage(reported: &Value) -> Option<Usage> {
    let cache_read = reported["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap_or(0);
    Some(Usage {
        input: reported["prompt_tokens"].as_u64()?.saturating_sub(cache_read),
        cache_read,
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
