//! OpenCode's permissions. A rule of ours replaces the user's of that name, so ours only ever deny.

use serde_json::{Map, Value, json};
use tokio::process::Command;

use super::tools;
use crate::agents::request::Request;
use crate::agents::setup;
use crate::formats::Access;

const PERMISSION: &str = "OPENCODE_PERMISSION";
const CONFIG: &str = "OPENCODE_CONFIG_CONTENT";

pub fn restrict(command: &mut Command, request: &Request) {
    let inherited = |name| {
        setup::variable(&request.agent, name).map_or(Ok(json!({})), |text| serde_json::from_str(&text))
    };
    let denied = denied(request);
    let mut permission = inherited(PERMISSION).unwrap_or_default();
    deny(&mut permission, &denied);
    command.env(PERMISSION, permission.to_string());

    // An agent's own rules outrank the general ones. Settings with comments cannot be added to, and are left alone.
    if let Ok(mut config) = inherited(CONFIG)
        && let Some(permission) = ["agent", "build", "permission"].into_iter().try_fold(&mut config, field)
    {
        deny(permission, &denied);
        command.env(CONFIG, config.to_string());
    }
}

fn field<'a>(object: &'a mut Value, name: &str) -> Option<&'a mut Value> {
    Some(object.as_object_mut()?.entry(name).or_insert(json!({})))
}

fn deny(permission: &mut Value, patterns: &[String]) {
    let mut rules = match permission.take() {
        Value::Object(rules) => rules,
        Value::String(all) => Map::from_iter([("*".to_owned(), all.into())]),
        _ => Map::new(),
    };
    rules.extend(patterns.iter().map(|pattern| (pattern.clone(), "deny".into())));
    *permission = rules.into();
}

fn denied(request: &Request) -> Vec<String> {
    let mut names = tools::OPENCODE.forbidden(request);
    names.push("question");
    let mut patterns = Vec::new();
    if request.access != Access::Write {
        names.push("task");
        // Custom and MCP tools may have any name, and a pattern cannot say "all but". It can say how long a name is.
        let lengths: Vec<usize> = tools::OPENCODE.allowed(request).iter().map(|tool| tool.len()).collect();
        let longest = lengths.iter().copied().max().unwrap_or(0);
        patterns
            .extend((1..longest).filter(|length| !lengths.contains(length)).map(|length| "?".repeat(length)));
        patterns.extend([format!("{}*", "?".repeat(longest + 1)), "*_*".to_owned()]);
    }
    // The last rule that matches wins, and a name that the user has too keeps its place. The pattern is new, and so last.
    patterns.extend(names.into_iter().flat_map(|name| [name.to_owned(), format!("{name}*")]));
    patterns
}
