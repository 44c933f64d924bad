//! `doctor`: each setting in force and where it came from, and whether each agent is ready. It asks no model.
//! With `--gates`, whether the set-up and the gates work.

use std::cell::Cell;
use std::io;

use serde_json::{Value, json};
use signal_hook::consts::SIGTERM;

use super::output::{self, say, tell};
use super::{Exit, dry_run};
use crate::agents::{self, sandbox};
use crate::flows::task::TrialStep;
use crate::problem::{ProblemKind, Result};
use crate::remote;
use crate::service::{GateCheck, Project, block_on};
use crate::settings::{Agent, Sandbox};
use crate::store::event::Isolation;
use crate::store::fact::GateState;
use crate::store::view::word;
use crate::text::one_line;

pub fn run(project: &Project, json: bool) -> Result<Exit> {
    let in_force = project.loaded.in_force();
    let agent_pool = project.agent_pool(None);
    let agents = agent_pool.iter().flat_map(|agent_pool| agent_pool.settings.agents.values());
    let agents: Vec<(&Agent, Option<String>)> = agents
        .map(|agent| {
            (
                agent,
                agents::check(agent, project.root(), project.loaded.settings.sandbox)
                    .err()
                    .map(|found| found.to_string()),
            )
        })
        .collect();
    let notes = agent_pool
        .as_ref()
        .map_or_else(|problems| vec![problems.to_string()], |agent_pool| agent_pool.notices.clone());
    let check_remote = |place| block_on(async { Ok(remote::check(place, project.root()).await) });
    let remote = project.loaded.settings.remote.as_ref().map(check_remote).transpose()?.unwrap_or_default();
    let ready = agent_pool.is_ok()
        && agents.iter().all(|(_, problem)| problem.is_none())
        && remote.iter().all(|(_, found)| found.is_ok());

    let (isolation, meaning) = isolation(project.loaded.settings.sandbox);

    if json {
        let settings =
            in_force.iter().map(|set| json!({ "key": set.key, "value": set.value, "origin": set.origin }));
        let agents = agents.iter().map(|(agent, problem)| {
            let mut described = dry_run::describe(agent);
            described["problem"] = json!(problem);
            described
        });
        output::json(&json!({
            "ok": ready,
            "project": project.root().to_string_lossy(),
            "settings": settings.collect::<Value>(),
            "agents": agents.collect::<Value>(),
            "remote": remote.iter().map(|(part, found)| json!({ "part": part, "found": found.as_ref().ok(), "problem": found.as_ref().err().map(ToString::to_string) })).collect::<Value>(),
            "isolation": isolation,
            "isolation_note": meaning,
            "notices": notes,
        }));
        return Ok(Exit::Done);
    }
    say(format!("Project\n  {}\n\nSettings", project.root().display()));
    // The value comes last, since it may be long.
    let here = format!("{}/", project.root().display());
    output::table(in_force.into_iter().map(|set| {
        [
            format!("  {}", set.key),
            set.origin.strip_prefix(&here).unwrap_or(&set.origin).to_owned(),
            set.value,
        ]
    }));
    say("\nAgents");
    for (agent, problem) in &agents {
        let mark = if problem.is_some() { '✗' } else { '✓' };
        say(format!("  {mark} {} ({}): {}", agent.name, word(agent.backend), agents::billing(agent)));
        problem.iter().flat_map(|problem| problem.lines()).for_each(|line| say(format!("    {line}")));
    }
    notes.iter().flat_map(|note| note.lines()).for_each(|line| say(format!("  {line}")));
    if !remote.is_empty() {
        say("\nRemote");
    }
    for (part, found) in remote {
        say(found.map_or_else(
            |problems| format!("  ✗ {part}: {problems}").replace('\n', "\n  "),
            |found| format!("  ✓ {part}: {found}"),
        ));
    }
    say(format!("\nIsolation\n  {}: {meaning}", word(isolation)));
    Ok(Exit::Done)
}

pub fn phone(project: &Project, json: bool) -> Result<Exit> {
    project.learn_secrets();
    if let Err(problems) = project.test_phone() {
        output::failure(&problems, json);
        return Ok(if problems.0[0].kind == ProblemKind::Unavailable { Exit::Failed } else { Exit::Refused });
    }
    if json {
        output::json(&json!({ "ok": true, "notices": Vec::from_iter(project.phone_warning()) }));
    } else {
        say("A test message is on its way to the phone, and a test reply came back.");
        project.phone_warning().into_iter().for_each(|warning| tell(format!("note: {warning}")));
    }
    Ok(Exit::Done)
}

/// Each step is printed as it ends: on stdout, or on stderr where that is for JSON.
pub fn gates(project: &Project, branch: Option<String>, json: bool) -> Result<Exit> {
    let (print, printed) = (|line: String| if json { tell(line) } else { say(line) }, Cell::new(0));
    let check = project.check_gates(branch, |check| {
        let steps: Vec<&TrialStep> = check.trial.steps().collect();
        if check.trial.setup.state == GateState::Running {
            print(check.heading());
        }
        let names = steps.iter().map(|step| step.id.chars().count()).max().unwrap_or(0).min(24);
        for step in &steps[printed.get()..] {
            let name = format!("{:<names$}", one_line(&step.id, 80));
            let mark = match step.state {
                GateState::Pending => break,
                GateState::Running => return print(format!("● {name}  {}", one_line(step.what(), 400))),
                GateState::Passed => '✓',
                GateState::Warned => '!',
                GateState::Failed => '✗',
            };
            print(format!("{mark} {name}  {}  {}", step.time(), step.remarks()).trim_end().to_owned());
            if let Some(log) = step.log.as_ref().filter(|_| step.failure.is_some()) {
                step.last_lines().for_each(|line| print(format!("    {line}")));
                print(format!("  All of its output: {log}"));
            }
            printed.update(|count| count + 1);
        }
        if check.is_tidying() {
            print(check.verdict());
        }
    })?;
    check.problem.iter().for_each(|problem| tell(format!("error: {problem}")));
    print(check.verdict());
    check.notices.iter().for_each(|notice| print(format!("note: {notice}")));
    if json {
        output::json(&check);
    }
    Ok(check.state.into())
}

/// The console holds the other end of stdin, so the gates end with it, however it ends.
pub fn stream_gates(project: &Project) -> Result<Exit> {
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        signal_hook::low_level::raise(SIGTERM)
    });
    let check = project.check_gates(None, |check: &GateCheck| output::json(check))?;
    output::json(&check);
    Ok(check.state.into())
}

/// The level in force, what it means, and how to raise it.
fn isolation(setting: Sandbox) -> (Isolation, String) {
    let raise = match sandbox::obstacle() {
        _ if setting == Sandbox::Off => "`sandbox` is off\n  next: set `sandbox: auto`".to_owned(),
        Some(obstacle) => obstacle.to_string(),
        None => {
            return (
                Isolation::Sandbox,
                "agents and gates see the project read-only, and no run or other worktree".to_owned(),
            );
        }
    };
    let refused = if setting == Sandbox::Required {
        "\n  `sandbox: required` refuses every run until then"
    } else {
        ""
    };
    (
        Isolation::Prompt,
        format!(
            "a prompt holds only its step's inputs, but an agent with tools can read and write elsewhere\n  {raise}{refused}"
        ),
    )
}
