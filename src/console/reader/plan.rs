//! A planner's table as one task below another. Six columns leave a task's text a few letters a line.

use ratatui::text::Span;

use super::wrap::{Row, hang, plain, wrap};
use super::{markdown, verbatim};
use crate::console::theme::{Role, Theme};
use crate::formats::source::Source;
use crate::formats::task_table;
use crate::text::one_line;

/// The tasks are read as the run will read them. A plan that has none, or has been given more than a table of them,
/// is shown as Markdown.
pub fn render(text: &str, theme: &Theme, width: usize) -> Vec<Row> {
    let parsed = task_table::parse(&Source { path: Default::default(), text: text.to_owned() });
    let tasks = parsed.map(|tasks| tasks.rows).unwrap_or_default();
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    // A header and a rule stand above the first.
    let start = tasks.first().and_then(|first| first.line.checked_sub(3));
    let is_whole = |start: &usize| {
        let mut numbered = tasks.iter().zip(start + 3..);
        numbered.all(|(task, line)| task.line == line && line <= lines.len() && task.is_to_run())
            && lines[start + 1].contains("-|")
    };
    let Some(start) = start.filter(is_whole) else { return markdown::render(text, theme, width) };
    let (above, below) = (lines[..start].concat(), lines[start + 2 + tasks.len()..].concat());

    let margin = tasks.iter().map(|task| Span::raw(one_line(&task.id, 12)).width()).max().unwrap_or(0) + 2;
    let task = |task: &task_table::Row| {
        let id = theme.span(Role::Accent, format!("{:<margin$}", one_line(&task.id, 12)));
        hang(id.into(), task_rows(task, theme, width.saturating_sub(margin)))
    };
    let parts = [markdown::render(above.strip_prefix("# Plan\n").unwrap_or(&above), theme, width)]
        .into_iter()
        .chain(tasks.iter().map(task))
        .chain([markdown::render(&below, theme, width)]);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&Row::default())
}

fn task_rows(task: &task_table::Row, theme: &Theme, width: usize) -> Vec<Row> {
    const LABELS: usize = 8;
    let (subject, body) = task.task.split_once('\n').unwrap_or((&task.task, ""));
    let mut rows = plain(subject, theme[Role::Title].bold(), width);
    let body = format!("{body}{}{}", task.details, task.remarks);
    rows.extend(verbatim::render(body.trim_start_matches('\n'), theme, width));

    let room = width.saturating_sub(LABELS);
    let labelled =
        |label: &str, rows| hang(theme.span(Role::Muted, format!("{label:<LABELS$}")).into(), rows);
    rows.extend(match task.command() {
        Some(command) => labelled("Verify", plain(&format!("$ {command}"), theme[Role::Code], room)),
        None => labelled("Verify", verbatim::render(&task.verify, theme, room)),
    });
    if !task.deps.is_empty() {
        rows.extend(labelled("After", wrap(&[Span::raw(one_line(&task.deps.join(", "), 1000))], room)));
    }
    rows
}
