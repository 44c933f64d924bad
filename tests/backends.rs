//! The `openai` back end against a loopback server, and `claude` against a program that prints prepared events.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::common::model_server::{ModelServer, delta, finish, refusal, stream};
use crate::common::{Bench, Ran, executable, is_alive, wait_until};

pub const DETACHED: &[&str] = &["run", "quick", "--prompt", "Rust or Go?", "--detach"];
pub const QUICK: &[&str] = &["run", "quick", "--prompt", "Rust or Go?", "--json"];
pub const FINAL: &str = "FINAL-summary.md";
pub const OUTPUT: &str = ".run/steps/01/1/output.md";
pub const ACTIVITY: &str = ".run/steps/01/1/activity.log";
const KEY: &str = "sk-test-0123456789";

fn openai(base_url: &str, retries: u32) -> Bench {
    let bench = Bench::new();
    let price = json!({"input": 1000, "output": 2000});
    let agent =
        json!({"type": "openai", "base_url": base_url, "model": "m", "api_key_env": "PASS", "price": price});
    let settings = json!({"agents": {"local": agent}, "retries": retries, "retry_delay": "1ms"});
    bench.write("watchdeck.yaml", settings.to_string());
    bench
}

fn run_with_key(bench: &Bench, arguments: &[&str]) -> Ran {
    // Plain http needs no certificates.
    let nowhere = bench.home.join("no-certificates");
    let mut command = bench.command(arguments);
    Ran::of(
        command
            .env("PASS", KEY)
            .env("SSL_CERT_FILE", &nowhere)
            .env("SSL_CERT_DIR", &nowhere)
            .output()
            .unwrap(),
    )
}

fn plain_answer() -> String {
    stream(&[delta("content", "Rust."), finish("stop")])
}

#[test]
fn openai_streams_text_reasoning_and_usage() {
    let usage = json!({"prompt_tokens": 140, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 40}});
    let server = ModelServer::answering(&[stream(&[
        json!({"choices": [{"delta": {"role": "assistant", "content": null}}]}),
        delta("reasoning_content", "Weighing."),
        delta("content", "选择 Rust, sk-test-01"),
        delta("content", "23456789."),
        finish("stop"),
        json!({"choices": [], "usage": usage}),
    ]) + "data: [DONE]\n\n"]);
    let bench = openai(&server.base_url, 0);
    let status = run_with_key(&bench, QUICK).exits(0).json();
    assert_eq!(bench.artifact(FINAL).trim(), "选择 Rust, [redacted].");
    assert_eq!(bench.artifact(ACTIVITY), "Weighing.");
    assert_eq!([&status["tokens"], &status["tokens_estimated"]], [&json!(120), &json!(false)]);
    assert_eq!([&status["cost_usd"], &status["steps"][0]["model"]], [&json!(0.18), &json!("served-model")]);

    let asked = &server.asked()[0];
    assert!(
        asked.head.starts_with("POST /v1/chat/completions ") && asked.head.contains(&format!("Bearer {KEY}"))
    );
    assert_eq!(asked.body["messages"][0]["content"], bench.artifact(".run/steps/01/1/prompt.md"));
}

#[test]
fn openai_fails_a_reply_that_did_not_finish() {
    let half = || delta("content", "Half a");
    for (chunks, said) in [
        (vec![half()], "before the reply was finished"),
        (vec![half(), finish("length")], "token limit"),
        (vec![half(), json!({"error": {"message": "overloaded"}})], "overloaded"),
        (vec![delta("reasoning", "Hm."), finish("stop")], "empty"),
    ] {
        let bench = openai(&ModelServer::answering(&[stream(&chunks)]).base_url, 0);
        let status = run_with_key(&bench, QUICK).exits(1).says(&[said]).json();
        assert!(!bench.run_dir().join(FINAL).exists());
        assert!(status["tokens"].as_u64() > Some(0) && status["tokens_estimated"] == true);
    }
}

#[test]
fn openai_does_not_retry_a_bad_key_or_show_it() {
    let server = ModelServer::answering(&[refusal(401, "", &format!("{KEY} is wrong")), plain_answer()]);
    run_with_key(&openai(&server.base_url, 2), QUICK).exits(1).says(&[
        "401",
        "[redacted] is wrong",
        "api_key_env",
    ]);
    assert_eq!(server.asked().len(), 1);
}

#[test]
fn openai_retries_a_busy_server() {
    let busy = [refusal(429, "retry-after: 0\r\n", "slow down"), refusal(503, "", "loading"), plain_answer()];
    let bench = openai(&ModelServer::answering(&busy).base_url, 2);
    assert_eq!(run_with_key(&bench, QUICK).exits(0).json()["steps"][0]["attempts"], 3);
}

#[test]
fn openai_asks_again_without_a_field_that_the_server_refuses() {
    let server = ModelServer::answering(&[refusal(422, "", "unknown field stream_options"), plain_answer()]);
    run_with_key(&openai(&server.base_url, 0), QUICK).exits(0);
    let sent: Vec<bool> =
        server.asked().iter().map(|asked| asked.body.get("stream_options").is_some()).collect();
    assert_eq!(sent, [true, false]);
}

#[test]
fn openai_names_a_server_that_it_cannot_reach_and_a_key_that_is_not_set() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let bench = openai(&format!("http://{address}/v1"), 0);
    bench.run(QUICK).exits(2).says(&["PASS", "not set"]);
    run_with_key(&bench, QUICK).exits(1).says(&[&format!("cannot reach http://{address}/v1"), "base_url"]);
}

#[test]
fn openai_is_stopped_while_the_server_is_silent() {
    let server = ModelServer::answering(&[]);
    let bench = openai(&server.base_url, 0);
    run_with_key(&bench, DETACHED).exits(0);
    wait_until("the server was asked", || !server.asked().is_empty());
    bench.run(&["stop", bench.run_dir().to_str().unwrap()]).exits(0);
    assert_eq!(bench.status()["state"], "stopped");
}

/// A project with no settings, where `claude` on PATH prints `events` and then runs `then`.
fn claude(events: &[Value], then: &str) -> Bench {
    let bench = Bench::new();
    fs::write(bench.home.join("events"), events.iter().map(|event| format!("{event}\n")).collect::<String>())
        .unwrap();
    let note = r#"cd "$HOME"; echo $$ > pid; echo called >> calls; printf '[%s]' "$@" > arguments"#;
    executable(&bench.bin.join("claude"), &format!("#!/bin/sh\n{note}\ncat events\n{then}\n"));
    bench.write("watchdeck.yaml", "retries: 1\nretry_delay: 1ms\n");
    bench
}

fn partial(delta: Value) -> Value {
    json!({"type": "stream_event", "event": {"type": "content_block_delta", "delta": delta}})
}

fn assistant(block: Value) -> Value {
    json!({"type": "assistant", "message": {"model": "claude-real-1", "content": [block]}})
}

fn result(text: &str) -> Value {
    let usage = json!({"input_tokens": 7, "cache_creation_input_tokens": 3, "cache_read_input_tokens": 50, "output_tokens": 5});
    json!({"type": "result", "subtype": "success", "is_error": false, "result": text, "usage": usage, "total_cost_usd": 0.25})
}

pub const LINGER: &str = r#"while [ -d "$HOME" ]; do sleep 0.2; done"#;

#[test]
fn claude_is_found_and_its_result_is_the_reply() {
    let bench = claude(
        &[
            partial(json!({"type": "thinking_delta", "thinking": "Hm."})),
            assistant(json!({"type": "thinking", "thinking": "Hm."})),
            partial(json!({"type": "text_delta", "text": "Let me "})),
            partial(json!({"type": "text_delta", "text": "look."})),
            assistant(json!({"type": "text", "text": "Let me look."})),
            assistant(json!({"type": "tool_use", "name": "Read", "input": {"file_path": "notes.md"}})),
            assistant(json!({"type": "text", "text": "Rust."})),
            result("Rust."),
        ],
        "",
    );
    let status = bench.run(QUICK).exits(0).json();
    assert_eq!(bench.artifact(FINAL).trim(), "Rust.");
    assert_eq!(bench.artifact(OUTPUT), "Let me look.\n\nRust.");
    assert_eq!(bench.artifact(ACTIVITY), "Hm.\n> Read notes.md\n");
    assert_eq!([&status["tokens"], &status["cost_usd"]], [&json!(15), &json!(0.25)]);
    assert_eq!(status["steps"][0]["model"], "claude-real-1");
    let arguments = fs::read_to_string(bench.home.join("arguments")).unwrap();
    assert!(arguments.contains("[--permission-mode][dontAsk][--tools][Read,Grep,Glob]"), "{arguments}");
}

#[test]
fn claude_needs_a_good_result_and_a_good_exit() {
    let said = assistant(json!({"type": "text", "text": "A fine reply."}));
    let error = json!({"type": "result", "subtype": "success", "is_error": true, "result": "API Error: 529"});
    let cut = json!({"type": "stream_event", "event": {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}}});
    for (events, then, cause) in [
        (vec![said.clone()], "", "no result"),
        (vec![said.clone(), error], "", "API Error: 529"),
        (vec![said.clone(), result("A fine reply.")], "exit 3", "status 3"),
        (vec![said, cut, result("the rest of it")], "", "token limit"),
        (vec![result(" ")], "", "empty"),
    ] {
        let bench = claude(&events, then);
        bench.run(QUICK).exits(1).says(&[cause]);
        assert!(!bench.run_dir().join(FINAL).exists());
    }
}

#[test]
fn claude_that_lingers_after_its_result_is_ended() {
    let bench = claude(&[result("You've hit your usage limit, the ticket says.")], LINGER);
    bench.run(QUICK).exits(0);
    assert!(!is_alive(&fs::read_to_string(bench.home.join("pid")).unwrap()));
}

#[test]
fn claude_is_not_left_to_retry_a_bad_key() {
    let retry = json!({"type": "system", "subtype": "api_retry", "error_status": 401, "error": "authentication_failed"});
    let bench = claude(&[retry], LINGER);
    assert_eq!(bench.run(QUICK).exits(1).says(&["401", "log in"]).json()["tokens"], 0);
    assert_eq!(bench.calls().len(), 1);
}

#[test]
fn claude_gets_the_tools_of_the_steps_access() {
    for (step, tools) in [
        ("access: none", "[--tools][]"),
        ("access: none, web: true", "[--tools][WebSearch,WebFetch][--allowedTools][WebSearch,WebFetch]"),
        ("web: true", "[--tools][Read,Grep,Glob,WebSearch,WebFetch][--allowedTools][WebSearch,WebFetch]"),
    ] {
        let bench = claude(&[result("Rust.")], "");
        bench.write("one.yaml", format!("workflow: one\nagents:\n  - {{ skill: summarize, {step} }}\n"));
        bench.run(&["run", "one.yaml", "--prompt", "Rust or Go?"]).exits(0);
        let arguments = fs::read_to_string(bench.home.join("arguments")).unwrap();
        assert!(arguments.contains("[--strict-mcp-config]") && arguments.ends_with(tools), "{arguments}");
    }
}

#[test]
fn claude_at_its_limit_is_parked_until_the_reset() {
    let reset = jiff::Timestamp::now().as_second() + 7200;
    let limit =
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": reset}});
    let failed =
        |said: String| json!({"type": "result", "is_error": true, "api_error_status": 429, "result": said});
    for events in [
        vec![limit, failed("A wording of the future".into())],
        vec![failed(format!("Claude AI usage limit reached|{reset}"))],
    ] {
        let bench = claude(&events, "exit 1");
        bench.run(DETACHED).exits(0);
        assert_parked_until(&bench, reset);
    }
}

#[test]
fn openai_at_its_limit_is_parked_until_the_reset() {
    let reset = jiff::Timestamp::now().as_second() + 7200;
    let body = json!({"error": {"type": "usage_limit_reached", "resets_at": reset}});
    let bench = openai(&ModelServer::answering(&[format!("HTTP/1.1 429 No\r\n\r\n{body}")]).base_url, 0);
    run_with_key(&bench, DETACHED).exits(0);
    assert_parked_until(&bench, reset);
}

/// `reset` is in seconds since 1970.
pub fn assert_parked_until(bench: &Bench, reset: i64) {
    let until = || {
        let log = bench.artifact(".run/events.jsonl");
        let mut events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        events.find_map(|event| event["until"].as_str()?.parse::<jiff::Timestamp>().ok())
    };
    wait_until("the agent is parked", || until().is_some());
    // The engine adds the wait to its own, later, reading of the clock.
    assert!((0..300).contains(&(until().unwrap().as_second() - reset)), "{:?}", until());
}
