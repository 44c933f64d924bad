//! What a landed change says for itself in a pull request. It waits in a file until it has been published.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Landed;
use super::attempt::Attempt;
use crate::engine::Interrupt;
use crate::problem::{IoContext, Result};
use crate::settings;
use crate::store::artifacts::replace_file;
use crate::store::fact::Grade;
use crate::store::folder::RunFolder;
use crate::store::view::word;
use crate::text::{inert, one_line};

/// GitHub takes 65,536 characters.
const MOST_QUOTED: usize = 12_000;

#[derive(Serialize, Deserialize)]
pub struct PendingPull {
    pub github: settings::Github,
    pub branch: String,
    pub commit: String,
    /// The branches that it is stacked on, and the one that all are meant for.
    pub below: Vec<String>,
    pub target: String,
    pub title: String,
    pub body: String,
    pub issue: Option<u64>,
}

impl PendingPull {
    /// Oldest first, each with its file.
    pub fn waiting(run: &RunFolder) -> Result<Vec<(PathBuf, Self)>> {
        let entries = fs::read_dir(folder(run)).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut files: Vec<PathBuf> =
            entries.filter(|path| path.extension().is_some_and(|ending| ending == "json")).collect();
        files.sort();
        let read = |file: PathBuf| {
            let pending =
                fs::read(&file).and_then(|json| Ok(serde_json::from_slice(&json)?)).context("read", &file)?;
            Ok((file, pending))
        };
        files.into_iter().map(read).collect()
    }
}

fn folder(run: &RunFolder) -> PathBuf {
    run.internal().join("pending-pulls")
}

impl Attempt<'_> {
    /// Publishing one twice changes nothing, so this bears repeating.
    pub async fn propose(&self, commit: &str, landed: &Landed) -> Result<(), Interrupt> {
        let (runner, run, config) = (self.runner, &self.runner.scope.run, self.runner.config());
        let pending = PendingPull {
            github: config.github.clone(),
            branch: self.branch(),
            commit: commit.to_owned(),
            below: runner.branches_below(self.task).await?,
            target: config.branch.clone(),
            title: run.redact(&runner.repository.subject(commit).await?),
            body: run.redact(&self.description(landed).await?),
            issue: self.task.issue,
        };
        let file = folder(&run.folder).join(format!("{:020}.json", jiff::Timestamp::now().as_nanosecond()));
        replace_file(&file, serde_json::json!(pending).to_string().as_bytes())?;
        run.wake_background.notify_one();
        Ok(())
    }

    /// Agents' words are set as code, where they can neither mention anyone nor close an issue.
    async fn description(&self, landed: &Landed) -> Result<String, Interrupt> {
        let code = |text: &str| format!("`{}`", one_line(text, 200).replace('`', "'"));
        let block = |heading: &str, text: &str| {
            let text = inert(text[..text.floor_char_boundary(MOST_QUOTED)].trim()).replace('\n', "\n    ");
            if text.is_empty() { text } else { format!("\n### {heading}\n\n    {text}\n") }
        };
        let grade = match landed.grade {
            Some(Grade::Proved) => {
                "**proved**: a gate or a test fails without this change, and passes with it"
            }
            Some(Grade::Unbroken) => "**unbroken**: the gates pass, and would have passed without it",
            Some(Grade::Unchecked) | None => "**unchecked**: no gate or test vouches for it",
        };
        let gates: Vec<String> =
            self.shown.gates.iter().map(|gate| format!("{} {}", code(&gate.id), word(gate.state))).collect();
        let mut text = format!(
            "- Proof: {grade}\n- Gates: {}\n",
            if gates.is_empty() { "none".to_owned() } else { gates.join(", ") }
        );
        let Some(verdict) = &self.shown.verdict else { return Ok(text) };
        text += &format!(
            "- Worker: {}\n- Validator: {}, {}/10\n",
            code(&landed.worker),
            code(&landed.validator),
            landed.score
        );
        let findings = self.shown.findings().map(|check| &check.detail).chain(&verdict.findings);
        text += &block("Findings", &findings.map(|finding| format!("- {finding}\n")).collect::<String>());
        let report = self.runner.scope.read(&landed.report).await?;
        Ok(text + &block("The worker's report", report.split("<commit-message>").next().unwrap_or_default()))
    }
}
