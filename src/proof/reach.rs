//! The scripts and makefiles that the gates reach, going by the names that each one mentions.

use std::collections::HashSet;

use super::rules::RULES;
use super::{File, doc_examples, file_name, manifests, stem};

const IMPLIED: [(&str, &[&str]); 4] = [
    ("make", &["Makefile", "makefile", "GNUmakefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
    ("t", &["test"]),
];

/// The words of the gates' commands and of all that they are known to run.
#[derive(Default)]
pub struct Reach {
    words: HashSet<String>,
    /// `.mk`, from `*.mk`.
    endings: HashSet<String>,
}

impl Reach {
    /// Whether it matters to the file what the gates reach. `path` is from the project's folder.
    pub fn concerns(path: &str, file: &File) -> bool {
        is_tooling(path) || path.ends_with("package.json") || has_changed_sessions(file)
    }

    pub fn learn(&mut self, text: &str) {
        let is_in_name = |c: char| c.is_alphanumeric() || "_-.:*".contains(c);
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        for word in lines.flat_map(|line| line.split(|c| !is_in_name(c))) {
            self.endings.extend(word.strip_prefix('*').filter(|end| end.len() > 2).map(str::to_owned));
            let implied = IMPLIED.iter().filter(|(tool, _)| *tool == word).flat_map(|(_, names)| *names);
            self.words.extend([word].into_iter().chain(implied.copied()).map(str::to_owned));
        }
    }

    pub fn learn_file(&mut self, path: &str, text: &str) {
        if !manifests::is_manifest(path) {
            return self.learn(text);
        }
        // One script may run another.
        let mut known = usize::MAX;
        while std::mem::replace(&mut known, self.words.len()) != known {
            self.learn(&manifests::harness_text(path, text, self));
        }
    }

    /// Whether the file may lead to more. `path` is from the project's folder.
    pub fn leads_through(&self, path: &str) -> bool {
        let is_near = path.matches('/').count() <= 2;
        is_near && (manifests::is_manifest(path) || RULES.paths.harness.is_in(path)) || self.runs(path)
    }

    /// Whether a gate runs the file as part of its harness, or as a test.
    pub fn includes(&self, path: &str, file: &File) -> bool {
        self.runs(path)
            || has_changed_sessions(file) && self.words.iter().any(|word| word.contains("doctest"))
    }

    /// Of a `package.json`.
    pub(super) fn runs_script(&self, name: &str) -> bool {
        let hooked = name.strip_prefix("pre").or(name.strip_prefix("post"));
        [name].into_iter().chain(hooked).any(|name| self.words.contains(name))
    }

    fn runs(&self, path: &str) -> bool {
        let name = file_name(path);
        let is_module = name.ends_with(".py") || name.ends_with("js") || name.ends_with("ts");
        let module = path.rsplit_once('.').map_or(path, |(module, _)| module).replace('/', ".");
        is_tooling(path)
            && (self.words.contains(name)
                || is_module && (self.words.contains(stem(path)) || self.words.contains(&module))
                || name.ends_with(".mk") && self.endings.contains(".mk")
                || name.ends_with(".sh") && path.contains('/') && self.endings.contains(".sh"))
    }
}

fn is_tooling(path: &str) -> bool {
    RULES.paths.tooling.is_in(path) && !path.ends_with(".rs") && !path.ends_with(".go") && path != "setup.py"
}

/// Whether it is a document whose `>>>` examples have changed.
fn has_changed_sessions(file: &File) -> bool {
    [".md", ".rst", ".txt"].iter().any(|end| file.path.ends_with(end))
        && doc_examples::examples(file.old()) != doc_examples::examples(file.new_text())
}
