//! The set-up and gates of a project with a `package.json`.

use std::collections::HashSet;

use serde_json::Value;

use super::files::Files;
use super::toolchains::Toolchain;
use crate::problem::Result;

const MANIFEST: &str = "package.json";
const LOCKS: [(&str, &str); 4] = [
    ("pnpm", "pnpm-lock.yaml"),
    ("yarn", "yarn.lock"),
    ("npm", "package-lock.json"),
    ("npm", "npm-shrinkwrap.json"),
];
/// Each gate's id, and the scripts that can be it.
const GATES: [(&str, &[&str]); 3] = [
    ("tests", &["test", "test:ci", "test:unit"]),
    ("lint", &["lint"]),
    ("types", &["typecheck", "type-check"]),
];
/// A script with one of these never ends, or changes the files that it judges.
const UNFIT: [&str; 5] = ["--watch", "--watchAll", "watch", "--fix", "--write"];
const WATCH_WITH_W: [&str; 4] = ["tsc", "vue-tsc", "mocha", "vitest"];
/// The name of a script may follow these.
const RUNNERS: [&str; 5] = ["run", "run-script", "npm", "pnpm", "yarn"];

pub fn find(files: &Files) -> Result<Option<Toolchain>> {
    let Some(manifest) = files.json(MANIFEST)? else { return Ok(None) };
    let declared = manifest["packageManager"].as_str().unwrap_or_default();
    let manager = LOCKS
        .into_iter()
        .find(|(manager, _)| declared.split('@').next() == Some(manager))
        .or_else(|| LOCKS.into_iter().find(|(_, lock)| files.is_tracked(lock)))
        .or_else(|| LOCKS.into_iter().find(|(_, lock)| files.has(lock)))
        .map_or(if files.has("pnpm-workspace.yaml") { "pnpm" } else { "npm" }, |(manager, _)| manager);

    // A lock file that git does not hold is in no worktree.
    let is_held = |lock: &str| files.has(lock) && (files.is_tracked(lock) || !files.is_in_repository());
    let is_locked = LOCKS.into_iter().any(|(own, lock)| own == manager && is_held(lock));
    let is_berry =
        files.has(".yarnrc.yml") || declared.starts_with("yarn@") && !declared.starts_with("yarn@1.");
    let setup = match (manager, is_locked) {
        ("pnpm", true) => "pnpm install --frozen-lockfile",
        ("pnpm", false) => "pnpm install --no-lockfile",
        ("yarn", true) if is_berry => "yarn install --immutable",
        ("yarn", true) => "yarn install --frozen-lockfile",
        ("yarn", false) => "yarn install",
        (_, true) => "npm ci",
        (_, false) => "npm install --no-package-lock",
    };
    let needs = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "workspaces"];
    let needs_setup = is_locked || manager != "npm" || needs.iter().any(|key| !manifest[key].is_null());

    let script = |name: &str| {
        manifest["scripts"][name]
            .as_str()
            .filter(|script| is_gate(script) && !is_unfit(script, &manifest["scripts"]))
    };
    let command = |name: &str| {
        // Without CI, Create React App's runner waits for changes.
        let ci = if script(name).is_some_and(|script| script.contains("react-scripts test")) {
            "CI=true "
        } else {
            ""
        };
        format!("{ci}{manager} {}{name}", if name == "test" { "" } else { "run " })
    };
    let hooks = ["pretest", "test", "posttest"].into_iter().filter(|_| script("test").is_some());
    let run_by_test: Vec<&str> = hooks.filter_map(script).flat_map(str::split_whitespace).collect();
    let gate = |(id, names): (&'static str, &[&str])| {
        let name = names.iter().find(|name| script(name).is_some())?;
        (id == "tests" || !run_by_test.contains(name)).then(|| (id, command(name)))
    };
    let mut gates: Vec<(&str, String)> = GATES.into_iter().filter_map(gate).collect();
    if gates.iter().all(|(id, _)| *id != "tests") {
        gates.extend(gate(("build", &["build"])));
    }
    let setup = needs_setup.then(|| setup.to_owned());
    Ok(Some(Toolchain { name: manager, program: manager, file: MANIFEST, setup, gates }))
}

/// Not one that only prints and exits, as the `test` of `npm init` does.
fn is_gate(script: &str) -> bool {
    let does_something = |command: &str| {
        command
            .split_whitespace()
            .next()
            .is_some_and(|program| !["echo", "exit", "true", "false", ":"].contains(&program))
    };
    script.split(['&', ';', '|']).any(does_something)
}

/// Also through the `scripts` that it runs.
fn is_unfit<'a>(script: &'a str, scripts: &'a Value) -> bool {
    let (mut pending, mut seen) = (vec![script], HashSet::new());
    while let Some(script) = pending.pop() {
        let words: Vec<&str> = script.split([' ', '&', ';', '|']).filter(|word| !word.is_empty()).collect();
        // To npm and Jest, `-w` is a workspace and a number of workers.
        let watches = words.contains(&"-w") && WATCH_WITH_W.iter().any(|program| words.contains(program));
        if watches || words.iter().any(|word| UNFIT.contains(word)) {
            return true;
        }
        let run = words.windows(2).filter(|pair| RUNNERS.contains(&pair[0]) && seen.insert(pair[1]));
        pending.extend(run.filter_map(|pair| scripts[pair[1]].as_str()));
    }
    false
}
