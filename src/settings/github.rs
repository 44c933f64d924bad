//! Where a task's commit goes, and the repository that has the issues and pull requests.

use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::formats::yaml::Node;

pub const DEFAULT_LABEL: &str = "watchdeck";
pub(super) const LANDS: &[(&str, Land)] =
    &[("merge", Land::Merge), ("branch", Land::Branch), ("pull_request", Land::PullRequest)];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Land {
    #[default]
    Merge,
    Branch,
    PullRequest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Github {
    /// The git remote that branches are pushed to.
    pub remote: String,
    /// The repository's REST address, where the remote's does not tell it.
    pub api: Option<String>,
}

impl Settings {
    pub fn uses_github(&self) -> bool {
        self.land == Land::PullRequest || self.autodev.issue_label.is_some()
    }
}

impl Default for Github {
    fn default() -> Self {
        Self { remote: "origin".to_owned(), api: None }
    }
}

impl Github {
    /// Keeps what `node` does not set.
    pub(super) fn overlay(&mut self, node: Node<'_>) -> Option<()> {
        let name = |text: &str| (!text.starts_with('-')).then(|| text.to_owned());
        let address = |text: &str| {
            let url =
                Url::parse(text).ok().filter(|url| url.username().is_empty() && url.query().is_none())?;
            url.scheme().starts_with("http").then(|| text.trim_end_matches('/').to_owned())
        };
        node.fields(|fields| {
            if let Some(node) = fields.get("remote") {
                self.remote = node.parsed("the name of a git remote", name)?;
            }
            if let Some(node) = fields.get("api") {
                self.api = node.parsed("an address such as https://HOST/api/v1/repos/OWNER/NAME", address);
            }
            Some(())
        })
    }

    pub(super) fn summary(&self) -> String {
        format!("remote: {}, api: {}", self.remote, self.api.as_deref().unwrap_or("from the remote"))
    }
}
