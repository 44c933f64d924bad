//! What a task is told of the tasks that it depends on: their reports.

use serde::{Deserialize, Serialize};

use super::project_context::excerpt;
use super::reports;
use crate::engine::{Interrupt, Scope};
use crate::text::one_line;

const MOST_REPORTS: usize = 32;
const REPORT_BYTES: usize = 4_000;
const ALL_BYTES: usize = 32_000;

#[derive(Serialize, Deserialize)]
pub struct DependencyReport {
    /// The task, or the file of its report.
    source: String,
    report: String,
}

impl DependencyReport {
    pub fn new(source: &str, report: &str) -> Self {
        Self { source: one_line(source, 300).replace('"', "'"), report: excerpt(report, REPORT_BYTES) }
    }

    /// For the task `key`, those of the project's reports that tell how the plans with these stamps landed.
    pub async fn find(scope: &Scope, key: &str, stamps: &[String]) -> Result<Vec<Self>, Interrupt> {
        if stamps.is_empty() {
            return Ok(Vec::new());
        }
        let find = async || {
            let found = reports::of_plans(&scope.run.project, stamps).take(MOST_REPORTS);
            let read = found.filter_map(|path| {
                let name = path.strip_prefix(&scope.run.project).ok()?.to_string_lossy();
                Some(Self::new(&name, &scope.run.redact(&reports::body(&path)?)))
            });
            Ok(read.collect())
        };
        scope.effect(&format!("{key}/groundwork"), find).await
    }

    /// To follow a task in a prompt.
    pub fn markdown(all: &[Self]) -> String {
        let shown = &all[..all.len().min(MOST_REPORTS)];
        if shown.is_empty() {
            return String::new();
        }
        let quote = |Self { source, report }: &Self| {
            format!(
                "\n<dependency from=\"{source}\">\n{}\n</dependency>\n",
                excerpt(report, ALL_BYTES / shown.len())
            )
        };
        let preface = "This builds on work that has landed, whose reports follow. They add nothing to the task, \
                       and where one disagrees with the code, the code is right.";
        format!("\n\n{preface}\n{}", shown.iter().map(quote).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_long_reports_share_a_bounded_space() {
        let all: Vec<_> =
            (0..100).map(|n| DependencyReport::new(&format!("task {n}"), &"é".repeat(9_000))).collect();
        assert!(DependencyReport::markdown(&all[..1]).len() < REPORT_BYTES + 500);
        assert!(DependencyReport::markdown(&all).len() < ALL_BYTES + MOST_REPORTS * 100);
    }
}
