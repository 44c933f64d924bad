//! Which toolchains a project uses, and the commands that test it with each.

use super::files::Files;
use super::{node, python};
use crate::problem::Result;

pub struct Toolchain {
    pub name: &'static str,
    /// What must be on PATH.
    pub program: &'static str,
    /// The file that it is known by.
    pub file: &'static str,
    pub setup: Option<String>,
    /// Each an id and a command.
    pub gates: Vec<(&'static str, String)>,
}

pub fn find(files: &Files) -> Result<Vec<Toolchain>> {
    let found = [cargo(files)?, go(files), node::find(files)?, python::find(files)?];
    let mut found: Vec<Toolchain> = found.into_iter().flatten().collect();
    if found.iter().any(|toolchain| !toolchain.gates.is_empty()) {
        // A manifest with no tests beside one that has them is for a formatter or the docs.
        found.retain(|toolchain| !toolchain.gates.is_empty());
    } else {
        // Only now: beside a toolchain, `make test` mostly wraps it, and often needs more than a clone has.
        found.extend(make(files));
    }
    Ok(found)
}

fn with_tests(name: &'static str, program: &'static str, file: &'static str, command: &str) -> Toolchain {
    Toolchain { name, program, file, setup: None, gates: vec![("tests", command.to_owned())] }
}

fn cargo(files: &Files) -> Result<Option<Toolchain>> {
    Ok(files.toml("Cargo.toml")?.map(|manifest| {
        let command = if manifest["workspace"].is_null() { "cargo test" } else { "cargo test --workspace" };
        with_tests("Cargo", "cargo", "Cargo.toml", command)
    }))
}

/// Without `-v`, Go's output counts only packages.
fn go(files: &Files) -> Option<Toolchain> {
    files.has("go.mod").then(|| with_tests("Go", "go", "go.mod", "go test -v ./..."))
}

fn make(files: &Files) -> Option<Toolchain> {
    let file = ["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| files.has(name))?;
    let text = files.text(file);
    let rules =
        text.lines().filter(|line| !line.starts_with(['\t', '#'])).filter_map(|line| line.split_once(':'));
    let rules =
        rules.filter(|(names, rest)| !names.contains('=') && !rest.trim_start_matches(':').starts_with('='));
    let targets: Vec<&str> = rules.flat_map(|(names, _)| names.split_whitespace()).collect();
    let target = ["test", "tests", "check"].into_iter().find(|target| targets.contains(target))?;
    Some(with_tests("Make", "make", file, &format!("make {target}")))
}
