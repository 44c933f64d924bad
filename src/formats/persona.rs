//! Personas: the headings of a project's `agents.md` that name someone, with the bundled set filling the gaps.

use std::fs;
use std::ops::Range;

use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag};
use serde::{Deserialize, Serialize};

use super::library::{Library, PROMPT, Shelf, Source};
use crate::problem::{Problem, Problems, Result};

pub const FILE: &str = "agents.md";

pub const CEO: &str = "ChiefExecutiveOfficer";
/// The standing chiefs in the order in which they speak, each with its initials.
const CHIEFS: [(&str, &str); 4] = [
    (CEO, "CEO"),
    ("ChiefOperatingOfficer", "COO"),
    ("ChiefTechnologyOfficer", "CTO"),
    ("ChiefFinancialOfficer", "CFO"),
];
/// A heading that ends in one of these names someone.
const JOBS: &str = "accountant advisor adviser advocate analyst architect auditor consultant coordinator counsel \
    critic designer director economist engineer expert lawyer manager marketer officer planner researcher \
    reviewer scientist specialist statistician strategist writer";
/// A section that has one of these as a label describes someone.
const LABELS: &str = "persona mission role responsibilities expertise personality";
/// A heading that ends in one of these is about the file or the project, whatever lies under it.
const TOPICS: &str = "about agents context conventions guidelines identity instructions introduction md notes \
    overview personas project purpose roles rules setup style summary team template";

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
    let line_of = |offset: usize| text[..offset].matches('\n').count() + 1;
    let problem = |offset, cause: String, next: &str| {
        Problem::new(cause, next).in_file(&source.path).at_line(line_of(offset))
    };
    if let Some(offset) = text.find('\0') {
        return Err(problem(offset, "this is not text".to_owned(), "save the file as UTF-8 Markdown").into());
    }

    let headings = headings(text);
    let name_at = |index: usize| {
        let (heading, next) = (&headings[index], headings.get(index + 1));
        let own_text = &text[heading.span.end..next.map_or(text.len(), |next| next.span.start)];
        let subheading = next.filter(|next| next.level > heading.level).map_or("", |next| &next.title);
        name_in(&heading.title, describes_someone(own_text) || is_among(LABELS, subheading))
    };
    let names: Vec<Option<String>> = (0..headings.len()).map(name_at).collect();

    let (mut personas, mut starts, mut found) = (Vec::<Persona>::new(), Vec::new(), Vec::new());
    for (index, (heading, name)) in headings.iter().zip(&names).enumerate() {
        let Some(name) = name else { continue };
        let mut later = headings.iter().zip(&names).skip(index + 1);
        let end = later.find(|(next, name)| next.level <= heading.level || name.is_some());
        let body = &text[heading.span.end..end.map_or(text.len(), |(next, _)| next.span.start)];
        let body = body.trim().trim_end_matches("---").trim_end();
        let start = heading.span.start;
        if let Some(first) =
            personas.iter().position(|known| known.name.to_lowercase() == name.to_lowercase())
        {
            let cause = format!("`{name}` is defined twice: first on line {}", line_of(starts[first]));
            found.push(problem(start, cause, "merge the two, or rename one"));
        } else if body.is_empty() {
            let cause = format!("the persona `{name}` has no description");
            found.push(problem(start, cause, "describe it under its heading, or remove the heading"));
        } else {
            personas.push(Persona { name: name.clone(), text: body.replace("\r\n", "\n") });
            starts.push(start);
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

fn describes_someone(text: &str) -> bool {
    let is_labelled = |line: &str| {
        line.split_once(':')
            .is_some_and(|(label, _)| is_among(LABELS, label.trim_matches(['*', '_', '-', ' '])))
    };
    text.trim_start().starts_with("You are ") || text.lines().any(is_labelled)
}

/// The name in a heading such as `2. Finance — Chief Financial Officer (CFO)`, if it has one.
fn name_in(title: &str, is_described: bool) -> Option<String> {
    let title = title.replace(" - ", "—");
    let parts = title.split(['(', ')', ':', '—', '–', '|', ',']).map(canonical);
    let parts: Vec<String> =
        parts.filter(|name| (1..=4).contains(&words(name).len()) && name.len() <= 64).collect();
    let ends_in = |list, name: &str| words(name).last().is_some_and(|word| is_among(list, word));
    let standing = parts.iter().find(|name| Shelf::Personas.bundled().any(|(known, _)| known == *name));
    let by_job = || parts.iter().find(|name| names_chief(name) || ends_in(JOBS, name));
    let described =
        || parts.iter().find(|name| is_described && !ends_in(TOPICS, name) && !ends_in(LABELS, name));
    standing.or_else(by_job).or_else(described).cloned()
}

/// `Chief…Officer` and its like, or initials such as `CMO`.
fn names_chief(name: &str) -> bool {
    let words = words(name);
    let is_title = words.first() == Some(&"Chief")
        && words.last().is_some_and(|last| is_among(JOBS, last) || *last == "Staff");
    is_title || is_among("CAO CCO CDO CHRO CIO CISO CLO CMO CPO CRO CSO", name)
}

/// `sr. project manager` is `SeniorProjectManager`, and `CEO` is `ChiefExecutiveOfficer`.
fn canonical(name: &str) -> String {
    let is_noise = |word: &&str| is_among("the agent", word) || word.chars().all(char::is_numeric);
    let spell = |word: &str| match word.to_lowercase().as_str() {
        "sr" => "Senior".to_owned(),
        "jr" => "Junior".to_owned(),
        "pm" => "ProjectManager".to_owned(),
        // Longer than initials, so any capitals in it are only style.
        small if small.len() > 4 => capitalised(small),
        _ => capitalised(word),
    };
    let name: String = words(name).into_iter().filter(|word| !is_noise(word)).map(spell).collect();
    let variants = [("ChiefOperationsOfficer", CHIEFS[1].0), ("ChiefTechnicalOfficer", CHIEFS[2].0)];
    let spellings = CHIEFS.into_iter().map(|(full, initials)| (initials, full)).chain(variants);
    let mut spellings = spellings.chain(Shelf::Personas.bundled().map(|(known, _)| (known, known)));
    spellings
        .find(|(spelling, _)| spelling.eq_ignore_ascii_case(&name))
        .map_or(name, |(_, known)| known.to_owned())
}

fn capitalised(word: &str) -> String {
    word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
}

/// Split at anything but a letter or digit, and where capitals show a new word: `QA`, `Engineer`.
fn words(text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for run in text.split(|c: char| !c.is_alphanumeric()).filter(|run| !run.is_empty()) {
        let mut start = 0;
        for (before, (at, c)) in run.chars().zip(run.char_indices().skip(1)) {
            let opens_word = run[at..].chars().nth(1).is_some_and(char::is_lowercase);
            if c.is_uppercase() && (before.is_lowercase() || opens_word) {
                words.push(&run[std::mem::replace(&mut start, at)..at]);
            }
        }
        words.push(&run[start..]);
    }
    words
}

fn is_among(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed.eq_ignore_ascii_case(word))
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
