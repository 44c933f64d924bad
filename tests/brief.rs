//! Telling the operator: the `notify` program, the status bar's segment and the brief.

use std::fs;

use serde_json::{Value, json};

use crate::common::{Bench, executable, is_alive, wait_until};

const START: &[&str] = &["run", "w.yaml", "--prompt", "Announce the launch"];
const RUN: &str = "announce";
/// The second step fails until `mended` is released.
const AGENT: &str = r#"[ $WATCHDECK_STEP = 02 ] && [ ! -e "$HOME/mended" ] && echo "no *ink*" >&2 && exit 1
echo reply"#;

fn with_hook(body: &str) -> Bench {
    let bench = Bench::with_agent(AGENT);
    bench.settings("retries: 0\nnotify: [./ping.sh, secret-token]\n");
    executable(&bench.project.join("ping.sh"), &format!("#!/bin/sh\n{body}\n"));
    let steps = "- { skill: summarize, output: draft.md, approve: true }\n- summarize\n";
    bench.write("w.yaml", format!("workflow: w\nagents:\n{steps}"));
    bench
}

fn hook_notices(bench: &Bench) -> Vec<String> {
    let notices: Vec<String> = serde_json::from_value(bench.status()["notices"].clone()).unwrap();
    notices.into_iter().filter(|notice| notice.contains("`notify`")).collect()
}

#[test]
fn the_hook_hears_of_each_question_failure_and_end_once() {
    let bench = with_hook(r#"[ "$1" = secret-token ] && sleep 0.1 && cat >> "$HOME/told""#);
    bench.run(START).exits(3);
    bench.run(&["resume"]).exits(3);
    bench.run(&["answer", RUN, "q1", "approve"]).exits(0);
    let failed = bench.run(&["resume"]).exits(1);
    assert!(!failed.stderr.contains(['\x07', '\x1b']), "a pipe gets no bell");
    bench.release("mended");
    bench.run(&["resume"]).exits(0);

    let told = fs::read_to_string(bench.home.join("told")).unwrap();
    let told: Vec<Value> = told.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let events: Vec<Value> = told.iter().map(|one| json!([one["event"], one["state"]])).collect();
    let expected =
        json!([["question", "running"], ["failure", "running"], ["end", "failed"], ["end", "done"]]);
    assert_eq!(json!(events), expected);
    assert_eq!(told[0]["question"]["id"], "q1");
    assert_eq!(told[3]["dir"], bench.status()["dir"]);
    assert!(hook_notices(&bench).is_empty());
    assert!(!bench.artifact(".run/definition/settings.json").contains("secret-token"));
}

#[test]
fn a_missing_or_failing_hook_is_noted_once_and_changes_nothing_else() {
    let bench = with_hook("exit 7");
    bench.release("mended");
    bench.run(&[START, &["--detach"]].concat()).exits(0);
    wait_until("the hook's failure is noted", || !hook_notices(&bench).is_empty());
    bench.wait_for_state("waiting");
    fs::remove_file(bench.project.join("ping.sh")).unwrap();
    bench.run(&["answer", RUN, "q1", "approve"]).exits(0);
    bench.run(&["attach"]).exits(0);
    let notices = hook_notices(&bench);
    assert!(notices.len() == 1 && notices[0].contains("exit status: 7"), "{notices:?}");

    bench.write("w.yaml", "workflow: w\nagents: [summarize]\n");
    bench.run(&["run", "w.yaml", "--prompt", "Another run"]).exits(0).says(&["could not be started"]);
    assert_eq!(bench.status()["state"], "done");
    bench.run(&["verify", "another"]).exits(0);
}

#[test]
fn a_hook_that_hangs_holds_up_no_step_and_is_ended() {
    let bench =
        with_hook(r#"grep -q '"event":"question"' || exit 0; sleep 600 & echo $! > "$HOME/hook"; wait"#);
    bench.release("mended");
    bench.run(&[START, &["--detach"]].concat()).exits(0);
    bench.wait_for_state("waiting");
    bench.run(&["answer", RUN, "q1", "approve"]).exits(0);
    bench.run(&["attach"]).exits(0);
    let log = bench.artifact(".run/events.jsonl");
    assert!(log.find("\"closed\"").unwrap() < log.find("was ended after").unwrap());
    assert!(!is_alive(&fs::read_to_string(bench.home.join("hook")).unwrap()));
}

#[test]
fn the_brief_says_what_waits_what_failed_and_what_it_cost() {
    let bench = with_hook("");
    bench.run(START).exits(3);
    let page = bench.artifact("BRIEF.md");
    assert!(page.contains("## Needs you") && page.contains("[draft.md](draft.md)"), "{page}");
    assert!(page.contains("cost unknown") && !page.contains('$'), "{page}");

    bench.run(&["answer", RUN, "q1", "approve"]).exits(0);
    assert!(!bench.run(&["brief"]).exits(0).stdout.contains("watchdeck answer"));
    bench.run(&["resume"]).exits(1);
    bench.run(&["brief", RUN]).exits(0).says(&[
        "Failed (1)",
        "no *ink*",
        "02/1/activity.log",
        "watchdeck resume",
    ]);
    assert!(bench.artifact("BRIEF.md").contains(r"no \*ink\*"));

    bench.release("mended");
    bench.run(&["resume"]).exits(0);
    let brief = bench.run(&["brief", "--json"]).exits(0).json();
    assert_eq!((&brief["state"], &brief["cost_usd"]), (&json!("done"), &Value::Null));
    assert_eq!(brief["sections"][1]["topic"], "results");
    assert_eq!(brief["sections"][2]["entries"][0]["mended"], true);
    bench.write(bench.run_dir().join("BRIEF.md").to_str().unwrap(), "scribbled on");
    bench.run(&["verify", RUN]).exits(0);
}

#[test]
fn the_segment_is_short_and_holds_no_format_code() {
    let bench = with_hook("");
    let segment = |name: &[&str]| bench.run(&[&["status", "--tmux"], name].concat()).exits(0).stdout;
    assert_eq!(segment(&[]), "\n");
    bench.run(START).exits(3);
    assert_eq!(segment(&[]), "◆ 1 to answer\n");
    assert_eq!(segment(&[RUN]), "◆ announce-the-launch needs you\n");
    bench.run(&["answer", RUN, "q1", "approve"]).exits(0);
    bench.run(&["resume"]).exits(1);

    let renamed = bench.project.join("runs/#(id)#[red]%H");
    fs::rename(bench.run_dir(), &renamed).unwrap();
    // A log that no fold could read shows that only the summary is.
    let log = renamed.join(".run/events.jsonl");
    fs::write(&log, vec![b'x'; fs::read(&log).unwrap().len()]).unwrap();
    assert_eq!(segment(&[]), "✗ idredH failed\n");
}
