//! The commands around runs: setting up, checking, reading, and the demo.

use std::fs;

use serde_json::json;

use crate::common::{Bench, Ran, wait_until};

#[test]
fn with_no_agent_it_says_how_to_connect_one_and_offers_the_demo() {
    let bench = Bench::new();
    bench.run(&["run", "quick", "--prompt", "x"]).exits(2).says(&["watchdeck init", "watchdeck demo"]);
    assert_eq!(bench.run(&["doctor", "--json"]).exits(0).json()["ok"], false);
    assert_eq!(bench.run(&["list", "--json"]).exits(0).json(), json!([]));
    bench.run(&["status"]).exits(2).says(&["no run"]);
    bench.run(&[]).exits(2).says(&["needs a terminal"]);
    bench.run(&["--json"]).exits(2).says(&["list --json"]);
}

#[test]
fn init_writes_valid_settings_and_overwrites_nothing() {
    let bench = Bench::new();
    bench.run(&["init"]).exits(0);
    bench.run(&["validate", "watchdeck.yaml"]).exits(0);
    let path = bench.write("watchdeck.yaml", "retries: 1\n");
    bench.run(&["init"]).exits(0).says(&["exists"]);
    assert_eq!(fs::read_to_string(path).unwrap(), "retries: 1\n");
}

#[test]
fn doctor_shows_where_each_value_comes_from() {
    let bench = Bench::with_agent("echo fine");
    fs::create_dir_all(bench.home.join(".config/watchdeck")).unwrap();
    fs::write(bench.home.join(".config/watchdeck/config.yaml"), "retries: 9\nmax_parallel: 3\n").unwrap();
    let mut doctor = bench.command(&["-C", bench.project.to_str().unwrap(), "doctor", "--json"]);
    let report = Ran::of(doctor.current_dir(&bench.home).output().unwrap()).exits(0).json();
    for (key, value, origin) in [
        ("retries", "0", "watchdeck.yaml"),
        ("max_parallel", "3", "config.yaml"),
        ("runs_dir", "runs", "default"),
    ] {
        let set = report["settings"].as_array().unwrap().iter().find(|set| set["key"] == key).unwrap();
        assert!(set["value"] == value && set["origin"].as_str().unwrap().contains(origin), "{set}");
    }
    assert_eq!((&report["ok"], bench.calls().len()), (&json!(true), 0));
}

#[test]
fn validate_tells_the_kinds_apart_and_reports_every_file() {
    let bench = Bench::new();
    bench.write("good.yaml", "workflow: w\nagents: [summarize]\n");
    bench.write("other.yaml", "retires: 1\n");
    bench.write("skill.md", "---\nname: empty\n---\n");
    bench.write("themes/mine.yaml", "inherits: dark\n");
    bench.run(&["-C", "themes", "validate", "mine.yaml"]).exits(0).says(&["a valid theme"]);
    bench.run(&["validate", "good.yaml"]).exits(0).says(&["workflow"]);
    let said = ["good.yaml: a valid", "other.yaml:1", "`retries`", "skill.md: the skill has no instructions"];
    bench.run(&["validate", "good.yaml", "other.yaml", "skill.md"]).exits(2).says(&said);
}

#[test]
fn runs_started_together_never_collide_and_are_found_by_a_unique_part() {
    let bench = Bench::with_agent("echo fine");
    let runs: Vec<_> = (0..4)
        .map(|_| bench.command(&["run", "quick", "--prompt", "The same goal"]).spawn().unwrap())
        .collect();
    runs.into_iter().for_each(|run| drop(Ran::of(run.wait_with_output().unwrap()).exits(0)));
    bench.run(&["run", "quick", "--prompt", "Another goal"]).exits(0);
    assert_eq!(bench.run(&["list", "--json"]).json().as_array().unwrap().len(), 5);
    assert_eq!(bench.status()["title"], "Another goal");
    bench.run(&["status", "same"]).exits(2).says(&["matches 4 runs"]);
    bench.run(&["status", "another"]).exits(0).says(&["done: 1 of 1 step"]);
}

#[test]
fn no_escape_sequence_from_an_agent_or_an_input_is_printed() {
    let noise = r"printf 'one\033[2J \377two\033]0;title\007\033]52;c;aGk=\007 \302\233three\n'";
    let bench = Bench::with_agent(&format!("{noise}; {noise} >&2; [ $WATCHDECK_STEP != 02 ]"));
    let ran = bench.run(&["run", "base", "--prompt", "noisy \x1b[2J\u{9b}goal"]).exits(1);
    let mut printed = ran.stdout + &ran.stderr;
    for arguments in [
        &["logs", "noisy"][..],
        &["logs", "noisy", "01a"],
        &["status"],
        &["list"],
        &["logs", "noisy", "--json"],
    ] {
        let ran = bench.run(arguments).exits(0);
        printed += &(ran.stdout + &ran.stderr);
    }
    assert!(printed.contains("one \u{fffd}two three"), "{printed}");
    assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{printed:?}");
}

#[test]
fn logs_follow_a_step_and_a_run_to_their_ends() {
    let bench = Bench::with_agent("echo before; await go; echo after");
    bench.run(&["run", "quick", "--prompt", "Follow me", "--detach"]).exits(0);
    wait_until("the first words are on disk", || bench.run(&["logs", "follow", "01"]).stdout == "before\n");
    let followers = [&["logs", "follow", "01", "--follow"][..], &["logs", "follow", "--follow"], &["attach"]];
    let followers = followers.map(|arguments| bench.command(arguments).spawn().unwrap());
    bench.release("go");
    let [step, run, attached] = followers.map(|child| Ran::of(child.wait_with_output().unwrap()).exits(0));
    assert_eq!(step.stdout, "before\nafter\n");
    run.says(&["✓ 01 summarize", "· done"]);
    attached.says(&["done: 1 of 1"]);
}

#[test]
fn the_demo_runs_through_unattended_and_never_on_the_users_agents() {
    let bench = Bench::with_agent("echo paid");
    let agent = bench.project.join("agent.sh");
    let own = format!(
        "agents: {{ paid: {{ type: command, command: [{agent:?}] }} }}\nroles: {{ default: paid }}\n"
    );
    fs::create_dir_all(bench.home.join(".config/watchdeck")).unwrap();
    fs::write(bench.home.join(".config/watchdeck/config.yaml"), own).unwrap();
    let runs = bench.run(&["demo", "--headless", "--json"]).exits(0).says(&["scripted"]).json();
    let scenes =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/bundled/demo/scenes")).unwrap().count();
    assert_eq!(runs.as_array().unwrap().iter().filter(|run| run["state"] == "done").count(), scenes);
    assert_eq!(bench.calls(), [""; 0]);
    assert!(!bench.project.join("runs").exists());
}

#[test]
fn the_settings_schema_has_the_keys_that_are_read_and_no_other() {
    let bench = Bench::new();
    let schema = bench.run(&["schema", "settings"]).exits(0).json();
    let mut known: Vec<&str> = schema["properties"].as_object().unwrap().keys().map(String::as_str).collect();
    let report = bench.run(&["doctor", "--json"]).json();
    let keys = report["settings"].as_array().unwrap().iter().map(|set| set["key"].as_str().unwrap());
    let mut read: Vec<&str> = keys.map(|key| key.split('.').next().unwrap()).collect();
    for keys in [&mut known, &mut read] {
        keys.sort_unstable();
        keys.dedup();
    }
    assert_eq!(known, read);
    assert_eq!(bench.run(&["schema", "workflow"]).exits(0).json()["required"], json!(["workflow"]));
}

#[test]
fn completions_offer_what_the_help_does() {
    let bench = Bench::new();
    let bash = bench.run(&["completions", "bash"]).exits(0).says(&[
        "complete -F _watchdeck",
        "--max-legs",
        "--json",
    ]);
    assert!(!bash.stdout.contains("scripted-agent"));
    bench.run(&["completions", "fish"]).exits(0).says(&["'settings workflow'"]);
}

#[test]
fn missing_and_contradicting_arguments_are_refused() {
    let bench = Bench::with_agent("echo fine");
    bench.run(&["run", "base"]).exits(2).says(&["--prompt TEXT or --input FILE"]);
    bench.run(&["autodev", "5m", "--interval", "1m"]).exits(2).says(&["two different intervals"]);
}

#[test]
fn with_json_a_failure_is_an_object_with_a_kind() {
    let bench = Bench::with_agent("echo fine");
    bench.run(&["run", "quick", "--prompt", "x"]).exits(0);
    let run = bench.run_dir().display().to_string();
    bench.write("bad.yaml", "workflow: w\nagents:\n  - no-such-skill\n  - nor-this\n");
    let cases: [(&[&str], &str, &str); 5] = [
        (&["status", "nothing"], "not_found", "no run"),
        (&["steer", &run, "More."], "conflict", "the run is done"),
        (&["river", "x", "--max-legs", "0"], "invalid_input", "--max-legs"),
        (&["run", "bad.yaml", "--prompt", "x"], "invalid_input", "bad.yaml:3"),
        (&["run", "quick", "--input", "missing.md"], "not_found", "missing.md"),
    ];
    for (arguments, kind, cause) in cases {
        let error = bench.run(&[arguments, &["--json"]].concat()).exits(2).json()["error"].take();
        assert_eq!(error["kind"], kind, "{error}");
        assert!(error["message"].as_str().unwrap().contains(cause) && error["next"] != "", "{error}");
        assert_eq!(error["problems"].as_array().unwrap().len(), if cause == "bad.yaml:3" { 2 } else { 1 });
        assert_eq!(bench.run(arguments).exits(2).stdout, "");
    }
}
