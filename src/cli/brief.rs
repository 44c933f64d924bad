//! `brief`: what a run did, on one page.

use super::Exit;
use super::output::{self, say};
use crate::problem::Result;
use crate::service::Project;
use crate::service::brief::BriefReader;

pub fn show(project: &Project, name: Option<&str>, json: bool) -> Result<Exit> {
    let brief = BriefReader::of(project.runs.find(name)?).read()?;
    if json {
        output::json(&brief);
        return Ok(Exit::Done);
    }
    say(format!("{}\n{}", brief.title, brief.summary));
    for section in &brief.sections {
        say(format!("\n{}", section.heading()));
        for entry in &section.entries {
            say(format!("  {}", entry.headline()));
            let files =
                entry.evidence.iter().map(|name| brief.dir.join(name)).map(|path| {
                    format!("see {}", path.strip_prefix(project.root()).unwrap_or(&path).display())
                });
            let findings = entry.findings.iter().map(|finding| format!("• {finding}"));
            let lines =
                [entry.detail.clone()].into_iter().chain(findings).chain(files).chain(entry.command.clone());
            lines.filter(|line| !line.is_empty()).for_each(|line| say(format!("    {line}")));
        }
    }
    Ok(Exit::Done)
}
