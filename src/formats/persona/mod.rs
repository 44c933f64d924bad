//! Personas: those of a project's `agents.md` and its subagents, with the bundled set filling the gaps.

mod files;
mod headings;
mod names;

use std::fs;

use serde::{Deserialize, Serialize};

pub use self::files::{SUBAGENTS, subagent};
pub use self::headings::{Found, read};
pub use self::names::CEO;
use self::names::{CHIEFS, canonical, names_chief};
use super::library::{Library, Shelf};
use super::source::{PROMPT, Source};
use crate::problem::{Problem, Problems, Result, suggest};

pub const FILE: &str = "agents.md";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Persona {
    /// One word, as in `ChiefExecutiveOfficer`. It is the role of the persona's steps.
    pub name: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_subagent: bool,
}

impl Persona {
    /// A subagent was written for another program, so it may fill a standing chief's seat but adds no vote.
    pub fn is_chief(&self) -> bool {
        names_chief(&self.name) && (!self.is_subagent || CHIEFS.iter().any(|(name, _)| *name == self.name))
    }
}

/// Everyone who can take part in a run: the project's own personas, then the bundled ones that it lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Company(pub Vec<Persona>);

impl Company {
    /// With notices of who was taken from the project's files, and of what was passed over.
    pub fn load(library: &Library) -> Result<(Self, Vec<String>)> {
        let (mut personas, mut notices) = (Vec::new(), Vec::new());
        // By the folder's own listing: where case is ignored, opening `agents.md` would find `AGENTS.md` too.
        if fs::read_dir(&library.project).into_iter().flatten().flatten().any(|e| e.file_name() == FILE) {
            let found = read(&Source::read(&library.project.join(FILE), PROMPT)?)?;
            if found.personas.is_empty() {
                notices.push(format!("No heading of {FILE} is a persona, so the bundled personas are used."));
            }
            notices.extend(found.notices(FILE));
            personas = found.personas;
        }
        let mut found = Found::default();
        for (file, persona) in files::subagents(&library.project)? {
            let is_taken = |name: &str| {
                personas.iter().chain(&found.personas).any(|own| own.name.eq_ignore_ascii_case(name))
            };
            match persona {
                Ok(Persona { name, .. }) if is_taken(&name) => {
                    found.passed_over.push(format!("`{file}` (there is a {name} already)"));
                }
                Ok(persona) => found.personas.push(persona),
                Err(problems) => found.passed_over.push(format!("`{file}` ({})", problems.0[0].cause)),
            }
        }
        notices.extend(found.notices(SUBAGENTS).into_iter().chain(files::misplaced(library)));
        personas.extend(found.personas);

        let mut standing: Vec<&str> = Shelf::Personas.bundled().map(|(name, _)| name).collect();
        standing.sort_by_key(|name| !name.starts_with("Senior"));
        standing.retain(|name| !personas.iter().any(|own| own.name == *name));
        for name in standing {
            let Some(Source { path, text }) = library.find(Shelf::Personas, name)? else { continue };
            if text.trim().is_empty() {
                let next = "describe the persona, or remove the file to use the bundled one";
                return Err(Problem::new("it is empty", next).in_file(path).into());
            }
            personas.push(Persona {
                name: name.to_owned(),
                text: text.trim().to_owned(),
                is_subagent: false,
            });
        }
        Ok((Self(personas), notices))
    }

    /// Keeps only these chiefs, if any are named.
    pub fn limit_board(&mut self, names: &[String]) -> Result<()> {
        let (mut board, mut found) = (Vec::new(), Vec::new());
        for name in names {
            match self.find(name).filter(|persona| persona.is_chief()) {
                Some(chief) => board.push(chief.name.clone()),
                None => found.push(Problem::new(
                    format!("--board: there is no chief `{name}`"),
                    suggest(name, self.chiefs().iter().map(|chief| &chief.name)),
                )),
            }
        }
        self.0.retain(|persona| names.is_empty() || !persona.is_chief() || board.contains(&persona.name));
        Problems::or(found, ())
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

impl Found {
    pub fn notices(&self, place: &str) -> Vec<String> {
        const MOST_NAMED: usize = 50;
        let names: Vec<String> = self.personas.iter().map(|persona| persona.name.clone()).collect();
        let hint = if place == FILE { " To make one a persona, open its text with `Persona:`." } else { "" };
        let lists = [("Personas from", &names, ""), ("Passed over in", &self.passed_over, hint)];
        let notice = |(lead, list, hint): (&str, &Vec<String>, &str)| {
            let (named, rest) = list.split_at(list.len().min(MOST_NAMED));
            let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            format!("{lead} {place}: {}{more}.{hint}", named.join(", "))
        };
        lists.into_iter().filter(|(_, list, _)| !list.is_empty()).map(notice).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::fixtures::source;

    fn names(text: &str) -> Vec<String> {
        read(&source(text)).unwrap().personas.into_iter().map(|persona| persona.name).collect()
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
            ("CEO Ada Lovelace", CEO),
            ("Our very careful Chief Financial Officer Grace", "ChiefFinancialOfficer"),
            ("CTO Persona", "ChiefTechnologyOfficer"),
            ("Senior Analyst Ada", "SeniorAnalyst"),
            ("Chief Marketing Officer Ada", "ChiefMarketingOfficer"),
            ("VP of Sales", "VPOfSales"),
            ("Head of Growth (Ada)", "HeadOfGrowth"),
            ("The Skeptic", "Skeptic"),
            ("Cafe\u{301}s Owner", "Cafe\u{301}sOwner"),
            ("Assistant to the CEO", "AssistantToCEO"),
            ("Deputy CFO", "DeputyCFO"),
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
    fn a_heading_beside_personas_is_one_if_it_reads_like_someone_and_is_named_otherwise() {
        let text = "# Team\n## CEO\nBold.\n### CEO habits\nEarly.\n### Voice\nYou speak plainly.\n## Ada\nDoubts every number.\n\
                    ## Gardener\nPatient.\n## Notes for the CFO\nBe brief.\n## Testing\nYou run make.\n## Workflow\nTickets first.\n\
                    ## CFO and COO\nAgree.\n## Skeptic\n";
        assert_eq!(names(text), [CEO, "Ada", "Gardener"]);
        let passed_over = read(&source(text)).unwrap().passed_over.join(", ");
        let expected = "`Notes for the CFO` (line 12), `Testing` (line 14), `Workflow` (line 16), `CFO and COO` (line 18), \
                        `Skeptic` (line 20)";
        assert_eq!(passed_over, expected);
        assert_eq!(names("## Grace\nYou doubt it.\n"), ["Grace"]);
        assert_eq!(names("CFO\n---\nCareful.\n"), ["ChiefFinancialOfficer"]);
    }

    #[test]
    fn a_persona_keeps_its_subsections_and_nothing_after_them() {
        let text = "## Staff\n### Builder\n#### Mission\nShip.\n\n---\n### Scout\n**Persona:** Curious.\n## Notes\nx";
        let texts: Vec<String> =
            read(&source(text)).unwrap().personas.into_iter().map(|persona| persona.text).collect();
        assert_eq!(texts, ["#### Mission\nShip.", "**Persona:** Curious."]);
    }

    #[test]
    fn tools_and_a_personas_duties_are_nobody() {
        let text = "## CFO\nCareful.\n### Budget Owner\nSigns.\n### Tax Advisor\nThrifty.\n### Voice\nDry.\n\
                    ## Package Manager\npnpm\n## Dev Server\nPort 3000.\n";
        assert_eq!(names(text), ["ChiefFinancialOfficer", "TaxAdvisor"]);
        assert_eq!(
            read(&source(text)).unwrap().personas[0].text,
            "Careful.\n### Budget Owner\nSigns.\n### Voice\nDry."
        );
    }

    #[test]
    fn a_subagent_adds_no_vote() {
        let is_chief =
            |name| subagent(&source(&format!("---\nname: {name}\n---\nBusy."))).unwrap().is_chief();
        assert_eq!(["chief-of-staff", "cfo"].map(is_chief), [false, true]);
    }
}
