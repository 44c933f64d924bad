//! `context`: an agent drafts the context files. A person's text is replaced only on their word.

use std::path::Path;

use serde_json::json;

use super::Output;
use super::unwrap::unwrapped;
use crate::engine::{Ask, Interrupt, Scope, Step};
use crate::flows::background::project_context::{FILES, ProjectContext, home};
use crate::flows::background::reports::{self, Topic};
use crate::formats::source::PROMPT;
use crate::problem::Result;
use crate::store::artifacts::{replace_file, sha256};
use crate::store::event::{PlannedStep, QuestionKind, STOP, Stage};
use crate::text::decode;

pub const ROLE: &str = "context";
/// Opens a file's last line, which holds the hash of the rest. So any clone can tell a draft from a person's text.
const HASH_LINE: &str = "<!-- Drafted by watchdeck. Once edited, it is not replaced unasked. ";

fn key(file: &str) -> String {
    file.trim_end_matches(".md").to_owned() + "-draft"
}

pub fn stages() -> Vec<Stage> {
    let stage = |(index, file): (usize, &&str)| Stage {
        id: key(file),
        label: (*file).to_owned(),
        section: None,
        after: FILES[..index].last().map(|earlier| key(earlier)).into_iter().collect(),
        lanes: vec![vec![PlannedStep {
            key: key(file),
            role: ROLE.to_owned(),
            output: Some((*file).to_owned()),
            label: None,
        }]],
    };
    FILES.iter().enumerate().map(stage).collect()
}

pub async fn run(scope: &Scope) -> Result<Output, Interrupt> {
    let background = ProjectContext::load(scope, "context").await?.markdown();
    for (index, file) in FILES.iter().enumerate() {
        let step = Step {
            key: key(file),
            role: ROLE.to_owned(),
            template: "work-context",
            values: json!({ "file": file, "background": background }),
            inputs: FILES[..index].iter().map(|&earlier| earlier.to_owned()).collect(),
            output: Some((*file).to_owned()),
            ..Step::default()
        };
        scope.agent(step).await?;
    }
    let names = FILES.map(|file| format!("{}/{file}", home(&scope.run.project)));
    let installed =
        scope.join(FILES.iter().zip(&names).map(|(file, name)| install(scope, file, name))).await?;
    let those = |wanted: bool| {
        names
            .iter()
            .zip(&installed)
            .filter(|(_, was)| **was == wanted)
            .map(|(name, _)| name.clone())
            .collect::<Vec<_>>()
    };
    let list: String = names
        .iter()
        .zip(&installed)
        .map(|(name, was)| format!("- `{name}`: {}\n", if *was { "written" } else { "kept" }))
        .collect();
    reports::write(scope, Topic::Context, "drafted", &format!("# Context drafted\n\n{list}")).await?;
    Ok(Output::Context { written: those(true), kept: those(false) })
}

/// Whether the draft `file` became the project's file `name`.
async fn install(scope: &Scope, file: &str, name: &str) -> Result<bool, Interrupt> {
    let path = scope.run.project.join(name);
    // The hash of the text that the operator has agreed to lose.
    let (mut replaceable, mut round) = (None, 1);
    loop {
        let key = format!("{}/install-{round}", key(file));
        let install = async || {
            let draft = scope.read(file).await?;
            let theirs = persons_text(&path)?;
            let hash = theirs.as_ref().map(|text| sha256(text.as_bytes()));
            if let Some(text) = theirs.filter(|_| hash != replaceable) {
                scope.write(&format!("{key}/theirs"), &format!("yours-{file}"), &text).await?;
                return Ok(hash);
            }
            replace_file(
                &path.canonicalize().unwrap_or(path.clone()),
                with_hash_line(unwrapped(&draft)).as_bytes(),
            )?;
            Ok(None)
        };
        replaceable = scope.effect(&key, install).await?;
        if replaceable.is_none() {
            return Ok(true);
        }
        let ask = Ask {
            key: format!("{key}/approval"),
            kind: QuestionKind::Approval,
            reason: format!("overwrite:{name}"),
            text: format!(
                "Replace {name} with the draft?\n\nA person wrote or edited it. **reject** keeps it. Either way the run's folder keeps both."
            ),
            choices: &["approve", "reject", STOP],
            evidence: vec![file.to_owned(), format!("yours-{file}")],
            ..Ask::default()
        };
        if scope.ask(ask).await?.choice == "reject" {
            return Ok(false);
        }
        round += 1;
    }
}

fn with_hash_line(draft: &str) -> String {
    let body = draft.trim().replace("\r\n", "\n");
    format!("{body}\n\n{HASH_LINE}{} -->\n", &sha256(body.as_bytes())[..16])
}

/// The file's text, unless it is missing, blank or an untouched draft.
fn persons_text(path: &Path) -> Result<Option<String>> {
    if !path.exists() {
        return Ok(None);
    }
    let text = decode(&PROMPT.read(path)?);
    let is_draft = text
        .rsplit_once(HASH_LINE)
        .is_some_and(|(body, _)| with_hash_line(body) == text.replace("\r\n", "\n"));
    Ok((!is_draft && !text.trim().is_empty()).then_some(text))
}
