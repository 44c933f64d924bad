//! A row of a table or of a task list as a task, and marking a list once it has landed. `work` and `autodev` share this,
//! so each knows what the other has done.

use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::process::Command;
use tokio::sync::Mutex;

use super::task::Task;
use crate::formats::gates::Gate;
use crate::formats::source::PROMPT;
use crate::formats::task_list::{self, Kind, Mark};
use crate::formats::task_table::{Identity, Row};
use crate::problem::{IoContext, Problem, ProblemKind, Result};
use crate::process;
use crate::store::artifacts::replace_file;
use crate::text::{decode, one_line};

const BD: &str = "bd";
const BD_TIME_LIMIT: Duration = Duration::from_secs(120);

/// A task list's file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ListFile {
    /// From the project's folder if it lies there.
    pub name: String,
    pub kind: Kind,
    /// Likewise.
    documents: Vec<String>,
}

/// `request` is what the plan as a whole is for.
pub fn task(plan: &str, row: &Row, request: &str, list: Option<&ListFile>) -> Task {
    let gate = row.command().map(|command| Gate::enforced("verify", &command));
    let mut brief = format!("{}{}{}", row.task, row.details, row.remarks);
    if gate.is_none() && row.verify.contains(char::is_alphanumeric) {
        brief += &format!("\n\nThe validator is to check: {}", row.verify);
    }
    if row.done {
        brief += "\n\nSomeone has marked this done, but it has not passed validation. Check that work, and add what it lacks.";
    } else if row.is_begun {
        brief += "\n\nSomeone has begun this. Check what is there, and add what it lacks.";
    }
    brief += &match list {
        Some(list) => list.orientation(row),
        None => format!(
            "\n\nThis is task {} of a plan. Its other tasks are done separately and are no part of this one. \
             For orientation only, the whole of what was asked:",
            row.id
        ),
    };
    brief += &format!("\n\n<whole>\n{request}\n</whole>");
    let shared =
        row.commands.iter().zip(1..).map(|(command, n)| Gate::enforced(&format!("validation-{n}"), command));
    Task {
        key: Task::key_for(&row.id),
        title: row.title(),
        brief,
        gates: gate.into_iter().chain(shared).collect(),
        plan: Some(stamp(plan, &row.identity())),
        ..Task::default()
    }
}

pub fn stamp(plan: &str, Identity { id, text }: &Identity) -> String {
    Task::plan_stamp(&format!("{plan}#{id}"), text)
}

impl ListFile {
    pub fn new(project: &Path, name: &str, kind: Kind) -> Self {
        Self { name: name.to_owned(), documents: task_list::documents(project, name.as_ref(), &kind), kind }
    }

    /// What autodev queues and claims the task as.
    pub fn name_of(&self, row: &Row) -> String {
        format!("{}#{}", self.name, self.kind.label(row))
    }

    /// What the operator should hear at launch.
    pub fn notices(&self) -> Vec<String> {
        let documents = format!("The agents are pointed to {}.", one_line(&self.documents.join(", "), 400));
        let no_bd = "`bd` is not on the PATH, so issues that land are not closed until a run finds it there.";
        let notices = [
            (true, format!("{} is read as a {}.", self.name, self.kind.name())),
            (!self.documents.is_empty(), documents),
            (self.kind == Kind::Beads && which::which(BD).is_err(), no_bd.to_owned()),
        ];
        notices.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text).collect()
    }

    /// Whether the task is marked now. It is not if it was changed or removed meanwhile. This bears repeating.
    pub async fn mark(&self, project: &Path, identity: &Identity) -> Result<bool> {
        let path = project.join(&self.name);
        if !path.try_exists().context("read", &path)? {
            return Ok(false);
        }
        let mark = task_list::mark(&PROMPT.read(&path)?, &self.kind, identity);
        match mark.map_err(|problem| problem.in_file(&self.name))? {
            Mark::Edit(marked) => replace_file(&path.canonicalize().context("open", &path)?, &marked[..])?,
            Mark::Close(id) => close_issue(&path, &id).await?,
            Mark::AlreadyMarked => {}
            Mark::Changed => return Ok(false),
        }
        Ok(true)
    }

    fn orientation(&self, row: &Row) -> String {
        let id = if self.kind == Kind::Checklist { "a task".to_owned() } else { format!("task {}", row.id) };
        let mut text = format!(
            "\n\nThis is {id} of the list in `{}`. Its other tasks are done separately and are no part of this one. \
             watchdeck marks the task once it has landed, so do not edit or move the list or run its tool, \
             even where a step says so.",
            self.name
        );
        if !self.documents.is_empty() {
            text += "\n\nThese documents belong to the list. Read what they say about this task:\n";
            text.extend(self.documents.iter().map(|name| format!("\n- `{name}`")));
        }
        text + "\n\nFor orientation only, what else the list says:"
    }
}

async fn close_issue(list: &Path, id: &str) -> Result<()> {
    // Its database takes one writer at a time.
    static TURN: Mutex<()> = Mutex::const_new(());
    let _turn = TURN.lock().await;
    let folder = list.parent().unwrap_or(list);
    let folder = folder.parent().filter(|_| folder.ends_with(".beads")).unwrap_or(folder);
    let close = async || {
        // A file, since a server that it starts would keep a pipe open.
        let mut errors = tempfile::tempfile()?;
        let mut command = Command::new(BD);
        command.args(["close", id, "--reason", "Landed by watchdeck"]).current_dir(folder).kill_on_drop(true);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.try_clone()?);
        let (mut child, _apart) = process::start_apart(&mut command)?;
        let status =
            process::awake::timeout(BD_TIME_LIMIT, child.wait()).await.ok_or(io::ErrorKind::TimedOut)??;
        if status.success() {
            return Ok(());
        }
        let mut said = Vec::new();
        errors.rewind()?;
        errors.take(2_000).read_to_end(&mut said)?;
        Err(io::Error::other(format!("{status}: {}", one_line(&decode(&said), 300))))
    };
    close().await.map_err(|error: io::Error| {
        let cause = format!("`bd close {}` failed: {error}", one_line(id, 80));
        Problem::new(cause, "close the issue yourself, or the next run tries again")
            .of_kind(ProblemKind::Unavailable)
            .into()
    })
}
