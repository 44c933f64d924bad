//! Showing the runs of every project. The console then works in the project of the selected run.

use crate::console::state::{Console, Toast};
use crate::service::Project;
use crate::store::folder::RunFolder;

impl Console {
    /// From this project to all, or back.
    pub fn switch_projects(&mut self) {
        if let Some(home) = self.runs.projects.first().cloned() {
            let is_home = |run: &RunFolder| run.path().parent() == Some(home.runs.dir());
            self.runs.projects.clear();
            self.runs.entries.retain(|entry| is_home(&entry.folder));
            self.runs.followed.retain(|run, _| is_home(run));
            self.runs.stale.retain(is_home);
            self.runs.selected.take_if(|run| !is_home(run));
            return self.work_in(&home);
        }
        match Project::at(self.library.project.clone()) {
            Ok(home) => self.runs.projects = [home.clone()].into_iter().chain(home.others()).collect(),
            Err(problems) => self.toast = Some(Toast::Trouble(problems.to_string())),
        }
        self.runs.listing_is_stale = true;
    }

    /// Not under a dialog, whose question was put in one project.
    pub(super) fn follow_project(&mut self) {
        let project = self.runs.selected.as_ref().and_then(|run| self.runs.project_of(run));
        if let Some(other) =
            project.filter(|project| self.dialog.is_none() && project.root() != self.library.project).cloned()
        {
            self.work_in(&other);
        }
    }

    fn work_in(&mut self, project: &Project) {
        self.library = project.library.clone();
        self.agents = project.loaded.settings.agents.keys().cloned().collect();
    }
}
