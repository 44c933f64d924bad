//! A run's events in words, one line each.

use jiff::Timestamp;

use crate::flows;
use crate::store::event::{Event, FailureKind, Record, StepKind};
use crate::store::fact::{Fact, GateState, Task, TaskState};
use crate::store::view::{Spend, View, word};
use crate::text::{clock, counted, dollars, inert, one_line};

/// A mark and the words after it. `view` is the one after `record`. Bookkeeping gets none.
pub fn words(record: &Record, view: &View) -> Option<(String, String)> {
    let until = |time: Timestamp| {
        clock(time.duration_since(record.at).round(jiff::Unit::Second).unwrap_or_default().unsigned_abs())
    };
    let text = match &record.event {
        Event::Created { workflow, title, .. } => format!("· {workflow}: {title}"),
        Event::Opened { isolation } => format!("· runner started, isolation {}", word(isolation)),
        Event::Held(step) => format!("‖ {} is held", step_name(&step.key, &step.role)),
        Event::Started(step) if step.kind == StepKind::Compound => return None,
        Event::Started(step) if step.kind == StepKind::Shell => {
            format!("● {}", step_name(&step.key, &step.role))
        }
        Event::Skipped { key } => format!("– {key} is skipped"),
        Event::Started(step) => {
            let model = step.model.as_ref().filter(|model| **model != step.agent);
            let model = model.map_or(String::new(), |model| format!(" ({model})"));
            let attempt =
                if step.attempt > 1 { format!(", attempt {}", step.attempt) } else { String::new() };
            format!("● {} on {}{model}{attempt}", step_name(&step.key, &step.role), step.agent)
        }
        Event::Stalled { key, stall: Some(stall) } => {
            format!("! {key} {}: {}", word(stall.rung), stall.detail)
        }
        Event::Stalled { key, stall: None } => format!("● {key} is no longer counted as stalled"),
        Event::Placed { key, host } => format!("· {key} runs on {host}"),
        Event::Burst { key, words } => format!("· {key} printed {words}"),
        Event::Rejected { key, cause, .. } => format!("! {key} is asked again: {cause}"),
        Event::AttemptFailed { key, failure, .. }
            if matches!(failure.kind, FailureKind::Cancelled | FailureKind::UsageLimit) =>
        {
            format!("■ {key} was ended")
        }
        Event::AttemptFailed { key, failure, retry_at, .. } => {
            let retry = retry_at.map_or(String::new(), |time| format!("; trying again in {}", until(time)));
            format!("✗ {key}: {}{retry}", one_line(&failure.cause, 300))
        }
        Event::Finished(finish) => {
            let step = view.steps.get(&finish.key)?;
            let output = finish.artifact.as_ref().map_or(String::new(), |name| format!(" → {name}"));
            let took = clock(step.elapsed(record.at).unwrap_or_default());
            let detail = match (step.kind, finish.exit) {
                (StepKind::Agent, _) => format!(", {}", spend(Spend::of(&finish.usage))),
                (_, Some(exit @ 1..)) => format!(", exit status {exit}"),
                _ => String::new(),
            };
            let broken = match step.broken_citations().count() {
                0 => String::new(),
                broken => format!(", {}", counted(broken, "broken citation")),
            };
            format!("✓ {}{output}  {took}{detail}{broken}", step_name(&step.key, &step.role))
        }
        Event::Asked(question) => {
            format!("◆ {} {} [{}]", question.id, question.headline(), question.choices.join(", "))
        }
        Event::Answered(answer) => {
            let note =
                answer.note.as_ref().map_or(String::new(), |note| format!(": {}", one_line(note, 200)));
            let via = answer.via.as_ref().map_or(String::new(), |via| format!(" from the {via}"));
            format!("◆ {} answered {}{via}{note}", answer.question, answer.choice)
        }
        Event::Withdrawn { question } => format!("◆ {question} withdrawn"),
        Event::Sleeping { until: time, .. } => format!("· sleeping {}", until(*time)),
        Event::Told { fact: Fact::Task(task), .. } => task_line(task)?,
        Event::Told { fact, .. } => (flows::find(&view.kind)?.narrate)(fact, record.at, view)?,
        Event::Parked { agent, until: time } => {
            format!("‖ {agent} has reached a usage limit, which resets in {}", until(*time))
        }
        Event::Steered { text } => format!("· your note: {}", one_line(text, 200)),
        Event::SteeredPart { to, text } => format!("· your note for {to}: {}", one_line(text, 200)),
        Event::Instructed { to, action } => format!("· you asked to {action} {to}"),
        Event::Reviewed(review) => format!("· your review of {}: {}", review.task, word(review.decision)),
        Event::Paused => "‖ paused".to_owned(),
        Event::Unpaused => "· going on".to_owned(),
        Event::Notice { text } => format!("· {text}"),
        Event::Closed { state, reason, .. } => format!("· {}", verdict(&word(state), reason.as_deref())),
        _ => return None,
    };
    text.split_once(' ').map(|(mark, words)| (mark.to_owned(), inert(words).replace(['\n', '\t'], " ")))
}

/// `01a argue-for`, but `leg-1/probe` alone.
fn step_name(key: &str, role: &str) -> String {
    if key.rsplit('/').next() == Some(role) { key.to_owned() } else { format!("{key} {role}") }
}

fn task_line(task: &Task) -> Option<String> {
    let gate = task.gates.iter().find(|gate| gate.state == GateState::Running);
    Some(match (task.state, gate) {
        (TaskState::Gating, Some(gate)) => format!("● {} gate {}", task.key, gate.id),
        (TaskState::Proving, _) => format!("● {} {}", task.key, task.proof.as_ref()?.checks.last()?.detail),
        (TaskState::Landed, _) => {
            let grade = task.grade().map(|grade| format!(" ({})", word(grade))).unwrap_or_default();
            format!("✓ landed {:.10}: {}{grade}", task.commit.as_ref()?, task.title)
        }
        (TaskState::Done, _) if task.attempt > 0 => format!("✓ done already: {}", task.title),
        (TaskState::Failed, _) => format!("✗ {}, attempt {}: {}", task.title, task.attempt, task.detail),
        (TaskState::Skipped, _) => format!("■ skipped {}: {}", task.title, task.detail),
        _ => return None,
    })
}

/// `failed (step_failed)`.
pub fn verdict(state: &str, reason: Option<&str>) -> String {
    reason.filter(|reason| *reason != state).map_or(state.to_owned(), |reason| format!("{state} ({reason})"))
}

/// `~1.2k tokens, $0.31`.
pub fn spend(spend: Spend) -> String {
    let cost = spend.cost_usd().map_or(String::new(), |usd| format!(", {}", dollars(usd)));
    format!("{} tokens{cost}", spend.token_count())
}
