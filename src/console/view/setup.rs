//! The rows of two dialogs: what `init` did, and how the gates fare.

use ratatui::style::Style;
use ratatui::text::Span;

use super::chrome::{fitted, marked};
use crate::console::glyphs::{self, Mark};
use crate::console::reader::wrap::{Row, hang, plain};
use crate::console::state::Console;
use crate::console::theme::{Role, Theme};
use crate::flows::task::TrialStep;
use crate::service::GateCheck;
use crate::store::event::State;
use crate::store::fact::GateState;
use crate::text::{clock, one_line};

pub fn init_rows(console: &Console, width: usize) -> Vec<Row> {
    let theme = &console.theme;
    let done = match &console.setup.init {
        None => return plain("Reading the project…", theme[Role::Muted], width),
        Some(Err(problem)) => return failure(theme, problem, width),
        Some(Ok(done)) => done,
    };
    let (glyph, role) =
        if done.written { (glyphs::DONE, Role::Success) } else { (glyphs::SKIPPED, Role::Muted) };
    let setting = |line: &str| {
        let (key, value) = line.split_once(':').unwrap_or((line, ""));
        let key = theme.span(Role::Muted, format!("  {key}: "));
        let room = width.saturating_sub(key.width());
        let value = if value.is_empty() {
            vec![Row::default()]
        } else {
            plain(value.trim(), theme[Role::Code], room)
        };
        hang(key.into(), value)
    };
    paragraphs([
        marked(theme.span(role, glyph), &done.headline(), theme[Role::Title], width),
        done.yaml().lines().flat_map(setting).collect(),
        notices(theme, &done.notices, width),
    ])
}

pub fn gates_rows(console: &Console, width: usize) -> Vec<Row> {
    let theme = &console.theme;
    let check = match &console.setup.check {
        None => return plain("Starting…", theme[Role::Muted], width),
        Some(Err(problem)) => return failure(theme, problem, width),
        Some(Ok(check)) => check,
    };
    let names = check.trial.steps().map(|step| step.id.chars().count()).max().unwrap_or(0).min(20);
    let ((glyph, role), verdict) = standing(check);
    let verdict =
        if console.setup.is_checking() && console.setup.stdin.is_none() { "Stopping…" } else { &verdict };
    let outputs = check.trial.steps().map(|step| output(theme, step, width));
    let parts = [
        [
            marked(theme.span(role, glyph), verdict, theme[Role::Title], width),
            marked(Span::raw(" "), &check.heading(), theme[Role::Muted], width),
        ]
        .concat(),
        check.trial.steps().flat_map(|step| step_rows(console, step, names, width)).collect(),
        check.problem.iter().flat_map(|problem| failure(theme, problem, width)).collect(),
        notices(theme, &check.notices, width),
    ];
    paragraphs(parts.into_iter().chain(outputs))
}

pub fn standing(check: &GateCheck) -> (Mark, String) {
    match check.state {
        State::Done if check.trial.gates.is_empty() => ((glyphs::WARNING, Role::Attention), check.verdict()),
        state => (glyphs::of_run(state), check.verdict()),
    }
}

fn step_rows(console: &Console, step: &TrialStep, names: usize, width: usize) -> Vec<Row> {
    let (theme, (glyph, role)) = (&console.theme, glyphs::of_gate(step.state));
    let time = match console.setup.since.filter(|_| step.state == GateState::Running) {
        Some(since) => clock(console.now.duration_since(since).try_into().unwrap_or_default()),
        None => step.time(),
    };
    let name = format!("{:<names$}", one_line(&step.id, names));
    let lead = [(role, format!("{glyph} ")), (Role::Title, name), (Role::Text, format!("  {time:>5}  "))];
    let lead = fitted(theme, &lead, width);
    let room = width.saturating_sub(lead.width());
    let style = theme[if step.command.is_some() { Role::Code } else { Role::Muted }];
    let remarks = theme[if step.failure.is_some() { role } else { Role::Muted }];
    hang(
        lead,
        [plain(&one_line(step.what(), 400), style, room), plain(&step.remarks(), remarks, room)].concat(),
    )
}

fn output(theme: &Theme, step: &TrialStep, width: usize) -> Vec<Row> {
    let Some(log) = step.log.as_ref().filter(|_| step.failure.is_some()) else { return Vec::new() };
    [
        vec![fitted(theme, &[(Role::Heading, format!("Output of {}", step.id))], width)],
        step.last_lines()
            .flat_map(|line| plain(&(narrowed(line, width) + "\n"), Style::new(), width))
            .collect(),
        plain(&format!("All of it: {log}"), theme[Role::Muted], width),
    ]
    .concat()
}

/// Test runners pad their lines to 80 columns, a few more than a dialog has on such a screen.
fn narrowed(line: &str, width: usize) -> String {
    let excess = Span::raw(line).width().saturating_sub(width);
    let padding = ["=", "_", "-", " ", "."]
        .into_iter()
        .find(|fill| excess > 0 && line.contains(&fill.repeat(excess + 3)));
    padding.map_or(line.to_owned(), |fill| line.replacen(&fill.repeat(excess + 3), &fill.repeat(3), 1))
}

fn failure(theme: &Theme, problem: &str, width: usize) -> Vec<Row> {
    marked(theme.span(Role::Failure, glyphs::FAILED), problem, Style::new(), width)
}

fn notices(theme: &Theme, notices: &[String], width: usize) -> Vec<Row> {
    let notice =
        |notice: &String| marked(theme.span(Role::Attention, glyphs::WARNING), notice, Style::new(), width);
    notices.iter().flat_map(notice).collect()
}

fn paragraphs(parts: impl IntoIterator<Item = Vec<Row>>) -> Vec<Row> {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&Row::default())
}
