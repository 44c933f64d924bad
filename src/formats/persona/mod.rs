//! Personas: the headings of a project's `agents.md` that name someone, with the bundled set filling the gaps.

mod names;

use std::collections::HashMap;
use std::fs;
use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};
use serde::{Deserialize, Serialize};

pub use self::names::CEO;
use self::names::{CHIEFS, canonical, describes_someone, name_in, names_chief};
use super::library::{Library, Shelf};
use super::source::{PROMPT, Source};
use crate::problem::{Problem, Problems, Result};

pub const FILE: &str = "agents.md";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Persona {
    /// One word, as in `ChiefExecutiveOfficer`. It is the role of the persona's steps.
    pub name: String,
    pub text: String,
}

impl Persona {
    pub fn is_chief(&self) -> bool {
        names_chief(&self.name)
    }
}

/// Everyone who can take part in a run: the project's own personas, then the bundled ones that it lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Company(pub Vec<Persona>);

impl Company {
    /// With a notice, if there is an `agents.md` that gave nobody.
    pub fn load(library: &Library) -> Result<(Self, Option<String>)> {
        // By the folder's own listing: where case is ignored, opening `agents.md` would find `AGENTS.md` too.
        let exists =
            fs::read_dir(&library.project).into_iter().flatten().flatten().any(|e| e.file_name() == FILE);
        let mut personas = Vec::new();
        if exists {
            personas = read(&Source::read(&library.project.join(FILE), PROMPT)?)?;
        }
        let notice = (exists && personas.is_empty())
            .then(|| format!("No heading of {FILE} is a persona, so the bundled personas are used."));

        let mut standing: Vec<&str> = Shelf::Personas.bundled().map(|(name, _)| name).collect();
        standing.sort_by_key(|name| !name.starts_with("Senior"));
        standing.retain(|name| !personas.iter().any(|own| own.name == *name));
        for name in standing {
            let Some(Source { path, text }) = library.find(Shelf::Personas, name)? else { continue };
            if text.trim().is_empty() {
                let next = "describe the persona, or remove the file to use the bundled one";
                return Err(Problem::new("it is empty", next).in_file(path).into());
            }
            personas.push(Persona { name: name.to_owned(), text: text.trim().to_owned() });
        }
        Ok((Self(personas), notice))
    }

    pub fn chiefs(&self) -> Vec<&Persona> {
        let mut chiefs: Vec<&Persona> = self.0.iter().filter(|persona| persona.is_chief()).collect();
        chiefs.sort_by_key(|chief| {
            CHIEFS.iter().position(|(name, _)| *name == chief.name).unwrap_or(CHIEFS.len())
        });
        chiefs
    }

    /// The persona of that name however it is spelt, else the first whose name ends in those words.
    pub fn find(&self, name: &str) -> Option<&Persona> {
        let name = canonical(name);
        let exact = self.0.iter().find(|persona| persona.name.to_lowercase() == name.to_lowercase());
        let by_job =
            |persona: &&Persona| !name.is_empty() && !persona.is_chief() && persona.name.ends_with(&name);
        exact.or_else(|| self.0.iter().find(by_job))
    }
}

struct Heading {
    level: HeadingLevel,
    title: String,
    span: Range<usize>,
}

/// The personas of a file, in its order.
pub fn read(source: &Source) -> Result<Vec<Persona>> {
    // To Markdown, the no-break space of a pasted `## Name` makes it no heading.
    let text = &source.text.replace('\u{a0}', " ");
    let line_ends: Vec<usize> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |offset: usize| line_ends.partition_point(|&end| end < offset) + 1;
    let problem = |offset, cause: String, next: &str| {
        Problem::new(cause, next).in_file(&source.path).at_line(line_of(offset))
    };

    let headings = headings(text);
    let name_at = |index: usize| {
        let (heading, next) = (&headings[index], headings.get(index + 1));
        let own_text = &text[heading.span.end..next.map_or(text.len(), |next| next.span.start)];
        let subheading = next.filter(|next| next.level > heading.level).map_or("", |next| &next.title);
        name_in(&heading.title, describes_someone(own_text, subheading))
    };
    let names: Vec<Option<String>> = (0..headings.len()).map(name_at).collect();

    let (mut personas, mut starts, mut found) = (Vec::new(), HashMap::new(), Vec::new());
    for (index, (heading, name)) in headings.iter().zip(&names).enumerate() {
        let Some(name) = name else { continue };
        let mut later = headings.iter().zip(&names).skip(index + 1);
        let end = later.find(|(next, name)| next.level <= heading.level || name.is_some());
        let body = &text[heading.span.end..end.map_or(text.len(), |(next, _)| next.span.start)];
        let body = body.trim().trim_end_matches("---").trim_end();
        let start = heading.span.start;
        if let Some(&first) = starts.get(&name.to_lowercase()) {
            let cause = format!("`{name}` is defined twice: first on line {}", line_of(first));
            found.push(problem(start, cause, "merge the two, or rename one"));
        } else if body.is_empty() {
            let cause = format!("the persona `{name}` has no description");
            found.push(problem(start, cause, "describe it under its heading, or remove the heading"));
        } else {
            personas.push(Persona { name: name.clone(), text: body.to_owned() });
            starts.insert(name.to_lowercase(), start);
        }
    }
    Problems::or(found, personas)
}

fn headings(text: &str) -> Vec<Heading> {
    let mut headings: Vec<Heading> = Vec::new();
    for (event, span) in Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter()
    {
        match event {
            // A paragraph with a `---` rule right under it is a heading to Markdown, but not to its author.
            Event::Start(Tag::Heading { level, .. }) if text[span.clone()].trim_start().starts_with('#') => {
                headings.push(Heading { level, title: String::new(), span });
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::fixtures::source;

    fn names(text: &str) -> Vec<String> {
        read(&source(text)).unwrap().into_iter().map(|persona| persona.name).collect()
    }

    #[test]
    fn no_break_spaces_hide_nobody() {
        assert_eq!(names("##\u{a0}Ada\nYou\u{a0}are blunt.\n"), ["Ada"]);
    }

    #[test]
    fn a_heading_names_a_persona_however_it_is_written() {
        for (heading, name) in [
            ("Chief Executive Officer", CEO),
            ("1. 🎯 **CEO** — Ada", CEO),
            ("CHIEF OPERATING OFFICER (COO)", "ChiefOperatingOfficer"),
            ("`chief_financial_officer`", "ChiefFinancialOfficer"),
            ("Sr. PM", "SeniorProjectManager"),
            ("Persona: Security Auditor", "SecurityAuditor"),
            ("CMO", "CMO"),
            ("QA Engineer", "QAEngineer"),
            ("CHIEF MARKETING OFFICER", "ChiefMarketingOfficer"),
        ] {
            assert_eq!(names(&format!("# Agent Personas\n## {heading}\nBlunt.\n")), [name], "{heading}");
        }
    }

    #[test]
    fn other_headings_are_nobody() {
        let instructions = "# AGENTS.md\nYou are working on a shop.\n## Role\nYou are careful.\n## Build\nmake\n\
            ## Chief concerns\nSpeed.\n## Linter\n```sh\n# CEO\n```\n## Output Contract\n1. verdict: yes\n";
        assert_eq!(names(instructions), [""; 0]);
    }

    #[test]
    fn a_persona_keeps_its_subsections_and_nothing_after_them() {
        let text = "## Staff\n### Builder\n#### Mission\nShip.\n\n---\n### Scout\n**Persona:** Curious.\n## Notes\nx";
        let texts: Vec<String> =
            read(&source(text)).unwrap().into_iter().map(|persona| persona.text).collect();
        assert_eq!(texts, ["#### Mission\nShip.", "**Persona:** Curious."]);
    }
}
