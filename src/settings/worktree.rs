//! What makes a new worktree ready to work in.

use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use crate::formats::yaml::Node;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorktreeSetup {
    /// A shell command.
    pub setup: Option<String>,
    /// Files and folders of the project that git does not hold.
    pub copy: Vec<String>,
}

impl WorktreeSetup {
    pub(super) fn read(node: Node<'_>) -> Option<Self> {
        let inside = |name: &str| {
            let parts: Vec<Component> =
                Path::new(name).components().filter(|part| *part != Component::CurDir).collect();
            let is_inside =
                parts.iter().all(|part| matches!(part, Component::Normal(name) if *name != ".git"));
            (is_inside && !parts.is_empty())
                .then(|| parts.iter().collect::<std::path::PathBuf>().display().to_string())
        };
        node.fields(|fields| {
            let setup = fields.get("setup").and_then(Node::text).map(str::to_owned);
            let names = fields.get("copy").into_iter().flat_map(Node::list);
            Some(Self {
                setup,
                copy: names.filter_map(|name| name.parsed("a path inside the project", inside)).collect(),
            })
        })
    }

    pub(super) fn summary(&self) -> String {
        format!("setup: {}, copy: [{}]", self.setup.as_deref().unwrap_or("none"), self.copy.join(", "))
    }
}
