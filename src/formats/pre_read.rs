//! Pre-reads: the text, Markdown and PDF files that every agent of a goal run is given.

use std::fs;
use std::path::Path;

use super::pdf;
use super::source::{Limit, Source};
use crate::problem::{IoContext, Problem, Problems, Result};
use crate::text::decode;

pub const FOLDER: &str = "info";

pub(super) const FILE: Limit = Limit { mebibytes: 64, of: "a pre-read" };
/// Half a prompt, which leaves room for the work.
pub(super) const TEXT: Limit = Limit { mebibytes: 4, of: "the text of all pre-reads together" };

/// The names of the files in `folder` and its subfolders, but for hidden ones.
pub fn list(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    if folder.is_dir() {
        for entry in fs::read_dir(folder).context("read", folder)?.flatten() {
            let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
            if name.starts_with('.') {
                continue;
            } else if path.is_file() {
                names.push(name);
            } else if !path.is_symlink() {
                names.extend(list(&path)?.into_iter().map(|inner| format!("{name}/{inner}")));
            }
        }
    }
    names.sort();
    Ok(names)
}

/// The files, named from `folder`, as one Markdown document.
pub fn compile(folder: &Path, names: &[impl AsRef<Path>]) -> Result<String> {
    let (mut document, mut found) = ("# Pre-Read Materials\n".to_owned(), Vec::new());
    for name in names.iter().map(AsRef::as_ref) {
        let path = folder.join(name);
        match read(&path) {
            Ok(text) if (document.len() + text.len()) as u64 > TEXT.bytes() => {
                found.push(TEXT.exceeded().in_file(path));
            }
            Ok(text) => document += &format!("\n## {}\n\n{}\n", name.display(), text.trim()),
            Err(problems) => found.extend(problems.0),
        }
    }
    Problems::or(found, document)
}

pub fn read(path: &Path) -> Result<String> {
    let bytes = FILE.read(path)?;
    let text = if pdf::is_meant(path, &bytes) {
        pdf::text(&bytes)
    } else if bytes.len() as u64 > 2 * TEXT.bytes() {
        // Too long even as UTF-16, so it is not worth the memory to decode.
        Err(TEXT.exceeded())
    } else if decode(&bytes).contains('\0') {
        Err(Problem::new("it is not text, Markdown or PDF", "export it as one of those"))
    } else {
        Ok(Source::decode(path, &bytes)?.text)
    };
    Ok(text.map_err(|problem| problem.in_file(path))?)
}
