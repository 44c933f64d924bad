//! Saying where runs stand: `list`, `status`, `inbox`, and the last words of a headless run.

use std::path::{Path, PathBuf};

use serde::Serialize;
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

/// With `--all`, a run comes with its project.
type Listed = (Option<PathBuf>, Status);

pub fn list(project: &Project, all: bool, json: bool) -> Result<Exit> {
    let listed = statuses(project, all);
    let header = ["RUN", "KIND", "STATE", "TOKENS", "COST", "TITLE"].map(String::from);
    let row = |(_, status): &Listed| {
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
    };
    if json {
        output::json(
            &listed
                .iter()
                .map(|(project, status)| InProject { project: project.as_deref(), item: status })
                .collect::<Vec<_>>(),
        );
    } else if listed.is_empty() {
        // Of a run that cannot be read, the error has told.
        if project.runs.list().is_empty() {
            say("No runs yet. Start one with `watchdeck run base --prompt \"…\"`, or try `watchdeck demo`.");
        }
    } else {
        for (index, runs) in listed.chunk_by(|a, b| a.0 == b.0).enumerate() {
            runs[0].0.iter().for_each(|project| {
                say(format!("{}{}", if index > 0 { "\n" } else { "" }, project.display()))
            });
            output::table([header.clone()].into_iter().chain(runs.iter().map(row)));
        }
    }
    Ok(Exit::Done)
}

pub fn inbox(project: &Project, all: bool, json: bool) -> Result<Exit> {
    let listed = statuses(project, all);
    let open = listed.iter().flat_map(|(project, status)| {
        status.reminders().iter().map(move |question| (project.as_deref(), status, question))
    });
    if json {
        let entries = open
            .map(|(project, status, question)| InProject { project, item: question_json(status, question) });
        output::json(&entries.collect::<Vec<_>>());
    } else {
        let described: Vec<String> =
            open.map(|(project, status, question)| describe(project, status, question)).collect();
        say(if described.is_empty() { "Nothing needs you.".to_owned() } else { described.join("\n\n") });
    }
    Ok(Exit::Done)
}

#[derive(Serialize)]
struct InProject<'a, T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<&'a Path>,
}

pub fn question_json(status: &Status, question: &Question) -> Value {
    let mut entry = json!(question);
    (entry["run"], entry["dir"]) = (json!(status.run), json!(status.dir.to_string_lossy()));
    entry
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
    lines.extend(status.questions.iter().map(|question| describe(None, status, question)));
    if status.state == State::Paused || !run.has_runner && status.state != State::Done {
        lines.push(format!("go on with: watchdeck resume {}", status.run));
    }
    lines.join("\n")
}

fn describe(project: Option<&Path>, status: &Status, question: &Question) -> String {
    let quoted =
        |path: &Path| format!(" -C {}", shlex::try_quote(&path.to_string_lossy()).unwrap_or_default());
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
        "  watchdeck{} answer {} {} {} [--note TEXT]",
        project.map(quoted).unwrap_or_default(),
        status.run,
        question.id,
        question.choices_to_type()
    ));
    lines.join("\n")
}

fn statuses(project: &Project, all: bool) -> Vec<Listed> {
    let (others, mut listed) = (if all { project.others() } else { Vec::new() }, Vec::new());
    for project in [project].into_iter().chain(&others) {
        let (statuses, unreadable) = project.statuses();
        output::problems(&Problems(unreadable));
        listed.extend(statuses.into_iter().map(|status| (all.then(|| project.root().to_owned()), status)));
    }
    listed
}
