//! Gates: commands that the engine runs to prove a change.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::source::{DOCUMENT, Source, is_present, refuse_misnamed};
use super::yaml::{self, Node};
use crate::problem::{Problem, Result};

pub const FILE: &str = ".lev/validation-gates.yaml";
pub const COMMAND_KEYS: &[&str] = &["command", "check", "run", "cmd", "script"];
/// A key that opens or ends with one of these may have been meant for the command.
const COMMAND_WORDS: &str = "command comand cmd run exec script shell bash program check test verify step";
/// Without them the command would test something else.
const UNSUPPORTED_KEYS: &[&str] =
    &["args", "cwd", "dir", "workdir", "working_directory", "working-directory"];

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
    /// A glob, from the project's folder, of the JUnit files that it writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub junit: Option<String>,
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
            junit: None,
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
    if is_present(&path) {
        return parse(&Source::read(&path, DOCUMENT)?);
    }
    path.ancestors().skip(1).take(2).try_for_each(|folder| refuse_misnamed(&path, folder))?;
    for near in ["gates.yaml", "gates.yml"].map(|name| path.with_file_name(name)) {
        // So short a name may be another tool's.
        if near.is_file() && Source::read(&near, DOCUMENT).is_ok_and(|file| file.text.contains("enforced")) {
            let next = format!("rename it to {FILE}, or make that file if this one is not meant");
            return Err(Problem::new("it is not read under this name", next).in_file(near).into());
        }
    }
    Ok(Vec::new())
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
        let (read, others) = (checks.entries()?, root.entries()?);
        let nested = read.iter().flat_map(|check| check.inner());
        nested
            .chain(others.into_iter().filter(|other| other.key() != "checks"))
            .for_each(|node| refuse_enforced(node, &read));
        let gates: Vec<Option<Gate>> = read.into_iter().map(gate).collect();
        gates.into_iter().collect()
    })
}

fn is_enforced(field: &Node<'_>) -> bool {
    field.as_text().is_some_and(|word| word.eq_ignore_ascii_case("enforced"))
}

fn may_have_command(check: Node<'_>) -> bool {
    check.inner().iter().map(|field| field.key().to_lowercase()).any(|key| {
        COMMAND_WORDS.split(' ').any(|word| key.starts_with(word) || key.ends_with(word))
            || strsim::osa_distance(&key, "command") == 1
    })
}

/// An enforced check in a place that is not read. One that a check takes in by an alias is read there.
fn refuse_enforced(node: Node<'_>, read: &[Node<'_>]) {
    let is_read = |status: &Node<'_>| {
        read.iter().filter_map(|check| check.get(status.key())).any(|own| own.line() == status.line())
    };
    let is_unread = |field: &Node<'_>| field.key() == "status" && is_enforced(field) && !is_read(field);
    if node.inner().iter().any(is_unread) && may_have_command(node) {
        let cause = format!("the enforced check `{}` would not be run from here", node.key());
        node.report(cause, "put it directly under `checks:`");
    }
    node.inner().into_iter().for_each(|inner| refuse_enforced(inner, read));
}

fn gate(check: Node<'_>) -> Option<Gate> {
    let fields = check.entries()?;
    let among = |keys: &'static [&str]| {
        fields
            .iter()
            .copied()
            .filter(|field| !field.is_empty() && keys.contains(&&*field.key().to_lowercase()))
    };
    let text = |key| check.get(key).filter(|node| !node.is_empty()).and_then(Node::any_text).map(str::trim);
    let mut commands: Vec<_> = among(COMMAND_KEYS).collect();
    // Beside `command`, the others may say what is checked, or when.
    if check.get("command").is_some_and(|command| !command.is_empty()) {
        commands.retain(|field| field.key() == "command");
    }
    if let [first, second, ..] = commands[..] {
        let cause = format!("the check `{}` has both `{}` and `{}`", check.key(), first.key(), second.key());
        return second.refuse(cause, "keep one command");
    }
    let command = commands.first().map_or(Some(""), |command| command.any_text())?.trim();
    let command = Some(command).filter(|command| !command.is_empty());
    let wanted = "`enforced`, `declared` or `aspirational`";
    let seems_enforced = among(&["enforced", "required"]).next().is_some() || fields.iter().any(is_enforced);
    let status = match fields.iter().find(|field| field.key().eq_ignore_ascii_case("status")) {
        Some(status) => {
            status.parsed(wanted, |word| serde_json::from_value(word.trim().to_lowercase().into()).ok())?
        }
        None if command.is_none() && !(seems_enforced && may_have_command(check)) => Status::Aspirational,
        None => {
            return check
                .refuse(format!("the check `{}` has no `status`", check.key()), format!("make it {wanted}"));
        }
    };
    if status == Status::Enforced && command.is_none() && may_have_command(check) {
        let cause = format!("the enforced check `{}` has no `command`", check.key());
        return check.refuse(cause, "give it one, or make it `declared`");
    }
    let matters = |field: &Node<'_>| field.key() == "args" || !matches!(field.as_text(), Some("." | "./"));
    if let Some(field) = among(UNSUPPORTED_KEYS).find(matters).filter(|_| status == Status::Enforced) {
        let cause = format!("the check `{}` would be run without its `{}`", check.key(), field.key());
        return field.refuse(cause, "write that into the command, as in `cd web && npm test`");
    }
    let (command, description) = (command.map(str::to_owned), text("description").map(str::to_owned));
    let exclusive = check.get("exclusive").and_then(Node::flag).unwrap_or(false);
    // Another tool may have other things under this key.
    let junit =
        check.get("junit").and_then(Node::as_text).filter(|path| path.ends_with(".xml") && is_inside(path));
    Some(Gate {
        id: check.key().to_owned(),
        status,
        command,
        description,
        exclusive,
        junit: junit.map(str::to_owned),
    })
}

pub fn junit(node: Node<'_>) -> Option<String> {
    node.parsed("a path inside the project, such as `junit.xml`", |path| {
        is_inside(path).then(|| path.to_owned())
    })
}

fn is_inside(path: &str) -> bool {
    !path.starts_with(['/', '~']) && !path.split('/').any(|part| part == "..")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::fixtures::assert_problems;

    fn read(text: &str) -> Result<Vec<Gate>> {
        parse(&Source { path: FILE.into(), text: text.to_owned() })
    }

    #[test]
    fn only_an_enforced_check_with_a_command_blocks() {
        let text = "version: 2\nchecks:\n  a: { status: Enforced, check: true, owner: x }\n  b: { status: declared, command: lint }\n  \
                    c: { status: aspirational, command: dream }\n  d: { status: declared, command: }\n";
        let gates = read(text).unwrap();
        let seen: Vec<_> = gates.iter().map(|gate| (gate.blocks(), gate.to_run())).collect();
        assert_eq!(seen, [(true, Some("true")), (false, Some("lint")), (false, None), (false, None)]);
    }

    #[test]
    fn an_enforced_check_is_a_gate_or_an_error() {
        let text = "usual: &usual { status: enforced }\nchecks:\n  a: { status: enforced, run: x, exclusive: true }\n  \
                    b: { Status: enforced, Cmd: x }\n  c: { <<: *usual, command: x, check: It works }\n";
        let gates = read(text).unwrap();
        assert!(gates.len() == 3 && gates.iter().all(|gate| gate.blocks() && gate.to_run() == Some("x")));
        assert!(gates[0].exclusive);
        for (check, cause) in [
            ("  a: { status: enforced, comand: x }", "has no `command`"),
            ("  a: { status: enforced, command: cargo, args: [test] }", "without its `args`"),
            ("  a: { status: enforced, cmd: x, run: y }", "both `cmd` and `run`"),
            ("  a: { enforcement: enforced, exec: x }", "no `status`"),
            ("  a: { level: enforced, commands: [x] }", "no `status`"),
            ("  a: { stauts: enforced, comand: x }", "no `status`"),
            ("  a: { status: enforced, run: [x, y] }", "is a list"),
            ("  a: { enforced: true, exec: x }", "no `status`"),
            ("  rust: { a: { status: enforced, command: x } }", "`a` would not be run"),
            ("gates: [{ status: enforced, command: x }]", "would not be run"),
        ] {
            assert_problems(read(&format!("checks:\n{check}\n")), &[(2, cause)]);
        }
    }

    #[test]
    fn a_doubled_missing_or_unknown_status_names_its_line() {
        let text = "checks:\n  a:\n    status: enforced\n    status: declared\n    command: x\n  b: { command: x }\n  c: { status: on }\n";
        assert_eq!(
            read(text).unwrap_err().0.iter().map(|problem| problem.line.unwrap()).collect::<Vec<_>>(),
            [4, 6, 7]
        );
    }

    #[test]
    fn keys_of_other_tools_are_no_error() {
        let text = "policy: { status: enforced, owner: Ada }\nchecks:\n  \
                    a: { status: enforced, command: x, run: always, script: y, cwd: . }\n  \
                    b: { status: enforced, description: Two people agree }\n";
        let gates = read(text).unwrap();
        assert_eq!((gates[0].to_run(), &*gates[1].standing()), (Some("x"), "no command"));
    }

    #[test]
    fn enforced_checks_under_a_shorter_name_are_pointed_out() {
        let project = tempfile::TempDir::new().unwrap();
        std::fs::create_dir(project.path().join(".lev")).unwrap();
        std::fs::write(project.path().join(".lev/gates.yaml"), "checks: { a: { status: enforced, run: x } }")
            .unwrap();
        assert!(load(project.path()).unwrap_err().0[0].next.contains(FILE));
    }
}
