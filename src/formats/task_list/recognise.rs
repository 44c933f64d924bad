//! Tells which kind of list a file is, or that it is a table of tasks or prose.

use std::path::Path;

use super::checklist::{self, has_phrase, is_criterion};
use super::outline::{Checkbox, Outline, Role, bullet, has_boxes};
use super::{Kind, beads, json, ralph, sections, taskmaster};
use crate::formats::source::Source;
use crate::formats::task_table;
use crate::problem::{Problem, Result};

const LIST_NAMES: &str = "todo,todos,to do,tasks,backlog,checklist,fix plan";
/// In a file of another name, boxes below such a heading are tasks however much prose there is.
const TASK_HEADINGS: &str = "tasks,task list,todo,todos,to do,backlog";
/// The same, but not in the file's title.
const STEP_HEADINGS: &str = "steps,phase,implementation";
/// Plans in prose have boxes below these too.
const CHECK_HEADINGS: &str = "verification,verify,validation,test plan,testing,checks,requirements,prerequisites,goals,\
    review,next steps,follow up,follow ups,future";

/// `None` for a table of tasks or for prose. `place` is where the file lies.
pub fn kind_of(source: &Source, place: &Path) -> Result<Option<Kind>> {
    let kind =
        if is_json(place) { of_json(&source.text, place).map(Some) } else { of_markdown(source, place) };
    kind.map_err(|problem| problem.in_file(&source.path).into())
}

pub fn is_json(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    extension == "json" || extension == "jsonl"
}

pub fn is_named_as_list(path: &Path) -> bool {
    has_phrase(&path.file_stem().unwrap_or_default().to_string_lossy(), LIST_NAMES)
}

/// The line of the first open box, for a file that is no list.
pub fn boxes_left_alone(source: &Source) -> Option<usize> {
    let outline = has_boxes(&source.text).then(|| Outline::of(&source.text))?.ok()?;
    let is_open = |found: &&Checkbox<'_>| found.state(false).is_to_run() && !is_criterion(&outline, found);
    outline.every_box().filter(is_open).map(|found| found.line + 1).min()
}

fn of_json(text: &str, place: &Path) -> Result<Kind, Problem> {
    if place.extension().is_some_and(|end| end.eq_ignore_ascii_case("jsonl")) || beads::is_issue(text) {
        return Ok(Kind::Beads);
    }
    let document = json::Document::new(text);
    let root = document.root()?;
    if ralph::stories(&root).is_some() {
        return Ok(Kind::Ralph);
    }
    let tag = taskmaster::tag(&root, place)?;
    Ok(Kind::Taskmaster { tag })
}

fn of_markdown(source: &Source, place: &Path) -> Result<Option<Kind>, Problem> {
    let is_named = is_named_as_list(place);
    let table_rows = || task_table::parse(source).ok().map(|tasks| tasks.rows.len());
    if !has_boxes(&source.text) {
        let is_ticked =
            |line: &str| bullet(line).is_some_and(|(_, text)| text.starts_with('✅') || text.ends_with('✅'));
        // The planner would have the ticked ones done again.
        return match source.text.lines().position(is_ticked).filter(|_| is_named && table_rows() == Some(0)) {
            Some(at) => {
                let cause =
                    "this item is ticked, but none has a box, so it is not clear which are open tasks";
                Err(Problem::new(cause, "put `[ ]` after the dash of each open task").at_line(at + 1))
            }
            None => Ok(None),
        };
    }
    let outline = match Outline::of(&source.text) {
        Ok(outline) => outline,
        Err(problem) if table_rows() == Some(0) => return Err(problem),
        Err(_) => return Ok(None),
    };
    let Some(kind) = of_outline(&outline, place) else { return Ok(None) };
    // A tool's list may come with a table that sums it up.
    let is_tools = kind == Kind::SpecKit || is_named && kind != Kind::Checklist;
    let is_list = match table_rows() {
        Some(0) => true,
        Some(rows) => is_tools && (outline.boxes.len() > rows || sections::boxed_tasks(&outline) >= rows),
        None => is_tools,
    };
    Ok(is_list.then_some(kind))
}

fn of_outline(outline: &Outline<'_>, place: &Path) -> Option<Kind> {
    let is_candidate = |found: &&Checkbox<'_>| found.parent.is_none() && !is_criterion(outline, found);
    let outer: Vec<&Checkbox<'_>> = outline.boxes.iter().filter(is_candidate).collect();
    let count = |holds: &dyn Fn(&Checkbox<'_>) -> bool| outer.iter().filter(|found| holds(found)).count();
    let has_id = |kind: Kind| move |found: &Checkbox<'_>| checklist::split_id(found.text, &kind).is_some();
    let in_section = |found: &Checkbox<'_>| sections::holds(outline, found);
    let lies_in = |folder: &str| place.iter().any(|part| part == folder);
    let is_meant = || is_named_as_list(place) && !outer.is_empty() || is_mostly_tasks(outline, &outer);
    // Checks after the tasks, and criteria within them, may outnumber the tasks themselves.
    let mostly = |kind: Kind| {
        let has_id = has_id(kind);
        let with_id = count(&has_id);
        with_id > count(&|found| !has_id(found) && (with_id < 2 || !is_check(outline, found)))
    };
    let in_sections = sections::boxed_tasks(outline)
        + outline.boxes.iter().filter(|found| found.parent.is_none() && in_section(found)).count();
    if mostly(Kind::SpecKit) {
        Some(Kind::SpecKit)
    } else if in_sections > 0
        && !(is_named_as_list(place) && count(&|found| !in_section(found)) > in_sections)
    {
        Some(Kind::Ralphex)
    } else if mostly(Kind::Kiro) && (is_meant() || !outer.iter().all(|found| is_check(outline, found))) {
        let is_whole = |found: &&Checkbox<'_>| {
            checklist::split_id(found.text, &Kind::Kiro).is_some_and(|(id, _)| !id.contains('.'))
        };
        let is_kiro = lies_in(".kiro") || !lies_in("openspec") && outer.iter().any(is_whole);
        Some(if is_kiro { Kind::Kiro } else { Kind::OpenSpec })
    } else {
        is_meant().then_some(if lies_in("openspec") { Kind::OpenSpec } else { Kind::Checklist })
    }
}

pub fn is_check(outline: &Outline<'_>, found: &Checkbox<'_>) -> bool {
    let heading = outline.path(found.heading).next().filter(|heading| heading.level > 1);
    heading
        .map(|heading| &*heading.text)
        .into_iter()
        .chain(found.label)
        .any(|text| has_phrase(text, CHECK_HEADINGS))
}

/// Whether boxes with no ids are the file's tasks, or only a part of its prose.
fn is_mostly_tasks(outline: &Outline<'_>, outer: &[&Checkbox<'_>]) -> bool {
    let tasks: Vec<_> = outer.iter().filter(|found| !is_check(outline, found)).collect();
    let is_announced = tasks.iter().any(|found| {
        found.label.is_some_and(|label| has_phrase(label, TASK_HEADINGS))
            || outline.path(found.heading).any(|heading| {
                has_phrase(&heading.text, TASK_HEADINGS)
                    || heading.level > 1 && has_phrase(&heading.text, STEP_HEADINGS)
            })
    });
    let prose = outline
        .lines
        .iter()
        .filter(|line| line.role == Role::Prose && line.text.contains(char::is_alphanumeric));
    // A paragraph may be one long line.
    is_announced || tasks.len() > 2 * prose.map(|line| line.text.len().div_ceil(100)).sum::<usize>()
}
