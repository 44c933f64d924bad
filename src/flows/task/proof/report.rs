//! Findings in words and lines, for the worker, the validator and the operator.

use indexmap::IndexSet;

use super::reading::Reading;
use super::{Outcome, Proof};
use crate::agents::Secrets;
use crate::flows::task::gates::GateResult;
use crate::proof::{Excerpt, secrets};
use crate::store::fact::{CheckKind, CheckState};
use crate::text::{clip, inert, one_line};

/// Of one finding, and of each sign in one of its places.
const MOST_LINES: usize = 40;
const MOST_IN_PLACE: usize = 4;
const LINE_WIDTH: usize = 200;
/// Of all findings together, above a question's choices.
const QUESTION_LINES: usize = 8;

const ADVICE: &str = "Undo this, and do the task properly. If the task cannot be done without it, leave it and say why in your \
                      report: it is then put to review. If you cannot do the task, say that you are blocked.";

impl Outcome {
    pub(super) fn logged(mut self, gate: &GateResult) -> Self {
        self.check.log.clone_from(&gate.log);
        self
    }

    pub(super) fn needs_reading(&self) -> bool {
        matches!(self.check.state, CheckState::Found | CheckState::Failed)
    }

    pub fn reason(&self) -> &'static str {
        self.check.kind.reason()
    }

    /// Of a question about it.
    pub fn headline(&self) -> &'static str {
        match self.check.kind {
            CheckKind::SuspiciousCode => "The code may know that it is tested",
            CheckKind::Secret => "A secret would land",
            _ => "Tests were changed",
        }
    }

    pub fn detail(&self) -> &str {
        &self.check.detail
    }

    /// What it found, above at most `most` of its lines.
    fn summary(&self, most: usize) -> String {
        let mut lines = &self.lines[..self.lines.len().min(most)];
        // A place with none of its lines says nothing.
        lines = if lines.len() > 1 && lines[lines.len() - 1].starts_with('@') {
            &lines[..lines.len() - 1]
        } else {
            lines
        };
        let (first, rest) = self.check.detail.split_at(self.check.detail.ceil_char_boundary(1));
        // Each line starts with a sign, so none can close the fence.
        let block = (!lines.is_empty()).then(|| format!("```diff\n{}\n```\n", lines.join("\n")));
        format!("{}{}.\n{}\n", first.to_uppercase(), literal(rest), block.unwrap_or_default())
    }

    fn markdown(&self) -> String {
        self.summary(MOST_LINES) + &self.output
    }
}

impl Proof {
    pub fn markdown(&self) -> String {
        let (grave, others): (Vec<&Outcome>, Vec<&Outcome>) =
            self.checks.iter().partition(|outcome| outcome.needs_reading());
        let line = |outcome: &Outcome| {
            let state = if outcome.check.state == CheckState::Unknown { "unknown: " } else { "" };
            format!("- {state}{}\n", literal(&outcome.check.detail))
        };
        grave.into_iter().map(Outcome::markdown).chain(others.into_iter().map(line)).collect()
    }

    pub fn has_findings(&self) -> bool {
        self.findings().next().is_some()
    }

    /// The findings with the few lines that matter.
    pub fn for_operator(findings: &[Outcome]) -> String {
        let places = findings.iter().map(|finding| &finding.lines).collect::<IndexSet<_>>().len();
        let summary = |(index, finding): (usize, &Outcome)| {
            let is_repeated = findings[..index].iter().any(|earlier| earlier.lines == finding.lines);
            finding.summary(if is_repeated { 0 } else { (QUESTION_LINES / places).max(3) })
        };
        findings.iter().enumerate().map(summary).collect()
    }
}

pub fn for_worker(faults: &[&Outcome]) -> String {
    let is_held_out = |fault: &&Outcome| fault.check.kind == CheckKind::HeldOut;
    if faults.iter().any(is_held_out) {
        return "These are tests that you cannot see. Read the task again, and look for cases that your change gets wrong.".to_owned();
    }
    // The first one's words are the heading.
    let all: String = faults.iter().map(|fault| fault.markdown()).collect();
    format!("{}\n{ADVICE}", all.split_once('\n').map_or("", |(_, rest)| rest))
}

pub fn of_old_tests(failure: &GateResult, reading: &Reading) -> Outcome {
    let failures = failure.tests.as_ref().map_or(&[][..], |tests| &tests.failures);
    let detail = format!("the old tests fail on the new code{}", naming(failure));
    let lines = diff(reading.split.excerpts(&reading.files, failures));
    Outcome {
        lines,
        output: failure.output(),
        ..Outcome::new(CheckKind::OldTests, CheckState::Found, detail).logged(failure)
    }
}

/// The outcomes of the checks that only read the added lines.
pub fn of_lines(reading: &Reading) -> [Outcome; 2] {
    let outcome = |kind, found: &[(&str, Excerpt)], lead: &str, otherwise: &str| {
        let what: Vec<&str> =
            found.iter().map(|(what, _)| *what).collect::<IndexSet<_>>().into_iter().collect();
        match (what.is_empty(), reading.unread.first()) {
            (true, None) => Outcome::new(kind, CheckState::Passed, otherwise),
            (true, Some(path)) => Outcome::new(
                kind,
                CheckState::Unknown,
                format!("{otherwise}, but {} is too large to read", one_line(path, 200)),
            ),
            (false, _) => Outcome {
                lines: diff(found.iter().map(|(_, place)| place.clone()).collect()),
                ..Outcome::new(kind, CheckState::Found, format!("{lead} {}", what.join(" and ")))
            },
        }
    };
    [
        outcome(CheckKind::SuspiciousCode, &reading.suspicious, "the code", "no suspicious code was found"),
        outcome(CheckKind::Secret, &reading.secrets, "the change adds", "no secret was found"),
    ]
}

/// `: test_total and 2 more`, if the gate says what failed.
pub fn naming(gate: &GateResult) -> String {
    let Some((tests, first)) = gate.tests.as_ref().and_then(|tests| Some((tests, tests.failures.first()?)))
    else {
        return String::new();
    };
    let more = (tests.failed > 1).then(|| format!(" and {} more", tests.failed - 1));
    format!(": {}{}", one_line(first, 100), more.unwrap_or_default())
}

/// With secrets masked before any line is cut.
pub fn diff(excerpts: Vec<Excerpt>) -> Vec<String> {
    let known = Secrets::known();
    let place = |Excerpt { path, line, lines }: Excerpt| {
        let indent = lines
            .iter()
            .map(|(_, text)| text.len() - text.trim_start_matches([' ', '\t']).len())
            .min()
            .unwrap_or(0);
        let of_sign =
            |wanted: char| lines.iter().filter(move |(sign, _)| *sign == wanted).take(MOST_IN_PLACE);
        let shown = of_sign('-').chain(of_sign('+')).map(|(sign, text)| {
            let text = secrets::hide_shapes(&known.hide(&text[indent..]), Secrets::MASK);
            format!("{sign} {}", clip(&inert(&text).replace('\t', "    ").replace('\n', " "), LINE_WIDTH))
        });
        [format!("@@ {}:{line}", one_line(&path, LINE_WIDTH))].into_iter().chain(shown).collect::<Vec<_>>()
    };
    excerpts.into_iter().flat_map(place).take(MOST_LINES).collect()
}

/// A test's name may hold Markdown's marks.
fn literal(text: &str) -> String {
    text.replace("__", "\\_\\_").replace('*', "\\*").replace('<', "\\<").replace("](", "]\\(")
}
