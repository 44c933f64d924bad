//! The project that a command works in.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use super::Exit;
use super::output::tell;
use crate::console;
use crate::engine::Roster;
use crate::formats::library::Library;
use crate::problem::{IoContext, Result, refuse};
use crate::settings::{self, Loaded};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::runs::Runs;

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
    pub fn despite_faults() -> Result<Self> {
        let library = library_here()?;
        let (loaded, faults) = settings::load_despite_faults(&library);
        faults.iter().for_each(|fault| tell(format!("warning: {fault}")));
        Ok(Self::with(library, loaded))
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
    pub fn roster(&self, default: Option<&str>) -> Result<Roster> {
        Roster::new(self.loaded.settings.clone(), self.root(), default)
    }

    pub fn open_run(&self, name: Option<&str>) -> Result<Run> {
        Run::open(self.runs.find(name)?)
    }

    pub fn open_console(&self, focus: Option<RunFolder>, demo: bool) -> Result<Exit> {
        if !has_terminal() {
            return refuse(
                "the console needs a terminal",
                "see `watchdeck --help` for the commands that need none",
            );
        }
        let (library, settings, runs) =
            (self.library.clone(), self.loaded.settings.clone(), self.runs.clone());
        console::open(console::Options { library, settings, runs, focus, demo }).map(|()| Exit::Done)
    }
}

pub fn library_here() -> Result<Library> {
    Ok(Library::for_project(std::env::current_dir().doing("open", Path::new("."))?))
}

pub fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
}
