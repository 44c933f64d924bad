//! Lists in which a checkbox is a task: a `TODO.md`, spec-kit, Kiro and OpenSpec. A nested box with an id is a
//! task too, and one without is a step of the task above it.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::closed::in_context;
use super::outline::{Checkbox, Outline, Role, bullet};
use super::recognise::is_check;
use super::{Item, Kind, Reading, State, check_count, labelled, order};
use crate::formats::task_table::Row;
use crate::problem::Problem;
use crate::text::{clip, one_line};

/// Boxes below these say when the work is done, or are no work at all.
const CRITERIA: &str =
    "criteria,definition of done,done when,done condition,validation checklist,open questions,non goals";
/// Of the prose around a task, from each heading.
const MOST_CONTEXT: usize = 2_000;

/// A box that is a task, or a group of them.
pub struct Entry<'a> {
    pub found: &'a Checkbox<'a>,
    pub id: String,
    /// Spec-kit's `[P]` and `[US1]`.
    pub tags: Vec<String>,
    pub title: String,
    pub details: String,
    pub state: State,
    steps: Vec<&'a Checkbox<'a>>,
    parent: Option<usize>,
    children: Vec<usize>,
}

pub fn read(outline: &Outline<'_>, kind: &Kind) -> Result<Reading, Problem> {
    let mut reading = Reading::default();
    let mut entries = entries(outline, kind, &mut reading.findings.passed_over);
    let is_group = settle_groups(&mut entries);
    let tasks: Vec<usize> = (0..entries.len()).filter(|&at| !is_group[at]).collect();
    // Ordering takes the square of the count.
    check_count(
        tasks
            .iter()
            .map(|&at| &entries[at])
            .filter(|entry| entry.state != State::Finished)
            .map(|entry| entry.found.line + 1),
    )?;
    let ordered: Vec<&Entry<'_>> = tasks.iter().map(|&at| &entries[at]).collect();
    let mut deps = order::of_boxes(outline, kind, &ordered);
    if *kind == Kind::SpecKit {
        reading.findings.passed_over.extend(order::add_stated(&ordered, &mut deps));
    }
    let names = names(outline, kind);
    let letter = if *kind == Kind::SpecKit { "X" } else { "x" };
    for (at, deps) in tasks.into_iter().zip(deps) {
        let entry = &entries[at];
        let (mut remarks, mut edits) = (String::new(), Vec::new());
        if entry.state.is_to_run() {
            let steps = [at].into_iter().chain(closed_with(&entries, at)).flat_map(|at| {
                let steps = entries[at].steps.iter().copied().filter(|step| step.state(true).is_to_run());
                steps.chain([entries[at].found])
            });
            edits = steps.map(|found| found.tick(letter)).collect();
            remarks = self::remarks(outline, &entries, at);
        }
        let row = Row {
            id: entry.id.clone(),
            name: names.get(&entry.found.line).cloned(),
            line: entry.found.line + 1,
            task: entry.title.clone(),
            details: entry.details.clone(),
            remarks,
            deps,
            ..entry.state.row()
        };
        reading.items.push(Item { row, edits });
    }
    let mut is_task = vec![false; outline.lines.len()];
    entries.iter().for_each(|entry| is_task[entry.found.line..entry.found.end].fill(true));
    reading.findings.passed_over.extend(outline.stray_headings(&is_task));
    reading.overview = outline.text((0..is_task.len()).filter(|&line| !is_task[line]));
    Ok(reading)
}

fn entries<'a>(
    outline: &'a Outline<'a>,
    kind: &Kind,
    passed_over: &mut Vec<(usize, String)>,
) -> Vec<Entry<'a>> {
    let (mut entries, mut by_id) = (Vec::<Entry<'a>>::new(), HashMap::<String, (usize, usize)>::new());
    let numbered: HashSet<Option<usize>> = outline
        .boxes
        .iter()
        .filter(|found| split_id(found.text, kind).is_some())
        .map(|found| found.heading)
        .collect();
    // Where tasks have numbers, a box with none is one only among them or below a heading that is a part of the plan.
    let is_in_plan = |found: &Checkbox<'_>| {
        let is_below_tasks = || {
            outline
                .path(found.heading)
                .take(1)
                .any(|heading| heading.level > 1 && has_phrase(&heading.text, "tasks,todo,bugs"))
        };
        numbered.is_empty()
            || numbered.contains(&found.heading)
            || !is_check(outline, found) && (order::is_below_step(outline, found) || is_below_tasks())
    };
    // For each box, the entry that it is or is a step of.
    let mut owners: Vec<Option<usize>> = Vec::new();
    for (position, found) in outline.boxes.iter().enumerate() {
        let (owner, own_id) = (found.parent.and_then(|parent| owners[parent]), split_id(found.text, kind));
        let is_open = found.state(false).is_to_run();
        let is_task = match owner {
            _ if own_id.is_some() => true,
            _ if found.text.is_empty() => false,
            Some(owner) => *kind == Kind::Checklist && entries[owner].state == State::Finished,
            None => *kind != Kind::SpecKit && !is_criterion(outline, found) && is_in_plan(found),
        };
        if !is_task {
            let why = match owner {
                Some(owner) if entries[owner].state != State::Finished => None,
                Some(_) => Some("it is a step of a finished task"),
                None if is_criterion(outline, found) => Some("it is taken for a criterion or a note"),
                None if *kind == Kind::SpecKit => Some("it has no id such as `T001`"),
                None => Some("it has no number such as `2.1`, and stands apart from those that have"),
            };
            let why = why.filter(|_| is_open && !found.text.is_empty());
            passed_over.extend(why.map(|why| (found.line + 1, format!("the box is left alone: {why}"))));
            owner.into_iter().for_each(|owner| entries[owner].steps.push(found));
            owners.push(owner);
            continue;
        }
        let (id, text) = own_id.unwrap_or_else(|| match kind {
            Kind::Checklist => ((position + 1).to_string(), found.text),
            _ => (format!("item-{}", position + 1), found.text),
        });
        // Kiro's sub-tasks may stand flush left.
        let by_number = id.rsplit_once('.').and_then(|(outer, _)| by_id.get(outer)).map(|(at, _)| *at);
        let parent = owner.or(by_number);
        let (latest, count) = by_id.entry(id.clone()).or_default();
        (*latest, *count) = (entries.len(), *count + 1);
        let id = if *count == 1 { id } else { format!("{id}-{count}") };
        let (tags, text) = if *kind == Kind::SpecKit { split_tags(text) } else { (Vec::new(), text) };
        let (title, details) = words(outline, position, text, kind);
        let state = in_context(
            found.state(*kind == Kind::Kiro),
            [&title, found.text],
            outline.path(found.heading),
            kind,
        );
        let state = match (state, parent.map(|parent| &entries[parent])) {
            (
                State::Open | State::Begun,
                Some(outer @ Entry { state: State::LeftOut(_) | State::Unclear(_), .. }),
            ) => State::LeftOut(format!("it is a part of task {}, which is not run", outer.id)),
            (state, _) => state,
        };
        let at = entries.len();
        parent.into_iter().for_each(|parent| entries[parent].children.push(at));
        owners.push(Some(at));
        entries.push(Entry {
            found,
            id,
            tags,
            title,
            details,
            state,
            steps: Vec::new(),
            parent,
            children: Vec::new(),
        });
    }
    entries
}

/// Its title, which may wrap, and what follows up to its first sub-task.
fn words(outline: &Outline<'_>, position: usize, text: &str, kind: &Kind) -> (String, String) {
    let found = &outline.boxes[position];
    let mut nested = outline.boxes[position + 1..].iter().take_while(|inner| inner.line < found.end);
    let end = nested.find(|inner| split_id(inner.text, kind).is_some()).map_or(found.end, |inner| inner.line);
    let wrapped = outline.lines[found.line + 1..end]
        .iter()
        .map(|line| (line.role, line.text.trim_start()))
        .take_while(|(role, text)| {
            let is_block = bullet(text).is_some()
                || ["```", "~~~", "**", "_", "|", ">"].iter().any(|mark| text.starts_with(mark));
            *role == Role::Item && !text.is_empty() && !is_block
        });
    let title: Vec<&str> = [text].into_iter().chain(wrapped.map(|(_, text)| text)).collect();
    let details = outline.text(found.line + title.len()..end);
    (title.join(" ").trim().to_owned(), if details.is_empty() { details } else { format!("\n\n{details}") })
}

/// Which entries are only the heading of open sub-tasks. One whose sub-tasks are all ticked is a task itself.
fn settle_groups(entries: &mut [Entry<'_>]) -> Vec<bool> {
    let mut is_group = vec![false; entries.len()];
    for at in (0..entries.len()).rev() {
        let has = |holds: fn(&State) -> bool| {
            entries[at].children.iter().any(|&child| holds(&entries[child].state))
        };
        if entries[at].children.is_empty() || !entries[at].state.is_to_run() {
            continue;
        } else if has(|state| state.is_to_run() || matches!(state, State::Unclear(_))) {
            is_group[at] = true;
        } else if has(|state| *state == State::Finished) {
            entries[at].state = State::Begun;
        } else {
            entries[at].state = State::LeftOut("all of its sub-tasks are left out".to_owned());
        }
    }
    is_group
}

/// The groups of which this entry is the last open part.
fn closed_with(entries: &[Entry<'_>], mut at: usize) -> Vec<usize> {
    let mut groups = Vec::new();
    while let Some(parent) = entries[at].parent.filter(|&parent| entries[parent].state.is_to_run()) {
        let is_settled = |&child: &usize| {
            child == at || matches!(entries[child].state, State::Finished | State::LeftOut(_))
        };
        if !entries[parent].children.iter().all(is_settled) {
            break;
        }
        groups.push(parent);
        at = parent;
    }
    groups
}

/// What the list says around the task: its steps' progress, its group and its headings with their prose.
fn remarks(outline: &Outline<'_>, entries: &[Entry<'_>], at: usize) -> String {
    let entry = &entries[at];
    let parts = entry.children.iter().map(|&child| entries[child].found);
    let mut remarks = step_remarks(&entry.steps.iter().copied().chain(parts).collect::<Vec<_>>());
    let stories: Vec<&str> = entry.tags.iter().map(String::as_str).filter(|tag| *tag != "P").collect();
    remarks += &labelled("Its tags", &stories.join(", "));
    if let Some(outer) = entry.parent.map(|parent| &entries[parent]) {
        remarks +=
            &labelled("It is a part of", &clip(&format!("{}{}", outer.title, outer.details), MOST_CONTEXT));
    }
    let mut part = at;
    while let Some(group) = entries[part].parent.filter(|&group| is_last_open(entries, group, part)) {
        if part == at {
            remarks +=
                "\n\nIt is the last open part of that, so also do what that asks and no other part covers.";
        }
        // They are ticked with this task.
        let steps = entries[group].steps.iter().filter(|step| step.state(true).is_to_run());
        remarks += &labelled(
            "Also see to these steps of its group",
            &steps.map(|step| format!("- {}\n", step.text)).collect::<String>(),
        );
        part = group;
    }
    remarks += &labelled("It is listed below", &one_line(entry.found.label.unwrap_or_default(), 200));
    for heading in outline.path(entry.found.heading).filter(|heading| heading.level > 1) {
        let own = (heading.line + 1..outline.lines.len())
            .take_while(|&line| outline.lines[line].role != Role::Heading);
        let is_prose = |&line: &usize| {
            matches!(outline.lines[line].role, Role::Prose | Role::Code) && outline.lines[line].text != "---"
        };
        let prose = outline.text(own.take(500).filter(is_prose));
        remarks += &labelled("It stands under", &format!("{}\n{}", heading.text, clip(&prose, MOST_CONTEXT)));
    }
    remarks
}

fn is_last_open(entries: &[Entry<'_>], group: usize, part: usize) -> bool {
    let is_open = |at: &&usize| entries[**at].state.is_to_run();
    is_open(&&group) && entries[group].children.iter().rfind(is_open) == Some(&part)
}

/// A task's own text shows its steps without their boxes.
pub fn step_remarks(steps: &[&Checkbox<'_>]) -> String {
    let list = |holds: fn(State) -> bool| -> String {
        steps.iter().filter(|step| holds(step.state(true))).map(|step| format!("- {}\n", step.text)).collect()
    };
    labelled("These of its steps are ticked already", &list(|state| state == State::Finished))
        + &labelled(
            "These of its steps are not to be done",
            &list(|state| matches!(state, State::LeftOut(_) | State::Unclear(_))),
        )
}

/// By line, the name of each box: its first words, which outlast a renumbering. Where two share those, the id or the
/// heading tells them apart.
fn names(outline: &Outline<'_>, kind: &Kind) -> HashMap<usize, String> {
    let first_words = |found: &Checkbox<'_>| {
        one_line(split_id(found.text, kind).map_or(found.text, |(_, text)| text), 60).replace('/', " ")
    };
    let mut names: Vec<String> = outline.boxes.iter().map(first_words).collect();
    for is_last_resort in [false, true] {
        let mut bearers = HashMap::<String, Vec<usize>>::new();
        names.iter().enumerate().for_each(|(at, name)| bearers.entry(name.clone()).or_default().push(at));
        for (nth, at) in bearers.into_values().filter(|all| all.len() > 1).flat_map(|all| (1..).zip(all)) {
            let found = &outline.boxes[at];
            let heading = || outline.path(found.heading).next().map(|heading| one_line(&heading.text, 40));
            let mark =
                split_id(found.text, kind).map(|(id, _)| id).or_else(heading).filter(|_| !is_last_resort);
            names[at] += &format!(" ({})", mark.unwrap_or(format!("{nth}")).replace('/', " "));
        }
    }
    outline.boxes.iter().map(|found| found.line).zip(names).collect()
}

/// `T001` or `2.1`, also in bold or brackets, and the text after it.
pub fn split_id<'a>(text: &'a str, kind: &Kind) -> Option<(String, &'a str)> {
    fn pattern(id: &str) -> Regex {
        let source = format!(
            r"^(~~)?(\*\*|\[)?({id})[.:]?(\*\*|\]|\\?\*)?:?(?:[ \t\u{{a0}}\u{{3000}}]+(?:[-–—] )?|$)"
        );
        Regex::new(&source).expect("the pattern is fixed")
    }
    static LETTERED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"T-?[0-9]{1,5}(?:[.-][0-9]{1,3}){0,3}(?:[.-]?[A-Za-z][0-9]?)?"));
    static NUMBERED: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"[0-9]{1,4}[a-z]?(?:(?:\.[0-9]{1,4}[a-z]?){1,5}|\.)"));
    let found = match kind {
        Kind::SpecKit => LETTERED.captures(text)?,
        Kind::Kiro | Kind::OpenSpec => NUMBERED.captures(text)?,
        _ => return None,
    };
    // Emphasis that closes later in the title needs its opening, so the id stays in it.
    let is_cut = found.get(1).is_some() || found.get(2).is_some() && found.get(4).is_none();
    Some((found[3].trim_end_matches('.').to_owned(), if is_cut { text } else { &text[found[0].len()..] }))
}

fn split_tags(mut text: &str) -> (Vec<String>, &str) {
    let mut tags = Vec::new();
    while let Some((tag, rest)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        if tag.len() > 20 || rest.starts_with('(') || rest.trim().is_empty() {
            break;
        }
        tags.push(tag.to_owned());
        text = rest.trim_start();
    }
    (tags, text)
}

pub fn is_criterion(outline: &Outline<'_>, found: &Checkbox<'_>) -> bool {
    let headings =
        outline.path(found.heading).filter(|heading| heading.level > 1).map(|heading| &*heading.text);
    headings.chain(found.label).any(|text| {
        has_phrase(text, CRITERIA)
            || text.trim_matches(|c: char| !c.is_alphabetic()).eq_ignore_ascii_case("acceptance")
    })
}

/// Whether the start of `text` has one of the `phrases` as whole words, however they are joined.
pub fn has_phrase(text: &str, phrases: &str) -> bool {
    let text = text[..text.floor_char_boundary(200)].to_lowercase();
    let words: Vec<&str> = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect();
    let text = format!(" {} ", words.join(" "));
    phrases.split(',').any(|phrase| text.contains(&format!(" {phrase} ")))
}
