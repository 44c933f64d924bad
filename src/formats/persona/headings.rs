//! The personas of one Markdown file, by its headings.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};

use super::Persona;
use super::names::{describes_someone, has_rank, name_by_text, name_by_title, name_in};
use crate::formats::source::Source;
use crate::problem::{Problem, Problems, Result};
use crate::text::one_line;

#[derive(Debug, Default)]
pub struct Found {
    /// In the file's order.
    pub personas: Vec<Persona>,
    /// The headings that are no persona, no part of one and no title above some, each with its line.
    pub passed_over: Vec<String>,
}

struct Heading {
    level: HeadingLevel,
    title: String,
    span: Range<usize>,
    /// Its place among the headings.
    parent: Option<usize>,
}

pub fn read(source: &Source) -> Result<Found> {
    // To Markdown, the no-break space of a pasted `## Name` makes it no heading.
    let text = &source.text.replace('\u{a0}', " ");
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |offset: usize| line_ends.partition_point(|&end| end < offset) + 1;
    let problem = |offset, cause: String, next: &str| {
        Problem::new(cause, next).in_file(&source.path).at_line(line_of(offset))
    };

    let headings = headings(text);
    let names = names(text, &headings);
    let groups: HashSet<usize> =
        (0..headings.len()).filter(|&at| names[at].is_some()).flat_map(|at| above(&headings, at)).collect();
    let owner = |at: usize| std::iter::once(at).chain(above(&headings, at)).find(|&at| names[at].is_some());
    let end = |at: usize| headings.get(at + 1).map_or(text.len(), |next| next.span.start);
    let (mut found, mut starts, mut problems) = (Found::default(), HashMap::new(), Vec::new());
    for (index, (heading, name)) in headings.iter().zip(&names).enumerate() {
        let start = heading.span.start;
        let Some(name) = name else {
            if owner(index).is_none() && !groups.contains(&index) {
                found.passed_over.push(format!(
                    "`{}` (line {})",
                    one_line(&heading.title, 60),
                    line_of(start)
                ));
            }
            continue;
        };
        // Its subsections, but for those of a persona inside it.
        let inner = (index + 1..headings.len()).take_while(|&at| headings[at].level > heading.level);
        let own =
            inner.filter(|&at| owner(at) == Some(index)).map(|at| &text[headings[at].span.start..end(at)]);
        let body: String = std::iter::once(&text[heading.span.end..end(index)]).chain(own).collect();
        let body = without_rule(&body);
        if let Some(&first) = starts.get(&name.to_lowercase()) {
            let cause = format!("`{name}` is defined twice: first on line {}", line_of(first));
            problems.push(problem(start, cause, "merge the two, or rename one"));
        } else if body.is_empty() {
            let cause = format!("the persona `{name}` has no description");
            problems.push(problem(start, cause, "describe it under its heading, or remove the heading"));
        } else {
            found.personas.push(Persona { name: name.clone(), text: body.to_owned(), is_subagent: false });
            starts.insert(name.to_lowercase(), start);
        }
    }
    Problems::or(problems, found)
}

/// Whom each heading names. The plain cases go first, and a likely one never makes the file faulty.
fn names(text: &str, headings: &[Heading]) -> Vec<Option<String>> {
    let own_text = |at: usize| {
        without_rule(
            &text[headings[at].span.end..headings.get(at + 1).map_or(text.len(), |next| next.span.start)],
        )
    };
    let subheading = |at: usize| headings.get(at + 1).filter(|next| next.parent == Some(at));
    let plain = |at: usize| {
        let subheading = subheading(at).map_or("", |next| &next.title);
        name_in(&headings[at].title, describes_someone(own_text(at), subheading))
    };
    let mut names: Vec<Option<String>> = (0..headings.len()).map(plain).collect();
    let mut taken: HashSet<String> = names.iter().flatten().map(|name| name.to_lowercase()).collect();
    let named =
        |names: &[Option<String>]| (0..names.len()).filter(|&at| names[at].is_some()).collect::<Vec<_>>();
    for by_text in [false, true] {
        let groups: HashSet<usize> = named(&names).into_iter().flat_map(|at| above(headings, at)).collect();
        let ranks: HashSet<_> =
            named(&names).into_iter().map(|at| (headings[at].parent, headings[at].level)).collect();
        for (at, Heading { title, parent, level, .. }) in headings.iter().enumerate() {
            if names[at].is_some() || groups.contains(&at) {
                continue;
            }
            let is_inside = above(headings, at).any(|outer| names[outer].is_some());
            let name = match by_text {
                _ if is_inside && (by_text || own_text(at).is_empty()) => None,
                false if is_inside => name_by_title(title).filter(|name| has_rank(name)),
                false => name_by_title(title),
                true => name_by_text(title, own_text(at), ranks.contains(&(*parent, *level))),
            };
            // A heading with only subheadings under it may be a group of personas that are yet to be found.
            let is_described = !own_text(at).is_empty()
                || subheading(at)
                    .is_some_and(|next| name_by_title(&next.title).is_none() && !own_text(at + 1).is_empty());
            names[at] = name.filter(|name| is_described && taken.insert(name.to_lowercase()));
        }
    }
    names
}

fn above(headings: &[Heading], at: usize) -> impl Iterator<Item = usize> {
    std::iter::successors(headings[at].parent, |&outer| headings[outer].parent)
}

fn without_rule(body: &str) -> &str {
    body.trim().trim_end_matches("---").trim_end()
}

fn headings(text: &str) -> Vec<Heading> {
    // A paragraph with a `---` rule right under it is a heading to Markdown, but seldom to an author who uses `#`.
    let uses_hashes = text.lines().any(|line| line.trim_start().starts_with("##"));
    let is_meant = |written: &str| {
        written.trim_start().starts_with('#')
            || !uses_hashes && written.lines().count() == 2 && !written.contains(['.', ':'])
    };
    let mut headings: Vec<Heading> = Vec::new();
    for (event, span) in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match event {
            Event::Start(Tag::Heading { level, .. }) if is_meant(&text[span.clone()]) => {
                let parent = std::iter::successors(headings.len().checked_sub(1), |&at| headings[at].parent)
                    .find(|&at| headings[at].level < level);
                headings.push(Heading { level, title: String::new(), span, parent });
            }
            Event::Text(words) | Event::Code(words) => {
                if let Some(heading) =
                    headings.last_mut().filter(|heading| heading.span.contains(&span.start))
                {
                    heading.title.push_str(&words);
                }
            }
            _ => {}
        }
    }
    headings
}
