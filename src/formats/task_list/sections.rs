//! A ralphex plan: a task is a section such as `### Task 2: Title`, and its boxes are its steps.

use std::collections::HashMap;

use super::checklist::{has_phrase, is_criterion, split_id, step_remarks};
use super::closed::in_context;
use super::outline::{Checkbox, Heading, Outline, Role, bullet};
use super::{Item, Kind, Reading, State, order};
use crate::formats::task_table::Row;
use crate::formats::task_table::cells::code;

pub fn holds(outline: &Outline<'_>, found: &Checkbox<'_>) -> bool {
    outline.path(found.heading).any(|heading| task_of(heading).is_some())
}

/// How many tasks have a box in their heading.
pub fn boxed_tasks(outline: &Outline<'_>) -> usize {
    outline.headings.iter().filter(|heading| heading.checkbox.is_some() && task_of(heading).is_some()).count()
}

pub fn read(outline: &Outline<'_>) -> Reading {
    let (mut reading, mut is_task) = (Reading::default(), vec![false; outline.lines.len()]);
    let (commands, mut counts) = (commands(outline), HashMap::<String, usize>::new());
    for (at, heading) in outline.headings.iter().enumerate() {
        let Some((id, title)) = task_of(heading).filter(|_| !is_task[heading.line]) else { continue };
        let lines = outline.section(at);
        let steps = steps(outline, at);
        // A box in the heading speaks for the whole task.
        let deciding = match &heading.checkbox {
            Some(own) => vec![own],
            None => {
                let is_in_play = |step: &&Checkbox<'_>| {
                    outline
                        .path(step.heading)
                        .take_while(|above| above.line > heading.line)
                        .flat_map(|above| &above.checkbox)
                        .all(|above| above.state(false).is_to_run())
                };
                steps.iter().copied().filter(is_in_play).collect()
            }
        };
        let states: Vec<State> = deciding.iter().map(|found| found.state(false)).collect();
        let first = |holds: fn(&State) -> bool| states.iter().find(|state| holds(state)).cloned();
        let state = first(State::is_to_run)
            .or_else(|| first(|state| *state == State::Finished))
            .or_else(|| first(|state| matches!(state, State::Unclear(_))))
            .or_else(|| first(|_| true))
            .unwrap_or_else(|| State::LeftOut("it has no checkbox".to_owned()));
        let state = in_context(state, [title; 2], outline.path(heading.parent), &Kind::Ralphex);
        is_task[heading.line..lines.end].fill(true);
        // Some plans count from 1 again in each phase.
        let count = *counts.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1);
        let row = Row {
            id: if count == 1 { id } else { format!("{id}-{count}") },
            line: heading.line + 1,
            task: title.to_owned(),
            details: format!("\n\n{}", outline.text(lines)),
            remarks: step_remarks(&steps),
            commands: if state.is_to_run() { commands.clone() } else { Vec::new() },
            ..state.row()
        };
        let boxes =
            steps.iter().copied().filter(|step| !is_below_closed_box(outline, step)).chain(&heading.checkbox);
        let edits = boxes.filter(|found| found.state(false).is_to_run()).map(|found| found.tick("x"));
        reading.items.push(Item { row, edits: edits.collect() });
    }
    order::chain(&mut reading.items);
    let left_alone = |found: &Checkbox<'_>| {
        let why = match is_task[found.line] {
            true => {
                is_below_closed_box(outline, found).then_some("the box in a heading above it is not open")?
            }
            false if is_criterion(outline, found) => return None,
            false => "it is in no section such as `### Task 1:`",
        };
        found.state(false).is_to_run().then(|| (found.line + 1, format!("the box is left alone: {why}")))
    };
    reading.findings.passed_over = outline
        .every_box()
        .filter(|found| is_task[found.line] || matches!(outline.lines[found.line].role, Role::Box(_)))
        .filter_map(left_alone)
        .collect();
    reading.findings.passed_over.extend(outline.stray_headings(&is_task));
    reading.overview = outline.text((0..is_task.len()).filter(|&line| !is_task[line]));
    reading
}

/// The boxes in a heading's section, also those in its subheadings.
fn steps<'a>(outline: &'a Outline<'a>, at: usize) -> Vec<&'a Checkbox<'a>> {
    let lines = outline.section(at);
    let box_at = |line: usize| {
        if let Role::Box(at) = outline.lines[line].role { Some(&outline.boxes[at]) } else { None }
    };
    let inner = outline.headings[at + 1..].iter().take_while(|inner| lines.contains(&inner.line));
    lines.clone().filter_map(box_at).chain(inner.flat_map(|inner| &inner.checkbox)).collect()
}

fn is_below_closed_box(outline: &Outline<'_>, found: &Checkbox<'_>) -> bool {
    outline
        .path(found.heading)
        .flat_map(|heading| &heading.checkbox)
        .any(|above| !above.state(false).is_to_run())
}

/// The id and title of `Task 2a: Title` or `Iteration 3`, and of `T001: Title`, as some spec-kit lists have it.
fn task_of<'a>(heading: &Heading<'a>) -> Option<(String, &'a str)> {
    let text = Some(heading.markdown.trim_matches('*')).filter(|_| heading.level > 1)?;
    let numbered = || {
        let (word, rest) = text.split_once(' ')?;
        let (id, title) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '.').unwrap_or(rest.len()));
        let is_task =
            ["task", "iteration"].contains(&&*word.to_lowercase()) && id.starts_with(char::is_numeric);
        is_task.then(|| {
            (
                id.trim_end_matches('.').to_owned(),
                title.trim_start_matches("**:").trim_start_matches([':', '：', '-', '–', '—', ' ']),
            )
        })
    };
    let (id, title) = numbered().or_else(|| split_id(text, &Kind::SpecKit))?;
    Some((id, if title.is_empty() { text } else { title }))
}

/// Those under `Validation Commands`: each bullet that is a command, after a label or not, and each code block.
fn commands(outline: &Outline<'_>) -> Vec<String> {
    let is_it = |heading: &Heading<'_>| {
        has_phrase(&heading.text, "validation commands")
            && outline.path(heading.parent).all(|outer| task_of(outer).is_none())
            && task_of(heading).is_none()
    };
    let Some(heading) = outline.headings.iter().find(|heading| is_it(heading)) else { return Vec::new() };
    let (mut commands, mut block) = (Vec::new(), None::<Vec<&str>>);
    for line in outline.lines[heading.line + 1..].iter().take_while(|line| line.role != Role::Heading) {
        let text = line.text.trim_start();
        if line.role == Role::Code && (text.starts_with("```") || text.starts_with("~~~")) {
            match block.take().as_deref() {
                None => block = Some(Vec::new()),
                Some([]) => {}
                Some([only]) => commands.push((*only).to_owned()),
                Some(lines) => commands.push(format!("set -e\n{}", lines.join("\n"))),
            }
        } else if let Some(block) = &mut block {
            block.extend((!text.is_empty() && !text.starts_with('#')).then(|| text.trim_start_matches("$ ")));
        } else if let Some((_, text)) = bullet(text).filter(|_| line.role == Role::Prose) {
            let span = text.find('`').zip(text.rfind('`'));
            let span = span
                .filter(|(from, _)| *from == 0 || text[..*from].trim_end_matches([' ', '*']).ends_with(':'));
            commands.extend(span.and_then(|(from, to)| code(&text[from..=to])));
        }
    }
    commands
}
