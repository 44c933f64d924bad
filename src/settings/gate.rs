//! A gate of the settings: a command, alone or with options.

use serde::{Deserialize, Serialize};

use crate::formats::gates::{Gate, junit};
use crate::formats::yaml::Node;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum GateSetting {
    Command(String),
    Options {
        command: String,
        exclusive: bool,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        junit: Option<String>,
    },
}

impl GateSetting {
    pub(super) fn read(node: Node<'_>) -> Option<Self> {
        if node.is_empty() || node.as_text().is_some() || node.as_list().is_some() {
            return node.text().map(|command| Self::Command(command.to_owned()));
        }
        node.fields(|fields| {
            let exclusive = fields.get("exclusive").and_then(Node::flag).unwrap_or(false);
            let junit = fields.get("junit").and_then(junit);
            Some(Self::Options { command: fields.require("command")?.text()?.to_owned(), exclusive, junit })
        })
    }

    pub fn gate(&self, id: &str) -> Gate {
        match self {
            Self::Command(command) => Gate::enforced(id, command),
            Self::Options { command, exclusive, junit } => {
                Gate { exclusive: *exclusive, junit: junit.clone(), ..Gate::enforced(id, command) }
            }
        }
    }

    pub(super) fn summary(&self) -> String {
        match self {
            Self::Options { command, exclusive: true, .. } => format!("{command} (exclusive)"),
            Self::Command(command) | Self::Options { command, .. } => command.clone(),
        }
    }
}
