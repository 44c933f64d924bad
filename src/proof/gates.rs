//! What a gate's command and output say about the tests that it runs.

use std::collections::HashSet;

use super::rules::RULES;
use super::{File, Role, stem};

/// False for a linter or a `grep`, whose result says nothing about the tests that are there.
pub fn may_run_tests(command: &str) -> bool {
    let simple = command.split([';', '&', '|', '\n']).map(|part| part.trim().trim_start_matches("! "));
    // `2>&1` leaves a number.
    simple
        .filter(|part| part.len() > 1)
        .any(|part| !RULES.gates.runs_no_test.is_in(part) || part.contains("$("))
}

/// Whether the output blames coverage or a lack of tests.
pub fn misses_new_tests(output: &str) -> bool {
    RULES.gates.misses_new_tests.is_in(output)
}

/// Whether the command names a test file or a test that the change adds. It then cannot run with the old ones.
pub fn names_new_test(command: &str, files: &[File]) -> bool {
    let arguments: HashSet<&str> = words(command).filter(|word| word.len() > 2).collect();
    let is_general =
        |word: &str| ["test", "tests", "pytest", "unittest", "main", "mod", "index"].contains(&word);
    files.iter().filter(|file| file.role == Role::Test || file.path.ends_with(".rs")).any(|file| {
        let (name, old) = (stem(&file.path), words(file.old()).collect::<HashSet<_>>());
        let is_declared =
            |line: &&str| ["def ", "fn ", "func ", "class "].iter().any(|word| line.contains(word));
        let declared = file
            .new_text()
            .lines()
            .filter(is_declared)
            .filter_map(|line| words(line.split('(').next()?).last());
        let new_file = (file.before.is_none() && file.role == Role::Test).then_some(name);
        let mut names = declared.filter(|name| !old.contains(name)).chain(new_file);
        names.any(|name| arguments.contains(name) && !is_general(name))
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').filter(|word| !word.is_empty())
}
