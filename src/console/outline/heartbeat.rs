//! An autodev run in the order of a morning's questions: what needs me, what is going on, what landed, what is left.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use super::tasks::{self, is_asked, is_busy};
use super::{Entry, Outline};
use crate::console::glyphs::{self, Mark};
use crate::console::theme::Role;
use crate::flows::autodev::facts::{HeartbeatSettings, Tick};
use crate::store::fact::{Fact, Plan, TaskState};
use crate::store::view::View;

/// How many plans are listed, of the queue, of those that wait and of those skipped. The rest are counted.
const LISTED: usize = 200;
pub const WAITING: Mark = (glyphs::PENDING, Role::Muted);

pub fn outline(view: &View) -> Outline {
    let mut entries = tasks::entries(view);
    entries.reverse();
    entries.sort_by_cached_key(|entry| match &entry.task {
        Some(task) if is_asked(view, task) => 0,
        Some(task) if is_busy(task) => 1,
        Some(task) if matches!(task.state, TaskState::Landed | TaskState::Done) => 2,
        _ => 3,
    });
    entries.splice(..0, tasks::base_gates(view));
    // A plan names its task only from the scan after the tick. Until then, their title joins them.
    let this_tick = view.facts.values().rev().take_while(|fact| fact.get::<Tick>().is_none());
    let mut taken: HashSet<&str> = this_tick
        .filter_map(|fact| if let Fact::Task(task) = fact { Some(task.title.as_str()) } else { None })
        .collect();
    let mut is_taken =
        |plan: &Plan| plan.held.is_none() && plan.title.as_deref().is_some_and(|title| taken.remove(title));
    let skipped_tasks = view.tasks.values().filter(|task| task.state == TaskState::Skipped);
    let skipped_titles: HashSet<&String> = skipped_tasks.map(|task| &task.title).collect();
    let has_row = |plan: &Plan| {
        plan.task.is_some()
            || plan.held.is_some() && plan.title.as_ref().is_some_and(|title| skipped_titles.contains(title))
    };
    let open = view.plans.values().filter(|plan| !plan.finished && !is_taken(plan) && !has_row(plan));
    let (mut queue, skipped): (Vec<&Plan>, Vec<&Plan>) = open.partition(|plan| plan.held.is_none());
    let (waiting, skipped): (Vec<&Plan>, Vec<&Plan>) =
        skipped.into_iter().partition(|plan| plan.held.as_deref().and_then(waits_for).is_some());
    queue.sort_by_key(|plan| (plan.priority, plan.file.rsplit('/').next()));
    entries.extend(listed(&queue, (glyphs::PENDING, Role::Muted), "queued"));
    entries.extend(listed(&waiting, WAITING, "waiting"));
    entries.extend(listed(&skipped, (glyphs::SKIPPED, Role::Muted), "skipped"));
    let checks = tasks::other_steps(view).map(|step| tasks::of_step(step, "")).collect();
    entries.extend(Entry::folder("other steps", checks));

    let finished = view.plans.values().filter(|plan| plan.finished).count();
    let counts = vec![
        (queue.len(), Role::Text, "queued"),
        (waiting.len(), Role::Text, "waiting"),
        (skipped.len(), Role::Muted, "skipped"),
        (finished, Role::Muted, "finished in all"),
    ];
    tasks::table("Plans", entries, tasks::tally(view, counts))
}

/// `waits for NAME`, if all that holds a plan is an unfinished dependency. Logs record only the reason's words.
pub fn waits_for(reason: &str) -> Option<String> {
    let (name, rest) = reason.strip_prefix("it depends on `")?.split_once("`, which is not finished")?;
    Some(match rest.strip_prefix(": ") {
        Some(why) => format!("waits for {name}, which is skipped: {why}"),
        None => format!("waits for {name}"),
    })
}

fn listed(plans: &[&Plan], mark: Mark, fate: &str) -> Vec<Entry> {
    let entry = |plan: &&Plan| {
        let priority = plan.priority.map(|priority| format!(", P{priority}")).unwrap_or_default();
        let held = |why: &String| waits_for(why).unwrap_or_else(|| format!("{fate}: {why}"));
        let why = plan.held.as_ref().map_or_else(|| format!("{fate}{priority}"), held);
        let name = plan.title.as_deref().or(plan.file.rsplit('/').next()).unwrap_or_default();
        Entry { mark: Some(mark), ..Entry::file(&plan.file, name, &why) }
    };
    let rest = plans.len().checked_sub(LISTED).filter(|rest| *rest > 0).map(|rest| Entry {
        mark: Some(mark),
        ..Entry::file(&format!("more {fate}"), &format!("{rest} more"), fate)
    });
    plans.iter().take(LISTED).map(entry).chain(rest).collect()
}

/// How long until the next tick, while a heartbeat sleeps.
pub fn countdown(view: &View, now: Timestamp) -> Option<Duration> {
    let (_, until) = view.sleeps.last().filter(|_| HeartbeatSettings::of(view).is_some() && !view.closed)?;
    Some(until.duration_since(now).try_into().unwrap_or_default())
}
