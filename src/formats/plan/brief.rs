//! What a plan asks of the agents: its body, and the fields of its front matter that do not steer the queue.

use std::fmt::Write;

use super::fields::{bare, given, is_blank, is_steering};
use crate::formats::yaml::Node;

const SECTIONS: [(&str, &str); 3] =
    [("done_condition", "Done when"), ("acceptance_criteria", "Acceptance criteria"), ("steps", "Steps")];
/// These state the task however short they are. Any other field does if it holds a sentence.
const TASK_KEYS: &str =
    "description summary task goal objective prompt instructions donecondition acceptancecriteria steps";

/// A short heading that ends in one of these is a template's. Any other may be the task: `## Add login`.
const TEMPLATE_WORDS: &str = "description summary overview context background problem goal goals objective scope \
    requirements criteria acceptance approach solution design plan implementation steps task tasks details notes \
    risks questions verification testing references todo";

/// What a body holds. Comments count for nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Body {
    Empty,
    Title,
    /// Headings such as `## Description`, with nothing under them.
    EmptySections,
    Text,
}

impl Body {
    pub fn of(body: &str) -> Self {
        let mut parts = body.split("<!--");
        let shown = parts
            .next()
            .into_iter()
            .chain(parts.map(|part| part.split_once("-->").map_or(part, |cut| cut.1)));
        let mut found = Self::Empty;
        for line in shown.flat_map(str::lines).filter(|line| line.contains(char::is_alphanumeric)) {
            let words = line.trim_start_matches('#');
            found = found.max(match line.len() - words.len() {
                level if level == 0 || !words.starts_with(char::is_whitespace) => return Self::Text,
                2.. if is_template(words) => Self::EmptySections,
                _ => Self::Title,
            });
        }
        found
    }
}

fn is_template(heading: &str) -> bool {
    let heading = heading.trim_end_matches([':', ' ']).to_lowercase();
    let words: Vec<&str> = heading.split_whitespace().collect();
    words.len() <= 2 && words.last().is_some_and(|last| TEMPLATE_WORDS.split(' ').any(|known| known == *last))
}

/// Only one above any code block, where `# ` may open a comment.
pub fn heading(body: &str) -> Option<&str> {
    let prose = body.lines().take_while(|line| !line.starts_with("```"));
    prose
        .filter_map(|line| line.strip_prefix('#')?.strip_prefix(char::is_whitespace))
        .map(str::trim)
        .find(|title| !title.is_empty())
}

pub fn title<'a>(root: Node<'a>) -> Option<&'a str> {
    given(root, "title").and_then(Node::as_text).map(str::trim)
}

pub fn write(root: Node<'_>, body: &str) -> String {
    let title = title(root).filter(|title| heading(body) != Some(title)).map(|title| format!("# {title}"));
    let mut parts: Vec<String> = title.into_iter().collect();
    let (mut sections, mut others) = (Vec::new(), String::new());
    for field in fields(root) {
        let key = bare(field.key());
        match SECTIONS.iter().position(|(known, _)| bare(known) == key) {
            Some(at) => sections.push((at, format!("## {}\n\n{}", SECTIONS[at].1, markdown(field)))),
            None if key == "description" => parts.push(markdown(field)),
            None => entry(field, "", &mut others),
        }
    }
    sections.sort();
    parts.push(body.trim().to_owned());
    parts.extend(sections.into_iter().map(|(_, section)| section));
    parts.extend(
        (!others.is_empty()).then(|| format!("## Other fields of the plan\n\n{}", others.trim_end())),
    );
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

/// The fields that say what to do, without the dates, tags and owners that tools keep changing.
pub fn stated_task(root: Node<'_>) -> String {
    let is_word = |word: &&str| word.starts_with(char::is_alphabetic);
    let is_sentence = |line: &str| line.split_whitespace().filter(is_word).count() >= 3;
    let mut task = String::new();
    for field in fields(root) {
        if TASK_KEYS.split(' ').any(|key| key == bare(field.key()))
            || markdown(field).lines().any(is_sentence)
        {
            entry(field, "", &mut task);
        }
    }
    task
}

fn fields(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    root.entries().unwrap_or_default().into_iter().filter(|field| {
        let key = bare(field.key());
        // Some tools keep a count under `steps`.
        let is_count = key == "steps" && field.as_text().is_some_and(|text| text.parse::<u32>().is_ok());
        !(is_count || is_blank(*field) || is_steering(&key) || key == "title" && field.as_text().is_some())
    })
}

fn markdown(node: Node<'_>) -> String {
    let mut text = String::new();
    match node.as_text() {
        Some(given) => text.push_str(given),
        None => outline(node, "", &mut text),
    }
    text.trim().to_owned()
}

/// Lists and mappings as a Markdown list.
fn outline(node: Node<'_>, indent: &str, out: &mut String) {
    for item in node.list().filter(|item| !is_blank(*item)) {
        if let Some(text) = item.as_text() {
            bullet(text, indent, out);
        } else if item.as_list().is_some() {
            outline(item, &format!("{indent}  "), out);
        } else {
            item.entries().unwrap_or_default().into_iter().for_each(|field| entry(field, indent, out));
        }
    }
}

fn entry(field: Node<'_>, indent: &str, out: &mut String) {
    bullet(&format!("{}: {}", field.key(), field.as_text().unwrap_or_default()), indent, out);
    if field.as_text().is_none() {
        outline(field, &format!("{indent}  "), out);
    }
}

fn bullet(text: &str, indent: &str, out: &mut String) {
    let _ = writeln!(out, "{indent}- {}", text.trim().replace('\n', &format!("\n{indent}  ")));
}
