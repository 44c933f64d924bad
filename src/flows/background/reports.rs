//! Dated reports beside the context files. Each is named after its run, whose log holds its hash.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::project_context::home;
use crate::engine::{Interrupt, Scope};
use crate::flows::task::{Landed, Task};
use crate::formats::source::PROMPT;
use crate::problem::Result;
use crate::store::artifacts::{hash_file, open_regular, replace_file, sha256};
use crate::store::event::{Event, FileHash};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::view::word;
use crate::text::decode;

const WRITTEN: &str = "report-written/";
/// How many of the latest reports on tasks are searched for a plan's.
const MOST_SEARCHED: usize = 2_000;
const FRONT_MATTER_BYTES: u64 = 512;

#[derive(Clone, Copy)]
pub enum Topic {
    Context,
    Path,
    Plan,
    Task,
    Handoff,
}

impl Topic {
    fn folder(self) -> &'static str {
        match self {
            Self::Context => "contexts",
            Self::Path => "paths",
            Self::Plan => "plans",
            Self::Task => "tasks",
            Self::Handoff => "handoffs",
        }
    }
}

/// The folder of the reports, from the project's.
pub fn folder(project: &Path) -> String {
    format!("{}/reports", home(project))
}

/// How a task landed, in a line.
pub fn landing(Landed { commit, grade, worker, validator, score, .. }: &Landed) -> String {
    let Some(commit) = commit else {
        return format!("needed no change, as {worker} found and {validator} agreed with {score}/10");
    };
    let grade = grade.map(|grade| format!(" ({})", word(grade))).unwrap_or_default();
    format!("landed as {commit:.12}{grade}, made by {worker}, passed by {validator} with {score}/10")
}

/// Writes the report, once for each `name`.
pub async fn write(scope: &Scope, topic: Topic, name: &str, text: &str) -> Result<(), Interrupt> {
    write_with(scope, topic, name, "", text).await
}

/// Writes the report on a task that has landed, so that [`of_plans`] finds it by the task's stamp.
pub async fn write_landed(
    scope: &Scope,
    task: &Task,
    landed: &Landed,
    heading: &str,
) -> Result<(), Interrupt> {
    let (outcome, report) = (landing(landed), scope.read(&landed.report).await?);
    let text = format!("# {heading}\n\nOutcome: {outcome}.\n\n## The worker's report\n\n{}\n", report.trim());
    let field = task.plan.as_deref().map(plan_field).unwrap_or_default();
    write_with(scope, Topic::Task, &task.key, &field, &text).await
}

/// Only the stamp's hash, since a finished plan may move to another folder.
fn plan_field(stamp: &str) -> String {
    format!("plan: \"{}\"\n", stamp.rsplit(' ').next().unwrap_or_default())
}

async fn write_with(
    scope: &Scope,
    topic: Topic,
    name: &str,
    fields: &str,
    text: &str,
) -> Result<(), Interrupt> {
    let (run, kind) = (scope.run.folder.id(), topic.folder());
    // Recorded first, so that a crash across midnight leaves no second copy.
    let place = async || {
        let day = jiff::ZonedDateTime::now().strftime("%Y/%m/%d");
        Ok(format!(
            "{}/{day}/{kind}/{run}.{}.md",
            folder(&scope.run.project),
            scope.full_name(name).replace('/', ".")
        ))
    };
    let place: String = scope.effect(&format!("report-placed/{name}"), place).await?;
    let write = async || {
        let text = format!("---\nrun: \"{run}\"\nkind: {kind}\n{fields}---\n\n{}", scope.run.redact(text));
        replace_file(&scope.run.project.join(&place), text.as_bytes())?;
        Ok(FileHash { name: place.clone(), sha256: sha256(text.as_bytes()) })
    };
    scope.effect(&format!("{WRITTEN}{name}"), write).await.map(drop)
}

/// Reads the run's log and gives its reports, named from the project's folder, as far as the log is whole.
/// They are taken from the events, since a view forgets them at a checkpoint.
pub fn written(run: &mut Run) -> (Vec<FileHash>, Result<()>) {
    let mut files = BTreeMap::new();
    let read = run.follow(|record, _| {
        if let Event::Acted { key, value } = &record.event
            && key.contains(WRITTEN)
        {
            files.extend(FileHash::deserialize(value).map(|file| (file.name.clone(), file)));
        }
    });
    (files.into_values().collect(), read)
}

/// The last name first.
fn inside(folder: PathBuf) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .map(|entry| entry.path())
        .collect();
    paths.sort_by(|a, b| b.cmp(a));
    paths
}

/// Their folders, newest first.
fn days(project: &Path) -> impl Iterator<Item = PathBuf> {
    inside(project.join(folder(project))).into_iter().flat_map(inside).flat_map(inside)
}

/// The latest report on the landing of each of the plans with these stamps, where there is one.
pub fn of_plans(project: &Path, stamps: &[String]) -> impl Iterator<Item = PathBuf> {
    let mut wanted: BTreeSet<String> = stamps.iter().map(|stamp| plan_field(stamp)).collect();
    let count = wanted.len();
    let is_wanted = move |path: &PathBuf| {
        let mut head = Vec::new();
        let _ = open_regular(path).and_then(|file| file.take(FRONT_MATTER_BYTES).read_to_end(&mut head));
        decode(&head).lines().any(|line| wanted.remove(&format!("{line}\n")))
    };
    let of_tasks = days(project).flat_map(|day| inside(day.join(Topic::Task.folder())));
    of_tasks.take(MOST_SEARCHED).filter(is_wanted).take(count)
}

/// The report's text below its front matter.
pub fn body(report: &Path) -> Option<String> {
    let text = decode(&PROMPT.read(report).ok()?);
    Some(text.split_once("\n---")?.1.to_owned())
}

/// The latest reports that tell of work, newest first. A handoff stands for the reports of its run's tasks.
pub fn recent(project: &Path, most: usize) -> Vec<PathBuf> {
    let of_day = |day: PathBuf| {
        let is_superseded = |path: &PathBuf| {
            let Some(run) = run_of(path) else { return false };
            let is_in = |topic: Topic| path.starts_with(day.join(topic.folder()));
            [Topic::Context, Topic::Path, Topic::Plan].into_iter().any(is_in)
                || is_in(Topic::Task)
                    && day.join(Topic::Handoff.folder()).join(format!("{run}.handoff.md")).exists()
        };
        let mut files: Vec<PathBuf> = inside(day.clone()).into_iter().flat_map(inside).collect();
        files.retain(|path| path.extension().is_some_and(|end| end == "md") && !is_superseded(path));
        files.sort_by(|a, b| b.file_name().cmp(&a.file_name()));
        files
    };
    days(project).flat_map(of_day).take(most).collect()
}

/// Those of the reports that are not as their runs wrote them, as far as those runs are here to say.
pub fn edited(scope: &Scope, reports: &[PathBuf]) -> Vec<PathBuf> {
    let runs: BTreeSet<&str> = reports.iter().filter_map(|path| run_of(path)).collect();
    let recorded =
        |run| written(&mut Run::unread(RunFolder::at(scope.run.folder.path().with_file_name(run)))).0;
    let if_edited = |file: FileHash| {
        let path = scope.run.project.join(&file.name);
        (reports.contains(&path) && !hash_file(&path).is_ok_and(|hash| hash == file.sha256)).then_some(path)
    };
    runs.into_iter().flat_map(recorded).filter_map(if_edited).collect()
}

fn run_of(report: &Path) -> Option<&str> {
    Some(report.file_stem()?.to_str()?.split_once('.')?.0)
}
