//! Manifests that the product shares with the test harness, such as `pyproject.toml`.

use std::collections::BTreeSet;

use serde_json::Value;

use super::file_name;
use super::reach::Reach;
use super::rules::RULES;

pub fn is_manifest(path: &str) -> bool {
    RULES.sections.contains_key(file_name(path))
}

/// `manifest` with the harness that `other` has. `None` if that is the same, or `manifest` cannot be read.
pub fn with_harness_of(path: &str, manifest: &str, other: &str, reach: &Reach) -> Option<String> {
    let sections = RULES.sections.get(file_name(path))?;
    if path.ends_with(".cfg") {
        let ((own, rest), (wanted, _)) = (ini_parts(manifest, sections), ini_parts(other, sections));
        return (own.trim() != wanted.trim()).then(|| format!("{rest}\n{wanted}"));
    }
    let (own, theirs) = (parse(path, manifest)?, parse(path, other).unwrap_or_default());
    let scripts = [&own, &theirs].into_iter().filter_map(|manifest| manifest.get("scripts")?.as_object());
    let scripts: BTreeSet<&str> = scripts
        .flat_map(|all| all.keys())
        .map(String::as_str)
        .filter(|name| reach.runs_script(name))
        .collect();
    let keys = sections.iter().map(|key| key.split('.').collect::<Vec<_>>());
    let mut mixed = own.clone();
    for key in keys.chain(scripts.into_iter().map(|name| vec!["scripts", name])) {
        put(&mut mixed, &key, get(&theirs, &key));
    }
    if mixed == own {
        None
    } else if path.ends_with(".json") {
        serde_json::to_string_pretty(&mixed).ok().map(|text| text + "\n")
    } else {
        toml::to_string(&mixed).ok()
    }
}

/// The harness in it, as text in which to look for the names of files.
pub fn harness_text(path: &str, manifest: &str, reach: &Reach) -> String {
    let sections = RULES.sections.get(file_name(path)).map_or(&[][..], Vec::as_slice);
    if path.ends_with(".cfg") {
        return ini_parts(manifest, sections).0;
    }
    let manifest = parse(path, manifest).unwrap_or_default();
    let scripts = manifest.get("scripts").and_then(Value::as_object).into_iter().flatten();
    let scripts = scripts.filter(|(name, _)| reach.runs_script(name)).map(|(_, script)| script);
    let parts = sections.iter().filter_map(|key| get(&manifest, &key.split('.').collect::<Vec<_>>()));
    parts.chain(scripts).map(|part| format!("{part}\n")).collect()
}

fn parse(path: &str, text: &str) -> Option<Value> {
    if path.ends_with(".json") { serde_json::from_str(text).ok() } else { toml::from_str(text).ok() }
}

fn get<'a>(root: &'a Value, key: &[&str]) -> Option<&'a Value> {
    key.iter().try_fold(root, |value, part| value.get(part))
}

fn put(root: &mut Value, key: &[&str], value: Option<&Value>) {
    let (Some(fields), [first, rest @ ..]) = (root.as_object_mut(), key) else { return };
    match (rest, value) {
        ([], Some(value)) => drop(fields.insert((*first).to_owned(), value.clone())),
        ([], None) => drop(fields.shift_remove(*first)),
        (_, None) if !fields.contains_key(*first) => {}
        _ => put(fields.entry(*first).or_insert_with(|| Value::Object(Default::default())), rest, value),
    }
}

/// The sections whose names start with one of `starts`, and all else.
fn ini_parts(text: &str, starts: &[String]) -> (String, String) {
    let (mut chosen, mut rest, mut is_chosen) = (String::new(), String::new(), false);
    for line in text.split_inclusive('\n') {
        if let Some(name) = line.strip_prefix('[') {
            is_chosen = starts.iter().any(|start| name.starts_with(start));
        }
        if is_chosen { &mut chosen } else { &mut rest }.push_str(line);
    }
    (chosen, rest)
}
