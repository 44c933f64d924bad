//! The names that a workflow or an agent may give to files in a run folder.

use std::collections::HashMap;

use crate::problem::{Result, refuse};

/// What the operator asked, as every run holds it.
pub const INPUT: &str = "00-input.md";

const RESERVED: [&str; 5] = [".run", ".git", ".gitignore", INPUT, "BRIEF.md"];
const MAX_BYTES: usize = 255;

/// `name` without `./` or doubled slashes, so that one file has one spelling.
pub fn tidy(name: &str) -> String {
    let parts: Vec<&str> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    format!("{}{}", if name.starts_with('/') { "/" } else { "" }, parts.join("/"))
}

/// `name` tidied, if a step may write it.
pub fn check(name: &str) -> Result<String> {
    let tidied = tidy(name);
    let top = tidied.split('/').next().unwrap_or_default().to_lowercase();
    let fault = if name.len() > MAX_BYTES {
        return refuse(format!("a file name is past the limit of {MAX_BYTES} bytes"), "shorten it");
    } else if name.contains(|c: char| c.is_control() || c == '\\') {
        "holds a control character or a backslash".to_owned()
    } else if name.starts_with('/') || name.split('/').any(|part| part == "..") {
        "could leave the run folder".to_owned()
    } else if matches!(name.rsplit('/').next(), Some("" | ".")) {
        "is a folder, not a file".to_owned()
    } else if let Some(reserved) = RESERVED.iter().find(|reserved| reserved.to_lowercase() == top) {
        format!("is reserved: no step may write `{reserved}`")
    } else {
        return Ok(tidied);
    };
    refuse(format!("the file name `{name}` {fault}"), "use a name such as `notes.md` or `research/notes.md`")
}

/// The files of one run folder, each with its owner. Letter case is ignored, as it is on macOS.
#[derive(Default)]
pub struct Claims<T> {
    files: HashMap<String, T>,
    folders: HashMap<String, T>,
}

impl<T: Copy> Claims<T> {
    /// Takes a checked name, or returns the owner of a file or folder that is in its way.
    pub fn claim(&mut self, name: &str, owner: T) -> Result<(), T> {
        let name = name.to_lowercase();
        let folders = || name.match_indices('/').map(|(end, _)| &name[..end]);
        let file_in_the_way = folders().chain([name.as_str()]).find_map(|path| self.files.get(path));
        if let Some(earlier) = file_in_the_way.or_else(|| self.folders.get(&name)) {
            return Err(*earlier);
        }
        self.folders.extend(folders().map(|folder| (folder.to_owned(), owner)));
        self.files.insert(name, owner);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_inside_the_run_folder_and_off_its_own_files() {
        let outside =
            ["../x", "a/../../x", "/etc/x", "..\\x", "", ".", "a/", "a/.", "a\nb", &"x".repeat(256)];
        let reserved = [".run", "././/.RUN/x", ".gitignore", ".git/config", "00-Input.md", "brief.md/x"];
        for name in outside.into_iter().chain(reserved) {
            assert!(check(name).is_err(), "{name}");
        }
        assert_eq!(check("./notes//a..b 选.md").unwrap(), "notes/a..b 选.md");
        assert_eq!(check(".runner.md").unwrap(), ".runner.md");
    }

    #[test]
    fn names_collide_across_case_and_as_file_and_folder() {
        let mut claims = Claims::default();
        let names = ["a/b.md", "a/c.md", "A/B.md", "a", "a/c.md/d"];
        let results: Vec<_> = names.iter().zip(0..).map(|(name, owner)| claims.claim(name, owner)).collect();
        assert_eq!(results, [Ok(()), Ok(()), Err(0), Err(1), Err(1)]);
    }
}
