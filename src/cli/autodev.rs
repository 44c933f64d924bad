//! `autodev`: starting the heartbeat, or showing its queue.

use serde_json::{Value, json};

use super::args::Autodev;
use super::output::{self, say};
use super::{Exit, dry_run, launch};
use crate::flows::autodev::scan::{Scan, scan, unread};
use crate::flows::autodev::{self, ExitConditions, Input, Setup};
use crate::flows::github::{Client, hold_reverted};
use crate::flows::task::TaskConfig;
use crate::problem::{Problem, Problems, Result, refuse};
use crate::service::{Preview, Project, block_on};
use crate::settings::parse_duration;
use crate::text::{counted, one_line};
use crate::workspace::Repository;

const STATUS: &str = "status";

pub fn run(project: Project, flags: &Autodev, json: bool) -> Result<Exit> {
    let shows = flags.start.dry_run || flags.interval_or_status.as_deref() == Some(STATUS);
    let exit_conditions = ExitConditions {
        until: flags.until.clone(),
        until_cmd: flags.until_cmd.clone(),
        fail_fast: flags.fail_fast,
        watch: flags.watch,
        stop_at: flags.stop_at,
    };
    let mut setup = Setup::new(settings(&project, flags)?, exit_conditions, &project.library)?;
    setup.continuous = flags.continuous;
    if shows {
        return show(&project, flags, setup, json);
    }
    let unread = unread(project.root(), &setup.settings);
    let mut launch = project.launch::<autodev::Autodev>(Input { setup, choices: flags.landing.choices() })?;
    if let Some(first) = unread.first() {
        launch.notices.push(format!(
            "No surface takes in {}, such as {}. `watchdeck autodev status` says why.",
            counted(unread.len(), "likely plan"),
            one_line(&first.file, 200)
        ));
    }
    launch::start(project, launch, &flags.start, json)
}

/// The settings with the flags laid over them.
fn settings(project: &Project, flags: &Autodev) -> Result<crate::settings::Autodev> {
    let mut settings = project.loaded.settings.autodev.clone();
    settings.check()?;
    let given =
        flags.interval_or_status.as_deref().filter(|word| *word != STATUS).map(parse_duration).transpose();
    let given =
        given.map_err(|cause| Problem::new(cause, "give an interval such as `10m`, or the word `status`"))?;
    if given.zip(flags.interval).is_some_and(|(first, second)| first != second) {
        return refuse("two different intervals are given", "leave one out");
    }
    let heartbeat = &mut settings.heartbeat;
    heartbeat.interval = flags.interval.or(given).unwrap_or(heartbeat.interval);
    heartbeat.max_ticks = flags.max_ticks.unwrap_or(heartbeat.max_ticks);
    heartbeat.max_workers = flags.max_workers.unwrap_or(heartbeat.max_workers);
    heartbeat.max_entities = flags.max_entities.unwrap_or(heartbeat.max_entities);
    heartbeat.budget_tokens = flags.start.run_flags.budget.unwrap_or(heartbeat.budget_tokens);
    heartbeat.stack = flags.stack.as_ref().unwrap_or(&heartbeat.stack).clone();
    heartbeat.profile = flags.profile.as_ref().unwrap_or(&heartbeat.profile).clone();
    Ok(settings)
}

/// It needs neither an agent nor a repository: what would keep a run from starting is only noted.
fn show(project: &Project, flags: &Autodev, setup: Setup, json: bool) -> Result<Exit> {
    let gates = TaskConfig::gates(project.root(), &project.loaded.settings)?;
    let settings = &project.loaded.settings;
    let target = async || {
        let repository = Repository::open(project.root()).await?;
        let branch = repository.target_branch(flags.landing.branch.as_deref()).await?;
        Ok::<_, Problems>((repository, branch))
    };
    let landed = block_on(async {
        let (repository, branch) = target().await?;
        repository.landed_plans(&branch, settings.land).await
    });
    let landed = landed.unwrap_or_default();
    let mut found = scan(project.root(), &setup.settings, &landed);
    let mut unasked = None;
    if settings.uses_github() {
        let asked = block_on(async {
            let (repository, branch) = target().await?;
            let client = Client::new(&repository, &settings.github, None).await?;
            let (mut requests, problems) =
                client.requests(setup.settings.issue_label.as_deref(), settings.land, &landed, &[]).await;
            hold_reverted(&mut requests, &repository, &branch, settings.land).await?;
            autodev::add_requests(&mut found, &requests, &landed);
            Problems::or(problems, ())
        });
        unasked = asked.err();
    }
    let Scan { queue, mut skipped } = found;
    skipped.extend(unread(project.root(), &setup.settings));
    let mut settings = json!(setup.settings.heartbeat);
    settings["interval"] = humantime::format_duration(setup.settings.heartbeat.interval).to_string().into();
    let notices = setup.notices();
    let mut preview =
        match project.launch::<autodev::Autodev>(Input { setup, choices: flags.landing.choices() }) {
            Ok(launch) => project.preview(&launch, &flags.start.run_flags.options()),
            Err(problems) => Preview::cannot_start(notices, &problems),
        };

    preview
        .notices
        .extend(unasked.map(|problems| format!("Some issues or reviews are left out: {problems}")));
    if json {
        output::json(&json!({
            "queue": queue.iter().map(|plan| json!({ "file": plan.file, "priority": format!("P{}", plan.priority), "title": plan.title })).collect::<Value>(),
            "skipped": skipped.iter().map(|plan| json!({ "file": plan.file, "title": plan.title, "reason": plan.reason, "finished": plan.finished })).collect::<Value>(),
            "gates": gates.iter().map(|gate| json!({ "id": gate.id, "status": gate.status, "command": gate.command })).collect::<Value>(),
            "settings": settings,
            "agents": preview.agents.iter().map(dry_run::describe).collect::<Value>(),
            "notices": preview.notices,
        }));
        return Ok(Exit::Done);
    }
    say(format!("Queue: {}", counted(queue.len(), "plan")));
    output::table(
        queue.iter().map(|plan| [format!("  P{}", plan.priority), plan.file.clone(), plan.title.clone()]),
    );
    let (finished, skipped): (Vec<_>, Vec<_>) = skipped.iter().partition(|plan| plan.finished);
    for (heading, plans) in [("Skipped", skipped), ("Finished", finished)] {
        say(format!("\n{heading}: {}", counted(plans.len(), "plan")));
        output::table(plans.iter().map(|plan| [format!("  {}", plan.file), plan.reason.clone()]));
    }
    say(format!("\nGates: {}", gates.len()));
    output::table(
        gates.iter().map(|gate| {
            [format!("  {}", gate.id), gate.standing(), gate.command.clone().unwrap_or_default()]
        }),
    );
    say("\nSettings");
    let shown = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    output::table(
        settings.as_object().into_iter().flatten().map(|(key, value)| [format!("  {key}"), shown(value)]),
    );
    dry_run::say_preview(&preview);
    Ok(Exit::Done)
}
