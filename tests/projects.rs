//! `--all`: every project in one list, inbox, status bar and console.

use std::fs;
use std::path::PathBuf;

use crate::common::terminal::Terminal;
use crate::common::{Bench, wait_until};

/// The bench's own project has a finished run, and one beside it waits for an answer.
fn two_projects() -> (Bench, PathBuf) {
    let bench = Bench::with_agent("echo fine");
    bench.run(&["run", "quick", "--prompt", "Here"]).exits(0);
    let other = bench.project.with_file_name("the shop");
    bench.write("../the shop/w.yaml", "workflow: w\nagents: [{ ask: Ship it?, choices: [ship, hold] }]\n");
    fs::copy(bench.project.join("watchdeck.yaml"), other.join("watchdeck.yaml")).unwrap();
    bench.run(&["-C", other.to_str().unwrap(), "run", "w.yaml", "--prompt", "There"]).exits(3);
    (bench, other)
}

#[test]
fn the_commands_cover_each_project_that_is_still_there() {
    let (bench, other) = two_projects();
    bench.run(&["inbox"]).exits(0).says(&["Nothing needs you"]);
    assert!(bench.run(&["list", "--json"]).json()[0].get("project").is_none());
    bench.run(&["list", "--all"]).exits(0).says(&["/project\nRUN", "Here", "/the shop\nRUN", "There"]);
    bench.run(&["inbox", "--all"]).exits(0).says(&["Ship it?", "watchdeck -C '", "the shop' answer 2"]);
    assert_eq!(bench.run(&["inbox", "--all", "--json"]).json()[0]["project"], other.to_str().unwrap());
    assert_eq!(bench.run(&["status", "--tmux", "--all"]).exits(0).stdout, "◆ 1 to answer\n");

    fs::rename(&other, other.with_file_name("moved")).unwrap();
    let listed = bench.run(&["list", "--all", "--json"]).exits(0);
    assert_eq!((listed.json().as_array().unwrap().len(), &*listed.stderr), (1, ""));
}

#[test]
fn the_console_answers_in_another_project_and_comes_back() {
    let (bench, other) = two_projects();
    let mut terminal = Terminal::open(&bench, &["--all"]);
    terminal.wait_for("project: Here");
    terminal.wait_for("watchdeck  the shop");
    terminal.press("i");
    terminal.wait_for("press a key");
    terminal.press("s");
    let status = || bench.run(&["-C", other.to_str().unwrap(), "status", "--json"]).json();
    wait_until("the other project's run is done", || status()["state"] == "done");
    terminal.wait_for("Nothing needs you");
    terminal.press("*");
    terminal.wait_for("1 of 1");
    terminal.wait_for("watchdeck  project");
}

#[test]
fn a_fault_in_this_projects_settings_hides_no_other() {
    let (bench, _) = two_projects();
    bench.write("watchdeck.yaml", "gatess: {}\n");
    bench.run(&["inbox", "--all"]).exits(0).says(&["Ship it?", "gatess"]);
}

#[test]
fn a_run_that_was_stopped_reminds_nobody_of_its_question() {
    let (bench, other) = two_projects();
    let there = |words: &[&str]| bench.run(&[&["-C", other.to_str().unwrap()], words].concat());
    there(&["stop", "there"]).exits(0);
    assert_eq!(bench.run(&["inbox", "--all", "--json"]).json(), serde_json::json!([]));
    assert!(!there(&["brief"]).stdout.contains("Needs you"));
    there(&["resume"]).exits(3);
    bench.run(&["inbox", "--all"]).says(&["Ship it?"]);
}

#[test]
fn projects_of_one_name_are_told_apart() {
    let (bench, _) = two_projects();
    bench.write(
        "../twin/project/watchdeck.yaml",
        bench.read("watchdeck.yaml").replace("./", "../../project/"),
    );
    bench.run(&["-C", "../twin/project", "run", "quick", "--prompt", "Twin"]).exits(0);
    Terminal::open(&bench, &["--all"]).wait_for("twin/project: Twin");
}
