//! Reading a change for what it does to the tests: which of its parts are tests, and which lines are suspect.
//! It works on text alone. `flows::task::proof` runs the gates that it calls for.

mod cases;
mod doc_examples;
mod excerpt;
pub mod gates;
pub mod literals;
mod manifests;
pub mod reach;
mod rules;
mod rust_tests;
pub mod secrets;
pub mod split;
pub mod suspicious;
#[cfg(test)]
mod tests;
mod tokens;

pub use self::excerpt::Excerpt;
use self::rules::RULES;

/// One file of a change. A rename is a deletion and an addition.
#[derive(Clone, Debug, Default)]
pub struct File {
    /// From the top of the repository.
    pub path: String,
    pub before: Option<String>,
    pub after: Option<String>,
    pub role: Role,
    /// The operator lets the task change its tests.
    pub is_allowed: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// Tests may still be inside it.
    #[default]
    Code,
    /// No part of the product, such as a release script, an example or vendored code.
    Other,
    /// A test, or part of the harness.
    Test,
}

impl File {
    fn old(&self) -> &str {
        self.before.as_deref().unwrap_or_default()
    }

    fn new_text(&self) -> &str {
        self.after.as_deref().unwrap_or_default()
    }
}

impl Role {
    /// As far as the file itself tells. `prefix` is the project's place in the repository.
    pub fn of(file: &File, prefix: &str) -> Self {
        let (path, paths) = (file.path.as_str(), &RULES.paths);
        let local = path.strip_prefix(prefix).unwrap_or(path);
        let says = |word: &str| file.old().contains(word) || file.new_text().contains(word);
        if is_test(local)
            || paths.harness.is_in(local)
            || paths.build_config.is_in(path) && says("test")
            || path.ends_with(".rs") && file.new_text().lines().any(|line| line == "#![cfg(test)]")
        {
            Self::Test
        } else if paths.not_product.is_in(local) {
            Self::Other
        } else {
            Self::Code
        }
    }
}

/// By its name: a test, or data or a helper of tests.
pub fn is_test(path: &str) -> bool {
    RULES.paths.tests.is_in(path) && !RULES.paths.ci.is_in(path)
}

/// Whether it may be a fixture although its name does not say so.
pub fn is_data(path: &str) -> bool {
    RULES.paths.data.is_in(path) && !manifests::is_manifest(path)
}

/// Whether it is source code in a language whose tests are known here.
pub fn is_source(path: &str) -> bool {
    tokens::Language::of(path).is_some_and(|language| language != tokens::Language::Data)
        && !path.ends_with("sh")
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Up to the first dot.
pub fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}
