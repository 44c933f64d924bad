//! Mirroring phases in the beads tracker, `bd`. The run never depends on it: trouble there is only a notice.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use serde_json::Value;
use tokio::process::Command;

use crate::engine::{Interrupt, Scope};
use crate::formats::workflow::Workflow;
use crate::problem::Problem;
use crate::process::awake;
use crate::text::{decode, one_line};

const PROGRAM: &str = "bd";
const TIME_LIMIT: Duration = Duration::from_secs(30);

pub struct Beads<'a> {
    scope: &'a Scope,
    /// Only an epic that the run made is the run's to close.
    own_epic: Option<String>,
    /// Each phase's issue, where it has one.
    children: Vec<Option<String>>,
}

impl<'a> Beads<'a> {
    pub async fn open(
        scope: &'a Scope,
        workflow: &Workflow,
        given_epic: Option<&str>,
    ) -> Result<Self, Interrupt> {
        let mut beads = Self { scope, own_epic: None, children: Vec::new() };
        if !workflow.bd_epic && given_epic.is_none() {
            return Ok(beads);
        }
        if !scope.effect("beads/present", async || Ok(which::which(PROGRAM).is_ok())).await? {
            scope.show().notice("`bd` is not on PATH, so this run tracks its phases itself.".to_owned())?;
            return Ok(beads);
        }
        if given_epic.is_none() {
            let flags = vec![
                format!("--title=Workflow: {}", workflow.name),
                "--type=epic".into(),
                "--priority=1".into(),
            ];
            beads.own_epic = beads.create("epic", flags).await?;
        }
        let Some(epic) = given_epic.map(str::to_owned).or(beads.own_epic.clone()) else { return Ok(beads) };
        for (phase, number) in workflow.phases.iter().zip(1..) {
            let name = format!("phase-{number}");
            let mut child = beads.existing(&name, phase.milestone.as_deref()).await?;
            if child.is_none() {
                let title = phase.name.as_ref().unwrap_or(&workflow.name);
                let needs: Vec<&str> =
                    phase.depends_on.iter().filter_map(|&index| beads.children[index].as_deref()).collect();
                let mut flags =
                    vec![format!("--title=Phase: {title}"), "--type=task".into(), format!("--parent={epic}")];
                flags.extend((!needs.is_empty()).then(|| format!("--deps={}", needs.join(","))));
                flags.extend(
                    phase.milestone.as_ref().map(|milestone| format!("--description=Milestone: {milestone}")),
                );
                child = beads.create(&name, flags).await?;
            }
            beads.children.push(child);
        }
        Ok(beads)
    }

    pub async fn close_phase(&self, index: usize) -> Result<(), Interrupt> {
        self.close(self.children.get(index).and_then(Option::as_deref)).await
    }

    pub async fn close_epic(&self) -> Result<(), Interrupt> {
        self.close(self.own_epic.as_deref()).await
    }

    /// The milestone, if it is the id of an issue.
    async fn existing(&self, name: &str, milestone: Option<&str>) -> Result<Option<String>, Interrupt> {
        let Some(id) = milestone.filter(|id| !id.starts_with('-')) else { return Ok(None) };
        let look =
            async || Ok(self.bd("show", &[id.to_owned()]).await?.ok().flatten().filter(|found| found == id));
        self.scope.effect(&format!("beads/{name}/existing"), look).await
    }

    /// Each issue has a label of its own, by which it is found if the runner died before it could record the id.
    async fn create(&self, name: &str, mut flags: Vec<String>) -> Result<Option<String>, Interrupt> {
        let label = format!("watchdeck:{}:{name}", self.scope.run.folder.id());
        flags.push(format!("--labels={label}"));
        let mut is_first_try = false;
        let begin = async || {
            is_first_try = true;
            Ok(())
        };
        self.scope.effect(&format!("beads/{name}/begun"), begin).await?;
        let find_or_create = async || {
            let mut found = Ok(None);
            if !is_first_try {
                found = self.bd("list", &[format!("--label={label}")]).await?;
            }
            if found == Ok(None) {
                found = self.bd("create", &flags).await?;
            }
            self.or_notice(found.and_then(|id| id.ok_or("`bd create` gave no id".to_owned())))
        };
        self.scope.effect(&format!("beads/{name}"), find_or_create).await
    }

    async fn close(&self, id: Option<&str>) -> Result<(), Interrupt> {
        let Some(id) = id else { return Ok(()) };
        let arguments =
            [id.to_owned(), format!("--reason=Done in watchdeck run {}", self.scope.run.folder.id())];
        let close = async || self.or_notice(self.bd("close", &arguments).await?).map(drop);
        self.scope.effect(&format!("beads/closed/{id}"), close).await
    }

    fn or_notice<T>(&self, outcome: Result<T, String>) -> Result<Option<T>, Interrupt> {
        if let Err(cause) = &outcome {
            self.scope.show().notice(format!("Beads is not up to date, and the run goes on: {cause}"))?;
        }
        Ok(outcome.ok())
    }

    /// What the call comes to within its time. A stop or a signal ends it at once.
    async fn bd(
        &self,
        verb: &str,
        arguments: &[String],
    ) -> Result<Result<Option<String>, String>, Interrupt> {
        tokio::select! {
            biased;
            interrupt = self.scope.run.winding_down() => Err(interrupt),
            printed = call(&self.scope.run.project, verb, arguments.iter().map(|argument| self.redact(argument))) => {
                Ok(printed.map(|printed| first_issue(&printed)["id"].as_str().map(str::to_owned)))
            }
        }
    }

    /// An id or a label must stay as it is.
    fn redact(&self, argument: &str) -> String {
        if argument.contains(' ') { self.scope.run.redact(argument) } else { argument.to_owned() }
    }
}

/// An epic and its issues, as a text to work on.
pub async fn describe(project: &Path, id: &str) -> Result<String, Problem> {
    let unread = |cause| {
        Problem::new(
            format!("cannot read the epic {}: {cause}", one_line(id, 80)),
            "check it with `bd show`, or give --prompt",
        )
    };
    if id.starts_with('-') {
        return Err(unread("that is no id".to_owned()));
    }
    let printed = call(project, "show", [id.to_owned()]).await.map_err(unread)?;
    let epic = first_issue(&printed);
    let texts = |issue: &Value| {
        let fields =
            ["description", "design", "acceptance_criteria", "notes"].map(|field| issue[field].as_str());
        fields.into_iter().flatten().map(|text| format!("{}\n\n", text.trim())).collect::<String>()
    };
    let title = epic["title"].as_str().ok_or_else(|| unread("`bd show` gave no title".to_owned()))?;
    let child = |issue: &Value| {
        let [id, title, status] =
            ["id", "title", "status"].map(|field| issue[field].as_str().unwrap_or_default());
        format!("## {id}: {title} ({status})\n\n{}", texts(issue))
    };
    let children: String = epic["dependents"].as_array().into_iter().flatten().map(child).collect();
    Ok(format!("# {title}\n\n{}{children}", texts(epic)))
}

/// What `bd` prints. It stays in this process's group, and so ends with it.
async fn call(
    project: &Path,
    verb: &str,
    arguments: impl IntoIterator<Item = String>,
) -> Result<Value, String> {
    let mut command = Command::new(PROGRAM);
    command
        .arg(verb)
        .args(arguments)
        .arg("--json")
        .current_dir(project)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = awake::timeout(TIME_LIMIT, command.output()).await;
    let output =
        output.ok_or_else(|| format!("`bd {verb}` took more than {} seconds", TIME_LIMIT.as_secs()))?;
    let output = output.map_err(|error| format!("cannot run `bd`: {error}"))?;
    if !output.status.success() {
        let said = if output.stderr.is_empty() { &output.stdout } else { &output.stderr };
        return Err(format!("`bd {verb}` failed: {}", one_line(&decode(said), 300)));
    }
    serde_json::from_slice(&output.stdout).map_err(|_| format!("`bd {verb}` printed no JSON"))
}

/// `bd` prints an issue or a list of them: bare, or with `BD_JSON_ENVELOPE` as the `data` of an envelope.
fn first_issue(printed: &Value) -> &Value {
    let issues = printed.get("data").filter(|_| printed.get("id").is_none()).unwrap_or(printed);
    issues.get(0).unwrap_or(issues)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_id_is_read_with_or_without_an_envelope() {
        let issue = json!({ "id": "bd-1", "schema_version": 1 });
        for (bare, id) in [(json!([issue]), Some("bd-1")), (issue, Some("bd-1")), (json!([]), None)] {
            assert_eq!(first_issue(&bare)["id"].as_str(), id);
            assert_eq!(first_issue(&json!({ "schema_version": 1, "data": bare }))["id"].as_str(), id);
        }
    }
}
