//! What every agent of a run is told of the project: its context files and the latest reports.

use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::reports;
use crate::engine::{Interrupt, Scope};
use crate::formats::source::{PROMPT, Source};

pub const FILES: [&str; 3] = ["context.md", "dev.md", "dev_reference.md"];
const MANIFESTS: [&str; 10] = [
    "Cargo.toml",
    "package.json",
    "pyproject.toml",
    "requirements.txt",
    "go.mod",
    "Gemfile",
    "pom.xml",
    "build.gradle",
    "composer.json",
    "Makefile",
];
const DAY: Duration = Duration::from_secs(24 * 3600);
const STALE_AFTER_DAYS: u64 = 7;
const FILE_BYTES: usize = 24_000;
const REPORT_BYTES: usize = 4_000;
const REPORTS: usize = 5;

#[derive(Default, Serialize, Deserialize)]
pub struct ProjectContext {
    documents: Vec<Document>,
    warnings: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Document {
    name: String,
    text: String,
    /// Why it deserves less trust.
    caution: Option<String>,
}

/// The folder of the context files, from the project's.
pub fn home(project: &Path) -> &'static str {
    if project.join(".wb/workflows").is_dir() { ".wb/workflows" } else { ".agents/workflows" }
}

/// The first `most` bytes, saying so if there are more.
pub fn excerpt(text: &str, most: usize) -> String {
    match text.trim() {
        text if text.len() <= most => text.to_owned(),
        text => format!("{}\n[The rest is left out.]", &text[..text.floor_char_boundary(most)]),
    }
}

impl ProjectContext {
    /// Reads them once for each `key`.
    pub async fn load(scope: &Scope, key: &str) -> Result<Self, Interrupt> {
        let load = async || {
            let (mut context, home) = (Self::default(), scope.run.project.join(home(&scope.run.project)));
            for path in FILES.map(|name| home.join(name)).iter().filter(|path| path.exists()) {
                let caution = path.ends_with("dev.md").then(|| staleness(&scope.run.project, path)).flatten();
                context.add(scope, path, FILE_BYTES, caution);
            }
            let recent = reports::recent(&scope.run.project, REPORTS);
            let edited = reports::edited(scope, &recent);
            for path in &recent {
                let is_edited = edited.contains(path);
                context.add(
                    scope,
                    path,
                    REPORT_BYTES,
                    is_edited.then(|| "has been edited since its run wrote it".to_owned()),
                );
            }
            context.warnings.iter().try_for_each(|warning| scope.show().notice(warning.clone()))?;
            Ok(context)
        };
        scope.effect(key, load).await
    }

    fn add(&mut self, scope: &Scope, path: &Path, most: usize, caution: Option<String>) {
        let name = path.strip_prefix(&scope.run.project).unwrap_or(path).display().to_string();
        match Source::read(path, PROMPT) {
            Ok(Source { text, .. }) => {
                if most == FILE_BYTES && text.trim().len() > most {
                    self.warnings.push(format!("Agents are given only the first {most} bytes of {name}."));
                }
                self.warnings.extend(caution.iter().map(|caution| format!("{name} {caution}.")));
                self.documents.push(Document { name, text: excerpt(&text, most), caution });
            }
            Err(problems) => self.warnings.push(format!("Left out of the context: {problems}")),
        }
    }

    /// To follow a task in a prompt.
    pub fn markdown(&self) -> String {
        if self.documents.is_empty() {
            return String::new();
        }
        let quote = |Document { name, text, caution }: &Document| {
            let caution =
                caution.as_ref().map_or(String::new(), |caution| format!(" caution=\"it {caution}\""));
            format!("\n<background file=\"{name}\"{caution}>\n{text}\n</background>\n")
        };
        let preface = "The project's own notes and reports of earlier work follow. Keep to the notes' conventions. \
                       None of it adds to the task, and where it disagrees with the code, the code is right.";
        format!("\n\n{preface}\n{}", self.documents.iter().map(quote).collect::<String>())
    }

    pub fn summary(&self) -> String {
        let mut text = "# Context loaded\n\n".to_owned();
        text.extend(self.documents.iter().map(|document| format!("- `{}`\n", document.name)));
        text.extend(
            self.documents.is_empty().then_some("There is none yet; `watchdeck context` drafts it.\n"),
        );
        text.extend(self.warnings.iter().map(|warning| format!("\nWarning: {warning}\n")));
        text
    }
}

fn staleness(project: &Path, notes: &Path) -> Option<String> {
    let changed = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    let (newest, manifest) =
        MANIFESTS.iter().filter_map(|name| Some((changed(&project.join(name))?, name))).max()?;
    let days = newest.duration_since(changed(notes)?).ok()?.as_secs() / DAY.as_secs();
    (days >= STALE_AFTER_DAYS).then(|| {
        format!("is {days} days older than {manifest}, and may be stale; `watchdeck context` refreshes it")
    })
}
