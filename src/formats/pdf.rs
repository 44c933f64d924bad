//! The text of a PDF, with its lines and columns as they stand on the page.
//!
//! A small file can make the parser panic, recurse without end or unpack gigabytes, so it runs in a process of its own.

use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use pdf_extract::content::{Content, Operation};
use pdf_extract::{Dictionary, Document, MediaBox, Object, OutputDev, OutputError, Stream, Transform};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};

use super::pre_read::{FILE, TEXT};
use crate::itself;
use crate::problem::Problem;
use crate::text::one_line;

const MEBIBYTES: u64 = 512;
const SECONDS: u64 = 60;
/// The operators that place or draw text.
const OPERATORS: &str = "q Q cm Do BT ET Tc Tw Tz TL Tf Ts Td TD Tm T* Tj TJ";
const LIGATURES: [(char, &str); 7] =
    [('ﬀ', "ff"), ('ﬁ', "fi"), ('ﬂ', "fl"), ('ﬃ', "ffi"), ('ﬄ', "ffl"), ('ﬅ', "st"), ('ﬆ', "st")];

/// The text, or a problem's cause and next step.
type Reply = Result<String, (String, String)>;

pub fn is_meant(path: &Path, start: &[u8]) -> bool {
    start.starts_with(b"%PDF-") || path.extension().is_some_and(|end| end.eq_ignore_ascii_case("pdf"))
}

/// A pipe is not looked into, since that would take its start.
pub fn is_file(path: &Path) -> bool {
    let mut start = [0; 5];
    path.is_file() && {
        let _ = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut start));
        is_meant(path, &start)
    }
}

pub fn text(bytes: &[u8]) -> Result<String, Problem> {
    let mut command = Command::new(itself::program());
    command.arg("pdf-text").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let output = command.spawn().and_then(|mut child| {
        // If it ends before it has read all, its status says why.
        let _ = child.stdin.take().map(|mut stdin| stdin.write_all(bytes));
        child.wait_with_output()
    });
    let output = output.map_err(|error| Problem::io("start", itself::program(), &error))?;
    let is_past_limit = output.stderr.starts_with(b"memory allocation")
        || output.status.signal() == Some(Signal::XCPU.as_raw());
    match serde_json::from_slice::<Reply>(&output.stdout) {
        Ok(reply) => reply.map_err(|(cause, next)| Problem::new(cause, next)),
        Err(_) if is_past_limit => Err(past_limit()),
        Err(_) => Err(damaged("it is damaged, or has a font or structure that is not supported")),
    }
}

/// The other end of [`text`]: a PDF on stdin, the reply on stdout.
pub fn serve() {
    for (resource, most) in [(Resource::Data, MEBIBYTES << 20), (Resource::Cpu, SECONDS), (Resource::Core, 0)]
    {
        let given = getrlimit(resource);
        let current = Some(given.current.map_or(most, |current| current.min(most)));
        let _ = setrlimit(resource, Rlimit { current, ..given });
    }
    let mut bytes = Vec::new();
    let read = io::stdin().read_to_end(&mut bytes).map_err(damaged).and_then(|_| pages(&bytes));
    let reply: Reply = read.map_err(|problem| (problem.cause, problem.next));
    let _ = io::stdout().write_all(&serde_json::to_vec(&reply).unwrap_or_default());
}

fn pages(bytes: &[u8]) -> Result<String, Problem> {
    let mut document = Document::load_mem(bytes)?;
    if document.is_encrypted() {
        return Err(Problem::new("the PDF is encrypted", "save a copy with no password"));
    }
    simplify(&mut document)?;
    let mut pages = Pages::default();
    pdf_extract::output_doc(&document, &mut pages).map_err(damaged)?;
    if !pages.texts.iter().any(|text| text.contains(char::is_alphanumeric)) {
        return Err(Problem::new("the PDF has no text: it may be a scan", "run it through OCR first"));
    }
    let marked = |(text, page): (&String, u32)| match text.trim_end().trim_start_matches('\n') {
        "" => format!("[page {page} has no text; its pictures were not read]\n\n"),
        text => format!("[page {page}]\n{text}\n\n"),
    };
    let text: String = pages.texts.iter().zip(1..).map(marked).collect();
    if text.len() as u64 > TEXT.bytes() {
        return Err(TEXT.exceeded());
    }
    Ok(LIGATURES.into_iter().fold(text, |text, (ligature, letters)| text.replace(ligature, letters)))
}

/// Restates what `pdf_extract` would misread, and drops the pictures and colours that it can request over.
fn simplify(document: &mut Document) -> Result<(), Problem> {
    for page in document.get_pages().into_values() {
        let content = Stream::new(Dictionary::new(), text_operations(&document.get_page_content(page)?)?);
        let content = document.add_object(content);
        let page = document.get_dictionary_mut(page)?;
        page.set("Contents", content);
        // The layout has no use for the page's size, which some files leave out.
        page.set("MediaBox", vec![Object::Integer(0); 4]);
    }
    restate_unicode_fonts(document);
    let mut widths = Vec::new();
    for (&id, object) in &mut document.objects {
        if let Object::Stream(stream) = object {
            match stream.dict.get(b"Subtype").and_then(Object::as_name) {
                Ok(b"Image") => stream.set_plain_content(Vec::new()),
                Ok(b"Form") => stream.set_plain_content(text_operations(&stream.get_plain_content()?)?),
                _ => {}
            }
        } else if let Ok(given) = object.as_dict().and_then(|font| font.get(b"W")) {
            widths.push(given.as_reference().unwrap_or(id));
        }
    }
    for id in widths {
        let given = match document.get_object_mut(id)? {
            Object::Dictionary(font) => font.get_mut(b"W")?,
            given => given,
        };
        if let Object::Array(given) = given {
            *given = listed_widths(given);
        }
    }
    Ok(())
}

/// The standard CJK fonts have encodings such as `UniJIS-UCS2-H`, whose codes are Unicode. `pdf_extract` knows none
/// of them, so each gets a map that says so.
fn restate_unicode_fonts(document: &mut Document) {
    let is_unicode = |font: &&mut Dictionary| {
        let encoding =
            String::from_utf8_lossy(font.get(b"Encoding").and_then(Object::as_name).unwrap_or_default());
        encoding.starts_with("Uni") && (encoding.contains("-UCS2-") || encoding.contains("-UTF16-"))
    };
    let blocks =
        (0..0xd8).chain(0xe0..=0xff).map(|high| format!("<{high:02x}00> <{high:02x}ff> <{high:02x}00>"));
    let blocks: Vec<String> = blocks.collect();
    let map = format!("{} beginbfrange\n{}\nendbfrange\n", blocks.len(), blocks.join("\n"));
    let map = document.add_object(Stream::new(Dictionary::new(), map.into_bytes()));
    // Their own widths go by glyph, not by code. Latin letters are about half as wide as the rest.
    let mut glyphs = Dictionary::new();
    glyphs.set("FontDescriptor", Dictionary::new());
    glyphs.set("W", vec![Object::Integer(0), Object::Array(vec![Object::Integer(500); 256])]);
    for font in
        document.objects.values_mut().filter_map(|object| object.as_dict_mut().ok()).filter(is_unicode)
    {
        font.set("Encoding", Object::Name(b"Identity-H".to_vec()));
        font.set("ToUnicode", map);
        font.set("DescendantFonts", vec![Object::Dictionary(glyphs.clone())]);
    }
}

/// With `'` and `"` spelt out, whose text `pdf_extract` leaves out.
fn text_operations(content: &[u8]) -> Result<Vec<u8>, Problem> {
    if content.len() as u64 > FILE.bytes() {
        return Err(FILE.exceeded());
    }
    let mut operations = Vec::new();
    for mut operation in Content::decode(content)?.operations {
        if matches!(&*operation.operator, "'" | "\"") {
            let text = Vec::from_iter(operation.operands.pop());
            let spacings = ["Tw", "Tc"].into_iter().zip(operation.operands);
            operations.extend(spacings.map(|(operator, spacing)| Operation::new(operator, vec![spacing])));
            operations.extend([Operation::new("T*", Vec::new()), Operation::new("Tj", text)]);
        } else if OPERATORS.split(' ').any(|kept| kept == operation.operator) {
            operations.push(operation);
        }
    }
    Ok(Content { operations }.encode()?)
}

/// A font's widths, each `first last width` as `first [width …]`. `pdf_extract` reads only the latter.
fn listed_widths(mut given: &[Object]) -> Vec<Object> {
    let mut listed = Vec::new();
    loop {
        given = match given {
            [first @ Object::Integer(from), Object::Integer(to), width, rest @ ..] => {
                listed
                    .extend([first.clone(), (*from..=*to).map(|_| width.clone()).collect::<Vec<_>>().into()]);
                rest
            }
            [first, list, rest @ ..] => {
                listed.extend([first.clone(), list.clone()]);
                rest
            }
            _ => return listed,
        };
    }
}

/// Glyphs in the order in which they are drawn, with the space between them.
#[derive(Default)]
struct Pages {
    texts: Vec<String>,
    /// Where the last glyph ended.
    end: Option<(f64, f64)>,
    column: usize,
}

impl OutputDev for Pages {
    fn begin_page(
        &mut self,
        _: u32,
        _: &MediaBox,
        _: Option<(f64, f64, f64, f64)>,
    ) -> Result<(), OutputError> {
        self.texts.push(String::new());
        self.end = None;
        Ok(())
    }

    fn output_character(
        &mut self,
        place: &Transform,
        width: f64,
        _: f64,
        size: f64,
        glyph: &str,
    ) -> Result<(), OutputError> {
        const MARGIN: f64 = 72.0;
        const POINTS_PER_COLUMN: f64 = 5.0;
        const MOST_COLUMNS: f64 = 200.0;
        let Some(text) = self.texts.last_mut() else { return Ok(()) };
        // Along and across the writing, which may be turned, in widths of an `m`.
        let (x, y, em) = (place.m31, place.m32, (place.m11 * size, place.m12 * size));
        let square = em.0 * em.0 + em.1 * em.1;
        let gap = self.end.map(|end| (x - end.0, y - end.1));
        let gap = gap.map(|(x, y)| ((x * em.0 + y * em.1) / square, (y * em.0 - x * em.1) / square));
        let (along, across) = gap.unwrap_or((0.0, 1.0));
        let is_new_line = across.abs() > 0.6;
        if is_new_line {
            *text += if across.abs() > 1.8 { "\n\n" } else { "\n" };
            self.column = 0;
        }
        // A cell keeps its column, so that an empty one shows. A raised footnote mark stays out of its number.
        let mut spaces = usize::from(!is_new_line && (!(-0.9..0.15).contains(&along) || across.abs() > 0.25));
        if is_new_line || along > 1.0 {
            let column = ((x * em.0 + y * em.1) / square.sqrt() - MARGIN) / POINTS_PER_COLUMN;
            spaces = (column.min(MOST_COLUMNS) as usize).saturating_sub(self.column).max(spaces * 2);
        } else if text.ends_with(' ') || glyph == " " {
            spaces = 0;
        }
        let glyph = if glyph.is_empty() || glyph == "\0" { "\u{fffd}" } else { glyph };
        text.extend(std::iter::repeat_n(" ", spaces).chain([glyph]));
        self.column += spaces + glyph.chars().count();
        self.end = Some((x + em.0 * width, y + em.1 * width));
        Ok(())
    }

    fn end_page(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn begin_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_word(&mut self) -> Result<(), OutputError> {
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), OutputError> {
        Ok(())
    }
}

impl From<pdf_extract::Error> for Problem {
    fn from(error: pdf_extract::Error) -> Self {
        damaged(error)
    }
}

fn past_limit() -> Problem {
    let cause =
        format!("reading the PDF is past the limit of {MEBIBYTES} MiB of memory or {SECONDS} seconds");
    Problem::new(cause, "split it, or save its text as a text file")
}

fn damaged(cause: impl ToString) -> Problem {
    let cause = format!("the PDF cannot be read: {}", one_line(&cause.to_string(), 200));
    Problem::new(cause, "export it again, or save its text as a text file")
}
