//! How a task's commit is made.

use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde::{Deserialize, Serialize};

use crate::formats::yaml::Node;

const DEFAULT_TEMPLATE: &str = "{{ subject }}\n\n{{ body }}";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commit {
    /// Of the message, before its trailers.
    pub template: Option<String>,
    pub signoff: bool,
    pub sign: bool,
    /// Run the repository's `pre-commit` and `commit-msg` hooks.
    pub hooks: bool,
}

/// What a template is filled with.
#[derive(Default, Serialize)]
pub struct MessageParts {
    pub subject: String,
    pub body: String,
    pub title: String,
    pub task: String,
}

impl Commit {
    /// Keeps what `node` does not set.
    pub(super) fn overlay(&mut self, node: Node<'_>) -> Option<()> {
        node.fields(|fields| {
            for (key, flag) in
                [("signoff", &mut self.signoff), ("sign", &mut self.sign), ("hooks", &mut self.hooks)]
            {
                *flag = fields.get(key).and_then(Node::flag).unwrap_or(*flag);
            }
            let Some(node) = fields.get("template") else { return Some(()) };
            self.template = Some(node.text()?.to_owned());
            match self.fill(&MessageParts::default()) {
                Ok(_) => Some(()),
                Err(error) => node.refuse(
                    format!("`commit.template` cannot be filled in: {error}"),
                    "use only {{ subject }}, {{ body }}, {{ title }} and {{ task }}",
                ),
            }
        })
    }

    pub fn fill(&self, parts: &MessageParts) -> Result<String, minijinja::Error> {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.render_str(self.template.as_deref().unwrap_or(DEFAULT_TEMPLATE), Serde(parts))
    }

    pub(super) fn summary(&self) -> String {
        let Self { template, signoff, sign, hooks } = self;
        let template = template.as_ref().map_or("none".to_owned(), |template| format!("{template:?}"));
        format!("template: {template}, signoff: {signoff}, sign: {sign}, hooks: {hooks}")
    }
}
