//! `verify`: is every file of a run as its log says, and the log itself whole?

use serde::Serialize;
use serde_json::json;

use super::Exit;
use super::output::{self, say};
use crate::flows::background::reports;
use crate::problem::{Problem, Result};
use crate::service::Project;
use crate::store::artifacts::{Condition, condition};
use crate::store::event::FileHash;
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::status::Summary;
use crate::store::view::Step;
use crate::text::counted;

#[derive(Serialize)]
struct Checked<'a> {
    #[serde(flatten)]
    file: &'a FileHash,
    condition: &'static str,
    step: Option<&'a str>,
    agent: Option<&'a str>,
    model: Option<&'a str>,
    inputs: &'a [FileHash],
}

impl<'a> Checked<'a> {
    fn new(folder: &RunFolder, file: &'a FileHash, author: Option<&'a Step>) -> Self {
        let condition = match condition(folder, file) {
            Condition::Intact => "intact",
            Condition::Edited { .. } => "edited",
            Condition::Missing => "missing",
        };
        Self {
            file,
            condition,
            step: author.map(|step| step.key.as_str()),
            agent: author.and_then(|step| step.agent.as_deref()),
            model: author.and_then(|step| step.model.as_deref()),
            inputs: author.map_or(&[], |step| &step.inputs),
        }
    }

    fn is_changed(&self) -> bool {
        self.condition != "intact"
    }
}

pub fn run(project: &Project, name: &str, json: bool) -> Result<Exit> {
    let mut run = Run::unabridged(project.runs.find(Some(name))?);
    let (reports, read) = reports::written(&mut run);
    let damage = read.and_then(|()| check_last_line(&run)).err();

    let view = &run.view;
    let artifacts = view.artifacts.values().map(|artifact| {
        Checked::new(
            &run.folder,
            &artifact.file,
            artifact.author.as_ref().and_then(|key| view.steps.get(key)),
        )
    });
    let replies = view
        .steps
        .values()
        .filter_map(|step| Some(Checked::new(&run.folder, &step.finish.as_ref()?.reply, Some(step))));
    let internal = replies.chain(view.definition.iter().map(|file| Checked::new(&run.folder, file, None)));
    let root = RunFolder::at(project.root().to_owned());
    // Old reports may be cleared out; only an edit misleads.
    let reports =
        reports.iter().map(|file| Checked::new(&root, file, None)).filter(|file| file.condition != "missing");
    let files: Vec<Checked> = artifacts.chain(reports).chain(internal.filter(Checked::is_changed)).collect();
    let changed = files.iter().filter(|file| file.is_changed()).count();
    let intact = changed == 0 && damage.is_none();

    if json {
        let damage = damage.as_ref().map(ToString::to_string);
        output::json(
            &json!({ "run": run.folder.id(), "ok": intact, "events": view.seq, "damage": damage, "files": files }),
        );
    } else if let Some(damage) = &damage {
        output::problems(damage);
    } else {
        output::table(files.iter().map(|file| {
            let author = file
                .step
                .map(|step| format!("step {step}, {}", file.model.or(file.agent).unwrap_or_default()));
            [
                file.condition.to_owned(),
                file.file.name.clone(),
                file.file.sha256.chars().take(12).collect(),
                author.unwrap_or_default(),
            ]
        }));
        let files = if intact {
            "every file matches it".to_owned()
        } else {
            format!("{} changed since", counted(changed, "file"))
        };
        say(format!("The log's {} are chained whole; {files}.", counted(view.seq as usize, "event")));
    }
    Ok(if intact { Exit::Done } else { Exit::Failed })
}

/// No later line holds the last one's hash, but the summary does.
fn check_last_line(run: &Run) -> Result<()> {
    let head = run.head();
    match Summary::read(&run.folder) {
        Some(summary) if !summary.matches_log(&run.folder) => {
            let problem = Problem::new(
                "the last line has changed, or lines were cut off, since the run was closed",
                "restore the log from a backup",
            );
            Err(problem.in_file(run.folder.log()).at_line(head.seq as usize).into())
        }
        _ => Ok(()),
    }
}
