//! Saying where runs stand: `list`, `status`, `inbox`, and the last words of a headless run.

use serde_json::{Value, json};

use super::Exit;
use super::output::{self, say, tell};
use crate::flows;
use crate::problem::{Problems, Result};
use crate::service::Project;
use crate::service::narration;
use crate::store::event::{Question, State};
use crate::store::run::Run;
use crate::store::status::Status;
use crate::store::view::word;
use crate::text::{clock, counted, dollars, one_line};

pub fn list(project: &Project, json: bool) -> Result<Exit> {
    let statuses = statuses(project);
    if json {
        output::json(&statuses);
    } else if statuses.is_empty() {
        // Of a run that cannot be read, the error has told.
        if project.runs.list().is_empty() {
            say("No runs yet. Start one with `watchdeck run base --prompt \"…\"`, or try `watchdeck demo`.");
        }
    } else {
        let rows = statuses.iter().map(|status| {
            let (tokens, cost) =
                (status.spend().token_count(), status.cost_usd.map_or("unknown".to_owned(), dollars));
            [
                status.run.clone(),
                status.kind.clone(),
                word(status.state),
                tokens,
                cost,
                one_line(&status.title, 48),
            ]
        });
        output::table(
            [["RUN", "KIND", "STATE", "TOKENS", "COST", "TITLE"].map(String::from)].into_iter().chain(rows),
        );
    }
    Ok(Exit::Done)
}

pub fn inbox(project: &Project, json: bool) -> Result<Exit> {
    let statuses = statuses(project);
    let open =
        statuses.iter().flat_map(|status| status.questions.iter().map(move |question| (status, question)));
    let open: Vec<(&Status, &Question)> = open.collect();
    if json {
        let entry = |(status, question): &(&Status, &Question)| {
            let mut entry = json!(question);
            (entry["run"], entry["dir"]) = (json!(status.run), json!(status.dir.to_string_lossy()));
            entry
        };
        output::json(&open.iter().map(entry).collect::<Vec<Value>>());
    } else if open.is_empty() {
        say("Nothing needs you.");
    } else {
        say(open
            .iter()
            .map(|(status, question)| describe(status, question))
            .collect::<Vec<_>>()
            .join("\n\n"));
    }
    Ok(Exit::Done)
}

pub fn status(project: &Project, name: Option<&str>, json: bool) -> Result<Exit> {
    let run = project.open_run(name)?;
    let status = Status::of(&run);
    if json {
        output::json(&status);
        return Ok(Exit::Done);
    }
    say(format!(
        "{}\n{}: {}, isolation {}\n",
        status.run,
        status.workflow,
        status.title,
        word(status.isolation)
    ));
    let now = jiff::Timestamp::now();
    output::table(run.view.steps.values().map(|step| {
        let agent = step.model.clone().or(step.agent.clone()).unwrap_or_default();
        let took = step.elapsed(now).map(clock).unwrap_or_default();
        let tokens = if step.attempts > 0 { step.spend.token_count() } else { String::new() };
        [
            step.key.clone(),
            step.role.clone(),
            word(step.state),
            agent,
            took,
            tokens,
            step.output.clone().unwrap_or_default(),
        ]
    }));
    say("");
    status.notices.iter().for_each(|notice| say(format!("note: {notice}")));
    say(standing(&run, &status));
    Ok(Exit::Done)
}

/// The end of a headless run.
pub fn conclude(run: &Run, json: bool) -> Exit {
    let status = Status::of(run);
    tell(standing(run, &status));
    if json {
        output::json(&status);
    }
    status.state.into()
}

/// The state, the spend, and what the operator can do next.
fn standing(run: &Run, status: &Status) -> String {
    let done = run.view.steps.values().filter(|step| step.finish.is_some()).count();
    let unpriced = if status.cost_usd.is_none() && status.tokens > 0 { ", cost unknown" } else { "" };
    let mut lines = vec![format!(
        "{}: {done} of {}, {}{unpriced}",
        narration::verdict(&word(status.state), status.reason.as_deref()),
        counted(status.steps.len(), "step"),
        narration::spend(status.spend()),
    )];
    lines.extend(flows::find(&status.kind).into_iter().flat_map(|workflow| (workflow.closing_lines)(status)));
    lines.extend(
        status.parked.iter().map(|(agent, until)| format!("{agent} is at a usage limit until {until:.0}")),
    );
    lines.extend(status.message.clone());
    lines.extend(status.files().map(|(field, path)| format!("{field}: {path}")));
    lines.extend(status.questions.iter().map(|question| describe(status, question)));
    if status.state == State::Paused || !run.has_runner && status.state != State::Done {
        lines.push(format!("go on with: watchdeck resume {}", status.run));
    }
    lines.join("\n")
}

fn describe(status: &Status, question: &Question) -> String {
    let mut lines = vec![format!("◆ {} {} ({})", question.id, question.headline(), question.reason)];
    lines.extend(
        question
            .text
            .lines()
            .skip(1)
            .filter(|line| !line.is_empty())
            .map(|line| format!("  {}", line.replace("**", ""))),
    );
    lines.extend(
        question.evidence.iter().map(|file| format!("  see {}", status.dir.join(&file.name).display())),
    );
    lines.push(format!(
        "  watchdeck answer {} {} {} [--note TEXT]",
        status.run,
        question.id,
        question.choices.join("|")
    ));
    lines.join("\n")
}

fn statuses(project: &Project) -> Vec<Status> {
    let (statuses, unreadable) = project.statuses();
    output::problems(&Problems(unreadable));
    statuses
}
