//! What stands between a task's change and the branch: its gates, its proof and its validator, and what they said.

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::chrome::{Panel, fitted, put_cursor, put_rows, thumb};
use crate::console::glyphs::{self, Mark};
use crate::console::layout::{inside, preview_parts};
use crate::console::outline::Phrase;
use crate::console::outline::tasks::{
    attempt_key, checks, failure_or_findings, grade_phrase, running_check, short_commit, telling_gate, way,
};
use crate::console::reader::verbatim;
use crate::console::reader::wrap::{Row, hang, plain, wrap};
use crate::console::state::Console;
use crate::console::theme::{Role, Theme};
use crate::store::fact::{CheckKind, CheckState, Fact, Task, TaskState};

/// All of them, in full, are in the validator's reply.
const FINDINGS: usize = 5;
const FINDING_ROWS: usize = 8;
const FINDING_BYTES: usize = 4000;
/// A pane no taller than this has no row to spare for a gap.
const SHORT: u16 = 16;

pub fn draw(console: &Console, area: Rect, buffer: &mut Buffer) {
    let theme = &console.theme;
    let attempt =
        console.task().filter(|task| task.attempt > 0).map(|task| format!("attempt {}", task.attempt));
    Panel::new(theme, Role::Border, "Checks").remark(attempt.unwrap_or_default()).draw(area, buffer);
    let rows = rows(console, usize::from(inside(area).width));
    let [above, text, _] = preview_parts(area, rows.len(), false);
    put_rows(&rows, above, buffer);
    put_rows(&console.checks.rows, text, buffer);
    thumb(theme, console.checks.progress, area, buffer);
    if console.is_gating() {
        put_cursor(theme, &console.checks.rows, text, buffer);
    }
}

/// The attempt's way, then the heading of the text that follows it.
pub fn rows(console: &Console, width: usize) -> Vec<Row> {
    let theme = &console.theme;
    let Some((run, task)) = console.runs.current().zip(console.task()) else { return Vec::new() };
    let view = &run.view;
    if task.attempt == 0 {
        let why = if task.detail.is_empty() { "No attempt has been made yet." } else { &task.detail };
        return plain(why, theme[Role::Muted], width);
    }
    let model = |role: &str| {
        let step = view.steps.get(&format!("{}/{role}", attempt_key(task)));
        (Role::Muted, step.and_then(|step| step.model.clone()).unwrap_or_default())
    };
    let station = |(glyph, role): Mark, name: &str, said: Phrase| {
        let lead = fitted(theme, &[(role, format!("{glyph} ")), (Role::Title, format!("{name:<11}"))], width);
        let rows = wrap(&fitted(theme, &said, 4 * width).spans, width.saturating_sub(lead.width()));
        hang(lead, rows)
    };
    let [worker, gates, proof, validator, landing] = way(view, task);
    let mut each_gate: Phrase = Vec::new();
    for gate in &task.gates {
        let (glyph, role) = glyphs::of_gate(gate.state);
        each_gate.push((role, on_one_row(&format!("{glyph} {}", gate.id)) + "  "));
    }
    if task.gates.is_empty() && gates.1 == Role::Success {
        each_gate.push((Role::Attention, "there are none".to_owned()));
    }
    let score = task.verdict.iter().map(|verdict| {
        (if verdict.pass { Role::Success } else { Role::Failure }, format!("{}/10  ", verdict.score))
    });
    let waiting = (task.state == TaskState::Waiting).then(|| (Role::Attention, task.detail.clone()));
    let landed = short_commit(task).map(|commit| (Role::Success, commit)).or(waiting);
    let mut rows = [
        station(worker, "worker", vec![model("worker")]),
        station(gates, "gates", each_gate),
        station(proof, "proof", proof_phrase(task)),
        station(validator, "validator", score.chain([model("validator")]).collect()),
        station(landing, "landing", landed.into_iter().collect()),
    ]
    .concat();

    let heading = |name: &str| fitted(theme, &[(Role::Heading, name.to_owned())], width);
    let findings = task.verdict.as_ref().map_or(&[][..], |verdict| &verdict.findings);
    let gap = (console.areas.preview.height > SHORT).then(Row::default);
    // A failure has its own heading, and the findings in it.
    if task.failure_report.is_some() {
        rows.extend(gap);
        return rows;
    }
    if !findings.is_empty() {
        rows.extend(gap.clone().into_iter().chain([heading("Findings")]));
        for finding in findings.iter().take(FINDINGS) {
            let mut own = finding_rows(theme, finding, width);
            if own.len() > FINDING_ROWS {
                own.truncate(FINDING_ROWS - 1);
                own.push(theme.span(Role::Muted, "  … the rest is in the validator's reply").into());
            }
            rows.extend(own);
        }
        let more = findings.len().saturating_sub(FINDINGS);
        rows.extend(
            (more > 0).then(|| {
                theme.span(Role::Muted, format!("  and {more} more in the validator's reply")).into()
            }),
        );
    }
    let below = match (failure_or_findings(task), running_check(task)) {
        (Some(_), _) => Some("Proof".to_owned()),
        (_, Some(_)) => Some("Output".to_owned()),
        _ => telling_gate(task).map(|gate| format!("Gate {}", gate.id)),
    };
    rows.extend(below.into_iter().flat_map(|name| gap.clone().into_iter().chain([heading(&name)])));
    rows
}

/// In place of the file `name`, if that is a rejected attempt's report and a finding has several lines. The report
/// has each on one.
pub fn rejection(console: &Console, name: &str, width: usize) -> Option<Vec<Row>> {
    // A search goes by the file.
    let view = &console.runs.current().filter(|_| !console.is_searching())?.view;
    let task = view.facts.values().rev().find_map(|fact| match fact {
        Fact::Task(task) if task.failure_report.as_deref() == Some(name) => Some(task),
        _ => None,
    })?;
    let findings = &task.verdict.as_ref().filter(|verdict| !verdict.pass)?.findings;
    findings.iter().any(|finding| finding.trim().contains('\n')).then(|| {
        let heading = format!("Attempt {} failed: {}", task.attempt, task.detail);
        let heading = plain(&heading, console.theme[Role::Heading], width);
        heading
            .into_iter()
            .chain(findings.iter().flat_map(|finding| finding_rows(&console.theme, finding, width)))
            .collect()
    })
}

fn finding_rows(theme: &Theme, finding: &str, width: usize) -> Vec<Row> {
    let text = &finding[..finding.floor_char_boundary(FINDING_BYTES)];
    let bullet = theme.span(Role::Accent, format!("{} ", glyphs::BULLET));
    hang(bullet.into(), verbatim::render(text.trim_start(), theme, width.saturating_sub(2)))
}

/// With no-break spaces, so that a mark stays on the row of its name.
fn on_one_row(text: &str) -> String {
    text.replace(' ', "\u{a0}")
}

/// The check that runs, or else the grade and each check's mark.
fn proof_phrase(task: &Task) -> Phrase {
    if let Some(check) = running_check(task) {
        return vec![(Role::Muted, check.detail.clone())];
    }
    // Beside a finding, "proved" would read as a verdict on it.
    let is_in_doubt =
        task.state != TaskState::Landed && checks(task).any(|check| check.state == CheckState::Found);
    let grade = task.proof.as_ref().and_then(|proof| proof.grade).filter(|_| !is_in_doubt).map(grade_phrase);
    let mut phrase: Phrase = grade.map(|(role, word)| (role, word + "  ")).into_iter().collect();
    for check in checks(task) {
        let name = match (check.kind, check.state) {
            (CheckKind::OldTests, _) => "old tests",
            (CheckKind::MissingTests, CheckState::Unknown) => "count unknown",
            (CheckKind::MissingTests, _) => "count",
            (CheckKind::SuspiciousCode, _) => "code",
            (CheckKind::Secret, _) => "secrets",
            (CheckKind::HeldOut, _) => "held-out",
            (CheckKind::NewTests, _) => continue,
        };
        let (glyph, role) = glyphs::of_check(check.state);
        phrase.push((role, on_one_row(&format!("{glyph} {name}")) + "  "));
    }
    phrase
}
