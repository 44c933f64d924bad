//! Imports point down the code map in docs/architecture.md.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top. A module may use those after it.
const MAP: &[&str] = &[
    "cli",
    "console",
    "flows",
    "engine",
    "agents",
    "workspace",
    "proof",
    "stall",
    "process",
    "store",
    "settings",
    "formats",
    "itself",
    "bell",
    "problem",
    "text",
    "fuzz",
];
const HIDDEN_FROM_THE_CONSOLE: &[&str] = &["flows", "engine", "agents"];

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => path.extension().is_some_and(|end| end == "rs").then_some(path).into_iter().collect(),
    }
}

/// The top-level modules that `source` names, also within `crate::{…}`.
fn used(source: &str) -> Vec<&str> {
    let paths = source.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths
        .filter_map(|path| path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next())
        .collect()
}

fn may_use(module: &str, other: &str) -> bool {
    let mut above = MAP.iter().take_while(|above| **above != module);
    let is_hidden = module == "console" && HIDDEN_FROM_THE_CONSOLE.contains(&other);
    !is_hidden && above.all(|above| *above != other)
}

#[test]
fn no_import_points_up_the_map() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for path in sources(root.clone()).into_iter().filter(|path| *path != root.join("main.rs")) {
        let name = path.strip_prefix(&root).unwrap().to_str().unwrap();
        let module = name.split(['/', '.']).next().unwrap();
        assert!(MAP.contains(&module), "`{module}` has no place on the map");
        let source = fs::read_to_string(&path).unwrap();
        let upward = used(&source).into_iter().filter(|other| !may_use(module, other));
        faults.extend(upward.map(|other| format!("src/{name} uses `{other}`")));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn a_wrong_import_would_be_noticed() {
    assert_eq!(
        used("use crate::{cli, store::Run};\nlet _ = crate::engine::run;"),
        ["cli", "store", "engine"]
    );
    assert!(!may_use("store", "cli") && !may_use("console", "engine") && may_use("console", "store"));
}
