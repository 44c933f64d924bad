//! Gemini CLI's policies. `--policy` replaces the user's own, so they are named again between two of ours.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::tools;
use crate::agents::request::Request;
use crate::agents::setup;

/// No step may use these, whatever the user allows. By entering plan mode and leaving it, it would gain every tool.
const NEVER: &[&str] =
    &["enter_plan_mode", "exit_plan_mode", "invoke_agent", "ask_user", "save_memory", "mcp_*"];

pub struct Policies {
    /// They must outlive the program.
    _files: [NamedTempFile; 2],
    /// Whether the user has a rule that asks before a tool is used.
    pub user_asks: bool,
}

pub fn restrict(command: &mut Command, request: &Request) -> io::Result<Policies> {
    let agent = &request.agent;
    let home = setup::variable(agent, "GEMINI_CLI_HOME").or_else(|| setup::variable(agent, "HOME"));
    let home = PathBuf::from(home.unwrap_or_default()).join(".gemini");
    if !agent.command.iter().any(|word| word == "--skip-trust") && !is_distrusted(request, &home) {
        command.arg("--skip-trust");
    }
    if let Some(folder) = &request.readable {
        command.arg("--include-directories").arg(folder);
    }
    let system = setup::variable(agent, "GEMINI_CLI_SYSTEM_SETTINGS_PATH");
    let system = PathBuf::from(system.as_deref().unwrap_or("/etc/gemini-cli/settings.json"));
    let settings = [system, request.workdir.join(".gemini/settings.json"), home.join("settings.json")];
    let own = own_policies(request, &home, &settings);

    // The highest priority wins, and among equals the first that was loaded.
    let forbidden = tools::GEMINI.forbidden(request).into_iter().chain(NEVER.iter().copied());
    let above = policy(forbidden.map(|tool| (tool, "deny")), 999)?;
    let allowed = tools::GEMINI.allowed(request).into_iter().map(|tool| (tool, "allow"));
    let below = policy(allowed.chain([("*", "deny")]), 0)?;
    for path in [above.path()].into_iter().chain(own.iter().map(PathBuf::as_path)).chain([below.path()]) {
        command.arg("--policy").arg(path);
    }
    let user_asks =
        agent.command.iter().any(|word| word.starts_with("--policy") || word.starts_with("--admin-policy"))
            || own.iter().any(|path| mentions(path, "ask_user"))
            || settings.iter().any(|file| mentions(file, "confirmationRequired"));
    Ok(Policies { _files: [above, below], user_asks })
}

/// Not in the call's folder, which a sandbox hides.
fn policy<'a>(rules: impl Iterator<Item = (&'a str, &'a str)>, priority: u16) -> io::Result<NamedTempFile> {
    let mut file = tempfile::Builder::new().prefix("watchdeck-policy-").suffix(".toml").tempfile()?;
    for (tool, decision) in rules {
        writeln!(
            file,
            "[[rule]]\ntoolName = \"{tool}\"\ndecision = \"{decision}\"\npriority = {priority}\n"
        )?;
    }
    Ok(file)
}

fn own_policies(request: &Request, home: &Path, settings: &[PathBuf]) -> Vec<PathBuf> {
    let listed: Vec<String> =
        settings.iter().filter_map(|file| setting::<Vec<String>>(file, "policyPaths")).flatten().collect();
    let resolve = |path: String| match path.strip_prefix("~/") {
        Some(path) => home.with_file_name(path),
        None => request.workdir.join(path),
    };
    let mut paths = if listed.is_empty() {
        vec![home.join("policies")]
    } else {
        listed.into_iter().map(resolve).collect()
    };
    // An extension's rules would rank below ours. It may only deny or ask, and must gain nothing by being named.
    let extensions = fs::read_dir(home.join("extensions")).into_iter().flatten().flatten();
    paths.extend(
        extensions
            .map(|entry| entry.path().join("policies"))
            .filter(|path| !mentions(path, "\"allow\"") && !mentions(path, "'allow'")),
    );
    paths.retain(|path| path.exists());
    paths
}

/// One key of a file that is JSON but for its comments.
fn setting<T: DeserializeOwned>(file: &Path, key: &str) -> Option<T> {
    let text = uncommented(file);
    let (_, rest) = text.split_once(&format!("\"{key}\""))?;
    serde_json::Deserializer::from_str(rest.trim_start().strip_prefix(':')?).into_iter().next()?.ok()
}

fn uncommented(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap_or_default();
    text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

/// In a file, or in any file of a folder.
fn mentions(path: &Path, word: &str) -> bool {
    let files = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    files.chain([path.to_owned()]).any(|file| uncommented(&file).contains(word))
}

/// `--skip-trust` would load the hooks and settings of a folder that the user has said not to trust.
fn is_distrusted(request: &Request, home: &Path) -> bool {
    let file = setup::variable(&request.agent, "GEMINI_CLI_TRUSTED_FOLDERS_PATH");
    let file = file.map_or_else(|| home.join("trustedFolders.json"), PathBuf::from);
    let folders: IndexMap<PathBuf, String> = serde_json::from_str(&uncommented(&file)).unwrap_or_default();
    let nearest = request.project.ancestors().find_map(|folder| folders.get(folder));
    nearest.is_some_and(|level| level == "DO_NOT_TRUST")
        || setup::variable(&request.agent, "GEMINI_CLI_TRUST_WORKSPACE").is_some_and(|trust| trust == "false")
}
