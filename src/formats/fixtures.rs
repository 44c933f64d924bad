//! What the tests of formats and settings share.

use std::fmt::Debug;
use std::fs;

use tempfile::TempDir;

use super::library::Library;
use super::source::Source;
use crate::problem::Result;

pub fn source(text: &str) -> Source {
    Source { path: "test.yaml".into(), text: text.to_owned() }
}

/// A library over `files`, which are named from `project/`, `home/` or `user/`.
pub fn library(files: &[(&str, &str)]) -> (TempDir, Library) {
    let root = TempDir::new().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let at = |name| root.path().join(name);
    let library = Library { project: at("project"), home: Some(at("home")), user: Some(at("user")) };
    (root, library)
}

/// `result` has exactly these problems, each given as its line (0 for none) and a part of its message.
#[track_caller]
pub fn assert_problems<T: Debug>(result: Result<T>, expected: &[(usize, &str)]) {
    let problems = result.unwrap_err();
    assert_eq!(problems.0.len(), expected.len(), "{problems}");
    for (problem, (line, part)) in problems.0.iter().zip(expected) {
        assert!(problem.file.is_some() && !problem.next.is_empty(), "{problem}");
        assert_eq!(problem.line.unwrap_or(0), *line, "{problem}");
        assert!(problem.to_string().contains(part), "no `{part}` in {problem}");
    }
}
