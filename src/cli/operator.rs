//! Only the operator starts or changes a project's runs. Its steps may read them, and do as they like elsewhere.

use std::path::Path;

use super::project::Project;
use crate::problem::{Result, refuse};
use crate::process;
use crate::store::folder::RunFolder;

impl Project {
    /// `deed` completes "a step cannot …".
    pub fn operator_only(&self, deed: &str) -> Result<()> {
        [self.root(), self.runs.dir()].into_iter().try_for_each(|folder| refuse_inside(folder, deed))
    }

    /// The run that `name` means, which may be another project's.
    pub fn run_to_change(&self, name: Option<&str>, deed: &str) -> Result<RunFolder> {
        match self.runs.find(name) {
            Ok(run) => refuse_inside(run.path().parent().unwrap_or(run.path()), deed).map(|()| run),
            // The sandbox hides the runs.
            Err(problems) => self.operator_only(deed).and(Err(problems)),
        }
    }
}

fn refuse_inside(folder: &Path, deed: &str) -> Result<()> {
    if process::is_inside_step_of(folder) {
        return refuse(
            format!("an agent's step or a gate cannot {deed} in its own project"),
            "leave it to the operator; a test can use a scratch project in another folder",
        );
    }
    Ok(())
}
