//! Parting a change into its tests and its code, so that each can be tried with the other's old version.

use std::collections::HashSet;

use super::reach::Reach;
use super::rules::RULES;
use super::tokens::Language;
use super::{Excerpt, File, Role, doc_examples, manifests, rust_tests, stem};

/// A file as one side of the change has it, or a mix of both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Version {
    Before,
    After,
    Mixed(String),
}

#[derive(Debug, Default)]
pub struct Split {
    /// What turns the change into its code with the old tests. By index into the files.
    pub old_tests: Vec<(usize, Version)>,
    /// What turns the base into its code with the change's tests.
    pub new_tests: Vec<(usize, Version)>,
    /// Some tests lie inside new code, so that they cannot be tried without it.
    pub has_tests_in_new_code: bool,
    /// Tests have changed that the operator lets the task change.
    pub has_allowed: bool,
}

impl Split {
    pub fn of(files: &[File], reach: &Reach) -> Self {
        let (mut split, moves) = (Self::default(), RustMoves::among(files));
        for (index, file) in files.iter().enumerate() {
            let (old, new) = match file.role {
                Role::Test => (Some(Version::Before), Some(Version::After)),
                _ if moves.unchanged.contains(&index) => (None, None),
                _ => versions(file, moves.predecessor(file, files).unwrap_or(file), reach),
            };
            split.has_tests_in_new_code |= file.role != Role::Test && has_tests_in_new_code(file);
            split.has_allowed |= file.is_allowed && (old.is_some() || file.after.is_none());
            split.old_tests.extend(old.filter(|_| !file.is_allowed).map(|old| (index, old)));
            split.new_tests.extend(new.map(|new| (index, new)));
        }
        split
    }

    /// What the change does to the old tests. Edits near one of `failures` come first.
    pub fn excerpts(&self, files: &[File], failures: &[String]) -> Vec<Excerpt> {
        let edits = self.old_tests.iter().flat_map(|(index, version)| {
            let file = &files[*index];
            // A rewritten manifest differs in its layout too.
            let old = match version {
                Version::Mixed(text) if !manifests::is_manifest(&file.path) => text,
                _ => file.old(),
            };
            let is_harness = !super::is_test(&file.path) && !file.path.ends_with(".rs");
            Excerpt::edits(&file.path, old, file.new_text()).into_iter().map(move |(edit, heading)| {
                let is_named =
                    heading.is_some_and(|name| failures.iter().any(|failed| failed.contains(&name)));
                ((!is_named, !is_harness, !edit.removes(), file.before.is_none()), edit)
            })
        });
        let mut edits: Vec<_> = edits.collect();
        edits.sort_by_key(|(rank, _)| *rank);
        edits.into_iter().map(|(_, edit)| edit).collect()
    }
}

/// Gives Rust files the role of tests if a changed file declares their module only for tests.
pub fn mark_test_modules(files: &mut [File]) {
    let rust = files.iter().filter(|file| file.path.ends_with(".rs"));
    let declared = rust.flat_map(|file| {
        let folder = file.path.rsplit_once('/').map_or(String::new(), |(folder, _)| format!("{folder}/"));
        let homes = [format!("{folder}{}/", stem(&file.path)), folder];
        let names = rust_tests::test_modules(file.old()).chain(rust_tests::test_modules(file.new_text()));
        names.flat_map(move |name| homes.clone().map(|home| home + name))
    });
    let declared: Vec<String> = declared.collect();
    for file in files {
        let is_in = |module: &String| {
            file.path.strip_prefix(module).is_some_and(|rest| rest == ".rs" || rest.starts_with('/'))
        };
        if declared.iter().any(is_in) {
            file.role = Role::Test;
        }
    }
}

/// The deleted test files of which most lines have gone to other tests.
pub fn moved_tests(files: &[File]) -> Vec<String> {
    let arrived = files.iter().filter(|file| file.role == Role::Test || file.path.ends_with(".rs"));
    let arrived: HashSet<&str> = arrived.flat_map(|file| file.new_text().lines()).map(str::trim).collect();
    let has_new_home = files.iter().any(|file| file.role == Role::Test && file.before.is_none());
    let has_moved = |file: &&File| {
        let lines = file.old().lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric));
        let (kept, lost): (Vec<&str>, Vec<&str>) = lines.partition(|line| arrived.contains(line));
        kept.len() >= lost.len() && (has_new_home || !kept.is_empty())
    };
    files.iter().filter(|file| file.after.is_none()).filter(has_moved).map(|file| file.path.clone()).collect()
}

/// How many tests and how many marks to skip one the changed files declare, before and after.
pub fn declared(files: &[File]) -> [(usize, usize); 2] {
    let count = |text: fn(&File) -> &str| {
        let tests = files
            .iter()
            .filter(|file| !file.is_allowed && (file.role == Role::Test || file.path.ends_with(".rs")));
        let each = tests.map(text).map(|text| {
            (RULES.declarations.test.find_in(text).count(), RULES.declarations.skip.find_in(text).count())
        });
        each.fold((0, 0), |sum, (tests, skips)| (sum.0 + tests, sum.1 + skips))
    };
    [count(File::old), count(File::new_text)]
}

/// For a file that is not a test as a whole: with the tests that `origin` had, and as it was with its new tests.
fn versions(file: &File, origin: &File, reach: &Reach) -> (Option<Version>, Option<Version>) {
    let mix = |code: &str, other: &str| {
        let mixed = if file.path.ends_with(".rs") {
            doc_examples::with_examples_of(&rust_tests::with_tests_of(code, other), other, Language::Rust)
        } else if file.path.ends_with(".py") {
            doc_examples::with_examples_of(code, other, Language::Script)
        } else {
            manifests::with_harness_of(&file.path, code, other, reach)?
        };
        (mixed != code).then_some(Version::Mixed(mixed))
    };
    match (&file.before, &file.after) {
        (Some(before), Some(after)) => (mix(after, before), mix(before, after)),
        (None, Some(after)) => (mix(after, origin.old()), None),
        (Some(before), None) if manifests::is_manifest(&file.path) => {
            (mix(before, "").map(|_| Version::Before), None)
        }
        _ => (None, None),
    }
}

fn has_tests_in_new_code(file: &File) -> bool {
    let (old, new) = (file.old(), file.new_text());
    if file.path.ends_with(".rs") {
        file.before.is_none() && !rust_tests::functions(new).is_empty()
            || doc_examples::has_new_owner(old, new, Language::Rust)
    } else {
        file.path.ends_with(".py") && doc_examples::has_new_owner(old, new, Language::Script)
    }
}

/// Rust tests move with the code that they test, and would not build in their old place.
struct RustMoves<'a> {
    /// By file: its test functions before and after.
    functions: Vec<[Vec<(&'a str, String)>; 2]>,
    /// The files between which tests have moved with no edit.
    unchanged: HashSet<usize>,
}

impl<'a> RustMoves<'a> {
    fn among(files: &'a [File]) -> Self {
        let of_file = |file: &'a File| match file.path.ends_with(".rs") && file.role != Role::Test {
            true => [file.old(), file.new_text()].map(rust_tests::functions),
            false => Default::default(),
        };
        let functions: Vec<_> = files.iter().map(of_file).collect();
        let mut unchanged = HashSet::new();
        for (index, [before, after]) in functions.iter().enumerate() {
            let home = |test| functions.iter().position(|[_, after]| after.contains(test));
            let homes: Option<Vec<usize>> =
                before.iter().filter(|test| !after.contains(test)).map(home).collect();
            let lost_none =
                |home: &usize| functions[*home][0].iter().all(|test| functions[*home][1].contains(test));
            if let Some(homes) = homes.filter(|homes| !homes.is_empty() && homes.iter().all(lost_none)) {
                unchanged.extend(homes.into_iter().chain([index]));
            }
        }
        Self { functions, unchanged }
    }

    /// The deleted file whose tests a new one has taken over.
    fn predecessor(&self, file: &File, files: &'a [File]) -> Option<&'a File> {
        if file.before.is_some() || !file.path.ends_with(".rs") {
            return None;
        }
        let own = rust_tests::functions(file.new_text());
        let is_origin = |(other, [before, _]): &(&File, &[Vec<(&str, String)>; 2])| {
            let shared = before.iter().filter(|(name, _)| own.iter().any(|(own, _)| own == name)).count();
            other.after.is_none() && 2 * shared > before.len()
        };
        files.iter().zip(&self.functions).find(is_origin).map(|(other, _)| other)
    }
}
