//! How changes are checked for gamed tests.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::keys::{globs, name_in};
use crate::formats::yaml::Node;

const JUDGES: &[(&str, Judge)] = &[("ask", Judge::Ask), ("validator", Judge::Validator)];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub changed_tests: Judge,
    pub suspicious_code: Judge,
    /// More globs of files that count as tests.
    pub tests: Vec<String>,
    /// A folder, from the project's, of files for one more run of the gates.
    pub held_out: Option<PathBuf>,
}

/// Who decides on a finding that stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Judge {
    #[default]
    Ask,
    Validator,
}

impl Proof {
    /// Keeps what `node` does not set.
    pub(super) fn overlay(&mut self, node: Node<'_>) -> Option<()> {
        node.fields(|fields| {
            for (key, judge) in
                [("changed_tests", &mut self.changed_tests), ("suspicious_code", &mut self.suspicious_code)]
            {
                *judge = fields.get(key).and_then(|node| node.choice(JUDGES)).unwrap_or(*judge);
            }
            self.tests = fields.get("tests").and_then(globs).unwrap_or(self.tests.clone());
            self.held_out =
                fields.get("held_out").and_then(Node::text).map(PathBuf::from).or(self.held_out.take());
            Some(())
        })
    }

    pub(super) fn summary(&self) -> String {
        format!(
            "changed_tests: {}, suspicious_code: {}, tests: [{}], held_out: {}",
            name_in(JUDGES, &self.changed_tests),
            name_in(JUDGES, &self.suspicious_code),
            self.tests.join(", "),
            self.held_out.as_ref().map_or("none".to_owned(), |folder| folder.display().to_string())
        )
    }
}
