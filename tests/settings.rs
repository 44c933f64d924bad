//! The settings that no other test sets in a file, each by what it changes.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::common::repository::PASSES;
use crate::common::terminal::Terminal;
use crate::common::{Bench, wait_until};
use crate::stalls::events;

const QUICK: &[&str] = &["run", "quick", "--prompt", "x"];

fn keys(schema: &Value, found: &mut Vec<String>) {
    found.extend(
        schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys().cloned()),
    );
    let fields = schema.as_object().into_iter().flat_map(|fields| fields.values());
    fields.chain(schema.as_array().into_iter().flatten()).for_each(|inner| keys(inner, found));
}

#[test]
fn every_key_of_the_schemas_is_set_by_some_test_and_is_in_the_manual() {
    let texts = |folder| -> String {
        let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
        files.flat_map(|file| fs::read_to_string(file.unwrap().path())).collect()
    };
    let tests = (texts("tests") + &texts("tests/samples")).replace("\\n", "\n").replace('"', "");
    let (manual, bench, mut all) = (texts("docs"), Bench::new(), Vec::new());
    for name in ["settings", "workflow"] {
        keys(&bench.run(&["schema", name]).exits(0).json(), &mut all);
    }
    assert!(all.len() > 50);
    all.retain(|key| !tests.contains(&format!("{key}: ")) || !manual.contains(key));
    assert_eq!(all, [""; 0]);
}

#[test]
fn runs_go_to_runs_dir_and_are_found_there() {
    let bench = Bench::with_agent("echo Fine.");
    bench.settings("runs_dir: out/all runs\n");
    bench.run(QUICK).exits(0);
    assert!(
        bench.run_dir().starts_with(bench.project.join("out/all runs"))
            && !bench.project.join("runs").exists()
    );
}

#[test]
fn the_retry_delay_doubles_and_is_never_more_than_a_day() {
    let waits = |bench: &Bench| -> Vec<f64> {
        let time = |time: &Value| time.as_str()?.parse::<jiff::Timestamp>().ok();
        let wait =
            |event: &Value| Some(time(&event["retry_at"])?.duration_since(time(&event["at"])?).as_secs_f64());
        events(bench, "attempt_failed").iter().filter_map(wait).collect()
    };
    for (delay, hours) in [("3h", 3.0), ("30d", 24.0)] {
        let bench = Bench::with_agent("exit 1");
        bench.settings(&format!("retries: 1\nretry_delay: {delay}\n"));
        bench.run(&[QUICK, &["--detach"]].concat()).exits(0);
        wait_until("it waits", || !waits(&bench).is_empty());
        assert_eq!((waits(&bench)[0] / 3600.0).round(), hours);
    }
    let bench = Bench::with_agent("exit 1");
    bench.settings("retries: 3\nretry_delay: 100ms\n");
    bench.run(QUICK).exits(1);
    let [started, failed] = ["started", "attempt_failed"].map(|kind| events(&bench, kind));
    let time = |time: &Value| time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond();
    for (attempt, least) in [100, 200, 400].into_iter().enumerate() {
        assert!(time(&failed[attempt]["retry_at"]) - time(&started[attempt]["at"]) >= least);
    }
}

#[test]
fn own_keywords_replace_the_usual_ones() {
    let bench = Bench::with_agent("printf 'oops a\\nyay b\\nhmm c\\nerror d\\n'; await end");
    bench.settings(
        "stale_minutes: 0.2\npanes: { keywords: { error: [oops], complete: [yay], stuck: [hmm] } }\n",
    );
    bench.run(&[QUICK, &["--detach"]].concat()).exits(0);
    wait_until("there is a burst", || !events(&bench, "burst").is_empty());
    assert_eq!(events(&bench, "burst")[0]["words"], "1 × error, 1 × complete, 1 × stuck");
}

#[test]
fn the_console_keeps_to_ascii_when_told() {
    let bench = Bench::new();
    bench.write("watchdeck.yaml", "ascii: true\n");
    let terminal = Terminal::open(&bench, &[]);
    terminal.wait_for("No runs yet");
    assert!(terminal.text().is_ascii(), "{}", terminal.text());
}

fn with_plans(settings: &str, plans: &[(&str, &str)]) -> Bench {
    let worker = r#"mkdir "$HOME/one-at-a-time" || touch "$HOME/two"; touch $task; sleep 0.2; rm -r "$HOME/one-at-a-time""#;
    let bench = Bench::with_repository(worker, PASSES, settings);
    for (name, status) in plans {
        bench.write(name, format!("---\nstatus: {status}\n---\nBuild {name}\n"));
    }
    bench
}

#[test]
fn the_heartbeat_and_the_surfaces_decide_what_a_tick_takes() {
    let settings = "autodev:
  heartbeat: { interval: 0, max_workers: 1, max_entities: 2, max_ticks: 1 }
  surfaces: [{ name: mine, input: todo, patterns: ['*.plan'], done: finished }]
  ready_statuses: [go]";
    let plans = ["todo/a.plan", "todo/b.plan", "todo/c.plan", "todo/0.md", "docs/specs/0.md"]
        .map(|name| (name, "Go"));
    let bench = with_plans(settings, &plans);
    let result = bench.run(&["autodev", "--json"]).exits(4).json()["result"].clone();
    assert_eq!(json!([result["exit"], result["ticks"], result["succeeded"]]), json!(["max_ticks", 1, 2]));
    assert!(
        bench.read("finished/b.plan").contains("status: done") && bench.read("todo/c.plan").contains("Go")
    );
    assert!(!bench.home.join("two").exists());
}

#[test]
fn the_heartbeat_sets_the_budget_the_stack_and_the_profile() {
    let settings = "autodev:
  heartbeat: { budget_tokens: 1, stack: mine, profile: other }
  profiles: { other: { reader: v } }";
    let bench = with_plans(settings, &[("docs/specs/a.md", "ready")]);
    let steps = "[{ step: read, role: reader, instructions: Read. }, { step: again, instructions: Again. }]";
    bench.write("stacks/mine.yaml", format!("steps: {steps}"));
    let status = bench.run(&["autodev", "--json"]).exits(4).json();
    let step = &status["steps"][0];
    assert_eq!(
        json!([status["reason"], step["role"], step["agent"]]),
        json!(["budget_exhausted", "reader", "v"])
    );
    assert_eq!(bench.calls().len(), 1);
}
