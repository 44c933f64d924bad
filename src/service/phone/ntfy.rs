//! ntfy's HTTP API: publishing, deleting, and following the topic that the buttons post to.

use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::agents::{http_client, root_cause};
use crate::problem::{Problem, ProblemKind, Result};
use crate::settings::Phone;

const REQUEST_LIMIT: Duration = Duration::from_secs(15);
/// The server sends a keep-alive every 45 seconds.
const LONGEST_SILENCE: Duration = Duration::from_secs(150);
/// Of one event. A message has at most 4,096 bytes.
const LONGEST_LINE: usize = 64 * 1024;
const CHECK_SERVER: &str = "check `phone.ntfy`, and that the server is up";

#[derive(Default)]
pub struct Message {
    pub title: String,
    pub text: String,
    /// A later message with the same id replaces this one.
    pub id: Option<String>,
    pub is_urgent: bool,
    /// Each with its label and what it posts.
    pub buttons: Vec<(String, String)>,
}

pub struct Ntfy {
    client: Client,
    pub settings: Phone,
}

/// The messages on the reply topic, from the oldest that the server has kept.
pub struct Replies<'a> {
    ntfy: &'a Ntfy,
    response: Response,
    unread: Vec<u8>,
    /// The start of the line under way was dropped.
    is_skipping: bool,
}

impl Ntfy {
    pub fn new(settings: &Phone) -> Result<Self> {
        let unusable = |cause: String| Problem::new(format!("ntfy cannot be used: {cause}"), CHECK_SERVER);
        let url = Url::parse(&settings.server).map_err(|error| unusable(error.to_string()))?;
        Ok(Self {
            client: http_client(&url).map_err(|error| unusable(root_cause(&error)))?,
            settings: settings.clone(),
        })
    }

    pub async fn publish(&self, message: &Message) -> Result<()> {
        // A button carries no login, since whoever can read the message would have it.
        let button = |(label, body): &(String, String)| json!({ "action": "http", "label": label, "url": self.reply_topic(), "body": body, "clear": true });
        let body = json!({
            "topic": self.settings.topic,
            "title": message.title,
            "message": message.text,
            "sequence_id": message.id,
            "priority": if message.is_urgent { 4 } else { 3 },
            "actions": message.buttons.iter().map(button).collect::<Value>(),
        });
        let request = self.request(Method::POST, &format!("{}/", self.settings.server))?.json(&body);
        let mut response = self.send(request.timeout(REQUEST_LIMIT)).await?;
        // A captive portal answers 200 too.
        let is_error =
            |json: &[u8]| serde_json::from_slice(json).is_ok_and(|json: Value| json.get("error").is_some());
        match response.chunk().await {
            Ok(Some(start)) if start.starts_with(b"{") && !is_error(&start) => Ok(()),
            _ => Err(self.nonsense().into()),
        }
    }

    pub async fn delete(&self, id: &str) -> Result<()> {
        let Phone { server, topic, .. } = &self.settings;
        let request = self.request(Method::DELETE, &format!("{server}/{topic}/{id}"))?;
        self.send(request.timeout(REQUEST_LIMIT)).await.map(drop)
    }

    /// Makes the request that a button makes.
    pub async fn press(&self, body: &str) -> Result<()> {
        let request = self.client.post(self.reply_topic()).body(body.to_owned()).timeout(REQUEST_LIMIT);
        self.send(request).await.map(drop).map_err(|mut problems| {
            problems.0[0].next =
                "let everyone write to the reply topic: `ntfy access everyone TOPIC-reply write-only`"
                    .to_owned();
            problems
        })
    }

    /// With `stays`, it goes on with each new one.
    pub async fn replies(&self, stays: bool) -> Result<Replies<'_>> {
        let url = format!("{}/json?since=all{}", self.reply_topic(), if stays { "" } else { "&poll=1" });
        let response = timeout(REQUEST_LIMIT, self.send(self.request(Method::GET, &url)?)).await;
        Ok(Replies {
            ntfy: self,
            response: response.map_err(|_| self.problem("does not answer"))??,
            unread: Vec::new(),
            is_skipping: false,
        })
    }

    fn reply_topic(&self) -> String {
        format!("{}/{}-reply", self.settings.server, self.settings.topic)
    }

    fn request(&self, method: Method, url: &str) -> Result<RequestBuilder> {
        let request = self.client.request(method, url);
        let Some(name) = &self.settings.token_env else { return Ok(request) };
        let unset = |_| {
            Problem::new(
                format!("{name}, which `phone.token_env` names, is not set"),
                "set it to an ntfy access token",
            )
        };
        Ok(request.bearer_auth(std::env::var(name).map_err(unset)?.trim()))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request.send().await.map_err(|error| self.broken(error))?;
        let next = match response.status() {
            status if status.is_success() => return Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                "put a token in `phone.token_env` that may write to TOPIC and read TOPIC-reply"
            }
            StatusCode::TOO_MANY_REQUESTS => "wait, or raise the server's rate limits",
            _ => CHECK_SERVER,
        };
        Err(Problem { next: next.to_owned(), ..self.problem(&format!("answered {}", response.status())) }
            .into())
    }

    fn broken(&self, error: reqwest::Error) -> Problem {
        self.problem(&format!("cannot be reached: {}", root_cause(&error.without_url())))
    }

    fn nonsense(&self) -> Problem {
        self.problem("does not answer as ntfy does")
    }

    pub fn problem(&self, what: &str) -> Problem {
        Problem::new(format!("{} {what}", self.settings.server), CHECK_SERVER)
            .of_kind(ProblemKind::Unavailable)
    }
}

impl Replies<'_> {
    /// The next one's text, or `None` at the end.
    pub async fn next(&mut self) -> Result<Option<String>> {
        loop {
            while let Some(end) = memchr::memchr(b'\n', &self.unread) {
                let line: Vec<u8> = self.unread.drain(..=end).collect();
                if std::mem::take(&mut self.is_skipping) {
                    continue;
                }
                let event: Value = serde_json::from_slice(&line).map_err(|_| self.ntfy.nonsense())?;
                if let (Some("message"), Some(text)) = (event["event"].as_str(), event["message"].as_str()) {
                    return Ok(Some(text.to_owned()));
                }
            }
            // Anyone may post a huge message, which must not keep the answers behind it from being heard.
            if self.unread.len() > LONGEST_LINE {
                (self.unread, self.is_skipping) = (Vec::new(), true);
            }
            let chunk = timeout(LONGEST_SILENCE, self.response.chunk()).await;
            match chunk
                .map_err(|_| self.ntfy.problem("has fallen silent"))?
                .map_err(|error| self.ntfy.broken(error))?
            {
                Some(chunk) => self.unread.extend_from_slice(&chunk),
                None => return Ok(None),
            }
        }
    }
}
