//! Where the selected artifact came from, and what was built on it.

use super::chrome::cost;
use crate::console::glyphs;
use crate::console::reader::wrap::{Row, hang, plain};
use crate::console::state::Console;
use crate::console::theme::Role;
use crate::formats::artifact_name::INPUT;
use crate::store::artifacts::Condition;
use crate::store::event::FileHash;
use crate::store::view::{Step, View};
use crate::text::clock;

const LABEL: usize = 9;

/// A label, which may be empty, and its text.
type Line = (&'static str, Role, String);

pub fn rows(console: &Console, width: usize) -> Vec<Row> {
    let (theme, Some(run)) = (&console.theme, console.runs.current()) else { return Vec::new() };
    let (view, step) = (&run.view, console.step());
    let finish = step.and_then(|step| step.finish.as_ref());
    let written = finish.map(|finish| FileHash {
        name: finish.artifact.clone().unwrap_or_else(|| finish.reply.name.clone()),
        sha256: finish.reply.sha256.clone(),
    });
    let file = console.artifact().or(written.as_ref());

    let mut lines: Vec<Line> = Vec::new();
    if let Some(file) = file {
        // Two even halves, where the whole would be broken anyway.
        let (first, second) = file.sha256.split_at_checked(32).unwrap_or((&file.sha256, ""));
        let gap = if width < LABEL + 64 { "\n" } else { "" };
        lines.push(("File", Role::Title, file.name.clone()));
        lines.push(("SHA-256", Role::Muted, format!("{first}{gap}{second}")));
        lines.push(state(console, view, file));
        if finish.is_none_or(|finish| finish.reply.sha256 != file.sha256) {
            let author = match (file.name.as_str(), step) {
                (INPUT, _) => "you: it is the run's input",
                _ if console.task().is_some() => "watchdeck, from the task's work",
                (_, Some(_)) => "you: an edit that was kept, of this step's text",
                (_, None) => "watchdeck, or an edit that was kept",
            };
            lines.push(("Source", Role::Text, author.to_owned()));
        }
    } else {
        lines.push(("File", Role::Muted, "none is on record for the selection yet".to_owned()));
    }
    lines.extend(step.into_iter().flat_map(|step| making(console, step)));
    if let Some(file) = file {
        let readers = view.steps.values().filter(|step| step.attempts > 0 && step.inputs.contains(file));
        lines.extend(list("Read by", readers.map(named).collect(), "no step"));
    }
    let origin = view.fork.as_ref().map(|fork| format!("{}, at step {}", fork.from, fork.step));
    lines.extend(origin.map(|origin| ("Fork of", Role::Text, origin)));

    let lay_out = |(label, role, text): Line| {
        let label = theme.span(Role::Accent, format!("{label:<LABEL$}"));
        hang(label.into(), plain(&text, theme[role], width.saturating_sub(LABEL)))
    };
    lines.into_iter().flat_map(lay_out).collect()
}

fn state(console: &Console, view: &View, file: &FileHash) -> Line {
    let is_replaced = view.artifacts.get(&file.name).is_some_and(|latest| latest.file != *file);
    let (glyph, role, what) = match &console.preview.inspection {
        _ if is_replaced => (glyphs::SKIPPED, Role::Muted, "replaced by a later version".to_owned()),
        None => (glyphs::DOT, Role::Muted, "as logged; not compared with the disk".to_owned()),
        Some((_, None)) => (glyphs::DOT, Role::Muted, "checking…".to_owned()),
        Some((_, Some(Condition::Intact))) => {
            (glyphs::DONE, Role::Success, "intact: the file matches the log".to_owned())
        }
        Some((_, Some(Condition::Missing))) => {
            (glyphs::FAILED, Role::Failure, "the file is missing".to_owned())
        }
        Some((_, Some(Condition::Edited { sha256 }))) => {
            (glyphs::WARNING, Role::Attention, format!("edited by hand; now {sha256:.12}"))
        }
    };
    ("State", role, format!("{glyph} {what}"))
}

fn making(console: &Console, step: &Step) -> Vec<Line> {
    let dotted = |parts: &[String]| {
        let parts: Vec<&str> = parts.iter().map(String::as_str).filter(|part| !part.is_empty()).collect();
        parts.join(&format!(" {} ", glyphs::DOT))
    };
    let attempt =
        if step.attempts > 0 { format!("attempt {}", step.attempts) } else { "not started".to_owned() };
    let mut lines = vec![("Author", Role::Text, dotted(&[named(step), attempt]))];
    let Some(agent) = step.agent.clone() else { return lines };
    let model = step.model.clone().unwrap_or_else(|| "model not reported".to_owned());
    lines.push((
        "Agent",
        Role::Text,
        dotted(&[agent, model, step.host.as_ref().map_or(String::new(), |host| format!("on {host}"))]),
    ));
    if let Some(took) = step.elapsed(console.now) {
        let spent = [format!("{} tokens", step.spend.token_count()), cost(&step.spend), clock(took)];
        lines.push(("Spent", Role::Text, dotted(&spent)));
    }
    let inputs = step.inputs.iter().map(|input| format!("{:.12} {}", input.sha256, input.name));
    lines.extend(list("Inputs", inputs.collect(), "none"));
    lines
}

fn named(step: &Step) -> String {
    format!("{} ({})", step.role, step.key)
}

fn list(label: &'static str, items: Vec<String>, none: &str) -> [Line; 1] {
    [if items.is_empty() {
        (label, Role::Muted, none.to_owned())
    } else {
        (label, Role::Text, items.join("\n"))
    }]
}
