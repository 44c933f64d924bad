//! What the selected step cites, and the file of one citation.

use super::Console;
use crate::formats::citation::Citation;
use crate::store::view::Step;

#[derive(Default)]
pub struct Citations {
    /// The broken ones first.
    pub files: Vec<Citation>,
    pub links: Vec<String>,
    pub selected: usize,
    /// The selected one's file as it is now, or why it cannot be shown.
    pub lines: Option<Result<Vec<String>, String>>,
    /// Rows from where the cited lines are in view.
    pub scroll: isize,
}

impl Console {
    /// The selected step, or else all that cite anything.
    pub fn citing_steps(&self) -> impl Iterator<Item = &Step> {
        let own = self.step().filter(|step| step.citations().is_some());
        let all =
            self.runs.current().filter(|_| own.is_none()).into_iter().flat_map(|run| run.view.steps.values());
        own.into_iter().chain(all.filter(|step| step.citations().is_some()))
    }
}
