//! Checking what a reply cites against the files as they are when its step ends.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use serde_json::Value;

use super::context::RunContext;
use super::files::on_thread;
use super::scope::Scope;
use super::step::Step;
use crate::formats::artifact_name::INPUT;
use crate::formats::citation::{self, Citation, Citations};
use crate::formats::source::{Limit, PROMPT};
use crate::text::decode;

/// Of a longer file, only that it exists is checked.
const CITED: Limit = Limit { mebibytes: 16, of: "a cited file" };

impl Scope {
    /// `value` is that of a structured reply, whose strings are then the text.
    pub(super) async fn check_citations(
        &self,
        step: &Step,
        reply: &Path,
        value: Option<&Value>,
    ) -> Option<Box<Citations>> {
        let text = match value {
            _ if !step.cites => return None,
            Some(value) => strings(value),
            None => decode(&PROMPT.read(reply).ok()?),
        };
        let mut found = citation::find(&text);
        if !found.files.is_empty() {
            let root = step.worktree.as_ref().map_or(&self.run.project, |worktree| &worktree.folder).clone();
            let place = |name: &String| (name.clone(), self.run.folder.join(self.full_name(name)));
            let (files, inputs) = (found.files, step.inputs.iter().map(place).collect());
            let input = self.run.folder.join(INPUT);
            found.files = on_thread(move || check(files, &root, &inputs, &given_files(&input))).await;
        }
        (found != Citations::default()).then(|| found.into())
    }
}

impl RunContext {
    /// Those that are known to be broken, each with its fault.
    pub(super) fn broken_citations_in(&self, text: &str) -> Vec<String> {
        let known = &self.view().broken_citations;
        let cited = if known.is_empty() { Vec::new() } else { citation::find(text).files };
        let identities = cited.iter().map(Citation::identity);
        identities.filter_map(|cited| Some(format!("{cited}: {}", known.get(&cited)?))).collect()
    }
}

/// The headings under which several files were joined into the run's input.
fn given_files(input: &Path) -> Vec<String> {
    let text = decode(&PROMPT.read(input).unwrap_or_default());
    text.lines().filter_map(|line| line.strip_prefix("## ")).take(citation::MOST).map(str::to_owned).collect()
}

/// Leaves out what turns out to be no citation, and those of `given` files that the project lacks. A name among
/// `inputs` is that artifact.
fn check(
    cited: Vec<Citation>,
    root: &Path,
    inputs: &HashMap<String, PathBuf>,
    given: &[String],
) -> Vec<Citation> {
    let root = root.canonicalize().unwrap_or(root.to_owned());
    let paths: Vec<String> = cited.iter().map(|citation| &citation.path).chain(given).cloned().collect();
    let checked = |citation: Citation| {
        // A path is often given whole only the first time.
        let is_whole = |path: &&String| Path::new(path).ends_with(&citation.path);
        let mut names = citation.readings().chain(paths.iter().filter(is_whole).map(String::as_str));
        let name = names.find(|name| root.join(name).is_file()).unwrap_or(&citation.path).to_owned();
        drop(names);
        let own = root.join(&name).canonicalize().ok().filter(|path| path.is_file());
        let is_given = given.iter().any(|path| is_whole(&path));
        let fault = match (inputs.get(&citation.path), &own) {
            (None, None) if !citation.names_a_file() => return None,
            (None, own) if is_given && own.as_ref().is_none_or(|path| !path.starts_with(&root)) => {
                return None;
            }
            (None, None) => Some("there is no such file".to_owned()),
            (None, Some(path)) if !path.starts_with(&root) => {
                Some("the file is outside the project".to_owned())
            }
            (_, Some(path)) | (Some(path), None) => {
                CITED.read(path).ok().and_then(|bytes| citation.fault_in(&decode(&bytes)))
            }
        };
        // A broken one stays as it was found, so that it is found again in the texts that later steps read.
        Some(if fault.is_some() {
            Citation { fault, ..citation }
        } else {
            Citation { path: name, ..citation }
        })
    };
    cited.into_iter().filter_map(checked).collect::<IndexSet<_>>().into_iter().collect()
}

/// All the text in it.
pub(super) fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}
