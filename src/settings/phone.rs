//! Where questions go when the operator is away: a topic on an ntfy server.

use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::formats::yaml::Node;

/// ntfy's limit on a topic's name, less room for the suffix of the reply topic.
const LONGEST_TOPIC: usize = 58;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Phone {
    /// With no slash at its end.
    pub server: String,
    /// A secret: on a public server, whoever knows it can read and answer.
    pub topic: String,
    pub token_env: Option<String>,
    /// Code and diffs may be sent.
    pub evidence: bool,
}

impl Phone {
    pub(super) fn read(node: Node<'_>) -> Option<Self> {
        node.fields(|fields| {
            let token_env = fields.get("token_env").and_then(super::secrets::variable_name);
            let evidence = fields.get("evidence").and_then(Node::flag).unwrap_or(false);
            let address = fields.require("ntfy")?;
            // The message does not quote the value, which may hold the topic or a password.
            let (server, topic) = split(address.text()?).or_else(|| {
                let next = format!(
                    "write it as https://ntfy.sh/TOPIC, with up to {LONGEST_TOPIC} letters, digits, - and _; \
                     a login goes in `token_env`"
                );
                address.refuse("`ntfy` is not the address of a topic", next)
            })?;
            Some(Self { server, topic, token_env, evidence })
        })
    }

    pub(super) fn summary(&self) -> String {
        let token = self.token_env.as_deref().unwrap_or("none");
        format!("a topic on {}, token_env: {token}, evidence: {}", self.server, self.evidence)
    }
}

fn split(address: &str) -> Option<(String, String)> {
    let url = Url::parse(address).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
    let (folder, topic) = url.path().trim_end_matches('/').rsplit_once('/')?;
    let is_topic = (1..=LONGEST_TOPIC).contains(&topic.len())
        && topic.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    let is_bare = url.username().is_empty() && url.password().is_none() && url.query().is_none();
    (is_topic && is_bare)
        .then(|| (format!("{}{folder}", url.origin().ascii_serialization()), topic.to_owned()))
}
