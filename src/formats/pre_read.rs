//! Pre-reads: the text, Markdown and PDF files that every agent of a goal run is given.

use std::fs::{self, File};
use std::io::Read;
use std::panic;
use std::path::Path;

use lopdf::Document;

use super::library::Limit;
use crate::problem::{IoContext, Problem, Problems, Result};
use crate::text::{decode, one_line};

pub const FOLDER: &str = "info";

const FILE: Limit = Limit { mebibytes: 64, of: "a pre-read" };
/// Half a prompt, which leaves room for the work.
const TEXT: Limit = Limit { mebibytes: 4, of: "the text of all pre-reads together" };

/// The names of the files in `folder` and its subfolders, but for hidden ones.
pub fn list(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    if folder.is_dir() {
        for entry in fs::read_dir(folder).doing("read", folder)?.flatten() {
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

fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(FILE.bytes() + 1).read_to_end(&mut bytes))
        .doing("read", path)?;
    let is_pdf =
        bytes.starts_with(b"%PDF-") || path.extension().is_some_and(|end| end.eq_ignore_ascii_case("pdf"));
    let text = match () {
        () if bytes.len() as u64 > FILE.bytes() => Err(FILE.exceeded()),
        () if is_pdf => without_panic(|| pdf(&bytes)),
        () => Some(decode(&bytes))
            .filter(|text| !text.contains('\0'))
            .ok_or_else(|| Problem::new("it is not text, Markdown or PDF", "export it as one of those")),
    };
    Ok(text.map_err(|problem| problem.in_file(path))?)
}

fn pdf(bytes: &[u8]) -> Result<String, Problem> {
    let document = Document::load_mem(bytes).map_err(damaged)?;
    if document.is_encrypted() {
        return Err(Problem::new("the PDF is encrypted", "save a copy with no password"));
    }
    let pages = document.get_pages().into_keys().map(|page| Ok((page, document.extract_text(&[page])?)));
    let pages = pages.collect::<Result<Vec<_>, lopdf::Error>>().map_err(damaged)?;
    if pages.iter().all(|(_, text)| text.trim().is_empty()) {
        return Err(Problem::new("the PDF has no text: it may be a scan", "run it through OCR first"));
    }
    let marked = |(page, text): (u32, String)| match text.trim() {
        "" => format!("[page {page} has no text; its pictures were not read]\n\n"),
        text => format!("[page {page}]\n{text}\n\n"),
    };
    Ok(pages.into_iter().map(marked).collect())
}

/// A parser that trips over a file says something of the file, and is no crash of ours.
fn without_panic(
    parse: impl FnOnce() -> Result<String, Problem> + panic::UnwindSafe,
) -> Result<String, Problem> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let parsed = panic::catch_unwind(parse);
    panic::set_hook(hook);
    parsed.unwrap_or_else(|_| Err(damaged("its structure is damaged")))
}

fn damaged(cause: impl ToString) -> Problem {
    let cause = format!("the PDF cannot be read: {}", one_line(&cause.to_string(), 200));
    Problem::new(cause, "export it again, or save its text as a text file")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parser_that_panics_gives_an_error() {
        let problem = without_panic(|| panic!("out of bounds")).unwrap_err();
        assert_eq!(problem.cause, "the PDF cannot be read: its structure is damaged");
    }
}
