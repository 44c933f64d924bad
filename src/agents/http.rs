//! One call of a model server: posting the prompt, and asking again for less where the server refuses.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures_util::TryStreamExt;
use jiff::Timestamp;
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, RequestBuilder, StatusCode, Url};
use serde_json::Value;

use super::call::{Call, failure, failure_from};
use super::request::Request;
use super::sse::{CHECK_SERVER, Events, error_message, events, root_cause};
use super::{cut_prompt, refusal, reset, setup};
use crate::store::event::{Failure, FailureKind};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const ERROR_BYTES: usize = 64 * 1024;

/// What is particular to one kind of server.
pub trait Api {
    /// Where to post, from the path of the agent's `base_url` with no slash at its end.
    fn path(base: &str) -> String;

    fn body(request: &Request, prompt: &str) -> Value;

    fn headers(post: RequestBuilder, key: Option<&str>) -> RequestBuilder;

    /// Takes out of `body` what the server may not support, and says how, to complete "asking again …".
    /// It does so only a few times for one body.
    fn ask_for_less(body: &mut Value, refusal: &Refusal) -> Option<String>;

    fn read(events: Events, call: &mut Call) -> impl Future<Output = Result<(), Failure>> + Send;
}

pub async fn run<A: Api>(call: &mut Call, clients: &Clients) -> Result<(), Failure> {
    let cutoff = call.cutoff.clone();
    let converse = async {
        let prompt = call.request.prompt.to_string();
        let events = ask::<A>(&prompt, call, clients).await?;
        call.prompted = true;
        let read = A::read(events, call).await;
        // First, since a full context also cuts the reply short.
        call.usage.map_or(Ok(()), |usage| cut_prompt::check(&prompt, usage)).and(read)
    };
    tokio::select! {
        biased;
        failure = cutoff.reached() => Err(failure),
        ended = converse => ended,
    }
}

async fn ask<A: Api>(prompt: &str, call: &mut Call, clients: &Clients) -> Result<Events, Failure> {
    let unusable = |problem| failure_from(FailureKind::Agent, problem);
    let key = setup::api_key(&call.request.agent).map_err(unusable)?;
    let mut url = setup::base_url(&call.request.agent).map_err(unusable)?;
    url.set_path(&A::path(url.path().trim_end_matches('/')));
    let client = clients.to(&url)?;
    let mut body = A::body(&call.request, prompt);
    loop {
        let refusal =
            match open(A::headers(client.post(url.clone()), key.as_deref()).json(&body), &url).await? {
                Ok(events) => return Ok(events),
                Err(refusal) => refusal,
            };
        let Some(change) = A::ask_for_less(&mut body, &refusal) else {
            call.retry_after = refusal.retry_after;
            return Err(refusal.failure(&url));
        };
        call.transcript.note(&format!("The server answered {}; asking again {change}.", refusal.status))?;
    }
}

/// One client for each server, made on first use.
#[derive(Default)]
pub struct Clients(Mutex<HashMap<String, Client>>);

impl Clients {
    fn to(&self, url: &Url) -> Result<Client, Failure> {
        let mut clients = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let origin = url.origin().ascii_serialization();
        if let Some(client) = clients.get(&origin) {
            return Ok(client.clone());
        }
        let client = new_client(url).map_err(|error| {
            let cause = format!("cannot prepare a connection to {origin}: {}", root_cause(&error));
            failure(FailureKind::Agent, cause, "install the system's CA certificates")
        })?;
        Ok(clients.entry(origin).or_insert(client).clone())
    }
}

/// Must come before any HTTP client is built, also one inside a library, which would panic without it.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
pub fn install_tls_provider() {
    // An error means that it is installed already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn new_client(url: &Url) -> reqwest::Result<Client> {
    install_tls_provider();
    let mut builder = Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(Policy::custom(within_server))
        .user_agent(concat!("watchdeck/", env!("CARGO_PKG_VERSION")));
    if url.scheme() == "http" {
        // Loading the system's certificates takes time, and fails where there are none.
        builder = builder.tls_certs_only([]);
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        builder = builder.no_proxy();
    }
    builder.build()
}

/// A key in a header of the server's own would follow a redirect to anywhere.
fn within_server(attempt: Attempt<'_>) -> Action {
    let stays = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
    if stays { Policy::default().redirect(attempt) } else { attempt.stop() }
}

/// An answer with a failing status.
pub struct Refusal {
    pub status: StatusCode,
    pub body: String,
    pub retry_after: Option<Duration>,
    /// The headers say that a subscription's allowance is spent.
    pub at_limit: bool,
}

impl Refusal {
    fn failure(&self, url: &Url) -> Failure {
        let message = error_message(&serde_json::from_str(&self.body).unwrap_or_default());
        let cause =
            format!("{} answered {}: {}", shown(url), self.status, message.as_ref().unwrap_or(&self.body));
        if self.at_limit && !refusal::is_throttle(&self.body) {
            return failure(FailureKind::UsageLimit, cause, refusal::AWAIT_RESET);
        }
        let log_in = "check the key in the variable that the agent's `api_key_env` names";
        refusal::classify(Some(self.status.as_u16()), &self.body, cause, log_in)
    }
}

/// Fails if the server gives no answer at all.
async fn open(request: RequestBuilder, url: &Url) -> Result<Result<Events, Refusal>, Failure> {
    let mut response = request.send().await.map_err(|error| {
        let cause = format!("cannot reach {}: {}", shown(url), root_cause(&error.without_url()));
        failure(FailureKind::Transient, cause, CHECK_SERVER)
    })?;
    if response.status().is_success() {
        return Ok(Ok(events(response.bytes_stream().map_err(|error| root_cause(&error.without_url())))));
    }
    let mut body = Vec::new();
    while body.len() < ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    let (status, body) = (response.status(), String::from_utf8_lossy(&body).into_owned());
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let at_limit = status == 429 && header("anthropic-ratelimit-unified-status") == Some("rejected");
    let retry_after = header("anthropic-ratelimit-unified-reset")
        .filter(|_| at_limit)
        .and_then(|second| reset::at_second(second.parse().ok()?))
        .or_else(|| reset_in(&body))
        .or_else(|| retry_after(header("retry-after")?, Timestamp::now()));
    Ok(Err(Refusal { status, body, retry_after, at_limit }))
}

/// How OpenAI states the reset of a usage limit.
fn reset_in(body: &str) -> Option<Duration> {
    let error = &serde_json::from_str::<Value>(body).ok()?["error"];
    let at = || reset::at_second(error["resets_at"].as_i64()?);
    error["resets_in_seconds"].as_u64().map(Duration::from_secs).or_else(at)
}

/// The header holds seconds or a date.
fn retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    match header.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => now.duration_until(jiff::fmt::rfc2822::parse(header).ok()?.timestamp()).try_into().ok(),
    }
}

/// Without the user, password and query, which may be secret.
fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-01-28T12:00:00Z".parse().unwrap();
        let waits = ["2", "Wed, 28 Jan 2026 12:01:30 GMT", "Wed, 28 Jan 2026 11:00:00 GMT", "-1", "soon"];
        let waits = waits.map(|header| retry_after(header, now).map(|wait| wait.as_secs()));
        assert_eq!(waits, [Some(2), Some(90), None, None, None]);
    }
}
