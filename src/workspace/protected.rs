//! The files by which work is judged. A worker that changes one could pass without doing its task.

use std::path::Path;

use globset::{Glob, GlobBuilder};
use serde_json::Value;

use super::invoked::Invoked;
use super::repository::Repository;
use super::trees::Change;
use crate::problem::Result;
use crate::proof::is_test;

pub const DELETED_TEST: &str = "a deleted test file";
/// From the project's folder.
const SETTINGS: [&str; 6] = [
    "watchdeck.yaml",
    ".lev/config.yaml",
    "plugins/core-sdlc/config.yaml",
    "prompts/*.md.j2",
    "stacks/*.y*ml",
    ".lev/validation-gates.yaml",
];
/// From the top of the repository, or from the project's folder.
const CI: [&str; 12] = [
    ".github/workflows",
    ".github/actions",
    ".gitlab-ci.yml",
    ".ci",
    ".circleci",
    ".buildkite",
    ".woodpecker*",
    ".drone.yml",
    ".travis.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "Jenkinsfile",
];
const RECIPE_BOOKS: [(&str, &[&str]); 2] =
    [("make", &["Makefile", "makefile", "GNUmakefile"]), ("just", &["justfile", "Justfile", ".justfile"])];
const PACKAGE_MANAGERS: [&str; 4] = ["npm", "yarn", "pnpm", "bun"];

pub struct Protection<'a> {
    /// Globs from the project's folder, each with what it is to the operator.
    pub globs: Vec<(&'a str, &'a str)>,
    /// The gates' commands.
    pub commands: Vec<&'a str>,
}

impl Protection<'_> {
    /// Each change of `commit` that needs the operator, as its path and what it is.
    pub async fn breaches(
        &self,
        repository: &Repository,
        commit: &str,
        changes: &[Change],
    ) -> Result<Vec<(String, String)>> {
        let mut invoked = Invoked::by(&self.commands);
        let target = |name: &&str| {
            let path = repository.project().join(name).canonicalize().ok()?;
            path.strip_prefix(&repository.top).ok()?.to_str().map(str::to_owned)
        };
        // What a script links to is the script.
        let targets: Vec<String> = invoked.scripts.iter().filter_map(target).collect();
        invoked.scripts.extend(targets.iter().map(String::as_str));
        let mut breaches = Vec::new();
        for change in changes {
            let mut what = self.what_is(change, &repository.prefix, &invoked);
            if what.is_none()
                && Path::new(&change.path).ends_with("package.json")
                && invoked.tools.iter().any(|name| PACKAGE_MANAGERS.contains(name))
            {
                let scripts = async |commit: &str| -> Result<Option<Value>> {
                    Ok(repository
                        .file(commit, &change.path)
                        .await?
                        .and_then(|text| serde_json::from_str::<Value>(&text).ok()?.get("scripts").cloned()))
                };
                what = (scripts(commit).await? != scripts(&format!("{commit}^")).await?)
                    .then_some("scripts that a gate runs");
            }
            breaches.extend(what.map(|what| (change.path.clone(), what.to_owned())));
        }
        Ok(breaches)
    }

    fn what_is(&self, change: &Change, prefix: &str, invoked: &Invoked) -> Option<&str> {
        let (path, in_project) = (change.path.as_str(), change.path.strip_prefix(prefix));
        let in_project_matches = |glob: &str| in_project.is_some_and(|path| covers(glob, path));
        // By its tail, since the command may have changed folder first or named it through a variable.
        let is_named = |name: &&str| {
            let tail = name
                .split('/')
                .filter(|part| !matches!(*part, "" | "." | "..") && !part.contains('$'))
                .collect::<Vec<_>>()
                .join("/");
            !tail.is_empty()
                && (covers(&format!("**/{tail}"), path) && tail.contains('*')
                    || Path::new(path).ends_with(&tail))
        };
        let books = RECIPE_BOOKS
            .iter()
            .filter(|(tool, _)| invoked.tools.contains(tool))
            .flat_map(|(_, books)| *books);
        if SETTINGS.iter().any(|glob| in_project_matches(glob)) {
            Some("settings or gate definitions")
        } else if CI.iter().any(|glob| covers(glob, path) || in_project_matches(glob)) {
            Some("a CI file")
        } else if invoked.scripts.iter().chain(books).any(is_named) {
            Some("a script that a gate runs")
        } else if let Some((_, what)) = self.globs.iter().find(|(glob, _)| in_project_matches(glob)) {
            Some(what)
        } else {
            (change.after.is_none() && is_test(in_project.unwrap_or(path))).then_some(DELETED_TEST)
        }
    }
}

pub fn glob(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).case_insensitive(true).build()
}

/// As in `.gitignore`: a folder covers all in it, and a pattern with no slash matches at any depth.
pub fn covers(pattern: &str, path: &str) -> bool {
    let trimmed = pattern.trim_start_matches("./").trim_matches('/');
    let anchored = if pattern.trim_end_matches('/').contains('/') {
        trimmed.to_owned()
    } else {
        format!("**/{trimmed}")
    };
    glob(&anchored)
        .map(|glob| glob.compile_matcher())
        .is_ok_and(|glob| Path::new(path).ancestors().any(|part| glob.is_match(part)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workspace::trees::Entry;

    fn what_is(command: &str, path: &str, remains: bool) -> Option<String> {
        let protection = Protection {
            globs: vec![("*.lock", "protected"), ("db/schema/", "protected")],
            commands: Vec::new(),
        };
        let after = remains.then(|| Entry { mode: String::new(), object: String::new() });
        let change = Change { path: path.to_owned(), after, ..Change::default() };
        protection.what_is(&change, "", &Invoked::by(&[command])).map(str::to_owned)
    }

    #[test]
    fn a_script_that_a_gate_runs_is_protected_and_a_file_that_it_reads_is_not() {
        for (command, path) in [
            ("./check.sh", "check.sh"),
            ("cd ci && CI=1 timeout 60 bash -eu \"$PWD/bin/check\"", "ci/bin/check"),
            ("sh -c 'python3.12 tools/lint.py src'", "tools/lint.py"),
            ("for t in tests/*.sh; do sh $t; done", "tests/a.sh"),
            ("make -j2 test", "Makefile"),
            ("sh check", "check"),
            ("bash -o pipefail check", "check"),
            ("python3 -W ignore check.py", "check.py"),
            ("perl -I lib check.pl", "check.pl"),
            ("make -s -f ci.mk", "ci.mk"),
        ] {
            assert_eq!(
                what_is(command, path, true).as_deref(),
                Some("a script that a gate runs"),
                "{command}"
            );
        }
        for (command, path) in [
            ("grep -q hello out.txt", "out.txt"),
            ("test -f src/test", "src/test"),
            ("python -m pytest tests/test_a.py", "tests/test_a.py"),
            ("./check.sh", "recheck.sh"),
        ] {
            assert_eq!(what_is(command, path, true), None, "{command}");
        }
    }

    #[test]
    fn settings_ci_globs_and_deleted_tests_are_protected() {
        for path in [
            "watchdeck.yaml",
            ".lev/validation-gates.yaml",
            ".github/workflows/a.yml",
            "a/b.lock",
            "db/schema/x/y.sql",
        ] {
            assert!(what_is("", path, true).is_some(), "{path}");
        }
        for path in
            ["tests/a.rs", "pkg/a_test.go", "test_a.py", "a.spec.ts", "src/__tests__/a.js", "FooTest.java"]
        {
            assert_eq!(
                (what_is("", path, true), what_is("", path, false).as_deref()),
                (None, Some("a deleted test file"))
            );
        }
        assert_eq!(what_is("", "src/latest.rs", false), None);
    }
}
