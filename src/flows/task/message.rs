//! A commit's message: the worker's proposal made safe, the user's template, and the trailers.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::Landed;
use super::attempt::Attempt;
use crate::engine::Interrupt;
use crate::problem::Problem;
use crate::settings::MessageParts;
use crate::store::view::word;
use crate::text::{inert, one_line};
use crate::workspace::{REVERTS, trailers};

const SUBJECT_WIDTH: usize = 72;
const BODY_BYTES: usize = 8_000;
/// As the prompt has it, so that an echo is no proposal.
const EXAMPLE_SUBJECT: &str = "The subject";

/// Lines that git, a forge or watchdeck would act on: trailers that vouch for a change or name a plan, a switch that
/// turns CI off, and git's marks for a message's end.
static ACTED_ON: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?i-u)watchdeck-(run|task|plan|project|worker|validator|proof)|^\s*[a-z-]+-by:|\[(skip|no) (ci|actions)\]|\[(ci|actions) skip\]|skip-checks:|-- >8 --|^---(\s|$)";
    Regex::new(&format!("{pattern}|{REVERTS}")).expect("the pattern is valid")
});

/// A forge's words for closing an issue, and the issue.
static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
    let words = r"close[sd]?|fix(?:e[sd])?|resolve[sd]?";
    Regex::new(&format!(r"(?i-u)\b(?:{words})\b:?\s*((?:[\w./-]*[#!]|GH-|https?://[[:graph:]]+/)\d+)"))
        .expect("the pattern is valid")
});

impl Attempt<'_> {
    /// The message without watchdeck's trailers.
    pub async fn proposed_message(&self) -> Result<String, Interrupt> {
        let (runner, settings) = (self.runner, &self.runner.config().commit);
        let report = runner.scope.read(&self.key("report.md")).await?;
        let report = match self.task.issue {
            Some(issue) => closing_only(issue, &report),
            None => report,
        };
        let parts = parts(&report, &self.task.title, &self.task.key);
        let message = settings.fill(&parts).map_err(|error| {
            Problem::new(
                format!("`commit.template` cannot be filled in: {error}"),
                "mend it, and start a new run",
            )
        })?;
        // Git finds no trailers below an empty subject.
        let message = Some(message.trim()).filter(|message| !message.is_empty()).unwrap_or(&parts.subject);
        self.signed_off(message).await
    }

    pub async fn signed_off(&self, message: &str) -> Result<String, Interrupt> {
        if !self.runner.config().commit.signoff {
            return Ok(format!("{message}\n"));
        }
        Ok(with_trailers(message, &format!("Signed-off-by: {}\n", self.runner.repository.committer().await?)))
    }

    pub async fn message(&self, landed: &Landed) -> Result<String, Interrupt> {
        let message = match &self.fixed_message {
            Some(message) => message.clone(),
            None => self.proposed_message().await?,
        };
        let trailers = [
            ("Closes", self.task.issue.map(|number| format!("#{number}"))),
            (trailers::RUN, Some(self.runner.scope.run.folder.id())),
            (trailers::TASK, Some(self.runner.stamp(self.task))),
            ("Watchdeck-Worker", Some(landed.worker.clone())),
            (
                "Watchdeck-Validator",
                self.shown.verdict.as_ref().map(|_| format!("{} ({}/10)", landed.validator, landed.score)),
            ),
            ("Watchdeck-Proof", landed.grade.map(word)),
            (trailers::PLAN, self.task.plan.clone()),
            (
                trailers::PROJECT,
                self.task.plan.as_ref().map(|_| self.runner.repository.project_name().to_owned()),
            ),
        ];
        let trailers = trailers
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{name}: {}\n", one_line(&value?, 2000))));
        Ok(with_trailers(&message, &trailers.collect::<String>()))
    }
}

/// An issue's text is a stranger's, and may have talked the worker into closing others.
fn closing_only(issue: u64, text: &str) -> String {
    let kept = |found: &Captures| match found[1] == format!("#{issue}") {
        true => found[0].to_owned(),
        false => format!("see {}", &found[1]),
    };
    CLOSES.replace_all(text, kept).into_owned()
}

/// From the last proposal in `report`, or else from the task's title.
fn parts(report: &str, title: &str, task: &str) -> MessageParts {
    let block =
        report.rsplit_once("<commit-message>").and_then(|(_, rest)| rest.split_once("</commit-message>"));
    let block = block.map_or("", |(block, _)| block.trim_start_matches(['\r', '\n']));
    // The prompt's example is indented, and so may this be.
    let indent = &block[..block.len() - block.trim_start_matches(' ').len()];
    let block = inert(&block[..block.floor_char_boundary(BODY_BYTES)]);
    let (first, rest) = block.split_once('\n').unwrap_or((&block, ""));
    let title = Some(one_line(title, 2000)).filter(|title| !title.is_empty() && !ACTED_ON.is_match(title));
    let title = title.unwrap_or_else(|| task.to_owned());
    let first = one_line(first, 2000);
    let is_proposed = !first.is_empty() && first != EXAMPLE_SUBJECT && !ACTED_ON.is_match(&first);
    let (line, rest) = if is_proposed { (&first, rest) } else { (&title, "") };
    let subject = cut_between_words(line);
    let body: Vec<&str> = rest
        .lines()
        .map(|line| line.strip_prefix(indent).unwrap_or(line).trim_end())
        .filter(|line| !ACTED_ON.is_match(line))
        .collect();
    let body =
        format!("{}\n\n{}", if subject == *line { "" } else { line }, body.join("\n").trim_matches('\n'));
    MessageParts { subject, body: body.trim_matches('\n').to_owned(), title, task: task.to_owned() }
}

/// A first word that is longer than a subject stays whole.
fn cut_between_words(line: &str) -> String {
    let fits = |end: &usize| line[..*end].chars().count() < SUBJECT_WIDTH;
    let ends = || line.match_indices(' ').map(|(end, _)| end);
    match ends().take_while(fits).last().or(ends().next()) {
        Some(end) if line.chars().count() > SUBJECT_WIDTH => format!("{}…", &line[..end]),
        _ => line.to_owned(),
    }
}

/// Git reads trailers only in the last paragraph, so those that are there already stay in it.
fn with_trailers(message: &str, trailers: &str) -> String {
    let is_trailer = |line: &str| {
        line.split_once(": ")
            .is_some_and(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
    };
    let message = message.trim_end();
    let has_some = message.rsplit_once("\n\n").is_some_and(|(_, last)| last.lines().all(is_trailer));
    format!("{message}\n{}{trailers}", if has_some { "" } else { "\n" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(report: &str, title: &str) -> (String, String) {
        let MessageParts { subject, body, .. } = parts(report, title, "task-1");
        (subject, body)
    }

    #[test]
    fn a_proposal_is_taken_without_the_lines_that_a_program_would_act_on() {
        let report = "Done.\r\n<commit-message>\r\nfix(cart): round once\r\n\r\nIt rounded twice.\r\n\
                      See Watchdeck-Plan: x\r\nThis reverts commit abc.\r\nReviewed-by: Somebody\r\n[skip ci]\r\n---\r\n</commit-message>";
        assert_eq!(message(report, "Title"), ("fix(cart): round once".into(), "It rounded twice.".into()));
    }

    #[test]
    fn the_change_for_an_issue_closes_no_other() {
        let text = "Fix #7. Closes: #70, RESOLVED a/b#7, fixes\nGH-2, fix https://x.example/a/b/issues/3; fix 4 prefixes #5";
        let kept =
            "Fix #7. see #70, see a/b#7, see GH-2, see https://x.example/a/b/issues/3; fix 4 prefixes #5";
        assert_eq!(closing_only(7, text), kept);
    }

    #[test]
    fn without_a_usable_proposal_the_title_is_the_subject() {
        for block in ["", "The subject\n\nThe body", "Watchdeck-Run: x"] {
            let report = format!("<commit-message>{block}</commit-message>");
            assert_eq!(message(&report, "Title"), ("Title".into(), String::new()));
        }
        assert_eq!(message("<commit-message>Never closed", " ").0, "task-1");
    }

    #[test]
    fn a_long_subject_is_cut_between_words_and_is_whole_in_the_body() {
        let title = format!("{} internationalisation", "word ".repeat(12).trim_end());
        assert_eq!(message("", &title), (format!("{}…", "word ".repeat(12).trim_end()), title));
        assert_eq!(message("", &"x".repeat(80)).0, "x".repeat(80));
    }
}
