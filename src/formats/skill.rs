//! Skills: the Markdown instructions that give a step its role, and where they are found.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use globset::GlobBuilder;
use serde::{Deserialize, Serialize};

use super::library::{ASSETS, Library};
use super::source::{PROMPT, Source, is_present};
use super::{front_matter, yaml};
use crate::problem::{Problem, Problems, Result, refuse};

pub const FOLDER: &str = "skills";
/// The bundled skills in this folder also go by their bare names.
const AXIOMS: &str = "axioms/";
pub const MAIN_FILES: [&str; 2] = ["SKILL.md", "skill.md"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skill {
    /// As a workflow calls it.
    pub name: String,
    pub description: Option<String>,
    /// Without the front matter.
    pub text: String,
    /// Where its file is, from the project if it lies there. A bundled one has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
}

/// The skills that one workflow uses. A run freezes them as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Skills(BTreeMap<String, Skill>);

impl Skills {
    pub fn get(&self, name: &str) -> Option<&Skill> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Skill> {
        self.0.values()
    }

    pub(super) fn insert(&mut self, skill: Skill) {
        self.0.insert(skill.name.clone(), skill);
    }
}

/// `first` are folders to look in before all others, named from the project. They need not exist.
pub trait SkillSource {
    fn skill(&self, name: &str, first: &[PathBuf]) -> Result<Option<Skill>>;

    /// What a pattern chooses from, and what to suggest in place of an unknown name.
    fn skill_names(&self, first: &[PathBuf]) -> BTreeSet<String>;
}

impl SkillSource for Skills {
    fn skill(&self, name: &str, _: &[PathBuf]) -> Result<Option<Skill>> {
        Ok(self.get(name).cloned())
    }

    fn skill_names(&self, _: &[PathBuf]) -> BTreeSet<String> {
        self.0.keys().cloned().collect()
    }
}

impl SkillSource for Library {
    fn skill(&self, name: &str, first: &[PathBuf]) -> Result<Option<Skill>> {
        if name.contains(char::is_control) || name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            let next = "name it from inside a skills folder, as in `review` or `team/review`";
            return refuse(format!("`{name}` is not a skill's name"), next);
        }
        let file = format!("{name}.md");
        let mut paths = folders(self, first).flat_map(|folder| {
            MAIN_FILES.map(|main| folder.join(name).join(main)).into_iter().chain([folder.join(&file)])
        });
        let own = paths.find(|path| is_present(path)).map(|path| Source::read(&path, PROMPT)).transpose()?;
        let bundled = || {
            let (_, file) = bundled().into_iter().find(|(bundled, _)| *bundled == name)?;
            let path = format!("(bundled) {}", file.path().display()).into();
            Some(Source { path, text: file.contents_utf8()?.to_owned() })
        };
        let folder = own.as_ref().and_then(|source| source.path.parent());
        let folder =
            folder.map(|folder| folder.strip_prefix(&self.project).unwrap_or(folder).display().to_string());
        own.or_else(bundled).map(|source| Ok(Skill { folder, ..read(name, &source)? })).transpose()
    }

    fn skill_names(&self, first: &[PathBuf]) -> BTreeSet<String> {
        let mut names = bundled().into_iter().map(|(name, _)| name.to_owned()).collect();
        folders(self, first).for_each(|folder| list(&folder, "", &mut names));
        names
    }
}

/// Those of `names` that fit `pattern`, in which `*` stands for any text without a slash.
pub fn fitting(pattern: &str, names: &BTreeSet<String>) -> Vec<String> {
    let Ok(glob) = GlobBuilder::new(pattern).literal_separator(true).build() else { return Vec::new() };
    let glob = glob.compile_matcher();
    names.iter().filter(|name| glob.is_match(name)).cloned().collect()
}

fn bundled() -> Vec<(&'static str, &'static include_dir::File<'static>)> {
    let (mut found, mut folders) = (Vec::new(), Vec::from_iter(ASSETS.get_dir(FOLDER)));
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files() {
            let name =
                file.path().strip_prefix(FOLDER).ok().and_then(|path| path.to_str()?.strip_suffix(".md"));
            let bare = name.and_then(|name| name.strip_prefix(AXIOMS));
            found.extend(name.into_iter().chain(bare).map(|name| (name, file)));
        }
    }
    found
}

/// Stricter than a run, which has no use for the front matter and so lets a fault in it pass: skills that
/// were written for other programs often have one.
pub fn check(source: &Source) -> Result<()> {
    let faults = [description(source).err(), instructions(source).err()];
    Problems::or(faults.into_iter().flatten().flat_map(|found| found.0).collect(), ())
}

fn read(name: &str, source: &Source) -> Result<Skill> {
    let description = description(source).unwrap_or_default();
    Ok(Skill { name: name.to_owned(), description, text: instructions(source)?, folder: None })
}

/// Other keys belong to other programs.
fn description(source: &Source) -> Result<Option<String>> {
    let (Some(front), _) = front_matter::split(source) else { return Ok(None) };
    yaml::read(&front, |root| {
        root.entries()?;
        Some(root.get("description").and_then(yaml::Node::text).map(|text| text.trim().to_owned()))
    })
}

fn instructions(source: &Source) -> Result<String> {
    let (_, body) = front_matter::split(source);
    if body.trim().is_empty() {
        let problem = Problem::new("the skill has no instructions", "write them below any front matter");
        return Err(problem.in_file(&source.path).into());
    }
    Ok(body.trim_start_matches('\n').trim_end().to_owned())
}

/// In search order.
fn folders(library: &Library, first: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let with_shared = |own: Option<&PathBuf>, base: Option<&PathBuf>| {
        [own.cloned(), base.map(|base| base.join(".agents")), base.map(|base| base.join(".claude"))]
    };
    let project = with_shared(Some(&library.project), Some(&library.project));
    let user = with_shared(library.user.as_ref(), library.home.as_ref());
    let usual = project.into_iter().chain(user).flatten().map(|root| root.join(FOLDER));
    first.iter().map(|folder| library.project.join(folder)).chain(usual)
}

fn list(folder: &Path, prefix: &str, names: &mut BTreeSet<String>) {
    // Also ends a loop of links.
    const DEEPEST: usize = 3;
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if MAIN_FILES.iter().any(|main| entry.path().join(main).is_file()) {
            names.insert(name);
        } else if let Some(name) = name.strip_suffix(".md") {
            names.insert(name.to_owned());
        } else if name.matches('/').count() < DEEPEST {
            list(&entry.path(), &format!("{name}/"), names);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::fixtures::{assert_problems, library, source};

    #[test]
    fn the_nearest_skill_wins() {
        let places = [
            "project/skills/summarize/SKILL.md",
            "project/skills/summarize.md",
            "project/.agents/skills/summarize.md",
            "project/.claude/skills/summarize/SKILL.md",
            "user/skills/summarize.md",
            "home/.agents/skills/summarize.md",
            "home/.claude/skills/summarize.md",
        ];
        let (root, library) = library(&places.map(|place| (place, place)));
        for place in places {
            assert_eq!(library.skill("summarize", &[]).unwrap().unwrap().text, place);
            fs::remove_file(root.path().join(place)).unwrap();
        }
        assert!(library.skill("summarize", &[]).unwrap().unwrap().text.starts_with("You are"));
    }

    #[test]
    fn a_star_stays_within_one_folder() {
        let names = ["a/bc", "a/b/c", "a/cb", "ab", "x/bc"].map(String::from).into();
        let fitting = |pattern| fitting(pattern, &names);
        assert_eq!(fitting("a/*"), ["a/bc", "a/cb"]);
        assert_eq!(fitting("*/b**c"), ["a/bc", "x/bc"]);
        assert_eq!([fitting("ab*b"), fitting("[*")].concat(), [""; 0]);
    }

    #[test]
    fn front_matter_is_no_part_of_the_text() {
        let text =
            "\u{feff}---\r\ndescription: >\r\n  Finds faults.\r\ntools: [x]\r\n---\r\n\r\nOne.\r\nTwo.\r\n";
        let (_root, library) = library(&[("project/skills/team/review/SKILL.md", text)]);
        let skill = library.skill("team/review", &[]).unwrap().unwrap();
        assert_eq!(
            (skill.description.as_deref(), skill.text.as_str()),
            (Some("Finds faults."), "One.\nTwo.")
        );
        assert!(library.skill_names(&[]).contains("team/review"));
    }

    #[test]
    fn faulty_front_matter_fails_a_check_but_no_run() {
        let loose = "---\nname: x\ndescription: Use when: asked\n---\n";
        assert_problems(check(&source(loose)), &[(3, "not valid YAML"), (0, "no instructions")]);
        assert_eq!(read("x", &source(&format!("{loose}Do it."))).unwrap().text, "Do it.");
        assert_problems(read("x", &source(loose)), &[(0, "no instructions")]);
    }

    #[test]
    fn bundled_skills_describe_themselves() {
        let (_root, library) = library(&[]);
        assert!(library.skill_names(&[]).contains("argue-for"));
        for name in library.skill_names(&[]) {
            assert!(library.skill(&name, &[]).unwrap().unwrap().description.is_some(), "{name}");
        }
    }
}
