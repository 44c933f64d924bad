//! The `anthropic` back end, against a loopback server.

use serde_json::{Value, json};

use crate::backends::{ACTIVITY, DETACHED, FINAL, QUICK, assert_parked_until};
use crate::common::model_server::{ModelServer, refusal, stream};
use crate::common::{Bench, Ran};

const KEY: &str = "sk-ant-0123456789";

/// Runs in a project with no agents, so that the key in the environment is what is found.
fn run(server: &ModelServer, arguments: &[&str]) -> (Bench, Ran) {
    let bench = Bench::new();
    bench.write("watchdeck.yaml", "retries: 2\nretry_delay: 1ms\n");
    let variables = [("ANTHROPIC_API_KEY", KEY), ("ANTHROPIC_BASE_URL", &server.base_url)];
    let ran = Ran::of(bench.command(arguments).envs(variables).output().unwrap());
    (bench, ran)
}

/// A reply that ends with `last`.
fn answer(last: Value) -> String {
    let usage = json!({"input_tokens": 100, "cache_creation_input_tokens": 10, "cache_read_input_tokens": 40, "output_tokens": 1});
    stream(&[
        json!({"type": "message_start", "message": {"model": "claude-real", "usage": usage}}),
        json!({"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "Hm."}}),
        json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Rust."}}),
        last,
    ])
}

fn stop(reason: &str) -> Value {
    json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 20}})
}

#[test]
fn text_thinking_and_tokens_arrive_after_a_busy_server_and_a_smaller_limit() {
    let server = ModelServer::answering(&[
        refusal(429, "retry-after: 0\r\n", "slow down"),
        refusal(529, "", "Overloaded"),
        refusal(400, "", "max_tokens: 32000 > 8192, which is the maximum"),
        answer(stop("end_turn")),
    ]);
    let (bench, ran) = run(&server, QUICK);
    let status = ran.exits(0).json();
    assert_eq!(bench.artifact(FINAL).trim(), "Rust.");
    assert!(bench.artifact(&ACTIVITY.replace("/1/", "/3/")).ends_with("at most 8192 tokens.\nHm."));
    assert_eq!([&status["tokens"], &status["steps"][0]["model"]], [&json!(130), &json!("claude-real")]);
    let asked = &server.asked()[3];
    assert!(
        asked.head.starts_with("POST /v1/messages ") && asked.head.contains(&format!("x-api-key: {KEY}"))
    );
    assert_eq!(asked.body["max_tokens"], 8192);
}

#[test]
fn a_failure_has_its_cause_and_is_tried_again_only_if_it_may_pass() {
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    for (response, cause, requests) in [
        (answer(stop("max_tokens")), "token limit", 3),
        (answer(json!({"type": "ping"})), "no stop reason", 3),
        (answer(overloaded), "Overloaded", 3),
        (stream(&[]) + "data: {\"type\n\n", "not JSON", 3),
        (answer(stop("refusal")), "refused to answer", 1),
        (refusal(401, "", &format!("{KEY} is wrong")), "[redacted] is wrong", 1),
        (refusal(400, "", "Your credit balance is too low"), "add credit", 1),
    ] {
        let server = ModelServer::answering(&vec![response; 3]);
        let (bench, ran) = run(&server, QUICK);
        ran.exits(1).says(&[cause]);
        assert_eq!(
            (server.asked().len(), bench.run_dir().join(FINAL).exists()),
            (requests, false),
            "{cause}"
        );
    }
}

#[test]
fn the_key_does_not_follow_a_redirect_to_another_server() {
    let other = ModelServer::answering(&[answer(stop("end_turn"))]);
    let server =
        ModelServer::answering(&[refusal(307, &format!("location: {}\r\n", other.base_url), "moved")]);
    run(&server, QUICK).1.exits(1).says(&["307"]);
    assert!(other.asked().is_empty());
}

#[test]
fn a_subscriptions_limit_parks_until_its_reset() {
    let reset = jiff::Timestamp::now().as_second() + 7200;
    let headers = format!(
        "anthropic-ratelimit-unified-status: rejected\r\nanthropic-ratelimit-unified-reset: {reset}\r\n"
    );
    let (bench, _) = run(&ModelServer::answering(&[refusal(429, &headers, "rate limit")]), DETACHED);
    assert_parked_until(&bench, reset);
}
