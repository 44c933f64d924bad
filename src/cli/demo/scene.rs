//! The demo's script: one Markdown file for each run. Its front matter has the command and the operator's
//! answers; below it, each line `=== KEY` opens what the agent says in that step or role. KEY may be a glob.
//! After the words, each line `--- write PATH` opens a file for the agent to write; `{run}` and `{step}` in
//! PATH stand for its own.

use std::path::Path;

use globset::Glob;

use crate::formats::library::ASSETS;
use crate::formats::source::Source;
use crate::formats::{front_matter, yaml};

const SCENES: &str = "demo/scenes";
/// For runs that the viewer starts.
const IMPROVISED: &str = "demo/improvised.md";

pub struct Scene {
    /// A part of its run's id.
    pub name: &'static str,
    pub command: Vec<String>,
    /// For the unattended demo, in order: each a choice and a note.
    pub answers: Vec<(String, Option<String>)>,
    script: &'static str,
}

impl Scene {
    /// In the order of their files, which are named `N-NAME.md`.
    pub fn all() -> Vec<Self> {
        let files = ASSETS.get_dir(SCENES).into_iter().flat_map(|folder| folder.files());
        files.filter_map(|file| Self::read(file.path(), file.contents_utf8()?)).collect()
    }

    fn read(path: &'static Path, script: &'static str) -> Option<Self> {
        let (_, name) = path.file_stem()?.to_str()?.split_once('-')?;
        let source = Source { path: path.to_owned(), text: script.to_owned() };
        let scene = yaml::read(&front_matter::split(&source).0?, |root| {
            let text = |node: yaml::Node| node.text().map(str::to_owned);
            let answer =
                |node: yaml::Node| Some((text(node.get("choice")?)?, node.get("note").and_then(text)));
            let command = root.get("command")?.list().map(text).collect::<Option<_>>()?;
            let answers = root
                .get("answers")
                .into_iter()
                .flat_map(yaml::Node::list)
                .map(answer)
                .collect::<Option<_>>()?;
            Some(Self { name, command, answers, script })
        });
        scene.ok()
    }

    pub fn arguments<'a>(&'a self, run_flags: &'a str) -> Vec<&'a str> {
        self.command.iter().map(String::as_str).chain([run_flags]).collect()
    }
}

/// What the agent says in `run`: the lines for the step, else those for the role, else the stock ones.
pub fn lines(run: &str, step: &str, role: &str) -> &'static str {
    let scene = Scene::all().into_iter().find(|scene| run.contains(scene.name)).map(|scene| scene.script);
    let scripts = scene.into_iter().chain(ASSETS.get_file(IMPROVISED).and_then(|file| file.contents_utf8()));
    let part = |script: &'static str, cue: &str| {
        let mut parts = script.split("\n=== ").skip(1).filter_map(|part| part.split_once('\n'));
        parts
            .find(|(key, _)| {
                Glob::new(key).is_ok_and(|glob| glob.compile_matcher().is_match(cue))
                    && (*key == "*") == (cue == "*")
            })
            .map(|(_, words)| words.trim_start_matches('\n'))
    };
    scripts
        .flat_map(|script| [step, role, "*"].map(|cue| part(script, cue)))
        .flatten()
        .next()
        .unwrap_or_default()
}

/// The words of `lines`, and its files, each as a path and content.
pub fn words_and_files(lines: &str) -> (&str, Vec<(&str, &str)>) {
    let mut parts = lines.split("\n--- write ");
    (
        parts.next().unwrap_or_default(),
        parts.map(|part| part.split_once('\n').unwrap_or((part, ""))).collect(),
    )
}
