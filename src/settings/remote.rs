//! Where jobs run when they run on other machines.

use reqwest::Url;
use serde::{Deserialize, Serialize};

use crate::formats::yaml::Node;

pub const DEFAULT_NAMESPACE: &str = "default";
pub const DEFAULT_QUEUE: &str = "watchdeck";
/// In `roles`, beside the agents' roles.
pub const GATES: &str = "gates";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    pub temporal: Temporal,
    /// The address of a git repository that all machines reach.
    pub git: String,
    /// The address of a place for what is too large for a payload.
    pub store: Option<String>,
    /// None means all.
    pub roles: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Temporal {
    /// `HOST:PORT`.
    pub address: String,
    pub namespace: String,
    pub queue: String,
    pub tls: bool,
    pub api_key_env: Option<String>,
}

impl Remote {
    pub(super) fn read(node: Node<'_>) -> Option<Self> {
        node.fields(|fields| {
            let temporal = fields.require("temporal").and_then(Temporal::read);
            let git = fields.require("git").and_then(git_address);
            let is_store = |url: &Url| ["s3", "file"].contains(&url.scheme()) && url.password().is_none();
            let store = fields.get("store").and_then(|node| {
                node.parsed("s3://BUCKET/FOLDER or file:///FOLDER", |text| {
                    Url::parse(text).ok().filter(is_store)
                })
            });
            let roles = fields.get("roles").map(|node| node.list().filter_map(role).collect());
            Some(Self { temporal: temporal?, git: git?, store: store.map(Into::into), roles })
        })
    }

    pub fn takes(&self, role: &str) -> bool {
        let names = super::role_names(role);
        self.roles.as_ref().is_none_or(|roles| roles.iter().any(|listed| names.contains(&&**listed)))
    }

    pub(super) fn summary(&self) -> String {
        let Temporal { address, namespace, queue, .. } = &self.temporal;
        let roles = self.roles.as_ref().map_or("all".to_owned(), |roles| roles.join(", "));
        let store = self.store.as_deref().unwrap_or("none");
        format!("{address} {namespace}/{queue}, git: {}, store: {store}, roles: {roles}", self.git)
    }
}

impl Temporal {
    pub fn parse_address(text: &str) -> Option<String> {
        let (host, port) = text.rsplit_once(':')?;
        let is_host =
            !host.is_empty() && !host.contains(['/', '@']) && Url::parse(&format!("http://{text}")).is_ok();
        (is_host && port.parse::<u16>().is_ok()).then(|| text.to_owned())
    }

    fn read(node: Node<'_>) -> Option<Self> {
        node.fields(|fields| {
            let address = fields.require("address");
            let mut text =
                |key, unset: &str| fields.get(key).and_then(Node::text).unwrap_or(unset).to_owned();
            let (namespace, queue) = (text("namespace", DEFAULT_NAMESPACE), text("queue", DEFAULT_QUEUE));
            let tls = fields.get("tls").and_then(Node::flag).unwrap_or(false);
            let api_key_env = fields.get("api_key_env").and_then(super::secrets::variable_name);
            let address =
                address?.parsed("HOST:PORT, such as temporal.internal:7233", Self::parse_address)?;
            Some(Self { address, namespace, queue, tls, api_key_env })
        })
    }
}

/// Any skill may be a role, so only a slip in one of the usual names can be told.
fn role(node: Node<'_>) -> Option<String> {
    let name = node.text()?;
    match [GATES, "worker", "validator"]
        .iter()
        .find(|usual| name != **usual && strsim::osa_distance(&name.to_lowercase(), usual) <= 1)
    {
        Some(usual) => node.refuse(format!("`{name}` is no role"), format!("did you mean `{usual}`?")),
        None => Some(name.to_owned()),
    }
}

fn git_address(node: Node<'_>) -> Option<String> {
    let text = node.text()?;
    let has_login =
        |url: Url| url.password().is_some() || url.scheme().starts_with("http") && !url.username().is_empty();
    if Url::parse(text).is_ok_and(has_login) {
        return node.refuse(
            "`git` holds a login, which every job would carry",
            "use ssh, or git's credential helper",
        );
    }
    let is_address = |text: &&str| !text.starts_with('-') && (text.contains(':') || text.starts_with('/'));
    node.parsed("an address that all machines reach, such as git@HOST:shop.git", |text| {
        Some(text).filter(is_address).map(str::to_owned)
    })
}
