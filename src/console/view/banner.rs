//! The lines above the preview that say what is wrong or waited for, and what to do about it.

use ratatui::style::Style;

use super::chrome::marked;
use crate::console::actions::{Action, key_of};
use crate::console::glyphs::{self, Mark};
use crate::console::outline::panes::ladder;
use crate::console::outline::tasks::is_asked;
use crate::console::outline::{WAITING, waits_for};
use crate::console::reader::wrap::Row;
use crate::console::state::Console;
use crate::console::state::runs::parked;
use crate::console::theme::Role;
use crate::store::artifacts::Condition;
use crate::store::event::{FailureKind, State};
use crate::store::run::Run;
use crate::store::view::{Step, StepState, owner};
use crate::text::{clock, counted, one_line};

/// A cause can quote an agent at length. All of it is on the Output tab.
const CAUSE_WIDTH: usize = 320;

/// What happened, and what to do.
type Remark = (Mark, String, String);

pub fn rows(console: &Console, width: usize) -> Vec<Row> {
    let theme = &console.theme;
    let mut remarks: Vec<Remark> = Vec::new();
    for problem in console.runs.damage().iter().flat_map(|damage| &damage.0) {
        remarks.push((
            (glyphs::WARNING, Role::Failure),
            problem.headline(),
            format!("Next: {}", problem.next),
        ));
    }
    if let Some(run) = console.runs.current() {
        let of_step = console.step().and_then(|step| about_step(console, step));
        let is_explained = run.view.state == State::Failed
            && console.step().is_some_and(|step| step.state == StepState::Failed);
        remarks.extend(
            about_run(console, run)
                .filter(|_| !is_explained)
                .into_iter()
                .chain(about_limits(console, run))
                .chain(of_step)
                .chain(console.step().and_then(about_citations))
                .chain(about_plan(console, run))
                .chain(about_artifact(console)),
        );
    }
    let mut rows = Vec::new();
    for ((glyph, role), what, next) in remarks {
        rows.extend(marked(theme.span(role, glyph), &what, theme[role], width));
        // No key acts on the past.
        let next = if console.is_in_past() && next.starts_with("Press") { String::new() } else { next };
        rows.extend(marked(" ".into(), &next, Style::new(), width));
    }
    rows.extend((!rows.is_empty()).then(Row::default));
    rows
}

fn about_run(console: &Console, run: &Run) -> Option<Remark> {
    let resume = format!("Press {} to resume; finished steps are kept.", key_of(Action::Resume));
    let said = |what: &str| match &run.view.message {
        Some(message) => format!("{what}: {}", one_line(message, CAUSE_WIDTH)),
        None => format!("{what}."),
    };
    if let Some(asked) = run.open_questions().next().filter(|_| !run.view.was_stopped()) {
        let next = format!("Press {} to answer.", key_of(Action::Inbox));
        // The table says which task a question is about, which leaves the room to the change.
        if let Some(task) = console.task().filter(|_| run.view.tasks.contains_key(owner(&asked.question.key)))
        {
            return is_asked(&run.view, task).then(|| (glyphs::of_run(State::Waiting), next, String::new()));
        }
        return Some((
            glyphs::of_run(State::Waiting),
            one_line(asked.question.headline(), CAUSE_WIDTH),
            next,
        ));
    }
    let what = match run.view.state {
        _ if run.has_runner => return None,
        State::Interrupted => "The run was interrupted.".to_owned(),
        State::Failed => said("The run failed"),
        State::Stopped => said("The run was stopped"),
        State::Paused | State::Waiting => "The run has no runner.".to_owned(),
        State::Running | State::Done => return None,
    };
    Some((glyphs::of_run(run.view.state), what, resume))
}

fn about_limits(console: &Console, run: &Run) -> Vec<Remark> {
    let remark = |(agent, left)| {
        let what = format!("{} is at a usage limit for another {}.", one_line(agent, 40), clock(left));
        (glyphs::of_run(State::Paused), what, String::new())
    };
    parked(&run.view, console.now).map(remark).collect()
}

fn about_step(console: &Console, step: &Step) -> Option<Remark> {
    let mark = glyphs::of_step(step.state);
    let cause = step.failure.as_ref().map(|failure| one_line(&failure.cause, CAUSE_WIDTH));
    match step.state {
        StepState::Failed => {
            let again = if console.offers(Action::Resume) {
                format!("\nPress {} to try again.", key_of(Action::Resume))
            } else {
                String::new()
            };
            Some((
                mark,
                format!("Failed: {}", cause?),
                format!("Next: {}{again}", step.failure.as_ref()?.next),
            ))
        }
        StepState::Running => {
            let stall = step.stall.as_ref()?;
            let quiet = clock(console.now.duration_since(stall.since).try_into().unwrap_or_default());
            let rung: String = ladder(stall.rung).into_iter().map(|(_, piece)| piece).collect();
            Some((
                glyphs::STALLED,
                format!("No progress for {quiet}  {rung}"),
                one_line(&stall.detail, CAUSE_WIDTH),
            ))
        }
        // That is said of the run.
        StepState::Retrying if step.failure.as_ref()?.kind == FailureKind::UsageLimit => None,
        StepState::Retrying => {
            let wait = step.retry_at?.duration_since(console.now).try_into().unwrap_or_default();
            let next = if console.offers(Action::Resume) {
                String::new()
            } else {
                format!("Trying again in {}.", clock(wait))
            };
            Some((mark, format!("Attempt {} failed: {}", step.attempts, cause?), next))
        }
        StepState::Held => {
            let inputs: Vec<&str> = step.inputs.iter().map(|input| input.name.as_str()).collect();
            let what = match &step.agent {
                Some(agent) => format!("Held: {agent} will get this prompt, with {}", inputs.join(", ")),
                None => "Held: this is next".to_owned(),
            };
            let (one, all) = (key_of(Action::Step), key_of(Action::Continue));
            Some((
                mark,
                one_line(&what, CAUSE_WIDTH),
                format!("Press {one} to run one step, or {all} to continue."),
            ))
        }
        _ => None,
    }
}

fn about_citations(step: &Step) -> Option<Remark> {
    let (first, count) = (step.broken_citations().next()?, step.broken_citations().count());
    let what = format!("{}. {first}: {}", counted(count, "broken citation"), first.fault.as_ref()?);
    Some((
        (glyphs::WARNING, Role::Attention),
        one_line(&what, CAUSE_WIDTH),
        format!("Press {} to see what it cites.", key_of(Action::Citations)),
    ))
}

fn about_plan(console: &Console, run: &Run) -> Option<Remark> {
    let why = run.view.plans.get(&console.graph.selected)?.held.as_ref()?;
    if let Some(waits) = waits_for(why) {
        return Some((WAITING, format!("It {}.", one_line(&waits, CAUSE_WIDTH)), String::new()));
    }
    Some((
        (glyphs::SKIPPED, Role::Attention),
        format!("Skipped: {}", one_line(why, CAUSE_WIDTH)),
        String::new(),
    ))
}

fn about_artifact(console: &Console) -> Option<Remark> {
    let (inspection, condition) = console.preview.inspection.as_ref()?;
    let what = match condition.as_ref()? {
        Condition::Intact => return None,
        Condition::Edited { .. } => "was edited by hand",
        Condition::Missing => "is missing",
    };
    Some(((glyphs::WARNING, Role::Attention), format!("{} {what}.", inspection.file.name), String::new()))
}
