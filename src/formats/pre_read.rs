//! Pre-reads: the text, Markdown and PDF files that every agent of a goal run is given.

use std::fs;
use std::panic;
use std::path::Path;

use lopdf::{DecompressError, Document};

use super::source::{Limit, Source};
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
    let bytes = FILE.read(path)?;
    let is_pdf =
        bytes.starts_with(b"%PDF-") || path.extension().is_some_and(|end| end.eq_ignore_ascii_case("pdf"));
    let text = if is_pdf {
        without_panic(|| pdf(&bytes))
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

fn pdf(bytes: &[u8]) -> Result<String, Problem> {
    let document = Document::load_mem(bytes).map_err(damaged)?;
    if document.is_encrypted() {
        return Err(Problem::new("the PDF is encrypted", "save a copy with no password"));
    }
    // A small file can unpack to any size.
    let (mut pages, mut length) = (Vec::new(), 0);
    for page in document.get_pages().into_keys() {
        let text = document.extract_text_with_limit(&[page], FILE.bytes() as usize);
        let text = text.map_err(|error| match error {
            lopdf::Error::Decompress(DecompressError::MemoryLimitExceeded { .. }) => FILE.exceeded(),
            error => damaged(error),
        })?;
        length += text.len() as u64;
        if length > TEXT.bytes() {
            return Err(TEXT.exceeded());
        }
        pages.push((page, text));
    }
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

    #[test]
    fn a_pdf_that_unpacks_past_the_limit_is_refused() {
        use lopdf::{Stream, dictionary};

        // In this encoding two bytes stand for 128.
        let packed = [129, b' '].repeat(FILE.bytes() as usize / 128 + 1);
        let mut document = Document::with_version("1.5");
        let pages = document.new_object_id();
        let content = document.add_object(Stream::new(dictionary! { "Filter" => "RunLengthDecode" }, packed));
        let page =
            document.add_object(dictionary! { "Type" => "Page", "Parent" => pages, "Contents" => content });
        document
            .set_object(pages, dictionary! { "Type" => "Pages", "Kids" => vec![page.into()], "Count" => 1 });
        let catalog = document.add_object(dictionary! { "Type" => "Catalog", "Pages" => pages });
        document.trailer.set("Root", catalog);
        let mut bytes = Vec::new();
        document.save_to(&mut bytes).unwrap();
        let problem = pdf(&bytes).unwrap_err();
        assert!(problem.cause.contains("limit of 64 MiB"), "{problem}");
    }
}
