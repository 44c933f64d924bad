//! How to reach one agent.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Command,
    Openai,
    Claude,
}

/// USD per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: f64,
    pub output: f64,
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
        }
    }
}
