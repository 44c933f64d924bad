//! Gates: commands that the engine runs to prove a change.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::source::{DOCUMENT, Source, is_present};
use super::yaml::{self, Node};
use crate::problem::Result;

pub const FILE: &str = ".lev/validation-gates.yaml";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    pub id: String,
    pub status: Status,
    /// One with no command is only listed.
    pub command: Option<String>,
    pub description: Option<String>,
    /// It runs while no other exclusive gate of the project does.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exclusive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// Blocks.
    Enforced,
    /// Warns.
    Declared,
    /// Is only listed.
    Aspirational,
}

impl Gate {
    pub fn enforced(id: &str, command: &str) -> Self {
        Self {
            id: id.to_owned(),
            status: Status::Enforced,
            command: Some(command.to_owned()),
            description: None,
            exclusive: false,
        }
    }

    /// The command, if the gate is run at all.
    pub fn to_run(&self) -> Option<&str> {
        self.command.as_deref().filter(|_| self.status != Status::Aspirational)
    }

    /// Its status as the operator reads it.
    pub fn standing(&self) -> String {
        if self.command.is_some() {
            format!("{:?}", self.status).to_lowercase()
        } else {
            "no command".to_owned()
        }
    }

    pub fn blocks(&self) -> bool {
        self.status == Status::Enforced && self.command.is_some()
    }
}

/// The project's gate file, if it has one.
pub fn load(project: &Path) -> Result<Vec<Gate>> {
    let path = project.join(FILE);
    if is_present(&path) { parse(&Source::read(&path, DOCUMENT)?) } else { Ok(Vec::new()) }
}

/// The file is shared with other tools, so keys that are not ours pass.
pub fn parse(source: &Source) -> Result<Vec<Gate>> {
    yaml::read(source, |root| {
        let Some(checks) = root.get("checks") else {
            let is_empty = root.entries()?.is_empty();
            return if is_empty {
                Some(Vec::new())
            } else {
                root.refuse("`checks` is missing", "list the gates under `checks:`")
            };
        };
        let gates: Vec<Option<Gate>> = checks.entries()?.into_iter().map(gate).collect();
        gates.into_iter().collect()
    })
}

fn gate(check: Node<'_>) -> Option<Gate> {
    check.entries()?;
    let text = |key| check.get(key).filter(|node| !node.is_empty()).and_then(Node::any_text).map(str::trim);
    let command = text("command").or_else(|| text("check")).filter(|command| !command.is_empty());
    let wanted = "`enforced`, `declared` or `aspirational`";
    let status = match check.get("status") {
        Some(status) => {
            status.parsed(wanted, |word| serde_json::from_value(word.trim().to_lowercase().into()).ok())?
        }
        None if command.is_none() => Status::Aspirational,
        None => {
            return check
                .refuse(format!("the check `{}` has no `status`", check.key()), format!("make it {wanted}"));
        }
    };
    let (command, description) = (command.map(str::to_owned), text("description").map(str::to_owned));
    let exclusive = check.get("exclusive").and_then(Node::flag).unwrap_or(false);
    Some(Gate { id: check.key().to_owned(), status, command, description, exclusive })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<Gate>> {
        parse(&Source { path: FILE.into(), text: text.to_owned() })
    }

    #[test]
    fn only_an_enforced_check_with_a_command_blocks() {
        let text = "version: 2\nchecks:\n  a: { status: Enforced, check: true, owner: x }\n  b: { status: declared, command: lint }\n  \
                    c: { status: aspirational, command: dream }\n  d: { status: enforced, command: }\n";
        let gates = read(text).unwrap();
        let seen: Vec<_> = gates.iter().map(|gate| (gate.blocks(), gate.to_run())).collect();
        assert_eq!(seen, [(true, Some("true")), (false, Some("lint")), (false, None), (false, None)]);
    }

    #[test]
    fn a_doubled_missing_or_unknown_status_names_its_line() {
        let text = "checks:\n  a:\n    status: enforced\n    status: declared\n  b: { command: x }\n  c: { status: on }\n";
        assert_eq!(
            read(text).unwrap_err().0.iter().map(|problem| problem.line.unwrap()).collect::<Vec<_>>(),
            [4, 5, 6]
        );
    }
}
