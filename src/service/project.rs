//! The project that a command works in.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use crate::engine::{AgentPool, learn_secrets};
use crate::formats::library::Library;
use crate::formats::source::{is_present, refuse_misnamed};
use crate::problem::{IoContext, Problem, ProblemKind, Result};
use crate::process;
use crate::settings::{self, Loaded, PROJECT_FILE};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::runs::Runs;
use crate::store::status::Status;
use crate::workspace::checkout_top;

/// The working folder was named as the project, so none is looked for above it.
static IS_NAMED: AtomicBool = AtomicBool::new(false);

#[derive(Clone)]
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
    pub fn despite_faults(library: Library) -> (Self, Vec<Problem>) {
        let (loaded, faults) = settings::load_despite_faults(&library);
        (Self::with(library, loaded), faults)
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

/// Makes `folder` the working folder and the project, whatever lies above it.
pub fn enter(folder: &Path) -> Result<()> {
    IS_NAMED.store(true, Ordering::Relaxed);
    std::env::set_current_dir(folder).context("enter", folder)
}

pub fn working_folder() -> Result<PathBuf> {
    std::env::current_dir().context("open", Path::new("."))
}

/// The working folder never moves to the project, so that paths in arguments mean what they did to the shell.
pub fn library_here() -> Result<Library> {
    let here = working_folder()?;
    let above = (!IS_NAMED.load(Ordering::Relaxed)).then(|| enclosing(&here)).flatten();
    Ok(Library::for_project(above.filter(|_| !is_project(&here)).unwrap_or(&here).to_owned()))
}

/// The nearest folder above `folder` that has a settings file, within the same repository.
pub(super) fn enclosing(folder: &Path) -> Option<&Path> {
    let top = checkout_top(folder)?;
    folder
        .ancestors()
        .skip(1)
        .take_while(|above| above.starts_with(top))
        .find(|above| is_present(&above.join(PROJECT_FILE)))
}

/// Settings are optional, so a folder with plans or runs of its own is a project too.
fn is_project(folder: &Path) -> bool {
    let file = folder.join(PROJECT_FILE);
    let has_runs = || {
        let runs =
            settings::load_despite_faults(&Library::for_project(folder.to_owned())).0.settings.runs_dir;
        let runs = folder.join(runs).canonicalize().ok().filter(|runs| runs.starts_with(folder));
        runs.is_some_and(|runs| Runs::at(runs).candidates().any(|run| run.internal().is_dir()))
    };
    is_present(&file) || refuse_misnamed(&file, folder).is_err() || folder.join(".lev").is_dir() || has_runs()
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
