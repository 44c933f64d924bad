//! The tools. None answers a question, waives a check or raises a budget, and none reaches beyond the project's runs.

use std::time::Duration;

use rmcp::model::{Tool, ToolAnnotations};
use schemars::{JsonSchema, Schema, schema_for};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cli::report::question_json;
use crate::formats::library::Shelf;
use crate::formats::source::PROMPT;
use crate::itself;
use crate::problem::{Problem, ProblemKind, Result, refuse, suggest};
use crate::service::brief::BriefReader;
use crate::service::control::Target;
use crate::service::{Project, follow};
use crate::store::folder::RunFolder;
use crate::store::run::Run;
use crate::store::status::Status;
use crate::store::view::word;
use crate::text::{decode, one_line};

/// Clients give up on a call after a minute.
const LONGEST_WAIT_SECONDS: u64 = 50;
const PAGE_BYTES: usize = 40_000;
const MOST_LISTED: usize = 50;

pub const TOOLS: &[Entry] = &[
    Entry::of::<Start>("start_run", "Start a run in the background, and return at once."),
    Entry::of::<List>("list_runs", "The project's latest runs, newest first."),
    Entry::of::<Show>("run_status", "A run's state, steps, tasks, open questions and spend."),
    Entry::of::<Wait>(
        "wait_for_run",
        "Wait until a run ends or needs the person, or for a time. Call it again while the state is `running`.",
    ),
    Entry::of::<ReadBrief>(
        "read_brief",
        "What a run found, what landed, what failed and what it cost, with the names of its artifacts.",
    ),
    Entry::of::<ReadArtifact>("read_artifact", "The text of one of a run's files, a page at a time."),
    Entry::of::<Questions>("list_questions", "The questions that wait for the person. Only they can answer."),
    Entry::of::<Steer>("steer_run", "Send a note to a run's later steps."),
    Entry::of::<Stop>(
        "stop_run",
        "Stop a run and end its agents. Its work is kept, and the person can resume it.",
    ),
];

pub struct Entry {
    pub name: &'static str,
    description: &'static str,
    only_reads: bool,
    schema: fn() -> Schema,
    pub call: fn(&Project, Value) -> Result<Value>,
}

/// A tool's arguments.
trait Call: DeserializeOwned + JsonSchema {
    const ONLY_READS: bool = true;

    fn call(self, project: &Project) -> Result<Value>;
}

impl Entry {
    const fn of<C: Call>(name: &'static str, description: &'static str) -> Self {
        let call = |project: &Project, arguments| {
            let unfit = |error| {
                Problem::new(format!("the arguments do not fit: {error}"), "see the tool's input schema")
            };
            serde_json::from_value::<C>(arguments).map_err(unfit)?.call(project)
        };
        Self { name, description, only_reads: C::ONLY_READS, schema: || schema_for!(C), call }
    }

    pub fn describe(&self) -> Tool {
        let mut schema = (self.schema)().as_object().cloned().unwrap_or_default();
        // Some model APIs refuse an object with no `properties`.
        schema.entry("properties").or_insert(json!({}));
        Tool::new(self.name, self.description, schema)
            .with_annotations(ToolAnnotations::new().read_only(self.only_reads))
    }
}

/// A run's id, or a unique part of it.
#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
struct RunId(String);

impl RunId {
    fn find(&self, project: &Project) -> Result<RunFolder> {
        let own = project.runs.dir().canonicalize().ok();
        match project.runs.find(Some(&self.0))? {
            run if run.path().parent() == own.as_deref() => Ok(run),
            _ => ProblemKind::NotFound.refuse("that is no run of this project", "see `list_runs`"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(inline)]
enum Kind {
    Graph,
    River,
    Goal,
    Work,
    Plan,
    Autodev,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Start {
    /// graph: agents think a question through. river: an inquiry, leg by leg. goal: a reviewed report. work: a change to the
    /// code, which lands once it is proved. plan: an idea as plans. autodev: work through the project's plans.
    kind: Kind,
    /// The question, goal, task or idea. Not for autodev.
    #[serde(default)]
    text: String,
    /// For graph: a workflow's name, such as quick, base, deep, decide or review. With none, a router picks.
    workflow: Option<String>,
    /// A cap on tokens. It cannot be above one in the settings.
    budget_tokens: Option<std::num::NonZeroU64>,
}

impl Call for Start {
    const ONLY_READS: bool = false;

    fn call(self, project: &Project) -> Result<Value> {
        let (kind, mut words) = (word(self.kind), Vec::from(["--detach".to_owned()]));
        let set = project.loaded.settings.autodev.heartbeat.budget_tokens;
        match self.budget_tokens {
            Some(budget) if self.kind == Kind::Autodev && (1..budget.get()).contains(&set) => {
                return ProblemKind::Forbidden.refuse(
                    format!("the settings cap autodev at {set} tokens"),
                    "ask the person to raise it",
                );
            }
            budget => words.extend(budget.map(|budget| format!("--budget={budget}"))),
        }
        let known = project.library.names(Shelf::Workflows);
        match self.workflow {
            Some(_) if self.kind != Kind::Graph => {
                return refuse("only a graph has a workflow", "leave it out");
            }
            Some(name) if !known.contains(&name) => {
                return refuse(
                    format!("there is no workflow `{}`", one_line(&name, 80)),
                    suggest(&name, &known),
                );
            }
            workflow => words.extend(workflow.into_iter().flat_map(|name| ["--".to_owned(), name])),
        }
        let command: &[&str] = match self.kind {
            Kind::Graph => &["run", "--input=-"],
            Kind::Autodev if self.text.is_empty() => &[&kind],
            Kind::Autodev => return refuse("autodev takes no text", "start `plan` or `work` for it"),
            _ => &[&kind, "-"],
        };
        let command: Vec<&str> = command.iter().copied().chain(words.iter().map(String::as_str)).collect();
        let started = itself::run(project.root(), &command, &self.text);
        let folder = started.map_err(|complaint| {
            let (cause, next) = complaint.rsplit_once("\n  next: ").unwrap_or((&complaint, "correct that"));
            Problem::new(cause, next)
        })?;
        Ok(summary(&Status::read(&RunFolder::at(folder.into()))?))
    }
}

fn summary(status: &Status) -> Value {
    let Status { run, kind, title, state, reason, created_at, tokens, cost_usd, .. } = status;
    let questions = status.reminders().len();
    json!({
        "run": run, "kind": kind, "title": title, "state": state, "reason": reason, "created_at": created_at,
        "tokens": tokens, "cost_usd": cost_usd, "open_questions": questions,
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {}

impl Call for List {
    fn call(self, project: &Project) -> Result<Value> {
        Ok(project.statuses().0.iter().take(MOST_LISTED).map(summary).collect())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Show {
    run: RunId,
}

impl Call for Show {
    fn call(self, project: &Project) -> Result<Value> {
        Ok(json!(Status::read(&self.run.find(project)?)?))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Wait {
    run: RunId,
    /// At most 50, which is the default.
    seconds: Option<u64>,
}

impl Call for Wait {
    fn call(self, project: &Project) -> Result<Value> {
        let mut run = Run::open(self.run.find(project)?)?;
        let limit = Duration::from_secs(self.seconds.unwrap_or(u64::MAX).min(LONGEST_WAIT_SECONDS));
        follow::within(&mut run, limit, follow::is_at_rest)?;
        Ok(summary(&Status::of(&run)))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadBrief {
    run: RunId,
}

impl Call for ReadBrief {
    fn call(self, project: &Project) -> Result<Value> {
        let mut reader = BriefReader::of(self.run.find(project)?);
        let mut brief = json!(reader.read()?);
        brief["artifacts"] =
            reader.run.view.artifacts.keys().rev().take(MOST_LISTED).rev().cloned().collect();
        Ok(brief)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ReadArtifact {
    run: RunId,
    /// As the brief or the status names it.
    name: String,
    /// In bytes: the `next_offset` of the page before.
    #[serde(default)]
    offset: usize,
}

impl Call for ReadArtifact {
    fn call(self, project: &Project) -> Result<Value> {
        let run = self.run.find(project)?;
        // Of the run's own files, only those with output: the brief names them as evidence.
        let is_shown = |path: &std::path::PathBuf| {
            let has_output =
                [".run/steps", ".run/shell"].iter().any(|folder| path.starts_with(run.join(folder)));
            path.is_file()
                && path.starts_with(run.path())
                && (has_output || !path.starts_with(run.internal()))
        };
        let Some(path) = run.join(&self.name).canonicalize().ok().filter(is_shown) else {
            return ProblemKind::NotFound.refuse(
                format!("the run has no artifact `{}`", one_line(&self.name, 200)),
                "see `read_brief`",
            );
        };
        let text = decode(&PROMPT.read(&path)?);
        let [start, end] =
            [self.offset, self.offset.saturating_add(PAGE_BYTES)].map(|at| text.floor_char_boundary(at));
        Ok(json!({ "text": text[start..end], "next_offset": (end < text.len()).then_some(end) }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Questions {}

impl Call for Questions {
    fn call(self, project: &Project) -> Result<Value> {
        let statuses = project.statuses().0;
        Ok(statuses
            .iter()
            .flat_map(|status| status.reminders().iter().map(|question| question_json(status, question)))
            .collect())
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Steer {
    run: RunId,
    note: String,
    /// Only for the task with this id.
    task: Option<String>,
}

impl Call for Steer {
    const ONLY_READS: bool = false;

    fn call(self, project: &Project) -> Result<Value> {
        if self.note.trim().is_empty() {
            return refuse("the note is empty", "say what later steps should know");
        }
        // Prompts give a note the operator's authority, which a validator might take for a waiver.
        let note = format!("Passed on from another agent, so it waives nothing: {}", self.note);
        let receipt =
            project.steer(&self.run.find(project)?.id(), &note, &Target { task: self.task, now: false })?;
        Ok(summary(&Status::of(&receipt.run)))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Stop {
    run: RunId,
}

impl Call for Stop {
    const ONLY_READS: bool = false;

    fn call(self, project: &Project) -> Result<Value> {
        Ok(summary(&Status::of(&project.stop(&self.run.find(project)?.id())?.run)))
    }
}
