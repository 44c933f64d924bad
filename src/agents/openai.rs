//! Chat Completions, streamed: OpenAI, and the many servers that speak like it.

use std::fs;
use std::time::Duration;

use futures_util::StreamExt;
use serde_json::{Value, json};

use super::call::{Call, cut_off, failure, failure_from};
use super::http::{self, Clients, Events, Refusal};
use super::transcript::Channel;
use super::{refusal, setup};
use crate::store::event::{Failure, FailureKind, Usage};

/// How long to wait for the usage once the reply is finished.
const GRACE: Duration = Duration::from_secs(2);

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
    url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
    let client = clients.to(&url)?;
    let mut body = body(call)?;
    loop {
        let mut request = client.post(url.clone()).json(&body);
        if let Some(key) = &key {
            request = request.bearer_auth(key);
        }
        let refusal = match http::open(request, &url).await? {
            Ok(events) => return Ok(events),
            Err(refusal) => refusal,
        };
        let Some(field) = drop_refused_field(&mut body, &refusal) else {
            call.retry_after = refusal.retry_after;
            return Err(refusal.failure(&url));
        };
        call.transcript
            .note(&format!("The server answered {}; asking again without `{field}`.", refusal.status))?;
    }
}

fn body(call: &Call) -> Result<Value, Failure> {
    let prompt = fs::read(call.prompt_path()).map_err(|error| call.unreadable_prompt(&error))?;
    let mut body = json!({
        "messages": [{"role": "user", "content": String::from_utf8_lossy(&prompt)}],
        "stream": true,
        "stream_options": {"include_usage": true},
    });
    if let Some(model) = &call.request.agent.model {
        body["model"] = json!(model);
    }
    if let Some(schema) = &call.request.schema {
        body["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}});
    }
    Ok(body)
}

/// Takes out an optional field that the server may not know, and names it.
fn drop_refused_field(body: &mut Value, refusal: &Refusal) -> Option<&'static str> {
    let names = |field| refusal.body.contains(field);
    let field = match refusal.status.as_u16() {
        400 | 422 if names("stream_options") && body.get("stream_options").is_some() => "stream_options",
        400 | 422 | 501 => "response_format",
        _ if names("response_format") || names("json_schema") => "response_format",
        _ => return None,
    };
    body.as_object_mut()?.remove(field).map(|_| field)
}

async fn read(mut events: Events, call: &mut Call) -> Result<(), Failure> {
    call.prompted = true;
    let finish = loop {
        let data = events.next().await.transpose()?.filter(|data| !is_done(data));
        let data = data.ok_or_else(|| http::cut_stream("the server gave no finish reason"))?;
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
        "error" => Err(http::cut_stream("the server reported an error")),
        _ => Ok(()),
    }
}

fn is_done(data: &str) -> bool {
    data.trim() == "[DONE]"
}

/// Takes in one chunk, and gives its finish reason if it has one.
fn take(data: &str, call: &mut Call) -> Result<Option<String>, Failure> {
    if data.trim().is_empty() {
        return Ok(None);
    }
    let chunk: Value = serde_json::from_str(data)
        .map_err(|error| http::cut_stream(&format!("an event is not JSON ({error})")))?;
    if !chunk["error"].is_null() {
        let error = chunk["error"].to_string();
        let cause = format!(
            "the server reported an error: {}",
            http::error_message(&chunk).as_ref().unwrap_or(&error)
        );
        let status = chunk["error"]["code"].as_u64().and_then(|code| code.try_into().ok());
        return Err(refusal::classify(status, &error, cause, "check the agent's key"));
    }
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
        let dropped = [401, 429, 400, 400].map(|status| drop_refused_field(&mut body, &refusal(status)));
        assert_eq!(dropped, [None, None, Some("response_format"), None]);
        assert_eq!(body, json!({"stream": true}));
    }
}
