//! How to reach one agent.

use std::collections::BTreeMap;

use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::keys::name_in;
use crate::formats::yaml::Node;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    /// Its key under `agents`.
    pub name: String,
    #[serde(rename = "type")]
    pub backend: Backend,
    pub model: Option<String>,
    /// The program and its first arguments. Empty means the back end's usual program.
    pub command: Vec<String>,
    /// Added to the program's environment. The values may be secret.
    pub env: BTreeMap<String, String>,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    pub price: Option<Price>,
    /// The agents that stand in, in this order, while this one is at a usage limit.
    #[serde(default)]
    pub fallback: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Acp,
    Command,
    Openai,
    Anthropic,
    Claude,
    Codex,
}

const BACKENDS: &[(&str, Backend)] = &[
    ("command", Backend::Command),
    ("openai", Backend::Openai),
    ("anthropic", Backend::Anthropic),
    ("claude", Backend::Claude),
    ("codex", Backend::Codex),
    ("acp", Backend::Acp),
];

impl Backend {
    /// The keys that it takes beside `type`.
    fn keys(self) -> &'static [&'static str] {
        match self {
            Self::Acp | Self::Command | Self::Claude | Self::Codex => &["command", "model", "env", "price"],
            Self::Openai | Self::Anthropic => &["model", "base_url", "api_key_env", "price"],
        }
    }

    fn required_key(self) -> Option<&'static str> {
        match self {
            Self::Acp | Self::Command => Some("command"),
            Self::Openai | Self::Anthropic => Some("model"),
            Self::Claude | Self::Codex => None,
        }
    }
}

/// USD per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// Without one of these, such input costs as much as any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
}

impl Agent {
    pub fn new(name: &str, backend: Backend) -> Self {
        Self {
            name: name.to_owned(),
            backend,
            model: None,
            command: Vec::new(),
            env: BTreeMap::new(),
            base_url: None,
            api_key_env: None,
            price: None,
            fallback: Vec::new(),
        }
    }

    /// What tells it from another model before it has run.
    pub fn identity(&self) -> &str {
        self.model.as_ref().unwrap_or(&self.name)
    }

    /// Reads one entry of `agents`.
    pub(super) fn read(node: Node<'_>) -> Option<Self> {
        let name = node.key();
        if name.trim().is_empty() || name.contains(char::is_control) {
            node.report("an agent's name is blank or holds a control character", "rename the agent");
        }
        node.fields(|fields| {
            let backend = fields.require("type").and_then(|node| node.choice(BACKENDS));
            let fallback = fields
                .get("fallback")
                .into_iter()
                .flat_map(Node::list)
                .filter_map(Node::text)
                .map(str::to_owned)
                .collect();
            let mut get = |key| {
                let value = fields.get(key);
                let Some(backend) = backend else { return value };
                let kind = name_in(BACKENDS, &backend);
                match value {
                    Some(value) if !backend.keys().contains(&key) => value.refuse(
                        format!("an agent of type `{kind}` has no use for `{key}`"),
                        format!("remove it; this type takes {}", backend.keys().join(", ")),
                    ),
                    None if backend.required_key() == Some(key) => node.refuse(
                        format!("the agent `{name}` has no `{key}`, which type `{kind}` needs"),
                        format!("add `{key}:` to it"),
                    ),
                    value => value,
                }
            };
            Some(Self {
                name: name.to_owned(),
                model: get("model").and_then(Node::text).map(str::to_owned),
                command: get("command").map(command).unwrap_or_default(),
                env: get("env").and_then(environment).unwrap_or_default(),
                base_url: get("base_url").and_then(web_address),
                api_key_env: get("api_key_env").and_then(key_variable),
                price: get("price").and_then(price),
                fallback,
                // Last, so that an unknown type hides no other fault.
                backend: backend?,
            })
        })
    }

    /// Its keys on one line, with only the names from `env`.
    pub(super) fn summary(&self) -> String {
        let list = |items: Vec<&str>| (!items.is_empty()).then(|| format!("[{}]", items.join(", ")));
        let price = |Price { input, output, cache_read, cache_write }| {
            let cached = [("cache_read", cache_read), ("cache_write", cache_write)];
            let cached: String =
                cached.into_iter().filter_map(|(key, rate)| Some(format!(", {key}: {}", rate?))).collect();
            format!("{{input: {input}, output: {output}{cached}}}")
        };
        let keys = [
            ("type", Some(name_in(BACKENDS, &self.backend).to_owned())),
            ("model", self.model.clone()),
            ("command", list(self.command.iter().map(String::as_str).collect())),
            ("env", list(self.env.keys().map(String::as_str).collect())),
            ("base_url", self.base_url.clone()),
            ("api_key_env", self.api_key_env.clone()),
            ("price", self.price.map(price)),
            ("fallback", list(self.fallback.iter().map(String::as_str).collect())),
        ];
        let given = keys.into_iter().filter_map(|(key, value)| Some(format!("{key}: {}", value?)));
        given.collect::<Vec<_>>().join(", ")
    }
}

pub(super) fn command(node: Node<'_>) -> Vec<String> {
    let mut words = node.list();
    let program = words.next().or_else(|| node.refuse("`command` is an empty list", "name a program in it"));
    let program = program.and_then(Node::text);
    program.into_iter().chain(words.filter_map(Node::any_text)).map(str::to_owned).collect()
}

fn environment(node: Node<'_>) -> Option<BTreeMap<String, String>> {
    let variable = |entry: Node<'_>| {
        if entry.key().is_empty() || entry.key().contains(['=', '\0']) {
            return entry.refuse("a name under `env` is empty or holds `=`", "write it as `NAME: value`");
        }
        Some((entry.key().to_owned(), entry.any_text()?.to_owned()))
    };
    Some(node.entries()?.into_iter().filter_map(variable).collect())
}

// Neither of the next two repeats what it refuses, which may be a secret.

fn web_address(node: Node<'_>) -> Option<String> {
    let text = node.text()?;
    if !Url::parse(text).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
        return node.refuse(
            "`base_url` is not an http or https address",
            "write it like `http://127.0.0.1:8080/v1`",
        );
    }
    Some(text.to_owned())
}

fn key_variable(node: Node<'_>) -> Option<String> {
    let name = node.text()?;
    if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        let next = "give the name of the variable that holds the key, with no `$`, and never the key itself";
        return node.refuse("`api_key_env` is not the name of an environment variable", next);
    }
    Some(name.to_owned())
}

fn price(node: Node<'_>) -> Option<Price> {
    node.fields(|fields| {
        let [input, output] = ["input", "output"].map(|key| fields.require(key)?.number(0.0..=1e6));
        let [cache_read, cache_write] =
            ["cache_read", "cache_write"].map(|key| fields.get(key)?.number(0.0..=1e6));
        Some(Price { input: input?, output: output?, cache_read, cache_write })
    })
}
