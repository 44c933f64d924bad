//! The demo: a small git project in a temporary folder, worked on by the real engine and real processes.
//! Only the agent's words are scripted.

pub mod agent;
mod scene;

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use self::scene::Scene;
use super::args::Demo;
use super::attend::{has_terminal, open_console};
use super::output::tell;
use super::{Exit, report};
use crate::console::Options;
use crate::formats::library::ASSETS;
use crate::itself;
use crate::problem::{IoContext, Result, refuse};
use crate::service::Project;
use crate::settings::PROJECT_FILE;
use crate::store::commands;
use crate::store::event::State;
use crate::store::folder::RunFolder;
use crate::store::lock::has_runner;
use crate::store::run::Run;

const PROJECT: &str = "demo/project";

pub fn run(demo: &Demo, json: bool) -> Result<Exit> {
    let headless = demo.headless || json || !has_terminal();
    if !demo.staged {
        return stage(headless, json);
    }
    let project = Project::here()?;
    let exit = if headless { play_unattended(&project, json)? } else { play_in_console(&project)? };
    tell(format!(
        "The demo is over. Its project is in {}, to look through or delete.",
        project.root().display()
    ));
    Ok(exit)
}

/// Builds the sample project and starts afresh inside it.
fn stage(headless: bool, json: bool) -> Result<Exit> {
    let folder = tempfile::Builder::new()
        .prefix("watchdeck-demo-")
        .tempdir()
        .context("write in", &std::env::temp_dir())?;
    let (root, program) = (folder.path().join("shop"), itself::program());
    unpack(&root, program, headless).context("write in", &root)?;
    let steps = [&["init", "--initial-branch=main"][..], &["add", "."], &["commit", "-m", "Start the shop"]];
    for arguments in steps {
        let ran = in_demo(Command::new("git").args(arguments), &root).output();
        if !ran.is_ok_and(|output| output.status.success()) {
            return refuse(
                format!("the demo cannot run `git {}`", arguments[0]),
                "install git 2.38 or later",
            );
        }
    }
    let _ = folder.keep();
    let flags = [headless.then_some("--headless"), json.then_some("--json")];
    let error =
        in_demo(Command::new(program).args(["demo", "--staged"]).args(flags.into_iter().flatten()), &root)
            .exec();
    Err(error).context("start", program)
}

fn unpack(root: &Path, program: &Path, headless: bool) -> std::io::Result<()> {
    let mut folders: Vec<_> = ASSETS.get_dir(PROJECT).into_iter().collect();
    while let Some(folder) = folders.pop() {
        let place = |path: &Path| root.join(path.strip_prefix(PROJECT).unwrap_or(path));
        fs::create_dir_all(place(folder.path()))?;
        folder.files().try_for_each(|file| fs::write(place(file.path()), file.contents()))?;
        folders.extend(folder.dirs());
    }
    let settings = fs::read_to_string(root.join(PROJECT_FILE))?
        .replace("PROGRAM", &serde_json::to_string(&program.to_string_lossy())?)
        .replace("INTERVAL", if headless { "0" } else { "8s" })
        .replace(" PACE", if headless { " instant" } else { " live" });
    fs::write(root.join(PROJECT_FILE), settings)
}

/// Shuts out the user's own settings, which could hand a role to an agent that costs money, and their git's.
fn in_demo<'a>(command: &'a mut Command, root: &Path) -> &'a mut Command {
    let own_git =
        std::env::vars_os().map(|(name, _)| name).filter(|name| name.as_encoded_bytes().starts_with(b"GIT_"));
    for name in own_git {
        command.env_remove(name);
    }
    for role in ["AUTHOR", "COMMITTER"] {
        command
            .env(format!("GIT_{role}_NAME"), "watchdeck demo")
            .env(format!("GIT_{role}_EMAIL"), "demo@watchdeck.invalid");
    }
    command.current_dir(root).env("XDG_CONFIG_HOME", root.with_file_name("config"));
    command.env("XDG_STATE_HOME", root.with_file_name("state"));
    command.envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")])
}

fn play_in_console(project: &Project) -> Result<Exit> {
    let started = Scene::all().iter().map(|scene| start(project, scene)).collect::<Result<Vec<_>>>();
    let exit = started.and_then(|runs| {
        open_console(Options { demo: true, ..Options::of(project, runs.into_iter().next()) })
    });
    for folder in project.runs.list().iter().filter(|folder| has_runner(folder)) {
        itself::run(project.root(), &["stop", &folder.id()], "").err().into_iter().for_each(tell);
    }
    exit
}

fn play_unattended(project: &Project, json: bool) -> Result<Exit> {
    tell("This is a demo: the agent's words and the operator's answers are scripted. All else is real.");
    let mut all_done = true;
    for scene in Scene::all() {
        let typed = shlex::try_join(scene.command.iter().map(String::as_str)).unwrap_or_default();
        tell(format!("\n$ watchdeck {typed}"));
        perform(&scene.arguments("--headless"))?;
        let mut run = project.open_run(Some(scene.name))?;
        for (choice, note) in &scene.answers {
            let Some(id) = run.open_questions().next().map(|asked| asked.question.id.clone()) else { break };
            commands::answer(&mut run, &id, choice, note.clone())?;
            perform(&["resume", scene.name, "--headless"])?;
            run = Run::open(run.folder)?;
        }
        all_done &= run.view.state == State::Done;
    }
    tell("");
    report::list(project, false, json)?;
    Ok(if all_done { Exit::Done } else { Exit::Failed })
}

fn start(project: &Project, scene: &Scene) -> Result<RunFolder> {
    match itself::run(project.root(), &scene.arguments("--detach"), "") {
        Ok(folder) => Ok(RunFolder::at(folder.into())),
        Err(why) => refuse(format!("the demo's run `{}` did not start: {why}", scene.name), "try it again"),
    }
}

/// As the operator would, with its progress on view.
fn perform(arguments: &[&str]) -> Result<()> {
    let program = itself::program();
    Command::new(program).args(arguments).stdout(Stdio::null()).status().context("start", program).map(drop)
}
