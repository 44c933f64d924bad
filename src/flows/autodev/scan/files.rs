//! Finds the files of the surfaces.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use globset::{GlobBuilder, GlobMatcher};

use super::{Skipped, file_name, folder_of, join, unreadable};
use crate::flows::background::reports;
use crate::problem::Problem;
use crate::settings::Surface;

pub struct Found {
    pub file: String,
    /// Whether it lies in a `done` folder.
    pub is_filed: bool,
    pub done_folder: Option<String>,
    /// A pattern has its very name.
    pub is_named: bool,
    pub is_in_default_surface: bool,
    /// It lies where OpenSpec or ralphex puts a finished list.
    pub is_archived: bool,
}

/// The files in order, each once, and what could not be listed.
pub fn find(project: &Path, surfaces: &[Surface]) -> (Vec<Found>, Vec<Skipped>) {
    let (mut found, mut faults) = (BTreeMap::new(), Vec::new());
    let done = surfaces.iter().filter_map(|surface| Some((surface, surface.done.as_ref()?, true)));
    // The `done` folders first, since one may lie inside an input.
    for (surface, root, is_filed) in
        done.chain(surfaces.iter().map(|surface| (surface, &surface.input, false)))
    {
        let is_in_default_surface = surface.is_default();
        for name in matching(project, root, &surface.patterns, &mut faults) {
            let file = join(root, &name);
            let done_folder = surface.done.as_ref().map(|done| join(done, folder_of(&name)));
            let is_named = surface
                .patterns
                .iter()
                .any(|pattern| file_name(pattern) == globset::escape(file_name(&name)));
            let is_archived =
                folder_of(&name).split('/').any(|folder| ["archive", "completed"].contains(&folder));
            found.entry(file.clone()).or_insert(Found {
                file,
                is_filed,
                done_folder,
                is_named,
                is_in_default_surface,
                is_archived,
            });
        }
    }
    (found.into_values().collect(), faults)
}

/// Paths from `root`. As in a shell, hidden files are left out unless a pattern names them: editors keep their locks and drafts so.
fn matching(project: &Path, root: &str, patterns: &[String], faults: &mut Vec<Skipped>) -> Vec<String> {
    let globs = patterns.iter().flat_map(|pattern| GlobBuilder::new(pattern).literal_separator(true).build());
    let globs: Vec<GlobMatcher> = globs.map(|glob| glob.compile_matcher()).collect();
    let is_deep = patterns.iter().any(|pattern| pattern.contains('/') || pattern.contains("**"));
    let mut fault = |name: &str, problem: Problem| {
        faults.push(Skipped::held(join(root, name), unreadable(&problem.into())));
    };
    // A surface may hold the reports, which are no plans.
    let reports = project.join(reports::folder(project));
    let (mut names, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        let path = project.join(root).join(&folder);
        let entries = fs::read_dir(&path).and_then(Iterator::collect).unwrap_or_else(|error| {
            if error.kind() != ErrorKind::NotFound {
                fault(&folder, Problem::io("list", &path, &error));
            }
            Vec::new()
        });
        let is_shown = |name: OsString| {
            !name.as_encoded_bytes().starts_with(b".")
                || patterns.iter().flat_map(|pattern| pattern.split('/')).any(|part| name == part)
        };
        for entry in entries.iter().filter(|entry| is_shown(entry.file_name())) {
            let name = join(&folder, &entry.file_name().to_string_lossy());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.extend((is_deep && entry.path() != reports).then_some(name));
            } else if globs.iter().any(|glob| glob.is_match(&name)) {
                match entry.file_name().to_str() {
                    Some(_) => names.push(name),
                    None => fault(&name, Problem::new("its name is not UTF-8", "rename it")),
                }
            }
        }
    }
    names
}
