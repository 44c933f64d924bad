//! Files that look like plans and that no surface takes in, and the account of a scan that found no work.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fs;
use std::path::Path;

use super::{Skipped, file_name, files, folder_of, join};
use crate::formats::plan::{self, Document, Standing};
use crate::settings::Autodev;
use crate::store::fact;
use crate::text::{counted, one_line};

/// Where people and other tools keep plans. The project's own folder is looked at too, but not below it.
const USUAL: [&str; 8] =
    ["plans", "plan", "specs", "docs/plans", "docs/spec", ".lev/plans", ".lev/pm/plan", ".lev/pm/specs"];
const MOST_LOOKED_AT: usize = 2_000;
const MOST_NAMED: usize = 10;

pub fn unread(project: &Path, settings: &Autodev) -> Vec<Skipped> {
    let read: HashSet<String> =
        files::find(project, &settings.surfaces).0.into_iter().map(|found| found.file).collect();
    let inputs = || settings.surfaces.iter().map(|surface| surface.input.as_str());
    let mut folders: VecDeque<String> = inputs().chain([""]).chain(USUAL).map(str::to_owned).collect();
    let (mut seen, mut found, mut left) = (HashSet::new(), BTreeMap::new(), MOST_LOOKED_AT);
    while let Some(folder) = folders.pop_front().filter(|_| left > 0) {
        let is_done = settings.surfaces.iter().any(|surface| surface.done.as_ref() == Some(&folder));
        if is_done || !seen.insert(folder.clone()) {
            continue;
        }
        for entry in fs::read_dir(project.join(&folder)).into_iter().flatten().flatten() {
            let file = join(&folder, &entry.file_name().to_string_lossy());
            if left == 0 || read.contains(&file) || file_name(&file).starts_with('.') {
                continue;
            }
            left -= 1;
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.extend((!folder.is_empty()).then_some(file));
            } else if is_likely(&entry.path(), inputs().any(|input| input == folder), settings) {
                found.insert(file.clone(), why(&file, settings));
            }
        }
    }
    found.into_iter().map(|(file, reason)| Skipped::held(file, reason)).collect()
}

/// Where the scan looked and what it passed over, as notices.
pub fn no_work(project: &Path, settings: &Autodev, scanned: Vec<fact::Plan>) -> Vec<String> {
    let places = settings.surfaces.iter().map(|surface| {
        let missing = if project.join(&surface.input).is_dir() { "" } else { " (no such folder)" };
        format!("{}{missing}", join(&surface.input, &surface.patterns.join(" ")))
    });
    let places =
        places.chain(settings.issue_label.iter().map(|label| format!("the open issues labelled {label}")));
    let mut said = format!("No plan is ready. Looked in: {}.", places.collect::<Vec<_>>().join(", "));
    let (finished, held): (Vec<_>, Vec<_>) = scanned.into_iter().partition(|plan| plan.finished);
    if !finished.is_empty() {
        said += &format!(" Finished: {}.", counted(finished.len(), "plan"));
    }
    let held = held.into_iter().filter_map(|plan| Some((plan.file, plan.held?)));
    let unread = unread(project, settings).into_iter().map(|file| (file.file, file.reason));
    let mut passed: Vec<String> = held
        .chain(unread)
        .map(|(file, why)| format!("Passed over {}: {why}", one_line(&file, 200)))
        .collect();
    if passed.len() > MOST_NAMED {
        let more = passed.split_off(MOST_NAMED).len();
        passed.push(format!("`watchdeck autodev status` lists {more} more."));
    }
    [vec![said], passed].concat()
}

/// Unfinished Markdown that is ready, is called `plan`, or lies right among the plans with a status.
fn is_likely(path: &Path, is_among_plans: bool, settings: &Autodev) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    if !["md", "markdown", "mdx", "txt"].iter().any(|known| extension == *known) {
        return false;
    }
    let document = plan::read_bytes(path).and_then(|bytes| Document::new(path, &bytes));
    let status = document.ok().and_then(|document| document.read(|_| false).0.status);
    match status.map(|status| plan::standing(&status.word, &settings.ready_statuses)) {
        Some(Standing::Finished) => false,
        Some(Standing::Ready) => true,
        Some(Standing::Other) if is_among_plans => true,
        _ => path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("plan")),
    }
}

fn why(file: &str, settings: &Autodev) -> String {
    let folder = Path::new(folder_of(file));
    match settings.surfaces.iter().find(|surface| folder.starts_with(&surface.input)) {
        Some(surface) => format!(
            "it does not match `{}` (move or rename it, or add to `patterns` under `autodev.surfaces`)",
            join(&surface.input, &surface.patterns.join(" "))
        ),
        None => "it is in no folder of `autodev.surfaces` (add its folder, move it, or give it to \
                 `watchdeck work --plan-file`)"
            .to_owned(),
    }
}
