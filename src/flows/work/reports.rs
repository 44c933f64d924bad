//! Dated reports beside the context files. Each is named after its run, whose log holds its hash.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::briefing::home;
use crate::engine::{Context, Flow};
use crate::store::artifacts::{hash_file, replace_file, sha256};
use crate::store::event::FileHash;
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::view::View;

const WRITTEN: &str = "report-written/";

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

/// Writes the report, once for each `name`.
pub async fn write(ctx: &Context, topic: Topic, name: &str, text: &str) -> Flow {
    let (run, kind) = (ctx.folder.id(), topic.folder());
    // Recorded first, so that a crash across midnight leaves no second copy.
    let place = async || {
        let day = jiff::ZonedDateTime::now().strftime("%Y/%m/%d");
        Ok(format!("{}/reports/{day}/{kind}/{run}.{name}.md", home(&ctx.project)))
    };
    let place: String = ctx.action(&format!("report-placed/{name}"), place).await?;
    let write = async || {
        let text = format!("---\nrun: \"{run}\"\nkind: {kind}\n---\n\n{}", ctx.redact(text));
        replace_file(&ctx.project.join(&place), text.as_bytes())?;
        Ok(FileHash { name: place.clone(), sha256: sha256(text.as_bytes()) })
    };
    ctx.action(&format!("{WRITTEN}{name}"), write).await.map(drop)
}

/// The run's reports, named from the project's folder.
pub fn written(view: &View) -> Vec<FileHash> {
    let values = view.actions.iter().filter(|(key, _)| key.starts_with(WRITTEN));
    let mut files: Vec<FileHash> =
        values.filter_map(|(_, value)| FileHash::deserialize(value).ok()).collect();
    files.sort_by(|a, b| a.name.cmp(&b.name));
    files
}

/// The latest reports that tell of work, newest first. A handoff stands for the reports of its run's tasks.
pub fn recent(project: &Path, most: usize) -> Vec<PathBuf> {
    let inside = |folder: PathBuf| {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut paths: Vec<PathBuf> = entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
            .map(|entry| entry.path())
            .collect();
        paths.sort_by(|a, b| b.cmp(a));
        paths
    };
    let days =
        inside(project.join(home(project)).join("reports")).into_iter().flat_map(inside).flat_map(inside);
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
    days.flat_map(of_day).take(most).collect()
}

/// Whether the report is as its run wrote it. `None` if no run here has a record of it.
pub fn is_intact(ctx: &Context, path: &Path) -> Option<bool> {
    let run = Run::open(RunFolder::at(ctx.folder.path().with_file_name(run_of(path)?))).ok()?;
    let recorded = written(&run.view).into_iter().find(|file| ctx.project.join(&file.name) == path)?;
    Some(hash_file(path).is_ok_and(|hash| hash == recorded.sha256))
}

fn run_of(report: &Path) -> Option<&str> {
    Some(report.file_stem()?.to_str()?.split_once('.')?.0)
}
