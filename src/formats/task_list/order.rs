//! The dependencies of a list that has only an order.

use std::collections::{HashMap, HashSet};

use super::checklist::{Entry, has_phrase};
use super::outline::{Checkbox, Outline, bullet};
use super::{Item, Kind, State};

/// A plain checklist with these in a heading, or opening an item, is a sequence.
const SEQUENCES: &str = "step,steps,phase,stage";

/// Each open task waits for the open one before it. The first builds on the last finished one, whose report it gets.
pub fn chain(items: &mut [Item]) {
    let (mut open, mut finished) = (None, None);
    for Item { row, .. } in items {
        if row.is_to_run() {
            row.deps.extend(open.replace(row.id.clone()).or(finished.take()));
        } else if row.is_finished() {
            finished = Some(row.id.clone());
        }
    }
}

/// For each task, those that it waits for. Tasks run in turn, but for neighbours with `[P]` below one heading.
pub fn of_boxes(outline: &Outline<'_>, kind: &Kind, tasks: &[&Entry<'_>]) -> Vec<Vec<String>> {
    let (mut before, mut beside) = (Vec::<&Entry<'_>>::new(), Vec::<(&Entry<'_>, HashSet<&str>)>::new());
    let mut all = Vec::new();
    for &task in tasks {
        if *kind == Kind::Checklist && !is_in_sequence(outline, task) {
            all.push(Vec::new());
            continue;
        }
        let joins = |(other, _): &(&Entry<'_>, _)| {
            is_parallel(task) && is_parallel(other) && other.found.heading == task.found.heading
        };
        if beside.last().is_some_and(|last| !joins(last)) {
            before = beside.drain(..).map(|(other, _)| other).collect();
        }
        if !task.state.is_to_run() {
            // The first open task gets the report of the last finished one.
            if task.state == State::Finished && before.iter().all(|other| other.state == State::Finished) {
                before = vec![task];
            }
            all.push(Vec::new());
            continue;
        }
        let words = words(task);
        let files: HashSet<&str> = words.iter().copied().filter(|word| is_file(word)).collect();
        let shared =
            beside.iter().filter(|(other, theirs)| !theirs.is_disjoint(&files) || words.contains(&*other.id));
        let deps = before.iter().chain(shared.map(|(other, _)| other)).map(|other| other.id.clone());
        all.push(deps.collect());
        beside.push((task, files));
    }
    all
}

/// Adds each `depends on ID` that names a later task. Gives a note with its line where the list's order forbids that.
pub fn add_stated(tasks: &[&Entry<'_>], deps: &mut [Vec<String>]) -> Vec<(usize, String)> {
    let places: HashMap<&str, usize> = tasks.iter().enumerate().map(|(at, task)| (&*task.id, at)).collect();
    let mut notes = Vec::new();
    for (at, task) in tasks.iter().enumerate().filter(|(_, task)| task.state.is_to_run()) {
        let stated = task
            .title
            .split_once("epends on ")
            .map_or("", |(_, rest)| rest.split([')', ';']).next().unwrap_or(rest));
        let words = stated.split(|c: char| !c.is_alphanumeric()).filter(|word| !["", "and"].contains(word));
        for &later in words.map_while(|id| places.get(id)) {
            if later <= at || !tasks[later].state.is_to_run() {
                continue;
            }
            let (mut pending, mut awaited) = (vec![later], HashSet::new());
            while let Some(next) = pending.pop() {
                pending.extend(deps[next].iter().map(|id| places[&**id]).filter(|dep| awaited.insert(*dep)));
            }
            let id = &tasks[later].id;
            match awaited.contains(&at) {
                true => notes.push((
                    task.found.line + 1,
                    format!("it names {id} as a dependency, but runs first, by the list's order"),
                )),
                false => deps[at].push(id.clone()),
            }
        }
    }
    notes
}

fn is_parallel(task: &Entry<'_>) -> bool {
    task.tags.iter().any(|tag| tag == "P")
}

fn is_in_sequence(outline: &Outline<'_>, task: &Entry<'_>) -> bool {
    let mut opening = task.title.split_whitespace();
    let is_numbered = opening.next().is_some_and(|word| has_phrase(word, SEQUENCES))
        && opening.next().is_some_and(|word| word.starts_with(char::is_numeric));
    is_numbered || task.found.is_ordered || is_below_step(outline, task.found)
}

/// Whether a heading above it is numbered, or names a step or a phase.
pub fn is_below_step(outline: &Outline<'_>, found: &Checkbox<'_>) -> bool {
    let is_counted = |text: &str| bullet(text).is_some_and(|(marker, _)| marker.len() > 1);
    outline
        .path(found.heading)
        .any(|heading| has_phrase(&heading.text, SEQUENCES) || is_counted(&heading.text))
}

fn words<'a>(task: &'a Entry<'_>) -> HashSet<&'a str> {
    let words = [&task.title, &task.details].into_iter().filter(|_| is_parallel(task));
    let words =
        words.flat_map(|text| text.split(|c: char| !c.is_ascii_alphanumeric() && !"/._-".contains(c)));
    words.map(|word| word.trim_start_matches("./").trim_end_matches('.')).collect()
}

/// `src/cart.rs`, `go.mod` or `.gitignore`, but not `1.2` or `e.g`.
fn is_file(word: &str) -> bool {
    let extension = word.rsplit_once('.').map(|(_, extension)| extension);
    extension.is_some_and(|end| end.starts_with(|c: char| c.is_ascii_alphabetic()) && !end.contains('/'))
        && !["e.g", "i.e"].contains(&word)
        || word.ends_with("Makefile")
        || word.ends_with("Dockerfile")
}
