//! Judges a program's request to use a tool against the step's access.

use std::collections::BTreeSet;
use std::path::{Component, Path};

use serde_json::{Value, json};

use crate::agents::json_lines::{items, text};
use crate::agents::request::Request;
use crate::formats::Access;

/// The fields of a tool's input that hold a path.
const PATHS: &[&str] = &["path", "file_path", "filePath", "filepath", "cwd"];
/// The fields that say what else it is used on.
const SUBJECTS: &[&str] = &["command", "url", "query"];

/// A request that waits for its answer.
pub struct Asked {
    pub id: Value,
    pub options: Value,
}

impl Asked {
    /// Programs name their options differently; only the kinds are common.
    pub fn answer(&self, allowed: bool) -> Value {
        let kinds = if allowed { ["allow_once", "allow_always"] } else { ["reject_once", "reject_always"] };
        let option =
            kinds.iter().find_map(|&kind| items(&self.options).find(|option| option["kind"] == kind));
        option.map_or_else(
            cancelled,
            |option| json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}}),
        )
    }
}

pub fn cancelled() -> Value {
    json!({"outcome": {"outcome": "cancelled"}})
}

pub fn is_within_access(tool: &Value, request: &Request) -> bool {
    let allowed = match text(&tool["kind"]) {
        "think" => true,
        "fetch" => request.web,
        "read" | "search" => request.access != Access::None,
        "execute" => request.access.runs_commands(),
        "edit" | "delete" | "move" => request.access == Access::Write,
        _ => false,
    };
    let is_open = |path: &Path| {
        let path = request.workdir.join(path);
        [&request.workdir].into_iter().chain(&request.readable).any(|folder| is_inside(&path, folder))
    };
    allowed && paths(tool).iter().all(|path| is_open(Path::new(path)))
}

/// The tool's use in words that are the same in every attempt: with no id, and paths from the working folder.
pub fn describe(tool: &Value, workdir: &Path) -> String {
    let subjects = SUBJECTS.iter().map(|&field| match &tool["rawInput"][field] {
        Value::Array(words) => words.iter().map(text).collect::<Vec<_>>().join(" "),
        subject => text(subject).to_owned(),
    });
    let here = format!("{}/", workdir.display());
    let mut words = text(&tool["title"]).replace(&here, "");
    for detail in subjects.chain(paths(tool).into_iter().map(str::to_owned)) {
        let detail = detail.replace(&here, "");
        if !words.contains(&detail) && Path::new(&detail) != workdir {
            words = format!("{words} {detail}");
        }
    }
    format!("{}: {}", tool["kind"].as_str().unwrap_or("other"), words.trim())
}

fn paths(tool: &Value) -> BTreeSet<&str> {
    let listed = items(&tool["locations"]).chain(items(&tool["content"])).map(|place| &place["path"]);
    listed.chain(PATHS.iter().map(|&field| &tool["rawInput"][field])).filter_map(Value::as_str).collect()
}

/// Follows links as far as the path exists.
fn is_inside(path: &Path, folder: &Path) -> bool {
    let path = folder.join(path);
    let Some(existing) = path.ancestors().find(|part| part.symlink_metadata().is_ok()) else { return false };
    let climbs =
        path.components().skip(existing.components().count()).any(|part| part == Component::ParentDir);
    !climbs
        && matches!((existing.canonicalize(), folder.canonicalize()), (Ok(real), Ok(folder)) if real.starts_with(&folder))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_path_is_inside_only_if_it_leads_there() {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("work");
        std::fs::create_dir_all(folder.join("src")).unwrap();
        symlink(root.path(), folder.join("up")).unwrap();
        symlink(root.path().join("missing"), folder.join("dangling")).unwrap();
        for path in ["a", "new/deep/a", "src/../a", "up/work/a"] {
            assert!(is_inside(Path::new(path), &folder) && is_inside(&folder.join(path), &folder), "{path}");
        }
        for path in ["../a", "../work-2/a", "new/../../a", "up/a", "dangling", "/a"] {
            assert!(!is_inside(Path::new(path), &folder), "{path}");
        }
    }
}
