//! The data files inside the binary, and the project's and user's files that override them.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use include_dir::{Dir, include_dir};

use super::source::{DOCUMENT, PROMPT, Source, is_present};
use crate::problem::Result;

static THEMES: Dir = include_dir!("$CARGO_MANIFEST_DIR/themes");
static WORKFLOWS: Dir = include_dir!("$CARGO_MANIFEST_DIR/workflows");
pub static ASSETS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/bundled");

/// A kind of data file that is looked up by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shelf {
    Themes,
    Workflows,
    Prompts,
    Personas,
    Outlines,
    Stacks,
}

impl Shelf {
    pub fn folder(self) -> &'static str {
        match self {
            Self::Themes => "themes",
            Self::Workflows => "workflows",
            Self::Prompts => "prompts",
            Self::Personas => "personas",
            Self::Outlines => "outlines",
            Self::Stacks => "stacks",
        }
    }

    fn suffix(self) -> &'static str {
        match self {
            Self::Themes | Self::Workflows | Self::Stacks => ".yaml",
            Self::Prompts => ".md.j2",
            Self::Personas | Self::Outlines => ".md",
        }
    }

    fn suffixes(self) -> impl Iterator<Item = &'static str> {
        [self.suffix()].into_iter().chain((self.suffix() == ".yaml").then_some(".yml"))
    }

    /// The bundled files, each as its name and text.
    pub fn bundled(self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let folder = match self {
            Self::Themes => Some(&THEMES),
            Self::Workflows => Some(&WORKFLOWS),
            _ => ASSETS.get_dir(self.folder()),
        };
        folder.into_iter().flat_map(Dir::files).filter_map(move |file| {
            Some((file.path().file_name()?.to_str()?.strip_suffix(self.suffix())?, file.contents_utf8()?))
        })
    }
}

/// The folders that may hold overrides.
#[derive(Clone, Debug)]
pub struct Library {
    /// Absolute.
    pub project: PathBuf,
    pub home: Option<PathBuf>,
    /// `watchdeck/` in the user's XDG config folder.
    pub user: Option<PathBuf>,
}

impl Library {
    pub fn for_project(project: PathBuf) -> Self {
        let folder =
            |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = folder("HOME");
        let config = folder("XDG_CONFIG_HOME").or_else(|| home.as_ref().map(|home| home.join(".config")));
        Self { project, home, user: config.map(|config| config.join("watchdeck")) }
    }

    /// The project's folder for `shelf`, then the user's. They need not exist.
    pub fn folders(&self, shelf: Shelf) -> impl Iterator<Item = PathBuf> {
        [Some(&self.project), self.user.as_ref()]
            .into_iter()
            .flatten()
            .map(move |root| root.join(shelf.folder()))
    }

    /// The project's or the user's file of that name.
    pub fn own(&self, shelf: Shelf, name: &str) -> Result<Option<Source>> {
        let mut paths = self
            .folders(shelf)
            .flat_map(|folder| shelf.suffixes().map(move |suffix| folder.join(format!("{name}{suffix}"))));
        let limit = if shelf.suffix() == ".yaml" { DOCUMENT } else { PROMPT };
        paths.find(|path| is_present(path)).map(|path| Source::read(&path, limit)).transpose()
    }

    /// The project's file of that name, else the user's, else the bundled one.
    pub fn find(&self, shelf: Shelf, name: &str) -> Result<Option<Source>> {
        let bundled = || {
            let (_, text) = shelf.bundled().find(|(bundled, _)| *bundled == name)?;
            let path = format!("(bundled) {}/{name}{}", shelf.folder(), shelf.suffix()).into();
            Some(Source { path, text: text.to_owned() })
        };
        Ok(self.own(shelf, name)?.or_else(bundled))
    }

    pub fn names(&self, shelf: Shelf) -> BTreeSet<String> {
        let files = self.folders(shelf).flat_map(fs::read_dir).flatten().flatten();
        let own = files.filter_map(|file| {
            shelf
                .suffixes()
                .find_map(|suffix| Some(file.file_name().to_str()?.strip_suffix(suffix)?.to_owned()))
        });
        own.chain(shelf.bundled().map(|(name, _)| name.to_owned())).collect()
    }
}
