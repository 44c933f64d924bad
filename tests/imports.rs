//! Imports point down the code map in docs/architecture.md.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top. A module may use those after it.
const MAP: &[&str] = &[
    "cli",
    "console",
    "service",
    "flows",
    "engine",
    "remote",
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
const FRONT_ENDS: &[&str] = &["cli", "console"];
/// The workflows, and the words that belong to one of them.
const WORKFLOW_WORDS: &[&str] = &[
    "graph",
    "iteration",
    "river",
    "lazyriver",
    "leg",
    "cord",
    "probe",
    "goal",
    "chief",
    "vote",
    "autodev",
    "heartbeat",
    "tick",
    "pane",
];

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
    let is_hidden =
        FRONT_ENDS.contains(&module) && other == "engine" || (module, other) == ("console", "agents");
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

/// In names, strings and comments alike.
fn workflow_words(source: &str) -> Vec<String> {
    let spaced: String =
        source.chars().flat_map(|c| [c.is_uppercase().then_some(' '), Some(c)]).flatten().collect();
    let text = format!("{spaced} {source}").to_lowercase();
    let words = text.split(|c: char| !c.is_alphabetic());
    let mut found: Vec<String> = words
        .filter(|word| WORKFLOW_WORDS.contains(&word.trim_end_matches('s')))
        .map(str::to_owned)
        .collect();
    found.extend(["\"work\"", "`work`"].into_iter().filter(|name| source.contains(name)).map(str::to_owned));
    found.dedup();
    found
}

#[test]
fn the_engine_and_the_store_name_no_workflow() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = ["engine", "store"].into_iter().flat_map(|module| sources(root.join(module)));
    let named = files.map(|path| (workflow_words(&fs::read_to_string(&path).unwrap()), path));
    let named: Vec<_> = named.filter(|(words, _)| !words.is_empty()).collect();
    assert!(matches!(&named[..], [(_, path)] if path.ends_with("store/format1.rs")), "{named:?}");
    assert_eq!(workflow_words("Kind::AutodevRun, MAX_LEGS, a panel"), ["autodev", "legs"]);
}

#[test]
fn a_wrong_import_would_be_noticed() {
    assert_eq!(
        used("use crate::{cli, store::Run};\nlet _ = crate::engine::run;"),
        ["cli", "store", "engine"]
    );
    assert!(!may_use("store", "cli") && !may_use("console", "engine") && may_use("console", "store"));
}
