//! What of a question a phone shows, and which choices that is enough for.

use crate::agents::Secrets;
use crate::formats::source::PROMPT;
use crate::store::artifacts::sha256;
use crate::store::event::{FileHash, Question, QuestionKind};
use crate::store::folder::RunFolder;
use crate::text::{decode, inert, one_line};

/// Of the text as JSON. ntfy takes 4,096 bytes, and Android's push service 4,000 with title and buttons.
const ROOM: usize = 2_800;
const FIRST_LINES: usize = 8;

pub struct Shown {
    pub text: String,
    pub choices: Vec<String>,
}

pub fn show(run: &RunFolder, question: &Question, with_evidence: bool) -> Shown {
    // What is approved is then code, a command, a plan with its commands, or the replacement of a person's file.
    let is_all_needed = question.reason == "plan" || question.reason.starts_with("overwrite:");
    let (needed, others): (Vec<&FileHash>, Vec<&FileHash>) =
        question.evidence.iter().partition(|file| is_all_needed || file.name.ends_with(".diff"));
    let needs_sight =
        question.kind == QuestionKind::Approval && (!needed.is_empty() || question.reason == "permission");
    let (mut text, mut is_seen) = (question.headline().to_owned(), false);
    if with_evidence {
        text = question.text.replace("**", "");
        let are_intact = needed.iter().all(|file| append(&mut text, run, file));
        is_seen = are_intact && fits(&text);
        others.iter().for_each(|file| _ = append(&mut text, run, file));
    } else if !needs_sight {
        text = prose(&question.text);
        if text.is_empty() {
            return Shown {
                text: "A question waits. Read it in the console.".to_owned(),
                choices: Vec::new(),
            };
        }
    }
    let mut text = cut(&inert(&Secrets::known().hide(&text)));

    // The first choice of an approval approves, and that of a selection needs names.
    let is_first_withheld = needs_sight && !is_seen || !question.options.is_empty();
    if let (true, Some(first)) = (is_first_withheld, question.choices.first()) {
        text += &format!("\n\nTo {first}, look at it in the console.");
    }
    Shown { text, choices: question.choices.iter().skip(usize::from(is_first_withheld)).cloned().collect() }
}

/// False if the file is no longer what was asked about.
fn append(text: &mut String, run: &RunFolder, file: &FileHash) -> bool {
    let bytes = PROMPT.read(&run.join(&file.name)).ok().filter(|bytes| sha256(bytes) == file.sha256);
    bytes.map(|bytes| *text += &format!("\n\n{}:\n{}", file.name, decode(&bytes))).is_some()
}

/// The first lines, up to any code or quotation.
fn prose(text: &str) -> String {
    let is_prose = |line: &&str| {
        !["    ", "\t", "```", "~~~", ">", "diff ", "--- ", "@@ "].iter().any(|start| line.starts_with(start))
    };
    let lines = text.lines().take_while(is_prose).filter(|line| !line.trim().is_empty()).take(FIRST_LINES);
    lines.map(|line| one_line(&line.replace("**", ""), 300)).collect::<Vec<_>>().join("\n")
}

fn fits(text: &str) -> bool {
    text.len() <= ROOM && serde_json::Value::from(text).to_string().len() <= ROOM
}

fn cut(text: &str) -> String {
    let mut end = text.len();
    while !fits(&text[..end]) {
        end = text.floor_char_boundary((end - 32).min(ROOM));
    }
    format!("{}{}", text[..end].trim_end(), if end < text.len() { " […]" } else { "" })
}
