//! What the user's own settings of Claude Code say, where a flag of ours would replace it.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::agents::request::Request;
use crate::agents::setup;

/// Whether only the tools that the user has listed may run. Rules that deny or ask outrank any flag by themselves.
pub fn allows_only_listed(request: &Request) -> bool {
    let home = setup::own_folder(&request.agent, "CLAUDE_CONFIG_DIR", ".claude");
    let project = request.workdir.join(".claude");
    let files = [project.join("settings.local.json"), project.join("settings.json")];
    let mode = files
        .into_iter()
        .chain(home.map(|home| home.join("settings.json")))
        .find_map(|file| default_mode(&file));
    mode.is_some_and(|mode| mode == "dontAsk")
}

fn default_mode(file: &Path) -> Option<String> {
    let settings: Value = serde_json::from_slice(&fs::read(file).ok()?).ok()?;
    settings["permissions"]["defaultMode"].as_str().map(str::to_owned)
}
