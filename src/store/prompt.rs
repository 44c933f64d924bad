//! A call's prompt on disk. A long one that quotes the run's history refers to those artifacts by hash, and is
//! written out only when someone asks for it.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::artifacts::{replace_file, sha256};
use super::event::FileHash;
use super::folder::{PROMPT, RunFolder};
use super::versions;
use crate::problem::{IoContext, Result};
use crate::text::decode;

const PARTS: &str = "prompt.parts.json";
/// A shorter prompt is not worth storing in parts.
pub const LONG: usize = 32 * 1024;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    Text(String),
    /// Its text, trimmed.
    Artifact(FileHash),
}

/// `quoted` are artifacts with their texts, in the order in which the prompt may hold them.
pub fn write(call_dir: &Path, prompt: &str, quoted: &[(FileHash, String)]) -> Result<()> {
    let (mut parts, mut rest) = (Vec::new(), prompt);
    for (file, text) in quoted {
        // Preparing a search takes time in proportion to what is sought.
        let (whole, all) = (text.trim().as_bytes(), rest.as_bytes());
        let mut starts = memchr::memmem::find_iter(all, &whole[..whole.len().min(256)]).take(16);
        if let Some(at) = starts.find(|at| all[*at..].starts_with(whole)) {
            parts.extend([Part::Text(rest[..at].to_owned()), Part::Artifact(file.clone())]);
            rest = &rest[at + text.trim().len()..];
        }
    }
    if parts.is_empty() {
        return fs::write(call_dir.join(PROMPT), prompt).context("write in", call_dir);
    }
    parts.push(Part::Text(rest.to_owned()));
    fs::write(call_dir.join(PARTS), json!(parts).to_string()).context("write in", call_dir)
}

/// Whether the call's `prompt.md` has yet to be written out.
pub fn is_in_parts(call_dir: &Path) -> bool {
    !call_dir.join(PROMPT).exists() && call_dir.join(PARTS).exists()
}

/// Writes the exact `prompt.md` of a call that has only its parts.
pub fn write_out(folder: &RunFolder, call_dir: &Path) -> Result<()> {
    if !is_in_parts(call_dir) {
        return Ok(());
    }
    let text = |part| match part {
        Part::Text(text) => Ok(text),
        Part::Artifact(file) => match versions::read(folder, &file.sha256)? {
            content if sha256(&content) == file.sha256 => Ok(decode(&content).trim().to_owned()),
            _ => Err(std::io::Error::other(format!("the run's copy of {} is damaged", file.name))),
        },
    };
    let path = call_dir.join(PARTS);
    let assemble = || serde_json::from_slice::<Vec<Part>>(&fs::read(&path)?)?.into_iter().map(text).collect();
    let prompt: std::io::Result<String> = assemble();
    replace_file(&call_dir.join(PROMPT), prompt.context("read", &path)?.as_bytes())
}
