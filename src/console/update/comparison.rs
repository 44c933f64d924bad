//! Showing an edit by hand as the difference that it makes.

use std::path::PathBuf;

use tempfile::TempDir;

use crate::console::jobs::Job;
use crate::console::reader::pager::Format;
use crate::console::state::Console;
use crate::console::state::comparison::{Comparison, DIFFERENCE};

impl Console {
    pub(super) fn compared(&mut self, asked: &Comparison, folder: Option<TempDir>) {
        if let Some((_, known)) = self.inbox.comparison.as_mut().filter(|(wanted, _)| wanted == asked) {
            *known = Some(folder);
        }
    }

    /// The file to show as the open question's evidence: of an edit by hand, the difference that it makes.
    /// None while that is worked out.
    pub(super) fn evidence_file(&mut self) -> Option<(PathBuf, Format)> {
        let (run, question) = self.question()?;
        let found = question.evidence.get(self.inbox.evidence_index)?;
        let whole = (run.join(&found.name), Format::of(&found.name));
        if !question.reason.starts_with("edited:") {
            return Some(whole);
        }
        let logged = self.runs.followed.get(run)?.view.artifacts.get(&found.name)?.file.sha256.clone();
        let wanted = Comparison { run: run.clone(), logged, found: found.clone() };
        match &self.inbox.comparison {
            Some((asked, known)) if *asked == wanted => Some(
                known
                    .as_ref()?
                    .as_ref()
                    .map_or(whole, |folder| (folder.path().join(DIFFERENCE), Format::Diff)),
            ),
            _ => {
                self.jobs.push(Job::Compare(wanted.clone()));
                self.inbox.comparison = Some((wanted, None));
                None
            }
        }
    }
}
