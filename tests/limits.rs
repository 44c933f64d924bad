//! Usage limits and budgets: a night that looks after itself.

use rustix::process::Signal;
use serde_json::json;

use crate::common::repository::PASSES;
use crate::common::{Bench, wait_until};

/// For a script that stands in for Claude Code. `limited SECONDS` reports a usage limit and exits.
const CLAUDE: &str = r#"limited() {
  echo "{\"type\":\"rate_limit_event\",\"rate_limit_info\":{\"status\":\"rejected\",\"resetsAt\":$(($(date +%s) + $1))}}"
  echo '{"type":"result","subtype":"success","is_error":true,"api_error_status":429,"api_error":"usage_limit_reached","result":"limit"}'
  exit 1
}
says() {
  echo "{\"type\":\"result\",\"is_error\":false,\"result\":\"$1\",\"total_cost_usd\":0.4,\"usage\":{\"input_tokens\":90,\"output_tokens\":10}}"
}
uses_a_tool() {
  echo '{"type":"stream_event","event":{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":500}}}'
}"#;
const QUICK: &[&str] = &["run", "quick", "--prompt", "x", "--json"];

fn on_claude(body: &str, more: &str) -> Bench {
    let bench = Bench::new();
    bench.agent("claude.sh", &format!("{CLAUDE}\n{body}"));
    bench.agent("spare.sh", "echo from the spare");
    let spare = "spare: { type: command, command: [./spare.sh] }";
    bench.write(
        "watchdeck.yaml",
        format!("agents:\n  c: {{ type: claude, command: [./claude.sh]{more} }}\n  {spare}\nretries: 0\n"),
    );
    bench
}

/// A repository whose worker is Claude Code with the model `model-w`.
fn with_claude_worker(body: &str, more: &str, settings: &str) -> Bench {
    let bench = Bench::with_repository(&format!("{CLAUDE}\n{body}; exit"), PASSES, settings);
    let spare = "  spare: { type: command, command: [../spare.sh], model: model-s }\n";
    let settings = bench
        .read("watchdeck.yaml")
        .replace("command, command: [../worker.sh]", &format!("claude, command: [../worker.sh]{more}"));
    bench.agent("../spare.sh", "touch by-spare; echo done");
    bench.write("watchdeck.yaml", settings.replace("roles:", &format!("{spare}roles:")));
    bench
}

#[test]
fn a_reply_that_quotes_a_limit_is_only_a_reply() {
    let bench = on_claude("says \"You've hit your 5-hour limit, usage_limit_reached\"", "");
    assert_eq!(bench.run(QUICK).exits(0).json()["parked"], json!({}));
}

#[test]
fn three_workers_park_until_the_reset_and_then_finish_without_a_failed_attempt() {
    let worker = r#"[ $WATCHDECK_ATTEMPT = 1 ] && { echo >> "$HOME/n"; [ $(wc -l < "$HOME/n") = 3 ] && touch "$HOME/all"; await all; limited 2; }
touch $task; says done"#;
    let bench = with_claude_worker(worker, "", "autodev: { heartbeat: { circuit_breaker_threshold: 1 } }");
    for name in ["a", "b", "c"] {
        bench.write(&format!("docs/specs/{name}.md"), format!("---\nstatus: ready\n---\n# {name}\n"));
    }
    let result = bench.run(&["autodev", "--json"]).exits(0).says(&["usage limit"]).json()["result"].clone();
    assert_eq!(json!([result["ticks"], result["succeeded"], result["failed"]]), json!([1, 3, 0]));
}

#[test]
fn a_parked_agent_stays_parked_after_a_restart() {
    let bench = on_claude("limited 3600", "");
    bench.run(&[QUICK, &["--detach"]].concat()).exits(0);
    wait_until("the step is parked", || bench.status()["steps"][0]["state"] == "retrying");
    let parked = bench.status()["parked"].clone();
    bench.signal_runner(Signal::KILL);
    bench.wait_for_state("interrupted");
    bench.run(&["resume", "--detach"]).exits(0);
    bench.run(&["pause", "x-agent"]).exits(0);
    bench.run(&["status"]).says(&["c is at a usage limit"]);
    bench.run(&["stop", "x-agent"]).exits(0);
    assert_eq!((&bench.status()["parked"], bench.calls().len()), (&parked, 1));
}

#[test]
fn a_reset_that_is_not_stated_is_guessed_and_a_far_one_is_not_believed() {
    let unstated = r#"echo '{"type":"result","is_error":true,"result":"usage limit"}'"#;
    for (body, seconds) in [(unstated, 15 * 60), ("limited 99999999", 32 * 24 * 3600)] {
        let (bench, now) = (on_claude(body, ""), jiff::Timestamp::now().as_second());
        bench.run(&[QUICK, &["--detach"]].concat()).exits(0);
        crate::backends::assert_parked_until(&bench, now + seconds);
    }
}

#[test]
fn a_fallback_stands_in_for_every_step_until_the_reset() {
    let bench = on_claude("limited 3600", ", fallback: [spare]");
    bench.write("w.yaml", "workflow: w\nagents: [summarize, summarize]\n");
    let status = bench.run(&["run", "w.yaml", "--prompt", "x", "--json"]).exits(0).json();
    assert_eq!(bench.calls(), ["01", "01", "02"]);
    assert_eq!([0, 1].map(|step| status["steps"][step]["agent"].clone()), ["spare", "spare"]);

    on_claude("", ", fallback: [spar]").run(QUICK).exits(2).says(&["watchdeck.yaml:2", "`spare`"]);
}

#[test]
fn a_fallback_is_never_the_validators_model() {
    let bench = with_claude_worker("limited 3600", ", fallback: [v, spare]", "");
    bench.run(&["work", "Add a file"]).exits(0);
    assert!(bench.git(&["log", "-1", "--format=%(trailers)"]).contains("Worker: model-s"));
}

#[test]
fn a_worker_that_turns_out_to_be_the_validators_model_lands_nothing() {
    let bench = with_claude_worker(
        r#"touch new; echo '{"type":"system","subtype":"init","model":"model-v"}'; says done"#,
        "",
        "",
    );
    bench.run(&["work", "Add a file"]).exits(1).says(&["same model"]);
    assert_eq!((bench.landed().len(), bench.calls().len()), (0, 1));
}

#[test]
fn a_run_at_its_budget_stays_stopped_until_the_cap_is_raised() {
    for (flag, cap, raised) in [("--budget", "150", "1k"), ("--budget-usd", "0.5", "$5")] {
        let bench = on_claude("says fine", "");
        bench.write("w.yaml", "workflow: w\nagents: [summarize, summarize, summarize]\n");
        let status = bench.run(&["run", "w.yaml", "--prompt", "x", "--json", flag, cap]).exits(4).json();
        assert_eq!(
            json!([status["reason"], status["tokens"], status["cost_usd"]]),
            json!(["budget_exhausted", 200, 0.8])
        );
        bench.run(&["resume"]).exits(4);
        assert_eq!(bench.calls().len(), 2);
        bench.run(&["resume", flag, raised]).exits(0);
    }
}

#[test]
fn a_dollar_budget_is_refused_for_an_agent_whose_cost_is_unknown() {
    let bench = on_claude("says fine", ", fallback: [spare]");
    bench.run(&[QUICK, &["--budget-usd", "5"]].concat()).exits(2).says(&["`spare`", "price"]);
}

#[test]
fn usage_that_streams_counts_against_the_budget_and_outlives_a_kill() {
    let bench = on_claude("uses_a_tool; await never", "");
    assert_eq!(bench.run(&[QUICK, &["--budget", "400"]].concat()).exits(4).json()["tokens"], 500);

    bench.run(&["resume", "--budget", "0", "--detach"]).exits(0);
    wait_until("the usage has streamed", || bench.status()["tokens"] == 1000);
    bench.signal_runner(Signal::KILL);
    bench.wait_for_state("interrupted");
    bench.agent("claude.sh", &format!("{CLAUDE}\nsays fine"));
    assert_eq!(bench.run(&["resume", "--json"]).exits(0).json()["tokens"], 1100);
}
