//! The documents that a list's tasks rely on, such as the design beside it.

use std::fs;
use std::path::{Path, PathBuf};

use super::Kind;
use super::checklist::has_phrase;

const MOST_NAMED: usize = 30;
const MOST_LOOKED_AT: usize = 2_000;
/// Beside any list, alone or after the list's own name. Its other neighbours may be other plans, or the prompt of another tool's loop.
const NAMES: &str =
    "spec,plan,design,requirements,proposal,research,data-model,quickstart,architecture,prd,progress";

/// From the project, if they lie in it.
pub fn documents(project: &Path, list: &Path, kind: &Kind) -> Vec<String> {
    let list = project.join(list);
    let folder = list.parent().unwrap_or(project);
    let has_own_folder = folder != project
        && (list.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("tasks"))
            && !super::is_json(&list)
            || *kind == Kind::SpecKit);
    let is_document = |path: &PathBuf| {
        let (stem, extension) = (path.file_stem().unwrap_or_default(), path.extension().unwrap_or_default());
        let is_text = extension == "md" || extension == "txt";
        let (stem, own) =
            (stem.to_string_lossy().to_lowercase(), list.file_stem().unwrap_or_default().to_string_lossy());
        let is_known = NAMES.split(',').any(|name| name == stem)
            || stem.starts_with("prd-")
            || stem.starts_with(&format!("{}-", own.to_lowercase())) && has_phrase(&stem, NAMES);
        if has_own_folder { is_text || path.is_dir() } else { is_text && is_known }
    };
    let mut found: Vec<PathBuf> = entries(folder).into_iter().filter(is_document).collect();
    // OpenSpec keeps the changed requirements two folders down.
    let specs = found.iter().filter(|path| path.ends_with("specs")).flat_map(|specs| entries(specs));
    found.extend(specs.map(|name| name.join("spec.md")).collect::<Vec<_>>());
    found.extend(match kind {
        Kind::SpecKit => vec![project.join(".specify/memory/constitution.md")],
        Kind::Kiro => entries(&project.join(".kiro/steering")),
        Kind::OpenSpec => vec![project.join("openspec/project.md")],
        Kind::Taskmaster { .. } => entries(&project.join(".taskmaster/docs")),
        _ => Vec::new(),
    });
    let named =
        found.into_iter().filter(|path| *path != list && path.exists()).take(MOST_NAMED).map(|path| {
            let slash = if path.is_dir() { "/" } else { "" };
            format!("{}{slash}", path.strip_prefix(project).unwrap_or(&path).display())
        });
    named.collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().take(MOST_LOOKED_AT);
    let shown = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let mut paths: Vec<PathBuf> = shown.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
