//! The project that a command works in.

use std::path::{Path, PathBuf};

use crate::engine::{AgentPool, learn_secrets};
use crate::formats::library::Library;
use crate::problem::{IoContext, Problem, ProblemKind, Result};
use crate::process;
use crate::settings::{self, Loaded};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::runs::Runs;
use crate::store::status::Status;

pub struct Project {
    pub library: Library,
    pub loaded: Loaded,
    pub runs: Runs,
}

impl Project {
    pub fn here() -> Result<Self> {
        Self::of(library_here()?)
    }

    pub fn at(folder: PathBuf) -> Result<Self> {
        Self::of(Library::for_project(folder))
    }

    /// A typo in the settings must not keep the operator from a run that is under way.
    pub fn despite_faults() -> Result<(Self, Vec<Problem>)> {
        let library = library_here()?;
        let (loaded, faults) = settings::load_despite_faults(&library);
        Ok((Self::with(library, loaded), faults))
    }

    fn of(library: Library) -> Result<Self> {
        settings::load(&library).map(|loaded| Self::with(library, loaded))
    }

    fn with(library: Library, loaded: Loaded) -> Self {
        let runs = library.project.join(&loaded.settings.runs_dir);
        // A run has one spelling, since its processes are found by it.
        let runs = Runs::at(runs.canonicalize().unwrap_or(runs));
        Self { library, loaded, runs }
    }

    pub fn root(&self) -> &Path {
        &self.library.project
    }

    /// The agents, with `default` in place of the default one.
    pub fn agent_pool(&self, default: Option<&str>) -> Result<AgentPool> {
        AgentPool::new(self.loaded.settings.clone(), self.root(), default)
    }

    pub fn open_run(&self, name: Option<&str>) -> Result<Run> {
        Run::open(self.runs.find(name)?)
    }

    /// Newest first, with the problems of those that cannot be read: a damaged run hides no other.
    pub fn statuses(&self) -> (Vec<Status>, Vec<Problem>) {
        let mut problems = Vec::new();
        let read = |folder| Status::read(&folder).map_err(|found| problems.extend(found.0)).ok();
        let mut statuses: Vec<Status> = self.runs.list().into_iter().filter_map(read).collect();
        statuses.sort_by_key(|status| std::cmp::Reverse(status.created_at));
        (statuses, problems)
    }

    /// Has the secrets of the project and its settings redacted from now on.
    pub fn learn_secrets(&self) {
        learn_secrets(self.root(), &self.loaded.settings);
    }

    /// Only the operator starts or changes a project's runs. Its steps may read them, and do as they like
    /// elsewhere. `action` completes "a step cannot …".
    pub fn operator_only(&self, action: &str) -> Result<()> {
        [self.root(), self.runs.dir()].into_iter().try_for_each(|folder| refuse_inside(folder, action))
    }

    /// The run that `name` means, which may be another project's.
    pub fn run_to_change(&self, name: Option<&str>, action: &str) -> Result<RunFolder> {
        match self.runs.find(name) {
            Ok(run) => refuse_inside(run.path().parent().unwrap_or(run.path()), action).map(|()| run),
            // The sandbox hides the runs.
            Err(problems) => self.operator_only(action).and(Err(problems)),
        }
    }
}

pub fn library_here() -> Result<Library> {
    Ok(Library::for_project(std::env::current_dir().context("open", Path::new("."))?))
}

fn refuse_inside(folder: &Path, action: &str) -> Result<()> {
    if process::is_inside_step_of(folder) {
        return ProblemKind::Forbidden.refuse(
            format!("an agent's step or a gate cannot {action} in its own project"),
            "leave it to the operator; a test can use a scratch project in another folder",
        );
    }
    Ok(())
}
