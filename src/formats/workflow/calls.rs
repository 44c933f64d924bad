//! Finding the workflows that `call` names, and freezing them with a run.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Workflow, read};
use crate::formats::library::{Library, Shelf};
use crate::formats::skill::Skills;
use crate::formats::source::{DOCUMENT, Source};
use crate::problem::{Result, refuse, suggest};

/// What `call` may name beside files.
pub const BUILT_IN: [&str; 3] = ["river", "goal", "work"];
const DEEPEST: usize = 8;

#[derive(Debug, PartialEq)]
pub struct Callee {
    text: String,
    pub workflow: Workflow,
}

/// By the name that calls each.
pub type Callees = BTreeMap<String, Rc<Callee>>;

/// A stored type: see `store::event`.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct FrozenCalls(BTreeMap<String, Frozen>);

#[derive(Serialize, Deserialize)]
struct Frozen {
    path: PathBuf,
    text: String,
    skills: Skills,
    calls: FrozenCalls,
}

struct Loader<'a> {
    library: &'a Library,
    /// So that a file which many others call is read once.
    loaded: RefCell<HashMap<PathBuf, Result<Rc<Callee>>>>,
}

pub fn load(source: &Source, library: &Library) -> Result<Workflow> {
    Loader { library, loaded: RefCell::default() }.load(source, &[])
}

pub fn load_frozen(source: &Source, skills: &Skills, calls: &FrozenCalls) -> Result<Workflow> {
    read(source, skills, &|name| {
        let Some(Frozen { path, text, skills, calls }) = calls.0.get(name) else {
            return refuse(format!("the run was launched without `{name}`"), "start a new run");
        };
        let workflow = load_frozen(&Source { path: path.clone(), text: text.clone() }, skills, calls)?;
        Ok(Rc::new(Callee { text: text.clone(), workflow }))
    })
}

/// A name that looks like a path is a file in the first of `folders` that has it; any other is looked up first.
pub fn find(name: &str, folders: &[&Path], library: &Library) -> Result<Source> {
    let is_path = name.contains('/') || Path::new(name).extension().is_some();
    if !is_path && let Some(source) = library.find(Shelf::Workflows, name)? {
        return Ok(source);
    }
    match folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file()) {
        Some(path) => Source::read(&path, DOCUMENT),
        None if is_path => Source::read(&folders.first().unwrap_or(&Path::new("")).join(name), DOCUMENT),
        None => {
            refuse(format!("there is no workflow `{name}`"), suggest(name, library.names(Shelf::Workflows)))
        }
    }
}

impl FrozenCalls {
    pub fn of(workflow: &Workflow) -> Self {
        let freeze = |(name, callee): (&String, &Rc<Callee>)| {
            let Callee { text, workflow } = &**callee;
            let (path, skills) = (workflow.path.clone(), workflow.skills.clone());
            (name.clone(), Frozen { path, text: text.clone(), skills, calls: Self::of(workflow) })
        };
        Self(workflow.callees.iter().map(freeze).collect())
    }
}

impl Loader<'_> {
    fn load(&self, source: &Source, callers: &[PathBuf]) -> Result<Workflow> {
        let callers = [callers, &[identity(source)]].concat();
        read(source, self.library, &|name| {
            let folders = [source.path.parent().unwrap_or(Path::new("")), &self.library.project];
            let callee =
                find(name, &folders, self.library).or_else(|problems| match &problems.0[0].file {
                    Some(file) if !file.exists() => {
                        refuse(format!("there is no file `{name}`"), "name it from this file's folder")
                    }
                    _ => Err(problems),
                })?;
            let file = identity(&callee);
            if let Some(first) = callers.iter().position(|caller| *caller == file) {
                let names = callers[first..].iter().chain([&file]).flat_map(|path| path.file_stem());
                let ring: Vec<_> = names.map(|name| name.to_string_lossy()).collect();
                return refuse(
                    format!("workflows call each other in a cycle: {}", ring.join(" → ")),
                    "take one call out",
                );
            } else if callers.len() > DEEPEST {
                return refuse(format!("calls are nested past the limit of {DEEPEST}"), "make them flatter");
            }
            let known = self.loaded.borrow().get(&file).cloned();
            known.unwrap_or_else(|| {
                let loaded = self
                    .load(&callee, &callers)
                    .map(|workflow| Rc::new(Callee { text: callee.text, workflow }));
                self.loaded.borrow_mut().insert(file, loaded.clone());
                loaded
            })
        })
    }
}

fn identity(source: &Source) -> PathBuf {
    source.path.canonicalize().unwrap_or(source.path.clone())
}
