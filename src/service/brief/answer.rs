//! The brief's part on a run's answer: how it opens, how sure it is, and what is still held against it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::Entry;
use crate::engine::Digest;
use crate::formats::citation;
use crate::formats::source::PROMPT;
use crate::store::event::State;
use crate::store::folder::RunFolder;
use crate::store::status::CitationCounts;
use crate::store::view::View;
use crate::text::{counted, decode, one_line};

const MOST_RESERVATIONS: usize = 12;

pub fn entry(folder: &RunFolder, view: &View, digest: &Digest) -> Option<Entry> {
    let name = digest.answer.clone().filter(|_| view.state == State::Done)?;
    let text = decode(&PROMPT.read(&folder.join(&name)).ok()?);
    let CitationCounts { checked, broken } = CitationCounts::of(view);
    let facts = [
        digest.confidence.map(|confidence| format!("confidence {confidence}")),
        (checked > 0)
            .then(|| format!("{} checked in the run, {broken} broken", counted(checked, "citation"))),
    ];
    let cited = citation::find(&text).files.into_iter().map(|cited| cited.identity());
    let broken = cited
        .filter_map(|cited| Some(format!("It cites {cited}, but {}", view.broken_citations.get(&cited)?)));
    Some(Entry {
        findings: digest
            .reservations
            .iter()
            .cloned()
            .chain(broken)
            .take(MOST_RESERVATIONS)
            .map(|text| one_line(&text, 600))
            .collect(),
        subject: Some(name.clone()),
        ..Entry::new(&opening(&text))
            .because(&facts.into_iter().flatten().collect::<Vec<_>>().join(" · "))
            .see([name])
    })
}

/// The first paragraph or item of some Markdown, without its marks.
fn opening(markdown: &str) -> String {
    let events = Parser::new_ext(markdown, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);
    let mut text = String::new();
    for event in events.skip_while(|event| !matches!(event, Event::Start(Tag::Paragraph | Tag::Item))) {
        match event {
            Event::Text(words) | Event::Code(words) => text += &words,
            // A label alone, such as "Recommendation", says nothing yet.
            Event::End(TagEnd::Paragraph | TagEnd::Item) if text.split_whitespace().count() > 2 => break,
            Event::SoftBreak | Event::HardBreak | Event::End(TagEnd::Paragraph | TagEnd::Item) => {
                text.push(' ')
            }
            _ => {}
        }
    }
    if text.is_empty() { markdown.to_owned() } else { text }
}
